//! The arithmetic operators and comparisons.

use super::{Integer, Number};
use lisp_vm::*;
use std::cmp::Ordering;

/// Combines operands from the left: exactly until a float comes, and as floats from there on.
#[inline(always)]
fn fold(
    vm: &Leaf,
    first: Value,
    rest: &[Value],
    on_integers: impl Fn(Integer, &Leaf, Integer) -> Result<Integer>,
    on_floats: impl Fn(f64, f64) -> f64,
) -> Result<Value> {
    let mut result = Number::operand(vm, first)?;
    if rest.is_empty() {
        return Ok(first);
    }
    for &operand in rest {
        result = match (result, Number::operand(vm, operand)?) {
            (Number::Integer(a), Number::Integer(b)) => Number::Integer(on_integers(a, vm, b)?),
            (a, b) => Number::Float(on_floats(a.to_f64(), b.to_f64())),
        };
    }
    match result {
        Number::Integer(integer) => integer.checked(vm).map(Integer::value),
        float => Ok(float.into_value(vm)),
    }
}

/// Whether these are integers that would make a large intermediate result if taken two at a time.
#[inline(always)]
fn is_large_chain(operands: &[Value]) -> bool {
    operands.len() > 2
        && operands.iter().any(|operand| operand.is_bignum())
        && operands.iter().all(|&operand| Integer::of(operand).is_some())
}

#[inline(never)]
fn large_sum(vm: &Leaf, terms: &[Value], subtracting: bool) -> Result<Value> {
    Integer::sum(vm, terms.iter().copied().filter_map(Integer::of), subtracting)
        .checked(vm)
        .map(Integer::value)
}

#[inline(never)]
fn large_product(vm: &Leaf, factors: &[Value]) -> Result<Value> {
    let bignums = factors.iter().copied().filter(|factor| factor.is_bignum()).filter_map(Integer::of);
    let product = bignums.reduce(|product, factor| product.multiply(vm, factor)).unwrap_or(Integer::ONE);
    product.scaled(vm, factors.iter().filter_map(|factor| factor.as_fixnum())).checked(vm).map(Integer::value)
}

#[primitive("+", reads)]
fn add(vm: &Leaf, terms: &[Value]) -> Result<Value> {
    if let Some(sum) = terms.iter().try_fold(0i64, |sum, term| sum.checked_add(term.as_fixnum()?)) {
        return Ok(vm.integer(sum));
    }
    match terms {
        [] => unreachable!("that sum is a fixnum"),
        _ if is_large_chain(terms) => large_sum(vm, terms, false),
        [first, rest @ ..] => fold(vm, *first, rest, |a, vm, b| Ok(a.add(vm, b)), |a, b| a + b),
    }
}

#[primitive("-", reads)]
pub fn subtract(vm: &Leaf, terms: &[Value]) -> Result<Value> {
    match terms {
        [] => Ok(Value::fixnum(0)),
        &[only] => Ok(match Number::operand(vm, only)? {
            Number::Integer(integer) => integer.negate(vm).checked(vm)?.value(),
            Number::Float(float) => vm.float(-float),
        }),
        _ if is_large_chain(terms) => large_sum(vm, terms, true),
        [first, rest @ ..] => fold(vm, *first, rest, |a, vm, b| Ok(a.subtract(vm, b)), |a, b| a - b),
    }
}

#[primitive("*", reads)]
fn multiply(vm: &Leaf, factors: &[Value]) -> Result<Value> {
    match factors {
        [] => Ok(Value::fixnum(1)),
        _ if is_large_chain(factors) => large_product(vm, factors),
        [first, rest @ ..] => fold(vm, *first, rest, |a, vm, b| Ok(a.multiply(vm, b)), |a, b| a * b),
    }
}

#[primitive("/", reads)]
fn divide(vm: &Leaf, mut dividend: Value, divisors: &[Value]) -> Result<Value> {
    if divisors.is_empty() {
        return divide(vm, Value::fixnum(1), &[dividend]);
    } else if divisors[1..].iter().any(|divisor| divisor.as_float().is_some()) {
        dividend = Number::operand(vm, dividend)?.to_f64().into_value(vm);
    }
    fold(vm, dividend, divisors, Integer::divide, |a, b| a / b)
}

#[primitive("1+", reads)]
fn increment(vm: &Leaf, number: Value) -> Result<Value> {
    add(vm, &[number, Value::fixnum(1)])
}

