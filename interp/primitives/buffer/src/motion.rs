//! Point, lines and fields.

use crate::properties::{self, Text};
use crate::{edit, overlays};
use lisp_text::encoding;
use lisp_vm::*;

macro_rules! buffer_queries {
    ($vm:ident, $buffer:ident; $($name:literal $function:ident => $body:expr;)*) => {$(
        #[primitive($name, reads)]
        fn $function($vm: &Leaf) -> Value {
            let $buffer = $vm.buffer();
            value!($vm, $body)
        }
    )*};
}

buffer_queries! { vm, buffer;
    "point" point => buffer.point();
    "point-min" point_min => buffer.start();
    "point-max" point_max => buffer.end();
    "bobp" bobp => buffer.point() == buffer.start();
    "eobp" eobp => buffer.point() == buffer.end();
    "bolp" bolp => buffer.point() == buffer.start() || buffer.text().byte(buffer.point_offset() - 1) == b'\n';
    "eolp" eolp => buffer.point() == buffer.end() || buffer.text().byte(buffer.point_offset()) == b'\n';
    "following-char" following_char => char_after(vm, Some(Position(buffer.point() as i64))).unwrap_or(0);
    "preceding-char" preceding_char => char_before(vm, Some(Position(buffer.point() as i64))).unwrap_or(0);
    "gap-size" gap_size => buffer.text().gap_len();
    "gap-position" gap_position => buffer.position_of(vm, buffer.text().gap_offset());
}

#[primitive("char-after", reads)]
#[inline(always)]
fn char_after(vm: &Leaf, position: Option<Position>) -> Option<u32> {
    let buffer = vm.buffer();
    position
        .unwrap_or(Position(buffer.point() as i64))
        .within(buffer.start(), buffer.end() - 1)
        .map(|at| buffer.char_at(vm, at))
}

#[primitive("char-before", reads)]
#[inline]
fn char_before(vm: &Leaf, position: Option<Position>) -> Option<u32> {
    let buffer = vm.buffer();
    let at = position.unwrap_or(Position(buffer.point() as i64)).within(buffer.start() + 1, buffer.end())?;
    Some(buffer.text().view(vm).char_before(buffer.offset_of(vm, at)).0)
}

#[primitive("get-byte")]
fn get_byte(vm: &Leaf, position: Option<Position>, string: Option<LispString>) -> Result<u32> {
    let (buffer, index) = (vm.buffer(), position.map(|position| position.0));
    let (char, multibyte) = match string {
        Some(string) if position.is_none() => (string.chars(vm).next().unwrap_or(0), string.is_multibyte()),
        Some(string) => (
            string
                .chars(vm)
                .nth(index.unwrap_or(0) as usize)
                .ok_or_else(|| signal!(vm, "args-out-of-range", string, index))?,
            string.is_multibyte(),
        ),
        None => (
            char_after(vm, position)
                .or(position.is_none().then_some(0))
                .ok_or_else(|| signal!(vm, "args-out-of-range", index, buffer.start(), buffer.end()))?,
            buffer.is_multibyte(),
        ),
    };
    if !multibyte || char < 0x80 { Some(char) } else { encoding::as_raw_byte(char).map(u32::from) }
        .ok_or_else(|| vm.error(format!("Not an ASCII nor an 8-bit character: {char}")))
}

#[primitive("position-bytes", reads)]
fn position_bytes(vm: &Leaf, position: Position) -> Option<usize> {
    position.within(1, vm.buffer().limit()).map(|at| vm.buffer().offset_of(vm, at) + 1)
}

#[primitive("byte-to-position")]
fn byte_to_position(vm: &Leaf, byte: Fixnum) -> Option<usize> {
    let text = vm.buffer().text();
    let mut offset = Position(byte.0 - 1).within(0, text.size())?;
    while text.is_multibyte() && offset < text.size() && !encoding::is_lead(text.byte(offset)) {
        offset -= 1;
    }
    Some(vm.buffer().position_of(vm, offset))
}

