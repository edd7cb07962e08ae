//! The process: messages, input, the environment and exit.

use lisp_notation::{Streams, error_message, push_string};
use lisp_vm::*;

pub(crate) fn define_variables(vm: &mut Leaf) {
    for name in ["kill-emacs-hook", "inhibit-message", "inhibit-quit", "debug-on-error"] {
        vm.define_variable(name, NIL);
    }
    vm.define_variable("noninteractive", T);
    vm.define_variable("backtrace-on-error-noninteractive", T);
}

#[primitive("message")]
pub fn message(vm: &mut Vm, format: Value, args: &[Value]) -> Result<Value> {
    let (mut message, mut text) = (NIL, Vec::new());
    if format.is_non_nil() {
        let format = vm.check(format)?;
        let formatted = lisp_notation::format_message(vm, format, args)?;
        push_string(vm, &mut text, formatted);
        message = formatted.into();
        if !format.is_empty() && var!(vm, "message-log-max").is_non_nil() {
            call!(vm, "internal--log-message", message)?;
        }
    }
    if sym!(vm, "inhibit-message").value_or_nil(vm).is_nil() {
        vm.extension::<Streams>().message(&text);
    }
    Ok(message)
}

/// What goes to standard error after all that Emacs would print.
#[derive(Default)]
pub struct LastWords(pub String);

/// Runs `kill-emacs-hook`, reporting its errors and going on, and flushes the output.
pub fn run_exit_hooks(vm: &mut Vm) {
    let hook = sym!(vm, "kill-emacs-hook");
    let _ = vm.with_bindings(|vm| {
        vm.run_hook_until(hook, |vm, function| {
            // A function that exits must not start the hook again.
            vm.bind(hook, NIL)?;
            if let Err(error) = vm.handling(T, |vm| vm.funcall(function, &[]))? {
                let text = [b"Error in kill-emacs-hook: ", &error_message(vm, error)?[..]].concat();
                vm.extension::<Streams>().message(&text);
            }
            Ok(None)
        })
    });
    for name in ["internal--hang-up-processes", "internal--unlock-files"] {
        let release = vm.intern(name);
        let _ = vm.handling(T, |vm| vm.funcall(release, &[]));
    }
    let last_words = std::mem::take(vm.extension::<LastWords>());
    vm.extension::<Streams>().print_error(last_words.0.as_bytes());
    vm.finish_jit_log();
}

/// Ends the process as `kill-emacs` does.
pub fn exit(vm: &mut Vm, status: i32) -> ! {
    run_exit_hooks(vm);
    std::process::exit(status)
}

#[primitive("kill-emacs")]
fn kill_emacs(vm: &mut Vm, status: Option<Value>, restart: Option<Value>) -> Result<()> {
    if restart.is_some() {
        return Err(vm.error("Restarting is not supported"));
    }
    exit(vm, status.and_then(Value::as_fixnum).map_or(0, |status| (status & 0xFF) as i32))
}
