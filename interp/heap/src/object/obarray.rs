//! Obarrays: tables of symbols by name.

use super::internals::{RawSymbol, SymbolSlot, flag};
use crate::{Heap, LispString, NIL, Object, ObjectKind, Slots, Symbol, T, UNBOUND, Value, Vector, sym};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Obarray(Object);

const BUCKETS: usize = 0;
const COUNT: usize = 1;
/// Non-nil in one that a program made. It has Emacs's buckets, since generated files depend on `mapatoms`'s order.
const HAS_EMACS_ORDER: usize = 2;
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

impl Obarray {
    pub const DEFAULT_BITS: u32 = 3;

    pub(crate) fn new(heap: &Heap, capacity: usize) -> Obarray {
        let buckets = heap.filled_vector(capacity.next_power_of_two(), END);
        Obarray(heap.object(ObjectKind::OBARRAY, &[buckets.into(), Value::fixnum(0), NIL]))
    }

    /// One for a program, with two to the power of `bits` buckets.
    pub fn with_bits(heap: &Heap, bits: u32) -> crate::Result<Obarray> {
        heap.check_room(1 << bits, 8)?;
        let obarray = Obarray::new(heap, 1 << bits);
        obarray.0.slots().set_unseen(heap, HAS_EMACS_ORDER, T);
        Ok(obarray)
    }

    fn has_emacs_order(self) -> bool {
        self.0.slots().get(HAS_EMACS_ORDER).is_non_nil()
    }

    fn buckets(self) -> Slots {
        Vector(self.0.slots().get(BUCKETS)).slots()
    }

    #[inline(always)]
    fn bucket_of(self, name: &[u8], hash: u64) -> usize {
        let len = self.buckets().len();
        if self.has_emacs_order() { emacs_bucket(name, len.ilog2()) } else { hash as usize & (len - 1) }
    }

    fn bucket_of_symbol(self, heap: &Heap, symbol: Symbol) -> usize {
        let name = symbol.name(heap).bytes(heap);
        self.bucket_of(name, lisp_text::hash_bytes(name))
    }

    fn chain(heap: &Heap, first: Value) -> impl Iterator<Item = Symbol> {
        std::iter::successors(first.as_symbol(), |symbol| symbol.read(heap, SymbolSlot::Next).as_symbol())
    }

    pub fn count(self) -> usize {
        self.0.slots().get(COUNT).0 as usize >> 2
    }

    fn set_count(self, heap: &Heap, count: usize) {
        self.0.slots().set_unseen(heap, COUNT, Value::fixnum(count as i64));
    }

    pub fn symbols(self, heap: &Heap) -> impl Iterator<Item = Symbol> {
        self.buckets().iter().flat_map(|first| Obarray::chain(heap, first))
    }

    /// The symbol whose name is these bytes, and `len` characters long.
    #[inline]
    pub fn find(self, heap: &Heap, name: &[u8], len: usize) -> Option<Symbol> {
        let hash = lisp_text::hash_bytes(name);
        Obarray::chain(heap, self.buckets().get(self.bucket_of(name, hash)))
            .filter(|symbol| symbol.flags(heap) & flag::NAME_HASH == hash as i64 & flag::NAME_HASH)
            .find(|symbol| symbol.name(heap).bytes(heap) == name && symbol.name(heap).len() == len)
    }

    /// The symbol of this name. A new one keeps the string itself.
    pub fn intern(self, heap: &Heap, name: LispString) -> Symbol {
        self.find(heap, name.bytes(heap), name.len()).unwrap_or_else(|| {
            let symbol = heap.uninterned_symbol(name);
            self.add(heap, symbol);
            symbol
        })
    }

    fn add(self, heap: &Heap, symbol: Symbol) {
        self.link(heap, symbol);
        self.set_count(heap, self.count() + 1);
        if self.count() > self.buckets().len() / if self.has_emacs_order() { 1 } else { 2 } {
            let symbols: Vec<Symbol> = self.symbols(heap).collect();
            let buckets = heap.filled_vector(self.buckets().len() * 2, END);
            self.0.slots().set_unseen(heap, BUCKETS, buckets);
            symbols.into_iter().for_each(|symbol| self.link(heap, symbol));
        }
        symbol.set_flags(
            heap,
            flag::INTERNED | lisp_text::hash_bytes(symbol.name(heap).bytes(heap)) as i64 & flag::NAME_HASH,
            true,
        );
        if Value::from(self) == heap.initial_obarray {
            symbol.set_flags(heap, flag::IN_INITIAL_OBARRAY, true);
            if symbol.is_keyword(heap) {
                symbol.make_constant(heap, symbol.into());
            }
        }
    }

    fn link(self, heap: &Heap, symbol: Symbol) {
        let bucket = self.bucket_of_symbol(heap, symbol);
        symbol.write_unseen(heap, SymbolSlot::Next, self.buckets().get(bucket));
        self.buckets().set_unseen(heap, bucket, symbol);
    }

    pub fn clear(self, heap: &Heap) {
        self.symbols(heap)
            .for_each(|symbol| symbol.set_flags(heap, flag::INTERNED | flag::IN_INITIAL_OBARRAY, false));
        self.0.slots().set_unseen(heap, BUCKETS, heap.filled_vector(1 << Obarray::DEFAULT_BITS, END));
        self.set_count(heap, 0);
    }

    /// Removes `symbol`, and says whether it was there.
    pub fn remove(self, heap: &Heap, symbol: Symbol) -> bool {
        let bucket = self.bucket_of_symbol(heap, symbol);
        let (first, next) = (self.buckets().get(bucket), symbol.read(heap, SymbolSlot::Next));
        let before = Obarray::chain(heap, first).find(|other| other.read(heap, SymbolSlot::Next) == symbol);
        match before {
            Some(before) => before.write_unseen(heap, SymbolSlot::Next, next),
            None if first == symbol => self.buckets().set_unseen(heap, bucket, next),
            None => return false,
        }
        self.set_count(heap, self.count() - 1);
        symbol.set_flags(heap, flag::INTERNED | flag::IN_INITIAL_OBARRAY, false);
        true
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
        self.initial_obarray().find(self, name.as_bytes(), name.chars().count()).unwrap_or_else(|| {
            let name = self.string(name);
            self.initial_obarray().intern(self, name)
        })
    }

    pub(crate) fn define_builtin_symbols(&mut self) {
        let obarray = Obarray::new(self, 8192);
        self.initial_obarray = obarray.into();

        for (index, name) in sym::NAMES.iter().enumerate() {
            let name = self.string(name);
            let symbol = self.uninterned_symbol(name);
            assert_eq!(symbol.0.address(), index * Symbol::SIZE, "built-in symbols come first in the heap");
            if UNBOUND != symbol {
                obarray.add(self, symbol);
            }
        }
        [NIL, T].into_iter().for_each(|constant| Symbol(constant).make_constant(self, constant));
    }
}
