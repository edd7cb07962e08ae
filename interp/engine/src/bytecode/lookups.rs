//! The look-ups that a trace makes itself, in place of a call of their primitive.
//!
//! Each follows the one path that it finds now. If a guard on that fails, the bridge calls the primitive, so a place whose
//! data keep changing shape grows no more than one further trace for each guard.

use super::data::{eq, is_tagged, record_type, symbol_cell, symbol_stood_for};
use super::extents::variable;
use super::layout::*;
use super::loops;
use super::point::{self, char_after, current_buffer, is_point_at, of_buffer};
use crate::prelude::*;
use tracer::{Binary, Condition, Machine};

/// The most elements of a list, or pairs of a property list, that a trace walks.
const LONGEST: usize = 6;

/// The result of calling a primitive that reads a field or two. It guesses nothing, and so suits baseline code too.
pub fn read_field<M: Machine<Vm>>(m: &mut M, name: &str, args: &[M::Word]) -> Option<M::Word> {
    match (name, args) {
        ("point", []) => Some(of_buffer(m, POINT)),
        ("point-min", []) => Some(of_buffer(m, BUFFER_START)),
        ("point-max", []) => Some(of_buffer(m, BUFFER_END)),
        ("current-buffer", []) => Some(current_buffer(m)),
        ("bobp", []) => Some(is_point_at(m, BUFFER_START)),
        ("eobp", []) => Some(is_point_at(m, BUFFER_END)),
        ("symbol-function", &[symbol]) => function_of(m, symbol),
        ("fboundp", &[symbol]) => {
            let function = function_of(m, symbol)?;
            let is_void = m.is(function, NIL.bits());
            Some(m.constant(Value::from(!is_void).bits()))
        }
        _ => None,
    }
}

fn function_of<M: Machine<Vm>>(m: &mut M, symbol: M::Word) -> Option<M::Word> {
    // With positions, a trace would grow a bridge for each kind of symbol.
    (M::EXPLORING || m.misses() == 0).then_some(())?;
    let bare = if is_tagged(m, symbol, SYMBOL) { symbol } else { symbol_stood_for(m, symbol)? };
    let cell = symbol_cell(m, bare);
    Some(m.load(SYMBOL_FUNCTION, cell, None))
}

/// The result of calling a primitive. `None` has changed nothing.
pub fn look_up<M: Machine<Vm>>(m: &mut M, name: &str, args: &[M::Word]) -> Option<M::Word> {
    if let Some(result) = read_field(m, name, args) {
        return Some(result);
    } else if m.misses() > 0 {
        return None;
    }
    match (name, args) {
        ("char-after" | "following-char", []) => char_after(m, None),
        ("char-after", &[position]) => char_after(m, Some(position)),
        ("forward-char", [] | [_]) => point::step_forward(m, args.first().copied()),
        ("goto-char", &[position]) => point::go_to(m, position),
        ("skip-chars-forward", &[set] | &[set, _]) if m.is_constant(set) => {
            point::skip_nothing(m, set, args.get(1).copied())
        }
        ("cl-type-of", &[object]) => record_type(m, object),
        ("get", &[symbol, property]) if m.is_constant(property) => symbol_property(m, symbol, property),
        ("plist-get", &[plist, property]) if m.is_constant(plist) && m.is_constant(property) => {
            property_in(m, plist, property)
        }
        ("memq", &[item, list]) if m.is_constant(list) => member_by_identity(m, item, list),
        ("append", &[list, end]) => short_list_before(m, list, end),
        ("assq", &[key, alist]) => first_entry(m, key, alist),
        ("gethash", &[key, table]) => table_entry(m, key, table, None),
        ("gethash", &[key, table, default]) => table_entry(m, key, table, Some(default)),
        (loops::NEXT_ENTRY, &[table, number]) => entry_in_use(m, table, number).map(|_| number),
        (loops::ENTRY_KEY, &[table, number]) => entry_in_use(m, table, number).map(|entry| entry.0),
        (loops::ENTRY_VALUE, &[table, number]) => entry_in_use(m, table, number).map(|entry| entry.1),
        _ => None,
    }
}

/// The key and the value of the entry with this number, in a table that is not weak.
fn entry_in_use<M: Machine<Vm>>(m: &mut M, table: M::Word, number: M::Word) -> Option<(M::Word, M::Word)> {
    seen(m, table).as_hash_table()?.entry(seen(m, number).as_natural()?)?;
    (m.has_tag(table, TABLE) && m.has_tag(number, FIXNUM)).then_some(())?;
    let (weakness, used) = (m.load(TABLE_WEAKNESS, table, None), m.load(TABLE_USED, table, None));
    (m.is(weakness, NIL.bits()) && m.test(Condition::Below, number, used)).then_some(())?;
    let (entries, doubled) = (m.load(TABLE_ENTRIES, table, None), m.with(Binary::ShiftRight, number, 1));
    let offset = m.with(Binary::Add, doubled, 2);
    let (key, value) = (m.load(TABLE_KEY, entries, Some(offset)), m.load(TABLE_VALUE, entries, Some(offset)));
    (!m.is(key, UNBOUND.bits())).then_some((key, value))
}

pub(super) fn seen<M: Machine<Vm>>(m: &M, word: M::Word) -> Value {
    Value::of_word(m.peek(word))
}

