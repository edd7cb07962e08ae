//! The reader and the printer.
#![forbid(unsafe_code)]

mod format;
mod print;
mod read;
mod streams;
mod structure;

pub use format::{format, format_message};
use lisp_vm::*;
pub use print::{error_message, prin1, princ, print, print_to_bytes, push_string, terpri};
pub use read::sharp::fetch_documentation;
pub use read::transcript::CompiledForms;
pub use read::{Excerpt, Reader, Source, Text, is_delimiter, read};
pub use streams::{
    Streams, Written, encode_for_stream, external_bytes, external_documentation, external_string,
    prompt_for_line, push_external, read_watchfully,
};
pub use structure::{for_each_part, replace_parts};

/// Its primitives pass code on, and the byte-compiler needs the positions in that.
const KEEPS_SYMBOL_POSITIONS: bool = true;

/// Defines the variables of this crate, and so links in its primitives.
pub fn install(vm: &mut Leaf) {
    format::define_variables(vm);
    print::define_variables(vm);
    read::define_variables(vm);
}
