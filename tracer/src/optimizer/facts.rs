//! What is known of a word: its signed range, and some of its bits.

use crate::ir::{Binary, Condition, Tag};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Facts {
    pub low: i64,
    pub high: i64,
    zeros: u64,
    ones: u64,
}

fn low_bits(count: u32) -> u64 {
    1u64.checked_shl(count).unwrap_or(0).wrapping_sub(1)
}

impl Facts {
    pub const UNKNOWN: Facts = Facts::range(i64::MIN, i64::MAX);

    pub const fn range(low: i64, high: i64) -> Facts {
        Facts { low, high, zeros: 0, ones: 0 }
    }

    pub fn exactly(bits: u64) -> Facts {
        Facts { low: bits as i64, high: bits as i64, zeros: !bits, ones: bits }
    }

    pub fn tagged(tag: &Tag) -> Facts {
        Facts::bits((tag.mask & !tag.bits).into(), tag.bits.into())
    }

    fn bits(zeros: u64, ones: u64) -> Facts {
        Facts { zeros, ones, ..Facts::UNKNOWN }
    }

    /// Both at once. Facts that contradict each other describe code that cannot run, so either will do.
    pub fn and(self, other: Facts) -> Facts {
        let (zeros, ones) = (self.zeros | other.zeros, self.ones | other.ones);
        let unknown_sign = !(zeros | ones) & 1 << 63;
        let mut low = self.low.max(other.low).max((ones | unknown_sign) as i64);
        let mut high = self.high.min(other.high).min((!zeros & !unknown_sign) as i64);
        // Rounding to the known low bits is what makes `i < n` prove that `i + 1` fits, for tagged numbers.
        let aligned = low_bits(zeros.trailing_ones().min(62)) as i64;
        (low, high) = (low.saturating_add(aligned) & !aligned, high & !aligned);
        if low > high || zeros & ones != 0 {
            return self;
        }
        let shared = !low_bits(64 - (low ^ high).leading_zeros());
        let both = Facts { low, high, zeros: zeros | !low as u64 & shared, ones: ones | low as u64 & shared };
        if both.zeros & both.ones == 0 { both } else { self }
    }

    /// What holds of a word that is one or the other.
    pub fn or(self, other: Facts) -> Facts {
        Facts::range(self.low.min(other.low), self.high.max(other.high))
            .and(Facts::bits(self.zeros & other.zeros, self.ones & other.ones))
    }

    pub fn constant(self) -> Option<u64> {
        (self.low == self.high).then_some(self.low as u64)
    }

    pub fn allows(self, bits: u64) -> bool {
        (self.low..=self.high).contains(&(bits as i64)) && bits & self.zeros == 0 && !bits & self.ones == 0
    }

    pub fn is_natural(self) -> bool {
        self.low >= 0
    }

    pub fn are_zero(self, mask: u64) -> bool {
        self.zeros & mask == mask
    }

    /// The bits under `mask`, if all are known.
    pub fn masked(self, mask: u64) -> Option<u64> {
        ((self.zeros | self.ones) & mask == mask).then_some(self.ones & mask)
    }

    pub fn has_tag(self, tag: &Tag) -> Option<bool> {
        let wanted = Facts::tagged(tag);
        if self.zeros & wanted.ones | self.ones & wanted.zeros != 0 {
            return Some(false);
        }
        (self.zeros & wanted.zeros == wanted.zeros && self.ones & wanted.ones == wanted.ones).then_some(true)
    }

    /// The range of the mathematical result, for an operation that can overflow.
    pub fn exact_range(op: Binary, a: Facts, b: Facts) -> Option<(i128, i128)> {
        let [a_low, a_high, b_low, b_high] = [a.low, a.high, b.low, b.high].map(i128::from);
        match op {
            Binary::Add => Some((a_low + b_low, a_high + b_high)),
            Binary::Subtract => Some((a_low - b_high, a_high - b_low)),
            Binary::Multiply => {
                let corners = [a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high];
                Some((corners.into_iter().min()?, corners.into_iter().max()?))
            }
            Binary::ShiftLeft => b.constant().map(|count| (a_low << (count & 63), a_high << (count & 63))),
            _ => None,
        }
    }

    pub fn cannot_overflow(op: Binary, a: Facts, b: Facts) -> bool {
        Facts::exact_range(op, a, b)
            .is_some_and(|(low, high)| i64::try_from(low).is_ok() && i64::try_from(high).is_ok())
    }

