//! Splitting, resizing and deleting windows.

use super::*;

impl Window {
    fn divides(self, axis: Axis) -> bool {
        self.children().is_cons() && self.is_row() == axis.is_horizontal()
    }

    /// Whether the sizes that Lisp has put in `new_pixel` add up, from here down.
    fn new_sizes_fit(self, axis: Axis) -> bool {
        let mut sizes = self.members().map(Window::new_pixel);
        let fits = if self.children().is_nil() {
            self.new_pixel() >= axis.least()
        } else if self.divides(axis) {
            sizes.sum::<i64>() == self.new_pixel()
        } else {
            sizes.all(|size| size == self.new_pixel())
        };
        fits && self.members().all(|child| child.new_sizes_fit(axis))
    }

    fn apply_new_sizes(self, vm: &mut Vm, axis: Axis) {
        let (mut start, size) = (self.pixels(axis).start, self.new_pixel());
        self.set_pixels(vm, axis, Extent { start, size });
        self.set_cells(vm, axis, Extent { size, ..self.cells(axis) });
        if self.new_normal().as_float().is_some() || self.new_normal().is_fixnum() {
            self.set_normal(vm, axis, self.new_normal());
        }
        for child in self.members() {
            child.place(vm, axis, Extent { start, size: 0 });
            child.apply_new_sizes(vm, axis);
            start += if self.divides(axis) { child.new_pixel() } else { 0 };
        }
    }

    fn apply_new_totals(self, vm: &mut Vm, axis: Axis, mut start: i64) {
        self.set_cells(vm, axis, Extent { start, size: self.new_total() });
        for child in self.members() {
            child.apply_new_totals(vm, axis, start);
            start += if self.divides(axis) { child.new_total() } else { 0 };
        }
    }

