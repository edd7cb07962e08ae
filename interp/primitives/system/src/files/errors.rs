//! The errors that a failing system call becomes.

use crate::from_system;
use crate::host::locale::error_description;
use lisp_vm::*;
use nix::errno::Errno;
use std::io;

pub(crate) fn define(vm: &mut Vm) {
    vm.define_error("file-error", "File error", "error");
    vm.define_error("file-missing", "File is missing", "file-error");
    vm.define_error("file-already-exists", "File already exists", "file-error");
    vm.define_error("file-date-error", "Cannot set file date", "file-error");
    vm.define_error("file-notify-error", "File notification error", "file-error");
    vm.define_error("remote-file-error", "Remote file error", "file-error");
    vm.define_error("permission-denied", "Cannot access file or directory", "file-error");
}

pub(crate) fn errno(error: &io::Error) -> Errno {
    Errno::from_raw(error.raw_os_error().unwrap_or(0))
}

/// Whether a failure means only that there is no such file.
pub(crate) fn means_absent(error: &io::Error) -> bool {
    matches!(errno(error), Errno::ENOENT | Errno::ENOTDIR)
}

/// The error for a failure while `doing` something to a list of objects.
pub fn failure_about(vm: &mut Vm, doing: &str, error: impl Into<io::Error>, objects: Value) -> Signal {
    let error = error.into();
    let description = error_description(vm, &error);
    let data = match from_system(vm, &description) {
        Ok(description) => vm.cons(description, objects),
        Err(signal) => return signal,
    };
    let (condition, data) = match errno(&error) {
        Errno::EEXIST => ("file-already-exists", data),
        Errno::ENOENT => ("file-missing", cons!(vm, doing, data)),
        Errno::EACCES => ("permission-denied", cons!(vm, doing, data)),
        _ => ("file-error", cons!(vm, doing, data)),
    };
    let error = cons!(vm, vm.intern(condition), data);
    vm.raise(error)
}

/// The error for a failure while `doing` something to the named files.
pub fn failure(vm: &mut Vm, doing: &str, error: impl Into<io::Error>, names: &[LispString]) -> Signal {
    let names = vm.list_of(names.iter().copied());
    failure_about(vm, doing, error, names)
}

/// Turns the result of a system call into Lisp's.
pub(crate) trait Attempt<T> {
    fn or_signal(self, vm: &mut Vm, doing: &str, names: &[LispString]) -> Result<T>;

    /// For a question about a file: only its absence is an answer, and any other failure is an error.
    fn unless_absent(self, vm: &mut Vm, name: LispString) -> Result<Option<T>>;
}

impl<T, E: Into<io::Error>> Attempt<T> for std::result::Result<T, E> {
    fn or_signal(self, vm: &mut Vm, doing: &str, names: &[LispString]) -> Result<T> {
        self.map_err(|error| failure(vm, doing, error, names))
    }

    fn unless_absent(self, vm: &mut Vm, name: LispString) -> Result<Option<T>> {
        match self.map_err(Into::into) {
            Err(error) if means_absent(&error) => Ok(None),
            result => result.map(Some).or_signal(vm, "Getting attributes", &[name]),
        }
    }
}
