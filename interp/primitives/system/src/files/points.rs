//! Points that stay about where they were when a file's text replaces a buffer's.

use lisp_vm::*;
use std::ops::Range;

upcalls! {
    fn selected_window() -> Value = "selected-window";
    fn window_point(window: Value) -> Value = "window-point";
    fn set_window_point(window: Value, position: usize) -> Value = "set-window-point";
}

#[derive(Clone, Copy)]
pub(super) struct Points {
    /// Where the buffer's own point goes back to.
    marker: Marker,
    position: usize,
    /// The other windows on the buffer, as (WINDOW . POINT).
    windows: Value,
}

impl Points {
    pub fn of_buffer(vm: &mut Vm) -> Result<Points> {
        let (buffer, lister, mut windows) = (vm.buffer(), sym!(vm, "get-buffer-window-list"), NIL);
        if lister.function(vm).is_non_nil() {
            let selected = selected_window(vm)?;
            for window in call!(vm, lister, buffer, NIL, T)?.items().filter(|&window| window != selected) {
                let position = window_point(vm, window)?;
                windows = cons!(vm, cons!(vm, window, position), windows);
            }
        }
        Ok(Points { marker: Marker::new(vm, buffer, buffer.point()), position: buffer.point(), windows })
    }

    /// Puts each point that was in `old` as far through the `len` characters that replaced that.
    pub fn scale(self, vm: &mut Vm, old: Range<usize>, len: usize) -> Result<()> {
        let (buffer, growth) = (vm.buffer(), len as f64 / old.len() as f64);
        let scaled = |position: usize| {
            (old.start + 1..=old.end)
                .contains(&position)
                .then(|| (old.start as f64 + growth * (position - old.start) as f64) as usize)
        };
        scaled(self.position).into_iter().for_each(|position| self.marker.set(vm, buffer, position));
        for entry in self.windows.items() {
            if let Some(position) = entry.cdr_safe().as_natural().and_then(scaled) {
                set_window_point(vm, entry.car_safe(), position)?;
            }
        }
        Ok(())
    }

    pub fn restore(self, vm: &mut Vm) {
        self.marker.get().into_iter().for_each(|position| vm.buffer().goto(vm, position));
        self.marker.detach(vm);
    }
}
