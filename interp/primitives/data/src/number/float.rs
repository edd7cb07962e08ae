//! Functions on floats.

use super::Number;
use lisp_vm::*;

/// An argument that satisfies `floatp`.
struct Float(f64);

impl FromValue for Float {
    fn from_value(vm: &Heap, value: Value) -> Result<Float> {
        value.as_float().map(Float).ok_or_else(|| vm.wrong_type("floatp", value))
    }
}

macro_rules! unary {
    ($($name:literal $method:ident),*; $($rounding_name:literal $rounding:ident),*) => {
        $(#[primitive($name, reads)]
        fn $method(number: Number) -> f64 {
            number.to_f64().$method()
        })*
        $(#[primitive($rounding_name, reads)]
        fn $rounding(Float(float): Float) -> f64 {
            float.$rounding()
        })*
    };
}

unary! {
    "sin" sin, "cos" cos, "tan" tan, "asin" asin, "acos" acos, "exp" exp, "sqrt" sqrt;
    "ffloor" floor, "fceiling" ceil, "ftruncate" trunc, "fround" round_ties_even
}

#[primitive("float", reads)]
pub fn float(vm: &Leaf, number: Value) -> Result<Value> {
    Ok(match vm.check(number)? {
        Number::Integer(integer) => vm.float(integer.to_f64()),
        Number::Float(_) => number,
    })
}

#[primitive("atan", reads)]
fn atan(y: Number, x: Option<Number>) -> f64 {
    x.map_or_else(|| y.to_f64().atan(), |x| y.to_f64().atan2(x.to_f64()))
}

#[primitive("log", reads)]
fn log(number: Number, base: Option<Number>) -> f64 {
    let number = number.to_f64();
    match base.map(Number::to_f64) {
        None => number.ln(),
        Some(10.0) => number.log10(),
        Some(2.0) => number.log2(),
        Some(base) => number.ln() / base.ln(),
    }
}

#[primitive("isnan", reads)]
fn isnan(Float(float): Float) -> bool {
    float.is_nan()
}

#[primitive("copysign", reads)]
fn copysign(Float(magnitude): Float, Float(sign): Float) -> f64 {
    magnitude.copysign(sign)
}

#[primitive("frexp", reads)]
fn frexp(vm: &Leaf, number: Number) -> Value {
    let (fraction, exponent) = libm::frexp(number.to_f64());
    let fraction = vm.float(fraction);
    vm.cons(fraction, Value::fixnum(exponent.into()))
}

#[primitive("ldexp", reads)]
fn ldexp(vm: &Leaf, fraction: Value, Fixnum(exponent): Fixnum) -> Result<f64> {
    Ok(libm::scalbn(vm.check::<Number>(fraction)?.to_f64(), exponent.clamp(-9999, 9999) as i32))
}

#[primitive("logb", reads)]
fn logb(vm: &Leaf, number: Number) -> Value {
    match number {
        _ if number.to_f64() == 0.0 => vm.float(f64::NEG_INFINITY),
        Number::Integer(integer) => Value::fixnum(integer.bit_length() as i64 - 1),
        Number::Float(float) if float.is_finite() => Value::fixnum(libm::ilogb(float).into()),
        Number::Float(float) => vm.float(if float < 0.0 { -float } else { float }),
    }
}
