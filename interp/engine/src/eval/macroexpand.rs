//! Expanding macros ahead of evaluation. A form with nothing to expand is returned itself, not a copy.

use crate::prelude::*;
use std::cell::Cell;

impl Vm {
    /// The function that expands a call of `head`. `macros` is an alist that overrides definitions.
    fn expander(&mut self, head: Value, macros: Value) -> Result<Option<Value>> {
        let mut definition = head;
        while let Some(symbol) = self.as_symbol(definition).filter(|_| definition.is_non_nil()) {
            if let Some(local) = macros.items().find(|local| local.car_safe().without_position() == symbol) {
                return Ok(local.cdr_safe().non_nil());
            }
            definition = symbol.function(self);
        }
        if definition != head {
            definition = self.autoload(definition, head, sym::MACRO.into())?;
        }
        let Some(name) = self.as_symbol(head).filter(|_| definition.car_safe() == sym::MACRO) else {
            return Ok(None);
        };
        self.note_macro_use(name);
        Ok(Some(definition.cdr_safe()))
    }

    /// Lisp's `macroexpand-1`.
    pub fn macroexpand_once(&mut self, form: Value, macros: Value) -> Result<Value> {
        let Some(expander) = self.expander(form.car_safe(), macros)? else { return Ok(form) };
        let expansion = self.apply_to_list(expander, form.cdr_safe())?;
        Ok(self.in_place_of(form, expansion))
    }

    /// Lisp's `macroexpand`.
    pub fn macroexpand(&mut self, mut form: Value, macros: Value) -> Result<Value> {
        loop {
            match self.macroexpand_once(form, macros)? {
                same if same == form => return Ok(form),
                expansion => form = expansion,
            }
        }
    }

    /// Lisp's `macroexpand-all`.
    pub fn macroexpand_all(&mut self, form: Value, macros: Value) -> Result<Value> {
        self.expanding(macros, |vm, expansion| expansion.form(vm, form))
    }

    pub(super) fn macroexpand_body(&mut self, body: Value, macros: Value) -> Result<Value> {
        self.expanding(macros, |vm, expansion| expansion.forms(vm, body, 0))
    }

    /// Whether every macro in these forms is one of the `pure_macros`. No other is expanded to find that out.
    pub(crate) fn has_only_pure_macros(&mut self, body: Value) -> Result<bool> {
        let is_pure = Cell::new(true);
        Expansion { macros: NIL, depth: 0, is_pure: Some(&is_pure) }.forms(self, body, 0)?;
        Ok(is_pure.get())
    }

    fn expanding(
        &mut self,
        macros: Value,
        body: impl FnOnce(&mut Vm, Expansion) -> Result<Value>,
    ) -> Result<Value> {
        let variable = sym!(self, "macroexpand-all-environment");
        self.with_bindings(|vm| {
            vm.bind(variable, macros)?;
            body(vm, Expansion { macros, depth: 0, is_pure: None })
        })
    }
}

#[derive(Clone, Copy)]
struct Expansion<'a> {
    macros: Value,
    depth: i64,
    /// With this, only pure macros are expanded, and any other clears it.
    is_pure: Option<&'a Cell<bool>>,
}

/// `list` with `change` applied to its elements and their indices.
fn map_list(
    vm: &mut Vm,
    list: Value,
    mut change: impl FnMut(&mut Vm, usize, Value) -> Result<Value>,
) -> Result<Value> {
    let (mut copy, mut uncopied) = (ListBuilder::default(), list);
    for (index, tail) in list.tails().enumerate() {
        let changed = change(vm, index, tail.car())?;
        if changed != tail.car() {
            uncopied.tails().take_while(|&other| other != tail).for_each(|same| copy.push(vm, same.car()));
            copy.push(vm, changed);
            uncopied = tail.cdr();
        }
    }
    let mapped = copy.finish_with(vm, uncopied);
    Ok(vm.in_place_of(list, mapped))
}

