//! Buffer-local variables.
//!
//! A symbol's value cell always holds the value in the current buffer. Changing the
//! current buffer swaps the local values of the two buffers out and in.

use crate::prelude::*;

object_type!(
    /// What a `let` of a variable that may be local keeps on the binding stack, in place of the outer value.
    LocalBinding, LOCAL_BINDING, "bindingp" {
    outer set_outer: Value,
    buffer set_buffer: Buffer,
    is_local set_is_local: bool,
});

#[easy_ext::ext(LocalVariable)]
pub impl Symbol {
    fn make_local_if_set(self, vm: &mut Leaf) {
        self.localize(vm);
        self.set_flags(vm, flag::LOCAL_IF_SET, true);
    }

    /// Gives the variable a local value in `buffer`, with no checks and no watchers.
    fn store_in(self, vm: &mut impl AsMut<Leaf>, buffer: Buffer, value: Value) {
        let vm = vm.as_mut();
        if !self.is_local_in(vm, buffer) {
            self.add_to(vm, buffer, value);
        } else if buffer == vm.buffer() {
            self.write(vm, SymbolSlot::Value, value);
        } else if let Some(cell) = buffer.locals().assq(self) {
            cell.set_cdr_unseen(vm, value);
        }
    }

    /// `store_in`, for a buffer that has no value of this variable.
    #[inline]
    fn add_to(self, vm: &mut Leaf, buffer: Buffer, value: Value) {
        self.localize(vm);
        let cell = vm.cons(self, value);
        let locals = vm.cons(cell, buffer.locals());
        buffer.set_locals(vm, locals);
        if buffer == vm.buffer() {
            LocalValues::new(vm).put_in(Local::unchecked(cell));
        }
    }

    /// Tells the watchers that the local value in the current buffer is about to go.
    fn announce_kill(self, vm: &mut Vm) -> Result<()> {
        let buffer = vm.buffer();
        self.notify_watchers_in(vm, UNBOUND, Change::Set, buffer.into())
    }

    /// Removes the local value in the current buffer, if there is one. Not for one of a buffer's `common_locals`.
    fn kill_local(self, vm: &mut Leaf) {
        if let Some(cell) = self.is_local_here(vm).then(|| vm.buffer().locals().assq(self)).flatten() {
            LocalValues::new(vm).take_out(Local::unchecked(cell.into()));
            let locals = vm.remq(cell, vm.buffer().locals());
            vm.buffer().set_locals(vm, locals);
        }
    }

    /// Lisp's `set-default`.
    fn set_default(self, vm: &mut Vm, value: Value) -> Result<()> {
        self.change_default(vm, value, Change::Set)
    }
}

#[easy_ext::ext(LocalChanges)]
pub(crate) impl Symbol {
    fn localize(self, vm: &mut Leaf) {
        if !self.is_localized(vm) {
            self.stop_folding(vm);
            self.set_flags(vm, flag::LOCALIZED, true);
            self.variable_changed(vm);
        }
    }

    fn change_default(self, vm: &mut Vm, value: Value, change: Change) -> Result<()> {
        let variable = self.resolve_alias(vm);
        if !variable.is_localized(vm) || variable.is_constant(vm) {
            return self.change(vm, value, change);
        }
        variable.notify_watchers(vm, value, change)?;
        let value = variable.conform(vm, value)?;
        variable.write(vm, variable.default_slot(vm), value);
        Ok(())
    }

