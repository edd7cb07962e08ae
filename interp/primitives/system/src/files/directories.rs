//! Directories: listing them, and making and removing their entries.

use super::attributes::attributes_at;
use super::errors::Attempt;
use super::handlers::delegate;
use super::names::directory_file_name;
use crate::{File, name_of, path};
use lisp_vm::*;
use nix::dir::{Dir, Type};
use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub(super) struct Entry {
    pub name: PathBuf,
    /// Unless the file system does not say.
    pub kind: Option<Type>,
}

/// In the file system's order, with `.` and `..`. Errors call the directory `name`.
pub(super) fn entries(vm: &mut Vm, folder: &Path, name: LispString) -> Result<Vec<Entry>> {
    let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
    let mut listing = Dir::open(folder, flags, Mode::empty()).or_signal(vm, "Opening directory", &[name])?;
    let describe = |entry: nix::dir::Entry| Entry {
        name: OsStr::from_bytes(entry.file_name().to_bytes()).into(),
        kind: entry.file_type(),
    };
    let entries: nix::Result<_> = listing.iter().map(|entry| entry.map(describe)).collect();
    entries.or_signal(vm, "Reading directory", &[name])
}

fn full_name(vm: &mut Vm, directory: LispString, name: LispString) -> LispString {
    let mut text = Vec::new();
    lisp_notation::push_string(vm, &mut text, directory);
    text.extend((!text.ends_with(b"/")).then_some(b'/'));
    lisp_notation::push_string(vm, &mut text, name);
    let full = vm.string_of_bytes(&text, true);
    if [directory, name].iter().any(|part| part.len() != part.bytes(vm).len()) {
        return full;
    }
    let bytes = lisp_notation::external_bytes(full);
    vm.string_of_bytes(&bytes, false)
}

/// The names in a directory or, given an `id_format`, each (NAME . ATTRIBUTES).
fn list(
    vm: &mut Vm,
    mut directory: LispString,
    options: [Value; 4],
    id_format: Option<Value>,
) -> Result<Value> {
    let [full, pattern, unsorted, count] = options;
    let most = count
        .non_nil()
        .map(|count| vm.check::<Natural>(count))
        .transpose()?
        .map_or(usize::MAX, |count| count.0);
    let pattern: Option<LispString> = pattern.non_nil().map(|pattern| vm.check(pattern)).transpose()?;
    let as_file = directory_file_name(vm, directory)?;
    let (folder, mut found) = (path(vm, as_file)?, ValueVec::default());
    if full.is_non_nil() && !directory.is_multibyte() {
        directory = path(vm, directory).and_then(|path| name_of(vm, path))?;
    }
    for entry in entries(vm, &folder, as_file)? {
        let name = name_of(vm, &entry.name)?;
        if let Some(pattern) = pattern
            && lisp_search::matches(vm, pattern, name, false)?.is_none()
        {
            continue;
        }
        let attributes =
            id_format.map(|ids| attributes_at(vm, &folder.join(&entry.name), name, ids)).transpose()?;
        if attributes == Some(NIL) {
            continue;
        } else if found.len() == most {
            break;
        }
        let name = if full.is_nil() { name } else { full_name(vm, directory, name) };
        let item = attributes.map_or(name.into(), |attributes| vm.cons(name, attributes));
        found.push(vm, item);
    }
    let mut order: Vec<usize> = (0..found.len()).rev().collect();
    if unsorted.is_nil() {
        let name = |index: usize| found[index].car_safe().or(found[index]).as_string();
        order.sort_by_cached_key(|&index| name(index).map(|name| name.each_char().collect::<Vec<_>>()));
    }
    Ok(vm.list_of(order.into_iter().map(|index| found[index])))
}

#[primitive("directory-files")]
fn directory_files(
    vm: &mut Vm,
    File(directory): File,
    full: OrNil,
    pattern: OrNil,
    unsorted: OrNil,
    count: OrNil,
) -> Result<Value> {
    delegate!(vm, "directory-files", [directory], directory, full, pattern, unsorted, count);
    list(vm, directory, [full, pattern, unsorted, count], None)
}

#[primitive("directory-files-and-attributes")]
fn files_and_attributes(
    vm: &mut Vm,
    File(directory): File,
    full: OrNil,
    pattern: OrNil,
    unsorted: OrNil,
    id_format: OrNil,
    count: OrNil,
) -> Result<Value> {
    delegate!(
        vm,
        "directory-files-and-attributes",
        [directory],
        directory,
        full,
        pattern,
        unsorted,
        id_format,
        count
    );
    list(vm, directory, [full, pattern, unsorted, count], Some(id_format))
}

#[primitive("file-attributes-lessp")]
fn attributes_lessp(vm: &mut Vm, a: Value, b: Value) -> Result<bool> {
    let name = |entry: Value| {
        let name = vm.car(entry)?;
        let name = vm.as_symbol(name).map_or(name, |symbol| symbol.name(vm).into());
        vm.check::<LispString>(name)
    };
    let (a, b) = (name(a)?, name(b)?);
    Ok(a.each_char().lt(b.each_char()))
}

#[primitive("make-directory-internal")]
fn make_directory(vm: &mut Vm, File(name): File) -> Result<()> {
    fs::create_dir(path(vm, name)?).or_signal(vm, "Creating directory", &[name])
}

#[primitive("delete-directory-internal")]
fn delete_directory(vm: &mut Vm, File(name): File) -> Result<()> {
    let name = directory_file_name(vm, name)?;
    fs::remove_dir(path(vm, name)?).or_signal(vm, "Removing directory", &[name])
}

#[primitive("delete-file-internal")]
pub(super) fn delete_file(vm: &mut Vm, File(name): File) -> Result<()> {
    match fs::remove_file(path(vm, name)?) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        result => result.or_signal(vm, "Removing old name", &[name]),
    }
}

#[primitive("unix-sync")]
fn sync() {
    nix::unistd::sync();
}
