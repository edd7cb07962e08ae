//! Random sequences of file, process and time primitives must do in spoor what they do in Emacs: the same values,
//! errors and calls, and the same tree afterwards. `steps.eld` has the grammar, and `sequences.el` runs it.
//!
//! `SPOOR_TEST_EMACS` is the absolute name of Emacs 30. `SPOOR_TEST_SEQUENCES` says how many to run, `SPOOR_TEST_SEED`
//! which is the first, and `SPOOR_TEST_BINARY` names another build of spoor. Run it with
//! `SPOOR_LISP_DIR=... SPOOR_TEST_EMACS=... cargo test --test random_system -- --ignored`.

use nix::sys::stat::Mode;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;

/// How many sequences one process runs.
const BATCH: u64 = 100;
/// `sequences.el` gives files earlier times than this. A later one is the clock's.
const LATEST_SET_TIME: i64 = 1_200_000_000;

fn setting(name: &str, default: &str) -> String {
    std::env::var(name).unwrap_or(default.into())
}

/// Describes each file below `path`, and opens it up so that it can be read and removed.
fn describe_tree(path: &Path, lines: &mut Vec<String>) {
    let data = path.symlink_metadata().unwrap();
    let time = Some((data.mtime(), data.mtime_nsec())).filter(|time| time.0 < LATEST_SET_TIME);
    if !data.is_symlink() {
        fs::set_permissions(path, Permissions::from_mode(data.mode() & 0o7777 | 0o700)).unwrap();
    }
    let contents = match data.file_type() {
        kind if kind.is_symlink() => path.read_link().unwrap().into_os_string().into_encoded_bytes(),
        kind if kind.is_file() => fs::read(path).unwrap(),
        _ => Vec::new(),
    };
    // The modes of a file with several names are opened up when the first is described, on both sides alike.
    let (mode, links, owner) = (data.mode(), data.nlink(), (data.uid(), data.gid()));
    lines.push(format!("file {path:?} {mode:o} {links} {owner:?} {time:?} {}", contents.escape_ascii()));
    if data.is_dir() {
        let mut entries: Vec<_> = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()).collect();
        entries.sort();
        entries.iter().for_each(|entry| describe_tree(entry, lines));
    }
}

/// For each seed, what the sequence printed and then its tree.
fn run(program: &str, folder: &Path, seeds: std::ops::Range<u64>) -> Vec<Vec<String>> {
    // Each program runs in a fresh folder of the same name, and under the same name, so that all paths agree.
    fs::create_dir(folder).unwrap();
    std::os::unix::fs::symlink(program, folder.join("emacs")).unwrap();
    for seed in seeds.clone() {
        fs::create_dir(folder.join(seed.to_string())).unwrap();
        nix::unistd::mkfifo(&folder.join(format!("{seed}/fifo")), Mode::S_IRUSR | Mode::S_IWUSR).unwrap();
    }
    let mut command = Command::new("sh");
    command.args(["-c", r#"ulimit -c 0 && exec "$@""#, "sh"]);
    // Root is refused nothing, so every other batch gives up its privileges.
    if nix::unistd::geteuid().is_root() && (seeds.start / BATCH).is_multiple_of(2) {
        command.args(["setpriv", "--bounding-set", "-dac_override,-dac_read_search,-fowner,-chown,-fsetid"]);
    }
    let no_bus = format!("unix:path={}/no-bus", folder.display());
    let child = (command.args(["./emacs", "-Q", "--batch", "-l"]))
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/random_system/sequences.el"))
        .args([seeds.start, seeds.end - seeds.start].map(|number| number.to_string()))
        .current_dir(folder)
        .envs([("LC_ALL", "C.UTF-8"), ("TZ", "America/Sao_Paulo")])
        .envs([("DBUS_SYSTEM_BUS_ADDRESS", &no_bus), ("DBUS_SESSION_BUS_ADDRESS", &no_bus)])
        .envs([("HOME", folder), ("TMPDIR", folder)])
        .env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("random-system-cache"))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (pid, result) = (child.id(), child.wait_with_output().unwrap());
    let printed = String::from_utf8_lossy(&result.stdout);
    let (last, errors) =
        (printed.lines().last().unwrap_or_default(), String::from_utf8_lossy(&result.stderr));
    assert!(
        result.status.success(),
        "{program} ended with {} in {seeds:?}, at {last}\n{errors}",
        result.status
    );
    let anonymous = |line: &String| line.replace(&format!(".{pid}:"), ".PID:");
    let transcripts: Vec<&str> = printed.split("sequence ").skip(1).collect();
    assert_eq!(transcripts.len() as u64, seeds.end - seeds.start);
    let whole = |(seed, transcript): (u64, &str)| {
        let mut lines: Vec<String> = transcript.lines().map(str::to_owned).collect();
        describe_tree(&folder.join(seed.to_string()), &mut lines);
        lines.iter().map(anonymous).collect()
    };
    let results = seeds.zip(transcripts).map(whole).collect();
    fs::remove_dir_all(folder).unwrap();
    results
}

/// The first difference, after the step that it belongs to.
fn difference(expected: &[String], found: &[String]) -> Option<String> {
    let at = (0..expected.len().max(found.len())).find(|&at| expected.get(at) != found.get(at))?;
    let step = expected[..at].iter().rfind(|line| line.starts_with("step ") || line.starts_with("file "));
    let [seed, step, expected, found] =
        [expected.first(), step, expected.get(at), found.get(at)].map(|line| line.map_or("", String::as_str));
    Some(format!("seed {seed}: {step}\n  emacs: {expected}\n  spoor: {found}"))
}

#[test]
#[ignore = "needs Emacs 30"]
fn sequences_agree_with_emacs() {
    let [first, count] = [("SPOOR_TEST_SEED", "0"), ("SPOOR_TEST_SEQUENCES", "200")]
        .map(|(name, default)| setting(name, default).parse::<u64>().unwrap());
    let emacs = std::env::var("SPOOR_TEST_EMACS").expect("SPOOR_TEST_EMACS is the absolute name of Emacs 30");
    let programs = [emacs, setting("SPOOR_TEST_BINARY", env!("CARGO_BIN_EXE_spoor"))];
    let batches = Mutex::new((first..first + count).step_by(BATCH as usize));
    let differences = Mutex::new(Vec::new());
    let work = || {
        while let Some(start) = { batches.lock().unwrap().next() } {
            let (scratch, seeds) = (tempfile::tempdir().unwrap(), start..(start + BATCH).min(first + count));
            let folder = scratch.path().canonicalize().unwrap().join("run");
            let [expected, found] = programs.each_ref().map(|program| run(program, &folder, seeds.clone()));
            let new = expected.iter().zip(&found).filter_map(|(expected, found)| difference(expected, found));
            differences.lock().unwrap().extend(new);
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work));
    });
    let differences = differences.into_inner().unwrap();
    assert!(
        differences.is_empty(),
        "{} of {count} sequences differ\n{}",
        differences.len(),
        differences.join("\n")
    );
    println!("{count} sequences agree with Emacs");
}
