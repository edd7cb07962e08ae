//! Programs that need Emacs 30's Lisp library, and the caches. They are ignored unless asked for:
//! `SPOOR_LISP_DIR=... cargo test --test library -- --ignored`.

mod foreign;
mod transcripts;

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

fn spoor(cache: &Path) -> Command {
    spoor_after("true", cache)
}

/// Loading Org would open the machine's message buses.
const NO_BUSES: [(&str, &str); 2] = [
    ("DBUS_SYSTEM_BUS_ADDRESS", "unix:path=/nonexistent"),
    ("DBUS_SESSION_BUS_ADDRESS", "unix:path=/nonexistent"),
];

/// Runs spoor in 2 GB of address space, from a shell that has run `setup`.
fn spoor_after(setup: &str, cache: &Path) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!(r#"ulimit -v 2000000 && ulimit -t 60 && {setup} && exec "$@""#), "sh"])
        .args([env!("CARGO_BIN_EXE_spoor"), "-Q", "--batch"])
        .env("XDG_CACHE_HOME", cache)
        .env("LC_ALL", "C.UTF-8")
        .envs(NO_BUSES)
        .stdout(Stdio::piped());
    command
}

fn empty_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// The files in the cache, without its folders.
fn images(cache: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(cache.join("spoor")).unwrap().map(|entry| entry.unwrap().path());
    entries.filter(|path| path.is_file()).collect()
}

fn output(command: &mut Command) -> String {
    let result = command.output().unwrap();
    assert!(result.status.success(), "{}", String::from_utf8_lossy(&result.stderr));
    text_of(&result.stdout)
}

