//! Finding places in a buffer's text: a character's offset, an offset's character, and newlines.

use super::BufferText;
use super::text_index::{BLOCK, Counted};
use crate::Heap;
use lisp_text::encoding;
use std::ops::Range;

/// Within this many bytes, reading the text is quicker than asking its index.
const NEAR: usize = BLOCK;

/// The newline at which `left`, counted down from one end, reaches zero.
#[inline(always)]
fn nth_newline(bytes: &[u8], left: &mut usize, forward: bool) -> Option<usize> {
    let mut newlines = memchr::memchr_iter(b'\n', bytes);
    loop {
        let found = if forward { newlines.next() } else { newlines.next_back() }?;
        *left -= 1;
        if *left == 0 {
            return Some(found);
        }
    }
}

impl BufferText {
    /// The position and offset, of those at hand, that is the least far off.
    #[inline(always)]
    fn nearest_place(
        self,
        near: (usize, usize),
        distance: impl Fn((usize, usize)) -> usize,
    ) -> (usize, usize) {
        const CLOSE: usize = 16;
        let nearer = |a, b| if distance(a) <= distance(b) { a } else { b };
        let best = nearer(near, (self.known_position(), self.known_offset()));
        if distance(best) <= CLOSE {
            best
        } else {
            nearer(best, nearer((1, 0), (self.chars() + 1, self.size())))
        }
    }

    /// The offset of `position`. `near` is a position and its offset.
    pub(crate) fn seek_position(self, heap: &Heap, position: usize, near: (usize, usize)) -> usize {
        let view = self.view(heap);
        if position + 1 == near.0 {
            return near.1 - view.char_before(near.1).1;
        }
        let (mut at, mut offset) = self.nearest_place(near, |place| place.0.abs_diff(position));
        if at.abs_diff(position) > NEAR {
            (offset, at) = self.with_index(heap, Counted::Chars, |index| index.last_block_with(position - 1));
            at += 1;
        }
        let count = |offsets| Counted::Chars.within(view, offsets);
        let offset = encoding::seek((at, offset), position, count, |offset| {
            offset < self.size() && !encoding::is_lead(view.byte(offset))
        });
        self.remember(position, offset);
        offset
    }

    /// The position of the character that starts at `offset`.
    pub(crate) fn seek_offset(self, heap: &Heap, offset: usize, near: (usize, usize)) -> usize {
        let (at, from) = self.nearest_place(near, |place| place.1.abs_diff(offset));
        let position = if from.abs_diff(offset) > NEAR {
            1 + self.with_index(heap, Counted::Chars, |index| index.count_before(offset))
        } else if from <= offset {
            at + Counted::Chars.within(self.view(heap), from..offset)
        } else {
            at - Counted::Chars.within(self.view(heap), offset..from)
        };
        self.remember(position, offset);
        position
    }

    pub fn count_newlines(self, heap: &Heap, offsets: Range<usize>) -> usize {
        if offsets.len() <= 2 * NEAR {
            return Counted::Newlines.within(self.view(heap), offsets);
        }
        self.with_index(heap, Counted::Newlines, |index| {
            index.count_before(offsets.end) - index.count_before(offsets.start)
        })
    }

    #[inline(always)]
    fn scan_for_newline(
        self,
        heap: &Heap,
        offsets: Range<usize>,
        left: &mut usize,
        forward: bool,
    ) -> Option<usize> {
        let [before, after] = self.view(heap).parts(offsets.clone());
        let found = if forward {
            nth_newline(before, left, true).or_else(|| Some(before.len() + nth_newline(after, left, true)?))
        } else {
            nth_newline(after, left, false)
                .map(|at| before.len() + at)
                .or_else(|| nth_newline(before, left, false))
        };
        found.map(|at| offsets.start + at)
    }

    /// The offset of the newline that is number `count` from one end of a range, or else how many are missing.
    #[inline]
    pub fn find_newline(
        self,
        heap: &Heap,
        offsets: Range<usize>,
        count: usize,
        forward: bool,
    ) -> Result<usize, usize> {
        const FEW: usize = 32;
        let (mut left, len) =
            (count, if count > FEW && offsets.len() > NEAR { 0 } else { offsets.len().min(NEAR) });
        let near = if forward { offsets.start..offsets.start + len } else { offsets.end - len..offsets.end };
        match self.scan_for_newline(heap, near, &mut left, forward) {
            Some(offset) => Ok(offset),
            None if len == offsets.len() => Err(left),
            None => self.find_far_newline(heap, offsets, count, forward),
        }
    }

    #[inline(never)]
    fn find_far_newline(
        self,
        heap: &Heap,
        offsets: Range<usize>,
        count: usize,
        forward: bool,
    ) -> Result<usize, usize> {
        self.with_index(heap, Counted::Newlines, |index| {
            let [first, end] = [offsets.start, offsets.end].map(|offset| index.count_before(offset));
            if count > end - first {
                return Err(count - (end - first));
            }
            let earlier = if forward { first + count - 1 } else { end - count };
            let (start, passed) = index.last_block_with(earlier);
            Ok(self
                .scan_for_newline(heap, start..self.size(), &mut (earlier - passed + 1), true)
                .expect("it was counted"))
        })
    }
}
