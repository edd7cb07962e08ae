//! The suite of primitives: one program times each at three sizes, on spoor and on Emacs.

use crate::contestants::Contestant;
use crate::programs::Program;
use crate::{measure, results};
use serde::Serialize;
use std::io;
use std::path::{Path, PathBuf};

const PROGRAM: &str = include_str!("../primitives/primitives.el");
const SIZES: usize = 3;

/// One line of the program's output.
struct Sample {
    name: String,
    size: u64,
    seconds: f64,
    digest: String,
}

#[derive(Serialize)]
pub struct Row {
    name: String,
    /// The least of three sizes, each ten times the last.
    size: u64,
    /// For one operation at each size.
    spoor_seconds: [f64; SIZES],
    emacs_seconds: [f64; SIZES],
    pub results_agree: bool,
}

impl Row {
    /// spoor's time over Emacs's.
    fn ratios(&self) -> [f64; SIZES] {
        std::array::from_fn(|size| self.spoor_seconds[size] / self.emacs_seconds[size])
    }

    fn worst_ratio(&self) -> f64 {
        self.ratios().into_iter().fold(0.0, f64::max)
    }
}

fn parse(line: &str) -> Option<Sample> {
    let [name, size, seconds, digest] = line.split('\t').collect::<Vec<_>>().try_into().ok()?;
    Some(Sample {
        name: name.into(),
        size: size.parse().ok()?,
        seconds: seconds.parse().ok()?,
        digest: digest.into(),
    })
}

/// The workloads whose names start with one of `prefixes`, or all, the worst for spoor first.
pub fn race(
    [spoor, emacs]: [&Contestant; 2],
    prefixes: &[PathBuf],
    runs: u32,
    scratch: &Path,
) -> io::Result<Vec<Row>> {
    let program_at =
        |path| Program { name: "primitives".into(), path, expected: None, needs_only_core: false };
    let source = program_at(scratch.join("primitives.el"));
    std::fs::write(&source.path, PROGRAM)?;
    // Source would have a frame for each form, and so more of them for a backtrace to visit than Emacs has.
    let compiled = program_at(emacs.byte_compile(&source, scratch)?);
    let mut entries = Vec::new();
    for contestant in [spoor, emacs] {
        let mut command = contestant.command(&compiled, scratch)?.expect("each runs Lisp");
        command.args(prefixes);
        entries.push((&contestant.name, command, Vec::<Sample>::new()));
    }
    for _ in 0..runs {
        for (name, command, best) in &mut entries {
            let run = measure::run(command)?;
            if let Some(trouble) = run.trouble(&run.output) {
                return Err(io::Error::other(format!("{name} {trouble}")));
            }
            let mut samples: Vec<Sample> =
                String::from_utf8_lossy(&run.output).lines().filter_map(parse).collect();
            samples.iter_mut().zip(&*best).for_each(|(new, old)| new.seconds = new.seconds.min(old.seconds));
            *best = samples;
        }
    }
    let [spoor, emacs] = [0, 1].map(|index| entries[index].2.as_chunks::<SIZES>().0);
    let row = |(spoor, emacs): (&[Sample; SIZES], &[Sample; SIZES])| Row {
        name: spoor[0].name.clone(),
        size: spoor[0].size,
        spoor_seconds: spoor.each_ref().map(|sample| sample.seconds),
        emacs_seconds: emacs.each_ref().map(|sample| sample.seconds),
        results_agree: spoor.iter().zip(emacs).all(|(ours, theirs)| ours.digest == theirs.digest),
    };
    let mut rows: Vec<Row> = spoor.iter().zip(emacs).map(row).collect();
    rows.sort_by(|a, b| b.worst_ratio().total_cmp(&a.worst_ratio()));
    if rows.is_empty() { Err(io::Error::other("no workload has such a name")) } else { Ok(rows) }
}

pub fn text(rows: &[Row]) -> String {
    let growth =
        |seconds: [f64; SIZES]| format!("n^{:.1}", (seconds[SIZES - 1] / seconds[0]).log(100.0).max(0.0));
    let line = |row: &Row| {
        let name = format!("{}{}", row.name, if row.results_agree { "" } else { " (WRONG RESULT)" });
        let ratios = row.ratios().map(|ratio| format!("{ratio:.2}"));
        [&[name, row.size.to_string()][..], &ratios, &[growth(row.spoor_seconds), growth(row.emacs_seconds)]]
            .concat()
    };
    let head = ["workload", "n", "at n", "at 10n", "at 100n", "spoor grows", "Emacs grows"].map(String::from);
    let lines: Vec<Vec<String>> = [head.to_vec()].into_iter().chain(rows.iter().map(line)).collect();
    format!("spoor's time over Emacs's, the worst first:\n\n{}", results::table(&lines))
}
