//! Columns and indentation.

use crate::widths::char_of_glyph;
use crate::{edit, line_start, overlays, region};
use lisp_vm::*;

fn tab_width(vm: &Leaf) -> usize {
    vm.char_width(b'\t'.into())
}

#[primitive("invisible-p")]
fn checked_invisible_p(vm: &Leaf, object: Value) -> Result<Value> {
    if object.as_natural().is_some() || Marker::of(object).is_some() {
        crate::properties::Text::Buffer(vm.buffer()).check_for_overlays(vm, vm.check(object)?)?;
    }
    invisible_p(vm, object)
}

/// Takes a value of the `invisible` property, or a position.
pub fn invisible_p(vm: &Leaf, mut property: Value) -> Result<Value> {
    if property.as_natural().is_some() || Marker::of(property).is_some() {
        let (at, key) =
            (vm.check::<Position>(property)?.clamp(1, vm.buffer().limit()), quote!(vm, "invisible"));
        property = overlays::char_property(vm, vm.buffer(), at, key).0;
    }
    Ok(invisibility_of(vm, property))
}

/// What `invisible-p` makes of a value of the `invisible` property.
pub fn invisibility_of(vm: &Leaf, property: Value) -> Value {
    let spec = var!(vm, "buffer-invisibility-spec");
    if spec == T {
        return property.is_non_nil().into();
    }
    let entry = [property].into_iter().chain(property.items()).find_map(|atom| {
        spec.items().find(|&entry| vm.eq(entry, atom) || entry.is_cons() && vm.eq(entry.car_safe(), atom))
    });
    entry.map_or(NIL, |entry| if entry.cdr_safe().is_nil() { T } else { Value::fixnum(2) })
}

/// Whether a carriage return ends a line, and hides the next.
fn hides_after_return(vm: &Leaf) -> bool {
    var!(vm, "selective-display") == T
}

fn is_plain(buffer: Buffer) -> bool {
    buffer.text().runs().is_none()
        && buffer.overlays().is_none()
        && buffer.text().chars() == buffer.text().size()
}

/// A position and its column.
type Place = (usize, usize);

/// Walks the current line to `end`, or until a column is reached. Returns the position, its column, and the
/// place of the last character that shows.
fn scan(vm: &Leaf, end: usize, goal: usize) -> Result<(usize, usize, Place)> {
    let (mut start, buffer) = (line_start(vm, None), vm.buffer());
    // Emacs counts back from point only in the plainest text.
    if goal == usize::MAX && hides_after_return(vm) && is_plain(buffer) {
        start = (start..end).rfind(|&at| buffer.char_at(vm, at) == b'\r'.into()).map_or(start, |at| at + 1);
    }
    if goal != usize::MAX || end.saturating_sub(start) < LONG_LINE || !shows_as_it_is(vm) {
        return scan_from(vm, (start, 0), end, goal);
    }
    let (text, conditions) = (buffer.text(), column_conditions(vm));
    let is_known = text.column_conditions() == conditions && (start..=end).contains(&text.column_position());
    let found = scan_from(
        vm,
        if is_known { (text.column_position(), text.column()) } else { (start, 0) },
        end,
        goal,
    )?;
    text.remember_column(conditions, found.0, found.1);
    Ok(found)
}

/// On a line this long, a walk goes on from where the last one ended.
const LONG_LINE: usize = 200;

pub(crate) fn display_table(vm: &Leaf) -> Option<CharTable> {
    CharTable::of(var!(vm, "buffer-display-table").or(var!(vm, "standard-display-table")))
}

fn shows_as_it_is(vm: &Leaf) -> bool {
    vm.buffer().text().runs().is_none()
        && vm.buffer().overlays().is_none()
        && display_table(vm).is_none()
        && !hides_after_return(vm)
}

/// A hash of all but the text that the columns depend on, in a buffer that `shows_as_it_is`.
fn column_conditions(vm: &Leaf) -> usize {
    let numbers = [
        vm.buffer().start() as u64,
        tab_width(vm) as u64,
        CharTable::generation(vm),
        vm.buffer().is_multibyte().into(),
    ];
    let words = [numbers, [var!(vm, "ctl-arrow").bits(), var!(vm, "char-width-table").bits(), 0, 0]];
    (lisp_text::hash_bytes(words.map(|row| row.map(u64::to_ne_bytes)).as_flattened().as_flattened()) >> 4)
        as usize
        | 1
}

