//! Lock files: the links that tell other sessions that a file is being edited.

use crate::files::{File, failure, path};
use crate::names::delegate;
use lisp_vm::*;
use nix::errno::Errno;
use std::path::Path;
use std::{fs, io};

enum Holder {
    Nobody,
    ThisProcess,
    Another { user: String, host: String, pid: i32 },
}

fn host_name(vm: &mut Vm) -> String {
    var!(vm, "system-name").as_string().map(|name| name.to_text().replace('@', "-")).unwrap_or_default()
}

/// Where the lock of a file goes. Only the library knows.
fn lock_name(vm: &mut Vm, name: LispString) -> Result<Option<LispString>> {
    let function = sym!(vm, "make-lock-file-name");
    Ok(if function.function(vm).is_nil() { None } else { call!(vm, function, name)?.as_string() })
}

/// Reads a lock, which says USER@HOST.PID and perhaps :BOOT-TIME. One whose process is gone is removed.
fn holder(vm: &mut Vm, lock: &Path) -> io::Result<Holder> {
    let text = match fs::read_link(lock).map(|text| text.to_string_lossy().into_owned()) {
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => fs::read_to_string(lock)?,
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(Holder::Nobody);
        }
        text => text?,
    };
    if text.is_empty() {
        return fs::remove_file(lock).map(|()| Holder::Nobody);
    }
    let parse = || {
        let (user, place) = text.rsplit_once('@')?;
        let (host, process) = place.rsplit_once('.')?;
        Some((user.to_owned(), host.to_owned(), process.split(':').next()?.parse::<i32>().ok()?))
    };
    let (user, host, pid) = parse().ok_or(Errno::EINVAL)?;
    if host == host_name(vm) {
        if pid as u32 == std::process::id() {
            return Ok(Holder::ThisProcess);
        } else if pid <= 0
            || nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), None) == Err(Errno::ESRCH)
        {
            return fs::remove_file(lock).map(|()| Holder::Nobody);
        }
    }
    Ok(Holder::Another { user, host, pid })
}

#[primitive("file-locked-p")]
fn is_locked(vm: &mut Vm, File(name): File) -> Result<Value> {
    delegate!(vm, "file-locked-p", [name], name);
    let Some(lock) = lock_name(vm, name)? else { return Ok(NIL) };
    Ok(match holder(vm, &path(lock)).map_err(|error| failure(vm, "Testing file lock", error, &[name]))? {
        Holder::Nobody => NIL,
        Holder::ThisProcess => T,
        Holder::Another { user, .. } => value!(vm, &*user),
    })
}

/// Whether a buffer visits the file, and the file has changed since.
fn is_superseded(vm: &mut Vm, name: LispString) -> Result<bool> {
    let truename = sym!(vm, "buffer-file-truename");
    let visits =
        |&buffer: &Buffer| truename.value_in(vm, buffer).as_string().is_some_and(|own| own.same_text(name));
    let Some(buffer) = vm.buffers().items().filter_map(Buffer::of).find(visits) else { return Ok(false) };
    Ok(call!(vm, "verify-visited-file-modtime", buffer)?.is_nil()
        && call!(vm, "file-exists-p", name)?.is_non_nil())
}

#[primitive("lock-file")]
pub(crate) fn lock_file(vm: &mut Vm, name: LispString) -> Result<Value> {
    delegate!(vm, "lock-file", [name], name);
    let mut lock = None;
    if var!(vm, "create-lockfiles").is_non_nil() {
        let File(absolute) = vm.argument(name.into())?;
        let Some(found) = lock_name(vm, absolute)? else { return Ok(NIL) };
        lock = Some(path(found));
    }
    let held = lock.as_ref().and_then(|lock| holder(vm, lock).ok());
    let ask = sym!(vm, "userlock--ask-user-about-supersession-threat");
    if !matches!(held, Some(Holder::ThisProcess)) && ask.function(vm).is_non_nil() && is_superseded(vm, name)?
    {
        call!(vm, ask, name)?;
    }
    // A lock is advice: editing goes on where one cannot be made.
    let (Some(lock), Some(held)) = (lock, held) else { return Ok(NIL) };
    if let Holder::Another { user, host, pid } = held {
        if call!(vm, "ask-user-about-lock", name, &*format!("{user}@{host} (pid {pid})"))?.is_nil() {
            return Ok(NIL);
        }
        let _ = fs::remove_file(&lock);
    }
    let user = var!(vm, "user-login-name").as_string().map(LispString::to_text).unwrap_or_default();
    let _ = std::os::unix::fs::symlink(format!("{user}@{}.{}", host_name(vm), std::process::id()), lock);
    Ok(NIL)
}

#[primitive("unlock-file")]
pub(crate) fn unlock_file(vm: &mut Vm, name: LispString) -> Result<Value> {
    delegate!(vm, "unlock-file", [name], name);
    let File(absolute) = vm.argument(name.into())?;
    let Some(lock) = lock_name(vm, absolute)?.map(path) else { return Ok(NIL) };
    let released = holder(vm, &lock).and_then(|held| match held {
        Holder::ThisProcess => fs::remove_file(&lock),
        _ => Ok(()),
    });
    let Err(error) = released else { return Ok(NIL) };
    let conditions = quote!(vm, "file-error");
    let error =
        vm.handling(conditions, |vm| Err::<Value, _>(failure(vm, "Unlocking file", error, &[name])))?;
    error.or_else(|error| call!(vm, "userlock--handle-unlock-error", error)).map(|_| NIL)
}

/// The file of a buffer that has unsaved changes: `name`, or else the one that it visits.
fn modified_file(vm: &mut Vm, buffer: Buffer, name: Option<LispString>) -> Option<LispString> {
    let visited = sym!(vm, "buffer-file-truename").value_in(vm, buffer).as_string();
    name.or(visited).filter(|_| buffer.text().tick() > buffer.text().saved_tick())
}

#[primitive("lock-buffer")]
fn lock_buffer(vm: &mut Vm, name: Option<LispString>) -> Result<Value> {
    modified_file(vm, vm.buffer(), name).map_or(Ok(NIL), |file| lock_file(vm, file))
}

#[primitive("unlock-buffer")]
fn unlock_buffer(vm: &mut Vm) -> Result<Value> {
    modified_file(vm, vm.buffer(), None).map_or(Ok(NIL), |file| unlock_file(vm, file))
}

/// Releases every lock, at exit.
#[primitive("internal--unlock-files")]
fn unlock_all(vm: &mut Vm) -> Result<()> {
    for buffer in vm.buffers().items().filter_map(Buffer::of) {
        modified_file(vm, buffer, None).map(|file| unlock_file(vm, file)).transpose()?;
    }
    Ok(())
}
