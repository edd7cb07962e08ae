//! Finding a character of a multibyte string by its index. Recent places are kept, so that a scan is linear.

use crate::{Heap, LispString, NIL, Value};
use lisp_text::encoding;

#[derive(Clone, Copy)]
struct KnownOffset {
    /// The storage of the string. It is replaced whenever characters move.
    data: Value,
    index: usize,
    offset: usize,
}

/// The last places in two strings, the latest first. They are no roots, so a collection forgets them.
#[derive(Clone, Copy)]
pub(crate) struct KnownOffsets([KnownOffset; 2]);

impl Default for KnownOffsets {
    fn default() -> KnownOffsets {
        KnownOffsets([KnownOffset { data: NIL, index: 0, offset: 0 }; 2])
    }
}

impl LispString {
    /// Where the character at `index` starts in the bytes. The index may be the length.
    #[inline(always)]
    pub fn byte_offset(self, heap: &Heap, index: usize) -> usize {
        if self.len() == self.size() { index } else { self.seek(heap, index) }
    }

    /// The character at a valid index. Those of a unibyte string are its bytes.
    #[inline(always)]
    pub fn char_at(self, heap: &Heap, index: usize) -> u32 {
        if self.len() == self.size() {
            return self.bytes(heap)[index].into();
        }
        encoding::first_char(&self.bytes(heap)[self.seek(heap, index)..]).0
    }

    fn seek(self, heap: &Heap, wanted: usize) -> usize {
        let KnownOffsets(mut places) = heap.known_offsets.get();
        let (data, bytes) = (self.data().into(), self.bytes(heap));
        if places[0].data != data {
            places.swap(0, 1);
        }
        let known = (places[0].data == data).then_some((places[0].index, places[0].offset));
        let starts = [known.unwrap_or((0, 0)), (0, 0), (self.len(), bytes.len())];
        let start = starts.into_iter().min_by_key(|start| start.0.abs_diff(wanted)).unwrap_or_default();
        let offset = if start.0 + 1 == wanted {
            start.1 + encoding::sequence_len(bytes[start.1])
        } else {
            let is_inside = |offset: usize| bytes.get(offset).is_some_and(|&byte| !encoding::is_lead(byte));
            encoding::seek(start, wanted, |offsets| encoding::count_chars(&bytes[offsets]), is_inside)
        };
        places[0] = KnownOffset { data, index: wanted, offset };
        heap.known_offsets.set(KnownOffsets(places));
        offset
    }
}
