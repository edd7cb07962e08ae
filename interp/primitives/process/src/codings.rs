//! Choosing the coding systems of a process.

use lisp_coding::Coding;
use lisp_system::with_line_ends;
use lisp_vm::*;

/// The (DECODING . ENCODING) that the rules for programs give a call, or nil.
pub(crate) fn by_rules(vm: &mut Vm, operation: Value, arguments: Value) -> Result<Value> {
    let arguments = ValueVec::of_list(vm, arguments)?;
    lisp_coding::find_operation_coding(vm, operation, &arguments)
}

pub(crate) fn or_default(vm: &mut Vm, pair: Value) -> Value {
    if pair.is_cons() { pair } else { var!(vm, "default-process-coding-system") }
}

pub(crate) fn check(vm: &mut Vm, name: Value) -> Result<Value> {
    if Coding::are_defined(vm) {
        Coding::named(vm, name)?;
    }
    Ok(name)
}

/// A coding system for sending. What it leaves undecided comes from the default for processes, or the preferred one.
pub(crate) fn completed(vm: &mut Vm, name: Value) -> Result<Value> {
    if !Coding::are_defined(vm) {
        return Ok(name);
    }
    let (mut base, mut line_ends) = (NIL, NIL);
    let choices =
        [name, var!(vm, "default-process-coding-system").cdr_safe(), lisp_coding::priority_list(vm, true)];
    for (index, choice) in choices.into_iter().enumerate().filter(|(_, choice)| choice.is_non_nil()) {
        if !lisp_coding::coding_system_p(vm, choice) {
            continue;
        }
        let coding = Coding::named(vm, choice)?;
        base = if coding.kind(vm) == "undecided" { base } else { base.or(coding.base().name()) };
        line_ends = if coding.eol().is_none() { line_ends } else { line_ends.or(choice) };
        if index == 0 && base.is_non_nil() && line_ends.is_non_nil() {
            return Ok(name);
        }
    }
    with_line_ends(vm, base, line_ends)
}

/// The coding system that reads output for a buffer, or for a filter if there is none.
pub(crate) fn for_output(vm: &mut Vm, name: Value, buffer: Option<Buffer>) -> Result<Value> {
    let name = name.or(sym!(vm, "undecided"));
    if buffer.is_none_or(Buffer::is_multibyte) {
        Ok(name)
    } else {
        lisp_coding::without_text_conversion(vm, name)
    }
}

/// The coding system for output that may end within a character, which then counts in its detection.
pub(crate) fn for_unfinished_output(vm: &mut Vm, bytes: &[u8], name: Value) -> Result<Value> {
    if !Coding::are_defined(vm) || Coding::named(vm, name)?.kind(vm) != "undecided" {
        return Ok(name);
    }
    lisp_coding::decode_file(vm, bytes, name).map(|(_, used)| used)
}

/// A child's output as a string, and the coding system that it turned out to be in.
pub(crate) fn decode(vm: &mut Vm, bytes: &[u8], name: Value) -> Result<(LispString, Value)> {
    lisp_coding::decode_to_string(vm, bytes, name)
}
