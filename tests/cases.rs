//! Programs with the output that Emacs 30 gives, on the embedded core, in every mode of the JIT and the collector.

use std::path::{Path, PathBuf};
use std::process::Command;

/// The totals that end the JIT's log.
#[derive(Debug)]
struct Totals {
    traces: u64,
    entries: u64,
    exits: u64,
}

fn programs(folder: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let mut programs: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    programs.retain(|path| path.extension().is_some_and(|extension| extension == "el"));
    assert!(!programs.is_empty(), "no programs in {folder}");
    programs.sort();
    programs
}

/// Checks the output of a program, and returns the JIT's log.
fn run(program: &Path, settings: &[(&str, &str)]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_spoor"));
    command
        .args(["-Q", "--batch", "-l"])
        .arg(program.file_name().unwrap())
        .current_dir(program.parent().unwrap());
    command
        .env_clear()
        .envs([("SPOOR_LISP_DIR", "none"), ("SPOOR_JIT_LOG", "1"), ("LC_ALL", "C.UTF-8")])
        .envs(settings.iter().copied());
    let result = command.output().unwrap();
    let (log, name) = (String::from_utf8_lossy(&result.stderr).into_owned(), program.display());
    let errors: Vec<&str> = log.lines().filter(|line| !line.starts_with("jit: ")).collect();
    assert!(result.status.success(), "{name} ended with {}: {errors:#?}", result.status);
    let expected = std::fs::read(program.with_extension("out")).unwrap();
    assert_eq!(String::from_utf8_lossy(&result.stdout), String::from_utf8_lossy(&expected), "{name}");
    assert!(result.stdout == expected, "{name} differs in bytes that are not text");
    log
}

fn totals(log: &str) -> Totals {
    let words: Vec<&str> = log.lines().last().unwrap().split([' ', ',']).collect();
    let number_before =
        |unit: &str| words[words.iter().position(|&word| word == unit).unwrap() - 1].parse().unwrap();
    Totals {
        traces: number_before("traces"),
        entries: number_before("entries"),
        exits: number_before("exits"),
    }
}

fn all_cases_compile_and_match(settings: &[(&str, &str)]) {
    programs("tests/cases/core").iter().for_each(|program| drop(run(program, settings)));
    for program in programs("tests/cases/jit") {
        let totals = totals(&run(&program, settings));
        assert!(
            totals.traces > 0 && totals.entries > 0,
            "{} ran no machine code: {totals:?}",
            program.display()
        );
    }
}

#[test]
fn with_the_jit_off() {
    for program in [programs("tests/cases/core"), programs("tests/cases/jit")].concat() {
        assert_eq!(totals(&run(&program, &[("SPOOR_JIT_THRESHOLD", "-1")])).traces, 0);
    }
}

#[test]
fn in_the_reference_mode() {
    for program in [programs("tests/cases/core"), programs("tests/cases/jit")].concat() {
        assert_eq!(totals(&run(&program, &[("SPOOR_REFERENCE", "1")])).traces, 0);
    }
}

#[test]
fn by_default() {
    all_cases_compile_and_match(&[]);
}

#[test]
fn as_baseline_code_alone() {
    all_cases_match_as_baseline_code("0");
}

#[test]
fn as_baseline_code_that_leaves_out_what_has_not_run() {
    all_cases_match_as_baseline_code("1");
}

fn all_cases_match_as_baseline_code(threshold: &str) {
    let settings = [("SPOOR_BASELINE_THRESHOLD", threshold), ("SPOOR_JIT_THRESHOLD", "2000000000")];
    programs("tests/cases/core").iter().for_each(|program| drop(run(program, &settings)));
    for program in programs("tests/cases/jit") {
        let log = run(&program, &settings);
        assert!(
            totals(&log).traces == 0 && !log.contains("jit: 0 functions"),
            "{}: {log}",
            program.display()
        );
    }
}

#[test]
fn without_baseline_code() {
    all_cases_compile_and_match(&[("SPOOR_BASELINE_THRESHOLD", "-1")]);
}

#[test]
fn recording_everything_at_once() {
    all_cases_compile_and_match(&[("SPOOR_JIT_THRESHOLD", "0")]);
}

#[test]
fn recording_early() {
    all_cases_compile_and_match(&[("SPOOR_JIT_THRESHOLD", "3")]);
}

#[test]
fn collecting_often() {
    all_cases_compile_and_match(&[("SPOOR_JIT_THRESHOLD", "3"), ("SPOOR_GC_STRESS", "1000")]);
}

#[test]
fn with_no_optimizer() {
    let passes = "fold,cse,guards,ranges,small,division,heap,escape,peel,hoist,dead";
    all_cases_compile_and_match(&[("SPOOR_JIT_THRESHOLD", "3"), ("SPOOR_JIT_DISABLE", passes)]);
}

#[test]
fn with_an_arena_that_keeps_filling() {
    let settings = [("SPOOR_JIT_THRESHOLD", "0"), ("SPOOR_JIT_ARENA_KB", "16")];
    let logs: Vec<String> =
        programs("tests/cases/jit").iter().map(|program| run(program, &settings)).collect();
    assert!(logs.iter().any(|log| log.contains("the code arena is full")));
}

