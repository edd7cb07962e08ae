//! `replace-match`.

use crate::match_data::{group, groups};
use crate::syntax_table::current_table;
use lisp_buffer::edit::{self, Insertion};
use lisp_buffer::recase::recase;
use lisp_buffer::region;
use lisp_buffer::tables::Case;
use lisp_data::Conversion;
use lisp_vm::syntax::{Syntax, class};
use lisp_vm::*;

/// The conversion that gives a replacement the case of the text that it replaces, if that calls for one.
fn conversion_like(vm: &mut Leaf, old: LispString) -> Option<Conversion> {
    let (case, table, with_symbols) =
        (Case::current(vm), current_table(vm), var!(vm, "case-symbols-as-words").is_non_nil());
    let (mut in_word, mut lower, mut upper, mut long_word, mut plain_initial) =
        (false, false, false, false, false);
    for char in old.multibyte_chars(vm) {
        let kind = Syntax::of(table.get(char)).class();
        let is_word = kind == class::WORD || with_symbols && kind == class::SYMBOL;
        (lower, upper) = (lower || case.is_lower(char), upper || case.is_upper(char));
        long_word |= in_word && (case.is_lower(char) || case.is_upper(char));
        plain_initial |= !in_word && !case.is_upper(char);
        in_word = is_word;
    }
    match (long_word, lower, plain_initial) {
        (true, false, _) => Some(Conversion::Up),
        (true, _, false) => Some(Conversion::UpInitials),
        (false, _, false) if upper => Some(Conversion::Up),
        _ => None,
    }
}

fn part(vm: &mut Leaf, string: Option<LispString>, (start, end): (i64, i64)) -> Result<LispString> {
    if let Some(string) = string {
        let [start, end] = [start, end].map(|index| Some(Value::fixnum(index)));
        let range = lisp_data::subrange(vm, string.into(), string.len(), start, end)?;
        return Ok(lisp_data::substring_of(vm, string, range));
    }
    let range = region::range(vm, Value::fixnum(start), Value::fixnum(end))?;
    Ok(vm.buffer().substring(vm, range, false))
}

/// What an escape in a template stands for.
enum Escape {
    /// The text of a group, unless that has not matched.
    Matched(Option<(i64, i64)>),
    Backslash,
    Itself,
}

fn escape(vm: &Leaf, letter: Option<u32>, in_string: bool, whole: (i64, i64)) -> Result<Escape> {
    Ok(match letter.and_then(char::from_u32) {
        Some('&') => Escape::Matched(Some(whole)),
        Some(digit @ '0'..='9') => Escape::Matched(group(vm, Fixnum(digit as i64 - 48))?),
        Some('\\') => Escape::Backslash,
        Some('?') if in_string => Escape::Itself,
        _ => bail!(vm, "Invalid use of ‘\\’ in replacement text"),
    })
}

/// Puts what was matched in `string` for each escape of a template, with the properties of both.
fn expand_in_string(
    vm: &mut Leaf,
    template: LispString,
    string: LispString,
    whole: (i64, i64),
) -> Result<LispString> {
    let (mut parts, mut copied, mut chars) = (ValueVec::default(), 0, template.each_char().zip(0i64..));
    while let Some((_, at)) = chars.find(|char| char.0 == b'\\'.into()) {
        let inserted = match escape(vm, chars.next().map(|char| char.0), true, whole)? {
            Escape::Matched(Some(group)) => part(vm, Some(string), group)?.into(),
            Escape::Matched(None) => NIL,
            Escape::Backslash => value!(vm, "\\"),
            Escape::Itself => continue,
        };
        let before = part(vm, Some(template), (copied, at))?;
        parts.extend(vm, [before.into(), inserted]);
        copied = at + 2;
    }
    // Each `concat` reverses the lists of properties, and Emacs makes one for each escape and one at the end.
    let count = parts.len();
    for index in (0..count).filter(|index| ((count - 1 - index) / 2).is_multiple_of(2)) {
        if parts[index].as_string().is_some_and(|part| part.runs().is_some()) {
            let reversed = lisp_data::concat(vm, &[parts[index]])?;
            parts.set(vm, index, reversed);
        }
    }
    let rest = part(vm, Some(template), (copied, template.len() as i64))?;
    parts.push(vm, rest);
    lisp_data::concat(vm, &parts)
}

