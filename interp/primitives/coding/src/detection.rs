//! Which coding systems can decode some bytes, or encode some text.

use crate::charset::Charset;
use crate::system::{self, DOS, MAC, UNIX};
use crate::{Coding, codecs};
use lisp_buffer::region;
use lisp_vm::*;

/// The kind of line end that text has throughout, if it has any.
pub(crate) fn line_ends(text: &[u8]) -> Option<usize> {
    if memchr::memchr(b'\r', text).is_none() {
        return memchr::memchr(b'\n', text).map(|_| UNIX);
    }
    let mut feeds = memchr::memchr_iter(b'\n', text).peekable();
    Some(if feeds.peek().is_none() {
        MAC
    } else if feeds.all(|at| at > 0 && text[at - 1] == b'\r') {
        DOS
    } else {
        UNIX
    })
}

fn fits(vm: &mut Vm, coding: Coding, bytes: &[u8], has_nul: bool) -> bool {
    let is_clean = |vm: &mut Vm| {
        codecs::decode(vm, coding, bytes).is_ok_and(|text| memchr::memchr2(0xC0, 0xC1, &text).is_none())
    };
    match coding.property(vm, ":category").symbol_name(vm).trim_start_matches("coding-category-") {
        "utf-16-le" => bytes.starts_with(b"\xFF\xFE") && bytes.len().is_multiple_of(2),
        "utf-16-be" => bytes.starts_with(b"\xFE\xFF") && bytes.len().is_multiple_of(2),
        _ if has_nul => false,
        "iso-7" | "iso-7-tight" | "iso-7-else" => {
            bytes.is_ascii() && codecs::decode(vm, coding, bytes).is_ok_and(|text| *text != *bytes)
        }
        _ if bytes.is_ascii() => false,
        "utf-8" => std::str::from_utf8(bytes).is_ok() || is_clean(vm),
        "utf-8-sig" | "utf-8-auto" => bytes.starts_with(codecs::UTF8_MARK) && is_clean(vm),
        "charset" => {
            let extra = var!(vm, "latin-extra-code-table").as_vector().map(Vector::slots);
            let is_allowed = |&byte: &u8| {
                !(0x80..0xA0).contains(&byte)
                    || extra.and_then(|extra| extra.iter().nth(byte.into())).is_some_and(Value::is_non_nil)
            };
            (!coding.name().symbol_name(vm).starts_with("iso-") || bytes.iter().all(is_allowed))
                && is_clean(vm)
        }
        "emacs-mule" | "iso-8-1" | "iso-8-2" | "sjis" | "big5" => is_clean(vm),
        "raw-text" => true,
        _ => false,
    }
}

/// The coding systems that `bytes` may be in, best first. None for plain ASCII.
pub(crate) fn candidates(vm: &mut Vm, bytes: &[u8], most: usize, prefers_utf8: bool) -> Result<Vec<Coding>> {
    let has_nul = memchr::memchr(0, bytes).is_some()
        && var!(vm, "inhibit-null-byte-detection").is_nil()
        && !prefers_utf8;
    if bytes.is_ascii()
        && !has_nul
        && (memchr::memchr(0x1B, bytes).is_none() || var!(vm, "inhibit-iso-escape-detection").is_non_nil())
    {
        return Ok(Vec::new());
    }
    let mut order = system::by_priority(vm);
    let is_signed = bytes.starts_with(codecs::UTF8_MARK);
    order.sort_by_key(|coding| match coding.kind(vm) {
        "utf-8" if is_signed && coding.specific(0) == T => 0,
        "utf-8" if prefers_utf8 && !is_signed => 0,
        "utf-16" => 0,
        kind => 1 + u8::from(kind == "raw-text"),
    });
    let found: Vec<Coding> =
        order.into_iter().filter(|&coding| fits(vm, coding, bytes, has_nul)).take(most).collect();
    if found.is_empty() && has_nul { Ok(vec![Coding::named(vm, NIL)?]) } else { Ok(found) }
}

#[primitive("detect-coding-string")]
fn detect_string(vm: &mut Vm, string: LispString, highest: bool) -> Result<Value> {
    let (bytes, undecided) = (crate::conversion::source_bytes(string), quote!(vm, "undecided"));
    let mut found = candidates(vm, &bytes, usize::MAX, false)?;
    if found.is_empty() {
        found.push(Coding::named(vm, undecided)?);
    }
    let names: Vec<Value> =
        found.into_iter().map(|coding| coding.base().with_eol(vm, line_ends(&bytes)).name()).collect();
    Ok(if highest { names[0] } else { vm.list(&names) })
}

/// The text of a string, or of a range of the current buffer whatever its narrowing, and where it starts.
fn text_argument(vm: &mut Vm, start: Value, end: Value) -> Result<(LispString, usize)> {
    if let Some(string) = start.as_string() {
        return Ok((string, 0));
    }
    let [a, b] = [vm.check::<Position>(start)?, vm.check(end)?].map(|at| at.within(1, vm.buffer().limit()));
    let (a, b) = a.zip(b).ok_or_else(|| vm.args_out_of_range(&[start, end]))?;
    Ok((vm.buffer().substring(vm, a.min(b)..a.max(b), false), a.min(b)))
}

#[primitive("detect-coding-region")]
fn detect_region(vm: &mut Vm, start: Value, end: Value, highest: bool) -> Result<Value> {
    text_argument(vm, start, end).and_then(|(text, _)| detect_string(vm, text, highest))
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
