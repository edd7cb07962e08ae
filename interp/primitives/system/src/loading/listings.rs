//! Which names a folder lacks, so that a search asks the kernel once for each folder, and not for each suffix.

use super::folder_states::FolderStates;
use crate::files::errors::means_absent;
use lisp_vm::*;
use nix::sys::stat::FileStat;
use nix::sys::statfs::{self, FsType};
use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, io};

state! {
    /// By a folder's name: the number of searches so far, or its stamp and the sorted hashes of its names. The stamp of one that
    /// was missing is nil.
    FOLDERS: Option<HashTable>;
}

/// Listing a folder costs about as much as this many searches of it.
const SEARCHES_BEFORE_LISTING: usize = 4;
const MOST_FOLDERS: usize = 4096;
const MOST_NAMES: usize = 4096;
const LONGEST_NAME: usize = 255;
/// In seconds. Where times have no fraction, a change this soon after another might leave them as they were.
const COARSEST_TICK: i64 = 2;
/// Where each change of a folder shows in its stamp. Shared and virtual file systems make no such promise.
const LOCAL: [FsType; 6] = [
    statfs::EXT4_SUPER_MAGIC,
    statfs::XFS_SUPER_MAGIC,
    statfs::BTRFS_SUPER_MAGIC,
    statfs::F2FS_SUPER_MAGIC,
    statfs::TMPFS_MAGIC,
    statfs::OVERLAYFS_SUPER_MAGIC,
];

/// It has the time of the inode's last change, which no program can set.
fn stamp_of(data: &FileStat) -> Value {
    let identity = (data.st_dev, data.st_ino, data.st_ctime, data.st_ctime_nsec);
    Value::fixnum(BuildHasherDefault::<DefaultHasher>::new().hash_one(identity) as i64 >> 2)
}

/// Big-endian, so that a string of them sorts as the numbers do.
pub(super) type NameHash = [u8; 4];

/// Some file systems ignore case.
fn hash_of_name(name: &[u8]) -> NameHash {
    let add = |hash: u32, byte: &u8| hash.wrapping_mul(31).wrapping_add(byte.to_ascii_lowercase().into());
    name.iter().fold(0, add).to_be_bytes()
}

/// `None` for a name that a listing cannot rule out.
pub(super) fn hash_to_look_for(name: &[u8]) -> Option<NameHash> {
    let is_plain = (1..=LONGEST_NAME).contains(&name.len())
        && name[0] != b'.'
        && name.iter().all(|&byte| byte.is_ascii() && byte != b'/' && byte != 0);
    is_plain.then(|| hash_of_name(name))
}

/// Only of a folder whose next change will show in its stamp, and whose names are all ASCII.
fn hashes_of_names(folder: &Path, data: &FileStat) -> Option<Vec<NameHash>> {
    let tick = if data.st_ctime_nsec == 0 { COARSEST_TICK } else { 0 };
    if lisp_os::machine::file_clock() <= (data.st_ctime + tick, data.st_ctime_nsec)
        || !LOCAL.contains(&statfs::statfs(folder).ok()?.filesystem_type())
    {
        return None;
    }
    let hash = |(index, entry): (usize, io::Result<fs::DirEntry>)| {
        let name = entry.ok().filter(|_| index < MOST_NAMES)?.file_name();
        name.is_ascii().then(|| hash_of_name(name.as_bytes()))
    };
    let mut hashes: Vec<_> = fs::read_dir(folder).ok()?.enumerate().map(hash).collect::<Option<_>>()?;
    hashes.sort_unstable();
    Some(hashes)
}

fn folders(vm: &Leaf) -> Result<HashTable> {
    match FOLDERS.get(vm).filter(|table| table.count() < MOST_FOLDERS) {
        Some(table) => Ok(table),
        None => HashTable::new(vm, TableTest::Equal, None, 0).inspect(|&table| FOLDERS.set(vm, Some(table))),
    }
}

/// Up to the last slash of a name that is absolute and ASCII.
fn folder_of(file: &[u8]) -> Option<&[u8]> {
    let end = file.iter().rposition(|&byte| byte == b'/')?;
    (file.is_ascii() && file.starts_with(b"/")).then_some(&file[..=end])
}

