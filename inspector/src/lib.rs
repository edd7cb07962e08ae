//! `spoor-trace`: why is my program slow, and which line should I change?
#![forbid(unsafe_code)]

mod bytecode;
mod disassembly;
mod findings;
mod html;
mod listing;
mod profile;
mod tables;
mod terminal;

use clap::{Parser, Subcommand};
use profile::Profile;
use serde::Serialize;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use terminal::Report;

/// Shows where a spoor program's time goes, in terms of its Lisp source.
#[derive(Parser)]
#[command(name = "spoor-trace", version)]
pub struct Arguments {
    /// Print the report as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run `spoor ARG...` with its output and status unchanged, and write a log
    Record {
        #[arg(short, long, value_name = "LOG", default_value = "spoor.log")]
        output: PathBuf,
        /// Also write /tmp/perf-PID.map, which names the traces for Linux perf
        #[arg(long)]
        perf_map: bool,
        #[arg(last = true, required = true, value_name = "ARG")]
        arguments: Vec<OsString>,
    },
    /// Where the time went, and the costliest findings with what to try
    Summary { log: PathBuf },
    /// Loops, function entries and bridges, as a tree
    List {
        log: PathBuf,
        /// Only the traces that run code of this function
        #[arg(long)]
        function: Option<String>,
        /// Only the traces that run code of a file whose name ends so
        #[arg(long)]
        file: Option<PathBuf>,
    },
    /// One trace: source, bytecode, IR before and after optimizing, and machine code
    Show { log: PathBuf, id: u64 },
    /// Guards that failed, with what they expected and met
    Exits { log: PathBuf },
    /// What could not be compiled, by reason and place
    Aborts { log: PathBuf },
    /// What was redefined or set, where, and the traces that it cost
    Invalidations { log: PathBuf },
    /// Write one self-contained page
    Html {
        log: PathBuf,
        #[arg(short, long, value_name = "PAGE")]
        output: PathBuf,
    },
    /// A compiled file as LAP, with offsets and stack depths
    Disassemble {
        #[arg(value_name = "FILE.elc")]
        file: PathBuf,
    },
    /// A compiled file as Lisp
    Decompile {
        #[arg(value_name = "FILE.elc")]
        file: PathBuf,
    },
}

pub fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("spoor-trace: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { json, command }: Arguments) -> io::Result<()> {
    match command {
        Command::Record { output, perf_map, arguments } => {
            let runner = std::env::current_exe()?.with_file_name("spoor");
            let mut command = std::process::Command::new(&runner);
            command
                .args(arguments)
                .env("SPOOR_TRACE_LOG", output)
                .envs(perf_map.then_some(("SPOOR_PERF_MAP", "1")));
            Err(about(&runner)(command.exec()))
        }
        Command::Summary { log } => print(&findings::summary(&open(&log)?), json),
        Command::List { log, function, file } => {
            print(&tables::tree(&open(&log)?, function.as_deref(), file.as_deref()), json)
        }
        Command::Show { log, id } => print(&listing::listing(&open(&log)?, id)?, json),
        Command::Exits { log } => print(&tables::exits(&open(&log)?), json),
        Command::Aborts { log } => print(&tables::aborts(&open(&log)?), json),
        Command::Invalidations { log } => print(&tables::invalidations(&open(&log)?), json),
        Command::Disassemble { file } => bytecode::show(&file, lisp_decompile::disassemble_file, json),
        Command::Decompile { file } => bytecode::show(&file, lisp_decompile::decompile_file, json),
        Command::Html { log, output } => {
            let page = html::page(&open(&log)?)?;
            if std::fs::canonicalize(&output).ok() == Some(std::fs::canonicalize(&log)?) {
                return Err(io::Error::other("the page would overwrite the log"));
            }
            std::fs::write(&output, page).map_err(about(&output))?;
            if json {
                writeln!(io::stdout(), "{}", serde_json::json!({ "page": output.to_string_lossy() }))
            } else {
                Ok(())
            }
        }
    }
}

fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn read(log: impl io::BufRead) -> io::Result<Profile> {
    trace_log::read(log).and_then(|(header, events)| Profile::new(header, events))
}

fn open(log: &Path) -> io::Result<Profile> {
    std::fs::File::open(log).and_then(|file| read(io::BufReader::new(file))).map_err(about(log))
}

/// The page for a log, which holds every report.
pub fn page(log: &[u8]) -> io::Result<String> {
    html::page(&read(log)?)
}

fn print(report: &(impl Report + Serialize), json: bool) -> io::Result<()> {
    let text = if json { serde_json::to_string_pretty(report)? + "\n" } else { report.text() };
    anstream::stdout().lock().write_all(text.as_bytes())
}
