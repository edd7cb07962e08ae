//! What an uncaught error says of where it happened.

use crate::{Folder, HEADER, Lisp, MODES, Outcome, on_both};

on_both!(
    one_error_has_one_place_however_hot,
    each_kind_of_error_has_its_place_cold_and_hot,
    a_form_that_a_macro_made_is_at_the_use,
    a_syntax_error_has_a_place,
    columns_are_those_of_the_file_as_saved,
    a_file_that_is_gone_is_still_named,
    a_compiled_top_level_form_is_shown_decompiled,
    compiled_code_is_shown_decompiled,
    an_error_in_a_dependency_lists_the_users_calls,
);

/// The three lines that end standard error.
fn excerpt(outcome: &Outcome) -> Vec<&str> {
    assert_eq!(outcome.status, 255, "{}", outcome.errors);
    let lines: Vec<&str> = outcome.errors.lines().collect();
    lines[lines.len().saturating_sub(3)..].to_vec()
}

/// `FILE:LINE:COLUMN`, and the text that is underlined.
fn place(outcome: &Outcome) -> (&str, String) {
    let [heading, line, marks] = excerpt(outcome)[..] else { panic!("{}", outcome.errors) };
    let (place, _) = heading.split_once(": error: ").unwrap_or_else(|| panic!("{}", outcome.errors));
    (place, underlined(line, marks))
}

fn underlined(line: &str, marks: &str) -> String {
    line.chars()
        .zip(marks.chars())
        .filter(|(_, mark)| matches!(mark, '^' | '~'))
        .map(|(char, _)| char)
        .collect()
}

fn one_error_has_one_place_however_hot(lisp: Lisp) {
    let folder = Folder::new("one-place", lisp).with_program(
        "(defun pair (a b)\n  (when a (+ (car a) (car b))))\n\
         (defun drive (n last)\n  (dotimes (i (1+ n)) (pair '(1) (if (= i n) last '(2)))))\n\
         (princ 'before)\n(drive (string-to-number (pop argv)) 7)\n",
    );
    let expected = [
        "main.el:3:22: error: Wrong type argument: listp, 7",
        "    3 |   (when a (+ (car a) (car b))))",
        "      |                      ^~~~~~~",
    ];
    for threshold in MODES {
        for calls in ["0", "10", "20000"] {
            let outcome = folder.run(&["main.el", calls], threshold);
            assert_eq!((excerpt(&outcome), &*outcome.output), (expected.to_vec(), "before"));
            assert!(
                outcome.errors.contains("\nWrong type argument: listp, 7\nmain.el:"),
                "{}",
                outcome.errors
            );
            if calls == "20000" {
                outcome.assert_compiled("while", threshold);
            }
        }
    }
}

/// Defines `f` as `body`, calls it with a good `x` some number of times, and then with `bad`.
fn assert_place(folder: Folder, definitions: &str, bad: &str, expected: (&str, &str)) {
    let folder = folder.with_program(&format!(
        "{definitions}\n(let ((n (string-to-number (pop argv))))\n (dotimes (i (1+ n)) (f (if (= i n) {bad} nil))))"
    ));
    for (calls, threshold) in [("0", "-1"), ("10", "-1"), ("200", "3")] {
        let outcome = folder.run(&["main.el", calls], threshold);
        assert_eq!(place(&outcome), (expected.0, expected.1.to_string()), "{calls} calls of {definitions}");
        outcome.assert_compiled("while", threshold);
    }
}

