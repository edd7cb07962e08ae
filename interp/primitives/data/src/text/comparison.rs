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
        return left.cmp(right);
    } else if a.is_multibyte() != b.is_multibyte() {
        return a.chars(vm).cmp(b.chars(vm));
    }
    // Raw bytes are encoded out of order, so the first characters that differ are decoded.
    let common = left.iter().zip(right).take_while(|(left, right)| left == right).count();
    let start = left[..common].iter().rposition(|&byte| encoding::is_lead(byte)).unwrap_or(0);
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

/// The characters between two indices, as multibyte text has them. An end beyond the string is its end.
fn part(vm: &Leaf, string: LispString, from: Value, to: Value) -> Result<impl Iterator<Item = u32>> {
    let to = to.as_fixnum().map_or(to, |to| Value::fixnum(to.min(string.len() as i64)));
    let range = subrange(vm, string.into(), string.len(), from.non_nil(), to.non_nil())?;
    let rest = &string.bytes(vm)[string.byte_offset(vm, range.start)..];
    Ok(Chars { rest, multibyte: string.is_multibyte() }.into_multibyte().take(range.len()))
}

/// The index at which two texts first differ, and their order there.
fn mismatch(
    vm: &Leaf,
    mut a: impl Iterator<Item = u32>,
    mut b: impl Iterator<Item = u32>,
    ignore_case: bool,
) -> Option<(i64, Ordering)> {
    let tables = ignore_case.then(|| Tables::current(vm));
    let fold = |char: u32| tables.map_or(char, |tables| tables.convert(char, Case::Upper));
    let pairs = std::iter::from_fn(|| Some((a.next(), b.next())).filter(|&pair| pair != (None, None)));
    (0..).zip(pairs.map(|(a, b)| a.map(fold).cmp(&b.map(fold)))).find(|(_, order)| order.is_ne())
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
    Ok(mismatch(vm, a, b, ignore_case.is_some())
        .map_or(T, |(index, order)| Value::fixnum((index + 1) * order as i64)))
}

#[primitive("assoc-string", reads)]
fn assoc_string(vm: &Leaf, key: Value, list: Value, ignore_case: Option<Value>) -> Result<Value> {
    for item in list.items() {
        let name = item.as_cons().map_or(item, |pair| pair.car());
        if name.is_string() || vm.as_symbol(name).is_some() {
            let (Name(name), Name(key)) = (vm.check(name)?, vm.check(key)?);
            if mismatch(vm, name.multibyte_chars(vm), key.multibyte_chars(vm), ignore_case.is_some())
                .is_none()
            {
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

/// The Levenshtein distance.
#[primitive("string-distance", reads)]
fn string_distance(vm: &Leaf, a: LispString, b: LispString, by_bytes: Option<Value>) -> usize {
    let units = |string: LispString| Chars {
        rest: string.bytes(vm),
        multibyte: string.is_multibyte() && by_bytes.is_none(),
    };
    let mut row: Vec<(u32, usize)> = units(a).zip(1..).collect();
    let mut distance = row.len();
    for (done, unit) in units(b).enumerate() {
        let mut diagonal = done;
        distance = done + 1;
        for (other, above) in &mut row {
            distance = (distance.min(*above) + 1).min(diagonal + usize::from(*other != unit));
            diagonal = std::mem::replace(above, distance);
        }
    }
    distance
}
