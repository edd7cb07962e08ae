//! Emacs's bytecode: decoded, verified, translated to a private form, and run.

pub mod lap;
