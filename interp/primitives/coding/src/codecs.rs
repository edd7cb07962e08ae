//! Between bytes and characters, for each type of coding system. Line ends are not their concern.

use crate::charset::{Charset, first_encoding};
use crate::charset_map::needing_maps;
use crate::memo::{Decodings, Memo};
use crate::{Coding, Decoded, ccl, emacs_mule, iso2022, shift_jis};
use lisp_text::encoding::{self, Chars, byte_to_char, push_char};
use lisp_text::source_file::decode_utf8;
use lisp_vm::*;
use std::borrow::Cow;

pub(crate) const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

fn code_of(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |code, &byte| code << 8 | u32::from(byte))
}

/// The charset and the character that `bytes` start with, and their length.
fn first_char(
    vm: &mut Vm,
    kind: &str,
    charsets: &[Charset],
    bytes: &[u8],
    chars: &mut Decodings,
) -> Option<(Charset, u32, usize)> {
    let mut decode =
        |(charset, code, len): (Charset, u32, usize)| Some((charset, chars.decode(vm, charset, code)?, len));
    match (kind, bytes) {
        ("shift-jis", _) => decode(shift_jis::first_code(charsets, bytes)?),
        ("big5", [0x80..=0xFF, 0x7F..=0xA0, ..]) => None,
        _ => charsets.iter().find_map(|&charset| {
            decode((charset, code_of(bytes.get(..charset.dimension())?), charset.dimension()))
        }),
    }
}

/// Whether `bytes` are only the start of a character.
fn is_cut(kind: &str, charsets: &[Charset], bytes: &[u8]) -> bool {
    let starts = |charset: &Charset| {
        let (low, count) = charset.bytes(charset.dimension() - 1);
        (low..low + count).contains(&bytes[0].into())
    };
    match kind {
        "shift-jis" => matches!(bytes, [0x81..=0x9F | 0xE0..=0xEF]),
        _ => charsets.iter().any(|charset| bytes.len() < charset.dimension() && starts(charset)),
    }
}

fn decode_utf16(bytes: &[u8], is_little: bool, has_mark: bool) -> Cow<'static, [u8]> {
    let unit = |&pair: &[u8; 2]| if is_little { u16::from_le_bytes(pair) } else { u16::from_be_bytes(pair) };
    let ((units, odd), mut text, mut pending) = (bytes.as_chunks(), Vec::new(), None::<&[u8; 2]>);
    for pair in &units[usize::from(has_mark && units.first().map(unit) == Some(0xFEFF))..] {
        let code = u32::from(unit(pair));
        match pending.take() {
            Some(high) if code & 0xFC00 == 0xDC00 => {
                push_char(&mut text, 0x10000 + (u32::from(unit(high) & 0x3FF) << 10 | code & 0x3FF));
                continue;
            }
            Some(high) => high.iter().for_each(|&byte| push_char(&mut text, byte.into())),
            None => {}
        }
        if code & 0xFC00 == 0xD800 { pending = Some(pair) } else { push_char(&mut text, code) }
    }
    odd.iter().for_each(|&byte| push_char(&mut text, byte_to_char(byte)));
    text.into()
}

/// What is not valid becomes raw bytes.
pub(crate) fn decode<'a>(vm: &mut Vm, coding: Coding, bytes: &'a [u8]) -> Result<Decoded<'a>> {
    needing_maps(vm, |vm| decode_by_type(vm, coding, bytes))
}

