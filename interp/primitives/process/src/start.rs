//! Making processes.

use crate::channel::{Channel, Channels, from_terminal_error, near_end, open_terminal};
use crate::process::{Process, get_process};
use crate::status::State;
use crate::{input, program};
use lisp_system::failure;
use lisp_vm::*;
use pty_process::blocking::Pts;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Keyword arguments.
#[derive(Clone, Copy)]
struct Options(Value);

impl Options {
    fn get(self, vm: &mut Vm, key: &str) -> Value {
        self.0.plist_get(vm.intern(key)).unwrap_or(NIL)
    }

    fn name(self, vm: &mut Vm) -> Result<LispString> {
        let name = self.get(vm, ":name");
        if name.is_nil() { Err(vm.error("Missing :name keyword parameter")) } else { vm.check(name) }
    }
}

/// A process with the options that all kinds share. It is not listed yet.
fn describe(vm: &mut Vm, options: Options, buffer: Value, operation: Value) -> Result<Process> {
    let (process, mark) = (Process::blank(vm), Marker::blank(vm));
    let buffer = buffer.non_nil().map(|name| lisp_buffer::create_buffer(vm, name, false)).transpose()?;
    let (decoding, encoding) = match options.get(vm, ":coding") {
        NIL => program::codings(vm, operation)?,
        pair if pair.is_cons() => (pair.car_safe(), pair.cdr_safe()),
        both => (both, both),
    };
    if lisp_coding::Coding::are_defined(vm) {
        lisp_coding::Coding::named(vm, decoding)?;
    }
    let encoding = input::with_line_ends(vm, encoding)?;
    let filter = options.get(vm, ":filter").or(sym!(vm, "internal-default-process-filter"));
    let sentinel = options.get(vm, ":sentinel").or(sym!(vm, "internal-default-process-sentinel"));
    let queries = options.get(vm, ":noquery").is_nil();
    let inherits = buffer.is_some() && var!(vm, "inherit-process-coding-system").is_non_nil();
    process.set_contact(vm, T);
    process.set_buffer(vm, buffer);
    process.set_mark(vm, mark);
    process.mark_end_of_buffer(vm);
    process.set_decoding(vm, decoding);
    process.set_encoding(vm, encoding);
    process.set_filter(vm, filter);
    process.set_sentinel(vm, sentinel);
    process.set_queries_on_exit(vm, queries);
    process.set_inherits_coding(vm, inherits);
    Ok(process)
}

/// Lists a process, under a name that no other has.
fn publish(vm: &mut Vm, process: Process, name: LispString, channel: Channel) -> Result<Value> {
    let (mut unique, mut number) = (name.into(), 0u32);
    while get_process(vm, unique)?.is_some() {
        number += 1;
        unique = call!(vm, "format", "%s<%d>", name, number)?;
    }
    let key = vm.extension::<Channels>().add(channel);
    process.set_name(vm, unique);
    process.set_key(vm, key);
    crate::process::PROCESSES.set(vm, cons!(vm, process, crate::process::PROCESSES.get(vm)));
    Ok(process.into())
}

#[primitive("make-pipe-process")]
fn make_pipe_process(vm: &mut Vm, args: &[Value]) -> Result<Value> {
    if args.is_empty() {
        return Ok(NIL);
    }
    let options = Options(vm.list(args));
    let name = options.name(vm)?;
    let (buffer, paused) = (options.get(vm, ":buffer").or(name), options.get(vm, ":stop").is_non_nil());
    let (process, plist) = (describe(vm, options, buffer, NIL)?, options.get(vm, ":plist"));
    let plist = vm.list_of(plist.items());
    process.set_contact(vm, options.0);
    process.set_plist(vm, plist);
    process.set_paused(vm, paused);
    let open = || {
        let ((reader, far_writer), (far_reader, writer)) = (io::pipe()?, io::pipe()?);
        let (far_reader, far_writer) = (Some(far_reader.into()), Some(far_writer.into()));
        Ok(Channel {
            reader: near_end(reader)?,
            writer: near_end(writer)?,
            far_reader,
            far_writer,
            ..Channel::default()
        })
    };
    let channel = open().map_err(|error: io::Error| failure(vm, "Creating pipe", error, &[]))?;
    publish(vm, process, name, channel)
}

fn wants_terminal(vm: &mut Vm, connection: Value) -> Result<bool> {
    match connection.symbol_name(vm) {
        "nil" => Ok(var!(vm, "process-connection-type").is_non_nil()),
        "pty" => Ok(true),
        "pipe" => Ok(false),
        _ => Err(signal!(vm, "file-error", "Unknown connection type", "Invalid argument", connection)),
    }
}

/// The child's side of a channel.
struct FarSide {
    input: OwnedFd,
    output: OwnedFd,
    terminal: Option<Pts>,
}

fn connect(reads_terminal: bool, writes_terminal: bool) -> io::Result<(Channel, FarSide)> {
    let terminal = (reads_terminal || writes_terminal).then(open_terminal).transpose()?;
    let ends = |is_terminal: bool, is_input: bool| -> io::Result<(OwnedFd, OwnedFd)> {
        if let Some((near, far)) = terminal.as_ref().filter(|_| is_terminal) {
            return Ok((near.as_fd().try_clone_to_owned()?, far.as_fd().try_clone_to_owned()?));
        }
        let (reader, writer) = io::pipe()?;
        Ok(if is_input { (writer.into(), reader.into()) } else { (reader.into(), writer.into()) })
    };
    let ((writer, input), (reader, output)) = (ends(reads_terminal, true)?, ends(writes_terminal, false)?);
    let (near, far) = terminal.unzip();
    let channel = Channel {
        reader: near_end(reader)?,
        writer: near_end(writer)?,
        terminal: near,
        ..Channel::default()
    };
    Ok((channel, FarSide { input, output, terminal: far }))
}

