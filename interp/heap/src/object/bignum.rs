//! Integers outside the fixnum range. The limbs are on the Lisp heap, so a bignum needs no finalizer.

use crate::space::Shape;
use crate::value::{tag, typed_value};
use crate::{Heap, Value};
use lisp_text::number::Number;
use num_bigint::{BigInt, BigUint, Sign};

typed_value!(
    /// A count of limbs that has the sign of the number, then the limbs of its magnitude, lowest first.
    Bignum, BIGNUM, is_bignum, as_bignum
);

impl Bignum {
    #[inline(always)]
    fn signed_count(self) -> isize {
        // SAFETY: a bignum starts with its count.
        unsafe { *(self.0.address() as *const isize) }
    }

    #[inline(always)]
    pub fn is_negative(self) -> bool {
        self.signed_count() < 0
    }

    /// The magnitude. Its last limb is not zero.
    #[inline(always)]
    pub fn limbs(&self) -> &[u64] {
        // SAFETY: the limbs follow the count. They never change, and a pointer into an object keeps it alive.
        unsafe {
            std::slice::from_raw_parts(
                (self.0.address() as *const u64).add(1),
                self.signed_count().unsigned_abs(),
            )
        }
    }

    /// The magnitude, in small letters where it needs them.
    pub fn digits(self, radix: u32) -> String {
        lisp_magnitudes::to_digits(self.limbs(), radix)
    }

    pub fn to_big_int(self) -> BigInt {
        let halves = self.limbs().iter().flat_map(|&limb| [limb as u32, (limb >> 32) as u32]);
        let sign = if self.is_negative() { Sign::Minus } else { Sign::Plus };
        BigInt::from_biguint(sign, BigUint::new(halves.collect()))
    }
}

impl Heap {
    /// The integer whose magnitude `fill` writes, to all of `capacity` limbs. It is negative if `fill`
    /// returns true, and a fixnum if it fits.
    #[inline]
    pub fn integer_of_limbs(&self, capacity: usize, fill: impl FnOnce(&mut [u64]) -> bool) -> Value {
        let words = self.allocate_sized(Shape::Raw, 8 * (1 + capacity));
        // SAFETY: the cell is fresh, and has room for the count and the limbs.
        let (count, limbs) =
            unsafe { (&mut *words.cast::<isize>(), std::slice::from_raw_parts_mut(words.add(1), capacity)) };
        let negative = fill(limbs);
        let used = lisp_magnitudes::limbs::trimmed(limbs).len();
        let lowest = limbs.first().copied().unwrap_or(0);
        if used <= 1 && lowest <= Value::MOST_POSITIVE_FIXNUM as u64 + u64::from(negative) {
            return Value::fixnum(if negative { -(lowest as i64) } else { lowest as i64 });
        }
        *count = if negative { -(used as isize) } else { used as isize };
        Value(words as u64 + tag::BIGNUM)
    }

    #[inline]
    pub fn integer(&self, number: impl Into<i128>) -> Value {
        let number: i128 = number.into();
        i64::try_from(number).ok().and_then(Value::checked_fixnum).unwrap_or_else(|| {
            let magnitude = number.unsigned_abs();
            self.integer_of_limbs(2, |limbs| {
                limbs.copy_from_slice(&[magnitude as u64, (magnitude >> 64) as u64]);
                number < 0
            })
        })
    }

    /// The value of a number that was scanned from text.
    pub fn number(&self, number: Number) -> Value {
        match number {
            Number::Small(number) => self.integer(number),
            Number::Float(number) => self.float(number),
            Number::Large { negative, digits, radix } => {
                self.integer_of_magnitude(negative, &lisp_magnitudes::from_digits(digits, radix))
            }
        }
    }

    pub fn integer_of_magnitude(&self, negative: bool, magnitude: &[u64]) -> Value {
        self.integer_of_limbs(magnitude.len(), |limbs| {
            limbs.copy_from_slice(magnitude);
            negative
        })
    }

    pub fn integer_of_big_int(&self, number: &BigInt) -> Value {
        let digits = number.iter_u64_digits();
        self.integer_of_limbs(digits.len(), |limbs| {
            limbs.iter_mut().zip(digits).for_each(|(limb, digit)| *limb = digit);
            number.sign() == Sign::Minus
        })
    }
}
