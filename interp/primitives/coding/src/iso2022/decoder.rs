//! Reading ISO 2022.

use super::composing::Composing;
use super::*;
use crate::{Decoded, composition};
use lisp_text::encoding::byte_to_char;

struct Decoder {
    profile: Profile,
    registers: [Option<Charset>; 4],
    /// Which registers were last given a charset that may not be used. The sequence that resets one stays in the text.
    are_spoiled: [bool; 4],
    /// The register for bytes below 128, and its charset. As in Emacs, that stays when a shifted register is reloaded.
    left: usize,
    left_charset: Option<Charset>,
    composition: Option<Composing>,
    decoded: Decoded<'static>,
    chars: crate::memo::Decodings,
    /// The last two designations, each under its bytes. A text mostly goes back and forth between two charsets.
    designations: [Option<(u32, Designation)>; 2],
}

/// How many bytes were taken, or why none were.
type Step = std::result::Result<usize, Fault>;

enum Fault {
    Invalid,
    Cut,
}

impl Decoder {
    fn copy(&mut self, bytes: &[u8]) -> usize {
        self.abandon_composition();
        bytes.iter().for_each(|&byte| self.decoded.push(byte_to_char(byte)));
        bytes.len()
    }

    /// Copies the printable ASCII and the line ends that `bytes` starts with, if they stand for themselves.
    fn copy_ascii(&mut self, bytes: &[u8]) -> usize {
        let is_ascii = |charset: Option<Charset>| charset.is_some_and(Charset::is_ascii);
        if self.composition.is_some() || !is_ascii(self.left_charset) || !is_ascii(self.profile.ascii) {
            return 0;
        }
        let is_plain = |byte: &u8| (b' '..=b'~').contains(byte) | (*byte == b'\t') | (*byte == b'\n');
        // A whole row is tested by vector instructions.
        let is_plain_row = |row: &&[u8; 16]| row.iter().fold(true, |all, byte| all & is_plain(byte));
        let in_rows = 16 * bytes.as_chunks().0.iter().take_while(is_plain_row).count();
        let len = in_rows + bytes[in_rows..].iter().take_while(|byte| is_plain(byte)).count();
        self.decoded.text.to_mut().extend_from_slice(&bytes[..len]);
        len
    }

    /// Reads the characters of two bytes that `bytes` starts with, for as long as nothing else needs to be looked at.
    fn copy_pairs(&mut self, vm: &mut Vm, bytes: &[u8]) -> usize {
        let (charset, high_bit) = match bytes[0] {
            0x21..=0x7E => (self.left_charset, 0),
            0xA1..=0xFE if !self.profile.has(SEVEN_BITS) => (self.registers[1], 0x80),
            _ => return 0,
        };
        let Some(charset) = charset.filter(|charset| charset.dimension() == 2 && self.composition.is_none())
        else {
            return 0;
        };
        self.decoded.enter(charset);
        let mut len = 0;
        while let [first, second, ..] = bytes[len..]
            && let [first @ 0x21..=0x7E, second @ 0x21..=0x7E] = [first ^ high_bit, second ^ high_bit]
            && let Some(char) = self.chars.decode(vm, charset, u16::from_be_bytes([first, second]).into())
        {
            self.decoded.push(char);
            len += 2;
        }
        len
    }

    /// Reads a character of a charset, after `shift` bytes that selected that.
    fn character(&mut self, vm: &mut Vm, charset: Option<Charset>, bytes: &[u8], shift: usize) -> Step {
        let charset = charset.ok_or(Fault::Invalid)?;
        let first = *bytes.get(shift).ok_or(Fault::Cut)?;
        if shift > 0 && (first & 0x7F < 0x20 || !self.profile.has(SEVEN_BITS) && first < 0x80) {
            return Err(Fault::Invalid);
        }
        if self.composition.is_none() {
            self.decoded.enter(charset);
        }
        let code = bytes.get(shift..shift + charset.dimension()).ok_or(Fault::Cut)?;
        if code[1..].iter().any(|byte| byte & 0x7F < 0x20 || (byte ^ first) >= 0x80) {
            return Err(Fault::Invalid);
        }
        match self.chars.decode(
            vm,
            charset,
            code.iter().fold(0, |code, &byte| code << 8 | u32::from(byte & 0x7F)),
        ) {
            Some(char) => match &mut self.composition {
                Some(composition) if !composition.is_full() => composition.push_char(char),
                _ => {
                    self.abandon_composition();
                    self.decoded.push(char)
                }
            },
            None => drop(self.copy(&bytes[..shift + code.len()])),
        }
        Ok(shift + code.len())
    }

