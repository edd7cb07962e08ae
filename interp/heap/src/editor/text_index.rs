//! How many characters and newlines come before each place in a text, so that far places are quick to find.
//!
//! The text's storage is cut into blocks, and a Fenwick tree sums their counts. The blocks stay where they are when the
//! gap moves. An edit only notes how far each edge of the gap has been, and the next question counts those blocks again.

use super::TextView;
use lisp_text::encoding;
use std::cell::Cell;
use std::ops::Range;

pub(super) const BLOCK: usize = 1024;
/// For each edge of the gap, the least and the greatest place since the last repair.
const HEADER: usize = 4;
/// For each thing that is counted: a block's own count, and its sum in the tree.
const WORDS_PER_BLOCK: usize = 4;

#[derive(Clone, Copy)]
pub(super) enum Counted {
    Chars,
    Newlines,
}

impl Counted {
    #[inline(always)]
    pub fn within(self, view: TextView, offsets: Range<usize>) -> usize {
        let count = |bytes: &[u8]| match self {
            _ if bytes.is_empty() => 0,
            Counted::Chars => encoding::count_chars(bytes),
            Counted::Newlines => memchr::memchr_iter(b'\n', bytes).count(),
        };
        let [before, after] = view.parts(offsets);
        count(before) + count(after)
    }
}

/// Notes that an edge of the gap, 0 for its start and 1 for its end, is at this place in the storage.
#[inline(always)]
pub(super) fn note_edge(words: &[Cell<u64>], edge: usize, place: usize) {
    words[2 * edge].update(|least| least.min(place as u64));
    words[2 * edge + 1].update(|greatest| greatest.max(place as u64));
}

#[derive(Clone, Copy)]
pub(super) struct TextIndex<'a> {
    pub words: &'a [Cell<u64>],
    pub view: TextView<'a>,
    pub gap_len: usize,
}

impl TextIndex<'_> {
    /// The size of the index for so many bytes of storage. It starts as zeros.
    pub fn size_for(storage: usize) -> usize {
        8 * (HEADER + WORDS_PER_BLOCK * (storage / BLOCK + 1))
    }

    fn blocks(&self) -> usize {
        (self.words.len() - HEADER) / WORDS_PER_BLOCK
    }

    fn own(&self, counted: Counted, block: usize) -> &Cell<u64> {
        &self.words[HEADER + WORDS_PER_BLOCK * block + counted as usize]
    }

    /// The sum of the blocks before `end`, as many as its lowest set bit says.
    fn sum(&self, counted: Counted, end: usize) -> &Cell<u64> {
        &self.words[HEADER + WORDS_PER_BLOCK * (end - 1) + 2 + counted as usize]
    }

    /// The offset of the first byte of text in a block, or after it.
    fn offset_of(&self, block: usize) -> usize {
        let (place, gap) = (block * BLOCK, self.view.before.len());
        place.min(gap) + place.saturating_sub(gap + self.gap_len).min(self.view.after.len())
    }

    fn count_again(&self, block: usize) {
        for counted in [Counted::Chars, Counted::Newlines] {
            let count = counted.within(self.view, self.offset_of(block)..self.offset_of(block + 1)) as u64;
            let change = count.wrapping_sub(self.own(counted, block).replace(count));
            let mut end = block + 1;
            while change != 0 && end <= self.blocks() {
                self.sum(counted, end).update(|sum| sum.wrapping_add(change));
                end += 1 << end.trailing_zeros();
            }
        }
    }

    fn forget_edits(&self) {
        let gap = self.view.before.len();
        let edges = [gap, gap, gap + self.gap_len, gap + self.gap_len];
        self.words.iter().zip(edges).for_each(|(word, edge)| word.set(edge as u64));
    }

    pub fn fill(&self) {
        (0..self.blocks()).for_each(|block| self.count_again(block));
        self.forget_edits();
    }

    pub fn repair(&self) {
        for edge in self.words[..HEADER].chunks(2) {
            let (least, greatest) = (edge[0].get() as usize, edge[1].get() as usize);
            if least < greatest {
                (least / BLOCK..greatest.div_ceil(BLOCK)).for_each(|block| self.count_again(block));
            }
        }
        self.forget_edits();
    }

    pub fn count_before(&self, counted: Counted, offset: usize) -> usize {
        let block = (offset + if offset < self.view.before.len() { 0 } else { self.gap_len }) / BLOCK;
        let (mut end, mut count) = (block, counted.within(self.view, self.offset_of(block)..offset));
        while end > 0 {
            count += self.sum(counted, end).get() as usize;
            end &= end - 1;
        }
        count
    }

    /// The offset of the last block that has at most `most` before it, and how many it has.
    pub fn last_block_with(&self, counted: Counted, most: usize) -> (usize, usize) {
        let (mut block, mut count) = (0, 0);
        for step in (0..=self.blocks().ilog2()).rev().map(|bit| 1 << bit) {
            if block + step <= self.blocks() && count + self.sum(counted, block + step).get() as usize <= most
            {
                block += step;
                count += self.sum(counted, block).get() as usize;
            }
        }
        (self.offset_of(block), count)
    }
}
