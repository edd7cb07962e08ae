//! The one frame of batch mode, and its terminal.

use crate::windows::{self, Window};
use lisp_vm::*;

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

object_type!(Terminal, TERMINAL, "terminal-live-p" {
    number set_number: usize,
    parameters set_parameters: Value,
});

pub(crate) const COLUMNS: usize = 80;
pub(crate) const LINES: usize = 25;

#[primitive("selected-frame")]
pub(crate) fn selected(vm: &mut Vm) -> Result<Frame> {
    if let Some(frame) = Frame::of(state!(vm, "frame")) {
        return Ok(frame);
    }
    let (frame, terminal, faces) =
        (Frame::blank(vm), Terminal::blank(vm), HashTable::new(vm, TableTest::Eq, None, 0)?);
    frame.set_number(vm, 1);
    frame.set_terminal(vm, terminal);
    frame.set_faces(vm, faces.into());
    state!(vm, "frame" = frame);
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

/// Declares primitives that ask about the one frame. Each takes the parameters in the parentheses.
macro_rules! queries {
    ($parameters:tt, $vm:ident, $frame:ident; $($($name:literal $function:ident)+ => $body:expr;)*) => {$($(
        #[primitive($name)]
        #[allow(unused_variables)]
        fn $function $parameters -> Result<Value> {
            let $frame = selected($vm)?;
            Ok(value!($vm, $body))
        }
    )+)*};
}

queries! {
    (vm: &mut Vm), vm, frame;
    "frame-list" frame_list "visible-frame-list" visible_frames => list!(vm, frame);
    "last-nonminibuffer-frame" last_frame "old-selected-frame" old_selected => frame;
    "terminal-list" terminal_list => list!(vm, frame.terminal());
    "mouse-position" mouse_position "mouse-pixel-position" mouse_pixel_position => list!(vm, frame, NIL);
}

queries! {
    (vm: &mut Vm, _given: Option<Frame>), vm, frame;
    "frame-text-cols" text_columns "frame-total-cols" total_columns "frame-text-width" text_width "frame-native-width" native_width => COLUMNS;
    "frame-text-lines" text_lines "frame-total-lines" total_lines "frame-text-height" text_height "frame-native-height" native_height => LINES;
    "make-frame-visible" make_visible => frame;
    "frame-terminal" frame_terminal => frame.terminal();
    "minibuffer-window" minibuffer_window => frame.minibuffer();
    "frame-parameters" frame_parameters => call!(vm, "copy-alist", frame.parameters())?;
    "frame-scale-factor" scale_factor => 1.0;
    "frame-position" frame_position => cons!(vm, 0u32, 0u32);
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

#[primitive("terminal-live-p")]
fn terminal_live_p(object: Value) -> bool {
    object.is_nil() || framep(object) || Terminal::of(object).is_some()
}

#[primitive("terminal-name")]
fn terminal_name(_terminal: OrNil) -> &'static str {
    "initial_terminal"
}

#[primitive("terminal-parameters")]
fn terminal_parameters(vm: &mut Vm, _terminal: OrNil) -> Result<Value> {
    call!(vm, "copy-alist", selected(vm)?.terminal().parameters())
}

#[primitive("terminal-parameter")]
fn terminal_parameter(vm: &mut Vm, _terminal: Value, name: Symbol) -> Result<Value> {
    Ok(selected(vm)?.terminal().parameters().assq(name).map_or(NIL, Cons::cdr))
}

#[primitive("set-terminal-parameter")]
fn set_terminal_parameter(vm: &mut Vm, terminal: Value, name: Symbol, value: Value) -> Result<Value> {
    let (old, terminal) = (terminal_parameter(vm, terminal, name)?, selected(vm)?.terminal());
    let parameters = vm.alist_with(terminal.parameters(), name.into(), value);
    terminal.set_parameters(vm, parameters);
    Ok(old)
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
