//! Moving point to the left or the right, through text that runs both ways.

use super::*;
use unicode_bidi::{Level, ParagraphBidiInfo};

/// The positions of the line around `at`, in the order in which they show from the side where its paragraph starts.
fn line_in_order(vm: &mut Vm, style: Style, at: usize, runs_leftward: bool) -> Vec<usize> {
    let buffer = vm.buffer();
    let (start, end) = (line_start(vm, at), line_end(vm, at, buffer.end()));
    let mut order: Vec<usize> = (0..end - start).collect();
    if direction::is_reordered(vm) && start < end {
        let text: String =
            (start..end).map(|at| char::from_u32(buffer.char_at(vm, at)).unwrap_or('a')).collect();
        let base = if runs_leftward { Level::rtl() } else { Level::ltr() };
        let levels = ParagraphBidiInfo::new(&text, Some(base)).reordered_levels_per_char(0..text.len());
        order = ParagraphBidiInfo::reorder_visual(&levels);
        if runs_leftward {
            order.reverse();
        }
    }
    let is_shown = |&at: &usize| style.invisibility(vm, at).is_nil();
    order.into_iter().map(|index| start + index).filter(is_shown).chain([end]).collect()
}

#[primitive("move-point-visually")]
fn move_visually(vm: &mut Vm, Fixnum(toward): Fixnum) -> Result<usize> {
    fontification::fontify_line_of(vm, vm.buffer().point())?;
    let (buffer, point) = (vm.buffer(), vm.buffer().point());
    let frame = crate::frame::selected(vm)?;
    let style = Style::of(vm, frame, frame.window());
    let runs_leftward = direction::paragraph_direction(vm, NIL)? == sym!(vm, "right-to-left");
    let (line, is_forward) = (line_in_order(vm, style, point, runs_leftward), (toward > 0) != runs_leftward);
    let index = line
        .iter()
        .position(|&at| at == point)
        .or_else(|| line.iter().position(|&at| at > point))
        .unwrap_or(0);
    let goal = match line.get(if is_forward { index + 1 } else { index.wrapping_sub(1) }) {
        _ if point == buffer.start() && !is_forward => return Err(signal!(vm, "beginning-of-buffer")),
        Some(&beside) => beside,
        None if is_forward && line[index] == buffer.end() => return Err(signal!(vm, "end-of-buffer")),
        None if is_forward => line_in_order(vm, style, line[index] + 1, runs_leftward)[0],
        None => match line_start(vm, point) {
            start if start == buffer.start() => return Err(signal!(vm, "beginning-of-buffer")),
            start => start - 1,
        },
    };
    buffer.goto(vm, goal);
    Ok(goal)
}
