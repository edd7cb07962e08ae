//! Buffers and markers, as far as the machine, the reader and the printer need them.

use crate::heap::RawHeap;
use crate::object::Bytes;
use crate::space::Space;
use crate::{BufferText, CharTable, Heap, LispString, NIL, Object, Overlay, Value, object_type};
use lisp_text::encoding;
use std::ops::Range;

object_type!(Buffer, BUFFER, "bufferp" {
    /// Nil once the buffer is killed.
    name set_name: Value,
    text set_text: BufferText,
    point set_point_position: usize,
    point_offset set_point_offset: usize,
    /// The accessible portion.
    start set_start: usize,
    start_offset set_start_offset: usize,
    end set_end: usize,
    end_offset set_end_offset: usize,
    /// A (SYMBOL . VALUE) for each local variable. While the buffer is current, the symbols hold the values.
    locals set_locals: Value,
    /// A vector of the last of those, which every buffer has in the same order. Nil until it has them.
    common_locals set_common_locals: Value,
    base set_base: Option<Buffer>,
    mark set_mark: Marker,
    /// The root of the tree of its overlays.
    overlays set_overlays: Option<Overlay>,
    keymap set_keymap: Value,
    syntax_table set_syntax_table: Option<CharTable>,
    case_table set_case_table: Option<CharTable>,
    category_table set_category_table: Option<CharTable>,
    /// A (LABEL START . END) for each `with-restriction`, innermost first.
    restrictions set_restrictions: Value,
    /// The time of the visited file, -1 if that is absent, or nil if unknown; and its size.
    file_time set_file_time: Value,
    file_size set_file_size: Value,
    last_name set_last_name: Value,
    /// The characters that it had when it was killed.
    last_size set_last_size: usize,
    inhibits_hooks set_inhibits_hooks: bool,
    auto_saved_tick set_auto_saved_tick: usize,
    /// The text's tick when the undo list was last cut to size.
    compacted_tick set_compacted_tick: usize,
});

object_type!(Marker, MARKER, "markerp" {
    buffer set_buffer_field: Option<Buffer>,
    position set_position: usize,
    advances set_advances: bool,
    /// Its index among the markers of its text.
    place set_place: usize,
});

impl Buffer {
    #[inline]
    pub fn is_live(self) -> bool {
        self.name().is_non_nil()
    }

    /// The position after the last character, whatever the narrowing.
    #[inline(always)]
    pub fn limit(self) -> usize {
        self.text().chars() + 1
    }

    #[inline(always)]
    pub fn is_multibyte(self) -> bool {
        self.text().is_multibyte()
    }

    #[inline(always)]
    pub fn offset_of(self, heap: &Heap, position: usize) -> usize {
        let text = self.text();
        if text.chars() == text.size() {
            position - 1
        } else if position == self.point() {
            self.point_offset()
        } else if position == self.point() + 1 {
            self.point_offset() + encoding::sequence_len(text.byte(self.point_offset()))
        } else if position == self.limit() {
            text.size()
        } else {
            text.seek_position(heap, position, (self.point(), self.point_offset()))
        }
    }

    #[inline(always)]
    pub fn position_of(self, heap: &Heap, offset: usize) -> usize {
        let text = self.text();
        if text.chars() == text.size() {
            offset + 1
        } else {
            text.seek_offset(heap, offset, (self.point(), self.point_offset()))
        }
    }

    #[inline]
    pub fn offsets_of(self, heap: &Heap, range: &Range<usize>) -> Range<usize> {
        self.offset_of(heap, range.start)..self.offset_of(heap, range.end)
    }

    #[inline(always)]
    pub fn set_point_at(self, heap: &mut impl AsMut<Heap>, position: usize, offset: usize) {
        let heap = heap.as_mut();
        self.set_point_position(heap, position);
        self.set_point_offset(heap, offset);
    }

    /// Moves point as near to `position` as the narrowing allows.
    #[inline(always)]
    pub fn goto(self, heap: &mut impl AsMut<Heap>, position: usize) {
        let heap = heap.as_mut();
        let position = position.min(self.end()).max(self.start());
        let offset = self.offset_of(heap, position);
        self.set_point_at(heap, position, offset);
    }

    pub fn narrow(self, heap: &mut impl AsMut<Heap>, range: Range<usize>) {
        let heap = heap.as_mut();
        let offsets = self.offsets_of(heap, &range);
        self.set_start(heap, range.start);
        self.set_start_offset(heap, offsets.start);
        self.set_end(heap, range.end);
        self.set_end_offset(heap, offsets.end);
        self.goto(heap, self.point());
    }

    /// The character after a position that is not the last.
    #[inline(always)]
    pub fn char_at(self, heap: &Heap, position: usize) -> u32 {
        let offset = self.offset_of(heap, position);
        match self.text().byte(offset) {
            byte @ ..0x80 => byte.into(),
            _ => self.text().view(heap).char(offset).0,
        }
    }

