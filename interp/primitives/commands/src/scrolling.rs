//! Choosing which lines a window shows. Nothing is ever displayed, so point never counts as visible.

use crate::interactive::prefix_number;
use lisp_vm::*;

fn number(vm: &mut Vm, query: &str) -> Result<i64> {
    let query = vm.intern(query);
    Ok(vm.funcall(query, &[])?.as_fixnum().unwrap_or(0))
}

/// The start of the screen line that is `lines` below the one at `from`, and how many lines there were.
fn lines_from(vm: &mut Vm, from: usize, lines: i64) -> Result<(usize, i64)> {
    let (buffer, point) = (vm.buffer(), vm.buffer().point());
    buffer.goto(vm, from);
    let moved = call!(vm, "vertical-motion", lines)?.as_fixnum().unwrap_or(0);
    let position = buffer.point();
    buffer.goto(vm, point);
    Ok((position, moved))
}

fn margin(vm: &mut Vm, height: i64) -> i64 {
    var!(vm, "scroll-margin").as_fixnum().unwrap_or(0).min(height / 4).max(0)
}

fn shows_current_buffer(vm: &mut Vm) -> Result<bool> {
    Ok(call!(vm, "window-buffer")? == Value::from(vm.buffer()))
}

fn scroll(vm: &mut Vm, amount: Value, direction: i64) -> Result<()> {
    let shown = call!(vm, "window-buffer").and_then(|buffer| vm.check(buffer))?;
    vm.in_buffer(shown, |vm| {
        let (height, point) = (number(vm, "window-body-height")?, shown.point());
        let page = (height - var!(vm, "next-screen-context-lines").as_fixnum().unwrap_or(0).max(0)).max(1);
        let is_page = amount.is_nil() || amount == sym!(vm, "-");
        let lines = direction * prefix_number(vm, amount) * if is_page { page } else { 1 };
        let (old_start, margin) = (lines_from(vm, point, -(height / 2))?.0, margin(vm, height));
        let start = lines_from(vm, old_start, lines)?.0;
        if lines < 0 && old_start == shown.start() {
            return Err(vm.signal_named("beginning-of-buffer", &[]));
        } else if start >= shown.end() {
            return Err(vm.signal_named("end-of-buffer", &[]));
        }
        call!(vm, "set-window-start", NIL, start)?;
        let (top, (bottom, filled)) =
            (lines_from(vm, start, margin)?.0, lines_from(vm, start, height - margin)?);
        if lines > 0 && point < top {
            shown.goto(vm, top);
        } else if lines < 0 && filled == height - margin && bottom <= point {
            let last_line = lines_from(vm, bottom, -1)?.0;
            shown.goto(vm, last_line);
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

fn scroll_sideways(vm: &mut Vm, amount: Value, direction: i64) -> Result<Value> {
    let columns =
        if amount.is_nil() { number(vm, "window-body-width")? - 2 } else { prefix_number(vm, amount) };
    call!(vm, "set-window-hscroll", NIL, (number(vm, "window-hscroll")? + direction * columns).max(0))
}

#[primitive("scroll-left")]
fn scroll_left(vm: &mut Vm, amount: OrNil, _set_minimum: OrNil) -> Result<Value> {
    scroll_sideways(vm, amount, 1)
}

#[primitive("scroll-right")]
fn scroll_right(vm: &mut Vm, amount: OrNil, _set_minimum: OrNil) -> Result<Value> {
    scroll_sideways(vm, amount, -1)
}

#[primitive("recenter")]
fn recenter(vm: &mut Vm, line: OrNil, _redisplay: OrNil) -> Result<()> {
    if !shows_current_buffer(vm)? {
        bail!(vm, "‘recenter’ing a window that does not display current-buffer.");
    }
    let height = number(vm, "window-body-height")?;
    let (line, margin) =
        (if line.is_list() { height / 2 } else { prefix_number(vm, line) }, margin(vm, height));
    let above = (if line < 0 { line + height } else { line }).min(height - margin - 1).max(margin);
    let start = lines_from(vm, vm.buffer().point(), -above)?.0;
    call!(vm, "set-window-start", NIL, start).map(drop)
}

#[primitive("move-to-window-line")]
fn move_to_window_line(vm: &mut Vm, line: Value) -> Result<Value> {
    if !shows_current_buffer(vm)? {
        bail!(vm, "move-to-window-line called from unrelated buffer");
    }
    let (buffer, height) = (vm.buffer(), number(vm, "window-body-height")?);
    let mut start = number(vm, "window-start")? as usize;
    if !(buffer.start()..=buffer.end()).contains(&start) {
        start = lines_from(vm, buffer.point(), -(height / 2))?.0;
        call!(vm, "set-window-start", NIL, start)?;
    }
    buffer.goto(vm, start);
    let line = if line.is_nil() { height / 2 } else { prefix_number(vm, line) };
    call!(vm, "vertical-motion", if line < 0 { line + height } else { line })
}

#[primitive("other-window-for-scrolling")]
fn other_window(vm: &mut Vm) -> Result<Value> {
    let (buffer, chooser) = (var!(vm, "other-window-scroll-buffer"), var!(vm, "other-window-scroll-default"));
    let window = match var!(vm, "minibuffer-scroll-window").non_nil() {
        Some(window) if call!(vm, "window-minibuffer-p")?.is_non_nil() => window,
        _ if Buffer::of(buffer).is_some_and(Buffer::is_live) => match call!(vm, "get-buffer-window", buffer)?
        {
            NIL => call!(vm, "display-buffer", buffer, T)?,
            window => window,
        },
        _ if chooser.is_non_nil() => vm.funcall(chooser, &[])?,
        _ => call!(vm, "next-window", NIL, sym::LAMBDA)?,
    };
    if call!(vm, "window-live-p", window)?.is_nil() {
        return Err(vm.wrong_type("window-live-p", window));
    } else if window == call!(vm, "selected-window")? {
        bail!(vm, "There is no other window");
    }
    Ok(window)
}
