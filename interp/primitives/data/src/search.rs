//! Searching lists, association lists and property lists.

use lisp_vm::*;

/// The first tail whose element `matches` accepts, or nil.
#[inline(always)]
fn find(vm: &Leaf, list: Value, mut matches: impl FnMut(&Leaf, Value) -> Result<bool>) -> Result<Value> {
    let mut cells = list.cells();
    for cell in cells.by_ref() {
        if matches(vm, cell.car())? {
            return Ok(cell.into());
        }
    }
    if cells.was_proper() { Ok(NIL) } else { Err(improper(vm, list)) }
}

#[cold]
fn improper(vm: &Leaf, list: Value) -> Signal {
    let mut tails = list.tails();
    tails.by_ref().count();
    tails.check_end(vm).expect_err("the list does not end in nil")
}

/// The first tail whose element has a `part` that is `eq` to `wanted`.
#[inline(always)]
fn find_eq(vm: &Leaf, wanted: Value, list: Value, part: Part) -> Result<Value> {
    let bare = wanted.without_position();
    let found = if vm.symbols_with_pos_enabled() && bare.is_symbol() {
        vm.search_list(list, move |cell| part.of(cell.car()).is_some_and(|part| part.is_or_positions(bare)))
    } else {
        vm.search_list_for(list, part, wanted)
    };
    match found {
        Ok(cell) => Ok(cell.into()),
        Err(NIL) => Ok(NIL),
        Err(_) => Err(improper(vm, list)),
    }
}

#[inline(always)]
fn find_equal(vm: &Leaf, wanted: Value, list: Value, part: Part) -> Result<Value> {
    if wanted.is_fixnum() || vm.as_symbol(wanted).is_some() {
        find_eq(vm, wanted, list, part)
    } else if let Some(wanted) = wanted.as_string() {
        find(vm, list, |_, item| {
            Ok(part.of(item).and_then(Value::as_string).is_some_and(|text| text.same_text(wanted)))
        })
    } else {
        find(vm, list, |vm, item| part.of(item).map_or(Ok(false), |part| vm.equal(wanted, part)))
    }
}

#[primitive("memq", reads)]
#[inline(always)]
pub(crate) fn memq(vm: &Leaf, wanted: Value, list: Value) -> Result<Value> {
    find_eq(vm, wanted, list, Part::Whole)
}

#[primitive("memql", reads)]
fn memql(vm: &Leaf, wanted: Value, list: Value) -> Result<Value> {
    if wanted.as_float().is_none() && !wanted.is_bignum() {
        return memq(vm, wanted, list);
    }
    find(vm, list, |vm, item| Ok(vm.eql(wanted, item)))
}

#[primitive("member", reads)]
fn member(vm: &Leaf, wanted: Value, list: Value) -> Result<Value> {
    find_equal(vm, wanted, list, Part::Whole)
}

#[primitive("assq", reads)]
#[inline(always)]
fn assq(vm: &Leaf, key: Value, alist: Value) -> Result<Value> {
    find_eq(vm, key, alist, Part::Car).map(Value::car_safe)
}

#[primitive("assoc", reads)]
fn assoc(vm: &mut Attempt, key: Value, alist: Value, test: Option<Value>) -> Result<Value> {
    let Some(test) = test else { return find_equal(vm, key, alist, Part::Car).map(Value::car_safe) };
    match vm.indirect_function(test).as_subr().map(|subr| subr.primitive().name) {
        Some("eq") => return assq(vm, key, alist),
        Some("eql") => {
            return find(vm, alist, |vm, item| Ok(Part::Car.of(item).is_some_and(|own| vm.eql(own, key))))
                .map(Value::car_safe);
        }
        // Nothing that is compared with these can signal.
        Some("equal") if key.is_fixnum() || key.is_symbol() || key.is_string() => {
            return assoc(vm, key, alist, None);
        }
        _ => {}
    }
    let (vm, mut tails) = (vm.lisp()?, alist.tails());
    for pair in tails.by_ref().filter_map(|tail| tail.car().as_cons()) {
        if vm.funcall(test, &[pair.car(), key])?.is_non_nil() {
            return Ok(pair.into());
        }
    }
    tails.check_end(vm).map(|()| NIL)
}