    /// The bytes between two positions, for which the gap may move.
    pub fn bytes(self, heap: &mut Heap, range: Range<usize>) -> &[u8] {
        let offsets = self.offsets_of(heap, &range);
        self.text().gather(heap, offsets.clone());
        self.text().view(heap).gathered(offsets)
    }

    /// The characters between two positions, with no properties.
    pub fn plain_substring(self, heap: &Heap, range: Range<usize>) -> LispString {
        let [before, after] = self.text().view(heap).parts(self.offsets_of(heap, &range));
        heap.string_with(range.len(), before.len() + after.len(), self.is_multibyte(), |data| {
            encoding::copy(&mut data[..before.len()], before);
            encoding::copy(&mut data[before.len()..], after);
        })
    }

    pub fn substring(
        self,
        heap: &mut impl AsMut<Heap>,
        range: Range<usize>,
        with_properties: bool,
    ) -> LispString {
        let heap = heap.as_mut();
        let has_properties = |runs: crate::Runs| runs.has_properties(range.start - 1..range.end - 1);
        if with_properties && self.text().runs().is_some_and(has_properties) {
            self.substring_with_runs(heap, range)
        } else {
            self.plain_substring(heap, range)
        }
    }

    /// Unlike in `substring`, runs count that have no properties.
    pub fn substring_with_runs(self, heap: &mut Heap, range: Range<usize>) -> LispString {
        let string = self.plain_substring(heap, range.clone());
        string.copy_properties(heap, 0, self.text().runs(), range.start - 1..range.end - 1);
        string
    }
}

impl BufferText {
    /// Where in the heap the marker of this index is.
    #[inline(always)]
    fn marker_offset(self, index: usize) -> u64 {
        Bytes(self.marker_places()).words()[index].get()
    }

    /// The markers that point into the text. None may be added or removed meanwhile.
    #[inline]
    pub fn markers(self, heap: &Heap) -> impl Iterator<Item = Marker> + use<> {
        let base = heap.base() as u64;
        let indices = (0..).take_while(move |&index| index < self.marker_count());
        indices.map(move |index| Marker(Object(Value(self.marker_offset(index) + base))))
    }

    /// Moves the markers beyond `range` as if `len` characters had replaced it, and those from its start to its end to where
    /// `moved` says.
    #[inline(always)]
    pub fn move_markers(
        self,
        heap: &mut impl AsMut<Heap>,
        range: &Range<usize>,
        len: usize,
        moved: impl Fn(Marker) -> usize,
    ) {
        let (heap, count) = (heap.as_mut(), self.marker_count());
        if count == 0 {
            return;
        }
        self.note_marker_visits(heap);
        let (base, places) = (heap.base() as u64, Bytes(self.marker_places()));
        let (start, end, growth) = (range.start, range.end, len.wrapping_sub(range.len()));
        for marker in places.words()[..count].iter().map(|offset| Marker(Object(Value(offset.get() + base))))
        {
            let position = marker.position();
            if position > end {
                marker.set_position(heap, position.wrapping_add(growth));
            } else if position >= start {
                marker.set_position(heap, moved(marker));
            }
        }
    }

    /// Many of the markers that an edit visits may be dead, so the visits hasten a collection.
    #[inline(always)]
    fn note_marker_visits(self, heap: &mut Heap) {
        const FEW: usize = 64;
        // A visit takes about as long as collecting this many young bytes, or an eighth of one old byte.
        const YOUNG_BYTES: usize = 32;
        if self.marker_count() > FEW {
            let (space, old) = (heap.space(), self.old_markers().min(self.marker_count()));
            space.hasten_collection(YOUNG_BYTES * (self.marker_count() - old));
            space.spend_outside(old / 8);
        }
    }

    /// This passes the write barrier by, so the collector may call it.
    fn remove_marker(self, base: usize, place: usize) {
        const PLACE: usize = 3;
        const COUNT: usize = 12;
        let (last, moved) = (self.marker_count() - 1, self.marker_offset(self.marker_count() - 1));
        Bytes(self.marker_places()).words()[place].set(moved);
        Object(Value(moved + base as u64)).slots().set_immediate(PLACE, Value::natural(place));
        Object(self.into()).slots().set_immediate(COUNT, Value::natural(last));
        debug_assert_eq!(self.marker_count(), last);
    }
}

impl Marker {
    pub fn new(heap: &mut impl AsMut<Heap>, buffer: Buffer, position: usize) -> Marker {
        let heap = heap.as_mut();
        let marker = Marker::blank(heap);
        marker.set(heap, buffer, position);
        marker
    }

