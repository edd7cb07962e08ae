//! The stack of dynamic extents: bindings of special variables, catches and handlers.
//!
//! An entry is two words: a symbol and its outer value, or an `entry_kind` and its datum. Whoever pushes an entry
//! pops it, also when an exit passes: nothing unwinds on another's behalf.

use crate::locals::LocalBinding;
use crate::prelude::*;
use std::io;
use tracer::memory::Reservation;

pub(crate) type Entry = [Value; 2];

pub(crate) mod entry_kind {
    use crate::Value;

    /// With the tag.
    pub const CATCH: Value = Value::fixnum(0);
    /// With the conditions.
    pub const CONDITION_CASE: Value = Value::fixnum(1);
    /// With a list of (CONDITIONS . HANDLER).
    pub const HANDLER_BIND: Value = Value::fixnum(2);
    /// With an index: the handlers from there up to this entry do not apply.
    pub const SKIP_HANDLERS: Value = Value::fixnum(3);
}

#[repr(C)]
pub(crate) struct Bindings {
    pub top: *mut Entry,
    pub limit: *mut Entry,
    memory: Reservation,
}

impl Bindings {
    pub fn new() -> io::Result<Bindings> {
        Reservation::within_limit(64 << 20, 128).map(Bindings::in_memory)
    }

    pub fn in_memory(memory: Reservation) -> Bindings {
        Bindings { top: memory.range().start as _, limit: memory.range().end as _, memory }
    }

    #[inline(always)]
    pub fn entries(&self) -> &[Entry] {
        let start = self.memory.range().start as *const Entry;
        // SAFETY: the entries below `top` are written.
        unsafe { std::slice::from_raw_parts(start, self.top.offset_from_unsigned(start)) }
    }

    fn set_datum(&mut self, index: usize, datum: Value) {
        assert!(index < self.entries().len());
        // SAFETY: the entry is below `top`.
        unsafe { (*(self.memory.range().start as *mut Entry).add(index))[1] = datum };
    }

    /// How many entries lie below this address.
    pub fn count_below(&self, address: usize) -> usize {
        (address - self.memory.range().start) / size_of::<Entry>()
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Entry {
        let entry = *self.entries().last().expect("an entry is popped by whoever pushed it");
        self.top = self.top.wrapping_sub(1);
        entry
    }
}

impl Leaf {
    #[inline(always)]
    pub(crate) fn push_extent(&mut self, entry: Entry) -> Result<()> {
        if self.thread.bindings.top >= self.thread.bindings.limit {
            return Err(self.signal_named("excessive-variable-binding", &[]));
        }
        // SAFETY: `top` is below the end of the reservation.
        unsafe { self.thread.bindings.top.write(entry) };
        self.thread.bindings.top = self.thread.bindings.top.wrapping_add(1);
        Ok(())
    }

    /// Exchanges the value of a binding with the one that it hides. No watcher is told.
    pub(crate) fn swap_binding(&mut self, index: usize) {
        let entry = self.thread.bindings.entries()[index];
        let Some(variable) = entry[0].as_symbol().filter(|variable| variable.alias_of(self).is_none()) else {
            return;
        };
        let local = LocalBinding::of(entry[1]);
        let outer = local.map_or(entry[1], LocalBinding::outer);
        let inner = match local.filter(|local| local.is_local()).map(LocalBinding::buffer) {
            Some(buffer) if !variable.is_local_in(self, buffer) => return,
            Some(buffer) => {
                let inner = variable.value_in(self, buffer);
                variable.store_in(self, buffer, outer);
                inner
            }
            None => {
                let inner = variable.default_value(self);
                variable.write(self, variable.default_slot(self), outer);
                inner
            }
        };
        match local {
            Some(local) => local.set_outer(self, inner),
            None => self.thread.bindings.set_datum(index, inner),
        }
    }

    /// The index of the entry, and its datum.
    fn outermost_binding(&self, symbol: Symbol) -> Option<(usize, Value)> {
        let variable = symbol.resolve_alias(self);
        let mut entries = self.thread.bindings.entries().iter().enumerate();
        entries
            .find(|(_, entry)| {
                entry[0] == variable && !LocalBinding::of(entry[1]).is_some_and(LocalBinding::is_local)
            })
            .map(|(index, entry)| (index, entry[1]))
    }

    /// Whether a `let` that ran in the current buffer binds the default value of a variable that can be local.
    pub fn is_default_bound_here(&self, variable: Symbol) -> bool {
        let entries = self.thread.bindings.entries().iter().filter(|entry| entry[0] == variable);
        entries
            .filter_map(|entry| LocalBinding::of(entry[1]))
            .any(|binding| !binding.is_local() && binding.buffer() == self.buffer())
    }

    /// The value outside every `let`, or `UNBOUND`. `None` if no `let` binds the variable.
    pub fn value_outside_bindings(&self, symbol: Symbol) -> Option<Value> {
        self.outermost_binding(symbol)
            .map(|(_, datum)| LocalBinding::of(datum).map_or(datum, LocalBinding::outer))
    }
}

impl Vm {
    /// Binds a special variable until the enclosing `with_bindings` ends. On failure it is not bound.
    #[inline]
    pub fn bind(&mut self, symbol: Symbol, value: impl Into<Value>) -> Result<()> {
        let variable = symbol.resolve_alias(self);
        let outer = variable.outer_binding(self);
        self.push_extent([variable.into(), outer])?;
        symbol.change(self, value.into(), Change::Let).inspect_err(|_| {
            self.find_target();
            self.thread.bindings.pop();
        })
    }

    /// Undoes the innermost binding, even if a watcher fails.
    #[inline]
    pub(crate) fn unbind(&mut self) -> Result<()> {
        let [variable, outer] = self.thread.bindings.pop();
        let variable = Symbol::unchecked(variable);
        if !variable.has(self, flag::TRAPS_WRITES) {
            variable.write(self, SymbolSlot::Value, outer);
            return Ok(());
        }
        let pending = self.pending();
        variable.change(self, outer, Change::Unlet)?;
        _ = self.set_pending(pending);
        Ok(())
    }

    /// Runs `body`, and then undoes the bindings that it made.
    #[inline(always)]
    pub fn with_bindings<T>(&mut self, body: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
        let top = self.thread.bindings.top;
        let mut result = body(self);
        while self.thread.bindings.top > top {
            if result.is_err() {
                self.find_target();
            }
            if let Err(signal) = self.unbind() {
                result = Err(signal);
            }
        }
        result
    }

    /// Runs `body` with the special variables as they were before all entries but the first `count`.
    pub(crate) fn with_outer_bindings<T>(
        &mut self,
        count: usize,
        body: impl FnOnce(&mut Vm) -> Result<T>,
    ) -> Result<T> {
        let inner = count..self.thread.bindings.entries().len();
        inner.clone().rev().for_each(|index| self.swap_binding(index));
        let result = self.with_bindings(body);
        if result.is_err() {
            self.find_target();
        }
        inner.for_each(|index| self.swap_binding(index));
        result
    }

    /// Sets the value outside every `let`.
    pub fn set_toplevel_value(&mut self, symbol: Symbol, value: Value) -> Result<()> {
        match self.outermost_binding(symbol) {
            Some((index, datum)) => match LocalBinding::of(datum) {
                Some(binding) => binding.set_outer(self, value),
                None => self.thread.bindings.set_datum(index, value),
            },
            None => symbol.set_default(self, value)?,
        }
        Ok(())
    }
}
