//! What a trace does itself at point, in place of a call of the primitive. `None` has changed nothing.

use super::data::is_tagged;
use super::extents::machine;
use super::layout::*;
use super::lookups::seen;
use crate::prelude::*;
use tracer::{Binary, Condition, Field, Machine};

const ONE: u64 = Value::fixnum(1).bits();

pub fn current_buffer<M: Machine<Vm>>(m: &mut M) -> M::Word {
    let vm = machine(m);
    m.load(CURRENT_BUFFER, vm, None)
}

pub fn of_buffer<M: Machine<Vm>>(m: &mut M, field: &'static Field) -> M::Word {
    let buffer = current_buffer(m);
    m.load(field, buffer, None)
}

pub fn is_point_at<M: Machine<Vm>>(m: &mut M, place: &'static Field) -> M::Word {
    let (point, place) = (of_buffer(m, POINT), of_buffer(m, place));
    let is_there = m.test(Condition::Equal, point, place);
    m.constant(Value::from(is_there).bits())
}

/// The offset of a position that is not before the accessible part, in a text whose characters are one byte each.
fn plain_offset<M: Machine<Vm>>(m: &mut M, position: M::Word) -> Option<M::Word> {
    let (text, start) = (of_buffer(m, BUFFER_TEXT), of_buffer(m, BUFFER_START));
    let (chars, size) = (m.load(TEXT_CHARS, text, None), m.load(TEXT_SIZE, text, None));
    let is_plain = m.peek(chars) == m.peek(size)
        && is_tagged(m, position, FIXNUM)
        && m.test(Condition::Equal, chars, size)
        && !m.test(Condition::Less, position, start);
    is_plain.then(|| m.with(Binary::Subtract, position, ONE as i64))
}

/// An ASCII character: at point, or anywhere in a text whose characters are one byte each.
pub fn char_after<M: Machine<Vm>>(m: &mut M, position: Option<M::Word>) -> Option<M::Word> {
    let (text, end) = (of_buffer(m, BUFFER_TEXT), of_buffer(m, BUFFER_END));
    let (position, offset) = match position {
        None => (of_buffer(m, POINT), of_buffer(m, POINT_OFFSET)),
        Some(position) => (position, plain_offset(m, position)?),
    };
    if !m.test(Condition::Less, position, end) {
        return None;
    }
    let (gap, gap_len) = (m.load(GAP_OFFSET, text, None), m.load(GAP_LEN, text, None));
    // Without a branch, since a walk crosses the gap: the mask is all ones beyond it.
    let beyond = m.binary(Binary::Subtract, offset, gap);
    let before = m.with(Binary::ShiftRight, beyond, 63);
    let mask = m.with(Binary::Xor, before, -1);
    let skipped = m.binary(Binary::And, gap_len, mask);
    let place = m.binary(Binary::Add, offset, skipped);
    let (storage, place) = (m.load(TEXT_STORAGE, text, None), m.with(Binary::ShiftRight, place, 2));
    let (byte, ascii_end) = (m.load(TEXT_BYTE, storage, Some(place)), m.constant(0x80));
    m.test(Condition::Below, byte, ascii_end).then(|| m.with(Binary::ShiftLeft, byte, 2))
}

/// `forward-char`, over one ASCII character.
pub fn step_forward<M: Machine<Vm>>(m: &mut M, count: Option<M::Word>) -> Option<M::Word> {
    if let Some(count) = count {
        let usual = [NIL.bits(), ONE].into_iter().find(|&usual| usual == m.peek(count))?;
        m.is(count, usual).then_some(())?;
    }
    char_after(m, None)?;
    let [position, offset] = [POINT, POINT_OFFSET].map(|field| {
        let place = of_buffer(m, field);
        m.with(Binary::Add, place, ONE as i64)
    });
    set_point(m, position, offset);
    Some(m.constant(NIL.bits()))
}

/// `goto-char`, within a text whose characters are one byte each.
pub fn go_to<M: Machine<Vm>>(m: &mut M, position: M::Word) -> Option<M::Word> {
    let offset = plain_offset(m, position)?;
    let end = of_buffer(m, BUFFER_END);
    (!m.test(Condition::Less, end, position)).then_some(())?;
    set_point(m, position, offset);
    Some(position)
}

fn set_point<M: Machine<Vm>>(m: &mut M, position: M::Word, offset: M::Word) {
    let buffer = current_buffer(m);
    m.store(POINT, buffer, None, position);
    m.store(POINT_OFFSET, buffer, None, offset);
}

/// `skip-chars-forward`, where the set is a few blanks and the next character is none.
pub fn skip_nothing<M: Machine<Vm>>(m: &mut M, set: M::Word, limit: Option<M::Word>) -> Option<M::Word> {
    const MOST_MEMBERS: usize = 5;
    let members = seen(m, set).as_string()?.bytes(m.host()).to_vec();
    (members.len() <= MOST_MEMBERS && members.iter().all(|&member| member <= b' ')).then_some(())?;
    limit.is_none_or(|limit| m.is(limit, NIL.bits())).then_some(())?;
    let (next, space) = (char_after(m, None)?, m.constant(Value::fixnum(b' '.into()).bits()));
    m.test(Condition::Less, space, next).then_some(())?;
    // Even a constant string can be changed.
    let (data, space) = (m.load(STRING_DATA, set, None), m.constant(b' '.into()));
    let size = m.load(BYTES_LENGTH, data, None);
    m.is(size, members.len() as u64).then_some(())?;
    for index in 0..members.len() {
        let index = m.constant(index as u64);
        let member = m.load(STRING_BYTE, data, Some(index));
        (!m.test(Condition::Less, space, member)).then_some(())?;
    }
    Some(m.constant(Value::fixnum(0).bits()))
}
