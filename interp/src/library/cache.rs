//! The heap image in the user's cache folder. It is only a cache: whatever goes wrong here, the run boots instead.
//!
//! After the heap, the file lists what the boot read, and ends with the length of that list.

use super::Library;
use super::sources::{Sources, stamp_of_program};
use lisp_system::cache_files::{self, WithinLimit};
use lisp_vm::*;
use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// How many images stay, for those who use several builds or libraries.
const KEPT: usize = 4;

fn hash_of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// The user's cache folder, as this program and this library use it.
pub(super) struct Cache<'a> {
    folder: PathBuf,
    library: &'a Library,
    key: u64,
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

impl Cache<'_> {
    pub fn of(library: &Library) -> Option<Cache<'_>> {
        let key = hash_of((&library.directory, stamp_of_program()?));
        Some(Cache { folder: crate::user_folder("XDG_CACHE_HOME", ".cache")?, library, key })
    }

    fn image(&self) -> PathBuf {
        self.folder.join(format!("{:016x}.image", self.key))
    }

    pub fn transcripts(&self) -> lisp_system::Transcripts {
        lisp_system::Transcripts(Some((self.folder.join("transcripts"), self.key)))
    }

    /// Maps the image, and says whether there was one.
    pub fn restore(&self, vm: &mut Vm) -> bool {
        let opened = cache_files::open_private(&self.image()).and_then(|(file, data)| {
            let seal = seal(self.key, self.library, &read_sources(&file, data.len())?, data.modified().ok()?);
            Some((file, seal))
        });
        opened.map_or(Ok(false), |(file, seal)| vm.load_image(&file, seal)).unwrap_or_else(|error| {
            eprintln!("spoor: cannot map the heap image: {error}");
            std::process::exit(1)
        })
    }

    /// Saves the heap of a boot that began at `started`.
    pub fn save(&self, vm: &mut Vm, started: SystemTime) -> io::Result<()> {
        let sources = Sources::of_boot(vm, self.library);
        cache_files::create_folder(&self.folder)?;
        cache_files::replace(&self.image(), |file| {
            // Earlier than any write to come, in the unit that the file system keeps.
            file.set_modified(SystemTime::now() - Duration::from_secs(2))?;
            let written = file.metadata()?.modified()?;
            let seal = seal(self.key, self.library, &sources, written);
            if sources.have_changed_since(self.library, started) {
                return Err(io::Error::other("the library changed during the boot"));
            }
            let mut out = WithinLimit::new(file, 0)?;
            lisp_coding::note_repertoires(vm);
            vm.save_image(&mut out, seal)?;
            out.write_all(&[&sources.0[..], &(sources.0.len() as u64).to_ne_bytes()].concat())?;
            file.set_modified(written)?;
            file.sync_all()
        })?;
        prune(&self.folder)
    }
}
