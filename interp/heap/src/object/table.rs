//! Hash tables.
//!
//! Entries sit in a vector in the order that Lisp sees: a new one takes the slot freed last, or else the next
//! unused one. They are found through an index with linear probing, each of whose words holds a hash above an
//! entry's number plus one, so that a probe touches no key but the likely one.

use super::Bytes;
use crate::space::Pool;
use crate::value::{tag, typed_value};
use crate::{Heap, NIL, Result, Slots, Symbol, UNBOUND, Value, Vector, regions, sym};
use std::cell::Cell;

typed_value!(
    /// A cell of `Pool::TABLE`, all of whose words are values.
    HashTable, TABLE, is_hash_table, as_hash_table
);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TableTest {
    Eq,
    Eql,
    Equal,
    User { name: Symbol, equal: Value, hash: Value },
}

/// What must be reachable from elsewhere for an entry to stay.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weakness {
    Key,
    Value,
    KeyOrValue,
    KeyAndValue,
}

impl Weakness {
    pub const ALL: [Weakness; 4] =
        [Weakness::Key, Weakness::Value, Weakness::KeyOrValue, Weakness::KeyAndValue];

    pub fn name(self) -> &'static str {
        ["key", "value", "key-or-value", "key-and-value"][self as usize]
    }
}

#[derive(Clone, Copy)]
pub enum TableWord {
    /// Keys and values in turn. A free entry has the key `UNBOUND`, and the next free one for a value. Those
    /// of a weak table end with the table itself: see `weak_table_of_entries`.
    Entries,
    Index,
    Count,
    Test,
    /// The number of entries that were ever in use.
    Used,
    /// The number of the entry freed last, or nil.
    Free,
    Weakness,
    /// Non-nil while a user-defined test runs.
    Locked,
    UserName,
    UserEqual,
    UserHash,
    /// Twice the size that was asked for, plus one for `:purecopy`, which only the printed form shows.
    Options,
}

const WORDS: usize = Pool::TABLE.cell_size() / 8;
const EQ: Value = Value::fixnum(0);
const EQL: Value = Value::fixnum(1);
const EQUAL: Value = Value::fixnum(2);
const USER: Value = Value::fixnum(3);
const LARGEST_SPARSE: usize = 1 << 13;
const MAX_CAPACITY: usize = 1 << 30;
/// Many tables are asked to be large and stay small. Such a one has these capacities before the one that was asked for.
const TRIAL_CAPACITIES: [usize; 2] = [64, 512];

/// Where a search of the index ended: at the key's word, or at the empty word that it would take.
#[derive(Clone, Copy)]
pub struct Probe {
    hash: u32,
    position: usize,
    entry: Option<usize>,
}

#[inline(always)]
fn spread(hash: u64) -> u32 {
    (hash.wrapping_mul(HashTable::SPREADER) >> 32) as u32
}

/// Where the search for a hash starts: its top bits.
#[inline(always)]
fn home(hash: u32, index: &[Cell<u64>]) -> usize {
    (hash as usize * index.len()) >> 32
}

#[inline(always)]
fn entry_of(word: u64) -> usize {
    word as u32 as usize - 1
}

#[inline(always)]
fn place(index: &[Cell<u64>], word: u64) {
    let mut position = home((word >> 32) as u32, index);
    while index[position].get() != 0 {
        position = (position + 1) & (index.len() - 1);
    }
    index[position].set(word);
}

/// Empties a word, and moves up those that a search would no longer reach.
fn unplace(index: &[Cell<u64>], mut hole: usize) {
    let mask = index.len() - 1;
    let mut next = (hole + 1) & mask;
    while let word @ 1.. = index[next].get() {
        let displacement = next.wrapping_sub(home((word >> 32) as u32, index)) & mask;
        if displacement >= next.wrapping_sub(hole) & mask {
            index[hole].set(word);
            hole = next;
        }
        next = (next + 1) & mask;
    }
    index[hole].set(0);
}

fn check_capacity(heap: &Heap, capacity: usize) -> Result<()> {
    heap.check_room(if capacity > MAX_CAPACITY { usize::MAX } else { capacity }, 48)
}

