//! The internal encoding of Emacs 20: the number of a charset, and then a code in it.

use crate::Decoded;
use crate::charset::Charset;
use crate::composition::{self, Components, MOST_COMPOSED};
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

/// The byte that opens a composition.
const COMPOSE: u8 = 0x80;

/// Takes one character off `bytes`.
fn take_char(vm: &mut Vm, charsets: &[Charset], bytes: &mut &[u8]) -> Option<u32> {
    let (char, len) = match *bytes.first()? {
        ascii @ ..0x80 => (ascii.into(), 1),
        _ => first_char(vm, charsets, bytes).map(|(_, char, len)| (char, len))?,
    };
    *bytes = &bytes[len..];
    Some(char)
}

/// The same in a composition of Emacs 20, where a first byte is 32 higher, and ASCII takes two bytes.
fn take_old_char(vm: &mut Vm, charsets: &[Charset], bytes: &mut &[u8]) -> Option<u32> {
    let (char, len) = match **bytes {
        [0xA0, high @ 0x80..=0xFF, ..] => (u32::from(high - 0x80), 2),
        [first @ 0xA1..=0xFF, ref rest @ ..] => {
            let usual = [&[first - 0x20], &rest[..rest.len().min(3)]].concat();
            first_char(vm, charsets, &usual).map(|(_, char, len)| (char, len))?
        }
        _ => return None,
    };
    *bytes = &bytes[len..];
    Some(char)
}

/// The characters of a composition, what they show as, and the bytes that follow.
type Composition<'a> = (Vec<u32>, Components, &'a [u8]);

/// Emacs 20 has no header, and its composition goes on as long as its kind of characters do.
fn old_composition<'a>(
    vm: &mut Vm,
    charsets: &[Charset],
    mut bytes: &'a [u8],
    has_rules: bool,
) -> Option<Composition<'a>> {
    let (mut chars, mut components) = (vec![take_old_char(vm, charsets, &mut bytes)?], Components::default());
    if has_rules {
        components.push_char(chars[0]);
    }
    while chars.len() < MOST_COMPOSED {
        let (rule, mut rest) = match *bytes {
            _ if !has_rules => (None, bytes),
            [number @ 0xA0..0xF1, ref rest @ ..] => (Some(composition::old_rule(number - 0xA0)), rest),
            _ => break,
        };
        let Some(char) = take_old_char(vm, charsets, &mut rest) else { break };
        if let Some(rule) = rule {
            components.push_rule(rule);
            components.push_char(char);
        }
        chars.push(char);
        bytes = rest;
    }
    Some((chars, components, bytes))
}

/// Since Emacs 21 a header gives the method, the size of itself and the components, and the number of characters.
fn composition<'a>(vm: &mut Vm, charsets: &[Charset], bytes: &'a [u8]) -> Option<Composition<'a>> {
    let (has_rules, size, count) = match *bytes {
        [COMPOSE, 0xA0..0xC0, ..] => return old_composition(vm, charsets, &bytes[1..], false),
        [COMPOSE, 0xFF, ..] => return old_composition(vm, charsets, &bytes[2..], true),
        [COMPOSE, 0xF2, 0xA4, count @ 0xA1..0xB0, ..] => (false, 4, count - 0xA0),
        [COMPOSE, method @ (0xF4 | 0xF5), size @ 0xA5..=0xFF, count @ 0xA1..0xB0, ..] => {
            (method == 0xF5, usize::from(size - 0xA0), count - 0xA0)
        }
        _ => return None,
    };
    let (mut shown, mut rest, mut components) = (bytes.get(4..size)?, &bytes[size..], Components::default());
    while !shown.is_empty() {
        components.push_char(take_char(vm, charsets, &mut shown)?);
        if has_rules && !shown.is_empty() {
            let [old @ 0x20..0x71, new @ 0x20..0x71, _, ..] = *shown else { return None };
            components.push_rule(composition::rule(old - 0x20, new - 0x20));
            shown = &shown[2..];
        }
    }
    let chars = (0..count).map(|_| take_char(vm, charsets, &mut rest)).collect::<Option<_>>()?;
    Some((chars, components, rest))
}

pub(crate) fn decode(vm: &mut Vm, charsets: &[Charset], mut bytes: &[u8]) -> Decoded<'static> {
    let mut decoded = Decoded::default();
    while let Some(&byte) = bytes.first() {
        if let Some((chars, components, rest)) = composition(vm, charsets, bytes) {
            decoded.push_composition(&chars, components);
            bytes = rest;
            continue;
        }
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
