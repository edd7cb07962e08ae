//! Choosing the coding system that a file is written with.

use crate::with_line_ends;
use lisp_coding::Coding;
use lisp_vm::*;

fn own_coding(vm: &mut Vm) -> Value {
    let variable = sym!(vm, "buffer-file-coding-system");
    if variable.is_local_in(vm, vm.buffer()) { variable.value_or_nil(vm) } else { NIL }
}

/// The current buffer's own coding system, or else the one for a `write-region` with these arguments, if any.
pub(crate) fn customary_coding(vm: &mut Vm, arguments: &[Value]) -> Result<Value> {
    let (own, writing) = (own_coding(vm), quote!(vm, "write-region"));
    if own.is_non_nil() || arguments.is_empty() {
        return Ok(own);
    }
    Ok(lisp_coding::find_operation_coding(vm, writing, arguments)?.cdr_safe())
}

/// Lets the library check that `coding` can hold the text, and ask for another if not.
fn make_safe(vm: &mut Vm, coding: Value, [start, end, name, ..]: [Value; 6]) -> Result<Option<Value>> {
    let select = var!(vm, "select-safe-coding-system-function");
    vm.indirect_function(select)
        .non_nil()
        .map(|_| call!(vm, select, start, end, coding, NIL, name))
        .transpose()
}

/// For a `write-region` with these arguments.
pub(super) fn choose(vm: &mut Vm, arguments: [Value; 6]) -> Result<Value> {
    let forced = var!(vm, "coding-system-for-write");
    if !Coding::are_defined(vm) {
        return Ok(forced);
    } else if forced.is_non_nil() {
        let only_choice = list!(vm, T, forced);
        let is_checked = var!(vm, "coding-system-require-warning").is_non_nil();
        let safe = if is_checked { make_safe(vm, only_choice, arguments)? } else { None };
        return with_line_ends(vm, safe.unwrap_or(forced), NIL);
    }
    let holds_bytes = own_coding(vm).is_nil() && !vm.buffer().is_multibyte();
    let customary = customary_coding(vm, &arguments)?;
    let mut coding = customary.or(var!(vm, "buffer-file-coding-system"));
    let is_raw = holds_bytes || coding.is_non_nil() && Coding::named(vm, coding)?.kind(vm) == "raw-text";
    if !is_raw {
        coding = make_safe(vm, coding, arguments)?.unwrap_or(coding);
    }
    if customary.is_non_nil() {
        let default = sym!(vm, "buffer-file-coding-system").default_value(vm);
        coding = with_line_ends(vm, coding, default)?;
    }
    if is_raw && coding.is_non_nil() {
        coding = lisp_coding::without_text_conversion(vm, coding)?;
    }
    with_line_ends(vm, coding, NIL)
}