impl HashTable {
    /// A table for `size` entries. For none, it is one cell.
    pub fn new(heap: &Heap, test: TableTest, weakness: Option<Weakness>, size: usize) -> Result<HashTable> {
        let (test, [name, equal, hash]) = match test {
            TableTest::Eq => (EQ, [NIL; 3]),
            TableTest::Eql => (EQL, [NIL; 3]),
            TableTest::Equal => (EQUAL, [NIL; 3]),
            TableTest::User { name, equal, hash } => (USER, [name.into(), equal, hash]),
        };
        let (zero, weakness) = (Value::fixnum(0), weakness.map_or(NIL, |weak| Value::fixnum(weak as i64)));
        check_capacity(heap, size)?;
        let table = HashTable::of_words(
            heap,
            [NIL, NIL, zero, test, zero, NIL, weakness, NIL, name, equal, hash, Value::natural(2 * size)],
        );
        if size > 0 {
            table.reserve(heap, if size > TRIAL_CAPACITIES[1] { TRIAL_CAPACITIES[0] } else { size })?;
        }
        Ok(table)
    }

    /// A table with the test, size and weakness that these Lisp values name.
    pub fn of_options(heap: &Heap, test: Option<Value>, size: Value, weakness: Value) -> Result<HashTable> {
        let test = match test.map(|name| heap.check::<Symbol>(name)).transpose()? {
            None => TableTest::Eql,
            Some(name) if name == sym!(heap, "equal") => TableTest::Equal,
            Some(name) if name == sym!(heap, "eq") => TableTest::Eq,
            Some(name) if name == sym!(heap, "eql") => TableTest::Eql,
            Some(name) => {
                let property = sym!(heap, "hash-table-test");
                let functions = name.get(heap, property);
                let Some(second) = functions.cdr_safe().as_cons() else {
                    return Err(heap.error_about_culprit("Invalid hash table test", name.into()));
                };
                TableTest::User { name, equal: functions.car_safe(), hash: second.car() }
            }
        };
        let capacity = size.non_nil().map_or(Some(0), Value::as_natural);
        let capacity = capacity.ok_or_else(|| heap.error_about_culprit("Invalid hash table size", size))?;
        let weakness = match weakness {
            NIL => None,
            crate::T => Some(Weakness::KeyAndValue),
            _ => {
                let named = Weakness::ALL
                    .into_iter()
                    .find(|weak| weakness.without_position() == heap.intern(weak.name()));
                Some(named.ok_or_else(|| heap.error_about_culprit("Invalid hash table weakness", weakness))?)
            }
        };
        HashTable::new(heap, test, weakness, capacity)
    }

    fn of_words(heap: &Heap, words: [Value; WORDS]) -> HashTable {
        let cell = heap.allocate(Pool::TABLE);
        // SAFETY: the cell is fresh, and of this size.
        unsafe { cell.cast::<[Value; WORDS]>().write(words) };
        HashTable(Value(cell as u64 + tag::TABLE))
    }

    #[inline(always)]
    fn field(self, field: TableWord) -> *mut Value {
        ((self.0.0 - tag::TABLE) as *mut Value).wrapping_add(field as usize)
    }

    #[inline(always)]
    fn read(self, field: TableWord) -> Value {
        // SAFETY: a table's cell has all these fields.
        unsafe { *self.field(field) }
    }

    #[inline(always)]
    fn write(self, heap: &Heap, field: TableWord, value: Value) {
        // SAFETY: a table's cell has all these fields, and is never lent as a slice.
        unsafe { heap.store_unseen(self.field(field), value) }
    }

    #[inline(always)]
    fn number(self, field: TableWord) -> usize {
        self.read(field).0 as usize >> 2
    }

    #[inline(always)]
    fn set_number(self, field: TableWord, number: usize) {
        // SAFETY: a table's cell has all these fields, and a fixnum needs no barrier.
        unsafe { *self.field(field) = Value::fixnum(number as i64) }
    }

    /// The vector of entries, or nil.
    pub(crate) fn storage(self) -> Value {
        self.read(TableWord::Entries)
    }