#[primitive("goto-char", writes(EDITOR))]
fn goto_char(vm: &mut Leaf, position: Value) -> Result<Value> {
    let at = Position::of_fixnum_or_marker(vm, position)?.0.max(0) as usize;
    vm.buffer().goto(vm, at);
    Ok(position)
}

#[primitive("forward-char", writes(EDITOR))]
#[inline(always)]
fn forward_char(vm: &mut Leaf, count: Option<Fixnum>) -> Result<()> {
    let (buffer, count) = (vm.buffer(), count.map_or(1, |count| count.0));
    let target = buffer.point() as i64 + count;
    buffer.goto(vm, target.max(0) as usize);
    if buffer.point() as i64 == target {
        Ok(())
    } else {
        Err(vm.signal_named(if count < 0 { "beginning-of-buffer" } else { "end-of-buffer" }, &[]))
    }
}

#[primitive("backward-char", writes(EDITOR))]
fn backward_char(vm: &mut Leaf, count: Option<Fixnum>) -> Result<()> {
    forward_char(vm, Some(Fixnum(-count.map_or(1, |count| count.0))))
}

/// Passes `count` newlines from an offset, backward if that is negative. Returns the offset after the last, or
/// the end of the accessible portion, and how many were missing.
pub fn find_newlines(vm: &Leaf, buffer: Buffer, from: usize, count: i64) -> (usize, usize) {
    let (start, end) = if count > 0 { (from, buffer.end_offset()) } else { (buffer.start_offset(), from) };
    if count == 0 {
        return (from, 0);
    }
    match buffer.text().find_newline(vm, start..end, count.unsigned_abs() as usize, count > 0) {
        Ok(newline) => (newline + 1, 0),
        Err(missing) => (if count > 0 { end } else { start }, missing),
    }
}

#[primitive("forward-line", writes(EDITOR))]
fn forward_line(vm: &mut Leaf, count: OrNil) -> Result<Value> {
    if let Some(count) = count.or(Value::fixnum(1)).as_fixnum() {
        return Ok(Value::fixnum(move_lines(vm, count)));
    } else if count.as_bignum().is_none() {
        return Err(vm.wrong_type("integerp", count));
    }
    let Position(nearest) = vm.check(count)?;
    let moved = nearest - move_lines(vm, nearest);
    lisp_data::subtract(vm, &[count, vm.integer(moved)])
}

/// Returns how many of the lines were not there.
fn move_lines(vm: &mut Leaf, count: i64) -> i64 {
    let (buffer, from) = (vm.buffer(), vm.buffer().point_offset());
    let (offset, missing) = find_newlines(vm, buffer, from, if count > 0 { count } else { count - 1 });
    let position = buffer.position_of(vm, offset);
    buffer.set_point_at(vm, position, offset);
    // A last line with no newline counts as one moved over.
    let is_excused = count <= 0 || offset != from && buffer.text().byte(offset - 1) != b'\n';
    missing.saturating_sub(is_excused.into()) as i64 * if count > 0 { 1 } else { -1 }
}

#[primitive("pos-bol", reads)]
pub fn line_start(vm: &Leaf, line: Option<Count>) -> usize {
    let (buffer, count) = (vm.buffer(), line.map_or(0, |line| line.0 - 1));
    buffer.position_of(
        vm,
        find_newlines(vm, buffer, buffer.point_offset(), if count > 0 { count } else { count - 1 }).0,
    )
}

#[primitive("pos-eol", reads)]
pub fn line_end(vm: &Leaf, line: Option<Count>) -> usize {
    let (buffer, count) = (vm.buffer(), line.map_or(1, |line| line.0));
    let (offset, missing) =
        find_newlines(vm, buffer, buffer.point_offset(), if count > 0 { count } else { count - 1 });
    buffer.position_of(vm, offset - usize::from(missing == 0))
}

