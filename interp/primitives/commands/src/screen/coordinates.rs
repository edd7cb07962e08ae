//! What is at a place on the screen.

use super::measure::Typesetter;
use super::*;
use crate::{frame, windows};

fn cell(vm: &mut Vm, coordinate: Value) -> Result<i64> {
    Ok(lisp_data::float(vm, coordinate)?.as_float().map_or(-1, |at| at.clamp(-1e9, 1e9) as i64))
}

fn contains(window: Window, x: i64, y: i64) -> bool {
    (0..window.width()).contains(&(x - window.left())) && (0..window.height()).contains(&(y - window.top()))
}

fn window_containing(vm: &mut Vm, frame: Frame, x: i64, y: i64) -> Option<Window> {
    windows::leaves(vm, frame, true).find(|&window| contains(window, x, y))
}

#[primitive("window-at")]
fn window_at(vm: &mut Vm, x: Value, y: Value, frame: OrNil) -> Result<Option<Window>> {
    let (frame, x, y) = (frame::live(vm, frame)?, cell(vm, x)?, cell(vm, y)?);
    Ok(window_containing(vm, frame, x, y))
}

/// The name of the part at a place counted from the window's corner, unless that is in its text.
fn part_at(vm: &mut Vm, frame: Frame, window: Window, x: i64, y: i64) -> Option<Symbol> {
    let (decorations, text_end) = (window.decorations(vm), window.left_margin() + window.body_width(frame));
    let name = if y >= window.height() - decorations.mode_line {
        "mode-line"
    } else if y < decorations.tabs {
        "tab-line"
    } else if y < decorations.above() {
        "header-line"
    } else if x >= text_end + window.right_margin() {
        "vertical-line"
    } else if x < window.left_margin() {
        "left-margin"
    } else if x >= text_end {
        "right-margin"
    } else {
        return None;
    };
    Some(vm.intern(name))
}

#[primitive("coordinates-in-window-p")]
fn coordinates_in_window(vm: &mut Vm, place: Value, window: Value) -> Result<Value> {
    let (frame, window, place): (_, _, Cons) =
        (frame::selected(vm)?, windows::live(vm, window)?, vm.check(place)?);
    let (x, y) = (cell(vm, place.car())?, cell(vm, place.cdr())?);
    if !contains(window, x, y) {
        return Ok(NIL);
    }
    let (x, y) = (x - window.left(), y - window.top());
    Ok(part_at(vm, frame, window, x, y).map_or_else(|| cons!(vm, x - window.left_margin(), y), Value::from))
}

/// The `posn` of a place counted from the corner of a window's text.
fn place_in_text(vm: &mut Vm, frame: Frame, window: Window, x: i64, y: i64) -> Result<Value> {
    let (buffer, style) = (vm.buffer(), Style::of(vm, frame, window));
    let mut setter =
        Typesetter::at_top(vm, style, window.start().position().clamp(buffer.start(), buffer.end()))?;
    let mut last_width = 0;
    let (at, column, row, covered) = loop {
        let (at, column, row) = (setter.at, setter.x, setter.y);
        if !setter.step(vm)? {
            break (at, column, row, last_width);
        }
        last_width = if setter.y == row { setter.x - column } else { setter.x };
        if (setter.y, setter.x) > (y, x) {
            // An ellipsis belongs to the text after it.
            let at = if style.invisibility(vm, at).is_non_nil() { setter.at } else { at };
            break if setter.y == y {
                (at, setter.x - last_width, y, last_width)
            } else {
                (at, column, row, 0)
            };
        }
    };
    let glyph = cons!(vm, column + (x - column - covered).max(0), row);
    Ok(list!(
        vm,
        window,
        at,
        cons!(vm, x, y),
        0u32,
        NIL,
        at,
        glyph,
        NIL,
        cons!(vm, x - column, y - row),
        cons!(vm, 0u32, 0u32)
    ))
}

#[primitive("posn-at-x-y")]
fn place_at(vm: &mut Vm, Fixnum(mut x): Fixnum, y: Value, within: OrNil, whole: bool) -> Result<Value> {
    if x != -1 {
        vm.check::<Natural>(Value::fixnum(x))?;
    }
    let (mut y, frame) = (vm.check::<Natural>(y)?.0 as i64, frame::selected(vm)?);
    if within.is_nil() || Window::of(within).is_some() {
        let window = windows::live(vm, within)?;
        (x, y) = (x + window.left() + if whole { 0 } else { window.left_margin() }, y + window.top());
    } else {
        frame::live(vm, within)?;
    }
    let Some(window) = window_containing(vm, frame, x, y) else {
        return Ok(list!(vm, frame, NIL, cons!(vm, x, y), 0u32));
    };
    let (x, y, above) = (x - window.left(), y - window.top(), window.decorations(vm).above());
    match part_at(vm, frame, window, x, y) {
        Some(part) => Ok(list!(
            vm,
            window,
            part,
            cons!(vm, x, y),
            0u32,
            NIL,
            NIL,
            cons!(vm, 0u32, y),
            NIL,
            cons!(vm, 0u32, y),
            cons!(vm, 0u32, 0u32)
        )),
        None => vm.in_buffer(window.buffer().unwrap_or(vm.buffer()), |vm| {
            place_in_text(vm, frame, window, x - window.left_margin(), y - above)
        }),
    }
}
