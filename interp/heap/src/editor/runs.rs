//! Text properties: a text cut into runs, each with a property list that is never changed in place.
//!
//! The runs are sorted in a vector with a gap. Those after the gap record their start relative to the end of
//! the text, so an edit costs only the distance from the last one, and a look-up is a binary search.

use crate::{Heap, LispString, NIL, Slots, Value, Vector, object_type, quote};
use std::ops::Range;

object_type!(Runs, RUNS, "intervalp" {
    /// Starts and property lists in turn.
    storage set_storage: Value,
    gap_start set_gap_start: usize,
    gap_len set_gap_len: usize,
    /// The length of the text. No run is empty, unless the text is.
    text_len set_text_len: usize,
    /// The run found last, where the next search is likely to end.
    hint set_hint: usize,
    /// The same text with only the lists that can give it a syntax, if it ever had one. Scans cross few of these.
    for_syntax set_for_syntax: Option<Runs>,
});

const HINT: usize = 4;

/// A range of characters, counted from zero, and their properties.
pub type Run = (Range<usize>, Value);

impl Runs {
    pub fn new(heap: &mut Heap, text_len: usize) -> Runs {
        let (runs, storage) = (Runs::blank(heap), heap.vector(&[Value::fixnum(0), NIL, NIL, NIL, NIL, NIL]));
        runs.set_storage(heap, storage.into());
        runs.set_gap_start(heap, 1);
        runs.set_gap_len(heap, 2);
        runs.set_text_len(heap, text_len);
        runs
    }

    #[inline(always)]
    fn slots(self) -> Slots {
        Vector(self.storage()).slots().in_region(crate::regions::PROPERTIES)
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.slots().len() / 2 - self.gap_len()
    }

    /// Where a run starts. The one after the last starts at the end.
    #[inline(always)]
    pub fn start(self, index: usize) -> usize {
        if index < self.gap_start() {
            return self.slots().get(2 * index).0 as usize >> 2;
        }
        let from_end = self.slots().try_get(2 * (index + self.gap_len()));
        self.text_len() - from_end.map_or(0, |slot| slot.0 as usize >> 2)
    }

    #[inline(always)]
    fn plist_slot(self, index: usize) -> usize {
        2 * (index + if index < self.gap_start() { 0 } else { self.gap_len() }) + 1
    }

    #[inline(always)]
    pub fn plist(self, index: usize) -> Value {
        self.slots().get(self.plist_slot(index))
    }

    fn set_plist(self, heap: &mut Heap, index: usize, plist: Value) {
        let range = self.start(index)..self.start(index + 1);
        self.follow_for_syntax(heap, &range, range.len(), plist);
        self.slots().set(heap, self.plist_slot(index), plist);
    }

    /// The run that holds `position`, or the last one.
    #[inline]
    pub fn find(self, position: usize) -> usize {
        let (mut low, mut high, hint) = (0, self.count(), self.hint());
        if hint < high && self.start(hint) <= position {
            low = hint;
            if hint + 2 < high && position < self.start(hint + 2) {
                high = hint + 2;
            }
        }
        while high - low > 1 {
            let middle = (low + high) / 2;
            if self.start(middle) <= position { low = middle } else { high = middle }
        }
        self.0.slots().set_immediate(HINT, Value::natural(low));
        debug_assert_eq!(self.hint(), low);
        low
    }

    /// The properties of the character at `position`: none at the end.
    #[inline]
    pub fn at(self, position: usize) -> Value {
        if position < self.text_len() { self.plist(self.find(position)) } else { NIL }
    }

    /// The runs that meet `range`, cut to it. The runs must not be split or joined meanwhile.
    pub fn within(self, range: Range<usize>) -> impl Iterator<Item = Run> {
        (self.find(range.start)..self.count())
            .map(move |index| {
                (self.start(index).max(range.start)..self.start(index + 1).min(range.end), self.plist(index))
            })
            .take_while(|run| !run.0.is_empty())
    }

    fn move_gap(self, heap: &mut Heap, to: usize) {
        let (slots, from, gap) = (self.slots(), self.gap_start(), self.gap_len());
        let mut carry = |source: usize, target: usize| {
            let (start, plist) =
                (self.text_len() - (slots.get(2 * source).0 as usize >> 2), slots.get(2 * source + 1));
            slots.set(heap, 2 * target, Value::natural(start));
            slots.set(heap, 2 * target + 1, plist);
        };
        (to..from).rev().for_each(|index| carry(index, index + gap));
        (from..to).for_each(|index| carry(index + gap, index));
        self.set_gap_start(heap, to);
        self.set_hint(heap, to.saturating_sub(1));
    }

    /// Adds a run at the gap.
    fn push(self, heap: &mut Heap, start: usize, plist: Value) {
        let index = self.gap_start();
        if self.gap_len() == 0 {
            let (before, after) = self.slots().as_slice(heap).split_at(2 * index);
            let len = self.slots().len();
            let larger = heap.vector_with(2 * len, NIL, |slots| {
                slots[..before.len()].copy_from_slice(before);
                slots[2 * len - after.len()..].copy_from_slice(after);
            });
            self.set_storage(heap, larger.into());
            self.set_gap_len(heap, len / 2);
        }
        self.slots().set(heap, 2 * index, Value::natural(start));
        self.slots().set(heap, 2 * index + 1, plist);
        self.set_gap_start(heap, index + 1);
        self.set_gap_len(heap, self.gap_len() - 1);
    }