#[primitive("line-beginning-position", reads)]
fn line_beginning_position(vm: &Leaf, line: Option<Count>) -> Result<usize> {
    let start = line_start(vm, line);
    constrain(vm, start, vm.buffer().point(), line.is_some_and(|line| line.0 != 1), true, NIL)
}

#[primitive("line-end-position", reads)]
fn line_end_position(vm: &Leaf, line: Option<Count>) -> Result<usize> {
    let end = line_end(vm, line);
    constrain(vm, end, vm.buffer().point(), false, true, NIL)
}

#[primitive("beginning-of-line", writes(EDITOR))]
fn beginning_of_line(vm: &mut Leaf, line: Option<Fixnum>) -> Result<()> {
    line_beginning_position(vm, line.map(|line| Count(line.0))).map(|at| vm.buffer().goto(vm, at))
}

#[primitive("end-of-line", writes(EDITOR))]
fn end_of_line(vm: &mut Leaf, line: Option<Fixnum>) -> Result<()> {
    line_end_position(vm, line.map(|line| Count(line.0))).map(|at| vm.buffer().goto(vm, at))
}

fn count_newlines(vm: &Leaf, from: usize, to: usize) -> usize {
    vm.buffer().text().count_newlines(vm, vm.buffer().offsets_of(vm, &(from.min(to)..from.max(to))))
}

#[primitive("line-number-at-pos", reads)]
fn line_number_at_pos(vm: &Leaf, position: OrNil, absolute: bool) -> Result<usize> {
    let (buffer, position) = (vm.buffer(), position.or(Value::natural(vm.buffer().point())));
    if Marker::of(position).is_none() {
        vm.check::<Fixnum>(position)?;
    }
    let position: Position = vm.check(position)?;
    let at = position
        .within(1, buffer.limit())
        .ok_or_else(|| signal!(vm, "args-out-of-range", position.0, 1i64, buffer.limit()))?;
    let before = if absolute { 1..at } else { buffer.start()..at.clamp(buffer.start(), buffer.end()) };
    // Unless it is a number, this setting has a carriage return end a line too.
    let returns =
        var!(vm, "selective-display").non_nil().filter(|setting| !setting.is_fixnum()).map_or(0, |_| {
            let parts = buffer.text().view(vm).parts(buffer.offsets_of(vm, &before));
            parts.into_iter().flat_map(|part| memchr::memchr_iter(b'\r', part)).count()
        });
    Ok(1 + count_newlines(vm, before.start, before.end) + returns)
}

/// The ends of the field around `at`.
fn field(vm: &Leaf, at: Option<Position>, merge: bool, limits: [Value; 2]) -> Result<[usize; 2]> {
    let (buffer, key, boundary) = (vm.buffer(), quote!(vm, "field"), quote!(vm, "boundary"));
    let at = Text::Buffer(buffer).check_for_overlays(vm, at.unwrap_or(Position(buffer.point() as i64)))?;
    let after = overlays::char_property(vm, buffer, at, key).0;
    let before = if at > buffer.start() { overlays::char_property(vm, buffer, at - 1, key).0 } else { after };
    let own = properties::position_property(vm, buffer, at, key);
    let (mut at_start, mut at_end) = (!merge && own != before, !merge && own != after);
    if own.is_nil() && at_start && at_end {
        (at_start, at_end) = (false, false);
    }
    let edge = |forward: bool, is_there: bool, neighbour: Value, limit: Value| {
        let limit = limit.non_nil().map(|limit| vm.check(limit)).transpose()?;
        let steps = if is_there { 0 } else { 1 + usize::from(merge && neighbour == boundary) };
        (0..steps).try_fold(at, |at, _| {
            let next = overlays::single_char_change(vm, Position(at as i64), key, NIL, limit, forward)?;
            Ok(next.as_natural().unwrap_or(at))
        })
    };
    Ok([edge(false, at_start, before, limits[0])?, edge(true, at_end, after, limits[1])?])
}

