//! The heap image in the user's cache folder. It is only a cache: whatever goes wrong here, the run boots instead.
//!
//! After the heap, the file lists what the boot read, and ends with the length of that list.

use super::Library;
use super::sources::{Sources, stamp_of_program};
use lisp_vm::*;
use nix::sys::resource::{Resource, getrlimit};
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// How many images stay, for those who use several builds or libraries.
const KEPT: usize = 4;

fn hash_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Which image serves this program and this library.
fn key(library: &Library) -> Option<u64> {
    Some(hash_of((&library.directory, stamp_of_program()?)))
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

/// What the image itself records. A change of a source breaks it, and so does a later write, by the file's time.
fn seal(key: u64, library: &Library, sources: &Sources, written: SystemTime) -> u64 {
    hash_of((key, sources, sources.stamps(library), written))
}

fn read_sources(file: &File, len: u64) -> Option<Sources> {
    const LONGEST: u64 = 1 << 20;
    let (end, mut size) = (len.checked_sub(8)?, [0; 8]);
    file.read_exact_at(&mut size, end).ok()?;
    let size = Some(u64::from_ne_bytes(size)).filter(|&size| size <= LONGEST)?;
    let mut list = vec![0; size as usize];
    file.read_exact_at(&mut list, end.checked_sub(size)?).ok().map(|()| Sources(list))
}

/// Maps the image, and says whether there was one.
pub(super) fn restore(vm: &mut Vm, library: &Library) -> bool {
    let opened = key(library).and_then(|key| {
        let file = File::open(path(key)?).ok()?;
        let data = file.metadata().ok().filter(is_private)?;
        let seal = seal(key, library, &read_sources(&file, data.len())?, data.modified().ok()?);
        Some((file, seal))
    });
    let restored =
        opened.map_or(Ok(false), |(file, seal)| vm.load_image(&file, seal)).unwrap_or_else(|error| {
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

/// Fails before a write would pass the limit on a file's size, whose signal would end the run.
struct WithinLimit<'a> {
    file: &'a File,
    room: u64,
}

impl Write for WithinLimit<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() as u64 > self.room {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.file.write(bytes).inspect(|&count| self.room -= count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Saves the heap of a boot that began at `started`.
pub(super) fn save(vm: &mut Vm, library: &Library, started: SystemTime) {
    let Some((key, (folder, path))) = key(library).and_then(|key| Some((key, folder().zip(path(key))?)))
    else {
        return;
    };
    let (sources, partial) =
        (Sources::of_boot(vm, library), path.with_extension(format!("{}.partial", std::process::id())));
    let saved = fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).and_then(|()| {
        let file = File::options().write(true).create_new(true).mode(0o600).open(&partial)?;
        // Earlier than any write to come, in the unit that the file system keeps.
        file.set_modified(SystemTime::now() - Duration::from_secs(2))?;
        let written = file.metadata()?.modified()?;
        let seal = seal(key, library, &sources, written);
        if sources.have_changed_since(library, started) {
            return Err(io::Error::other("the library changed during the boot"));
        }
        let mut out = WithinLimit { file: &file, room: getrlimit(Resource::RLIMIT_FSIZE)?.0 };
        lisp_coding::note_repertoires(vm);
        vm.save_image(&mut out, seal)?;
        out.write_all(&[&sources.0[..], &(sources.0.len() as u64).to_ne_bytes()].concat())?;
        file.set_modified(written)?;
        file.sync_all()?;
        fs::rename(&partial, &path)
    });
    // Neither failure harms the run.
    let _ = if saved.is_ok() { prune(&folder) } else { fs::remove_file(&partial) };
}
