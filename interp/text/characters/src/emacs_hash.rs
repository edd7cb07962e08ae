//! The hashes of Emacs 30, for where a program can see them: `sxhash`, and the order of an obarray.

#[inline]
pub fn combine(hash: u64, word: u64) -> u64 {
    hash.rotate_left(4).wrapping_add(word)
}

pub fn of_bytes(text: &[u8]) -> u64 {
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
    if let Some(last) = text.last_chunk::<8>() {
        let samples = text.windows(8).step_by((text.len() / 8).max(8));
        samples.chain([&last[..]]).map(number).fold(text.len() as u64, combine)
    } else {
        let (four, rest) = text.split_at(text.len() & 4);
        let (two, one) = rest.split_at(text.len() & 2);
        combine(
            text.len() as u64,
            [four, two, one].iter().fold(0, |word, part| word << (8 * part.len()) | number(part)),
        )
    }
}

/// As much of a hash as a table keeps.
pub fn shortened(hash: u64) -> u32 {
    (hash ^ hash >> 32) as u32
}

/// The bucket for a hash, of two to the power of `bits`.
pub fn bucket(hash: u64, bits: u32) -> usize {
    const GOLDEN_RATIO: u32 = 2_654_435_769;
    (u64::from(shortened(hash).wrapping_mul(GOLDEN_RATIO)) >> (32 - bits)) as usize
}
