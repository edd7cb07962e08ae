//! Texts that fit two registers. Most keys and names do, and their lengths vary, so nothing here branches on one.

use super::LispString;
use crate::Heap;
use std::cmp::Ordering;
use std::ops::Range;

/// Up to `LONGEST` bytes, the first lowest, with zeros above them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ShortText {
    bits: u128,
    len: usize,
}

const LONGEST: usize = size_of::<u128>();

/// By length, the bits that a text takes.
static MASKS: [u128; LONGEST + 1] = {
    let (mut masks, mut len) = ([0; _], 1);
    while len <= LONGEST {
        masks[len] = u128::MAX >> (8 * (LONGEST - len));
        len += 1;
    }
    masks
};

impl LispString {
    /// The bytes of a range, if they are few enough.
    #[inline(always)]
    pub fn short_part(self, offsets: Range<usize>) -> Option<ShortText> {
        let (bytes, len) = (self.data().raw(), offsets.end.wrapping_sub(offsets.start));
        let mask = MASKS.get(len).filter(|_| len <= offsets.end && offsets.end <= bytes.len())?;
        // SAFETY: the range starts within the string or at its end, and the arena goes on for a block after the last object.
        let bits = unsafe { bytes.cast::<u8>().add(offsets.start).cast::<u128>().read_unaligned() };
        Some(ShortText { bits: u128::from_le(bits) & mask, len })
    }

    #[inline(always)]
    pub fn short_text(self) -> Option<ShortText> {
        self.short_part(0..self.size())
    }
}

impl ShortText {
    #[inline(always)]
    pub fn followed_by(self, other: ShortText) -> Option<ShortText> {
        let (bits, len) = (self.bits | other.bits.wrapping_shl(8 * self.len as u32), self.len + other.len);
        (len <= LONGEST).then_some(ShortText { bits, len })
    }

    /// The order of the bytes.
    #[inline(always)]
    pub fn compare(self, other: ShortText) -> Ordering {
        (self.bits.swap_bytes(), self.len).cmp(&(other.bits.swap_bytes(), other.len))
    }

    #[inline(always)]
    pub(crate) fn hash(self) -> u64 {
        // Their top bytes are 0xFF, which no multibyte text has. So neither factor is zero, which would hide the other.
        const SALTS: [u64; 2] = [0xFF3F_6A88_85A3_08D3, 0xFF19_8A2E_0370_7344];
        let [low, high] = [self.bits as u64 ^ SALTS[0], (self.bits >> 64) as u64 ^ SALTS[1]].map(u128::from);
        let product = low * high;
        product as u64 ^ (product >> 64) as u64 ^ self.len as u64
    }

    /// A new string, unless some byte is not ASCII.
    #[inline(always)]
    pub fn to_ascii_string(self, heap: &Heap, multibyte: bool) -> Option<LispString> {
        const HIGH_BITS: u128 = u128::from_le_bytes([0x80; _]);
        (self.bits & HIGH_BITS == 0).then(|| heap.short_string(self.bits.to_le_bytes(), self.len, multibyte))
    }
}
