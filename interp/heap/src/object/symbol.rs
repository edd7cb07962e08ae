//! Symbols: their cells, flags and properties.

use crate::heap::RawHeap;
use crate::space::Pool;
use crate::value::{tag, typed_value};
use crate::{Heap, LispString, NIL, UNBOUND, Value, regions};

typed_value!(Symbol, SYMBOL, is_symbol, as_symbol);

#[derive(Clone, Copy)]
pub enum SymbolSlot {
    /// The value, or the symbol that an alias stands for.
    Value,
    Flags,
    Function,
    Plist,
    Name,
    /// The next symbol in its obarray bucket, or a fixnum. In an obarray without buckets, how many were interned before it.
    Next,
    /// The fixnum 1 if the variable is local in the current buffer, or else 0.
    IsLocal,
    /// The default value, while the value is a local one.
    Default,
}

/// The bits of `SymbolSlot::Flags`.
pub mod flag {
    pub const ALIAS: i64 = 1 << 0;
    pub const WATCHED: i64 = 1 << 1;
    pub const CONSTANT: i64 = 1 << 2;
    /// The machine keeps a copy of the value.
    pub const MIRRORED: i64 = 1 << 3;
    /// The value has changed so rarely that traces take it for a constant.
    pub const STEADY: i64 = 1 << 4;
    /// With any of these, a write is more than a store.
    pub const TRAPS_WRITES: i64 =
        ALIAS | WATCHED | CONSTANT | MIRRORED | STEADY | LOCALIZED | BOOLEAN | INTEGER;
    /// With any of these, a read is more than a load.
    pub const TRAPS_READS: i64 = ALIAS | VOLATILE;
    /// The collector writes it, so a trace must read it anew each time.
    pub const VOLATILE: i64 = 1 << 23;
    /// It is one of `Census::VARIABLES`. Its cell is void, and a read counts the allocations.
    pub const COUNTER: i64 = 1 << 24;
    pub const SPECIAL: i64 = 1 << 5;
    pub const INTERNED: i64 = 1 << 6;
    pub const IN_INITIAL_OBARRAY: i64 = 1 << 7;
    /// One step of the count of writes to a steady variable, and the count's bits.
    pub const WRITE: i64 = 1 << 8;
    pub const WRITES: i64 = 3 << 8;
    /// One step of the count of redefinitions that cost traces. When it is full, traces load the function cell.
    pub const REDEFINITION: i64 = 1 << 20;
    pub const REDEFINITIONS: i64 = 3 << 20;
    /// The variable's watchers are running.
    pub const NOTIFYING: i64 = 1 << 22;
    /// The variable is or was local in some buffer.
    pub const LOCALIZED: i64 = 1 << 32;
    pub const LOCAL_IF_SET: i64 = 1 << 33;
    /// A built-in variable that holds only t or nil, or only integers.
    pub const BOOLEAN: i64 = 1 << 34;
    pub const INTEGER: i64 = 1 << 35;
    /// One step of the number of the type that its local values must have, and the number's bits. Zero stands for any.
    pub const FIELD_TYPE: i64 = 1 << 36;
    pub const FIELD_TYPES: i64 = 7 << 36;
}

#[easy_ext::ext(RawSymbol)]
pub impl Symbol {
    #[inline(always)]
    fn read(self, heap: &Heap, slot: SymbolSlot) -> Value {
        // SAFETY: a symbol's cell has all these slots.
        unsafe { *self.slot_address(heap, slot) }
    }

    #[inline(always)]
    fn write(self, heap: &mut impl AsMut<Heap>, slot: SymbolSlot, value: Value) {
        heap.as_mut().note_write(match slot {
            SymbolSlot::Function => regions::FUNCTIONS,
            SymbolSlot::Plist => regions::PLISTS,
            _ => regions::VARIABLES,
        });
        self.write_unseen(heap.as_mut(), slot, value);
    }

    /// For a slot that no trace has loaded.
    #[inline(always)]
    fn write_unseen(self, heap: &Heap, slot: SymbolSlot, value: Value) {
        // SAFETY: a symbol's cell has all these slots, and is never lent as a slice.
        unsafe { heap.store_unseen(self.slot_address(heap, slot), value) }
    }

    #[inline(always)]
    fn flags(self, heap: &Heap) -> i64 {
        self.read(heap, SymbolSlot::Flags).0 as i64 >> 2
    }

    #[inline(always)]
    fn has(self, heap: &Heap, flags: i64) -> bool {
        self.flags(heap) & flags != 0
    }

    fn set_flags(self, heap: &Heap, flags: i64, on: bool) {
        let others = self.flags(heap) & !flags;
        self.write_unseen(heap, SymbolSlot::Flags, Value::fixnum(if on { others | flags } else { others }));
    }

    /// For a symbol that no trace has read.
    fn make_constant(self, heap: &Heap, value: Value) {
        self.set_flags(heap, flag::SPECIAL | flag::CONSTANT, true);
        self.write_unseen(heap, SymbolSlot::Value, value);
    }

    /// The slot that holds the default value.
    #[inline]
    fn default_slot(self, heap: &Heap) -> SymbolSlot {
        if self.is_local_here(heap) { SymbolSlot::Default } else { SymbolSlot::Value }
    }
}

