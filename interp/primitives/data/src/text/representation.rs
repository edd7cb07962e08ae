//! Converting between unibyte and multibyte strings.

use super::of_chars;
use lisp_text::encoding::{self, Encoded};
use lisp_vm::{LispString, Result, Vm, primitive};

#[primitive("string-bytes", reads)]
fn string_bytes(string: LispString) -> usize {
    string.bytes().len()
}

#[primitive("string-to-multibyte", reads)]
pub fn string_to_multibyte(vm: &mut Vm, string: LispString) -> LispString {
    if string.is_multibyte() { string } else { of_chars(vm, string.multibyte_chars(), true) }
}

#[primitive("string-make-multibyte", reads)]
fn string_make_multibyte(vm: &mut Vm, string: LispString) -> LispString {
    if string.bytes().is_ascii() { string } else { string_to_multibyte(vm, string) }
}

#[primitive("string-make-unibyte", reads)]
pub(super) fn string_make_unibyte(vm: &mut Vm, string: LispString) -> LispString {
    if string.is_multibyte() { of_chars(vm, string.chars(), false) } else { string }
}

/// The index of the first character that is neither ASCII nor a raw byte.
pub(super) fn first_non_byte(string: LispString) -> Option<usize> {
    string.multibyte_chars().position(|char| char >= 0x80 && encoding::as_raw_byte(char).is_none())
}

#[primitive("string-to-unibyte", reads)]
fn string_to_unibyte(vm: &mut Vm, string: LispString) -> Result<LispString> {
    match first_non_byte(string) {
        Some(index) => Err(vm.error(format!("Cannot convert character at index {index} to unibyte"))),
        None => Ok(string_make_unibyte(vm, string)),
    }
}

#[primitive("string-as-unibyte", reads)]
fn string_as_unibyte(vm: &mut Vm, string: LispString) -> LispString {
    if !string.is_multibyte() {
        return string;
    }
    let mut bytes = Vec::with_capacity(string.bytes().len());
    for char in string.chars() {
        match encoding::as_raw_byte(char) {
            Some(byte) => bytes.push(byte),
            None => encoding::push_char(&mut bytes, char),
        }
    }
    vm.string_of_bytes(&bytes, false)
}

/// The character that `bytes` start with, if they start with the proper encoding of one that is no raw byte.
fn well_formed_char(bytes: &[u8]) -> Option<u32> {
    let sequence =
        bytes.get(..encoding::sequence_len(bytes[0])).filter(|_| matches!(bytes[0], 0xC2..=0xF8))?;
    let (char, _) = encoding::first_char(sequence);
    (char <= encoding::MAX_CHAR && *Encoded::new(char) == *sequence).then_some(char)
}

#[primitive("string-as-multibyte", reads)]
fn string_as_multibyte(vm: &mut Vm, string: LispString) -> LispString {
    if string.is_multibyte() {
        return string;
    }
    let mut rest = string.bytes();
    let chars = std::iter::from_fn(move || {
        let &lead = rest.first()?;
        let char = well_formed_char(rest);
        rest = &rest[char.map_or(1, encoding::char_len)..];
        char.or(Some(encoding::byte_to_char(lead)))
    });
    of_chars(vm, chars, true)
}
