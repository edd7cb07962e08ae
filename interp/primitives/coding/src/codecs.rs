//! Between bytes and characters, for each type of coding system. Line ends are not their concern.

use crate::charset::Charset;
use crate::{Coding, ccl, emacs_mule, iso2022};
use lisp_text::encoding::{self, Chars, byte_to_char, push_char};
use lisp_text::source_file::decode_utf8;
use lisp_vm::*;
use std::borrow::Cow;

pub(crate) const UTF8_MARK: &[u8] = b"\xEF\xBB\xBF";

fn text_of(chars: impl Iterator<Item = u32>) -> Cow<'static, [u8]> {
    let mut text = Vec::new();
    chars.for_each(|char| push_char(&mut text, char));
    text.into()
}

/// The character that `bytes` start with in one of some charsets, and its length.
fn decode_in(vm: &mut Vm, charsets: &[Charset], bytes: &[u8]) -> Option<(u32, usize)> {
    charsets.iter().find_map(|charset| {
        Some((
            charset.decode(
                vm,
                bytes.get(..charset.dimension())?.iter().fold(0, |code, &byte| code << 8 | u32::from(byte)),
            )?,
            charset.dimension(),
        ))
    })
}

fn decode_big5(vm: &mut Vm, charsets: &[Charset], bytes: &[u8]) -> Option<(u32, usize)> {
    if matches!(bytes, [0x80..=0xFF, 0x7F..=0xA0, ..]) { None } else { decode_in(vm, charsets, bytes) }
}

fn decode_shift_jis(vm: &mut Vm, charsets: &[Charset], bytes: &[u8]) -> Option<(u32, usize)> {
    match *bytes {
        [byte @ ..=0x7F, ..] => Some((byte.into(), 1)),
        [byte @ 0xA1..=0xDF, ..] => Some((charsets.get(1)?.decode(vm, u32::from(byte) - 0x80)?, 1)),
        [lead @ (0x81..=0x9F | 0xE0..=0xEF), trail @ (0x40..=0x7E | 0x80..=0xFC), ..] => {
            let row = 2 * u32::from(lead - if lead < 0xA0 { 0x70 } else { 0xB0 }) - u32::from(trail < 0x9F);
            let cell = trail
                - if trail >= 0x9F {
                    0x7E
                } else if trail >= 0x80 {
                    0x20
                } else {
                    0x1F
                };
            Some((charsets.get(2)?.decode(vm, row << 8 | u32::from(cell))?, 2))
        }
        _ => None,
    }
}

/// The multibyte text for `bytes`. What is not valid becomes raw bytes.
pub(crate) fn decode<'a>(vm: &mut Vm, coding: Coding, mut bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    let (kind, has_mark) = (coding.kind(vm), coding.specific(0).is_non_nil());
    Ok(match kind {
        "utf-8" => decode_utf8(bytes.strip_prefix(UTF8_MARK).filter(|_| has_mark).unwrap_or(bytes)),
        "utf-16" => {
            let mut is_little = coding.specific(1) == sym!(vm, "little");
            if let (true, [first, second, rest @ ..]) = (has_mark, bytes)
                && matches!((first, second), (0xFF, 0xFE) | (0xFE, 0xFF))
            {
                (is_little, bytes) = (*first == 0xFF, rest);
            }
            let (units, odd) = bytes.as_chunks();
            let chars =
                char::decode_utf16(units.iter().map(|&pair| {
                    if is_little { u16::from_le_bytes(pair) } else { u16::from_be_bytes(pair) }
                }));
            text_of(
                chars
                    .map(|char| char.map_or_else(|error| error.unpaired_surrogate().into(), u32::from))
                    .chain(odd.iter().copied().map(byte_to_char)),
            )
        }
        "iso-2022" => iso2022::decode(vm, coding, bytes).into(),
        "ccl" => {
            let input: Vec<u32> = bytes.iter().map(|&byte| byte.into()).collect();
            ccl::text_of(&ccl::convert(vm, coding.specific(0), &input)?).into()
        }
        _ if bytes.is_ascii() && coding.property(vm, ":ascii-compatible-p").is_non_nil() => bytes.into(),
        "emacs-mule" => {
            let charsets = coding.charsets(vm);
            emacs_mule::decode(vm, &charsets, bytes).into()
        }
        "raw-text" | "undecided" => text_of(bytes.iter().copied().map(byte_to_char)),
        "charset" | "big5" | "shift-jis" => {
            let step = match kind {
                "shift-jis" => decode_shift_jis,
                "big5" => decode_big5,
                _ => decode_in,
            };
            let charsets = coding.charsets(vm);
            text_of(std::iter::from_fn(|| {
                let raw = (byte_to_char(*bytes.first()?), 1);
                let (char, len) = step(vm, &charsets, bytes).unwrap_or(raw);
                bytes = &bytes[len..];
                Some(char)
            }))
        }
        _ => bail!(vm, "Coding systems of type ‘{kind}’ are not supported"),
    })
}

/// The bytes for multibyte text.
pub(crate) fn encode(
    vm: &mut Vm,
    coding: Coding,
    text: &[u8],
    preferred: &[Option<Charset>],
) -> Result<Vec<u8>> {
    let (kind, has_mark, chars) =
        (coding.kind(vm), coding.specific(0).is_non_nil(), Chars { rest: text, multibyte: true });
    let mut bytes = Vec::with_capacity(text.len());
    match kind {
        "utf-8" | "raw-text" | "undecided" => {
            bytes.extend(if kind == "utf-8" && has_mark { UTF8_MARK } else { &[] });
            let mut rest = text;
            while let Some(at) = memchr::memchr2(0xC0, 0xC1, rest) {
                bytes.extend_from_slice(&rest[..at]);
                bytes.push(encoding::first_char(&rest[at..]).0 as u8);
                rest = &rest[at + 2..];
            }
            bytes.extend_from_slice(rest);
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
        "iso-2022" => return Ok(iso2022::encode(vm, coding, chars, preferred)),
        "ccl" => bytes.extend(
            ccl::convert(vm, coding.specific(1), &chars.collect::<Vec<_>>())?.iter().map(|&byte| byte as u8),
        ),
        _ if text.is_ascii() && coding.property(vm, ":ascii-compatible-p").is_non_nil() => {
            bytes.extend_from_slice(text)
        }
        "emacs-mule" => {
            let charsets = coding.charsets(vm);
            return Ok(emacs_mule::encode(vm, &charsets, chars));
        }
        "charset" | "big5" | "shift-jis" => {
            let (charsets, default) =
                (coding.charsets(vm), coding.property(vm, ":default-char").as_char().unwrap_or(0x20));
            for char in chars {
                match charsets.iter().enumerate().find_map(|(index, charset)| {
                    Some((index, charset.encode(vm, char)?.to_be_bytes(), charset.dimension()))
                }) {
                    Some((1, [.., byte], _)) if kind == "shift-jis" => bytes.push(byte | 0x80),
                    Some((2, [.., row, cell], _)) if kind == "shift-jis" => {
                        bytes.extend([
                            row.div_ceil(2) + if row < 0x5F { 0x70 } else { 0xB0 },
                            cell.wrapping_add(if row % 2 == 0 {
                                0x7E
                            } else if cell >= 0x60 {
                                0x20
                            } else {
                                0x1F
                            }),
                        ]);
                    }
                    Some((_, code, len)) => bytes.extend(&code[4 - len..]),
                    None => bytes.push(encoding::as_raw_byte(char).unwrap_or(default as u8)),
                }
            }
        }
        _ => bail!(vm, "Coding systems of type ‘{kind}’ are not supported"),
    }
    Ok(bytes)
}
