//! Asking about files and changing them, short of their contents.

use crate::names::{delegate, expand_file_name};
use crate::time::Time;
use lisp_notation::{external_bytes, external_string};
use lisp_vm::*;
use nix::errno::Errno;
use nix::sys::stat::{self, Mode};
use nix::unistd::{AccessFlags, eaccess};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub fn path(name: LispString) -> PathBuf {
    OsString::from_vec(external_bytes(name)).into()
}

pub(crate) fn name_of(vm: &mut Vm, path: impl AsRef<Path>) -> LispString {
    external_string(vm, path.as_ref().as_os_str().as_encoded_bytes())
}

/// A file name argument, made absolute.
pub struct File(pub LispString);

impl FromArgument for File {
    fn from_argument(vm: &mut Vm, value: Value) -> Result<File> {
        vm.check(value).and_then(|name| expand_file_name(vm, name, NIL)).map(File)
    }
}

/// The error for a failure while `doing` something to the named files.
pub fn failure(vm: &mut Vm, doing: &str, error: impl Into<io::Error>, names: &[LispString]) -> Signal {
    let error = error.into();
    let (text, kind) = (error.to_string(), error.raw_os_error().map(Errno::from_raw));
    let texts = [doing, text.split(" (os error").next().unwrap_or_default()].map(|text| vm.string(text));
    let data: Vec<Value> = texts.iter().chain(names).map(|&text| text.into()).collect();
    match kind {
        Some(Errno::ENOENT) => vm.signal_named("file-missing", &data),
        Some(Errno::EEXIST) => vm.signal_named("file-already-exists", &data[1..]),
        Some(Errno::EACCES) => vm.signal_named("permission-denied", &data),
        _ => vm.signal_named("file-error", &data),
    }
}

fn done<T>(vm: &mut Vm, doing: &str, result: io::Result<T>, names: &[LispString]) -> Result<Value> {
    result.map(|_| NIL).map_err(|error| failure(vm, doing, error, names))
}

fn allows(path: &Path, access: AccessFlags) -> bool {
    eaccess(path, access).is_ok()
}

pub(crate) fn metadata(name: LispString, follow: bool) -> io::Result<Metadata> {
    if follow { fs::metadata(path(name)) } else { fs::symlink_metadata(path(name)) }
}

macro_rules! queries {
    ($vm:ident, $path:ident; $($name:literal $function:ident => $body:expr;)*) => {$(
        #[primitive($name)]
        fn $function($vm: &mut Vm, File(name): File) -> Result<Value> {
            delegate!($vm, $name, [name], name);
            let $path = &path(name);
            Ok(value!($vm, $body))
        }
    )*};
}

queries! {
    vm, path;
    "file-exists-p" exists => allows(path, AccessFlags::F_OK);
    "file-readable-p" is_readable => allows(path, AccessFlags::R_OK);
    "file-executable-p" is_executable => allows(path, AccessFlags::X_OK);
    "file-writable-p" is_writable => match eaccess(path, AccessFlags::W_OK) {
        Err(Errno::ENOENT) => path.parent().is_some_and(|parent| allows(parent, AccessFlags::W_OK | AccessFlags::X_OK)),
        result => result.is_ok(),
    };
    "file-directory-p" is_directory => path.is_dir();
    "file-regular-p" is_regular => path.is_file();
    "file-accessible-directory-p" is_accessible => path.is_dir() && allows(path, AccessFlags::X_OK);
    "file-symlink-p" link_target => fs::read_link(path).ok().map(|target| name_of(vm, target));
    "file-system-info" system_info => nix::sys::statvfs::statvfs(path).ok().map(|info| {
        let bytes = |blocks| blocks as usize * info.fragment_size() as usize;
        list!(vm, bytes(info.blocks()), bytes(info.blocks_free()), bytes(info.blocks_available()))
    });
}

/// Declares operations that only a handler supports, as in an Emacs built without ACLs and SELinux.
macro_rules! handled_only {
    ($vm:ident; $($name:literal $function:ident ($($argument:ident)?) => $default:expr;)*) => {$(
        #[primitive($name)]
        fn $function($vm: &mut Vm, File(name): File $(, $argument: Value)?) -> Result<Value> {
            delegate!($vm, $name, [name], name $(, $argument)?);
            Ok($default)
        }
    )*};
}

handled_only! {
    vm;
    "file-name-case-insensitive-p" is_case_insensitive() => NIL;
    "file-acl" acl() => NIL;
    "set-file-acl" set_acl(acl) => NIL;
    "file-selinux-context" selinux_context() => vm.list(&[NIL; 4]);
    "set-file-selinux-context" set_selinux_context(context) => NIL;
}

