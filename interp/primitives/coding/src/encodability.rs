//! Which coding systems can encode some text.

use crate::Coding;
use crate::charset::Charset;
use lisp_buffer::region;
use lisp_vm::*;

/// The text of a string, or of a range of the current buffer whatever its narrowing, and where it starts.
fn text_argument(vm: &mut Vm, start: Value, end: Value) -> Result<(LispString, usize)> {
    if let Some(string) = start.as_string() {
        return Ok((string, 0));
    }
    let [a, b] = [vm.check::<Position>(start)?, vm.check(end)?].map(|at| at.within(1, vm.buffer().limit()));
    let (a, b) = a.zip(b).ok_or_else(|| vm.args_out_of_range(&[start, end]))?;
    Ok((vm.buffer().substring(vm, a.min(b)..a.max(b), false), a.min(b)))
}

/// The indices of the first `most` characters that a coding system cannot encode.
fn unencodable(vm: &mut Vm, coding: Coding, chars: impl Iterator<Item = u32>, most: usize) -> Vec<usize> {
    let charsets: Vec<Charset> = coding.charsets(vm);
    let is_raw = coding.kind(vm) == "raw-text";
    let tables = crate::translation::tables(vm, coding, false);
    let is_lost = |&(_, char): &(usize, u32)| {
        let char = tables.iter().fold(char, |char, table| table.get(char).as_char().unwrap_or(char));
        char >= 0x80 && !is_raw && !charsets.iter().any(|charset| charset.encode(vm, char).is_some())
    };
    chars.enumerate().filter(is_lost).map(|found| found.0).take(most).collect()
}

#[primitive("find-coding-systems-region-internal")]
fn find_codings(vm: &mut Vm, start: Value, end: Value, excluded: OrNil) -> Result<Value> {
    let (text, _) = text_argument(vm, start, end)?;
    if text.len() == text.size() {
        return Ok(T);
    }
    let chars: std::collections::BTreeSet<u32> = text.chars(vm).filter(|&char| char >= 0x80).collect();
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
    let (text, origin) = match string {
        Some(string) => (
            lisp_data::substring(vm, string.into(), start.non_nil(), end.non_nil())
                .and_then(|part| vm.check(part))?,
            start.as_natural().unwrap_or(0),
        ),
        None => region::range(vm, start, end).and_then(|_| text_argument(vm, start, end))?,
    };
    let coding = Coding::named(vm, name)?;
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
