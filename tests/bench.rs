//! `spoor-bench`, away from the checkout and with no rival installed.

use serde_json::Value;
use std::path::PathBuf;
use std::process::{Command, Output};

fn bench(test: &str, files: &[(&str, &str)], arguments: &[&str]) -> (Output, PathBuf) {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(test);
    std::fs::create_dir_all(&folder).unwrap();
    files.iter().for_each(|(name, contents)| std::fs::write(folder.join(name), contents).unwrap());
    let mut command = Command::new(concat!(env!("CARGO_BIN_EXE_spoor"), "-bench"));
    command
        .args(arguments)
        .current_dir(&folder)
        .env_clear()
        .envs([("PATH", "/nonexistent"), ("SPOOR_LISP_DIR", "none")]);
    (command.output().unwrap(), folder)
}

#[test]
fn a_built_in_program_is_timed_charted_and_compared_with_a_saved_run() {
    let (result, folder) =
        bench("built-in", &[], &["mandelbrot", "--runs", "1", "--json", "--chart", "chart.svg"]);
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    let results: Value = serde_json::from_slice(&result.stdout).unwrap();
    assert_eq!(results["contestants"], serde_json::json!(["spoor", "interpreter"]));
    assert_eq!(results["absent"].as_array().unwrap().len(), 5);
    assert!(results["programs"][0]["timings"]["spoor"]["peak_bytes"].as_u64().unwrap() > 1 << 20);
    assert!(std::fs::read_to_string(folder.join("chart.svg")).unwrap().contains(">mandelbrot<"));

    let saved = [("saved.json", str::from_utf8(&result.stdout).unwrap())];
    let (result, _) = bench(
        "built-in",
        &saved,
        &["mandelbrot", "--runs", "1", "--against", "luajit", "--compare", "saved.json"],
    );
    let text = String::from_utf8(result.stdout).unwrap();
    assert!(
        text.contains("saved |") && text.contains("Absent: luajit: `luajit` is not installed."),
        "{text}"
    );
}

#[test]
fn each_pass_gets_a_column() {
    let (result, _) = bench("passes", &[("one.el", "(princ 1)")], &["one.el", "--passes", "--runs", "1"]);
    let text = String::from_utf8(result.stdout).unwrap();
    assert!(result.status.success() && text.contains("no escape |") && text.contains("| one "), "{text}");
}

#[test]
fn a_wrong_output_or_a_missing_file_fails() {
    let (result, _) =
        bench("wrong", &[("one.el", "(princ 1)"), ("one.out", "2")], &["one.el", "--runs", "1"]);
    assert_eq!(result.status.code(), Some(1));
    assert!(
        String::from_utf8(result.stdout).unwrap().contains("Failed: one on spoor printed the wrong output")
    );
    let (result, _) = bench("wrong", &[], &["absent.el"]);
    assert!(
        result.status.code() == Some(1)
            && String::from_utf8_lossy(&result.stderr).contains("absent.el: No such file")
    );
}

#[test]
fn the_suite_of_primitives_says_that_it_needs_emacs() {
    let (result, _) = bench("primitives", &[], &["--suite", "primitives"]);
    assert!(!result.status.success());
    assert!(String::from_utf8_lossy(&result.stderr).contains("needs `emacs` on PATH"));
}
