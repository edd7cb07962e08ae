#![forbid(unsafe_code)]

use clap::Parser;
use std::process::ExitCode;
use tracer::Settings;

/// Runs a Pebble program.
#[derive(Parser)]
struct Options {
    program: std::path::PathBuf,
    /// Only interpret.
    #[arg(long)]
    no_jit: bool,
    /// Print each trace to standard error.
    #[arg(long)]
    traces: bool,
}

fn main() -> ExitCode {
    let (options, mut settings) = (Options::parse(), Settings::default());
    settings.threshold = settings.threshold.filter(|_| !options.no_jit);
    settings.log = if options.traces { 2 } else { 0 };
    let source = std::fs::read_to_string(&options.program).map_err(|error| error.to_string());
    match source.and_then(|source| pebble::run(&source, settings, std::io::stdout()).1) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{}: {error}", options.program.display());
            ExitCode::FAILURE
        }
    }
}
