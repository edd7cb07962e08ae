//! Putting buffers into windows, and taking them out.

use super::*;

/// The buffer of the selected window.
pub(crate) fn shown_buffer(vm: &mut Vm) -> Result<Buffer> {
    Ok(selected(vm)?.window().buffer().unwrap_or(vm.buffer()))
}

/// A (START . WINDOW): where a window last showed the buffer from, and which was last selected on it.
fn history(vm: &mut Vm, frame: Frame, buffer: Buffer) -> Value {
    if frame.histories().assq(buffer).is_none() {
        let all = cons!(vm, list!(vm, buffer, 1u32), frame.histories());
        frame.set_histories(vm, all);
    }
    frame.histories().assq(buffer).map_or(NIL, Cons::cdr)
}

pub(super) fn note_selection(vm: &mut Vm, frame: Frame, buffer: Buffer, window: Option<Window>) {
    let window = value!(vm, window);
    history(vm, frame, buffer).as_cons().into_iter().for_each(|entry| entry.set_cdr(vm, window));
}

impl Window {
    pub(super) fn show(self, vm: &mut Vm, buffer: Buffer, start: usize) {
        self.set_unshown_tail(vm, 0);
        self.set_buffer(vm, Some(buffer));
        self.set_hscroll(vm, 0);
        self.point().set(vm, buffer, buffer.point());
        self.old_point().set(vm, buffer, buffer.point());
        self.start().set(vm, buffer, start.clamp(buffer.start(), buffer.end()));
    }

    /// Leaves the buffer its start, and its point unless another window has a better claim to that.
    pub(super) fn release(self, vm: &mut Vm, frame: Frame) {
        let Some(buffer) = self.buffer().filter(|buffer| buffer.is_live()) else { return };
        let Some(history) = history(vm, frame, buffer).as_cons() else { return };
        history.set_car(vm, Value::natural(self.start().position()));
        let last = Window::of(history.cdr());
        if frame.window().buffer() != Some(buffer)
            && last.is_none_or(|last| last == self || last.buffer() != Some(buffer))
        {
            buffer.goto(vm, self.point().position());
        }
        if last == Some(self) {
            history.set_cdr(vm, NIL);
        }
    }

    /// Kills the window and all below it.
    pub(super) fn discard(self, vm: &mut Vm, frame: Frame) {
        // The first window goes last, and so has the last word on its buffer.
        let reversed = self.members().fold(NIL, |later, child| vm.cons(child, later));
        windows_in(reversed).for_each(|child| child.discard(vm, frame));
        self.release(vm, frame);
        [self.point(), self.old_point(), self.start()].into_iter().for_each(|marker| marker.detach(vm));
        self.set_buffer(vm, None);
        self.set_children(vm, NIL);
    }

    /// Margins that would leave no room for text are refused.
    pub(super) fn set_margins(self, vm: &mut Vm, left: Value, right: Value) -> Result<bool> {
        let (left, right) = (dimension(vm, left)?, dimension(vm, right)?);
        let changes = (left, right) != (self.left_margin(), self.right_margin())
            && self.width() - left - right >= Axis::Horizontal.least();
        if changes {
            self.set_left_margin(vm, left);
            self.set_right_margin(vm, right);
        }
        Ok(changes)
    }

    pub(super) fn display(
        self,
        vm: &mut Vm,
        frame: Frame,
        buffer: Buffer,
        keeps_margins: bool,
    ) -> Result<()> {
        if !keeps_margins || self.buffer() != Some(buffer) {
            let start = history(vm, frame, buffer).car_safe().as_natural().unwrap_or(1);
            self.show(vm, buffer, start);
        }
        if self == frame.window() {
            note_selection(vm, frame, buffer, Some(self));
        }
        vm.in_buffer(buffer, |vm| {
            if let Some(count) = var!(vm, "buffer-display-count").as_fixnum() {
                set_var!(vm, "buffer-display-count", count + 1)?;
            }
            set_var!(vm, "buffer-display-time", lisp_system::current_time())?;
            let advances = var!(vm, "window-point-insertion-type").is_non_nil();
            self.point().set_advances(vm, advances);
            self.old_point().set_advances(vm, advances);
            if !keeps_margins {
                let (left, right) = (var!(vm, "left-margin-width"), var!(vm, "right-margin-width"));
                self.set_margins(vm, left, right)?;
            }
            run_scroll_functions(vm, self.into())
        })
    }
}

pub(super) fn dimension(vm: &mut Vm, size: Value) -> Result<i64> {
    frame::bounded(vm, size.or(Value::fixnum(0)), 0)
}

#[primitive("run-window-scroll-functions")]
pub(crate) fn run_scroll_functions(vm: &mut Vm, window: OrNil) -> Result<()> {
    let (window, hook) = (live(vm, window)?, sym!(vm, "window-scroll-functions"));
    let arguments = [window.into(), Value::natural(window.start().position())];
    vm.in_buffer(window.buffer().unwrap_or(vm.buffer()), |vm| {
        lisp_control::run_hook_with_args(vm, hook, &arguments)
    })
}

