//! The runner, as a user starts it: options, files, streams and statuses.

use std::path::PathBuf;
use std::process::Command;

struct Outcome {
    status: i32,
    output: String,
    errors: String,
}

/// Runs spoor in a fresh folder that holds `files`.
fn run(test: &str, files: &[(&str, &[u8])], arguments: &[&str]) -> Outcome {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(test);
    for (name, contents) in files {
        let path = folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }
    std::fs::create_dir_all(&folder).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_spoor"));
    let result = command
        .args(arguments)
        .current_dir(folder)
        .envs([("SPOOR_LISP_DIR", "none"), ("LC_ALL", "C.UTF-8")])
        .output()
        .unwrap();
    Outcome {
        status: result.status.code().expect("spoor ends by itself"),
        output: String::from_utf8(result.stdout).unwrap(),
        errors: String::from_utf8(result.stderr).unwrap(),
    }
}

#[test]
fn a_script_gets_its_arguments() {
    let script = b"#!/usr/bin/env spoor\n;; -*- lexical-binding: t -*-\n(prin1 (list argv lexical-binding))";
    let outcome = run("script", &[("s.el", script)], &["s.el", "-Q", "two words"]);
    assert_eq!((outcome.status, &*outcome.output), (0, r#"(("-Q" "two words") t)"#));
}

#[test]
fn options_act_in_order() {
    let files: [(&str, &[u8]); 2] = [
        ("one/lib.el", b"(defun take-one () (princ (pop argv))) (princ 1) (provide 'lib)"),
        ("two/lib.el", b"(princ 2)"),
    ];
    let arguments = [
        "-L",
        "one",
        "-L",
        "two",
        "--eval=(require 'lib)",
        "-f",
        "take-one",
        "x",
        "-l",
        "two/lib.el",
        "--batch",
    ];
    let outcome = run("order", &files, &arguments);
    assert_eq!((outcome.status, &*outcome.output), (0, "1x2"));
}

#[test]
fn autoloads_load_their_file_once() {
    let lazy = b"(princ \"loaded \") (defun f () 1) (defmacro m () 2)";
    let form = "(progn (autoload 'f \"lazy\") (autoload 'm \"lazy\" nil nil t) (princ (list (m) (f))))";
    assert_eq!(run("autoload", &[("lazy.el", lazy)], &["-L", ".", "--eval", form]).output, "loaded (2 1)");
}

#[test]
fn files_are_read_as_they_were_saved() {
    let files: [&[u8]; 3] = [
        b"\xEF\xBB\xBF(princ \"\xC3\xA9\n\")",
        b"(princ\r\n \"\xC3\xA9\r\n\")\r\n",
        b"(princ \"\xE9\n\") ; no newline",
    ];
    for contents in files {
        assert_eq!(run("saved", &[("s.el", contents)], &["--script", "s.el"]).output, "é\n");
    }
}

#[test]
fn an_uncaught_error_names_its_callers() {
    let script =
        b"(defun inner (x) (car x)) (defun outer () (inner 1)) (unwind-protect (outer) (princ 'cleanup))";
    let outcome = run("uncaught", &[("s.el", script)], &["s.el"]);
    assert_eq!((outcome.status, &*outcome.output), (255, "cleanup"));
    for line in ["  inner(1)", "  outer()", "Wrong type argument: listp, 1"] {
        assert!(outcome.errors.lines().any(|other| other == line), "{line} in {}", outcome.errors);
    }
}

#[test]
fn bad_input_is_a_lisp_error() {
    let cases: [(&[&str], &str); 7] = [
        (&["absent.el"], "Cannot open load file"),
        (&["open.el"], "End of file during parsing"),
        (&["--eval"], "requires an argument"),
        (&["--no-such-option"], "Unknown option"),
        (&["--eval", "(require 'cl-lib)"], "Emacs's Lisp library"),
        (&["-L", ".", "-l", "cycle"], "Recursive"),
        (
            &["--eval", "(let ((max-lisp-eval-depth 9999999)) (defun f () (1+ (f))) (f))"],
            "Lisp nesting exceeds",
        ),
    ];
    for (arguments, message) in cases {
        let outcome = run("bad", &[("open.el", b"(princ 1"), ("cycle.el", b"(require 'cycle)")], arguments);
        assert_eq!(outcome.status, 255, "{arguments:?}");
        assert!(
            outcome.errors.lines().rfind(|line| !line.starts_with(' ')).unwrap().contains(message),
            "{arguments:?}: {}",
            outcome.errors
        );
    }
}

#[test]
fn kill_emacs_flushes_and_runs_its_hook() {
    let form = "(progn (add-hook 'kill-emacs-hook (lambda () (princ 2))) (princ 1) (kill-emacs 7))";
    let outcome = run("kill", &[], &["--eval", form, "--eval", "(princ 3)"]);
    assert_eq!((outcome.status, &*outcome.output), (7, "12"));
}

#[test]
fn help_and_version_succeed() {
    assert!(run("help", &[], &["--help"]).output.contains("Usage: spoor FILE"));
    assert_eq!(run("help", &[], &["--version"]).output, concat!("spoor ", env!("CARGO_PKG_VERSION"), "\n"));
}