    /// Only for a table with some capacity.
    #[inline(always)]
    fn slots(self) -> Slots {
        debug_assert!(self.storage().is_vector());
        Vector(self.storage()).slots()
    }

    #[inline(always)]
    fn index(&self) -> &[Cell<u64>] {
        // SAFETY: the storage is aligned, and is only used as cells. The slice keeps it alive.
        let words = |bytes: Bytes| unsafe { std::slice::from_raw_parts(bytes.raw().cast(), bytes.len() / 8) };
        self.read(TableWord::Index).as_bytes().map_or(&[], words)
    }

    /// The address of the granule that refers to the entries and the index.
    pub(crate) fn storage_granule(self) -> usize {
        self.field(TableWord::Entries) as usize
    }

    pub(crate) fn index_storage(self) -> Value {
        self.read(TableWord::Index)
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.number(TableWord::Count)
    }

    #[inline(always)]
    pub fn capacity(self) -> usize {
        self.storage().as_vector().map_or(0, |entries| entries.slots().len() / 2)
    }

    /// The capacity that Lisp sees.
    pub fn size(self) -> usize {
        self.capacity().max(self.number(TableWord::Options) / 2)
    }

    pub fn test(self) -> TableTest {
        match self.read(TableWord::Test) {
            EQ => TableTest::Eq,
            EQL => TableTest::Eql,
            EQUAL => TableTest::Equal,
            _ => TableTest::User {
                name: Symbol(self.read(TableWord::UserName)),
                equal: self.read(TableWord::UserEqual),
                hash: self.read(TableWord::UserHash),
            },
        }
    }

    pub fn test_name(self, heap: &Heap) -> Symbol {
        match self.test() {
            TableTest::Eq => sym!(heap, "eq"),
            TableTest::Eql => sym!(heap, "eql"),
            TableTest::Equal => sym!(heap, "equal"),
            TableTest::User { name, .. } => name,
        }
    }

    pub fn is_pure(self) -> bool {
        self.number(TableWord::Options) & 1 == 1
    }

    pub fn mark_pure(self) {
        self.set_number(TableWord::Options, self.number(TableWord::Options) | 1);
    }

    pub fn weakness(self) -> Option<Weakness> {
        self.read(TableWord::Weakness).as_natural().map(|index| Weakness::ALL[index])
    }

    /// No entry has this number or a higher one.
    #[inline(always)]
    pub fn entry_limit(self) -> usize {
        self.number(TableWord::Used)
    }

    /// The key and value of an entry, unless it is free.
    #[inline(always)]
    pub fn entry(self, number: usize) -> Option<(Value, Value)> {
        let key = (number < self.entry_limit()).then(|| self.slots().get(2 * number))?;
        (key != UNBOUND).then(|| (key, self.slots().get(2 * number + 1)))
    }

    /// Keys and values in Lisp's order. Each is read when the walk gets there, so the table may change.
    #[inline]
    pub fn entries(self) -> impl Iterator<Item = (Value, Value)> {
        (0..)
            .take_while(move |&number| number < self.entry_limit())
            .filter_map(move |number| self.entry(number))
    }

    #[inline(never)]
    fn probe_by_test(self, heap: &Heap, key: Value) -> Result<Probe> {
        match (self.read(TableWord::Test), key.as_string()) {
            (EQUAL, Some(string)) => self.search(string.hash(), |other| {
                Ok(other.as_string().is_some_and(|other| string.same_text(other)))
            }),
            (EQUAL, None) => self.search(heap.hash_equal(key), |other| heap.equal(key, other)),
            (EQ, _) => self.search(heap.hash_eq(key), |other| Ok(heap.eq(key, other))),
            _ => self.search(heap.hash_eql(key), |other| Ok(heap.eql(key, other))),
        }
    }

    pub(crate) fn is_locked(self) -> bool {
        self.read(TableWord::Locked).is_non_nil()
    }

