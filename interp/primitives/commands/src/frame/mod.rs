//! The one frame of batch mode.

mod parameters;
mod size;

pub(crate) use size::{bounded, lay_out, settle};

use crate::terminal::Terminal;
use crate::windows::{self, Window};
use lisp_vm::*;

object_type!(Frame, FRAME, "frame-live-p" {
    number set_number: usize,
    name set_name: Value,
    root set_root: Window,
    minibuffer set_minibuffer: Window,
    window set_window: Window,
    first_selected set_first_selected: Window,
    /// How often the state of its windows has been recorded, and the selected one and their number the last time.
    recordings set_recordings: usize,
    old_window set_old_window: Option<Window>,
    old_count set_old_count: usize,
    terminal set_terminal: Terminal,
    parameters set_parameters: Value,
    faces set_faces: Value,
    width set_width: i64,
    height set_height: i64,
    text_height set_text_height: i64,
    menu_bar set_menu_bar: i64,
    tab_bar set_tab_bar: i64,
    /// A (WIDTH HEIGHT WAITS): the size that it will take once Lisp has waited more often than that.
    pending_size set_pending_size: Value,
    focus set_focus: Option<Frame>,
    has_state_change set_state_change: bool,
    /// Counts the selections of windows.
    clock set_clock: usize,
    windows_made set_windows_made: usize,
    recent_buffers set_recent_buffers: Value,
    buried_buffers set_buried_buffers: Value,
    /// What windows remember of each buffer that one has shown.
    histories set_histories: Value,
});

state! {
    FRAME: Option<Frame>;
    /// What `frame-or-buffer-changed-p` last saw.
    LAST_SURVEY: Value;
}

impl Frame {
    /// The lines above its windows.
    pub(crate) fn bars(self) -> i64 {
        self.menu_bar() + self.tab_bar()
    }
}

pub(crate) fn existing(vm: &mut Vm) -> Option<Frame> {
    FRAME.get(vm)
}

#[primitive("selected-frame")]
pub(crate) fn selected(vm: &mut Vm) -> Result<Frame> {
    let Some(frame) = existing(vm) else { return create(vm) };
    size::take_pending(vm, frame).map(|()| frame)
}

fn create(vm: &mut Vm) -> Result<Frame> {
    let (frame, terminal, faces) =
        (Frame::blank(vm), Terminal::blank(vm), HashTable::new(vm, TableTest::Eq, None, 0)?);
    let (name, parameters, buffers) =
        (value!(vm, "F1"), list!(vm, cons!(vm, sym!(vm, "minibuffer"), T)), list!(vm, vm.buffer()));
    frame.set_number(vm, 1);
    frame.set_name(vm, name);
    frame.set_terminal(vm, terminal);
    frame.set_faces(vm, faces.into());
    frame.set_parameters(vm, parameters);
    frame.set_recent_buffers(vm, buffers);
    size::initialize(vm, frame);
    FRAME.set(vm, Some(frame));
    windows::make_first(vm, frame)?;
    frame.set_first_selected(vm, frame.root());
    vm.define_variable("terminal-frame", frame);
    Ok(frame)
}

/// The frame that an argument stands for.
pub(crate) fn live(vm: &mut Vm, given: Value) -> Result<Frame> {
    if given.is_non_nil() {
        vm.check::<Frame>(given)?;
    }
    selected(vm)
}

/// The same, where Emacs would take a deleted frame too.
pub(crate) fn any(vm: &mut Vm, given: Value) -> Result<Frame> {
    if given.is_nil() || framep(given) { selected(vm) } else { Err(vm.wrong_type("framep", given)) }
}

#[primitive("framep")]
fn framep(object: Value) -> bool {
    Frame::of(object).is_some()
}

#[primitive("frame-live-p")]
fn frame_live_p(object: Value) -> bool {
    framep(object)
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
    "make-frame-visible" make_visible: live => frame;
    "frame-terminal" frame_terminal: live => frame.terminal();
    "minibuffer-window" minibuffer_window: live => frame.minibuffer();
    "frame-focus" focus: live => frame.focus();
    "frame-window-state-change" state_change: live => frame.has_state_change();
    "frame-scale-factor" scale_factor: live => 1.0;
    "frame-position" frame_position: live => cons!(vm, 0u32, 0u32);
    "frame-pointer-visible-p" is_pointer_visible: any => T;
    "window-system" window_system: any => NIL;
    "frame-old-selected-window" old_selected_window: live => frame.old_window();
    "frame-parent" parent "frame-font-cache" font_cache "redraw-frame" redraw "raise-frame" raise "lower-frame" lower "iconify-frame" iconify: live => NIL;
}

