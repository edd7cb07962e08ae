//! The tree of windows. Lisp's window.el decides their sizes. A pixel is a character.

mod buffers;
mod changes;
pub(crate) mod configurations;
mod fields;
pub(crate) mod layout;
mod selection;

pub(crate) use buffers::{run_scroll_functions, set_window_buffer, shown_buffer};
pub(crate) use changes::run_change_functions;
pub(crate) use selection::{buffer_window, next_window, select};

use crate::frame::{self, Frame, selected};
use lisp_vm::*;

object_type!(Window, WINDOW, "windowp" {
    number set_number: usize,
    /// Nil for an internal or a deleted window.
    buffer set_buffer: Option<Buffer>,
    parent set_parent: Option<Window>,
    /// The list of an internal window's children, and whether they stand side by side.
    children set_children: Value,
    is_row set_row: bool,
    is_minibuffer set_minibuffer: bool,
    /// Its area in pixels.
    left set_left: i64,
    top set_top: i64,
    width set_width: i64,
    height set_height: i64,
    /// Its area in characters. Lisp sets that apart, and at times counts the menu bar in only one of them.
    column set_column: i64,
    line set_line: i64,
    columns set_columns: i64,
    lines set_lines: i64,
    normal_width set_normal_width: Value,
    normal_height set_normal_height: Value,
    new_pixel set_new_pixel: i64,
    new_total set_new_total: i64,
    new_normal set_new_normal: Value,
    point set_point: Marker,
    old_point set_old_point: Marker,
    start set_start: Marker,
    /// As of the last redisplay: where it started, and how many characters came after its end.
    last_start set_last_start: usize,
    unshown_tail set_unshown_tail: usize,
    /// As the window change functions last found it, and which of the frame's recordings that was.
    old_buffer set_old_buffer: Option<Buffer>,
    old_width set_old_width: i64,
    old_height set_old_height: i64,
    old_body_width set_old_body_width: i64,
    old_body_height set_old_body_height: i64,
    recorded_at set_recorded_at: usize,
    hscroll set_hscroll: i64,
    left_margin set_left_margin: i64,
    right_margin set_right_margin: i64,
    use_time set_use_time: usize,
    dedicated set_dedicated: Value,
    parameters set_parameters: Value,
    previous_buffers set_previous_buffers: Value,
    next_buffers set_next_buffers: Value,
    combination_limit set_combination_limit: Value,
    display_table set_display_table: Value,
    cursor_type set_cursor_type: Value,
    hides_cursor set_hides_cursor: bool,
});

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Axis {
    Horizontal,
    Vertical,
}

impl Axis {
    pub const BOTH: [Axis; 2] = [Axis::Vertical, Axis::Horizontal];

    pub fn of(horizontally: bool) -> Axis {
        if horizontally { Axis::Horizontal } else { Axis::Vertical }
    }

    pub fn is_horizontal(self) -> bool {
        self == Axis::Horizontal
    }

    /// The least size of a window.
    fn least(self) -> i64 {
        if self.is_horizontal() { 2 } else { 1 }
    }
}

/// Where a window starts along an axis, and its size.
#[derive(Clone, Copy, PartialEq)]
struct Extent {
    start: i64,
    size: i64,
}

/// How many lines each of a window's decorations takes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Decorations {
    pub tabs: i64,
    pub header: i64,
    pub mode_line: i64,
}

impl Decorations {
    pub fn above(self) -> i64 {
        self.tabs + self.header
    }

    pub fn total(self) -> i64 {
        self.above() + self.mode_line
    }
}

impl Window {
    fn unnumbered(vm: &mut Vm) -> Window {
        let (window, one) = (Window::blank(vm), vm.float(1.0));
        for set in [Window::set_point, Window::set_old_point, Window::set_start] {
            let marker = Marker::blank(vm);
            set(window, vm, marker);
        }
        window.set_normal_width(vm, one);
        window.set_normal_height(vm, one);
        window.set_new_normal(vm, Value::fixnum(0));
        window.set_cursor_type(vm, T);
        window
    }

    fn new(vm: &mut Vm, frame: Frame) -> Window {
        let window = Window::unnumbered(vm);
        frame.set_windows_made(vm, frame.windows_made() + 1);
        window.set_number(vm, frame.windows_made());
        window
    }

    fn pixels(self, axis: Axis) -> Extent {
        let (start, size) =
            if axis.is_horizontal() { (self.left(), self.width()) } else { (self.top(), self.height()) };
        Extent { start, size }
    }

    fn cells(self, axis: Axis) -> Extent {
        let (start, size) =
            if axis.is_horizontal() { (self.column(), self.columns()) } else { (self.line(), self.lines()) };
        Extent { start, size }
    }

    fn set_pixels(self, vm: &mut Vm, axis: Axis, Extent { start, size }: Extent) {
        if axis.is_horizontal() {
            self.set_left(vm, start);
            self.set_width(vm, size);
        } else {
            self.set_top(vm, start);
            self.set_height(vm, size);
        }
    }

    fn set_cells(self, vm: &mut Vm, axis: Axis, Extent { start, size }: Extent) {
        if axis.is_horizontal() {
            self.set_column(vm, start);
            self.set_columns(vm, size);
        } else {
            self.set_line(vm, start);
            self.set_lines(vm, size);
        }
    }

    fn place(self, vm: &mut Vm, axis: Axis, extent: Extent) {
        self.set_pixels(vm, axis, extent);
        self.set_cells(vm, axis, extent);
    }

