//! Weak tables. A minor collection takes them for strong ones; a full one drops their dead entries.

use super::{Collection, GRANULE, OLD, Space, YOUNG};
use crate::value::tag;
use crate::{HashTable, Value, Weakness};
use hashbrown::HashMap;
use smallvec::SmallVec;

/// The weak tables that a collection has come upon. Their entries are not marked with them.
#[derive(Default)]
pub(super) struct WeakTables(Vec<HashTable>);

fn survives(space: &Space, table: HashTable, key: Value, value: Value) -> bool {
    match table.weakness() {
        Some(Weakness::Key) => space.is_old(key),
        Some(Weakness::Value) => space.is_old(value),
        Some(Weakness::KeyOrValue) => space.is_old(key) || space.is_old(value),
        Some(Weakness::KeyAndValue) | None => space.is_old(key) && space.is_old(value),
    }
}

/// The addresses of a table's vector of entries, if that is weak now. A locked table is in the middle of a search,
/// so its entries must stay where they are.
fn weak_storage(table: HashTable) -> Option<std::ops::Range<usize>> {
    let entries = table.storage().as_vector().filter(|_| table.weakness().is_some() && !table.is_locked())?;
    let start = table.storage().address();
    Some(start..start + 8 * (1 + entries.slots().len()))
}

/// The weak table that has the vector at `address` for its entries. A stale word on the stack often points there,
/// and must not make the entries strong.
pub(super) fn weak_table_of_entries(address: usize, contents: &[Value]) -> Option<HashTable> {
    contents
        .last()?
        .as_hash_table()
        .filter(|&table| weak_storage(table).is_some_and(|range| range.start == address))
}

impl Collection<'_> {
    /// If the table at `address` is weak, marks its vector of entries but not what that holds.
    pub(super) fn defer_weak_entries(&mut self, address: usize) {
        let table = HashTable(Value(address as u64 + tag::TABLE));
        if let Some(storage) = weak_storage(table).filter(|storage| self.space.state(storage.start) == YOUNG)
        {
            self.space.side_bytes(storage.start, storage.len()).fill(OLD);
            self.space.old_bytes += storage.len();
            self.weak_tables.0.push(table);
        }
    }

    /// The image is marked only where it was stored into. This takes the granules of its weak tables out of `stores`.
    pub(super) fn defer_image_weak_tables(&mut self, stores: &mut Vec<usize>) {
        for table in self.space.image_weak_tables.clone() {
            let Some(storage) = weak_storage(table) else { continue };
            let is_of_table =
                |granule: &mut usize| *granule == table.storage_granule() || storage.contains(granule);
            for granule in stores.extract_if(.., is_of_table) {
                self.space.side_bytes(granule, GRANULE)[0] = OLD;
            }
            self.mark(table.index_storage());
            if self.space.state(storage.start) == YOUNG {
                self.defer_weak_entries(Value::from(table).address());
            } else {
                self.weak_tables.0.push(table);
            }
        }
    }

    /// Marks the entries that survive, which may let others survive. Says whether that marked anything.
    pub(crate) fn mark_weak_entries(&mut self) -> bool {
        // By an object that is not marked yet: what survives if it does.
        let mut waiting: HashMap<Value, SmallVec<[Value; 2]>> = HashMap::new();
        let (mut reached, mut tables_seen, mut has_marked) = (Vec::new(), 0, false);
        loop {
            if let Some(&table) = self.weak_tables.0.get(tables_seen) {
                tables_seen += 1;
                let (by_key, by_value) = match table.weakness() {
                    Some(Weakness::KeyAndValue) | None => continue,
                    Some(weakness) => (weakness != Weakness::Value, weakness != Weakness::Key),
                };
                for (key, value) in table.entries() {
                    for (counts, holder, held) in [(by_key, key, value), (by_value, value, key)] {
                        match (counts && !self.space.is_old(held), self.space.is_old(holder)) {
                            (false, _) => {}
                            (true, true) => reached.push(held),
                            (true, false) => waiting.entry(holder).or_default().push(held),
                        }
                    }
                }
            } else if let Some(value) = reached.pop() {
                has_marked = true;
                reached.extend(waiting.remove(&value).into_iter().flatten());
                reached.extend(self.mark_shallowly(value).iter().filter(|&&part| !self.space.is_old(part)));
            } else {
                return has_marked;
            }
        }
    }

    /// Removes the entries that have not survived.
    pub(crate) fn sweep_weak_tables(&mut self) {
        for &table in &self.weak_tables.0 {
            table.retain(|key, value| survives(self.space, table, key, value));
        }
    }
}
