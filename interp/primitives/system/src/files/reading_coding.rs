//! Choosing the coding system that a file is read with.

use super::errors::Attempt;
use crate::host::codings::name_bytes;
use lisp_buffer::edit::{self, Insertion};
use lisp_coding::Coding;
use lisp_vm::*;
use std::fs;
use std::os::unix::fs::FileExt;

/// A file declares its coding in this much of its start, or of its end.
const HEAD: usize = 1024;
const TAIL: usize = 3072;

/// A name as the system gets it, which is how Lisp hears of a file that is being read.
pub(super) fn encoded_name(vm: &mut Vm, name: LispString) -> Result<LispString> {
    if name.is_ascii() { Ok(name) } else { name_bytes(vm, name).map(|name| vm.string_of_bytes(&name, false)) }
}

/// Lets `set-auto-coding-function` see bytes in the current buffer, which is empty, and leaves no trace of that.
fn declared_in(vm: &mut Vm, name: LispString, bytes: &[u8]) -> Result<Value> {
    let (finder, buffer, text) = (var!(vm, "set-auto-coding-function"), vm.buffer(), vm.buffer().text());
    if finder.is_nil() || bytes.is_empty() {
        return Ok(NIL);
    }
    let name = encoded_name(vm, name)?;
    let (was_multibyte, ticks) = (text.is_multibyte(), (text.tick(), text.chars_tick()));
    let make_multibyte = |vm: &mut Vm, is_multibyte: bool| {
        text.set_multibyte(vm, is_multibyte);
        sym!(vm, "enable-multibyte-characters").store_in(vm, buffer, is_multibyte.into());
    };
    let ask = |vm: &mut Vm| {
        make_multibyte(vm, false);
        edit::splice(vm, 1..1, &Insertion::of_bytes(bytes, false));
        call!(vm, finder, name, bytes.len())
    };
    let empty = |vm: &mut Vm| {
        if !buffer.is_live() {
            bail!(vm, "Selecting deleted buffer");
        }
        vm.set_buffer(buffer);
        buffer.narrow(vm, 1..buffer.limit());
        edit::splice(vm, 1..buffer.limit(), &Insertion::NOTHING);
        make_multibyte(vm, was_multibyte);
        text.set_tick(vm, ticks.0);
        text.set_chars_tick(vm, ticks.1);
        Ok(())
    };
    vm.with_bindings(|vm| bind!(vm, "buffer-undo-list", T).and_then(|()| vm.protecting(ask, empty)))
}

/// Falls back on the rules for the file's name, given `operation`'s arguments, and suits the result to the buffer.
fn complete(vm: &mut Vm, mut coding: Value, operation: &[Value; 5]) -> Result<Value> {
    if coding.is_nil() {
        let reading = quote!(vm, "insert-file-contents");
        coding = lisp_coding::find_operation_coding(vm, reading, operation)?.car_safe();
    }
    let coding = coding.or(sym!(vm, "undecided"));
    if Coding::are_defined(vm) {
        Coding::named(vm, coding)?;
    }
    if vm.buffer().is_multibyte() { Ok(coding) } else { lisp_coding::without_text_conversion(vm, coding) }
}

/// For an empty buffer, which shows the text itself to the functions that look for a declaration.
pub(super) fn by_contents(
    vm: &mut Vm,
    name: LispString,
    bytes: &[u8],
    operation: [Value; 5],
) -> Result<Value> {
    // A declaration is never far from an end, and showing all of a large file would take its size again.
    const MOST_SHOWN: usize = 1 << 20;
    let mut coding = var!(vm, "coding-system-for-read");
    if coding.is_nil() && vm.buffer().limit() == 1 {
        coding = match bytes.len() {
            ..=MOST_SHOWN => declared_in(vm, name, bytes)?,
            len => declared_in(vm, name, &[&bytes[..MOST_SHOWN - TAIL], &bytes[len - TAIL..]].concat())?,
        };
    }
    let [name, visit, start, end, _replace] = operation;
    complete(vm, coding, &[name, visit, start, end, NIL])
}

fn ends_of(file: &fs::File, size: u64) -> std::io::Result<Vec<u8>> {
    let mut sample = vec![0; HEAD + TAIL];
    let mut len = file.read_at(&mut sample, 0)?;
    if len > HEAD && size > (HEAD + TAIL) as u64 {
        len = HEAD + file.read_at(&mut sample[HEAD..], size - TAIL as u64)?;
    }
    sample.truncate(len);
    Ok(sample)
}

/// For a buffer that has text: another shows the two ends of the file, if that is a regular one of a known `size`.
pub(super) fn by_ends(
    vm: &mut Vm,
    name: LispString,
    file: &fs::File,
    size: Option<u64>,
    operation: [Value; 5],
) -> Result<Value> {
    let mut coding = var!(vm, "coding-system-for-read");
    if let Some(size) = size.filter(|_| coding.is_nil() && var!(vm, "set-auto-coding-function").is_non_nil())
    {
        let sample = ends_of(file, size).or_signal(vm, "Read error", &[name])?;
        if !sample.is_empty() {
            let (work, directory) = (value!(vm, " *code-converting-work*"), var!(vm, "default-directory"));
            let work = lisp_buffer::create_buffer(vm, work, true)?;
            sym!(vm, "default-directory").store_in(vm, work, directory);
            coding = vm.in_buffer(work, |vm| {
                work.narrow(vm, 1..work.limit());
                edit::splice(vm, 1..work.limit(), &Insertion::NOTHING);
                declared_in(vm, name, &sample)
            })?;
        }
    }
    complete(vm, coding, &operation)
}
