//! Programs that need Emacs 30's Lisp library, and the heap image. They are ignored unless asked for:
//! `SPOOR_LISP_DIR=... cargo test --test library -- --ignored`.

use std::fs;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

fn spoor(cache: &Path) -> Command {
    spoor_after("true", cache)
}

/// Runs spoor in 2 GB of address space, from a shell that has run `setup`.
fn spoor_after(setup: &str, cache: &Path) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!(r#"ulimit -v 2000000 && ulimit -t 60 && {setup} && exec "$@""#), "sh"])
        .args([env!("CARGO_BIN_EXE_spoor"), "-Q", "--batch"])
        .env("XDG_CACHE_HOME", cache)
        .env("LC_ALL", "C.UTF-8")
        .stdout(Stdio::piped());
    command
}

fn empty_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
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
    let images: Vec<PathBuf> =
        fs::read_dir(cache.join("spoor")).unwrap().map(|entry| entry.unwrap().path()).collect();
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
    let files = || fs::read_dir(cache.join("spoor")).unwrap().count();
    // Past the limit on a file's size, a write fails as on a full disk, or else its signal kills the process.
    let full = output(spoor_after("ulimit -f 2000 && trap '' XFSZ", &cache).env("PROBE", "full").args(PROBE));
    assert_eq!((&*full, files()), ("10full", 0));
    let killed = spoor_after("ulimit -f 2000 && ulimit -c 0", &cache).args(PROBE).output().unwrap();
    assert_eq!((killed.status.signal(), files()), (Some(libc::SIGXFSZ), 1));
    for run in ["next", "mapped"] {
        assert_eq!(output(spoor(&cache).env("PROBE", run).args(PROBE)), format!("10{run}"));
    }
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
