//! The heap image in the user's cache folder. It is only a cache: whatever goes wrong here, the run boots instead.

use super::Library;
use lisp_vm::*;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::io::{self, IsTerminal};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// How many images stay, for those who use several builds or libraries.
const KEPT: usize = 4;

/// What the image depends on: this program, and the library.
fn key(library: &Library) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    library.directory.hash(&mut hasher);
    let files = ["", "loadup.el", "subr.elc", "emacs-lisp"].map(|name| library.directory.join(name));
    for path in files.into_iter().chain([std::env::current_exe().ok()?]) {
        let data = path.metadata().ok()?;
        (data.len(), data.mtime(), data.mtime_nsec()).hash(&mut hasher);
    }
    Some(hasher.finish())
}

fn folder() -> Option<PathBuf> {
    crate::user_folder("XDG_CACHE_HOME", ".cache")
}

/// An image is trusted as code is, so nobody else may have been able to write it.
fn is_private(data: &fs::Metadata) -> bool {
    data.uid() == nix::unistd::geteuid().as_raw() && data.mode() & 0o022 == 0
}

fn path(key: u64) -> Option<PathBuf> {
    Some(folder()?.join(format!("{key:016x}.image")))
}

/// What the image itself records. Whatever writes to the file later changes its time, and so breaks this.
fn seal(key: u64, written: SystemTime) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((key, written))
}

/// Maps the image, and says whether there was one.
pub(super) fn restore(vm: &mut Vm, library: &Library) -> bool {
    let opened = key(library).and_then(|key| {
        let file = File::open(path(key)?).ok()?;
        let written = file.metadata().ok().filter(is_private)?.modified().ok()?;
        Some((file, seal(key, written)))
    });
    let restored =
        opened.map_or(Ok(false), |(file, key)| vm.load_image(&file, key)).unwrap_or_else(|error| {
            eprintln!("spoor: cannot map the heap image: {error}");
            std::process::exit(1)
        });
    if !restored && io::stderr().is_terminal() {
        eprintln!("spoor: preparing Emacs {}'s Lisp library", library.version);
    }
    restored
}

/// Removes all but the newest images, and what a run that was killed left half written.
fn prune(folder: &Path) -> io::Result<()> {
    let aged = |entry: fs::DirEntry| {
        Some((entry.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default(), entry.path()))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(aged).collect();
    files.sort();
    let of_kind = |kind: &'static str| {
        files.iter().filter(move |file| file.1.extension().is_some_and(|extension| extension == kind))
    };
    of_kind("image")
        .skip(KEPT)
        .chain(of_kind("partial").filter(|file| file.0.as_secs() > 3600))
        .try_for_each(|file| fs::remove_file(&file.1))
}

pub(super) fn save(vm: &mut Vm, library: &Library) {
    let Some((key, (folder, path))) = key(library).and_then(|key| Some((key, folder().zip(path(key))?)))
    else {
        return;
    };
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    let saved = fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| {
        let file = File::options().write(true).create_new(true).mode(0o600).open(&partial)?;
        // Earlier than any write to come, in the unit that the file system keeps.
        file.set_modified(SystemTime::now() - Duration::from_secs(2))?;
        let written = file.metadata()?.modified()?;
        vm.save_image(&file, seal(key, written))?;
        file.set_modified(written)?;
        file.sync_all()?;
        fs::rename(&partial, &path)
    });
    // Neither failure harms the run.
    let _ = if saved.is_ok() { prune(&folder) } else { fs::remove_file(&partial) };
}
