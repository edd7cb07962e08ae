//! Putting a buffer's local values into the cells of their symbols, and taking them out again.

use super::internals::{RawCons, SymbolSlot};
use crate::heap::RawHeap;
use crate::value::{Unchecked, tag};
use crate::{Cons, Heap, UNBOUND, Value, regions};

/// An entry of a buffer's locals: a cons of a symbol and its value there.
#[derive(Clone, Copy)]
pub struct Local(Cons);

impl Unchecked for Local {
    #[inline(always)]
    fn unchecked(value: Value) -> Local {
        Local(Cons(value))
    }
}

/// It keeps what each step would else look up again.
pub struct LocalValues<'a> {
    heap: &'a Heap,
    /// What is added to a symbol to give its address.
    bias: usize,
}

impl<'a> LocalValues<'a> {
    #[inline(always)]
    pub fn new(heap: &'a mut Heap) -> LocalValues<'a> {
        heap.note_write(regions::VARIABLES);
        LocalValues { bias: heap.base() - tag::SYMBOL as usize, heap }
    }

    #[inline(always)]
    fn slot(&self, local: Cons, slot: SymbolSlot) -> *mut Value {
        debug_assert!(local.car().is_symbol());
        ((self.bias + local.car().0 as usize) as *mut Value).wrapping_add(slot as usize)
    }

    /// A store for where the value mostly stays as it was, or is a built-in symbol. Then it needs no barrier.
    ///
    /// # Safety
    /// `slot` is one of a symbol.
    #[inline(always)]
    unsafe fn store_if_other(&self, slot: *mut Value, value: Value) {
        // SAFETY: the caller's promise. A symbol is never lent as a slice.
        unsafe {
            if value.0 <= UNBOUND.0 {
                slot.write(value);
            } else if *slot != value {
                self.heap.store_unseen(slot, value);
            }
        }
    }

    /// Sets the default value aside.
    #[inline(always)]
    pub fn put_in(&self, Local(local): Local) {
        let cell = self.slot(local, SymbolSlot::Value);
        // SAFETY: a local's car is a symbol, which has all these slots.
        unsafe {
            let default = *cell;
            cell.add(SymbolSlot::IsLocal as usize).write(Value::fixnum(1));
            self.store_if_other(cell.add(SymbolSlot::Default as usize), default);
            self.store_if_other(cell, local.cdr());
        }
    }

    /// Undoes `put_in`.
    #[inline(always)]
    pub fn take_out(&self, Local(local): Local) {
        let cell = self.slot(local, SymbolSlot::Value);
        // SAFETY: as above.
        unsafe {
            self.keep(local, *cell);
            cell.add(SymbolSlot::IsLocal as usize).write(Value::fixnum(0));
            self.store_if_other(cell, *cell.add(SymbolSlot::Default as usize));
        }
    }

    /// `take_out` of one local, and then `put_in` of another of the same symbol.
    #[inline(always)]
    pub fn exchange(&self, Local(old): Local, Local(new): Local) {
        let cell = self.slot(old, SymbolSlot::Value);
        // SAFETY: as above.
        unsafe {
            let value = *cell;
            self.keep(old, value);
            if new.cdr() != value {
                self.heap.store_unseen(cell, new.cdr());
            }
        }
    }

    #[inline(always)]
    fn keep(&self, local: Cons, value: Value) {
        if local.cdr() != value {
            local.set_cdr_unseen(self.heap, value);
        }
    }
}
