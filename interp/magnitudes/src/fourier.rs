//! Multiplying by a fast Fourier transform in floats.
//!
//! Each factor is cut into signed digits, and their convolution is the product. It is taken modulo `x^n - i`, so that `n`
//! complex points hold `2n` digits: the lower half in their real parts, and the upper half in their imaginary parts.

use rustfft::num_complex::Complex64;
use rustfft::{Fft, FftPlanner};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

/// It bounds the memory of the plans, which are kept.
const MOST_POINTS: usize = 1 << 18;

/// A coefficient's rounding error is at worst about `2^-44` times the product of the factors' Euclidean norms (Percival, "Rapid
/// multiplication modulo the sum and difference of highly composite numbers"). That product is at most `points * 4^(bits - 1)`,
/// which this keeps to `2^43`. Real errors are far smaller, as `carry_into` asserts.
fn bits_per_digit(points: usize) -> u32 {
    (45 - points.next_power_of_two().ilog2()) / 2
}

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    points: usize,
    bits: u32,
}

impl Shape {
    /// The least that holds a product of so many limbs.
    pub fn for_product(limbs: usize) -> Option<Shape> {
        // Lengths with only small prime factors are the quick ones.
        let lengths = (4..).flat_map(|power| [4, 5, 6, 7].map(|factor| factor << power));
        let mut shapes = lengths
            .take_while(|&points| points <= MOST_POINTS)
            .map(|points| Shape { points, bits: bits_per_digit(points) });
        // Each factor may have a part of a digit, and a carry.
        shapes.find(|shape| 64 * limbs / shape.bits as usize + 4 <= 2 * shape.points)
    }
}

struct Plan {
    transform: Arc<dyn Fft<f64>>,
    /// The powers of the `n`th root of `i`.
    weights: Vec<Complex64>,
}

impl Plan {
    fn new(points: usize) -> Plan {
        let step = std::f64::consts::FRAC_PI_2 / points as f64;
        let weights = (0..points).map(|index| Complex64::cis(step * index as f64)).collect();
        Plan { transform: FftPlanner::new().plan_fft_forward(points), weights }
    }

    /// Fills `points` with the transform of a factor.
    fn forward(&self, factor: &[u64], bits: u32, points: &mut [Complex64], scratch: &mut [Complex64]) {
        let count = (64 * factor.len()).div_ceil(bits as usize) + 1;
        let (low, high) = (count.min(points.len()), count.saturating_sub(points.len()));
        let mut next = signed_digits(factor, bits);
        points[..low].iter_mut().zip(&self.weights).for_each(|(point, weight)| *point = weight * next());
        points[low..].fill(Complex64::ZERO);
        for (point, weight) in points[..high].iter_mut().zip(&self.weights) {
            *point += Complex64::new(-weight.im, weight.re) * next();
        }
        self.transform.process_with_scratch(points, scratch);
    }
}

/// Gives the digits one by one, the lowest first. None is further from zero than half their base.
#[inline(always)]
fn signed_digits(limbs: &[u64], bits: u32) -> impl FnMut() -> f64 {
    let (mut start, mut carry) = (0, 0);
    move || {
        // A digit that has its top bit set counts as negative, and the next makes up for that.
        let signed = (crate::limbs::bits_at(limbs, start) << (64 - bits)) as i64 >> (64 - bits);
        start += bits as usize;
        (signed + std::mem::replace(&mut carry, i64::from(signed < 0))) as f64
    }
}

/// Adds up coefficients that are `bits` apart, into all of `out`.
fn carry_into(out: &mut [u64], bits: u32, coefficients: impl Iterator<Item = f64>) {
    // In a sum with this, the low bits of the mantissa are the nearest integer.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let (mut carry, mut limb, mut filled, mut index) = (0i64, 0u64, 0, 0);
    for coefficient in coefficients {
        debug_assert!((coefficient - coefficient.round()).abs() < 1.0 / 32.0);
        carry += (coefficient + ROUNDER).to_bits() as i64 - ROUNDER.to_bits() as i64;
        let digit = carry as u64 & ((1 << bits) - 1);
        carry >>= bits;
        limb |= digit << filled;
        filled += bits;
        if filled >= 64 {
            let Some(place) = out.get_mut(index) else { return };
            filled -= 64;
            (*place, limb, index) = (limb, digit >> (bits - filled), index + 1);
        }
    }
}

thread_local! {
    static PLANS: RefCell<BTreeMap<usize, Plan>> = const { RefCell::new(BTreeMap::new()) };
}

/// `out = a * b`, where `out` is as long as both, and `shape` is for that length.
pub(crate) fn multiply(out: &mut [u64], a: &[u64], b: &[u64], Shape { points, bits }: Shape) {
    PLANS.with_borrow_mut(|plans| {
        let plan = plans.entry(points).or_insert_with(|| Plan::new(points));
        let mut room = vec![Complex64::ZERO; 2 * points + plan.transform.get_inplace_scratch_len()];
        let (first, rest) = room.split_at_mut(points);
        let (second, scratch) = rest.split_at_mut(points);
        plan.forward(a, bits, first, scratch);
        // The inverse transform is the forward one between conjugates.
        if std::ptr::eq(a, b) {
            first.iter_mut().for_each(|point| *point = (*point * *point).conj());
        } else {
            plan.forward(b, bits, second, scratch);
            first.iter_mut().zip(&*second).for_each(|(point, other)| *point = (*point * other).conj());
        }
        plan.transform.process_with_scratch(first, scratch);
        let scale = (points as f64).recip();
        first.iter_mut().zip(&plan.weights).for_each(|(point, weight)| *point = *point * weight * scale);
        carry_into(out, bits, first.iter().map(|point| point.re).chain(first.iter().map(|point| -point.im)));
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use dashu_int::UBig;

    #[test]
    fn the_largest_digits_give_exact_products_in_the_fullest_shapes() {
        for points in (6..=MOST_POINTS.ilog2()).map(|power| 1usize << power) {
            let bits = bits_per_digit(points) as usize;
            let limbs = (points - 2) * bits / 64;
            let shape = Shape::for_product(2 * limbs).unwrap();
            assert_eq!(shape.points, points);
            let ones = ((UBig::ONE << (64 * limbs / bits * bits)) - 1u8) / ((1u64 << bits) - 1);
            let (a, b) = (&ones * (1u64 << (bits - 1)), &ones * ((1u64 << (bits - 1)) - 1));
            for (a, b) in [(&a, &a), (&a, &b)] {
                let mut out = vec![u64::MAX; a.as_words().len() + b.as_words().len()];
                multiply(&mut out, a.as_words(), b.as_words(), shape);
                assert!(UBig::from_words(&out) == a * b, "{points} points");
            }
        }
    }
}
