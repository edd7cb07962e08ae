//! Sets of ASCII characters that vector instructions can test, many bytes at a time.

/// How many bytes `AsciiSet::masks` takes.
pub const CHUNK: usize = 64;

/// By a character's low four bits, a bit for each value of its high three. So one shuffle looks up a row of bytes.
#[derive(Clone, Copy)]
pub struct AsciiSet([u8; 16]);

impl AsciiSet {
    pub fn of(is_member: impl Fn(u8) -> bool) -> AsciiSet {
        let column = |low: u8| (0..8).map(|high| u8::from(is_member(high << 4 | low)) << high).sum();
        AsciiSet(std::array::from_fn(|low| column(low as u8)))
    }

    #[inline(always)]
    pub fn contains(&self, byte: u8) -> bool {
        u32::from(self.0[usize::from(byte % 16)]) >> (byte / 16) & 1 == 1
    }

    /// For each set, a bit for each of the first `CHUNK` bytes that is in it. The first byte's is the lowest.
    #[inline(always)]
    pub fn masks<const N: usize>(sets: &[AsciiSet; N], bytes: &[u8]) -> [u64; N] {
        match bytes.first_chunk() {
            Some(chunk) => masks_of_chunk(sets, chunk),
            None => {
                let mut padded = [u8::MAX; CHUNK];
                padded[..bytes.len()].copy_from_slice(bytes);
                masks_of_chunk(sets, &padded)
            }
        }
    }

    /// How many members `bytes` start with.
    #[inline(always)]
    pub fn span(&self, bytes: &[u8]) -> usize {
        let (chunks, rest) = bytes.as_chunks();
        for (index, chunk) in chunks.iter().enumerate() {
            let [members] = masks_of_chunk(std::array::from_ref(self), chunk);
            if members != u64::MAX {
                return CHUNK * index + members.trailing_ones() as usize;
            }
        }
        CHUNK * chunks.len() + rest.iter().take_while(|&&byte| self.contains(byte)).count()
    }
}

#[inline(always)]
fn masks_of_chunk<const N: usize>(sets: &[AsciiSet; N], chunk: &[u8; CHUNK]) -> [u64; N] {
    if vectors::are_available() {
        // SAFETY: the processor has the instructions.
        return unsafe { vectors::masks(sets, chunk) };
    }
    masks_byte_by_byte(sets, chunk)
}

#[cold]
fn masks_byte_by_byte<const N: usize>(sets: &[AsciiSet; N], chunk: &[u8; CHUNK]) -> [u64; N] {
    sets.map(|set| chunk.iter().rfold(0, |mask, &byte| mask << 1 | u64::from(set.contains(byte))))
}

/// By a byte's high four bits, its bit in an `AsciiSet`.
const ROW_BITS: [u8; 16] = [1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0];

#[cfg(target_arch = "x86_64")]
mod vectors {
    use super::{AsciiSet, CHUNK, ROW_BITS};
    use std::arch::x86_64::*;

    #[inline(always)]
    pub fn are_available() -> bool {
        is_x86_feature_detected!("avx2")
    }

    #[target_feature(enable = "avx2")]
    pub fn masks<const N: usize>(sets: &[AsciiSet; N], chunk: &[u8; CHUNK]) -> [u64; N] {
        // SAFETY: the arrays are as long as the vectors, and any bits are valid.
        let (halves, table) = unsafe {
            (std::mem::transmute::<[u8; CHUNK], [__m256i; 2]>(*chunk), |bytes: [u8; 16]| {
                _mm256_broadcastsi128_si256(std::mem::transmute::<[u8; 16], __m128i>(bytes))
            })
        };
        let mut masks = [0; N];
        for (half, shift) in halves.into_iter().zip([0, 32]) {
            let high = _mm256_and_si256(_mm256_srli_epi16::<4>(half), _mm256_set1_epi8(15));
            let row = _mm256_shuffle_epi8(table(ROW_BITS), high);
            for (mask, set) in masks.iter_mut().zip(sets) {
                let found = _mm256_and_si256(_mm256_shuffle_epi8(table(set.0), half), row);
                let absent = _mm256_movemask_epi8(_mm256_cmpeq_epi8(found, _mm256_setzero_si256()));
                *mask |= u64::from(!absent as u32) << shift;
            }
        }
        masks
    }
}

#[cfg(target_arch = "aarch64")]
mod vectors {
    use super::{AsciiSet, CHUNK, ROW_BITS};
    use std::arch::aarch64::*;

    #[inline(always)]
    pub fn are_available() -> bool {
        std::arch::is_aarch64_feature_detected!("neon")
    }

    #[inline]
    #[target_feature(enable = "neon")]
    pub fn masks<const N: usize>(sets: &[AsciiSet; N], chunk: &[u8; CHUNK]) -> [u64; N] {
        // SAFETY: the array is as long as the vector, and any bits are valid.
        let vector = |bytes: [u8; 16]| unsafe { std::mem::transmute::<[u8; 16], uint8x16_t>(bytes) };
        let places = vector(std::array::from_fn(|index| 1 << (index % 8)));
        sets.map(|set| {
            let [a, b, c, d] = std::array::from_fn(|index| {
                let bytes = vector(chunk.as_chunks().0[index]);
                let column = vqtbl1q_u8(vector(set.0), vandq_u8(bytes, vdupq_n_u8(15)));
                vandq_u8(vtstq_u8(column, vqtbl1q_u8(vector(ROW_BITS), vshrq_n_u8::<4>(bytes))), places)
            });
            // Each round adds neighbours, until a byte has the bits of eight.
            let fours = vpaddq_u8(vpaddq_u8(a, b), vpaddq_u8(c, d));
            vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_and_spans_agree_with_the_members() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let members: [bool; 256] = std::array::from_fn(|byte| byte < 128 && random.u8(..) > 5);
            let sets = [true, false].map(|truth| AsciiSet::of(|byte| members[usize::from(byte)] == truth));
            let highest = if random.bool() { 127 } else { 255 };
            let bytes: Vec<u8> = (0..random.usize(..200)).map(|_| random.u8(..=highest)).collect();
            let expected = [true, false].map(|truth| {
                let is_in = |byte: u8| byte.is_ascii() && members[usize::from(byte)] == truth;
                bytes.iter().take(CHUNK).rfold(0, |mask, &byte| mask << 1 | u64::from(is_in(byte)))
            });
            assert_eq!(AsciiSet::masks(&sets, &bytes), expected);
            assert!(bytes.first_chunk().is_none_or(|chunk| masks_byte_by_byte(&sets, chunk) == expected));
            assert_eq!(
                sets[0].span(&bytes),
                bytes.iter().take_while(|&&byte| members[usize::from(byte)]).count()
            );
        }
    }
}