/// Whether the folder that `stem` would be in has been listed, and lacks all these names.
pub(super) fn are_known_absent(
    vm: &mut Attempt,
    states: &mut FolderStates,
    stem: &[u8],
    names: &[NameHash],
) -> Result<bool> {
    let Some(name) = folder_of(stem) else { return Ok(false) };
    let folder = vm.string_of_bytes(name, false);
    let known = folders(vm)?.get(vm, folder.into())?.unwrap_or(NIL);
    let lacks_all = |vm: &Leaf, listing: Listing| names.iter().all(|&name| listing.lacks_name(vm, name));
    // Where a file may be there, the caller looks anyway.
    if !known.cdr_safe().as_string().is_some_and(|hashes| lacks_all(vm, Listing { folder, hashes })) {
        return Ok(false);
    }
    Ok(Listing::current(vm, states, folder, known.as_cons())?.is_some_and(|listing| lacks_all(vm, listing)))
}

/// What a folder held a moment ago.
#[derive(Clone, Copy)]
pub(super) struct Listing {
    /// It ends in a slash.
    folder: LispString,
    hashes: LispString,
}

impl Listing {
    /// That of the folder that `file` would be in, if it is quick to have.
    pub fn around(vm: &mut Attempt, file: LispString) -> Result<Option<Listing>> {
        let folder = folder_of(file.bytes(vm)).map(|name| vm.string_of_bytes(name, false));
        let Some(folder) = folder else { return Ok(None) };
        let known = folders(vm)?.get(vm, folder.into())?.unwrap_or(Value::fixnum(0));
        if let Some(searches) = known.as_natural().map(|earlier| earlier + 1) {
            folders(vm)?.put(vm, folder.into(), Value::natural(searches))?;
            // A folder that could not be listed gets another chance ever more rarely.
            if searches < SEARCHES_BEFORE_LISTING || !searches.is_power_of_two() {
                return Ok(None);
            }
        }
        Listing::current(vm, &mut FolderStates::default(), folder, known.as_cons())
    }

    fn current(
        vm: &mut Attempt,
        states: &mut FolderStates,
        folder: LispString,
        known: Option<Cons>,
    ) -> Result<Option<Listing>> {
        let hashes = match (states.of(folder.bytes(vm)), known) {
            (Err(error), _) if !means_absent(&error) => None,
            (Err(_), Some(known)) if known.car().is_nil() => known.cdr().as_string(),
            (Err(_), _) => Some(Listing::keep(vm, folder, NIL, &[])?),
            (Ok(data), Some(known)) if known.car() == stamp_of(&data) => known.cdr().as_string(),
            (Ok(_), Some(_)) => folders(vm)?.put(vm, folder.into(), Value::fixnum(0)).map(|()| None)?,
            (Ok(data), None) => {
                let path = Path::new(OsStr::from_bytes(folder.bytes(vm)));
                let Some(hashes) = hashes_of_names(path, &data) else { return Ok(None) };
                Some(Listing::keep(vm, folder, stamp_of(&data), &hashes)?)
            }
        };
        Ok(hashes.map(|hashes| Listing { folder, hashes }))
    }

    fn keep(vm: &mut Attempt, folder: LispString, stamp: Value, hashes: &[NameHash]) -> Result<LispString> {
        let hashes = vm.string_of_bytes(hashes.as_flattened(), false);
        let entry = vm.cons(stamp, hashes);
        folders(vm)?.put(vm, folder.into(), entry).map(|()| hashes)
    }

    pub fn lacks(self, vm: &Leaf, file: &[u8]) -> bool {
        let name = file.strip_prefix(self.folder.bytes(vm)).and_then(hash_to_look_for);
        name.is_some_and(|name| self.lacks_name(vm, name))
    }

    fn lacks_name(self, vm: &Leaf, name: NameHash) -> bool {
        let hashes = self.hashes.bytes(vm).as_chunks().0;
        hashes.binary_search_by_key(&u32::from_be_bytes(name), |&hash| u32::from_be_bytes(hash)).is_err()
    }
}

/// Lists a folder and those in it ahead of any search, for an image to keep.
pub fn list_folders(vm: &mut Vm, top: &Path) -> Result<()> {
    let entries = fs::read_dir(top).into_iter().flatten().flatten();
    let inner =
        entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path());
    for folder in inner.chain([top.to_owned()]) {
        let name = vm.string_of_bytes(folder.join("").as_os_str().as_bytes(), false);
        Listing::current(vm, &mut FolderStates::default(), name, None)?;
    }
    Ok(())
}
