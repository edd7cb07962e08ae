//! Waiting for an event, which in batch mode only a timer, a filter, a sentinel or another thread can supply.

use crate::keyboard::has_queued_events;
use lisp_vm::*;
use std::time::Instant;

/// Since when an event has been awaited with no limit of time.
#[derive(Default)]
struct Idleness(Option<Instant>);

fn idle_seconds(vm: &mut Vm) -> Option<f64> {
    vm.extension::<Idleness>().0.map(|start| start.elapsed().as_secs_f64())
}

#[primitive("current-idle-time")]
fn current_idle_time(vm: &mut Vm) -> Value {
    let Some(idle) = vm.extension::<Idleness>().0.map(|start| start.elapsed()) else { return NIL };
    let seconds = idle.as_secs() as i64;
    list!(vm, seconds >> 16, seconds & 0xFFFF, idle.subsec_micros(), idle.subsec_nanos() % 1000 * 1000)
}

/// The first idle timer that has not run in this spell, and the idleness that it waits for.
fn next_idle_timer(vm: &mut Vm) -> Option<(Vector, f64)> {
    var!(vm, "timer-idle-list").items().filter_map(Value::as_vector).find_map(|timer| {
        let [NIL, high, low, micro, ..] = *timer.as_slice(vm) else { return None };
        let [high, low, micro] = [high, low, micro].map(|part| part.as_fixnum().map(|part| part as f64));
        Some((timer, high? * 65536.0 + low? + micro? / 1e6))
    })
}

/// Runs the first idle timer if it is due. Returns how long to wait before asking again.
fn run_idle_timer(vm: &mut Vm) -> Result<f64> {
    let Some(((timer, due), idle)) = next_idle_timer(vm).zip(idle_seconds(vm)) else {
        return Ok(f64::INFINITY);
    };
    if due <= idle {
        timer.slots().set(vm, 0, T);
        vm.with_bindings(|vm| {
            bind!(vm, "inhibit-quit", T).and_then(|()| call!(vm, "timer-event-handler", timer))
        })?;
    }
    Ok((due - idle).max(0.0))
}

/// Runs the commands that `special-event-map` has for changes of files and signals from threads.
fn handle_special_events(vm: &mut Vm) -> Result<()> {
    while let Some(event) = lisp_control::special_events::take(vm) {
        let (map, [head, keys]) =
            (var!(vm, "special-event-map"), [event.car_safe(), event].map(|key| vm.filled_vector(1, key)));
        match crate::keymaps::lookup_key(vm, map, head.into(), false)? {
            NIL => {
                set_var!(vm, "unread-command-events", vm.appended(var!(vm, "unread-command-events"), event))?
            }
            command => {
                set_var!(vm, "last-input-event", event)?;
                call!(vm, "command-execute", command, NIL, keys, T)?;
            }
        }
    }
    Ok(())
}

/// Says whether an event was queued. With no deadline, it gives up when nothing is left that could queue one.
pub(crate) fn until_event(vm: &mut Vm, deadline: Option<Instant>) -> Result<bool> {
    let wait = |vm: &mut Vm| loop {
        let mut pause = run_idle_timer(vm)?;
        lisp_process::run_timers(vm)?;
        handle_special_events(vm)?;
        if has_queued_events(vm) {
            return Ok(true);
        }
        let left = deadline.map(|end| end.saturating_duration_since(Instant::now()).as_secs_f64());
        pause = pause.min(left.unwrap_or(f64::INFINITY));
        if !lisp_process::wait_for_activity(vm, pause)? || left == Some(0.0) {
            handle_special_events(vm)?;
            return Ok(has_queued_events(vm));
        }
    };
    if deadline.is_some() || idle_seconds(vm).is_some() {
        return wait(vm);
    }
    *vm.extension() = Idleness(Some(Instant::now()));
    let result = call!(vm, "internal-timer-start-idle").and_then(|_| wait(vm));
    *vm.extension() = Idleness(None);
    result
}