    #[inline(always)]
    fn add(self, heap: &Heap, key: Value, probe: Probe) -> Result<usize> {
        let is_full = self.count() == self.capacity();
        if is_full {
            let capacity = match self.count() {
                count if count < self.size() => {
                    TRIAL_CAPACITIES.into_iter().find(|&trial| trial > count).unwrap_or(self.size())
                }
                0 => 6,
                count @ ..=64 => count.max(6) * 4,
                count => count * 2,
            };
            self.reserve(heap, capacity)?;
        }
        let entry = self.read(TableWord::Free).as_natural().unwrap_or(self.entry_limit());
        if entry == self.entry_limit() {
            self.set_number(TableWord::Used, entry + 1);
        } else {
            self.write(heap, TableWord::Free, self.slots().get(2 * entry + 1));
        }
        let word = u64::from(probe.hash) << 32 | (entry as u64 + 1);
        if is_full {
            place(self.index(), word);
        } else {
            self.index()[probe.position].set(word);
        }
        self.slots().set_unseen(heap, 2 * entry, key);
        self.set_number(TableWord::Count, self.count() + 1);
        Ok(entry)
    }

    #[inline(never)]
    fn reserve(self, heap: &Heap, capacity: usize) -> Result<()> {
        check_capacity(heap, capacity)?;
        // A large index is fuller, since its words are seldom in the cache and a collision mostly stays within their line.
        let spare = capacity / if capacity > LARGEST_SPARSE { 4 } else { 2 };
        let index = heap.zeroed_bytes(8 * (capacity + spare + 1).next_power_of_two());
        self.index()
            .iter()
            .map(Cell::get)
            .filter(|&word| word != 0)
            .for_each(|word| place(index.words(), word));
        let old = self.storage().as_vector().map_or(&[][..], |entries| entries.as_slice(heap));
        let (used, is_weak) = (2 * self.capacity(), self.weakness().is_some());
        let entries = heap.vector_with(2 * capacity + usize::from(is_weak), UNBOUND, |slots| {
            slots[..used].copy_from_slice(&old[..used]);
            slots[2 * capacity..].fill(self.0);
        });
        if is_weak {
            // A stale word on the stack may keep the old vector, which would hold its entries strongly.
            self.empty_slots();
        }
        self.write(heap, TableWord::Index, index.into());
        self.write(heap, TableWord::Entries, entries.into());
        Ok(())
    }

    /// Makes the index anew, in a copy of the heap. `None` if only Lisp could.
    pub(crate) fn rehash(self, heap: &Heap) -> Option<()> {
        self.index().iter().for_each(|word| word.set(0));
        for (number, (key, _)) in
            (0..self.entry_limit()).filter_map(|number| Some((number, self.entry(number)?)))
        {
            let probe = (!self.has_user_test()).then(|| self.probe(heap, key))?.ok()?;
            place(self.index(), u64::from(probe.hash) << 32 | (number as u64 + 1));
        }
        Some(())
    }

    fn empty_slots(self) {
        (0..2 * self.entry_limit()).for_each(|slot| self.slots().set_immediate(slot, UNBOUND));
    }

    /// This passes the write barrier by, so the collector may call it.
    fn remove_at(self, position: usize) {
        let entry = entry_of(self.index()[position].get());
        unplace(self.index(), position);
        self.slots().set_immediate(2 * entry, UNBOUND);
        self.slots().set_immediate(2 * entry + 1, self.read(TableWord::Free));
        self.set_number(TableWord::Free, entry);
        self.set_number(TableWord::Count, self.count() - 1);
    }

    /// Removes entries without looking at their keys, which may be dead.
    pub(crate) fn retain(self, keep: impl Fn(Value, Value) -> bool) {
        for (position, word) in self.index().iter().enumerate() {
            while word.get() != 0
                && let Some((key, value)) = self.entry(entry_of(word.get()))
                && !keep(key, value)
            {
                self.remove_at(position);
            }
        }
    }

    pub fn clear(self, heap: &mut Heap) -> Result<()> {
        self.begin_change(heap)?;
        if self.count() > 0 {
            self.index().iter().for_each(|word| word.set(0));
            self.empty_slots();
            self.set_number(TableWord::Count, 0);
            self.set_number(TableWord::Used, 0);
            self.write(heap, TableWord::Free, NIL);
        }
        Ok(())
    }

