//! The text of a buffer: bytes in Emacs's encoding, with a gap where the last edit was.
//!
//! A position counts characters from one, as in Lisp. An offset counts bytes from zero, and skips the gap.

use super::text_index::{Counted, TextIndex, note_edge};
use crate::object::Bytes;
use crate::{Heap, LispString, NIL, Runs, Value, object_type};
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
        /// The words of a `TextIndex`, once a far place was asked for.
    index set_index: Value,
    /// How many of the markers have outlived a collection, at most.
    old_markers set_old_markers: usize,
    runs set_runs: Option<Runs>,
    /// Where in the heap the markers are. The collector does not follow these, and removes the dead.
    marker_places set_marker_places: Value,
    marker_count set_marker_count: usize,
    tick set_tick: usize,
    chars_tick set_chars_tick: usize,
    saved_tick set_saved_tick: usize,
    /// The buffers that share the text, if there have been several.
        sharers set_sharers: Value,
    /// A position and its column, which hold for what the number before them stands for. An edit makes that zero.
    column_conditions set_column_conditions: usize,
    column_position set_column_position: usize,
    column set_column: usize,
    /// A list of the foreign objects that are told of each edit: its parsers.
    watchers set_watchers: Value,
});

crate::state! {
    /// The storage of a text that is no longer used. A temporary buffer thus gets memory that is still in the processor's cache.
    SPARE_STORAGE: Value;
}

/// Smaller storage is cheap to make, and larger would not stay in the cache.
const SPARE_SIZES: Range<usize> = 8 << 10..1 << 20;

const KNOWN_POSITION: usize = 6;
const KNOWN_OFFSET: usize = 7;
const INDEX: usize = 8;
const COLUMN_CONDITIONS: usize = 17;

/// What goes into a text, in that text's representation. A string is named and not lent, since the heap changes.
#[derive(Clone, Copy)]
pub enum NewText<'a> {
    Bytes(&'a [u8]),
    String(LispString),
    /// The bytes of another text, from one offset to another.
    Part(BufferText, usize, usize),
}

impl NewText<'_> {
    #[inline(always)]
    pub fn size(self) -> usize {
        match self {
            NewText::Bytes(bytes) => bytes.len(),
            NewText::String(string) => string.size(),
            NewText::Part(_, start, end) => end - start,
        }
    }
}

/// A text as it is now.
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

    /// The bytes of a range that `BufferText::gather` has put on one side of the gap.
    #[inline(always)]
    pub fn gathered(&self, range: Range<usize>) -> &'a [u8] {
        &self.from(range.start)[..range.len()]
    }
}

/// A context, together with a view of its current buffer that is kept up to date.
pub struct Viewing<'a, C> {
    context: &'a mut C,
    /// Its true lifetime ends with the next `change`, so it is lent only for as long as `self` is.
    view: TextView<'a>,
}

impl<'a, C: AsMut<Heap>> Viewing<'a, C> {
    #[inline(always)]
    pub fn new(context: &'a mut C) -> Viewing<'a, C> {
        Viewing { view: Viewing::<C>::look(context.as_mut()), context }
    }

    #[inline(always)]
    fn look(heap: &Heap) -> TextView<'a> {
        // SAFETY: only `change` gives the unique borrow that could spoil the view, and it looks again afterwards.
        unsafe { std::mem::transmute(heap.buffer().text().view(heap)) }
    }

    #[inline(always)]
    pub fn view(&self) -> TextView<'_> {
        self.view
    }

    #[inline(always)]
    pub fn change<R>(&mut self, body: impl FnOnce(&mut C) -> R) -> R {
        self.view = TextView { before: &[], after: &[], ..self.view };
        let result = body(self.context);
        self.view = Viewing::<C>::look(self.context.as_mut());
        result
    }

    #[inline(always)]
    pub fn into_context(self) -> &'a mut C {
        self.context
    }
}

impl<C> std::ops::Deref for Viewing<'_, C> {
    type Target = C;

    #[inline(always)]
    fn deref(&self) -> &C {
        self.context
    }
}

