//! Messages that show only if a function takes long.
//!
//! An alarm interrupts the function. Where none is heeded, the message comes when it shows another or ends.

use lisp_vm::*;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

state! {
    /// A (DEADLINE . MESSAGE) for each call under way. The message is nil once it has been shown.
    PENDING: Value;
}

fn now() -> f64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_secs_f64()
}

pub fn show_overdue(vm: &mut Vm) -> Result<()> {
    for entry in PENDING.get(vm).items().filter_map(Value::as_cons) {
        if let Some(message) = entry.cdr().as_string().filter(|_| entry.car().as_float() <= Some(now())) {
            entry.set_cdr(vm, NIL);
            crate::messages::announce(vm, message)?;
        }
    }
    Ok(())
}

#[primitive("funcall-with-delayed-message")]
fn with_delayed_message(vm: &mut Vm, timeout: Value, message: LispString, function: Value) -> Result<Value> {
    let seconds = timeout.as_float().or(timeout.as_fixnum().map(|seconds| seconds as f64));
    let seconds = seconds.ok_or_else(|| vm.wrong_type("numberp", timeout))?;
    let (deadline, outer) = (now() + seconds, PENDING.get(vm));
    let _alarm = Duration::try_from_secs_f64(seconds.max(0.0)).ok().and_then(lisp_os::signals::Alarm::set);
    PENDING.set(vm, cons!(vm, cons!(vm, vm.float(deadline), message), outer));
    vm.protecting(
        |vm| vm.funcall(function, &[]),
        |vm| {
            let shown = show_overdue(vm);
            PENDING.set(vm, outer);
            shown
        },
    )
}
