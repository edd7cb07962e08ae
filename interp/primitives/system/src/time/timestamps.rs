//! Timestamps, which are exact fractions of a second, and their arithmetic.

use lisp_vm::*;
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed, ToPrimitive, Zero, float::FloatCore};
use std::cmp::Ordering;

const BILLION: i64 = 1_000_000_000;
const TRILLION: i64 = 1000 * BILLION;

#[derive(Clone)]
pub struct Time {
    pub ticks: BigInt,
    pub hertz: BigInt,
    /// Whether it was given as (TICKS . HZ), a form that results then keep.
    pub is_ratio: bool,
}

pub(crate) fn big(value: Value) -> Option<BigInt> {
    value.as_fixnum().map(BigInt::from).or_else(|| value.as_bignum().map(Bignum::to_big_int))
}

pub(crate) fn overflow(vm: &Heap) -> Signal {
    vm.error("Specified time is not representable")
}

impl Time {
    pub fn of_parts(seconds: i64, nanoseconds: i64) -> Time {
        Time { ticks: BigInt::from(seconds) * BILLION + nanoseconds, hertz: BILLION.into(), is_ratio: false }
    }

    fn of_float(float: f64) -> Time {
        let (mantissa, exponent, sign) = FloatCore::integer_decode(float);
        // That gives a subnormal number one bit more than it has.
        let (mantissa, exponent) =
            if float.is_subnormal() { (mantissa >> 1, exponent + 1) } else { (mantissa, exponent) };
        let (ticks, exponent) = (BigInt::from(mantissa) * sign, if float == 0.0 { 0 } else { exponent });
        Time { ticks: ticks << exponent.max(0), hertz: BigInt::one() << (-exponent).max(0), is_ratio: false }
    }

    fn of_list(list: Value) -> Option<Time> {
        let (high, rest) = (big(list.car_safe())?, list.cdr_safe().as_cons()?);
        let mut time = Time { ticks: (high << 16) + big(rest.car())?, hertz: BigInt::one(), is_ratio: false };
        for part in rest.cdr().items().take(2).chain(rest.cdr().is_fixnum().then_some(rest.cdr())) {
            (time.ticks, time.hertz) = (time.ticks * 1_000_000 + part.as_fixnum()?, time.hertz * 1_000_000);
        }
        Some(time)
    }

    pub fn at(&self, hertz: &BigInt) -> BigInt {
        (&self.ticks * hertz).div_floor(&self.hertz)
    }

    /// Whole seconds and nanoseconds.
    pub fn split(&self, vm: &mut Vm) -> Result<(i64, i64)> {
        let (seconds, nanoseconds) = self.at(&BILLION.into()).div_mod_floor(&BILLION.into());
        seconds.to_i64().zip(nanoseconds.to_i64()).ok_or_else(|| overflow(vm))
    }

    fn to_f64(&self) -> f64 {
        // The quotient gets more bits than a float has, and a last one that says whether it was exact.
        let shift = (self.hertz.bits() as i64 - self.ticks.bits() as i64 + 66).max(0);
        let (quotient, remainder) = (self.ticks.abs() << shift).div_rem(&self.hertz);
        let magnitude =
            (quotient | BigInt::from(!remainder.is_zero() as u8)).to_f64().unwrap_or(f64::INFINITY);
        magnitude
            * 0.5f64.powf((shift / 2) as f64)
            * 0.5f64.powf((shift - shift / 2) as f64)
            * if self.ticks.is_negative() { -1.0 } else { 1.0 }
    }

    pub fn to_ratio(&self, vm: &Heap) -> Value {
        cons!(vm, vm.integer_of_big_int(&self.ticks), vm.integer_of_big_int(&self.hertz))
    }

    pub fn to_list(&self, vm: &Heap) -> Value {
        let (seconds, fraction) = self.at(&TRILLION.into()).div_mod_floor(&TRILLION.into());
        let ((high, low), fraction) = (seconds.div_mod_floor(&65536.into()), fraction.to_i64().unwrap_or(0));
        list!(vm, vm.integer_of_big_int(&high), low.to_i64(), fraction / 1_000_000, fraction % 1_000_000)
    }
}

pub(crate) fn prefers_lists(vm: &Heap) -> bool {
    sym!(vm, "current-time-list").bound_value(vm) != Some(NIL)
}

/// The timestamp of so many ticks of a clock.
pub fn time_of_ticks(vm: &mut Vm, ticks: i64, hertz: i64) -> Value {
    Time { ticks: ticks.into(), hertz: hertz.into(), is_ratio: false }.into_value(vm)
}

