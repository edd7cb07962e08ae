//! Sending text to a process.

use crate::process::{Process, designated};
use crate::status::{self, State};
use crate::wait::Wait;
use lisp_coding::Coding;
use lisp_vm::*;
use std::io::{ErrorKind, Write};

/// The variant of a coding system for writing, which needs its line ends decided.
pub(crate) fn with_line_ends(vm: &mut Vm, name: Value) -> Result<Value> {
    if !Coding::are_defined(vm) {
        return Ok(name);
    }
    let name = name.or(sym!(vm, "raw-text"));
    let coding = Coding::named(vm, name)?;
    Ok(if coding.eol().is_some() { name } else { coding.with_eol(vm, Some(0)).name() })
}

fn check_running(vm: &mut Vm, process: Process) -> Result<()> {
    status::collect_children(vm);
    if process.state() != State::Running {
        bail!(vm, "Process {} not running: {}", process.label(), process.state().message());
    }
    Ok(())
}

/// Writes all of `bytes`. While the process is not ready for more its output is read, as it may be waiting for that.
pub(crate) fn write(vm: &mut Vm, process: Process, bytes: &[u8]) -> Result<()> {
    check_running(vm, process)?;
    if let Some(channel) = process.channel(vm) {
        channel.unsent.extend(bytes);
    }
    loop {
        let Some(channel) = process.channel(vm) else {
            bail!(vm, "Output file descriptor of {} is closed", process.label())
        };
        // After `process-send-eof`, what is sent goes nowhere.
        let Some(writer) = channel.writer.as_mut().filter(|_| !channel.unsent.is_empty()) else {
            channel.unsent.clear();
            return Ok(());
        };
        match writer.write(channel.unsent.as_slices().0) {
            Ok(count) => drop(channel.unsent.drain(..count)),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                Wait { writing: Some(process), ..Wait::at_most(0.02) }.run(vm)?;
            }
            Err(error) if error.kind() == ErrorKind::BrokenPipe => {
                crate::signals::forget_child(vm, process);
                process.change_state(vm, State::Exited(256));
                process.close(vm);
                bail!(vm, "Process {} no longer connected to pipe; closed it", process.label());
            }
            Err(error) => {
                let name = vm.check(process.name())?;
                return Err(lisp_system::failure(vm, "Writing to process", error, &[name]));
            }
        }
    }
}

fn send(vm: &mut Vm, process: Process, text: LispString) -> Result<()> {
    let mut coding = with_line_ends(vm, process.encoding())?;
    if text.is_multibyte() {
        set_var!(vm, "last-coding-system-used", coding)?;
    } else {
        coding = lisp_coding::without_text_conversion(vm, coding)?;
    }
    let bytes = lisp_coding::encode(vm, &text.to_bytes(), text.is_multibyte(), coding)?;
    write(vm, process, &bytes)
}

#[primitive("process-send-string")]
fn send_string(vm: &mut Vm, process: Value, text: LispString) -> Result<()> {
    designated(vm, process).and_then(|process| send(vm, process, text))
}

#[primitive("process-send-region")]
fn send_region(vm: &mut Vm, process: Value, start: Value, end: Value) -> Result<()> {
    let (process, range) = (designated(vm, process)?, lisp_buffer::region::range(vm, start, end)?);
    let text = vm.buffer().substring(vm, range, false);
    send(vm, process, text)
}

#[primitive("process-send-eof")]
fn send_end(vm: &mut Vm, designator: OrNil) -> Result<Value> {
    let process = designated(vm, designator)?;
    write(vm, process, if process.reads_terminal() { b"\x04" } else { b"" })?;
    if let Some(channel) = process.channel(vm).filter(|_| !process.reads_terminal()) {
        channel.writer = None;
    }
    Ok(designator)
}
