//! Running a program to its end.

use crate::{program, signals};
use lisp_buffer::edit::{self, Insertion};
use lisp_notation::Streams;
use lisp_system::{File, failure, path};
use lisp_vm::*;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

fn create(vm: &mut Vm, name: Value) -> Result<std::fs::File> {
    let File(name) = vm.argument(name)?;
    std::fs::File::create(path(program::unquoted(vm, name)))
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
    let args = vm.list(args);
    let operation = cons!(
        vm,
        sym!(vm, "call-process"),
        cons!(vm, program, cons!(vm, NIL, cons!(vm, destination, vm.cons(NIL, args))))
    );
    let ((decoding, encoding), found) = (program::codings(vm, operation)?, program::find(vm, program)?);
    let (mut command, file_key, mut errors) =
        (program::command(vm, found, args, encoding)?, sym!(vm, ":file"), T);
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
        let mut coding = decoding.or(sym!(vm, "undecided"));
        if !buffer.is_multibyte() {
            coding = lisp_coding::without_text_conversion(vm, coding)?;
        }
        let (text, used) = lisp_coding::decode(vm, &bytes, coding)?;
        vm.in_buffer(buffer, |vm| edit::insert(vm, &Insertion::of_bytes(&text, true)))?;
        set_var!(vm, "last-coding-system-used", used)?;
    }
    Ok(status.code().map_or_else(
        || value!(vm, &*signals::description(status.signal().unwrap_or(0))),
        |code| Value::fixnum(code.into()),
    ))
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
            std::fs::File::open(path(program::unquoted(vm, name)))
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
    let text = start.as_string().unwrap_or_else(|| vm.buffer().substring(vm, range.clone(), false));
    let operation = list!(vm, sym!(vm, "call-process-region"), start, end, program);
    let (_, coding) = program::codings(vm, operation)?;
    let bytes = lisp_coding::encode(
        vm,
        &text.to_bytes(),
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
