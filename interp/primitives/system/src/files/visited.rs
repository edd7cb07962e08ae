//! What a buffer knows of the file that it visits.

use super::errors::{Attempt, means_absent};
use super::handlers::delegate;
use crate::time::timestamps::Time;
use crate::{File, path};
use lisp_vm::*;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;

/// The time of a file that does not exist.
const ABSENT: Value = Value::fixnum(-1);

pub(super) fn refuse_indirect(vm: &mut Vm) -> Result<()> {
    if vm.buffer().base().is_some() {
        bail!(vm, "Cannot do file visiting in an indirect buffer");
    }
    Ok(())
}

/// Records the state of the current buffer's file, or why that is not known.
pub(super) fn note_file(vm: &mut Vm, state: std::result::Result<&Metadata, &io::Error>) {
    let (time, size) = match state {
        Ok(data) => {
            (Time::of_parts(data.mtime(), data.mtime_nsec()).to_list(vm), value!(vm, data.size() as usize))
        }
        Err(error) => (if means_absent(error) { ABSENT } else { NIL }, NIL),
    };
    vm.buffer().set_file_time(vm, time);
    vm.buffer().set_file_size(vm, size);
}

/// Records that the current buffer's text is the file's.
pub(super) fn mark_saved(vm: &mut Vm) {
    let (buffer, text) = (vm.buffer(), vm.buffer().text());
    text.set_saved_tick(vm, text.tick());
    sym!(vm, "buffer-saved-size").store_in(vm, buffer, Value::natural(text.chars()));
}

pub(super) fn set_name(vm: &mut Vm, name: LispString) {
    let buffer = vm.buffer();
    sym!(vm, "buffer-file-name").store_in(vm, buffer, name.into());
}

#[primitive("visited-file-modtime")]
fn visited_time(vm: &mut Vm) -> Result<Value> {
    match vm.buffer().file_time().or(Value::fixnum(0)) {
        flag if flag.is_fixnum() => Ok(flag),
        time => Ok(value!(vm, vm.check::<Time>(time)?)),
    }
}

#[primitive("set-visited-file-modtime")]
fn set_visited_time(vm: &mut Vm, time: OrNil) -> Result<Value> {
    let time = match time.as_fixnum() {
        Some(0) => NIL,
        Some(-1) => ABSENT,
        Some(_) => return Err(vm.args_out_of_range(&[time, ABSENT, Value::fixnum(0)])),
        None if time.is_non_nil() => {
            let (seconds, nanoseconds) = vm.check::<Time>(time)?.split(vm)?;
            Time::of_parts(seconds, nanoseconds).to_list(vm)
        }
        None if vm.buffer().base().is_some() => bail!(vm, "An indirect buffer does not have a visited file"),
        None => {
            let name = var!(vm, "buffer-file-name");
            let File(name) = vm.argument(name)?;
            delegate!(vm, "set-visited-file-modtime", [name], NIL);
            if let Some(data) = path(vm, name)?.metadata().unless_absent(vm, name)? {
                note_file(vm, Ok(&data));
            }
            return Ok(NIL);
        }
    };
    vm.buffer().set_file_time(vm, time);
    vm.buffer().set_file_size(vm, NIL);
    Ok(NIL)
}

#[primitive("verify-visited-file-modtime")]
pub(super) fn verify_visited_time(vm: &mut Vm, given: Option<Buffer>) -> Result<Value> {
    let buffer = given.unwrap_or(vm.buffer());
    let (name, time) = (sym!(vm, "buffer-file-name").value_in(vm, buffer), buffer.file_time());
    let Some(name) = name.as_string().filter(|_| time.is_non_nil()) else { return Ok(T) };
    delegate!(vm, "verify-visited-file-modtime", [name], given);
    let is_current = match path(vm, name)?.metadata() {
        Ok(data) => {
            time != ABSENT
                && buffer.file_size().as_natural().is_none_or(|size| size as u64 == data.size())
                && vm.check::<Time>(time)?.split(vm)? == (data.mtime(), data.mtime_nsec())
        }
        Err(error) => time == ABSENT && means_absent(&error),
    };
    Ok(is_current.into())
}
