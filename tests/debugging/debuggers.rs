//! Emacs's debuggers, on code that is hot. What they print is in `tests/cases/library/debuggers.el`.

use crate::{Folder, Lisp};

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn hot_code_is_compiled_again_after_each_debugger() {
    let folder = Folder::new("debuggers", Lisp::Library);
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/library/debuggers.el");
    let outcome = folder.run(&[program], "1000");
    assert_eq!(outcome.status, 0, "{}", outcome.errors);
    let phases: Vec<&str> = outcome.log.split("heating\n").skip(1).collect();
    assert_eq!(phases.len(), 4);
    for (index, phase) in phases.into_iter().enumerate() {
        let (heating, debugging) = phase.split_once("hot\n").unwrap();
        assert!(
            heating.lines().any(|line| line.starts_with("jit: compiled") && line.contains(" in sum: ")),
            "{phase}"
        );
        assert!(debugging.contains("jit: invalidated") || index == 3, "{phase}");
    }
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn the_batch_debugger_shows_a_hot_function_on_entry() {
    let folder = Folder::new("entry", Lisp::Library).with_program(
        "(defun f (x) (1+ x))\n(defun g () (dotimes (i 9000) (when (= i 8000) (debug-on-entry 'f)) (f i)))\n(g)",
    );
    let outcome = folder.run(&["main.el"], "1000");
    assert_eq!(outcome.status, 255);
    assert!(outcome.errors.contains("Debugger entered--entering a function:\n* "), "{}", outcome.errors);
    assert!(outcome.errors.contains(" f(8000)\n"), "{}", outcome.errors);
    outcome.assert_compiled("while", "1000");
}
