//! Lock files: the links that tell other sessions that a file is being edited.

use super::errors::{Attempt, errno, means_absent};
use super::handlers::{delegate, handled};
use super::{queries, temporary, visited};
use crate::host::codings::guessed;
use crate::{File, path};
use lisp_notation::external_bytes;
use lisp_os::machine::boot_time;
use lisp_vm::*;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// What a lock says: USER@HOST.PID, and perhaps :BOOT-TIME.
struct Session {
    user: Vec<u8>,
    host: Vec<u8>,
    pid: String,
    boot_time: Option<i64>,
}

enum Holder {
    Nobody,
    ThisProcess,
    Another(Session),
}

fn split_at_last(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    text.iter().rposition(|&byte| byte == separator).map(|at| (&text[..at], &text[at + 1..]))
}

fn is_integer(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

impl Session {
    fn this(vm: &mut Vm) -> Session {
        let bytes = |name: Value| name.as_string().map(external_bytes).unwrap_or_default();
        let (user, mut host) = (bytes(var!(vm, "user-login-name")), bytes(var!(vm, "system-name")));
        host.iter_mut().filter(|byte| **byte == b'@').for_each(|byte| *byte = b'-');
        Session { user, host, pid: std::process::id().to_string(), boot_time: boot_time() }
    }

    fn parse(text: &[u8]) -> Option<Session> {
        let (user, place) = split_at_last(text, b'@')?;
        let (host, process) = split_at_last(place, b'.')?;
        let process = std::str::from_utf8(process).ok()?;
        // Some Samba servers turn a colon into U+F022.
        let (pid, boot) = process.split_once([':', '\u{F022}']).unwrap_or((process, "0"));
        let boot_time = Some(boot.parse().unwrap_or(i64::MAX)).filter(|&time| time != 0);
        (is_integer(pid) && is_integer(boot)).then(|| Session {
            user: user.into(),
            host: host.into(),
            pid: pid.into(),
            boot_time,
        })
    }

    fn text(&self) -> Vec<u8> {
        let boot = self.boot_time.map(|time| format!(":{time}")).unwrap_or_default();
        [&self.user[..], b"@", &self.host, b".", self.pid.as_bytes(), boot.as_bytes()].concat()
    }

    /// For a session of this machine. After a new boot, its number is another program's.
    fn is_alive(&self) -> bool {
        let exists = |pid| nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), None) != Err(Errno::ESRCH);
        self.pid.parse().is_ok_and(|pid| pid > 0 && exists(pid))
            && self.boot_time.is_none_or(|time| time.abs_diff(boot_time().unwrap_or(0)) <= 1)
    }
}

/// Where the lock of a file goes. Only the library knows.
fn lock_path(vm: &mut Vm, name: LispString) -> Result<Option<PathBuf>> {
    let function = sym!(vm, "make-lock-file-name");
    if function.function(vm).is_nil() {
        return Ok(None);
    }
    let File(name) = vm.argument(name.into())?;
    call!(vm, function, name)?
        .non_nil()
        .map(|lock| vm.check(lock).and_then(|lock| path(vm, lock)))
        .transpose()
}

fn read_lock(lock: &Path) -> io::Result<Vec<u8>> {
    const LONGEST: u64 = 8 << 10;
    match lock.read_link() {
        Err(error) if errno(&error) == Errno::EINVAL => {
            let mut text = Vec::new();
            let len = fs::File::open(lock)?.take(LONGEST + 1).read_to_end(&mut text)?;
            if len as u64 > LONGEST { Err(Errno::ENAMETOOLONG.into()) } else { Ok(text) }
        }
        target => target.map(|target| target.into_os_string().into_vec()),
    }
}

/// A lock whose session is gone is removed.
fn holder(lock: &Path, this: &Session) -> io::Result<Holder> {
    let text = match read_lock(lock) {
        Err(error) if means_absent(&error) => return Ok(Holder::Nobody),
        text => text?,
    };
    match Session::parse(&text).ok_or(Errno::EINVAL)? {
        other if other.host == this.host && other.pid == this.pid => Ok(Holder::ThisProcess),
        other if other.host != this.host || other.is_alive() => Ok(Holder::Another(other)),
        _ => fs::remove_file(lock).map(|()| Holder::Nobody),
    }
}

/// Fails if there is a lock already. Where there are no symbolic links, it is a file, which appears whole.
fn create(lock: &Path, text: &[u8]) -> io::Result<()> {
    match std::os::unix::fs::symlink(OsStr::from_bytes(text), lock) {
        Err(error) if matches!(errno(&error), Errno::ENOSYS | Errno::EPERM | Errno::ENAMETOOLONG) => {}
        result => return result,
    }
    let prefix = lock.with_file_name(".#-emacs");
    let (draft, mut file) = temporary::fresh(prefix.as_os_str().as_bytes(), b"", temporary::create_private)?;
    (file.write_all(text).and_then(|()| file.set_permissions(Permissions::from_mode(0o644))))
        .and_then(|()| Ok(renameat2(AT_FDCWD, &draft, AT_FDCWD, lock, RenameFlags::RENAME_NOREPLACE)?))
        .inspect_err(|_| _ = fs::remove_file(&draft))
}

