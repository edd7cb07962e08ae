//! Emacs's interface to tree-sitter. The library is linked in, and grammars are the user's shared libraries.

mod languages;
mod library;
mod nodes;
mod parsers;
mod patterns;
mod queries;
mod searches;

use lisp_vm::*;

/// Defines the errors and variables of this crate, and so links in its primitives.
pub fn install(vm: &mut Leaf) {
    vm.define_error("treesit-error", "Generic tree-sitter error", "error");
    for (name, message) in [
        ("treesit-query-error", "Query pattern is malformed"),
        ("treesit-parse-error", "Parse failed"),
        ("treesit-range-invalid", "RANGES are invalid: they have to be ordered and should not overlap"),
        ("treesit-buffer-too-large", "Buffer too large (> 4GiB)"),
        ("treesit-load-language-error", "Cannot load language definition"),
        ("treesit-node-outdated", "This node is outdated, please retrieve a new one"),
        ("treesit-node-buffer-killed", "The buffer associated with this node is killed"),
        ("treesit-parser-deleted", "This parser is deleted and cannot be used"),
        (
            "treesit-invalid-predicate",
            "Invalid predicate, see `treesit-thing-settings' for valid forms for a predicate",
        ),
    ] {
        vm.define_error(name, message, "treesit-error");
    }
    for name in ["treesit-extra-load-path", "treesit-load-name-override-list", "treesit-thing-settings"] {
        vm.define_variable(name, NIL);
    }
    let suffixes = list!(vm, ".so", "");
    vm.define_variable("dynamic-library-suffixes", suffixes);
}

#[primitive("treesit-available-p")]
fn is_available() -> bool {
    true
}
