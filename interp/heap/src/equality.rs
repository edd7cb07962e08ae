//! `eql` and `equal`, and the hashes that agree with them and with `eq`.

use crate::heap::RawHeap;
use crate::{Heap, Kind, LispString, Marker, ObjectKind, Overlay, Result, ShortText, Slots, Value};
use hashbrown::HashSet;
use lisp_text::hash_bytes;

/// From this depth on, `equal` remembers the pairs that it has met, and so ends on cycles.
const REMEMBERING_DEPTH: usize = 10;
const MAX_DEPTH: usize = 200;
/// How much of a structure its hash looks at.
const HASHED_DEPTH: usize = 3;
const HASHED_LENGTH: usize = 7;

impl LispString {
    /// Whether the strings are `equal`.
    #[inline(always)]
    pub fn same_text(self, other: LispString) -> bool {
        self == other
            || self.len() == other.len()
                && match self.short_text() {
                    Some(text) => other.short_text() == Some(text),
                    None => self.data().peek(|own| other.data().peek(|other| same_bytes(own, other))),
                }
    }

    #[inline(always)]
    pub(crate) fn hash(self) -> u64 {
        self.short_text().map_or_else(|| self.data().peek(hash_text), ShortText::hash)
    }
}

/// Most keys and names are so short that a call of `memcmp` would take longer than comparing them.
#[inline(always)]
pub(crate) fn same_bytes(a: &[u8], b: &[u8]) -> bool {
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    a.len() == b.len()
        && match a.len() {
            2..4 => same_ends::<2>(a, b),
            4..8 => same_ends::<4>(a, b),
            8..=16 => same_ends::<8>(a, b),
            17..=32 => same_ends::<16>(a, b),
            _ => a == b,
        }
}

/// A hash that takes constant time.
#[inline(always)]
pub(crate) fn hash_text(bytes: &[u8]) -> u64 {
    const LONGEST_WHOLE: usize = 256;
    if bytes.len() <= LONGEST_WHOLE { hash_bytes(bytes) } else { hash_samples(bytes) }
}

/// This reads both ends, each word that Emacs's hash reads, and one between each two of those.
#[inline(never)]
fn hash_samples(bytes: &[u8]) -> u64 {
    const END: usize = 64;
    let (len, step) = (bytes.len(), bytes.len() / 8);
    let ends = combine(hash_bytes(&bytes[..END]), hash_bytes(&bytes[len - END..]));
    let word = |at: usize| bytes[at..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word));
    let pairs = (0..8).map(|sample| word(sample * step) ^ word(sample * step + step / 2).rotate_left(29));
    pairs.fold(combine(ends, len as u64), combine)
}

#[inline(always)]
fn combine(hash: u64, next: u64) -> u64 {
    (hash.rotate_left(23) ^ next).wrapping_mul(0x2545_F491_4F6C_DD1D)
}

/// The slots of an object that is `equal` to any other of its tag whose slots are.
fn compared_slots(value: Value) -> Option<Slots> {
    match value.kind() {
        Kind::Vector(vector) => Some(vector.slots()),
        Kind::Record(record) => Some(record.slots()),
        Kind::Closure(_) => value.as_open_closure().map(|closure| closure.slots()),
        Kind::Object(object)
            if matches!(
                object.kind(),
                ObjectKind::SYMBOL_WITH_POS | ObjectKind::CHAR_TABLE | ObjectKind::SUB_CHAR_TABLE
            ) =>
        {
            Some(object.slots())
        }
        _ => None,
    }
}

type MetPairs = Option<HashSet<(Value, Value)>>;

impl Heap {
    #[inline]
    pub fn eql(&self, a: Value, b: Value) -> bool {
        if let (Some(a), Some(b)) = (a.as_float(), b.as_float()) {
            a.to_bits() == b.to_bits()
        } else if let (Some(a), Some(b)) = (a.as_bignum(), b.as_bignum()) {
            a.is_negative() == b.is_negative() && a.limbs() == b.limbs()
        } else {
            self.eq(a, b)
        }
    }

    /// Lisp's `equal`. It signals on a circular list, or one nested too deep, and runs no Lisp.
    #[inline]
    pub fn equal(&self, a: Value, b: Value) -> Result<bool> {
        self.equal_at(a, b, 0, &mut None)
    }

    #[inline(always)]
    fn equal_at(&self, a: Value, b: Value, depth: usize, met: &mut MetPairs) -> Result<bool> {
        if a == b {
            Ok(true)
        } else if a.tag() != b.tag() || a.is_fixnum() || a.is_symbol() {
            Ok(self.eq(a, b))
        } else if let (Some(a), Some(b)) = (a.as_string(), b.as_string()) {
            Ok(a.same_text(b))
        } else {
            self.equal_contents(a, b, depth, met)
        }
    }

