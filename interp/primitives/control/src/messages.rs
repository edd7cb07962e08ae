//! Messages, which in batch go to standard error.

use lisp_notation::{Streams, encode_for_stream, format_message, push_string};
use lisp_vm::*;

upcalls! {
    fn log_message(message: LispString) -> Value = "internal--log-message";
}

fn write_line(vm: &mut Vm, message: Option<LispString>) -> Result<()> {
    let mut text = Vec::new();
    message.into_iter().for_each(|message| push_string(vm, &mut text, message));
    let bytes = if text.is_empty() { text } else { encode_for_stream(vm, &text)? };
    vm.extension::<Streams>().encoded_message(&bytes);
    Ok(())
}

/// Logs a message and shows it, as far as the variables allow.
pub fn announce(vm: &mut Vm, message: LispString) -> Result<()> {
    crate::delayed_messages::show_overdue(vm)?;
    if var!(vm, "message-log-max").is_non_nil() {
        log_message(vm, message)?;
    }
    if var!(vm, "inhibit-message").is_nil() { write_line(vm, Some(message)) } else { Ok(()) }
}

/// A note of the runtime's own about a file or a buffer. In batch it is neither logged nor inhibited.
pub fn announce_about(vm: &mut Vm, template: &str, name: Value) -> Result<()> {
    let template = vm.string(template);
    format_message(vm, template, &[name]).and_then(|message| write_line(vm, Some(message)))
}

#[primitive("message")]
pub fn message(vm: &mut Vm, template: Value, args: &[Value]) -> Result<Value> {
    if template.is_nil() || template.as_string().is_some_and(LispString::is_empty) {
        return if var!(vm, "inhibit-message").is_nil() { write_line(vm, None) } else { Ok(()) }
            .map(|()| template);
    }
    let message = vm.check(template).and_then(|template| format_message(vm, template, args))?;
    announce(vm, message).map(|()| message.into())
}
