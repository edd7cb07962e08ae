//! Weak tables. A minor collection takes them for strong ones; a full one drops their dead entries.

use super::{GRANULE, Heap, Marker, OLD, YOUNG};
use crate::value::tag;
use crate::{HashTable, Value, Weakness};
use hashbrown::HashMap;
use smallvec::SmallVec;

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
        // By an object that is not marked yet: what survives if it does.
        let mut waiting: HashMap<Value, SmallVec<[Value; 2]>> = HashMap::new();
        let (mut reached, mut tables_seen) = (Vec::new(), 0);
        loop {
            if let Some(&table) = self.weak_tables.get(tables_seen) {
                tables_seen += 1;
                let (by_key, by_value) = match table.weakness() {
                    Some(Weakness::KeyAndValue) | None => continue,
                    Some(weakness) => (weakness != Weakness::Value, weakness != Weakness::Key),
                };
                for (key, value) in table.entries() {
                    for (counts, holder, held) in [(by_key, key, value), (by_value, value, key)] {
                        match (counts && !self.heap.is_old(held), self.heap.is_old(holder)) {
                            (false, _) => {}
                            (true, true) => reached.push(held),
                            (true, false) => waiting.entry(holder).or_default().push(held),
                        }
                    }
                }
            } else if let Some(value) = reached.pop() {
                reached.extend(waiting.remove(&value).into_iter().flatten());
                reached.extend(self.mark_shallowly(value).iter().filter(|&&part| !self.heap.is_old(part)));
            } else {
                break;
            }
        }
        for table in self.weak_tables.drain(..) {
            table.retain(self.heap, |heap, key, value| survives(heap, table, key, value));
        }
    }
}
