//! Products and powers, each by the method that suits its size.

use crate::fourier::{self, Shape};
use crate::limbs;
use dashu_int::UBig;

/// Up to this many limbs in the shorter factor, the schoolbook method is quicker than a transform.
const SCHOOLBOOK_LIMBS: usize = 110;

/// `out = a * b`, where `out` is as long as both.
#[inline]
pub fn multiply(out: &mut [u64], a: &[u64], b: &[u64]) {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    match short.len() {
        0 => out.fill(0),
        1..=SCHOOLBOOK_LIMBS => limbs::multiply(out, long, short),
        _ => multiply_large(out, long, short),
    }
}

fn multiply_large(out: &mut [u64], a: &[u64], b: &[u64]) {
    if let Some(shape) = Shape::for_product(out.len()) {
        return fourier::multiply(out, a, b, shape);
    }
    let first = UBig::from_words(a);
    let product = if std::ptr::eq(a, b) { first.sqr() } else { first * UBig::from_words(b) };
    let (low, high) = out.split_at_mut(product.as_words().len());
    low.copy_from_slice(product.as_words());
    high.fill(0);
}

/// `a * b`, in as many limbs as both have.
pub(crate) fn product(a: &[u64], b: &[u64]) -> Vec<u64> {
    let mut out = vec![0; a.len() + b.len()];
    multiply(&mut out, a, b);
    out
}

/// The result may end with zeros.
pub fn power(base: &[u64], exponent: u32) -> Vec<u64> {
    // dashu's squares take half the steps of a product, which counts until they are made by a transform.
    if limbs::bit_length(base) * exponent as usize <= 4 * 64 * SCHOOLBOOK_LIMBS {
        return UBig::from_words(base).pow(exponent as usize).as_words().to_vec();
    }
    // Factors of two are only a shift.
    let twos = limbs::trailing_zeros(base).unwrap_or(0);
    let mut odd = vec![0; base.len()];
    limbs::shift_right(&mut odd, base, twos);
    let mut power = vec![1];
    for bit in (0..u32::BITS - exponent.leading_zeros()).rev() {
        let root = limbs::trimmed(&power);
        power = product(root, root);
        if exponent >> bit & 1 == 1 {
            power = product(limbs::trimmed(&power), limbs::trimmed(&odd));
        }
    }
    let shift = twos * exponent as usize;
    let mut shifted = vec![0; power.len() + shift / 64 + 1];
    limbs::shift_left(&mut shifted, &power, shift);
    shifted
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sample;

    #[test]
    fn products_and_powers_agree_with_dashu() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..1500 {
            let [a, b] = [round, round / 3].map(|kind| sample(&mut random, [12, 300, 2000][kind % 3]));
            assert!(UBig::from_words(&product(a.as_words(), b.as_words())) == &a * &b, "round {round}");
            let (base, exponent) = (sample(&mut random, 4) << random.usize(..130), random.u32(..400));
            assert!(UBig::from_words(&power(base.as_words(), exponent)) == base.pow(exponent as usize));
        }
    }

    #[test]
    fn a_product_may_be_too_large_for_a_transform() {
        let (a, b) = ((UBig::ONE << 7_000_000) - 1u8, (UBig::ONE << 9_000) - 1u8);
        assert!(Shape::for_product(a.as_words().len()).is_none());
        assert!(UBig::from_words(&product(a.as_words(), b.as_words())) == (&a << 9_000) - &a);
    }
}
