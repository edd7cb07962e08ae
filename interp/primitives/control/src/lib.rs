//! Primitives on symbols, functions, control flow and loading.
#![forbid(unsafe_code)]

mod backquote;
mod backtraces;
mod delayed_messages;
mod dialogs;
mod exit;
mod flow;
mod functions;
mod hooks;
mod messages;
mod native;
mod rollback;
pub mod special_events;
mod symbols;
mod top_level;
mod variables;

pub use delayed_messages::show_overdue as show_overdue_messages;
pub use exit::{LastWords, disown_exit_hooks, exit, run_exit_hooks, run_hook_safely};
pub use flow::eval;
pub use functions::{func_arity, functionp};
pub use hooks::{run_hook_with_args, run_hook_wrapped, until_success};
use lisp_vm::*;
pub use messages::{announce, announce_about, message};
pub use native::{NativeFile, note_native_files};
pub use rollback::{note_features, undoing_on_failure};
pub use symbols::intern;
pub use top_level::{eval_expanded, eval_text, load_embedded};

/// Its primitives pass code on, and the byte-compiler needs the positions in that.
const KEEPS_SYMBOL_POSITIONS: bool = true;

state! {
    /// Whether the library is being loaded for an image.
    pub IS_BOOTING: bool;
}

/// Defines the variables of this crate, and so links in its primitives.
pub fn install(vm: &mut Leaf) {
    for name in ["kill-emacs-hook", "inhibit-message", "debug-on-error"] {
        vm.define_variable(name, NIL);
    }
    for name in ["noninteractive", "backtrace-on-error-noninteractive"] {
        vm.define_variable(name, T);
    }
}
