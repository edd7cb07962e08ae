//! The runner.

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    match interp::Vm::run(|vm| interp::run_command_line(vm, &arguments)) {
        Ok(status) => ExitCode::from(status),
        Err(error) => {
            eprintln!("spoor: cannot reserve memory: {error}");
            ExitCode::FAILURE
        }
    }
}
