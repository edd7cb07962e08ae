//! Dynamic modules: shared libraries that were built against `emacs-module.h`, of version 25 to 30.
//!
//! A module never sees an address in the heap. Its values are numbers, which are checked each time that they come back.

mod calls;
mod data;
mod interface;
mod objects;

use calls::{Call, Calls};
use interface::Runtime;
use lisp_notation::external_string;
use lisp_os::libraries::Library;
use lisp_vm::*;
use std::ffi::c_int;

/// Its primitives pass code on, and the byte-compiler needs the positions in that.
const KEEPS_SYMBOL_POSITIONS: bool = true;

/// Defines the errors of this crate, and so links in its primitives.
pub fn install(vm: &mut Leaf) {
    for (name, message, parent) in [
        ("module-load-failed", "Module load failed", "error"),
        ("module-open-failed", "Module could not be opened", "module-load-failed"),
        ("module-not-gpl-compatible", "Module is not GPL compatible", "module-load-failed"),
        (
            "missing-module-init-function",
            "Module does not export an initialization function",
            "module-load-failed",
        ),
        ("module-init-failed", "Module initialization failed", "module-load-failed"),
        ("invalid-arity", "Invalid function arity", "error"),
    ] {
        vm.define_error(name, message, parent);
    }
    vm.define_variable("module-file-suffix", ".so");
}

/// `--module-assertions`: a module that misuses a value then ends the process, where it would get an error.
pub fn enable_assertions(vm: &mut Leaf) {
    vm.extension::<Calls>().has_assertions = true;
}

#[primitive("module-load")]
fn load(vm: &mut Vm, file: LispString) -> Result<bool> {
    // SAFETY: the program answers for the module that it names.
    let library = unsafe { Library::open(&lisp_notation::external_bytes(file), true) }
        .map_err(|reason| signal!(vm, "module-open-failed", file, external_string(vm, &reason)))?;
    library
        .address(b"plugin_is_GPL_compatible")
        .map_err(|_| signal!(vm, "module-not-gpl-compatible", file))?;
    // SAFETY: the header declares it so.
    let initialize =
        unsafe { library.function::<unsafe extern "C" fn(*mut Runtime) -> c_int>(b"emacs_module_init") }
            .map_err(|_| signal!(vm, "missing-module-init-function", file))?;
    Call::make(vm, &[], |environment, _| {
        // SAFETY: the runtime and its environment outlive the call.
        unsafe { initialize(&mut Runtime::of(environment)) }
    })
    .finish(vm, |vm, call, status| match status {
        0 => call.resume_exit(vm).map(|()| true),
        _ => Err(signal!(vm, "module-init-failed", file, i64::from(status))),
    })
}
