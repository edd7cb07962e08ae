//! `--jobs`: ERT runs and compiles in workers, and make's jobserver.

use crate::{Folder, HEADER, Lisp, Outcome, on_both};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

on_both!(the_tools_options_stand_anywhere, a_bad_count_is_refused);

const ERT: [&str; 6] = ["-Q", "--batch", "-l", "main.el", "-f", "ert-run-tests-batch-and-exit"];

fn suite(test: &str, source: &str) -> Folder {
    Folder::new(test, Lisp::Library).with_program(&format!("(require 'ert)\n{source}"))
}

fn outcome(command: &mut Command) -> Outcome {
    let result = command.env_remove("SPOOR_JIT_LOG").stdin(Stdio::null()).output().unwrap();
    Outcome::new(result.status, &result.stdout, &result.stderr)
}

/// As a build tool starts it, but outside any make that runs these tests.
fn with_jobs(folder: &Folder, jobs: &str, arguments: &[&str]) -> Command {
    let mut command = folder.spoor(arguments);
    command.env("SPOOR_JOBS", jobs).env_remove("MAKEFLAGS").env_remove("SPOOR_JIT_LOG");
    command
}

/// Without what differs between two serial runs: times, and hashes of addresses.
fn steady(text: &str) -> String {
    let is_time =
        |word: &&str| word.contains(|char: char| char.is_ascii_digit()) && word.contains(['.', '+']);
    let line = |line: &str| {
        let words = line.split("#<bytecode").next().unwrap().split(' ');
        words.filter(|word| !is_time(word) || word.contains(".el")).collect::<Vec<_>>().join(" ")
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part} in {text}");
}

fn eventually(is_true: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !is_true() && start.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(10));
    }
    is_true()
}

