//! Rounding a number, or an exact quotient, to an integer.

use super::integer::{division_by_zero, overflow};
use super::{Integer, Number};
use lisp_vm::*;
use num_traits::Float;

#[derive(Clone, Copy)]
enum Toward {
    Below,
    Above,
    Zero,
    NearestEven,
}

#[inline(always)]
fn rounded(vm: &Leaf, number: Number, divisor: Option<Number>, toward: Toward) -> Result<Integer> {
    match (number, divisor) {
        (Number::Integer(integer), None) => Ok(integer),
        (Number::Float(float), None) => Integer::of_f64(
            vm,
            match toward {
                Toward::Below => float.floor(),
                Toward::Above => float.ceil(),
                Toward::Zero => float,
                Toward::NearestEven => float.round_ties_even(),
            },
        ),
        (Number::Integer(dividend), Some(Number::Integer(divisor))) => {
            quotient(vm, dividend, divisor, toward)
        }
        (_, Some(divisor)) => float_quotient(vm, number, divisor, toward),
    }
}

#[inline]
fn quotient(vm: &Leaf, dividend: Integer, divisor: Integer, toward: Toward) -> Result<Integer> {
    let is_negative = dividend.is_negative() != divisor.is_negative();
    if matches!((toward, is_negative), (Toward::Zero, _) | (Toward::Below, false) | (Toward::Above, true)) {
        return dividend.divide(vm, divisor);
    }
    let (quotient, remainder) = dividend.divide_with_remainder(vm, divisor)?;
    let away_from_zero = !remainder.is_zero()
        && match toward {
            Toward::Below | Toward::Above | Toward::Zero => true,
            Toward::NearestEven => {
                let twice = remainder.add(vm, remainder);
                let twice = if is_negative { twice.negate(vm) } else { twice };
                let order =
                    if divisor.is_negative() { divisor.compare(twice) } else { twice.compare(divisor) };
                order.is_gt() || order.is_eq() && quotient.is_odd()
            }
        };
    let step = if is_negative { Integer::MINUS_ONE } else { Integer::ONE };
    Ok(if away_from_zero { quotient.add(vm, step) } else { quotient })
}

/// A finite number as an integer and the power of two to multiply it by.
fn decompose(vm: &Leaf, number: Number) -> Result<(Integer, i16)> {
    match number {
        Number::Integer(integer) => Ok((integer, 0)),
        Number::Float(float) if float.is_finite() => {
            let (mantissa, exponent, sign) = float.integer_decode();
            let zeros = mantissa.trailing_zeros() % 64;
            Ok((Integer::new(vm, (mantissa >> zeros) as i64 * i64::from(sign)), exponent + zeros as i16))
        }
        Number::Float(_) => Err(overflow(vm)),
    }
}

/// Divides exactly, since the float quotient could round across an integer.
fn float_quotient(vm: &Leaf, dividend: Number, divisor: Number, toward: Toward) -> Result<Integer> {
    if divisor.to_f64() == 0.0 {
        return Err(division_by_zero(vm));
    }
    let (dividend, dividend_scale) = decompose(vm, dividend)?;
    if matches!(divisor, Number::Float(float) if float.is_infinite()) {
        return Ok(Integer::ZERO);
    }
    let (divisor, divisor_scale) = decompose(vm, divisor)?;
    let common = dividend_scale.min(divisor_scale);
    let dividend = dividend.shift_left(vm, (dividend_scale - common) as usize);
    let divisor = divisor.shift_left(vm, (divisor_scale - common) as usize);
    quotient(vm, dividend, divisor, toward)?.checked(vm)
}

macro_rules! roundings {
    ($($name:literal $function:ident $toward:ident;)*) => {$(
        #[primitive($name, reads)]
        fn $function(vm: &Leaf, number: Number, divisor: Option<Number>) -> Result<Integer> {
            rounded(vm, number, divisor, Toward::$toward)
        }
    )*};
}

roundings! {
    "floor" floor Below;
    "ceiling" ceiling Above;
    "truncate" truncate Zero;
    "round" round NearestEven;
}
