//! The memory that machine code lives in. No page of it is ever writable and executable at once.

use crate::memory::Reservation;
use smallvec::SmallVec;
use std::io;

/// Code starts at multiples of this.
const ALIGNMENT: usize = 16;
/// The first part of the arena is data: a validity word for each unit, and counters.
const DATA_SHARE: usize = 32;

pub(crate) struct Arena {
    memory: Reservation,
    page: usize,
    next_word: usize,
    code_start: usize,
    next_code: usize,
}

impl Arena {
    pub fn new(size: usize) -> io::Result<Arena> {
        // SAFETY: this only asks a question.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let data = (size / DATA_SHARE).next_multiple_of(page);
        let memory = Reservation::new(data + size.next_multiple_of(page))?;
        let start = memory.range().start;
        Ok(Arena { memory, page, next_word: start, code_start: start + data, next_code: start + data })
    }

    pub fn next_address(&self) -> usize {
        self.next_code
    }

    pub fn code_bytes(&self) -> usize {
        self.next_code - self.code_start
    }

    /// Adds code, and then overwrites some words of older code. Says whether it fitted.
    pub fn append(&mut self, code: &[u8], patches: &[(usize, [u8; 4])]) -> io::Result<bool> {
        /// Changing the protection of so many pages more costs less than another pair of system calls.
        const NEAR_PAGES: usize = 16;
        let (start, end) = (self.next_code, self.next_code + code.len());
        if end > self.memory.range().end {
            return Ok(false);
        }
        let (near, far): (SmallVec<[_; 3]>, SmallVec<[_; 3]>) = patches
            .iter()
            .map(|(address, word)| (*address, &word[..]))
            .partition(|patch| start - patch.0 < NEAR_PAGES * self.page);
        self.write(&[&[(start, code)], &near[..]].concat())?;
        self.next_code = end.next_multiple_of(ALIGNMENT);
        self.write(&far).map(|()| true)
    }

    pub fn write(&mut self, pieces: &[(usize, &[u8])]) -> io::Result<()> {
        let first = pieces.iter().map(|piece| piece.0).min();
        let Some((first, end)) = first.zip(pieces.iter().map(|piece| piece.0 + piece.1.len()).max()) else {
            return Ok(());
        };
        assert!(self.code_start <= first && end <= self.memory.range().end);
        let start = first / self.page * self.page;
        let protect = |protection| {
            // SAFETY: the pages belong to the arena, and none of its code runs until this function returns.
            match unsafe { libc::mprotect(start as *mut _, end - start, libc::PROT_READ | protection) } {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            }
        };
        protect(libc::PROT_WRITE)?;
        for &(address, bytes) in pieces {
            // SAFETY: the range is in the arena, and was just made writable.
            unsafe { (address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }
        protect(libc::PROT_EXEC)
    }

    pub fn code(&self, address: usize, len: usize) -> &[u8] {
        assert!(self.code_start <= address && address + len <= self.next_code);
        // SAFETY: the range is in the arena, which is always readable.
        unsafe { std::slice::from_raw_parts(address as *const u8, len) }
    }

    /// The address of a new data word, unless they are used up.
    pub fn add_word(&mut self, word: u64) -> Option<usize> {
        let address = Some(self.next_word).filter(|&next| next < self.code_start)?;
        self.next_word += 8;
        self.set_word(address, word);
        Some(address)
    }

    pub fn word(&self, address: usize) -> u64 {
        assert!(self.memory.range().start <= address && address < self.next_word);
        // SAFETY: the address is that of a data word.
        unsafe { *(address as *const u64) }
    }

    pub fn set_word(&mut self, address: usize, word: u64) {
        assert!(self.memory.range().start <= address && address < self.next_word);
        // SAFETY: the address is that of a data word.
        unsafe { (address as *mut u64).write(word) };
    }

    /// Forgets all data, and the code from `address` on.
    pub fn rewind(&mut self, address: usize) {
        (self.next_word, self.next_code) = (self.memory.range().start, address);
    }
}
