//! Arithmetic that goes limb by limb.

use crate::limb_loops::{add_limb_product, dot_product, limb_difference, limb_product, limb_sum};
use crate::wide_loops::{begin_difference, begin_product, begin_sum};
use std::cmp::Ordering;

type Row = [u64; 4];

/// The number of significant bits of a magnitude whose last limb is not zero.
#[inline]
pub fn bit_length(limbs: &[u64]) -> usize {
    limbs.last().map_or(0, |top| 64 * limbs.len() - top.leading_zeros() as usize)
}

/// Without the zeros at the top.
#[inline]
pub fn trimmed(mut limbs: &[u64]) -> &[u64] {
    while let [rest @ .., 0] = limbs {
        // The difference of two close numbers has many.
        limbs = match limbs.split_last_chunk::<8>() {
            Some((lower, top)) if top.iter().fold(0, |bits, limb| bits | limb) == 0 => lower,
            _ => rest,
        };
    }
    limbs
}

/// The index of the lowest bit that is set.
pub(crate) fn trailing_zeros(limbs: &[u64]) -> Option<usize> {
    limbs.iter().position(|&limb| limb != 0).map(|index| 64 * index + limbs[index].trailing_zeros() as usize)
}

#[inline]
pub fn compare(a: &[u64], b: &[u64]) -> Ordering {
    a.len().cmp(&b.len()).then_with(|| a.iter().rev().cmp(b.iter().rev()))
}

/// Applies a step with a carry to `a` and the no longer `b`, into `out`, which is as long as `a`. `begin` and
/// `on_rows` make many steps.
#[inline(always)]
fn ripple(
    out: &mut [u64],
    a: &[u64],
    b: &[u64],
    begin: impl Fn(&mut [u64], &[u64], &[u64]) -> (usize, u64),
    on_rows: impl Fn(&mut [Row], &[Row], &[Row], bool) -> bool,
    step: impl Fn(u64, u64, bool) -> (u64, bool),
) -> bool {
    let (done, carry) = begin(out, &a[..b.len()], b);
    let (out, a, b) = (&mut out[done..], &a[done..], &b[done..]);
    let rows = b.as_chunks().0;
    let mut carry =
        on_rows(&mut out.as_chunks_mut().0[..rows.len()], &a.as_chunks().0[..rows.len()], rows, carry != 0);
    let mut index = rows.as_flattened().len();
    while index < b.len() || carry && index < a.len() {
        (out[index], carry) = step(a[index], b.get(index).copied().unwrap_or(0), carry);
        index += 1;
    }
    out[index..].copy_from_slice(&a[index..]);
    carry
}

/// `out = a + b`, where `b` is no longer than `a`, and `out` one limb longer.
pub fn add(out: &mut [u64], a: &[u64], b: &[u64]) {
    out[a.len()] = ripple(&mut out[..a.len()], a, b, begin_sum, limb_sum, u64::carrying_add).into();
}

/// `out = a - b`, where `b` is no greater than `a`, and `out` as long.
pub fn subtract(out: &mut [u64], a: &[u64], b: &[u64]) {
    ripple(out, a, b, begin_difference, limb_difference, u64::borrowing_sub);
}

/// Adds a signed magnitude to a number that is no shorter, in two's complement.
pub fn accumulate(sum: &mut [u64], negative: bool, term: &[u64]) {
    let mask = if negative { u64::MAX } else { 0 };
    let mut carry = negative;
    let (low, high) = sum.split_at_mut(term.len());
    for (limb, &term) in low.iter_mut().zip(term) {
        (*limb, carry) = limb.carrying_add(term ^ mask, carry);
    }
    // Once the carry makes up for the sign, nothing more changes.
    for limb in high {
        if carry == negative {
            break;
        }
        (*limb, carry) = limb.carrying_add(mask, carry);
    }
}

/// Turns two's complement into a magnitude, and says whether the number is negative.
pub fn take_sign(limbs: &mut [u64]) -> bool {
    let negative = limbs.last().is_some_and(|top| top >> 63 == 1);
    if negative {
        let mut carry = true;
        limbs.iter_mut().for_each(|limb| (*limb, carry) = (!*limb).overflowing_add(carry.into()));
    }
    negative
}

/// The limbs of a signed magnitude in two's complement, without end.
pub fn twos_complement(negative: bool, limbs: &[u64]) -> impl Iterator<Item = u64> {
    let mask = if negative { u64::MAX } else { 0 };
    limbs.iter().chain(std::iter::repeat(&0)).scan(negative, move |carry, &limb| {
        let complement;
        (complement, *carry) = (limb ^ mask).overflowing_add((*carry).into());
        Some(complement)
    })
}

