//! The handlers for conses, arrays, symbols and closures.

use super::extents;
use super::instruction::Instruction;
use super::layout::*;
use crate::prelude::*;
use tracer::{Binary, Condition, Field, Machine, Step, Tag};

/// Like `has_tag`, but a "no" is not guarded. What follows one must be right for any word.
#[inline(always)]
pub fn is_tagged<M: Machine<Vm>>(m: &mut M, word: M::Word, tag: &'static Tag) -> bool {
    (M::EXPLORING || tag.matches(m.peek(word))) && m.has_tag(word, tag)
}

#[inline(always)]
pub fn list_part<M: Machine<Vm>>(m: &mut M, list: M::Word, part: &'static Field) -> Option<M::Word> {
    if is_tagged(m, list, CONS) {
        Some(m.load(part, list, None))
    } else {
        m.is(list, NIL.bits()).then(|| m.constant(NIL.bits()))
    }
}

/// In a long list whose conses lie evenly in memory, a trace computes where the next is and only checks that against the cdr.
/// The processor then need not wait for one cons to reach the next.
#[inline(always)]
pub fn cdr<M: Machine<Vm>>(m: &mut M, list: M::Word) -> Option<M::Word> {
    let rest = list_part(m, list, CDR)?;
    if M::RECORDING
        && !m.is_constant(list)
        && let Some(stride) = stride_of(Value::of_word(m.peek(list)))
    {
        let next = m.with(Binary::Add, list, stride);
        return Some(if m.test(Condition::Equal, rest, next) { next } else { rest });
    }
    Some(rest)
}

/// The distance from nearly each cons of a long list to the next. A wrong guess costs what five right ones save.
fn stride_of(list: Value) -> Option<i64> {
    // A list's first conses fill the holes in the heap, so those alone tell little.
    const LENGTHS: std::ops::RangeInclusive<usize> = 1000..=30_000;
    let distances = list.cells().map(|cell| cell.cdr().bits().wrapping_sub(Value::from(cell).bits()) as i64);
    let distances: Vec<i64> = distances.take(*LENGTHS.end()).collect();
    let len = Some(distances.len()).filter(|len| LENGTHS.contains(len))?;
    // The last cdr may be no cons.
    let stride = distances[len - 2];
    (distances.iter().filter(|&&distance| distance != stride).count() <= len / 8).then_some(stride)
}

#[inline(always)]
pub fn safe_part<M: Machine<Vm>>(m: &mut M, object: M::Word, part: &'static Field) -> M::Word {
    if m.has_tag(object, CONS) { m.load(part, object, None) } else { m.constant(NIL.bits()) }
}

#[inline(always)]
pub fn set_part<M: Machine<Vm>>(
    m: &mut M,
    cons: M::Word,
    part: &'static Field,
    value: M::Word,
) -> Option<M::Word> {
    is_tagged(m, cons, CONS).then_some(())?;
    let (vm, yes) = (extents::machine(m), m.constant(1));
    m.store(part, cons, None, value);
    m.store(CONS_CHANGED, vm, None, yes);
    Some(value)
}

pub const MAX_UNROLLED: usize = 8;

/// For a short distance, which a trace unrolls unless it keeps changing.
#[inline(always)]
pub fn nthcdr<M: Machine<Vm>>(m: &mut M, count: M::Word, mut list: M::Word) -> Option<M::Word> {
    let steps = Value::of_word(m.peek(count)).as_natural().filter(|&steps| steps <= MAX_UNROLLED)?;
    if !m.is_constant(count) && (M::EXPLORING || m.misses() >= 2) {
        return None;
    }
    m.promote(count);
    for _ in 0..steps {
        list = list_part(m, list, CDR)?;
    }
    Some(list)
}

#[inline(always)]
pub fn nth<M: Machine<Vm>>(m: &mut M, index: M::Word, list: M::Word) -> Option<M::Word> {
    nthcdr(m, index, list).and_then(|tail| list_part(m, tail, CAR))
}

#[inline(always)]
pub fn length<M: Machine<Vm>>(m: &mut M, sequence: M::Word) -> Option<M::Word> {
    if is_tagged(m, sequence, VECTOR) {
        m.less_likely();
        return Some(m.load(VECTOR_LENGTH, sequence, None));
    }
    is_tagged(m, sequence, STRING).then(|| m.load(STRING_LENGTH, sequence, None))
}

