//! Lisp's values and objects, the collector, and the image. Nothing here can run Lisp.
//!
//! A [`Heap`] is the lowest of the contexts that a primitive may take. A shared borrow of it allocates, signals and
//! lends slices of objects. A store needs a unique borrow, and so does a collection, so neither happens under a slice.
//!
//! The collector scans the native stack conservatively, so a value in a local needs no care. One in memory from
//! `malloc` is seen only inside a [`Rooted`].

mod bare;
mod collect;
mod convert;
mod editor;
mod equality;
mod errors;
mod finalizers;
mod foreign;
mod handles;
mod heap;
mod lists;
mod macros;
mod object;
mod quotes;
mod rooted;
mod space;
mod state;
pub mod sym;
mod trails;
mod value;

pub mod regions;

pub use safe::*;

/// All that primitives use.
pub mod safe {
    pub use crate::convert::{Char, Fixnum, FromValue, IntoResult, IntoValue, Natural, OrNil};
    pub use crate::editor::*;
    pub use crate::errors::{Result, Signal};
    pub use crate::foreign::{Fields, Foreign, ForeignObject};
    pub use crate::handles::Handles;
    pub use crate::heap::Heap;
    pub use crate::object::*;
    pub use crate::rooted::Rooted;
    pub use crate::space::Census;
    pub use crate::state::State;
    pub use crate::sym::{NIL, T, UNBOUND};
    pub use crate::trails::Part;
    pub use crate::value::{Kind, Value};
    pub use crate::{
        bail, cons, get, list, object_type, put, quote, regions, signal, state, sym, value, var,
    };
}

/// What the engine uses besides: words, layouts and the collector. A mistake with these corrupts memory, so the
/// crates of primitives do not depend on this one, and cannot name them.
pub mod raw {
    pub use crate::collect::{Owner, RawCollection, callee_saved_registers};
    pub use crate::errors::Pending;
    pub use crate::heap::{Attention, RawHeap};
    pub use crate::object::internals::*;
    pub use crate::space::{Collection, GRANULE, OLD, Pool, RawImage, Shape, Space};
    pub use crate::value::{RawValue, Unchecked, tag};
}

/// Makes the compiler keep a branch, where it would make a jump table or a conditional move.
#[cold]
#[inline]
pub fn less_likely() {}