impl BufferText {
    pub fn new(heap: &mut Heap) -> BufferText {
        let (text, storage) = (BufferText::blank(heap), heap.zeroed_bytes(0));
        text.set_storage(heap, storage.into());
        text.set_multibyte(heap, true);
        text.set_known_position(heap, 1);
        text.set_tick(heap, 1);
        text.set_chars_tick(heap, 1);
        text.set_saved_tick(heap, 1);
        text
    }

    #[inline(always)]
    pub fn view(self, heap: &Heap) -> TextView<'_> {
        let (bytes, gap) = (Bytes(self.storage()).get(heap), self.gap_offset());
        TextView {
            before: &bytes[..gap],
            after: &bytes[gap + self.gap_len()..],
            multibyte: self.is_multibyte(),
        }
    }

    #[inline(always)]
    pub fn byte(self, offset: usize) -> u8 {
        Bytes(self.storage())
            .peek(|bytes| bytes[offset + if offset < self.gap_offset() { 0 } else { self.gap_len() }])
    }

    #[inline(always)]
    fn move_gap(self, heap: &mut Heap, to: usize) {
        let (bytes, from, len) = (Bytes(self.storage()).get_mut(heap), self.gap_offset(), self.gap_len());
        if to < from {
            bytes.copy_within(to..from, to + len)
        } else if to > from {
            bytes.copy_within(from + len..to + len, from)
        }
        self.set_gap_offset(heap, to);
        self.note_gap(to..to + len);
    }

    /// Tells the index where in the storage the gap is.
    #[inline(always)]
    fn note_gap(self, gap: Range<usize>) {
        if let Some(index) = self.index().as_bytes() {
            note_edge(index.words(), 0, gap.start);
            note_edge(index.words(), 1, gap.end);
        }
    }

    /// Moves the gap out of a range, the shorter way.
    #[inline]
    pub fn gather(self, heap: &mut Heap, range: Range<usize>) {
        let gap = self.gap_offset();
        if range.start < gap && gap < range.end {
            self.move_gap(heap, if gap - range.start < range.end - gap { range.start } else { range.end });
        }
    }

    /// Replaces `chars` characters at `position`, whose bytes are `range`. Nothing else is adjusted.
    #[inline(always)]
    pub fn splice(
        self,
        heap: &mut Heap,
        position: usize,
        range: Range<usize>,
        chars: usize,
        new: NewText,
        new_chars: usize,
    ) {
        self.set_column_conditions(heap, 0);
        if self.watchers().is_non_nil() {
            self.tell_watchers(heap, range.clone(), new.size());
        }
        if range.len() == new.size() && range.end <= self.gap_offset() && self.index().is_nil() {
            self.write(heap, range.start, new);
            self.set_chars(heap, self.chars() - chars + new_chars);
            return self.remember(position + new_chars, range.end);
        }
        self.move_gap(heap, self.gap_offset().min(range.end).max(range.start));
        let (mut gap, size) = (self.gap_len() + range.len(), self.size() - range.len());
        if gap < new.size() {
            gap = self.enlarge(heap, range.start, new.size() + size / 2 + 120, size - range.start);
        }
        self.write(heap, range.start, new);
        self.set_gap_offset(heap, range.start + new.size());
        self.set_gap_len(heap, gap - new.size());
        self.set_size(heap, size + new.size());
        self.set_chars(heap, self.chars() - chars + new_chars);
        self.note_gap(range.start..range.start + gap);
        self.note_gap(range.start + new.size()..range.start + gap);
        self.remember(position + new_chars, range.start + new.size());
    }

    /// Says that the bytes at `offsets` are giving way to `size` others.
    #[cold]
    #[inline(never)]
    pub fn tell_watchers(self, heap: &Heap, offsets: Range<usize>, size: usize) {
        for watcher in self.watchers().items().filter_map(|watcher| heap.as_any_foreign(watcher)) {
            watcher.follow_edit(offsets.clone(), size);
        }
    }

    #[inline(always)]
    fn write(self, heap: &mut Heap, place: usize, new: NewText) {
        let place = &mut Bytes(self.storage()).get_mut(heap)[place..place + new.size()];
        match new {
            NewText::Bytes(bytes) => encoding::copy(place, bytes),
            // No string shares its storage with a text.
            NewText::String(string) => string.data().peek(|bytes| encoding::copy(place, bytes)),
            NewText::Part(source, start, end) => {
                assert!(source != self, "a text is not copied into itself");
                let (gap, gap_len) = (source.gap_offset(), source.gap_len());
                let (before, after) = place.split_at_mut(gap.clamp(start, end) - start);
                Bytes(source.storage()).peek(|bytes| {
                    before.copy_from_slice(&bytes[start..][..before.len()]);
                    after.copy_from_slice(&bytes[end + gap_len - after.len()..end + gap_len]);
                });
            }
        }
    }

    /// Makes the gap hold so many bytes, and leaves it some room for later edits.
    pub fn reserve(self, heap: &mut Heap, bytes: usize) {
        if self.gap_len() < bytes {
            let gap = bytes + (self.size() + bytes) / 8;
            self.enlarge(heap, self.gap_offset(), gap, self.size() - self.gap_offset());
            self.set_gap_len(heap, gap);
        }
    }

    /// Moves so many bytes before the gap and after it to larger storage. Returns the length of its gap.
    #[inline(never)]
    fn enlarge(self, heap: &mut Heap, before: usize, least_gap: usize, after: usize) -> usize {
        let least = before + least_gap + after;
        let spare =
            SPARE_STORAGE.get(heap).as_bytes().filter(|spare| (least..2 * least).contains(&spare.len()));
        if spare.is_some() {
            SPARE_STORAGE.set(heap, NIL);
        }
        let larger = spare.unwrap_or_else(|| heap.bytes_with(least, |_| {}));
        let (bytes, gap) = (larger.get_mut(heap), larger.len() - before - after);
        Bytes(self.storage()).peek(|old| {
            bytes[..before].copy_from_slice(&old[..before]);
            bytes[before + gap..].copy_from_slice(&old[old.len() - after..]);
        });
        self.set_storage(heap, larger.into());
        self.set_index(heap, NIL);
        gap
    }

    /// Lets another text have the storage of this one, which no buffer has any more. That erases this one.
    pub fn give_up_storage(self, heap: &mut Heap) {
        if SPARE_SIZES.contains(&Bytes(self.storage()).len()) && self.watchers().is_nil() {
            SPARE_STORAGE.set(heap, self.storage());
            let empty = heap.zeroed_bytes(0);
            self.set_storage(heap, empty.into());
            self.set_index(heap, NIL);
            self.set_runs(heap, None);
            for set in [Self::set_gap_offset, Self::set_gap_len, Self::set_chars, Self::set_size] {
                set(self, heap, 0);
            }
            self.remember(1, 0);
        }
    }

    #[inline(always)]
    pub(super) fn remember(self, position: usize, offset: usize) {
        self.0.slots().set_immediate(KNOWN_POSITION, Value::natural(position));
        self.0.slots().set_immediate(KNOWN_OFFSET, Value::natural(offset));
        debug_assert_eq!((self.known_position(), self.known_offset()), (position, offset));
    }

    /// `conditions` is not zero, and fits a fixnum.
    pub fn remember_column(self, conditions: usize, position: usize, column: usize) {
        for (slot, number) in (COLUMN_CONDITIONS..).zip([conditions, position, column]) {
            self.0.slots().set_immediate(slot, Value::natural(number));
        }
        debug_assert_eq!((self.column_conditions(), self.column()), (conditions, column));
    }

    /// Asks the index, after making it or bringing it up to date.
    #[inline(always)]
    pub(super) fn with_index<R>(self, heap: &Heap, counted: Counted, ask: impl FnOnce(&TextIndex) -> R) -> R {
        if self.index().is_nil() {
            let len = Bytes(self.storage()).len();
            self.0.slots().set_unseen(heap, INDEX, heap.zeroed_bytes(TextIndex::size_for(len)));
            // As if the gap's start had been everywhere, so that each block is counted.
            self.note_gap(len..0);
        }
        let storage = Bytes(self.index());
        let index =
            TextIndex { words: storage.words(), view: self.view(heap), gap_len: self.gap_len(), counted };
        index.repair();
        ask(&index)
    }
}
