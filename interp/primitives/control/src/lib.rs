//! Primitives on symbols, functions, control flow and loading.
#![forbid(unsafe_code)]

mod backquote;
mod backtraces;
mod dialogs;
mod flow;
mod functions;
mod hooks;
mod process;
mod symbols;
mod top_level;
mod variables;

pub use flow::{check_quit, eval};
pub use functions::{func_arity, functionp};
pub use hooks::{run_hook_with_args, run_hook_wrapped};
use lisp_vm::*;
pub use process::{LastWords, exit, message, run_exit_hooks};
pub use symbols::intern;
pub use top_level::{eval_expanded, eval_text, load_embedded};

state! {
    /// Whether the library is being loaded for an image.
    pub IS_BOOTING: bool;
}

/// Defines the variables of this crate, and so links in its primitives.
pub fn install(vm: &mut Leaf) {
    process::define_variables(vm);
}
