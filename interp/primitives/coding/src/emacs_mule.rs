//! The internal encoding of Emacs 20: the number of a charset, and then a code in it.

use crate::Decoded;
use crate::charset::Charset;
use lisp_text::encoding::{self, Chars, byte_to_char};
use lisp_vm::*;

pub(crate) fn number_of(vm: &mut Vm, charset: Charset) -> Option<u8> {
    charset.plist().plist_get(sym!(vm, ":emacs-mule-id"))?.as_natural()?.try_into().ok()
}

/// The byte that comes before the number of a private charset.
fn prefix(number: u8) -> Option<u8> {
    match number {
        ..0xA0 => None,
        0xA0..0xE0 => Some(0x9A),
        0xE0..0xF0 => Some(0x9B),
        0xF0..0xF5 => Some(0x9C),
        _ => Some(0x9D),
    }
}

fn first_char(vm: &mut Vm, charsets: &[Charset], bytes: &[u8]) -> Option<(Charset, u32, usize)> {
    let skipped = usize::from(matches!(bytes.first()?, 0x9A..=0x9D));
    let number =
        *bytes.get(skipped).filter(|&&number| number > 0x80 && prefix(number).is_some() == (skipped > 0))?;
    let charset = *charsets.iter().find(|&&charset| number_of(vm, charset) == Some(number))?;
    let len = skipped + 1 + charset.dimension();
    let code = bytes.get(skipped + 1..len).filter(|code| code.iter().all(|&byte| byte >= 0xA0))?;
    Some((
        charset,
        charset.decode(vm, code.iter().fold(0, |code, &byte| code << 8 | u32::from(byte & 0x7F)))?,
        len,
    ))
}

pub(crate) fn decode(vm: &mut Vm, charsets: &[Charset], mut bytes: &[u8]) -> Decoded<'static> {
    let mut decoded = Decoded::default();
    while let Some(&byte) = bytes.first() {
        let found = first_char(vm, charsets, bytes);
        if byte.is_ascii() {
            decoded.leave();
        }
        found.into_iter().for_each(|found| decoded.enter(found.0));
        decoded.push(found.map_or(byte_to_char(byte), |found| found.1));
        bytes = &bytes[found.map_or(1, |found| found.2)..];
    }
    decoded
}

/// How many bytes the character with this first byte takes.
pub(crate) fn length(vm: &mut Vm, charsets: &[Charset], first: u8) -> usize {
    match first {
        0x9A | 0x9B => 3,
        0x9C | 0x9D => 4,
        _ => charsets
            .iter()
            .find(|&&charset| number_of(vm, charset) == Some(first))
            .map_or(1, |charset| charset.dimension() + 1 + usize::from(first >= 0xA0)),
    }
}

pub(crate) fn encode(vm: &mut Vm, charsets: &[Charset], chars: Chars) -> Vec<u8> {
    let mut bytes = Vec::new();
    for char in chars {
        if char < 0x80 || encoding::as_raw_byte(char).is_some() {
            bytes.push(char as u8);
            continue;
        }
        match charsets
            .iter()
            .find_map(|&charset| Some((charset.encode(vm, char)?, number_of(vm, charset)?, charset)))
        {
            Some((code, number, charset)) => {
                bytes.extend(prefix(number).into_iter().chain([number]));
                bytes.extend(code.to_be_bytes()[4 - charset.dimension()..].iter().map(|byte| byte | 0x80));
            }
            None => bytes.push(b' '),
        }
    }
    bytes
}