/// `out = a * factor`, where `out` is one limb longer than `a`.
fn multiply_by_limb(out: &mut [u64], a: &[u64], factor: u64) {
    let (done, high) = u32::try_from(factor).map_or((0, 0), |factor| begin_product(out, a, factor));
    let (out, a) = (&mut out[done..], &a[done..]);
    let (chunks, rest) = a.as_chunks::<4>();
    let mut high = limb_product(&mut out.as_chunks_mut().0[..chunks.len()], chunks, factor, high);
    for (out, limb) in out[a.len() - rest.len()..].iter_mut().zip(rest) {
        (*out, high) = limb.carrying_mul(factor, high);
    }
    out[a.len()] = high;
}

/// `product *= factor`, where the result is known to fit.
pub fn scale(product: &mut [u64], factor: u64) {
    let mut high = 0;
    product.iter_mut().for_each(|limb| (*limb, high) = limb.carrying_mul(factor, high));
}

/// `out = a * b` by the schoolbook method, where `out` is as long as both.
pub(crate) fn multiply(out: &mut [u64], a: &[u64], b: &[u64]) {
    multiply_by_limb(&mut out[..=a.len()], a, b[0]);
    let (chunks, rest) = a.as_chunks::<4>();
    for (row, &factor) in b.iter().enumerate().skip(1) {
        let (whole, end) = out[row..].split_at_mut(4 * chunks.len());
        let mut high = add_limb_product(whole.as_chunks_mut().0, chunks, factor);
        for (out, limb) in end.iter_mut().zip(rest) {
            (*out, high) = limb.carrying_mul_add(factor, *out, high);
        }
        out[row + a.len()] = high;
    }
}

/// Divides two limbs by one whose top bit is set, and which is greater than the higher of them. It gives the quotient and the
/// remainder, by multiplying with a reciprocal (Möller and Granlund, "Improved division by invariant integers").
#[inline(always)]
fn division_step(divisor: u64) -> impl Fn(u64, u64) -> (u64, u64) {
    let reciprocal = (join(!divisor, u64::MAX) / u128::from(divisor)) as u64;
    move |high, low| {
        let estimate = (u128::from(high) * u128::from(reciprocal)).wrapping_add(join(high + 1, low));
        let quotient = (estimate >> 64) as u64;
        let remainder = low.wrapping_sub(quotient.wrapping_mul(divisor));
        let too_large = remainder > estimate as u64;
        let quotient = quotient.wrapping_sub(too_large.into());
        let remainder =
            std::hint::select_unpredictable(too_large, remainder.wrapping_add(divisor), remainder);
        if remainder >= divisor {
            correct_upward(quotient, remainder, divisor)
        } else {
            (quotient, remainder)
        }
    }
}

/// Divides by one limb, giving each limb of the quotient to `emit` with its index. Returns the remainder.
#[inline(always)]
pub fn divide_by_limb(a: &[u64], divisor: u64, mut emit: impl FnMut(usize, u64)) -> u64 {
    let shift = divisor.leading_zeros();
    let step = division_step(divisor << shift);
    let shifted = |high: u64, low: u64| (join(high, low) << (shift % 64) >> 64) as u64;
    let mut remainder = shifted(0, a.last().copied().unwrap_or(0));
    for index in (0..a.len()).rev() {
        let quotient;
        (quotient, remainder) = step(remainder, shifted(a[index], if index > 0 { a[index - 1] } else { 0 }));
        emit(index, quotient);
    }
    remainder >> shift
}

/// `a /= divisor`, whose top bit is set. Returns the remainder.
#[inline(always)]
pub(crate) fn shrink(a: &mut [u64], divisor: u64) -> u64 {
    let (step, mut remainder) = (division_step(divisor), 0);
    a.iter_mut().rev().for_each(|limb| (*limb, remainder) = step(remainder, *limb));
    remainder
}

/// `a % divisor`.
pub fn remainder_by_limb(a: &[u64], divisor: u64) -> u64 {
    match (a.len(), divisor.ilog2()) {
        (..24, _) | (_, 61..) => divide_by_limb(a, divisor, |_, _| {}),
        (..400, _) | (_, 59..) => weighted_remainder::<6>(a, divisor),
        _ => weighted_remainder::<24>(a, divisor),
    }
}

/// Each step multiplies `N` limbs by their weights modulo the divisor, and divides nothing. `N + 2` times the divisor fits a limb.
fn weighted_remainder<const N: usize>(a: &[u64], divisor: u64) -> u64 {
    let (divisor, mut weight) = (u128::from(divisor), 1);
    let mut next_weight = || {
        let next = (join(weight, 0) % divisor) as u64;
        std::mem::replace(&mut weight, next)
    };
    let weights: [u64; N] = std::array::from_fn(|_| next_weight());
    let carried_weights = [next_weight(), next_weight()];
    let (rows, top) = a.as_chunks::<N>();
    let start = top.iter().zip(weights).map(|(&limb, weight)| u128::from(limb) * u128::from(weight)).sum();
    let sum = rows.iter().rfold(start, |sum: u128, row| {
        dot_product(row, &weights) + dot_product(&[sum as u64, (sum >> 64) as u64], &carried_weights)
    });
    (sum % divisor) as u64
}

