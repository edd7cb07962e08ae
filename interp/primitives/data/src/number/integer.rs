//! Integers of any size. The common operations write straight into their result on the Lisp heap.

use lisp_magnitudes::limbs;
use lisp_vm::*;
use num_bigint::BigInt;
use num_traits::FromPrimitive;
use std::cmp::Ordering;

/// Integers this wide are allowed whatever `integer-width` says.
const ALWAYS_ALLOWED_BITS: usize = 128;
/// No integer is wider, so that a product or power that cannot fit fails before it is computed.
const MAX_BITS: usize = 1 << 33;

/// An argument that satisfies `integerp`.
#[derive(Clone, Copy)]
pub struct Integer(Value);

/// An integer as a sign and limbs, whether or not it is a bignum.
#[derive(Clone, Copy)]
struct Parts {
    negative: bool,
    small: u64,
    big: Option<Bignum>,
}

impl Parts {
    #[inline(always)]
    fn limbs(&self) -> &[u64] {
        match &self.big {
            Some(big) => big.limbs(),
            None => &std::slice::from_ref(&self.small)[..usize::from(self.small != 0)],
        }
    }
}

impl FromValue for Integer {
    #[inline(always)]
    fn from_value(vm: &Heap, value: Value) -> Result<Integer> {
        Integer::of(value).ok_or_else(|| vm.wrong_type("integerp", value))
    }
}

impl IntoValue for Integer {
    #[inline(always)]
    fn into_value(self, _: &Heap) -> Value {
        self.0
    }
}

#[cold]
pub(super) fn overflow(vm: &Leaf) -> Signal {
    vm.signal_named("overflow-error", &[])
}

#[cold]
pub(super) fn division_by_zero(vm: &Leaf) -> Signal {
    vm.signal_named("arith-error", &[])
}

/// Signals unless `integer-width` allows a result of this many bits.
#[inline]
fn check_width(vm: &Leaf, bits: usize) -> Result<()> {
    if bits <= ALWAYS_ALLOWED_BITS {
        return Ok(());
    }
    let width = sym!(vm, "integer-width").value_or_nil(vm).as_natural().unwrap_or(MAX_BITS);
    if bits > width.min(MAX_BITS) { Err(overflow(vm)) } else { vm.check_room(bits / 8, 1) }
}

/// The integer whose magnitude `fill` writes, and whose sign it returns.
#[inline(always)]
fn build(vm: &Leaf, capacity: usize, fill: impl FnOnce(&mut [u64]) -> bool) -> Integer {
    Integer(vm.integer_of_limbs(capacity, fill))
}

impl Integer {
    pub const ZERO: Integer = Integer(Value::fixnum(0));
    pub const ONE: Integer = Integer(Value::fixnum(1));
    pub const MINUS_ONE: Integer = Integer(Value::fixnum(-1));

    #[inline(always)]
    pub fn of(value: Value) -> Option<Integer> {
        (value.is_fixnum() || value.is_bignum()).then_some(Integer(value))
    }

    /// An operand of integer arithmetic, where a marker stands for its position.
    #[inline(always)]
    pub fn operand(vm: &Leaf, value: Value) -> Result<Integer> {
        if let Some(integer) = Integer::of(value) {
            return Ok(integer);
        }
        Integer::of(vm.marker_as_number(value)?).ok_or_else(|| vm.wrong_type("integer-or-marker-p", value))
    }

    #[inline(always)]
    pub fn new(vm: &Leaf, number: impl Into<i128>) -> Integer {
        Integer(vm.integer(number))
    }

    pub fn of_big_int(vm: &Leaf, number: &BigInt) -> Integer {
        Integer(vm.integer_of_big_int(number))
    }

    fn of_magnitude(vm: &Leaf, negative: bool, magnitude: &[u64]) -> Integer {
        Integer(vm.integer_of_magnitude(negative, magnitude))
    }

    /// The integer part of a float.
    #[inline]
    pub fn of_f64(vm: &Leaf, number: f64) -> Result<Integer> {
        if number.abs() < i64::MAX as f64 {
            return Ok(Integer::new(vm, number as i64));
        }
        let big = BigInt::from_f64(number).ok_or_else(|| overflow(vm))?;
        Integer::of_big_int(vm, &big).checked(vm)
    }

