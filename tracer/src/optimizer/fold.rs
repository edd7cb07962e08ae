//! The fold rules. Each reads as its identity, and moves towards one canonical form, so folding ends.

use super::Facts;
use crate::ir::Binary::{self, *};
use crate::ir::{Op, Ref, Trace};

/// An operation that is about to be emitted.
pub struct Candidate<'a> {
    pub trace: &'a Trace,
    pub facts: &'a [Facts],
    pub op: Binary,
    pub a: Ref,
    pub b: Ref,
}

pub enum Rewrite {
    Same(Ref),
    Constant(u64),
    Binary(Binary, Ref, Ref),
    WithConstant(Binary, Ref, u64),
    /// The sum of these two, each shifted right by this count.
    SumOfShifts([Ref; 2], u64),
}

pub struct Rule {
    pub name: &'static str,
    /// IR on which it fires, of the inputs `x` and `y` or the float `f`, with the result `r`.
    pub example: &'static str,
    pub apply: fn(&Candidate) -> Option<Rewrite>,
}

macro_rules! rules {
    ($($name:ident: $example:literal,)*) => {
        pub const RULES: &[Rule] = &[$(Rule { name: stringify!($name), example: $example, apply: $name }),*];
    };
}

rules! {
    both_constant: "r = mul 6, 7",
    constant_goes_right: "r = add 3, x",
    neutral_operand: "r = xor x, 0",
    same_operand: "r = sub x, x",
    subtract_constant: "r = sub x, 5",
    combine_constants: "a = add x, 3; r = add a, 4",
    multiply_by_power_of_two: "r = mul x, 8",
    shift_left_then_right: "a = and x, 255; b = shl a, 2; r = sar b, 2",
    shift_right_then_left: "a = and x, -4; b = sar a, 2; r = shl b, 2",
    shift_each_term: "a = sar x, 4; b = shl a, 2; c = sar y, 2; d = add b, c; e = add d, 8; r = sar e, 2",
    combine_shifts: "a = sar x, 60; r = sar a, 9",
    needless_mask: "a = shl x, 2; r = and a, -4",
    ordered_extreme: "a = and x, 7; b = or y, -8; r = max a, b",
    divide_natural_by_power_of_two: "a = and x, 0xffff; r = rem a, 16",
    divide_float_by_power_of_two: "r = float_div f, 4.0",
}

impl Candidate<'_> {
    fn right(&self) -> Option<u64> {
        self.trace.constant(self.b)
    }

    fn facts(&self, value: Ref) -> Facts {
        self.facts[value.index()]
    }

    /// `x` and `c`, if the left operand is `x op c`.
    fn left_is(&self, op: Binary) -> Option<(Ref, u64)> {
        let left = &self.trace[self.a];
        (left.op == Op::Binary(op)).then(|| Some((left.args[0], self.trace.constant(left.args[1])?)))?
    }

    /// The terms of a sum that can be shifted right one by one: it cannot overflow, and its low bits cannot carry.
    fn separable_terms(&self, sum: Ref, count: u64) -> Option<[Ref; 2]> {
        let (Op::Binary(Add), &[a, b]) = (self.trace[sum].op, &self.trace[sum].args[..]) else { return None };
        let is_multiple = |term| self.facts(term).are_zero(!ShiftLeft.apply(!0, count));
        let fits = Facts::cannot_overflow(Add, self.facts(a), self.facts(b));
        (fits && (is_multiple(a) || is_multiple(b))).then_some([a, b])
    }

    /// Whether `value` is `x << count`, and lost nothing by it.
    fn is_lossless_shift(&self, value: Ref, count: u64) -> bool {
        let shift = &self.trace[value];
        shift.op == Op::Binary(ShiftLeft)
            && self.trace.constant(shift.args[1]) == Some(count)
            && Facts::cannot_overflow(ShiftLeft, self.facts(shift.args[0]), Facts::exactly(count))
    }
}

fn both_constant(c: &Candidate) -> Option<Rewrite> {
    Some(Rewrite::Constant(c.op.apply(c.trace.constant(c.a)?, c.right()?)))
}

/// c + x is x + c.
fn constant_goes_right(c: &Candidate) -> Option<Rewrite> {
    (c.op.is_commutative() && c.trace.constant(c.a).is_some()).then_some(Rewrite::Binary(c.op, c.b, c.a))
}

/// x + 0 and x * 1 are x.
fn neutral_operand(c: &Candidate) -> Option<Rewrite> {
    matches!((c.op, c.right()?), (Add | Or | Xor | ShiftLeft | ShiftRight, 0) | (Multiply | Divide, 1))
        .then_some(Rewrite::Same(c.a))
}

