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

/// Defines the variables of this crate, and so links in its primitives.
pub fn install(vm: &mut Vm) {
    memory::install(vm);
    number::install(vm);
}
