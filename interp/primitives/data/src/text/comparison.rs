//! Comparing strings, and searching in them.

use super::case::Tables;
use super::representation::{first_non_byte, string_make_unibyte, string_to_multibyte};
use crate::array::subrange;
use lisp_text::case::Case;
use lisp_text::encoding::{self, Chars};
use lisp_vm::*;
use std::cmp::Ordering;

/// A string argument, for which a symbol may give its name.
struct Name(LispString);

impl FromValue for Name {
    #[inline(always)]
    fn from_value(vm: &Heap, value: Value) -> Result<Name> {
        let name = value.as_string().or_else(|| Some(vm.as_symbol(value)?.name(vm)));
        name.map(Name).ok_or_else(|| vm.wrong_type("stringp", value))
    }
}

/// The order of two strings by their character codes.
#[inline]
pub(crate) fn compare(vm: &Leaf, a: LispString, b: LispString) -> Ordering {
    let (left, right) = (a.bytes(vm), b.bytes(vm));
    if a.len() == left.len() && b.len() == right.len() {
        return a.short_text().zip(b.short_text()).map_or_else(|| left.cmp(right), |(a, b)| a.compare(b));
    } else if a.is_multibyte() != b.is_multibyte() {
        return a.chars(vm).cmp(b.chars(vm));
    }
    // Raw bytes are encoded out of order, so the first characters that differ are decoded.
    let start = encoding::common_prefix(left, right, true);
    Chars { rest: &left[start..], multibyte: true }.cmp(Chars { rest: &right[start..], multibyte: true })
}

#[primitive("string-equal", reads)]
fn string_equal(Name(a): Name, Name(b): Name) -> bool {
    a.same_text(b)
}

#[primitive("string-lessp", reads)]
fn string_lessp(vm: &Leaf, Name(a): Name, Name(b): Name) -> bool {
    compare(vm, a, b).is_lt()
}

#[primitive("string-version-lessp", reads)]
fn string_version_lessp(vm: &Leaf, Name(a): Name, Name(b): Name) -> bool {
    lisp_text::version::compare(a.bytes(vm), b.bytes(vm)).is_lt()
}

/// The characters between two indices. An end beyond the string is its end.
#[inline(always)]
fn part(vm: &Leaf, string: LispString, from: Value, to: Value) -> Result<Chars<'_>> {
    let to = to.as_fixnum().map_or(to, |to| Value::fixnum(to.min(string.len() as i64)));
    let range = subrange(vm, string.into(), string.len(), from.non_nil(), to.non_nil())?;
    let rest = &string.bytes(vm)[string.byte_offset(vm, range.start)..string.byte_offset(vm, range.end)];
    Ok(Chars { rest, multibyte: string.is_multibyte() })
}

/// The index at which two texts first differ, and their order there. Characters are alike if `fold` makes them so.
#[inline(always)]
pub fn mismatch(mut a: Chars, mut b: Chars, mut fold: impl FnMut(u32) -> u32) -> Option<(usize, Ordering)> {
    let next = |text: &mut Chars| {
        text.next().map(|char| if text.multibyte { char } else { encoding::byte_to_char(char as u8) })
    };
    let mut index = 0;
    loop {
        if a.multibyte == b.multibyte && a.rest.first() == b.rest.first() {
            let len = encoding::common_prefix(a.rest, b.rest, a.multibyte);
            index += if a.multibyte { encoding::count_chars(&a.rest[..len]) } else { len };
            (a.rest, b.rest) = (&a.rest[len..], &b.rest[len..]);
        }
        let order = match (next(&mut a), next(&mut b)) {
            (None, None) => return None,
            (a, b) if a == b => Ordering::Equal,
            (a, b) => a.map(&mut fold).cmp(&b.map(&mut fold)),
        };
        if order.is_ne() {
            return Some((index, order));
        }
        index += 1;
    }
}

#[inline(always)]
fn folding(vm: &Leaf, ignore_case: Option<Value>) -> impl Fn(u32) -> u32 + Copy + use<> {
    let tables = ignore_case.map(|_| Tables::current(vm));
    move |char| tables.map_or(char, |tables| tables.convert(char, Case::Upper))
}

