//! Listing directories, and the attributes of files.

use crate::files::{File, failure, metadata, name_of, path};
use crate::names::{delegate, expand_file_name};
use crate::time::Time;
use lisp_vm::*;
use nix::unistd::{Group, User};
use std::os::unix::fs::MetadataExt;

fn entries(vm: &mut Vm, directory: LispString) -> Result<ValueVec> {
    let listing = std::fs::read_dir(path(directory))
        .map_err(|error| failure(vm, "Opening directory", error, &[directory]))?;
    let mut names = ValueVec::default();
    for name in
        [".".into(), "..".into()].into_iter().chain(listing.filter_map(|entry| Some(entry.ok()?.file_name())))
    {
        let name = name_of(vm, name);
        names.push(vm, name);
    }
    Ok(names)
}

#[primitive("directory-files")]
fn directory_files(
    vm: &mut Vm,
    File(directory): File,
    full: OrNil,
    pattern: Option<LispString>,
    unsorted: OrNil,
    count: Option<Natural>,
) -> Result<Value> {
    delegate!(
        vm,
        "directory-files",
        [directory],
        directory,
        full,
        pattern,
        unsorted,
        count.map(|count| count.0)
    );
    let mut names = Vec::new();
    for name in entries(vm, directory)?.iter().filter_map(|name| name.as_string()) {
        if count.is_none_or(|count| names.len() < count.0)
            && pattern
                .map_or(Ok(Some(0)), |pattern| lisp_search::matches(vm, pattern, name, false))?
                .is_some()
        {
            names.push(name);
        }
    }
    if unsorted.is_nil() {
        names.sort_by_key(|name| name.bytes(vm));
    }
    let names: Vec<LispString> = names
        .into_iter()
        .map(|name| if full.is_nil() { name } else { name_of(vm, path(directory).join(path(name))) })
        .collect();
    Ok(vm.list_of(names))
}

#[primitive("directory-files-and-attributes")]
fn files_and_attributes(
    vm: &mut Vm,
    File(directory): File,
    full: OrNil,
    pattern: Option<LispString>,
    unsorted: OrNil,
    id_format: OrNil,
    count: Option<Natural>,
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
        count.map(|count| count.0)
    );
    let names = directory_files(vm, File(directory), full, pattern, unsorted, count)?;
    for tail in names.tails() {
        let file = vm.check(tail.car()).and_then(|name| expand_file_name(vm, name, directory.into()))?;
        let entry = cons!(vm, tail.car(), attributes(vm, file.into(), id_format)?);
        tail.set_car(vm, entry);
    }
    Ok(names)
}

fn mode_string(mode: u32) -> String {
    let kind = char::from(b"?pc?d?b?-?l?s???"[(mode >> 12 & 15) as usize]);
    let letter =
        |bit: u32| match (mode >> bit & 1 == 1, bit.is_multiple_of(3) && mode >> (9 + bit / 3) & 1 == 1) {
            (executable, true) => [['T', 't'], ['S', 's']][usize::from(bit > 0)][usize::from(executable)],
            (true, false) => ['x', 'w', 'r'][bit as usize % 3],
            (false, false) => '-',
        };
    [kind].into_iter().chain((0..9).rev().map(letter)).collect()
}

#[primitive("file-attributes")]
fn attributes(vm: &mut Vm, name: Value, id_format: OrNil) -> Result<Value> {
    let Some(name) = name.as_string().map(|name| expand_file_name(vm, name, NIL)).transpose()? else {
        return Ok(NIL);
    };
    delegate!(vm, "file-attributes", [name], name, id_format);
    let Ok(data) = metadata(name, false) else { return Ok(NIL) };
    let kind = std::fs::read_link(path(name))
        .map_or(data.is_dir().into(), |target| Value::from(name_of(vm, target)));
    let by_name = id_format.is_non_nil() && id_format != sym!(vm, "integer");
    let user = by_name.then(|| User::from_uid(data.uid().into()).ok()?.map(|user| user.name)).flatten();
    let group = by_name.then(|| Group::from_gid(data.gid().into()).ok()?.map(|group| group.name)).flatten();
    let [user, group] = [(user, data.uid()), (group, data.gid())]
        .map(|(name, id)| value!(vm, name.as_deref()).or(Value::fixnum(id.into())));
    Ok(list!(
        vm,
        kind,
        data.nlink() as usize,
        user,
        group,
        Time::of_parts(data.atime(), data.atime_nsec()),
        Time::of_parts(data.mtime(), data.mtime_nsec()),
        Time::of_parts(data.ctime(), data.ctime_nsec()),
        data.size() as usize,
        &*mode_string(data.mode()),
        T,
        data.ino() as usize,
        data.dev() as usize
    ))
}

#[primitive("file-attributes-lessp")]
fn attributes_lessp(vm: &mut Vm, a: Value, b: Value) -> Result<Value> {
    call!(vm, "string-lessp", a.car_safe(), b.car_safe())
}

#[primitive("file-name-all-completions")]
fn all_completions(vm: &mut Vm, prefix: LispString, File(directory): File) -> Result<Value> {
    delegate!(vm, "file-name-all-completions", [directory, prefix], prefix, directory);
    let names = entries(vm, directory)?;
    let names = call!(vm, "all-completions", prefix, vm.list(&names))?;
    for (tail, name) in names
        .tails()
        .filter_map(|tail| Some((tail, tail.car().as_string()?)))
        .filter(|(_, name)| path(directory).join(path(*name)).is_dir())
    {
        let marked = call!(vm, "concat", name, "/")?;
        tail.set_car(vm, marked);
    }
    Ok(names)
}

#[primitive("file-name-completion")]
fn completion(vm: &mut Vm, prefix: LispString, File(directory): File, predicate: OrNil) -> Result<Value> {
    delegate!(vm, "file-name-completion", [directory, prefix], prefix, directory, predicate);
    let (all, ignored) =
        (all_completions(vm, prefix, File(directory))?, var!(vm, "completion-ignored-extensions"));
    let is_dull = |name: LispString| {
        matches!(name.bytes(vm), b"./" | b"../")
            || name.len() > prefix.len()
                && ignored
                    .items()
                    .filter_map(Value::as_string)
                    .any(|end| name.bytes(vm).ends_with(end.bytes(vm)))
    };
    let candidates =
        vm.list_of(all.items().filter_map(Value::as_string).filter(|&name| !is_dull(name))).or(all);
    vm.with_bindings(|vm| {
        bind!(vm, "default-directory", directory)
            .and_then(|()| call!(vm, "try-completion", prefix, candidates, predicate))
    })
}