#[primitive("field-beginning")]
fn field_beginning(vm: &Leaf, at: Option<Position>, escape: bool, limit: OrNil) -> Result<usize> {
    Ok(field(vm, at, escape, [limit, NIL])?[0])
}

#[primitive("field-end")]
fn field_end(vm: &Leaf, at: Option<Position>, escape: bool, limit: OrNil) -> Result<usize> {
    Ok(field(vm, at, escape, [NIL, limit])?[1])
}

#[primitive("field-string")]
fn field_string(vm: &mut Leaf, at: Option<Position>) -> Result<LispString> {
    field(vm, at, false, [NIL; 2]).map(|[start, end]| vm.buffer().substring(vm, start..end, true))
}

#[primitive("field-string-no-properties")]
fn field_string_no_properties(vm: &mut Leaf, at: Option<Position>) -> Result<LispString> {
    field(vm, at, false, [NIL; 2]).map(|[start, end]| vm.buffer().substring(vm, start..end, false))
}

#[primitive("delete-field")]
fn delete_field(vm: &mut Vm, at: Option<Position>) -> Result<()> {
    field(vm, at, false, [NIL; 2]).and_then(|[start, end]| edit::delete(vm, start..end))
}

fn constrain(
    vm: &Leaf,
    new: usize,
    old: usize,
    escape: bool,
    only_in_line: bool,
    inhibitor: Value,
) -> Result<usize> {
    let (buffer, key) = (vm.buffer(), quote!(vm, "field"));
    if new == old
        || buffer.text().runs().is_none() && buffer.overlays().is_none()
        || var!(vm, "inhibit-field-text-motion").is_non_nil()
    {
        return Ok(new);
    }
    let mut near = [new, old, new - 1, old - 1].into_iter().filter(|&at| at >= buffer.start());
    if near.all(|at| overlays::char_property(vm, buffer, at, key).0.is_nil())
        || inhibitor.is_non_nil() && properties::position_property(vm, buffer, old, inhibitor).is_non_nil()
    {
        return Ok(new);
    }
    let bound =
        field(vm, Some(Position(old as i64)), escape, [Value::natural(new); 2])?[usize::from(new > old)];
    Ok(if (bound < new) == (new > old) && (!only_in_line || count_newlines(vm, new, bound) == 0) {
        bound
    } else {
        new
    })
}

#[primitive("constrain-to-field")]
pub fn constrain_to_field(
    vm: &mut Leaf,
    new: Value,
    old: Position,
    escape: bool,
    only_in_line: bool,
    inhibitor: OrNil,
) -> Result<usize> {
    let buffer = vm.buffer();
    let wanted: Position = vm.check(new.or(Value::natural(buffer.point())))?;
    if wanted.0 != old.0 && var!(vm, "inhibit-field-text-motion").is_nil() {
        [wanted, old]
            .into_iter()
            .try_for_each(|at| Text::Buffer(buffer).check_for_overlays(vm, at).map(drop))?;
    }
    let wanted = wanted.clamp(1, buffer.limit());
    let allowed = constrain(vm, wanted, old.clamp(1, buffer.limit()), escape, only_in_line, inhibitor)?;
    if new.is_nil() {
        buffer.goto(vm, allowed);
    }
    Ok(allowed)
}

/// An integer, or the nearest fixnum to it.
#[derive(Clone, Copy)]
pub struct Count(pub i64);

impl FromValue for Count {
    #[inline(always)]
    fn from_value(heap: &Heap, value: Value) -> Result<Count> {
        match value.kind() {
            Kind::Fixnum(_) | Kind::Bignum(_) => heap.check(value).map(|Position(number)| Count(number)),
            _ => Err(heap.wrong_type("integerp", value)),
        }
    }
}