#[inline(always)]
fn is_index<M: Machine<Vm>>(m: &mut M, array: M::Word, length: &'static Field, index: M::Word) -> bool {
    let length = m.load(length, array, None);
    is_tagged(m, index, FIXNUM) && m.test(Condition::Below, index, length)
}

/// `is_index`, for a vector or a record. A short one with a constant index is likely a structure, whose other fields will be
/// asked for too. So a trace checks at once that it has them all.
#[inline(always)]
fn is_slot<M: Machine<Vm>>(m: &mut M, array: M::Word, length: &'static Field, index: M::Word) -> bool {
    const LONGEST_STRUCTURE: u64 = Value::fixnum(64).bits();
    if M::RECORDING && m.is_constant(index) && m.misses() == 0 {
        let length = m.load(length, array, None);
        if (1..=LONGEST_STRUCTURE).contains(&m.peek(length)) {
            let last = m.constant(m.peek(length) - Value::fixnum(1).bits());
            m.test(Condition::Below, last, length);
        }
    }
    is_index(m, array, length, index)
}

/// The data of a string whose characters are one byte each, and the offset of the one at `index`.
#[inline(always)]
fn string_byte<M: Machine<Vm>>(m: &mut M, string: M::Word, index: M::Word) -> Option<(M::Word, M::Word)> {
    m.rare_path().ok()?;
    let (length, data) = (m.load(STRING_LENGTH, string, None), m.load(STRING_DATA, string, None));
    let (characters, bytes) = (m.with(Binary::ShiftRight, length, 2), m.load(BYTES_LENGTH, data, None));
    let is_there = m.test(Condition::Equal, characters, bytes) && is_index(m, string, STRING_LENGTH, index);
    is_there.then(|| (data, m.with(Binary::ShiftRight, index, 2)))
}

/// The data of a bool-vector, and the offset and the mask of the bit at `index`.
#[inline(always)]
fn bit<M: Machine<Vm>>(m: &mut M, object: M::Word, index: M::Word) -> Option<[M::Word; 3]> {
    m.rare_path().ok()?;
    if !is_tagged(m, object, OBJECT) {
        return None;
    }
    let kind = m.load(OBJECT_KIND, object, None);
    if !m.is(kind, ObjectKind::BOOL_VECTOR.as_value().bits()) || !is_index(m, object, BIT_COUNT, index) {
        return None;
    }
    let (number, one) = (m.with(Binary::ShiftRight, index, 2), m.constant(1));
    let place = m.with(Binary::And, number, 7);
    Some([
        m.load(BIT_DATA, object, None),
        m.with(Binary::ShiftRight, number, 3),
        m.binary(Binary::ShiftLeft, one, place),
    ])
}

#[inline(always)]
pub fn aref<M: Machine<Vm>>(m: &mut M, array: M::Word, index: M::Word) -> Option<M::Word> {
    if is_tagged(m, array, VECTOR) {
        return if is_slot(m, array, VECTOR_LENGTH, index) {
            Some(m.load(VECTOR_ELEMENT, array, Some(index)))
        } else {
            None
        };
    }
    m.less_likely();
    if is_tagged(m, array, RECORD) {
        return if is_slot(m, array, RECORD_LENGTH, index) {
            Some(m.load(RECORD_ELEMENT, array, Some(index)))
        } else {
            None
        };
    }
    m.less_likely();
    if is_tagged(m, array, STRING) {
        let (data, offset) = string_byte(m, array, index)?;
        let byte = m.load(STRING_BYTE, data, Some(offset));
        return Some(m.with(Binary::ShiftLeft, byte, 2));
    }
    let [data, offset, mask] = bit(m, array, index)?;
    let byte = m.load(BIT_BYTE, data, Some(offset));
    let bit = m.binary(Binary::And, byte, mask);
    let is_clear = m.is(bit, 0);
    Some(m.constant(if is_clear { NIL.bits() } else { T.bits() }))
}

#[inline(always)]
pub fn elt<M: Machine<Vm>>(m: &mut M, sequence: M::Word, index: M::Word) -> Option<M::Word> {
    let word = m.peek(sequence);
    if VECTOR.matches(word) || STRING.matches(word) { aref(m, sequence, index) } else { None }
}

