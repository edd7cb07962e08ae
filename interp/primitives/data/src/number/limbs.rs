//! Arithmetic on magnitudes, as slices of 64-bit limbs with the lowest first.

use std::cmp::Ordering;

type Row = [u64; 4];

/// The number of significant bits of a magnitude whose last limb is not zero.
#[inline]
pub fn bit_length(limbs: &[u64]) -> usize {
    limbs.last().map_or(0, |top| 64 * limbs.len() - top.leading_zeros() as usize)
}

#[inline]
pub fn compare(a: &[u64], b: &[u64]) -> Ordering {
    a.len().cmp(&b.len()).then_with(|| a.iter().rev().cmp(b.iter().rev()))
}

/// Applies a step with a carry to `a` and the no longer `b`, into `out`, which is as long as `a`. `on_rows` makes many steps.
#[inline(always)]
fn ripple(
    out: &mut [u64],
    a: &[u64],
    b: &[u64],
    on_rows: impl Fn(&mut [Row], &[Row], &[Row]) -> bool,
    step: impl Fn(u64, u64, bool) -> (u64, bool),
) -> bool {
    let rows = b.as_chunks().0;
    let mut carry = on_rows(&mut out.as_chunks_mut().0[..rows.len()], &a.as_chunks().0[..rows.len()], rows);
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
    out[a.len()] = ripple(&mut out[..a.len()], a, b, lisp_vm::limb_sum, u64::carrying_add).into();
}

/// `out = a - b`, where `b` is no greater than `a`, and `out` as long.
pub fn subtract(out: &mut [u64], a: &[u64], b: &[u64]) {
    ripple(out, a, b, lisp_vm::limb_difference, u64::borrowing_sub);
}

/// Adds a signed magnitude to a longer number in two's complement.
pub fn accumulate(sum: &mut [u64], negative: bool, term: &[u64]) {
    let mask = if negative { u64::MAX } else { 0 };
    let mut carry = negative;
    for (limb, &term) in sum.iter_mut().zip(term.iter().chain(std::iter::repeat(&0))) {
        (*limb, carry) = limb.carrying_add(term ^ mask, carry);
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
pub fn multiply_by_limb(out: &mut [u64], a: &[u64], factor: u64) {
    let (chunks, rest) = a.as_chunks::<4>();
    let mut high = lisp_vm::limb_product(&mut out.as_chunks_mut().0[..chunks.len()], chunks, factor);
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
pub fn multiply(out: &mut [u64], a: &[u64], b: &[u64]) {
    multiply_by_limb(&mut out[..=a.len()], a, b[0]);
    for (row, &factor) in b.iter().enumerate().skip(1) {
        let mut high = 0;
        for (out, limb) in out[row..].iter_mut().zip(a) {
            (*out, high) = limb.carrying_mul_add(factor, *out, high);
        }
        out[row + a.len()] = high;
    }
}

/// Divides by one limb, giving each limb of the quotient to `emit` with its index. Returns the remainder.
///
/// Each step multiplies by a reciprocal (Möller and Granlund, "Improved division by invariant integers").
#[inline(always)]
pub fn divide_by_limb(a: &[u64], divisor: u64, mut emit: impl FnMut(usize, u64)) -> u64 {
    let shift = divisor.leading_zeros();
    let divisor = divisor << shift;
    let reciprocal = (join(!divisor, u64::MAX) / u128::from(divisor)) as u64;
    let shifted = |high: u64, low: u64| (join(high, low) << (shift % 64) >> 64) as u64;
    let mut remainder = shifted(0, a.last().copied().unwrap_or(0));
    for index in (0..a.len()).rev() {
        let next = shifted(a[index], if index > 0 { a[index - 1] } else { 0 });
        let estimate =
            (u128::from(remainder) * u128::from(reciprocal)).wrapping_add(join(remainder + 1, next));
        let mut quotient = (estimate >> 64) as u64;
        remainder = next.wrapping_sub(quotient.wrapping_mul(divisor));
        let too_large = remainder > estimate as u64;
        quotient = quotient.wrapping_sub(too_large.into());
        remainder = std::hint::select_unpredictable(too_large, remainder.wrapping_add(divisor), remainder);
        if remainder >= divisor {
            (quotient, remainder) = correct_upward(quotient, remainder, divisor);
        }
        emit(index, quotient);
    }
    remainder >> shift
}

/// `a % divisor`. Each step multiplies four limbs by their weights modulo the divisor, and divides nothing.
pub fn remainder_by_limb(a: &[u64], divisor: u64) -> u64 {
    // Above this, five products could overflow their sum.
    const LARGEST: u64 = 1 << 61;
    if a.len() < 24 || divisor > LARGEST {
        return divide_by_limb(a, divisor, |_, _| {});
    }
    let (divisor, mut weights) = (u128::from(divisor), [1u64; 6]);
    (1..6).for_each(|power| weights[power] = (join(weights[power - 1], 0) % divisor) as u64);
    let weigh = |limb: u64, power: usize| u128::from(limb) * u128::from(weights[power]);
    let (rows, top) = a.as_chunks::<4>();
    let start: u128 = top.iter().enumerate().map(|(power, &limb)| weigh(limb, power)).sum();
    let sum = rows.iter().rfold(start, |sum, row| {
        u128::from(row[0])
            + weigh(row[1], 1)
            + weigh(row[2], 2)
            + weigh(row[3], 3)
            + weigh(sum as u64, 4)
            + weigh((sum >> 64) as u64, 5)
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
    let mut below = 0;
    for (out, &limb) in out.iter_mut().zip(a.iter().chain(&[0])) {
        *out = (join(limb, below) << (count % 64) >> 64) as u64;
        below = limb;
    }
}

/// Fills `out` with the limbs of `a >> count`.
pub fn shift_right(out: &mut [u64], a: &[u64], count: usize) {
    out.iter_mut().enumerate().for_each(|(index, out)| *out = bits_at(a, count + 64 * index));
}
