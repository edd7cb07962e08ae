//! `--coverage`.

use crate::signals::Running;
use crate::{Folder, Lisp, MODES, on_both};
use nix::sys::signal::Signal;

on_both!(each_line_has_its_count_however_hot, it_is_written_however_the_run_ends);

const ARGUMENTS: [&str; 2] = ["--coverage=out.info", "main.el"];

/// The counts by line, of the only file in the report.
fn counts(folder: &Folder) -> Vec<(usize, u64)> {
    let report = folder.read("out.info");
    let files: Vec<&str> = report.lines().filter_map(|line| line.strip_prefix("SF:")).collect();
    assert_eq!(files, [folder.path.join("main.el").to_str().unwrap()]);
    let fields = report.lines().filter_map(|line| line.strip_prefix("DA:")?.split_once(','));
    fields.map(|(line, count)| (line.parse().unwrap(), count.parse().unwrap())).collect()
}

/// Each line that is code ends in a comment with its count.
const PROGRAM: &str = r#"(defmacro twice (form)          ; 1
  `(progn ,form                 ; 2
          ,form))
(defun sign (x)                 ; 1
  "Says which side of zero X is on.
(This is no code.)"
  (cond ((< x 0)                ; 6000
         'negative)             ; 0
        ((= (% x 3) 0)          ; 6000
         x)                     ; 2000
        (t
         (if (> x 4999)         ; 4000
             (save-excursion    ; 667
               "large")         ; 667
           (when (> x 9999)     ; 3333
             (error "No"))))))  ; 0
(defun unused (list)            ; 1
  (mapcar (lambda (x)           ; 0
            (twice              ; 0
             (princ x)))        ; 0
          list))
(defvar table                   ; 1
  '((not code)                  ; 1
    (at all)))
(let ((total 0))                ; 1
  (dotimes (i 6000)             ; 1
    (sign i)                    ; 6000
    (twice                      ; 6000
     (setq total (1+ total))))  ; 12000
  (prin1 (list total argv)))    ; 1
"#;

fn each_line_has_its_count_however_hot(lisp: Lisp) {
    let folder = Folder::new("counts", lisp).with_program(PROGRAM);
    let comments =
        (2..).zip(PROGRAM.lines()).filter_map(|(line, text)| Some((line, text.split_once("; ")?.1)));
    let expected: Vec<(usize, u64)> = comments.map(|(line, count)| (line, count.parse().unwrap())).collect();
    for threshold in MODES {
        let outcome = folder.run(&ARGUMENTS, threshold);
        assert_eq!((outcome.status, &*outcome.output, &*outcome.errors), (0, "(12000 nil)", ""));
        assert_eq!(counts(&folder), expected, "at threshold {threshold}");
        outcome.assert_compiled("while", threshold);
    }
}

fn it_is_written_however_the_run_ends(lisp: Lisp) {
    let with_ending = |ending: &str| {
        let source =
            format!("(setq default-directory \"/\")\n(message \"ready\")\n{ending}\n\n(princ\n (list 1))");
        Folder::new("endings", lisp).with_program(&source)
    };
    let expected = [(2, 1), (3, 1), (4, 1), (6, 0), (7, 0)];
    for (ending, status) in [("(kill-emacs 3)", 3), ("(car 1)", 255)] {
        let folder = with_ending(ending);
        assert_eq!((folder.run(&ARGUMENTS, "1000").status, counts(&folder)), (status, expected.to_vec()));
    }
    for ending in ["(sleep-for 900)", "(read-from-minibuffer \"\")"] {
        let folder = with_ending(ending);
        let mut running = Running::start(&folder, &ARGUMENTS, "1000");
        running.await_line("ready");
        assert_eq!((running.end(Signal::SIGTERM).status, counts(&folder)), (15, expected.to_vec()));
    }
    let (folder, (reader, writer)) =
        (with_ending("(princ (make-string 99999 ?x))"), std::io::pipe().unwrap());
    drop(reader);
    let result = folder.spoor(&ARGUMENTS).stdout(writer).output().unwrap();
    assert_eq!((result.status.code(), counts(&folder)), (Some(141), expected.to_vec()));
}

#[test]
fn a_file_that_cannot_be_written_is_refused_before_the_run() {
    let folder = Folder::new("refused", Lisp::Core).with_program("(princ 1)");
    for (option, problem) in
        [("--coverage", "needs a file"), ("--profile=", "needs a file"), ("--coverage=a/b", "a/b")]
    {
        let outcome = folder.run(&[option, "main.el"], "1000");
        assert_eq!((outcome.status, &*outcome.output), (2, ""));
        assert!(outcome.errors.contains(problem), "{}", outcome.errors);
    }
}
