//! Emacs's interface to SQLite, which is linked in.

mod database;
mod math;
mod primitives;
mod values;

/// Defines the errors of this crate, and so links in its primitives.
pub fn install(vm: &mut lisp_vm::Leaf) {
    vm.define_error("sqlite-error", "Database error", "error");
    vm.define_error("sqlite-locked-error", "Database locked", "sqlite-error");
}
