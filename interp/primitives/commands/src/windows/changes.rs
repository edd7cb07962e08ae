//! The window change functions, which a redisplay runs for what has changed since the last.

use super::*;

/// Which hooks are due for a window, or for the frame.
#[derive(Clone, Copy, Default)]
struct Changes {
    buffer: bool,
    size: bool,
    selection: bool,
}

impl Changes {
    fn of(vm: &mut Vm, frame: Frame, window: Window) -> Changes {
        let buffer = window.buffer() != window.old_buffer() || window.recorded_at() != frame.recordings();
        let (old, new) = (frame.old_window(), frame.window());
        Changes {
            buffer,
            size: buffer
                || (window.width(), window.height()) != (window.old_width(), window.old_height())
                || window.body_width(frame) != window.old_body_width()
                || window.body_height(vm) != window.old_body_height(),
            selection: old != Some(new) && (old == Some(window) || new == window),
        }
    }

    fn any(self) -> bool {
        self.buffer || self.size || self.selection
    }

    /// Runs the hooks that are local to a window's buffer, or else the global ones for the frame.
    fn run_hooks(self, vm: &mut Vm, subject: Value, has_other_change: bool) -> Result<()> {
        let (window, buffer) = (Window::of(subject), Window::of(subject).and_then(Window::buffer));
        for (hook, is_due) in [
            (sym!(vm, "window-buffer-change-functions"), self.buffer),
            (sym!(vm, "window-size-change-functions"), self.size),
            (sym!(vm, "window-selection-change-functions"), self.selection),
            (sym!(vm, "window-state-change-functions"), self.any() || has_other_change),
        ] {
            let functions = match buffer {
                Some(buffer) if is_due && hook.is_local_in(vm, buffer) => hook.value_in(vm, buffer),
                None if is_due => hook.default_value(vm),
                _ => NIL,
            };
            for function in functions.items().filter(|&function| function != T) {
                if window.is_none_or(|window| window.buffer().is_some()) {
                    crate::messages::call_safely(vm, function, &[subject])?;
                }
            }
        }
        Ok(())
    }
}

fn record(vm: &mut Vm, frame: Frame) {
    frame.set_recordings(vm, frame.recordings() + 1);
    frame.set_old_window(vm, Some(frame.window()));
    frame.set_state_change(vm, false);
    frame.set_old_count(vm, 0);
    for window in leaves(vm, frame, true) {
        let body_height = window.body_height(vm);
        frame.set_old_count(vm, frame.old_count() + 1);
        window.set_recorded_at(vm, frame.recordings());
        window.set_old_buffer(vm, window.buffer());
        window.set_old_width(vm, window.width());
        window.set_old_height(vm, window.height());
        window.set_old_body_width(vm, window.body_width(frame));
        window.set_old_body_height(vm, body_height);
    }
}

fn run(vm: &mut Vm, frame: Frame) -> Result<()> {
    let mut all = Changes { selection: frame.old_window() != Some(frame.window()), ..Changes::default() };
    let (has_state_change, mut count) = (frame.has_state_change(), 0);
    for window in leaves(vm, frame, true) {
        count += 1;
        if window.buffer().is_some() {
            let own = Changes::of(vm, frame, window);
            (all.buffer, all.size) = (all.buffer || own.buffer, all.size || own.size);
            own.run_hooks(vm, window.into(), false)?;
        }
    }
    let has_lost_window = count < frame.old_count();
    all.buffer |= has_lost_window;
    all.run_hooks(vm, frame.into(), has_state_change)?;
    if all.size || has_lost_window {
        configurations::run_configuration_hook(vm, NIL)?;
    }
    let hook = sym!(vm, "window-state-change-hook");
    if all.any() || has_state_change { lisp_control::run_hook_safely(vm, hook) } else { Ok(()) }
}

pub(crate) fn run_change_functions(vm: &mut Vm, frame: Frame) -> Result<()> {
    vm.protecting(
        |vm| run(vm, frame),
        |vm| {
            record(vm, frame);
            Ok(())
        },
    )
}
