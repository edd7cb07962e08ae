//! `spoor-trace disassemble` and `spoor-trace decompile`. The tests that need Emacs 30 are ignored unless asked for.

mod generate;

use serde_json::Value;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

const SPOOR: &str = env!("CARGO_BIN_EXE_spoor");

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn scratch(name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("decompile").join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, contents).unwrap();
    path
}

/// A compiled file with these forms.
fn compiled(name: &str, forms: &str) -> PathBuf {
    scratch(&format!("{name}.elc"), format!(";ELC\x1e\0\0\0\n{forms}\n"))
}

fn inspect(arguments: &[&str], file: &Path) -> Output {
    Command::new(concat!(env!("CARGO_BIN_EXE_spoor"), "-trace")).args(arguments).arg(file).output().unwrap()
}

fn success(result: Output) -> String {
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    String::from_utf8(result.stdout).unwrap()
}

/// Standard output and standard error.
fn failure(result: Output) -> (String, String) {
    let [output, errors] = [result.stdout, result.stderr].map(|text| String::from_utf8(text).unwrap());
    assert_eq!(result.status.code(), Some(1), "{errors}");
    (output, errors)
}

fn decompiled(file: &Path) -> String {
    let text = success(inspect(&["decompile"], file));
    assert!(!text.contains("#[") && !text.contains("(byte-code "), "{text}");
    text
}

fn run_on_core(file: &Path) -> Output {
    Command::new(SPOOR).arg(file).env("SPOOR_LISP_DIR", "none").output().unwrap()
}

fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension() == Some(OsStr::new(extension))).collect()
}

#[test]
fn decompiled_files_print_what_the_compiled_ones_do() {
    for name in ["forms", "dynamic"] {
        let file = in_repository(&format!("tests/decompile/{name}.elc"));
        let source = scratch(&format!("{name}.el"), decompiled(&file));
        assert_eq!(success(run_on_core(&source)), fs::read_to_string(file.with_extension("out")).unwrap());
    }
}