#[primitive("rassq", reads)]
fn rassq(vm: &Leaf, value: Value, alist: Value) -> Result<Value> {
    find_eq(vm, value, alist, Part::Cdr).map(Value::car_safe)
}

#[primitive("rassoc", reads)]
fn rassoc(vm: &Leaf, value: Value, alist: Value) -> Result<Value> {
    find_equal(vm, value, alist, Part::Cdr).map(Value::car_safe)
}

/// How a search of a property list ended.
enum Property {
    /// At the tail that starts with the property.
    Found(Cons),
    /// At the end of a well-formed list, whose last cons this is.
    Missing(Option<Cons>),
    /// At a last property that has no value.
    Unpaired(Cons),
    Dotted,
    Circular(Value),
}

#[inline(always)]
fn is_property(vm: &mut Attempt, key: Value, property: Value, test: Option<Value>) -> Result<bool> {
    test.map_or(Ok(vm.eq(key, property)), |test| Ok(vm.lisp()?.funcall(test, &[key, property])?.is_non_nil()))
}

#[inline(always)]
fn find_property(vm: &mut Attempt, plist: Value, property: Value, test: Option<Value>) -> Result<Property> {
    if test.is_none() {
        let (mut cells, mut last) = (plist.cells(), None);
        while let Some((key, value)) = cells.next().and_then(|key| Some((key, cells.next()?))) {
            if vm.eq(key.car(), property) {
                return Ok(Property::Found(key));
            }
            last = Some(value);
        }
        if last.map_or(plist, Cons::cdr).is_nil() {
            return Ok(Property::Missing(last));
        }
    }
    let (mut tails, mut last) = (plist.tails(), None);
    while let Some(tail) = tails.next() {
        if !tail.cdr().is_cons() {
            return Ok(Property::Unpaired(tail));
        } else if is_property(vm, tail.car(), property, test)? {
            return Ok(Property::Found(tail));
        }
        last = tails.next();
    }
    Ok(match tails.end() {
        NIL => Property::Missing(last),
        end if tails.is_circular() => Property::Circular(end),
        _ => Property::Dotted,
    })
}

#[primitive("plist-get", reads)]
#[inline(always)]
fn plist_get(vm: &mut Attempt, plist: Value, property: Value, test: Option<Value>) -> Result<Value> {
    if test.is_none() {
        return Ok(vm.property_cell(plist, property).map_or(NIL, Cons::car));
    }
    Ok(match find_property(vm, plist, property, test)? {
        Property::Found(tail) => tail.cdr().car_safe(),
        _ => NIL,
    })
}

#[primitive("plist-member", reads)]
fn plist_member(vm: &mut Attempt, plist: Value, property: Value, test: Option<Value>) -> Result<Value> {
    match find_property(vm, plist, property, test)? {
        Property::Found(tail) => Ok(tail.into()),
        Property::Missing(_) => Ok(NIL),
        Property::Unpaired(tail) if is_property(vm, tail.car(), property, test)? => Ok(tail.into()),
        Property::Unpaired(tail) if tail.cdr().is_nil() => Ok(NIL),
        Property::Unpaired(_) | Property::Dotted => Err(vm.wrong_type("plistp", plist)),
        Property::Circular(tail) => Err(vm.signal_named("circular-list", &[tail])),
    }
}

#[primitive("plist-put", writes(CONSES))]
pub fn plist_put(
    vm: &mut Attempt,
    plist: Value,
    property: Value,
    value: Value,
    test: Option<Value>,
) -> Result<Value> {
    match find_property(vm, plist, property, test)? {
        Property::Found(tail) => vm.check::<Cons>(tail.cdr())?.set_car(vm, value),
        Property::Missing(last) => {
            let pair = vm.list(&[property, value]);
            let Some(last) = last else { return Ok(pair) };
            last.set_cdr(vm, pair);
        }
        Property::Unpaired(_) | Property::Dotted => return Err(vm.wrong_type("plistp", plist)),
        Property::Circular(tail) => return Err(vm.signal_named("circular-list", &[tail])),
    }
    Ok(plist)
}