queries! {
    (vm: &mut Vm, frame: OrNil, flag: bool), vm, frame;
    "next-frame" next_frame "previous-frame" previous_frame: live => frame;
    "set-frame-window-state-change" set_state_change: live => { frame.set_state_change(vm, flag); flag };
}

queries! {
    (vm: &mut Vm, frame: Value, flag: Value), vm, frame;
    "frame-after-make-frame" after_make: live => flag;
    "frame--set-was-invisible" set_was_invisible: live => flag.is_non_nil();
    "frame-ancestor-p" is_ancestor: live => live(vm, flag).map(|_| NIL)?;
}

#[primitive("frame-visible-p")]
fn is_visible(_frame: Frame) -> bool {
    true
}

#[primitive("redirect-frame-focus")]
fn redirect_focus(vm: &mut Vm, frame: Value, target: OrNil) -> Result<()> {
    let (frame, target) = (any(vm, frame)?, target.non_nil().map(|target| vm.check(target)).transpose()?);
    frame.set_focus(vm, target);
    Ok(())
}

#[primitive("x-focus-frame")]
fn take_focus(vm: &mut Vm, frame: Value, _quietly: OrNil) -> Result<()> {
    live(vm, frame).and_then(|_| Err(vm.error("Window system frame should be used")))
}

#[primitive("delete-frame")]
fn delete_frame(vm: &mut Vm, frame: OrNil, force: bool) -> Result<()> {
    any(vm, frame)?;
    bail!(vm, "Attempt to delete the {} frame", if force { "only" } else { "sole visible or iconified" })
}

#[primitive("make-frame-invisible")]
fn make_invisible(vm: &mut Vm, frame: OrNil, force: bool) -> Result<()> {
    live(vm, frame)?;
    if force {
        Ok(())
    } else {
        Err(vm.error("Attempt to make invisible the sole visible or iconified frame"))
    }
}

#[primitive("select-frame")]
fn select_frame(frame: Frame, _no_record: OrNil) -> Frame {
    frame
}

#[primitive("handle-switch-frame")]
fn handle_switch(vm: &mut Vm, event: Value) -> Result<Value> {
    set_var!(vm, "prefix-arg", var!(vm, "current-prefix-arg"))?;
    vm.run_hook("mouse-leave-buffer-hook")?;
    let frame = if event.car_safe() == sym!(vm, "switch-frame") { event.nth(1) } else { event };
    if framep(frame) { Ok(frame) } else { Err(vm.wrong_type("framep", frame)) }
}

#[primitive("internal-handle-focus-in")]
fn handle_focus(vm: &mut Vm, event: Value) -> Result<()> {
    if event.car_safe() == sym!(vm, "focus-in") && framep(event.nth(1)) {
        Ok(())
    } else {
        Err(vm.error("invalid focus-in event"))
    }
}

/// Compares the names of frames and the states of buffers with those that a variable, or the last call, has kept.
#[primitive("frame-or-buffer-changed-p")]
fn has_changed(vm: &mut Vm, variable: Option<Symbol>) -> Result<bool> {
    let old = match variable {
        Some(variable) => variable.value(vm)?,
        None => LAST_SURVEY.get(vm),
    };
    let (frame, read_only, mut now) = (selected(vm)?, sym!(vm, "buffer-read-only"), ValueVec::default());
    now.extend(vm, [frame.into(), frame.name()]);
    for buffer in vm.buffers().items().filter_map(Buffer::of) {
        if buffer.name().as_string().is_some_and(|name| !name.bytes(vm).starts_with(b" ")) {
            let facts = [
                buffer.into(),
                read_only.value_in(vm, buffer),
                (buffer.text().tick() > buffer.text().saved_tick()).into(),
            ];
            now.extend(vm, facts);
        }
    }
    now.push(vm, sym::LAMBDA);
    if old.as_vector().is_some_and(|old| old.as_slice(vm).starts_with(&now)) {
        return Ok(false);
    }
    let now = vm.vector(&now);
    match variable {
        Some(variable) => variable.set(vm, now)?,
        None => LAST_SURVEY.set(vm, now.into()),
    }
    Ok(true)
}
