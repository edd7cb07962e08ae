//! The runner.
//!
//! It does without Rust's start-up, which would hide a closed standard stream and whether SIGPIPE was ignored.
#![cfg_attr(not(test), no_main)]

mod allocator;

use std::convert::Infallible;
use std::ffi::{CStr, OsStr, OsString, c_char, c_int};
use std::os::unix::ffi::OsStrExt;

// With the unwinder linked in, a start has one shared library fewer to load.
#[cfg(target_env = "gnu")]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}

const TRACE_LOG: &str = "SPOOR_TRACE_LOG";

/// # Safety
/// `arguments` points to `count` C strings, and there is no other thread.
// SAFETY: nothing else in the program has this name.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code))]
unsafe extern "C" fn main(count: c_int, arguments: *const *const c_char) -> c_int {
    lisp_os::descriptors::plug_closed_standard_streams();
    lisp_os::signals::take_over_broken_pipes();
    allocator::configure();
    // SAFETY: the caller's promise.
    let argument =
        |index| OsStr::from_bytes(unsafe { CStr::from_ptr(*arguments.add(index)) }.to_bytes()).into();
    let (arguments, log): (Vec<OsString>, _) =
        ((0..count as usize).map(argument).collect(), std::env::var_os(TRACE_LOG));
    // The program must not see the setting, nor may a spoor that it starts write to the same log.
    // SAFETY: there is no other thread yet.
    unsafe { std::env::remove_var(TRACE_LOG) };
    let Err(error) = interp::Vm::run(|vm| -> Infallible {
        let status = match log.map_or(Ok(()), |log| lisp_profile::start_recording(vm, log.as_ref())) {
            Ok(()) => {
                let status = interp::run_command_line(vm, &arguments);
                vm.extension::<lisp_notation::Streams>().exit_status(status)
            }
            Err(error) => {
                eprintln!("spoor: cannot write the trace log: {error}");
                1
            }
        };
        // As `kill-emacs` does, this leaves the machine's memory to the kernel.
        std::process::exit(status.into())
    });
    eprintln!("spoor: cannot reserve memory: {error}");
    1
}
