//! The states of the folders along one search. Most of `load-path` lies in one folder, whose name the kernel then follows once.

use nix::fcntl::{self, AtFlags, OFlag};
use nix::sys::stat::{self, FileStat, Mode};
use std::io;
use std::os::fd::OwnedFd;

/// It must not outlast the search, since a name may come to mean another folder.
#[derive(Default)]
pub(super) struct FolderStates {
    /// The name of the last folder's parent.
    parent: Vec<u8>,
    /// That parent, once a second folder has had it.
    opened: Option<OwnedFd>,
}

impl FolderStates {
    /// The state of a folder whose name is absolute and ends in a slash.
    pub fn of(&mut self, folder: &[u8]) -> io::Result<FileStat> {
        let own_start =
            folder[..folder.len() - 1].iter().rposition(|&byte| byte == b'/').map_or(0, |at| at + 1);
        let (parent, own) = folder.split_at(own_start);
        if self.parent != parent {
            *self = FolderStates { parent: parent.to_vec(), opened: None };
        } else if self.opened.is_none() {
            self.opened = fcntl::open(parent, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty()).ok();
        }
        // With the dot, the look fails where the folder may not be searched.
        let with_dot = |name: &[u8]| [name, b"."].concat();
        Ok(match &self.opened {
            Some(opened) if own != b"/" => stat::fstatat(opened, &with_dot(own)[..], AtFlags::empty())?,
            _ => stat::stat(&with_dot(folder)[..])?,
        })
    }
}