fn decode_by_type<'a>(vm: &mut Vm, coding: Coding, mut bytes: &'a [u8]) -> Result<Decoded<'a>> {
    let (kind, mark) = (coding.kind(vm), coding.specific(0));
    Ok(Decoded::plain(match kind {
        "utf-8" => decode_utf8(bytes.strip_prefix(UTF8_MARK).filter(|_| mark.is_non_nil()).unwrap_or(bytes)),
        "utf-16" => decode_utf16(bytes, coding.specific(1) == sym!(vm, "little"), mark == T),
        "iso-2022" => return Ok(iso2022::decode(vm, coding, bytes)),
        "ccl" => {
            let input: Vec<u32> = bytes.iter().map(|&byte| byte.into()).collect();
            ccl::text_of(&ccl::convert(vm, coding.specific(0), &input)?).into()
        }
        "raw-text" | "undecided" if bytes.is_ascii() => bytes.into(),
        "emacs-mule" => {
            let charsets = coding.charsets(vm);
            return Ok(emacs_mule::decode(vm, &charsets, bytes));
        }
        "raw-text" | "undecided" => encoding::bytes_to_text(bytes).into(),
        "charset" | "big5" | "shift-jis" => {
            let (mut charsets, mut decoded) = (coding.charsets(vm), Decoded::default());
            if kind == "charset" {
                charsets.sort_by_key(|charset| charset.dimension());
            }
            let keeps_ascii = kind != "charset"
                && coding.is_ascii_compatible(vm)
                && charsets.first().is_some_and(|first| first.is_ascii());
            let mut chars = Memo::for_text(bytes);
            while let Some(&byte) = bytes.first() {
                if keeps_ascii && byte.is_ascii() {
                    decoded.text.to_mut().extend_from_slice(encoding::split_off_ascii(&mut bytes));
                    continue;
                }
                let found = first_char(vm, kind, &charsets, bytes, &mut chars);
                if found.is_none() && is_cut(kind, &charsets, bytes) {
                    decoded.push_cut(bytes);
                    break;
                }
                found.into_iter().for_each(|found| decoded.enter(found.0));
                decoded.push(found.map_or(byte_to_char(byte), |found| found.1));
                bytes = &bytes[found.map_or(1, |found| found.2)..];
            }
            return Ok(decoded);
        }
        _ => bail!(vm, "Coding systems of type ‘{kind}’ are not supported"),
    }))
}

/// What an encoder heeds besides the text.
#[derive(Clone, Copy, Default)]
pub(crate) struct Manner<'a> {
    /// May name, for each character beyond ASCII, the charset to try first.
    pub preferred: &'a [Option<Charset>],
    /// Whether ISO 2022 stays in its last state, instead of going back to the first.
    pub is_open_ended: bool,
}

/// The bytes for multibyte text.
pub(crate) fn encode(vm: &mut Vm, coding: Coding, text: &[u8], manner: Manner) -> Result<Vec<u8>> {
    needing_maps(vm, |vm| encode_by_type(vm, coding, text, manner))
}

fn encode_by_type(vm: &mut Vm, coding: Coding, text: &[u8], manner: Manner) -> Result<Vec<u8>> {
    let (kind, has_mark, chars) =
        (coding.kind(vm), coding.specific(0).is_non_nil(), Chars { rest: text, multibyte: true });
    let mut bytes = Vec::new();
    match kind {
        "utf-8" | "raw-text" | "undecided" => {
            bytes = encoding::encode_utf8(text);
            if kind == "utf-8" && has_mark {
                bytes.splice(..0, UTF8_MARK.iter().copied());
            }
        }
        "utf-16" => {
            let to_bytes =
                if coding.specific(1) == sym!(vm, "little") { u16::to_le_bytes } else { u16::to_be_bytes };
            for code in has_mark.then_some(0xFEFF).into_iter().chain(chars) {
                match char::from_u32(code) {
                    Some(char) => {
                        bytes.extend(char.encode_utf16(&mut [0; 2]).iter().copied().flat_map(to_bytes))
                    }
                    None => bytes.extend(to_bytes(u16::try_from(code).unwrap_or(0x20))),
                }
            }
        }
        "iso-2022" => return Ok(iso2022::encode(vm, coding, chars, manner)),
        "ccl" => bytes.extend(
            ccl::convert(vm, coding.specific(1), &chars.collect::<Vec<_>>())?.iter().map(|&byte| byte as u8),
        ),
        _ if text.is_ascii() && coding.is_ascii_compatible(vm) => bytes.extend_from_slice(text),
        "emacs-mule" => {
            let charsets = coding.charsets(vm);
            return Ok(emacs_mule::encode(vm, &charsets, chars));
        }
        "charset" | "big5" | "shift-jis" => {
            let (charsets, default) =
                (coding.charsets(vm), coding.property(vm, ":default-char").as_char().unwrap_or(0x20));
            let (keeps_ascii, mut codes) = (coding.is_ascii_compatible(vm), Memo::for_text(text));
            for char in chars {
                if char < 0x80 && keeps_ascii || encoding::as_raw_byte(char).is_some() {
                    bytes.push(char as u8);
                    continue;
                }
                match codes.get(char, || first_encoding(vm, &charsets, char)) {
                    Some((place, code)) if kind == "shift-jis" => {
                        shift_jis::push_code(&mut bytes, place, code)
                    }
                    Some((place, code)) => {
                        bytes.extend(&code.to_be_bytes()[4 - charsets[place].dimension()..])
                    }
                    None => bytes.push(default as u8),
                }
            }
        }
        _ => bail!(vm, "Coding systems of type ‘{kind}’ are not supported"),
    }
    Ok(bytes)
}
