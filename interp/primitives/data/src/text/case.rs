//! Case conversion.

use super::of_chars;
use lisp_text::case::{self, Case};
use lisp_text::encoding::{as_raw_byte, byte_to_char};
use lisp_vm::syntax::{Syntax, class};
use lisp_vm::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Conversion {
    Up,
    Down,
    Capitalize,
    UpInitials,
}

impl Conversion {
    /// The case that a character takes, if it changes.
    #[inline(always)]
    fn case(self, within_word: bool) -> Option<Case> {
        match (self, within_word) {
            (Conversion::Up, _) => Some(Case::Upper),
            (Conversion::Down, _) | (Conversion::Capitalize, true) => Some(Case::Lower),
            (Conversion::UpInitials, true) => None,
            (_, false) => Some(Case::Title),
        }
    }
}

/// The case and syntax tables in force. Without them, Unicode's own rules apply.
#[derive(Clone, Copy)]
pub(super) struct Tables {
    case: Option<CharTable>,
    syntax: Option<CharTable>,
    joins_symbols: bool,
    /// In a buffer, a character with the syntax flag `p` starts no word.
    skips_prefixes: bool,
}

impl Tables {
    #[inline]
    pub fn current(vm: &Leaf) -> Tables {
        let case = vm.case_table();
        let syntax = case.and_then(|_| vm.buffer().syntax_table().or(STANDARD_SYNTAX_TABLE.get(vm)));
        Tables {
            case,
            syntax,
            joins_symbols: var!(vm, "case-symbols-as-words").is_non_nil(),
            skips_prefixes: false,
        }
    }

    #[inline(always)]
    pub fn convert(self, char: u32, case: Case) -> u32 {
        let Some(down) = self.case.filter(|_| {
            char <= lisp_text::encoding::MAX_CHAR
                && (case != Case::Title || char < 0x80 || as_raw_byte(char).is_some())
        }) else {
            return case::simple(char, case);
        };
        let through =
            |table: Option<CharTable>| table.and_then(|table| table.get(char).as_char()).unwrap_or(char);
        match through(Some(down)) {
            lower if case == Case::Lower => lower,
            _ => through(CharTable::of(down.extra(0))),
        }
    }

    #[inline(always)]
    fn is_word_char(self, char: u32) -> bool {
        let Some(table) = self.syntax else { return case::is_word_char(char) };
        let kind = Syntax::of(table.get(char)).class();
        kind == class::WORD || kind == class::SYMBOL && self.joins_symbols
    }

    /// Whether the character after this one is within a word.
    #[inline(always)]
    fn goes_on_with_word(self, char: u32, within_word: bool) -> bool {
        let is_prefix = |table: CharTable| Syntax::of(table.get(char)).is_prefix();
        self.is_word_char(char)
            && (within_word || !self.skips_prefixes || !self.syntax.is_some_and(is_prefix))
    }
}

#[inline(always)]
pub fn convert_case(vm: &mut Leaf, string: LispString, conversion: Conversion) -> LispString {
    convert_with(vm, Tables::current(vm), string, conversion)
}

/// `convert_case`, for a string that stands for a part of the current buffer.
pub fn convert_case_of_region(vm: &mut Leaf, string: LispString, conversion: Conversion) -> LispString {
    convert_with(vm, Tables { skips_prefixes: true, ..Tables::current(vm) }, string, conversion)
}

#[inline(always)]
fn convert_with(vm: &mut Leaf, tables: Tables, string: LispString, conversion: Conversion) -> LispString {
    let result = if string.len() == string.size() {
        convert_bytes(vm, tables, string, conversion)
    } else {
        convert_chars(vm, tables, string, conversion)
    };
    result.copy_properties(vm, 0, string.runs().filter(|_| !string.is_multibyte()), 0..string.len());
    result
}

#[inline(always)]
fn convert(vm: &mut Leaf, object: Value, conversion: Conversion) -> Result<Value> {
    const MODIFIERS: usize = 0x3F << 22;
    if let Some(string) = object.as_string() {
        return Ok(convert_case(vm, string, conversion).into());
    }
    let event = object.as_natural().ok_or_else(|| vm.wrong_type("char-or-string-p", object))?;
    let (Ok(char), Some(case)) = (u32::try_from(event & !MODIFIERS), conversion.case(false)) else {
        return Ok(object);
    };
    Ok(Value::fixnum(i64::from(Tables::current(vm).convert(char, case)) | (event & MODIFIERS) as i64))
}

/// Converts ASCII or unibyte text. A byte stays as it is if its other case is no byte.
#[inline(always)]
fn convert_bytes(vm: &Leaf, tables: Tables, string: LispString, conversion: Conversion) -> LispString {
    let mut within_word = false;
    let follows_words = matches!(conversion, Conversion::Capitalize | Conversion::UpInitials);
    vm.string_with(string.len(), string.len(), string.is_multibyte(), |data| {
        for (converted, &byte) in data.iter_mut().zip(string.bytes(vm)) {
            let char = byte_to_char(byte);
            let other = conversion.case(within_word).map_or(char, |case| tables.convert(char, case));
            let fits = other < 0x80 || !byte.is_ascii() && as_raw_byte(other).is_some();
            *converted = if fits { other as u8 } else { byte };
            within_word = follows_words && (!byte.is_ascii() || tables.goes_on_with_word(char, within_word));
        }
    })
}

fn convert_chars(vm: &Leaf, tables: Tables, string: LispString, conversion: Conversion) -> LispString {
    let (mut chars, mut within_word) = (string.chars(vm), false);
    let mut converted = Vec::with_capacity(string.len());
    while let Some(char) = chars.next() {
        let ends_word = || within_word && !chars.clone().next().is_some_and(|next| tables.is_word_char(next));
        match conversion.case(within_word) {
            None => converted.push(char),
            Some(Case::Lower)
                if char == 'Σ'.into() && tables.convert(char, Case::Lower) != char && ends_word() =>
            {
                converted.push('ς'.into())
            }
            Some(case) => match case::expansion(char, case) {
                Some(expansion) => converted.extend(expansion),
                None => converted.push(tables.convert(char, case)),
            },
        }
        within_word = conversion != Conversion::Up && tables.goes_on_with_word(char, within_word);
    }
    of_chars(vm, converted.iter().copied(), true)
}

macro_rules! conversions {
    ($($name:literal $function:ident $conversion:ident;)*) => {$(
        #[primitive($name, writes(PROPERTIES))]
        fn $function(vm: &mut Leaf, object: Value) -> Result<Value> {
            convert(vm, object, Conversion::$conversion)
        }
    )*};
}

conversions! {
    "upcase" upcase Up;
    "downcase" downcase Down;
    "capitalize" capitalize Capitalize;
    "upcase-initials" upcase_initials UpInitials;
}
