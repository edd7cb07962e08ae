//! Choosing which lines a window shows. Nothing is ever displayed, so point never counts as visible.

use super::measure::Typesetter;
use super::motion::{Spot, Walk};
use super::*;
use crate::frame::selected;
use crate::interactive::prefix_number;
use crate::windows::{self, shown_buffer};

state! {
    KEPT_LINE: Value;
}

/// The lines at the top and the bottom that point is kept out of.
fn margin(vm: &mut Vm, height: i64) -> i64 {
    let share = var!(vm, "maximum-scroll-margin").as_float().unwrap_or(0.25).clamp(0.0, 0.5);
    let most = ((height - 1) / 2).min((height as f64 * share) as i64);
    var!(vm, "scroll-margin").as_fixnum().unwrap_or(0).min(most).max(0)
}

/// The line of the window that point is to stay on, through a run of scrolling commands.
fn kept_line(vm: &mut Vm, frame: Frame, window: Window, height: i64) -> Result<i64> {
    let continues = get!(vm, var!(vm, "last-command"), "scroll-command").is_non_nil();
    if let Some(line @ 1..) = KEPT_LINE.get(vm).as_fixnum().filter(|_| continues) {
        return Ok(line);
    }
    let (buffer, style) = (vm.buffer(), Style::of(vm, frame, window));
    let start = Spot::at(window.start().position().clamp(buffer.start(), buffer.end()));
    let line = Walk::new(style, window.hscroll(), start).run(vm, buffer.point(), (height, 0))?.line;
    KEPT_LINE.set(vm, Value::fixnum(line));
    Ok(line)
}

fn scroll(vm: &mut Vm, amount: Value, direction: i64) -> Result<()> {
    let (frame, shown) = (selected(vm)?, shown_buffer(vm)?);
    vm.in_buffer(shown, |vm| {
        let (window, point) = (frame.window(), shown.point());
        let (height, preserves) = (window.body_height(vm), var!(vm, "scroll-preserve-screen-position"));
        let page = (height - var!(vm, "next-screen-context-lines").as_fixnum().unwrap_or(0).max(0)).max(1);
        let is_page = amount.is_nil() || amount == sym!(vm, "-");
        let lines = direction * prefix_number(vm, amount) * if is_page { page } else { 1 };
        let kept = preserves.non_nil().map(|_| kept_line(vm, frame, window, height)).transpose()?;
        let (old_start, margin) = (lines_from(vm, window, point, -(height / 2))?.0, margin(vm, height));
        let start = lines_from(vm, window, old_start, lines)?.0;
        if lines < 0 && old_start == shown.start() {
            return Err(vm.signal_named("beginning-of-buffer", &[]));
        } else if start >= shown.end() {
            return Err(vm.signal_named("end-of-buffer", &[]));
        }
        window.start().set(vm, shown, start);
        let top = if margin > 0 { lines_from(vm, window, start, margin)?.0 } else { start };
        let (bottom, filled) = lines_from(vm, window, start, height - margin)?;
        let (is_above, is_below) =
            (lines > 0 && point < top, lines < 0 && filled == height - margin && bottom <= point);
        let target = match kept {
            Some(line) if margin == 0 && (is_page || preserves != T) => {
                lines_from(vm, window, start, line)?.0
            }
            Some(line) if is_above || is_below => {
                let last = if is_above { window.lines() } else { height } - margin - 1;
                lines_from(vm, window, start, line.min(last).max(margin))?.0
            }
            _ if is_above => top,
            _ if is_below => lines_from(vm, window, bottom, -1)?.0,
            _ => point,
        };
        shown.goto(vm, target);
        if window.old_point().position() == point {
            window.old_point().set(vm, shown, target);
        }
        Ok(())
    })
}

#[primitive("scroll-up")]
fn scroll_up(vm: &mut Vm, amount: OrNil) -> Result<()> {
    scroll(vm, amount, 1)
}

#[primitive("scroll-down")]
fn scroll_down(vm: &mut Vm, amount: OrNil) -> Result<()> {
    scroll(vm, amount, -1)
}

fn scroll_sideways(vm: &mut Vm, amount: Value, direction: i64) -> Result<i64> {
    let frame = selected(vm)?;
    let window = frame.window();
    let columns = if amount.is_nil() { window.body_width(frame) - 2 } else { prefix_number(vm, amount) };
    window.set_hscroll(vm, (window.hscroll() + direction * columns).clamp(0, Value::MOST_POSITIVE_FIXNUM));
    Ok(window.hscroll())
}