/// Starts a child that leads a process group, and a session if it has a terminal. Returns its number.
#[allow(clippy::zombie_processes, reason = "`collect_children` waits for it")]
fn spawn(mut command: Command, side: FarSide, errors: Option<OwnedFd>) -> io::Result<u32> {
    let errors = errors.map_or_else(|| side.output.try_clone(), Ok)?;
    let Some(terminal) = side.terminal else {
        return Ok(command
            .stdin(side.input)
            .stdout(side.output)
            .stderr(errors)
            .process_group(0)
            .spawn()?
            .id());
    };
    let child = pty_process::blocking::Command::new(command.get_program())
        .args(command.get_args())
        .env_clear()
        .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
        .current_dir(command.get_current_dir().unwrap_or(".".as_ref()))
        .stdin(side.input)
        .stdout(side.output)
        .stderr(errors)
        .spawn(terminal);
    Ok(child.map_err(from_terminal_error)?.id())
}

fn error_pipe(vm: &mut Vm, options: Options) -> Result<Option<Process>> {
    let given = options.get(vm, ":stderr");
    match Process::of(given) {
        Some(process) if !process.is_pipe() => bail!(vm, "Process is not a pipe process"),
        None if given.is_non_nil() => {
            let (name, quiet) =
                (call!(vm, "concat", options.name(vm)?, " stderr")?, options.get(vm, ":noquery"));
            let args =
                [quote!(vm, ":name"), name, quote!(vm, ":buffer"), given, quote!(vm, ":noquery"), quiet];
            make_pipe_process(vm, &args).map(Process::of)
        }
        found => Ok(found),
    }
}

fn command_for(vm: &mut Vm, process: Process) -> Result<Option<Command>> {
    let Some(name) = process.command().car_safe().non_nil() else { return Ok(None) };
    let mut name = vm.check(name).map(|name| program::unquoted(vm, name))?;
    if !name.bytes(vm).starts_with(b"/") {
        name = program::find(vm, name)?;
    } else if lisp_system::path(name).is_dir() {
        bail!(vm, "Specified program for new process is a directory");
    }
    program::command(vm, name, process.command().cdr_safe(), process.encoding()).map(Some)
}

#[primitive("make-process")]
fn make_process(vm: &mut Vm, args: &[Value]) -> Result<Value> {
    if args.is_empty() {
        return Ok(NIL);
    }
    let options = Options(vm.list(args));
    if options.get(vm, ":file-handler").is_non_nil() {
        let operation = sym!(vm, "make-process");
        if let Some(handler) =
            call!(vm, "find-file-name-handler", var!(vm, "default-directory"), operation)?.non_nil()
        {
            return call!(vm, "apply", handler, operation, options.0);
        }
    }
    let name = options.name(vm)?;
    let [buffer, words, stop, connection] =
        [":buffer", ":command", ":stop", ":connection-type"].map(|key| options.get(vm, key));
    if stop.is_non_nil() {
        return Err(vm.wrong_type("null", stop));
    }
    let operation = match vm.car(words)? {
        NIL => NIL,
        program if !program.is_string() => return Err(vm.wrong_type("stringp", program)),
        _ => cons!(vm, sym!(vm, "start-process"), cons!(vm, name, vm.cons(buffer, words))),
    };
    let (input, output) =
        connection.as_cons().map_or((connection, connection), |pair| (pair.car(), pair.cdr()));
    let (reads_terminal, writes_terminal) = (wants_terminal(vm, input)?, wants_terminal(vm, output)?);
    let process = describe(vm, options, buffer, operation)?;
    let words = vm.list_of(words.items());
    process.set_command(vm, words);
    process.set_reads_terminal(vm, reads_terminal);
    process.set_writes_terminal(vm, writes_terminal);
    let (command, errors) = (command_for(vm, process)?, error_pipe(vm, options)?);
    process.set_error_pipe(vm, errors);

    let connected =
        vm.extension::<Channels>().watch_children().and_then(|()| connect(reads_terminal, writes_terminal));
    let (mut channel, side) = connected.map_err(|error| failure(vm, "Creating pipe", error, &[]))?;
    let terminal_name =
        side.terminal.as_ref().and_then(|terminal| rustix::termios::ttyname(terminal, []).ok());
    let terminal_name = value!(vm, terminal_name.as_ref().and_then(|name| name.to_str().ok()));
    process.set_terminal_name(vm, terminal_name);
    let Some(command) = command else {
        // With no program there is only the terminal, for some other program to open.
        const NO_PROGRAM: i64 = -2;
        channel.far_writer = Some(side.output);
        process.set_pid(vm, Some(NO_PROGRAM));
        return publish(vm, process, name, channel);
    };
    let errors = errors.and_then(|pipe| pipe.channel(vm)).and_then(|pipe| {
        pipe.far_reader = None;
        pipe.far_writer.take()
    });
    vm.extension::<lisp_notation::Streams>().flush();
    match spawn(command, side, errors) {
        Ok(pid) => process.set_pid(vm, Some(pid.into())),
        // Emacs finds this out only in the child, which then exits as a shell would.
        Err(error) if error.kind() == io::ErrorKind::NotFound => process.change_state(vm, State::Exited(127)),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            process.change_state(vm, State::Exited(126))
        }
        Err(error) => return Err(failure(vm, "Doing vfork", error, &[])),
    }
    publish(vm, process, name, channel)
}
