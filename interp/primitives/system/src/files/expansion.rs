//! Making file names absolute.

use super::handlers::delegate_name;
use super::names::{directory_file_name, trimmed};
use crate::host::codings::guessed;
use crate::{name_of, variable};
use lisp_vm::*;
use nix::unistd::User;
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// A file name argument, made absolute.
pub struct File(pub LispString);

impl FromArgument for File {
    fn from_argument(vm: &mut Vm, value: Value) -> Result<File> {
        vm.check(value).and_then(|name| expand_file_name(vm, name, NIL)).map(File)
    }
}

/// The same, where a handler is told of `default-directory` instead of nil.
pub struct FileHere(pub LispString);

impl FromArgument for FileHere {
    fn from_argument(vm: &mut Vm, value: Value) -> Result<FileHere> {
        let directory = var!(vm, "default-directory");
        vm.check(value).and_then(|name| expand_file_name(vm, name, directory)).map(FileHere)
    }
}

fn account(name: &[u8]) -> Option<User> {
    User::from_name(std::str::from_utf8(name).ok()?).ok()?
}

fn home_of(user: &[u8]) -> Option<Vec<u8>> {
    Some(account(user)?.dir.into_os_string().into_vec()).filter(|home| home.starts_with(b"/"))
}

fn own_home(vm: &mut Vm) -> Result<Vec<u8>> {
    let Some(home) = variable(vm, b"HOME").or_else(|| {
        let named = [&b"LOGNAME"[..], b"USER"].into_iter().find_map(|name| account(&variable(vm, name)?));
        Some(named.or_else(|| User::from_uid(nix::unistd::getuid()).ok()?)?.dir.into_os_string().into_vec())
    }) else {
        return Ok(Vec::new());
    };
    if home.starts_with(b"/") {
        return Ok(home);
    }
    let Ok(current) = std::env::current_dir() else { bail!(vm, "$HOME is relative to unknown directory") };
    Ok(current.join(OsStr::from_bytes(&home)).into_os_string().into_vec())
}

/// The USER of a name that starts with `~USER`, which may be empty, and the rest.
fn split_user(name: &[u8]) -> Option<(&[u8], &[u8])> {
    let rest = name.strip_prefix(b"~")?;
    Some(rest.split_at(rest.iter().position(|&byte| byte == b'/').unwrap_or(rest.len())))
}

pub(crate) fn is_absolute_name(name: &[u8]) -> bool {
    name.starts_with(b"/")
        || split_user(name).is_some_and(|(user, _)| user.is_empty() || home_of(user).is_some())
}

#[primitive("file-name-absolute-p")]
fn is_absolute(vm: &mut Vm, name: LispString) -> bool {
    is_absolute_name(name.bytes(vm))
}

/// Drops `.`, `..` and repeated slashes. Two slashes at the start stay, and so does a `..` of the root.
fn normalize(path: &[u8]) -> Vec<u8> {
    let mut parts = path.split(|&byte| byte == b'/').peekable();
    let mut normal = parts.next().unwrap_or_default().to_vec();
    let mut keeps_empty = path.starts_with(b"//") && !path.starts_with(b"///");
    while let Some(part) = parts.next() {
        let (is_last, is_kept) = (parts.peek().is_none(), std::mem::take(&mut keeps_empty));
        match part {
            b"" if !is_last && !is_kept => {}
            b"." => {}
            b".." if !normal.is_empty() => {
                normal.truncate(normal.iter().rposition(|&byte| byte == b'/').unwrap_or(0))
            }
            _ => normal.extend(b"/".iter().chain(part)),
        }
    }
    if normal.is_empty() && !path.is_empty() { b"/".to_vec() } else { normal }
}

fn refuse_nul(vm: &mut Vm, name: LispString) -> Result<LispString> {
    if name.bytes(vm).contains(&0) { Err(vm.wrong_type("filenamep", name.into())) } else { Ok(name) }
}