    fn align_with(self, vm: &mut Vm, axis: Axis, other: Window) {
        self.set_pixels(vm, axis, other.pixels(axis));
        self.set_cells(vm, axis, other.cells(axis));
    }

    /// Its share of its parent.
    fn normal(self, axis: Axis) -> Value {
        if axis.is_horizontal() { self.normal_width() } else { self.normal_height() }
    }

    fn set_normal(self, vm: &mut Vm, axis: Axis, share: Value) {
        if axis.is_horizontal() {
            self.set_normal_width(vm, share)
        } else {
            self.set_normal_height(vm, share)
        }
    }

    fn take_area_of(self, vm: &mut Vm, other: Window) {
        for axis in Axis::BOTH {
            self.align_with(vm, axis, other);
            self.set_normal(vm, axis, other.normal(axis));
        }
    }

    fn members(self) -> impl Iterator<Item = Window> + Clone {
        windows_in(self.children())
    }

    /// The list of the window and all below it.
    fn tree(self, vm: &mut Vm) -> Value {
        fn gather(vm: &mut Vm, window: Window, all: &mut ListBuilder) {
            all.push(vm, window);
            window.members().for_each(|child| gather(vm, child, all));
        }
        let mut all = ListBuilder::default();
        gather(vm, self, &mut all);
        all.finish()
    }

    fn is_within(self, ancestor: Window) -> bool {
        std::iter::successors(Some(self), |window| window.parent()).any(|window| window == ancestor)
    }

    fn is_valid(self) -> bool {
        self.buffer().is_some() || self.children().is_non_nil()
    }

    fn adopt(self, vm: &mut Vm, children: Value) {
        windows_in(children).for_each(|child| child.set_parent(vm, Some(self)));
        self.set_children(vm, children);
    }

    /// Puts a list of windows in this one's place in the tree.
    fn give_way(self, vm: &mut Vm, frame: Frame, others: Value) {
        if let Some(parent) = self.parent() {
            let before = parent.members().take_while(|&child| child != self);
            let after = parent.members().skip_while(|&child| child != self).skip(1);
            let children = vm.list_of(before.chain(windows_in(others)).chain(after));
            parent.adopt(vm, children);
        } else if let Some(root) = windows_in(others).next() {
            root.set_parent(vm, None);
            frame.set_root(vm, root);
        }
    }

    pub(crate) fn decorations(self, vm: &mut Vm) -> Decorations {
        let Some(buffer) = self.buffer().filter(|_| !self.is_minibuffer()) else {
            return Decorations::default();
        };
        let mut room = self.height() - 1;
        let formats =
            [sym!(vm, "mode-line-format"), sym!(vm, "header-line-format"), sym!(vm, "tab-line-format")];
        let none = quote!(vm, "none");
        let [mode_line, header, tabs] = formats.map(|format| {
            let own = self.parameters().assq(format).map_or(NIL, Cons::cdr);
            let lines = i64::from(
                room > 0 && own != none && ![NIL, UNBOUND].contains(&own.or(format.value_in(vm, buffer))),
            );
            room -= lines;
            lines
        });
        Decorations { tabs, header, mode_line }
    }

    pub(crate) fn body_height(self, vm: &mut Vm) -> i64 {
        (self.height() - self.decorations(vm).total()).max(0)
    }

    /// A window with another to its right gives a column to the line between them.
    pub(crate) fn body_width(self, frame: Frame) -> i64 {
        let border = i64::from(self.left() + self.width() < frame.root().width());
        (self.width() - border - self.left_margin() - self.right_margin()).max(0)
    }
}

fn windows_in(list: Value) -> impl Iterator<Item = Window> + Clone {
    list.items().filter_map(Window::of)
}

/// The live windows in their cyclic order.
pub(crate) fn leaves(
    vm: &mut Vm,
    frame: Frame,
    with_minibuffer: bool,
) -> impl Iterator<Item = Window> + Clone + use<> {
    windows_in(frame.root().tree(vm))
        .filter(|window| window.buffer().is_some())
        .chain(with_minibuffer.then(|| frame.minibuffer()))
}

pub(crate) fn make_first(vm: &mut Vm, frame: Frame) -> Result<()> {
    let (root, minibuffer, name) =
        (Window::new(vm, frame), Window::new(vm, frame), value!(vm, " *Minibuf-0*"));
    for (window, start, size) in [(root, 0, frame.height() - 1), (minibuffer, frame.height() - 1, 1)] {
        window.place(vm, Axis::Horizontal, Extent { start: 0, size: frame.width() });
        window.place(vm, Axis::Vertical, Extent { start, size });
    }
    minibuffer.set_minibuffer(vm, true);
    frame.set_root(vm, root);
    frame.set_window(vm, root);
    frame.set_minibuffer(vm, minibuffer);
    frame.set_clock(vm, 1);
    root.set_use_time(vm, 1);
    root.show(vm, vm.buffer(), 1);
    lisp_buffer::create_buffer(vm, name, false).map(|buffer| minibuffer.show(vm, buffer, 1))
}

pub(crate) fn any(vm: &mut Vm, window: Value) -> Result<Window> {
    let window = window.or(selected(vm)?.window());
    vm.check(window)
}

fn valid(vm: &mut Vm, window: Value) -> Result<Window> {
    Window::of(window.or(selected(vm)?.window()))
        .filter(|window| window.is_valid())
        .ok_or_else(|| vm.wrong_type("window-valid-p", window))
}

pub(crate) fn live(vm: &mut Vm, window: Value) -> Result<Window> {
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
