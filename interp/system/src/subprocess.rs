//! Running a program to its end.

use crate::files::{File, failure, path};
use lisp_buffer::edit::{self, Insertion};
use lisp_syntax::{Streams, external_bytes};
use lisp_vm::*;
use nix::errno::Errno;
use std::ffi::OsStr;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

/// The command for a program, with the current buffer's folder and Lisp's environment.
fn command(vm: &mut Vm, program: LispString, args: &[Value]) -> Result<Command> {
    let found =
        call!(vm, "locate-file-internal", program, var!(vm, "exec-path"), var!(vm, "exec-suffixes"), 1u32)?;
    let mut command = Command::new(path(
        found.as_string().ok_or_else(|| failure(vm, "Searching for program", Errno::ENOENT, &[program]))?,
    ));
    let directory = var!(vm, "default-directory").or(value!(vm, "~"));
    let File(directory) = vm.check(directory)?;
    if !path(directory).is_dir() {
        return Err(failure(vm, "Setting current directory", Errno::ENOENT, &[directory]));
    }
    command.current_dir(path(directory)).env_clear();
    let entries: Vec<Vec<u8>> =
        var!(vm, "process-environment").items().filter_map(Value::as_string).map(external_bytes).collect();
    for entry in entries.iter().rev() {
        match entry.iter().position(|&byte| byte == b'=') {
            Some(at) => command.env(OsStr::from_bytes(&entry[..at]), OsStr::from_bytes(&entry[at + 1..])),
            None => command.env_remove(OsStr::from_bytes(entry)),
        };
    }
    command.env("PWD", path(directory).components().as_path());
    args.iter().try_for_each(|&arg| {
        vm.check(arg).map(|arg| {
            command.arg(path(arg));
        })
    })?;
    Ok(command)
}

/// The coding system for a process's output, or else for its input.
fn coding(vm: &mut Vm, program: LispString, for_output: bool) -> Result<Value> {
    let side = if for_output { Value::car_safe } else { Value::cdr_safe };
    let given =
        if for_output { var!(vm, "coding-system-for-read") } else { var!(vm, "coding-system-for-write") };
    Ok(given.or(side(
        call!(vm, "find-operation-coding-system", sym!(vm, "call-process"), program)?
            .or(var!(vm, "default-process-coding-system")),
    )))
}

fn create(vm: &mut Vm, name: Value) -> Result<std::fs::File> {
    let File(name) = vm.check(name)?;
    std::fs::File::create(path(name))
        .map_err(|error| failure(vm, "Opening process output file", error, &[name]))
}

