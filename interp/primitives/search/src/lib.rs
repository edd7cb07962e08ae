//! Searching and scanning text: regexps, match data, syntax tables, and motion over words, comments and lists.
#![forbid(unsafe_code)]

mod ascii_syntax;
mod comments;
mod cursor;
mod description;
mod expressions;
mod lisp_tables;
mod match_data;
mod parse_state;
mod pattern_cache;
mod patterns;
mod replace;
mod skim;
mod skip;
mod syntax_table;

pub use match_data::{saving_match_data, without_match_data};
pub use patterns::{AsciiTest, matched_prefix, matches};
pub use syntax_table::char_syntax;

/// Defines the errors of this crate, and so links in its primitives.
pub fn install(vm: &mut lisp_vm::Leaf) {
    syntax_table::install(vm);
    vm.define_error("search-failed", "Search failed", "error");
    vm.define_error("invalid-regexp", "Invalid regexp", "error");
    vm.define_error("scan-error", "Scan error", "error");
}
