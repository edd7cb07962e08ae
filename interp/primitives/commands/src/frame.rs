//! The one frame of batch mode.

use crate::terminal::Terminal;
use crate::windows::{self, Window};
use lisp_vm::*;

state! {
    pub(crate) FRAME: Option<Frame>;
}

object_type!(Frame, FRAME, "frame-live-p" {
    number set_number: usize,
    root set_root: Window,
    minibuffer set_minibuffer: Window,
    window set_window: Window,
    terminal set_terminal: Terminal,
    parameters set_parameters: Value,
    faces set_faces: Value,
    /// Counts the windows made and the selections made.
    clock set_clock: usize,
    windows_made set_windows_made: usize,
});

pub(crate) const COLUMNS: usize = 80;
pub(crate) const LINES: usize = 25;

#[primitive("selected-frame")]
pub(crate) fn selected(vm: &mut Vm) -> Result<Frame> {
    if let Some(frame) = FRAME.get(vm) {
        return Ok(frame);
    }
    let (frame, terminal, faces) =
        (Frame::blank(vm), Terminal::blank(vm), HashTable::new(vm, TableTest::Eq, None, 0)?);
    frame.set_number(vm, 1);
    frame.set_terminal(vm, terminal);
    frame.set_faces(vm, faces.into());
    FRAME.set(vm, Some(frame));
    windows::make_first(vm, frame)?;
    for (name, value) in [
        ("minibuffer", T),
        ("foreground-color", value!(vm, "unspecified-fg")),
        ("background-color", value!(vm, "unspecified-bg")),
        ("font", value!(vm, "tty")),
        ("name", value!(vm, "F1")),
        ("height", Value::natural(LINES)),
        ("width", Value::natural(COLUMNS)),
        ("modeline", T),
        ("menu-bar-lines", Value::fixnum(1)),
        ("tab-bar-lines", Value::fixnum(0)),
    ] {
        let parameters = cons!(vm, cons!(vm, vm.intern(name), value), frame.parameters());
        frame.set_parameters(vm, parameters);
    }
    vm.define_variable("terminal-frame", frame);
    Ok(frame)
}

/// The frame that an argument stands for.
pub(crate) fn live(vm: &mut Vm, given: Value) -> Result<Frame> {
    if given.is_nil() { selected(vm) } else { vm.check(given) }
}

#[primitive("frame-list")]
fn frame_list(vm: &mut Vm) -> Result<Value> {
    Ok(list!(vm, selected(vm)?))
}

#[primitive("visible-frame-list")]
fn visible_frames(vm: &mut Vm) -> Result<Value> {
    frame_list(vm)
}

#[primitive("last-nonminibuffer-frame")]
fn last_frame(vm: &mut Vm) -> Result<Frame> {
    selected(vm)
}

#[primitive("old-selected-frame")]
fn old_selected(vm: &mut Vm) -> Result<Frame> {
    selected(vm)
}

#[primitive("terminal-list")]
fn terminal_list(vm: &mut Vm) -> Result<Value> {
    Ok(list!(vm, selected(vm)?.terminal()))
}

#[primitive("mouse-position")]
fn mouse_position(vm: &mut Vm) -> Result<Value> {
    let position = list!(vm, selected(vm)?, NIL);
    var!(vm, "mouse-position-function")
        .non_nil()
        .map_or(Ok(position), |function| call!(vm, function, position))
}

#[primitive("mouse-pixel-position")]
fn mouse_pixel_position(vm: &mut Vm) -> Result<Value> {
    mouse_position(vm)
}

queries! {
    (vm: &mut Vm, frame: OrNil), vm, frame;
    "frame-text-cols" text_columns "frame-total-cols" total_columns "frame-text-width" text_width "frame-native-width" native_width: live => COLUMNS;
    "frame-text-lines" text_lines "frame-total-lines" total_lines "frame-text-height" text_height "frame-native-height" native_height: live => LINES;
    "make-frame-visible" make_visible: live => frame;
    "frame-terminal" frame_terminal: live => frame.terminal();
    "minibuffer-window" minibuffer_window: live => frame.minibuffer();
    "frame-parameters" frame_parameters: live => lisp_data::copy_alist(vm, frame.parameters())?;
    "frame-scale-factor" scale_factor: live => 1.0;
    "frame-position" frame_position: live => cons!(vm, 0u32, 0u32);
}

#[primitive("framep")]
fn framep(object: Value) -> bool {
    Frame::of(object).is_some()
}

#[primitive("frame-live-p")]
fn frame_live_p(object: Value) -> bool {
    framep(object)
}

#[primitive("next-frame")]
fn next_frame(vm: &mut Vm, _frame: Option<Frame>, _minibuffers: OrNil) -> Result<Frame> {
    selected(vm)
}

#[primitive("previous-frame")]
fn previous_frame(vm: &mut Vm, _frame: Option<Frame>, _minibuffers: OrNil) -> Result<Frame> {
    selected(vm)
}

#[primitive("delete-frame")]
fn delete_frame(vm: &mut Vm, _frame: Option<Frame>, force: bool) -> Result<()> {
    bail!(vm, "Attempt to delete the {} frame", if force { "only" } else { "sole visible or iconified" })
}

#[primitive("select-frame")]
fn select_frame(vm: &mut Vm, frame: Frame, no_record: bool) -> Result<Frame> {
    windows::select(vm, frame.window().into(), no_record).map(|_| frame)
}

#[primitive("frame-parameter")]
fn frame_parameter(vm: &mut Vm, frame: Value, name: Symbol) -> Result<Value> {
    let frame = frame.or(selected(vm)?);
    Ok(vm.check::<Frame>(frame)?.parameters().assq(name).map_or(NIL, Cons::cdr))
}

#[primitive("modify-frame-parameters")]
fn modify_parameters(vm: &mut Vm, _frame: Value, changes: Value) -> Result<()> {
    let frame = selected(vm)?;
    let parameters = changes
        .items()
        .fold(frame.parameters(), |all, change| vm.alist_with(all, change.car_safe(), change.cdr_safe()));
    frame.set_parameters(vm, parameters);
    Ok(())
}

/// Batch mode draws no mode lines, and Emacs formats none.
#[primitive("format-mode-line")]
fn format_mode_line(_format: Value, _face: OrNil, _window: OrNil, _buffer: OrNil) -> &'static str {
    ""
}

#[primitive("current-bidi-paragraph-direction")]
fn paragraph_direction(vm: &mut Vm, _buffer: Option<Buffer>) -> Value {
    var!(vm, "bidi-paragraph-direction").or(sym!(vm, "left-to-right"))
}
