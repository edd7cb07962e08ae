//! Giving a string text properties.

use super::loans::{list_in, shareable};
use super::runs::{Run, Runs};
use crate::{Heap, LispString, NIL, Value};
use std::ops::Range;

pub type RunList = smallvec::SmallVec<[Run; 8]>;

impl Runs {
    /// The runs of a copy of `range` that starts at `at`, whose properties were added one by one. That reverses each list, as it
    /// does in Emacs.
    #[inline(always)]
    pub fn added_at(self, heap: &Heap, at: usize, range: Range<usize>) -> impl Iterator<Item = Run> {
        self.entries_copied_at(at, range)
            .filter(|run| run.1.is_non_nil())
            .map(|(run, entry)| (run, heap.with_properties(NIL, list_in(entry))))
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

    /// Gives a string that has no properties those of these runs, which are in order.
    pub fn set_runs(self, heap: &mut Heap, listed: &[Run]) {
        if !listed.is_empty() {
            let runs = Runs::of_runs(heap, self.len(), listed);
            self.set_properties(heap, runs.into());
        }
    }

    /// Gives the characters from `at` on the properties of `range` in `source`.
    #[inline]
    pub fn copy_properties(self, heap: &mut Heap, at: usize, source: Option<Runs>, range: Range<usize>) {
        match (source, self.runs()) {
            (None, _) => {}
            (Some(source), Some(own)) => own.graft(heap, at, source, range),
            // Emacs copies no run that has no properties, if that goes on for two more characters.
            (Some(source), None)
                if source
                    .around(range.start)
                    .is_some_and(|run| run.1.is_nil() && range.end + 2 <= run.0.end) => {}
            (Some(source), None) => {
                let copied =
                    source.entries_copied_at(at, range).map(|(run, entry)| (run, shareable(heap, entry)));
                let listed: RunList = copied.collect();
                self.set_runs(heap, &listed);
            }
        }
    }

    /// Like `copy_properties`, but adds them one by one.
    pub fn add_properties(self, heap: &mut Heap, at: usize, source: Runs, range: Range<usize>) {
        if self.runs().is_some() {
            return source
                .entries_copied_at(at, range)
                .filter(|run| run.1.is_non_nil())
                .for_each(|(run, entry)| self.add_plist(heap, run, list_in(entry)));
        }
        let listed: RunList = source.added_at(heap, at, range).collect();
        self.set_runs(heap, &listed);
    }

    /// Adds the properties of `plist` to a range.
    pub fn add_plist(self, heap: &mut Heap, range: Range<usize>, plist: Value) {
        if !range.is_empty() {
            self.ensure_runs(heap).change(heap, range, |heap, (_, old)| heap.with_properties(old, plist));
        }
    }
}

impl Heap {
    /// A list of text properties like `plist`, in which `key` has `value`. A new key comes first.
    #[inline]
    pub fn with_property(&self, plist: Value, key: Value, value: Value) -> Value {
        if let Some(old) = plist.plist_get(key) {
            return if old == value { plist } else { self.plist_with(plist, key, value) };
        }
        let rest = self.cons(value, plist);
        self.cons(key, rest)
    }

    fn with_properties(&self, plist: Value, added: Value) -> Value {
        added.property_cells().fold(plist, |plist, (key, value)| self.with_property(plist, key, value.car()))
    }
}
