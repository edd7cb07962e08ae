//! Modules, tree-sitter, and what of SQLite, libxml2 and the profiler takes more than one process to see.

use crate::{empty_folder, output, spoor, text_of};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

fn case(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/foreign").join(name)
}

/// Without the JIT, with it early, and with many collections.
fn check_case(folder: &Path, name: &str) {
    let expected = text_of(&fs::read(case(name).with_extension("out")).unwrap());
    for (threshold, stress) in [("-1", "0"), ("3", "0"), ("3", "20000")] {
        let mut command = spoor(folder);
        command.current_dir(folder).env("SPOOR_JIT_THRESHOLD", threshold).env("SPOOR_GC_STRESS", stress);
        assert_eq!(
            output(command.arg("-l").arg(case(name))),
            expected,
            "at threshold {threshold}, stress {stress}"
        );
    }
}

#[test]
#[ignore = "needs Emacs 30's Lisp library, and the grammars in SPOOR_TEST_GRAMMARS"]
fn trees_match_emacs() {
    check_case(&empty_folder("treesit"), "treesit.el");
}

#[test]
#[ignore = "needs Emacs 30's Lisp library, and its emacs-module.h"]
fn a_module_works_as_in_emacs() {
    let folder = empty_folder("module");
    let headers = Path::new(&std::env::var_os("SPOOR_LISP_DIR").unwrap()).join("../../../../include");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-o", "module.so", "-I"]).arg(headers).arg(case("module.c"));
    output(compiler.current_dir(&folder));
    check_case(&folder, "module.el");

    let run = |options: &[&str], form: &str| {
        let mut command = spoor(&folder);
        command.current_dir(&folder).env("SPOOR_JIT_LOG", "1").args(options);
        let result = command.args(["-l", "./module.so", "--eval", form]).output().unwrap();
        (result.status.success(), text_of(&result.stdout), text_of(&result.stderr))
    };
    let hot = "(let ((s 0)) (dotimes (i 99999) (setq s (m-twice i))) (princ s))";
    let (_, printed, log) = run(&[], hot);
    assert_eq!(printed, "199996");
    assert!(log.lines().any(|line| line.starts_with("jit: compiled") && line.ends_with("calls")), "{log}");

    let misuse = "(progn (m-keep_badly (list 1)) (condition-case e (m-recall_badly) (error (prin1 e))))";
    assert_eq!(run(&[], misuse).1, r#"(error "A module used a value that is not live")"#);
    let (succeeded, _, log) = run(&["--module-assertions"], misuse);
    assert!(!succeeded && log.contains("Emacs module assertion: Emacs value not found"), "{log}");
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn a_kill_in_a_transaction_keeps_what_was_committed() {
    let folder = empty_folder("sqlite");
    // The small cache makes the transaction write to the file before it ends.
    let writer = r#"(let ((db (sqlite-open "db")))
        (sqlite-execute-batch db "pragma cache_size = 1; create table t (v); insert into t values ('kept'); begin")
        (dotimes (i 500) (sqlite-execute db "insert into t values (?)" (list (make-string 1000 ?x))))
        (princ "ready\n") (flush-standard-output) (sleep-for 60))"#;
    let mut child = spoor(&folder).current_dir(&folder).args(["--eval", writer]).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "ready");
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(folder.join("db-journal").exists());
    let reader = r#"(prin1 (sqlite-select (sqlite-open "db") "select * from t, pragma_integrity_check"))"#;
    assert_eq!(output(spoor(&folder).current_dir(&folder).args(["--eval", reader])), r#"(("kept" "ok"))"#);
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn without_libxml2_a_call_says_what_to_install() {
    let folder = empty_folder("no-libxml");
    // The loader gives up at a file that is no library.
    ["libxml2.so.2", "libxml2.so.16"].iter().for_each(|name| fs::write(folder.join(name), "").unwrap());
    let form = "(prin1 (list (libxml-available-p) (condition-case e (libxml-parse-html-region) (error e))))";
    let found = output(spoor(&folder).env("LD_LIBRARY_PATH", &folder).args(["--eval", form]));
    assert!(found.starts_with("(nil (error ") && found.contains("install the libxml2 package"), "{found}");
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn the_profiler_sees_a_function_that_was_inlined_before_it_started() {
    // A stall of the machine is charged to one sample, so this counts the logs that have the call, not its share of them.
    // The first log is dropped: until the loop is compiled again, the interpreter shows the call anyway.
    let program = "(progn
        (defun mix (n) (dotimes (_ 3) (setq n (% (* n 31) 1000003))) (% (% (% (* n n) 999983) 99991) 9973))
        (defun rounds () (let ((n 1)) (dotimes (i 3000000) (setq n (mix (+ n i))))))
        (mapc #'byte-compile '(mix rounds))
        (rounds) (profiler-cpu-start 1000000) (rounds) (profiler-cpu-log)
        (let ((seen 0) (tries 0) stacks)
          (while (and (< seen 5) (< (setq tries (1+ tries)) 50))
            (rounds)
            (setq stacks nil)
            (maphash (lambda (stack _) (push (seq-take stack 2) stacks)) (profiler-cpu-log))
            (when (member [mix rounds] stacks) (setq seen (1+ seen))))
          (prin1 (or (= seen 5) stacks))))";
    let result = spoor(&empty_folder("profiler"))
        .env("SPOOR_JIT_LOG", "1")
        .args(["--eval", program])
        .output()
        .unwrap();
    assert_eq!(text_of(&result.stdout), "t");
    assert!(
        text_of(&result.stderr)
            .lines()
            .any(|line| line.starts_with("jit: compiled") && line.contains("rounds"))
    );
}
