//! What a file is, and what may be done to it.

use super::errors::Attempt;
use super::handlers::{delegate, handled, invalid_handler};
use super::names::plain_directory;
use crate::{File, expand_to_file, name_of, path};
use lisp_vm::*;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::AccessFlags;
use std::path::Path;

/// Asks with the effective user's rights, and capabilities too.
pub(crate) fn access(path: &Path, rights: AccessFlags) -> nix::Result<()> {
    nix::unistd::faccessat(AT_FDCWD, path, rights, AtFlags::AT_EACCESS)
}

/// Declares questions about the path of a name, which `$expand` makes absolute.
macro_rules! questions {
    ($vm:ident, $path:ident; $($name:literal $function:ident($expand:expr) => $answer:expr;)*) => {$(
        #[primitive($name)]
        pub fn $function($vm: &mut Vm, name: LispString) -> Result<Value> {
            let name = $expand($vm, name)?;
            delegate!($vm, $name, [name], name);
            let $path = &path($vm, name)?;
            Ok(value!($vm, $answer))
        }
    )*};
}

fn expand(vm: &mut Vm, name: LispString) -> Result<LispString> {
    crate::expand_file_name(vm, name, NIL)
}

questions! {
    vm, path;
    "file-exists-p" exists(expand) => access(path, AccessFlags::F_OK).is_ok();
    "file-readable-p" is_readable(expand) => access(path, AccessFlags::R_OK).is_ok();
    "file-executable-p" is_executable(expand) => access(path, AccessFlags::X_OK).is_ok();
    "file-directory-p" is_directory(expand_to_file) => path.is_dir();
    "file-regular-p" is_regular(expand_to_file) => path.is_file();
    "file-accessible-directory-p" is_accessible(expand) => access(&path.join("./"), AccessFlags::F_OK).is_ok();
    "file-symlink-p" link_target(expand) => path.read_link().ok().map(|target| name_of(vm, target)).transpose()?;
}

#[primitive("file-writable-p")]
fn is_writable(vm: &mut Vm, File(name): File) -> Result<Value> {
    delegate!(vm, "file-writable-p", [name], name);
    let result = match (access(&path(vm, name)?, AccessFlags::W_OK), plain_directory(vm, name)) {
        (Err(Errno::ENOENT), Some(parent)) => {
            access(&path(vm, parent)?, AccessFlags::W_OK | AccessFlags::X_OK)
        }
        (result, _) => result,
    };
    Ok(result.is_ok().into())
}

#[primitive("access-file")]
fn access_file(vm: &mut Vm, given: LispString, doing: Value) -> Result<Value> {
    let (name, doing) = (expand(vm, given)?, vm.check::<LispString>(doing)?);
    delegate!(vm, "access-file", [name], name, doing);
    let doing = doing.to_text();
    access(&path(vm, name)?, AccessFlags::R_OK).or_signal(vm, &doing, &[given]).map(|()| NIL)
}

/// No file system that Linux has says so.
#[primitive("file-name-case-insensitive-p")]
fn is_case_insensitive(vm: &mut Vm, File(name): File) -> Result<Value> {
    Ok(handled!(vm, "file-name-case-insensitive-p", [name], name).unwrap_or(NIL))
}

#[primitive("file-newer-than-file-p")]
fn is_newer(vm: &mut Vm, a: LispString, b: LispString) -> Result<Value> {
    let (a, b) = (expand_to_file(vm, a)?, expand_to_file(vm, b)?);
    delegate!(vm, "file-newer-than-file-p", [a, b], a, b);
    let mut time = |name| path(vm, name)?.metadata().and_then(|data| data.modified()).unless_absent(vm, name);
    let Some(first) = time(a)? else { return Ok(NIL) };
    Ok((Some(first) > time(b)?).into())
}

#[primitive("file-system-info")]
fn system_info(vm: &mut Vm, File(name): File) -> Result<Value> {
    if let Some(answer) = handled!(vm, "file-system-info", [name], name) {
        return if answer.is_list() { Ok(answer) } else { Err(invalid_handler(vm)) };
    }
    let Some(info) = nix::sys::statvfs::statvfs(&path(vm, name)?).unless_absent(vm, name)? else {
        return Ok(NIL);
    };
    let bytes = |blocks| (blocks as usize).saturating_mul(info.fragment_size() as usize);
    Ok(list!(vm, bytes(info.blocks()), bytes(info.blocks_free()), bytes(info.blocks_available())))
}
