//! Finds `and`, `or` and `not` in nests of `if`.

use crate::expr::{Expr, Kind, Role, Var, Variables};

/// What becomes of a form's value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Effect,
    Test,
    Value,
}

/// How many `not`s a test has, and how many it would have with a negation pushed into it.
fn negations(test: &Expr) -> (usize, usize) {
    let operands = match test.kind {
        Kind::Constant(_) => return (0, 0),
        Kind::Call("not") => {
            let (plain, _) = negations(&test.parts[0]);
            return (plain + 1, plain);
        }
        Kind::And | Kind::Or => &test.parts,
        Kind::If | Kind::Progn => test.tails(),
        _ => return (0, 1),
    };
    let counts = operands.iter().map(negations);
    counts.fold((0, 0), |sum, (plain, pushed)| (sum.0 + plain, sum.1 + pushed.min(plain + 1)))
}

pub fn reads_better_negated(test: &Expr) -> bool {
    let (plain, pushed) = negations(test);
    pushed < plain
}

/// A test that holds when this one does not.
pub fn negated(mut test: Expr) -> Expr {
    let (plain, pushed) = negations(&test);
    let operands = match test.kind {
        Kind::Constant(value) => return Expr::constant(value.is_nil().into()),
        Kind::Call("not") => return test.parts[0].take(),
        Kind::And | Kind::Or if pushed <= plain + 1 => {
            test.kind = if test.kind == Kind::And { Kind::Or } else { Kind::And };
            &mut test.parts[..]
        }
        Kind::If | Kind::Progn if pushed <= plain + 1 => test.tails_mut(),
        _ => return Kind::Call("not").of([test]),
    };
    operands.iter_mut().for_each(|operand| *operand = negated(operand.take()));
    test
}

/// An `and` or an `or` of the operands, with those of its own kind spliced in.
pub fn joined(kind: Kind, operands: impl IntoIterator<Item = Expr>) -> Expr {
    let mut parts = Vec::new();
    for operand in operands {
        if operand.kind == kind { parts.extend(operand.parts) } else { parts.push(operand) }
    }
    if kind == Kind::Or {
        parts.retain(|part| !part.is_nil());
    }
    if parts.len() > 1 { kind.of(parts) } else { parts.pop().unwrap_or_default() }
}

/// The parts that may give a test its true value, if it is of a kind that has such.
fn sources_of_truth(test: &Expr) -> Option<std::ops::Range<usize>> {
    let count = test.parts.len();
    match test.kind {
        Kind::And | Kind::Progn => Some(count - 1..count),
        Kind::Or => Some(0..count),
        Kind::If => Some(1..count),
        _ => None,
    }
}

/// Whether the value of `test`, when that is true, has just been put in `kept`.
fn keeps(test: &Expr, kept: Var) -> bool {
    match sources_of_truth(test) {
        Some(sources) => test.parts[sources].iter().all(|part| keeps(part, kept)),
        None => test.is_nil() || test.written() == Some(kept),
    }
}

fn stop_keeping(test: &mut Expr) {
    match sources_of_truth(test) {
        Some(sources) => test.parts[sources].iter_mut().for_each(stop_keeping),
        None => *test = test.parts.pop().unwrap_or_default(),
    }
}

/// The plainest form of an `if`, whose parts are simplified. One with a single arm has nil for its else.
pub fn conditional([test, then, otherwise]: [Expr; 3], usage: Use, variables: &Variables) -> Expr {
    let kept = |arm: &Expr| arm.read().filter(|&var| variables[var].role == Role::Kept);
    if let Some(value) = test.as_constant() {
        return if value.is_non_nil() { then } else { otherwise };
    }
    let is_chain = |arm: &Expr| arm.kind == Kind::If;
    let swaps = match (then.is_nil(), otherwise.is_nil()) {
        _ if kept(&then).is_some() || kept(&otherwise).is_some() => kept(&then).is_none(),
        (false, false) if usage == Use::Test && (then.is_true() || otherwise.is_true()) => !then.is_true(),
        (false, false) if is_chain(&then) != is_chain(&otherwise) => {
            let (plain, pushed) = negations(&test);
            is_chain(&then) && pushed <= plain
        }
        (false, false) => reads_better_negated(&test),
        (then_is_nil, otherwise_is_nil) => then_is_nil && !otherwise_is_nil,
    };
    let [mut test, then, otherwise] =
        if swaps { [negated(test), otherwise, then] } else { [test, then, otherwise] };
    if kept(&then).is_some_and(|var| keeps(&test, var)) {
        stop_keeping(&mut test);
        return joined(Kind::Or, [test, otherwise]);
    }
    match usage {
        Use::Effect if then.is_nil() && otherwise.is_nil() => test,
        Use::Test if then.is_true() => joined(Kind::Or, [test, otherwise]),
        Use::Test if otherwise.is_nil() => joined(Kind::And, [test, then]),
        _ if otherwise.is_nil() && is_chain(&then) && then.parts[2].is_nil() => {
            let [inner, then, _] = then.into_parts();
            Kind::If.of([joined(Kind::And, [test, inner]), then, otherwise])
        }
        _ => Kind::If.of([test, then, otherwise]),
    }
}
