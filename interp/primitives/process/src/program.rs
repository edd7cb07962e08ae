//! Starting a child: its program, arguments, folder and environment.

use crate::channel::Channels;
use crate::status::State;
use lisp_notation::{Streams, external_bytes};
use lisp_os::spawn::Command;
use lisp_system::{failure, path, unquoted};
use lisp_vm::*;
use rustix::io::Errno;
use std::collections::HashSet;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStringExt;

/// The current buffer's folder, or the home folder if only a file name handler can reach that.
pub(crate) fn folder(vm: &mut Vm) -> Result<LispString> {
    let own = var!(vm, "default-directory");
    let own = vm.check(own)?;
    let local = lisp_system::unhandled_directory(vm, own)?.unwrap_or_else(|| vm.string("~"));
    let local = lisp_system::expand_to_file(vm, local)?;
    match local_path(vm, local)?.join("./").metadata() {
        Ok(_) => Ok(local),
        Err(error) => Err(failure(vm, "Setting current directory", error, &[own])),
    }
}

pub(crate) fn local_path(vm: &mut Vm, name: LispString) -> Result<std::path::PathBuf> {
    let name = unquoted(vm, name);
    path(vm, name)
}

/// In the order of `process-environment`. The first entry for a name wins, and one without a value unsets it.
fn environment(vm: &mut Vm, folder: &[u8]) -> Vec<Vec<u8>> {
    let listed: Vec<Vec<u8>> =
        var!(vm, "process-environment").items().map_while(Value::as_string).map(external_bytes).collect();
    let name_of = |entry: &[u8]| entry.split(|&byte| byte == b'=').next().unwrap_or_default().to_vec();
    let folder = lisp_system::variable(vm, b"PWD").map(|_| [b"PWD=", folder].concat());
    let display = lisp_system::variable(vm, b"DISPLAY")
        .filter(|_| !listed.iter().any(|entry| name_of(entry) == b"DISPLAY"))
        .map(|display| [b"DISPLAY=", &*display].concat());
    let mut seen = HashSet::new();
    let entries = folder.into_iter().chain(display).chain(listed);
    entries.filter(|entry| seen.insert(name_of(entry)) && entry.contains(&b'=')).collect()
}

/// The command for a program that has been found. Its multibyte arguments are encoded with `coding`.
pub(crate) fn command(
    vm: &mut Vm,
    program: LispString,
    args: Value,
    coding: Value,
    folder: LispString,
) -> Result<Command> {
    let mut arguments = vec![local_path(vm, program)?.into_os_string().into_vec()];
    for arg in args.items() {
        let arg: LispString = vm.check(arg)?;
        let bytes = arg.to_bytes();
        arguments.push(if arg.is_multibyte() {
            lisp_coding::encode(vm, &bytes, true, coding)?
        } else {
            bytes
        });
    }
    let folder = local_path(vm, folder)?.into_os_string().into_vec();
    Ok(Command { arguments, environment: environment(vm, &folder), folder })
}

/// Returns the child's number. A program that cannot be run ends as it would in a shell: with a complaint on its
/// standard error, and the state that the inner error gives.
pub(crate) fn start(
    vm: &mut Vm,
    command: &Command,
    streams: [BorrowedFd; 3],
    terminal: Option<&[u8]>,
) -> Result<std::result::Result<i32, State>> {
    let watched = vm.extension::<Channels>().watch_children();
    watched.map_err(|error| failure(vm, "Creating pipe for child signal", error, &[]))?;
    vm.extension::<Streams>().flush();
    let error = match command.spawn(streams, terminal) {
        Ok(pid) => return Ok(Ok(pid)),
        Err(error) => error,
    };
    let status = match Errno::from_io_error(&error) {
        Some(Errno::AGAIN | Errno::NOMEM) | None => return Err(failure(vm, "Doing vfork", error, &[])),
        Some(Errno::NOENT) => 127,
        Some(_) => 126,
    };
    let own_name = std::env::args_os().next().unwrap_or_default().into_vec();
    let reason = lisp_system::error_description(vm, &error);
    let complaint = [&own_name[..], b": ", &command.arguments[0], b": ", &reason, b"\n"].concat();
    // The status tells of the failure in any case.
    let _ = lisp_os::descriptors::write_all(streams[2], &complaint);
    Ok(Err(State::Exited(status)))
}
