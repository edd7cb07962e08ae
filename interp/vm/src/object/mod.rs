//! The objects on the heap, behind safe views. None holds a Rust pointer that outlives a heap image.

mod bignum;
mod bool_vector;
mod bytes;
mod cons;
mod obarray;
mod slots;
mod string;
mod string_position;
mod symbol;
mod table;
mod value_vec;

pub use bignum::Bignum;
pub use bool_vector::BoolVector;
pub use bytes::Bytes;
pub use cons::{Cons, ListBuilder, Tails};
pub use obarray::Obarray;
pub use slots::{Closure, Object, ObjectKind, Record, Slots, Vector};
pub use string::LispString;
pub(crate) use string::StringCell;
pub(crate) use string_position::StringPlaces;
pub use symbol::Symbol;
pub(crate) use symbol::{SymbolSlot, flag};
pub use table::{HashTable, TableTest, Weakness};
pub use value_vec::ValueVec;
