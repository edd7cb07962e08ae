//! Threads of Lisp, which take turns: one runs until it yields, waits or blocks.
#![forbid(unsafe_code)]

mod locks;
mod scheduler;
mod thread;

pub use scheduler::{rouse_sleepers, sleep};
pub use thread::{Thread, current};

/// Makes the object of the main thread, and so links in this crate's primitives.
pub fn install(vm: &mut lisp_vm::Leaf) {
    thread::define_main(vm);
}
