//! The buckets of an obarray that a program made. They are Emacs's, since generated files depend on `mapatoms`'s order.

use super::internals::{RawSymbol, SymbolSlot};
use super::name_index::Name;
use crate::{Heap, Symbol, Value, Vector};
use lisp_text::emacs_hash;

const END: Value = Value::fixnum(0);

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

    #[inline(never)]
    fn bucket_of(self, name: &[u8]) -> usize {
        emacs_hash::bucket(emacs_hash::of_bytes(name), self.len().ilog2())
    }

    pub fn symbols(self, heap: &Heap) -> impl Iterator<Item = Symbol> {
        self.chains(heap).flatten()
    }

    pub fn chains(self, heap: &Heap) -> impl Iterator<Item = impl Iterator<Item = Symbol>> {
        self.0.slots().iter().map(|first| chain(heap, first))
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
