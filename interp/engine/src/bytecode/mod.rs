//! Emacs's bytecode: decoded, verified, translated to a private register form, and run.
//!
//! An instruction's handler covers the common cases inline, over `tracer::Machine`. It gives up before it
//! changes anything, and then the primitive of the same name does the whole job.

mod calls;
pub(crate) mod checkpoints;
mod data;

mod expander;
mod extents;
mod instruction;
mod language;

mod layout;

mod lookups;
mod loops;
mod nesting;
mod numbers;
mod operand_stack;
mod patches;
mod point;
mod prepared;
pub(crate) mod routine;
mod selection;
mod settings;
pub(crate) mod shared_frames;

mod translate;
pub(crate) mod untranslated;
pub(crate) mod watched_returns;

pub use extents::Saver;
pub(crate) use extents::open_entries;
pub use instruction::open_coded_primitives;
pub(crate) use instruction::{Instruction, Traced};
pub use lisp_bytecode::decode::Malformed;
pub use lisp_bytecode::listing::Listing;
pub use lisp_bytecode::{lap, source_map};
pub use routine::Routine;
pub(crate) use settings::{is_reference_mode, new_jit};
