//! Weak tables. A minor collection takes them for strong ones; a full one drops their dead entries.

use super::{GRANULE, Heap, Marker, OLD, YOUNG};
use crate::value::tag;
use crate::{HashTable, Value, Weakness};

fn survives(heap: &Heap, table: HashTable, key: Value, value: Value) -> bool {
    match table.weakness() {
        Some(Weakness::Key) => heap.is_old(key),
        Some(Weakness::Value) => heap.is_old(value),
        Some(Weakness::KeyOrValue) => heap.is_old(key) || heap.is_old(value),
        Some(Weakness::KeyAndValue) | None => heap.is_old(key) && heap.is_old(value),
    }
}

impl Marker<'_> {
    /// If the table at `address` is weak, marks its vector of entries but not what that holds.
    pub(super) fn defer_weak_entries(&mut self, address: usize) {
        let table = HashTable(Value(address as u64 + tag::TABLE));
        // A locked table is in the middle of a search, so its entries must stay where they are.
        if table.weakness().is_none() || table.is_locked() {
            return;
        }
        let Some(entries) = table.storage().as_vector() else { return };
        let (start, words) = (table.storage().address(), 1 + entries.slots().len());
        if self.heap.state(start) == YOUNG {
            // SAFETY: the count and the pairs are an odd number of words, so the cell has one of padding.
            unsafe { (start as *mut u64).add(words).write(0) };
            let bytes = (8 * words).next_multiple_of(GRANULE);
            self.heap.side_bytes(start, bytes).fill(OLD);
            self.heap.old_bytes += bytes;
            self.weak_tables.push(table);
        }
    }

    /// Marks the entries that survive, which may let others survive, and then removes the rest.
    pub fn settle_weak_tables(&mut self) {
        let mut marked_more = true;
        while std::mem::take(&mut marked_more) {
            for index in 0..self.weak_tables.len() {
                let table = self.weak_tables[index];
                for (key, value) in table.entries() {
                    if survives(self.heap, table, key, value)
                        && !(self.heap.is_old(key) && self.heap.is_old(value))
                    {
                        self.mark(key);
                        self.mark(value);
                        self.trace();
                        marked_more = true;
                    }
                }
            }
        }
        for table in self.weak_tables.drain(..) {
            table.retain(self.heap, |heap, key, value| survives(heap, table, key, value));
        }
    }
}
