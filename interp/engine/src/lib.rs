//! The Emacs Lisp machine: values, heap, evaluator, compiler and bytecode interpreter.
//!
//! # Rooting
//!
//! The collector scans the native stack conservatively and runs only at safepoints: calls into Lisp, and back
//! edges. Allocation never collects. So a `Value` in a local, or a slice of an object's contents, needs no
//! care. A `Value` on Rust's heap (in a `Vec`, a `Box`, a spilled `SmallVec`) is invisible: across anything
//! that may call Lisp, hold values in a [`ValueVec`].

extern crate self as lisp_vm;

mod backtrace;
mod bindings;
pub mod bytecode;
mod call;
mod collect;
mod compiler;
mod convert;
mod coverage;
mod equality;
mod errors;
mod eval;
mod finalizers;
mod heap;
mod interrupts;
mod locals;
mod object;
pub mod observer;
mod primitive;

pub mod regions;
mod shorthand;
pub mod sym;
mod value;
mod variables;
mod vm;

pub use backtrace::{Backtrace, Place};
pub use convert::{Char, Fixnum, FromValue, IntoResult, IntoValue, Natural, optional_argument};
pub use errors::{Result, Signal};
pub use interrupts::Responses;
#[doc(hidden)]
pub use linkme;
pub use lisp_macros::primitive;
pub use object::*;
pub use primitive::{Direct, MaxArgs, PRIMITIVES, Primitive, Subr};
pub use shorthand::OrNil;
pub use sym::{NIL, T, UNBOUND};
#[doc(hidden)]
pub use tracer::Args as DirectArgs;
pub use value::{Kind, Value};
pub use variables::Change;
pub use vm::Vm;

/// Makes the compiler keep a branch, where it would make a jump table or a conditional move.
#[cold]
#[inline]
pub(crate) fn less_likely() {}
