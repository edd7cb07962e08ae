//! Function cells, and making, calling and describing functions.

use lisp_vm::*;

#[primitive("symbol-function", reads)]
fn symbol_function(vm: &Leaf, symbol: Symbol) -> Value {
    symbol.function(vm)
}

#[primitive("fboundp", reads)]
fn fboundp(vm: &Leaf, symbol: Symbol) -> bool {
    symbol.function(vm).is_non_nil()
}

#[primitive("indirect-function", reads)]
fn indirect_function(vm: &Leaf, object: Value, _noerror: Option<Value>) -> Value {
    vm.indirect_function(object)
}

#[primitive("fset")]
pub(crate) fn fset(vm: &mut Leaf, symbol: Symbol, definition: Value) -> Result<Value> {
    if NIL == symbol && definition.is_non_nil() {
        return Err(vm.signal_named("setting-constant", &[NIL]));
    }
    let link = |definition: Value| definition.non_nil()?.without_position().as_symbol();
    if std::iter::successors(link(definition), |other| link(other.function(vm))).any(|other| other == symbol)
    {
        return Err(vm.signal_named("cyclic-function-indirection", &[symbol.into()]));
    }
    symbol.set_function(vm, definition);
    Ok(definition)
}

#[primitive("fmakunbound")]
fn fmakunbound(vm: &mut Leaf, symbol: Symbol) -> Result<Symbol> {
    if NIL == symbol || T == symbol {
        return Err(vm.signal_named("setting-constant", &[symbol.into()]));
    }
    symbol.set_function(vm, NIL);
    Ok(symbol)
}

#[primitive("defalias")]
fn defalias(vm: &mut Vm, symbol: Symbol, definition: Value, documentation: Option<Value>) -> Result<Symbol> {
    let (entry, old) = (cons!(vm, sym!(vm, "defun"), symbol), symbol.function(vm));
    // The autoloads that come with the library belong to no file.
    if !definition.is_autoload() || !crate::IS_BOOTING.get(vm) {
        vm.note_definition(entry);
    }
    if old.is_non_nil() {
        crate::rollback::note_function(vm, symbol, old);
        let file = var!(vm, "load-file-name");
        put!(
            vm,
            symbol,
            "function-history",
            cons!(vm, file, cons!(vm, old, get!(vm, symbol, "function-history")))
        );
    }
    let setter = sym!(vm, "defalias-fset-function");
    match symbol.get(vm, setter) {
        NIL => fset(vm, symbol, definition)?,
        setter => vm.funcall(setter, &[symbol.into(), definition])?,
    };
    if let Some(documentation) = documentation {
        let property = sym!(vm, "function-documentation");
        symbol.put(vm, property, documentation);
    }
    Ok(symbol)
}

#[primitive("autoload")]
fn autoload(
    vm: &mut Vm,
    symbol: Symbol,
    file: LispString,
    documentation: Option<Value>,
    interactive: Option<Value>,
    kind: Option<Value>,
) -> Result<Option<Symbol>> {
    if symbol.function(vm).is_non_nil() && !symbol.function(vm).is_autoload() {
        return Ok(None);
    }
    let [documentation, interactive, kind] =
        [documentation, interactive, kind].map(|part| part.unwrap_or(NIL));
    let definition = vm.list(&[sym::AUTOLOAD.into(), file.into(), documentation, interactive, kind]);
    defalias(vm, symbol, definition, None).map(Some)
}

#[primitive("autoload-do-load", reads)]
fn autoload_do_load(vm: &mut Attempt, definition: Value, name: OrNil, macro_only: OrNil) -> Result<Value> {
    if definition.is_autoload() { vm.lisp()?.autoload(definition, name, macro_only) } else { Ok(definition) }
}

#[primitive("funcall")]
fn funcall(vm: &mut Vm, function: Value, args: &[Value]) -> Result<Value> {
    vm.funcall(function, args)
}

#[primitive("funcall-interactively")]
fn funcall_interactively(vm: &mut Vm, function: Value, args: &[Value]) -> Result<Value> {
    vm.funcall(function, args)
}

#[primitive("apply")]
fn apply(vm: &mut Vm, function: Value, args: &[Value]) -> Result<Value> {
    let Some((&list, leading)) = args.split_last() else {
        vm.list_length(function)?;
        return vm.apply_to_list(function.car_safe(), function.cdr_safe());
    };
    let mut spread = ValueVec::default();
    spread.extend(vm, leading.iter().copied());
    spread.extend_with_list(vm, list)?;
    vm.funcall(function, &spread)
}

#[primitive("functionp", reads)]
pub fn functionp(vm: &Leaf, object: Value) -> bool {
    vm.is_function(object)
}

fn arity_pair(vm: &Leaf, min: usize, max: MaxArgs) -> Value {
    let max = match max {
        MaxArgs::Fixed(max) => Value::fixnum(max as i64),
        MaxArgs::Many => sym!(vm, "many").into(),
        MaxArgs::Unevaluated => sym!(vm, "unevalled").into(),
    };
    vm.cons(Value::fixnum(min as i64), max)
}

