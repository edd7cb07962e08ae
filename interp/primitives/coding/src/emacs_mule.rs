//! The internal encoding of Emacs 20: the number of a charset, and then a code in it.

use crate::charset::Charset;
use lisp_text::encoding::{self, Chars, byte_to_char, push_char};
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

fn first_char(vm: &mut Vm, charsets: &[Charset], bytes: &[u8]) -> Option<(u32, usize)> {
    let skipped = usize::from(matches!(bytes.first()?, 0x9A..=0x9D));
    let number =
        *bytes.get(skipped).filter(|&&number| number > 0x80 && prefix(number).is_some() == (skipped > 0))?;
    let charset = *charsets.iter().find(|&&charset| number_of(vm, charset) == Some(number))?;
    let len = skipped + 1 + charset.dimension();
    let code = bytes.get(skipped + 1..len).filter(|code| code.iter().all(|&byte| byte >= 0xA0))?;
    Some((charset.decode(vm, code.iter().fold(0, |code, &byte| code << 8 | u32::from(byte & 0x7F)))?, len))
}

pub(crate) fn decode(vm: &mut Vm, charsets: &[Charset], mut bytes: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(bytes.len());
    while let Some(&byte) = bytes.first() {
        let (char, len) = first_char(vm, charsets, bytes).unwrap_or((byte_to_char(byte), 1));
        push_char(&mut text, char);
        bytes = &bytes[len..];
    }
    text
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
