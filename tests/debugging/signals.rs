//! Signals to a run that would never end by itself.

use crate::{Folder, Lisp, MODES, Outcome, THRESHOLD, on_both};
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::Mode;
use nix::unistd::{Pid, mkfifo};
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Stdio};

on_both!(
    any_endless_code_stops_as_in_emacs,
    a_run_that_hangs_says_where_and_goes_on,
    a_primitive_that_hangs_is_left,
    a_wait_ends_with_its_hooks
);

const PROLOGUE: &str = "(add-hook 'kill-emacs-hook (lambda () (princ 'hook)))\n(princ 'start-)\n";

pub struct Running {
    child: Child,
    errors: BufReader<ChildStderr>,
    log: String,
}

impl Running {
    pub fn start(folder: &Folder, arguments: &[&str], threshold: &str) -> Running {
        let mut command = folder.spoor(arguments);
        command.env(THRESHOLD, threshold).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Running { errors: BufReader::new(child.stderr.take().unwrap()), child, log: String::new() }
    }

    /// Reads standard error up to a line that has `text`.
    pub fn await_line(&mut self, text: &str) {
        loop {
            let start = self.log.len();
            assert!(self.errors.read_line(&mut self.log).unwrap() > 0, "no {text} in {}", self.log);
            if self.log[start..].contains(text) {
                return;
            }
        }
    }

    /// Leaves the program time to reach what comes after its last line of output.
    pub fn send(&mut self, signal: Signal) {
        std::thread::sleep(std::time::Duration::from_millis(100));
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    pub fn end(mut self, signal: Signal) -> Outcome {
        self.send(signal);
        self.errors.read_to_string(&mut self.log).unwrap();
        let mut output = Vec::new();
        self.child.stdout.take().unwrap().read_to_end(&mut output).unwrap();
        Outcome::new(self.child.wait().unwrap(), &output, self.log.as_bytes())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

fn any_endless_code_stops_as_in_emacs(lisp: Lisp) {
    let programs = [
        ("(while t)", "while"),
        (
            "(let ((i 0) (x 0.0)) (while t (setq i (logand (1+ i) 7) x (if (< i 3) (+ x 1.0) (- x 0.6)))))",
            "while",
        ),
        ("(defun f (n) (if (< n 2) n (+ (f (- n 1)) (f (- n 2))))) (f 100)", "f"),
        ("(while t (condition-case nil (length (make-list 9 (sleep-for 0))) (t nil)))", "while"),
    ];
    let signals = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP];
    for (program, function) in programs {
        let folder =
            Folder::new("endless", lisp).with_program(&format!("{PROLOGUE}(message \"ready\") {program}"));
        for (threshold, signal) in MODES.into_iter().zip(signals) {
            let mut running = Running::start(&folder, &["main.el"], threshold);
            running.await_line("ready");
            if threshold != "-1" {
                running.await_line(&format!(" in {function}: "));
            }
            let outcome = running.end(signal);
            assert_eq!(
                (outcome.status, &*outcome.output),
                (signal as i32, "start-hook"),
                "{program} {threshold}"
            );
            outcome.assert_compiled(function, threshold);
        }
    }
}

fn a_run_that_hangs_says_where_and_goes_on(lisp: Lisp) {
    let program = "(defun spin (limit)\n  (let ((i 0))\n    (while (< i limit) (setq i (logand (1+ i) 7)))))\n\
                   (defun outer () (spin 9))\n(message \"ready\")\n(outer)";
    let folder = Folder::new("hangs", lisp).with_program(program);
    let mut running = Running::start(&folder, &["main.el"], "1000");
    running.await_line("ready");
    running.await_line("main.el:4 in while: ");
    for _ in 0..3 {
        running.send(Signal::SIGUSR2);
        for line in ["Backtrace on SIGUSR2:", "  spin(9)", "  outer()", "main.el:4:5: note: running here"] {
            running.await_line(line);
        }
    }
    let outcome = running.end(Signal::SIGINT);
    assert_eq!(outcome.status, 2);
    outcome.assert_compiled("while", "1000");
}

fn a_primitive_that_hangs_is_left(lisp: Lisp) {
    let program = format!(
        "{PROLOGUE}(defun ask () (message \"ready\") (write-region (make-string 999999 ?x) nil \"pipe\"))\n(ask)"
    );
    let folder = Folder::new("stuck", lisp).with_program(&program);
    mkfifo(&folder.path.join("pipe"), Mode::S_IRWXU).unwrap();
    let _idle_reader =
        std::fs::File::options().read(true).write(true).open(folder.path.join("pipe")).unwrap();
    let mut running = Running::start(&folder, &["main.el"], "1000");
    running.await_line("ready");
    running.send(Signal::SIGUSR2);
    ["within a primitive", "  write-region", "  ask"].into_iter().for_each(|line| running.await_line(line));
    let outcome = running.end(Signal::SIGTERM);
    assert_eq!((outcome.status, &*outcome.output), (15, "start-"));
}

fn a_wait_ends_with_its_hooks(lisp: Lisp) {
    let waits = [
        "(sleep-for 900)",
        "(call-process \"/bin/sleep\" nil nil nil \"5\")",
        "(read-from-minibuffer \"\")",
        "(insert-file-contents \"pipe\")",
        "(write-region \"\" nil \"pipe\")",
        "(load (expand-file-name \"pipe\") nil t)",
    ];
    for wait in waits {
        let folder = Folder::new("wait", lisp).with_program(&format!("{PROLOGUE}(message \"ready\") {wait}"));
        mkfifo(&folder.path.join("pipe"), Mode::S_IRWXU).unwrap();
        let mut running = Running::start(&folder, &["main.el"], "1000");
        running.await_line("ready");
        let outcome = running.end(Signal::SIGINT);
        assert_eq!((outcome.status, &*outcome.output), (2, "start-hook"), "{wait}");
    }
}

/// The variables of the loop are in registers, and its float has no box.
#[test]
fn a_quit_finds_a_compiled_loop_between_two_iterations() {
    let program = "(let ((i 0) (x 0.0))
                     (condition-case nil (while t (setq i (1+ i) x (+ x 2.0))) (quit (and (> i 9999) (= x (* 2 i))))))";
    interp::Vm::run(|vm| {
        interp::boot(vm).unwrap();
        interp::quit_on_interrupt(vm);
        for _ in 0..2 {
            std::thread::spawn(|| {
                std::thread::sleep(std::time::Duration::from_millis(500));
                kill(Pid::this(), Signal::SIGINT).unwrap();
            });
            assert!(interp::eval_text(vm, program).unwrap().is_non_nil());
        }
        let statistics = vm.jit_statistics();
        assert!(statistics.loops >= 2 && statistics.invalidations == 0, "{statistics:?}");
    })
    .unwrap();
}