/// x - x is 0, and x & x is x.
fn same_operand(c: &Candidate) -> Option<Rewrite> {
    match c.op {
        Subtract | Xor if c.a == c.b => Some(Rewrite::Constant(0)),
        And | Or | Min | Max if c.a == c.b => Some(Rewrite::Same(c.a)),
        _ => None,
    }
}

/// x - c is x + -c.
fn subtract_constant(c: &Candidate) -> Option<Rewrite> {
    (c.op == Subtract).then_some(Rewrite::WithConstant(Add, c.a, c.right()?.wrapping_neg()))
}

/// (x + c) + d is x + (c + d).
fn combine_constants(c: &Candidate) -> Option<Rewrite> {
    let ((x, first), second) = (c.left_is(c.op)?, c.right()?);
    matches!(c.op, Add | Multiply | And | Or | Xor)
        .then(|| Rewrite::WithConstant(c.op, x, c.op.apply(first, second)))
}

/// x * 2^k is x << k.
fn multiply_by_power_of_two(c: &Candidate) -> Option<Rewrite> {
    let factor = c.right().filter(|factor| c.op == Multiply && factor.is_power_of_two())?;
    Some(Rewrite::WithConstant(ShiftLeft, c.a, factor.ilog2().into()))
}

/// (x << k) >> k is x, if the left shift lost nothing.
fn shift_left_then_right(c: &Candidate) -> Option<Rewrite> {
    let (x, count) = c.left_is(ShiftLeft)?;
    (c.op == ShiftRight && c.right()? == count && c.is_lossless_shift(c.a, count)).then_some(Rewrite::Same(x))
}

/// (x >> k) << k is x without its low k bits.
fn shift_right_then_left(c: &Candidate) -> Option<Rewrite> {
    let (x, count) = c.left_is(ShiftRight)?;
    (c.op == ShiftLeft && c.right()? == count)
        .then(|| Rewrite::WithConstant(And, x, ShiftLeft.apply(!0, count)))
}

/// ((x << k) + y) >> k is x + (y >> k), if nothing overflows. A third term may follow.
fn shift_each_term(c: &Candidate) -> Option<Rewrite> {
    let count = c.right().filter(|_| c.op == ShiftRight)?;
    let terms = c.separable_terms(c.a, count)?;
    let inner = terms.into_iter().filter_map(|term| c.separable_terms(term, count)).flatten();
    let cancels = terms.into_iter().chain(inner).any(|term| c.is_lossless_shift(term, count));
    cancels.then_some(Rewrite::SumOfShifts(terms, count))
}

/// (x >> j) >> k is x >> (j + k).
fn combine_shifts(c: &Candidate) -> Option<Rewrite> {
    let ((x, first), second) = (c.left_is(ShiftRight)?, c.right()?);
    (c.op == ShiftRight).then(|| Rewrite::WithConstant(ShiftRight, x, (first % 64 + second % 64).min(63)))
}

/// x & m is x, if x has no bits outside m.
fn needless_mask(c: &Candidate) -> Option<Rewrite> {
    (c.op == And && c.facts(c.a).are_zero(!c.right()?)).then_some(Rewrite::Same(c.a))
}

/// max(x, y) is x, if x cannot be less than y.
fn ordered_extreme(c: &Candidate) -> Option<Rewrite> {
    let ordered =
        [(c.a, c.b), (c.b, c.a)].into_iter().find(|&(less, more)| c.facts(less).high <= c.facts(more).low);
    match (c.op, ordered?) {
        (Min, (extreme, _)) | (Max, (_, extreme)) => Some(Rewrite::Same(extreme)),
        _ => None,
    }
}

/// x / 2^k is x >> k, and x % 2^k is its low k bits, if x is not negative.
fn divide_natural_by_power_of_two(c: &Candidate) -> Option<Rewrite> {
    let divisor = c
        .right()
        .filter(|&divisor| divisor.is_power_of_two() && divisor as i64 > 0 && c.facts(c.a).is_natural())?;
    match c.op {
        Divide => Some(Rewrite::WithConstant(ShiftRight, c.a, divisor.ilog2().into())),
        Remainder => Some(Rewrite::WithConstant(And, c.a, divisor - 1)),
        _ => None,
    }
}

/// x / 2^k is x * 2^-k, exactly, if both are normal numbers.
fn divide_float_by_power_of_two(c: &Candidate) -> Option<Rewrite> {
    let divisor = f64::from_bits(c.right().filter(|&bits| c.op == FloatDivide && bits << 12 == 0)?);
    (divisor.is_normal() && divisor.recip().is_normal())
        .then(|| Rewrite::WithConstant(FloatMultiply, c.a, divisor.recip().to_bits()))
}
