//! How many columns characters and strings take in the current buffer, wherever on a line they stand.

use crate::columns::display_table;
use crate::compositions;
use lisp_text::encoding::MAX_CHAR;
use lisp_vm::*;

/// A glyph has its face beside its character, or above it.
pub fn char_of_glyph(glyph: Value) -> Option<u32> {
    let code = glyph.as_natural().map(|code| code as u32 & MAX_CHAR);
    code.or_else(|| glyph.cdr_safe().as_natural().and(glyph.car_safe().as_char()))
}

#[inline(always)]
fn shown_width(vm: &Leaf, table: Option<CharTable>, char: u32) -> usize {
    match table.and_then(|table| table.get(char).as_vector()) {
        Some(glyphs) => glyphs.slots().iter().filter_map(char_of_glyph).map(|char| vm.char_width(char)).sum(),
        None => vm.char_width(char),
    }
}

/// How many of `chars` fit in `limit` columns, and the columns that they take. `origin` is the string that they are from, if any, and
/// the index there of the first.
#[inline]
pub fn fitting(
    vm: &Leaf,
    mut chars: impl Iterator<Item = u32>,
    origin: Option<(LispString, usize)>,
    limit: usize,
) -> Result<(usize, usize)> {
    let may_be_composed = |runs: Runs| runs.may_have(quote!(vm, "composition"));
    let origin = origin.filter(|origin| origin.0.runs().is_some_and(may_be_composed));
    let (table, mut count, mut columns) = (display_table(vm), 0, 0);
    while let Some(char) = chars.next() {
        let composed = match origin {
            Some((string, first)) => compositions::starting_at(vm, string, first + count)?,
            None => None,
        };
        let (len, width) = composed.unwrap_or_else(|| (1, shown_width(vm, table, char)));
        if width > limit - columns || limit == 0 {
            break;
        }
        chars.by_ref().take(len - 1).for_each(drop);
        (count, columns) = (count + len, columns + width);
    }
    Ok((count, columns))
}

#[primitive("char-width", reads)]
fn char_width(vm: &Leaf, Char(char): Char) -> usize {
    shown_width(vm, display_table(vm), char)
}

#[primitive("string-width", reads)]
fn string_width(vm: &Leaf, string: LispString, from: Option<Value>, to: Option<Value>) -> Result<usize> {
    let range = lisp_data::subrange(vm, string.into(), string.len(), from, to)?;
    let chars = string.chars(vm).take(range.end).skip(range.start);
    fitting(vm, chars, Some((string, range.start)), usize::MAX).map(|(_, columns)| columns)
}
