//! The runner.

use std::process::ExitCode;

const TRACE_LOG: &str = "SPOOR_TRACE_LOG";

fn main() -> ExitCode {
    let (arguments, log): (Vec<_>, _) = (std::env::args_os().collect(), std::env::var_os(TRACE_LOG));
    // The program must not see the setting, nor may a spoor that it starts write to the same log.
    // SAFETY: there is no other thread yet.
    unsafe { std::env::remove_var(TRACE_LOG) };
    match interp::Vm::run(|vm| {
        match log.map_or(Ok(()), |log| lisp_profile::start_recording(vm, log.as_ref())) {
            Ok(()) => interp::run_command_line(vm, &arguments),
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
