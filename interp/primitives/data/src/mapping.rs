//! Calling a function on each element of a sequence.

use crate::{array, list, sequence, text};
use lisp_vm::*;

/// Gives `receive` each result. The function may change the sequence, but is called no more often than that
/// was long.
#[inline(always)]
fn map(vm: &mut Vm, function: Value, sequence: Value, mut receive: impl FnMut(&Leaf, Value)) -> Result<()> {
    let len = sequence::length(vm, sequence)?;
    if sequence.is_record() || CharTable::of(sequence).is_some() {
        return Err(vm.wrong_type("sequencep", sequence));
    }
    let mut rest = sequence;
    for index in 0..len {
        let item = match rest.as_cons() {
            Some(tail) => tail.car(),
            None if sequence.is_cons() => break,
            None => array::aref(vm, sequence, Fixnum(index as i64))?,
        };
        let result = vm.funcall(function, &[item])?;
        receive(vm, result);
        rest = rest.cdr_safe();
    }
    Ok(())
}

#[primitive("mapcar")]
fn mapcar(vm: &mut Vm, function: Value, sequence: Value) -> Result<Value> {
    let mut results = ListBuilder::default();
    map(vm, function, sequence, |vm, result| results.push(vm, result))?;
    Ok(results.finish())
}

#[primitive("mapc")]
fn mapc(vm: &mut Vm, function: Value, sequence: Value) -> Result<Value> {
    map(vm, function, sequence, |_, _| {}).map(|()| sequence)
}

#[primitive("mapcan")]
fn mapcan(vm: &mut Vm, function: Value, sequence: Value) -> Result<Value> {
    let mut lists = ValueVec::default();
    map(vm, function, sequence, |vm, list| lists.push(vm, list))?;
    list::nconc(vm, &lists)
}

#[primitive("mapconcat")]
fn mapconcat(vm: &mut Vm, function: Value, sequence: Value, separator: Option<Value>) -> Result<LispString> {
    let separator = separator.filter(|separator| !separator.as_string().is_some_and(LispString::is_empty));
    let mut parts = ValueVec::default();
    let mut receive = |vm: &Leaf, part: Value| {
        parts.extend(vm, separator.filter(|_| !parts.is_empty()));
        parts.push(vm, part);
    };
    let is_identity =
        vm.indirect_function(function).as_subr().is_some_and(|subr| subr.primitive().name == "identity");
    if is_identity && sequence.is_cons() {
        sequence::for_each(vm, sequence, |part| receive(vm, part))?;
    } else {
        map(vm, function, sequence, receive)?;
    }
    text::concat(vm, &parts)
}
