//! `spoor-trace`, on small programs that each have one problem, at the line marked `<-- here`.

use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

const REPORTS: [&str; 5] = ["summary", "list", "exits", "aborts", "invalidations"];

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/inspector")
}

fn scratch(name: &str) -> String {
    format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"))
}

fn inspector(arguments: &[&str]) -> Command {
    let mut command = Command::new(concat!(env!("CARGO_BIN_EXE_spoor"), "-trace"));
    command.args(arguments).current_dir(folder()).env_clear().env("SPOOR_LISP_DIR", "none");
    command
}

fn run(arguments: &[&str]) -> Output {
    inspector(arguments).output().unwrap()
}

fn text(arguments: &[&str]) -> String {
    let result = run(arguments);
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    String::from_utf8(result.stdout).unwrap()
}

fn json(arguments: &[&str]) -> Value {
    serde_json::from_str(&text(&[arguments, &["--json"]].concat())).unwrap()
}

/// Records a program, checks that the summary puts its marked line first, and returns the log and that line.
fn diagnose(program: &str, problem: &str) -> (String, usize) {
    let (file, log) = (format!("{program}.el"), scratch(&format!("{program}.log")));
    text(&["record", "-o", &log, "--", &file]);
    let source = std::fs::read_to_string(folder().join(&file)).unwrap();
    let line = 1 + source.lines().position(|line| line.contains("<-- here")).unwrap();
    let summary = json(&["summary", &log]);
    let first = &summary["findings"][0];
    assert_eq!(
        (&first["file"], &first["line"], &first["problem"]),
        (&file.into(), &line.into(), &problem.into()),
        "{summary:#}"
    );
    (log, line)
}

#[test]
fn finds_a_type_that_keeps_changing() {
    let (log, line) = diagnose("changing-type", "changing_type");
    let worst = &json(&["exits", &log])[0];
    let mut types = [worst["expected"].as_str().unwrap(), worst["met"].as_str().unwrap()];
    types.sort_unstable();
    assert_eq!((types, &worst["line"]), (["fixnum", "float"], &line.into()));
    assert!(worst["failures"].as_u64().unwrap() > 1_000_000);
}

#[test]
fn finds_a_function_that_is_redefined_in_a_loop() {
    let (log, line) = diagnose("invalidation", "invalidation");
    let worst = &json(&["invalidations", &log])[0];
    assert_eq!((&worst["cause"], &worst["line"]), (&"`rule` was redefined".into(), &line.into()));
}

#[test]
fn finds_an_allocation_that_escapes() {
    let (log, _) = diagnose("allocation", "allocation");
    let id = json(&["summary", &log])["findings"][0]["trace"].to_string();
    let listing = text(&["show", &log, &id]);
    for part in
        ["(aset history", "= Cons", "recorded   ", "optimized  v", "new.cons", "machine    0000", "escape "]
    {
        assert!(listing.contains(part), "no `{part}` in {listing}");
    }
    assert_eq!(json(&["list", &log, "--function", "absent"]), Value::Array(Vec::new()));
    assert!(text(&["list", &log, "--function", "scale", "--file", "allocation.el"]).contains("loop"));
}

#[test]
fn finds_an_abort() {
    let (log, line) = diagnose("abort", "abort");
    let worst = &json(&["aborts", &log])[0];
    assert_eq!(
        (&worst["reason"], &worst["line"]),
        (&"this `defconst` form cannot be compiled".into(), &line.into())
    );
}

#[test]
fn finds_time_in_one_primitive_and_keeps_the_source_text_in_the_page() {
    let ((log, _), page) = (diagnose("primitive", "primitive"), scratch("primitive.html"));
    assert!(text(&["summary", &log]).contains("`memq`"));
    text(&["html", &log, "-o", &page]);
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("&lt;script&gt;") && page.contains("&lt;b&gt;weigh"));
    assert!(!page.contains("<script") && !page.contains("<b>weigh"));
}

