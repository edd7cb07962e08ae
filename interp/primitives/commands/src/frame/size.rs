//! The size of the frame, which its bars and windows share.

use super::*;
use crate::windows::{Axis, layout};

/// The frame starts with a menu bar for which no room has been made yet, as in Emacs.
pub(super) fn initialize(vm: &mut Vm, frame: Frame) {
    frame.set_width(vm, 80);
    frame.set_height(vm, 25);
    frame.set_text_height(vm, 25);
    frame.set_menu_bar(vm, 1);
    postpone_layout(vm, frame);
}

/// A change of the bars takes effect when Lisp next waits.
pub(super) fn postpone_layout(vm: &mut Vm, frame: Frame) {
    let pending = list!(vm, frame.width(), frame.height(), lisp_process::wait_count(vm));
    frame.set_pending_size(vm, pending);
}

pub(super) fn take_pending(vm: &mut Vm, frame: Frame) -> Result<()> {
    let has_waited = |waits| lisp_process::wait_count(vm) as i64 != waits;
    if frame.pending_size().nth(2).as_fixnum().is_some_and(has_waited) { settle(vm, frame) } else { Ok(()) }
}

/// Gives the frame the size that was put off, if one was.
pub(crate) fn settle(vm: &mut Vm, frame: Frame) -> Result<()> {
    let [Some(width), Some(height)] = [0, 1].map(|index| frame.pending_size().nth(index).as_fixnum()) else {
        return Ok(());
    };
    frame.set_pending_size(vm, NIL);
    resize(vm, frame, width, height)
}

/// Fits the windows to the frame as it is.
pub(crate) fn lay_out(vm: &mut Vm, frame: Frame) -> Result<()> {
    resize(vm, frame, frame.width(), frame.height())
}

fn resize(vm: &mut Vm, frame: Frame, width: i64, height: i64) -> Result<()> {
    let (root, text_height) = (frame.root(), height - frame.bars());
    frame.set_width(vm, width);
    frame.set_height(vm, height);
    frame.set_text_height(vm, text_height);
    if root.width() != width {
        layout::fill_frame(vm, frame, Axis::Horizontal, width)?;
    }
    if root.top() != frame.bars() || root.height() + frame.minibuffer().height() != text_height {
        layout::fill_frame(vm, frame, Axis::Vertical, text_height)?;
    }
    Ok(())
}

/// An integer from `least` on that is small enough to be added to others.
pub(crate) fn bounded(vm: &mut Vm, number: Value, least: i64) -> Result<i64> {
    let most = i64::from(i32::MAX) + if least == i32::MIN.into() { 0 } else { least };
    match number.as_fixnum() {
        Some(number) if (least..=most).contains(&number) => Ok(number),
        None if number.as_bignum().is_none() => Err(vm.wrong_type("integerp", number)),
        _ => Err(signal!(vm, "args-out-of-range", number, least, most)),
    }
}

/// Sets the size of the text, as far as the windows allow.
fn request(vm: &mut Vm, frame: Value, width: Option<Value>, height: Option<Value>) -> Result<()> {
    let frame = live(vm, frame)?;
    let mut size = |wanted: Option<Value>, old: i64, axis: Axis, parameter: &str| {
        let wanted = wanted.map_or(Ok(old), |size| bounded(vm, size, i32::MIN.into()))?;
        let least =
            match frame.parameters().assq(vm.intern(parameter)).and_then(|entry| entry.cdr().as_fixnum()) {
                Some(least) => least,
                None => call!(vm, "frame-windows-min-size", frame, axis.is_horizontal(), NIL, T)?
                    .as_fixnum()
                    .unwrap_or(1),
            };
        Ok(wanted.max(least.clamp(1, i32::MAX.into())))
    };
    let (width, height) = (
        size(width, frame.width(), Axis::Horizontal, "min-width")?,
        size(height, frame.text_height(), Axis::Vertical, "min-height")?,
    );
    resize(vm, frame, width, height + frame.bars())
}

#[primitive("set-frame-size")]
fn set_size(vm: &mut Vm, frame: Value, width: Value, height: Value, _pixels: OrNil) -> Result<()> {
    request(vm, frame, Some(width), Some(height))
}

#[primitive("set-frame-width")]
fn set_width(vm: &mut Vm, frame: Value, width: Value, _pretend: OrNil, _pixels: OrNil) -> Result<()> {
    request(vm, frame, Some(width), None)
}

#[primitive("set-frame-height")]
fn set_height(vm: &mut Vm, frame: Value, height: Value, _pretend: OrNil, _pixels: OrNil) -> Result<()> {
    request(vm, frame, None, Some(height))
}

/// A terminal's frame cannot move, and it has no mouse.
fn check_place(vm: &mut Vm, x: Value, y: Value) -> Result<()> {
    [x, y].into_iter().try_for_each(|coordinate| bounded(vm, coordinate, i32::MIN.into()).map(drop))
}

#[primitive("set-frame-position")]
fn set_position(vm: &mut Vm, frame: Value, x: Value, y: Value) -> Result<bool> {
    live(vm, frame).and_then(|_| check_place(vm, x, y)).map(|()| true)
}

#[primitive("set-mouse-position")]
fn set_mouse_position(vm: &mut Vm, _frame: Frame, x: Value, y: Value) -> Result<()> {
    check_place(vm, x, y)
}

#[primitive("set-mouse-pixel-position")]
fn set_mouse_pixel_position(vm: &mut Vm, _frame: Frame, x: Value, y: Value) -> Result<()> {
    check_place(vm, x, y)
}

queries! {
    (vm: &mut Vm, frame: OrNil), vm, frame;
    "frame-text-cols" text_columns "frame-total-cols" total_columns "frame-text-width" text_width "frame-native-width" native_width: any => frame.width();
    "frame-text-lines" text_lines "frame-text-height" text_height: any => frame.text_height();
    "frame-total-lines" total_lines "frame-native-height" native_height: any => frame.height();
    "frame-char-width" char_width "frame-char-height" char_height: any => 1u32;
    "frame-internal-border-width" border "frame-child-frame-border-width" child_border "frame-fringe-width" fringes "frame-scroll-bar-width" scroll_bar_width "frame-scroll-bar-height" scroll_bar_height "frame-right-divider-width" right_divider "frame-bottom-divider-width" bottom_divider "tool-bar-pixel-width" tool_bar_width: any => 0u32;
}

queries! {
    (vm: &mut Vm, frame: OrNil, _pixels: OrNil), vm, frame;
    "tool-bar-height" tool_bar_height "tab-bar-height" tab_bar_height: any => 0u32;
}
