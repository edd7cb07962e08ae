//! The selected window, and the cyclic order of windows.

use super::*;

#[primitive("selected-window")]
fn selected_window(vm: &mut Vm) -> Result<Window> {
    selected(vm).map(Frame::window)
}

#[primitive("old-selected-window")]
fn old_selected_window(vm: &mut Vm) -> Result<Window> {
    selected(vm).map(|frame| frame.old_window().unwrap_or(frame.first_selected()))
}

fn frame_of(vm: &mut Vm, frame_or_window: Value) -> Result<Frame> {
    frame::live(vm, if window_valid_p(frame_or_window) { NIL } else { frame_or_window })
}

queries! {
    (vm: &mut Vm, frame: OrNil), vm, frame;
    "frame-selected-window" frame_selected_window: frame_of => frame.window();
    "frame-root-window" root_window: frame_of => frame.root();
    "frame-first-window" first_window: frame_of => leaves(vm, frame, false).next();
}

#[primitive("select-window")]
pub(crate) fn select(vm: &mut Vm, window: Value, no_record: bool) -> Result<Window> {
    if !window_live_p(window) {
        return Err(vm.wrong_type("window-live-p", window));
    }
    let (frame, window) = (selected(vm)?, live(vm, window)?);
    let (old, buffer) = (frame.window(), window.buffer().map_or(NIL, Value::from));
    let buffer = lisp_buffer::live_buffer(vm, buffer)?;
    vm.set_buffer(buffer);
    if old != window {
        old.buffer().into_iter().for_each(|buffer| old.point().set(vm, buffer, buffer.point()));
        buffer.goto(vm, window.point().position());
        frame.set_window(vm, window);
        buffers::note_selection(vm, frame, buffer, Some(window));
    }
    if !no_record {
        frame.set_clock(vm, frame.clock() + 1);
        window.set_use_time(vm, frame.clock());
        buffers::raise(vm, frame, buffer)?;
    }
    Ok(window)
}

#[primitive("set-frame-selected-window")]
fn set_selected_window(vm: &mut Vm, frame: Value, window: Value, no_record: bool) -> Result<Window> {
    frame::live(vm, frame).and_then(|_| select(vm, window, no_record))
}

#[primitive("window-bump-use-time")]
fn bump_use_time(vm: &mut Vm, window: OrNil) -> Result<Option<usize>> {
    let (frame, window) = (selected(vm)?, live(vm, window)?);
    if window == frame.window() || frame.window().use_time() != frame.clock() {
        return Ok(None);
    }
    window.set_use_time(vm, frame.clock());
    frame.set_clock(vm, frame.clock() + 1);
    frame.window().set_use_time(vm, frame.clock());
    Ok(Some(window.use_time()))
}

/// The live windows in cyclic order, from `first` on.
fn cycle(vm: &mut Vm, first: Value, minibuffer: Value) -> Result<Value> {
    let with_minibuffer = minibuffer == T || minibuffer.is_nil() && crate::minibuffer::depth(vm) > 0;
    let (first, frame) = (live(vm, first)?, selected(vm)?);
    let (all, is_earlier) = (leaves(vm, frame, with_minibuffer), |&window: &Window| window != first);
    Ok(vm.list_of(all.clone().skip_while(is_earlier).chain(all.take_while(is_earlier))))
}

#[primitive("window-list")]
fn window_list(vm: &mut Vm, frame: OrNil, minibuffer: OrNil, first: OrNil) -> Result<Value> {
    any(vm, first)?;
    if frame.is_non_nil() && Frame::of(frame).is_none() {
        bail!(vm, "Window is on a different frame");
    }
    cycle(vm, first, minibuffer)
}

#[primitive("window-list-1")]
fn window_list_1(vm: &mut Vm, first: OrNil, minibuffer: OrNil, _frames: OrNil) -> Result<Value> {
    cycle(vm, first, minibuffer)
}

#[primitive("next-window")]
pub(crate) fn next_window(vm: &mut Vm, window: OrNil, minibuffer: OrNil, _frames: OrNil) -> Result<Window> {
    let (window, all) = (live(vm, window)?, cycle(vm, window, minibuffer)?);
    Ok(windows_in(all).find(|&other| other != window).unwrap_or(window))
}

#[primitive("previous-window")]
fn previous_window(vm: &mut Vm, window: OrNil, minibuffer: OrNil, _frames: OrNil) -> Result<Option<Window>> {
    Ok(windows_in(cycle(vm, window, minibuffer)?).last())
}

#[primitive("get-buffer-window")]
pub(crate) fn buffer_window(vm: &mut Vm, buffer: OrNil, _frames: OrNil) -> Result<Option<Window>> {
    let buffer = lisp_buffer::get_buffer(vm, buffer.or(vm.buffer()))?;
    Ok(windows_in(cycle(vm, NIL, NIL)?).find(|window| window.buffer() == buffer))
}
