//! Primitives on symbols, functions, control flow and loading.
#![forbid(unsafe_code)]

mod backquote;
mod backtraces;
mod clock;
mod flow;
mod functions;
mod hooks;
mod load;
mod process;
mod symbols;
mod variables;

use lisp_vm::Vm;
pub use load::{absolute_file_name, load_embedded};
pub use process::run_exit_hooks;

/// Defines the variables of this crate, and so links in its primitives.
pub fn install(vm: &mut Vm) {
    load::define_variables(vm);
    process::define_variables(vm);
}
