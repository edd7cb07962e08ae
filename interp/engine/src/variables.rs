//! The value and function cells of symbols: aliases, watchers and constants.

use crate::{IntoValue, NIL, Result, Symbol, SymbolSlot, UNBOUND, Value, Vm, flag, sym};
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

impl Symbol {
    /// The variable at the end of a chain of aliases.
    #[inline(always)]
    pub fn resolve_alias(mut self, vm: &Vm) -> Symbol {
        while let Some(next) = self.alias_of(vm) {
            self = next;
        }
        self
    }

    #[inline(always)]
    pub fn alias_of(self, vm: &Vm) -> Option<Symbol> {
        self.has(vm, flag::ALIAS).then(|| Symbol(self.read(vm, SymbolSlot::Value)))
    }

    /// The current value, unless the variable is void.
    #[inline(always)]
    pub fn bound_value(self, vm: &Vm) -> Option<Value> {
        Some(self.resolve_alias(vm).read(vm, SymbolSlot::Value)).filter(|&value| value != UNBOUND)
    }

    #[inline(always)]
    pub fn value_or_nil(self, vm: &Vm) -> Value {
        self.bound_value(vm).unwrap_or(NIL)
    }

    #[inline(always)]
    pub fn value(self, vm: &mut Vm) -> Result<Value> {
        self.bound_value(vm).ok_or_else(|| vm.signal_named("void-variable", &[self.into()]))
    }

    /// Lisp's `set`. `UNBOUND` makes the variable void.
    #[inline(always)]
    pub fn set(self, vm: &mut Vm, value: impl Into<Value>) -> Result<()> {
        self.change(vm, value.into(), Change::Set)
    }

    #[inline(always)]
    pub(crate) fn change(self, vm: &mut Vm, value: Value, change: Change) -> Result<()> {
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
    pub(crate) fn conform(self, vm: &mut Vm, value: Value) -> Result<Value> {
        if self.has(vm, flag::MIRRORED) {
            vm.mirror(self, value)?;
        }
        if self.has(vm, flag::INTEGER) && !value.is_fixnum() {
            return Err(if value.is_bignum() {
                vm.signal_named("overflow-error", &[value])
            } else {
                vm.wrong_type("integerp", value)
            });
        }
        Ok(if self.has(vm, flag::BOOLEAN) { value.is_non_nil().into() } else { value })
    }

    /// Restricts a built-in variable to integers, or else to t and nil.
    pub fn restrict(self, vm: &mut Vm, to_integers: bool) {
        self.set_flags(vm, if to_integers { flag::INTEGER } else { flag::BOOLEAN }, true);
        self.variable_changed(vm);
    }

    /// Keeps traces from taking the value for a constant, so that it can be written directly.
    #[inline]
    pub(crate) fn stop_folding(self, vm: &mut Vm) {
        if self.has(vm, flag::STEADY) {
            self.note_unsteady_write(vm, Change::Let);
        }
    }

    /// A variable that is bound, or set a few times, stops being a constant in traces.
    fn note_unsteady_write(self, vm: &mut Vm, change: Change) {
        let writes = self.flags(vm) & flag::WRITES;
        if change != Change::Set || writes == flag::WRITES {
            self.set_flags(vm, flag::STEADY, false);
        } else {
            self.set_flags(vm, flag::WRITES, false);
            self.set_flags(vm, writes + flag::WRITE, true);
        }
        self.variable_changed(vm);
    }

    /// Calls the functions in the `watchers` property of a watched variable.
    pub fn notify_watchers(self, vm: &mut Vm, value: Value, change: Change) -> Result<()> {
        self.notify_watchers_in(vm, value, change, NIL)
    }

    /// `place` is the buffer whose local value changes, or nil.
    pub(crate) fn notify_watchers_in(
        self,
        vm: &mut Vm,
        value: Value,
        change: Change,
        place: Value,
    ) -> Result<()> {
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

    pub fn set_watched(self, vm: &mut Vm, watched: bool) {
        self.set_flags(vm, flag::WATCHED, watched);
        self.variable_changed(vm);
    }

    /// Makes this an alias of `base`. The caller has ruled out a cycle.
    pub fn make_alias(self, vm: &mut Vm, base: Symbol) {
        self.set_flags(vm, flag::ALIAS, true);
        self.write(vm, SymbolSlot::Value, base.into());
        self.variable_changed(vm);
    }

    pub fn set_special(self, vm: &mut Vm, special: bool) {
        vm.specialness_changes(self, special);
        self.set_flags(vm, flag::SPECIAL, special);
    }

    /// Stores into the function cell, with no checks. Nil makes it void.
    pub fn set_function(self, vm: &mut Vm, function: Value) {
        vm.source_function_changes(self, function);
        self.write(vm, SymbolSlot::Function, function);
        if Jit::invalidate(vm, self.function_key(), |vm| {
            format!("`{}` was redefined", self.name(vm).to_text())
        }) {
            let count = (self.flags(vm) & flag::REDEFINITIONS) + flag::REDEFINITION;
            self.set_flags(vm, flag::REDEFINITIONS, false);
            self.set_flags(vm, count.min(flag::REDEFINITIONS), true);
        }
    }

    /// Invalidates the traces that know the variable's flags, or its steady value.
    pub(crate) fn variable_changed(self, vm: &mut Vm) {
        Jit::invalidate(vm, self.variable_key(), |vm| {
            format!("the variable `{}` changed", self.name(vm).to_text())
        });
    }

    pub(crate) fn variable_key(self) -> u64 {
        self.0.bits()
    }

    pub(crate) fn function_key(self) -> u64 {
        self.0.bits() + 2
    }
}

impl Vm {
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
        symbol.set_flags(self, flag::SPECIAL | flag::CONSTANT, true);
        symbol.write(self, SymbolSlot::Value, value);
    }

    pub(crate) fn define_machine_variables(&mut self) {
        const DEFAULT_DEPTH: i64 = 1600;
        self.stack.set_depth_limit(DEFAULT_DEPTH);
        self.define_variable("max-lisp-eval-depth", DEFAULT_DEPTH).set_flags(self, flag::MIRRORED, true);
        self.define_variable("symbols-with-pos-enabled", NIL).set_flags(self, flag::MIRRORED, true);
        self.define_variable("signal-hook-function", NIL);
        self.define_variable("obarray", self.initial_obarray());
    }

    fn mirror(&mut self, variable: Symbol, value: Value) -> Result<()> {
        if variable == sym::SYMBOLS_WITH_POS_ENABLED {
            self.symbols_with_pos_enabled = value.is_non_nil();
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
        self.stack.set_depth_limit(limit.max(LEAST_DEPTH));
        if self.stack.depth_limit() <= self.stack.depth() + DEPTH_MARGIN {
            Jit::invalidate_all(self, "`max-lisp-eval-depth` is nearly reached");
        }
        Ok(())
    }
}
