//! Conversions between Lisp values and the types in a primitive's signature.

use crate::object::*;
use crate::{NIL, Result, Subr, Value, Vm};

/// A type that an argument is checked for. A mismatch signals `wrong-type-argument`.
pub trait FromValue: Sized {
    fn from_value(vm: &mut Vm, value: Value) -> Result<Self>;
}

pub trait IntoValue {
    fn into_value(self, vm: &mut Vm) -> Value;
}

/// What a primitive may return.
pub trait IntoResult {
    fn into_result(self, vm: &mut Vm) -> Result<Value>;
}

/// An argument that satisfies `fixnump`.
#[derive(Clone, Copy)]
pub struct Fixnum(pub i64);

/// A fixnum argument that satisfies `wholenump`.
#[derive(Clone, Copy)]
pub struct Natural(pub usize);

/// An argument that satisfies `characterp`.
#[derive(Clone, Copy)]
pub struct Char(pub u32);

impl Value {
    #[inline(always)]
    pub fn as_natural(self) -> Option<usize> {
        usize::try_from(self.as_fixnum()?).ok()
    }

    #[inline(always)]
    pub fn as_char(self) -> Option<u32> {
        u32::try_from(self.as_fixnum()?).ok().filter(|&char| char <= lisp_text::encoding::MAX_CHAR)
    }
}

macro_rules! from_value {
    ($($type:ty, $predicate:literal, $convert:expr;)*) => {$(
        impl FromValue for $type {
            #[inline(always)]
            fn from_value(vm: &mut Vm, value: Value) -> Result<$type> {
                let convert: fn(Value) -> Option<$type> = $convert;
                convert(value).ok_or_else(|| vm.wrong_type($predicate, value))
            }
        }
    )*};
}

from_value! {
    Cons, "consp", Value::as_cons;
    LispString, "stringp", Value::as_string;
    Vector, "vectorp", Value::as_vector;
    Record, "recordp", Value::as_record;
    HashTable, "hash-table-p", Value::as_hash_table;
    Subr, "subrp", Value::as_subr;
    Fixnum, "fixnump", |value| value.as_fixnum().map(Fixnum);
    Natural, "wholenump", |value| value.as_natural().map(Natural);
    Char, "characterp", |value| value.as_char().map(Char);
}

impl FromValue for Value {
    #[inline(always)]
    fn from_value(_: &mut Vm, value: Value) -> Result<Value> {
        Ok(value)
    }
}

impl FromValue for Symbol {
    #[inline(always)]
    fn from_value(vm: &mut Vm, value: Value) -> Result<Symbol> {
        vm.as_symbol(value).ok_or_else(|| vm.wrong_type("symbolp", value))
    }
}

impl Vm {
    /// The symbol that `value` is, or stands for while symbols with position are enabled.
    #[inline(always)]
    pub fn as_symbol(&self, value: Value) -> Option<Symbol> {
        value
            .as_symbol()
            .or_else(|| self.symbols_with_pos_enabled.then(|| value.without_position())?.as_symbol())
    }

    /// Checks the type of `value`, as a primitive's signature would.
    #[inline(always)]
    pub fn check<T: FromValue>(&mut self, value: Value) -> Result<T> {
        T::from_value(self, value)
    }
}

#[doc(hidden)]
#[inline(always)]
pub fn optional_argument<T: FromValue>(vm: &mut Vm, args: &[Value], index: usize) -> Result<Option<T>> {
    args.get(index).and_then(|value| value.non_nil()).map(|value| T::from_value(vm, value)).transpose()
}

macro_rules! into_value {
    ($($($type:ty),+ => |$this:pat_param, $vm:pat_param| $convert:expr;)*) => {$($(
        impl IntoValue for $type {
            #[inline(always)]
            fn into_value(self, $vm: &mut Vm) -> Value {
                let $this = self;
                $convert
            }
        }
    )+)*};
}

into_value! {
    Value => |value, _| value;
    bool, Cons, Symbol, LispString, Vector, Record, Closure, Object, Obarray, HashTable, Subr => |typed, _| typed.into();
    () => |(), _| NIL;
    i64, u32 => |number, vm| vm.integer(number);
    usize => |number, vm| vm.integer(number as u64);
    f64 => |number, vm| vm.float(number);
    &str => |text, vm| vm.string(text).into();
}

impl<T: IntoValue> IntoValue for Option<T> {
    #[inline(always)]
    fn into_value(self, vm: &mut Vm) -> Value {
        self.map_or(NIL, |value| value.into_value(vm))
    }
}

impl<T: IntoValue> IntoResult for T {
    #[inline(always)]
    fn into_result(self, vm: &mut Vm) -> Result<Value> {
        Ok(self.into_value(vm))
    }
}

impl<T: IntoValue> IntoResult for Result<T> {
    #[inline(always)]
    fn into_result(self, vm: &mut Vm) -> Result<Value> {
        self.map(|value| value.into_value(vm))
    }
}