    /// Writes a variable that may be local, as `set`, a `let` or its end does.
    fn change_localized(self, vm: &mut Vm, mut value: Value, change: Change) -> Result<()> {
        if change == Change::Unlet {
            let Some(binding) = LocalBinding::of(value) else {
                return self.change_default(vm, value, Change::Set);
            };
            let buffer = binding.buffer();
            if !binding.is_local() {
                return self.change_default(vm, binding.outer(), Change::Set);
            } else if self.is_local_in(vm, buffer) {
                self.notify_watchers_in(vm, binding.outer(), change, buffer.into())?;
                self.store_in(vm, buffer, binding.outer());
            }
            return Ok(());
        }
        let becomes_local = change == Change::Set && !self.is_local_here(vm) && self.is_local_if_set(vm);
        let names_buffer = value != UNBOUND && (self.is_local_if_set(vm) || self.is_local_here(vm));
        let place = if names_buffer { vm.current_buffer() } else { NIL };
        self.notify_watchers_in(vm, value, change, place)?;
        value = self.conform(vm, value)?;
        let violated = FieldType::violated_by(vm, self, value);
        if let Some(kind) = violated.filter(|_| change == Change::Set || self.is_local_here(vm)) {
            return Err(kind.refusal(vm, self, value));
        }
        if becomes_local && !self.default_is_bound_here(vm) {
            let buffer = vm.buffer();
            self.store_in(vm, buffer, value);
        } else {
            self.write(vm, SymbolSlot::Value, value);
        }
        Ok(())
    }

    /// Whether a `let` made in this buffer binds the default value, which `set` then changes.
    fn default_is_bound_here(self, vm: &Leaf) -> bool {
        let bindings = vm.thread.bindings.entries().iter().filter(|entry| entry[0] == self);
        bindings
            .filter_map(|entry| LocalBinding::of(entry[1]))
            .any(|binding| !binding.is_local() && binding.buffer() == vm.buffer())
    }

    /// What the binding stack must keep to undo a `let` of this variable.
    #[inline(always)]
    fn outer_binding(self, vm: &mut Leaf) -> Value {
        let outer = self.read(vm, SymbolSlot::Value);
        if !self.is_localized(vm) {
            return outer;
        }
        let binding = LocalBinding::blank(vm);
        binding.set_outer(vm, outer);
        binding.set_buffer(vm, vm.buffer());
        binding.set_is_local(vm, self.is_local_here(vm));
        binding.into()
    }
}

impl Leaf {
    /// Makes a buffer current, live or not.
    #[inline]
    pub fn set_buffer(&mut self, buffer: Buffer) {
        if self.current_buffer() != Value::from(buffer) {
            self.switch_buffer(buffer);
        }
    }

    fn switch_buffer(&mut self, buffer: Buffer) {
        let locals_before = |list: Value, end: Value| {
            std::iter::successors(list.as_cons(), |tail| tail.cdr().as_cons())
                .map(Cons::car)
                .take_while(move |&cell| cell != end)
                .map(Local::unchecked)
        };
        // Buffers that share a text share its undo list, which the base buffer keeps between turns.
        let undo_list = sym!(self, "buffer-undo-list");
        // What is local in both buffers needs no default value in between.
        let mut common = None;
        if let Some(old) = Buffer::of(self.current_buffer()) {
            if let Some(base) = old.base() {
                undo_list.store_in(self, base, undo_list.value_or_nil(self));
            }
            common = old.common_locals().as_vector().zip(buffer.common_locals().as_vector());
            let end = common.map_or(NIL, |(old, _)| old.slots().get(0));
            let values = LocalValues::new(self);
            locals_before(old.locals(), end).for_each(|cell| values.take_out(cell));
        }
        self.set_current_buffer(buffer);
        let (end, values) = (common.map_or(NIL, |(_, new)| new.slots().get(0)), LocalValues::new(self));
        locals_before(buffer.locals(), end).for_each(|cell| values.put_in(cell));
        if let Some((old, new)) = common {
            for (old, new) in old.slots().iter().zip(new.slots().iter()) {
                values.exchange(Local::unchecked(old), Local::unchecked(new));
            }
        }
        if let Some(base) = buffer.base() {
            undo_list.store_in(self, buffer, undo_list.value_in(self, base));
        }
    }
}

impl Vm {
    /// Runs `body` in `buffer`, and then returns to the current one if that is still live.
    #[inline]
    pub fn in_buffer<T>(&mut self, buffer: Buffer, body: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
        let outer = self.buffer();
        self.set_buffer(buffer);
        let result = body(self);
        if result.is_err() {
            self.find_target();
        }
        if outer.is_live() {
            self.set_buffer(outer);
        }
        result
    }
}
