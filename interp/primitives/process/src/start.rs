//! Making processes.

use crate::channel::{Channel, Channels, near_end, open_terminal};
use crate::process::{self, Process};
use crate::{codings, program};
use lisp_os::spawn::Command;
use lisp_system::failure;
use lisp_vm::*;
use pty_process::blocking::Pts;
use std::collections::HashSet;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

/// Keyword arguments.
#[derive(Clone, Copy)]
pub(crate) struct Options(pub Value);

impl Options {
    pub fn get(self, vm: &mut Vm, key: &str) -> Value {
        self.0.plist_get(vm.intern(key)).unwrap_or(NIL)
    }

    pub fn name(self, vm: &mut Vm) -> Result<LispString> {
        let Some(name) = self.0.plist_get(sym!(vm, ":name")) else {
            bail!(vm, "Missing :name keyword parameter")
        };
        name.as_string().ok_or_else(|| vm.error(":name value not a string"))
    }

    /// The coding systems for output and input that are asked for. Nil leaves one open.
    pub fn codings(self, vm: &mut Vm) -> (Value, Value) {
        match self.get(vm, ":coding") {
            NIL => (var!(vm, "coding-system-for-read"), var!(vm, "coding-system-for-write")),
            pair if pair.is_cons() => (pair.car_safe(), pair.cdr_safe()),
            both => (both, both),
        }
    }
}

/// A process with the options that all kinds share. It is not listed yet.
pub(crate) fn describe(
    vm: &mut Vm,
    options: Options,
    buffer: Option<Buffer>,
    (decoding, encoding): (Value, Value),
) -> Result<Process> {
    let (process, mark) = (Process::blank(vm), Marker::blank(vm));
    let filter = options.get(vm, ":filter").or(sym!(vm, "internal-default-process-filter"));
    let sentinel = options.get(vm, ":sentinel").or(sym!(vm, "internal-default-process-sentinel"));
    let queries = options.get(vm, ":noquery").is_nil();
    process.set_contact(vm, T);
    process.set_buffer(vm, buffer);
    process.set_mark(vm, mark);
    process.mark_end_of_buffer(vm);
    process.set_decoding(vm, decoding);
    process.set_encoding(vm, encoding);
    process.set_filter(vm, filter);
    process.set_sentinel(vm, sentinel);
    process.set_queries_on_exit(vm, queries);
    process.set_thread(vm, Some(lisp_threads::current(vm)));
    Ok(process)
}

