//! Finding a symbol by its name, in the obarrays whose order is free.
//!
//! An index is a vector of pairs, with linear probing: a name's hash, and the symbol. So a search reads no symbol
//! but the likely one, and growing reads none. Above the hash lie the name's first bytes, for completion.

use crate::{Heap, Slots, Symbol, Value, Vector};
use tracer::memory::prefetch;

/// As a hash, an entry that was never used. As a symbol, one that was removed.
const NONE: Value = Value::fixnum(0);

#[derive(Clone, Copy)]
pub(super) struct Name<'a> {
    bytes: &'a [u8],
    chars: usize,
    hash: Value,
}

/// How many bytes of a name lie above its hash, and from which bit on.
const KEPT_BYTES: usize = 3;
const KEPT_SHIFT: u32 = 33;

#[inline(always)]
fn kept_bits(name: &[u8]) -> i64 {
    let byte = |index: usize| i64::from(name.get(index).copied().unwrap_or(0)) << (8 * index);
    (0..KEPT_BYTES).map(byte).sum::<i64>() << KEPT_SHIFT
}

impl Name<'_> {
    #[inline(always)]
    pub fn new(bytes: &[u8], chars: usize) -> Name<'_> {
        Name {
            bytes,
            chars,
            hash: Value::fixnum(kept_bits(bytes) | ((crate::equality::hash_text(bytes) >> 32) as i64 + 1)),
        }
    }

    pub fn of(heap: &Heap, symbol: Symbol) -> Name<'_> {
        Name::new(symbol.name(heap).bytes(heap), symbol.name(heap).len())
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes
    }

    #[inline(always)]
    pub fn is_of(self, heap: &Heap, symbol: Symbol) -> bool {
        crate::equality::same_bytes(symbol.name(heap).bytes(heap), self.bytes)
            && symbol.name(heap).len() == self.chars
    }
}

#[derive(Clone, Copy)]
pub(super) struct NameIndex(pub Vector);

impl NameIndex {
    /// An empty one that `has_room_for` this many entries.
    pub fn new(heap: &Heap, entries: usize) -> NameIndex {
        NameIndex(heap.filled_vector(2 * (entries + entries / 2 + 1).next_power_of_two(), NONE))
    }

    #[inline(always)]
    fn slots(self) -> Slots {
        self.0.slots()
    }

    /// Entries that were removed still count.
    pub fn has_room_for(self, entries: usize) -> bool {
        entries + entries / 2 < self.slots().len() / 2
    }

    /// The first slot of each entry that a search for this hash looks at, without end.
    #[inline(always)]
    fn probes(self, hash: Value) -> impl Iterator<Item = usize> {
        let (home, mask) = (hash.bits() as usize >> 2, self.slots().len() - 1);
        (home..).map(move |entry| (2 * entry) & mask)
    }

    #[inline(always)]
    fn search(self, heap: &Heap, name: Name) -> Option<(usize, Symbol)> {
        let slots = self.slots();
        for at in self.probes(name.hash) {
            if slots.get(at) == NONE {
                break;
            } else if slots.get(at) == name.hash
                && let Some(symbol) = slots.get(at + 1).as_symbol().filter(|&symbol| name.is_of(heap, symbol))
            {
                return Some((at, symbol));
            }
        }
        None
    }

    #[inline(always)]
    pub fn find(self, heap: &Heap, name: Name) -> Option<Symbol> {
        self.search(heap, name).map(|(_, symbol)| symbol)
    }

    #[inline(always)]
    pub fn prefetch_entry(self, name: Name) {
        self.probes(name.hash).take(1).for_each(|at| prefetch(Value::from(self.0).address() + 8 * (1 + at)));
    }

    /// The first symbol with the hash of this name.
    #[inline(always)]
    pub fn likely_symbol(self, name: Name) -> Option<Symbol> {
        let slots = self.slots();
        let at = self.probes(name.hash).find(|&at| slots.get(at) == name.hash || slots.get(at) == NONE)?;
        slots.get(at + 1).as_symbol()
    }

    fn place(self, heap: &Heap, hash: Value, symbol: Symbol) {
        let at = self.probes(hash).find(|&at| self.slots().get(at) == NONE).expect("an index is never full");
        self.slots().set_immediate(at, hash);
        self.slots().set_unseen(heap, at + 1, symbol);
    }

    pub fn add(self, heap: &Heap, name: Name, symbol: Symbol) {
        self.place(heap, name.hash, symbol);
    }

    pub fn add_all(self, heap: &Heap, other: NameIndex) {
        other.entries().for_each(|(hash, symbol)| self.place(heap, hash, symbol));
    }

    /// Says whether `symbol` was there.
    pub fn remove(self, heap: &Heap, symbol: Symbol) -> bool {
        let found = self.search(heap, Name::of(heap, symbol)).filter(|&(_, other)| other == symbol);
        found.inspect(|&(at, _)| self.slots().set_immediate(at + 1, NONE)).is_some()
    }

    fn entries(self) -> impl Iterator<Item = (Value, Symbol)> {
        let slots = self.slots();
        (0..slots.len())
            .step_by(2)
            .filter_map(move |at| Some((slots.get(at), slots.get(at + 1).as_symbol()?)))
    }

    /// The symbols whose names start with `prefix`, and a few others. It reads no name.
    pub fn candidates(self, prefix: &[u8]) -> impl Iterator<Item = Symbol> + use<> {
        let mask = kept_bits(&[0xFF; KEPT_BYTES][..prefix.len().min(KEPT_BYTES)]);
        let [mask, bits] = [mask, kept_bits(prefix)].map(|bits| Value::fixnum(bits).bits());
        self.entries().filter(move |(hash, _)| hash.bits() & mask == bits).map(|(_, symbol)| symbol)
    }

    pub fn symbols(self) -> impl Iterator<Item = Symbol> {
        self.entries().map(|(_, symbol)| symbol)
    }
}
