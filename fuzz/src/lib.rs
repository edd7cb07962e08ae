//! Gives each input to a function of `targets.el`, in one machine that lasts for the whole run.

use lisp_vm::{Result, Value, Vm, list, primitive};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{LazyLock, Mutex, OnceLock};

type Job = (&'static str, Vec<u8>);

/// The machine's end: it takes a job, and says when it wants the next.
static JOBS: OnceLock<Mutex<(Receiver<Job>, SyncSender<()>)>> = OnceLock::new();

static MACHINE: LazyLock<Mutex<(SyncSender<Job>, Receiver<()>)>> = LazyLock::new(|| {
    let ((jobs, inbox), (ready, readiness)) = (sync_channel(1), sync_channel(1));
    JOBS.get_or_init(|| Mutex::new((inbox, ready)));
    let arguments = ["spoor", "-Q", "--batch", "-l", concat!(env!("CARGO_MANIFEST_DIR"), "/targets.el")];
    std::thread::spawn(move || {
        let status = Vm::run(|vm| interp::run_command_line(vm, &arguments.map(Into::into)));
        panic!("the machine has ended: {status:?}");
    });
    readiness.recv().expect("the machine starts");
    Mutex::new((jobs, readiness))
});

/// Calls the Lisp `function` with `input` as a unibyte string. A Lisp error is no fault.
pub fn give(function: &'static str, input: &[u8]) {
    let (jobs, readiness) = &*MACHINE.lock().expect("a panic ends the run");
    jobs.send((function, input.to_vec())).expect("the machine runs");
    readiness.recv().expect("the machine runs");
}

#[primitive("fuzz--next-call")]
fn next_call(vm: &mut Vm) -> Result<Value> {
    let (inbox, ready) = &*JOBS.wait().lock().expect("a panic ends the run");
    ready.send(()).expect("the fuzzer runs");
    let (function, input) = inbox.recv().expect("the fuzzer runs");
    Ok(list!(vm, vm.intern(function), vm.string_of_bytes(&input, false)))
}
