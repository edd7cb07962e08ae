//! A pipe process as a channel from code outside Lisp, such as a module's own threads.

use crate::process::Process;
use lisp_system::failure;
use lisp_vm::*;
use std::io;
use std::os::fd::OwnedFd;

/// A new descriptor whose bytes become the output of a pipe process.
pub fn writer_to_pipe(vm: &mut Vm, process: Value) -> Result<OwnedFd> {
    let process: Process = vm.check(process)?;
    if !process.is_pipe() {
        return Err(vm.wrong_type("pipe-process-p", process.into()));
    }
    let writer = process.channel(vm).and_then(|channel| channel.far_writer.as_ref());
    let copy = writer.map_or(Err(io::Error::from(rustix::io::Errno::BADF)), OwnedFd::try_clone);
    copy.map_err(|error| failure(vm, "Cannot duplicate file descriptor", error, &[]))
}
