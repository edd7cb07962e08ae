//! Numbering the names of functions in a signal handler. It cannot allocate, so each table has its room from the start.

use hashbrown::HashMap;
use std::hash::{BuildHasher, Hash};
use std::ops::Range;

const MOST_NAMES: usize = 14_000;
const NAME_BYTES: usize = 1 << 20;

/// The value of `key`, which is added only if that takes no allocation.
pub(crate) fn entry<K: Hash + Eq, V>(
    table: &mut HashMap<K, V>,
    key: K,
    new: impl FnOnce() -> V,
) -> Option<&mut V> {
    if table.len() < table.capacity() {
        Some(table.entry(key).or_insert_with(new))
    } else {
        table.get_mut(&key)
    }
}

pub(crate) fn table_and_list<K, V, T>(least: usize) -> (HashMap<K, V>, Vec<T>) {
    let table = HashMap::with_capacity(least);
    let list = Vec::with_capacity(table.capacity() + 1);
    (table, list)
}

pub(crate) struct Names {
    text: Vec<u8>,
    ranges: Vec<Range<usize>>,
    by_hash: HashMap<u64, u32>,
}

impl Names {
    pub fn new() -> Names {
        let (by_hash, ranges) = table_and_list(MOST_NAMES);
        Names { text: Vec::with_capacity(NAME_BYTES), ranges, by_hash }
    }

    /// `None` if there is no room for a new name.
    pub fn number(&mut self, name: &[u8]) -> Option<u32> {
        let hash = self.by_hash.hasher().hash_one(name);
        let new = || {
            let start = self.text.len();
            self.text.extend(&name[..name.len().min(NAME_BYTES - start)]);
            self.ranges.push(start..self.text.len());
            self.ranges.len() as u32 - 1
        };
        entry(&mut self.by_hash, hash, new).copied()
    }

    /// In the order of their numbers.
    pub fn all(&self) -> impl Iterator<Item = &[u8]> {
        self.ranges.iter().map(|range| &self.text[range.clone()])
    }
}
