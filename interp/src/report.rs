//! What an uncaught error prints.

use lisp_syntax::{Streams, error_message, print_to_bytes};
use lisp_vm::{NIL, Result, Subr, T, Value, Vm, primitive, sym};

/// Of a longer backtrace, this many frames are shown at each end.
const FRAMES_AT_EACH_END: usize = 40;

/// Runs `body`, and says whether it ended without an error. If not, the error is reported.
pub(crate) fn reporting_errors(vm: &mut Vm, body: impl FnOnce(&mut Vm) -> Result<()>) -> bool {
    let handler = vm.cons(sym::ERROR, Subr::named("internal--print-backtrace").map_or(NIL, Value::from));
    let handlers = vm.cons(handler, NIL);
    let error = match vm.handling(T, |vm| vm.with_handlers(handlers, body)) {
        Ok(Ok(())) => return true,
        Ok(Err(error)) => error,
        Err(_) => NIL,
    };
    let message = vm.handling(T, |vm| error_message(vm, error)).ok().and_then(|message| message.ok());
    vm.extension::<Streams>().message(message.as_deref().unwrap_or(b"An error whose data cannot be printed"));
    false
}

#[primitive("internal--print-backtrace")]
fn print_backtrace(vm: &mut Vm, error: Value) -> Result<()> {
    let conditions = lisp_vm::get!(vm, error.car_safe(), "error-conditions");
    if vm.offer_to_debugger(error, conditions)? {
        return Ok(());
    }
    let wanted = [sym!(vm, "backtrace-on-error-noninteractive"), sym!(vm, "debug-on-error")];
    if wanted.iter().all(|variable| variable.value_or_nil(vm).is_nil()) {
        return Ok(());
    }
    let (frames, mut text) = (vm.backtrace().cdr_safe(), b"Error: ".to_vec());
    // A failure to print must not take the place of the error itself.
    let _ = vm.handling(T, |vm| {
        vm.with_bindings(|vm| {
            for (name, value) in [("print-level", 5), ("print-length", 20), ("print-escape-newlines", 1)] {
                let variable = vm.intern(name);
                vm.bind(variable, Value::fixnum(value))?;
            }
            print_call(vm, &mut text, error, b" ")?;
            print_frames(vm, &mut text, frames)
        })
    })?;
    vm.extension::<Streams>().message(&text);
    Ok(())
}

fn print_call(vm: &mut Vm, text: &mut Vec<u8>, call: Value, separator: &[u8]) -> Result<()> {
    print_to_bytes(vm, text, call.car_safe(), true)?;
    text.extend(separator);
    match call.cdr_safe() {
        NIL => text.extend(b"()"),
        args => print_to_bytes(vm, text, args, true)?,
    }
    Ok(())
}

fn print_frames(vm: &mut Vm, text: &mut Vec<u8>, frames: Value) -> Result<()> {
    let omitted = FRAMES_AT_EACH_END..frames.items().count().saturating_sub(FRAMES_AT_EACH_END);
    for (index, frame) in frames.items().enumerate() {
        if !omitted.contains(&index) {
            text.extend(b"\n  ");
            match frame.car_safe() {
                NIL => print_to_bytes(vm, text, frame.cdr_safe(), true)?,
                _ => print_call(vm, text, frame.cdr_safe(), b"")?,
            }
        } else if index == omitted.start {
            text.extend(format!("\n  ... {} more frames", omitted.len()).bytes());
        }
    }
    Ok(())
}