/// The optimized IR of each loop that a kernel compiles in `function`, from its `loop` line to its `repeat`.
fn loops_in(kernel: &str, function: &str) -> Vec<String> {
    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("benches/kernels/{kernel}.el"));
    let log = run(&program, &[("SPOOR_JIT_LOG", "2")]);
    let traces = log.split("jit: compiled ").filter(|trace| trace.contains(&format!(" in {function}: ")));
    let loops: Vec<String> =
        traces.filter_map(|trace| Some(trace.split_once("\nloop\n")?.1.to_string())).collect();
    assert!(!loops.is_empty(), "{kernel} compiled no loop in {function}");
    loops
}

fn assert_no_allocation(loops: &[String]) {
    for body in loops {
        assert!(body.contains("float_mul"), "{body}");
        assert!(!body.contains("new.") && !body.contains("call"), "{body}");
    }
}

#[test]
fn the_inner_loop_of_mandelbrot_allocates_nothing() {
    assert_no_allocation(&loops_in("mandelbrot", "mandelbrot-escape-time"));
}

#[test]
fn the_inner_loop_of_spectral_norm_allocates_nothing() {
    assert_no_allocation(&loops_in("spectral-norm", "spectral-norm-apply"));
}

#[test]
fn temporaries_loses_its_temporaries() {
    let loops = loops_in("temporaries", "while");
    assert_no_allocation(&loops);
    assert!(loops.iter().all(|body| body.contains("virtual.cons")));
}

/// The first half of the run fills the unit with paths that the second half never takes.
#[test]
fn a_full_unit_that_keeps_leaving_is_retired() {
    let program = "(let ((clauses nil))
        (dotimes (i 2200) (push `((eq key ,i) (setq sum (+ sum ,i))) clauses))
        (eval `(let ((sum 0))
                 (dotimes (round 160000)
                   (let ((key (if (< round 42000) (/ round 20) 2199))) (cond ,@(nreverse clauses))))
                 (princ sum))
              t))";
    let result = Command::new(env!("CARGO_BIN_EXE_spoor"))
        .args(["--eval", program])
        .envs([("SPOOR_LISP_DIR", "none"), ("SPOOR_JIT_LOG", "1"), ("SPOOR_JIT_THRESHOLD", "3")])
        .output()
        .unwrap();
    let sum: u64 = 20 * (0..2100).sum::<u64>() + 118_000 * 2199;
    assert_eq!(String::from_utf8_lossy(&result.stdout), sum.to_string());
    let log = String::from_utf8_lossy(&result.stderr);
    let (_, afterwards) = log.split_once("keeps leaving for the interpreter").expect("a unit is retired");
    assert!((1..10).contains(&afterwards.matches("jit: compiled").count()), "{afterwards}");
}

#[test]
fn a_loop_with_too_many_paths_runs_mostly_outside_its_unit() {
    let totals = totals(&run(&programs("tests/cases/sprawl")[0], &[]));
    assert!(totals.traces > 0 && totals.exits < 25_000, "{totals:?}");
}

#[test]
fn a_loop_that_a_spread_program_settles_into_soon_gets_a_trace() {
    let program = "(progn (dotimes (i 100)
                            (let ((warm (eval `(lambda (n) (+ n ,i)) t))) (mapc warm (make-list 500 1))))
                          (defun settled (count) (let ((sum 0)) (dotimes (i count) (setq sum (+ sum i))) sum))
                          (princ (settled 25000)))";
    let result = Command::new(env!("CARGO_BIN_EXE_spoor"))
        .args(["--eval", program])
        .envs([("SPOOR_LISP_DIR", "none"), ("SPOOR_JIT_LOG", "1")])
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&result.stdout), (0..25000u64).sum::<u64>().to_string());
    let log = String::from_utf8_lossy(&result.stderr);
    assert!(
        log.lines().any(|line| line.starts_with("jit: compiled") && line.contains("loop at while")),
        "{log}"
    );
}

/// How many functions get baseline code, if 50 are called so often, then `between` runs, and then another gets hot.
fn baselines_after(calls: u32, between: &str) -> u32 {
    let program = format!(
        "(progn (defun warm (i calls) (mapcar (eval `(lambda (n) (+ n ,i)) t) (make-list calls 1)))
                (warm -1 600)
                (dotimes (i 50) (warm i {calls}))
                {between}
                (princ (apply '+ (warm 50 600))))"
    );
    let result = Command::new(env!("CARGO_BIN_EXE_spoor"))
        .args(["--eval", &program])
        .envs([("SPOOR_LISP_DIR", "none"), ("SPOOR_JIT_LOG", "1"), ("SPOOR_JIT_THRESHOLD", "2000000000")])
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&result.stdout), "30600");
    let log = String::from_utf8_lossy(&result.stderr);
    log.split(" functions in ").next().and_then(|start| start.rsplit(' ').next()?.parse().ok()).unwrap()
}

#[test]
fn functions_that_are_nearly_warm_are_compiled_with_the_next_unless_they_die() {
    assert!(baselines_after(60, "") < 10);
    assert!(baselines_after(200, "") > 50);
    assert!(baselines_after(200, "(garbage-collect)") < 10);
    assert!(baselines_after(200, "(make-list 100000 0) (make-list 100000 0)") > 50);
}
