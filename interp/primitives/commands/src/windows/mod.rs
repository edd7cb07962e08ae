//! The tree of windows. Lisp's window.el decides their sizes. A pixel is a character.

pub(crate) mod configurations;
mod fields;
mod layout;
mod measure;

use crate::frame::{COLUMNS, Frame, LINES, selected};
use lisp_vm::*;

object_type!(Window, WINDOW, "windowp" {
    number set_number: usize,
    /// Nil for an internal or a deleted window.
    buffer set_buffer: Option<Buffer>,
    parent set_parent: Option<Window>,
    /// The list of an internal window's children, and whether they stand side by side.
    children set_children: Value,
    is_row set_row: bool,
    left set_left: i64,
    top set_top: i64,
    width set_width: i64,
    height set_height: i64,
    normal_width set_normal_width: Value,
    normal_height set_normal_height: Value,
    new_pixel set_new_pixel: Value,
    new_total set_new_total: Value,
    new_normal set_new_normal: Value,
    point set_point: Marker,
    start set_start: Marker,
    hscroll set_hscroll: Value,
    use_time set_use_time: usize,
    dedicated set_dedicated: Value,
    parameters set_parameters: Value,
    previous_buffers set_previous_buffers: Value,
    next_buffers set_next_buffers: Value,
    combination_limit set_combination_limit: Value,
    display_table set_display_table: Value,
    margins set_margins: Value,
});

impl Window {
    fn new(vm: &mut Vm, frame: Frame) -> Window {
        let (window, point, start, one, zero) =
            (Window::blank(vm), Marker::blank(vm), Marker::blank(vm), vm.float(1.0), Value::fixnum(0));
        frame.set_windows_made(vm, frame.windows_made() + 1);
        window.set_number(vm, frame.windows_made());
        window.set_point(vm, point);
        window.set_start(vm, start);
        [Window::set_normal_width, Window::set_normal_height].iter().for_each(|set| set(window, vm, one));
        [Window::set_hscroll, Window::set_new_pixel, Window::set_new_total, Window::set_new_normal]
            .iter()
            .for_each(|set| set(window, vm, zero));
        window
    }

    fn place(self, vm: &mut Vm, [left, top, width, height]: [i64; 4]) {
        self.set_left(vm, left);
        self.set_top(vm, top);
        self.set_width(vm, width);
        self.set_height(vm, height);
    }

    fn area(self) -> [i64; 4] {
        [self.left(), self.top(), self.width(), self.height()]
    }

    fn members(self) -> Vec<Window> {
        self.children().items().filter_map(Window::of).collect()
    }

    /// The window and all below it.
    fn tree(self) -> Vec<Window> {
        [self].into_iter().chain(self.members().into_iter().flat_map(Window::tree)).collect()
    }

    fn is_valid(self) -> bool {
        self.buffer().is_some() || self.children().is_non_nil()
    }

    fn sibling(self, step: isize) -> Option<Window> {
        let all = self.parent()?.members();
        all.get(all.iter().position(|&other| other == self)?.checked_add_signed(step)?).copied()
    }

    fn show(self, vm: &mut Vm, buffer: Buffer) {
        self.set_buffer(vm, Some(buffer));
        self.point().set(vm, buffer, buffer.point());
        self.start().set(vm, buffer, buffer.start());
    }

    fn adopt(self, vm: &mut Vm, children: Vec<Window>) {
        children.iter().for_each(|child| child.set_parent(vm, Some(self)));
        let children = vm.list_of(children);
        self.set_children(vm, children);
    }

    /// Puts `others` in this window's place in the tree.
    fn give_way(self, vm: &mut Vm, frame: Frame, others: &[Window]) {
        match self.parent() {
            Some(parent) => parent.adopt(
                vm,
                parent
                    .members()
                    .into_iter()
                    .flat_map(|child| if child == self { others.to_vec() } else { vec![child] })
                    .collect(),
            ),
            None => others.iter().for_each(|&other| {
                other.set_parent(vm, None);
                frame.set_root(vm, other);
            }),
        }
    }

    fn discard(self, vm: &mut Vm) {
        self.set_buffer(vm, None);
        self.set_children(vm, NIL);
    }

    /// Gives the windows from here down the sizes that Lisp has put in `new_pixel`.
    fn resize(self, vm: &mut Vm, horizontally: bool) {
        let (mut area, axis) = (self.area(), usize::from(!horizontally));
        area[2 + axis] = self.new_pixel().as_fixnum().unwrap_or(0);
        self.place(vm, area);
        if self.new_normal().as_float().is_some() {
            if horizontally {
                self.set_normal_width(vm, self.new_normal())
            } else {
                self.set_normal_height(vm, self.new_normal())
            }
        }
        for child in self.members() {
            if horizontally {
                child.set_left(vm, area[0])
            } else {
                child.set_top(vm, area[1])
            }
            child.resize(vm, horizontally);
            area[axis] += if self.is_row() == horizontally { child.area()[2 + axis] } else { 0 };
        }
    }

