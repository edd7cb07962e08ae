//! Dividing huge integers by way of a reciprocal, which takes a fixed number of multiplications.

use crate::products::product;
use dashu_int::ops::{BitTest, DivRem};
use dashu_int::{IBig, UBig};

/// Below this many bits in the divisor or the quotient, dashu's recursive method is the quicker.
const FEWEST_BITS: usize = 30_000;
/// The bits beyond those that are needed, so that each estimate is off by a few units at most.
const GUARD_BITS: usize = 8;

fn times(a: &UBig, b: &UBig) -> UBig {
    UBig::from_words(&product(a.as_words(), b.as_words()))
}

/// About `4^n / divisor`, for a divisor of `n` bits. Each step of Newton's method doubles the bits that are right.
fn reciprocal(divisor: &UBig, fewest_bits: usize) -> UBig {
    let bits = divisor.bit_len();
    if bits < fewest_bits / 4 {
        return (UBig::ONE << (2 * bits)) / divisor;
    }
    let known = bits / 2 + GUARD_BITS;
    let rough = reciprocal(&(divisor >> (bits - known)), fewest_bits);
    let error = (IBig::ONE << (bits + known)) - IBig::from(times(divisor, &rough));
    let dropped = known - GUARD_BITS;
    let (sign, error) = (error >> dropped).into_parts();
    let correction = IBig::from_parts(sign, times(&error, &rough)) >> (2 * known - dropped);
    (IBig::from(rough << (bits - known)) + correction).into_parts().1
}

/// The quotient and the remainder.
pub fn divide(dividend: &[u64], divisor: &[u64]) -> (UBig, UBig) {
    divide_from(UBig::from_words(dividend), &UBig::from_words(divisor), FEWEST_BITS)
}

fn divide_from(dividend: UBig, divisor: &UBig, fewest_bits: usize) -> (UBig, UBig) {
    let (bits, wanted) = (divisor.bit_len(), dividend.bit_len().saturating_sub(divisor.bit_len()));
    if bits.min(wanted) < fewest_bits {
        return dividend.div_rem(divisor);
    }
    // The quotient is found in equal parts, from the top, each no longer than about half the divisor.
    let parts = wanted.div_ceil(bits / 2 + bits / 8);
    let part_bits = wanted.div_ceil(parts);
    let known = part_bits + GUARD_BITS;
    let inverse = reciprocal(&(divisor >> (bits - known)), fewest_bits);
    let (mut quotient, mut rest) = (UBig::ZERO, dividend);
    for shift in (0..parts).rev().map(|part| part * part_bits) {
        let (low, window) = rest.split_bits(shift);
        let estimate = times(&(&window >> (bits - GUARD_BITS)), &inverse) >> (known + GUARD_BITS);
        // An estimate that is a little too small leaves a short division.
        let estimate = estimate.clone() - estimate.min(UBig::from(2u8));
        let (missing, remainder) = (window - times(&estimate, divisor)).div_rem(divisor);
        quotient += (estimate + missing) << shift;
        rest = (remainder << shift) | low;
    }
    (quotient, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_plain_division() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut sample = |most| crate::sample(&mut random, most);
        for round in 0..3000 {
            let divisor = sample(40);
            let product = &divisor * sample(100);
            let dividend = [product.clone(), product - 1u8, sample(140)][round % 3].clone();
            assert_eq!(divide_from(dividend.clone(), &divisor, 256), dividend.div_rem(&divisor));
        }
    }
}
