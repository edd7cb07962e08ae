//! `spoor-bench`: spoor beside its own interpreter and its rivals, on whole programs.

mod chart;
mod contestants;
mod measure;
mod primitives;
mod programs;
mod results;

use clap::{Parser, ValueEnum};
use contestants::Contestant;
use indicatif::{ProgressBar, ProgressStyle};
use programs::{Program, Suite};
use results::{Results, Row, Timing};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Times spoor, its interpreter and the installed rivals, and checks every output.
#[derive(Parser)]
#[command(name = "spoor-bench", version)]
pub struct Arguments {
    /// Lisp files, or names of built-in programs. FILE.out holds a file's expected output; without one, all
    /// must agree with spoor's interpreter. [default: the whole suite]
    programs: Vec<PathBuf>,
    /// Which built-in programs to run. All but the kernels need Emacs's Lisp library.
    #[arg(long, value_enum, default_value = "kernels")]
    suite: Suite,
    /// What to compare with [default: everything that is installed]
    #[arg(long, value_enum, value_delimiter = ',')]
    against: Vec<Rival>,
    /// Instead, compare with each optimizer pass switched off in turn
    #[arg(long, conflicts_with = "against")]
    passes: bool,
    /// Runs of each program on each contestant
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Print the results as JSON, which --compare reads
    #[arg(long)]
    json: bool,
    /// Also compare with the results that an earlier --json printed
    #[arg(long, value_name = "FILE")]
    compare: Option<PathBuf>,
    /// Write a chart of the speed-ups
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Rival {
    /// spoor with its JIT off
    Interpreter,
    /// Emacs, with the program byte-compiled
    Bytecode,
    /// Emacs, with the program natively compiled
    Native,
    /// LuaJIT, on the program's twin in Lua
    Luajit,
    /// Node.js, on the twin in JavaScript
    Node,
    /// The twin in C, at -O2
    C,
}

pub fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("spoor-bench: {error}");
            ExitCode::FAILURE
        }
    }
}

fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Says whether every output was right.
fn run(arguments: &Arguments) -> io::Result<bool> {
    let saved = arguments.compare.as_deref().map(Results::read).transpose()?;
    let scratch = tempfile::tempdir()?;
    let (contestants, absent) = contestants::find(arguments)?;
    if arguments.suite == Suite::Primitives {
        return run_primitives(arguments, &contestants, scratch.path());
    }
    let programs = programs::choose(&arguments.programs, arguments.suite, scratch.path())?;
    let steps = programs.len() as u64 * contestants.len() as u64 * u64::from(arguments.runs);
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {eta} {msg}").map_err(io::Error::other)?;
    let progress = ProgressBar::new(steps).with_style(style);
    let rows =
        programs.iter().map(|program| race(program, &contestants, arguments.runs, scratch.path(), &progress));
    let names = contestants.iter().map(|contestant| contestant.name.clone()).collect();
    let results =
        Results::new(arguments.runs, names, absent, rows.collect::<io::Result<_>>()?, saved.as_ref());
    progress.finish_and_clear();
    if let Some(path) = &arguments.chart {
        std::fs::write(path, chart::svg(&results)).map_err(about(path))?;
    }
    let text = if arguments.json { serde_json::to_string_pretty(&results)? + "\n" } else { results.text() };
    io::stdout().write_all(text.as_bytes())?;
    Ok(results.programs.iter().all(|row| row.failures.is_empty()))
}

fn run_primitives(arguments: &Arguments, contestants: &[Contestant], scratch: &Path) -> io::Result<bool> {
    let emacs = contestants.iter().rfind(|contestant| contestant.is_emacs());
    let emacs = emacs
        .ok_or_else(|| io::Error::other("this suite needs `emacs` on PATH, as `native` or `bytecode`"))?;
    if arguments.chart.is_some() || arguments.compare.is_some() {
        return Err(io::Error::other("this suite has no --chart and no --compare"));
    }
    let rows = primitives::race([&contestants[0], emacs], &arguments.programs, arguments.runs, scratch)?;
    let text =
        if arguments.json { serde_json::to_string_pretty(&rows)? + "\n" } else { primitives::text(&rows) };
    io::stdout().write_all(text.as_bytes())?;
    Ok(rows.iter().all(|row| row.results_agree))
}

/// Runs the contestants in turn, round after round, so that a change in the machine's load hits them alike.
fn race(
    program: &Program,
    contestants: &[Contestant],
    runs: u32,
    scratch: &Path,
    progress: &ProgressBar,
) -> io::Result<Row> {
    let mut row = Row { name: program.name.clone(), ..Row::default() };
    progress.set_message(format!("{}: preparing", program.name));
    let mut unmeasured = contestants[0].command(program, scratch)?.expect("spoor runs every program");
    if program.expected.is_none() {
        unmeasured.env("SPOOR_JIT_THRESHOLD", "-1");
    }
    // This run also lets spoor prepare its start-up image.
    let reference = measure::run(&mut unmeasured)?.output;
    let expected = program.expected.as_ref().unwrap_or(&reference);
    let mut entries = Vec::new();
    for contestant in contestants {
        match contestant.command(program, scratch) {
            Ok(command) => entries.extend(command.map(|command| (&contestant.name, command, Vec::new()))),
            Err(error) => _ = row.failures.insert(contestant.name.clone(), error.to_string()),
        }
    }
    for _ in 0..runs {
        for (name, command, measured) in entries.iter_mut() {
            progress.set_message(format!("{}: {name}", program.name));
            let run = measure::run(command)?;
            match run.trouble(expected) {
                Some(trouble) => _ = row.failures.insert(name.to_string(), trouble),
                None => measured.push(run),
            }
        }
        entries.retain(|(name, ..)| !row.failures.contains_key(*name));
        progress.inc(contestants.len() as u64);
    }
    row.timings =
        entries.into_iter().map(|(name, _, measured)| (name.clone(), Timing::of(&measured))).collect();
    Ok(row)
}