#[primitive("scroll-left")]
fn scroll_left(vm: &mut Vm, amount: OrNil, _set_minimum: OrNil) -> Result<i64> {
    scroll_sideways(vm, amount, 1)
}

#[primitive("scroll-right")]
fn scroll_right(vm: &mut Vm, amount: OrNil, _set_minimum: OrNil) -> Result<i64> {
    scroll_sideways(vm, amount, -1)
}

#[primitive("recenter")]
fn recenter(vm: &mut Vm, line: OrNil, _redisplay: OrNil) -> Result<()> {
    let (window, buffer) = (selected(vm)?.window(), vm.buffer());
    if window.buffer() != Some(buffer) {
        bail!(vm, "‘recenter’ing a window that does not display current-buffer.");
    }
    let height = window.body_height(vm);
    let (line, margin) =
        (if line.is_list() { height / 2 } else { prefix_number(vm, line) }, margin(vm, height));
    let above = (if line < 0 { line + height } else { line }).min(height - margin - 1).max(margin);
    lines_from(vm, window, buffer.point(), -above).map(|(start, _)| window.start().set(vm, buffer, start))
}

#[primitive("move-to-window-line")]
fn move_to_window_line(vm: &mut Vm, line: Value) -> Result<i64> {
    let frame = selected(vm)?;
    let (window, buffer) = (frame.window(), vm.buffer());
    if window.buffer() != Some(buffer) {
        bail!(vm, "move-to-window-line called from unrelated buffer");
    }
    let (height, mut start) = (window.body_height(vm), window.start().position());
    if !(buffer.start()..=buffer.end()).contains(&start) {
        start = lines_from(vm, window, buffer.point(), -(height / 2))?.0;
        window.start().set(vm, buffer, start);
    }
    // Emacs counts a line less where the text ends above the bottom.
    let style = Style::of(vm, frame, window);
    let mut setter = Typesetter::at_top(vm, style, start)?;
    while setter.y < height && setter.step(vm)? {}
    let (last, above) = (setter.y.min(height), window.decorations(vm).above());
    let lines = if last + above + 1 < height {
        height - above - 1
    } else {
        last + i64::from(last + above + 1 == height)
    };
    let line = if line.is_nil() { lines / 2 } else { prefix_number(vm, line) };
    super::fontification::check_still_there(vm, buffer, start)?;
    let (at, moved) = lines_from(vm, window, start, if line < 0 { line + lines } else { line })?;
    buffer.goto(vm, at);
    Ok(moved)
}

#[primitive("other-window-for-scrolling")]
fn other_window(vm: &mut Vm) -> Result<Value> {
    let (buffer, chooser, own) = (
        var!(vm, "other-window-scroll-buffer"),
        var!(vm, "other-window-scroll-default"),
        selected(vm)?.window(),
    );
    let window = match var!(vm, "minibuffer-scroll-window").non_nil() {
        Some(window) if own.is_minibuffer() => window,
        _ if Buffer::of(buffer).is_some_and(Buffer::is_live) => {
            match windows::buffer_window(vm, buffer, NIL)? {
                Some(window) => window.into(),
                None => call!(vm, "display-buffer", buffer, T, NIL)?,
            }
        }
        _ if lisp_control::functionp(vm, chooser) => vm.funcall(chooser, &[])?,
        _ => windows::next_window(vm, NIL, sym::LAMBDA.into(), NIL)?.into(),
    };
    match Window::of(window).filter(|window| window.buffer().is_some()) {
        None => Err(vm.wrong_type("window-live-p", window)),
        Some(window) if window == own => Err(vm.error("There is no other window")),
        Some(_) => Ok(window),
    }
}

#[primitive("pos-visible-in-window-p")]
fn is_visible(vm: &mut Vm, position: OrNil, window: OrNil, _partially: OrNil) -> Result<bool> {
    windows::live(vm, window)?;
    if position.is_non_nil() && position != T {
        vm.check::<Position>(position)?;
    }
    Ok(false)
}

#[primitive("posn-at-point")]
fn place_of(vm: &mut Vm, position: OrNil, window: OrNil) -> Result<bool> {
    is_visible(vm, position, window, NIL)
}