    fn abandon_composition(&mut self) {
        self.composition.take().into_iter().for_each(|composition| composition.abandon(&mut self.decoded));
    }

    fn rule(&mut self, bytes: &[u8]) -> Step {
        let (rule, len) = match *bytes {
            [number @ 32..113, ..] => (composition::old_rule(number - 32), 1),
            [old @ 113..125, new @ 32..44, ..] => (composition::rule(old - 113, new - 32), 2),
            [113..=0xFF] => return Err(Fault::Cut),
            _ => return Err(Fault::Invalid),
        };
        self.composition.iter_mut().for_each(|composition| composition.push_rule(rule, &bytes[..len]));
        Ok(len)
    }

    fn single_shift(&mut self, vm: &mut Vm, register: usize, bytes: &[u8], shift: usize) -> Step {
        self.character(vm, self.registers[register].filter(|_| self.profile.has(SINGLE_SHIFT)), bytes, shift)
    }

    fn lock(&mut self, register: usize, len: usize) -> Step {
        if !self.profile.has(LOCKING_SHIFT) || register > 0 && self.registers[register].is_none() {
            return Err(Fault::Invalid);
        }
        (self.left, self.left_charset) = (register, self.registers[register]);
        Ok(len)
    }

    /// The designation that `bytes` start with. It has the charset that is meant, if that may be used.
    fn designation(&mut self, vm: &mut Vm, bytes: &[u8]) -> Option<Designation> {
        let start = u32::from_le_bytes(bytes.first_chunk().copied().unwrap_or_default());
        let key = |found: &Designation| start & ((1 << (8 * found.len)) - 1);
        if let Some((_, known)) = self.designations.iter().flatten().find(|(own, known)| *own == key(known)) {
            return Some(*known);
        }
        let mut found = designation(vm, bytes)?;
        let charset = found.charset.filter(|&charset| self.profile.register_for(charset).is_some());
        let disguise = self.profile.disguises.iter().flatten().find(|pair| Some(pair.1) == charset);
        found.charset = disguise.map(|pair| pair.0).or(charset);
        self.designations = [(start != 0).then(|| (key(&found), found)), self.designations[0]];
        Some(found)
    }

    fn designate(&mut self, Designation { register, charset: real, len }: Designation) -> Step {
        self.registers[register] = real;
        if register == 0 {
            self.left_charset = self.registers[self.left];
        }
        let was_spoiled = std::mem::replace(&mut self.are_spoiled[register], real.is_none());
        if real.is_none() || was_spoiled && real == self.profile.ascii {
            Err(Fault::Invalid)
        } else {
            Ok(1 + len)
        }
    }

    fn direction(&self, bytes: &[u8], start: usize) -> Step {
        match bytes[start..] {
            _ if !self.profile.has(DIRECTION) => Err(Fault::Invalid),
            [b']', ..] => Ok(start + 1),
            [b'0'..=b'2', b']', ..] => Ok(start + 2),
            _ => Err(Fault::Invalid),
        }
    }

