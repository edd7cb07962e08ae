//! Which blocks of the arena are in use, and for what.

use super::{Pool, Shape};

pub(super) const BLOCK: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Free,
    Cells(Pool),
    /// The first of the given number of blocks that one object takes.
    Large(Shape, u32),
    /// A later block of the large object that starts at the given block.
    Continued(u32),
}

pub(super) struct Blocks {
    /// Up to the highest block ever used.
    pub uses: Vec<Use>,
    /// A bit for each free block in `uses`.
    free: Vec<u64>,
    /// No word of `free` before this one has a bit set.
    first_free_word: usize,
    pub capacity: usize,
    pub taken: usize,
    /// A bit for each block whose pages may be resident.
    touched: Vec<u64>,
}

impl Blocks {
    pub fn new(capacity: usize) -> Blocks {
        Blocks {
            uses: Vec::new(),
            free: Vec::new(),
            first_free_word: 0,
            capacity,
            taken: 0,
            touched: Vec::new(),
        }
    }

    /// The blocks of an image, the first `len`. None is handed out, since writing to it would copy a page.
    pub fn in_use(mut uses: Vec<Use>, len: usize, capacity: usize) -> Blocks {
        uses.resize(len, Use::Free);
        let free = vec![0; len.div_ceil(64)];
        Blocks { uses, touched: free.clone(), free, first_free_word: 0, capacity, taken: len }
    }

    /// Whether `span` blocks in a row are free, and as many again for a copy, and some for reporting an error.
    pub fn has_room(&mut self, span: usize) -> bool {
        self.taken + 2 * span <= self.capacity / 16 * 15
            && (self.uses.len() + span <= self.capacity || self.find_free(span) + span <= self.capacity)
    }

    /// Takes the lowest `span` free blocks in a row, which keeps the touched part of the arena small.
    pub fn take(&mut self, span: usize, purpose: Use) -> u32 {
        let first = self.find_free(span);
        if first + span > self.capacity {
            eprintln!("spoor: memory exhausted");
            std::process::exit(255);
        }
        if first + span > self.uses.len() {
            self.uses.resize(first + span, Use::Free);
            self.free.resize(self.uses.len().div_ceil(64), 0);
            self.touched.resize(self.free.len(), 0);
        }
        for block in first..first + span {
            self.uses[block] = if block == first { purpose } else { Use::Continued(first as u32) };
            self.free[block / 64] &= !(1 << (block % 64));
            self.touched[block / 64] |= 1 << (block % 64);
        }
        self.taken += span;
        first as u32
    }

    fn find_free(&mut self, span: usize) -> usize {
        while self.free.get(self.first_free_word) == Some(&0) {
            self.first_free_word += 1;
        }
        let mut start = (self.first_free_word * 64).min(self.uses.len());
        let mut next = start;
        while next < self.uses.len() && next - start < span {
            let bits = self.free[next / 64] >> (next % 64);
            if bits & 1 == 1 {
                next += bits.trailing_ones() as usize;
            } else {
                next = (next + (bits.trailing_zeros() as usize).min(64 - next % 64)).min(self.uses.len());
                start = next;
            }
        }
        start
    }

    /// The free blocks whose pages can go back to the system: all but the lowest `kept`, which are used next.
    pub fn take_idle(&mut self, kept: usize) -> Vec<std::ops::Range<usize>> {
        let mut idle: Vec<std::ops::Range<usize>> = Vec::new();
        let is_set = |bits: &[u64], block: usize| bits[block / 64] >> (block % 64) & 1 == 1;
        for block in (0..self.uses.len()).filter(|&block| is_set(&self.free, block)).skip(kept) {
            if is_set(&self.touched, block) {
                self.touched[block / 64] &= !(1 << (block % 64));
                match idle.last_mut().filter(|last| last.end == block) {
                    Some(last) => last.end += 1,
                    None => idle.push(block..block + 1),
                }
            }
        }
        idle
    }

    pub fn release(&mut self, first: u32, span: u32) {
        for block in first as usize..(first + span) as usize {
            self.uses[block] = Use::Free;
            self.free[block / 64] |= 1 << (block % 64);
        }
        self.taken -= span as usize;
        self.first_free_word = self.first_free_word.min(first as usize / 64);
    }
}
