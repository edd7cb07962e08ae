//! Numbers: fixnums, bignums and floats.

pub(crate) mod arithmetic;
mod bits;
pub(crate) mod float;
mod integer;
pub(crate) mod random;
mod rounding;
pub(crate) mod spelling;

pub use arithmetic::subtract;
pub(crate) use integer::Integer;
use lisp_vm::*;
use std::cmp::Ordering;

pub(crate) fn install(vm: &mut Leaf) {
    vm.define_variable("integer-width", 65536i64);
    let limits = [
        ("most-positive-fixnum", Value::MOST_POSITIVE_FIXNUM),
        ("most-negative-fixnum", Value::MOST_NEGATIVE_FIXNUM),
    ];
    for (name, limit) in limits {
        let symbol = vm.intern(name);
        vm.define_constant(symbol, Value::fixnum(limit));
    }
}

/// An argument that satisfies `numberp`.
#[derive(Clone, Copy)]
pub enum Number {
    Integer(Integer),
    Float(f64),
}

impl Number {
    #[inline(always)]
    pub fn of(value: Value) -> Option<Number> {
        Integer::of(value).map(Number::Integer).or_else(|| value.as_float().map(Number::Float))
    }

    /// An operand of arithmetic, where a marker stands for its position.
    #[inline(always)]
    fn operand(vm: &Leaf, value: Value) -> Result<Number> {
        if let Some(number) = Number::of(value) {
            return Ok(number);
        }
        Number::of(vm.marker_as_number(value)?).ok_or_else(|| vm.wrong_type("number-or-marker-p", value))
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        match self {
            Number::Integer(integer) => integer.to_f64(),
            Number::Float(float) => float,
        }
    }

    /// The exact order of two numbers. A NaN has none.
    #[inline]
    pub fn compare(self, other: Number) -> Option<Ordering> {
        match (self, other) {
            (Number::Integer(a), Number::Integer(b)) => Some(a.compare(b)),
            (Number::Float(a), Number::Float(b)) => a.partial_cmp(&b),
            (Number::Integer(a), Number::Float(b)) => a.compare_with_float(b),
            (Number::Float(a), Number::Integer(b)) => b.compare_with_float(a).map(Ordering::reverse),
        }
    }
}

impl FromValue for Number {
    #[inline(always)]
    fn from_value(vm: &Heap, value: Value) -> Result<Number> {
        Number::of(value).ok_or_else(|| vm.wrong_type("numberp", value))
    }
}

impl IntoValue for Number {
    #[inline(always)]
    fn into_value(self, vm: &Heap) -> Value {
        match self {
            Number::Integer(integer) => integer.value(),
            Number::Float(float) => vm.float(float),
        }
    }
}
