//! Random Lisp programs print the same in the reference mode, in every mode of the JIT and the collector, and in
//! Emacs 30.

mod generate;

use pipeline::search;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// Programs that share a process, which spreads the cost of starting it.
const BATCH: usize = 50;
const MOST_STATEMENTS: usize = 8;

/// Each with its thresholds for traces and for baseline code, and whether the collector is stressed. With a threshold of one,
/// baseline code leaves out what has not run.
const MODES: [(&str, [&str; 2], bool); 6] = [
    ("off", ["-1", "0"], false),
    ("baseline", ["2000000000", "0"], true),
    ("warm", ["200", "1"], false),
    ("eager", ["0", "0"], false),
    ("early", ["3", "0"], false),
    ("gc", ["3", "1"], true),
];

/// Without thresholds it runs in the reference mode.
fn spoor(file: &Path, programs: usize, thresholds: Option<[&str; 2]>, stress: bool) -> Output {
    // A collection verifies the whole heap, so only a program that runs alone can afford many.
    let stress = if stress { (20 * programs).to_string() } else { String::new() };
    let binary = std::env::var("SPOOR_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_spoor").into());
    let settings = [
        ("SPOOR_LISP_DIR", "none"),
        ("SPOOR_JIT_LOG", "1"),
        thresholds.map_or(("SPOOR_REFERENCE", "1"), |[traces, _]| ("SPOOR_JIT_THRESHOLD", traces)),
        ("SPOOR_BASELINE_THRESHOLD", thresholds.map_or("0", |[_, baseline]| baseline)),
        ("SPOOR_GC_STRESS", &stress),
    ];
    // A miscompiled loop may never end.
    let limited = format!("ulimit -t {}; exec \"$@\"", 3 + programs / 2);
    let mut command = Command::new("sh");
    command
        .args(["-c", &limited, "sh", &binary, "--batch", "--eval", "(setq has-hostile-hooks t)", "-l"])
        .arg(file)
        .envs(settings);
    command.output().expect("the shell starts")
}

/// The command for Emacs 30, if it is installed.
fn emacs() -> Option<Command> {
    let mut command = Command::new(std::env::var("SPOOR_TEST_EMACS").unwrap_or("emacs".into()));
    let version = Command::new(command.get_program()).arg("--version").output().ok()?;
    command.env("DBUS_SYSTEM_BUS_ADDRESS", "unix:path=/nonexistent");
    command.env("DBUS_SESSION_BUS_ADDRESS", "unix:path=/nonexistent");
    command.args(["-Q", "--batch", "-l"]);
    version.stdout.starts_with(b"GNU Emacs 30.").then_some(command)
}

fn printed(name: &str, output: &Output) -> Result<String, String> {
    if !output.status.success() {
        let errors = String::from_utf8_lossy(&output.stderr);
        let errors: Vec<&str> = errors.lines().filter(|line| !line.starts_with("jit: ")).take(20).collect();
        return Err(format!("{name} ends with {}:\n{}", output.status, errors.join("\n")));
    }
    // The sign of a NaN depends on the CPU, and on the order of operands.
    Ok(String::from_utf8_lossy(&output.stdout).replace("-0.0e+NaN", "0.0e+NaN"))
}

/// Returns how many traces each mode compiled, or for the mode without any, whether it made baseline code.
fn compare(programs: &[String]) -> Result<[usize; MODES.len()], String> {
    let file = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("random-{}.el", std::process::id()));
    std::fs::write(&file, format!(";; -*- lexical-binding: t -*-\n{}", programs.concat())).unwrap();
    let expected = printed("the reference mode", &spoor(&file, programs.len(), None, false))?;
    assert_eq!(expected.lines().count(), 2 * programs.len());
    let agrees = |name: &str, output: &Output, expected: &str| match printed(name, output)? {
        actual if actual == expected => Ok(()),
        actual => Err(format!("the reference mode prints\n{expected}but {name} prints\n{actual}")),
    };
    let mut traces = [0; MODES.len()];
    for (traces, (name, thresholds, stress)) in traces.iter_mut().zip(MODES) {
        let output = spoor(&file, programs.len(), Some(thresholds), stress);
        agrees(&format!("mode `{name}`"), &output, &expected)?;
        let log = String::from_utf8_lossy(&output.stderr);
        let has_baseline = log.contains("of baseline code") && !log.contains("jit: 0 functions");
        *traces = log.matches("jit: compiled").count() + usize::from(name == "baseline" && has_baseline);
    }
    if let Some(mut emacs) = emacs() {
        // Every second line is about hooks that can corrupt Emacs's own memory.
        let expected: String = expected.split_inclusive('\n').step_by(2).collect();
        agrees("Emacs", &emacs.arg(&file).output().expect("Emacs starts"), &expected)?;
    }
    std::fs::remove_file(file).unwrap();
    Ok(traces)
}

#[test]
fn every_mode_prints_what_the_reference_mode_does() {
    let seeds: Vec<u64> = search::seeds(2 * BATCH as u64).collect();
    let genes = |seed| search::genes(seed, MOST_STATEMENTS);
    for batch in seeds.chunks(BATCH) {
        let programs: Vec<String> = batch.iter().map(|&seed| generate::program(seed, &genes(seed))).collect();
        let failure = match compare(&programs) {
            Ok(traces) => {
                assert!(
                    batch.len() < BATCH || !traces[1..].contains(&0),
                    "a mode compiled nothing: {traces:?}"
                );
                continue;
            }
            Err(failure) => failure,
        };
        for &seed in batch {
            search::check_and_shrink(seed, genes(seed), |genes| {
                let program = [generate::program(seed, genes)];
                compare(&program).map(drop).map_err(|failure| format!("{}\n{failure}", program[0]))
            });
        }
        panic!(
            "the batch at SPOOR_TEST_SEED={} fails, though each program passes alone:\n{failure}",
            batch[0]
        );
    }
}
