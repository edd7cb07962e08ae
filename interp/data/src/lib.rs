//! Primitives on numbers, lists, arrays, strings and tables.
#![forbid(unsafe_code)]

use lisp_vm::Vm;

/// Defines the variables of this crate, and so links in its primitives.
pub fn install(_vm: &mut Vm) {}
