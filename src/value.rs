//! Copies of Lisp values.

use crate::Error;
use lisp_vm::{Kind, NIL, Result, ValueVec, Vm};

/// A copy is a tree, so it is limited, or sharing and cycles would make it endless.
const MOST_NESTING: usize = 1000;
const MOST_OBJECTS: usize = 1 << 24;

/// A copy of a Lisp value. `nil` is the empty list, and `t` a symbol.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Integer(i64),
    Float(f64),
    /// Without its text properties. What is not Unicode becomes U+FFFD.
    String(String),
    Symbol(String),
    List(Vec<Value>),
    /// A list that ends in something other than `nil`: its elements, and that.
    Dotted(Vec<Value>, Box<Value>),
    Vector(Vec<Value>),
    /// Any other object, as `prin1` prints it. It cannot be passed back.
    Other(String),
}

impl Value {
    pub const NIL: Value = Value::List(Vec::new());

    pub fn is_nil(&self) -> bool {
        *self == Value::NIL
    }

    pub(crate) fn of_lisp(vm: &mut Vm, value: lisp_vm::Value) -> Result<Value> {
        copy(vm, value, 0, &mut 0)
    }

    pub(crate) fn to_lisp(&self, vm: &mut Vm) -> Result<lisp_vm::Value> {
        if vm.native_stack_is_full() {
            return Err(vm.error("A value is nested too deeply to copy"));
        }
        Ok(match self {
            Value::Integer(number) => vm.integer(*number),
            Value::Float(number) => vm.float(*number),
            Value::String(text) => vm.string(text).into(),
            Value::Symbol(name) => vm.intern(name).into(),
            Value::List(items) => list_of(vm, items)?,
            Value::Dotted(items, end) => {
                let (items, end) = (lisp_items(vm, items)?, end.to_lisp(vm)?);
                items.iter().rfold(end, |rest, &item| vm.cons(item, rest))
            }
            Value::Vector(items) => lisp_items(vm, items).map(|items| vm.vector(&items).into())?,
            Value::Other(text) => return Err(vm.error(format!("Only the printed form of {text} was copied"))),
        })
    }
}

fn lisp_items(vm: &mut Vm, values: &[Value]) -> Result<ValueVec> {
    let mut items = ValueVec::default();
    values.iter().try_for_each(|value| value.to_lisp(vm).map(|item| items.push(vm, item)))?;
    Ok(items)
}

pub(crate) fn list_of(vm: &mut Vm, values: &[Value]) -> Result<lisp_vm::Value> {
    lisp_items(vm, values).map(|items| vm.list(&items))
}

fn copy(vm: &mut Vm, value: lisp_vm::Value, depth: usize, count: &mut usize) -> Result<Value> {
    *count += 1;
    if depth > MOST_NESTING || *count > MOST_OBJECTS {
        return Err(vm.error("A value is too large or too deeply nested to copy"));
    }
    let mut part = |vm: &mut Vm, part| copy(vm, part, depth + 1, count);
    Ok(match value.kind() {
        _ if value.is_nil() => Value::NIL,
        Kind::Fixnum(number) => Value::Integer(number),
        Kind::Bignum(number) if i64::try_from(number.to_big_int()).is_ok() => {
            Value::Integer(number.to_big_int().try_into().unwrap_or_default())
        }
        Kind::Float(number) => Value::Float(number),
        Kind::String(text) => Value::String(text.to_text()),
        Kind::Symbol(symbol) => Value::Symbol(symbol.name(vm).to_text()),
        Kind::Vector(vector) => {
            Value::Vector(vector.slots().iter().map(|item| part(vm, item)).collect::<Result<_>>()?)
        }
        Kind::Cons(_) => {
            let mut tails = value.tails();
            let items = tails.by_ref().map(|tail| part(vm, tail.car())).collect::<Result<_>>()?;
            match tails.end() {
                _ if tails.is_circular() => return Err(vm.error("A circular list cannot be copied")),
                NIL => Value::List(items),
                end => Value::Dotted(items, Box::new(part(vm, end)?)),
            }
        }
        _ => {
            let mut text = Vec::new();
            lisp_notation::print_to_bytes(vm, &mut text, value, true)?;
            Value::Other(String::from_utf8_lossy(&text).into_owned())
        }
    })
}

macro_rules! conversions {
    ($($type:ty, $variant:ident, $predicate:literal;)*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Value {
                Value::$variant(value)
            }
        }

        impl TryFrom<&Value> for $type {
            type Error = Error;

            fn try_from(value: &Value) -> std::result::Result<$type, Error> {
                match value {
                    Value::$variant(inner) => Ok(inner.to_owned()),
                    _ => Err(Error::wrong_type($predicate, value)),
                }
            }
        }
    )*};
}

conversions! {
    i64, Integer, "integerp";
    f64, Float, "floatp";
    String, String, "stringp";
    Vec<Value>, List, "listp";
}

impl From<&str> for Value {
    fn from(text: &str) -> Value {
        Value::String(text.into())
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Value {
        if truth { Value::Symbol("t".into()) } else { Value::NIL }
    }
}
