//! The objects on the heap, behind safe views. None holds a Rust pointer that outlives a heap image.

mod bignum;
mod bool_vector;
mod buckets;
mod bytes;
mod char_table;
mod cons;
mod fields;
mod local_values;
mod name_index;
mod native;
mod obarray;
mod short_text;
mod slots;
mod string;
mod string_position;
mod symbol;
mod table;
mod value_vec;
mod variable;

pub use bignum::Bignum;
pub use bool_vector::BoolVector;
pub(crate) use bytes::Bytes;
pub use char_table::CharTable;
pub use cons::{Cells, Cons, ListBuilder, Tails};
pub use fields::FieldValue;
pub use native::{NativeFunction, NativeUnit};
pub use obarray::Obarray;
pub use short_text::ShortText;
pub use slots::{Closure, Object, ObjectKind, Record, Slots, Subr, Vector};
pub use string::LispString;
pub(crate) use string_position::KnownOffsets;
pub use symbol::Symbol;
pub use table::{HashTable, TableBuilder, TableTest, Weakness};
pub use value_vec::ValueVec;

pub(crate) mod internals {
    pub use super::cons::RawCons;
    pub use super::local_values::{Local, LocalValues};
    pub use super::slots::{RawClosure, RawObjectKind, RawSubr};
    pub use super::string::StringCell;
    pub use super::symbol::{RawSymbol, SymbolSlot, flag};
    pub use super::table::{Probe, RawTable, TableWord};
}
