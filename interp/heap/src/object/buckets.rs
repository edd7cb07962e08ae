//! The buckets of an obarray that a program made. They are Emacs's, since generated files depend on `mapatoms`'s order.

use super::internals::{RawSymbol, SymbolSlot};
use super::name_index::Name;
use crate::{Heap, Symbol, Value, Vector};

const END: Value = Value::fixnum(0);

/// The bucket that Emacs 30 has for a name, of two to the power of `bits`.
#[inline(never)]
fn emacs_bucket(name: &[u8], bits: u32) -> usize {
    const GOLDEN_RATIO: u32 = 2_654_435_769;
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
    let add = |hash: u64, word: u64| hash.rotate_left(4).wrapping_add(word);
    let hash = if let Some(last) = name.last_chunk::<8>() {
        let samples = name.windows(8).step_by((name.len() / 8).max(8));
        samples.chain([&last[..]]).map(number).fold(name.len() as u64, add)
    } else {
        let (four, rest) = name.split_at(name.len() & 4);
        let (two, one) = rest.split_at(name.len() & 2);
        add(
            name.len() as u64,
            [four, two, one].iter().fold(0, |word, part| word << (8 * part.len()) | number(part)),
        )
    };
    (u64::from(((hash ^ hash >> 32) as u32).wrapping_mul(GOLDEN_RATIO)) >> (32 - bits)) as usize
}

/// Chains of symbols. Their number is a power of two.
#[derive(Clone, Copy)]
pub(super) struct Buckets(pub Vector);

fn chain(heap: &Heap, first: Value) -> impl Iterator<Item = Symbol> {
    std::iter::successors(first.as_symbol(), |symbol| symbol.read(heap, SymbolSlot::Next).as_symbol())
}

impl Buckets {
    pub fn new(heap: &Heap, len: usize) -> Buckets {
        Buckets(heap.filled_vector(len, END))
    }

    pub fn len(self) -> usize {
        self.0.slots().len()
    }

    fn bucket_of(self, name: &[u8]) -> usize {
        emacs_bucket(name, self.len().ilog2())
    }

    pub fn symbols(self, heap: &Heap) -> impl Iterator<Item = Symbol> {
        self.0.slots().iter().flat_map(|first| chain(heap, first))
    }

    pub fn find(self, heap: &Heap, name: Name) -> Option<Symbol> {
        chain(heap, self.0.slots().get(self.bucket_of(name.bytes()))).find(|&symbol| name.is_of(heap, symbol))
    }

    pub fn add(self, heap: &Heap, symbol: Symbol) {
        let bucket = self.bucket_of(symbol.name(heap).bytes(heap));
        symbol.write_unseen(heap, SymbolSlot::Next, self.0.slots().get(bucket));
        self.0.slots().set_unseen(heap, bucket, symbol);
    }

    /// Moves the symbols to twice as many buckets.
    pub fn doubled(self, heap: &Heap) -> Buckets {
        let (symbols, larger): (Vec<Symbol>, _) =
            (self.symbols(heap).collect(), Buckets::new(heap, 2 * self.len()));
        symbols.into_iter().for_each(|symbol| larger.add(heap, symbol));
        larger
    }

    /// Says whether `symbol` was there.
    pub fn remove(self, heap: &Heap, symbol: Symbol) -> bool {
        let bucket = self.bucket_of(symbol.name(heap).bytes(heap));
        let (first, next) = (self.0.slots().get(bucket), symbol.read(heap, SymbolSlot::Next));
        match chain(heap, first).find(|other| other.read(heap, SymbolSlot::Next) == symbol) {
            Some(before) => before.write_unseen(heap, SymbolSlot::Next, next),
            None if first == symbol => self.0.slots().set_unseen(heap, bucket, next),
            None => return false,
        }
        true
    }
}
