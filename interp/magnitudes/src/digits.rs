//! Between magnitudes and their digits. A long decimal number is split in two at a power of ten, again and again.

use crate::limbs::{self, trimmed};
use crate::products::{power, product};
use dashu_int::UBig;
use std::cell::{OnceCell, RefCell};

/// A *group* is as many decimal digits as a limb holds.
const GROUP: usize = 19;
const GROUP_BASE: u64 = 10u64.pow(GROUP as u32);
/// So many digits are converted group by group.
const SHORT: usize = 16 * GROUP;

/// Ten to the power of `SHORT << level`.
struct Power {
    /// How many of its lowest limbs are zero. `high` has the others.
    zeros: usize,
    high: Vec<u64>,
    /// One followed by twice as many limbs as the power has, over the power.
    reciprocal: OnceCell<Vec<u64>>,
}

impl Power {
    fn new(level: usize) -> Power {
        let limbs = power(&[10], (SHORT << level) as u32);
        let zeros = limbs.iter().take_while(|&&limb| limb == 0).count();
        Power { zeros, high: trimmed(&limbs[zeros..]).to_vec(), reciprocal: OnceCell::new() }
    }

    /// Barrett's method, for a number below the square of the power. It leaves the remainder, and returns the quotient.
    fn divide(&self, number: &mut [u64]) -> Vec<u64> {
        let len = self.zeros + self.high.len();
        let Some(top) = number.get(len - 1..).map(trimmed) else { return Vec::new() };
        let reciprocal = self.reciprocal.get_or_init(|| {
            let one = [vec![0; 2 * len - self.zeros], vec![1]].concat();
            crate::divide(&one, &self.high).0.as_words().to_vec()
        });
        // Leaving limbs out only makes the estimate smaller, and by a few units at most.
        let unused = reciprocal.len().saturating_sub(top.len() + 1);
        let estimate = product(top, &reciprocal[unused..]);
        let mut quotient = [estimate.get(len + 1 - unused..).unwrap_or_default(), &[0]].concat();
        let rest = &mut number[self.zeros..];
        limbs::accumulate(rest, true, trimmed(&product(trimmed(&quotient), &self.high)));
        while limbs::compare(trimmed(rest), &self.high).is_ge() {
            limbs::accumulate(rest, true, &self.high);
            limbs::accumulate(&mut quotient, false, &[1]);
        }
        quotient
    }
}

/// The level of the power that splits so many digits, which are more than `SHORT`.
fn level_for(digits: usize) -> usize {
    ((digits - 1) / SHORT).ilog2() as usize
}

/// Gives `convert` the powers that so many digits need. They are kept, since they cost about as much as a conversion.
fn with_powers<R>(digits: usize, convert: impl FnOnce(&[Power]) -> R) -> R {
    thread_local! {
        static POWERS: RefCell<Vec<Power>> = const { RefCell::new(Vec::new()) };
    }
    POWERS.with_borrow_mut(|powers| {
        while SHORT << powers.len() < digits {
            powers.push(Power::new(powers.len()));
        }
        convert(powers)
    })
}

/// Fills `out`, which is whole groups and long enough, with leading zeros. The number is used up.
fn write_decimal(out: &mut [u8], number: &mut [u64], powers: &[Power]) {
    let len = trimmed(number).len();
    let number = &mut number[..len];
    if out.len() <= SHORT {
        return write_groups(out, number);
    }
    let level = level_for(out.len());
    let (high, low) = out.split_at_mut(out.len() - (SHORT << level));
    write_decimal(high, &mut powers[level].divide(number), powers);
    write_decimal(low, number, powers);
}

fn write_groups(out: &mut [u8], number: &mut [u64]) {
    const PAIRS: [[u8; 2]; 100] = {
        let (mut pairs, mut pair) = ([[0; 2]; 100], 0);
        while pair < 100 {
            pairs[pair as usize] = [b'0' + pair / 10, b'0' + pair % 10];
            pair += 1;
        }
        pairs
    };
    for group in out.as_chunks_mut::<GROUP>().0.iter_mut().rev() {
        let len = trimmed(number).len();
        let mut value = limbs::shrink(&mut number[..len], GROUP_BASE);
        for pair in group.as_rchunks_mut().1.iter_mut().rev() {
            (*pair, value) = (PAIRS[(value % 100) as usize], value / 100);
        }
        group[0] = b'0' + value as u8;
    }
}

/// In small letters where it needs them. The magnitude is not zero.
pub fn to_digits(magnitude: &[u64], radix: u32) -> String {
    if radix != 10 {
        return UBig::from_words(magnitude).in_radix(radix as _).to_string();
    }
    // A group is worth more than 63 bits.
    let mut digits = vec![0; limbs::bit_length(magnitude).div_ceil(63) * GROUP];
    with_powers(digits.len(), |powers| write_decimal(&mut digits, &mut magnitude.to_vec(), powers));
    str::from_utf8(&digits).expect("digits are ASCII").trim_start_matches('0').to_string()
}

fn read_decimal(digits: &[u8], powers: &[Power]) -> Vec<u64> {
    if digits.len() <= SHORT {
        let mut number = Vec::with_capacity(digits.len().div_ceil(GROUP));
        for group in digits.rchunks(GROUP).rev() {
            let mut carry = group.iter().fold(0, |value, digit| 10 * value + u64::from(digit - b'0'));
            number
                .iter_mut()
                .for_each(|limb: &mut u64| (*limb, carry) = limb.carrying_mul(GROUP_BASE, carry));
            number.push(carry);
        }
        return number;
    }
    let level = level_for(digits.len());
    let ((high, low), power) = (digits.split_at(digits.len() - (SHORT << level)), &powers[level]);
    let (high, low) = (read_decimal(high, powers), read_decimal(low, powers));
    let mut number = vec![0; power.zeros + power.high.len() + trimmed(&high).len()];
    crate::multiply(&mut number[power.zeros..], trimmed(&high), &power.high);
    limbs::accumulate(&mut number, false, trimmed(&low));
    number
}

/// Each byte must be a digit of the radix. The result may end with zeros.
pub fn from_digits(digits: &[u8], radix: u32) -> Vec<u64> {
    if radix == 10 {
        return with_powers(digits.len(), |powers| read_decimal(digits, powers));
    }
    let magnitude = str::from_utf8(digits).ok().and_then(|text| UBig::from_str_radix(text, radix).ok());
    magnitude.expect("the caller checked the digits").as_words().to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(number: UBig) {
        let text = number.to_string();
        assert_eq!(to_digits(number.as_words(), 10), text);
        assert_eq!(trimmed(&from_digits(text.as_bytes(), 10)), number.as_words());
        assert_eq!(trimmed(&from_digits(format!("{:0>700}", text).as_bytes(), 10)), number.as_words());
    }

    #[test]
    fn decimal_digits_agree_with_dashu() {
        let mut random = fastrand::Rng::with_seed(1);
        (0..1500).for_each(|round| check(crate::sample(&mut random, [4, 80, 1200][round % 3])));
    }

    #[test]
    fn so_do_those_around_the_powers_that_split_them() {
        for exponent in (1..40).flat_map(|times| SHORT * times - 1..=SHORT * times + 1) {
            let power = UBig::from(10u8).pow(exponent);
            [&power - 1u8, &power + 1u8, &power * 7u8 - 1u8, power].into_iter().for_each(check);
        }
    }
}
