//! The value and function cells of symbols: aliases, watchers and constants.

use crate::prelude::*;
use tracer::Jit;
use tracer::stack::DEPTH_MARGIN;

/// Why a variable changes, as its watchers are told.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Set,
    Let,
    Unlet,
    Alias,
}

#[easy_ext::ext(SymbolCells)]
pub impl Symbol {
    /// Stores into the value cell of a built-in variable, as the runtime does: no watcher is told.
    #[inline]
    fn store(self, vm: &mut impl AsMut<Leaf>, value: impl Into<Value>) {
        let vm = vm.as_mut();
        let variable = self.resolve_alias(vm);
        variable.stop_folding(vm);
        variable.write(vm, SymbolSlot::Value, value.into());
    }

    /// Lisp's `set`. `UNBOUND` makes the variable void.
    #[inline(always)]
    fn set(self, vm: &mut Vm, value: impl Into<Value>) -> Result<()> {
        self.change(vm, value.into(), Change::Set)
    }

    /// Restricts a built-in variable to integers, or else to t and nil.
    fn restrict(self, vm: &mut Leaf, to_integers: bool) {
        self.set_flags(vm, if to_integers { flag::INTEGER } else { flag::BOOLEAN }, true);
        self.variable_changed(vm);
    }

    /// Calls the functions in the `watchers` property of a watched variable.
    fn notify_watchers(self, vm: &mut Vm, value: Value, change: Change) -> Result<()> {
        self.notify_watchers_in(vm, value, change, NIL)
    }

    fn set_watched(self, vm: &mut Leaf, watched: bool) {
        self.set_flags(vm, flag::WATCHED, watched);
        self.variable_changed(vm);
    }

    /// Makes this an alias of `base`. The caller has ruled out a cycle.
    fn make_alias(self, vm: &mut Leaf, base: Symbol) {
        self.set_flags(vm, flag::ALIAS, true);
        self.write(vm, SymbolSlot::Value, base.into());
        self.variable_changed(vm);
    }

    fn set_special(self, vm: &mut Leaf, special: bool) {
        vm.specialness_changes(self, special);
        self.set_flags(vm, flag::SPECIAL, special);
    }

    /// Stores into the function cell, with no checks. Nil makes it void.
    fn set_function(self, vm: &mut Leaf, function: Value) {
        vm.source_function_changes(self, function);
        self.write(vm, SymbolSlot::Function, function);
        if vm.invalidate(self.function_key(), |vm| format!("`{}` was redefined", self.name(vm).to_text())) {
            let count = (self.flags(vm) & flag::REDEFINITIONS) + flag::REDEFINITION;
            self.set_flags(vm, flag::REDEFINITIONS, false);
            self.set_flags(vm, count.min(flag::REDEFINITIONS), true);
        }
    }
}

#[easy_ext::ext(TrappedWrites)]
pub(crate) impl Symbol {
    #[inline(always)]
    fn change(self, vm: &mut Vm, value: Value, change: Change) -> Result<()> {
        if self.has(vm, flag::TRAPS_WRITES) {
            return self.change_trapped(vm, value, change);
        }
        self.write(vm, SymbolSlot::Value, value);
        Ok(())
    }

    #[inline(never)]
    fn change_trapped(self, vm: &mut Vm, value: Value, change: Change) -> Result<()> {
        let variable = self.resolve_alias(vm);
        if variable.is_constant(vm) {
            if variable.is_keyword(vm) && value == variable {
                return Ok(());
            }
            return Err(vm.signal_named("setting-constant", &[self.into()]));
        }
        if variable.is_localized(vm) {
            return variable.change_localized(vm, value, change);
        }
        variable.notify_watchers(vm, value, change)?;
        // A watcher may have made it an alias.
        let variable = variable.resolve_alias(vm);
        let value = variable.conform(vm, value)?;
        if variable.has(vm, flag::STEADY) {
            variable.note_unsteady_write(vm, change);
        }
        variable.write(vm, SymbolSlot::Value, value);
        Ok(())
    }

    /// The value that a built-in variable takes when it is given `value`.
    fn conform(self, vm: &mut Leaf, value: Value) -> Result<Value> {
        if self.has(vm, flag::MIRRORED) {
            vm.mirror(self, value)?;
        }
        let ends_counter_binding = value == UNBOUND && self.has(vm, flag::COUNTER);
        if self.has(vm, flag::INTEGER) && !value.is_fixnum() && !ends_counter_binding {
            return Err(if value.is_bignum() {
                vm.signal_named("overflow-error", &[value])
            } else {
                vm.wrong_type("integerp", value)
            });
        }
        Ok(if self.has(vm, flag::BOOLEAN) { value.is_non_nil().into() } else { value })
    }