#[primitive("access-file")]
fn access_file(vm: &mut Vm, given: LispString, doing: LispString) -> Result<Value> {
    let File(name) = vm.argument(given.into())?;
    delegate!(vm, "access-file", [name], name, doing);
    done(vm, &doing.to_text(), eaccess(&path(name), AccessFlags::R_OK).map_err(Into::into), &[given])
}

#[primitive("file-modes")]
fn file_modes(vm: &mut Vm, File(name): File, no_follow: OrNil) -> Result<Value> {
    delegate!(vm, "file-modes", [name], name, no_follow);
    Ok(value!(vm, metadata(name, no_follow.is_nil()).ok().map(|data| data.mode() & 0o7777)))
}

#[primitive("set-file-modes")]
fn set_file_modes(vm: &mut Vm, File(name): File, Fixnum(mode): Fixnum, no_follow: OrNil) -> Result<Value> {
    delegate!(vm, "set-file-modes", [name], name, mode, no_follow);
    let is_link = no_follow.is_non_nil() && path(name).is_symlink();
    let result = if is_link {
        Err(Errno::EOPNOTSUPP.into())
    } else {
        fs::set_permissions(path(name), fs::Permissions::from_mode(mode as u32 & 0o7777))
    };
    done(vm, "Doing chmod", result, &[name])
}

#[primitive("default-file-modes")]
fn default_modes() -> u32 {
    let mask = stat::umask(Mode::empty());
    stat::umask(mask);
    !mask.bits() & 0o777
}

#[primitive("set-default-file-modes")]
fn set_default_modes(Fixnum(mode): Fixnum) {
    stat::umask(Mode::from_bits_truncate(!mode as u32 & 0o777));
}

fn set_times(name: LispString, (seconds, nanoseconds): (i64, i64), follow: bool) -> io::Result<()> {
    let (time, flag) = (
        nix::sys::time::TimeSpec::new(seconds, nanoseconds),
        if follow { stat::UtimensatFlags::FollowSymlink } else { stat::UtimensatFlags::NoFollowSymlink },
    );
    Ok(stat::utimensat(nix::fcntl::AT_FDCWD, &path(name), &time, &time, flag)?)
}

#[primitive("set-file-times")]
fn set_file_times(vm: &mut Vm, File(name): File, time: OrNil, no_follow: OrNil) -> Result<Value> {
    delegate!(vm, "set-file-times", [name], name, time, no_follow);
    let time = vm.check::<Time>(time)?.split(vm)?;
    done(vm, "Setting file times", set_times(name, time, no_follow.is_nil()), &[name]).map(|_| T)
}

#[primitive("file-newer-than-file-p")]
fn is_newer(vm: &mut Vm, File(a): File, File(b): File) -> Result<Value> {
    delegate!(vm, "file-newer-than-file-p", [a, b], a, b);
    let time = |name| metadata(name, true).and_then(|data| data.modified()).ok();
    Ok((time(a) > time(b)).into())
}

#[primitive("make-directory-internal")]
fn make_directory(vm: &mut Vm, File(name): File) -> Result<Value> {
    done(vm, "Creating directory", fs::create_dir(path(name)), &[name])
}

#[primitive("delete-directory-internal")]
fn delete_directory(vm: &mut Vm, File(name): File) -> Result<Value> {
    done(vm, "Removing directory", fs::remove_dir(path(name)), &[name])
}

