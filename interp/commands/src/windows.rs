//! The tree of windows. Lisp's window.el decides their sizes. A pixel is a character.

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

object_type!(Configuration, WINDOW_CONFIGURATION, "window-configuration-p" {
    buffer set_buffer: Buffer,
    root set_root: Window,
    selected set_selected: Window,
    /// A (WINDOW . COPY) for each window.
    windows set_windows: Value,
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

macro_rules! queries {
    ($vm:ident, $window:ident, $flag:ident; $($($name:literal $function:ident)+: $check:ident => $body:expr;)*) => {$($(
        #[primitive($name)]
        #[allow(unused_variables)]
        fn $function($vm: &mut Vm, window: OrNil, $flag: bool) -> Result<Value> {
            let $window = $check($vm, window)?;
            Ok(value!($vm, $body))
        }
    )+)*};
}

queries! {
    vm, window, flag;
    "window-buffer" window_buffer "window-old-buffer" old_buffer: any => window.buffer();
    "window-frame" window_frame: valid => selected(vm)?;
    "window-minibuffer-p" is_minibuffer: valid => window == selected(vm)?.minibuffer();
    "window-parent" parent: valid => window.parent();
    "window-top-child" top_child: valid => window.members().first().copied().filter(|_| !window.is_row());
    "window-left-child" left_child: valid => window.members().first().copied().filter(|_| window.is_row());
    "window-next-sibling" next_sibling: valid => window.sibling(1).or(Some(selected(vm)?).filter(|frame| frame.root() == window).map(Frame::minibuffer));
    "window-prev-sibling" previous_sibling: valid => window.sibling(-1).or(Some(selected(vm)?).filter(|frame| frame.minibuffer() == window).map(Frame::root));
    "window-pixel-left" pixel_left "window-left-column" left_column: valid => window.left();
    "window-pixel-top" pixel_top "window-top-line" top_line: valid => window.top();
    "window-pixel-width" pixel_width "window-total-width" total_width: valid => window.width();
    "window-pixel-height" pixel_height "window-total-height" total_height: valid => window.height();
    "window-body-width" body_width "window-text-width" text_width: live => window.body_width();
    "window-body-height" body_height "window-text-height" text_height: live => window.body_height(vm)?;
    "window-mode-line-height" mode_line_height: live => window.line(vm, "mode-line-format")?;
    "window-header-line-height" header_line_height: live => window.line(vm, "header-line-format")?;
    "window-tab-line-height" tab_line_height: live => window.line(vm, "tab-line-format")?;
    "window-normal-size" normal_size: valid => if flag { window.normal_width() } else { window.normal_height() };
    "window-use-time" use_time: live => window.use_time();
    "window-start" window_start: live => window.start().get();
    "window-end" window_end: live => window.buffer().map(Buffer::limit);
    "window-point" window_point "window-old-point" old_point: live => if window == selected(vm)?.window() { window.buffer().map(Buffer::point) } else { window.point().get() };
    "window-parameters" window_parameters: valid => call!(vm, "copy-alist", window.parameters())?;
    "window-margins" window_margins: live => window.margins().or(vm.cons(NIL, NIL));
    "window-fringes" window_fringes: live => list!(vm, 0u32, 0u32, NIL, NIL);
    "window-scroll-bars" window_scroll_bars: live => list!(vm, NIL, 0u32, T, NIL, 0u32, T, NIL);
}

/// Declares the reader and the writer of a field.
macro_rules! fields {
    ($($check:ident $name:literal $get:ident $set_name:literal $set:ident;)*) => {$(
        #[primitive($name)]
        fn $get(vm: &mut Vm, window: OrNil) -> Result<Value> { $check(vm, window).map(Window::$get) }

        #[primitive($set_name)]
        fn $set(vm: &mut Vm, window: Value, value: OrNil) -> Result<Value> { $check(vm, window).map(|window| window.$set(vm, value)).map(|()| value) }
    )*};
}

fields! {
    live "window-dedicated-p" dedicated "set-window-dedicated-p" set_dedicated;
    live "window-prev-buffers" previous_buffers "set-window-prev-buffers" set_previous_buffers;
    live "window-next-buffers" next_buffers "set-window-next-buffers" set_next_buffers;
    live "window-display-table" display_table "set-window-display-table" set_display_table;
    live "window-hscroll" hscroll "set-window-hscroll" set_hscroll;
    valid "window-combination-limit" combination_limit "set-window-combination-limit" set_combination_limit;
    valid "window-new-normal" new_normal "set-window-new-normal" set_new_normal;
}

macro_rules! sizes {
    ($($name:literal $get:ident $set_name:literal $set:ident;)*) => {$(
        #[primitive($name)]
        fn $get(vm: &mut Vm, window: OrNil) -> Result<Value> { valid(vm, window).map(Window::$get) }

        #[primitive($set_name)]
        fn $set(vm: &mut Vm, window: Value, Fixnum(size): Fixnum, add: bool) -> Result<Value> {
            let window = valid(vm, window)?;
            window.$set(vm, Value::fixnum(size + window.$get().as_fixnum().filter(|_| add).unwrap_or(0)));
            Ok(window.$get())
        }
    )*};
}

sizes! {
    "window-new-pixel" new_pixel "set-window-new-pixel" set_new_pixel;
    "window-new-total" new_total "set-window-new-total" set_new_total;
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
fn selected_window(vm: &mut Vm) -> Result<Window> {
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
fn set_window_buffer(vm: &mut Vm, window: Value, buffer: Value, _keep_margins: OrNil) -> Result<()> {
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
    let Some(frame) = Frame::of(state!(vm, "frame")) else { return Ok(()) };
    let showing = || leaves(frame, false).into_iter().filter(|window| window.buffer() == Some(buffer));
    if showing().next().is_some() && sym!(vm, "replace-buffer-in-windows").function(vm).is_non_nil() {
        call!(vm, "replace-buffer-in-windows", buffer)?;
    }
    showing().try_for_each(|window| {
        call!(vm, "other-buffer", buffer, T)
            .and_then(|other| vm.check(other))
            .map(|other| window.show(vm, other))
    })
}

#[primitive("set-window-point")]
fn set_window_point(vm: &mut Vm, window: Value, position: Value) -> Result<Value> {
    let (window, at) = (live(vm, window)?, vm.check::<Position>(position)?.0.max(1) as usize);
    let is_selected = window == selected_window(vm)?;
    window.buffer().into_iter().for_each(|buffer| {
        if is_selected { buffer.goto(vm, at) } else { window.point().set(vm, buffer, at) }
    });
    Ok(position)
}

#[primitive("set-window-start")]
fn set_window_start(vm: &mut Vm, window: Value, position: Value, _no_force: OrNil) -> Result<Value> {
    let window = live(vm, window)?;
    call!(vm, "set-marker", window.start(), position, window.buffer()).map(|_| position)
}

#[primitive("set-window-margins")]
fn set_window_margins(vm: &mut Vm, window: Value, left: Value, right: OrNil) -> Result<bool> {
    let margins = vm.cons(left, right);
    live(vm, window).map(|window| window.set_margins(vm, margins)).map(|()| true)
}

#[primitive("window-parameter")]
fn window_parameter(vm: &mut Vm, window: Value, name: Value) -> Result<Value> {
    Ok(any(vm, window)?.parameters().assq(name).map_or(NIL, Cons::cdr))
}

#[primitive("set-window-parameter")]
fn set_window_parameter(vm: &mut Vm, window: Value, name: Value, value: Value) -> Result<Value> {
    let window = any(vm, window)?;
    let parameters = vm.alist_with(window.parameters(), name, value);
    window.set_parameters(vm, parameters);
    Ok(value)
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

#[primitive("window-at")]
fn window_at(vm: &mut Vm, x: Value, y: Value, _frame: Option<Frame>) -> Result<Option<Window>> {
    let mut cell = |at: Value| call!(vm, "floor", at).map(|at| at.as_fixnum().unwrap_or(-1));
    let (x, y) = (cell(x)?, cell(y)?);
    Ok(leaves(selected(vm)?, true).into_iter().find(|window| {
        let [left, top, width, height] = window.area();
        (left..left + width).contains(&x) && (top..top + height).contains(&y)
    }))
}

#[primitive("coordinates-in-window-p")]
fn part_at(vm: &mut Vm, place: Cons, window: Value) -> Result<Value> {
    let window = live(vm, window)?;
    let mut cell = |at: Value| call!(vm, "floor", at).map(|at| at.as_fixnum().unwrap_or(-1));
    let (x, y) = (cell(place.car())? - window.left(), cell(place.cdr())? - window.top());
    let tabs = window.line(vm, "tab-line-format")?;
    Ok(if !(0..window.width()).contains(&x) || !(0..window.height()).contains(&y) {
        NIL
    } else if y >= window.height() - window.line(vm, "mode-line-format")? {
        quote!(vm, "mode-line")
    } else if y < tabs {
        quote!(vm, "tab-line")
    } else if y < tabs + window.line(vm, "header-line-format")? {
        quote!(vm, "header-line")
    } else if x >= window.body_width() {
        quote!(vm, "vertical-line")
    } else {
        cons!(vm, x, y)
    })
}

#[primitive("window-resize-apply")]
fn resize_apply(vm: &mut Vm, _frame: OrNil, horizontally: bool) -> Result<bool> {
    selected(vm).map(|frame| frame.root().resize(vm, horizontally)).map(|()| true)
}

/// Sizes in characters are those in pixels, which are applied already.
#[primitive("window-resize-apply-total")]
fn resize_apply_total(_frame: OrNil, _horizontally: OrNil) -> bool {
    true
}

fn has_menu_bar(vm: &mut Vm, frame: Frame) -> bool {
    frame.parameters().assq(sym!(vm, "menu-bar-lines")).is_some_and(|lines| lines.cdr() == Value::fixnum(1))
}

#[primitive("split-window-internal")]
fn split(vm: &mut Vm, old: Value, size: Natural, side: Value, normal: Value) -> Result<Window> {
    let (frame, old, side) = (selected(vm)?, valid(vm, old)?, side.symbol_name(vm));
    let horizontally = matches!(side, "t" | "left" | "right");
    if old == frame.minibuffer() {
        bail!(vm, "Attempt to split minibuffer window");
    }
    // The first split makes room for the menu bar, as in Emacs.
    if frame.root().top() == 0 && has_menu_bar(vm, frame) {
        frame
            .root()
            .tree()
            .into_iter()
            .chain([frame.minibuffer()])
            .for_each(|window| window.set_top(vm, window.top() + 1));
    }
    let parent = old
        .parent()
        .filter(|parent| parent.is_row() == horizontally && var!(vm, "window-combination-limit") != T)
        .unwrap_or_else(|| {
            let parent = Window::new(vm, frame);
            parent.place(vm, old.area());
            parent.set_row(vm, horizontally);
            parent.set_normal_width(vm, old.normal_width());
            parent.set_normal_height(vm, old.normal_height());
            old.give_way(vm, frame, &[parent]);
            parent.adopt(vm, vec![old]);
            parent
        });
    let new = Window::new(vm, frame);
    new.place(vm, old.area());
    new.show(vm, old.buffer().or(frame.window().buffer()).unwrap_or(vm.buffer()));
    new.set_new_pixel(vm, Value::natural(size.0));
    new.set_new_normal(vm, normal);
    old.give_way(vm, frame, &if matches!(side, "above" | "left") { [new, old] } else { [old, new] });
    parent.set_new_pixel(vm, Value::fixnum(if horizontally { parent.width() } else { parent.height() }));
    parent.resize(vm, horizontally);
    Ok(new)
}

fn ensure_selection(vm: &mut Vm, frame: Frame) -> Result<()> {
    let fallback = leaves(frame, false)
        .into_iter()
        .max_by_key(|window| window.use_time())
        .filter(|_| frame.window().buffer().is_none());
    fallback.map_or(Ok(()), |window| select(vm, window.into(), false).map(drop))
}

#[primitive("delete-window-internal")]
fn delete(vm: &mut Vm, window: Value) -> Result<()> {
    let (frame, window) = (selected(vm)?, valid(vm, window)?);
    let Some(parent) = window.parent() else {
        bail!(vm, "Attempt to delete minibuffer or sole ordinary window")
    };
    window.give_way(vm, frame, &[]);
    window.tree().into_iter().for_each(|window| window.discard(vm));
    parent.resize(vm, parent.is_row());
    if let [only] = parent.members()[..] {
        only.set_normal_width(vm, parent.normal_width());
        only.set_normal_height(vm, parent.normal_height());
        parent.give_way(vm, frame, &[only]);
        parent.discard(vm);
    }
    ensure_selection(vm, frame)
}

#[primitive("delete-other-windows-internal")]
fn delete_others(vm: &mut Vm, window: OrNil, root: OrNil) -> Result<()> {
    let frame = selected(vm)?;
    let (window, root) = (valid(vm, window)?, valid(vm, root.or(frame.root()))?);
    if window != root && root.tree().contains(&window) {
        let (kept, all) = (window.tree(), root.tree());
        root.give_way(vm, frame, &[window]);
        window.place(vm, root.area());
        window.set_normal_width(vm, root.normal_width());
        window.set_normal_height(vm, root.normal_height());
        all.into_iter().filter(|other| !kept.contains(other)).for_each(|other| other.discard(vm));
    }
    ensure_selection(vm, frame)
}

fn slots(window: Value) -> Option<Slots> {
    window.as_object().map(Object::slots)
}

#[primitive("current-window-configuration")]
fn current_configuration(vm: &mut Vm, _frame: OrNil) -> Result<Configuration> {
    let (frame, configuration, mut saved) = (selected(vm)?, Configuration::blank(vm), NIL);
    for window in frame.root().tree() {
        let copy = vm.object(ObjectKind::WINDOW, slots(window.into()).map_or(&[], Slots::as_slice));
        let (copy, point): (Window, _) = (vm.check(copy.into())?, Marker::blank(vm));
        if let Some(buffer) = window.buffer() {
            point.set(
                vm,
                buffer,
                if window == frame.window() { buffer.point() } else { window.point().position() },
            );
        }
        copy.set_point(vm, point);
        saved = cons!(vm, vm.cons(window, copy), saved);
    }
    configuration.set_buffer(vm, vm.buffer());
    configuration.set_root(vm, frame.root());
    configuration.set_selected(vm, frame.window());
    configuration.set_windows(vm, saved);
    Ok(configuration)
}

#[primitive("set-window-configuration")]
fn set_configuration(
    vm: &mut Vm,
    configuration: Configuration,
    _keep_frame: OrNil,
    _keep_minibuffer: OrNil,
) -> Result<bool> {
    let (frame, current) = (
        selected(vm)?,
        Some(configuration.buffer()).filter(|buffer| buffer.is_live()).unwrap_or(vm.buffer()),
    );
    frame.root().tree().into_iter().for_each(|window| window.discard(vm));
    for entry in configuration.windows().items() {
        let (window, copy): (Window, Window) = (vm.check(entry.car_safe())?, vm.check(entry.cdr_safe())?);
        let point = window.point();
        for (to, from) in slots(window.into()).into_iter().zip(slots(copy.into())) {
            from.iter().enumerate().for_each(|(index, value)| to.set(vm, index, value));
        }
        window.set_point(vm, point);
        match window.buffer() {
            Some(buffer) if !buffer.is_live() => window.show(vm, current),
            Some(buffer) if window == configuration.selected() && buffer != current => {
                buffer.goto(vm, copy.point().position())
            }
            Some(buffer) => point.set(vm, buffer, copy.point().position()),
            None => {}
        }
    }
    frame.set_root(vm, configuration.root());
    frame.set_window(vm, configuration.selected());
    // Emacs lays the frame out again here, which takes the menu bar's line from a sole window.
    if frame.root().buffer().is_some() && has_menu_bar(vm, frame) {
        frame.root().place(vm, [0, 1, COLUMNS as i64, LINES as i64 - 2]);
        frame.minibuffer().set_top(vm, LINES as i64 - 1);
    }
    vm.set_buffer(current);
    Ok(true)
}

#[primitive("window-configuration-p")]
fn is_configuration(object: Value) -> bool {
    Configuration::of(object).is_some()
}

#[primitive("window-configuration-frame")]
fn configuration_frame(vm: &mut Vm, _configuration: Configuration) -> Result<Frame> {
    selected(vm)
}

#[primitive("run-window-configuration-change-hook")]
fn run_configuration_hook(vm: &mut Vm, _frame: OrNil) -> Result<()> {
    vm.run_hook("window-configuration-change-hook")
}

#[primitive("run-window-scroll-functions")]
fn run_scroll_functions(vm: &mut Vm, window: OrNil) -> Result<()> {
    let window = live(vm, window)?;
    call!(vm, "run-hook-with-args", sym!(vm, "window-scroll-functions"), window, window.start().get())
        .map(drop)
}

#[primitive("window-text-pixel-size")]
#[allow(clippy::too_many_arguments)]
fn text_size(
    vm: &mut Vm,
    window: OrNil,
    from: OrNil,
    to: OrNil,
    most_columns: OrNil,
    most_lines: OrNil,
    mode_lines: bool,
    _ignore_last: OrNil,
) -> Result<Value> {
    let window = live(vm, window)?;
    let decorations = if mode_lines { window.height() - window.body_height(vm)? } else { 0 };
    let buffer = window.buffer().unwrap_or(vm.buffer());
    let (width, lines) = measure(vm, buffer, [from, to], [most_columns, most_lines]);
    Ok(cons!(vm, width, lines as i64 + decorations))
}

#[primitive("buffer-text-pixel-size")]
fn buffer_text_size(
    vm: &mut Vm,
    buffer: OrNil,
    window: OrNil,
    most_columns: OrNil,
    most_lines: OrNil,
) -> Result<Value> {
    let (_, buffer) = (live(vm, window)?, lisp_buffer::live_buffer(vm, buffer)?);
    let (width, lines) = measure(vm, buffer, [NIL; 2], [most_columns, most_lines]);
    Ok(cons!(vm, width, lines))
}

/// The columns and lines that a part of a buffer takes.
fn measure(
    vm: &mut Vm,
    buffer: Buffer,
    [from, to]: [Value; 2],
    [most_columns, most_lines]: [Value; 2],
) -> (usize, usize) {
    let [from, to] = [(from, buffer.start()), (to, buffer.end())]
        .map(|(at, default)| at.as_natural().unwrap_or(default).clamp(buffer.start(), buffer.end()));
    let text: Vec<u32> = buffer.substring(vm, from..to.max(from), false).chars().collect();
    let widths: Vec<usize> = text
        .split_inclusive(|&char| char == 10)
        .map(|line| line.iter().map(|&char| vm.char_width(char)).sum())
        .collect();
    let width =
        widths.iter().max().map_or(0, |&widest| widest.min(most_columns.as_natural().unwrap_or(usize::MAX)));
    (width, widths.len().min(most_lines.as_natural().unwrap_or(usize::MAX)))
}

#[primitive("window-configuration-equal-p")]
fn configurations_equal(a: Configuration, b: Configuration) -> bool {
    let layout = |configuration: Configuration| {
        let copies = configuration.windows().items().filter_map(|entry| Window::of(entry.cdr_safe()));
        copies.map(|copy| (copy.number(), copy.buffer(), copy.area()))
    };
    a.buffer() == b.buffer() && a.selected() == b.selected() && layout(a).eq(layout(b))
}
