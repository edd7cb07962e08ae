//! What is where in a window, and how much room text takes.

use super::*;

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
    let text: Vec<u32> = buffer.substring(vm, from..to.max(from), false).chars(vm).collect();
    let widths: Vec<usize> = text
        .split_inclusive(|&char| char == 10)
        .map(|line| line.iter().map(|&char| vm.char_width(char)).sum())
        .collect();
    let width =
        widths.iter().max().map_or(0, |&widest| widest.min(most_columns.as_natural().unwrap_or(usize::MAX)));
    (width, widths.len().min(most_lines.as_natural().unwrap_or(usize::MAX)))
}