#[primitive("delete-file-internal")]
fn delete_file(vm: &mut Vm, File(name): File) -> Result<Value> {
    match fs::remove_file(path(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(NIL),
        result => done(vm, "Removing old name", result, &[name]),
    }
}

/// The name that `source` gets at `target`, which may name a directory.
fn destination(vm: &mut Vm, source: LispString, target: LispString) -> Result<LispString> {
    let own = name_of(vm, path(source).file_name().unwrap_or_default());
    if target.bytes(vm).ends_with(b"/") { expand_file_name(vm, own, target.into()) } else { Ok(target) }
}

pub(crate) fn refuse_existing(vm: &mut Vm, name: LispString, allowed: Value) -> Result<()> {
    if (allowed.is_nil() || allowed.is_fixnum()) && metadata(name, false).is_ok() {
        Err(signal!(vm, "file-already-exists", "File already exists", name))
    } else {
        Ok(())
    }
}

#[primitive("copy-file")]
fn copy_file(
    vm: &mut Vm,
    File(from): File,
    File(to): File,
    overwrite: OrNil,
    keep_time: OrNil,
    keep_owner: OrNil,
    keep_modes: OrNil,
) -> Result<Value> {
    let to = destination(vm, from, to)?;
    delegate!(vm, "copy-file", [from, to], from, to, overwrite, keep_time, keep_owner, keep_modes);
    let (data, mut input) = fs::File::open(path(from))
        .and_then(|file| Ok((file.metadata()?, file)))
        .map_err(|error| failure(vm, "Opening input file", error, &[from]))?;
    refuse_existing(vm, to, overwrite)?;
    if data.is_dir() {
        return Err(failure(vm, "Non-regular file", Errno::EISDIR, &[from]));
    } else if metadata(to, true).is_ok_and(|other| (other.dev(), other.ino()) == (data.dev(), data.ino())) {
        return Err(signal!(vm, "file-error", "Input and output files are the same", "Success", from, to));
    }
    let mut output = fs::File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(data.mode() & 0o777)
        .open(path(to))
        .map_err(|error| failure(vm, "Opening output file", error, &[to]))?;
    done(vm, "Write error", io::copy(&mut input, &mut output), &[to])?;
    if keep_owner.is_non_nil() {
        // Only a privileged user can give a file away, and for others the copy stays theirs.
        let _ = std::os::unix::fs::fchown(&output, Some(data.uid()), Some(data.gid()));
    }
    if keep_modes.is_non_nil() {
        done(vm, "Doing chmod", output.set_permissions(data.permissions()), &[to])?;
    }
    if keep_time.is_nil() {
        Ok(NIL)
    } else {
        done(vm, "Resetting file times", set_times(to, (data.mtime(), data.mtime_nsec()), true), &[to])
    }
}

#[primitive("rename-file")]
fn rename_file(vm: &mut Vm, File(from): File, File(to): File, overwrite: OrNil) -> Result<Value> {
    let to = destination(vm, from, to)?;
    delegate!(vm, "rename-file", [from, to], from, to, overwrite);
    refuse_existing(vm, to, overwrite)?;
    match fs::rename(path(from), path(to)) {
        Err(error) if error.kind() != io::ErrorKind::CrossesDevices => {
            Err(failure(vm, "Renaming", error, &[from, to]))
        }
        Err(_) if path(from).is_dir() => {
            call!(vm, "copy-directory", from, to, T).and_then(|_| call!(vm, "delete-directory", from, T))
        }
        Err(_) => copy_file(vm, File(from), File(to), T, T, T, T).and_then(|_| delete_file(vm, File(from))),
        Ok(()) => Ok(NIL),
    }
}

#[primitive("add-name-to-file")]
fn add_name(vm: &mut Vm, File(from): File, File(to): File, overwrite: OrNil) -> Result<Value> {
    let to = destination(vm, from, to)?;
    delegate!(vm, "add-name-to-file", [from, to], from, to, overwrite);
    refuse_existing(vm, to, overwrite).and_then(|()| delete_file(vm, File(to)))?;
    done(vm, "Adding new name", fs::hard_link(path(from), path(to)), &[from, to])
}

#[primitive("make-symbolic-link")]
fn make_link(vm: &mut Vm, target: LispString, File(link): File, overwrite: OrNil) -> Result<Value> {
    let link = destination(vm, target, link)?;
    delegate!(vm, "make-symbolic-link", [link], target, link, overwrite);
    refuse_existing(vm, link, overwrite).and_then(|()| delete_file(vm, File(link)))?;
    done(vm, "Making symbolic link", std::os::unix::fs::symlink(path(target), path(link)), &[target, link])
}

#[primitive("make-temp-file-internal")]
pub(crate) fn make_temporary(
    vm: &mut Vm,
    prefix: LispString,
    kind: Value,
    suffix: LispString,
    text: Value,
) -> Result<LispString> {
    loop {
        let name = call!(
            vm,
            "concat",
            prefix,
            &*(0..6).map(|_| fastrand::alphanumeric()).collect::<String>(),
            suffix
        )
        .and_then(|name| vm.check(name))?;
        let created = match kind {
            NIL => fs::File::options().write(true).create_new(true).mode(0o600).open(path(name)).map(drop),
            _ if kind.is_fixnum() => metadata(name, false).map_or(Ok(()), |_| Err(Errno::EEXIST.into())),
            _ => fs::DirBuilder::new().mode(0o700).create(path(name)),
        };
        match created {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => {
                return Err(failure(
                    vm,
                    if kind.is_nil() {
                        "Creating file with prefix"
                    } else {
                        "Creating directory with prefix"
                    },
                    error,
                    &[prefix],
                ));
            }
            Ok(()) if text.is_string() => {
                return call!(vm, "write-region", text, NIL, name, NIL, 0u32).map(|_| name);
            }
            Ok(()) => return Ok(name),
        }
    }
}

#[primitive("make-temp-name")]
fn make_temp_name(vm: &mut Vm, prefix: LispString) -> Result<LispString> {
    let suffix = vm.string("");
    make_temporary(vm, prefix, Value::fixnum(0), suffix, NIL)
}

#[primitive("unix-sync")]
fn sync() {
    nix::unistd::sync();
}