impl Expansion<'_> {
    /// Expands the elements of a list, but for the first `skip`.
    fn forms(self, vm: &mut Vm, list: Value, skip: usize) -> Result<Value> {
        map_list(vm, list, |vm, index, form| if index < skip { Ok(form) } else { self.form(vm, form) })
    }

    fn function(self, vm: &mut Vm, function: Value) -> Result<Value> {
        if vm.eq(function.car_safe(), sym::LAMBDA.into()) {
            self.forms(vm, function, 2)
        } else {
            Ok(function)
        }
    }

    fn form(mut self, vm: &mut Vm, form: Value) -> Result<Value> {
        if !form.is_cons() {
            return Ok(form);
        }
        self.depth += 1;
        if self.depth > vm.thread.stack.depth_limit() || vm.native_stack_is_full() {
            return Err(vm.signal_named("excessive-lisp-nesting", &[Value::fixnum(self.depth)]));
        }
        if let Some(is_pure) = self.is_pure
            && let Some(name) = vm.as_symbol(form.car_safe()).filter(|&name| vm.names_macro(name))
        {
            let expansion = vm.expand_if_pure(name, form)?;
            is_pure.set(is_pure.get() && expansion.is_some());
            return expansion.map_or(Ok(form), |expansion| self.form(vm, expansion));
        }
        let form = vm.macroexpand(form, self.macros)?;
        let Some(list) = form.as_cons() else { return Ok(form) };
        match vm.as_symbol(list.car()) {
            Some(sym::QUOTE) => Ok(form),
            Some(sym::FUNCTION) => map_list(vm, form, |vm, _, function| self.function(vm, function)),
            Some(sym::COND) => map_list(vm, form, |vm, _, clause| self.forms(vm, clause, 0)),
            Some(sym::DEFVAR | sym::DEFCONST) => self.forms(vm, form, 2),
            Some(sym::LET | sym::LET_STAR) => map_list(vm, form, |vm, index, part| match index {
                1 => map_list(vm, part, |vm, _, binding| self.forms(vm, binding, 1)),
                _ => self.form(vm, part),
            }),
            Some(sym::CONDITION_CASE) => map_list(vm, form, |vm, index, part| match index {
                0 | 1 => Ok(part),
                2 => self.form(vm, part),
                _ => self.forms(vm, part, 1),
            }),
            Some(sym::SETQ) => self.forms(vm, form, 1).map(|form| split_setq(vm, form)),
            Some(head) => self.call(vm, head, form),
            None => map_list(vm, form, |vm, index, part| match index {
                0 => self.function(vm, part),
                _ => self.form(vm, part),
            }),
        }
    }

    fn call(self, vm: &mut Vm, head: Symbol, form: Value) -> Result<Value> {
        if self.is_pure.is_some() {
            return self.forms(vm, form, 1);
        } else if let Some(rewritten) = apply_compiler_macro(vm, head, form)? {
            return self.form(vm, rewritten);
        }
        let expanded = self.forms(vm, form, 1)?;
        if head == sym::FUNCALL
            && let Some(direct) = direct_call(vm, expanded.cdr_safe())
        {
            return Ok(vm.in_place_of(form, direct));
        }
        match (expanded != form).then(|| apply_compiler_macro(vm, head, expanded)).transpose()?.flatten() {
            Some(rewritten) => self.form(vm, rewritten),
            None => Ok(expanded),
        }
    }
}

/// What the compiler macro of `head` makes of `form`, unless it declines or fails.
fn apply_compiler_macro(vm: &mut Vm, head: Symbol, form: Value) -> Result<Option<Value>> {
    let property = sym!(vm, "compiler-macro");
    let handler = head.function_aliases(vm).find_map(|name| name.get(vm, property).non_nil());
    let Some(handler) = handler else { return Ok(None) };
    let args = vm.cons(form, form.cdr_safe());
    let rewritten = vm.handling(sym::ERROR, |vm| vm.apply_to_list(handler, args))?;
    Ok(rewritten.ok().filter(|&rewritten| rewritten != form).map(|rewritten| vm.in_place_of(form, rewritten)))
}

/// (F . ARGUMENTS), for the operands (#'F . ARGUMENTS) of a `funcall`.
fn direct_call(vm: &mut Vm, operands: Value) -> Option<Value> {
    let function = operands.car_safe();
    let name = function.cdr_safe().car_safe().as_symbol().filter(|_| function.car_safe() == sym::FUNCTION)?;
    let definition = vm.indirect_function(name.into());
    let takes_forms = vm.names_macro(name)
        || definition.as_subr().is_some_and(|subr| subr.primitive().max_args == MaxArgs::Unevaluated);
    (!takes_forms).then(|| vm.cons(name, operands.cdr_safe()))
}

/// A `setq` of several variables as a `progn` of one for each.
fn split_setq(vm: &mut Vm, form: Value) -> Value {
    let mut tails = form.cdr_safe().tails();
    let count = tails.by_ref().count();
    if count <= 2 || count % 2 == 1 || tails.end().is_non_nil() {
        return form;
    }
    let mut sequence = ListBuilder::default();
    sequence.push(vm, sym::PROGN);
    for pair in form.cdr_safe().tails().step_by(2) {
        let single = vm.list(&[sym::SETQ.into(), pair.car(), pair.cdr().car_safe()]);
        sequence.push(vm, single);
    }
    vm.in_place_of(form, sequence.finish())
}
