//! What lies outside Lisp: files, loading, time and the host, and data formats.
#![forbid(unsafe_code)]

pub mod cache_files;
mod files;
mod formats;
mod host;
mod loading;
mod time;

pub use files::errors::{failure, failure_about};
pub use files::expansion::{File, FileHere, expand_file_name, expand_to_file};
pub use files::handlers::find_handler;
pub use files::names::{unhandled_directory, unquoted};
pub use files::queries::is_directory;
pub use files::temporary::scratch_file;
pub use files::writing::write_to_open_file;
pub use formats::digests::specified_bytes;
pub use host::codings::{encoded, from_system, name_of, path, to_system, with_line_ends};
pub use host::environment::{adopt_process, variable};
pub use host::locale::{error_description, signal_description};
pub use host::users::{group_name, identify_user, login_name};
pub use loading::hooks::LoadHooks;
pub use loading::listings::list_folders;
pub use loading::search::find_program;
pub use loading::transcripts::Transcripts;
pub use time::timestamps::{Time, current_time, time_of_ticks};

/// Defines the errors and variables of this crate, and so links in its primitives.
pub fn install(vm: &mut lisp_vm::Vm) {
    files::errors::define(vm);
    formats::json::define_errors(vm);
    loading::define_variables(vm);
}
