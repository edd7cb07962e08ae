//! The tables through which a coding system passes characters after decoding, or before encoding.

use crate::Coding;
use lisp_text::encoding::{Chars, push_char};
use lisp_vm::*;

fn items(sequence: Value) -> Vec<u32> {
    let items = sequence.as_vector().map_or(vec![sequence], |vector| vector.slots().iter().collect());
    items.into_iter().filter_map(Value::as_char).collect()
}

/// An entry is a character, a vector of them, or a list of (FROM . TO) for sequences that start with its index.
pub(crate) fn apply(table: CharTable, text: &[u8]) -> Vec<u8> {
    let (chars, mut translated) = (Chars { rest: text, multibyte: true }.collect::<Vec<_>>(), Vec::new());
    let mut rest = &chars[..];
    while let Some(&char) = rest.first() {
        let entry = table.get(char);
        let found = if entry.is_list() {
            let mut rules = entry.items().map(|rule| (items(rule.car_safe()), rule.cdr_safe()));
            rules
                .find(|(from, _)| !from.is_empty() && rest.starts_with(from))
                .map(|(from, to)| (from.len(), to))
        } else {
            Some((1, entry))
        };
        match found {
            Some((_, to)) => items(to).into_iter().for_each(|char| push_char(&mut translated, char)),
            None => push_char(&mut translated, char),
        }
        rest = &rest[found.map_or(1, |found| found.0)..];
    }
    translated
}

pub(crate) fn tables(vm: &mut Vm, coding: Coding, decodes: bool) -> Rooted<CharTable> {
    if var!(vm, "enable-character-translation").is_nil()
        || matches!(coding.kind(vm), "raw-text" | "undecided")
    {
        return Rooted::default();
    }
    let (own, standard) = if decodes {
        (coding.property(vm, ":decode-translation-table"), var!(vm, "standard-translation-table-for-decode"))
    } else {
        (coding.property(vm, ":encode-translation-table"), var!(vm, "standard-translation-table-for-encode"))
    };
    (own.items().chain([own, standard]).filter(|table| table.is_non_nil()))
        .filter_map(|table| CharTable::of(get!(vm, table, "translation-table").or(table)))
        .collect()
}
