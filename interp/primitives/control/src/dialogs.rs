//! Messages that would go to a dialog box, which batch Emacs cannot show.

use lisp_vm::*;

#[primitive("message-box")]
fn message_box(vm: &mut Vm, format: Value, args: &[Value]) -> Result<Value> {
    if format.is_nil() {
        Ok(NIL)
    } else {
        call!(vm, "apply", sym!(vm, "format-message"), format, vm.list(args))
    }
}

#[primitive("message-or-box")]
fn message_or_box(vm: &mut Vm, format: Value, args: &[Value]) -> Result<Value> {
    call!(vm, "apply", sym!(vm, "message"), format, vm.list(args))
}
