//! A B-tree of lengths, each with a value. Finding a position and replacing a stretch take logarithmic time.
//!
//! A node is a vector: its number of entries, the entry found last, then the entries. Each is where it ends, counted
//! from the node's start, and its value, which above the leaves is a node. No entry is empty.

use crate::{Heap, NIL, Slots, Value, Vector};
use smallvec::SmallVec;
use std::ops::Range;

const COUNT: usize = 0;
const HINT: usize = 1;
const ENTRIES: usize = 2;
/// With its header, such a node just fills a size of cell.
const MOST_ENTRIES: usize = 30;

/// A length and its value.
pub(super) type Entry = (usize, Value);
/// What takes the place of some entries.
pub(super) type Entries = SmallVec<[Entry; 4]>;

#[derive(Clone, Copy)]
pub(super) struct Node(pub Vector);

impl Node {
    pub fn new(heap: &Heap, capacity: usize, entries: impl Iterator<Item = Entry>) -> Node {
        Node(heap.vector_with(ENTRIES + 2 * capacity, Value::fixnum(0), |slots| {
            let (mut count, mut end) = (0, 0);
            for (len, value) in entries {
                end += len;
                slots[ENTRIES + 2 * count..][..2].copy_from_slice(&[Value::natural(end), value]);
                count += 1;
            }
            slots[COUNT] = Value::natural(count);
        }))
    }

    #[inline(always)]
    fn slots(self) -> Slots {
        self.0.slots().in_region(crate::regions::PROPERTIES)
    }

    #[inline(always)]
    fn number(self, slot: usize) -> usize {
        self.slots().get(slot).0 as usize >> 2
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.number(COUNT)
    }

    #[inline(always)]
    pub fn end(self, index: usize) -> usize {
        self.number(ENTRIES + 2 * index)
    }

    /// The one after the last starts at the end.
    #[inline(always)]
    pub fn start(self, index: usize) -> usize {
        if index == 0 { 0 } else { self.end(index - 1) }
    }

    #[inline(always)]
    pub fn value(self, index: usize) -> Value {
        self.slots().get(ENTRIES + 2 * index + 1)
    }

    #[inline(always)]
    pub fn child(self, index: usize) -> Node {
        Node(Vector(self.value(index)))
    }

    fn as_entry(self) -> Entry {
        (self.start(self.count()), self.0.into())
    }

    /// The entry that holds `position`, or the number of entries if none does.
    #[inline(always)]
    pub fn find(self, position: usize) -> usize {
        let (count, hint) = (self.count(), self.number(HINT));
        let mut index = hint.min(count);
        while index > 0 && self.end(index - 1) > position {
            index -= 1;
        }
        while index < count && self.end(index) <= position {
            index += 1;
        }
        if index != hint {
            self.slots().set_immediate(HINT, Value::natural(index));
        }
        index
    }

    /// Replaces a range that starts and ends where entries of the leaves do. Adds what is left of this node to `nodes`.
    pub fn splice(
        self,
        heap: &mut Heap,
        height: usize,
        range: Range<usize>,
        new: &[Entry],
        nodes: &mut Entries,
    ) {
        let first = self.find(range.start);
        let mut end = first;
        while end < self.count() && self.start(end) < range.end {
            end += 1;
        }
        if height == 0 {
            return self.replace(heap, first..end, new, nodes);
        }
        let mut children = Entries::new();
        let mut splice_child = |index: usize, new: &[Entry]| {
            let (start, end) = (self.start(index), self.end(index));
            let part = range.start.max(start) - start..range.end.min(end) - start;
            self.child(index).splice(heap, height - 1, part, new, &mut children);
        };
        splice_child(first, new);
        if end > first + 1 {
            splice_child(end - 1, &[]);
        }
        self.replace(heap, first..end, &children, nodes);
    }

    fn replace(self, heap: &mut Heap, old: Range<usize>, new: &[Entry], nodes: &mut Entries) {
        let (slots, count) = (self.slots(), self.count());
        let new_count = count - old.len() + new.len();
        if ENTRIES + 2 * new_count > slots.len() {
            return self.outgrow(heap, old, new, nodes);
        }
        let (old_end, mut end) = (self.start(old.end), self.start(old.start));
        let new_end = end + new.iter().map(|entry| entry.0).sum::<usize>();
        let mut put = |index: usize, end: usize, value: Value| {
            slots.set_immediate(ENTRIES + 2 * index, Value::natural(end));
            if self.value(index) != value {
                slots.set(heap, ENTRIES + 2 * index + 1, value);
            }
        };
        let carry =
            |from: usize| put(from + new_count - count, self.end(from) + new_end - old_end, self.value(from));
        if new_count > count {
            (old.end..count).rev().for_each(carry);
        } else if new_count < count || new_end != old_end {
            (old.end..count).for_each(carry);
        }
        for (index, &(len, value)) in (old.start..).zip(new) {
            end += len;
            put(index, end, value);
        }
        (new_count..count).for_each(|index| put(index, 0, NIL));
        slots.set_immediate(COUNT, Value::natural(new_count));
        if new_count > 0 {
            nodes.push(self.as_entry());
        }
    }

    /// Like `replace`, into a larger node or two.
    #[inline(never)]
    fn outgrow(self, heap: &Heap, old: Range<usize>, new: &[Entry], nodes: &mut Entries) {
        let entry = |index: usize| (self.end(index) - self.start(index), self.value(index));
        let mut all =
            (0..old.start).map(entry).chain(new.iter().copied()).chain((old.end..self.count()).map(entry));
        let count = self.count() - old.len() + new.len();
        if count > MOST_ENTRIES {
            // Text mostly grows at its end, and what lies before that then stays as it is.
            let kept = if old.end == self.count() { MOST_ENTRIES - 4 } else { count / 2 };
            nodes.push(Node::new(heap, MOST_ENTRIES, all.by_ref().take(kept)).as_entry());
        }
        nodes.push(Node::new(heap, (2 * count).min(MOST_ENTRIES), all).as_entry());
    }
}