fn each_kind_of_error_has_its_place_cold_and_hot(lisp: Lisp) {
    let cases = [
        ("(defun f (x) (when x (list 1\n  unbound)))", "main.el:3:3", "unbound"),
        ("(defun f (x) (when x (list (missing x))))", "main.el:2:28", "(missing x)"),
        ("(defun g (a) a) (defun f (x) (if x (g 1 2) (g 1)))", "main.el:2:36", "(g 1 2)"),
        ("(defun f (x) (and x (error \"No %s\" x)))", "main.el:2:21", "(error \"No %s\" x)"),
        ("(defun f (x) (mapcar (lambda (y) (unless y (cdr x))) '(t nil)))", "main.el:2:44", "(cdr x)"),
        (
            "(defun f (x) (let ((g (lambda () (funcall #'length (when t x))))) (funcall g)))",
            "main.el:2:34",
            "(funcall #'length (when t x))",
        ),
        ("(defun f (x) `(1 ,@x 2))", "main.el:2:14", "`(1 ,@x 2)"),
        ("(defun f (x) (when x (throw 'out\n x)))", "main.el:2:22", "(throw 'out"),
    ];
    for (definitions, place, text) in cases {
        assert_place(Folder::new("kinds", lisp), definitions, "7", (place, text));
    }
}

fn a_form_that_a_macro_made_is_at_the_use(lisp: Lisp) {
    let cases = [
        ("(defmacro m (v) `(list (car ,v)))\n(defun f (x) (list (m nil) (m x)))", "main.el:3:28", "(m x)"),
        ("(defmacro m () '(car x))\n(defun g (x) (m))\n(defun f (x) (list (m)))", "main.el:4:20", "(m)"),
        (
            "(defmacro m (&rest body) `(let ((y 1)) ,@body))\n(defun f (x) (m (car (m x))))",
            "main.el:3:17",
            "(car (m x))",
        ),
        ("(defun f (x) (list (late x)))\n(defmacro late (v) `(progn (car ,v)))", "main.el:2:20", "(late x)"),
        (
            "(defmacro define (name) `(progn (defun ,name (x) (car x)) nil))\n(define f)",
            "main.el:3:1",
            "(define f)",
        ),
    ];
    for (definitions, place, text) in cases {
        assert_place(Folder::new("macros", lisp), definitions, "7", (place, text));
    }
}

fn a_syntax_error_has_a_place(lisp: Lisp) {
    let cases = [
        ("(princ 1)\n;; (\n (defun f (x)\n  (car x)\n\n(defun g ())\n", "main.el:4:2", "("),
        ("(princ \"open)\n(princ 2)\n", "main.el:2:1", "("),
        ("(princ 1)\n(list 2))\n", "main.el:3:9", ")"),
        ("(princ 1)\n  unbound", "main.el:3:3", "unbound"),
        ("(defmacro m () (error \"No\"))\n(defun f () (m))", "main.el:3:1", "(defun f () (m))"),
    ];
    for (source, at, text) in cases {
        let folder = Folder::new("syntax", lisp).with_program(source);
        folder.write("outer.el", format!("{HEADER}(load (expand-file-name \"main.el\") nil t)"));
        let mut outcome = folder.run(&["outer.el"], "1000");
        outcome.errors.truncate(outcome.errors.find("outer.el:2:1: note: called from here").unwrap());
        assert_eq!(place(&outcome), (at, text.to_string()), "{source}");
    }
}

fn columns_are_those_of_the_file_as_saved(lisp: Lisp) {
    let long = format!("(list {} (car 1) {})", "1 ".repeat(500), "2 ".repeat(500));
    let cases: [(&[u8], &str, &str, usize); 7] = [
        (b"(list\r\n \"a\" (car 1))\r\n", "2:6", " \"a\" (car 1))", 5),
        (b"\xEF\xBB\xBF(list \"\xC3\xA9\" (car 1))\n", "1:11", "(list \"\u{E9}\" (car 1))", 10),
        (b"(list \"\xE9\" (car 1))", "1:11", "(list \"\u{E9}\" (car 1))", 10),
        (b"(list\t1\t(car 1))", "1:17", "(list   1       (car 1))", 16),
        ("(list \"日本\" (car 1))".as_bytes(), "1:14", "(list \"日本\" (car 1))", 13),
        (b"#!/bin/spoor\n(list \"\x07\" (car 1))", "2:11", "(list \"\u{FFFD}\" (car 1))", 10),
        (long.as_bytes(), "1:1008", &long[927..1087], 80),
    ];
    let folder = Folder::new("saved", lisp);
    for (contents, at, line, indent) in cases {
        folder.write("main.el", contents);
        let expected = [
            format!("main.el:{at}: error: Wrong type argument: listp, 1"),
            format!("    {} | {line}", &at[..1]),
            format!("      | {}^~~~~~~", " ".repeat(indent)),
        ];
        assert_eq!(excerpt(&folder.run(&["main.el"], "1000")), expected);
    }
}