fn the_tools_options_stand_anywhere(lisp: Lisp) {
    let folder = Folder::new("anywhere", lisp).with_program("(prin1 argv)\n(setq argv nil)");
    let late =
        ["-Q", "--jobs=auto", "-l", "main.el", "--coverage=out.info", "x", "--profile=out.svg", "--jobs"];
    assert_eq!(outcome(&mut folder.spoor(&late)).output, r#"("x" "--jobs")"#);
    assert_has(&folder.read("out.info"), "DA:2,1");
    assert!(folder.path.join("out.svg").exists());
    let theirs: [(&[&str], &str); 3] = [
        (&["--jobs=2", "main.el", "--jobs=3"], r#"("--jobs=3")"#),
        (&["-l", "main.el", "--", "--jobs=3"], r#"("--" "--jobs=3")"#),
        (&["-l", "main.el", "--eval", "--jobs=3"], r#"("--eval" "--jobs=3")"#),
    ];
    for (arguments, left) in theirs {
        assert_eq!(outcome(&mut folder.spoor(arguments)).output, left);
    }
}

fn a_bad_count_is_refused(lisp: Lisp) {
    let folder = Folder::new("bad-count", lisp).with_program("");
    for (variable, option, culprit) in
        [("", "--jobs=0", "'--jobs'"), ("2", "--jobs", "'--jobs'"), ("many", "-Q", "SPOOR_JOBS")]
    {
        let refused = outcome(&mut with_jobs(&folder, variable, &[option, "-l", "main.el"]));
        assert_eq!(refused.status, 2);
        assert_has(&refused.errors, &format!("{culprit} needs a positive number or 'auto'"));
    }
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn the_log_and_the_report_are_those_of_a_serial_run() {
    let folder = suite(
        "same-log",
        r#"(add-hook 'kill-emacs-hook (lambda () (message "bye")))
(advice-add 'ert-run-test :before (lambda (test) (message "before %s" (ert-test-name test))))
(ert-deftest a-slow () (sleep-for 0.3) (princ "open line") (message "é"))
(ert-deftest b-fails () (message "in b")
  (ert-info ((lambda () "lazy"))
    (should (equal (list (current-buffer) (symbol-function 'car) (propertize "é" 'w (selected-window)) "\377") 2))))
(ert-deftest c-signals () (let ((ring (list 1))) (signal 'arith-error (list (nconc ring ring)))))
(ert-deftest d-skips () (skip-unless nil))
(ert-deftest e-known () :expected-result :failed (should nil))
(ert-deftest f-mended () :expected-result :failed (princ 1))
(ert-deftest g-throws () (throw 'nowhere 1))
(ert-deftest h-nests () (should (ert-test-failed-p (ert-run-test (make-ert-test :body (lambda () (should nil)))))))
(ert-deftest i-hooks () (add-hook 'kill-emacs-hook (lambda () (message "late"))))"#,
    );
    let [serial, parallel] = ["", "3"].map(|jobs| {
        let log = File::create(folder.path.join("log")).unwrap();
        let mut command = with_jobs(&folder, jobs, &ERT);
        command.env("EMACS_TEST_JUNIT_REPORT", "1").stdout(log.try_clone().unwrap()).stderr(log);
        (command.status().unwrap().code(), steady(&folder.read("log")), steady(&folder.read("main.xml")))
    });
    assert_has(&serial.1, "Ran 9 tests, 4 results as expected, 4 unexpected, 1 skipped");
    assert_has(&serial.2, "#&lt;killed buffer&gt;");
    assert_eq!(serial, parallel);
}

/// Each test waits until the other has started, and prints what must be its own.
const MEETING: &str = r#"(random 9) (make-temp-name "") (call-process "true")
(defun meet (own other)
  (write-region "" nil own nil 0)
  (with-timeout (60 (error "Alone")) (while (not (file-exists-p other)) (sleep-for 0.01)))
  (sleep-for 0.2)
  (princ (format "%s %s %s " (emacs-pid) (random) (make-temp-name "t")))
  (should (equal (shell-command-to-string "echo ${SPOOR_JOBS-unset}") "unset\n")))
(ert-deftest a () (meet "a" "b"))
(ert-deftest b () (meet "b" "a"))"#;

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn tests_run_at_once_each_with_its_own_names_and_time() {
    let met = outcome(&mut with_jobs(&suite("meeting", MEETING), "2", &ERT));
    assert_eq!(met.status, 0, "{}", met.errors);
    assert_eq!(met.output.split_whitespace().collect::<std::collections::HashSet<_>>().len(), 6);
    let seconds = met.errors.split_once("2/2  b (").unwrap().1.split(' ').next().unwrap();
    assert!(seconds.parse::<f64>().unwrap() >= 0.2, "{}", met.errors);
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn a_worker_that_ends_fails_only_its_test() {
    let folder = suite(
        "crashes",
        r#"(add-hook 'kill-emacs-hook (lambda () (princ "bye")))
(ert-deftest a-exits () (message "last words") (kill-emacs 0))
(ert-deftest b-dies () :expected-result :failed (signal-process (emacs-pid) 'KILL))
(ert-deftest c-leaves () (throw 'top-level nil))
(ert-deftest d-passes () t)"#,
    );
    for jobs in ["1", "2"] {
        let run = outcome(&mut with_jobs(&folder, jobs, &ERT));
        assert_eq!((run.status, &*run.output), (1, "bye"));
        assert_has(&run.errors, "last words\nTest a-exits backtrace:");
        assert_has(&run.errors, "main.el:4:1: error: Test a-exits failed: The worker exited with status 0\n");
        assert_has(&run.errors, "main.el:5:1: error: Test b-dies failed: The worker was killed by SIGKILL\n");
        assert_has(&run.errors, "Ran 4 tests, 1 results as expected, 3 unexpected");
    }
}

const ENDLESS: &str = r#"(defun spin (name)
  (write-region (format "%s" (emacs-pid)) nil (concat name ".new") nil 0)
  (rename-file (concat name ".new") name)
  (while t))
(ert-deftest a () (add-hook 'kill-emacs-hook (lambda () (message "a is ending"))) (spin "a"))
(ert-deftest b () (spin "b"))"#;

fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|status| !status.contains(") Z "))
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn no_worker_outlives_a_signal() {
    for signal in [Signal::SIGTERM, Signal::SIGKILL] {
        let folder = suite("signalled", ENDLESS);
        let log = File::create(folder.path.join("log")).unwrap();
        let mut run = with_jobs(&folder, "2", &ERT).stderr(log).spawn().unwrap();
        let pid = Pid::from_raw(run.id() as i32);
        let have_started = eventually(|| ["a", "b"].iter().all(|name| folder.path.join(name).exists()));
        kill(pid, Signal::SIGUSR2).unwrap();
        let has_told = eventually(|| folder.read("log").contains("  spin(\"a\")"));
        kill(pid, signal).unwrap();
        let status = run.wait().unwrap();
        assert!(have_started && has_told, "{}", folder.read("log"));
        let are_gone = || ["a", "b"].iter().all(|name| !is_running(&folder.read(name)));
        match signal {
            Signal::SIGKILL => assert!(eventually(are_gone)),
            _ => {
                assert_eq!((status.code(), are_gone()), (Some(15), true));
                assert_has(&folder.read("log"), "a is ending\n");
            }
        }
    }
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn a_listener_that_stops_the_run_ends_the_workers() {
    let folder = suite(
        "stopped",
        &format!(
            r#"{ENDLESS}
(ert-deftest \0 () (while (not (file-exists-p "a")) (sleep-for 0.01)))
(define-advice ert-run-tests (:filter-args (arguments))
  (list (car arguments) (lambda (event &rest _) (when (eq event 'test-ended) (throw 'stop nil)))))
(catch 'stop (ert-run-tests-batch))
(prin1 (process-attributes (with-temp-buffer (insert-file-contents "a") (read (buffer-string)))))"#
        ),
    );
    assert_eq!(outcome(&mut with_jobs(&folder, "2", &["main.el"])).output, "nil");
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn a_process_that_the_tests_share_keeps_them_together() {
    let folder = suite(
        "shared-process",
        r#"(defvar cat (start-process "cat" (generate-new-buffer "cat") "cat"))
(defun echo () (process-send-string cat "x\n") (should (accept-process-output cat 60)))
(ert-deftest a () (echo))
(ert-deftest b () (echo))"#,
    );
    let run = outcome(&mut with_jobs(&folder, "2", &ERT));
    assert_eq!(run.status, 0, "{}", run.errors);
    assert_has(&run.errors, "spoor: not using jobs, since workers cannot share the process cat\n");
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn a_worker_has_its_own_connection_to_a_bus() {
    let folder = suite(
        "bus",
        r#"(require 'dbus)
(defvar place (make-temp-file "bus" t))
(defvar bus (format "unix:path=%s/bus" place))
(with-temp-file "bus.conf"
  (insert "<busconfig><listen>" bus "</listen><policy context='default'>"
          "<allow send_destination='*'/><allow receive_sender='*'/></policy></busconfig>"))
(defvar daemon (car (process-lines "dbus-daemon" "--config-file=bus.conf" "--fork" "--print-pid")))
(defun name () (car (member (dbus-get-unique-name bus) (dbus-list-names bus))))
(ert-deftest a () (should (stringp (name))) (should-not (equal (name) first)))
(unwind-protect
    (progn
      (dbus-init-bus bus)
      (defvar first (name))
      (prin1 (list (ert-stats-completed-expected (ert-run-tests-batch)) (equal (name) first)))
      (dbus-register-signal bus nil "/" "a.b" "C" #'ignore)
      (prin1 (ert-stats-completed-expected (ert-run-tests-batch))))
  (signal-process (string-to-number daemon) 'term)
  (delete-directory place t))"#,
    );
    let run = outcome(&mut with_jobs(&folder, "2", &["main.el"]));
    assert_eq!(run.output, "(1 t)0", "{}", run.errors);
    assert_eq!(run.errors.matches("workers cannot share a D-Bus handler\n").count(), 1, "{}", run.errors);
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn each_file_is_compiled_as_in_a_process_of_its_own() {
    let folder = Folder::new("compile", Lisp::Library).with_program("(defmacro loaded () 1)");
    let sources = [
        (
            "a.el",
            "(eval-when-compile (sleep-for 0.3) (require 'd) (defun leak ())) (defun a () free) (provide 'a)",
        ),
        (
            "b.el",
            "(require 'a) (defconst b (eval-when-compile (file-name-extension (symbol-file 'a 'defun))))",
        ),
        ("c.el", "(defun c () (leak) (loaded))"),
        (
            "d.el",
            "(eval-and-compile (message \"d is %s\" (and load-file-name (file-name-extension load-file-name)))) (provide 'd)",
        ),
        ("e.el", "(defun e ("),
    ];
    sources.iter().for_each(|(name, source)| folder.write(name, format!("{HEADER}{source}")));
    let names = sources.map(|source| source.0);
    let compile = |jobs, files: &[&str]| {
        let options = ["-Q", "--batch", "-L", ".", "-l", "main.el", "-f", "batch-byte-compile"];
        outcome(&mut with_jobs(&folder, jobs, &[&options, files].concat()))
    };
    let take_compiled = || {
        names
            .map(|name| folder.path.join(format!("{name}c")))
            .map(|path| fs::read(&path).inspect(|_| fs::remove_file(&path).unwrap()).ok())
    };
    let apart = (names.map(|name| compile("", &[name]).errors).concat(), take_compiled());
    assert_has(&apart.0, "‘leak’ is not known to be defined");
    assert_has(&apart.0, "d is el\n");
    for jobs in ["1", "4"] {
        let together = compile(jobs, &names);
        assert_eq!(
            (together.status, together.errors, take_compiled()),
            (1, apart.0.clone(), apart.1.clone())
        );
    }
    assert_eq!(compile("2", &["c.el", "d.el"]).status, 0);
    folder.write("e.el", format!("{HEADER}(eval-when-compile (kill-emacs 0))"));
    let exited = compile("2", &["e.el", "a.el"]);
    assert_has(&exited.errors, ">>Error occurred processing e.el: The worker exited with status 0\n");
    assert_eq!((exited.status, folder.path.join("a.elc").exists()), (1, true));
}

/// Prints how many tests were running at the end of each. The first two meet.
const CROWD: &str = r#"(dotimes (index 6)
  (let ((name (intern (format "test-%d" index))) (file (format "%d.running" index)))
    (ert-set-test name (make-ert-test :name name :body (lambda ()
      (write-region "" nil file nil 0)
      (write-region "" nil (format "%d.started" index) nil 0)
      (with-timeout (60 (error "Alone")) (while (not (file-exists-p "1.started")) (sleep-for 0.01)))
      (sleep-for 0.1)
      ;; A listing takes time, and may show a file's lock.
      (princ (seq-count #'file-exists-p (directory-files "." nil "running")))
      (delete-file file))))))"#;

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn slots_come_from_the_jobserver_and_go_back() {
    // The last names descriptors that no process has.
    for flags in
        ["-j9 --jobserver-auth=fifo:slots", "k -j9 --jobserver-auth=0,0", "-j2 --jobserver-auth=80,81"]
    {
        let folder = suite("jobserver", CROWD);
        let path = folder.path.join("slots");
        nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
        let open = |flags| File::options().read(true).write(true).custom_flags(flags).open(&path).unwrap();
        let (mut slots, mut left) = (open(libc::O_NONBLOCK), [0; 9]);
        slots.write_all(b"x").unwrap();
        let run = with_jobs(&folder, "6", &ERT).env("MAKEFLAGS", flags).stdin(open(0)).output().unwrap();
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
        assert_eq!(run.stdout.iter().max(), Some(&b'2'), "{flags}");
        assert_eq!((slots.read(&mut left).unwrap(), left[0]), (1, b'x'));
    }
}

#[test]
#[ignore = "needs Emacs 30's Lisp library, and GNU make"]
fn recipes_share_the_slots_of_make() {
    let folder = suite("make", &CROWD.replace("%d.running\" index", "%d.%d.running\" (emacs-pid) index"));
    folder.write("Makefile", format!("all: a b\na b:\n\t@$(MARK)$(EMACS) {}\n", ERT.join(" ")));
    for mark in ["MARK=", "MARK=+"] {
        let run = outcome(&mut make(&folder, "6", &["-j3", mark]));
        assert_eq!((run.status, run.output.len()), (0, 12), "{}", run.errors);
        assert!(run.output.chars().all(|count| count <= '3'), "{}", run.output);
        assert!(!run.errors.contains("jobserver"), "{}", run.errors);
    }
}

fn make(folder: &Folder, jobs: &str, arguments: &[&str]) -> Command {
    let (spoor, mut make) = (with_jobs(folder, jobs, &[]), Command::new("make"));
    make.envs(spoor.get_envs().filter_map(|(name, value)| Some((name, value?)))).env_remove("MAKEFLAGS");
    make.env("EMACS", spoor.get_program()).current_dir(&folder.path).args(arguments);
    make
}

/// Under stress, the heap takes every fresh page for a slow one.
#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn the_thread_that_fetches_pages_ends_before_workers_start() {
    let folder = suite(
        "fetching",
        r#"(defun threads () (length (directory-files "/proc/self/task" nil "[0-9]")))
(defvar first-process (emacs-pid))
(defvar large (make-vector 1000000 1))
(message "threads: %d, sum: %d" (threads) (apply #'+ (append large nil)))
(ert-deftest a () (should (= (threads) 1)) (should (/= first-process (car (read-from-string (file-symlink-p "/proc/self"))))))
(ert-deftest b () (make-vector 1000000 1) (should (= (threads) 1)))"#,
    );
    let run = outcome(with_jobs(&folder, "2", &ERT).env("SPOOR_GC_STRESS", "10000000"));
    let has_other_core = lisp_os::cores::Cores::others().is_some();
    assert_has(&run.errors, &format!("threads: {}, sum: 1000000", 1 + usize::from(has_other_core)));
    assert_has(&run.errors, "Ran 2 tests, 2 results as expected");
}
