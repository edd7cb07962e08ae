//! What a child starts with: its program, arguments, folder, environment and coding systems.

use lisp_notation::external_bytes;
use lisp_system::{failure, path};
use lisp_vm::*;
use rustix::io::Errno;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

pub(crate) fn find(vm: &mut Vm, program: LispString) -> Result<LispString> {
    const EXECUTABLE: u32 = 1;
    let program = unquoted(vm, program);
    let (folders, suffixes) = (var!(vm, "exec-path"), var!(vm, "exec-suffixes"));
    let found = call!(vm, "locate-file-internal", program, folders, suffixes, EXECUTABLE)?;
    found.as_string().ok_or_else(|| {
        let error = match path(program).metadata() {
            Ok(data) if program.bytes(vm).starts_with(b"/") => {
                if data.is_dir() {
                    Errno::ISDIR
                } else {
                    Errno::ACCESS
                }
            }
            _ => Errno::NOENT,
        };
        failure(vm, "Searching for program", error, &[program])
    })
}

/// The current buffer's folder, or the home folder if only a file name handler can reach that.
pub(crate) fn folder(vm: &mut Vm) -> Result<LispString> {
    let (own, home) = (var!(vm, "default-directory"), value!(vm, "~"));
    let local = call!(vm, "unhandled-file-name-directory", own.or(home))?.or(home);
    let local = vm.check(local).and_then(|local| lisp_system::expand_file_name(vm, local, NIL))?;
    let local = unquoted(vm, local);
    match path(local).join(".").metadata() {
        Ok(_) => Ok(local),
        Err(error) => {
            Err(failure(vm, "Setting current directory", error, &[own.as_string().unwrap_or(local)]))
        }
    }
}

/// A name without the prefix that keeps file name handlers away.
pub(crate) fn unquoted(vm: &mut Vm, name: LispString) -> LispString {
    name.bytes(vm).strip_prefix(b"/:").map_or(name, |rest| vm.string_of_bytes(rest, name.is_multibyte()))
}

/// The command for a program that has been found. Its arguments are encoded with `coding`.
pub(crate) fn command(vm: &mut Vm, program: LispString, args: Value, coding: Value) -> Result<Command> {
    let (mut command, folder) = (Command::new(path(unquoted(vm, program))), path(folder(vm)?));
    command.current_dir(&folder).env_clear();
    // The first entry for a name wins, and one without a value unsets it.
    let entries: Vec<Vec<u8>> =
        var!(vm, "process-environment").items().filter_map(Value::as_string).map(external_bytes).collect();
    for entry in entries.iter().rev() {
        match entry.iter().position(|&byte| byte == b'=') {
            Some(at) => command.env(OsStr::from_bytes(&entry[..at]), OsStr::from_bytes(&entry[at + 1..])),
            None => command.env_remove(OsStr::from_bytes(entry)),
        };
    }
    if command.get_envs().any(|(name, value)| name == "PWD" && value.is_some()) {
        command.env("PWD", folder.components().as_path());
    }
    let coding = argument_coding(vm, coding)?;
    for arg in args.items() {
        let arg: LispString = vm.check(arg)?;
        if arg.bytes(vm).contains(&0) {
            return Err(vm.wrong_type("filenamep", arg.into()));
        } else if arg.len() == arg.size() || coding.is_nil() {
            command.arg(path(arg));
        } else {
            command.arg(OsStr::from_bytes(&lisp_coding::encode(vm, &arg.to_bytes(), true, coding)?));
        }
    }
    Ok(command)
}

/// Arguments can only be in a coding system that leaves ASCII alone. Nil stands for UTF-8.
fn argument_coding(vm: &mut Vm, name: Value) -> Result<Value> {
    if name.is_nil() || !lisp_coding::Coding::are_defined(vm) {
        return Ok(NIL);
    }
    let coding = lisp_coding::Coding::named(vm, name)?;
    Ok(if coding.property(vm, ":ascii-compatible-p").is_nil() { NIL } else { coding.base().name() })
}

/// The coding systems for the output and the input of a process. `operation` is the call that starts it.
pub(crate) fn codings(vm: &mut Vm, operation: Value) -> Result<(Value, Value)> {
    let (decoding, encoding) = (var!(vm, "coding-system-for-read"), var!(vm, "coding-system-for-write"));
    let mut chosen = NIL;
    if operation.is_non_nil() && (decoding.is_nil() || encoding.is_nil()) {
        let find = sym!(vm, "find-operation-coding-system");
        chosen = vm.apply_to_list(find, operation)?;
    }
    let chosen = chosen.or(var!(vm, "default-process-coding-system"));
    Ok((decoding.or(chosen.car_safe()), encoding.or(chosen.cdr_safe())))
}
