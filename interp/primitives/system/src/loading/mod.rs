//! Loading files and buffers, and features.

mod buffer_source;
mod evaluation;
mod features;
mod folder_filter;
mod folder_states;
mod history;
pub(crate) mod hooks;
pub(crate) mod listings;
pub(crate) mod load;
pub(crate) mod search;
pub(crate) mod transcripts;

use lisp_vm::*;

/// How often a file or a feature may be in progress at once. More must be a cycle.
const MOST_NESTED: usize = 4;

pub(crate) fn define_variables(vm: &mut Vm) {
    for name in [
        "load-path",
        "load-file-name",
        "load-true-file-name",
        "load-in-progress",
        "load-history",
        "load-prefer-newer",
        "after-load-alist",
        "current-load-list",
    ] {
        vm.define_variable(name, NIL);
    }
    let lists = [
        ("load-suffixes", list!(vm, ".so", ".elc", ".el")),
        ("load-file-rep-suffixes", list!(vm, "")),
        ("features", list!(vm, sym!(vm, "emacs"))),
    ];
    lists
        .into_iter()
        .for_each(|(name, value)| vm.define_variable(name, value).set_special(vm, name != "features"));
}