#[test]
fn functions_read_as_lisp() {
    let text = decompiled(&in_repository("tests/decompile/forms.elc"));
    let forms = [
        "(defvar forms-depth 0 \"A variable whose doc string is in the \\\"file\\\".\")",
        "(defun forms-sum (list &optional start)
  \"Add up LIST, from START.\"
  (let ((v1 (or start 0)))
    (while list
      (setq v1 (+ v1 (pop list))))
    v1))",
        "(defun forms-choose (a b c)
  (if (and a (or b c)) (list a b) (or (and b c) (not a))))",
        "(defun forms-dispatch (key)
  (cond
   ((eq key 'one) 1)
   ((memq key '(two pair)) 2)
   ((eq key :three) 3)
   (t (list key))))",
        "(defun forms-counter (step)
  (let ((v1 0))
    (lambda () (setq v1 (+ v1 step)))))",
        "(defun forms-protect (thunk)
  (let ((v1 nil))
    (condition-case nil
        (unwind-protect
            (push (funcall thunk) v1)
          (push 'cleaned v1))
      (error nil))
    v1))",
        "(defmacro forms-twice (form)",
    ];
    for form in forms {
        assert!(text.contains(form), "{form}\nis not in\n{text}");
    }
}

/// Shapes that Emacs's optimizer seldom leaves, written by hand.
#[test]
fn unusual_control_flow_keeps_its_meaning() {
    let functions = [
        // The ways on from a `catch` differ.
        r#"#[257 "\300\62\16\0\211\205\14\0\301\300\302\42\60\207\124\207" [tag throw 5] 5]"#,
        // A loop has two exits, each of which is also reached from outside it.
        r#"#[257 "\211\203\31\0\211\247\203\36\0\123\211\300\125\204\31\0\211\301\127\204\36\0\202\11\0\302\1\102\103\207\103\103\207" [7 0 a] 4]"#,
    ];
    for (index, function) in functions.iter().enumerate() {
        let file =
            compiled(&format!("unusual-{index}"), &format!("(prin1 (mapcar {function} '(nil x 3 9)))"));
        let source = scratch(&format!("unusual-{index}.el"), decompiled(&file));
        assert_eq!(success(run_on_core(&source)), success(run_on_core(&file)));
    }
}

#[test]
fn listings_have_offsets_and_depths() {
    let text = success(inspect(&["disassemble"], &in_repository("tests/decompile/forms.elc")));
    let listing = "forms-second:
  arguments: 1 required, 0 optional
  offset  depth
       0      1  dup
       1      2  car
       2      2  stack-ref 1
       3      3  cdr
       4      3  car
       5      3  +
       6      2  return
";
    assert!(text.contains(listing), "{text}");
    for line in ["constant <forms-counter, lambda 1>", "switch (one 6) (two 8) (pair 8) (:three 10)"] {
        assert!(text.contains(line), "{line} is not in\n{text}");
    }
}

#[test]
fn what_cannot_be_shown_is_named_and_the_rest_is_shown() {
    let file = compiled(
        "broken",
        r#"(defalias 'underflows #[0 "\100\207" [] 1])
           (defalias 'unknown #[0 "\063\207" [] 1])
           (defalias 'tangled #[257 "\211\203\005\000\123\123\211\203\004\000\207" [] 2])
           (defalias 'fine #[0 "\300\207" [1] 1])"#,
    );
    let (output, errors) = failure(inspect(&["decompile"], &file));
    assert!(output.contains("(defun fine ()\n  1)"), "{output}");
    let malformed = ["underflows: the stack underflows", "unknown: an opcode is unknown or obsolete"];
    assert!(
        malformed.iter().chain(&["tangled: a loop has two entries"]).all(|line| errors.contains(line)),
        "{errors}"
    );

    let (output, errors) = failure(inspect(&["disassemble"], &file));
    assert!(output.contains("       0      -  car\n") && output.contains("goto-if-nil 4"), "{output}");
    assert!(malformed.iter().all(|line| errors.contains(line)) && !errors.contains("tangled"), "{errors}");

    let report: Value = serde_json::from_str(&failure(inspect(&["decompile", "--json"], &file)).0).unwrap();
    assert_eq!((&report["functions"], &report["failed_functions"]), (&4.into(), &3.into()));
}

#[test]
fn bad_files_get_an_error() {
    let whole = fs::read(in_repository("tests/decompile/forms.elc")).unwrap();
    let deep = format!("(f {}#[0 \"\\300\\207\" [1] 1]{})", "(g ".repeat(100_000), ")".repeat(100_000));
    let long = format!("(defalias 'long #[257 \"{}\\207\" [] 1])", "@".repeat(100_000));
    let doubling = (1..40).fold(r#"#[0 "\300\207" [1] 1]"#.to_string(), |inner, label| {
        format!(r#"#[0 "\300\301B\207" [#{label}={inner} #{label}#] 2]"#)
    });
    let files = [
        (scratch("cut.elc", &whole[..whole.len() - 40]), "End of file during parsing"),
        (in_repository("tests/decompile/forms.el"), "not a compiled file"),
        (in_repository("tests/decompile/absent.elc"), "No such file"),
        (compiled("deep", &deep), "nested too deeply"),
        (compiled("circular", r#"(f '#1=(#[0 "\300\207" [1] 1] . #1#))"#), "nested too deeply"),
        (compiled("long", &long), "long: it is too large"),
        (compiled("doubling", &doubling), "it is too large"),
    ];
    for (file, message) in files {
        let (_, errors) = failure(inspect(&["decompile"], &file));
        assert!(errors.contains(message), "{errors}");
    }
}

#[test]
fn damaged_code_never_crashes_the_tools() {
    let whole = fs::read(in_repository("tests/decompile/forms.elc")).unwrap();
    let code: Vec<usize> = (100..whole.len() - 1).filter(|&at| whole[at] < 10).collect();
    let (mut random, mut failures) = (fastrand::Rng::with_seed(0), 0);
    for _ in 0..100 {
        let mut bytes = whole.clone();
        (0..20).for_each(|_| bytes[code[random.usize(..code.len())]] = random.u8(..32));
        for tool in ["disassemble", "decompile"] {
            let result = inspect(&[tool], &scratch("damaged.elc", &bytes));
            assert!(
                matches!(result.status.code(), Some(0 | 1)),
                "{}",
                String::from_utf8_lossy(&result.stderr)
            );
            failures += usize::from(!result.status.success());
        }
    }
    assert!(failures > 0);
}

fn setting(name: &str, default: &str) -> OsString {
    std::env::var_os(name).unwrap_or(default.into())
}

/// Loading Org would open the machine's message buses.
const NO_BUSES: [(&str, &str); 2] = [
    ("DBUS_SYSTEM_BUS_ADDRESS", "unix:path=/nonexistent"),
    ("DBUS_SESSION_BUS_ADDRESS", "unix:path=/nonexistent"),
];

fn compile_with_emacs(sources: &[PathBuf]) {
    let mut emacs = Command::new(setting("SPOOR_TEST_EMACS", "emacs"));
    emacs.envs(NO_BUSES);
    success(emacs.args(["-Q", "--batch", "-f", "batch-byte-compile"]).args(sources).output().unwrap());
}

#[test]
#[ignore = "needs Emacs 30"]
fn programs_give_their_output_after_a_round_trip() {
    let folders = ["benches/kernels", "benches/apps", "benches/startup", "tests/decompile"];
    let programs: Vec<PathBuf> =
        folders.iter().flat_map(|folder| files_in(&in_repository(folder), "el")).collect();
    let place = |folder: &str, file: &Path| format!("{folder}/{}", file.file_name().unwrap().display());
    let copies: Vec<PathBuf> =
        programs.iter().map(|file| scratch(&place("first", file), fs::read(file).unwrap())).collect();
    compile_with_emacs(&copies);
    let again: Vec<PathBuf> = copies
        .iter()
        .map(|file| scratch(&place("second", file), decompiled(&file.with_extension("elc"))))
        .collect();
    compile_with_emacs(&again);
    for (program, file) in programs.iter().zip(again) {
        let mut runner = Command::new(setting("SPOOR_TEST_BINARY", SPOOR));
        runner
            .args(["-Q", "--batch", "-l"])
            .arg(file.with_extension("elc"))
            .env("LC_ALL", "C.UTF-8")
            .envs(NO_BUSES);
        let expected = fs::read_to_string(program.with_extension("out")).unwrap();
        assert_eq!(success(runner.output().unwrap()), expected, "{}", program.display());
    }
    println!("{} programs gave their output", programs.len());
}

#[test]
#[ignore = "needs Emacs 30"]
fn random_functions_do_what_their_bytecode_does() {
    let number = |name: &str, default: &str| setting(name, default).to_str().unwrap().parse::<u64>().unwrap();
    let first = number("SPOOR_TEST_SEED", "0");
    let count = number("SPOOR_TEST_CASES", "300");
    let source = scratch("random.el", generate::program(first..first + count));
    compile_with_emacs(std::slice::from_ref(&source));
    let file = source.with_extension("elc");
    let [expected, found] =
        [file.clone(), scratch("random-again.el", decompiled(&file))].map(|file| success(run_on_core(&file)));
    assert_eq!(expected.lines().count() as u64, 8 * count);
    expected.lines().zip(found.lines()).for_each(|(expected, found)| assert_eq!(found, expected));
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn the_library_decompiles() {
    let library = interp::Library::find().unwrap().expect("Emacs 30's library is installed");
    let (mut functions, mut failed) = (0, 0);
    for file in files_in(&library.directory.join("emacs-lisp"), "elc") {
        let report: Value = serde_json::from_slice(&inspect(&["decompile", "--json"], &file).stdout).unwrap();
        functions += report["functions"].as_u64().unwrap();
        failed += report["failed_functions"].as_u64().unwrap();
    }
    println!("{} of {functions} functions decompile", functions - failed);
    assert!(functions > 1000 && failed * 20 <= functions);
}