/// The same for a match in the buffer. This keeps no properties.
fn expand_in_buffer(vm: &Leaf, template: LispString, whole: (i64, i64)) -> Result<LispString> {
    let buffer = vm.buffer();
    let fit =
        if buffer.is_multibyte() { lisp_data::string_to_multibyte } else { lisp_data::string_make_unibyte };
    let (mut text, mut bytes) = (Vec::with_capacity(128), fit(vm, template).bytes(vm).iter().copied());
    while let Some(byte) = bytes.next() {
        if byte != b'\\' {
            text.push(byte);
            continue;
        }
        match escape(vm, bytes.next().map(u32::from), false, whole)? {
            Escape::Matched(Some((start, end))) => {
                let range = region::range(vm, Value::fixnum(start), Value::fixnum(end))?;
                let parts = buffer.text().view(vm).parts(buffer.offsets_of(vm, &range));
                parts.into_iter().for_each(|part| text.extend_from_slice(part));
            }
            Escape::Backslash => text.push(byte),
            Escape::Matched(None) | Escape::Itself => {}
        }
    }
    Ok(vm.string_of_bytes(&text, buffer.is_multibyte()))
}

#[primitive("replace-match")]
fn replace_match(
    vm: &mut Vm,
    template: LispString,
    fixed_case: bool,
    literal: bool,
    string: Option<LispString>,
    index: OrNil,
) -> Result<Value> {
    if groups(vm).is_empty() {
        bail!(vm, "‘replace-match’ called before any match found");
    }
    let number = index.or(Value::fixnum(0)).as_fixnum().ok_or_else(|| vm.wrong_type("integerp", index))?;
    let (buffer, index) = (vm.buffer(), Fixnum(number));
    let (start, end) = group(vm, index)?.ok_or_else(|| {
        vm.error_about("replace-match subexpression does not exist", &[Value::fixnum(index.0)])
    })?;
    let (low, high) = string.map_or((buffer.start(), buffer.end()), |string| (0, string.len()));
    if start < low as i64 || start > end || end > high as i64 {
        return Err(signal!(vm, "args-out-of-range", start, end));
    }
    let new = match string {
        _ if literal || !template.bytes(vm).contains(&b'\\') => template,
        Some(string) => expand_in_string(vm, template, string, (start, end))?,
        None => expand_in_buffer(vm, template, (start, end))?,
    };
    let conversion =
        if fixed_case { None } else { part(vm, string, (start, end)).map(|old| conversion_like(vm, old))? };
    if string.is_some() {
        let new = conversion.map_or(new, |conversion| lisp_data::convert_case(vm, new, conversion));
        let parts = [part(vm, string, (0, start))?, new, part(vm, string, (end, high as i64))?];
        return lisp_data::concat(vm, &parts.map(Value::from)).map(Value::from);
    }
    let range = edit::before_change(vm, start as usize..end as usize)?;
    let inserted = if range.is_empty() && new.is_empty() {
        range.clone()
    } else {
        let new = Insertion { before_markers: true, ..Insertion::of_string(new) };
        edit::splice_as(vm, range.clone(), &new, edit::Recording::Replacement)
    };
    let moved = |at: i64| if at >= end { at + start + inserted.len() as i64 - end } else { at.min(start) };
    for group in groups(vm).iter_mut().flatten() {
        *group = (if group.0 <= start { group.0 } else { moved(group.0) }, moved(group.1));
    }
    if let Some(conversion) = conversion {
        recase(vm, inserted.clone(), conversion)?;
    }
    let buffer = vm.buffer();
    buffer.goto(vm, inserted.end.clamp(buffer.start(), buffer.end()));
    edit::after_change(vm, inserted, range.len()).map(|()| NIL)
}
