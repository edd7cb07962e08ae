//! Obarrays: tables of symbols by name.

use super::buckets::Buckets;
use super::internals::{RawSymbol, SymbolSlot, flag};
use super::name_index::{Name, NameIndex};
use crate::heap::RawHeap;
use crate::{Heap, LispString, NIL, Object, ObjectKind, Rooted, Symbol, T, UNBOUND, Value, Vector, sym};
use smallvec::SmallVec;
use tracer::memory::prefetch;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Obarray(Object);

/// The buckets, or the index that takes new symbols.
const TABLE: usize = 0;
const COUNT: usize = 1;
/// The index that `settle` made, or nil beside buckets.
const SETTLED: usize = 2;
/// How many entries were added to the index that takes new symbols.
const ADDED: usize = 3;
const REMOVALS: usize = 4;

#[derive(Clone, Copy)]
enum Table {
    Buckets(Buckets),
    Indexes { settled: NameIndex, recent: NameIndex },
}

impl From<Obarray> for Value {
    fn from(obarray: Obarray) -> Value {
        obarray.0.into()
    }
}

impl Value {
    pub fn as_obarray(self) -> Option<Obarray> {
        self.as_object_of(ObjectKind::OBARRAY).map(Obarray)
    }
}

/// Lists some symbols, and has their names brought into the cache. The waits for all of them overlap.
fn prefetch_names(heap: &Heap, symbols: impl Iterator<Item = Symbol>) -> SmallVec<[Symbol; 64]> {
    let name_slot = |symbol: &Symbol| heap.base() + symbol.0.address() + 8 * SymbolSlot::Name as usize;
    let symbols: SmallVec<_> = symbols.inspect(|symbol| prefetch(name_slot(symbol))).collect();
    symbols.iter().for_each(|symbol: &Symbol| prefetch(symbol.name(heap).0.address()));
    symbols.iter().for_each(|symbol| prefetch(symbol.name(heap).data().0.address()));
    symbols
}

impl Obarray {
    pub const DEFAULT_BITS: u32 = 3;

    fn of_tables(heap: &Heap, table: Vector, settled: Value) -> Obarray {
        let zero = Value::fixnum(0);
        Obarray(heap.object(ObjectKind::OBARRAY, &[table.into(), zero, settled, zero, zero]))
    }

    /// One for spoor's own use.
    pub(crate) fn new(heap: &Heap, capacity: usize) -> Obarray {
        Obarray::of_tables(heap, NameIndex::new(heap, capacity).0, NameIndex::new(heap, 0).0.into())
    }

    /// One for a program, with two to the power of `bits` buckets.
    pub fn with_bits(heap: &Heap, bits: u32) -> crate::Result<Obarray> {
        heap.check_room(1 << bits, 8)?;
        Ok(Obarray::of_tables(heap, Buckets::new(heap, 1 << bits).0, NIL))
    }

    #[inline(always)]
    fn table(self) -> Table {
        let table = Vector(self.0.slots().get(TABLE));
        match self.0.slots().get(SETTLED).as_vector() {
            Some(settled) => Table::Indexes { settled: NameIndex(settled), recent: NameIndex(table) },
            None => Table::Buckets(Buckets(table)),
        }
    }

    fn number(self, slot: usize) -> usize {
        self.0.slots().get(slot).0 as usize >> 2
    }

    fn set_number(self, slot: usize, number: usize) {
        self.0.slots().set_immediate(slot, Value::natural(number));
    }

    pub fn count(self) -> usize {
        self.number(COUNT)
    }

    /// While this number stays the same, each name keeps its symbol.
    pub fn removals(self) -> usize {
        self.number(REMOVALS)
    }

    pub fn symbols(self, heap: &Heap) -> impl Iterator<Item = Symbol> {
        self.candidates(heap, &[])
    }

    /// The symbols whose names start with `prefix`, and some others.
    fn candidates(self, heap: &Heap, prefix: &[u8]) -> impl Iterator<Item = Symbol> {
        let (buckets, indexes) = match self.table() {
            Table::Buckets(buckets) => (Some(buckets), None),
            Table::Indexes { settled, recent } => (None, Some([settled, recent])),
        };
        let chained = buckets.into_iter().flat_map(|buckets| buckets.symbols(heap));
        chained.chain(indexes.into_iter().flatten().flat_map(|index| index.candidates(prefix)))
    }