fn a_file_that_is_gone_is_still_named(lisp: Lisp) {
    let folder =
        Folder::new("gone", lisp).with_program("(delete-file-internal load-file-name)\n(list (car 1))");
    let outcome = folder.run(&["main.el"], "1000");
    assert_eq!(excerpt(&outcome)[2], "main.el:3:7: error: Wrong type argument: listp, 1");
}

fn a_compiled_top_level_form_is_shown_decompiled(lisp: Lisp) {
    let straight = r#"(byte-code "\300\301!\210\302\301!\207" [ignore 1 string-to-char] 2)"#;
    let branching = r#"(byte-code "\301\203\4\0\302\301!\207" [ignore 1 string-to-char] 2)"#;
    for form in [straight, branching] {
        let folder =
            Folder::new("top-level", lisp).with_program("(load (expand-file-name \"top.elc\") nil t t)\n");
        let header = ";ELC\x1e\0\0\0\n;;; Compiled\n;;; in Emacs version 30.1\n";
        folder.write("top.elc", format!("{header}{form}\n").as_bytes());
        let errors = folder.run(&["main.el"], "1000").errors;
        let expected = "top.elc: error: Wrong type argument: stringp, 1, in a lambda at byte 6";
        assert!(errors.contains(expected) && errors.contains("^~~~~~~~~~~~~~~~~~"), "{errors}");
    }
}