    #[inline(always)]
    pub fn value(self) -> Value {
        self.0
    }

    #[inline(always)]
    pub fn small(self) -> Option<i64> {
        self.0.as_fixnum()
    }

    /// The fixnum, or the extreme `i64` of a bignum's sign.
    #[inline(always)]
    pub fn saturated(self) -> i64 {
        self.small().unwrap_or_else(|| if self.is_negative() { i64::MIN } else { i64::MAX })
    }

    #[inline(always)]
    fn parts(self) -> Parts {
        Parts {
            negative: self.is_negative(),
            small: self.small().unwrap_or(0).unsigned_abs(),
            big: self.0.as_bignum(),
        }
    }

    #[inline(always)]
    pub fn is_negative(self) -> bool {
        self.0.as_bignum().map_or(self.small() < Some(0), |big| big.is_negative())
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.small() == Some(0)
    }

    pub fn is_odd(self) -> bool {
        limbs::any_bits_below(self.parts().limbs(), 1)
    }

    /// The number of bits in the magnitude.
    #[inline]
    pub fn bit_length(self) -> usize {
        limbs::bit_length(self.parts().limbs())
    }

    /// The number of bits that differ from the sign, in two's complement.
    pub fn count_bits(self) -> usize {
        let parts = self.parts();
        if !parts.negative {
            return parts.limbs().iter().map(|limb| limb.count_ones() as usize).sum();
        }
        let words = limbs::twos_complement(parts.negative, parts.limbs()).take(parts.limbs().len());
        words.map(|word| word.count_zeros() as usize).sum()
    }

    /// The integer itself, unless it is wider than `integer-width`.
    #[inline(always)]
    pub fn checked(self, vm: &Leaf) -> Result<Integer> {
        if self.0.is_fixnum() { Ok(self) } else { check_width(vm, self.bit_length()).map(|()| self) }
    }

    pub fn to_big_int(self) -> BigInt {
        self.0.as_bignum().map_or_else(|| self.saturated().into(), |big| big.to_big_int())
    }

    /// The nearest float.
    #[inline]
    pub fn to_f64(self) -> f64 {
        let Some(big) = self.0.as_bignum() else { return self.saturated() as f64 };
        let dropped = self.bit_length().saturating_sub(64);
        let top =
            limbs::bits_at(big.limbs(), dropped) | u64::from(limbs::any_bits_below(big.limbs(), dropped));
        let magnitude = libm::scalbn(top as f64, dropped.min(4096) as i32);
        if big.is_negative() { -magnitude } else { magnitude }
    }

    #[inline]
    pub fn compare(self, other: Integer) -> Ordering {
        match (self.0.as_bignum(), other.0.as_bignum()) {
            (Some(a), Some(b)) if a.is_negative() && b.is_negative() => limbs::compare(b.limbs(), a.limbs()),
            (Some(a), Some(b)) if !a.is_negative() && !b.is_negative() => {
                limbs::compare(a.limbs(), b.limbs())
            }
            _ => self.saturated().cmp(&other.saturated()),
        }
    }

    pub fn compare_with_float(self, float: f64) -> Option<Ordering> {
        // Rounding keeps order, so only a tie needs a closer look. The float is then integral or infinite.
        Some(self.to_f64().partial_cmp(&float)?.then_with(|| match self.small() {
            Some(small) => small.cmp(&(float as i64)),
            None => BigInt::from_f64(float).map_or(0f64.total_cmp(&float), |big| self.to_big_int().cmp(&big)),
        }))
    }

    #[inline]
    pub fn add(self, vm: &Leaf, other: Integer) -> Integer {
        match (self.small(), other.small()) {
            (Some(a), Some(b)) => Integer::new(vm, a + b),
            (Some(0), _) => other,
            _ => add_parts(vm, self.parts(), other.parts()),
        }
    }

