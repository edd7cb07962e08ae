//! The text of a buffer: bytes in Emacs's encoding, with a gap where the last edit was.
//!
//! A position counts characters from one, as in Lisp. An offset counts bytes from zero, and skips the gap.

use crate::{Bytes, Runs, Vm, object_type};
use lisp_text::encoding;
use std::ops::Range;

object_type!(
    /// What a buffer shares with its indirect buffers.
    BufferText, BUFFER_TEXT, "bufferp" {
    storage set_storage: Value,
    gap_offset set_gap_offset: usize,
    gap_len set_gap_len: usize,
    /// The number of characters, and of bytes.
    chars set_chars: usize,
    size set_size: usize,
    is_multibyte set_multibyte: bool,
    /// The last conversion between a position and an offset.
    known_position set_known_position: usize,
    known_offset set_known_offset: usize,
    /// The number of characters before each multiple of `STRIDE` bytes. The first `indexed` are valid.
    index set_index: Value,
    indexed set_indexed: usize,
    runs set_runs: Option<Runs>,
    /// Where in the heap the markers are. The collector does not follow these, and removes the dead.
    marker_places set_marker_places: Value,
    marker_count set_marker_count: usize,
    tick set_tick: usize,
    chars_tick set_chars_tick: usize,
    saved_tick set_saved_tick: usize,
    /// The buffers that share the text, if there have been several.
    sharers set_sharers: Value,
});

const STRIDE: usize = 2048;

/// A text as it is now. It is stale after an edit or a call of Lisp, as the gap may have moved.
#[derive(Clone, Copy)]
pub struct TextView<'a> {
    pub before: &'a [u8],
    pub after: &'a [u8],
    pub multibyte: bool,
}

impl<'a> TextView<'a> {
    /// The bytes from `offset` to the gap or the end.
    #[inline(always)]
    pub fn from(&self, offset: usize) -> &'a [u8] {
        if offset < self.before.len() {
            &self.before[offset..]
        } else {
            &self.after[offset - self.before.len()..]
        }
    }

    #[inline(always)]
    pub fn byte(&self, offset: usize) -> u8 {
        self.from(offset)[0]
    }

    /// The character that starts at `offset`, and its length. Those of unibyte text are bytes.
    #[inline(always)]
    pub fn char(&self, offset: usize) -> (u32, usize) {
        let rest = self.from(offset);
        if rest[0] < 0x80 || !self.multibyte { (rest[0].into(), 1) } else { encoding::first_char(rest) }
    }

    /// The character that ends at `offset`, and its length.
    #[inline(always)]
    pub fn char_before(&self, mut offset: usize) -> (u32, usize) {
        offset -= 1;
        while self.multibyte && !encoding::is_lead(self.byte(offset)) {
            offset -= 1;
        }
        self.char(offset)
    }

    /// The bytes of a range, on either side of the gap.
    #[inline]
    pub fn parts(&self, range: Range<usize>) -> [&'a [u8]; 2] {
        let gap = self.before.len();
        [
            &self.before[range.start.min(gap)..range.end.min(gap)],
            &self.after[range.start.max(gap) - gap..range.end.max(gap) - gap],
        ]
    }

    #[inline(always)]
    fn count(&self, range: Range<usize>) -> usize {
        if let Some(bytes) = self.from(range.start).get(..range.len()) {
            return encoding::count_chars(bytes);
        }
        self.parts(range).into_iter().map(encoding::count_chars).sum()
    }
}

impl BufferText {
    pub fn new(vm: &mut Vm) -> BufferText {
        let (text, storage) = (BufferText::blank(vm), vm.stale_bytes(0));
        text.set_storage(vm, storage.into());
        text.set_multibyte(vm, true);
        text.set_known_position(vm, 1);
        text.set_tick(vm, 1);
        text.set_chars_tick(vm, 1);
        text.set_saved_tick(vm, 1);
        text
    }

    #[inline(always)]
    pub fn view<'a>(self) -> TextView<'a> {
        let (bytes, gap) = (Bytes(self.storage()).get(), self.gap_offset());
        TextView {
            before: &bytes[..gap],
            after: &bytes[gap + self.gap_len()..],
            multibyte: self.is_multibyte(),
        }
    }

    #[inline(always)]
    pub fn byte(self, offset: usize) -> u8 {
        Bytes(self.storage()).get()[offset + if offset < self.gap_offset() { 0 } else { self.gap_len() }]
    }

    #[inline(always)]
    fn move_gap(self, vm: &mut Vm, to: usize) {
        let (bytes, from, len) = (Bytes(self.storage()).get_mut(), self.gap_offset(), self.gap_len());
        if to < from {
            bytes.copy_within(to..from, to + len)
        } else if to > from {
            bytes.copy_within(from + len..to + len, from)
        }
        self.set_gap_offset(vm, to);
    }