    /// The facts of a result. A `checked` one did not overflow.
    pub fn of_binary(op: Binary, a: Facts, b: Facts, checked: bool) -> Facts {
        let clamp = |bound: i128| bound.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
        let range = match Facts::exact_range(op, a, b) {
            Some((low, high)) if checked || Facts::cannot_overflow(op, a, b) => {
                Facts::range(clamp(low), clamp(high))
            }
            _ => Facts::UNKNOWN,
        };
        let count = b.constant().map(|count| count as u32 & 63);
        let shared_zeros = low_bits((a.zeros & b.zeros).trailing_ones());
        let magnitude = |facts: Facts| facts.low.unsigned_abs().max(facts.high.unsigned_abs());
        range.and(match (op, count) {
            (Binary::Add | Binary::Subtract, _) => {
                let known = low_bits(((a.zeros | a.ones) & (b.zeros | b.ones)).trailing_ones());
                let bits = op.apply(a.ones, b.ones);
                Facts::bits(!bits & known, bits & known)
            }
            (Binary::Multiply, _) => {
                Facts::bits(low_bits(a.zeros.trailing_ones() + b.zeros.trailing_ones()), 0)
            }
            (Binary::And, _) => {
                let high = [a, b].into_iter().filter(|side| side.is_natural()).map(|side| side.high).min();
                Facts::bits(a.zeros | b.zeros, a.ones & b.ones)
                    .and(high.map_or(Facts::UNKNOWN, |high| Facts::range(0, high)))
            }
            (Binary::Or, _) => Facts::bits(a.zeros & b.zeros, a.ones | b.ones),
            (Binary::Xor, _) => {
                Facts::bits(a.zeros & b.zeros | a.ones & b.ones, a.zeros & b.ones | a.ones & b.zeros)
            }
            (Binary::ShiftLeft, Some(count)) => {
                Facts::bits(a.zeros << count | low_bits(count), a.ones << count)
            }
            (Binary::ShiftLeft, None) => Facts::bits(low_bits(a.zeros.trailing_ones()), 0),
            (Binary::ShiftRight, Some(count)) => Facts::range(a.low >> count, a.high >> count)
                .and(Facts::bits((a.zeros as i64 >> count) as u64, (a.ones as i64 >> count) as u64)),
            (Binary::ShiftRight, None) => Facts::range(a.low.min(0), a.high.max(0)),
            (Binary::Divide, _) if b.low > 0 => {
                Facts::range((a.low / b.low).min(a.low / b.high), (a.high / b.low).max(a.high / b.high))
            }
            (Binary::Divide, _) if a.low > i64::MIN => {
                Facts::range(-(magnitude(a) as i64), magnitude(a) as i64)
            }
            (Binary::Remainder, _) => {
                let bound = magnitude(b).saturating_sub(1) as i64;
                Facts::range(a.low.min(0).max(-bound), a.high.max(0).min(bound))
                    .and(Facts::bits(shared_zeros, 0))
            }
            (Binary::Min | Binary::Max, _) => {
                let pick = |x: i64, y: i64| op.apply(x as u64, y as u64) as i64;
                Facts::range(pick(a.low, b.low), pick(a.high, b.high))
                    .and(Facts::bits(a.zeros & b.zeros, a.ones & b.ones))
            }
            _ => Facts::UNKNOWN,
        })
    }

    pub fn decide(condition: Condition, a: Facts, b: Facts) -> Option<bool> {
        match condition {
            Condition::Equal
                if a.high < b.low || b.high < a.low || a.zeros & b.ones | a.ones & b.zeros != 0 =>
            {
                Some(false)
            }
            Condition::Equal => a.constant().and(b.constant()).map(|_| true),
            Condition::Below if !(a.is_natural() && b.is_natural()) => None,
            Condition::Less | Condition::Below if a.high < b.low => Some(true),
            Condition::Less | Condition::Below if a.low >= b.high => Some(false),
            _ => None,
        }
    }

    /// What the operands must be for the condition to have this truth.
    pub fn given(condition: Condition, truth: bool, a: Facts, b: Facts) -> (Facts, Facts) {
        let without = |facts: Facts, other: Facts| match other.constant().map(|bits| bits as i64) {
            Some(end) if end == facts.low => facts.and(Facts::range(end.saturating_add(1), i64::MAX)),
            Some(end) if end == facts.high => facts.and(Facts::range(i64::MIN, end.saturating_sub(1))),
            _ => facts,
        };
        match (condition, truth) {
            // Only a constant passes on its bits: a load may be hoisted on the strength of a tag.
            (Condition::Equal, true) if b.constant().is_some() => (a.and(b), b),
            (Condition::Equal, false) => (without(a, b), without(b, a)),
            (Condition::Less, true) => (
                a.and(Facts::range(i64::MIN, b.high.saturating_sub(1))),
                b.and(Facts::range(a.low.saturating_add(1), i64::MAX)),
            ),
            (Condition::Less, false) => {
                (a.and(Facts::range(b.low, i64::MAX)), b.and(Facts::range(i64::MIN, a.high)))
            }
            (Condition::Below, true) if b.is_natural() => {
                Facts::given(Condition::Less, true, a.and(Facts::range(0, i64::MAX)), b)
            }
            _ => (a, b),
        }
    }
}