    #[inline]
    pub fn subtract(self, vm: &Leaf, other: Integer) -> Integer {
        match (self.small(), other.small()) {
            (Some(a), Some(b)) => Integer::new(vm, a - b),
            _ => add_parts(vm, self.parts(), Parts { negative: !other.is_negative(), ..other.parts() }),
        }
    }

    #[inline]
    pub fn negate(self, vm: &Leaf) -> Integer {
        Integer::ZERO.subtract(vm, self)
    }

    /// The first term plus or minus each of the others, added up within the result.
    pub fn sum(vm: &Leaf, terms: impl Iterator<Item = Integer> + Clone, subtracting: bool) -> Integer {
        let longest = terms.clone().map(|term| term.parts().limbs().len()).max().unwrap_or(0);
        build(vm, longest + 1, |sum| {
            sum.fill(0);
            for (index, term) in terms.map(Integer::parts).enumerate() {
                limbs::accumulate(sum, term.negative != (subtracting && index > 0), term.limbs());
            }
            limbs::take_sign(sum)
        })
    }

    /// This times some fixnums, multiplied up within the result.
    pub fn scaled(self, vm: &Leaf, factors: impl Iterator<Item = i64> + Clone) -> Integer {
        let parts = self.parts();
        build(vm, parts.limbs().len() + factors.clone().count(), |product| {
            let (low, high) = product.split_at_mut(parts.limbs().len());
            low.copy_from_slice(parts.limbs());
            high.fill(0);
            factors.fold(parts.negative, |negative, factor| {
                limbs::scale(product, factor.unsigned_abs());
                negative != (factor < 0)
            })
        })
    }

    #[inline]
    pub fn multiply(self, vm: &Leaf, other: Integer) -> Integer {
        if let (Some(a), Some(b)) = (self.small(), other.small()) {
            return Integer::new(vm, i128::from(a) * i128::from(b));
        }
        let (a, b) = (self.parts(), other.parts());
        if self.is_zero() || other.is_zero() {
            return Integer::ZERO;
        }
        build(vm, a.limbs().len() + b.limbs().len(), |product| {
            lisp_magnitudes::multiply(product, a.limbs(), b.limbs());
            a.negative != b.negative
        })
    }

    /// The quotient, rounded toward zero.
    #[inline]
    pub fn divide(self, vm: &Leaf, divisor: Integer) -> Result<Integer> {
        match (self.small(), divisor.small()) {
            (_, Some(0)) => Err(division_by_zero(vm)),
            (Some(a), Some(b)) => Ok(Integer::new(vm, a / b)),
            _ => Ok(self.divide_large(vm, divisor)),
        }
    }

    fn divide_large(self, vm: &Leaf, divisor: Integer) -> Integer {
        let (a, b) = (self.parts(), divisor.parts());
        let negative = a.negative != b.negative;
        if let &[limb] = b.limbs() {
            build(vm, a.limbs().len(), |quotient| {
                limbs::divide_by_limb(a.limbs(), limb, |index, limb| quotient[index] = limb);
                negative
            })
        } else if let Some(quotient) = limbs::short_quotient(a.limbs(), b.limbs()) {
            Integer::new(vm, if negative { -(quotient as i64) } else { quotient as i64 })
        } else {
            Integer::of_magnitude(vm, negative, lisp_magnitudes::divide(a.limbs(), b.limbs()).0.as_words())
        }
    }

    /// The remainder that has the sign of the dividend.
    #[inline]
    pub fn remainder(self, vm: &Leaf, divisor: Integer) -> Result<Integer> {
        match (self.small(), divisor.small()) {
            (_, Some(0)) => Err(division_by_zero(vm)),
            (Some(a), Some(b)) => Ok(Integer(Value::fixnum(a % b))),
            _ => Ok(self.remainder_large(vm, divisor)),
        }
    }