fn run(
    vm: &mut Vm,
    program: LispString,
    input: Stdio,
    text: Vec<u8>,
    mut destination: Value,
    args: &[Value],
) -> Result<Value> {
    let (mut command, file_key, mut errors) = (command(vm, program, args)?, sym!(vm, ":file"), T);
    if destination.is_cons() && destination.car_safe() != file_key {
        (destination, errors) =
            (destination.car_safe(), if destination.cdr_safe().is_cons() { destination.nth(1) } else { T });
    }
    let buffer = match destination {
        T => Some(vm.buffer()),
        _ if destination.is_list() || destination.is_fixnum() => None,
        _ => Some(
            lisp_buffer::create_buffer(vm, destination, false)
                .and_then(|buffer| lisp_buffer::live_buffer(vm, buffer.into()))?,
        ),
    };
    let spawn_failure = |vm: &mut Vm, error| failure(vm, "Doing vfork", error, &[]);
    let (reader, output): (_, Option<std::os::fd::OwnedFd>) = match buffer {
        Some(_) => std::io::pipe()
            .map(|(reader, writer)| (Some(reader), Some(writer.into())))
            .map_err(|error| spawn_failure(vm, error))?,
        None => {
            (None, destination.as_cons().map(|_| create(vm, destination.nth(1))).transpose()?.map(Into::into))
        }
    };
    let errors = match errors {
        NIL => None,
        T => output.as_ref().and_then(|output| output.try_clone().ok()),
        name => Some(create(vm, name)?.into()),
    };
    vm.extension::<Streams>().flush();
    let mut child = command
        .stdin(input)
        .stdout(output.map_or(Stdio::null(), Stdio::from))
        .stderr(errors.map_or(Stdio::null(), Stdio::from))
        .spawn()
        .map_err(|error| spawn_failure(vm, error))?;
    // The command holds the pipe's other end, which must close for the output to end.
    drop(command);
    if let Some(mut pipe) = child.stdin.take() {
        // A program is free not to read its input.
        std::thread::spawn(move || pipe.write_all(&text));
    }
    if destination.is_fixnum() {
        std::thread::spawn(move || child.wait());
        return Ok(NIL);
    }
    let mut bytes = Vec::new();
    let status = reader
        .map_or(Ok(0), |mut reader| reader.read_to_end(&mut bytes))
        .and_then(|_| child.wait())
        .map_err(|error| failure(vm, "Reading process output", error, &[program]))?;
    if let Some(buffer) = buffer {
        let coding =
            if buffer.is_multibyte() { coding(vm, program, true)?.or(sym!(vm, "undecided")) } else { NIL };
        let (text, used) = lisp_coding::decode(vm, &bytes, coding)?;
        vm.in_buffer(buffer, |vm| edit::insert(vm, &Insertion::of_bytes(vm, &text, true)))?;
        set_var!(vm, "last-coding-system-used", used)?;
    }
    Ok(status.code().map_or_else(
        || value!(vm, signal_description(status.signal().unwrap_or(0))),
        |code| Value::fixnum(code.into()),
    ))
}

fn signal_description(signal: i32) -> &'static str {
    const NAMES: [&str; 15] = [
        "Hangup",
        "Interrupt",
        "Quit",
        "Illegal instruction",
        "Trace/breakpoint trap",
        "Aborted",
        "Bus error",
        "Floating point exception",
        "Killed",
        "User defined signal 1",
        "Segmentation fault",
        "User defined signal 2",
        "Broken pipe",
        "Alarm clock",
        "Terminated",
    ];
    NAMES.get((signal as usize).wrapping_sub(1)).copied().unwrap_or("Unknown signal")
}

#[primitive("call-process")]
fn call_process(
    vm: &mut Vm,
    program: LispString,
    input: Option<File>,
    destination: OrNil,
    _display: OrNil,
    args: &[Value],
) -> Result<Value> {
    let input = input
        .map(|File(name)| {
            std::fs::File::open(path(name))
                .map_err(|error| failure(vm, "Opening process input file", error, &[name]))
        })
        .transpose()?;
    run(vm, program, input.map_or(Stdio::null(), Stdio::from), Vec::new(), destination, args)
}

#[primitive("call-process-region")]
#[allow(clippy::too_many_arguments)]
fn call_process_region(
    vm: &mut Vm,
    start: Value,
    end: Value,
    program: LispString,
    delete: bool,
    destination: OrNil,
    _display: OrNil,
    args: &[Value],
) -> Result<Value> {
    let range = match start {
        NIL => 1..vm.buffer().limit(),
        _ if start.is_string() => 1..1,
        _ => lisp_buffer::region::range(vm, start, end)?,
    };
    let (text, coding) = (
        start.as_string().unwrap_or_else(|| vm.buffer().substring(vm, range.clone(), false)),
        coding(vm, program, false)?,
    );
    let bytes = lisp_coding::encode(
        vm,
        text.bytes(),
        text.is_multibyte(),
        if text.is_multibyte() { coding } else { NIL },
    )?;
    if delete && start.is_nil() {
        lisp_buffer::region::erase_buffer(vm)?;
    } else if delete {
        edit::delete(vm, range)?;
    }
    run(vm, program, Stdio::piped(), bytes, destination, args)
}
