//! What a redisplay does besides drawing. Batch Emacs skips it unless `redisplay-skip-initial-frame` is nil.

use super::*;
use crate::frame::{self, selected};
use crate::windows;

#[primitive("redisplay")]
fn redisplay(vm: &mut Vm, _force: OrNil) -> Result<bool> {
    lisp_process::run_timers(vm)?;
    if var!(vm, "executing-kbd-macro").is_non_nil() {
        return Ok(false);
    }
    if var!(vm, "redisplay-skip-initial-frame").or(var!(vm, "inhibit-redisplay")).is_nil() {
        let inhibitor = sym!(vm, "inhibit-redisplay");
        vm.with_bindings(|vm| vm.bind(inhibitor, T).and_then(|()| update_frame(vm)))?;
    }
    Ok(true)
}

fn update_frame(vm: &mut Vm) -> Result<()> {
    let frame = selected(vm)?;
    frame::settle(vm, frame)?;
    if let Some(function) = var!(vm, "pre-redisplay-function").non_nil() {
        call!(vm, function, T)?;
    }
    for window in windows::leaves(vm, frame, false) {
        if let Some(buffer) = window.buffer() {
            vm.in_buffer(buffer, |vm| update_window(vm, frame, window))?;
        }
    }
    windows::run_change_functions(vm, frame)
}

/// Brings point into view, and fontifies the text that then shows.
fn update_window(vm: &mut Vm, frame: Frame, window: Window) -> Result<()> {
    let (buffer, height) = (vm.buffer(), window.body_height(vm));
    let clamped = |at: usize| at.clamp(buffer.start(), buffer.end());
    let point = clamped(if window == frame.window() { buffer.point() } else { window.point().position() });
    let mut start = clamped(window.start().position());
    let (mut end, filled) = lines_from(vm, window, start, height)?;
    if point < start || filled == height && end <= point {
        start = lines_from(vm, window, point, -(height / 2))?.0;
        end = lines_from(vm, window, start, height)?.0;
    }
    window.start().set(vm, buffer, start);
    window.old_point().set(vm, buffer, point);
    window.set_unshown_tail(vm, buffer.limit().saturating_sub(end));
    if start != window.last_start() {
        window.set_last_start(vm, start);
        windows::run_scroll_functions(vm, window.into())?;
    }
    (start..end).try_for_each(|at| fontification::fontify_at(vm, at))
}