#[primitive("1-", reads)]
fn decrement(vm: &Leaf, number: Value) -> Result<Value> {
    subtract(vm, &[number, Value::fixnum(1)])
}

#[primitive("%", reads)]
fn remainder(vm: &Leaf, dividend: Value, divisor: Value) -> Result<Integer> {
    let (dividend, divisor) = (Integer::operand(vm, dividend)?, Integer::operand(vm, divisor)?);
    dividend.remainder(vm, divisor)
}

#[primitive("mod", reads)]
fn modulo(vm: &Leaf, dividend: Value, divisor: Value) -> Result<Value> {
    fold(vm, dividend, &[divisor], Integer::modulo, |dividend, divisor| {
        let remainder = dividend % divisor;
        let has_wrong_sign = if divisor < 0.0 { remainder > 0.0 } else { remainder < 0.0 };
        if has_wrong_sign { remainder + divisor } else { remainder }
    })
}

#[primitive("abs", reads)]
fn abs(vm: &Leaf, number: Value) -> Result<Value> {
    let is_negative = match vm.check(number)? {
        Number::Integer(integer) => integer.is_negative(),
        Number::Float(float) => float.is_sign_negative(),
    };
    if is_negative { subtract(vm, &[number]) } else { Ok(number) }
}

#[primitive("expt", reads)]
fn expt(vm: &Leaf, base: Number, exponent: Number) -> Result<Number> {
    match (base, exponent) {
        (Number::Integer(base), Number::Integer(exponent)) if !exponent.is_negative() => {
            base.power(vm, exponent).map(Number::Integer)
        }
        _ => Ok(Number::Float(base.to_f64().powf(exponent.to_f64()))),
    }
}

#[inline(always)]
fn compare(vm: &Leaf, a: Value, b: Value) -> Result<Option<Ordering>> {
    if let (Some(a), Some(b)) = (a.as_fixnum(), b.as_fixnum()) {
        return Ok(Some(a.cmp(&b)));
    }
    Ok(Number::operand(vm, a)?.compare(Number::operand(vm, b)?))
}

macro_rules! comparisons {
    ($($name:literal $function:ident $holds:ident;)*) => {$(
        #[primitive($name, reads)]
        fn $function(vm: &Leaf, mut previous: Value, rest: &[Value]) -> Result<bool> {
            for &next in rest {
                if !compare(vm, previous, next)?.is_some_and(Ordering::$holds) {
                    return Ok(false);
                }
                previous = next;
            }
            Ok(true)
        }
    )*};
}

comparisons! {
    "=" all_equal is_eq;
    "<" increasing is_lt;
    ">" decreasing is_gt;
    "<=" never_decreasing is_le;
    ">=" never_increasing is_ge;
}

#[primitive("/=", reads)]
fn differ(vm: &Leaf, a: Value, b: Value) -> Result<bool> {
    Ok(compare(vm, a, b)? != Some(Ordering::Equal))
}

#[primitive("car-less-than-car", reads)]
pub fn car_less_than_car(vm: &Leaf, a: Value, b: Value) -> Result<bool> {
    let (a, b) = (vm.car(a)?, vm.car(b)?);
    increasing(vm, a, &[b])
}

#[inline(always)]
fn extreme(vm: &Leaf, mut best: Value, rest: &[Value], better: Ordering) -> Result<Value> {
    // Which of them is best is hard to foresee, so no branch depends on it.
    let pick = if better == Ordering::Greater { i64::max } else { i64::min };
    let among = |first| rest.iter().try_fold(first, |best, next| Some(pick(best, next.as_fixnum()?)));
    if let Some(best) = best.as_fixnum().and_then(among) {
        return Ok(Value::fixnum(best));
    }
    Number::operand(vm, best)?;
    for &next in rest {
        if compare(vm, next, best)? == Some(better) {
            best = next;
        } else if next.as_float().is_some_and(f64::is_nan) {
            return Ok(next);
        }
    }
    vm.marker_as_number(best)
}

#[primitive("max", reads)]
fn max(vm: &Leaf, first: Value, rest: &[Value]) -> Result<Value> {
    extreme(vm, first, rest, Ordering::Greater)
}

#[primitive("min", reads)]
fn min(vm: &Leaf, first: Value, rest: &[Value]) -> Result<Value> {
    extreme(vm, first, rest, Ordering::Less)
}
