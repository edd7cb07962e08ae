//! Child processes over pipes and pseudo-terminals, network connections, serial ports, D-Bus, file watches, timers, and
//! waiting for them all.
//!
//! As in Emacs, filters, sentinels and timers run only while Lisp waits.
#![forbid(unsafe_code)]

mod attributes;
mod buses;
mod channel;
mod codings;
mod inheritance;
mod input;
mod lending;
mod network;
mod output;
mod process;
mod program;
mod serial;
mod signals;
mod start;
mod status;
mod synchronous;
mod timers;
mod tls;
mod wait;
mod watches;

pub use inheritance::{disown_inherited, unshareable};
pub use lending::writer_to_pipe;
pub use timers::run_due as run_timers;
pub use wait::{sleep_for, wait_count, wait_for_activity};

/// Defines the variables that the embedded core needs too, and so links in this crate's primitives.
pub fn install(vm: &mut lisp_vm::Vm) {
    tls::errors::define(vm);
    buses::define(vm);
    for name in ["delete-exited-processes", "process-connection-type"] {
        vm.define_variable(name, lisp_vm::T);
    }
}
