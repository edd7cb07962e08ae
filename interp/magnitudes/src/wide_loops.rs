//! Sums, differences and small multiples, eight limbs at a time, where the processor has AVX-512.
//!
//! Each limb takes the carry that its neighbour has by itself. That is right unless a carry causes another, which is rare.
//! So each function does as many limbs as it can, and returns how many, with the carry into the next.

/// Shorter numbers have few rows, and are left to the loops that go limb by limb.
#[cfg(target_arch = "x86_64")]
const FEWEST: usize = 32;

macro_rules! where_available {
    ($($(#[$doc:meta])* $name:ident($other:ident: $type:ty);)*) => {$(
        $(#[$doc])*
        #[inline]
        #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
        pub fn $name(out: &mut [u64], a: &[u64], $other: $type) -> (usize, u64) {
            // The processors that have AVX-512 without VBMI lower their clock for it.
            #[cfg(target_arch = "x86_64")]
            if a.len() >= FEWEST && std::arch::is_x86_feature_detected!("avx512vbmi") {
                // SAFETY: that feature implies `avx512f`.
                return unsafe { avx512::$name(out, a, $other) };
            }
            (0, 0)
        }
    )*};
}

where_available! {
    /// The start of `out = a + b`.
    begin_sum(b: &[u64]);
    /// The start of `out = a - b`.
    begin_difference(b: &[u64]);
    /// The start of `out = a * factor`.
    begin_product(factor: u32);
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use std::arch::x86_64::*;

    type Row = [u64; 8];

    #[inline(always)]
    fn lanes(row: &Row) -> __m512i {
        // SAFETY: both are 64 bytes, and any bits are valid.
        unsafe { std::mem::transmute(*row) }
    }

    #[inline(always)]
    fn limbs(lanes: __m512i) -> Row {
        // SAFETY: both are 64 bytes, and any bits are valid.
        unsafe { std::mem::transmute(lanes) }
    }

    /// `step` makes a row from its index and the carries of the row before. It gives the row's own carries, and the limbs where
    /// a carry caused another.
    #[inline(always)]
    fn fill<C: Copy>(
        out: &mut [Row],
        mut carries: C,
        step: impl Fn(usize, C) -> (__m512i, C, __mmask8),
    ) -> (usize, C) {
        for (index, out) in out.iter_mut().enumerate() {
            let (row, next, rippled) = step(index, carries);
            if rippled != 0 {
                return (8 * index, carries);
            }
            (*out, carries) = (limbs(row), next);
        }
        (8 * out.len(), carries)
    }

    /// As many rows of each as the shortest has.
    #[inline(always)]
    fn rows<'a>(out: &'a mut [u64], a: &'a [u64], b: &'a [u64]) -> (&'a mut [Row], &'a [Row], &'a [Row]) {
        let count = out.len().min(a.len()).min(b.len()) / 8;
        (&mut out.as_chunks_mut().0[..count], &a.as_chunks().0[..count], &b.as_chunks().0[..count])
    }

    #[target_feature(enable = "avx512f")]
    pub fn begin_sum(out: &mut [u64], a: &[u64], b: &[u64]) -> (usize, u64) {
        let ((out, a, b), most) = (rows(out, a, b), _mm512_set1_epi64(-1));
        let (done, carries) = fill(out, 0u8, |index, before| {
            let sum = _mm512_add_epi64(lanes(&a[index]), lanes(&b[index]));
            let carries = _mm512_cmplt_epu64_mask(sum, lanes(&a[index]));
            let incoming = carries << 1 | before >> 7;
            let rippled = _mm512_mask_cmpeq_epi64_mask(incoming, sum, most);
            (_mm512_mask_sub_epi64(sum, incoming, sum, most), carries, rippled)
        });
        (done, u64::from(carries >> 7))
    }

    #[target_feature(enable = "avx512f")]
    pub fn begin_difference(out: &mut [u64], a: &[u64], b: &[u64]) -> (usize, u64) {
        let ((out, a, b), one) = (rows(out, a, b), _mm512_set1_epi64(1));
        let (done, borrows) = fill(out, 0u8, |index, before| {
            let (a, b) = (lanes(&a[index]), lanes(&b[index]));
            let (difference, borrows) = (_mm512_sub_epi64(a, b), _mm512_cmplt_epu64_mask(a, b));
            let incoming = borrows << 1 | before >> 7;
            let rippled = _mm512_mask_cmpeq_epi64_mask(incoming, a, b);
            (_mm512_mask_sub_epi64(difference, incoming, difference, one), borrows, rippled)
        });
        (done, u64::from(borrows >> 7))
    }

    #[target_feature(enable = "avx512f")]
    pub fn begin_product(out: &mut [u64], a: &[u64], factor: u32) -> (usize, u64) {
        const HIGH_HALVES: __mmask16 = 0xAAAA;
        let ((out, a, _), factor) = (rows(out, a, a), _mm512_set1_epi64(factor.into()));
        let (done, carries) = fill(out, _mm512_setzero_si512(), |index, before| {
            let low = _mm512_mul_epu32(lanes(&a[index]), factor);
            let high = _mm512_mul_epu32(_mm512_srli_epi64::<32>(lanes(&a[index])), factor);
            let upper = _mm512_add_epi64(high, _mm512_srli_epi64::<32>(low));
            let own = _mm512_mask_blend_epi32(HIGH_HALVES, low, _mm512_slli_epi64::<32>(upper));
            let carries = _mm512_srli_epi64::<32>(upper);
            let product = _mm512_add_epi64(own, _mm512_alignr_epi64::<7>(carries, before));
            (product, carries, _mm512_cmplt_epu64_mask(product, own))
        });
        (done, limbs(carries)[7])
    }
}
