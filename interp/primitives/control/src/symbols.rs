//! Symbols, their properties and positions, and obarrays.

use lisp_vm::*;

#[primitive("symbol-name", reads)]
fn symbol_name(vm: &Leaf, symbol: Symbol) -> LispString {
    symbol.name(vm)
}

#[primitive("make-symbol", reads)]
fn make_symbol(vm: &Leaf, name: LispString) -> Symbol {
    vm.uninterned_symbol(name)
}

#[primitive("symbol-plist", reads)]
fn symbol_plist(vm: &Leaf, symbol: Symbol) -> Value {
    symbol.plist(vm)
}

#[primitive("setplist", writes(PLISTS))]
fn setplist(vm: &mut Leaf, symbol: Symbol, plist: Value) -> Value {
    symbol.set_plist(vm, plist);
    plist
}

#[primitive("get", reads)]
#[inline(always)]
fn get(vm: &Leaf, symbol: Symbol, property: Value) -> Value {
    let overriding = vm.entry_in_long_alist(var!(vm, "overriding-plist-environment"), symbol);
    if let Some(value) = overriding.and_then(|entry| vm.property_cell(entry.cdr(), property)?.car().non_nil())
    {
        return value;
    }
    symbol.get(vm, property)
}

#[primitive("put", writes(CONSES, PLISTS))]
fn put(vm: &mut Attempt, symbol: Symbol, property: Value, value: Value) -> Result<Value> {
    // Advice replaces a macro's expander without a store to the function cell. This property is how it shows.
    if property == sym!(vm, "defalias-fset-function") && symbol.function(vm).car_safe() == sym::MACRO {
        vm.lisp()?.macro_changes(symbol);
    }
    let plist = symbol.plist(vm);
    let mut tails = plist.tails();
    while let Some(key) = tails.next() {
        let Some(cell) = key.cdr().as_cons() else { return Err(vm.wrong_type("plistp", plist)) };
        if vm.eq(key.car(), property) {
            cell.set_car(vm, value);
            return Ok(value);
        }
        tails.next();
    }
    if tails.end().is_non_nil() && !tails.is_circular() {
        return Err(vm.wrong_type("plistp", plist));
    }
    tails.check_end(vm)?;
    symbol.put(vm, property, value);
    Ok(value)
}

#[primitive("bare-symbol", reads)]
fn bare_symbol(vm: &Leaf, symbol: Value) -> Result<Symbol> {
    symbol.without_position().as_symbol().ok_or_else(|| {
        let predicates = [vm.intern("symbolp").into(), vm.intern("symbol-with-pos-p").into()];
        let predicates = vm.list(&predicates);
        vm.signal_named("wrong-type-argument", &[predicates, symbol])
    })
}

fn position_of(symbol: Value) -> Option<Value> {
    symbol.as_object_of(ObjectKind::SYMBOL_WITH_POS).map(|object| object.slots().get(1))
}

#[primitive("symbol-with-pos-pos", reads)]
fn symbol_with_pos_pos(vm: &Leaf, symbol: Value) -> Result<Value> {
    position_of(symbol).ok_or_else(|| vm.wrong_type("symbol-with-pos-p", symbol))
}

#[primitive("remove-pos-from-symbol", reads)]
fn remove_pos_from_symbol(object: Value) -> Value {
    object.without_position()
}

#[primitive("position-symbol", reads)]
fn position_symbol(vm: &Leaf, symbol: Value, position: Value) -> Result<Value> {
    let symbol = bare_symbol(vm, symbol)?;
    match position.is_fixnum().then_some(position).or_else(|| position_of(position)) {
        Some(position) => Ok(vm.object(ObjectKind::SYMBOL_WITH_POS, &[symbol.into(), position]).into()),
        None => Err(vm.wrong_type("fixnum-or-symbol-with-pos-p", position)),
    }
}

/// A name with the first of `read-symbol-shorthands` that fits it expanded.
#[inline(always)]
fn longhand(vm: &Leaf, name: LispString) -> LispString {
    let mut rules = var!(vm, "read-symbol-shorthands")
        .items()
        .filter_map(|rule| rule.car_safe().as_string().zip(rule.cdr_safe().as_string()));
    let expanded = rules.find_map(|(short, long)| {
        Some([long.bytes(vm), name.bytes(vm).strip_prefix(short.bytes(vm))?].concat())
    });
    expanded.map_or(name, |bytes| lisp_notation::external_string(vm, &bytes))
}

#[primitive("intern", writes(VECTORS))]
pub fn intern(vm: &mut Leaf, name: LispString, obarray: Option<Value>) -> Result<Symbol> {
    Ok(vm.obarray_argument(obarray)?.intern(vm, longhand(vm, name)))
}

/// The symbol of `obarray` that `name` is, or names.
fn member(vm: &Leaf, obarray: Obarray, name: Value) -> Result<Option<Symbol>> {
    let symbol = vm.as_symbol(name);
    let text = match symbol {
        Some(symbol) => symbol.name(vm),
        None => longhand(vm, vm.check(name)?),
    };
    Ok(obarray
        .find(vm, text.bytes(vm), text.len())
        .filter(|&found| symbol.is_none_or(|symbol| symbol == found)))
}

#[primitive("intern-soft", writes(VECTORS))]
fn intern_soft(vm: &mut Leaf, name: Value, obarray: Option<Value>) -> Result<Option<Symbol>> {
    let obarray = vm.obarray_argument(obarray)?;
    member(vm, obarray, name)
}

#[primitive("unintern")]
fn unintern(vm: &mut Leaf, name: Value, obarray: Option<Value>) -> Result<bool> {
    let obarray = vm.obarray_argument(obarray)?;
    Ok(member(vm, obarray, name)?.is_some_and(|symbol| obarray.remove(vm, symbol)))
}

#[primitive("mapatoms")]
fn mapatoms(vm: &mut Vm, function: Value, obarray: Option<Value>) -> Result<()> {
    let obarray = vm.obarray_argument(obarray)?;
    let symbols = vm.vector(&obarray.symbols_to_visit(vm));
    vm.call_with_rows(function, symbols, 1)
}

#[primitive("obarray-make", reads)]
fn obarray_make(vm: &Leaf, size: Option<Natural>) -> Result<Obarray> {
    const MOST_BITS: u32 = 31;
    let Some(Natural(size)) = size else { return Obarray::with_bits(vm, Obarray::DEFAULT_BITS) };
    match usize::BITS - size.leading_zeros() {
        bits @ ..=MOST_BITS => Obarray::with_bits(vm, bits),
        _ => Err(vm.signal_named("args-out-of-range", &[Value::natural(size)])),
    }
}

#[primitive("obarrayp", reads)]
fn obarrayp(object: Value) -> bool {
    object.as_obarray().is_some()
}

#[primitive("obarray-clear")]
fn obarray_clear(vm: &Leaf, object: Value) -> Result<Value> {
    let obarray = object.as_obarray().ok_or_else(|| vm.wrong_type("obarrayp", object))?;
    obarray.clear(vm);
    Ok(NIL)
}

#[primitive("internal--obarray-buckets")]
fn obarray_buckets(vm: &mut Leaf, obarray: Value) -> Result<Value> {
    Ok(vm.obarray_argument(Some(obarray))?.bucket_lists(vm))
}
