//! Case conversion.

use super::of_chars;
use lisp_text::case::{self, Case};
use lisp_vm::{LispString, Result, Value, Vm, primitive};

#[derive(Clone, Copy, PartialEq)]
enum Conversion {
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

/// The character in another case, under the current case table.
#[inline(always)]
pub(super) fn convert_char(_vm: &Vm, char: u32, case: Case) -> u32 {
    case::simple(char, case)
}

/// Whether the character has word syntax.
#[inline(always)]
fn is_word_char(_vm: &Vm, char: u32) -> bool {
    case::is_word_char(char)
}

#[inline(always)]
fn convert(vm: &mut Vm, object: Value, conversion: Conversion) -> Result<Value> {
    const MODIFIERS: usize = 0x3F << 22;
    if let Some(string) = object.as_string() {
        let is_narrow = string.len() == string.bytes().len();
        return Ok(if is_narrow {
            convert_bytes(vm, string, conversion)
        } else {
            convert_chars(vm, string, conversion)
        }
        .into());
    }
    let event = object.as_natural().ok_or_else(|| vm.wrong_type("char-or-string-p", object))?;
    let (Ok(char), Some(case)) = (u32::try_from(event & !MODIFIERS), conversion.case(false)) else {
        return Ok(object);
    };
    Ok(Value::fixnum(i64::from(convert_char(vm, char, case)) | (event & MODIFIERS) as i64))
}

/// Converts ASCII or unibyte text, whose other bytes have no case.
#[inline(always)]
fn convert_bytes(vm: &mut Vm, string: LispString, conversion: Conversion) -> LispString {
    let (data, mut within_word) = (vm.stale_bytes(string.len()), false);
    for (converted, &byte) in data.get_mut().iter_mut().zip(string.bytes()) {
        let case = conversion.case(within_word).filter(|_| byte.is_ascii());
        *converted = case.map_or(byte, |case| convert_char(vm, byte.into(), case) as u8);
        within_word = !byte.is_ascii() || is_word_char(vm, byte.into());
    }
    vm.string_of_data(data, string.len(), string.is_multibyte())
}

fn convert_chars(vm: &mut Vm, string: LispString, conversion: Conversion) -> LispString {
    let (mut chars, mut within_word) = (string.chars(), false);
    let mut converted = Vec::with_capacity(string.len());
    while let Some(char) = chars.next() {
        let ends_word = || within_word && !chars.clone().next().is_some_and(|next| is_word_char(vm, next));
        match conversion.case(within_word) {
            None => converted.push(char),
            Some(Case::Lower) if char == 'Σ'.into() && ends_word() => converted.push('ς'.into()),
            Some(case) => match case::expansion(char, case) {
                Some(expansion) => converted.extend(expansion),
                None => converted.push(convert_char(vm, char, case)),
            },
        }
        within_word = is_word_char(vm, char);
    }
    of_chars(vm, converted.iter().copied(), true)
}

macro_rules! conversions {
    ($($name:literal $function:ident $conversion:ident;)*) => {$(
        #[primitive($name, reads)]
        fn $function(vm: &mut Vm, object: Value) -> Result<Value> {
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