    fn remainder_large(self, vm: &Leaf, divisor: Integer) -> Integer {
        let (a, b) = (self.parts(), divisor.parts());
        if let &[limb] = b.limbs() {
            let magnitude = i128::from(match *a.limbs() {
                [low] => low % limb,
                [low, high] => ((u128::from(high) << 64 | u128::from(low)) % u128::from(limb)) as u64,
                _ => limbs::remainder_by_limb(a.limbs(), limb),
            });
            Integer::new(vm, if a.negative { -magnitude } else { magnitude })
        } else if let Some(quotient) = limbs::short_quotient(a.limbs(), b.limbs()) {
            let quotient = if a.negative == b.negative { quotient as i64 } else { -(quotient as i64) };
            let product = Integer::new(vm, quotient).multiply(vm, divisor);
            self.subtract(vm, product)
        } else {
            Integer::of_magnitude(vm, a.negative, lisp_magnitudes::divide(a.limbs(), b.limbs()).1.as_words())
        }
    }

    /// The remainder that has the sign of the divisor.
    #[inline]
    pub fn modulo(self, vm: &Leaf, divisor: Integer) -> Result<Integer> {
        let remainder = self.remainder(vm, divisor)?;
        let is_right = remainder.is_zero() || remainder.is_negative() == divisor.is_negative();
        Ok(if is_right { remainder } else { remainder.add(vm, divisor) })
    }

    /// The quotient rounded toward zero, and its remainder.
    #[inline]
    pub fn divide_with_remainder(self, vm: &Leaf, divisor: Integer) -> Result<(Integer, Integer)> {
        let (a, b) = (self.parts(), divisor.parts());
        if b.limbs().len() <= 1 || limbs::short_quotient(a.limbs(), b.limbs()).is_some() {
            return Ok((self.divide(vm, divisor)?, self.remainder(vm, divisor)?));
        }
        let (quotient, remainder) = lisp_magnitudes::divide(a.limbs(), b.limbs());
        Ok((
            Integer::of_magnitude(vm, a.negative != b.negative, quotient.as_words()),
            Integer::of_magnitude(vm, a.negative, remainder.as_words()),
        ))
    }

    pub fn power(self, vm: &Leaf, exponent: Integer) -> Result<Integer> {
        if exponent.is_zero() {
            return Ok(Integer::ONE);
        } else if let Some(base @ -1..=1) = self.small() {
            return Ok(if exponent.is_odd() { self } else { Integer::new(vm, base * base) });
        }
        let exponent = u32::try_from(exponent.saturated()).map_err(|_| overflow(vm))?;
        if let Some(power) = self.small().and_then(|base| i128::from(base).checked_pow(exponent)) {
            return Ok(Integer::new(vm, power));
        }
        check_width(vm, (self.bit_length() - 1).saturating_mul(exponent as usize))?;
        let negative = self.is_negative() && exponent % 2 == 1;
        Integer::of_magnitude(vm, negative, &lisp_magnitudes::power(self.parts().limbs(), exponent))
            .checked(vm)
    }

    /// Shifts left, as far as memory allows.
    pub fn shift_left(self, vm: &Leaf, count: usize) -> Integer {
        let parts = self.parts();
        build(vm, parts.limbs().len() + count / 64 + 1, |out| {
            limbs::shift_left(out, parts.limbs(), count);
            parts.negative
        })
    }

    /// Multiplies by a power of two, rounding down.
    #[inline]
    pub fn shift(self, vm: &Leaf, count: i64) -> Result<Integer> {
        let (parts, distance) = (self.parts(), count.unsigned_abs() as usize);
        match self.small() {
            Some(small) if count <= 0 || small == 0 => Ok(Integer(Value::fixnum(small >> distance.min(63)))),
            Some(small) if count <= 64 => Ok(Integer::new(vm, i128::from(small) << count)),
            _ if count > 0 => {
                check_width(vm, self.bit_length() + distance)?;
                Ok(self.shift_left(vm, distance))
            }
            _ => Ok(build(vm, parts.limbs().len().saturating_sub(distance / 64) + 1, |out| {
                limbs::shift_right(out, parts.limbs(), distance);
                if parts.negative && limbs::any_bits_below(parts.limbs(), distance) {
                    limbs::accumulate(out, false, &[1]);
                }
                parts.negative
            })),
        }
    }

