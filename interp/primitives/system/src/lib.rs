//! What lies outside Lisp: files, loading, time and the environment, and data formats.
#![forbid(unsafe_code)]

mod annotations;
mod auto_save;
mod calendar;
mod contents;
mod digests;
mod directories;
mod environment;
mod files;
mod json;
mod load;
mod locks;
mod names;
mod time;

pub use environment::adopt_process;
pub use files::{File, failure, path};
pub use names::expand_file_name;

/// Defines the errors and variables of this crate, and so links in its primitives.
pub fn install(vm: &mut lisp_vm::Vm) {
    vm.define_error("file-error", "File error", "error");
    vm.define_error("file-missing", "File is missing", "file-error");
    vm.define_error("file-already-exists", "File already exists", "file-error");
    vm.define_error("file-date-error", "Cannot set file date", "file-error");
    vm.define_error("file-notify-error", "File notification error", "file-error");
    vm.define_error("remote-file-error", "Remote file error", "file-error");
    vm.define_error("permission-denied", "Cannot access file or directory", "file-error");
    json::define_errors(vm);
    load::define_variables(vm);
}
