//! The objects on the heap, behind safe views. None holds a Rust pointer that outlives a heap image.

mod bignum;
mod bool_vector;
mod buffer;
mod bytes;
mod char_table;
mod cons;
mod fields;
mod obarray;
mod runs;
mod slots;
mod string;
mod string_position;
mod symbol;
mod table;
mod text;
mod value_vec;

pub use bignum::Bignum;
pub use bool_vector::BoolVector;
pub(crate) use buffer::forget_dead_markers;
pub use buffer::{Buffer, Marker, Overlay, Position};
pub use bytes::Bytes;
pub use char_table::CharTable;
pub use cons::{Cells, Cons, ListBuilder, Tails};
pub use fields::Field;
pub use obarray::Obarray;
pub use runs::{Run, Runs};
pub use slots::{Closure, Object, ObjectKind, Record, Slots, Vector};
pub use string::LispString;
pub(crate) use string::StringCell;
pub(crate) use string_position::StringPlaces;
pub use symbol::Symbol;
pub(crate) use symbol::{SymbolSlot, flag};
pub use table::{HashTable, TableTest, Weakness};
pub use text::{BufferText, TextView};
pub use value_vec::ValueVec;
