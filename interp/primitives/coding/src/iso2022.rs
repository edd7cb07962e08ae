//! ISO 2022: four registers that hold charsets, which escape sequences load and shifts select.

use crate::Coding;
use crate::charset::{self, Charset};
use lisp_text::encoding::{self, Chars, byte_to_char, push_char};
use lisp_vm::*;

const ESCAPE: u8 = 0x1B;
const SHIFT_OUT: u8 = 0x0E;
const SHIFT_IN: u8 = 0x0F;

/// The bits of a definition's flags.
const LONG_FORM: usize = 1;
const RESET_AT_EOL: usize = 2;
const RESET_AT_CONTROL: usize = 4;
const SEVEN_BITS: usize = 8;
const LOCKING_SHIFT: usize = 0x10;
const SINGLE_SHIFT: usize = 0x20;
const DESIGNATION: usize = 0x40;

fn settings(vm: &mut Vm, coding: Coding) -> ([Option<Charset>; 4], usize) {
    let initial = std::array::from_fn(|register| {
        charset::find(vm, coding.specific(0).as_vector()?.slots().iter().nth(register)?)
    });
    (initial, coding.specific(3).as_natural().unwrap_or(0))
}

/// The register and charset of the designation that follows an escape, and its length.
fn designation(vm: &mut Vm, bytes: &[u8]) -> Option<(usize, Charset, usize)> {
    let (dimension, kind, last, len) = match *bytes {
        [b'$', last @ b'@'..=b'B', ..] => (2, b'(', last, 2),
        [b'$', kind @ b'('..=b'/', last, ..] => (2, kind, last, 3),
        [kind @ b'('..=b'/', last, ..] => (1, kind, last, 2),
        _ => return None,
    };
    Some((
        usize::from(kind - b'(') % 4,
        charset::with_final(vm, dimension, kind >= b',', Value::fixnum(last.into()))?,
        len,
    ))
}

pub(crate) fn decode(vm: &mut Vm, coding: Coding, mut bytes: &[u8]) -> Vec<u8> {
    let ((mut registers, flags), mut left, mut text) = (settings(vm, coding), 0, Vec::new());
    while let Some((&byte, rest)) = bytes.split_first() {
        let (register, skipped) = match (byte, rest) {
            (ESCAPE, [shift @ (b'N' | b'O'), ..]) if flags & SINGLE_SHIFT != 0 => {
                (Some(2 + usize::from(shift - b'N')), 2)
            }
            (0x8E | 0x8F, _) if flags & SINGLE_SHIFT != 0 => (Some(2 + usize::from(byte - 0x8E)), 1),
            (SHIFT_OUT | SHIFT_IN, _) if flags & LOCKING_SHIFT != 0 => {
                (left, bytes) = (usize::from(byte == SHIFT_OUT), rest);
                continue;
            }
            (ESCAPE, _) if flags & DESIGNATION != 0 => match designation(vm, rest) {
                Some((register, charset, len)) => {
                    (registers[register], bytes) = (Some(charset), &rest[len..]);
                    continue;
                }
                None => (None, 0),
            },
            (0x20..0x80, _) => (Some(left), 0),
            (0xA0.., _) if flags & SEVEN_BITS == 0 => (Some(1), 0),
            _ => (None, 0),
        };
        let decoded = register.and_then(|register| registers[register]).and_then(|charset| {
            let code = bytes
                .get(skipped..skipped + charset.dimension())
                .filter(|code| code.iter().all(|other| other & 0x80 == code[0] & 0x80))?;
            Some((
                charset.decode(vm, code.iter().fold(0, |code, &byte| code << 8 | u32::from(byte & 0x7F)))?,
                skipped + code.len(),
            ))
        });
        let (char, len) = decoded.unwrap_or((byte_to_char(byte), 1));
        push_char(&mut text, char);
        bytes = &bytes[len..];
    }
    text
}

struct Encoder {
    bytes: Vec<u8>,
    registers: [Option<Charset>; 4],
    is_shifted: bool,
    flags: usize,
}

impl Encoder {
    fn designate(&mut self, register: usize, charset: Charset) {
        if self.registers[register].replace(charset) != Some(charset) {
            let (last, is_96) =
                (charset.iso_final().as_natural().unwrap_or(0) as u8, charset.bytes(0).1 == 96);
            let is_short = charset.dimension() > 1
                && register == 0
                && !is_96
                && (b'@'..=b'B').contains(&last)
                && self.flags & LONG_FORM == 0;
            let kind = (!is_short).then_some(if is_96 { b',' } else { b'(' } + register as u8);
            self.bytes.extend(
                [Some(ESCAPE), (charset.dimension() > 1).then_some(b'$'), kind, Some(last)]
                    .into_iter()
                    .flatten(),
            );
        }
    }

    fn shift(&mut self, out: bool) {
        if std::mem::replace(&mut self.is_shifted, out) != out {
            self.bytes.push(if out { SHIFT_OUT } else { SHIFT_IN });
        }
    }

    fn reset(&mut self, initial: [Option<Charset>; 4]) {
        self.shift(false);
        (0..4)
            .filter_map(|register| Some((register, initial[register]?)))
            .for_each(|(register, charset)| self.designate(register, charset));
    }
}

/// `preferred` may name, for each character beyond ASCII, the charset to try first.
pub(crate) fn encode(vm: &mut Vm, coding: Coding, chars: Chars, preferred: &[Option<Charset>]) -> Vec<u8> {
    let mut preferred = preferred.iter().copied();
    let ((initial, flags), charsets) = (settings(vm, coding), coding.charsets(vm));
    let mut out = Encoder { bytes: Vec::new(), registers: initial, is_shifted: false, flags };
    for char in chars {
        let first = if char < 0x80 {
            None
        } else {
            preferred.next().flatten().filter(|first| charsets.contains(first))
        };
        if char < 0x20 || char == 0x7F || encoding::as_raw_byte(char).is_some() {
            if char < 0x80 && flags & if char == 0x0A { RESET_AT_EOL } else { RESET_AT_CONTROL } != 0 {
                out.reset(initial);
            }
            out.bytes.push(char as u8);
            continue;
        }
        let mut find = |char| {
            first.iter().chain(&charsets).find_map(|&charset| Some((charset, charset.encode(vm, char)?)))
        };
        let Some((charset, code)) = find(char).or_else(|| find(0x20)) else { continue };
        let usage = if charset.bytes(0).1 == 96 {
            coding.specific(1).cdr_safe()
        } else {
            coding.specific(1).car_safe()
        };
        let requested = coding
            .specific(2)
            .assq(charset.name())
            .map_or(usage, Cons::cdr)
            .as_natural()
            .filter(|&register| register < 4);
        let register =
            out.registers.iter().position(|&other| other == Some(charset)).or(requested).unwrap_or(0);
        out.designate(register, charset);
        match (register, flags & SEVEN_BITS != 0) {
            (0, _) | (1, true) => out.shift(register == 1),
            (1, false) => {}
            (_, true) => out.bytes.extend([ESCAPE, b'L' + register as u8]),
            (_, false) => out.bytes.push(0x8C + register as u8),
        }
        let high = if register > 0 && flags & SEVEN_BITS == 0 { 0x80 } else { 0 };
        out.bytes.extend(code.to_be_bytes()[4 - charset.dimension()..].iter().map(|byte| byte | high));
    }
    if flags & RESET_AT_EOL != 0 {
        out.reset(initial);
    }
    out.bytes
}