/// Bytes that are not UTF-8 stay distinct.
fn text_of(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

const PROBE: [&str; 2] =
    ["--eval", "(progn (require 'cl-lib) (princ (cl-loop for i to 4 sum i)) (princ (getenv \"PROBE\")))"];

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn cases_match_emacs() {
    let cache = empty_folder("cases");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/library");
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    for program in files.filter(|path| path.extension().is_some_and(|extension| extension == "el")) {
        let expected = text_of(&fs::read(program.with_extension("out")).unwrap());
        for threshold in ["-1", "3"] {
            let found = output(spoor(&cache).env("SPOOR_JIT_THRESHOLD", threshold).arg("-l").arg(&program));
            assert_eq!(found, expected, "{} at threshold {threshold}", program.display());
        }
    }
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn the_image_is_only_a_cache() {
    let cache = empty_folder("image");
    let first_runs = [(); 20].map(|()| spoor(&cache).env("PROBE", "first").args(PROBE).spawn().unwrap());
    for run in first_runs {
        assert_eq!(run.wait_with_output().unwrap().stdout, b"10first");
    }
    let images = images(&cache);
    assert_eq!(images.len(), 1);
    assert_eq!(output(spoor(&cache).env_remove("PROBE").args(PROBE)), "10nil");

    let image = || fs::File::options().write(true).open(&images[0]).unwrap();
    image().write_all_at(&vec![0x55; 8 << 20], 4 << 20).unwrap();
    assert_eq!(output(spoor(&cache).env("PROBE", "damaged").args(PROBE)), "10damaged");
    image().set_len(1 << 20).unwrap();
    assert_eq!(output(spoor(&cache).env("PROBE", "cut").args(PROBE)), "10cut");
    assert_eq!(output(spoor(&images[0]).env("PROBE", "unwritable").args(PROBE)), "10unwritable");
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn an_image_that_was_not_finished_is_not_used() {
    let cache = empty_folder("unfinished");
    let files = || images(&cache).len();
    let limited = output(spoor_after("ulimit -f 2000", &cache).env("PROBE", "limited").args(PROBE));
    assert_eq!((&*limited, files()), ("10limited", 0));
    for run in ["next", "mapped"] {
        assert_eq!(output(spoor(&cache).env("PROBE", run).args(PROBE)), format!("10{run}"));
    }
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn the_run_that_boots_compiles_its_loops_as_soon_as_any_other() {
    let program = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/sum.el");
    let run =
        spoor(&empty_folder("first-run")).env("SPOOR_JIT_LOG", "1").arg("-l").arg(program).output().unwrap();
    assert!(text_of(&run.stderr).contains("sum.el:4"));
}

/// Replaces text in a file by text of the same length, and leaves its time of modification as it was.
fn edit_unnoticeably(file: &Path, old: &str, new: &str) {
    let (bytes, modified) = (fs::read(file).unwrap(), file.metadata().unwrap().modified().unwrap());
    let at =
        bytes.windows(old.len()).position(|text| text == old.as_bytes()).expect("the text is in the file");
    // A child of another test must not inherit a descriptor that keeps the program busy, so `dd` does the writing.
    let script = format!(
        r#"printf %s "$1" | dd of="$2" bs=1 seek={at} conv=notrunc status=none && touch -m -d "$3" "$2""#
    );
    let time = modified.duration_since(std::time::UNIX_EPOCH).unwrap();
    let time = format!("@{}.{:09}", time.as_secs(), time.subsec_nanos());
    output(Command::new("sh").args(["-c", &script, "sh", new]).arg(file).arg(time));
    assert_eq!((old.len(), file.metadata().unwrap().modified().unwrap()), (new.len(), modified));
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn a_changed_binary_or_library_never_meets_an_old_image() {
    let (folder, installed) =
        (empty_folder("changes"), PathBuf::from(std::env::var_os("SPOOR_LISP_DIR").unwrap()));
    let (program, library) = (folder.join("spoor"), folder.join("lisp"));
    output(Command::new("cp").arg(env!("CARGO_BIN_EXE_spoor")).arg(&program));
    output(Command::new("cp").arg("-rs").args([&installed, &installed.with_file_name("etc"), &folder]));
    let own_copy = |name: &str| {
        fs::remove_file(library.join(name)).unwrap();
        fs::copy(installed.join(name), library.join(name)).unwrap();
        library.join(name)
    };
    let (compiled, map) = (own_copy("progmodes/elisp-mode.elc"), own_copy("../etc/charsets/JISX0201.map"));
    // The dynamic loader starts it, as some wrappers have it do, so the kernel knows of no change.
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let loader = maps.split_whitespace().find(|word| word.contains("/ld-linux")).unwrap();
    let run = || {
        let probe =
            "(prin1 (list (get 'inhibited-interaction 'error-message) (get 'lisp-interaction-mode 'probe)
                                  (with-temp-buffer (lisp-interaction-mode) mode-name)))";
        let mut command = Command::new(loader);
        command.envs(NO_BUSES);
        command
            .arg(&program)
            .args(["-Q", "--batch", "--eval", probe])
            .env("XDG_CACHE_HOME", folder.join("cache"));
        let answer = output(command.env("SPOOR_LISP_DIR", &library));
        let mut times: Vec<_> = images(&folder.join("cache"))
            .iter()
            .map(|image| image.metadata().unwrap().modified().unwrap())
            .collect();
        times.sort();
        (answer, times.pop().expect("an image is saved"))
    };
    let first = run();
    assert_eq!(first.0, r#"("User interaction while inhibited" nil "Lisp Interaction")"#);
    assert_eq!(run(), first, "the image is used again");

    edit_unnoticeably(&program, "while inhibited\" inhibited", "while forbidden\" inhibited");
    assert_eq!(run().0, r#"("User interaction while forbidden" nil "Lisp Interaction")"#);
    edit_unnoticeably(&compiled, "\"Lisp Interaction\"", "\"Lisp INTERACTION\"");
    let edited = run();
    assert_eq!(edited.0, r#"("User interaction while forbidden" nil "Lisp INTERACTION")"#);
    edit_unnoticeably(&map, "Generated", "GENERATED");
    assert_ne!(run().1, edited.1, "a changed map makes a new image");

    fs::remove_file(library.join("leim/leim-list.el")).unwrap();
    fs::write(library.join("leim/leim-list.el"), "(put 'lisp-interaction-mode 'probe t)").unwrap();
    assert_eq!(run().0, r#"("User interaction while forbidden" t "Lisp INTERACTION")"#);

    let is_native = || {
        let probe = "(prin1 (subrp (symbol-function 'keyboard-quit)))";
        let mut command = Command::new(&program);
        command.envs(NO_BUSES);
        command.args(["-Q", "--batch", "--eval", probe]).env("XDG_CACHE_HOME", folder.join("cache"));
        output(command.env("SPOOR_LISP_DIR", &library))
    };
    let native = folder.join("native-lisp/30.0-build/preloaded");
    assert_eq!(is_native(), "nil");
    fs::create_dir_all(&native).unwrap();
    assert_eq!(is_native(), "nil");
    fs::write(native.join("simple-fab5b0cf-00000000.eln"), "").unwrap();
    assert_eq!(is_native(), "t");
}

#[test]
fn a_library_of_another_version_is_named() {
    let folder = empty_folder("old-library");
    fs::write(folder.join("loadup.el"), "").unwrap();
    fs::write(folder.join("subr.elc"), format!("{:200}", ";ELC\n;;; in Emacs version 29.4\n")).unwrap();
    let result = spoor(&folder).env("SPOOR_LISP_DIR", &folder).output().unwrap();
    assert_eq!(result.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&result.stderr).contains("Emacs 29.4"));
}
