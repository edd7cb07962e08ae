//! Hash tables.
//!
//! Entries sit in a vector in the order that Lisp sees: a new one takes the slot freed last, or else the next
//! unused one. They are found through an index with linear probing, each of whose words holds a hash above an
//! entry's number plus one, so that a probe touches no key but the likely one.

use crate::heap::{Heap, Pool};
use crate::value::{tag, typed_value};
use crate::{Bytes, NIL, Result, Slots, Symbol, UNBOUND, Value, Vector, Vm, sym};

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
enum Field {
    /// Keys and values in turn. A free entry has the key `UNBOUND`, and the next free one for a value.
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
    /// Non-nil for a table made with `:purecopy`, which only its printed form shows.
    Pure,
}

const WORDS: usize = Pool::TABLE.cell_size() / 8;
const EQ: Value = Value::fixnum(0);
const EQL: Value = Value::fixnum(1);
const EQUAL: Value = Value::fixnum(2);
const USER: Value = Value::fixnum(3);
const MAX_CAPACITY: usize = 1 << 30;

/// Where a search of the index ended: at the key's word, or at the empty word that it would take.
#[derive(Clone, Copy)]
struct Probe {
    hash: u32,
    position: usize,
    entry: Option<usize>,
}

#[inline(always)]
fn spread(hash: u64) -> u32 {
    (hash.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32
}

/// Where the search for a hash starts: its top bits.
#[inline(always)]
fn home(hash: u32, index: &[u64]) -> usize {
    (hash as usize * index.len()) >> 32
}

#[inline(always)]
fn entry_of(word: u64) -> usize {
    word as u32 as usize - 1
}

#[inline(always)]
fn place(index: &mut [u64], word: u64) {
    let mut position = home((word >> 32) as u32, index);
    while index[position] != 0 {
        position = (position + 1) & (index.len() - 1);
    }
    index[position] = word;
}

/// Empties a word, and moves up those that a search would no longer reach.
fn unplace(index: &mut [u64], mut hole: usize) {
    let mask = index.len() - 1;
    let mut next = (hole + 1) & mask;
    while index[next] != 0 {
        let displacement = next.wrapping_sub(home((index[next] >> 32) as u32, index)) & mask;
        if displacement >= next.wrapping_sub(hole) & mask {
            index[hole] = index[next];
            hole = next;
        }
        next = (next + 1) & mask;
    }
    index[hole] = 0;
}

impl HashTable {
    /// A table with room for `capacity` entries. With none, it is one cell.
    pub fn new(
        vm: &mut Vm,
        test: TableTest,
        weakness: Option<Weakness>,
        capacity: usize,
    ) -> Result<HashTable> {
        let (test, [name, equal, hash]) = match test {
            TableTest::Eq => (EQ, [NIL; 3]),
            TableTest::Eql => (EQL, [NIL; 3]),
            TableTest::Equal => (EQUAL, [NIL; 3]),
            TableTest::User { name, equal, hash } => (USER, [name.into(), equal, hash]),
        };
        let (zero, weakness) = (Value::fixnum(0), weakness.map_or(NIL, |weak| Value::fixnum(weak as i64)));
        let table =
            HashTable::of_words(vm, [NIL, NIL, zero, test, zero, NIL, weakness, NIL, name, equal, hash, NIL]);
        if capacity > 0 {
            table.reserve(vm, capacity)?;
        }
        Ok(table)
    }

    /// A table with the test, size and weakness that these Lisp values name.
    pub fn of_options(vm: &mut Vm, test: Option<Value>, size: Value, weakness: Value) -> Result<HashTable> {
        let test = match test.map(|name| vm.check::<Symbol>(name)).transpose()? {
            None => TableTest::Eql,
            Some(name) if name == sym!(vm, "equal") => TableTest::Equal,
            Some(name) if name == sym!(vm, "eq") => TableTest::Eq,
            Some(name) if name == sym!(vm, "eql") => TableTest::Eql,
            Some(name) => {
                let property = sym!(vm, "hash-table-test");
                let functions = name.get(vm, property);
                let Some(second) = functions.cdr_safe().as_cons() else {
                    return Err(vm.error_about_culprit("Invalid hash table test", name.into()));
                };
                TableTest::User { name, equal: functions.car_safe(), hash: second.car() }
            }
        };
        let capacity = size.non_nil().map_or(Some(0), Value::as_natural);
        let capacity = capacity.ok_or_else(|| vm.error_about_culprit("Invalid hash table size", size))?;
        let weakness = match weakness {
            NIL => None,
            crate::T => Some(Weakness::KeyAndValue),
            _ => {
                let named = Weakness::ALL
                    .into_iter()
                    .find(|weak| weakness.without_position() == vm.intern(weak.name()));
                Some(named.ok_or_else(|| vm.error_about_culprit("Invalid hash table weakness", weakness))?)
            }
        };
        HashTable::new(vm, test, weakness, capacity)
    }

    fn of_words(vm: &mut Vm, words: [Value; WORDS]) -> HashTable {
        let cell = vm.heap.allocate(Pool::TABLE);
        // SAFETY: the cell is fresh, and of this size.
        unsafe { cell.cast::<[Value; WORDS]>().write(words) };
        HashTable(Value(cell as u64 + tag::TABLE))
    }

    #[inline(always)]
    fn field(self, field: Field) -> *mut Value {
        ((self.0.0 - tag::TABLE) as *mut Value).wrapping_add(field as usize)
    }

    #[inline(always)]
    fn read(self, field: Field) -> Value {
        // SAFETY: a table's cell has all these fields.
        unsafe { *self.field(field) }
    }

    #[inline(always)]
    fn write(self, heap: &mut Heap, field: Field, value: Value) {
        // SAFETY: a table's cell has all these fields.
        unsafe { heap.store(self.field(field), value) }
    }

    #[inline(always)]
    fn number(self, field: Field) -> usize {
        self.read(field).0 as usize >> 2
    }

    #[inline(always)]
    fn set_number(self, field: Field, number: usize) {
        // SAFETY: a table's cell has all these fields, and a fixnum needs no barrier.
        unsafe { *self.field(field) = Value::fixnum(number as i64) }
    }

    /// The vector of entries, or nil.
    pub(crate) fn storage(self) -> Value {
        self.read(Field::Entries)
    }

    /// Only for a table with some capacity.
    #[inline(always)]
    fn slots(self) -> Slots {
        debug_assert!(self.storage().is_vector());
        Vector(self.storage()).slots()
    }

    #[inline(always)]
    fn index<'a>(self) -> &'a mut [u64] {
        self.read(Field::Index).as_bytes().map_or(&mut [], Bytes::as_u64s)
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.number(Field::Count)
    }

    #[inline(always)]
    pub fn capacity(self) -> usize {
        self.storage().as_vector().map_or(0, |entries| entries.slots().len() / 2)
    }

    pub fn test(self) -> TableTest {
        match self.read(Field::Test) {
            EQ => TableTest::Eq,
            EQL => TableTest::Eql,
            EQUAL => TableTest::Equal,
            _ => TableTest::User {
                name: Symbol(self.read(Field::UserName)),
                equal: self.read(Field::UserEqual),
                hash: self.read(Field::UserHash),
            },
        }
    }

    pub fn test_name(self, vm: &mut Vm) -> Symbol {
        match self.test() {
            TableTest::Eq => sym!(vm, "eq"),
            TableTest::Eql => sym!(vm, "eql"),
            TableTest::Equal => sym!(vm, "equal"),
            TableTest::User { name, .. } => name,
        }
    }

    pub fn is_pure(self) -> bool {
        self.read(Field::Pure).is_non_nil()
    }

    pub fn mark_pure(self) {
        self.set_number(Field::Pure, 0);
    }

    pub fn weakness(self) -> Option<Weakness> {
        self.read(Field::Weakness).as_natural().map(|index| Weakness::ALL[index])
    }

    /// No entry has this number or a higher one.
    #[inline(always)]
    pub fn entry_limit(self) -> usize {
        self.number(Field::Used)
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

    #[inline(always)]
    fn search(self, hash: u64, mut matches: impl FnMut(Value) -> Result<bool>) -> Result<Probe> {
        let (hash, index) = (spread(hash), &*self.index());
        let mut position = home(hash, index);
        while let Some(&word) = index.get(position).filter(|&&word| word != 0) {
            if (word >> 32) as u32 == hash && matches(self.slots().get(2 * entry_of(word)))? {
                return Ok(Probe { hash, position, entry: Some(entry_of(word)) });
            }
            position = (position + 1) & (index.len() - 1);
        }
        Ok(Probe { hash, position, entry: None })
    }

    #[inline(always)]
    fn probe(self, vm: &mut Vm, key: Value) -> Result<Probe> {
        // These keys are the same under every standard test, and their bits are their hash.
        let is_plain = key.is_fixnum() || key.is_symbol() && !vm.symbols_with_pos_enabled;
        if is_plain && self.read(Field::Test) != USER {
            return self.search(key.0, |other| Ok(other == key));
        }
        self.probe_by_test(vm, key)
    }

    #[inline(never)]
    fn probe_by_test(self, vm: &mut Vm, key: Value) -> Result<Probe> {
        match (self.read(Field::Test), key.as_string()) {
            (EQUAL, Some(string)) => self.search(string.hash(), |other| {
                Ok(other.as_string().is_some_and(|other| string.same_text(other)))
            }),
            (EQUAL, None) => self.search(vm.hash_equal(key), |other| vm.equal(key, other)),
            (EQ, _) => self.search(vm.hash_eq(key), |other| Ok(vm.eq(key, other))),
            (EQL, _) => self.search(vm.hash_eql(key), |other| Ok(vm.eql(key, other))),
            _ => self.probe_by_user_test(vm, key),
        }
    }

    #[inline(never)]
    fn probe_by_user_test(self, vm: &mut Vm, key: Value) -> Result<Probe> {
        let was_locked = self.read(Field::Locked);
        self.set_number(Field::Locked, 0);
        let probe = vm.funcall(self.read(Field::UserHash), &[key]).and_then(|hash| {
            self.search(vm.hash_equal(hash), |other| {
                Ok(vm.eq(key, other) || vm.funcall(self.read(Field::UserEqual), &[key, other])?.is_non_nil())
            })
        });
        self.write(&mut vm.heap, Field::Locked, was_locked);
        probe
    }

    pub(crate) fn is_locked(self) -> bool {
        self.read(Field::Locked).is_non_nil()
    }

    #[inline(always)]
    fn check_unlocked(self, vm: &mut Vm) -> Result<()> {
        if self.is_locked() {
            Err(vm.error_about("hash table test modifies table", &[self.0]))
        } else {
            Ok(())
        }
    }

    #[inline]
    pub fn get(self, vm: &mut Vm, key: Value) -> Result<Option<Value>> {
        Ok(self.probe(vm, key)?.entry.map(|entry| self.slots().get(2 * entry + 1)))
    }

    #[inline]
    pub fn put(self, vm: &mut Vm, key: Value, value: Value) -> Result<()> {
        self.check_unlocked(vm)?;
        let probe = self.probe(vm, key)?;
        let entry = match probe.entry {
            Some(entry) => entry,
            None => self.add(vm, key, probe)?,
        };
        self.slots().set(vm, 2 * entry + 1, value);
        Ok(())
    }

    #[inline(always)]
    fn add(self, vm: &mut Vm, key: Value, probe: Probe) -> Result<usize> {
        let is_full = self.count() == self.capacity();
        if is_full {
            let capacity = match self.count() {
                0 => 6,
                count @ ..=64 => count.max(6) * 4,
                count => count * 2,
            };
            self.reserve(vm, capacity)?;
        }
        let entry = self.read(Field::Free).as_natural().unwrap_or(self.entry_limit());
        if entry == self.entry_limit() {
            self.set_number(Field::Used, entry + 1);
        } else {
            self.write(&mut vm.heap, Field::Free, self.slots().get(2 * entry + 1));
        }
        let word = u64::from(probe.hash) << 32 | (entry as u64 + 1);
        if is_full {
            place(self.index(), word);
        } else {
            self.index()[probe.position] = word;
        }
        self.slots().set(vm, 2 * entry, key);
        self.set_number(Field::Count, self.count() + 1);
        Ok(entry)
    }

    #[inline(never)]
    fn reserve(self, vm: &mut Vm, capacity: usize) -> Result<()> {
        vm.check_room(if capacity > MAX_CAPACITY { usize::MAX } else { capacity }, 48)?;
        let index = vm.zeroed_bytes(8 * (capacity + capacity / 2 + 1).next_power_of_two());
        self.index().iter().filter(|&&word| word != 0).for_each(|&word| place(index.as_u64s(), word));
        let old = self.storage().as_vector().map_or(&[][..], |entries| entries.slots().as_slice());
        let entries = vm.vector_with(2 * capacity, UNBOUND, |slots| slots[..old.len()].copy_from_slice(old));
        self.write(&mut vm.heap, Field::Index, index.into());
        self.write(&mut vm.heap, Field::Entries, entries.into());
        Ok(())
    }

    pub fn remove(self, vm: &mut Vm, key: Value) -> Result<()> {
        self.check_unlocked(vm)?;
        let probe = self.probe(vm, key)?;
        if probe.entry.is_some() {
            self.remove_at(&mut vm.heap, probe.position);
        }
        Ok(())
    }

    fn remove_at(self, heap: &mut Heap, position: usize) {
        let entry = entry_of(self.index()[position]);
        unplace(self.index(), position);
        self.slots().store(heap, 2 * entry, UNBOUND);
        self.slots().store(heap, 2 * entry + 1, self.read(Field::Free));
        self.set_number(Field::Free, entry);
        self.set_number(Field::Count, self.count() - 1);
    }

    /// Removes entries without looking at their keys, which may be dead.
    pub(crate) fn retain(self, heap: &mut Heap, keep: impl Fn(&Heap, Value, Value) -> bool) {
        for position in 0..self.index().len() {
            while self.index()[position] != 0
                && let Some((key, value)) = self.entry(entry_of(self.index()[position]))
                && !keep(heap, key, value)
            {
                self.remove_at(heap, position);
            }
        }
    }

    pub fn clear(self, vm: &mut Vm) -> Result<()> {
        self.check_unlocked(vm)?;
        if self.count() > 0 {
            self.index().fill(0);
            (0..2 * self.entry_limit()).for_each(|slot| self.slots().set(vm, slot, UNBOUND));
            self.set_number(Field::Count, 0);
            self.set_number(Field::Used, 0);
            self.write(&mut vm.heap, Field::Free, NIL);
        }
        Ok(())
    }

    pub fn copy(self, vm: &mut Vm) -> HashTable {
        // SAFETY: the cell is this many values.
        let mut words = unsafe { *self.field(Field::Entries).cast::<[Value; WORDS]>() };
        words[Field::Locked as usize] = NIL;
        if self.capacity() > 0 {
            let index = vm.stale_bytes(8 * self.index().len());
            index.as_u64s().copy_from_slice(self.index());
            words[Field::Index as usize] = index.into();
            words[Field::Entries as usize] = vm.vector(self.slots().as_slice()).into();
        }
        HashTable::of_words(vm, words)
    }
}
