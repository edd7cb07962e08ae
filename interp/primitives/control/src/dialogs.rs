//! Messages that would go to a dialog box, which batch Emacs cannot show.

use lisp_vm::*;

#[primitive("message-box")]
fn message_box(vm: &mut Attempt, format: Value, args: &[Value]) -> Result<Value> {
    if format.is_nil() {
        Ok(NIL)
    } else {
        let format = vm.check(format)?;
        lisp_notation::format_message(vm, format, args).map(Value::from)
    }
}

#[primitive("message-or-box")]
fn message_or_box(vm: &mut Vm, format: Value, args: &[Value]) -> Result<Value> {
    crate::message(vm, format, args)
}