    /// Compares two distinct objects of one tag.
    fn equal_contents(&self, a: Value, mut b: Value, depth: usize, met: &mut MetPairs) -> Result<bool> {
        if depth > MAX_DEPTH {
            return Err(self.error("Stack overflow in equal"));
        } else if depth > REMEMBERING_DEPTH && !met.get_or_insert_default().insert((a, b)) {
            return Ok(true);
        }
        if a.is_cons() {
            let mut tails = a.tails();
            for tail in tails.by_ref() {
                let Some(other) = b.as_cons() else { return Ok(false) };
                if !self.equal_at(tail.car(), other.car(), depth + 1, met)? {
                    return Ok(false);
                }
                b = other.cdr();
                if tail.cdr() == b {
                    return Ok(true);
                }
            }
            if tails.is_circular() {
                tails.check_end(self)?;
            }
            return self.equal_at(tails.end(), b, depth + 1, met);
        } else if self.eql(a, b) {
            return Ok(true);
        } else if let (Some(a), Some(b)) = (a.as_bool_vector(), b.as_bool_vector()) {
            return Ok(a.len() == b.len() && a.words(self) == b.words(self));
        } else if let (Some(a), Some(b)) = (Marker::of(a), Marker::of(b)) {
            return Ok(a.buffer() == b.buffer() && a.get() == b.get());
        } else if let (Some(a), Some(b)) = (Overlay::of(a), Overlay::of(b)) {
            let place = |overlay: Overlay| overlay.buffer().map(|buffer| (buffer, overlay.span()));
            return Ok(place(a) == place(b) && self.equal_at(a.plist(), b.plist(), depth + 1, met)?);
        } else if let (Some(a), Some(b)) = (self.as_any_foreign(a), self.as_any_foreign(b)) {
            return Ok(a.is_equal(&*b));
        }
        let (Some(a), Some(b)) = (compared_slots(a), compared_slots(b)) else { return Ok(false) };
        if a.len() != b.len() {
            return Ok(false);
        }
        for (a, b) in a.iter().zip(b.iter()) {
            if !self.equal_at(a, b, depth + 1, met)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A hash of identity, which does not depend on where the heap is mapped.
    #[inline]
    pub fn hash_eq(&self, value: Value) -> u64 {
        let value = if self.symbols_with_pos_enabled { value.without_position() } else { value };
        let is_address = !(value.is_fixnum() || value.is_symbol() || value.is_subr());
        value.0 - if is_address { self.base() as u64 } else { 0 }
    }

    #[inline]
    pub fn hash_eql(&self, value: Value) -> u64 {
        match value.kind() {
            Kind::Float(number) => number.to_bits() ^ number.to_bits() >> 32,
            Kind::Bignum(big) => big.limbs().iter().copied().fold(big.is_negative().into(), combine),
            _ => self.hash_eq(value),
        }
    }

    pub fn hash_equal(&self, value: Value) -> u64 {
        self.hash_at(value, 0)
    }

    #[inline(always)]
    fn hash_at(&self, value: Value, depth: usize) -> u64 {
        if value.is_fixnum() || value.is_symbol() { value.0 } else { self.hash_contents(value, depth) }
    }

    fn hash_contents(&self, value: Value, depth: usize) -> u64 {
        if let Some(string) = value.as_string() {
            string.hash()
        } else if value.is_cons() {
            let (mut hash, mut rest) = (1, value);
            if depth > HASHED_DEPTH {
                return hash;
            }
            for _ in 0..HASHED_LENGTH {
                let Some(cons) = rest.as_cons() else { break };
                (hash, rest) = (combine(hash, self.hash_at(cons.car(), depth + 1)), cons.cdr());
            }
            combine(hash, self.hash_at(rest, depth + 1))
        } else if let Some(bits) = value.as_bool_vector() {
            bits.words(self).iter().copied().take(HASHED_LENGTH).fold(bits.len() as u64, combine)
        } else if let Some(marker) = Marker::of(value) {
            marker.get().unwrap_or(0) as u64
        } else if let Some(overlay) = Overlay::of(value) {
            overlay.buffer().map_or(0, |_| overlay.span().start as u64)
        } else if value.without_position() != value {
            value.without_position().0
        } else if let Some(slots) = compared_slots(value) {
            let hashed = slots.iter().take(if depth > HASHED_DEPTH { 0 } else { HASHED_LENGTH });
            hashed.map(|slot| self.hash_at(slot, depth + 1)).fold(slots.len() as u64, combine)
        } else {
            self.hash_eql(value)
        }
    }
}
