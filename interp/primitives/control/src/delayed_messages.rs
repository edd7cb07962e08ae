//! Messages that show only if a function takes long.
//!
//! Nothing interrupts the function. Its message comes when it waits, shows another or ends, which keeps their order.

use lisp_vm::*;
use std::sync::LazyLock;
use std::time::Instant;

state! {
    /// A (DEADLINE . MESSAGE) for each call under way. The message is nil once it has been shown.
    PENDING: Value;
}

fn now() -> f64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_secs_f64()
}

#[primitive("internal--show-overdue-messages")]
pub(crate) fn show_overdue(vm: &mut Vm) -> Result<()> {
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
    let deadline = now() + seconds.ok_or_else(|| vm.wrong_type("numberp", timeout))?;
    let shower = Subr::named("internal--show-overdue-messages").map_or(NIL, Value::from);
    let (timer, outer) = (call!(vm, "run-at-time", timeout, NIL, shower)?, PENDING.get(vm));
    PENDING.set(vm, cons!(vm, cons!(vm, vm.float(deadline), message), outer));
    vm.protecting(
        |vm| vm.funcall(function, &[]),
        |vm| {
            let shown = show_overdue(vm);
            PENDING.set(vm, outer);
            call!(vm, "cancel-timer", timer).and(shown)
        },
    )
}
