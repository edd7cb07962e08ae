//! Waiting until descriptors are ready.

use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

/// An interest in a descriptor. It does not keep that open: one that was closed counts as ready.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Watch(libc::pollfd);

impl Watch {
    pub fn reading(descriptor: impl AsFd) -> Watch {
        Watch(libc::pollfd { fd: descriptor.as_fd().as_raw_fd(), events: libc::POLLIN, revents: 0 })
    }

    pub fn writing(descriptor: impl AsFd) -> Watch {
        Watch(libc::pollfd { events: libc::POLLOUT, ..Watch::reading(descriptor).0 })
    }

    /// The same for equal interests.
    pub fn key(self) -> (i32, i16) {
        (self.0.fd, self.0.events)
    }

    pub fn is_ready(self) -> bool {
        self.0.revents != 0
    }
}

/// Returns false if a signal ended the wait.
pub fn wait(watches: &mut [Watch], limit: Duration) -> bool {
    const LONGEST: u64 = 3600;
    let limit =
        libc::timespec { tv_sec: limit.as_secs().min(LONGEST) as _, tv_nsec: limit.subsec_nanos().into() };
    watches.iter_mut().for_each(|watch| watch.0.revents = 0);
    // SAFETY: a watch is a `pollfd`, and there are this many.
    unsafe { libc::ppoll(watches.as_mut_ptr().cast(), watches.len() as _, &limit, std::ptr::null()) >= 0 }
}
