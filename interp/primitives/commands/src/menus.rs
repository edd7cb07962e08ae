//! Menus and dialog boxes. Batch Emacs checks them, shows nothing, and takes that for no choice.

use crate::frame::{self, Frame};
use crate::keymaps::{keymap, keymapp};
use crate::windows::{self, Window};
use lisp_vm::*;

fn is_on_bar(vm: &mut Vm, position: Value) -> bool {
    position == T || matches!(position.car_safe().symbol_name(vm), "menu-bar" | "tab-bar" | "tool-bar")
}

/// A position is ((X Y) WINDOW) or an event.
fn window_of(position: Value) -> Value {
    if position.car_safe().is_cons() { position.nth(1) } else { position.nth(1).car_safe() }
}

fn check_window(vm: &mut Vm, window: Value) -> Result<()> {
    if Frame::of(window).is_none() {
        vm.check::<Window>(window).and_then(|_| windows::live(vm, window))?;
    }
    Ok(())
}

/// Each pane is a title and its items.
fn check_panes(vm: &mut Vm, panes: Value) -> Result<()> {
    for pane in panes.items() {
        let title = vm.car(pane)?;
        vm.check::<LispString>(title)?;
        vm.check::<Cons>(pane.cdr_safe())?;
        for item in pane.cdr_safe().items().filter(|item| item.is_cons()) {
            vm.check::<LispString>(item.car_safe())?;
        }
    }
    Ok(())
}

#[primitive("x-popup-menu")]
fn popup_menu(vm: &mut Vm, position: Value, menu: Value) -> Result<()> {
    if position.is_nil() {
        return Ok(());
    }
    if !is_on_bar(vm, position)
        && vm.car(position).is_ok_and(|head| head.is_cons() || position.nth(1).nth(2).is_non_nil())
    {
        check_window(vm, window_of(position))?;
    } else if position != T {
        vm.car(position)?;
    }
    if keymapp(vm, menu.car_safe())? {
        menu.items().try_for_each(|map| keymap(vm, map).map(drop))?;
    } else if !keymapp(vm, menu)? {
        vm.car(menu).and_then(|title| vm.check::<LispString>(title))?;
        check_panes(vm, menu.cdr_safe())?;
    }
    vm.run_hook("x-pre-popup-menu-hook")
}

#[primitive("x-popup-dialog")]
pub(crate) fn popup_dialog(vm: &mut Vm, position: Value, contents: Value, _header: OrNil) -> Result<()> {
    if !is_on_bar(vm, position) {
        let is_own = Frame::of(position).is_some() || Window::of(position).is_some();
        check_window(vm, if is_own { position } else { window_of(position) })?;
    }
    lisp_process::run_timers(vm)?;
    let menu = list!(vm, vm.car(contents)?, contents);
    popup_menu(vm, T, menu)
}

/// Whether a question goes to a dialog box, as it does after an event from the mouse.
pub(crate) fn prefers_dialog(vm: &mut Vm) -> bool {
    let last = var!(vm, "last-input-event");
    last.is_non_nil()
        && var!(vm, "use-dialog-box").is_non_nil()
        && (var!(vm, "last-nonmenu-event").or(last).is_cons() || var!(vm, "from--tty-menu-p").is_non_nil())
}

/// Only redisplay would fill the menu bar.
#[primitive("menu-bar-menu-at-x-y")]
fn menu_at(vm: &mut Vm, _x: Value, _y: Value, frame: OrNil) -> Result<()> {
    frame::any(vm, frame).map(drop)
}