impl Symbol {
    pub(crate) const SIZE: usize = Pool::SYMBOL.cell_size();

    #[inline(always)]
    fn slot_address(self, heap: &Heap, slot: SymbolSlot) -> *mut Value {
        ((heap.base() + (self.0.0 - tag::SYMBOL) as usize) as *mut Value).wrapping_add(slot as usize)
    }

    /// This symbol, and those that its function cell leads through.
    pub fn function_aliases(self, heap: &Heap) -> impl Iterator<Item = Symbol> {
        std::iter::successors(Some(self), |name| name.function(heap).non_nil()?.as_symbol())
    }

    #[inline(always)]
    pub fn name(self, heap: &Heap) -> LispString {
        LispString(self.read(heap, SymbolSlot::Name))
    }

    /// The function cell: nil if it is void.
    #[inline(always)]
    pub fn function(self, heap: &Heap) -> Value {
        self.read(heap, SymbolSlot::Function)
    }

    #[inline(always)]
    pub fn plist(self, heap: &Heap) -> Value {
        self.read(heap, SymbolSlot::Plist)
    }

    pub fn set_plist(self, heap: &mut Heap, plist: Value) {
        self.write(heap, SymbolSlot::Plist, plist);
    }

    #[inline]
    fn property_cell(self, heap: &Heap, property: Value) -> Option<crate::Cons> {
        heap.property_cell(self.plist(heap), property)
    }

    #[inline]
    pub fn get(self, heap: &Heap, property: impl Into<Value>) -> Value {
        self.property_cell(heap, property.into()).map_or(NIL, |cell| cell.car())
    }

    /// Sets a property in a list that is known to be well formed.
    pub fn put(self, heap: &mut Heap, property: impl Into<Value>, value: impl Into<Value>) {
        let (property, value) = (property.into(), value.into());
        if let Some(cell) = self.property_cell(heap, property) {
            return cell.set_car(heap, value);
        }
        let pair = heap.list(&[property, value]);
        match self.plist(heap).tails().last() {
            Some(last) => last.set_cdr(heap, pair),
            None => self.set_plist(heap, pair),
        }
    }

    #[inline(always)]
    pub fn is_special(self, heap: &Heap) -> bool {
        self.has(heap, flag::SPECIAL)
    }

    pub fn is_constant(self, heap: &Heap) -> bool {
        self.has(heap, flag::CONSTANT)
    }

    pub fn is_interned(self, heap: &Heap) -> bool {
        self.has(heap, flag::INTERNED)
    }

    pub fn is_in_initial_obarray(self, heap: &Heap) -> bool {
        self.has(heap, flag::IN_INITIAL_OBARRAY)
    }

    pub fn is_keyword(self, heap: &Heap) -> bool {
        self.is_in_initial_obarray(heap) && self.name(heap).bytes(heap).first() == Some(&b':')
    }
}

impl Heap {
    /// The cons whose car is the value of `property` in a property list, by Lisp's `eq`.
    #[inline(always)]
    pub fn property_cell(&self, plist: Value, property: Value) -> Option<crate::Cons> {
        const WALKED_PAIRS: usize = 32;
        let enabled = self.symbols_with_pos_enabled;
        let property = if enabled { property.without_position() } else { property };
        let is_it = move |key: Value| key == property || enabled && key.is_or_positions(property);
        let mut rest = plist;
        for _ in 0..WALKED_PAIRS {
            let key = rest.as_cons()?;
            let value = key.cdr().as_cons()?;
            if is_it(key.car()) {
                return Some(value);
            }
            rest = value.cdr();
        }
        let mut is_key = false;
        let found = self.search_long_list(plist, rest, move |cell| {
            is_key = !is_key;
            is_key && is_it(cell.car())
        });
        match found {
            Ok(key) => key.cdr().as_cons(),
            Err(end) if end.is_cons() => self.property_cell_in_cycle(rest, property),
            Err(_) => None,
        }
    }

    #[cold]
    #[inline(never)]
    fn property_cell_in_cycle(&self, plist: Value, property: Value) -> Option<crate::Cons> {
        plist.property_cells().find(|pair| self.eq(pair.0, property)).map(|pair| pair.1)
    }

    /// The end of a chain of function cells: nil if one is void. `fset` keeps the chains free of cycles.
    #[inline(always)]
    pub fn indirect_function(&self, mut function: Value) -> Value {
        while let Some(symbol) = self.as_symbol(function).filter(|_| function.is_non_nil()) {
            function = symbol.function(self);
        }
        function
    }

    pub fn uninterned_symbol(&self, name: LispString) -> Symbol {
        let cell = self.allocate(Pool::SYMBOL);
        let zero = Value::fixnum(0);
        let slots = [UNBOUND, Value::fixnum(flag::STEADY), NIL, NIL, name.into(), zero, zero, zero];
        // SAFETY: the cell is fresh, and eight words long.
        unsafe { cell.cast::<[Value; Symbol::SIZE / 8]>().write(slots) };
        Symbol(Value((cell as usize - self.base()) as u64 + tag::SYMBOL))
    }
}
