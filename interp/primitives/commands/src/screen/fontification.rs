//! Text is fontified when a redisplay, or a measurement by its rules, comes upon it.

use super::*;
use crate::messages::call_safely;

/// Runs `fontification-functions` for a position of the current buffer, unless it is fontified.
pub(super) fn fontify_at(vm: &mut Vm, at: usize) -> Result<()> {
    let (hook, key, buffer) = (sym!(vm, "fontification-functions"), quote!(vm, "fontified"), vm.buffer());
    let functions = hook.value_or_nil(vm);
    if functions.is_nil()
        || !is_inside(vm, at)
        || lisp_buffer::char_property(vm, buffer, at, key).0.is_non_nil()
    {
        return Ok(());
    }
    vm.in_buffer(buffer, |vm| {
        vm.with_bindings(|vm| {
            vm.bind(hook, NIL)?;
            let call = |vm: &mut Vm, function| call_safely(vm, function, &[Value::natural(at)]).map(|_| None);
            vm.run_functions_until(hook, functions, call).map(drop)
        })
    })
}

/// Emacs looks at a position, and then at the start of its line.
pub(super) fn fontify_line_of(vm: &mut Vm, at: usize) -> Result<()> {
    fontify_at(vm, at)?;
    check_still_there(vm, vm.buffer(), at)?;
    let start = line_start(vm, at);
    fontify_at(vm, start)
}

/// Fontifying may have taken a place away.
pub(super) fn check_still_there(vm: &Leaf, buffer: Buffer, at: usize) -> Result<()> {
    if (buffer.start()..=buffer.end()).contains(&at) {
        Ok(())
    } else {
        Err(signal!(vm, "args-out-of-range", at))
    }
}
