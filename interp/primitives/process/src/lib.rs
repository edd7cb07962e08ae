//! Child processes over pipes and pseudo-terminals, timers, and waiting for both.
//!
//! As in Emacs, filters, sentinels and timers run only while Lisp waits. There are no network or serial processes.
#![forbid(unsafe_code)]

mod address;
mod attributes;
mod channel;
mod codings;
mod input;
mod lending;
mod output;
mod process;
mod program;
mod signals;
mod start;
mod status;
mod synchronous;
mod timers;
mod wait;

pub use lending::writer_to_pipe;
pub use timers::run_due as run_timers;
pub use wait::{sleep_for, wait_count, wait_for_activity};

/// Defines the variables that the embedded core needs too, and so links in this crate's primitives.
pub fn install(vm: &mut lisp_vm::Vm) {
    for name in ["delete-exited-processes", "process-connection-type"] {
        vm.define_variable(name, lisp_vm::T);
    }
}