    /// Combines the bits of two integers in two's complement.
    #[inline]
    pub fn bitwise(self, vm: &Leaf, other: Integer, combine: impl Fn(u64, u64) -> u64) -> Integer {
        if let (Some(a), Some(b)) = (self.small(), other.small()) {
            return Integer(Value::fixnum(combine(a as u64, b as u64) as i64));
        }
        let (a, b) = (self.parts(), other.parts());
        build(vm, a.limbs().len().max(b.limbs().len()) + 1, |out| {
            // Limbs that both have, of numbers that are their own two's complement, go quickly.
            let plain = if a.negative || b.negative { 0 } else { a.limbs().len().min(b.limbs().len()) };
            let (low, high) = out.split_at_mut(plain);
            limbs::combine(low, a.limbs(), b.limbs(), &combine);
            let pairs = limbs::twos_complement(a.negative, &a.limbs()[plain..])
                .zip(limbs::twos_complement(b.negative, &b.limbs()[plain..]));
            high.iter_mut().zip(pairs).for_each(|(out, (a, b))| *out = combine(a, b));
            limbs::take_sign(out)
        })
    }
}

fn add_parts(vm: &Leaf, a: Parts, b: Parts) -> Integer {
    let (large, small) = if limbs::compare(a.limbs(), b.limbs()).is_lt() { (b, a) } else { (a, b) };
    let same_sign = a.negative == b.negative;
    build(vm, large.limbs().len() + usize::from(same_sign), |out| {
        (if same_sign { limbs::add } else { limbs::subtract })(out, large.limbs(), small.limbs());
        large.negative
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use num_integer::Integer as _;
    use num_traits::{ToPrimitive, Zero};

    /// Limbs of all zeros or ones are likely, since they make carries run.
    fn sample(random: &mut fastrand::Rng) -> BigInt {
        let longest = if random.bool() { 3 } else { [20, 20, 20, 20, 20, 600][random.usize(..6)] };
        let magnitude = (0..random.usize(..=longest)).fold(BigInt::ZERO, |sum, _| {
            (sum << 64)
                + [0, 1, u64::MAX, 1 << 61, random.u64(..), random.u64(..) >> random.u32(..64)]
                    [random.usize(..6)]
        });
        if random.bool() { -magnitude } else { magnitude }
    }

    #[test]
    fn every_operation_agrees_with_num_bigint() {
        let check = |vm: &mut Vm| {
            let mut random = fastrand::Rng::with_seed(1);
            for _ in 0..5000 {
                let (y, count, factor) = (sample(&mut random), random.usize(..200), random.i64(..) >> 3);
                let x = if random.bool() {
                    sample(&mut random)
                } else {
                    &y * (factor >> (count % 62)) + random.i8(-1..=1)
                };
                let (a, b) = (Integer::of_big_int(vm, &x), Integer::of_big_int(vm, &y));
                let mut results = vec![
                    (a.add(vm, b), &x + &y),
                    (a.subtract(vm, b), &x - &y),
                    (a.multiply(vm, b), &x * &y),
                    (Integer::sum(vm, [a, b, b].into_iter(), true), &x - &y - &y),
                    (a.scaled(vm, [factor, -3].into_iter()), &x * factor * -3),
                    (a.shift(vm, count as i64).unwrap(), &x << count),
                    (a.shift(vm, -(count as i64)).unwrap(), &x >> count),
                    (a.bitwise(vm, b, |a, b| a & b), &x & &y),
                    (a.bitwise(vm, b, |a, b| a ^ b), &x ^ &y),
                ];
                if !y.is_zero() {
                    results.push((a.divide(vm, b).unwrap(), &x / &y));
                    results.push((a.remainder(vm, b).unwrap(), &x % &y));
                    results.push((a.modulo(vm, b).unwrap(), x.mod_floor(&y)));
                }
                for (operation, (actual, expected)) in results.into_iter().enumerate() {
                    let expected = vm.integer_of_big_int(&expected);
                    assert!(vm.eql(actual.value(), expected), "operation {operation} on {x} and {y}");
                }
                assert_eq!((a.compare(b), Some(a.to_f64())), (x.cmp(&y), x.to_f64()));
            }
        };
        Vm::run(check).unwrap();
    }
}
