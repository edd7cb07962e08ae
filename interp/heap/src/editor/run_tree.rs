//! A B-tree of lengths, each with a value. Finding a position and replacing a stretch take logarithmic time.
//!
//! A node is a vector: its number of entries, the entry found last, then the entries. Each is where it ends, counted
//! from the node's start, and its value, which above the leaves is a node. No entry is empty.

use crate::{Heap, NIL, Slots, Value, Vector};
use smallvec::SmallVec;
use std::cell::Cell;
use std::ops::Range;

const COUNT: usize = 0;
const HINT: usize = 1;
const ENTRIES: usize = 2;
/// With its header, such a node just fills a size of cell.
const MOST_ENTRIES: usize = 30;
/// A node that is filled from its start keeps a little room.
const FIRST_FILL: usize = MOST_ENTRIES - 4;

/// A length and its value.
pub(super) type Entry = (usize, Value);
/// What takes the place of some entries.
pub(super) type Entries = SmallVec<[Entry; 4]>;

#[derive(Clone, Copy)]
pub(super) struct Node(pub Vector);

#[inline(always)]
fn number(slot: Value) -> usize {
    slot.0 as usize >> 2
}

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

    /// The root of a tree with these entries in its leaves, and the number of its levels above those.
    pub fn tree_of(heap: &Heap, entries: &[Entry]) -> (Node, usize) {
        if entries.len() <= MOST_ENTRIES {
            return (Node::new(heap, entries.len().max(3), entries.iter().copied()), 0);
        }
        let node = |entries: &[Entry]| Node::new(heap, MOST_ENTRIES, entries.iter().copied()).as_entry();
        let (root, height) = Node::tree_of(heap, &entries.chunks(FIRST_FILL).map(node).collect::<Vec<_>>());
        (root, height + 1)
    }

    #[inline(always)]
    fn slots(self) -> Slots {
        self.0.slots().in_region(crate::regions::PROPERTIES)
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        number(self.slots().get(COUNT))
    }

    /// The end and the value of each entry.
    #[inline(always)]
    fn entries(&self) -> &[[Cell<Value>; 2]] {
        &self.0.cells()[ENTRIES..].as_chunks().0[..self.count()]
    }

    #[inline(always)]
    pub fn end(self, index: usize) -> usize {
        number(self.slots().get(ENTRIES + 2 * index))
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
    pub fn set_value(self, heap: &mut Heap, index: usize, value: Value) {
        self.slots().set(heap, ENTRIES + 2 * index + 1, value);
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
        let (entries, hint) = (self.entries(), number(self.slots().get(HINT)));
        let is_passed = |entry: &[Cell<Value>; 2]| number(entry[0].get()) <= position;
        let ends_later = |index: usize| entries.get(index).is_some_and(|entry| !is_passed(entry));
        let is_hint_reached = hint == 0 || entries.get(hint - 1).is_some_and(is_passed);
        if is_hint_reached && ends_later(hint) {
            return hint;
        }
        // A scan goes on to the next entry.
        let index = if is_hint_reached && ends_later(hint + 1) {
            hint + 1
        } else {
            entries.partition_point(is_passed)
        };
        self.slots().set_immediate(HINT, Value::natural(index));
        index
    }

    /// Moves the ends of the entries from `first` on. `change` wraps around if they move back.
    #[inline(always)]
    pub fn lengthen(self, first: usize, change: usize) {
        for [end, _] in &self.entries()[first..] {
            end.set(Value::natural(number(end.get()).wrapping_add(change)));
        }
    }

    #[inline(always)]
    pub fn has_room_for(self, count: usize) -> bool {
        ENTRIES + 2 * count <= self.slots().len()
    }

    /// Replaces some entries by others, which fit.
    #[inline(always)]
    pub fn replace_in_place(self, heap: &mut Heap, old: Range<usize>, new: &[Entry]) {
        let (slots, count) = (self.slots(), self.count());
        let (old_end, mut end) = (self.start(old.end), self.start(old.start));
        if new.len() != old.len() {
            let (later, new_count) =
                (ENTRIES + 2 * old.end..ENTRIES + 2 * count, count - old.len() + new.len());
            slots.copy_within(heap, later, ENTRIES + 2 * (old.start + new.len()));
            (new_count..count).for_each(|index| slots.set_immediate(ENTRIES + 2 * index + 1, NIL));
            slots.set_immediate(COUNT, Value::natural(new_count));
        }
        for (index, &(len, value)) in (old.start..).zip(new) {
            end += len;
            slots.set_immediate(ENTRIES + 2 * index, Value::natural(end));
            self.set_value(heap, index, value);
        }
        if end != old_end {
            self.lengthen(old.start + new.len(), end.wrapping_sub(old_end));
        }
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
        if !self.has_room_for(self.count() - old.len() + new.len()) {
            return self.outgrow(heap, old, new, nodes);
        }
        self.replace_in_place(heap, old, new);
        nodes.extend((self.count() > 0).then(|| self.as_entry()));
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
            let kept = if old.end == self.count() { FIRST_FILL } else { count / 2 };
            nodes.push(Node::new(heap, MOST_ENTRIES, all.by_ref().take(kept)).as_entry());
        }
        nodes.push(Node::new(heap, (2 * count).min(MOST_ENTRIES), all).as_entry());
    }
}
