//! Which coding systems can encode some text.

use crate::Coding;
use lisp_buffer::region;
use lisp_text::encoding::Chars;
use lisp_vm::*;
use std::collections::BTreeSet;
use std::ops::Range;

/// A range of the current buffer, whatever its narrowing.
fn range_argument(vm: &mut Vm, start: Value, end: Value) -> Result<Range<usize>> {
    let [a, b] = [vm.check::<Position>(start)?, vm.check(end)?].map(|at| at.within(1, vm.buffer().limit()));
    a.zip(b).map(|(a, b)| a.min(b)..a.max(b)).ok_or_else(|| vm.args_out_of_range(&[start, end]))
}

/// The text of a string or of such a range, and where it starts.
fn text_argument(vm: &mut Vm, start: Value, end: Value) -> Result<(LispString, usize)> {
    if let Some(string) = start.as_string() {
        return Ok((string, 0));
    }
    range_argument(vm, start, end).map(|range| (vm.buffer().substring(vm, range.clone(), false), range.start))
}

/// The characters of multibyte text that are not ASCII, in ascending order.
pub(crate) fn distinct_wide_chars(text: &[u8]) -> Vec<u32> {
    if text.is_ascii() {
        return Vec::new();
    }
    // Most repeats are found in `recent`, and need no look at the set.
    let (mut chars, mut recent) = (BTreeSet::new(), [0; 256]);
    for char in (Chars { rest: text, multibyte: true }).filter(|&char| char >= 0x80) {
        if std::mem::replace(&mut recent[char as usize % 256], char) != char {
            chars.insert(char);
        }
    }
    chars.into_iter().collect()
}

/// The characters beyond ASCII in a string or such a range. Every save asks, so the text is not copied.
fn wide_chars(vm: &mut Vm, start: Value, end: Value) -> Result<Vec<u32>> {
    let (bytes, is_multibyte) = match start.as_string() {
        Some(string) => (string.bytes(vm), string.is_multibyte()),
        None => {
            let (range, buffer) = (range_argument(vm, start, end)?, vm.buffer());
            (buffer.bytes(vm, range), buffer.is_multibyte())
        }
    };
    Ok(if is_multibyte { distinct_wide_chars(bytes) } else { Vec::new() })
}

/// The indices of the first `most` characters that a coding system cannot encode.
fn unencodable(vm: &mut Vm, coding: Coding, chars: impl Iterator<Item = u32>, most: usize) -> Vec<usize> {
    let charsets = coding.charsets(vm);
    let is_raw = coding.kind(vm) == "raw-text";
    let tables = crate::translation::tables(vm, coding, false);
    let is_lost = |&(_, char): &(usize, u32)| {
        let char = tables.iter().fold(char, |char, table| table.get(char).as_char().unwrap_or(char));
        char >= 0x80 && !is_raw && !charsets.iter().any(|charset| charset.has(vm, char))
    };
    chars.enumerate().filter(is_lost).map(|found| found.0).take(most).collect()
}

#[primitive("find-coding-systems-region-internal")]
fn find_codings(vm: &mut Vm, start: Value, end: Value, excluded: OrNil) -> Result<Value> {
    let chars = wide_chars(vm, start, end)?;
    if chars.is_empty() {
        return Ok(T);
    }
    let mut found = list!(vm, sym!(vm, "raw-text"), sym!(vm, "no-conversion"));
    for name in var!(vm, "coding-system-list").items().filter(|&name| !excluded.contains(name)) {
        if get!(vm, name, "coding-system-define-form").is_nil() {
            let coding = Coding::named(vm, name)?;
            if coding.base().name() == name
                && coding.kind(vm) != "raw-text"
                && unencodable(vm, coding, chars.iter().rev().copied(), 1).is_empty()
            {
                found = vm.cons(name, found);
            }
        }
    }
    Ok(found)
}

#[primitive("unencodable-char-position")]
fn unencodable_position(
    vm: &mut Vm,
    start: Value,
    end: Value,
    name: Value,
    count: Option<Natural>,
    string: Option<LispString>,
) -> Result<Value> {
    let coding = Coding::named(vm, name)?;
    let (text, origin) = match string {
        Some(string) => (
            lisp_data::substring(vm, string.into(), start.non_nil(), end.non_nil())
                .and_then(|part| vm.check(part))?,
            start.as_natural().unwrap_or(0),
        ),
        None => region::range(vm, start, end).and_then(|_| text_argument(vm, start, end))?,
    };
    let found = unencodable(
        vm,
        coding,
        text.each_char().filter(|_| text.is_multibyte()),
        count.map_or(1, |count| count.0),
    );
    let positions = vm.list_of(found.into_iter().map(|index| Value::natural(origin + index)));
    Ok(if count.is_some() { positions } else { positions.car_safe() })
}

#[primitive("check-coding-systems-region")]
fn check_region(vm: &mut Vm, start: Value, end: Value, names: Value) -> Result<Value> {
    let ((text, origin), mut failures) = (text_argument(vm, start, end)?, ListBuilder::default());
    for name in names.items().filter(|_| text.is_multibyte()) {
        let coding = Coding::named(vm, name)?;
        let found = unencodable(vm, coding, text.each_char(), usize::MAX);
        if !found.is_empty() {
            let failure =
                cons!(vm, name, vm.list_of(found.into_iter().map(|index| Value::natural(origin + index))));
            failures.push(vm, failure);
        }
    }
    Ok(failures.finish())
}