    /// The bytes of a range in one piece, for which the gap moves the shorter way out of it.
    #[inline]
    pub fn contiguous<'a>(self, vm: &mut Vm, range: Range<usize>) -> &'a [u8] {
        let gap = self.gap_offset();
        if range.start < gap && gap < range.end {
            self.move_gap(vm, if gap - range.start < range.end - gap { range.start } else { range.end });
        }
        let [before, after] = self.view().parts(range);
        if before.is_empty() { after } else { before }
    }

    /// Replaces `chars` characters at `position`, whose bytes are `range`. Nothing else is adjusted.
    #[inline(always)]
    pub fn splice(
        self,
        vm: &mut Vm,
        position: usize,
        range: Range<usize>,
        chars: usize,
        new: &[u8],
        new_chars: usize,
    ) {
        self.move_gap(vm, self.gap_offset().min(range.end).max(range.start));
        let (mut gap, size) = (self.gap_len() + range.len(), self.size() - range.len());
        if gap < new.len() {
            gap = new.len() + size / 2 + 120;
            self.enlarge(vm, range.start, gap, size - range.start);
        }
        encoding::copy(&mut Bytes(self.storage()).get_mut()[range.start..range.start + new.len()], new);
        self.set_gap_offset(vm, range.start + new.len());
        self.set_gap_len(vm, gap - new.len());
        self.set_size(vm, size + new.len());
        self.set_chars(vm, self.chars() - chars + new_chars);
        self.set_indexed(vm, self.indexed().min(range.start / STRIDE + 1));
        self.remember(vm, position + new_chars, range.start + new.len());
    }

    /// Moves so many bytes before the gap and after it to storage with a gap of this length.
    #[inline(never)]
    fn enlarge(self, vm: &mut Vm, before: usize, gap: usize, after: usize) {
        let (old, larger) = (Bytes(self.storage()).get(), vm.stale_bytes(before + gap + after));
        larger.get_mut()[..before].copy_from_slice(&old[..before]);
        larger.get_mut()[before + gap..].copy_from_slice(&old[old.len() - after..]);
        self.set_storage(vm, larger.into());
    }

    #[inline(always)]
    fn remember(self, vm: &mut Vm, position: usize, offset: usize) {
        self.set_known_position(vm, position);
        self.set_known_offset(vm, offset);
    }

    /// The index, extended until `enough` holds of its length and last entry.
    fn index_until<'a>(self, vm: &mut Vm, enough: impl Fn(usize, usize) -> bool) -> &'a [u64] {
        let (wanted, mut len) = (self.size() / STRIDE + 1, self.indexed());
        if self.index().as_bytes().is_none_or(|index| index.as_u64s().len() < wanted) {
            let index = vm.zeroed_bytes(16 * wanted);
            self.set_index(vm, index.into());
            len = 1;
        }
        let (index, view) = (Bytes(self.index()).as_u64s(), self.view());
        while len < wanted && !enough(len, index[len - 1] as usize) {
            index[len] = index[len - 1] + view.count((len - 1) * STRIDE..len * STRIDE) as u64;
            len += 1;
        }
        self.set_indexed(vm, len);
        &index[..len]
    }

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
    pub(crate) fn seek_position(self, vm: &mut Vm, position: usize, near: (usize, usize)) -> usize {
        let view = self.view();
        if position + 1 == near.0 {
            return near.1 - view.char_before(near.1).1;
        }
        let (mut at, mut offset) = self.nearest_place(near, |place| place.0.abs_diff(position));
        if at.abs_diff(position) > STRIDE {
            let index = self.index_until(vm, |_, chars| chars >= position);
            let entry = index.partition_point(|&chars| (chars as usize) < position) - 1;
            (at, offset) = (index[entry] as usize + 1, entry * STRIDE);
        }
        // No more characters start in a stretch than it has bytes, so these steps never overshoot.
        while at < position {
            let step = position - at;
            (at, offset) = (at + view.count(offset..offset + step), offset + step);
        }
        while at > position {
            let step = at - position;
            (at, offset) = (at - view.count(offset - step..offset), offset - step);
        }
        while offset < self.size() && !encoding::is_lead(view.byte(offset)) {
            offset += 1;
        }
        self.remember(vm, position, offset);
        offset
    }

    /// The position of the character that starts at `offset`.
    pub(crate) fn seek_offset(self, vm: &mut Vm, offset: usize, near: (usize, usize)) -> usize {
        let (mut at, mut from) = self.nearest_place(near, |place| place.1.abs_diff(offset));
        if from.abs_diff(offset) > STRIDE {
            let entry = offset / STRIDE;
            (at, from) = (self.index_until(vm, |len, _| len > entry)[entry] as usize + 1, entry * STRIDE);
        }
        let view = self.view();
        let position =
            if from <= offset { at + view.count(from..offset) } else { at - view.count(offset..from) };
        self.remember(vm, position, offset);
        position
    }
}
