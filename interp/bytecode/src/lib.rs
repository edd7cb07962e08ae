//! Emacs's bytecode as a list of operations: decoded, verified, and listed. Running it is the engine's job.
#![forbid(unsafe_code)]

pub mod decode;
pub mod lap;
pub mod listing;
pub mod source_map;
pub mod verify;
