//! The memory that machine code lives in. It can be written to only while `Pages::write` runs.

use super::write_key::WriteKey;
use crate::memory::Reservation;
use smallvec::SmallVec;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// Code starts at multiples of this.
const ALIGNMENT: usize = 16;
/// The first part of the arena is data: a validity word for each unit, and counters.
const DATA_SHARE: usize = 32;

/// The arena's memory, which the `Interrupter` writes to as well.
pub(crate) struct Pages {
    memory: Reservation,
    page_size: usize,
    code_start: usize,
    /// Without one, each write changes the protection of its pages twice.
    key: Option<WriteKey>,
}

pub(crate) struct Arena {
    pub pages: Arc<Pages>,
    next_word: usize,
    next_code: usize,
}

impl Pages {
    /// Writes all pieces with at most one pair of system calls, and allocates nothing.
    pub fn write<'a>(&self, pieces: impl Iterator<Item = (usize, &'a [u8])> + Clone) -> io::Result<()> {
        let first = pieces.clone().map(|piece| piece.0).min();
        let Some((first, end)) = first.zip(pieces.clone().map(|piece| piece.0 + piece.1.len()).max()) else {
            return Ok(());
        };
        assert!(self.code_start <= first && end <= self.memory.range().end);
        let copy = || {
            for (address, bytes) in pieces {
                // SAFETY: the range is in the arena, and is writable meanwhile.
                unsafe { (address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            }
        };
        if let Some(key) = self.key {
            key.unlocked(copy);
            return Ok(());
        }
        let start = first / self.page_size * self.page_size;
        let protect = |protection| {
            // SAFETY: the pages belong to the arena, and none of its code runs until this function returns.
            match unsafe { libc::mprotect(start as *mut _, end - start, libc::PROT_READ | protection) } {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        };
        protect(libc::PROT_WRITE)?;
        copy();
        protect(libc::PROT_EXEC)
    }

    pub fn read(&self, address: usize, bytes: &mut [u8]) {
        assert!(self.code_start <= address && address + bytes.len() <= self.memory.range().end);
        // SAFETY: the range is in the arena, which is readable meanwhile.
        let mut copy =
            || unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(address as *const u8, bytes.len()) };
        match self.key {
            Some(key) => key.unlocked(copy),
            None => copy(),
        }
    }

    fn data_word(&self, address: usize) -> &AtomicU64 {
        assert!((self.memory.range().start..self.code_start).contains(&address) && address.is_multiple_of(8));
        // SAFETY: the address is that of a data word, which stays readable and writable.
        unsafe { AtomicU64::from_ptr(address as *mut u64) }
    }

    pub fn word(&self, address: usize) -> u64 {
        self.data_word(address).load(Relaxed)
    }

    pub fn set_word(&self, address: usize, word: u64) {
        self.data_word(address).store(word, Relaxed);
    }
}

/// An address for `len` bytes that is likely to be free, and from which a short instruction can call the program's own functions.
fn place_near_helpers(len: usize) -> usize {
    const STEP: usize = 64 << 20;
    static DISTANCE: AtomicUsize = AtomicUsize::new(STEP);
    let len = len.next_multiple_of(STEP);
    let distance = DISTANCE.fetch_add(len, Relaxed) + len;
    (place_near_helpers as *const () as usize).saturating_sub(distance)
}

impl Arena {
    pub fn new(size: usize) -> io::Result<Arena> {
        // SAFETY: this only asks a question.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let data = (size / DATA_SHARE).next_multiple_of(page);
        let len = data + size.next_multiple_of(page);
        let memory = Reservation::new(len)?.moved_to(place_near_helpers(len));
        let start = memory.range().start;
        // SAFETY: the reservation is new.
        let key = unsafe { WriteKey::lock(start + data..memory.range().end) };
        let pages = Arc::new(Pages { memory, page_size: page, code_start: start + data, key });
        Ok(Arena { pages, next_word: start, next_code: start + data })
    }

    pub fn next_address(&self) -> usize {
        self.next_code
    }

    pub fn end(&self) -> usize {
        self.pages.memory.range().end
    }

    pub fn code_bytes(&self) -> usize {
        self.next_code - self.pages.code_start
    }

    /// Adds code, and then overwrites some words of older code. Says whether it fitted.
    pub fn append(&mut self, code: &[u8], patches: &[(usize, [u8; 4])]) -> io::Result<bool> {
        /// Changing the protection of so many pages more costs less than another pair of system calls.
        const NEAR_PAGES: usize = 16;
        let (start, end) = (self.next_code, self.next_code + code.len());
        if end > self.end() {
            return Ok(false);
        }
        let (near, far): (SmallVec<[_; 3]>, SmallVec<[_; 3]>) = patches
            .iter()
            .map(|(address, word)| (*address, &word[..]))
            .partition(|patch| start - patch.0 < NEAR_PAGES * self.pages.page_size);
        self.pages.write([(start, code)].into_iter().chain(near.iter().copied()))?;
        self.next_code = end.next_multiple_of(ALIGNMENT);
        self.pages.write(far.iter().copied()).map(|()| true)
    }

    /// The address of a new data word, unless they are used up.
    pub fn add_word(&mut self, word: u64) -> Option<usize> {
        let address = Some(self.next_word).filter(|&next| next < self.pages.code_start)?;
        self.next_word += 8;
        self.pages.set_word(address, word);
        Some(address)
    }

    /// Forgets all data, and the code from `address` on.
    pub fn rewind(&mut self, address: usize) {
        (self.next_word, self.next_code) = (self.pages.memory.range().start, address);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;
    use std::os::fd::AsRawFd;

    /// Whether the kernel will store a byte there for this thread.
    fn is_writable(address: usize) -> bool {
        let (reader, mut writer) = io::pipe().unwrap();
        writer.write_all(b"x").unwrap();
        // SAFETY: the byte is in the test's own arena.
        unsafe { libc::read(reader.as_raw_fd(), address as *mut _, 1) == 1 }
    }

    #[test]
    fn code_cannot_be_changed_between_writes() {
        for keeps_key in [true, false] {
            let mut arena = Arena::new(1 << 16).unwrap();
            if !keeps_key {
                let memory = Reservation::new(1 << 16).unwrap();
                (arena.next_code, arena.next_word) = (memory.range().start, 0);
                let (page_size, code_start) = (arena.pages.page_size, arena.next_code);
                arena.pages = Arc::new(Pages { memory, page_size, code_start, key: None });
            }
            let (address, mut bytes) = (arena.next_address(), [0; 4]);
            assert!(arena.append(b"code", &[]).unwrap());
            assert!(!is_writable(address));
            arena.pages.write([(address + 1, &b"a"[..])].into_iter()).unwrap();
            arena.pages.read(address, &mut bytes);
            assert!(&bytes == b"cade" && !is_writable(address));
        }
    }
}
