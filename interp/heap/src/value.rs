//! Tagged words.
//!
//! A fixnum has two zero bits below its 62. Every other value has a four-bit tag below an address, except that
//! a symbol holds its offset in the heap, so that built-in symbols are constants, and a primitive its index.

use crate::object::*;
use crate::{NIL, T};

pub mod tag {
    pub const MASK: u64 = 15;
    pub const FIXNUM_MASK: u64 = 3;
    pub const CONS: u64 = 1;
    pub const SYMBOL: u64 = 2;
    pub const FLOAT: u64 = 3;
    pub const STRING: u64 = 5;
    pub const VECTOR: u64 = 6;
    pub const RECORD: u64 = 7;
    pub const CLOSURE: u64 = 9;
    pub const SUBR: u64 = 10;
    pub const BIGNUM: u64 = 11;
    pub const TABLE: u64 = 13;
    pub const OBJECT: u64 = 14;
    pub const BYTES: u64 = 15;
}

/// A Lisp value. `==` is identity; `Heap::eq` is Lisp's `eq`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub struct Value(pub(crate) u64);

/// A value taken apart for `match`.
#[derive(Clone, Copy)]
pub enum Kind {
    Fixnum(i64),
    Float(f64),
    Bignum(Bignum),
    Cons(Cons),
    Symbol(Symbol),
    String(LispString),
    Vector(Vector),
    Record(Record),
    Closure(Closure),
    Subr(Subr),
    HashTable(HashTable),
    Object(Object),
}

impl Value {
    pub const MOST_POSITIVE_FIXNUM: i64 = i64::MAX >> 2;
    pub const MOST_NEGATIVE_FIXNUM: i64 = i64::MIN >> 2;

    /// The fixnum for a number that is known to fit. `Heap::integer` takes any.
    #[inline(always)]
    pub const fn fixnum(number: i64) -> Value {
        Value((number << 2) as u64)
    }

    #[inline(always)]
    pub const fn checked_fixnum(number: i64) -> Option<Value> {
        if number << 2 >> 2 == number { Some(Value::fixnum(number)) } else { None }
    }

    #[inline(always)]
    pub const fn bits(self) -> u64 {
        self.0
    }

    #[inline(always)]
    pub(crate) const fn tag(self) -> u64 {
        self.0 & tag::MASK
    }

    #[inline(always)]
    pub(crate) const fn address(self) -> usize {
        (self.0 & !tag::MASK) as usize
    }

    #[inline(always)]
    pub fn is_nil(self) -> bool {
        self == NIL
    }

    #[inline(always)]
    pub fn is_non_nil(self) -> bool {
        self != NIL
    }

    #[inline(always)]
    pub fn non_nil(self) -> Option<Value> {
        self.is_non_nil().then_some(self)
    }

    #[inline(always)]
    pub const fn is_fixnum(self) -> bool {
        self.0 & tag::FIXNUM_MASK == 0
    }

    #[inline(always)]
    pub fn as_fixnum(self) -> Option<i64> {
        self.is_fixnum().then_some(self.0 as i64 >> 2)
    }

    #[inline(always)]
    pub fn as_float(self) -> Option<f64> {
        // SAFETY: a value with this tag points to a float's bits.
        (self.tag() == tag::FLOAT).then(|| unsafe { *(self.address() as *const f64) })
    }

    #[inline(always)]
    pub fn is_list(self) -> bool {
        self.is_cons() || self.is_nil()
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        match self.tag() {
            tag::CONS => Kind::Cons(Cons(self)),
            tag::SYMBOL => Kind::Symbol(Symbol(self)),
            tag::FLOAT => Kind::Float(self.as_float().unwrap_or_default()),
            tag::STRING => Kind::String(LispString(self)),
            tag::VECTOR => Kind::Vector(Vector(self)),
            tag::RECORD => Kind::Record(Record(self)),
            tag::CLOSURE => Kind::Closure(Closure(self)),
            tag::SUBR => Kind::Subr(Subr(self)),
            tag::BIGNUM => Kind::Bignum(Bignum(self)),
            tag::TABLE => Kind::HashTable(HashTable(self)),
            tag::OBJECT => Kind::Object(Object(self)),
            _ => Kind::Fixnum(self.0 as i64 >> 2),
        }
    }
}

#[easy_ext::ext(RawValue)]
pub impl Value {
    #[inline(always)]
    fn of_word(word: u64) -> Value {
        Value(word)
    }

    #[inline(always)]
    fn slice_of_words(words: &[u64]) -> &[Value] {
        // SAFETY: a value is a transparent word.
        unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), words.len()) }
    }

    /// Such a symbol is a root, so a reference to it needs neither marking nor a barrier.
    #[inline(always)]
    fn is_builtin_symbol(&self) -> bool {
        self.0 < (crate::sym::NAMES.len() * Symbol::SIZE) as u64 && self.is_symbol()
    }
}

/// A typed view, made of a value whose type is known.
pub trait Unchecked {
    fn unchecked(value: Value) -> Self;
}

impl From<bool> for Value {
    #[inline(always)]
    fn from(truth: bool) -> Value {
        if truth { T } else { NIL }
    }
}

/// Declares a typed view of the values that have one tag.
macro_rules! typed_value {
    ($(#[$doc:meta])* $name:ident, $tag:ident, $is:ident, $as:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        #[repr(transparent)]
        pub struct $name(pub(crate) $crate::Value);

                impl $crate::value::Unchecked for $name {
            #[inline(always)]
            fn unchecked(value: $crate::Value) -> $name {
                $name(value)
            }
        }

        impl From<$name> for $crate::Value {
            #[inline(always)]
            fn from(typed: $name) -> $crate::Value {
                typed.0
            }
        }

        impl PartialEq<$name> for $crate::Value {
            #[inline(always)]
            fn eq(&self, other: &$name) -> bool {
                *self == other.0
            }
        }

        impl $crate::Value {
            #[inline(always)]
            pub fn $is(self) -> bool {
                self.tag() == $crate::value::tag::$tag
            }

            #[inline(always)]
            pub fn $as(self) -> Option<$name> {
                self.$is().then_some($name(self))
            }
        }
    };
}
pub(crate) use typed_value;