#[inline(always)]
pub fn aset<M: Machine<Vm>>(m: &mut M, array: M::Word, index: M::Word, value: M::Word) -> Option<M::Word> {
    if is_tagged(m, array, VECTOR) && is_slot(m, array, VECTOR_LENGTH, index) {
        // A vector that gets a fixnum tends to get nothing else, and a guard costs less than a jump over the barrier.
        if M::RECORDING && m.misses() == 0 {
            is_tagged(m, value, FIXNUM);
        }
        m.store(VECTOR_ELEMENT, array, Some(index), value);
        return Some(value);
    }
    m.less_likely();
    if is_tagged(m, array, RECORD) && is_slot(m, array, RECORD_LENGTH, index) {
        m.store(RECORD_ELEMENT, array, Some(index), value);
        return Some(value);
    }
    m.less_likely();
    if is_tagged(m, array, STRING) {
        let ((data, offset), ascii_end) =
            (string_byte(m, array, index)?, m.constant(Value::fixnum(128).bits()));
        if !is_tagged(m, value, FIXNUM) || !m.test(Condition::Below, value, ascii_end) {
            return None;
        }
        let byte = m.with(Binary::ShiftRight, value, 2);
        m.store(STRING_BYTE, data, Some(offset), byte);
        return Some(value);
    }
    let [data, offset, mask] = bit(m, array, index)?;
    let byte = m.load(BIT_BYTE, data, Some(offset));
    let set = m.binary(Binary::Or, byte, mask);
    let byte = if m.is(value, NIL.bits()) { m.binary(Binary::Xor, set, mask) } else { set };
    m.store(BIT_BYTE, data, Some(offset), byte);
    Some(value)
}

/// Whether `word` may be a symbol with position that stands for its symbol.
#[inline(always)]
fn may_stand_for_symbol<M: Machine<Vm>>(m: &mut M, word: M::Word) -> bool {
    if M::RECORDING && m.is_constant(word) && !OBJECT.matches(m.peek(word)) {
        return false;
    }
    // While the variable has never been set, a trace needs no test at all.
    if M::RECORDING && extents::steady_value(m, sym::SYMBOLS_WITH_POS_ENABLED) == Some(NIL) {
        return false;
    }
    m.has_tag(word, OBJECT)
}

/// The symbol that `word` stands for, if it is a symbol with position and those are enabled.
#[inline(always)]
pub fn symbol_stood_for<M: Machine<Vm>>(m: &mut M, word: M::Word) -> Option<M::Word> {
    if !may_stand_for_symbol(m, word) {
        return None;
    }
    m.less_likely();
    let (vm, kind) = (extents::machine(m), m.load(OBJECT_KIND, word, None));
    let enabled = m.load(POSITIONS_ENABLED, vm, None);
    if !m.is(enabled, 0) && m.is(kind, ObjectKind::SYMBOL_WITH_POS.as_value().bits()) {
        return Some(m.load(BARE_SYMBOL, word, None));
    }
    _ = m.rare_path();
    None
}

#[inline(always)]
pub fn symbolp<M: Machine<Vm>>(m: &mut M, object: M::Word) -> bool {
    m.has_tag(object, SYMBOL) || symbol_stood_for(m, object).is_some()
}

#[inline(always)]
pub fn eq<M: Machine<Vm>>(m: &mut M, a: M::Word, b: M::Word) -> bool {
    if m.test(Condition::Equal, a, b) {
        return true;
    }
    let is_fixnum =
        |word| (M::RECORDING || M::EXPLORING) && m.is_constant(word) && FIXNUM.matches(m.peek(word));
    if is_fixnum(a) || is_fixnum(b) {
        return false;
    }
    match (symbol_stood_for(m, a), symbol_stood_for(m, b)) {
        (None, None) => false,
        (bare_a, bare_b) => m.test(Condition::Equal, bare_a.unwrap_or(a), bare_b.unwrap_or(b)),
    }
}

/// `eql` and `equal`, where one side is of a type that only identity makes equal.
#[inline(always)]
pub fn equal_atoms<M: Machine<Vm>>(m: &mut M, a: M::Word, b: M::Word) -> Option<bool> {
    let (first, second) = if (M::RECORDING || M::EXPLORING) && m.is_constant(b) { (b, a) } else { (a, b) };
    if is_tagged(m, first, FIXNUM) || is_tagged(m, second, FIXNUM) {
        return Some(m.test(Condition::Equal, a, b));
    }
    if is_tagged(m, first, SYMBOL) || is_tagged(m, second, SYMBOL) { Some(eq(m, a, b)) } else { None }
}