    /// Makes a run start at `position`, and returns its index.
    fn split(self, heap: &mut Heap, position: usize) -> usize {
        if position >= self.text_len() {
            return if position == 0 { 0 } else { self.count() };
        }
        let index = self.find(position);
        if self.start(index) == position {
            return index;
        }
        self.move_gap(heap, index + 1);
        self.push(heap, position, self.plist(index));
        index + 1
    }

    /// Replaces the characters of `range` by `len` others, which have `plist`.
    pub fn replace(self, heap: &mut Heap, range: Range<usize>, len: usize, plist: Value) {
        self.follow_for_syntax(heap, &range, len, plist);
        self.replace_runs(heap, range, len, plist);
    }

    /// Makes in `for_syntax` the replacement that is about to be made here.
    fn follow_for_syntax(self, heap: &mut Heap, range: &Range<usize>, len: usize, plist: Value) {
        let keys = [quote!(heap, "syntax-table"), quote!(heap, "category")];
        let plist = if plist.property_cells().any(|pair| keys.contains(&pair.0)) { plist } else { NIL };
        if plist.is_non_nil() && self.for_syntax().is_none() {
            let runs = Runs::new(heap, self.text_len());
            self.set_for_syntax(heap, Some(runs));
        }
        let changes =
            |runs: &Runs| len != range.len() || runs.within(range.clone()).any(|run| run.1 != plist);
        if let Some(runs) = self.for_syntax().filter(changes) {
            runs.replace_runs(heap, range.clone(), len, plist);
        }
    }

    fn replace_runs(self, heap: &mut Heap, range: Range<usize>, len: usize, plist: Value) {
        let first = self.split(heap, range.start);
        let end = if self.text_len() == 0 { 1 } else { self.split(heap, range.end) };
        self.move_gap(heap, first);
        self.set_gap_len(heap, self.gap_len() + end - first);
        self.set_text_len(heap, self.text_len() - range.len() + len);
        if len > 0 || self.count() == 0 {
            self.push(heap, range.start, plist);
        }
        // What an edit cut apart and left alike is one run again.
        for index in [self.gap_start(), first] {
            let is_edit = range.len() != len;
            if index > 0
                && index < self.count()
                && self.plist(index) == self.plist(index - 1)
                && (is_edit || self.plist(index).is_nil())
            {
                self.move_gap(heap, index);
                self.set_gap_len(heap, self.gap_len() + 1);
            }
        }
    }

    /// Gives the characters from `at` on the properties that `range` has in `source`, which is another text.
    pub fn graft(self, heap: &mut Heap, at: usize, source: Runs, range: Range<usize>) {
        for (run, plist) in source.within(range.clone()).filter(|run| run.1.is_non_nil()) {
            let start = at + run.start - range.start;
            self.replace(heap, start..start + run.len(), run.len(), plist);
        }
    }

    pub fn has_properties(self, range: Range<usize>) -> bool {
        self.within(range).any(|run| run.1.is_non_nil())
    }
}

impl LispString {
    #[inline(always)]
    pub fn runs(self) -> Option<Runs> {
        Runs::of(self.properties())
    }

    /// The runs of a string that is about to get properties. It must not be empty.
    pub fn ensure_runs(self, heap: &mut Heap) -> Runs {
        self.runs().unwrap_or_else(|| {
            let runs = Runs::new(heap, self.len());
            self.set_properties(heap, runs.into());
            runs
        })
    }

    /// Gives the characters from `at` on the properties of `range` in `source`.
    #[inline]
    pub fn copy_properties(self, heap: &mut Heap, at: usize, source: Option<Runs>, range: Range<usize>) {
        if let Some(source) = source.filter(|source| source.has_properties(range.clone())) {
            self.ensure_runs(heap).graft(heap, at, source, range);
        }
    }

    /// Like `copy_properties`, but adds them one by one, which reverses each list as it does in Emacs.
    pub fn add_properties(self, heap: &mut Heap, at: usize, source: Runs, range: Range<usize>) {
        for (run, plist) in source.within(range.clone()).filter(|run| run.1.is_non_nil()) {
            let start = at + run.start - range.start;
            self.add_plist(heap, start..start + run.len(), plist);
        }
    }

    /// Adds the properties of `plist` to a range.
    pub fn add_plist(self, heap: &mut Heap, range: Range<usize>, plist: Value) {
        if range.is_empty() {
            return;
        }
        let runs = self.ensure_runs(heap);
        for index in runs.split(heap, range.start)..runs.split(heap, range.end) {
            let added = plist
                .pairs()
                .fold(runs.plist(index), |old, (key, value)| heap.with_property(old, key, value));
            runs.set_plist(heap, index, added);
        }
    }
}

impl Heap {
    /// A list of text properties like `plist`, in which `key` has `value`. A new key comes first.
    pub fn with_property(&self, plist: Value, key: Value, value: Value) -> Value {
        if plist.plist_get(key).is_some() {
            return self.plist_with(plist, key, value);
        }
        let rest = self.cons(value, plist);
        self.cons(key, rest)
    }
}