impl IntoValue for Time {
    fn into_value(self, vm: &Heap) -> Value {
        if prefers_lists(vm) { self.to_list(vm) } else { self.to_ratio(vm) }
    }
}

impl FromValue for Time {
    fn from_value(vm: &Heap, value: Value) -> Result<Time> {
        let time = match value.kind() {
            _ if value.is_nil() => Some(current_time()),
            Kind::Float(float) if float.is_infinite() => return Err(overflow(vm)),
            Kind::Float(float) => (!float.is_nan()).then(|| Time::of_float(float)),
            Kind::Cons(pair) if pair.cdr().is_cons() => Time::of_list(value),
            Kind::Cons(pair) => big(pair.car())
                .zip(big(pair.cdr()).filter(Signed::is_positive))
                .map(|(ticks, hertz)| Time { ticks, hertz, is_ratio: true }),
            _ => big(value).map(|ticks| Time { ticks, hertz: BigInt::one(), is_ratio: false }),
        };
        time.ok_or_else(|| vm.error("Invalid time specification"))
    }
}

#[primitive("current-time")]
pub fn current_time() -> Time {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    Time::of_parts(now.as_secs() as i64, now.subsec_nanos().into())
}

#[primitive("float-time")]
fn float_time(vm: &mut Vm, time: OrNil) -> Result<f64> {
    time.as_float().map_or_else(|| vm.check::<Time>(time).map(|time| time.to_f64()), Ok)
}

fn add(vm: &mut Vm, a: Value, b: Value, sign: i32) -> Result<Value> {
    let first: Time = vm.check(a)?;
    let second: Time = if a == b { first.clone() } else { vm.check(b)? };
    let hertz = first.hertz.lcm(&second.hertz);
    let mut sum = Time {
        ticks: first.at(&hertz) + second.at(&hertz) * sign,
        hertz,
        is_ratio: first.is_ratio || second.is_ratio,
    };
    if first.hertz != second.hertz {
        // The sum is in lowest terms, but no coarser than the coarser operand.
        let (divisor, least) = (sum.ticks.gcd(&sum.hertz), first.hertz.min(second.hertz));
        let scale = least.div_ceil(&(&sum.hertz / &divisor));
        (sum.ticks, sum.hertz) = (sum.ticks / &divisor * &scale, sum.hertz / divisor * scale);
    }
    Ok(if sum.hertz.is_one() {
        vm.integer_of_big_int(&sum.ticks)
    } else if sum.is_ratio || !(TRILLION % &sum.hertz).is_zero() {
        sum.to_ratio(vm)
    } else {
        sum.into_value(vm)
    })
}

#[primitive("time-add")]
fn time_add(vm: &mut Vm, a: Value, b: Value) -> Result<Value> {
    add(vm, a, b, 1)
}

#[primitive("time-subtract")]
fn time_subtract(vm: &mut Vm, a: Value, b: Value) -> Result<Value> {
    if a == b { Ok(Time::of_parts(0, 0).into_value(vm)) } else { add(vm, a, b, -1) }
}

fn compare(vm: &mut Vm, a: Value, b: Value) -> Result<Ordering> {
    if a == b {
        return Ok(Ordering::Equal);
    }
    let (a, b): (Time, Time) = (vm.check(a)?, vm.check(b)?);
    Ok((a.ticks * b.hertz).cmp(&(b.ticks * a.hertz)))
}

#[primitive("time-less-p")]
fn time_less_p(vm: &mut Vm, a: Value, b: Value) -> Result<bool> {
    Ok(compare(vm, a, b)?.is_lt())
}

#[primitive("time-equal-p")]
fn time_equal_p(vm: &mut Vm, a: Value, b: Value) -> Result<bool> {
    Ok(a.is_nil() == b.is_nil() && compare(vm, a, b)?.is_eq())
}

#[primitive("time-convert")]
fn time_convert(vm: &mut Vm, time: Time, form: OrNil) -> Result<Value> {
    Ok(match big(form).filter(Signed::is_positive) {
        Some(hertz) => Time { ticks: time.at(&hertz), hertz, is_ratio: true }.to_ratio(vm),
        None if form.is_nil() => time.into_value(vm),
        None if form == T => time.to_ratio(vm),
        None if form == sym!(vm, "list") => time.to_list(vm),
        None if form == sym!(vm, "integer") => vm.integer_of_big_int(&time.at(&BigInt::one())),
        None => return Err(vm.error_about("Invalid time frequency", &[form])),
    })
}
