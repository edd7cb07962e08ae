//! ISO 2022: four registers that hold charsets, which escape sequences load and shifts select.

mod composing;
mod decoder;
mod encoder;

pub(crate) use decoder::decode;
pub(crate) use encoder::encode;

use crate::Coding;
use crate::charset::{self, Charset};
use lisp_vm::*;

pub(crate) const ESCAPE: u8 = 0x1B;
pub(crate) const SHIFT_OUT: u8 = 0x0E;
pub(crate) const SHIFT_IN: u8 = 0x0F;

/// The bits of a definition's flags.
const LONG_FORM: usize = 1;
const RESET_AT_EOL: usize = 2;
const RESET_AT_CONTROL: usize = 4;
const SEVEN_BITS: usize = 8;
const LOCKING_SHIFT: usize = 0x10;
pub(crate) const SINGLE_SHIFT: usize = 0x20;
const DESIGNATION: usize = 0x40;
const REVISION: usize = 0x80;
const DIRECTION: usize = 0x100;
const FORGET_AT_EOL: usize = 0x200;
const DESIGNATE_AT_BOL: usize = 0x400;
const SAFE: usize = 0x800;
pub(crate) const LATIN_EXTRA: usize = 0x1000;
const COMPOSITION: usize = 0x2000;
const USE_ROMAN: usize = 0x8000;
const USE_OLD_JIS: usize = 0x10000;

/// What a coding system uses of the standard.
pub(crate) struct Profile {
    coding: Coding,
    flags: usize,
    initial: [Option<Charset>; 4],
    charsets: Rooted<Charset>,
    ascii: Option<Charset>,
    /// Each charset that is written as another, with that other.
    disguises: [Option<(Charset, Charset)>; 2],
}

impl Profile {
    pub fn of(vm: &mut Vm, coding: Coding) -> Profile {
        let initial = std::array::from_fn(|register| {
            charset::find(vm, coding.specific(0).as_vector()?.slots().iter().nth(register)?)
        });
        let (flags, charsets) =
            (coding.specific(3).as_natural().unwrap_or(0), coding.charsets(vm).iter().copied().collect());
        let mut find =
            |dimension, last: u8| charset::with_final(vm, dimension, false, Value::fixnum(last.into()));
        let disguises = [(USE_ROMAN, 1, b'J'), (USE_OLD_JIS, 2, b'@')].map(|(flag, dimension, last)| {
            (flags & flag != 0).then(|| find(dimension, b'B').zip(find(dimension, last))).flatten()
        });
        Profile { coding, flags, initial, charsets, ascii: find(1, b'B'), disguises }
    }

    pub fn has(&self, flag: usize) -> bool {
        self.flags & flag != 0
    }

    /// Where a charset is to be loaded, if it may be used. Emacs heeds a definition's wishes only if that takes any
    /// charset, so even ISO-2022-KR gets the first register.
    pub fn register_for(&self, charset: Charset) -> Option<usize> {
        if !self.charsets.contains(&charset) {
            return None;
        } else if !self.coding.takes_any_charset() {
            return Some(0);
        }
        let usage = if charset.has_96() {
            self.coding.specific(1).cdr_safe()
        } else {
            self.coding.specific(1).car_safe()
        };
        self.coding
            .specific(2)
            .assq(charset.name())
            .map_or(usage, Cons::cdr)
            .as_natural()
            .filter(|&register| register < 4)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Designation {
    register: usize,
    pub charset: Option<Charset>,
    pub len: usize,
}

/// The designation that follows an escape.
pub(crate) fn designation(vm: &mut Vm, bytes: &[u8]) -> Option<Designation> {
    let (dimension, kind, last, len) = match *bytes {
        [b'$', last @ b'@'..=b'B', ..] => (2, b'(', last, 2),
        [b'$', kind @ b'('..=b'/', last, ..] => (2, kind, last, 3),
        [kind @ b'('..=b'/', last, ..] => (1, kind, last, 2),
        _ => return None,
    };
    let charset = charset::with_final(vm, dimension, kind >= b',', Value::fixnum(last.into()));
    Some(Designation { register: usize::from(kind - b'(') % 4, charset, len })
}