    fn escape(&mut self, vm: &mut Vm, bytes: &[u8]) -> Step {
        match bytes[1..] {
            [b'&', b'@'..=b'~', ESCAPE, ..] => Ok(3),
            [last @ (b'n' | b'o'), ..] => self.lock(2 + usize::from(last - b'n'), 2),
            [last @ (b'N' | b'O'), ..] => self.single_shift(vm, 2 + usize::from(last - b'N'), bytes, 2),
            [last @ (b'0' | b'2'..=b'4'), ..] if self.profile.has(COMPOSITION) => {
                self.decoded.leave();
                if last != b'0' || !self.composition.as_mut().is_some_and(Composing::end_stand_ins) {
                    self.abandon_composition();
                    self.composition = Some(Composing::new(last));
                }
                Ok(2)
            }
            [b'1', ..] => {
                self.composition.take_if(|open| open.may_end()).ok_or(Fault::Invalid)?.end(&mut self.decoded);
                Ok(2)
            }
            [b'[', ..] => self.direction(bytes, 2),
            // The segments of compound text are left to its `:post-read-conversion`.
            [b'%', b'/', b'0'..=b'4', high @ 0x80..=0xFF, low @ 0x80..=0xFF, ..] => Ok(self.copy(
                &bytes[..bytes.len().min(6 + 128 * usize::from(high - 0x80) + usize::from(low - 0x80))],
            )),
            [b'%', b'G', ..] => {
                Ok(self
                    .copy(&bytes[..memchr::memmem::find(bytes, b"\x1B%@").map_or(bytes.len(), |at| at + 3)]))
            }
            _ if !self.profile.has(DESIGNATION) => Err(Fault::Invalid),
            [] | [b'&' | b'%' | b'$' | b'('..=b'/'] | [b'$', b'('..=b'/'] => Err(Fault::Cut),
            _ => self
                .designation(vm, &bytes[1..])
                .ok_or(Fault::Invalid)
                .and_then(|found| self.designate(found)),
        }
    }

    fn step(&mut self, vm: &mut Vm, bytes: &[u8]) -> Step {
        if let len @ 1.. = self.copy_ascii(bytes) {
            return Ok(len);
        } else if let len @ 1.. = self.copy_pairs(vm, bytes) {
            return Ok(len);
        }
        let (left, right) = (self.left_charset, self.registers[1].filter(|_| !self.profile.has(SEVEN_BITS)));
        match bytes[0] {
            ESCAPE => self.escape(vm, bytes),
            _ if self.composition.as_ref().is_some_and(|open| open.wants_rule) => self.rule(bytes),
            SHIFT_OUT => self.lock(1, 1),
            SHIFT_IN => self.lock(0, 1),
            0x19 if self.profile.has(SEVEN_BITS) => self.single_shift(vm, 2, bytes, 1),
            shift @ (0x8E | 0x8F) => self.single_shift(vm, 2 + usize::from(shift - 0x8E), bytes, 1),
            0x9B => self.direction(bytes, 1),
            0x19 | 0x80..0xA0 => Err(Fault::Invalid),
            ..0x20 => Ok(self.copy(&bytes[..1])),
            0x20 | 0x7F => {
                self.character(vm, left.filter(|charset| charset.has_96()).or(self.profile.ascii), bytes, 0)
            }
            0xA0 | 0xFF => self.character(vm, right.filter(|charset| charset.has_96()), bytes, 0),
            0x21..=0x7E => self.character(vm, left.or(self.profile.ascii), bytes, 0),
            _ => self.character(vm, right, bytes, 0),
        }
    }
}

pub(crate) fn decode(vm: &mut Vm, coding: Coding, mut bytes: &[u8]) -> Decoded<'static> {
    let profile = Profile::of(vm, coding);
    let mut decoder = Decoder {
        registers: profile.initial,
        left_charset: profile.initial[0],
        profile,
        are_spoiled: [false; 4],
        left: 0,
        composition: None,
        decoded: Decoded::plain(Vec::with_capacity(bytes.len())),
        chars: crate::memo::Memo::for_text(bytes),
        designations: [None; 2],
    };
    while !bytes.is_empty() {
        let len = match decoder.step(vm, bytes) {
            Ok(len) => len,
            Err(Fault::Cut) => {
                decoder.abandon_composition();
                decoder.decoded.push_cut(bytes);
                break;
            }
            // Going back to ASCII keeps one bad byte from spoiling the rest.
            Err(Fault::Invalid) => {
                (decoder.left, decoder.registers[0], decoder.are_spoiled[0]) =
                    (0, decoder.profile.ascii, false);
                decoder.left_charset = decoder.profile.ascii;
                decoder.copy(&bytes[..1])
            }
        };
        bytes = &bytes[len..];
    }
    decoder.abandon_composition();
    decoder.decoded
}
