//! Converting between unibyte and multibyte strings.

use super::of_chars;
use lisp_text::encoding::{self, Encoded};
use lisp_vm::*;

#[primitive("string-bytes", reads)]
fn string_bytes(string: LispString) -> usize {
    string.size()
}

#[primitive("string-to-multibyte", reads)]
pub fn string_to_multibyte(vm: &Leaf, string: LispString) -> LispString {
    if string.is_multibyte() {
        string
    } else {
        vm.string_of_bytes(&encoding::bytes_to_text(string.bytes(vm)), true)
    }
}

#[primitive("string-make-multibyte", reads)]
fn string_make_multibyte(vm: &Leaf, string: LispString) -> LispString {
    if string.is_ascii() { string } else { string_to_multibyte(vm, string) }
}

#[primitive("string-make-unibyte", reads)]
pub fn string_make_unibyte(vm: &Leaf, string: LispString) -> LispString {
    if string.is_multibyte() { of_chars(vm, string.chars(vm), false) } else { string }
}

/// The index of the first character that is neither ASCII nor a raw byte.
pub(super) fn first_non_byte(vm: &Leaf, string: LispString) -> Option<usize> {
    string.multibyte_chars(vm).position(|char| char >= 0x80 && encoding::as_raw_byte(char).is_none())
}

#[primitive("string-to-unibyte", reads)]
fn string_to_unibyte(vm: &Leaf, string: LispString) -> Result<LispString> {
    match first_non_byte(vm, string) {
        Some(index) => Err(vm.error(format!("Cannot convert character at index {index} to unibyte"))),
        None => Ok(string_make_unibyte(vm, string)),
    }
}

#[primitive("string-as-unibyte", reads)]
pub fn string_as_unibyte(vm: &Leaf, string: LispString) -> LispString {
    if !string.is_multibyte() {
        return string;
    }
    vm.string_of_bytes(&encoding::encode_utf8(string.bytes(vm)), false)
}

/// The character that `bytes` start with, if they start with the proper encoding of one that is no raw byte.
fn well_formed_char(bytes: &[u8]) -> Option<u32> {
    let sequence =
        bytes.get(..encoding::sequence_len(bytes[0])).filter(|_| matches!(bytes[0], 0xC2..=0xF8))?;
    let (char, _) = encoding::first_char(sequence);
    (char <= encoding::MAX_CHAR && *Encoded::new(char) == *sequence).then_some(char)
}

#[primitive("string-as-multibyte", reads)]
pub fn string_as_multibyte(vm: &Leaf, string: LispString) -> LispString {
    if string.is_multibyte() {
        return string;
    }
    let mut rest = string.bytes(vm);
    if str::from_utf8(rest).is_ok() {
        return vm.string_of_bytes(rest, true);
    }
    let chars = std::iter::from_fn(move || {
        let &lead = rest.first()?;
        let char = well_formed_char(rest);
        rest = &rest[char.map_or(1, encoding::char_len)..];
        char.or(Some(encoding::byte_to_char(lead)))
    });
    of_chars(vm, chars, true)
}
