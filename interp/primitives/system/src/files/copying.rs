//! Giving a file's contents another name: copying, renaming and linking. Each makes sure that it can go on before it
//! touches what has the new name.

use super::attributes::default_modes;
use super::errors::{Attempt, errno};
use super::handlers::delegate;
use super::names::{directory_file_name, nondirectory, unquoted};
use crate::{File, expand_file_name, failure, name_of, path};
use lisp_vm::*;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, RenameFlags};
use std::fs::{self, FileTimes, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

/// The name that `source` gets at `target`, which may name a directory.
fn destination(vm: &mut Vm, source: LispString, target: LispString) -> Result<LispString> {
    if !target.bytes(vm).ends_with(b"/") {
        return expand_file_name(vm, target, NIL);
    }
    nondirectory(vm, source).and_then(|own| expand_file_name(vm, own, target.into()))
}

/// Asks whether to `act` on a file that exists, and signals unless the answer is yes.
pub(super) fn confirm(vm: &mut Vm, asker: Option<Symbol>, name: LispString, act: &str) -> Result<()> {
    if let Some(asker) = asker {
        let (template, arguments) =
            (vm.string("File %s already exists; %s anyway? "), [name.into(), value!(vm, act)]);
        if call!(vm, asker, lisp_notation::format(vm, template, &arguments)?)?.is_non_nil() {
            return Ok(());
        }
    }
    Err(signal!(vm, "file-already-exists", "File already exists", name))
}

/// Whether a file has this name, which must not be a directory's.
pub(super) fn is_taken(vm: &mut Vm, name: LispString) -> Result<bool> {
    match path(vm, name)?.symlink_metadata() {
        Ok(data) if data.is_dir() => Err(signal!(vm, "file-error", "File is a directory", name)),
        result => Ok(result.is_ok()),
    }
}

/// Acts on OK-IF-ALREADY-EXISTS: nil refuses, a number asks, and all else allows.
fn allow_overwriting(vm: &mut Vm, permission: Value, name: LispString, act: &str) -> Result<()> {
    let asker = permission.is_fixnum().then(|| sym!(vm, "yes-or-no-p"));
    if permission.is_nil() || asker.is_some() { confirm(vm, asker, name, act) } else { Ok(()) }
}

/// Gives a copy the original's owner as far as that is allowed. Returns the modes that are then safe: the rights
/// of the original's user and group must not pass to others.
fn keep_owner(copy: &fs::File, original: &Metadata, mode: u32) -> u32 {
    if fchown(copy, Some(original.uid()), Some(original.gid())).is_ok() {
        mode
    } else if fchown(copy, None, Some(original.gid())).is_ok() {
        mode & !0o4000
    } else {
        mode & !0o6070 | (mode & 0o7) << 3
    }
}

fn copy_contents(
    vm: &mut Vm,
    input: &mut fs::File,
    output: &mut fs::File,
    [from, to]: [LispString; 2],
) -> Result<()> {
    const PIECE: u64 = 64 << 20;
    loop {
        vm.poll()?;
        match io::copy(&mut Read::by_ref(input).take(PIECE), output) {
            Ok(0) => return output.flush().or_signal(vm, "Write error", &[to]),
            Ok(_) => {}
            Err(error) if input.read(&mut [0]).is_err() => {
                return Err(failure(vm, "Read error", error, &[from]));
            }
            Err(error) => return Err(failure(vm, "Write error", error, &[to])),
        }
    }
}

#[primitive("copy-file")]
fn copy_file(
    vm: &mut Vm,
    File(from): File,
    to: LispString,
    overwrite: OrNil,
    keeps_time: OrNil,
    keeps_owner: OrNil,
    keeps_modes: OrNil,
) -> Result<Value> {
    let to = destination(vm, from, to)?;
    delegate!(vm, "copy-file", [from, to], from, to, overwrite, keeps_time, keeps_owner, keeps_modes);
    let (source, target) = (path(vm, from)?, path(vm, to)?);
    // Opening a named pipe would otherwise wait for a writer.
    let opened = fs::File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(source);
    let mut input = opened.or_signal(vm, "Opening input file", &[from])?;
    let original = input.metadata().or_signal(vm, "Input file status", &[from])?;
    if !original.is_file() {
        let error = if original.is_dir() { Errno::EISDIR } else { Errno::EINVAL };
        return Err(failure(vm, "Non-regular file", error, &[from]));
    }
    // Until it has its owner, a copy is private.
    let first_mode = original.mode() & if keeps_owner.is_nil() { 0o777 } else { 0o700 };
    let mut opened = fs::File::options().write(true).create_new(true).mode(first_mode).open(&target);
    let existed = opened.as_ref().is_err_and(|error| errno(error) == Errno::EEXIST);
    if existed {
        allow_overwriting(vm, overwrite, to, "copy to it")?;
        opened = super::pipes::open_to_write(vm, fs::File::options().write(true), &target)?;
    }
    let mut output = opened.or_signal(vm, "Opening output file", &[to])?;
    let old = output.metadata().or_signal(vm, "Output file status", &[to])?;
    if (old.dev(), old.ino()) == (original.dev(), original.ino()) {
        return Err(failure(
            vm,
            "Input and output files are the same",
            io::Error::from_raw_os_error(0),
            &[from, to],
        ));
    }
    copy_contents(vm, &mut input, &mut output, [from, to])?;
    if old.is_file() && old.len() > 0 {
        let cut = io::Seek::stream_position(&mut output).and_then(|len| output.set_len(len));
        cut.or_signal(vm, "Truncating output file", &[to])?;
    }
    let mut mode = original.mode() & if keeps_modes.is_nil() { default_modes() } else { 0o7777 };
    if keeps_owner.is_non_nil() {
        mode = keep_owner(&output, &original, mode);
    }
    if keeps_modes.is_non_nil() || !existed && mode != first_mode & default_modes() {
        output.set_permissions(Permissions::from_mode(mode)).or_signal(
            vm,
            "Copying permissions to",
            &[to],
        )?;
    }
    let copy_times = || {
        output
            .set_times(FileTimes::new().set_accessed(original.accessed()?).set_modified(original.modified()?))
    };
    if keeps_time.is_non_nil() && copy_times().is_err() {
        return Err(signal!(vm, "file-date-error", "Cannot set file date", to));
    }
    lisp_os::descriptors::close(output).or_signal(vm, "Write error", &[to]).map(|()| NIL)
}

/// Renames across file systems: the original goes only once its copy is whole.
fn move_by_copying(vm: &mut Vm, from: LispString, to: LispString, overwrite: Value) -> Result<()> {
    let source = path(vm, from)?;
    let kind = source.symlink_metadata().or_signal(vm, "Renaming", &[from, to])?.file_type();
    if kind.is_dir() {
        call!(vm, "copy-directory", from, to, T, NIL)?;
    } else if kind.is_file() {
        copy_file(vm, File(from), to, overwrite, T, T, T)?;
    } else if kind.is_symlink() {
        let target =
            source.read_link().or_signal(vm, "Renaming", &[from, to]).and_then(|to| name_of(vm, to))?;
        make_link(vm, target, to, overwrite)?;
    } else {
        return Err(failure(vm, "Renaming", Errno::EXDEV, &[from, to]));
    }
    let remove = if kind.is_dir() { sym!(vm, "delete-directory") } else { sym!(vm, "delete-file") };
    if remove.function(vm).is_nil() {
        return super::directories::delete_file(vm, File(from));
    }
    vm.with_bindings(|vm| {
        bind!(vm, "delete-by-moving-to-trash", NIL)?;
        call!(vm, remove, from, kind.is_dir()).map(drop)
    })
}

#[primitive("rename-file")]
fn rename_file(vm: &mut Vm, File(from): File, to: Value, overwrite: OrNil) -> Result<Value> {
    let (own, to) = (directory_file_name(vm, from)?, vm.check(to)?);
    let to = destination(vm, own, to)?;
    delegate!(vm, "rename-file", [from, to], from, to, overwrite);
    let (source, target) = (path(vm, from)?, path(vm, to)?);
    let mut result = Err(Errno::EEXIST);
    let mut may_replace = overwrite.is_non_nil() && !overwrite.is_fixnum();
    if !may_replace {
        result = nix::fcntl::renameat2(AT_FDCWD, &source, AT_FDCWD, &target, RenameFlags::RENAME_NOREPLACE);
        // Some file systems cannot refuse to replace, and then it takes a look first.
        may_replace = matches!(result, Err(Errno::EEXIST | Errno::EINVAL | Errno::ENOSYS | Errno::ENOTSUP));
        if may_replace && (result == Err(Errno::EEXIST) || is_taken(vm, to)?) {
            allow_overwriting(vm, overwrite, to, "rename to it")?;
        }
    }
    if may_replace {
        result = nix::fcntl::renameat(AT_FDCWD, &source, AT_FDCWD, &target);
    }
    match result {
        Err(Errno::EXDEV) => move_by_copying(vm, from, to, (may_replace || overwrite.is_non_nil()).into()),
        result => result.or_signal(vm, "Renaming", &[from, to]),
    }
    .map(|()| NIL)
}

/// Makes a link. What has its name is removed only once it is known to be all that is in the way.
fn link(
    vm: &mut Vm,
    [from, to]: [LispString; 2],
    overwrite: Value,
    [doing, act]: [&str; 2],
    make: fn(&Path, &Path) -> io::Result<()>,
) -> Result<Value> {
    let (source, target) = (path(vm, from)?, path(vm, to)?);
    let mut result = make(&source, &target);
    if result.as_ref().is_err_and(|error| errno(error) == Errno::EEXIST) {
        allow_overwriting(vm, overwrite, to, act)?;
        // If it stays, the second attempt says so.
        let _ = fs::remove_file(&target);
        result = make(&source, &target);
    }
    result.or_signal(vm, doing, &[from, to]).map(|()| NIL)
}

#[primitive("add-name-to-file")]
fn add_name(vm: &mut Vm, File(from): File, to: LispString, overwrite: OrNil) -> Result<Value> {
    let to = destination(vm, from, to)?;
    delegate!(vm, "add-name-to-file", [from, to], from, to, overwrite);
    link(vm, [from, to], overwrite, ["Adding new name", "make it a new name"], |from, to| {
        fs::hard_link(from, to)
    })
}

#[primitive("make-symbolic-link")]
fn make_link(vm: &mut Vm, mut target: LispString, name: LispString, overwrite: OrNil) -> Result<Value> {
    // A number means that a user typed the target.
    if overwrite.is_fixnum() {
        let is_at_home = target.bytes(vm).starts_with(b"~");
        target = if is_at_home { expand_file_name(vm, target, NIL)? } else { unquoted(vm, target) };
    }
    let name = destination(vm, target, name)?;
    delegate!(vm, "make-symbolic-link", [name], target, name, overwrite);
    let texts = ["Making symbolic link", "make it a link"];
    link(vm, [target, name], overwrite, texts, |target, name| std::os::unix::fs::symlink(target, name))
}
