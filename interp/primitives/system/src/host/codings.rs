//! The bytes that stand for a string outside: in a file name, or in what the C library takes and gives.

use lisp_coding::Coding;
use lisp_notation::{external_bytes, external_string};
use lisp_vm::*;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// The bytes of a string in a coding system. Those of ASCII and of a unibyte string are what they are.
pub fn encoded(vm: &mut Vm, text: LispString, coding: Value) -> Result<Vec<u8>> {
    if text.len() == text.bytes(vm).len() || coding.is_nil() {
        return Ok(external_bytes(text));
    }
    let bytes = text.to_bytes();
    lisp_coding::encode(vm, &bytes, true, coding)
}

/// The string for bytes in a coding system. With none they stay bytes, but for the embedded core, which assumes UTF-8.
fn decoded(vm: &mut Vm, bytes: &[u8], coding: Value) -> Result<LispString> {
    if !Coding::are_defined(vm) {
        return Ok(external_string(vm, bytes));
    } else if coding.is_nil() || bytes.is_ascii() {
        return Ok(vm.string_of_bytes(bytes, coding.is_non_nil()));
    }
    lisp_coding::decode_to_string(vm, bytes, coding).map(|(text, _)| text)
}

/// The string for bytes that nothing decodes: multibyte if they happen to be UTF-8.
pub(crate) fn guessed(vm: &mut Vm, bytes: &[u8]) -> LispString {
    vm.string_of_bytes(bytes, !bytes.is_ascii() && std::str::from_utf8(bytes).is_ok())
}

fn name_coding(vm: &mut Vm) -> Value {
    var!(vm, "file-name-coding-system").or(var!(vm, "default-file-name-coding-system"))
}

pub(crate) fn name_bytes(vm: &mut Vm, name: LispString) -> Result<Vec<u8>> {
    let coding = name_coding(vm);
    let bytes = encoded(vm, name, coding)?;
    if bytes.contains(&0) { Err(vm.wrong_type("filenamep", name.into())) } else { Ok(bytes) }
}

/// What the operating system calls a file.
pub fn path(vm: &mut Vm, name: LispString) -> Result<PathBuf> {
    name_bytes(vm, name).map(|bytes| OsString::from_vec(bytes).into())
}

/// What Lisp calls a file.
pub fn name_of(vm: &mut Vm, path: impl AsRef<Path>) -> Result<LispString> {
    let bytes = path.as_ref().as_os_str().as_encoded_bytes();
    let coding = if bytes.is_ascii() { NIL } else { name_coding(vm) };
    decoded(vm, bytes, coding)
}

pub fn to_system(vm: &mut Vm, text: LispString) -> Result<Vec<u8>> {
    let coding = var!(vm, "locale-coding-system");
    encoded(vm, text, coding)
}

pub fn from_system(vm: &mut Vm, bytes: &[u8]) -> Result<LispString> {
    let coding = var!(vm, "locale-coding-system");
    decoded(vm, bytes, coding)
}

/// The variant of a coding system for writing, whose line ends must be decided: as `model`'s are, or else as Unix's.
pub fn with_line_ends(vm: &mut Vm, name: Value, model: Value) -> Result<Value> {
    if !Coding::are_defined(vm) {
        return Ok(name);
    }
    let name = name.or(sym!(vm, "raw-text"));
    let coding = Coding::named(vm, name)?;
    if coding.eol().is_some() {
        return Ok(name);
    }
    let eol = Coding::named(vm, model)?.eol().or(Some(0));
    Ok(coding.with_eol(vm, eol).name())
}