/// Lists a process, under a name that no other has.
pub(crate) fn publish(vm: &mut Vm, process: Process, name: LispString, channel: Channel) -> Result<Value> {
    let others = process::all(vm).filter_map(|other| other.name().as_string());
    let taken: HashSet<&[u8]> =
        others.filter_map(|other| other.bytes(vm).strip_prefix(name.bytes(vm))).collect();
    let mut suffixes = std::iter::once(String::new()).chain((1u32..).map(|number| format!("<{number}>")));
    let unique = match suffixes
        .find(|suffix| !taken.contains(suffix.as_bytes()))
        .filter(|suffix| !suffix.is_empty())
    {
        Some(suffix) => {
            let suffix = value!(vm, &*suffix);
            lisp_data::concat(vm, &[name.into(), suffix])?.into()
        }
        None => name.into(),
    };
    let key = vm.extension::<Channels>().add(channel);
    process.set_name(vm, unique);
    process.set_key(vm, key);
    process::PROCESSES.set(vm, cons!(vm, process, process::PROCESSES.get(vm)));
    lisp_threads::rouse_sleepers(vm);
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
    let (buffer, (mut decoding, mut encoding)) =
        (lisp_buffer::create_buffer(vm, buffer, false)?, options.codings(vm));
    if options.get(vm, ":coding").is_nil() {
        let default = var!(vm, "default-process-coding-system");
        decoding = if buffer.is_multibyte() { decoding.or(default.car_safe()) } else { decoding };
        encoding = if vm.buffer().is_multibyte() { encoding.or(default.cdr_safe()) } else { encoding };
    }
    let codings = (codings::check(vm, decoding)?, codings::check(vm, encoding)?);
    let (process, plist) = (describe(vm, options, Some(buffer), codings)?, options.get(vm, ":plist"));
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

fn error_pipe(vm: &mut Vm, options: Options) -> Result<Option<Process>> {
    let given = options.get(vm, ":stderr");
    match Process::of(given) {
        Some(process) if !process.is_pipe() => bail!(vm, "Process is not a pipe process"),
        None if given.is_non_nil() => {
            let parts = [options.name(vm)?.into(), value!(vm, " stderr")];
            let (name, quiet) =
                (lisp_data::concat(vm, &parts)?.into(), options.get(vm, ":noquery").is_non_nil().into());
            let given = lisp_buffer::create_buffer(vm, given, false)?.into();
            let args =
                [quote!(vm, ":name"), name, quote!(vm, ":buffer"), given, quote!(vm, ":noquery"), quiet];
            make_pipe_process(vm, &args).map(Process::of)
        }
        found => Ok(found),
    }
}

fn command_for(vm: &mut Vm, process: Process, folder: LispString) -> Result<Option<Command>> {
    let Some(mut name) = process.command().car_safe().as_string() else { return Ok(None) };
    if !name.bytes(vm).starts_with(b"/") {
        name = lisp_system::find_program(vm, name)
            .and_then(|name| lisp_system::expand_file_name(vm, name, NIL))?;
    } else if lisp_system::is_directory(vm, name)?.is_non_nil() {
        bail!(vm, "Specified program for new process is a directory");
    }
    let coding = codings::completed(vm, process.encoding())?;
    program::command(vm, name, process.command().cdr_safe(), coding, folder).map(Some)
}

/// What `options` leave open comes from the rules for the program, or the default. `call` is as for `start-process`.
fn program_codings(vm: &mut Vm, options: Options, call: Value) -> Result<(Value, Value)> {
    let ((decoding, encoding), operation) = (options.codings(vm), quote!(vm, "start-process"));
    let is_open = call.nth(2).is_non_nil() && (decoding.is_nil() || encoding.is_nil());
    let usual = if is_open { codings::by_rules(vm, operation, call)? } else { NIL };
    let usual = codings::or_default(vm, usual);
    Ok((decoding.or(usual.car_safe()), encoding.or(usual.cdr_safe())))
}

/// Connects a process to a new child.
fn launch(vm: &mut Vm, process: Process, command: Option<Command>) -> Result<Channel> {
    let connected = connect(process.reads_terminal(), process.writes_terminal());
    let (mut channel, side) = connected.map_err(|error| failure(vm, "Creating pipe", error, &[]))?;
    let terminal = side.terminal.as_ref().and_then(|terminal| rustix::termios::ttyname(terminal, []).ok());
    let terminal_name = value!(vm, terminal.as_ref().and_then(|name| name.to_str().ok()));
    process.set_terminal_name(vm, terminal_name);
    let Some(command) = command else {
        // With no program there is only the terminal, for some other program to open.
        const NO_PROGRAM: i64 = -2;
        channel.far_writer = Some(side.output);
        process.set_pid(vm, Some(NO_PROGRAM));
        return Ok(channel);
    };
    let errors = process.error_pipe().and_then(|pipe| pipe.channel(vm)).and_then(|pipe| {
        (pipe.far_reader, pipe.writer) = (None, None);
        pipe.far_writer.take()
    });
    let streams = [side.input.as_fd(), side.output.as_fd(), errors.as_ref().unwrap_or(&side.output).as_fd()];
    match program::start(vm, &command, streams, terminal.as_ref().map(|name| name.as_bytes()))? {
        Ok(pid) => process.set_pid(vm, Some(pid.into())),
        Err(state) => process.change_state(vm, state),
    }
    Ok(channel)
}

#[primitive("make-process")]
fn make_process(vm: &mut Vm, args: &[Value]) -> Result<Value> {
    if args.is_empty() {
        return Ok(NIL);
    }
    let options = Options(vm.list(args));
    if options.get(vm, ":file-handler").is_non_nil() {
        let (operation, directory) = (quote!(vm, "make-process"), var!(vm, "default-directory"));
        if let Some(handler) =
            vm.check(directory).and_then(|name| lisp_system::find_handler(vm, name, operation))?
        {
            let args = vm.cons(operation, options.0);
            return vm.apply_to_list(handler, args);
        }
    }
    let [buffer, words, stop, connection] =
        [":buffer", ":command", ":stop", ":connection-type"].map(|key| options.get(vm, key));
    let buffer = buffer.non_nil().map(|name| lisp_buffer::create_buffer(vm, name, false)).transpose()?;
    let (folder, name) = (program::folder(vm)?, options.name(vm)?);
    words.car_safe().non_nil().map(|program| vm.check::<LispString>(program)).transpose()?;
    let errors = error_pipe(vm, options)?;
    if stop.is_non_nil() {
        return Err(vm.wrong_type("null", stop));
    }
    let (input, output) =
        connection.as_cons().map_or((connection, connection), |pair| (pair.car(), pair.cdr()));
    let (reads_terminal, writes_terminal) = (wants_terminal(vm, input)?, wants_terminal(vm, output)?);
    let (words, inherits) =
        (lisp_data::copy_sequence(vm, words)?, var!(vm, "inherit-process-coding-system").is_non_nil());
    let call = cons!(vm, name, cons!(vm, buffer, words));
    let process =
        program_codings(vm, options, call).and_then(|codings| describe(vm, options, buffer, codings))?;
    process.set_command(vm, words);
    process.set_inherits_coding(vm, inherits && buffer.is_some());
    process.set_reads_terminal(vm, reads_terminal);
    process.set_writes_terminal(vm, writes_terminal);
    process.set_error_pipe(vm, errors);
    let command = command_for(vm, process, folder)?;
    codings::check(vm, process.decoding()).and_then(|_| codings::check(vm, process.encoding()))?;
    let channel = launch(vm, process, command)?;
    publish(vm, process, name, channel)
}