    /// Keeps traces from taking the value for a constant, so that it can be written directly.
    #[inline]
    fn stop_folding(self, vm: &mut Leaf) {
        if self.has(vm, flag::STEADY) {
            self.note_unsteady_write(vm, Change::Let);
        }
    }

    /// A variable that is bound, or set a few times, stops being a constant in traces.
    fn note_unsteady_write(self, vm: &mut Leaf, change: Change) {
        let writes = self.flags(vm) & flag::WRITES;
        if change != Change::Set || writes == flag::WRITES {
            self.set_flags(vm, flag::STEADY, false);
        } else {
            self.set_flags(vm, flag::WRITES, false);
            self.set_flags(vm, writes + flag::WRITE, true);
        }
        self.variable_changed(vm);
    }

    /// `place` is the buffer whose local value changes, or nil.
    fn notify_watchers_in(self, vm: &mut Vm, value: Value, change: Change, place: Value) -> Result<()> {
        if !self.has(vm, flag::WATCHED) || self.has(vm, flag::NOTIFYING) {
            return Ok(());
        }
        let operation = vm.intern(match change {
            Change::Set if value == UNBOUND => "makunbound",
            Change::Set => "set",
            Change::Let => "let",
            Change::Unlet => "unlet",
            Change::Alias => "defvaralias",
        });
        let args = [self.into(), if value == UNBOUND { NIL } else { value }, operation.into(), place];
        let property = sym!(vm, "watchers");
        // A watcher's own writes to the variable go unreported.
        self.set_flags(vm, flag::NOTIFYING, true);
        let result =
            self.get(vm, property).items().try_for_each(|watcher| vm.funcall(watcher, &args).map(drop));
        self.set_flags(vm, flag::NOTIFYING, false);
        result
    }

    /// Invalidates the traces that know the variable's flags, or its steady value.
    fn variable_changed(self, vm: &mut Leaf) {
        vm.invalidate(self.variable_key(), |vm| {
            format!("the variable `{}` changed", self.name(vm).to_text())
        });
    }

    fn variable_key(self) -> u64 {
        Value::from(self).bits()
    }

    fn function_key(self) -> u64 {
        Value::from(self).bits() + 2
    }
}

impl Leaf {
    /// Defines a built-in special variable.
    pub fn define_variable(&mut self, name: &str, value: impl IntoValue) -> Symbol {
        let (symbol, value) = (self.intern(name), value.into_value(self));
        symbol.set_flags(self, flag::SPECIAL, true);
        symbol.write(self, SymbolSlot::Value, value);
        symbol.variable_changed(self);
        symbol
    }

    /// Defines a built-in variable that cannot be set or bound.
    pub fn define_constant(&mut self, symbol: Symbol, value: Value) {
        symbol.make_constant(self, value);
    }

    /// Adds an entry to what the file being loaded has defined.
    pub fn note_definition(&mut self, entry: Value) {
        let list = sym!(self, "current-load-list");
        let entries = self.cons(entry, list.value_or_nil(self));
        list.store(self, entries);
    }

    pub(crate) fn define_machine_variables(&mut self) {
        const DEFAULT_DEPTH: i64 = 1600;
        self.thread.stack.set_depth_limit(DEFAULT_DEPTH);
        self.define_variable("max-lisp-eval-depth", DEFAULT_DEPTH).set_flags(self, flag::MIRRORED, true);
        self.define_variable("symbols-with-pos-enabled", NIL).set_flags(self, flag::MIRRORED, true);
        self.define_variable("signal-hook-function", NIL);
        self.define_request_variables();
        self.define_variable("obarray", self.initial_obarray());
    }

    pub(crate) fn mirror(&mut self, variable: Symbol, value: Value) -> Result<()> {
        if variable == sym::SYMBOLS_WITH_POS_ENABLED {
            self.set_symbols_with_pos_enabled(value.is_non_nil());
            return Ok(());
        }
        if variable != sym!(self, "max-lisp-eval-depth") {
            if value.is_non_nil() {
                if variable == sym!(self, "debug-on-next-call") {
                    self.drop_compiled_source();
                }
                self.interrupt();
            }
            return Ok(());
        }
        const LEAST_DEPTH: i64 = 100;
        let limit = match (value.as_fixnum(), value.as_bignum()) {
            (Some(limit), _) => limit,
            (_, Some(limit)) => {
                if limit.is_negative() {
                    0
                } else {
                    i64::MAX
                }
            }
            _ => return Err(self.wrong_type("integerp", value)),
        };
        self.thread.stack.set_depth_limit(limit.max(LEAST_DEPTH));
        if self.thread.stack.depth_limit() <= self.thread.stack.depth() + DEPTH_MARGIN {
            Jit::invalidate_all(self.host(), "`max-lisp-eval-depth` is nearly reached");
        }
        Ok(())
    }
}
