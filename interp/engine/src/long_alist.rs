//! Searching a long association list that seldom has the key, without walking it each time.
//!
//! The keys of its tail are kept in a set until the next collection. The write barrier tells whether that tail
//! has changed meanwhile. It misses only stores of nil, t and words that are no objects, and those add no other key.

use crate::prelude::*;
use hashbrown::HashSet;
use std::cell::RefCell;

/// A walk of so few entries is not counted.
const SHORT: usize = 4;
/// Adding an entry to the summary takes about as long as so many steps of a walk.
const STEPS_PER_ENTRY: usize = 8;

/// Its words are not roots: watched conses stay until a collection, which ends its use.
#[derive(Default)]
struct Summary {
    /// The collection that it was made after.
    collection: u64,
    /// How much of the barrier's log has been looked at.
    checked: usize,
    /// The first cons of the tail, or zero if there is none or it has changed.
    tail: u64,
    keys: HashSet<u64>,
    /// Those of the tail, and its entries.
    conses: HashSet<u64>,
    /// The steps of the walks since it last grew.
    steps: usize,
}

impl Summary {
    /// Makes all of `alist` the tail.
    #[cold]
    fn extend_to(&mut self, vm: &Leaf, alist: Value) {
        let old_tail = std::mem::take(&mut self.tail);
        let is_old_tail = |cell: Cons| Value::from(cell).bits() == old_tail;
        self.steps = 0;
        match alist.find_cell(is_old_tail) {
            Ok(_) => {}
            Err(NIL) => {
                self.conses.clear();
                self.keys.clear();
                self.keys.extend([NIL.bits(), T.bits()]);
            }
            Err(_) => return,
        }
        for cell in alist.cells().take_while(|&cell| !is_old_tail(cell)) {
            for cons in [cell].into_iter().chain(cell.car().as_cons()) {
                vm.watch(cons);
                self.conses.insert(Value::from(cons).bits());
            }
            self.keys.insert(cell.car().car_safe().without_position().bits());
        }
        ((self.collection, self.checked), self.tail) = (vm.log_position(), alist.bits());
    }

    /// Forgets the tail if it may have changed.
    #[inline]
    fn check(&mut self, vm: &Leaf) {
        let (collection, logged) = vm.log_position();
        let mut unchecked = std::mem::replace(&mut self.checked, logged)..logged;
        if self.tail != 0
            && (self.collection != collection
                || unchecked.any(|index| self.conses.contains(&vm.logged_as_cons(index))))
        {
            self.tail = 0;
        }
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
        summary.check(self);
        let may_be_in_tail = summary.tail != 0 && summary.keys.contains(&Value::from(key).bits());
        let end = if may_be_in_tail { 0 } else { summary.tail };
        let is_end = |cell: Cons| Value::from(cell).bits() == end;
        let has_key =
            |cell: Cons| cell.car().as_cons().is_some_and(|entry| entry.car().is_or_positions(key.into()));
        let mut steps = 0;
        let found = alist.find_cell(|cell| {
            steps += 1;
            is_end(cell) || has_key(cell)
        });
        let entry = found.ok().filter(|&cell| !is_end(cell)).and_then(|cell| cell.car().as_cons());
        if entry.is_none() && steps > SHORT {
            summary.steps += steps;
            if summary.steps > STEPS_PER_ENTRY * steps {
                summary.extend_to(self, alist);
            }
        }
        entry
    }
}
