//! Input at and past the limits, in 2 GB of address space and a minute of processor time.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output};

const PRELUDE: &str = r#";; -*- lexical-binding: t -*-
(defun nest (count wrap) (let (x) (dotimes (_ count x) (setq x (funcall wrap x)))))
(defun deep-list () (nest 1000000 #'list))
(defun deep-vector () (nest 1000000 #'vector))
(defun ring () (let ((x (list '(a) '(b) '(c) '(d)))) (setcdr (last x) x) x))
(defun repeat (count text) (apply #'concat (make-list count text)))
(defun enclosed (opening middle closing) (concat (repeat 1000000 opening) middle (repeat 1000000 closing)))
(defmacro outcome (form)
  `(condition-case error ,form
     (error (if (eq (car error) 'error) (cadr error) (car error)))))
"#;

fn limited(program: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -v 2000000 && ulimit -t 60 && exec "$@""#, "sh", program]);
    command
        .current_dir(env!("CARGO_TARGET_TMPDIR"))
        .envs([("SPOOR_LISP_DIR", "none"), ("LC_ALL", "C.UTF-8")]);
    command
}

fn spoor() -> Command {
    limited(env!("CARGO_BIN_EXE_spoor"))
}

fn succeeded(command: &mut Command) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let (output, errors) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
    assert!(status.success(), "{status} after:\n{output}\n{errors}");
    (output, errors)
}

/// Each form gives its value, the message of its `error` or the name of another error. All share one process.
fn check_with(name: &str, command: &mut Command, cases: &[(&str, &str)]) -> String {
    let forms: String =
        cases.iter().map(|(form, _)| format!("(princ (outcome {form})) (terpri)\n")).collect();
    let script = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("limits-{name}.el"));
    std::fs::write(&script, format!("{PRELUDE}{forms}")).unwrap();
    let (output, errors) = succeeded(command.arg(script));
    let found: Vec<(&str, &str)> = cases.iter().map(|case| case.0).zip(output.lines()).collect();
    assert_eq!(found, cases);
    errors
}

fn check(name: &str, cases: &[(&str, &str)]) {
    check_with(name, &mut spoor(), cases);
}

#[test]
fn endless_recursion() {
    const TOO_DEEP: &str = "excessive-lisp-nesting";
    let cases = [
        ("(setq max-lisp-eval-depth most-positive-fixnum)", "2305843009213693951"),
        ("(named-let f ((n 0)) (1+ (f (1+ n))))", TOO_DEEP),
        ("(progn (defun f (n) (mapcar (lambda (x) (eval (list 'f x) t)) (list n))) (f 0))", TOO_DEEP),
        ("(progn (defun f () (sort (list 1 2) (lambda (_ _) (f)))) (f))", TOO_DEEP),
        (r#"(progn (fset 'f #[0 "\300 T\207" [f] 1]) (f))"#, TOO_DEEP),
        (
            "(progn (defvar v) (defun f () (let ((v 1)) (unwind-protect (catch 'x (f)) (ignore)))) (f))",
            TOO_DEEP,
        ),
        ("(progn (defmacro m () '(progn (m))) (eval '(m)))", TOO_DEEP),
        ("(eval (nest 1000000 (lambda (x) (list 'car x))))", TOO_DEEP),
    ];
    check_with("recursion", spoor().env("SPOOR_JIT_THRESHOLD", "-1"), &cases);
    let log = check_with("recursion", spoor().env("SPOOR_JIT_LOG", "1"), &cases);
    assert!(log.contains("jit: compiled"), "{log}");
}

#[test]
fn data_nested_a_million_deep() {
    const LOOKS_CIRCULAR: &str = "Apparently circular structure being printed";
    check(
        "nesting",
        &[
            (r#"(and (outcome (read (enclosed "(" "" ")"))) 'ends)"#, "ends"),
            (r#"(read (concat (repeat 20 (repeat 1000000 "[")) "]"))"#, "Nesting is too deep to read"),
            ("(equal (deep-list) (deep-list))", "Stack overflow in equal"),
            ("(value< (deep-vector) (deep-vector))", "Maximum depth exceeded in comparison"),
            ("(prin1-to-string (deep-list))", LOOKS_CIRCULAR),
            ("(let ((print-circle t)) (and (outcome (prin1-to-string (deep-vector))) 'ends))", "ends"),
            ("(= (sxhash-equal (deep-list)) (sxhash-equal (deep-list)))", "t"),
            (r#"(json-parse-string (enclosed "[" "" "]"))"#, "json-object-too-deep"),
            ("(json-serialize (deep-vector))", "Maximum JSON serialization depth exceeded"),
            (
                "(let ((x (cons (deep-list) (deep-vector))) (depth 0))
                   (garbage-collect)
                   (while (setq x (car x)) (setq depth (1+ depth)))
                   depth)",
                "1000000",
            ),
        ],
    );
}

#[test]
fn circular_lists() {
    let calls = "length X, reverse X, nreverse X, copy-sequence X, copy-alist X, append X nil, nconc X '(1), memq 9 X, \
        member \"a\" X, memql 1.5 X, assq 9 X, assoc \"a\" X, rassq 9 X, delq 9 X, delete 9 X, mapcar #'ignore X, \
        mapconcat #'ignore X, sort X, apply #'list X, concat X, vconcat X, equal X X, plist-put X 9 1, \
        plist-member X 9, length< X (ash 1 40), eval (cons 'progn X)";
    let forms: Vec<String> =
        calls.split(", ").map(|call| format!("({})", call.replace('X', "(ring)"))).collect();
    let mut cases: Vec<(&str, &str)> = forms.iter().map(|form| (&**form, "circular-list")).collect();
    cases.extend([
        ("(plist-get (ring) 9)", "nil"),
        ("(proper-list-p (ring))", "nil"),
        ("(nth most-positive-fixnum (ring))", "(d)"),
    ]);
    check("rings", &cases);
}

#[test]
fn circular_keymaps() {
    const TOO_DEEP: &str = "Keymaps are nested too deeply";
    check(
        "keymaps",
        &[
            ("(let ((m (list 'keymap))) (lookup-key (nconc m (list m)) [1]))", TOO_DEEP),
            ("(let ((m (list 'keymap))) (define-key (nconc m (list m)) [1] 'b))", TOO_DEEP),
            ("(let ((m (list 'keymap))) (map-keymap 'ignore (nconc m (list m))))", TOO_DEEP),
            ("(let ((m (list 'keymap))) (keymap-prompt (nconc m (list m))))", TOO_DEEP),
            ("(lookup-key (cons 'keymap (ring)) [9])", "circular-list"),
            ("(map-keymap 'ignore (cons 'keymap (ring)))", "circular-list"),
            (
                "(progn (fset 'own-parent '(keymap . own-parent)) (lookup-key 'own-parent [1]))",
                "circular-list",
            ),
            ("(let ((item (list \"a\"))) (keymap--get-keyelt (setcdr item item) nil))", "circular-list"),
            (
                "(let ((item (list \"a\"))) (copy-keymap (list 'keymap (cons 1 (setcdr item item)))))",
                TOO_DEEP,
            ),
        ],
    );
}

const EXHAUSTED: &str = "Memory exhausted";

#[test]
fn absurd_sizes() {
    check(
        "sizes",
        &[
            ("(make-vector most-positive-fixnum nil)", EXHAUSTED),
            ("(make-vector 200000000 nil)", EXHAUSTED),
            ("(make-string (ash 1 40) ?a)", EXHAUSTED),
            ("(make-bool-vector (ash 1 50) nil)", EXHAUSTED),
            ("(make-list (ash 1 40) nil)", EXHAUSTED),
            ("(make-hash-table :size (ash 1 40))", EXHAUSTED),
            (r#"(format "%1000000000000d" 1)"#, EXHAUSTED),
            ("(insert-char ?a (ash 1 40))", EXHAUSTED),
            ("(append (make-string 100000000 ?a) nil)", EXHAUSTED),
            ("(ash 1 (ash 1 40))", "overflow-error"),
            ("(let ((integer-width most-positive-fixnum)) (expt 7 (ash 1 32)))", "overflow-error"),
            ("(let ((x 3)) (while t (setq x (* x x))))", "overflow-error"),
        ],
    );
}

#[test]
fn loops_that_fill_the_heap() {
    let conses = ("(let (x) (while t (push 1 x)))", EXHAUSTED);
    let goes_on = ("(progn (garbage-collect) (length (make-list 1000000 0)))", "1000000");
    check_with("filling", spoor().env("SPOOR_JIT_THRESHOLD", "-1"), &[conses, goes_on]);
    for case in [
        conses,
        ("(let (x) (while t (push (make-vector 100 nil) x)))", EXHAUSTED),
        ("(let (x) (while t (push (make-vector 100000 nil) x)))", EXHAUSTED),
        ("(let ((x (list 1))) (while t (setq x (append x x nil))))", EXHAUSTED),
        (r#"(let ((x "a")) (while t (setq x (concat x x))))"#, EXHAUSTED),
        (r#"(let ((x "é")) (while t (setq x (format "%s%s" x x))))"#, EXHAUSTED),
        ("(prin1-to-string (make-list 100000 (make-string 100000 ?a)))", EXHAUSTED),
        ("(while t (insert (make-string 10000 ?a)))", EXHAUSTED),
    ] {
        let log = check_with("filling", spoor().env("SPOOR_JIT_LOG", "1"), &[case, goes_on]);
        assert!(case != conses || log.contains("loop at"), "{log}");
    }
}

/// Their translations lie outside the heap, and would take more than there is.
#[test]
fn functions_that_are_used_once_are_freed() {
    let form = r#"(let ((code (concat (make-string 2000 ?T) "\207")) (sum 0))
                    (dotimes (_ 30000 sum) (setq sum (funcall (make-byte-code 257 code [] 1) sum))))"#;
    check("used-once", &[(form, "60000000")]);
}

#[test]
fn hard_regexps() {
    check(
        "regexps",
        &[
            (
                r#"(string-match (concat (repeat 200000 "\\(") "a" (repeat 200000 "\\)")) "a")"#,
                "invalid-regexp",
            ),
            (r#"(string-match (concat "a" (repeat 200000 "*\\{1\\}")) "a")"#, "invalid-regexp"),
            (
                r#"(string-match "\\(?:\\(?:\\(?:\\)\\{60000\\}\\)\\{60000\\}\\)\\{60000\\}" "a")"#,
                "invalid-regexp",
            ),
            (
                r#"(string-match "\\(?:a\\|a\\)*b" (make-string 10000000 ?a))"#,
                "Stack overflow in regexp matcher",
            ),
            (r#"(string-match "\\(.\\|\n\\)*x" (make-string 1000000 ?a))"#, "nil"),
            (r#"(string-match "\\(a\\|aa\\)+$" (concat (make-string 100 ?a) "!aaa"))"#, "101"),
            ("(match-data)", "(101 104 103 104)"),
        ],
    );
}

#[test]
fn malformed_compiled_code() {
    let compiled = b";ELC\x1e\0\0\0\n(defalias 'f #[257 \"\\211T\\207\" [] 2 \"Doc.\"])\n";
    for length in [compiled.len() - 3, compiled.len() - 20, 16] {
        std::fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("cut.elc"), &compiled[..length]).unwrap();
        check("cut", &[(r#"(load (expand-file-name "cut.elc") nil t t)"#, "end-of-file")]);
    }
    check(
        "byte-code",
        &[
            (r#"(funcall #[0 "\300\210\210\207" [1] 1])"#, "Invalid byte-code: the stack underflows"),
            (r#"(funcall #[0 "\202\377\377" [] 1])"#, "Invalid byte-code: a jump misses every instruction"),
            (r#"(funcall #[0 "\307\207" [] 1])"#, "Invalid byte-code: a constant is out of range"),
        ],
    );
}

/// At these sizes, time that grew as the square of the job would run far past the minute.
#[test]
fn large_jobs() {
    let source: String = (0..100_000).map(|n| format!("(defun f{n} (x) (when x (+ x {n})))\n")).collect();
    std::fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("large.el"), source).unwrap();
    check(
        "large",
        &[
            (r#"(progn (load (expand-file-name "large.el") nil t t) (f99999 1))"#, "100000"),
            (
                r#"(let ((text (repeat 1000000 "aé ")) (at 0) (sum 0))
                     (while (setq at (string-match "é" text at)) (setq sum (+ sum (aref text at)) at (1+ at)))
                     sum)"#,
                "233000000",
            ),
            (
                "(let ((table (make-hash-table :test #'equal)))
                   (dotimes (i 1000000) (puthash (number-to-string i) i table) (remhash (number-to-string (/ i 3)) table))
                   (hash-table-count table))",
                "666666",
            ),
            (
                "(let ((table (make-hash-table :weakness 'key)) (key nil))
                   (dotimes (i 300000) (let ((previous key)) (puthash (setq key (list i)) previous table)))
                   (garbage-collect)
                   (list key (hash-table-count table)))",
                "((299999) 300000)",
            ),
            (
                r#"(let ((found 0))
                     (dotimes (_ 300000) (insert (propertize "é" 'face 'bold) " line\n") (make-overlay (- (point) 5) (point)))
                     (goto-char 1)
                     (while (search-forward "line" nil t)
                       (replace-match "row")
                       (setq found (+ found (length (overlays-at (point))))))
                     (list found (buffer-size)))"#,
                "(300000 1800000)",
            ),
        ],
    );
}

#[test]
fn the_inspector_takes_a_large_log() {
    let program = "(dotimes (i 3000) (eval `(let ((sum 0)) (dotimes (j 40) (setq sum (+ sum j ,i)))) t))";
    let settings = [("SPOOR_TRACE_LOG", "large.log"), ("SPOOR_JIT_THRESHOLD", "3")];
    succeeded(spoor().envs(settings).args(["--eval", program]));
    let inspect = |arguments: &[&str]| {
        succeeded(limited(concat!(env!("CARGO_BIN_EXE_spoor"), "-trace")).args(arguments)).0
    };
    assert!(inspect(&["list", "large.log"]).lines().count() > 3000);
    inspect(&["html", "large.log", "-o", "large.html"]);
}

/// Makes `mprotect` refuse to make memory executable, as some security policies do.
fn refuse_executable_memory() -> std::io::Result<()> {
    use libc::{
        BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter, sock_fprog,
    };
    let step =
        |code: u32, k: u32, skip_if_false: u8| sock_filter { code: code as u16, jt: 0, jf: skip_if_false, k };
    let third_argument = std::mem::offset_of!(seccomp_data, args) + 16;
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, std::mem::offset_of!(seccomp_data, nr) as u32, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_mprotect as u32, 3),
        step(BPF_LD | BPF_W | BPF_ABS, third_argument as u32, 0),
        step(BPF_JMP | BPF_JSET, libc::PROT_EXEC as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EACCES as u32, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the program outlives the call, which copies it.
    let is_set = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
            && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) == 0
    };
    if is_set { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

#[test]
fn no_executable_memory() {
    let mut command = spoor();
    // SAFETY: the function only makes system calls.
    unsafe { command.pre_exec(refuse_executable_memory) };
    let sum = ("(let ((sum 0)) (dotimes (i 100000 sum) (setq sum (+ sum i))))", "4999950000");
    let log = check_with("no-exec", command.env("SPOOR_JIT_LOG", "1"), &[sum]);
    assert!(log.contains("for want of executable memory"), "{log}");
}