fn symbol_property<M: Machine<Vm>>(m: &mut M, symbol: M::Word, property: M::Word) -> Option<M::Word> {
    let (name, wanted, vm) = (seen(m, symbol).as_symbol()?, seen(m, property), m.host());
    let overriding = sym!(vm, "overriding-plist-environment");
    if overriding.value_or_nil(vm).is_non_nil() || !is_near(name.plist(vm), wanted) {
        return None;
    }
    let overriding = variable(m, overriding.into())?;
    (m.is(overriding, NIL.bits()) && m.has_tag(symbol, SYMBOL)).then_some(())?;
    let cell = symbol_cell(m, symbol);
    let plist = m.load(SYMBOL_PLIST, cell, None);
    property_in(m, plist, property)
}

/// Whether a search of a property list is soon over.
fn is_near(plist: Value, property: Value) -> bool {
    plist.property_cells().take_while(|pair| pair.0 != property).nth(LONGEST).is_none()
}

fn property_in<M: Machine<Vm>>(m: &mut M, mut plist: M::Word, property: M::Word) -> Option<M::Word> {
    is_near(seen(m, plist), seen(m, property)).then_some(())?;
    for _ in 0..=LONGEST {
        if !m.has_tag(plist, CONS) {
            return Some(m.constant(NIL.bits()));
        }
        let (key, rest) = (m.load(CAR, plist, None), m.load(CDR, plist, None));
        is_tagged(m, rest, CONS).then_some(())?;
        if eq(m, key, property) {
            return Some(m.load(CAR, rest, None));
        }
        plist = m.load(CDR, rest, None);
    }
    None
}

/// For an item that comes first, or that a short list lacks. Where else an item is tends to vary.
fn member_by_identity<M: Machine<Vm>>(m: &mut M, item: M::Word, mut list: M::Word) -> Option<M::Word> {
    let (wanted, items) = (seen(m, item), seen(m, list));
    let is_absent = items.items().enumerate().all(|(index, other)| index < LONGEST && other != wanted);
    (is_absent || items.car_safe() == wanted).then_some(())?;
    for _ in 0..=LONGEST {
        if !is_tagged(m, list, CONS) {
            return m.is(list, NIL.bits()).then(|| m.constant(NIL.bits()));
        }
        let other = m.load(CAR, list, None);
        if eq(m, item, other) {
            return Some(list);
        }
        list = m.load(CDR, list, None);
    }
    None
}

/// A copy of a short list that ends in `end`. The optimizer need not build it, as when `apply` spreads it again.
fn short_list_before<M: Machine<Vm>>(m: &mut M, mut list: M::Word, end: M::Word) -> Option<M::Word> {
    let len = seen(m, list).items().take(LONGEST + 1).count();
    (len <= LONGEST).then_some(())?;
    let mut items = smallvec::SmallVec::<[M::Word; LONGEST]>::new();
    for _ in 0..len {
        m.has_tag(list, CONS).then(|| items.push(m.load(CAR, list, None)))?;
        list = m.load(CDR, list, None);
    }
    m.is(list, NIL.bits()).then(|| items.iter().rfold(end, |rest, &item| m.allocate(NEW_CONS, &[item, rest])))
}

/// For a key that comes first, or an empty list.
fn first_entry<M: Machine<Vm>>(m: &mut M, key: M::Word, alist: M::Word) -> Option<M::Word> {
    if seen(m, alist).is_nil() {
        return m.is(alist, NIL.bits()).then(|| m.constant(NIL.bits()));
    }
    (seen(m, alist).car_safe().as_cons()?.car() == seen(m, key) && m.has_tag(alist, CONS)).then_some(())?;
    let entry = m.load(CAR, alist, None);
    let first = m.has_tag(entry, CONS).then(|| m.load(CAR, entry, None))?;
    m.test(Condition::Equal, first, key).then_some(entry)
}

/// For a fixnum or a symbol that the first probe settles, in a table that is not weak and has a standard test.
fn table_entry<M: Machine<Vm>>(
    m: &mut M,
    key: M::Word,
    table: M::Word,
    default: Option<M::Word>,
) -> Option<M::Word> {
    let (wanted, known) = (seen(m, key), seen(m, table).as_hash_table()?);
    let tag = [FIXNUM, SYMBOL].into_iter().find(|tag| tag.matches(wanted.bits()))?;
    (known.weakness().is_none() && !known.has_user_test() && known.capacity() > 0).then_some(())?;
    (m.has_tag(table, TABLE) && m.has_tag(key, tag)).then_some(())?;
    let (test, weakness) = (m.load(TABLE_TEST, table, None), m.load(TABLE_WEAKNESS, table, None));
    let index = m.load(TABLE_INDEX, table, None);
    (!m.is(test, HashTable::USER_TEST.bits()) && m.is(weakness, NIL.bits()) && !m.is(index, NIL.bits()))
        .then_some(())?;
    // The top half of the product is the hash, and its top bits are the place.
    let product = m.with(Binary::Multiply, key, HashTable::SPREADER as i64);
    let signed = m.with(Binary::ShiftRight, product, 32);
    let (hash, bytes) = (m.with(Binary::And, signed, u32::MAX.into()), m.load(BYTES_LENGTH, index, None));
    let words = m.with(Binary::ShiftRight, bytes, 3);
    let scaled = m.binary(Binary::Multiply, hash, words);
    let place = m.with(Binary::ShiftRight, scaled, 32);
    let word = m.load(INDEX_WORD, index, Some(place));
    if m.is(word, 0) {
        return Some(default.unwrap_or_else(|| m.constant(NIL.bits())));
    }
    let number = m.with(Binary::And, word, u32::MAX.into());
    let (entries, offset) = (m.load(TABLE_ENTRIES, table, None), m.with(Binary::ShiftLeft, number, 1));
    let found = m.load(TABLE_KEY, entries, Some(offset));
    (m.peek(found) == m.peek(key) && m.test(Condition::Equal, found, key))
        .then(|| m.load(TABLE_VALUE, entries, Some(offset)))
}
