//! What an image is made from, and whether that is still what it was.

use super::Library;
use lisp_vm::*;
use nix::sys::stat::{FileStat, fstatat, stat};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

/// A file's identity. A store such as Nix's makes all times of modification equal, but no program can set the time
/// of the last change of an inode.
#[derive(Hash, PartialEq)]
pub(crate) struct Stamp {
    inode: u64,
    size: i64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl From<FileStat> for Stamp {
    fn from(data: FileStat) -> Stamp {
        let (modified, changed) = ((data.st_mtime, data.st_mtime_nsec), (data.st_ctime, data.st_ctime_nsec));
        Stamp { inode: data.st_ino, size: data.st_size, modified, changed }
    }
}

/// Of the file that runs, even if another has taken its name since. The kernel takes a loader that started it, such
/// as `ld.so` or Valgrind, for the program, so the file that this code is mapped from comes first.
pub(super) fn stamp_of_program() -> Option<Stamp> {
    let (maps, here) = (std::fs::read("/proc/self/maps").ok()?, stamp_of_program as *const () as usize);
    let mapped = maps.split(|&byte| byte == b'\n').find_map(|line| {
        let (fields, name) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
        let mut bounds =
            str::from_utf8(fields).ok()?.split(['-', ' ']).map(|hex| usize::from_str_radix(hex, 16).ok());
        (bounds.next()??..bounds.next()??).contains(&here).then_some(name)
    });
    mapped.and_then(|name| stat(name).ok()).or_else(|| stat("/proc/self/exe").ok()).map(Stamp::from)
}

/// The files that a boot read and the folders that it found them in, each name ended by a zero. A folder changes
/// when it gets a file that would be found first.
#[derive(Hash)]
pub(super) struct Sources(pub Vec<u8>);

impl Sources {
    pub fn of_boot(vm: &mut Leaf, library: &Library) -> Sources {
        let loaded = var!(vm, "load-history").items().filter_map(|entry| entry.car_safe().as_string());
        let mut files: BTreeSet<PathBuf> =
            loaded.map(|name| OsStr::from_bytes(name.bytes(vm)).into()).collect();
        files.extend(["loadup.el", "subdirs.el"].map(|name| library.directory.join(name)));
        files.insert(library.data_directory().join("DOC"));
        files.extend(vm.extension::<lisp_coding::MapFiles>().0.iter().cloned());
        let folders: BTreeSet<&Path> = files.iter().filter_map(|file| file.parent()).collect();
        let (mut list, native) = (Vec::new(), library.native_directories());
        for path in files.iter().chain(&native).map(PathBuf::as_path).chain(folders) {
            // A short name is quicker to look up.
            let short =
                match (path.strip_prefix(&library.directory), path.strip_prefix(library.data_directory())) {
                    (Ok(name), _) => Path::new(".").join(name),
                    (_, Ok(name)) => Path::new("../etc").join(name),
                    _ => path.to_owned(),
                };
            list.extend(short.as_os_str().as_bytes().iter().chain(b"\0"));
        }
        Sources(list)
    }

    pub fn stamps(&self, library: &Library) -> Vec<Option<Stamp>> {
        let Ok(folder) = std::fs::File::open(&library.directory) else { return Vec::new() };
        let stamp = |name: &[u8]| fstatat(&folder, name, nix::fcntl::AtFlags::empty()).ok().map(Stamp::from);
        self.0.split(|&byte| byte == 0).filter(|name| !name.is_empty()).map(stamp).collect()
    }

    /// A time in the future is the work of a wrong clock, and no change.
    pub fn have_changed_since(&self, library: &Library, start: SystemTime) -> bool {
        let [start, now] = [start, SystemTime::now()]
            .map(|time| time.duration_since(UNIX_EPOCH).unwrap_or_default())
            .map(|time| (time.as_secs() as i64, i64::from(time.subsec_nanos())));
        self.stamps(library).iter().flatten().any(|stamp| (start..=now).contains(&stamp.changed))
    }
}