    /// Points the marker into a buffer, or nowhere if that is killed.
    pub fn set(self, heap: &mut impl AsMut<Heap>, buffer: Buffer, position: usize) {
        let heap = heap.as_mut();
        if self.buffer() != Some(buffer) {
            self.detach(heap);
            if !buffer.is_live() {
                return;
            }
            let (text, count) = (buffer.text(), buffer.text().marker_count());
            let places = text.marker_places().as_bytes().map_or(&[][..], |places| places.get(heap));
            if 8 * count == places.len() {
                let larger =
                    heap.bytes_with(16 * count + 56, |larger| larger[..8 * count].copy_from_slice(places));
                text.set_marker_places(heap, larger.into());
            }
            Bytes(text.marker_places()).words()[count].set(Value::from(self).0 - heap.base() as u64);
            text.set_marker_count(heap, count + 1);
            self.set_place(heap, count);
            self.set_buffer_field(heap, Some(buffer));
        }
        self.set_position(heap, position.clamp(1, buffer.limit()));
    }

    /// Tells its buffer where the marker is, in a copy of the heap.
    pub(crate) fn note_move(self, heap: &Heap) {
        if let Some(buffer) = self.buffer() {
            Bytes(buffer.text().marker_places()).words()[self.place()]
                .set(Value::from(self).0 - heap.base() as u64);
        }
    }

    pub fn detach(self, heap: &mut Heap) {
        if let Some(buffer) = self.buffer() {
            buffer.text().remove_marker(heap.base(), self.place());
            self.set_buffer_field(heap, None);
        }
    }

    /// The position, unless the marker points nowhere.
    #[inline]
    pub fn get(self) -> Option<usize> {
        self.buffer().map(|_| self.position())
    }
}

/// Unlinks the markers that the collection under way has not marked, from each of a list of buffers.
pub(crate) fn forget_dead_markers(space: &Space, buffers: Value) {
    const OLD_MARKERS: usize = 9;
    for text in buffers.items().filter_map(Buffer::of).map(Buffer::text) {
        for place in (0..text.marker_count()).rev() {
            if !space.is_old(Value(text.marker_offset(place) + space.base as u64)) {
                text.remove_marker(space.base, place);
            }
        }
        Object(text.into()).slots().set_immediate(OLD_MARKERS, Value::natural(text.marker_count()));
        debug_assert_eq!(text.old_markers(), text.marker_count());
    }
}

impl Heap {
    /// The current buffer. There is one from the time that the primitives are installed.
    #[inline(always)]
    pub fn buffer(&self) -> Buffer {
        debug_assert!(self.current_buffer != NIL);
        Buffer(Object(self.current_buffer))
    }

    /// The live buffers, as a list that is replaced and never changed.
    pub fn buffers(&self) -> Value {
        self.buffers
    }

    pub fn set_buffers(&mut self, buffers: Value) {
        self.buffers = buffers;
    }

    /// The number that `value` stands for if it is a marker, and otherwise `value` itself.
    #[inline]
    pub fn marker_as_number(&self, value: Value) -> crate::Result<Value> {
        let Some(marker) = Marker::of(value) else { return Ok(value) };
        marker.get().map(Value::natural).ok_or_else(|| self.error("Marker does not point anywhere"))
    }
}

/// An argument that satisfies `integer-or-marker-p`. A bignum is taken for the nearest fixnum.
#[derive(Clone, Copy)]
pub struct Position(pub i64);

impl crate::FromValue for Position {
    #[inline(always)]
    fn from_value(heap: &Heap, value: Value) -> crate::Result<Position> {
        if let Some(number) = value.as_fixnum() {
            return Ok(Position(number));
        }
        let nearest = |big: crate::Bignum| {
            if big.is_negative() { Value::MOST_NEGATIVE_FIXNUM } else { Value::MOST_POSITIVE_FIXNUM }
        };
        let number = heap.marker_as_number(value)?.as_fixnum().or(value.as_bignum().map(nearest));
        number.map(Position).ok_or_else(|| heap.wrong_type("integer-or-marker-p", value))
    }
}

impl Position {
    /// For the few primitives that refuse a bignum.
    #[inline(always)]
    pub fn of_fixnum_or_marker(heap: &Heap, value: Value) -> crate::Result<Position> {
        if value.is_bignum() { Err(heap.wrong_type("integer-or-marker-p", value)) } else { heap.check(value) }
    }

    #[inline(always)]
    pub fn clamp(self, low: usize, high: usize) -> usize {
        self.0.min(high as i64).max(low as i64) as usize
    }

    /// The range between two positions in either order, if both are within the bounds.
    #[inline(always)]
    pub fn range_to(self, other: Position, low: usize, high: usize) -> Option<Range<usize>> {
        let (a, b) = (self.within(low, high)?, other.within(low, high)?);
        Some(a.min(b)..a.max(b))
    }

    #[inline(always)]
    pub fn within(self, low: usize, high: usize) -> Option<usize> {
        (low as i64..=high as i64).contains(&self.0).then_some(self.0 as usize)
    }
}
