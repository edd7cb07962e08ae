//! Symbols: their cells, flags and properties.

use crate::heap::Pool;
use crate::value::{tag, typed_value};
use crate::{LispString, NIL, UNBOUND, Value, Vm};

typed_value!(Symbol, SYMBOL, is_symbol, as_symbol);

#[derive(Clone, Copy)]
pub(crate) enum SymbolSlot {
    /// The value, or the symbol that an alias stands for.
    Value,
    Flags,
    Function,
    Plist,
    Name,
    /// The next symbol in its obarray bucket, or a fixnum.
    Next,
    /// The cell among the current buffer's locals, or a fixnum if the variable is not local there.
    LocalCell,
    /// The default value, while the value is a local one.
    Default,
}

/// The bits of `SymbolSlot::Flags`.
pub(crate) mod flag {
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
    pub const TRAPS_READS: i64 = ALIAS;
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
    /// Some bits of the name's hash, so that a search passes other symbols without reading their names.
    pub const NAME_HASH: i64 = 0xFFFF << 40;
}

impl Symbol {
    pub(crate) const SIZE: usize = Pool::SYMBOL.cell_size();

    #[inline(always)]
    pub(crate) fn slot_address(self, vm: &Vm, slot: SymbolSlot) -> *mut Value {
        ((vm.heap.base + (self.0.0 - tag::SYMBOL) as usize) as *mut Value).wrapping_add(slot as usize)
    }

    #[inline(always)]
    pub(crate) fn read(self, vm: &Vm, slot: SymbolSlot) -> Value {
        // SAFETY: a symbol's cell has all these slots.
        unsafe { *self.slot_address(vm, slot) }
    }

    #[inline(always)]
    pub(crate) fn write(self, vm: &mut Vm, slot: SymbolSlot, value: Value) {
        // SAFETY: a symbol's cell has all these slots.
        unsafe { vm.heap.store(self.slot_address(vm, slot), value) }
    }

    #[inline(always)]
    pub(crate) fn flags(self, vm: &Vm) -> i64 {
        self.read(vm, SymbolSlot::Flags).0 as i64 >> 2
    }

    #[inline(always)]
    pub(crate) fn has(self, vm: &Vm, flags: i64) -> bool {
        self.flags(vm) & flags != 0
    }

    pub(crate) fn set_flags(self, vm: &mut Vm, flags: i64, on: bool) {
        let others = self.flags(vm) & !flags;
        self.write(vm, SymbolSlot::Flags, Value::fixnum(if on { others | flags } else { others }));
    }

    #[inline(always)]
    pub fn name(self, vm: &Vm) -> LispString {
        LispString(self.read(vm, SymbolSlot::Name))
    }

    /// The function cell: nil if it is void.
    #[inline(always)]
    pub fn function(self, vm: &Vm) -> Value {
        self.read(vm, SymbolSlot::Function)
    }

    #[inline(always)]
    pub fn plist(self, vm: &Vm) -> Value {
        self.read(vm, SymbolSlot::Plist)
    }

    pub fn set_plist(self, vm: &mut Vm, plist: Value) {
        self.write(vm, SymbolSlot::Plist, plist);
    }

    #[inline]
    fn property_cell(self, vm: &Vm, property: Value) -> Option<crate::Cons> {
        vm.property_cell(self.plist(vm), property)
    }

    #[inline]
    pub fn get(self, vm: &Vm, property: impl Into<Value>) -> Value {
        self.property_cell(vm, property.into()).map_or(NIL, |cell| cell.car())
    }

    /// Sets a property in a list that is known to be well formed.
    pub fn put(self, vm: &mut Vm, property: impl Into<Value>, value: impl Into<Value>) {
        let (property, value) = (property.into(), value.into());
        if let Some(cell) = self.property_cell(vm, property) {
            return cell.set_car(vm, value);
        }
        let pair = vm.list(&[property, value]);
        match self.plist(vm).tails().last() {
            Some(last) => last.set_cdr(vm, pair),
            None => self.set_plist(vm, pair),
        }
    }

    #[inline(always)]
    pub fn is_special(self, vm: &Vm) -> bool {
        self.has(vm, flag::SPECIAL)
    }

    pub fn is_constant(self, vm: &Vm) -> bool {
        self.has(vm, flag::CONSTANT)
    }

    pub fn is_interned(self, vm: &Vm) -> bool {
        self.has(vm, flag::INTERNED)
    }

    pub fn is_in_initial_obarray(self, vm: &Vm) -> bool {
        self.has(vm, flag::IN_INITIAL_OBARRAY)
    }

    pub fn is_keyword(self, vm: &Vm) -> bool {
        self.is_in_initial_obarray(vm) && self.name(vm).bytes().first() == Some(&b':')
    }
}

impl Vm {
    /// The cons whose car is the value of `property` in a property list, by Lisp's `eq`.
    #[inline]
    pub fn property_cell(&self, plist: Value, property: Value) -> Option<crate::Cons> {
        let found = if self.symbols_with_pos_enabled {
            let property = property.without_position();
            plist.property_cells().find(|pair| pair.0.without_position() == property)
        } else {
            plist.property_cells().find(|pair| pair.0 == property)
        };
        found.map(|pair| pair.1)
    }

    pub fn uninterned_symbol(&mut self, name: LispString) -> Symbol {
        let cell = self.heap.allocate(Pool::SYMBOL);
        let zero = Value::fixnum(0);
        let slots = [UNBOUND, Value::fixnum(flag::STEADY), NIL, NIL, name.into(), zero, zero, zero];
        // SAFETY: the cell is fresh, and eight words long.
        unsafe { cell.cast::<[Value; Symbol::SIZE / 8]>().write(slots) };
        Symbol(Value((cell as usize - self.heap.base) as u64 + tag::SYMBOL))
    }
}
