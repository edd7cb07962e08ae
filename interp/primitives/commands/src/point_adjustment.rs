//! Moving point, after a command, out of text that is invisible, composed or displayed as something else.

use lisp_vm::*;
use std::ops::Range;

/// The far end of the run of one value of a property that starts, or ends, at `from`.
fn run_end(vm: &mut Vm, from: usize, key: Symbol, forward: bool) -> Result<usize> {
    let (from, key) = (Position(from as i64), key.into());
    let end = if forward {
        lisp_buffer::next_single_char_change(vm, from, key, NIL, None)?
    } else {
        lisp_buffer::previous_single_char_change(vm, from, key, NIL, None)?
    };
    vm.check::<Natural>(end).map(|end| end.0)
}

/// The hidden text around point, and whether an ellipsis stands for it.
fn hidden_text(vm: &mut Vm) -> Result<(Range<usize>, bool)> {
    let (buffer, key, mut has_ellipsis) = (vm.buffer(), sym!(vm, "invisible"), false);
    let mut ends = [buffer.point(); 2];
    for (end, forward) in ends.iter_mut().zip([false, true]) {
        while *end != if forward { buffer.end() } else { buffer.start() }
            && let Some(kind) =
                lisp_buffer::invisible_p(vm, Value::natural(*end - usize::from(!forward)))?.non_nil()
        {
            has_ellipsis |= kind != T;
            *end = run_end(vm, *end, key, forward)?;
        }
    }
    Ok((ends[0]..ends[1], has_ellipsis))
}

/// Whether text inserted at a position would be hidden.
fn hides_insertions(vm: &mut Vm, position: usize) -> Result<bool> {
    let key = quote!(vm, "invisible");
    let value = lisp_buffer::properties::get_pos_property(vm, Position(position as i64), key, NIL)?;
    Ok(!value.is_fixnum() && lisp_buffer::invisible_p(vm, value)?.is_non_nil())
}

fn leave_displayed_string(vm: &mut Vm, from: usize) -> Result<()> {
    let (point, key) = (vm.buffer().point(), sym!(vm, "display"));
    if lisp_buffer::char_property(vm, vm.buffer(), point, key.into()).0.is_string() {
        let end = run_end(vm, point, key, true)?;
        let start = run_end(vm, end, key, false)?;
        if start < point {
            vm.buffer().goto(vm, if point < from { start } else { end });
        }
    }
    Ok(())
}

fn leave_composition(vm: &mut Vm, from: usize) -> Result<()> {
    let (buffer, point) = (vm.buffer(), vm.buffer().point());
    let explicit = lisp_buffer::find_composition(vm, Value::natural(point), NIL, NIL, NIL)?;
    let around = match explicit.car_safe().as_natural().zip(explicit.nth(1).as_natural()) {
        Some((start, end)) if explicit.nth(2).is_non_nil() => {
            Some(start..end).filter(|_| start < point && !(start + 1..end).contains(&from))
        }
        _ => crate::fonts::clusters::cluster_around(vm, point)?,
    };
    if let Some(Range { start, end }) = around {
        buffer.goto(vm, (if point < from { start } else { end }).clamp(buffer.start(), buffer.end()));
    }
    Ok(())
}

/// `from` is where point was before the command.
pub(crate) fn adjust(vm: &mut Vm, from: usize, text_changed: bool) -> Result<()> {
    let buffer = vm.buffer();
    let is_inside = || (buffer.start() + 1..buffer.end()).contains(&buffer.point());
    if buffer.point() == from
        || !is_inside()
        || var!(vm, "disable-point-adjustment").is_non_nil()
        || var!(vm, "global-disable-point-adjustment").is_non_nil()
    {
        return Ok(());
    }
    leave_composition(vm, from)?;
    leave_displayed_string(vm, from)?;
    if !is_inside() {
        return Ok(());
    }
    let (Range { start, end }, has_ellipsis) = hidden_text(vm)?;
    let mut point = buffer.point();
    if start < point && point < end {
        // A jump from afar stops at the near edge, and a step from an edge crosses to the other.
        point = if (point < from) == (start..=end).contains(&from) { start } else { end };
    }
    if !text_changed && !has_ellipsis && start < end {
        let other = if point == start { end } else { start };
        if (from, point) == (start, end) && end < buffer.end() {
            point += 1;
        } else if (from, point) == (end, start) && start > buffer.start() {
            point -= 1;
        } else if point != if point < from { start } else { end }
            && hides_insertions(vm, point)?
            && !hides_insertions(vm, other)?
        {
            point = other;
        }
    }
    buffer.goto(vm, point);
    Ok(())
}
