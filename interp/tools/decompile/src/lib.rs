//! Shows Emacs's bytecode as LAP and as Lisp.
//!
//! A function is decoded and verified as it is for running, and then goes through these stages, none of which
//! changes what it does:
//!
//! 1. `lift` turns stack code into blocks of assignments, with variables from `webs`.
//! 2. `structure` replaces the jumps.
//! 3. `simplify` and `conditions` nest the assignments into forms.
//! 4. `scope` places each `let`, and `captures` undoes closure conversion.
//! 5. `write` and `layout` make the text.
//!
//! The machine must have the reader's and the printer's variables, and the primitives on tables and text.
#![forbid(unsafe_code)]

mod captures;
mod conditions;
mod constants;
mod convert;
mod decompile;
mod disassemble;
mod expr;
mod file;
mod layout;
mod lift;
mod scope;
mod simplify;
mod structure;
mod webs;
mod write;

pub use decompile::{Excerpt, decompile_file, decompile_function};
pub use disassemble::disassemble_file;

/// Why a function cannot be decompiled.
type Reason = &'static str;

const TOO_LARGE: Reason = "it is too large";
const TOO_DEEP: Reason = "it is nested too deeply";

/// What became of a compiled file.
#[derive(Default)]
pub struct Report {
    pub text: String,
    /// How many byte-code objects the file has, and how many of them the text lacks.
    pub functions: usize,
    pub failed_functions: usize,
    pub failures: Vec<Failure>,
}

pub struct Failure {
    /// The name that the form defines, or its number in the file.
    pub name: String,
    pub reason: String,
}