    /// Where the order is free, it is mostly that of interning. Neighbours in it are neighbours in memory too.
    pub fn symbols_to_visit(self, heap: &Heap) -> Vec<Value> {
        if matches!(self.table(), Table::Buckets(_)) || self.removals() > self.count() {
            return self.symbols(heap).map(Value::from).collect();
        }
        let mut symbols = vec![UNBOUND; self.count() + self.removals()];
        self.symbols(heap).for_each(|symbol| {
            let number = symbol.read(heap, SymbolSlot::Next).as_natural().expect("`add` has numbered it");
            symbols[number] = symbol.into();
        });
        symbols.retain(|&symbol| symbol != UNBOUND);
        symbols
    }

    /// A list of the list of symbols in each bucket. Where there is an index instead, no two share one.
    pub fn bucket_lists(self, heap: &Heap) -> Value {
        let lists: Vec<Value> = match self.table() {
            Table::Buckets(buckets) => buckets.chains(heap).map(|chain| heap.list_of(chain)).collect(),
            Table::Indexes { .. } => self.symbols(heap).map(|symbol| heap.cons(symbol, NIL)).collect(),
        };
        heap.list(&lists)
    }

    #[inline(always)]
    fn search(self, heap: &Heap, name: Name) -> Option<Symbol> {
        match self.table() {
            Table::Buckets(buckets) => buckets.find(heap, name),
            Table::Indexes { settled, recent } => {
                recent.prefetch_entry(name);
                settled.find(heap, name).or_else(|| recent.find(heap, name))
            }
        }
    }

    /// The symbol whose name is these bytes, and `len` characters long.
    pub fn find(self, heap: &Heap, name: &[u8], len: usize) -> Option<Symbol> {
        self.search(heap, Name::new(name, len))
    }

    /// Makes the coming searches for these names quick. Each waits for memory four times in a row, but here the waits
    /// of all the names overlap.
    pub fn prefetch<'a>(self, heap: &Heap, names: impl Iterator<Item = &'a [u8]>) {
        let Table::Indexes { settled, recent } = self.table() else { return };
        let names: Vec<Name> = names.map(|name| Name::new(name, name.len())).collect();
        for &name in &names {
            settled.prefetch_entry(name);
            recent.prefetch_entry(name);
        }
        let likely = |&name: &Name| settled.likely_symbol(name).or_else(|| recent.likely_symbol(name));
        prefetch_names(heap, names.iter().filter_map(likely));
    }

    /// The symbols whose names start with these bytes.
    pub fn symbols_with_prefix(self, heap: &Heap, prefix: &[u8]) -> Rooted<Symbol> {
        const BATCH: usize = 64;
        let (mut all, mut found) = (self.candidates(heap, prefix), Rooted::<Symbol>::default());
        while let batch = prefetch_names(heap, all.by_ref().take(BATCH))
            && !batch.is_empty()
        {
            found
                .extend(batch.into_iter().filter(|symbol| symbol.name(heap).bytes(heap).starts_with(prefix)));
        }
        found
    }

    #[inline(always)]
    fn intern_with(self, heap: &Heap, name: Name, string: impl FnOnce() -> LispString) -> Symbol {
        self.search(heap, name).unwrap_or_else(|| {
            let symbol = heap.uninterned_symbol(string());
            self.add(heap, name, symbol);
            symbol
        })
    }

    /// The symbol of this name. A new one keeps the string itself.
    pub fn intern(self, heap: &Heap, name: LispString) -> Symbol {
        self.intern_with(heap, Name::new(name.bytes(heap), name.len()), || name)
    }

    /// The symbol of a name in Emacs's encoding. A new one's name is multibyte unless it is all ASCII.
    pub fn intern_text(self, heap: &Heap, name: &[u8]) -> Symbol {
        self.intern_as(heap, name, false)
    }

    /// The same, where a new one's name may be made multibyte even if it is all ASCII.
    pub fn intern_as(self, heap: &Heap, name: &[u8], multibyte: bool) -> Symbol {
        let is_ascii = name.is_ascii();
        let chars = if is_ascii { name.len() } else { lisp_text::encoding::count_chars(name) };
        self.intern_with(heap, Name::new(name, chars), || heap.string_of_bytes(name, multibyte || !is_ascii))
    }

    /// Makes the names that are all ASCII unibyte, as those of most of Emacs's preloaded symbols are.
    pub fn make_names_unibyte(self, heap: &Heap) {
        let names = self.symbols(heap).map(|symbol| symbol.name(heap));
        names.filter(|name| name.is_multibyte()).for_each(LispString::make_unibyte_if_ascii);
    }

    fn add(self, heap: &Heap, name: Name, symbol: Symbol) {
        self.set_number(COUNT, self.count() + 1);
        match self.table() {
            Table::Buckets(buckets) => {
                buckets.add(heap, symbol);
                if self.count() > buckets.len() {
                    self.0.slots().set_unseen(heap, TABLE, buckets.doubled(heap).0);
                }
            }
            Table::Indexes { recent, .. } => {
                recent.add(heap, name, symbol);
                symbol.write_unseen(
                    heap,
                    SymbolSlot::Next,
                    Value::natural(self.count() + self.removals() - 1),
                );
                self.set_number(ADDED, self.number(ADDED) + 1);
                if !recent.has_room_for(self.number(ADDED) + 1) {
                    let kept = recent.symbols().count();
                    self.renew_recent(heap, 2 * kept + 1, kept).add_all(heap, recent);
                }
            }
        }
        symbol.set_flags(heap, flag::INTERNED, true);
        if Value::from(self) == heap.initial_obarray {
            symbol.set_flags(heap, flag::IN_INITIAL_OBARRAY, true);
            if name.bytes().starts_with(b":") {
                symbol.make_constant(heap, symbol.into());
            }
        }
    }

    /// Gives new symbols an empty index, into which the caller moves `kept` old ones.
    fn renew_recent(self, heap: &Heap, capacity: usize, kept: usize) -> NameIndex {
        let index = NameIndex::new(heap, capacity);
        self.0.slots().set_unseen(heap, TABLE, index.0);
        self.set_number(ADDED, kept);
        index
    }

    /// Moves the symbols to an index that takes no more. In an image, its pages are then only read.
    pub fn settle(self, heap: &Heap) {
        const FIRST_CAPACITY: usize = 300;
        if let Table::Indexes { settled, recent } = self.table() {
            let all = NameIndex::new(heap, self.count());
            [settled, recent].into_iter().for_each(|part| all.add_all(heap, part));
            self.0.slots().set_unseen(heap, SETTLED, all.0);
            self.renew_recent(heap, FIRST_CAPACITY, 0);
        }
    }

    pub fn clear(self, heap: &Heap) {
        self.symbols(heap)
            .for_each(|symbol| symbol.set_flags(heap, flag::INTERNED | flag::IN_INITIAL_OBARRAY, false));
        self.0.slots().set_unseen(heap, TABLE, Buckets::new(heap, 1 << Obarray::DEFAULT_BITS).0);
        self.0.slots().set_immediate(SETTLED, NIL);
        self.set_number(COUNT, 0);
        self.set_number(REMOVALS, self.removals() + 1);
    }

    /// Removes `symbol`, and says whether it was there.
    pub fn remove(self, heap: &Heap, symbol: Symbol) -> bool {
        let was_there = match self.table() {
            Table::Buckets(buckets) => buckets.remove(heap, symbol),
            Table::Indexes { settled, recent } => settled.remove(heap, symbol) || recent.remove(heap, symbol),
        };
        if was_there {
            self.set_number(COUNT, self.count() - 1);
            self.set_number(REMOVALS, self.removals() + 1);
            symbol.set_flags(heap, flag::INTERNED | flag::IN_INITIAL_OBARRAY, false);
        }
        was_there
    }
}

