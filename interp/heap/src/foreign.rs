//! Foreign objects: Lisp objects that own Rust data, which is dropped when they die.
//!
//! The data is counted, so what a primitive has in hand outlives any collection. It may hold no value: those go in
//! the object's fields, or in [`Handles`](crate::Handles).

use crate::space::Space;
use crate::{FromValue, Heap, IntoValue, Object, ObjectKind, Result, Value};
use std::any::Any;
use std::cell::RefCell;
use std::ops::{Deref, Range};
use std::rc::Rc;

/// The data of a kind of foreign object. Its `Drop` runs at the end of a collection, and cannot use the machine.
pub trait Foreign: Any {
    /// What `wrong-type-argument` names.
    fn predicate() -> &'static str
    where
        Self: Sized;

    /// What `type-of` gives.
    fn type_name(&self) -> &'static str;

    /// What is printed between `#<` and `>`.
    fn describe(&self, heap: &Heap, fields: Fields) -> String;

    /// Whether another object is `equal` to this one.
    fn is_equal(&self, _other: &dyn Any) -> bool {
        false
    }

    /// For the watchers of a buffer's text: the bytes at `offsets` are giving way to `size` others.
    fn follow_edit(&self, _offsets: Range<usize>, _size: usize) {}
}

/// The values that a foreign object keeps alive.
#[derive(Clone, Copy)]
pub struct Fields(Object);

impl Fields {
    // The first slot has the number of the object's entry.
    pub fn get(self, index: usize) -> Value {
        self.0.slots().get(1 + index)
    }

    pub fn set(self, heap: &mut impl AsMut<Heap>, index: usize, value: impl Into<Value>) {
        self.0.slots().set(heap, 1 + index, value);
    }
}

/// A foreign object, together with its data.
pub struct ForeignObject<T: ?Sized = dyn Foreign> {
    pub fields: Fields,
    data: Rc<T>,
}

impl<T: ?Sized> Clone for ForeignObject<T> {
    fn clone(&self) -> Self {
        ForeignObject { fields: self.fields, data: self.data.clone() }
    }
}

impl<T: ?Sized> ForeignObject<T> {
    pub fn value(&self) -> Value {
        self.fields.0.into()
    }
}

impl<T: ?Sized> Deref for ForeignObject<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.data
    }
}

impl<T: Foreign> FromValue for ForeignObject<T> {
    fn from_value(heap: &Heap, value: Value) -> Result<Self> {
        heap.as_foreign(value).ok_or_else(|| heap.wrong_type(T::predicate(), value))
    }
}

impl<T: ?Sized> IntoValue for ForeignObject<T> {
    fn into_value(self, _: &Heap) -> Value {
        self.value()
    }
}

#[derive(Default)]
struct Entries {
    /// These are no roots.
    all: Vec<Option<ForeignObject>>,
    free: Vec<usize>,
    /// Those that were made since the last collection.
    young: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct ForeignObjects(RefCell<Entries>);

impl ForeignObjects {
    /// Takes out those that the collection under way has not marked.
    pub fn take_dead(&mut self, space: &Space, full: bool) -> Vec<Rc<dyn Foreign>> {
        let Entries { all, free, young } = self.0.get_mut();
        if full {
            *young = (0..all.len()).rev().collect();
        }
        let take_if_dead = |number: usize| {
            let dead = all[number].take_if(|object| !space.is_old(object.value()))?;
            free.push(number);
            Some(dead.data)
        };
        young.drain(..).filter_map(take_if_dead).collect()
    }
}

impl Heap {
    pub fn foreign<T: Foreign, const N: usize>(&self, data: T, fields: [Value; N]) -> ForeignObject<T> {
        let entries = &mut *self.foreign_objects.0.borrow_mut();
        let number = entries.free.pop().unwrap_or_else(|| {
            entries.all.push(None);
            entries.all.len() - 1
        });
        let mut slots = smallvec::SmallVec::<[Value; 8]>::from_elem(Value::natural(number), 1);
        slots.extend(fields);
        let (fields, data) = (Fields(self.object(ObjectKind::FOREIGN, &slots)), Rc::new(data));
        entries.all[number] = Some(ForeignObject { fields, data: data.clone() });
        entries.young.push(number);
        self.with_space(|space| space.hasten_collection(size_of::<T>() + size_of::<ForeignObject>()));
        ForeignObject { fields, data }
    }

    /// Says that a foreign object has come to own so many bytes, which hastens the collection that may free them.
    pub fn note_foreign_memory(&self, bytes: usize) {
        self.with_space(|space| space.spend_outside(bytes));
    }

    /// The foreign object of any type that `value` is.
    #[inline]
    pub fn as_any_foreign(&self, value: Value) -> Option<ForeignObject> {
        let number = value.as_object_of(ObjectKind::FOREIGN)?.slots().get(0).as_natural()?;
        // An image keeps no data.
        self.foreign_objects.0.borrow().all.get(number)?.clone().filter(|object| object.value() == value)
    }

    #[inline]
    pub fn as_foreign<T: Foreign>(&self, value: Value) -> Option<ForeignObject<T>> {
        let ForeignObject { fields, data } = self.as_any_foreign(value)?;
        Some(ForeignObject { fields, data: (data as Rc<dyn Any>).downcast().ok()? })
    }
}