    fn line(self, vm: &mut Vm, format: &str) -> Result<i64> {
        let (variable, is_minibuffer) = (vm.intern(format), self == selected(vm)?.minibuffer());
        Ok(self
            .buffer()
            .is_some_and(|buffer| !is_minibuffer && ![NIL, UNBOUND].contains(&variable.value_in(vm, buffer)))
            .into())
    }

    fn body_height(self, vm: &mut Vm) -> Result<i64> {
        Ok(self.height()
            - self.line(vm, "mode-line-format")?
            - self.line(vm, "header-line-format")?
            - self.line(vm, "tab-line-format")?)
    }

    fn body_width(self) -> i64 {
        self.width() - i64::from(self.left() + self.width() < COLUMNS as i64)
    }
}

pub(crate) fn make_first(vm: &mut Vm, frame: Frame) -> Result<()> {
    let (root, minibuffer, name) =
        (Window::new(vm, frame), Window::new(vm, frame), value!(vm, " *Minibuf-0*"));
    root.place(vm, [0, 0, COLUMNS as i64, LINES as i64 - 1]);
    minibuffer.place(vm, [0, LINES as i64 - 1, COLUMNS as i64, 1]);
    root.show(vm, vm.buffer());
    frame.set_root(vm, root);
    frame.set_window(vm, root);
    frame.set_minibuffer(vm, minibuffer);
    lisp_buffer::create_buffer(vm, name, false).map(|buffer| minibuffer.show(vm, buffer))
}

/// The buffer of the selected window.
pub(crate) fn shown_buffer(vm: &mut Vm) -> Result<Buffer> {
    Ok(selected(vm)?.window().buffer().unwrap_or(vm.buffer()))
}

fn any(vm: &mut Vm, window: Value) -> Result<Window> {
    let window = window.or(selected(vm)?.window());
    vm.check(window)
}

fn valid(vm: &mut Vm, window: Value) -> Result<Window> {
    Window::of(window.or(selected(vm)?.window()))
        .filter(|window| window.is_valid())
        .ok_or_else(|| vm.wrong_type("window-valid-p", window))
}

fn live(vm: &mut Vm, window: Value) -> Result<Window> {
    Window::of(window.or(selected(vm)?.window()))
        .filter(|window| window.buffer().is_some())
        .ok_or_else(|| vm.wrong_type("window-live-p", window))
}

#[primitive("windowp")]
fn windowp(object: Value) -> bool {
    Window::of(object).is_some()
}

#[primitive("window-live-p")]
fn window_live_p(object: Value) -> bool {
    Window::of(object).is_some_and(|window| window.buffer().is_some())
}

#[primitive("window-valid-p")]
fn window_valid_p(object: Value) -> bool {
    Window::of(object).is_some_and(Window::is_valid)
}

#[primitive("selected-window")]
pub(crate) fn selected_window(vm: &mut Vm) -> Result<Window> {
    selected(vm).map(Frame::window)
}

#[primitive("frame-selected-window")]
fn frame_selected_window(vm: &mut Vm, _frame: OrNil) -> Result<Window> {
    selected_window(vm)
}

#[primitive("frame-root-window")]
fn root_window(vm: &mut Vm, _frame: OrNil) -> Result<Window> {
    selected(vm).map(Frame::root)
}

#[primitive("frame-first-window")]
fn first_window(vm: &mut Vm, _frame: OrNil) -> Result<Option<Window>> {
    Ok(leaves(selected(vm)?, false).first().copied())
}

#[primitive("select-window")]
pub(crate) fn select(vm: &mut Vm, window: Value, no_record: bool) -> Result<Window> {
    let (frame, window) = (selected(vm)?, live(vm, window.or(T))?);
    let (old, buffer) =
        (frame.window(), lisp_buffer::live_buffer(vm, window.buffer().map_or(NIL, Value::from))?);
    if old != window {
        old.buffer().into_iter().for_each(|buffer| old.point().set(vm, buffer, buffer.point()));
        buffer.goto(vm, window.point().position());
        frame.set_window(vm, window);
    }
    vm.set_buffer(buffer);
    if !no_record {
        frame.set_clock(vm, frame.clock() + 1);
        window.set_use_time(vm, frame.clock());
        let buffers = cons!(vm, buffer, vm.remq(buffer, vm.buffers()));
        vm.set_buffers(buffers);
        vm.run_hook("buffer-list-update-hook")?;
    }
    Ok(window)
}

