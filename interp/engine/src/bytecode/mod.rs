//! Emacs's bytecode: decoded, verified, translated to a private register form, and run.
//!
//! An instruction's handler covers the common cases inline, over `tracer::Machine`. It gives up before it
//! changes anything, and then the primitive of the same name does the whole job.

mod calls;
pub(crate) mod checkpoints;
mod data;
mod decode;
mod expander;
mod extents;
mod instruction;
mod language;
pub mod lap;
mod layout;
mod listing;
mod loops;
mod numbers;
pub(crate) mod routine;
mod settings;
pub mod source_map;
mod translate;
mod verify;

pub use decode::Malformed;
pub use extents::Saver;
pub(crate) use extents::open_entries;
pub(crate) use instruction::Traced;
pub use listing::Listing;
pub use routine::Routine;
pub(crate) use settings::new_jit;
