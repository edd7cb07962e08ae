//! Writing ISO 2022.

use super::*;
use crate::charset::first_encoding;
use crate::codecs::Manner;
use crate::memo::Memo;
use lisp_text::encoding::{self, Chars};

struct Encoder {
    profile: Profile,
    registers: [Option<Charset>; 4],
    /// The register for bytes below 128.
    left: usize,
    bytes: Vec<u8>,
    codes: Memo<u32, Option<(usize, u32)>>,
}

impl Encoder {
    fn designate(&mut self, vm: &mut Vm, register: usize, charset: Charset) {
        if self.registers[register].replace(charset) == Some(charset) {
            return;
        }
        if self.profile.has(REVISION)
            && let Some(revision) =
                charset.plist().plist_get(sym!(vm, ":iso-revision-number")).and_then(Value::as_natural)
        {
            self.bytes.extend([ESCAPE, b'&', b'@'.wrapping_add(revision as u8)]);
        }
        let (last, is_wide) = (charset.iso_final().as_natural().unwrap_or(0) as u8, charset.dimension() > 1);
        let is_short = is_wide
            && register == 0
            && !charset.has_96()
            && (b'@'..=b'B').contains(&last)
            && !self.profile.has(LONG_FORM);
        let kind = (!is_short).then_some(if charset.has_96() { b',' } else { b'(' } + register as u8);
        self.bytes.extend([Some(ESCAPE), is_wide.then_some(b'$'), kind, Some(last)].into_iter().flatten());
    }

    fn lock(&mut self, register: usize) {
        if std::mem::replace(&mut self.left, register) != register {
            self.bytes.extend_from_slice([&[SHIFT_IN][..], &[SHIFT_OUT], b"\x1Bn", b"\x1Bo"][register]);
        }
    }

    fn reset(&mut self, vm: &mut Vm) {
        self.lock(0);
        for (register, charset) in self.profile.initial.into_iter().enumerate() {
            charset.into_iter().for_each(|charset| self.designate(vm, register, charset));
        }
    }

    fn write(&mut self, vm: &mut Vm, charset: Charset, code: u32) {
        let charset = self
            .profile
            .disguises
            .iter()
            .flatten()
            .find(|pair| pair.0 == charset)
            .map_or(charset, |pair| pair.1);
        let loaded =
            [self.left, 0, 1, 2, 3].into_iter().find(|&register| self.registers[register] == Some(charset));
        let (register, is_narrow) = (
            loaded.or_else(|| self.profile.register_for(charset)).unwrap_or(0),
            self.profile.has(SEVEN_BITS),
        );
        self.designate(vm, register, charset);
        let is_high = match register {
            1 if !is_narrow => true,
            2 | 3 if self.profile.has(SINGLE_SHIFT) => {
                if is_narrow {
                    self.bytes.extend([ESCAPE, b'L' + register as u8])
                } else {
                    self.bytes.push(0x8C + register as u8)
                }
                !is_narrow
            }
            _ => {
                self.lock(register);
                false
            }
        };
        self.bytes.extend(
            code.to_be_bytes()[4 - charset.dimension()..]
                .iter()
                .map(|byte| byte & 0x7F | u8::from(is_high) << 7),
        );
    }

    fn find(&mut self, vm: &mut Vm, char: u32, preferred: Option<Charset>) -> Option<(Charset, u32)> {
        if char < 0x80 {
            return Some((self.profile.ascii?, char));
        }
        let preferred = preferred
            .filter(|charset| self.profile.has(DESIGNATION) && self.profile.charsets.contains(charset));
        preferred.and_then(|charset| Some((charset, charset.encode(vm, char)?))).or_else(|| {
            let (place, code) = self.codes.get(char, || first_encoding(vm, &self.profile.charsets, char))?;
            Some((self.profile.charsets[place], code))
        })
    }

    /// Loads each register with the first charset that a line wants there.
    fn prepare_line(&mut self, vm: &mut Vm, chars: Chars) {
        let mut wanted = [None; 4];
        for char in chars.take_while(|&char| char != 0x0A) {
            if let Some((charset, _)) = self.find(vm, char, None)
                && let Some(register) = self.profile.register_for(charset)
            {
                wanted[register].get_or_insert(charset);
            }
        }
        for (register, charset) in wanted.into_iter().enumerate() {
            charset.into_iter().for_each(|charset| self.designate(vm, register, charset));
        }
    }
}

pub(crate) fn encode(vm: &mut Vm, coding: Coding, mut chars: Chars, manner: Manner) -> Vec<u8> {
    let (profile, mut preferred, mut starts_line) =
        (Profile::of(vm, coding), manner.preferred.iter().copied(), true);
    let stand_in = if profile.has(SAFE) {
        b'?'.into()
    } else {
        coding.property(vm, ":default-char").as_char().unwrap_or(0x20)
    };
    let keeps_ascii = coding.is_ascii_compatible(vm) && !profile.has(DESIGNATION | LOCKING_SHIFT);
    let mut out = Encoder {
        registers: profile.initial,
        profile,
        left: 0,
        bytes: Vec::new(),
        codes: Memo::for_text(chars.rest),
    };
    loop {
        if starts_line && out.profile.has(DESIGNATE_AT_BOL) {
            out.prepare_line(vm, chars.clone());
        }
        let Some(char) = chars.next() else { break };
        let first = if char < 0x80 { None } else { preferred.next().flatten() };
        starts_line = char == 0x0A || char == 0x0D && coding.eol() == Some(crate::system::MAC);
        if char < 0x20 || char == 0x7F {
            if out.profile.has(if starts_line { RESET_AT_EOL } else { RESET_AT_CONTROL }) {
                out.reset(vm);
            }
            if starts_line && out.profile.has(FORGET_AT_EOL) {
                out.registers = out.profile.initial;
            }
            out.bytes.push(char as u8);
        } else if char < 0x80 && keeps_ascii || encoding::as_raw_byte(char).is_some() {
            out.bytes.push(char as u8);
        } else if let Some((charset, code)) =
            out.find(vm, char, first).or_else(|| out.find(vm, stand_in, None))
        {
            out.write(vm, charset, code);
        }
    }
    if out.profile.has(RESET_AT_EOL) && !manner.is_open_ended {
        out.reset(vm);
    }
    out.bytes
}