#[test]
fn what_many_library_functions_do_is_one_finding_at_the_users_line() {
    let (log, _) = diagnose("library-callers", "primitive");
    let summary = json(&["summary", &log]);
    let findings = summary["findings"].as_array().unwrap();
    let found: Vec<_> =
        findings.iter().filter(|finding| finding["reason"].as_str().unwrap().contains("`memq`")).collect();
    assert_eq!((found.len(), &found[0]["function"]), (1, &"search".into()), "{summary:#}");
}

#[test]
fn writing_the_log_is_not_the_programs_time() {
    // The log holds the text of each file, and this one is costly to write but not to read.
    let (file, log) = (scratch("long.el"), scratch("long.log"));
    std::fs::write(&file, format!("(busy) (kill-emacs)\n;{}", "\u{1}".repeat(8 << 20))).unwrap();
    let busy = "(defun busy ()
                  (let ((now (float-time (get-internal-run-time))))
                    (while (< (float-time (get-internal-run-time)) (+ now 0.02)))
                    (princ (+ now 0.02))))";
    let used: f64 = text(&["record", "-o", &log, "--", "--eval", busy, "-l", &file]).parse().unwrap();
    let counted = json(&["summary", &log])["seconds"].as_f64().unwrap();
    assert!(counted > 0.0 && counted < 0.7 * used, "{counted} of {used}");
}

#[test]
fn recording_keeps_the_output_and_the_status() {
    let form = "(progn (princ 'out) (message \"err\") (kill-emacs 7))";
    let result = run(&["record", "-o", &scratch("status.log"), "--", "--batch", "--eval", form]);
    assert_eq!(
        (result.status.code(), &result.stdout[..], &result.stderr[..]),
        (Some(7), &b"out"[..], &b"\nerr\n"[..])
    );
    assert_eq!(json(&["summary", &scratch("status.log")])["complete"], true);
}

#[test]
fn a_log_of_version_one_opens() {
    let summary = json(&["summary", "version-1.log"]);
    assert_eq!((&summary["findings"][0]["line"], &summary["complete"]), (&8.into(), &true.into()));
    REPORTS.iter().for_each(|report| assert!(!text(&[report, "version-1.log"]).contains('\x1b')));
    assert!(text(&["show", "version-1.log", "1"]).contains("machine"));
    let coloured = inspector(&["summary", "version-1.log"]).env("CLICOLOR_FORCE", "1").output().unwrap();
    assert!(coloured.stdout.contains(&0x1b));
}

#[test]
fn a_log_that_was_cut_short_opens_as_far_as_it_goes() {
    let whole = std::fs::read(folder().join("version-1.log")).unwrap();
    for percent in [10, 50, 99] {
        std::fs::write(scratch("cut.log"), &whole[..whole.len() * percent / 100]).unwrap();
        REPORTS.iter().for_each(|report| drop(json(&[report, &scratch("cut.log")])));
        assert_eq!(json(&["summary", &scratch("cut.log")])["complete"], false);
    }
    assert!(json(&["summary", &scratch("cut.log")])["seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn what_is_no_log_is_refused_clearly() {
    let whole = std::fs::read_to_string(folder().join("version-1.log")).unwrap();
    std::fs::write(scratch("newer.log"), whole.replacen("\"version\":1", "\"version\":99", 1)).unwrap();
    std::fs::write(scratch("dangling.log"), whole.replacen("\"id\":1,", "\"id\":5,", 1)).unwrap();
    let cases: [(&[&str], &str); 5] = [
        (&["summary", "abort.el"], "not a trace log"),
        (&["summary", "absent.log"], "absent.log: No such file"),
        (&["summary", &scratch("newer.log")], "version 99"),
        (&["list", &scratch("dangling.log")], "refers to nothing"),
        (&["show", "version-1.log", "0"], "no trace 0"),
    ];
    for (arguments, message) in cases {
        let result = run(arguments);
        let errors = String::from_utf8_lossy(&result.stderr);
        assert!(result.status.code() == Some(1) && errors.contains(message), "{errors}");
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let result =
        inspector(&["list", "version-1.log"]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((result.status.code(), &result.stderr[..]), (Some(0), &b""[..]));
}