/// The current buffer's directory. One that is not absolute counts from the program's own.
fn default_directory(vm: &mut Vm) -> Result<Option<LispString>> {
    let is_rooted = |name: &LispString| name.bytes(vm).starts_with(b"/");
    let Some(own) = var!(vm, "default-directory").as_string() else { return Ok(None) };
    if is_rooted(&own) {
        return refuse_nul(vm, own).map(Some);
    }
    let outer =
        var!(vm, "invocation-directory").as_string().filter(is_rooted).unwrap_or_else(|| vm.string("/"));
    expand_file_name(vm, own, outer.into()).map(Some)
}

/// The home that a name starts with, in the representation of the result, and how much of the name stands for it.
fn home_at_start(vm: &mut Vm, name: &[u8], is_multibyte: bool) -> Result<Option<(LispString, usize)>> {
    let Some((user, _)) = split_user(name) else { return Ok(None) };
    let Some(bytes) = (if user.is_empty() { Some(own_home(vm)?) } else { home_of(user) }) else {
        return Ok(None);
    };
    let home = if user.is_empty() { guessed(vm, &bytes) } else { vm.string_of_bytes(&bytes, false) };
    let home =
        if is_multibyte && !home.is_multibyte() { name_of(vm, OsStr::from_bytes(&bytes))? } else { home };
    Ok(Some((home, 1 + user.len())))
}

#[primitive("expand-file-name")]
pub fn expand_file_name(vm: &mut Vm, name: LispString, directory: OrNil) -> Result<LispString> {
    refuse_nul(vm, name)?;
    delegate_name!(vm, "expand-file-name", [name], name, directory);
    let base = if directory.is_nil() { default_directory(vm)? } else { directory.as_string() };
    let mut base = base.unwrap_or_else(|| vm.string("/"));
    delegate_name!(vm, "expand-file-name", [base], name, base);
    if !base.bytes(vm).starts_with(b"/") && base != name {
        base = expand_file_name(vm, base, NIL)?;
        delegate_name!(vm, "expand-file-name", [base], name, base);
    }
    let given = name.to_bytes();
    // Bytes beyond ASCII in either part make the result bytes. A name in ASCII follows its directory.
    let holds_bytes = |part: LispString| !part.is_multibyte() && !part.bytes(vm).is_ascii();
    let mut is_multibyte =
        if given.is_ascii() { base.is_multibyte() } else { !holds_bytes(name) && !holds_bytes(base) };
    let path = if given.starts_with(b"/") {
        let path = normalize(&given);
        if path == given {
            return Ok(if is_multibyte == name.is_multibyte() {
                name
            } else {
                vm.string_of_bytes(&path, is_multibyte)
            });
        }
        path
    } else {
        let (start, rest) = match home_at_start(vm, &given, is_multibyte)? {
            Some((home, len)) => {
                is_multibyte |= home.is_multibyte();
                (home, &given[len..])
            }
            None => (base, &given[..]),
        };
        // Where bytes meet text, only well-formed bytes can be part of the text.
        let is_text = |bytes: &[u8]| std::str::from_utf8(bytes).is_ok();
        is_multibyte &=
            (start.is_multibyte() || is_text(start.bytes(vm))) && (name.is_multibyte() || is_text(rest));
        let start = match (start.bytes(vm), trimmed(start.bytes(vm))) {
            ([b'/', b'/', ..], b"/") => b"//",
            (_, start) => start,
        };
        let is_joined = matches!(rest, [] | [b'/', ..]) || start.ends_with(b"/");
        normalize(&[start, if is_joined { b"" } else { b"/" }, rest].concat())
    };
    let result = vm.string_of_bytes(&path, is_multibyte);
    delegate_name!(vm, "expand-file-name", [result], result, base);
    Ok(result)
}

/// The absolute name of a file, or of a directory as a file.
pub fn expand_to_file(vm: &mut Vm, name: LispString) -> Result<LispString> {
    let name = expand_file_name(vm, name, NIL)?;
    if matches!(name.bytes(vm), [_, .., b'/']) { directory_file_name(vm, name) } else { Ok(name) }
}
