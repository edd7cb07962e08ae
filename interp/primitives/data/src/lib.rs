//! Primitives on numbers, lists, arrays, strings and tables.
#![forbid(unsafe_code)]

mod array;
mod bool_vector;
mod list;
mod mapping;
mod memory;
mod number;
mod order;
mod search;
mod sequence;
mod table;
mod text;
mod timsort;
mod types;

use lisp_vm::Vm;
pub use list::{copy_alist, nconc};
pub use number::float::float;
pub use search::plist_put;
pub use sequence::{append, copy_sequence, nreverse};
pub use text::build::{concat, substring};
pub use text::representation::string_to_multibyte;

/// Defines the variables of this crate, and so links in its primitives.
pub fn install(vm: &mut Vm) {
    memory::install(vm);
    number::install(vm);
}