impl Heap {
    pub fn initial_obarray(&self) -> Obarray {
        Obarray(Object(self.initial_obarray))
    }

    /// The obarray that an optional argument names. A vector whose first slot is zero becomes one's holder.
    #[inline]
    pub fn obarray_argument(&mut self, argument: Option<Value>) -> crate::Result<Obarray> {
        let value = argument.unwrap_or_else(|| sym::OBARRAY.value_or_nil(self));
        let holder = value.as_vector().map(Vector::slots).filter(|slots| !slots.is_empty());
        if let Some(slots) = holder.filter(|slots| slots.get(0) == Value::fixnum(0)) {
            let obarray = Obarray::with_bits(self, 0)?;
            slots.set(self, 0, obarray);
        }
        holder
            .map_or(value, |slots| slots.get(0))
            .as_obarray()
            .ok_or_else(|| self.wrong_type("obarrayp", value))
    }

    pub fn intern(&self, name: &str) -> Symbol {
        self.initial_obarray().intern_text(self, name.as_bytes())
    }

    pub(crate) fn define_builtin_symbols(&mut self) {
        let obarray = Obarray::new(self, sym::NAMES.len());
        self.initial_obarray = obarray.into();

        for (index, name) in sym::NAMES.iter().enumerate() {
            let name = self.string(name);
            let symbol = self.uninterned_symbol(name);
            assert_eq!(symbol.0.address(), index * Symbol::SIZE, "built-in symbols come first in the heap");
            if UNBOUND != symbol {
                obarray.add(self, Name::of(self, symbol), symbol);
            }
        }
        [NIL, T].into_iter().for_each(|constant| Symbol(constant).make_constant(self, constant));
    }
}