#[primitive("set-frame-selected-window")]
fn set_selected_window(vm: &mut Vm, _frame: Value, window: Value, no_record: bool) -> Result<Window> {
    select(vm, window, no_record)
}

#[primitive("window-bump-use-time")]
fn bump_use_time(vm: &mut Vm, window: OrNil) -> Result<()> {
    let (frame, window) = (selected(vm)?, live(vm, window)?);
    window.set_use_time(vm, frame.clock());
    frame.set_clock(vm, frame.clock() + 1);
    frame.window().set_use_time(vm, frame.clock());
    Ok(())
}

#[primitive("set-window-buffer")]
pub(crate) fn set_window_buffer(
    vm: &mut Vm,
    window: Value,
    buffer: Value,
    _keep_margins: OrNil,
) -> Result<()> {
    let (window, buffer) = (live(vm, window)?, lisp_buffer::live_buffer(vm, buffer)?);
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
    window.show(vm, buffer);
    Ok(())
}

/// Takes a buffer that is about to be killed out of its windows.
#[primitive("internal--release-buffer")]
fn release_buffer(vm: &mut Vm, buffer: Buffer) -> Result<()> {
    let Some(frame) = crate::frame::FRAME.get(vm) else { return Ok(()) };
    let showing = || leaves(frame, false).into_iter().filter(|window| window.buffer() == Some(buffer));
    if showing().next().is_some() && sym!(vm, "replace-buffer-in-windows").function(vm).is_non_nil() {
        call!(vm, "replace-buffer-in-windows", buffer)?;
    }
    showing().try_for_each(|window| {
        lisp_buffer::other_buffer(vm, buffer.into(), true, NIL).map(|other| window.show(vm, other))
    })
}

fn leaves(frame: Frame, with_minibuffer: bool) -> Vec<Window> {
    frame
        .root()
        .tree()
        .into_iter()
        .filter(|window| window.buffer().is_some())
        .chain(with_minibuffer.then(|| frame.minibuffer()))
        .collect()
}

/// The live windows in cyclic order, from `first` on.
fn cycle(vm: &mut Vm, first: Value, minibuffer: Value) -> Result<Vec<Window>> {
    let with_minibuffer = minibuffer == T || minibuffer.is_nil() && crate::minibuffer::depth(vm) > 0;
    let (first, mut all) = (live(vm, first)?, leaves(selected(vm)?, with_minibuffer));
    let index = all.iter().position(|&window| window == first).unwrap_or(0);
    all.rotate_left(index);
    Ok(all)
}

#[primitive("window-list")]
fn window_list(vm: &mut Vm, _frame: OrNil, minibuffer: OrNil, first: OrNil) -> Result<Value> {
    cycle(vm, first, minibuffer).map(|all| vm.list_of(all))
}

#[primitive("window-list-1")]
fn window_list_1(vm: &mut Vm, first: OrNil, minibuffer: OrNil, frames: OrNil) -> Result<Value> {
    window_list(vm, frames, minibuffer, first)
}

#[primitive("next-window")]
fn next_window(vm: &mut Vm, window: OrNil, minibuffer: OrNil, _frames: OrNil) -> Result<Option<Window>> {
    Ok(cycle(vm, window, minibuffer)?.into_iter().cycle().nth(1))
}

#[primitive("previous-window")]
fn previous_window(vm: &mut Vm, window: OrNil, minibuffer: OrNil, _frames: OrNil) -> Result<Option<Window>> {
    Ok(cycle(vm, window, minibuffer)?.pop())
}

#[primitive("get-buffer-window")]
fn buffer_window(vm: &mut Vm, buffer: OrNil, _frames: OrNil) -> Result<Option<Window>> {
    let buffer = lisp_buffer::get_buffer(vm, buffer.or(vm.buffer()))?;
    Ok(cycle(vm, NIL, NIL)?.into_iter().find(|window| window.buffer() == buffer))
}

/// Sizes are added up, so they are kept small.
fn checked_size(vm: &mut Vm, size: i64) -> Result<Value> {
    let fits = i32::try_from(size).is_ok();
    if fits { Ok(Value::fixnum(size)) } else { Err(signal!(vm, "args-out-of-range", size)) }
}

fn has_menu_bar(vm: &mut Vm, frame: Frame) -> bool {
    frame.parameters().assq(sym!(vm, "menu-bar-lines")).is_some_and(|lines| lines.cdr() == Value::fixnum(1))
}

#[primitive("run-window-scroll-functions")]
fn run_scroll_functions(vm: &mut Vm, window: OrNil) -> Result<()> {
    let window = live(vm, window)?;
    call!(vm, "run-hook-with-args", sym!(vm, "window-scroll-functions"), window, window.start().get())
        .map(drop)
}
