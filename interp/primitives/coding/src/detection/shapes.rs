//! Whether bytes have the shape of an encoding. Whether its codes stand for characters is not asked.

use super::{Sample, Verdict};
use crate::Coding;
use lisp_vm::*;

/// What the bytes at some place are.
enum Unit {
    Valid(usize),
    Cut,
    Invalid,
}

/// Goes through a sample a unit at a time. Any unit beyond ASCII counts for the encoding.
fn scan(sample: Sample, mut unit: impl FnMut(&[u8]) -> Unit) -> Verdict {
    let (mut rest, mut verdict) = (sample.bytes, Verdict::Possible);
    while let Some(&first) = rest.first() {
        match unit(rest) {
            Unit::Valid(len) => rest = &rest[len..],
            Unit::Cut if !sample.is_whole => break,
            _ => return Verdict::Rejected,
        }
        if first >= 0x80 {
            verdict = Verdict::Found;
        }
    }
    verdict
}

/// A unit of `len` bytes, each of which after the first passes a test.
fn followed_by(bytes: &[u8], len: usize, is_valid: impl Fn(u8) -> bool) -> Unit {
    match bytes.iter().take(len).skip(1).all(|&byte| is_valid(byte)) {
        true if bytes.len() >= len => Unit::Valid(len),
        true => Unit::Cut,
        false => Unit::Invalid,
    }
}

pub(super) fn has_utf8_mark(bytes: &[u8]) -> bool {
    bytes.len() > 3 && bytes.starts_with(crate::codecs::UTF8_MARK)
}

pub(super) fn utf8(sample: Sample) -> Verdict {
    let is_valid = std::str::from_utf8(sample.bytes).is_ok()
        || Verdict::Rejected
            != scan(sample, |bytes| {
                let len = match bytes[0] {
                    ..=0x7F => 1,
                    0xC0..0xE0 => 2,
                    0xE0..0xF0 => 3,
                    0xF0..0xF8 => 4,
                    _ => usize::MAX,
                };
                match followed_by(&bytes[..bytes.len().min(5)], len, |byte| byte & 0xC0 == 0x80) {
                    Unit::Cut if bytes.len() >= 5 => Unit::Invalid,
                    unit => unit,
                }
            });
    if !is_valid {
        Verdict::Rejected
    } else if sample.bytes.is_ascii() {
        Verdict::Possible
    } else {
        Verdict::Found
    }
}

pub(super) fn utf16(sample: Sample, category: &str) -> Verdict {
    let bytes = sample.bytes;
    // In text, one byte of each pair takes few values.
    let is_varied = |offset: usize| {
        bytes.chunks_exact(2).map(|unit| unit[offset]).collect::<std::collections::BTreeSet<u8>>().len()
            >= 128
    };
    match (category, bytes) {
        _ if sample.is_whole && !bytes.len().is_multiple_of(2) => Verdict::Rejected,
        ("utf-16-le" | "utf-16-auto", [0xFF, 0xFE, ..]) | ("utf-16-be" | "utf-16-auto", [0xFE, 0xFF, ..]) => {
            Verdict::Found
        }
        (_, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) => Verdict::Rejected,
        (_, [] | [_]) => Verdict::Possible,
        ("utf-16-be-nosig", _) if !is_varied(0) => Verdict::Possible,
        ("utf-16-le-nosig", _) if !is_varied(1) => Verdict::Possible,
        _ => Verdict::Rejected,
    }
}

pub(super) fn shift_jis(sample: Sample, has_second_plane: bool) -> Verdict {
    scan(sample, |bytes| match bytes[0] {
        ..=0x7F | 0xA0..0xE0 => Unit::Valid(1),
        lead @ 0x81..=0xFC if lead < 0xF0 || has_second_plane => {
            followed_by(bytes, 2, |byte| matches!(byte, 0x40..=0x7E | 0x80..=0xFC))
        }
        _ => Unit::Invalid,
    })
}

pub(super) fn big5(sample: Sample) -> Verdict {
    let mut has_bad_trail = false;
    let verdict = scan(sample, |bytes| match bytes[0] {
        ..=0x7F => Unit::Valid(1),
        0xA1.. => {
            let unit = followed_by(bytes, 2, |byte| matches!(byte, 0x40..0x7F | 0xA1..));
            has_bad_trail = matches!(unit, Unit::Invalid);
            unit
        }
        _ => Unit::Invalid,
    });
    // Emacs gives up at a bad second byte, without ruling Big5 out.
    if has_bad_trail { Verdict::Possible } else { verdict }
}

pub(super) fn emacs_mule(vm: &mut Vm, coding: Coding, sample: Sample) -> Verdict {
    let charsets = coding.charsets(vm);
    let lengths: Vec<usize> =
        (0x80..=0xFF).map(|first| crate::emacs_mule::length(vm, &charsets, first)).collect();
    // Emacs starts at the first byte beyond ASCII.
    let start = sample.bytes.iter().position(|byte| !byte.is_ascii()).unwrap_or(0);
    scan(Sample { bytes: &sample.bytes[start..], ..sample }, |bytes| match bytes[0] {
        0x1B | 0x0E | 0x0F => Unit::Invalid,
        ..=0x7F => Unit::Valid(1),
        // A composition.
        0x80 => match bytes[1..].iter().position(|&byte| byte < 0xA0) {
            Some(len @ 4..) => Unit::Valid(1 + len),
            Some(_) => Unit::Invalid,
            None => Unit::Cut,
        },
        first => followed_by(bytes, lengths[usize::from(first - 0x80)], |byte| byte >= 0xA0),
    })
}

/// Whether `latin-extra-code-table` allows a byte that is a control in ISO 8859.
pub(super) fn is_latin_extra(vm: &Leaf, byte: u8) -> bool {
    var!(vm, "latin-extra-code-table")
        .as_vector()
        .and_then(|table| table.slots().iter().nth(byte.into()))
        .is_some_and(Value::is_non_nil)
}

pub(super) fn charsets(vm: &mut Vm, coding: Coding, sample: Sample) -> Verdict {
    let (mut charsets, name) = (coding.charsets(vm), coding.name().symbol_name(vm).to_owned());
    let is_latin = name.starts_with("iso-8859-") || name.starts_with("iso-latin-");
    charsets.sort_by_key(|charset| charset.dimension());
    scan(Sample { is_whole: true, ..sample }, |bytes| {
        let fits = |charset: &&crate::charset::Charset| {
            let has = |(dimension, &byte): (usize, &u8)| {
                let (low, count) = charset.bytes(dimension);
                (low..low + count).contains(&byte.into())
            };
            bytes.get(..charset.dimension()).is_some_and(|code| code.iter().rev().enumerate().all(has))
        };
        let is_control = is_latin && (0x80..0xA0).contains(&bytes[0]) && !is_latin_extra(vm, bytes[0]);
        charsets
            .iter()
            .find(fits)
            .filter(|_| !is_control)
            .map_or(Unit::Invalid, |charset| Unit::Valid(charset.dimension()))
    })
}

/// A CCL coding system can only be ruled out, by the bytes that its definition lists.
pub(super) fn ccl(coding: Coding, bytes: &[u8]) -> Verdict {
    let bound = |end: Value| end.as_natural().unwrap_or(0);
    let is_listed = |&byte: &u8| {
        coding.specific(2).items().any(|range| {
            (bound(range.car_safe().or(range))..=bound(range.cdr_safe().or(range))).contains(&byte.into())
        })
    };
    if bytes.iter().all(is_listed) { Verdict::Possible } else { Verdict::Rejected }
}
