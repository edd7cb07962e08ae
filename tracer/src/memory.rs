//! Reserved address space, for heaps, stacks and code.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::OnceLock;

const UNIT: usize = 1 << 20;

/// The least memory limit of the control groups that `membership` lists and of those above them, in bytes.
fn group_limit(membership: &str, root: &Path) -> Option<usize> {
    let limits = membership.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (tree, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit =
            |group: &Path| std::fs::read_to_string(tree.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit).min()
    });
    limits.min()
}

/// The address space that all reservations must share.
fn address_space() -> usize {
    // A control group counts only the pages that are used, and live data may take under a quarter of this space.
    // So the heap is collected in time, and a runaway program gets an error before the kernel kills it.
    const SPARSENESS: usize = 4;
    static GROUP: OnceLock<Option<usize>> = OnceLock::new();
    let group = GROUP.get_or_init(|| {
        group_limit(&std::fs::read_to_string("/proc/self/cgroup").ok()?, "/sys/fs/cgroup".as_ref())
    });
    let [all, writable] = [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: `limit` is a valid place for the answer, and stays infinite on failure.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur as usize
    });
    all.min(writable).min(group.map_or(usize::MAX, |limit| limit.saturating_mul(SPARSENESS)))
}

/// Zeroed pages that cost nothing until they are touched, and never move.
pub struct Reservation {
    start: usize,
    len: usize,
}

impl Reservation {
    /// `wanted` bytes, or `1 / share` of the address space that the limits leave, if that is less.
    pub fn size_within_limit(wanted: usize, share: usize) -> usize {
        wanted.min((address_space() / share).next_multiple_of(UNIT))
    }

    /// Reserves at most `size_within_limit`.
    pub fn within_limit(wanted: usize, share: usize) -> io::Result<Reservation> {
        let mut len = Reservation::size_within_limit(wanted, share);
        loop {
            match Reservation::new(len) {
                // Strict overcommit accounting refuses what the limit allows.
                Err(_) if len > 16 * UNIT => len = (len / 2).next_multiple_of(UNIT),
                result => return result,
            }
        }
    }

    pub fn new(len: usize) -> io::Result<Reservation> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping at an address of the kernel's choice touches no existing memory.
        let start = unsafe {
            libc::mmap(std::ptr::null_mut(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Reservation { start: start as usize, len })
    }

    /// A reservation of which little will be used, so that a huge page would be wasted on it.
    pub fn sparse(len: usize) -> io::Result<Reservation> {
        Reservation::new(len).inspect(|memory| memory.avoid_huge_pages(0..len))
    }

    pub fn avoid_huge_pages(&self, part: Range<usize>) {
        let len = part.end.min(self.len).saturating_sub(part.start);
        // SAFETY: the range is inside the mapping or empty, and this advice leaves its contents alone.
        unsafe { libc::madvise((self.start + part.start) as *mut _, len, libc::MADV_NOHUGEPAGE) };
    }

    /// The same amount of fresh memory at `address` if that is free, and otherwise this reservation.
    pub fn moved_to(self, address: usize) -> Reservation {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: without `MAP_FIXED` the address is a hint, and no existing memory is touched.
        match unsafe {
            libc::mmap(address as *mut _, self.len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
        } {
            libc::MAP_FAILED => self,
            start => Reservation { start: start as usize, len: self.len },
        }
    }

    /// Makes `part` a private copy of the same part of a file's bytes from `offset` on. All are whole pages.
    ///
    /// # Safety
    /// Nothing refers to what that part held.
    pub unsafe fn map_file(&self, file: &File, offset: usize, part: Range<usize>) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.remap(part.clone(), 0, file.as_raw_fd(), offset + part.start) }?;
        // What has left the kernel's cache is then read back in huge pages.
        self.prefer_huge_pages(part.start);
        Ok(())
    }

    /// Puts fresh pages, huge ones if it can, from `offset` on. That is a whole number of pages.
    ///
    /// # Safety
    /// Nothing refers to what that part held.
    pub unsafe fn clear_from(&self, offset: usize) -> io::Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.remap(offset..self.len, libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1, 0) }
            .map(|()| self.prefer_huge_pages(offset))
    }

    /// Reads `len` bytes of a file to the start.
    ///
    /// # Safety
    /// Nothing refers to what those bytes held.
    pub unsafe fn read_file(&self, file: &File, offset: usize, len: usize) -> io::Result<()> {
        assert!(len <= self.len);
        // SAFETY: these bytes are mapped, and nothing else refers to them.
        file.read_exact_at(
            unsafe { std::slice::from_raw_parts_mut(self.start as *mut u8, len) },
            offset as u64,
        )
    }

    /// # Safety
    /// Nothing refers to what `part` held.
    unsafe fn remap(&self, part: Range<usize>, flags: i32, file: RawFd, offset: usize) -> io::Result<()> {
        assert!(part.end <= self.len);
        if part.is_empty() {
            return Ok(());
        }
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_FIXED | flags);
        // SAFETY: the part is inside this reservation, and the caller gives up its contents.
        match unsafe {
            libc::mmap((self.start + part.start) as *mut _, part.len(), access, flags, file, offset as _)
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.len
    }

    /// Asks for huge pages from `offset` on. The kernel is free to refuse.
    pub fn prefer_huge_pages(&self, offset: usize) {
        if offset < self.len {
            // SAFETY: the range is inside the mapping, and this advice leaves its contents alone.
            unsafe { libc::madvise((self.start + offset) as *mut _, self.len - offset, libc::MADV_HUGEPAGE) };
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and its owner is done with it.
        unsafe { libc::munmap(self.start as *mut _, self.len) };
    }
}

/// Asks the processor for memory ahead of its use, so that several waits overlap.
#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch reads nothing that the program sees, and never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as *const i8);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_control_group_counts() {
        let root = std::env::temp_dir().join(format!("spoor-groups-{}", std::process::id()));
        for (file, limit) in [
            ("a/memory.max", "2000\n"),
            ("a/b/memory.max", "max\n"),
            ("a/b/c/memory.max", "3000\n"),
            ("memory/memory.limit_in_bytes", "1000\n"),
        ] {
            std::fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            std::fs::write(root.join(file), limit).unwrap();
        }
        let memberships = ["0::/a/b/c\n", "0::/\n", "4:memory:/hidden/by/a/namespace\n3:cpu:/a\n0::/a\n"];
        let limits = memberships.map(|membership| group_limit(membership, &root));
        std::fs::remove_dir_all(root).unwrap();
        assert_eq!(limits, [Some(2000), None, Some(1000)]);
    }
}
