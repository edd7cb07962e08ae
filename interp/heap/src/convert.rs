//! Conversions between Lisp values and the types in a primitive's signature.

use crate::object::*;
use crate::{Heap, NIL, Result, Value};

/// An optional argument of a primitive, nil if it is absent.
pub type OrNil = Value;

/// A type that an argument is checked for. A mismatch signals `wrong-type-argument`.
pub trait FromValue: Sized {
    fn from_value(heap: &Heap, value: Value) -> Result<Self>;
}

pub trait IntoValue {
    fn into_value(self, heap: &Heap) -> Value;
}

/// What a primitive may return.
pub trait IntoResult {
    fn into_result(self, heap: &Heap) -> Result<Value>;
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
            fn from_value(heap: &Heap, value: Value) -> Result<$type> {
                let convert: fn(Value) -> Option<$type> = $convert;
                convert(value).ok_or_else(|| heap.wrong_type($predicate, value))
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
    fn from_value(_: &Heap, value: Value) -> Result<Value> {
        Ok(value)
    }
}

impl FromValue for Symbol {
    #[inline(always)]
    fn from_value(heap: &Heap, value: Value) -> Result<Symbol> {
        heap.as_symbol(value).ok_or_else(|| heap.wrong_type("symbolp", value))
    }
}

impl Heap {
    /// The symbol that `value` is, or stands for while symbols with position are enabled.
    #[inline(always)]
    pub fn as_symbol(&self, value: Value) -> Option<Symbol> {
        if !value.is_object() {
            return value.as_symbol();
        }
        crate::less_likely();
        if self.symbols_with_pos_enabled { value.without_position().as_symbol() } else { None }
    }

    /// Checks the type of `value`, as a primitive's signature would.
    #[inline(always)]
    pub fn check<T: FromValue>(&self, value: Value) -> Result<T> {
        T::from_value(self, value)
    }
}

macro_rules! into_value {
    ($($($type:ty),+ => |$this:pat_param, $heap:pat_param| $convert:expr;)*) => {$($(
        impl IntoValue for $type {
            #[inline(always)]
            fn into_value(self, $heap: &Heap) -> Value {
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
    i64, u32 => |number, heap| heap.integer(number);
    usize => |number, heap| heap.integer(number as u64);
    f64 => |number, heap| heap.float(number);
    &str => |text, heap| heap.string(text).into();
}

impl<T: IntoValue> IntoValue for Option<T> {
    #[inline(always)]
    fn into_value(self, heap: &Heap) -> Value {
        self.map_or(NIL, |value| value.into_value(heap))
    }
}

impl<T: IntoValue> IntoResult for T {
    #[inline(always)]
    fn into_result(self, heap: &Heap) -> Result<Value> {
        Ok(self.into_value(heap))
    }
}

impl<T: IntoValue> IntoResult for Result<T> {
    #[inline(always)]
    fn into_result(self, heap: &Heap) -> Result<Value> {
        self.map(|value| value.into_value(heap))
    }
}
