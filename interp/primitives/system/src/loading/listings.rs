//! Which names a folder lacks, so that a search asks the kernel once for each folder, and not for each suffix.

use crate::files::errors::means_absent;
use hashbrown::{HashMap, HashSet};
use nix::sys::statfs;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{SystemTime, UNIX_EPOCH};

/// Listing a folder costs about as much as this many searches of it.
const SEARCHES_BEFORE_LISTING: u32 = 4;
const MOST_FOLDERS: usize = 4096;
const MOST_NAMES: usize = 4096;
/// In seconds. A change this soon after another might leave the folder's times as they were.
const COARSEST_TICK: i64 = 2;

/// The device, the inode, and the time of its last change, which no program can set.
type Stamp = (u64, u64, i64, i64);

fn stamp_of(data: &fs::Metadata) -> Stamp {
    (data.dev(), data.ino(), data.ctime(), data.ctime_nsec())
}

/// Some file systems ignore case.
fn hash_of_name(name: &[u8]) -> u64 {
    name.iter().fold(0, |hash: u64, byte| {
        (hash.rotate_left(7) ^ u64::from(byte.to_ascii_lowercase())).wrapping_mul(31)
    })
}

/// The hashes of a folder's names, which are all ASCII.
#[derive(Default)]
pub(super) struct Listing(HashSet<u64>);

impl Listing {
    /// Only of a folder whose next change will show in its stamp. Shared and virtual file systems make no such promise.
    fn of(folder: &Path, data: &fs::Metadata) -> Option<Listing> {
        use statfs::*;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs() as i64;
        let local = [
            EXT4_SUPER_MAGIC,
            XFS_SUPER_MAGIC,
            BTRFS_SUPER_MAGIC,
            F2FS_SUPER_MAGIC,
            TMPFS_MAGIC,
            OVERLAYFS_SUPER_MAGIC,
        ];
        if now - data.ctime() <= COARSEST_TICK || !local.contains(&statfs(folder).ok()?.filesystem_type()) {
            return None;
        }
        let hash = |(index, entry): (usize, std::io::Result<fs::DirEntry>)| {
            let name = entry.ok().filter(|_| index < MOST_NAMES)?.file_name();
            name.is_ascii().then(|| hash_of_name(name.as_bytes()))
        };
        fs::read_dir(folder).ok()?.enumerate().map(hash).collect::<Option<_>>().map(Listing)
    }

    pub fn lacks(&self, name: &[u8]) -> bool {
        let is_ordinary =
            name.is_ascii() && !name.starts_with(b".") && !name.contains(&b'/') && !name.contains(&0);
        is_ordinary && (1..=255).contains(&name.len()) && !self.0.contains(&hash_of_name(name))
    }
}

#[derive(Default)]
struct Folder {
    searches: u32,
    listing: Option<(Stamp, Rc<Listing>)>,
}

#[derive(Default)]
pub(super) struct Listings(HashMap<Vec<u8>, Folder>);

impl Listings {
    /// What the folder holds at this moment, if that is quick to tell. Its name ends in a slash.
    pub fn current(&mut self, name: &[u8]) -> Option<Rc<Listing>> {
        if self.0.len() > MOST_FOLDERS {
            self.0.clear();
        }
        let folder = self.0.entry_ref(name).or_default();
        folder.searches = folder.searches.saturating_add(1);
        // One that could not be listed gets another chance ever more rarely.
        if folder.listing.is_none()
            && (folder.searches < SEARCHES_BEFORE_LISTING || !folder.searches.is_power_of_two())
        {
            return None;
        }
        // With the dot, this fails where the folder may not be searched.
        let path = PathBuf::from(std::ffi::OsStr::from_bytes(&[name, b"."].concat()));
        let data = match path.metadata() {
            Ok(data) => data,
            Err(error) => return means_absent(&error).then(Rc::default),
        };
        match &folder.listing {
            Some((stamp, _)) if *stamp != stamp_of(&data) => *folder = Folder::default(),
            Some(_) => {}
            None => {
                folder.listing = Listing::of(&path, &data).map(|listing| (stamp_of(&data), listing.into()))
            }
        }
        folder.listing.as_ref().map(|(_, listing)| listing.clone())
    }
}
