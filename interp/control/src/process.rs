//! The process: messages, input, the environment and exit.

use crate::hooks::run_until;
use lisp_syntax::{Streams, error_message, external_bytes, external_string, prompt_for_line, push_string};
use lisp_vm::{LispString, NIL, Result, T, Value, Vm, primitive, sym};
use std::os::unix::ffi::OsStrExt;

pub(crate) fn define_variables(vm: &mut Vm) {
    for name in ["kill-emacs-hook", "inhibit-message", "inhibit-quit", "debug-on-error"] {
        vm.define_variable(name, NIL);
    }
    vm.define_variable("noninteractive", T);
    vm.define_variable("backtrace-on-error-noninteractive", T);
}

#[primitive("message")]
fn message(vm: &mut Vm, format: Value, args: &[Value]) -> Result<Value> {
    let (mut message, mut text) = (NIL, Vec::new());
    if format.is_non_nil() {
        let format = vm.check(format)?;
        let formatted = lisp_syntax::format_message(vm, format, args)?;
        push_string(&mut text, formatted);
        message = formatted.into();
    }
    if sym!(vm, "inhibit-message").value_or_nil(vm).is_nil() {
        vm.extension::<Streams>().message(&text);
    }
    Ok(message)
}

#[primitive("read-string")]
fn read_string(
    vm: &mut Vm,
    prompt: LispString,
    _initial: Option<Value>,
    _history: Option<Value>,
    default: Option<Value>,
    _inherit_input_method: Option<Value>,
) -> Result<Value> {
    let line = prompt_for_line(vm, &prompt.to_text())?;
    let default = default.map(|default| if default.is_cons() { default.car_safe() } else { default });
    Ok(default.filter(|_| line.is_empty()).unwrap_or(line.into()))
}

#[primitive("getenv")]
fn getenv(vm: &mut Vm, name: LispString, _frame: Option<Value>) -> Option<LispString> {
    let name = external_bytes(name);
    let (_, value) = std::env::vars_os().find(|(other, _)| other.as_bytes() == name)?;
    Some(external_string(vm, value.as_bytes()))
}

/// Runs `kill-emacs-hook`, reporting its errors and going on, and flushes the output.
pub fn run_exit_hooks(vm: &mut Vm) {
    let hook = sym!(vm, "kill-emacs-hook");
    let _ = vm.with_bindings(|vm| {
        run_until(vm, hook, |vm, function| {
            // A function that exits must not start the hook again.
            vm.bind(hook, NIL)?;
            if let Err(error) = vm.handling(T, |vm| vm.funcall(function, &[]))? {
                let text = [b"Error in kill-emacs-hook: ", &error_message(vm, error)?[..]].concat();
                vm.extension::<Streams>().message(&text);
            }
            Ok(None)
        })
    });
    vm.extension::<Streams>().flush();
    vm.finish_jit_log();
}

#[primitive("kill-emacs")]
fn kill_emacs(vm: &mut Vm, status: Option<Value>, restart: Option<Value>) -> Result<()> {
    if restart.is_some() {
        return Err(vm.error("Restarting is not supported"));
    }
    run_exit_hooks(vm);
    std::process::exit(status.and_then(Value::as_fixnum).map_or(0, |status| (status & 0xFF) as i32))
}