fn compiled_code_is_shown_decompiled(lisp: Lisp) {
    let folder = Folder::new("compiled", lisp).with_program(
        "(load (expand-file-name \"forms.elc\") nil t t)\n\
         (dotimes (_ (string-to-number (pop argv))) (forms-second '(1 2)))\n(forms-second '(1 . 2))\n",
    );
    folder.write("forms.elc", include_bytes!("../decompile/forms.elc"));
    let expected = "
forms.elc: error: Wrong type argument: listp, 2, in `forms-second' at byte 4
      | (defun forms-second (pair)
      |   (+ (car pair) (car (cdr pair))))
      |                 ^~~~~~~~~~~~~~~~
main.el:4:1: note: called from here
";
    for threshold in MODES {
        for calls in ["0", "20000"] {
            let outcome = folder.run(&["main.el", calls], threshold);
            assert!(outcome.errors.contains(expected), "{}", outcome.errors);
        }
    }
    let failures = [
        ("(forms-sum 5)", "(pop list)"),
        ("(forms-guard 5)", "(funcall thunk)"),
        ("(forms-peek)", "(symbol-value 'forms-declared)"),
        ("(funcall (forms-counter 'x))", "(+ (car-safe v1) 'x)"),
        ("(forms-find 1 '(2))", "(car v3)"),
        ("(progn (kill-buffer \"forms\") (forms-edit \"a\"))", "(narrow-to-region 2 4)"),
    ];
    for (call, form) in failures {
        let outcome = folder.run(&["-l", "./forms.elc", "--eval", call], "1000");
        let lines: Vec<&str> = outcome.errors.lines().collect();
        let pair = lines
            .windows(2)
            .find(|pair| pair[1].contains(" ^"))
            .unwrap_or_else(|| panic!("{}", outcome.errors));
        assert_eq!(underlined(pair[0], pair[1]), form, "{}", outcome.errors);
    }
}

/// The lines in the GNU form.
fn annotations(outcome: &Outcome) -> Vec<&str> {
    outcome.errors.lines().filter(|line| line.contains(": error: ") || line.contains(": note: ")).collect()
}

/// An installed package of two files, whose `dep` takes the `car` of its argument.
fn with_dependency(folder: Folder) -> Folder {
    std::fs::create_dir(folder.path.join("dep-1.0")).unwrap();
    folder.write("dep-1.0/dep-pkg.el", "");
    folder.write(
        "dep-1.0/dep.el",
        format!("{HEADER}(require 'dep-core) (defun dep (x) (dep-core x)) (provide 'dep)"),
    );
    folder.write("dep-1.0/dep-core.el", format!("{HEADER}(defun dep-core (x) (car x)) (provide 'dep-core)"));
    folder
}

fn an_error_in_a_dependency_lists_the_users_calls(lisp: Lisp) {
    let folder = with_dependency(Folder::new("dependency", lisp)).with_program(
        "(require 'dep)\n(defun own (x depth) (if (> depth 0) (own x (1- depth)) (list (dep x))))\n\
         (let ((n (string-to-number (pop argv))))\n (dotimes (i (1+ n)) (own (and (= i n) 7) 3)))",
    );
    let expected = [
        "dep-1.0/dep-core.el:2:21: error: Wrong type argument: listp, 7",
        "main.el:3:63: note: called from here",
        "main.el:3:38: note: called from here",
        "main.el:5:22: note: called from here",
    ];
    for (calls, threshold) in [("0", "-1"), ("10", "-1"), ("200", "3")] {
        let outcome = folder.run(&["-L", "dep-1.0", "-l", "main.el", calls], threshold);
        assert_eq!(annotations(&outcome), expected, "{calls} calls");
        outcome.assert_compiled("while", threshold);
    }
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn a_failing_test_has_its_place() {
    let folder = with_dependency(Folder::new("ert", Lisp::Library)).with_program(
        "(require 'ert) (require 'dep)\n\
         (ert-deftest a () (let ((x 1)) (should (= x 1))\n\t(setq x 2) (should (= x 1))))\n\
         (ert-deftest b () (cl-letf (((symbol-function 'format) #'ignore)) (dep 7)))\n\
         (ert-deftest c () (should-error 1))\n\
         (ert-deftest known () :expected-result :failed (should nil))\n\
         (ert-deftest skipped () (skip-unless nil))\n",
    );
    let run =
        |arguments: &[&str]| folder.run(&[&["-Q", "--batch", "-L", "dep-1.0"], arguments].concat(), "1000");
    let test = |file, jobs| run(&[jobs, "-l", file, "-f", "ert-run-tests-batch-and-exit"]);
    let (first, last) = (
        "main.el:4:20: error: Test a failed: (should (= x 1))",
        "main.el:6:19: error: Test c failed: (should-error 1)",
    );
    let error = "dep-1.0/dep-core.el:2:21: error: Test b failed: Wrong type argument: listp, 7";
    for jobs in ["-Q", "--jobs=2"] {
        let outcome = test("main.el", jobs);
        assert_eq!(annotations(&outcome), [first, error, "main.el:5:67: note: called from here", last]);
        assert!(!outcome.errors.contains("internal--"), "{}", outcome.errors);
        folder.write("main.log", outcome.errors);
        let summary = run(&["-l", "ert", "-f", "ert-summarize-tests-batch-and-exit", "main.log"]);
        assert!(summary.errors.contains("Ran 5 tests, 1 results as expected, 3 unexpected, 1 skipped"));
    }
    assert_eq!(
        run(&["-l", "ert", "--eval", "(prin1 (list (car features) gensym-counter))"]).output,
        "(ert 0)"
    );
    run(&["-f", "batch-byte-compile", "main.el", "dep-1.0/dep-core.el"]);
    let compiled = test("main.elc", "-Q");
    let lines: Vec<&str> =
        annotations(&compiled).into_iter().filter(|line| !line.starts_with("main.elc")).collect();
    let error = "main.el:5:1: error: Test b failed: Wrong type argument: listp, 7";
    assert_eq!(lines, [first, error, "dep-1.0/dep-core.elc: note: signalled in `dep-core' at byte 0", last]);
}