    pub fn copy(self, heap: &Heap) -> HashTable {
        // SAFETY: the cell is this many values.
        let mut words = unsafe { *self.field(TableWord::Entries).cast::<[Value; WORDS]>() };
        words[TableWord::Locked as usize] = NIL;
        if let Some(index) = self.index_storage().as_bytes() {
            words[TableWord::Index as usize] =
                heap.bytes_with(index.len(), |copy| copy.copy_from_slice(index.get(heap))).into();
            words[TableWord::Entries as usize] = heap.vector(self.slots().as_slice(heap)).into();
        }
        let copy = HashTable::of_words(heap, words);
        if self.weakness().is_some() && self.capacity() > 0 {
            copy.slots().set_unseen(heap, 2 * self.capacity(), copy);
        }
        copy
    }
}

/// A new `equal` table, which can be filled under a shared borrow since nothing else has seen it.
pub struct TableBuilder(HashTable);

impl TableBuilder {
    pub fn new(heap: &Heap) -> Result<TableBuilder> {
        HashTable::new(heap, TableTest::Equal, None, 0).map(TableBuilder)
    }

    pub fn put(&self, heap: &Heap, key: Value, value: Value) -> Result<()> {
        self.0.put_at(heap, self.0.probe(heap, key)?, key, value)
    }

    pub fn finish(self) -> HashTable {
        self.0
    }
}

/// The steps of a look-up. The engine puts them together, since a test may be written in Lisp.
#[easy_ext::ext(RawTable)]
pub impl HashTable {
    /// What a hash is multiplied by, to bring all of its bits to the top.
    const SPREADER: u64 = 0x9E37_79B9_7F4A_7C15;
    const USER_TEST: Value = USER;

    /// `matches` must not change the table.
    #[inline(always)]
    fn search(self, hash: u64, mut matches: impl FnMut(Value) -> Result<bool>) -> Result<Probe> {
        let (hash, index) = (spread(hash), self.index());
        let mut position = home(hash, index);
        while let Some(word) = index.get(position).map(Cell::get).filter(|&word| word != 0) {
            if (word >> 32) as u32 == hash && matches(self.slots().get(2 * entry_of(word)))? {
                return Ok(Probe { hash, position, entry: Some(entry_of(word)) });
            }
            position = (position + 1) & (index.len() - 1);
        }
        Ok(Probe { hash, position, entry: None })
    }

    #[inline(always)]
    fn has_user_test(self) -> bool {
        self.read(TableWord::Test) == USER
    }

    /// Searches a table that has a standard test.
    #[inline(always)]
    fn probe(self, heap: &Heap, key: Value) -> Result<Probe> {
        // These keys are the same under every standard test, and their bits are their hash.
        if key.is_fixnum() || key.is_symbol() && !heap.symbols_with_pos_enabled {
            return self.search(key.0, |other| Ok(other == key));
        }
        self.probe_by_test(heap, key)
    }

    /// A locked table refuses changes. Returns whether it was locked.
    fn set_locked(self, heap: &Heap, locked: bool) -> bool {
        let was_locked = self.is_locked();
        self.write(heap, TableWord::Locked, locked.into());
        was_locked
    }

    /// Call this before the search whose result goes to `put_at` or `remove_found`.
    #[inline(always)]
    fn begin_change(self, heap: &mut Heap) -> Result<()> {
        heap.note_write(regions::TABLES);
        if self.is_locked() {
            Err(heap.error_about("hash table test modifies table", &[self.0]))
        } else {
            Ok(())
        }
    }

    fn key_at(self, probe: Probe) -> Option<Value> {
        probe.entry.map(|entry| self.slots().get(2 * entry))
    }

    #[inline(always)]
    fn value_at(self, probe: Probe) -> Option<Value> {
        probe.entry.map(|entry| self.slots().get(2 * entry + 1))
    }

    #[inline(always)]
    fn put_at(self, heap: &Heap, probe: Probe, key: Value, value: Value) -> Result<()> {
        let entry = probe.entry.map_or_else(|| self.add(heap, key, probe), Ok)?;
        self.slots().set_unseen(heap, 2 * entry + 1, value);
        Ok(())
    }

    fn remove_found(self, probe: Probe) {
        if probe.entry.is_some() {
            self.remove_at(probe.position);
        }
    }
}
