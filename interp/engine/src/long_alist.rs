//! Searching a long association list that seldom has the key, without walking it each time.
//!
//! The keys of its old tail are kept in a set until the next collection. The write barrier tells whether that tail
//! has changed meanwhile. It misses only stores of nil, t and words that are no objects, and those add no other key.

use crate::prelude::*;
use hashbrown::HashSet;
use std::cell::RefCell;

/// A shorter list is just walked.
const LONG: usize = 16;
/// Collecting after so many bytes were allocated takes about as long as a step of a walk.
const BYTES_PER_STEP: usize = 4;

/// Its words are not roots: old objects stay until a collection, which ends its use.
#[derive(Default)]
struct Summary {
    /// The collection that it was made after.
    collection: Option<u64>,
    /// How much of the barrier's log has been looked at.
    checked: usize,
    /// The first cons of the tail, or zero if there is none or it has changed.
    tail: u64,
    keys: HashSet<u64>,
    /// Those of the tail, and its entries.
    conses: HashSet<u64>,
}

impl Summary {
    fn make(&mut self, vm: &Leaf, alist: Value) {
        let (collection, checked) = vm.log_position();
        (self.collection, self.checked, self.tail) = (Some(collection), checked, 0);
        let is_watched =
            |cell: Cons| vm.is_watched(cell) && cell.car().as_cons().is_none_or(|entry| vm.is_watched(entry));
        let mut cells = alist.cells();
        let first =
            cells.by_ref().fold(None, |first, cell| first.or(Some(cell)).filter(|_| is_watched(cell)));
        let Some(tail) = first.filter(|_| cells.was_proper()).map(Value::from) else { return };
        self.tail = tail.bits();
        self.conses.clear();
        self.keys.clear();
        self.keys.extend([NIL.bits(), T.bits()]);
        for cell in tail.cells() {
            self.conses.insert(Value::from(cell).bits());
            if let Some(entry) = cell.car().as_cons() {
                self.conses.insert(cell.car().bits());
                self.keys.insert(entry.car().without_position().bits());
            }
        }
    }

    /// The start of a tail that has no entry for `key`, or zero.
    fn tail_without(&mut self, vm: &Leaf, alist: Value, key: Symbol) -> u64 {
        let (collection, logged) = vm.log_position();
        if self.collection != Some(collection) {
            self.make(vm, alist);
        }
        let mut unchecked = std::mem::replace(&mut self.checked, logged)..logged;
        if self.tail != 0 && unchecked.any(|index| self.conses.contains(&vm.logged_as_cons(index))) {
            self.tail = 0;
        }
        if self.keys.contains(&Value::from(key).bits()) { 0 } else { self.tail }
    }
}

impl Leaf {
    /// The first entry for `key`, with or without a position. It is quick for one list at a time, if that grows at its
    /// front.
    #[inline]
    pub fn entry_in_long_alist(&self, alist: Value, key: Symbol) -> Option<Cons> {
        if alist.is_nil() { None } else { self.search_long_alist(alist, key) }
    }

    #[inline(never)]
    fn search_long_alist(&self, alist: Value, key: Symbol) -> Option<Cons> {
        let mut summary = self.shared_extension::<RefCell<Summary>>().borrow_mut();
        let is_current = summary.collection == Some(self.log_position().0);
        let is_long = is_current || alist.cells().nth(LONG).is_some();
        let tail = if is_long { summary.tail_without(self, alist, key) } else { 0 };
        let is_tail = |cell: Cons| Value::from(cell).bits() == tail;
        let has_key =
            |cell: Cons| cell.car().as_cons().is_some_and(|entry| entry.car().is_or_positions(key.into()));
        let mut steps = 0;
        let found = alist.find_cell(|cell| {
            steps += 1;
            is_tail(cell) || has_key(cell)
        });
        // The next collection makes these conses old, and so ends such walks.
        if steps > LONG {
            self.hasten_collection(BYTES_PER_STEP * steps);
        }
        found.ok().filter(|&cell| !is_tail(cell))?.car().as_cons()
    }
}
