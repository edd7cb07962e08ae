//! Declaring a kind of object with named, typed fields.

use crate::{Heap, NIL, Object, Value};

#[doc(hidden)]
impl Object {
    #[inline(always)]
    fn field_address(self, index: usize) -> *mut Value {
        debug_assert!(index < self.slots().len());
        // The count and the kind come first.
        (self.0.address() as *mut Value).wrapping_add(2 + index)
    }

    /// # Safety
    /// The object has this slot.
    #[inline(always)]
    pub unsafe fn field(self, index: usize) -> Value {
        // SAFETY: the caller's promise.
        unsafe { *self.field_address(index) }
    }

    /// # Safety
    /// The object has this slot.
    #[inline(always)]
    pub unsafe fn set_field(self, heap: &mut Heap, kind: crate::ObjectKind, index: usize, value: Value) {
        // SAFETY: the caller's promise.
        unsafe { heap.store(kind.region(), self.field_address(index), value) }
    }
}

/// What a field may hold.
pub trait FieldValue: Copy {
    const INITIAL: Value = NIL;
    fn from_slot(slot: Value) -> Self;
    fn to_slot(self) -> Value;
}

macro_rules! fields {
    ($($type:ty, $initial:expr, $from:expr, $to:expr;)*) => {$(
        impl FieldValue for $type {
            const INITIAL: Value = $initial;
            #[inline(always)]
            fn from_slot(slot: Value) -> $type { $from(slot) }
            #[inline(always)]
            fn to_slot(self) -> Value { $to(self) }
        }
    )*};
}

fields! {
    Value, NIL, |slot| slot, |value| value;
    bool, NIL, Value::is_non_nil, Value::from;
    usize, Value::fixnum(0), |slot: Value| slot.0 as usize >> 2, Value::natural;
    i64, Value::fixnum(0), |slot: Value| slot.0 as i64 >> 2, Value::fixnum;
}

/// Declares a view of the objects of one `ObjectKind`, with a getter and a setter for each field.
#[macro_export]
macro_rules! object_type {
    ($(#[$doc:meta])* $name:ident, $kind:ident, $predicate:literal {
        $($(#[$field_doc:meta])* $get:ident $set:ident: $type:ty,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub struct $name($crate::Object);

        const _: () = {
            use $crate::{FieldValue, Value, Heap};

            #[allow(non_camel_case_types)]
            enum Index { $($get),* }

            impl $name {
                #[allow(dead_code)]
                pub const FIELDS: &[&str] = &[$(stringify!($get)),*];

                #[inline(always)]
                pub fn of(value: Value) -> Option<$name> {
                    value.as_object_of($crate::ObjectKind::$kind).map($name)
                }

                /// An object whose fields are nil or zero.
                #[allow(dead_code)]
                pub fn blank(heap: &Heap) -> $name {
                    $name(heap.object($crate::ObjectKind::$kind, &[$(<$type as FieldValue>::INITIAL),*]))
                }

                $(
                    $(#[$field_doc])*
                    #[inline(always)]
                    pub fn $get(self) -> $type {
                        // SAFETY: an object of this kind is made with all of its fields.
                        FieldValue::from_slot(unsafe { self.0.field(Index::$get as usize) })
                    }

                    #[inline(always)]
                    #[allow(dead_code)]
                    pub fn $set(self, heap: &mut impl AsMut<Heap>, value: $type) {
                        let heap = heap.as_mut();
                        // SAFETY: as for the getter.
                        unsafe { self.0.set_field(heap, $crate::ObjectKind::$kind, Index::$get as usize, value.to_slot()) }
                    }
                )*
            }

            impl From<$name> for Value {
                #[inline(always)]
                fn from(object: $name) -> Value { object.0.into() }
            }

            impl $crate::IntoValue for $name {
                #[inline(always)]
                fn into_value(self, _: &Heap) -> Value { self.into() }
            }

            impl $crate::FromValue for $name {
                #[inline(always)]
                fn from_value(heap: &Heap, value: Value) -> $crate::Result<$name> {
                    $name::of(value).ok_or_else(|| heap.wrong_type($predicate, value))
                }
            }

            impl FieldValue for $name {
                #[inline(always)]
                fn from_slot(slot: Value) -> $name { $name(slot.as_object().expect("the field is set before it is read")) }
                #[inline(always)]
                fn to_slot(self) -> Value { self.into() }
            }
        };
    };
}

macro_rules! typed_fields {
    ($($type:ident $as:ident),*) => {$(
        impl FieldValue for crate::$type {
            #[inline(always)]
            fn from_slot(slot: Value) -> crate::$type { slot.$as().expect("the field is set before it is read") }
            #[inline(always)]
            fn to_slot(self) -> Value { self.into() }
        }
    )*};
}

typed_fields!(HashTable as_hash_table, LispString as_string, Symbol as_symbol, Vector as_vector);

impl<T: FieldValue> FieldValue for Option<T> {
    #[inline(always)]
    fn from_slot(slot: Value) -> Option<T> {
        slot.non_nil().map(T::from_slot)
    }

    #[inline(always)]
    fn to_slot(self) -> Value {
        self.map_or(NIL, T::to_slot)
    }
}