/// Out of line, so that this rare step is a branch and not part of the loop's latency.
#[cold]
#[inline(never)]
fn correct_upward(quotient: u64, remainder: u64, divisor: u64) -> (u64, u64) {
    (quotient + 1, remainder - divisor)
}

#[inline(always)]
fn join(high: u64, low: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

/// The 64 bits of a magnitude from bit `start` up.
#[inline]
pub fn bits_at(limbs: &[u64], start: usize) -> u64 {
    let limb = |index: usize| limbs.get(index).copied().unwrap_or(0);
    (join(limb(start / 64 + 1), limb(start / 64)) >> (start % 64)) as u64
}

pub fn any_bits_below(limbs: &[u64], end: usize) -> bool {
    limbs.iter().take(end / 64).any(|&limb| limb != 0)
        || limbs.get(end / 64).is_some_and(|limb| limb & ((1 << (end % 64)) - 1) != 0)
}

/// `a / b` for a `b` of several limbs, if the quotient is small and the top bits of both decide it.
pub fn short_quotient(a: &[u64], b: &[u64]) -> Option<u64> {
    if bit_length(a) > bit_length(b) + 60 {
        return None;
    }
    let start = bit_length(b) - 64;
    let (top, divisor) = (join(bits_at(a, start + 64), bits_at(a, start)), u128::from(bits_at(b, start)));
    let quotient = top / divisor;
    // The true divisor is below `divisor + 1`.
    (quotient * (divisor + 1) <= top).then_some(quotient as u64)
}

/// `out = a << count`, where `out` is `count / 64 + 1` limbs longer than `a`.
pub fn shift_left(out: &mut [u64], a: &[u64], count: usize) {
    let (zeros, out) = out.split_at_mut(count / 64);
    zeros.fill(0);
    let Some((&lowest, higher)) = a.split_first() else { return out.fill(0) };
    // Two shifts, since one by 64 is not defined.
    let spill = |below: u64| below >> 1 >> (63 - count % 64);
    (out[0], out[a.len()]) = (lowest << (count % 64), spill(a[a.len() - 1]));
    for (out, (&limb, &below)) in out[1..].iter_mut().zip(higher.iter().zip(a)) {
        *out = limb << (count % 64) | spill(below);
    }
}

/// Fills `out` with `combine` of the limbs of `a` and `b`. A function of its own, where the compiler knows that they do not overlap.
#[inline(never)]
pub fn combine(out: &mut [u64], a: &[u64], b: &[u64], combine: impl Fn(u64, u64) -> u64) {
    out.iter_mut().zip(a.iter().zip(b)).for_each(|(out, (&a, &b))| *out = combine(a, b));
}

/// Fills `out` with the limbs of `a >> count`.
pub fn shift_right(out: &mut [u64], a: &[u64], count: usize) {
    let kept = a.get(count / 64..).unwrap_or_default();
    let (inner, top) = out.split_at_mut(out.len().min(kept.len().saturating_sub(1)));
    for (out, pair) in inner.iter_mut().zip(kept.windows(2)) {
        *out = pair[0] >> (count % 64) | pair[1] << 1 << (63 - count % 64);
    }
    top.iter_mut().zip(inner.len()..).for_each(|(out, index)| *out = bits_at(a, count + 64 * index));
}

#[cfg(test)]
mod tests {
    use super::*;
    use dashu_int::UBig;

    #[test]
    fn a_carry_may_cause_another_at_any_limb() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in (2..90).flat_map(|len| [len; 60]) {
            let [mut a, mut b] = [len + 1, len].map(|len| Vec::from_iter((0..len).map(|_| random.u64(1..))));
            let (place, factor) = (random.usize(..len), u64::from(random.u32(..) >> random.u32(..32) | 1));
            match random.u8(..4) {
                0 => b[place] = !a[place],
                1 => b[place] = a[place],
                2 => a[place] = u64::MAX / factor,
                _ => {}
            }
            let (big_a, big_b, mut out) = (UBig::from_words(&a), UBig::from_words(&b), vec![1; len + 2]);
            add(&mut out, &a, &b);
            assert_eq!(UBig::from_words(&out), &big_a + &big_b);
            multiply(&mut out, &a, &[factor]);
            assert_eq!(UBig::from_words(&out), &big_a * factor);
            subtract(&mut out[..=len], &a, &b);
            assert_eq!(UBig::from_words(&out[..=len]), &big_a - &big_b);
        }
    }
}
