//! Reading and setting the attributes of files.

use super::errors::Attempt;
use super::handlers::{delegate, handled};
use crate::time::timestamps::Time;
use crate::{File, FileHere, expand_to_file, from_system, name_of, path};
use lisp_vm::*;
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{self, FchmodatFlags, Mode, UtimensatFlags};
use nix::sys::time::TimeSpec;
use nix::unistd::{Group, User};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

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

/// The attributes of the file at `path`, which errors call `name`. Nil if there is none.
pub(super) fn attributes_at(vm: &mut Vm, path: &Path, name: LispString, id_format: Value) -> Result<Value> {
    let Some(data) = path.symlink_metadata().unless_absent(vm, name)? else { return Ok(NIL) };
    let kind = match data.is_symlink().then(|| path.read_link()) {
        Some(Err(error)) if super::errors::means_absent(&error) => return Ok(NIL),
        Some(target) => {
            target.or_signal(vm, "Reading symbolic link", &[name]).and_then(|to| name_of(vm, to))?.into()
        }
        None => Value::from(data.is_dir()),
    };
    let by_name = id_format.is_non_nil() && id_format != sym!(vm, "integer");
    let user = by_name.then(|| User::from_uid(data.uid().into()).ok()?.map(|user| user.name)).flatten();
    let group = by_name.then(|| Group::from_gid(data.gid().into()).ok()?.map(|group| group.name)).flatten();
    let mut owner = |name: Option<String>, id: u32| match name {
        Some(name) => from_system(vm, name.as_bytes()).map(Value::from),
        None => Ok(Value::fixnum(id.into())),
    };
    let (user, group) = (owner(user, data.uid())?, owner(group, data.gid())?);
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

#[primitive("file-attributes")]
fn attributes(vm: &mut Vm, name: Value, id_format: OrNil) -> Result<Value> {
    // What cannot be expanded has no attributes, whatever the reason.
    let Ok(File(name)) = vm.handling(T, |vm| vm.argument(name))? else { return Ok(NIL) };
    if id_format.is_nil() {
        delegate!(vm, "file-attributes", [name], name);
    } else {
        delegate!(vm, "file-attributes", [name], name, id_format);
    }
    let path = path(vm, name)?;
    attributes_at(vm, &path, name, id_format)
}

#[primitive("file-modes")]
pub(super) fn file_modes(vm: &mut Vm, name: LispString, no_follow: OrNil) -> Result<Value> {
    let name = expand_to_file(vm, name)?;
    delegate!(vm, "file-modes", [name], name, no_follow);
    let path = path(vm, name)?;
    let data = if no_follow.is_nil() { path.metadata() } else { path.symlink_metadata() };
    Ok(value!(vm, data.unless_absent(vm, name)?.map(|data| data.mode() & 0o7777)))
}

#[primitive("set-file-modes")]
fn set_file_modes(vm: &mut Vm, name: Value, Fixnum(mode): Fixnum, no_follow: OrNil) -> Result<Value> {
    let FileHere(name) = vm.argument(name)?;
    delegate!(vm, "set-file-modes", [name], name, mode, no_follow);
    let links =
        if no_follow.is_nil() { FchmodatFlags::FollowSymlink } else { FchmodatFlags::NoFollowSymlink };
    stat::fchmodat(AT_FDCWD, &path(vm, name)?, Mode::from_bits_truncate(mode as u32 & 0o7777), links)
        .or_signal(vm, "Doing chmod", &[name])
        .map(|()| NIL)
}

#[primitive("default-file-modes")]
pub(super) fn default_modes() -> u32 {
    // The mask can only be read by setting it. Meanwhile, what another thread makes is private.
    let mask = stat::umask(Mode::S_IRWXG | Mode::S_IRWXO);
    stat::umask(mask);
    !mask.bits() & 0o777
}

#[primitive("set-default-file-modes")]
pub(super) fn set_default_modes(Fixnum(mode): Fixnum) {
    stat::umask(Mode::from_bits_truncate(!mode as u32 & 0o777));
}

#[primitive("set-file-times")]
fn set_file_times(vm: &mut Vm, name: Value, time: OrNil, no_follow: OrNil) -> Result<Value> {
    // Whoever may write to a file may set it to the present, but only its owner to a given time.
    let moment = match time {
        NIL => TimeSpec::UTIME_NOW,
        _ => vm
            .check::<Time>(time)?
            .split(vm)
            .map(|(seconds, nanoseconds)| TimeSpec::new(seconds, nanoseconds))?,
    };
    let FileHere(name) = vm.argument(name)?;
    delegate!(vm, "set-file-times", [name], name, time, no_follow);
    let links =
        if no_follow.is_nil() { UtimensatFlags::FollowSymlink } else { UtimensatFlags::NoFollowSymlink };
    stat::utimensat(AT_FDCWD, &path(vm, name)?, &moment, &moment, links)
        .or_signal(vm, "Setting file times", &[name])
        .map(|()| T)
}

// As in an Emacs that was built without ACLs and SELinux, only a handler knows of them.

#[primitive("file-acl")]
fn acl(vm: &mut Vm, name: LispString) -> Result<Option<Value>> {
    let name = expand_to_file(vm, name)?;
    Ok(handled!(vm, "file-acl", [name], name))
}

#[primitive("set-file-acl")]
fn set_acl(vm: &mut Vm, FileHere(name): FileHere, acl: Value) -> Result<Option<Value>> {
    Ok(handled!(vm, "set-file-acl", [name], name, acl))
}

#[primitive("file-selinux-context")]
fn selinux_context(vm: &mut Vm, name: LispString) -> Result<Value> {
    let name = expand_to_file(vm, name)?;
    Ok(handled!(vm, "file-selinux-context", [name], name).unwrap_or_else(|| vm.list(&[NIL; 4])))
}

#[primitive("set-file-selinux-context")]
fn set_selinux_context(vm: &mut Vm, FileHere(name): FileHere, context: Value) -> Result<Option<Value>> {
    Ok(handled!(vm, "set-file-selinux-context", [name], name, context))
}
