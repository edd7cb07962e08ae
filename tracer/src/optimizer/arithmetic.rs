//! Arithmetic and guards on their way through the optimizer.

use super::fold::{Candidate, RULES, Rewrite};
use super::{Facts, Optimizer};
use crate::ir::Binary::{self, *};
use crate::ir::{Checked, Class, Condition, Op, Ref, Tag, Unary};

impl Optimizer<'_> {
    /// An earlier instruction that computed the same.
    fn earlier(&mut self, op: Op, a: Ref, b: Ref) -> Option<Ref> {
        self.computed
            .get(&(op, a, b))
            .copied()
            .filter(|_| self.passes.cse)
            .inspect(|_| self.fired.push("cse"))
    }

    pub(super) fn unary(&mut self, op: Unary, a: Ref) -> Ref {
        if let Some(bits) = self.out.constant(a).filter(|_| self.passes.fold) {
            return self.constant(op.result(), op.apply(bits));
        }
        self.earlier(Op::Unary(op), a, a).unwrap_or_else(|| {
            let result = self.emit(Op::Unary(op), &[a]);
            self.computed.insert((Op::Unary(op), a, a), result);
            result
        })
    }

    pub(super) fn with(&mut self, op: Binary, a: Ref, operand: i64) -> Ref {
        let b = self.constant(op.class(), operand as u64);
        self.binary(op, a, b)
    }

    pub(super) fn binary(&mut self, op: Binary, a: Ref, b: Ref) -> Ref {
        let candidate = Candidate { trace: &self.out, facts: &self.facts, op, a, b };
        let rules = if self.passes.fold { RULES } else { &[] };
        if let Some((rule, rewrite)) = rules.iter().find_map(|rule| Some((rule, (rule.apply)(&candidate)?))) {
            self.fired.push(rule.name);
            return match rewrite {
                Rewrite::Same(value) => value,
                Rewrite::Constant(bits) => self.constant(op.class(), bits),
                Rewrite::Binary(op, a, b) => self.binary(op, a, b),
                Rewrite::WithConstant(op, a, bits) => self.with(op, a, bits as i64),
                Rewrite::SumOfShifts(terms, count) => {
                    let [a, b] = terms.map(|term| self.with(ShiftRight, term, count as i64));
                    self.binary(Add, a, b)
                }
            };
        }
        if let Some(earlier) = self.earlier(Op::Binary(op), a, b) {
            return earlier;
        }
        let facts = self.result_facts(op, a, b, false);
        if let Some(bits) = facts.constant() {
            self.fired.push("ranges");
            return self.constant(Class::Word, bits);
        }
        let result = match self.out.constant(b).map(|bits| bits as i64) {
            Some(divisor @ (2.. | -0x7FFF_FFFF_FFFF_FFFF..=-2))
                if self.passes.division && matches!(op, Divide | Remainder) =>
            {
                self.divide_by_constant(op, a, divisor)
            }
            _ => self.emit(Op::Binary(op), &[a, b]),
        };
        self.learn(result, facts);
        self.computed.insert((Op::Binary(op), a, b), result);
        result
    }

    fn result_facts(&self, op: Binary, a: Ref, b: Ref, checked: bool) -> Facts {
        if !self.passes.ranges || op.class() == Class::Float {
            return Facts::UNKNOWN;
        }
        Facts::of_binary(op, self.facts(a), self.facts(b), checked)
    }

    fn divide_by_constant(&mut self, op: Binary, a: Ref, divisor: i64) -> Ref {
        self.fired.push("division");
        let quotient = self.divide_by_positive(a, divisor.unsigned_abs());
        if op == Remainder {
            let product = self.with(Multiply, quotient, divisor.abs());
            return self.binary(Subtract, a, product);
        }
        let zero = self.constant(Class::Word, 0);
        if divisor < 0 { self.binary(Subtract, zero, quotient) } else { quotient }
    }

    fn divide_by_positive(&mut self, a: Ref, divisor: u64) -> Ref {
        let sign = self.with(ShiftRight, a, 63);
        if divisor.is_power_of_two() {
            let bias = self.with(And, sign, divisor as i64 - 1);
            let biased = self.binary(Add, a, bias);
            return self.with(ShiftRight, biased, divisor.ilog2().into());
        }
        // The rounded-up reciprocal gives the exact floor while its error, times the dividend, stays below one
        // unit (Granlund and Montgomery, 1994). At the last shift it always does. Remainders are multiples of a power
        // of two that divides both numbers, which allows as many units.
        let facts = self.facts(a);
        let largest = u128::from(facts.low.unsigned_abs().max(facts.high.unsigned_abs()));
        let reciprocal = |shift: u32| (1u128 << (64 + shift)) / u128::from(divisor) + 1;
        let zeros =
            (1..=divisor.trailing_zeros()).take_while(|count| facts.are_zero((1 << count) - 1)).count();
        let is_exact = |&shift: &u32| {
            let error = reciprocal(shift) * u128::from(divisor) - (1 << (64 + shift));
            (error * largest) >> zeros < 1 << (64 + shift)
        };
        let shift = (0..divisor.ilog2()).find(is_exact).unwrap_or(divisor.ilog2());
        let mut high = self.with(MultiplyHigh, a, reciprocal(shift) as i64);
        if (reciprocal(shift) as i64) < 0 {
            high = self.binary(Add, high, a);
        }
        let floor = self.with(ShiftRight, high, shift.into());
        self.binary(Subtract, floor, sign)
    }

    pub(super) fn checked(&mut self, op: Checked, mut a: Ref, mut b: Ref, snapshot: Option<u32>) -> Ref {
        if self.passes.fold && op != Checked::Subtract && self.out.constant(a).is_some() {
            (a, b) = (b, a);
        }
        let both_constant = self.passes.fold && self.out.constant(a).and(self.out.constant(b)).is_some();
        if (self.passes.ranges || both_constant)
            && Facts::cannot_overflow(op.wrapping(), self.facts(a), self.facts(b))
        {
            self.fired.push("ranges");
            return self.binary(op.wrapping(), a, b);
        }
        if let Some(earlier) = self.earlier(Op::Checked(op), a, b) {
            return earlier;
        }
        let result = self.emit_exit(Op::Checked(op), &[a, b], snapshot);
        self.learn(result, self.result_facts(op.wrapping(), a, b, true));
        self.computed.insert((Op::Checked(op), a, b), result);
        result
    }

    pub(super) fn select(&mut self, condition: Condition, args @ [a, b, if_true, if_false]: [Ref; 4]) -> Ref {
        let is_one_value = self.passes.fold && if_true == if_false;
        if let Some(truth) = self.decide(condition, a, b).or(is_one_value.then_some(true)) {
            self.fired.push("select");
            return if truth { if_true } else { if_false };
        }
        let result = self.emit(Op::Select(condition), &args);
        if self.passes.ranges {
            // A compared word is only chosen where the comparison came out that way.
            let chosen = |truth, value| match Facts::given(condition, truth, self.facts(a), self.facts(b)) {
                (facts, _) if value == a => facts,
                (_, facts) if value == b => facts,
                _ => self.facts(value),
            };
            self.learn(result, chosen(true, if_true).or(chosen(false, if_false)));
        }
        result
    }

    fn has_passed(&self, op: Op, a: Ref, b: Ref) -> bool {
        self.passes.guards && self.computed.contains_key(&(op, a, b))
    }

    fn decide(&self, condition: Condition, a: Ref, b: Ref) -> Option<bool> {
        let passed = |condition, truth, a, b| self.has_passed(Op::Guard(condition, truth), a, b);
        if self.passes.fold {
            if let (Some(a), Some(b)) = (self.out.constant(a), self.out.constant(b)) {
                return Some(condition.apply(a, b));
            }
            if a == b && condition.class() == Class::Word {
                return Some(condition == Condition::Equal);
            }
        }
        if let Some(truth) = [true, false].into_iter().find(|&truth| passed(condition, truth, a, b)) {
            return Some(truth);
        }
        match condition {
            Condition::Less if passed(Condition::Less, true, b, a) => Some(false),
            Condition::Below if self.facts(a).is_natural() && passed(Condition::Less, true, a, b) => {
                Some(true)
            }
            _ if self.passes.ranges && condition.class() == Class::Word => {
                Facts::decide(condition, self.facts(a), self.facts(b))
            }
            _ => None,
        }
    }

    pub(super) fn guard(
        &mut self,
        condition: Condition,
        truth: bool,
        mut a: Ref,
        mut b: Ref,
        snapshot: Option<u32>,
    ) {
        if condition == Condition::Equal && self.out.constant(a).is_some() {
            (a, b) = (b, a);
        }
        let op = Op::Guard(condition, truth);
        if self.guard_unless_known(
            op,
            self.decide(condition, a, b).map(|known| known == truth),
            &[a, b],
            snapshot,
        ) && condition.class() == Class::Word
            && self.passes.ranges
        {
            let (a_facts, b_facts) = Facts::given(condition, truth, self.facts(a), self.facts(b));
            self.learn(a, a_facts);
            self.learn(b, b_facts);
        }
    }

    pub(super) fn guard_tag(&mut self, tag: &'static Tag, truth: bool, a: Ref, snapshot: Option<u32>) {
        let op = Op::GuardTag(tag, truth);
        let known = self.facts(a).has_tag(tag).filter(|_| self.passes.guards).map(|known| known == truth);
        if self.guard_unless_known(op, known.or(self.has_passed(op, a, a).then_some(true)), &[a], snapshot)
            && truth
        {
            self.learn(a, Facts::tagged(tag));
        }
    }

    /// Says whether the guard was emitted, and can pass.
    fn guard_unless_known(
        &mut self,
        op: Op,
        passes: Option<bool>,
        args: &[Ref],
        snapshot: Option<u32>,
    ) -> bool {
        if passes == Some(true) {
            self.fired.push("guards");
            return false;
        }
        let guard = self.emit_exit(op, args, snapshot);
        self.computed.insert((op, args[0], args[args.len() - 1]), guard);
        self.unreachable |= passes == Some(false);
        passes.is_none()
    }
}