/// Takes a lock, or else names the session that has it.
fn take(lock: &Path, this: &Session) -> io::Result<Option<Session>> {
    loop {
        match create(lock, &this.text()) {
            Err(error) if errno(&error) == Errno::EEXIST => match holder(lock, this)? {
                Holder::Nobody => {}
                Holder::ThisProcess => return Ok(None),
                Holder::Another(other) => return Ok(Some(other)),
            },
            result => return result.map(|()| None),
        }
    }
}

#[primitive("file-locked-p")]
fn is_locked(vm: &mut Vm, name: LispString) -> Result<Value> {
    delegate!(vm, "file-locked-p", [name], name);
    let Some(lock) = lock_path(vm, name)? else { return Ok(NIL) };
    Ok(match holder(&lock, &Session::this(vm)).or_signal(vm, "Testing file lock", &[name])? {
        Holder::Nobody => NIL,
        Holder::ThisProcess => T,
        Holder::Another(other) => guessed(vm, &other.user).into(),
    })
}

/// Whether a buffer visits the file, and the file has changed since.
fn is_superseded(vm: &mut Vm, name: LispString) -> Result<bool> {
    let truename = sym!(vm, "buffer-file-truename");
    let visits =
        |&buffer: &Buffer| truename.value_in(vm, buffer).as_string().is_some_and(|own| own.same_text(name));
    let Some(buffer) = vm.buffers().items().filter_map(Buffer::of).find(visits) else { return Ok(false) };
    Ok(visited::verify_visited_time(vm, Some(buffer))?.is_nil() && queries::exists(vm, name)?.is_non_nil())
}

#[primitive("lock-file")]
pub(super) fn lock_file(vm: &mut Vm, name: LispString) -> Result<Value> {
    delegate!(vm, "lock-file", [name], name);
    let mut lock = None;
    if var!(vm, "create-lockfiles").is_non_nil() {
        let Some(found) = lock_path(vm, name)? else { return Ok(NIL) };
        lock = Some(found);
    }
    let (this, ask) = (Session::this(vm), sym!(vm, "userlock--ask-user-about-supersession-threat"));
    if ask.function(vm).is_non_nil()
        && is_superseded(vm, name)?
        && !lock.as_ref().is_some_and(|lock| matches!(holder(lock, &this), Ok(Holder::ThisProcess)))
    {
        call!(vm, ask, name)?;
    }
    // A lock is advice: editing goes on where one cannot be made.
    if let Some(lock) = lock
        && let Ok(Some(other)) = take(&lock, &this)
    {
        let description =
            [&other.user[..], b"@", &other.host, b" (pid ", other.pid.as_bytes(), b")"].concat();
        if call!(vm, "ask-user-about-lock", name, guessed(vm, &description))?.is_non_nil() {
            let _ = fs::remove_file(&lock);
            let _ = create(&lock, &this.text());
        }
    }
    Ok(NIL)
}

fn release(vm: &mut Vm, name: LispString) -> Result<()> {
    let Some(lock) = lock_path(vm, name)? else { return Ok(()) };
    match holder(&lock, &Session::this(vm)) {
        Ok(Holder::ThisProcess) => {
            fs::remove_file(&lock).or_else(|error| if means_absent(&error) { Ok(()) } else { Err(error) })
        }
        result => result.map(drop),
    }
    .or_signal(vm, "Unlocking file", &[name])
}

#[primitive("unlock-file")]
pub(super) fn unlock_file(vm: &mut Vm, name: LispString) -> Result<Value> {
    let conditions = quote!(vm, "file-error");
    if handled!(vm, "unlock-file", [name], name).is_none()
        && let Err(error) = vm.handling(conditions, |vm| release(vm, name))?
    {
        call!(vm, "userlock--handle-unlock-error", error)?;
    }
    Ok(NIL)
}

/// The file of a buffer that has unsaved changes: `name`, or else the one that it visits.
fn modified_file(vm: &mut Vm, buffer: Buffer, name: Option<LispString>) -> Option<LispString> {
    let visited = sym!(vm, "buffer-file-truename").value_in(vm, buffer).as_string();
    name.or(visited).filter(|_| buffer.text().tick() > buffer.text().saved_tick())
}

#[primitive("lock-buffer")]
fn lock_buffer(vm: &mut Vm, name: Option<LispString>) -> Result<()> {
    modified_file(vm, vm.buffer(), name).map(|file| lock_file(vm, file)).transpose().map(drop)
}

#[primitive("unlock-buffer")]
fn unlock_buffer(vm: &mut Vm) -> Result<Value> {
    modified_file(vm, vm.buffer(), None).map_or(Ok(NIL), |file| unlock_file(vm, file))
}

pub(super) fn unlock_all(vm: &mut Vm) -> Result<()> {
    for buffer in vm.buffers().items().filter_map(Buffer::of) {
        modified_file(vm, buffer, None).map(|file| unlock_file(vm, file)).transpose()?;
    }
    Ok(())
}