#[primitive("subr-arity", reads)]
fn subr_arity(vm: &Leaf, subr: Value) -> Result<Value> {
    let native = NativeFunction::of(subr).and_then(|native| parameter_counts(vm, native.parameters()));
    let of_primitive =
        || vm.check(subr).map(|subr: Subr| (subr.primitive().min_args, subr.primitive().max_args));
    native.map_or_else(of_primitive, Ok).map(|(min, max)| arity_pair(vm, min, max))
}

#[primitive("subr-name", reads)]
fn subr_name(vm: &Leaf, subr: Value) -> Result<LispString> {
    Ok(match NativeFunction::of(subr) {
        Some(native) => vm.string(&native.name().to_text()),
        None => vm.string(vm.check::<Subr>(subr)?.primitive().name),
    })
}

/// The arity of a lambda list, or of the number that stands for one in bytecode.
fn parameter_counts(vm: &Leaf, parameters: Value) -> Option<(usize, MaxArgs)> {
    if let Some(bits) = parameters.as_natural() {
        return Some((bits & 127, if bits & 128 == 0 { MaxArgs::Fixed(bits >> 8) } else { MaxArgs::Many }));
    }
    let (mut min, mut max, mut optional, mut tails) = (0, 0, false, parameters.tails());
    for tail in tails.by_ref() {
        match vm.as_symbol(tail.car())? {
            sym::AND_REST => return Some((min, MaxArgs::Many)),
            sym::AND_OPTIONAL => optional = true,
            _ => (min, max) = (min + usize::from(!optional), max + 1),
        }
    }
    tails.end().is_nil().then_some((min, MaxArgs::Fixed(max)))
}

#[primitive("func-arity")]
pub fn func_arity(vm: &mut Vm, function: Value) -> Result<Value> {
    let definition = vm.autoload(vm.indirect_function(function), function, NIL)?;
    let callee =
        if vm.bare(definition.car_safe()) == sym::MACRO { definition.cdr_safe() } else { definition };
    if let Some(foreign) = vm.as_foreign_function(callee) {
        return Ok(arity_pair(vm, foreign.min_args, foreign.max_args.map_or(MaxArgs::Many, MaxArgs::Fixed)));
    }
    let parameters = match callee.kind() {
        Kind::Subr(_) => return subr_arity(vm, callee),
        Kind::Closure(closure) => closure.slots().get(Closure::ARGUMENTS),
        Kind::Cons(list) if vm.bare(list.car()) == sym::LAMBDA && list.cdr().is_cons() => {
            list.cdr().car_safe()
        }
        _ => return Err(vm.not_a_function(function, definition)),
    };
    let (min, max) = parameter_counts(vm, parameters).ok_or_else(|| vm.invalid_function(callee))?;
    Ok(arity_pair(vm, min, max))
}

#[primitive("make-byte-code")]
fn make_byte_code(
    vm: &mut Leaf,
    arguments: Value,
    code: Value,
    constants: Value,
    depth: Value,
    rest: &[Value],
) -> Result<Value> {
    let slots = [&[arguments, code, constants, depth], rest].concat();
    vm.byte_code_function(&slots).ok_or_else(|| vm.error("Invalid byte-code object"))
}

#[primitive("byte-code")]
fn byte_code(vm: &mut Vm, code: Value, constants: Value, depth: Value) -> Result<Value> {
    let function = vm.byte_code_function(&[Value::fixnum(0), code, constants, depth]);
    let function = function.and_then(Value::as_closure).ok_or_else(|| vm.error("Invalid byte-code"))?;
    vm.run_once(function)
}

#[primitive("make-closure", writes())]
fn make_closure(vm: &mut Leaf, prototype: Value, captured: &[Value]) -> Result<Closure> {
    let constants_of =
        |closure: Closure| Some((closure, closure.slots().get(Closure::ENVIRONMENT).as_vector()?));
    let Some((model, constants)) = prototype.as_open_closure().and_then(constants_of) else {
        return Err(vm.wrong_type("byte-code-function-p", prototype));
    };
    let Some(shared) = constants.as_slice(vm).get(captured.len()..) else {
        return Err(vm.error("Closure vars do not fit in constvec"));
    };
    let constants = vm.vector_with(constants.slots().len(), NIL, |slots| {
        slots[..captured.len()].copy_from_slice(captured);
        slots[captured.len()..].copy_from_slice(shared);
    });
    let closure = vm.closure_with(model, constants.into());
    vm.share_code(prototype, closure, captured.len());
    Ok(closure)
}

#[primitive("make-interpreted-closure")]
fn make_interpreted_closure(
    vm: &Leaf,
    parameters: Value,
    body: Value,
    environment: Value,
    documentation: Option<Value>,
    interactive: Option<Value>,
) -> Result<Closure> {
    vm.interpreted_closure(
        parameters,
        body,
        environment,
        documentation.unwrap_or(NIL),
        interactive.unwrap_or(NIL),
    )
}

/// Whether two functions share their code, as closures made from one definition do.
#[primitive("function-equal")]
fn function_equal(a: Value, b: Value) -> bool {
    let code = |function: Value| function.as_closure().and_then(|closure| closure.slots().iter().nth(1));
    a == b || code(a).is_some() && code(a) == code(b)
}
