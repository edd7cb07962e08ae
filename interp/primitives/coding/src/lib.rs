//! Charsets, and the coding systems that turn bytes into text and back.
#![forbid(unsafe_code)]

mod ccl;
mod characters;
mod charset;
mod charset_map;
mod codecs;
mod composition;
mod conversion;
mod decoded;
mod detection;
mod emacs_mule;
mod encodability;
mod iso2022;
mod memo;
mod repertoire;
mod shift_jis;
mod stream;
mod system;
mod translation;

pub use charset::MapFiles;
pub use conversion::{decode, decode_file, encode, encode_file};
pub use decoded::Decoded;
pub use repertoire::note_repertoires;
pub use stream::{complete_prefix, decode_to_string, without_text_conversion};
pub use system::{Coding, coding_system_p, find_operation_coding, priority_list, terminal_coding};

/// Defines the built-in charsets and coding systems, on which the library builds the rest.
pub fn install(vm: &mut lisp_vm::Vm) -> lisp_vm::Result<()> {
    vm.define_error("coding-system-error", "Invalid coding system", "error");
    charset::install(vm)?;
    system::install(vm)
}
