//! `SPOOR_COVERAGE` and `SPOOR_PROFILE`, under a command that starts several processes.

use crate::coverage::records;
use crate::profile::share;
use crate::{Folder, Lisp};
use std::process::{Command, Output};

const COVERAGE: (&str, &str) = ("SPOOR_COVERAGE", "out.info");

fn folder(name: &str) -> Folder {
    let folder =
        Folder::new(name, Lisp::Core).with_program("(defun one () (list 1))\n(defun two (x)\n  (if x 1))");
    std::fs::create_dir(folder.path.join("below")).unwrap();
    folder
}

/// Runs a script in which `run FORM` loads `main.el` and evaluates the form.
fn shell(folder: &Folder, setting: (&str, &str), script: &str) -> Output {
    let script = format!(r#"run() {{ "$SPOOR" -l "$MAIN" --eval "$1"; }}; {script}; exit"#);
    let mut command = Command::new("sh");
    command.args(["-c", &script]).current_dir(&folder.path).envs([setting, ("SPOOR_LISP_DIR", "none")]);
    command
        .env("SPOOR", env!("CARGO_BIN_EXE_spoor"))
        .env("MAIN", folder.path.join("main.el"))
        .output()
        .unwrap()
}

#[test]
fn parallel_processes_give_the_report_of_serial_ones_and_the_next_command_starts_anew() {
    let folder = folder("merged");
    let steps = ["run '(one)'", "run '(two nil)'", "(cd below && run '(two t)')"].repeat(8);
    let reports = ["; ", " & "].map(|separator| {
        let result = shell(&folder, COVERAGE, &format!("{}; wait", steps.join(separator)));
        assert_eq!(String::from_utf8_lossy(&result.stderr), "");
        folder.read("out.info")
    });
    assert_eq!(reports[0], reports[1]);
    assert_eq!(records(&folder, "FNDA:"), ["8,one", "16,two"]);
    assert_eq!(records(&folder, "BRDA:"), ["4,0,0,8", "4,0,1,8"]);
    // Two forms share the first line, and only one of them ran in every process.
    assert_eq!(records(&folder, "DA:"), ["2,24", "3,24", "4,16"]);
}

#[test]
fn children_are_measured_and_print_nothing() {
    let folder = folder("children");
    let child = r#"(call-process (getenv "SPOOR") nil t nil "-l" (getenv "MAIN") "--eval" "(one)")"#;
    let form = format!(r#"(let ((default-directory "/")) {child} {child} (princ (buffer-string)))"#);
    let mut command = folder.spoor(&["--eval", &form]);
    command.envs([
        COVERAGE,
        ("SPOOR_PROFILE", "out.svg"),
        ("SPOOR_JIT_LOG", "0"),
        ("SPOOR", env!("CARGO_BIN_EXE_spoor")),
    ]);
    let result = command.env("MAIN", folder.path.join("main.el")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&result.stdout), "");
    assert_eq!(String::from_utf8_lossy(&result.stderr).matches("spoor: profiled").count(), 1);
    assert_eq!(records(&folder, "FNDA:"), ["2,one", "0,two"]);
}

#[test]
fn a_killed_process_costs_only_its_own_counts() {
    let folder = folder("killed");
    let killed = r#"run '(progn (two t) (call-process "/bin/sh" nil nil nil "-c" "kill -9 $PPID"))'"#;
    // The second file is what a kill in the middle of writing leaves.
    let script = format!("run '(one)'; {killed}; echo SF: >.out.info.new; run '(one)'");
    shell(&folder, COVERAGE, &script);
    assert_eq!(records(&folder, "FNDA:"), ["2,one", "0,two"]);
    assert!(!folder.path.join(".out.info.new").exists());
}

#[test]
fn counts_are_dropped_with_the_report_or_the_text_that_they_belong_to() {
    for change in ["rm out.info", "echo >>main.el", "echo damaged >.out.info.totals"] {
        let folder = folder("dropped");
        shell(&folder, COVERAGE, &format!("run '(one)'; {change}; run '(two t)'"));
        assert_eq!(records(&folder, "FNDA:"), ["0,one", "1,two"], "{change}");
    }
}

#[test]
fn a_step_that_loads_nothing_does_not_complain() {
    let result = shell(&folder("quiet"), COVERAGE, r#""$SPOOR" --eval '(princ 1)'"#);
    assert_eq!((&result.stdout[..], &result.stderr[..]), (&b"1"[..], &b""[..]));
}

#[test]
fn profiles_are_merged() {
    let folder = folder("profiles");
    let busy = |name| {
        let end = "(while (< (float-time (get-internal-run-time)) 0.2))";
        format!("run '(progn (defun {name} () {end}) ({name}))'")
    };
    shell(&folder, ("SPOOR_PROFILE", "out.svg"), &busy("earlier"));
    let result =
        shell(&folder, ("SPOOR_PROFILE", "out.svg"), &format!("{} & {}; wait", busy("left"), busy("right")));
    let graph = folder.read("out.svg");
    let [earlier, left, right] = ["earlier", "left", "right"].map(|name| share(&graph, name));
    assert!(earlier == 0.0 && left > 20.0 && right > 20.0, "{earlier} {left} {right}");
    assert!(result.stderr.is_empty() && graph.contains("Hottest functions"));
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn workers_add_only_their_own_part() {
    let folder = Folder::new("workers", Lisp::Library).with_program(
        "(defun busy (seconds)
  (let ((end (+ (float-time (get-internal-run-time)) seconds)))
    (while (< (float-time (get-internal-run-time)) end))))
(defun before () (busy 0.2)) (before)
(defun within () (busy 0.1))
(ert-deftest a () (within)) (ert-deftest b () (within)) (ert-deftest c () (within)) (ert-deftest d () (within))",
    );
    let tools = ["--jobs=2", "--coverage=out.info", "--profile=out.svg"];
    let outcome = folder.run(
        &[&tools[..], &["-l", "ert", "-l", "main.el", "-f", "ert-run-tests-batch-and-exit"]].concat(),
        "1000",
    );
    assert_eq!((outcome.status, outcome.errors.matches("spoor: ").count()), (0, 1), "{}", outcome.errors);
    assert_eq!(records(&folder, "FNDA:"), ["5,busy", "1,before", "4,within"]);
    let [before, within] = ["before", "within"].map(|name| share(&folder.read("out.svg"), name));
    // Counted again by each worker, the time before the tests would be the larger.
    assert!(before > 0.0 && within > before, "{before} {within}");
}