    /// Has Lisp share out a new size among the windows below this one. Says whether it could.
    fn stretch(self, vm: &mut Vm, axis: Axis, size: i64) -> Result<bool> {
        for ignores_limits in [false, true] {
            call!(
                vm,
                "window--resize-root-window",
                self,
                size - self.pixels(axis).size,
                axis.is_horizontal(),
                ignores_limits,
                T
            )?;
            if self.new_sizes_fit(axis) && self.new_pixel() == size {
                self.apply_new_sizes(vm, axis);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Hands its children to its parent, if both arrange theirs the same way.
    fn merge_upward(self, vm: &mut Vm, frame: Frame) {
        let axis = Axis::of(self.is_row());
        let Some(parent) = self
            .parent()
            .filter(|parent| parent.divides(axis) && self.divides(axis) && self.combination_limit().is_nil())
        else {
            return;
        };
        for child in self.members() {
            let share = vm.float(child.pixels(axis).size as f64 / parent.pixels(axis).size as f64);
            child.set_normal(vm, axis, share);
        }
        self.give_way(vm, frame, self.children());
        self.set_children(vm, NIL);
    }
}

/// Makes the windows fill `size` pixels of the frame, below its bars.
pub(crate) fn fill_frame(vm: &mut Vm, frame: Frame, axis: Axis, size: i64) -> Result<()> {
    let (root, minibuffer) = (frame.root(), frame.minibuffer());
    let (start, size) =
        if axis.is_horizontal() { (0, size.max(1)) } else { (frame.bars(), (size - 1).max(1)) };
    if root.pixels(axis) != (Extent { start, size }) {
        if root.children().is_nil() {
            root.place(vm, axis, Extent { start, size });
        } else {
            root.place(vm, axis, Extent { start, ..root.pixels(axis) });
            if root.stretch(vm, axis, size)? {
                call!(vm, "window--pixel-to-total", frame, axis.is_horizontal())?;
            }
        }
    }
    if axis.is_horizontal() {
        minibuffer.place(vm, axis, Extent { start, size })
    } else {
        place_minibuffer(vm, frame, 1)
    }
    Ok(())
}

fn place_minibuffer(vm: &mut Vm, frame: Frame, size: i64) {
    let (root, minibuffer) = (frame.root(), frame.minibuffer());
    minibuffer.set_pixels(vm, Axis::Vertical, Extent { start: root.top() + root.height(), size });
    minibuffer.set_cells(vm, Axis::Vertical, Extent { start: root.line() + root.lines(), size });
}

#[primitive("window-resize-apply")]
fn resize_apply(vm: &mut Vm, frame: OrNil, horizontally: bool) -> Result<bool> {
    let (root, axis) = (frame::live(vm, frame)?.root(), Axis::of(horizontally));
    let fits = root.new_sizes_fit(axis) && root.new_pixel() == root.pixels(axis).size;
    if fits {
        root.apply_new_sizes(vm, axis);
    }
    Ok(fits)
}

#[primitive("window-resize-apply-total")]
fn resize_apply_total(vm: &mut Vm, frame: OrNil, horizontally: bool) -> Result<bool> {
    let (frame, axis) = (frame::live(vm, frame)?, Axis::of(horizontally));
    let (root, minibuffer) = (frame.root(), frame.minibuffer());
    root.set_line(vm, frame.bars());
    root.apply_new_totals(vm, axis, if horizontally { 0 } else { frame.bars() });
    minibuffer.apply_new_totals(vm, axis, if horizontally { 0 } else { root.line() + root.lines() });
    Ok(true)
}

#[primitive("resize-mini-window-internal")]
fn resize_minibuffer(vm: &mut Vm, window: Value) -> Result<bool> {
    let (frame, window) = (
        selected(vm)?,
        Window::of(window)
            .filter(|window| window.buffer().is_some())
            .ok_or_else(|| vm.wrong_type("window-live-p", window))?,
    );
    let root = frame.root();
    if !window.is_minibuffer() {
        bail!(vm, "Not a valid minibuffer window");
    } else if !root.new_sizes_fit(Axis::Vertical)
        || window.new_pixel() <= 0
        || root.new_pixel() + window.new_pixel() != root.height() + window.height()
    {
        bail!(vm, "Cannot resize mini window");
    }
    root.apply_new_sizes(vm, Axis::Vertical);
    place_minibuffer(vm, frame, window.new_pixel());
    Ok(true)
}

/// `parent` is the window that will hold both halves, if that exists already.
fn check_split(vm: &mut Vm, old: Window, parent: Option<Window>, axis: Axis, size: i64) -> Result<()> {
    if old.is_minibuffer() {
        bail!(vm, "Attempt to split minibuffer window");
    } else if size < axis.least() {
        bail!(vm, "Size of new window too small (after split)");
    } else if let Some(parent) = parent.filter(|_| var!(vm, "window-combination-resize").is_non_nil()) {
        parent.set_new_pixel(vm, parent.pixels(axis).size - size);
        if !parent.new_sizes_fit(axis) {
            bail!(vm, "Window sizes don’t fit");
        }
        parent.set_new_pixel(vm, parent.pixels(axis).size);
    } else if !old.new_sizes_fit(axis) {
        bail!(vm, "Resizing old window failed");
    } else if size + old.new_pixel() != old.pixels(axis).size {
        bail!(vm, "Sum of sizes of old and new window don’t fit");
    }
    Ok(())
}

fn interpose_parent(vm: &mut Vm, frame: Frame, old: Window, axis: Axis) -> Window {
    let (parent, whole) = (Window::new(vm, frame), vm.float(1.0));
    parent.take_area_of(vm, old);
    parent.set_row(vm, axis.is_horizontal());
    parent.set_new_pixel(vm, old.pixels(axis).size);
    parent.set_new_total(vm, old.cells(axis).size);
    parent.set_new_normal(vm, old.normal(axis));
    Axis::BOTH.into_iter().for_each(|axis| old.set_normal(vm, axis, whole));
    let (outer, inner) = (list!(vm, parent), list!(vm, old));
    old.give_way(vm, frame, outer);
    parent.adopt(vm, inner);
    parent
}

#[primitive("split-window-internal")]
fn split(vm: &mut Vm, old: Window, Fixnum(size): Fixnum, side: Value, normal: Value) -> Result<Window> {
    let (frame, old) = (selected(vm)?, valid(vm, old.into())?);
    let (axis, comes_first) = (
        Axis::of(matches!(side.symbol_name(vm), "t" | "left" | "right")),
        matches!(side.symbol_name(vm), "above" | "left"),
    );
    let is_limited = var!(vm, "window-combination-limit") == T;
    let parent = old.parent().filter(|parent| parent.divides(axis) && !is_limited);
    check_split(vm, old, parent, axis, size)?;
    let parent = parent.unwrap_or_else(|| interpose_parent(vm, frame, old, axis));
    if is_limited {
        parent.set_combination_limit(vm, T);
    }
    let (new, model) = (Window::new(vm, frame), if old.buffer().is_some() { old } else { frame.window() });
    Axis::BOTH.into_iter().for_each(|axis| new.align_with(vm, axis, old));
    new.set_left_margin(vm, model.left_margin());
    new.set_right_margin(vm, model.right_margin());
    new.set_new_pixel(vm, size);
    new.set_new_total(vm, parent.cells(axis).size - parent.members().map(Window::new_total).sum::<i64>());
    new.set_new_normal(vm, normal);
    let both = vm.list_of(if comes_first { [new, old] } else { [old, new] });
    old.give_way(vm, frame, both);
    parent.apply_new_sizes(vm, axis);
    new.display(vm, frame, model.buffer().unwrap_or(vm.buffer()), true).map(|()| new)
}

#[primitive("delete-window-internal")]
fn delete(vm: &mut Vm, window: Value) -> Result<()> {
    let (frame, window) = (selected(vm)?, any(vm, window)?);
    if !window.is_valid() {
        return Ok(());
    }
    let Some(parent) = window.parent() else {
        bail!(vm, "Attempt to delete minibuffer or sole ordinary window")
    };
    let (axis, children, root) = (Axis::of(parent.is_row()), parent.children(), frame.root());
    window.give_way(vm, frame, NIL);
    if !root.new_sizes_fit(axis) || root.new_pixel() != root.pixels(axis).size {
        parent.set_children(vm, children);
        bail!(vm, "Deletion failed");
    }
    parent.apply_new_sizes(vm, axis);
    window.discard(vm, frame);
    if let Some(only) = parent.members().next().filter(|_| parent.members().count() == 1) {
        Axis::BOTH.into_iter().for_each(|axis| only.set_normal(vm, axis, parent.normal(axis)));
        parent.give_way(vm, frame, parent.children());
        parent.set_children(vm, NIL);
        only.merge_upward(vm, frame);
    }
    match leaves(vm, frame, false).next().filter(|_| frame.window().buffer().is_none()) {
        Some(first) => select(vm, first.into(), true).map(drop),
        None => Ok(()),
    }
}

#[primitive("delete-other-windows-internal")]
fn delete_others(vm: &mut Vm, window: OrNil, root: OrNil) -> Result<()> {
    let frame = selected(vm)?;
    let (mut window, whole) = (valid(vm, window)?, valid(vm, root.or(frame.root()))?);
    if root.is_non_nil() && (window == whole || !window.is_within(whole)) {
        bail!(vm, "Specified root is not an ancestor of specified window");
    } else if window == whole {
        return Ok(());
    } else if window.is_minibuffer() {
        bail!(vm, "Can’t expand minibuffer to full frame");
    }
    if !frame.window().is_within(window)
        && let Some(last) = leaves(vm, frame, false).filter(|leaf| leaf.is_within(window)).last()
    {
        select(vm, last.into(), false)?;
    }
    let old_line = window.line();
    for axis in Axis::BOTH {
        if window.children().is_cons() {
            window.set_pixels(vm, axis, Extent { start: whole.pixels(axis).start, ..window.pixels(axis) });
            if !window.stretch(vm, axis, whole.pixels(axis).size)? {
                window = frame.window();
            }
        }
    }
    // Lisp has run, and may have changed the tree.
    if window == whole || !window.is_valid() || !window.is_within(whole) {
        return Ok(());
    }
    window.give_way(vm, frame, NIL);
    let kept = list!(vm, window);
    whole.give_way(vm, frame, kept);
    window.take_area_of(vm, whole);
    whole.discard(vm, frame);
    for axis in Axis::BOTH {
        call!(vm, "window--pixel-to-total", frame, axis.is_horizontal())?;
    }
    // The text stays where it was on the screen.
    let start = window.start().position();
    if let Some(buffer) = window
        .buffer()
        .filter(|buffer| window.line() != old_line && (buffer.start()..=buffer.end()).contains(&start))
    {
        let start = vm
            .in_buffer(buffer, |vm| crate::screen::lines_from(vm, window, start, frame.bars() - old_line))?
            .0;
        window.start().set(vm, buffer, start);
    }
    Ok(())
}
