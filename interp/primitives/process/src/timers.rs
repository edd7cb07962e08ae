//! Running the timers of `timer-list`.

use lisp_vm::*;
use std::time::{SystemTime, UNIX_EPOCH};

const TIMER_SLOTS: usize = 10;

/// The seconds until a timer is due, unless it has been triggered or is malformed.
fn delay(timer: Value) -> Option<f64> {
    let slots = timer.as_vector()?.slots();
    if slots.len() != TIMER_SLOTS || slots.get(0).is_non_nil() {
        return None;
    }
    let [high, low, micro] = [1, 2, 3].map(|index| slots.get(index).as_fixnum().map(|part| part as f64));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    Some(high? * 65536.0 + low? - now.as_secs() as f64 + micro? / 1e6 - f64::from(now.subsec_nanos()) / 1e9)
}

/// Runs the timers that are due. Those that they start wait for the next call, so that output is not starved.
pub fn run_due(vm: &mut Vm) -> Result<()> {
    let timers = var!(vm, "timer-list");
    for timer in vm.list_of(timers.items()).items() {
        match delay(timer) {
            Some(seconds) if seconds > 0.0 => break,
            Some(_) if var!(vm, "timer-list").contains(timer) => {
                vm.check::<Vector>(timer)?.slots().set(vm, 0, T);
                let deactivates = var!(vm, "deactivate-mark");
                vm.with_bindings(|vm| {
                    bind!(vm, "inhibit-quit", T)?;
                    call!(vm, "timer-event-handler", timer)
                })?;
                set_var!(vm, "deactivate-mark", deactivates)?;
            }
            _ => {}
        }
    }
    Ok(())
}

pub(crate) fn seconds_to_next(vm: &mut Vm) -> f64 {
    var!(vm, "timer-list").items().find_map(delay).unwrap_or(f64::INFINITY)
}
