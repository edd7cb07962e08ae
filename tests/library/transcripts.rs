//! The cache of compiled files. `cases/library/compiled-again.el` shows that it changes no meaning.

use super::{empty_folder, output, spoor, spoor_after};
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Writes a compiled file that prints `word`, and is long enough to be cached.
fn compiled(folder: &Path, word: &str) -> PathBuf {
    let (file, filler) = (folder.join(format!("{word}.elc")), "(quote filler)\n".repeat(1000));
    let header = ";ELC\x1e\0\0\0\n;;; Compiled\n;;; in Emacs version 30.1\n";
    fs::write(&file, format!("{header}{filler}(princ \"{word}\")\n")).unwrap();
    file
}

fn load(mut spoor: Command, file: &Path) -> String {
    output(spoor.arg("-l").arg(file))
}

fn transcripts(cache: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(cache.join("spoor/transcripts")).unwrap().map(|entry| entry.unwrap().path());
    entries.filter(|path| !path.ends_with("tally")).collect()
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn a_transcript_is_used_only_while_it_is_whole_and_private() {
    let cache = empty_folder("transcripts");
    let (file, other) = (compiled(&cache, "right"), compiled(&cache, "wrong"));
    output(&mut spoor(&cache));
    for run in [(); 8].map(|()| spoor(&cache).arg("-l").arg(&file).spawn().unwrap()) {
        assert_eq!(run.wait_with_output().unwrap().stdout, b"right");
    }
    let [transcript] = &transcripts(&cache)[..] else { panic!("runs that race leave one transcript") };
    let whole = fs::read(transcript).unwrap();
    // A run that cannot use the transcript replaces it. The open file keeps its inode from being used again.
    let is_used = || {
        let before = fs::File::open(transcript).unwrap();
        assert_eq!(load(spoor(&cache), &file), "right");
        assert_eq!(fs::read(transcript).unwrap(), whole);
        transcript.metadata().unwrap().ino() == before.metadata().unwrap().ino()
    };
    assert!(is_used());

    assert_eq!(load(spoor(&cache), &other), "wrong");
    let foreign = transcripts(&cache).into_iter().find(|path| path != transcript).unwrap();
    let mut edited = whole.clone();
    edited[whole.windows(5).position(|bytes| bytes == b"right").unwrap()] = b'l';
    for damaged in [edited, whole[..whole.len() / 2].to_vec(), Vec::new(), fs::read(foreign).unwrap()] {
        fs::write(transcript, damaged).unwrap();
        assert!(!is_used());
    }
    fs::set_permissions(transcript, fs::Permissions::from_mode(0o660)).unwrap();
    assert!(!is_used());
    assert!(is_used());
}

#[test]
#[ignore = "needs Emacs 30's Lisp library"]
fn the_cache_is_bounded_and_need_not_be_writable() {
    let cache = empty_folder("full-cache");
    let (folder, [first, second]) =
        (cache.join("spoor/transcripts"), ["first", "second"].map(|word| compiled(&cache, word)));
    assert_eq!(load(spoor(&cache), &first), "first");
    let kept = transcripts(&cache);

    assert_eq!(load(spoor_after("ulimit -f 4", &cache), &second), "second");
    assert_eq!(transcripts(&cache), kept, "a write that fails leaves nothing");

    fs::write(folder.join("left-by-a-kill.partial"), "").unwrap();
    fs::write(folder.join("tally"), vec![0; (128 << 20) / 4096]).unwrap();
    assert_eq!(load(spoor(&cache), &second), "second");
    let after = transcripts(&cache);
    assert!(after.len() == 1 && after != kept && folder.join("tally").metadata().unwrap().len() < 10);

    fs::remove_dir_all(&folder).unwrap();
    fs::write(&folder, "no folder").unwrap();
    assert_eq!(load(spoor(&cache), &first), "first");
}
