//! Which of the six categories of ISO 2022 some bytes fit.

use super::shapes::is_latin_extra;
use super::{Verdict, candidate};
use crate::iso2022::{self, ESCAPE, Profile, SHIFT_IN, SHIFT_OUT};
use lisp_vm::*;

const CATEGORIES: [&str; 6] = ["iso-7", "iso-7-tight", "iso-7-else", "iso-8-else", "iso-8-1", "iso-8-2"];

/// Sets of categories, with a bit for each.
const ALL: u8 = 0b11_1111;
const SEVEN_BIT: u8 = 0b00_0111;
const WITHOUT_SHIFTS: u8 = 0b11_0011;
const EIGHT_BIT_ELSE: u8 = 0b00_1000;
const ONE_BYTE: u8 = 0b01_0000;
const TWO_BYTE: u8 = 0b10_0000;

#[derive(Clone, Copy, Default)]
pub(super) struct Verdicts {
    found: u8,
    rejected: u8,
}

impl Verdicts {
    pub fn is_plausible(self) -> bool {
        self.rejected != ALL
    }

    pub fn of(self, category: &str) -> Verdict {
        let bit = CATEGORIES.iter().position(|&other| other == category).map_or(0, |index| 1 << index);
        if self.rejected & bit != 0 {
            Verdict::Rejected
        } else if self.found & bit != 0 {
            Verdict::Found
        } else {
            Verdict::Possible
        }
    }

    /// Of the categories `among`, finds those in `fitting` and rejects the rest.
    fn sort(&mut self, among: u8, fitting: u8) {
        self.found |= among & fitting;
        self.rejected |= among & !fitting;
    }
}

pub(super) fn judge(vm: &mut Vm, mut bytes: &[u8]) -> Verdicts {
    let profiles = CATEGORIES.map(|category| candidate(vm, category).map(|coding| Profile::of(vm, coding)));
    let having = |test: &dyn Fn(&Profile) -> bool| {
        (0..6).filter(|&index| profiles[index].as_ref().is_some_and(test)).map(|index| 1 << index).sum::<u8>()
    };
    let shifters = having(&|profile| profile.has(iso2022::SINGLE_SHIFT)) & (ONE_BYTE | TWO_BYTE);
    let (mut verdicts, mut is_shifted, mut is_composing) = (Verdicts::default(), false, false);
    let heeds_escapes = var!(vm, "inhibit-iso-escape-detection").is_nil();
    while let Some((&byte, rest)) = bytes.split_first().filter(|_| verdicts.is_plausible()) {
        let mut skipped = 0;
        if byte >= 0x80 {
            verdicts.rejected |= SEVEN_BIT;
        }
        match (byte, rest) {
            (ESCAPE | SHIFT_OUT | SHIFT_IN | 0x8E | 0x8F, _) if !heeds_escapes => {}
            (ESCAPE, [b'N' | b'O', ..]) => {
                (skipped, verdicts.rejected) = (1, verdicts.rejected | WITHOUT_SHIFTS)
            }
            (ESCAPE, [b'1', ..]) => verdicts.found |= if std::mem::take(&mut is_composing) { ALL } else { 0 },
            (ESCAPE, [b'0'..=b'4', ..]) => is_composing = true,
            (ESCAPE, _) => {
                let designation = iso2022::designation(vm, rest);
                skipped = designation
                    .map_or(rest.len().min(1 + usize::from(rest.starts_with(b"$"))), |found| found.len);
                if let Some(charset) = designation.and_then(|found| found.charset) {
                    verdicts.sort(
                        ALL,
                        having(&|profile| profile.register_for(charset).is_some()) & !(ONE_BYTE | TWO_BYTE),
                    );
                }
                if !rest[..skipped].is_ascii() {
                    verdicts.rejected |= SEVEN_BIT;
                }
            }
            (SHIFT_OUT | SHIFT_IN, _) => verdicts.rejected |= WITHOUT_SHIFTS,
            (..0x80, _) => {}
            (0x8E | 0x8F, _) if shifters != 0 => verdicts.found |= shifters,
            (0x80..0xA0, _) if is_latin_extra(vm, byte) => {
                verdicts.found |= if byte == 0x9B { EIGHT_BIT_ELSE } else { 0 };
                verdicts.sort(
                    ONE_BYTE | TWO_BYTE,
                    having(&|profile| profile.has(iso2022::LATIN_EXTRA)) & ONE_BYTE,
                );
            }
            (0x80..0xA0, _) => verdicts.rejected = ALL,
            _ => {
                verdicts.found |= ONE_BYTE;
                if !is_shifted && verdicts.rejected & TWO_BYTE == 0 {
                    skipped = rest.iter().take_while(|&&byte| byte >= 0xA0).count();
                    verdicts
                        .sort(TWO_BYTE, if skipped % 2 == 1 || skipped == rest.len() { TWO_BYTE } else { 0 });
                }
            }
        }
        is_shifted = match byte {
            0xA0.. => is_shifted,
            0x8E | 0x8F => shifters != 0,
            _ => matches!(bytes, [ESCAPE, b'N' | b'O', ..]),
        };
        bytes = &rest[skipped..];
    }
    verdicts
}
