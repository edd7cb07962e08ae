//! The runner.

mod allocator;

use std::process::ExitCode;

const TRACE_LOG: &str = "SPOOR_TRACE_LOG";

/// Rust's own start-up would hide a closed standard stream, and whether SIGPIPE was ignored.
extern "C" fn before_rust_starts() {
    lisp_os::descriptors::plug_closed_standard_streams();
    lisp_os::signals::note_broken_pipe_action();
    allocator::configure();
}

// SAFETY: the section lists functions of this type, which the loader calls. This one needs nothing of Rust's start-up.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_RUST_STARTS: extern "C" fn() = before_rust_starts;

fn main() -> ExitCode {
    let (arguments, log): (Vec<_>, _) = (std::env::args_os().collect(), std::env::var_os(TRACE_LOG));
    // The program must not see the setting, nor may a spoor that it starts write to the same log.
    // SAFETY: there is no other thread yet.
    unsafe { std::env::remove_var(TRACE_LOG) };
    match interp::Vm::run(|vm| {
        match log.map_or(Ok(()), |log| lisp_profile::start_recording(vm, log.as_ref())) {
            Ok(()) => {
                let status = interp::run_command_line(vm, &arguments);
                vm.extension::<lisp_notation::Streams>().exit_status(status)
            }
            Err(error) => {
                eprintln!("spoor: cannot write the trace log: {error}");
                1
            }
        }
    }) {
        Ok(status) => ExitCode::from(status),
        Err(error) => {
            eprintln!("spoor: cannot reserve memory: {error}");
            ExitCode::FAILURE
        }
    }
}
