//! Each instruction that stands for a primitive gives what the primitive gives, on the boundary values of every type.

use std::process::Command;

const PROGRAM: &str = include_str!("open_coded.el");

/// One line for each case, and the JIT's log.
fn run(setting: (&str, &str)) -> (String, String) {
    let operations: String =
        lisp_vm::open_coded_primitives().map(|(name, count)| format!("(check '{name} {count})\n")).collect();
    let file = tempfile::Builder::new().suffix(".el").tempfile().unwrap();
    std::fs::write(&file, format!("{PROGRAM}{operations}")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_spoor"));
    command.arg("-l").arg(file.path()).envs([("SPOOR_LISP_DIR", "none"), ("SPOOR_JIT_LOG", "1"), setting]);
    let result = command.output().unwrap();
    let log = String::from_utf8_lossy(&result.stderr).into_owned();
    assert!(result.status.success(), "{setting:?} ends with {}: {:?}", result.status, log.lines().last());
    // The sign of a NaN depends on the order of operands.
    (String::from_utf8_lossy(&result.stdout).replace("-0.0e+NaN", "0.0e+NaN"), log)
}

#[test]
fn the_interpreter_and_traces_agree_with_the_primitives() {
    let (expected, _) = run(("SPOOR_REFERENCE", "1"));
    assert!(expected.lines().count() > 100_000);
    for threshold in ["-1", "0"] {
        let (actual, log) = run(("SPOOR_JIT_THRESHOLD", threshold));
        assert_eq!(log.matches("jit: compiled").count() > 1000, threshold == "0");
        let differences: Vec<_> =
            expected.lines().zip(actual.lines()).filter(|(a, b)| a != b).take(20).collect();
        assert!(differences.is_empty() && expected.len() == actual.len(), "at {threshold}: {differences:#?}");
    }
}