#[primitive("compare-strings", reads)]
#[expect(clippy::too_many_arguments, reason = "the signature is Emacs's")]
pub fn compare_strings(
    vm: &Leaf,
    a: LispString,
    a_from: Value,
    a_to: Value,
    b: LispString,
    b_from: Value,
    b_to: Value,
    ignore_case: Option<Value>,
) -> Result<Value> {
    let (a, b) = (part(vm, a, a_from, a_to)?, part(vm, b, b_from, b_to)?);
    let difference = mismatch(a, b, folding(vm, ignore_case));
    Ok(difference.map_or(T, |(index, order)| Value::fixnum((index as i64 + 1) * order as i64)))
}

#[primitive("assoc-string", reads)]
fn assoc_string(vm: &Leaf, key: Value, list: Value, ignore_case: Option<Value>) -> Result<Value> {
    let fold = folding(vm, ignore_case);
    for item in list.items() {
        let name = item.as_cons().map_or(item, |pair| pair.car());
        if name.is_string() || vm.as_symbol(name).is_some() {
            let (Name(name), Name(key)) = (vm.check(name)?, vm.check(key)?);
            if name.len() == key.len() && mismatch(name.chars(vm), key.chars(vm), fold).is_none() {
                return Ok(item);
            }
        }
    }
    Ok(NIL)
}

#[primitive("string-search", reads)]
fn string_search(
    vm: &Leaf,
    mut needle: LispString,
    haystack: LispString,
    start: Option<Fixnum>,
) -> Result<Option<usize>> {
    let start = start.map_or(0, |start| start.0);
    if start as usize > haystack.len() {
        return Err(vm.args_out_of_range(&[Value::fixnum(start)]));
    }
    if needle.is_multibyte() != haystack.is_multibyte() && !needle.is_ascii() {
        needle = match first_non_byte(vm, needle) {
            Some(_) => return Ok(None),
            None if needle.is_multibyte() => string_make_unibyte(vm, needle),
            None => string_to_multibyte(vm, needle),
        };
    }
    let rest = &haystack.bytes(vm)[haystack.byte_offset(vm, start as usize)..];
    let found = match *needle.bytes(vm) {
        [byte] => memchr::memchr(byte, rest),
        _ => memchr::memmem::find(rest, needle.bytes(vm)),
    };
    let is_narrow = haystack.len() == haystack.size();
    Ok(found.map(|offset| {
        start as usize + if is_narrow { offset } else { encoding::count_chars(&rest[..offset]) }
    }))
}

/// The distance from ASCII text that has a bit of a word for each character (Myers, "A fast bit-vector algorithm for approximate
/// string matching"). A column of the table is kept as where it rises and falls from one cell to the next.
fn distance_from_short(short: &[u8], other: Chars) -> usize {
    let mut places = [0u64; 128];
    short.iter().enumerate().for_each(|(index, &byte)| places[usize::from(byte) % 128] |= 1 << index);
    let (mut rises, mut falls, mut top) = (u64::MAX, 0u64, 0);
    for char in other {
        let matches = places.get(char as usize).copied().unwrap_or(0);
        let same_as_diagonal = ((matches & rises).wrapping_add(rises) ^ rises) | matches | falls;
        // These compare each cell with the column before, whose top is one less.
        let (grows, shrinks) =
            ((falls | !(same_as_diagonal | rises)) << 1 | 1, (rises & same_as_diagonal) << 1);
        (rises, falls, top) = (shrinks | !(same_as_diagonal | grows), grows & same_as_diagonal, top + 1);
    }
    let count = |bits: u64| (bits << (u64::BITS as usize - short.len())).count_ones() as usize;
    top + count(rises) - count(falls)
}

/// The Levenshtein distance.
#[primitive("string-distance", reads)]
fn string_distance(vm: &Leaf, a: LispString, b: LispString, by_bytes: Option<Value>) -> usize {
    let units = |string: LispString| Chars {
        rest: string.bytes(vm),
        multibyte: string.is_multibyte() && by_bytes.is_none(),
    };
    let (a, b) = if a.size() <= b.size() { (a, b) } else { (b, a) };
    if (1..=u64::BITS as usize).contains(&a.size()) && a.is_ascii() {
        return distance_from_short(a.bytes(vm), units(b));
    }
    let mut row: Vec<(u32, usize)> = units(a).zip(1..).collect();
    let mut distance = row.len();
    for (done, unit) in units(b).enumerate() {
        let mut diagonal = done;
        distance = done + 1;
        for (other, above) in &mut row {
            // Only the last step waits for the cell before.
            distance = (*above + 1).min(diagonal + usize::from(*other != unit)).min(distance + 1);
            diagonal = std::mem::replace(above, distance);
        }
    }
    distance
}