/// A trace also compares with a short constant list of such atoms, whose conses it still loads, since they can change.
#[inline(always)]
pub fn equal<M: Machine<Vm>>(m: &mut M, mut a: M::Word, mut b: M::Word) -> Option<bool> {
    const LONGEST: usize = 4;
    let is_atom = |item: Value| item.is_fixnum() || item.is_symbol();
    let is_short =
        |list: Value| list.items().enumerate().all(|(index, item)| index < LONGEST && is_atom(item));
    if M::RECORDING && m.is_constant(b) && is_short(Value::of_word(m.peek(b))) {
        for _ in 0..LONGEST {
            if !is_tagged(m, b, CONS) {
                break;
            } else if !m.has_tag(a, CONS) {
                return Some(false);
            }
            let (own, other) = (m.load(CAR, b, None), m.load(CAR, a, None));
            if !equal_atoms(m, own, other)? {
                return Some(false);
            }
            (a, b) = (m.load(CDR, a, None), m.load(CDR, b, None));
        }
        return equal_atoms(m, b, a);
    }
    equal_atoms(m, a, b)
}

/// What the fields of a symbol are loaded from.
#[inline(always)]
pub fn symbol_cell<M: Machine<Vm>>(m: &mut M, symbol: M::Word) -> M::Word {
    let base = m.host().base();
    m.with(Binary::Add, symbol, base as i64)
}

#[inline(always)]
pub fn symbol_name<M: Machine<Vm>>(m: &mut M, symbol: M::Word) -> Option<M::Word> {
    let cell = is_tagged(m, symbol, SYMBOL).then(|| symbol_cell(m, symbol))?;
    Some(m.load(SYMBOL_NAME, cell, None))
}

#[inline(always)]
pub fn record_type<M: Machine<Vm>>(m: &mut M, record: M::Word) -> Option<M::Word> {
    let first = m.constant(0);
    let name = is_tagged(m, record, RECORD).then(|| m.load(RECORD_ELEMENT, record, Some(first)))?;
    // A class is a record with its name in the second slot.
    if M::RECORDING && is_tagged(m, name, RECORD) {
        let second = m.constant(Value::fixnum(1).bits());
        return is_index(m, name, RECORD_LENGTH, second).then(|| m.load(RECORD_ELEMENT, name, Some(second)));
    }
    is_tagged(m, name, SYMBOL).then_some(name)
}

#[inline(always)]
pub fn captured<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Step {
    let (closure, index) = (m.get(0), m.constant(i.c.into()));
    let constants = m.load(CLOSURE_ENVIRONMENT, closure, None);
    let value = m.load(CAPTURED, constants, Some(index));
    i.store(m, value)
}

#[inline(always)]
pub fn count<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Step {
    let counter = m.constant(i.constant.bits());
    let count = m.load(COUNTER, counter, None);
    let count = m.with(Binary::Add, count, 1);
    m.store(COUNTER, counter, None, count);
    m.advance()
}

/// An object of `count` slots, at most `MAX_INLINE_SLOTS`.
#[inline(always)]
pub fn allocate_slots<M: Machine<Vm>>(
    m: &mut M,
    tag: &'static Tag,
    count: usize,
    mut slot: impl FnMut(&mut M, usize) -> M::Word,
) -> M::Word {
    let mut words = [m.constant(Value::fixnum(count as i64).bits()); 1 + MAX_INLINE_SLOTS];
    (0..count).for_each(|index| words[1 + index] = slot(m, index));
    m.allocate(new_slots(tag, count), &words[..1 + count])
}

#[inline(always)]
pub fn make_slots<M: Machine<Vm>>(m: &mut M, i: &Instruction, tag: &'static Tag) -> Step {
    let object = allocate_slots(m, tag, i.c.into(), |m, index| m.get(i.b + index as u16));
    i.store(m, object)
}

#[inline(always)]
pub fn make_closure<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Step {
    let template = Closure::unchecked(i.constant);
    let closure =
        allocate_slots(m, CLOSURE, 1 + template.slots().len(), |m, index| match index.checked_sub(1) {
            // Baseline code keeps no constant alive.
            None if M::EXPLORING => {
                let template = m.constant(i.constant.bits());
                m.load(CLOSURE_LINK, template, None)
            }
            None => m.constant(template.link_slot().get(0).bits()),
            Some(Closure::ENVIRONMENT) => m.get(i.b),
            Some(index) => m.constant(template.slots().get(index).bits()),
        });
    i.store(m, closure)
}
