//! Charsets, and the coding systems that turn bytes into text and back.
#![forbid(unsafe_code)]

mod charset;
mod codecs;
mod conversion;
mod detection;
mod iso2022;
mod system;

pub use conversion::{decode, encode};
pub use system::Coding;

/// Defines the built-in charsets and coding systems, on which the library builds the rest.
pub fn install(vm: &mut lisp_vm::Vm) -> lisp_vm::Result<()> {
    vm.define_error("coding-system-error", "Invalid coding system", "error");
    charset::install(vm)?;
    system::install(vm)
}
