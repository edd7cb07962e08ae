//! Splitting, resizing and deleting windows.

use super::*;

#[primitive("window-resize-apply")]
fn resize_apply(vm: &mut Vm, _frame: OrNil, horizontally: bool) -> Result<bool> {
    selected(vm).map(|frame| frame.root().resize(vm, horizontally)).map(|()| true)
}

/// Sizes in characters are those in pixels, which are applied already.
#[primitive("window-resize-apply-total")]
fn resize_apply_total(_frame: OrNil, _horizontally: OrNil) -> bool {
    true
}

#[primitive("split-window-internal")]
fn split(vm: &mut Vm, old: Value, Fixnum(size): Fixnum, side: Value, normal: Value) -> Result<Window> {
    let size = checked_size(vm, size)?;
    let (frame, old, side) = (selected(vm)?, valid(vm, old)?, side.symbol_name(vm).to_owned());
    let side = side.as_str();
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
    new.set_new_pixel(vm, size);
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
