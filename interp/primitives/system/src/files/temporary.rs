//! Files with fresh names.

use super::errors::Attempt;
use crate::host::codings::name_bytes;
use crate::{expand_file_name, name_of, write_to_open_file};
use lisp_vm::*;
use nix::errno::Errno;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

const RANDOM_LETTERS: usize = 6;

/// Tries names between a prefix and a suffix, until `claim` finds one free.
pub(super) fn fresh<T>(
    prefix: &[u8],
    suffix: &[u8],
    claim: fn(&Path) -> io::Result<T>,
) -> io::Result<(PathBuf, T)> {
    loop {
        let letters: Vec<u8> = (0..RANDOM_LETTERS).map(|_| fastrand::alphanumeric() as u8).collect();
        let path = PathBuf::from(OsString::from_vec([prefix, &letters, suffix].concat()));
        match claim(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            result => return result.map(|claimed| (path, claimed)),
        }
    }
}

pub(super) fn create_private(path: &Path) -> io::Result<fs::File> {
    fs::File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
}

fn check_free(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(_) => Err(Errno::EEXIST.into()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// An open file in `temporary-file-directory` that is already unlinked, and the name that it had.
pub fn scratch_file(vm: &mut Vm) -> Result<(fs::File, LispString)> {
    let folder = match var!(vm, "temporary-file-directory").as_string() {
        Some(folder) => folder,
        None => name_of(vm, std::env::temp_dir())?,
    };
    let pattern = vm.string("emacsXXXXXX");
    let pattern = expand_file_name(vm, pattern, folder.into())?;
    let bytes = name_bytes(vm, pattern)?;
    let (path, file) = fresh(&bytes[..bytes.len().saturating_sub(RANDOM_LETTERS)], b"", create_private)
        .and_then(|(path, file)| fs::remove_file(&path).map(|()| (path, file)))
        .or_signal(vm, "Failed to open temporary file using pattern", &[pattern])?;
    Ok((file, name_of(vm, path)?))
}

#[primitive("make-temp-file-internal")]
fn make_temporary(
    vm: &mut Vm,
    prefix: LispString,
    kind: Value,
    suffix: LispString,
    text: Value,
) -> Result<LispString> {
    let (start, end) = (name_bytes(vm, prefix)?, name_bytes(vm, suffix)?);
    if kind.is_non_nil() {
        let (doing, claim): (_, fn(&Path) -> _) = if kind == Value::fixnum(0) {
            ("Creating file name with prefix", check_free)
        } else {
            ("Creating directory with prefix", |path| fs::DirBuilder::new().mode(0o700).create(path))
        };
        return fresh(&start, &end, claim)
            .or_signal(vm, doing, &[prefix])
            .and_then(|(path, ())| name_of(vm, path));
    }
    let doing = "Creating file with prefix";
    let (path, file) = fresh(&start, &end, create_private).or_signal(vm, doing, &[prefix])?;
    let name = name_of(vm, path)?;
    if text.as_string().is_some_and(|text| !text.is_empty()) {
        write_to_open_file(vm, [text, NIL], name, NIL, &file)?;
    }
    lisp_os::descriptors::close(file).or_signal(vm, doing, &[prefix]).map(|()| name)
}

#[primitive("make-temp-name")]
fn make_temp_name(vm: &mut Vm, prefix: LispString) -> Result<LispString> {
    let suffix = vm.string("");
    make_temporary(vm, prefix, Value::fixnum(0), suffix, NIL)
}
