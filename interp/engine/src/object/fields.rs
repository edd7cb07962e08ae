//! Declaring a kind of object with named, typed fields.

use crate::{NIL, Object, Value, Vm};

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
    pub unsafe fn set_field(self, vm: &mut Vm, index: usize, value: Value) {
        // SAFETY: the caller's promise.
        unsafe { vm.heap.store(self.field_address(index), value) }
    }
}

/// What a field may hold.
pub trait Field: Copy {
    const INITIAL: Value = NIL;
    fn from_slot(slot: Value) -> Self;
    fn to_slot(self) -> Value;
}

macro_rules! fields {
    ($($type:ty, $initial:expr, $from:expr, $to:expr;)*) => {$(
        impl Field for $type {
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
            use $crate::{Field, Value, Vm};

            #[allow(non_camel_case_types)]
            enum Index { $($get),* }

            impl $name {
                #[inline(always)]
                pub fn of(value: Value) -> Option<$name> {
                    value.as_object_of($crate::ObjectKind::$kind).map($name)
                }

                /// An object whose fields are nil or zero.
                #[allow(dead_code)]
                pub fn blank(vm: &mut Vm) -> $name {
                    $name(vm.object($crate::ObjectKind::$kind, &[$(<$type as Field>::INITIAL),*]))
                }

                $(
                    $(#[$field_doc])*
                    #[inline(always)]
                    pub fn $get(self) -> $type {
                        // SAFETY: an object of this kind is made with all of its fields.
                        Field::from_slot(unsafe { self.0.field(Index::$get as usize) })
                    }

                    #[inline(always)]
                    #[allow(dead_code)]
                    pub fn $set(self, vm: &mut Vm, value: $type) {
                        // SAFETY: as for the getter.
                        unsafe { self.0.set_field(vm, Index::$get as usize, value.to_slot()) }
                    }
                )*
            }

            impl From<$name> for Value {
                #[inline(always)]
                fn from(object: $name) -> Value { object.0.into() }
            }

            impl $crate::IntoValue for $name {
                #[inline(always)]
                fn into_value(self, _: &mut Vm) -> Value { self.into() }
            }

            impl $crate::FromValue for $name {
                #[inline(always)]
                fn from_value(vm: &mut Vm, value: Value) -> $crate::Result<$name> {
                    $name::of(value).ok_or_else(|| vm.wrong_type($predicate, value))
                }
            }

            impl Field for $name {
                #[inline(always)]
                fn from_slot(slot: Value) -> $name { $name(slot.as_object().expect("the field is set before it is read")) }
                #[inline(always)]
                fn to_slot(self) -> Value { self.into() }
            }
        };
    };
}

impl<T: Field> Field for Option<T> {
    #[inline(always)]
    fn from_slot(slot: Value) -> Option<T> {
        slot.non_nil().map(T::from_slot)
    }

    #[inline(always)]
    fn to_slot(self) -> Value {
        self.map_or(NIL, T::to_slot)
    }
}