/// Walks from a position that has this column.
fn scan_from(
    vm: &Leaf,
    (mut at, mut column): Place,
    end: usize,
    goal: usize,
) -> Result<(usize, usize, Place)> {
    let (buffer, tab, mut previous) = (vm.buffer(), tab_width(vm), (at, column));
    let (view, mut offset, display) =
        (buffer.text().view(vm), buffer.offset_of(vm, at), quote!(vm, "display"));
    let table = display_table(vm);
    let mut plain_until =
        if buffer.text().runs().is_some() || buffer.overlays().is_some() { at } else { usize::MAX };
    while at < end {
        if at >= plain_until {
            plain_until = overlays::next_change(buffer, at).min(end);
            // Columns count text that shows as an ellipsis, as Emacs's do.
            if invisible_p(vm, Value::natural(at))? == T {
                (at, offset) = (plain_until, buffer.offset_of(vm, plain_until));
                continue;
            }
            let shown = overlays::char_property(vm, buffer, at, display).0;
            let width = match shown.as_string() {
                Some(text) => Some(text.chars(vm).map(|char| vm.char_width(char)).sum()),
                None if shown.car_safe() == sym!(vm, "space") => {
                    let number = |key: Symbol| shown.cdr_safe().plist_get(key).and_then(Value::as_natural);
                    number(sym!(vm, ":width"))
                        .or(number(sym!(vm, ":align-to")).map(|to| to.saturating_sub(column)))
                }
                None => {
                    crate::compositions::width(vm, crate::properties::Text::Buffer(buffer), at..plain_until)?
                }
            };
            if let Some(width) = width.filter(|_| column < goal) {
                (at, previous, column) = (plain_until, (at, column), column + width);
                offset = buffer.offset_of(vm, at);
                continue;
            }
        }
        let most = if table.is_some() {
            0
        } else {
            end.min(plain_until).saturating_sub(at).min(goal.saturating_sub(column))
        };
        let narrow =
            view.from(offset).iter().take(most).take_while(|byte| matches!(byte, 0x20..0x7F)).count();
        if narrow > 0 {
            (at, offset, previous, column) =
                (at + narrow, offset + narrow, (at + narrow - 1, column + narrow - 1), column + narrow);
            continue;
        }
        let (char, len) = view.char(offset);
        if column >= goal {
            break;
        }
        let after = |column: usize, char: u32, width: usize| match char {
            0x0A => Err(column),
            0x0D if hides_after_return(vm) => Err(column),
            0x09 => Ok(column + tab - column % tab),
            _ => Ok(column + width),
        };
        let next = match table.and_then(|table| table.get(char).as_vector()) {
            Some(glyphs) => glyphs
                .slots()
                .iter()
                .try_fold(column, |column, glyph| after(column, char_of_glyph(glyph).unwrap_or(0x20), 1)),
            None => {
                after(column, char, if char >= 0x80 && !view.multibyte { 4 } else { vm.char_width(char) })
            }
        };
        match next {
            Ok(next) => (at, offset, previous, column) = (at + 1, offset + len, (at, column), next),
            Err(line_end) => return Ok((at, line_end, previous)),
        }
    }
    Ok((at, column, previous))
}

#[primitive("current-column", reads)]
pub fn current_column(vm: &Leaf) -> Result<usize> {
    let (text, point) = (vm.buffer().text(), vm.buffer().point());
    if text.column_position() == point
        && text.column_conditions() == column_conditions(vm)
        && shows_as_it_is(vm)
    {
        return Ok(text.column());
    }
    Ok(scan(vm, point, usize::MAX)?.1)
}

#[primitive("current-indentation", reads)]
fn current_indentation(vm: &Leaf) -> Result<usize> {
    let (buffer, start) = (vm.buffer(), line_start(vm, None));
    let blanks = (buffer.offset_of(vm, start)..buffer.end_offset())
        .take_while(|&at| b" \t".contains(&buffer.text().byte(at)))
        .count();
    Ok(scan(vm, start + blanks, usize::MAX)?.1)
}

#[primitive("indent-to")]
pub fn indent_to(vm: &mut Vm, Fixnum(column): Fixnum, minimum: Option<Fixnum>) -> Result<i64> {
    let (mut from, tab) = (current_column(vm)? as i64, tab_width(vm) as i64);
    let to = column.max(from + minimum.map_or(0, |minimum| minimum.0));
    if var!(vm, "indent-tabs-mode").is_non_nil() && to / tab > from / tab {
        region::insert_char(vm, Char(b'\t'.into()), Some(Fixnum(to / tab - from / tab)), true)?;
        from = to / tab * tab;
    }
    region::insert_char(vm, Char(b' '.into()), Some(Fixnum(to - from)), true).map(|()| to)
}

#[primitive("move-to-column")]
pub fn move_to_column(vm: &mut Vm, Natural(goal): Natural, force: OrNil) -> Result<usize> {
    let buffer = vm.buffer();
    let (mut at, mut column, (last, last_column)) = scan(vm, buffer.end(), goal)?;
    // Characters that show as one are passed together.
    if at < buffer.end() && buffer.char_at(vm, at) >= 0x80 {
        let Natural(end) = crate::upcalls::end_of_cluster(vm, at)?;
        if end != at && vm.buffer() == buffer {
            (at, column, _) = scan(vm, end.min(buffer.end()), usize::MAX)?;
        }
    }
    buffer.goto(vm, at);
    let is_tab = |at| (buffer.start()..buffer.end()).contains(&at) && buffer.char_at(vm, at) == b'\t'.into();
    if force.is_non_nil() && column > goal && last_column < goal && is_tab(last) {
        buffer.goto(vm, last);
        region::insert_char(vm, Char(b' '.into()), Some(Fixnum((goal - last_column) as i64)), true)?;
        let reached = buffer.point();
        edit::delete(vm, reached..buffer.end().min(reached + 1))?;
        indent_to(vm, Fixnum(column as i64), None)?;
        buffer.goto(vm, reached);
    } else if force == T && column < goal {
        indent_to(vm, Fixnum(goal as i64), None)?;
    } else {
        return Ok(column);
    }
    Ok(goal)
}