#[primitive("set-window-buffer")]
pub(crate) fn set_window_buffer(
    vm: &mut Vm,
    window: Value,
    buffer: Value,
    keep_margins: OrNil,
) -> Result<()> {
    let (frame, window) = (selected(vm)?, live(vm, window)?);
    let buffer = lisp_buffer::get_buffer(vm, buffer)?.ok_or_else(|| vm.wrong_type("bufferp", NIL))?;
    if !buffer.is_live() {
        bail!(vm, "Attempt to display deleted buffer");
    }
    if let Some(old) = window.buffer().filter(|&old| old != buffer) {
        if window.dedicated() == T {
            bail!(
                vm,
                "Window is dedicated to ‘{}’",
                old.name().as_string().map(LispString::to_text).unwrap_or_default()
            );
        }
        window.set_dedicated(vm, NIL);
        call!(vm, "record-window-buffer", window)?;
    }
    // Its hooks may have deleted either.
    live(vm, window.into())?;
    lisp_buffer::live_buffer(vm, buffer.into())?;
    window.release(vm, frame);
    window.display(vm, frame, buffer, keep_margins.is_non_nil())
}

/// Takes a buffer that is about to be killed out of its windows. Says whether one still shows it, for want of another. Then
/// there is a last call, once its name is free for a new buffer.
#[primitive("internal--release-buffer")]
fn release_buffer(vm: &mut Vm, buffer: Buffer, is_last: bool) -> Result<bool> {
    let Some(frame) = frame::existing(vm) else { return Ok(false) };
    // No window can have a buffer among its previous ones that none has shown.
    if frame.histories().assq(buffer).is_none()
        && leaves(vm, frame, true).all(|window| window.buffer() != Some(buffer))
    {
        return Ok(false);
    }
    if !is_last && sym!(vm, "replace-buffer-in-windows").function(vm).is_non_nil() {
        call!(vm, "replace-buffer-in-windows", buffer)?;
    }
    for window in leaves(vm, frame, true).filter(|window| window.buffer() == Some(buffer)) {
        let other = lisp_buffer::other_buffer(vm, buffer.into(), true, NIL)?;
        if other == buffer {
            return Ok(true);
        }
        window.set_dedicated(vm, NIL);
        window.show(vm, other, 1);
    }
    let others =
        vm.list_of(frame.histories().items().filter(|entry| entry.car_safe() != Value::from(buffer)));
    frame.set_histories(vm, others);
    Ok(false)
}

/// Has the windows on a buffer that has got another text show that from its start.
#[primitive("internal--show-anew")]
fn show_anew(vm: &mut Vm, buffer: Buffer) {
    let Some(frame) = frame::existing(vm) else { return };
    for window in leaves(vm, frame, true).filter(|window| window.buffer() == Some(buffer)) {
        window.start().set(vm, buffer, buffer.start());
        [window.point(), window.old_point()]
            .into_iter()
            .for_each(|point| point.set(vm, buffer, buffer.point()));
    }
}

/// The live buffers of a list but one.
fn without(vm: &mut Vm, buffer: Buffer, list: Value) -> Value {
    vm.list_of(list.items().filter_map(Buffer::of).filter(|&other| other != buffer && other.is_live()))
}

fn announce_order(vm: &mut Vm, buffer: Buffer) -> Result<()> {
    if buffer.inhibits_hooks() { Ok(()) } else { vm.run_hook("buffer-list-update-hook") }
}

/// Makes a buffer the most recent.
pub(super) fn raise(vm: &mut Vm, frame: Frame, buffer: Buffer) -> Result<()> {
    let [all, recent, buried] =
        [vm.buffers(), frame.recent_buffers(), frame.buried_buffers()].map(|list| without(vm, buffer, list));
    let [all, recent] = [all, recent].map(|list| vm.cons(buffer, list));
    vm.set_buffers(all);
    frame.set_recent_buffers(vm, recent);
    frame.set_buried_buffers(vm, buried);
    announce_order(vm, buffer)
}

/// A frame puts those that it has shown first, and those that it has buried last.
#[primitive("buffer-list", reads)]
fn buffer_list(vm: &Leaf, frame: OrNil) -> Value {
    let Some(frame) = Frame::of(frame) else { return vm.list_of(vm.buffers().items()) };
    let (recent, buried) = (frame.recent_buffers(), frame.buried_buffers());
    let is_other = |buffer: &Value| !recent.items().chain(buried.items()).any(|known| known == *buffer);
    let last = buried.items().fold(NIL, |later, buffer| vm.cons(buffer, later));
    let all = recent.items().chain(vm.buffers().items().filter(is_other)).chain(last.items());
    vm.list_of(all.filter_map(Buffer::of).filter(|buffer| buffer.is_live()))
}

#[primitive("bury-buffer-internal")]
fn bury(vm: &mut Vm, buffer: Buffer) -> Result<()> {
    let frame = selected(vm)?;
    if buffer.is_live() {
        let [all, recent, buried] = [vm.buffers(), frame.recent_buffers(), frame.buried_buffers()]
            .map(|list| without(vm, buffer, list));
        let (all, buried) = (vm.appended(all, buffer), vm.cons(buffer, buried));
        vm.set_buffers(all);
        frame.set_recent_buffers(vm, recent);
        frame.set_buried_buffers(vm, buried);
    }
    announce_order(vm, buffer)
}

#[primitive("force-window-update")]
fn force_update(vm: &mut Vm, object: OrNil) -> Result<bool> {
    let is_shown =
        (object.is_string() || Buffer::of(object).is_some()) && buffer_window(vm, object, NIL)?.is_some();
    Ok(object.is_nil() || window_live_p(object) || is_shown)
}
