//! Which variables of its surroundings an expanded function body uses.

use super::closure::Lambda;
use crate::prelude::*;

/// These values are not roots: use them before the next safepoint.
#[derive(Default)]
pub(crate) struct Usage {
    free: Vec<Value>,
    /// The variables that some `let` binds, to which an outer `(defvar SYMBOL)` matters.
    let_bound: Vec<Value>,
    /// The variables that some `setq` names, free or not.
    assigned: Vec<Value>,
    in_scope: Vec<Value>,
}

impl Usage {
    pub fn of_lambda(vm: &Leaf, lambda: &Lambda) -> Result<Usage> {
        let mut usage = Usage::default();
        usage.forms(vm, lambda.interactive.cdr_safe())?;
        usage.scoped(vm, lambda.parameters.items(), lambda.body)?;
        Ok(usage)
    }

    /// The indices of the entries that a closure keeps of an environment, in the order that it keeps them. An
    /// entry is a name, and whether it is a cell and not a declaration.
    pub fn kept(&self, entries: impl Iterator<Item = (Value, bool)> + Clone) -> Vec<usize> {
        let mut kept = Vec::new();
        for (wanted, cells) in [(&self.free, true), (&self.let_bound, false)] {
            let mut seen = Vec::new();
            for (index, (name, is_cell)) in entries.clone().enumerate() {
                if is_cell == cells && wanted.contains(&name) && !seen.contains(&name) {
                    seen.push(name);
                    kept.push(index);
                }
            }
        }
        kept
    }

    pub fn may_assign(&self, variable: Symbol) -> bool {
        self.assigned.contains(&variable.into())
    }

    fn forms(&mut self, vm: &Leaf, forms: Value) -> Result<()> {
        forms.items().try_for_each(|form| self.form(vm, form))
    }

    fn scoped(&mut self, vm: &Leaf, variables: impl Iterator<Item = Value>, body: Value) -> Result<()> {
        let outer = self.in_scope.len();
        self.in_scope.extend(variables.map(Value::without_position));
        self.forms(vm, body)?;
        self.in_scope.truncate(outer);
        Ok(())
    }

    fn function(&mut self, vm: &Leaf, function: Value) -> Result<()> {
        if function.car_safe().without_position() != sym::LAMBDA {
            return Ok(());
        }
        self.scoped(vm, function.cdr_safe().car_safe().items(), function.cdr_safe().cdr_safe())
    }

    fn form(&mut self, vm: &Leaf, form: Value) -> Result<()> {
        let form = form.without_position();
        if form.is_symbol() && !self.in_scope.contains(&form) && !self.free.contains(&form) {
            self.free.push(form);
        }
        let Some(list) = form.as_cons() else { return Ok(()) };
        if vm.native_stack_is_full() {
            return Err(vm.too_deep());
        }
        let (first, rest) = (list.cdr().car_safe(), list.cdr().cdr_safe());
        match list.car().without_position().as_symbol() {
            Some(sym::QUOTE) => Ok(()),
            Some(sym::FUNCTION) => self.function(vm, first),
            Some(head @ (sym::LET | sym::LET_STAR)) => self.let_form(vm, first, rest, head == sym::LET_STAR),
            Some(sym::SETQ) => {
                self.assigned.extend(list.cdr().items().step_by(2).map(Value::without_position));
                self.forms(vm, list.cdr())
            }
            Some(sym::COND) => list.cdr().items().try_for_each(|clause| self.forms(vm, clause)),
            Some(sym::DEFVAR | sym::DEFCONST) => self.forms(vm, rest),
            Some(sym::CONDITION_CASE) => {
                self.form(vm, rest.car_safe())?;
                let mut handlers = rest.cdr_safe().items();
                handlers.try_for_each(|handler| self.scoped(vm, [first].into_iter(), handler.cdr_safe()))
            }
            _ => {
                self.function(vm, list.car())?;
                self.forms(vm, list.cdr())
            }
        }
    }

    fn let_form(&mut self, vm: &Leaf, bindings: Value, body: Value, sequential: bool) -> Result<()> {
        let outer = self.in_scope.len();
        let mut pending = Vec::new();
        for binding in bindings.items() {
            self.forms(vm, binding.cdr_safe())?;
            let variable = if binding.is_cons() { binding.car_safe() } else { binding }.without_position();
            self.let_bound.push(variable);
            if !variable.as_symbol().is_some_and(|symbol| symbol.is_special(vm)) {
                if sequential { &mut self.in_scope } else { &mut pending }.push(variable);
            }
        }
        self.scoped(vm, pending.into_iter(), body)?;
        self.in_scope.truncate(outer);
        Ok(())
    }
}
