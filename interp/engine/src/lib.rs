//! The Emacs Lisp engine: `eval`, the built-in compiler, the bytecode interpreter, bindings and errors.
//!
//! A function's first parameter says what it may do. Each of these contexts dereferences to the one before:
//!
//! | Context | May also |
//! |---|---|
//! | `&Leaf` | read, allocate, signal, and hold slices of objects |
//! | `&mut Leaf` | change objects and variables |
//! | `&mut Attempt` | ask for a `Vm`, which a call from a trace refuses |
//! | `&mut Vm` | call Lisp, and so collect |
//!
//! A value in a local needs no care. In a function that has a `Vm`, a collection of values is a [`ValueVec`] or a
//! [`Rooted`].
//!
//! # What does not build
//!
//! A slice of the heap is used up before Lisp runs, or copied:
//!
//! ```
//! # use lisp_vm::*;
//! fn first_byte(vm: &mut Vm, string: LispString, hook: Value) -> Result<Option<u8>> {
//!     let bytes = string.bytes(vm).to_vec();
//!     vm.funcall(hook, &[])?;
//!     Ok(bytes.first().copied())
//! }
//! ```
//!
//! ```compile_fail,E0502
//! # use lisp_vm::*;
//! fn first_byte(vm: &mut Vm, string: LispString, hook: Value) -> Result<Option<u8>> {
//!     let bytes = string.bytes(vm);
//!     vm.funcall(hook, &[])?;
//!     Ok(bytes.first().copied())
//! }
//! ```
//!
//! A primitive may call Lisp, or declare its effects so that traces call it directly, but not both:
//!
//! ```
//! # use lisp_vm::*;
//! #[primitive("run")]
//! fn run(vm: &mut Vm, hook: Value) -> Result<Value> {
//!     vm.funcall(hook, &[])
//! }
//!
//! #[primitive("wrap", reads)]
//! fn wrap(vm: &Leaf, hook: Value) -> Result<Value> {
//!     Ok(vm.cons(hook, NIL))
//! }
//! # fn main() {}
//! ```
//!
//! ```compile_fail,E0308
//! # use lisp_vm::*;
//! #[primitive("run", reads)]
//! fn run(vm: &mut Vm, hook: Value) -> Result<Value> {
//!     vm.funcall(hook, &[])
//! }
//! # fn main() {}
//! ```
//!
//! ```compile_fail,E0599
//! # use lisp_vm::*;
//! #[primitive("run", reads)]
//! fn run(vm: &Leaf, hook: Value) -> Result<Value> {
//!     vm.funcall(hook, &[])
//! }
//! # fn main() {}
//! ```

extern crate self as lisp_vm;

mod backtrace;
mod bindings;
pub mod bytecode;
mod call;
mod collect;
mod compiler;
mod context;
mod coroutines;
pub mod coverage;
mod errors;
mod eval;
mod extensions;
mod field_types;
mod foreign_function;
mod hooks;
mod interrupts;
mod locals;
mod long_alist;
mod macros;
pub mod observer;
mod primitive;
mod requests;
mod tables;
mod threads;
mod variables;

pub use backtrace::{Backtrace, BacktraceStart, Place};
pub use bytecode::open_coded_primitives;
pub use context::{Attempt, Leaf, Vm};
pub use errors::Exit;
pub use field_types::FieldType;
pub use foreign_function::{ForeignFunction, FunctionBody};
pub use interrupts::{Responses, Verdict};
#[doc(hidden)]
pub use linkme;
pub use lisp_heap::safe::*;
pub use lisp_macros::primitive;
pub use locals::LocalVariable;
pub use primitive::{Direct, FromArgument, MaxArgs, PRIMITIVES, Primitive, PrimitiveTable};
pub use tables::TableAccess;
pub use threads::ThreadId;
#[doc(hidden)]
pub use tracer::Args as DirectArgs;
pub use variables::{Change, SymbolCells};

/// Its primitives pass code on, and the byte-compiler needs the positions in that.
const KEEPS_SYMBOL_POSITIONS: bool = true;

/// What `#[primitive]` takes where a crate's root says nothing.
#[doc(hidden)]
pub mod crate_defaults {
    pub const KEEPS_SYMBOL_POSITIONS: bool = false;
}

mod prelude {
    pub(crate) use crate::bytecode::routine::Linked;
    pub(crate) use crate::locals::LocalChanges;
    pub(crate) use crate::variables::TrappedWrites;
    pub use crate::*;

    pub(crate) use lisp_heap::raw::*;
}
