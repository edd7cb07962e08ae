//! How many characters and newlines come before each place in a text, so that far places are quick to find.
//!
//! The text's storage is cut into blocks, and a Fenwick tree sums their counts. The blocks stay where they are when the
//! gap moves. An edit only notes how far each edge of the gap has been, and the next question counts those blocks again.

use super::TextView;
use lisp_text::encoding;
use std::cell::Cell;
use std::ops::Range;

pub(super) const BLOCK: usize = 1024;
/// For each thing that is counted and each edge of the gap, the least and the greatest place since its last repair.
const HEADER: usize = 8;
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
            Counted::Newlines => encoding::count_newlines(bytes),
        };
        let [before, after] = view.parts(offsets);
        count(before) + count(after)
    }
}

/// Notes that an edge of the gap, 0 for its start and 1 for its end, is at this place in the storage.
#[inline(always)]
pub(super) fn note_edge(words: &[Cell<u64>], edge: usize, place: usize) {
    for edges in words[..HEADER].as_chunks::<4>().0 {
        edges[2 * edge].update(|least| least.min(place as u64));
        edges[2 * edge + 1].update(|greatest| greatest.max(place as u64));
    }
}

#[derive(Clone, Copy)]
pub(super) struct TextIndex<'a> {
    pub words: &'a [Cell<u64>],
    pub view: TextView<'a>,
    pub gap_len: usize,
    pub counted: Counted,
}

impl TextIndex<'_> {
    /// The size of the index for so many bytes of storage. It starts as zeros.
    pub fn size_for(storage: usize) -> usize {
        8 * (HEADER + WORDS_PER_BLOCK * (storage / BLOCK + 1))
    }

    fn blocks(&self) -> usize {
        (self.words.len() - HEADER) / WORDS_PER_BLOCK
    }

    fn own(&self, block: usize) -> &Cell<u64> {
        &self.words[HEADER + WORDS_PER_BLOCK * block + self.counted as usize]
    }

    /// The sum of the blocks before `end`, as many as its lowest set bit says.
    fn sum(&self, end: usize) -> &Cell<u64> {
        &self.words[HEADER + WORDS_PER_BLOCK * (end - 1) + 2 + self.counted as usize]
    }

    /// The offset of the first byte of text in a block, or after it.
    fn offset_of(&self, block: usize) -> usize {
        let (place, gap) = (block * BLOCK, self.view.before.len());
        place.min(gap) + place.saturating_sub(gap + self.gap_len).min(self.view.after.len())
    }

    fn count_again(&self, block: usize) {
        let count = self.counted.within(self.view, self.offset_of(block)..self.offset_of(block + 1)) as u64;
        let (change, mut end) = (count.wrapping_sub(self.own(block).replace(count)), block + 1);
        while change != 0 && end <= self.blocks() {
            self.sum(end).update(|sum| sum.wrapping_add(change));
            end += 1 << end.trailing_zeros();
        }
    }

    #[inline]
    pub fn repair(&self) {
        let gap = self.view.before.len();
        let edges = self.words[4 * self.counted as usize..].as_chunks().0;
        for ([least, greatest], now) in edges.iter().zip([gap, gap + self.gap_len]) {
            let (least, greatest) =
                (least.replace(now as u64) as usize, greatest.replace(now as u64) as usize);
            if least < greatest {
                (least / BLOCK..greatest.div_ceil(BLOCK)).for_each(|block| self.count_again(block));
            }
        }
    }

    pub fn count_before(&self, offset: usize) -> usize {
        let block = (offset + if offset < self.view.before.len() { 0 } else { self.gap_len }) / BLOCK;
        let (mut end, mut count) = (block, self.counted.within(self.view, self.offset_of(block)..offset));
        while end > 0 {
            count += self.sum(end).get() as usize;
            end &= end - 1;
        }
        count
    }

    /// The offset of the last block that has at most `most` before it, and how many it has.
    pub fn last_block_with(&self, most: usize) -> (usize, usize) {
        let (mut block, mut count) = (0, 0);
        for step in (0..=self.blocks().ilog2()).rev().map(|bit| 1 << bit) {
            if block + step <= self.blocks() && count + self.sum(block + step).get() as usize <= most {
                block += step;
                count += self.sum(block).get() as usize;
            }
        }
        (self.offset_of(block), count)
    }
}
