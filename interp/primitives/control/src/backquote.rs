//! The backquote macro of the embedded core. It is native because every other macro is written with it.

use lisp_vm::*;

#[derive(Clone, Copy)]
enum Template {
    Constant(Value),
    Computed(Value),
    Spliced(Value),
}
use Template::{Computed, Constant, Spliced};

impl Template {
    fn form(self, vm: &Leaf) -> Value {
        match self {
            Constant(value)
                if value.is_cons()
                    || value
                        .as_symbol()
                        .is_some_and(|name| name.bound_value(vm) != Some(value) || !name.is_constant(vm)) =>
            {
                vm.list(&[sym::QUOTE.into(), value])
            }
            Constant(form) | Computed(form) | Spliced(form) => form,
        }
    }
}

/// The symbol of a (` X), (, X) or (,@ X).
fn marker(object: Value) -> Option<Symbol> {
    let head = object.car_safe().without_position().as_symbol();
    head.filter(|&head| {
        matches!(head, sym::BACKQUOTE | sym::COMMA | sym::COMMA_AT) && object.cdr_safe().is_cons()
    })
}

/// `level` counts the inner backquotes that are open.
fn expand(vm: &Leaf, template: Value, level: usize) -> Result<Template> {
    if vm.native_stack_is_full() {
        return Err(vm.error("Backquoted structure is too deep"));
    }
    if let Some(vector) = template.as_vector() {
        let items = vm.list(vector.as_slice(vm));
        let Computed(form) = expand_list(vm, items, level)? else { return Ok(Constant(template)) };
        let (list, vector, vconcat) = (sym!(vm, "list"), sym!(vm, "vector"), sym!(vm, "vconcat"));
        let is_list = form.car_safe() == list;
        return Ok(Computed(if is_list {
            vm.cons(vector, form.cdr_safe())
        } else {
            vm.list(&[vconcat.into(), form])
        }));
    }
    match marker(template) {
        None => expand_list(vm, template, level),
        Some(sym::BACKQUOTE) => expand_list(vm, template, level + 1),
        Some(_) if level > 0 => expand_list(vm, template, level - 1),
        Some(head) if template.cdr_safe().cdr_safe().is_non_nil() => {
            let name = head.name(vm).to_text();
            Err(vm.error(format!("Multiple args to {name} are not supported")))
        }
        Some(sym::COMMA) => Ok(Computed(template.cdr_safe().car_safe())),
        Some(_) => Ok(Spliced(template.cdr_safe().car_safe())),
    }
}

fn expand_list(vm: &Leaf, list: Value, level: usize) -> Result<Template> {
    if !list.is_cons() {
        return Ok(Constant(list));
    }
    let is_element = |tail: &Cons| list == *tail || marker((*tail).into()).is_none();
    let tails: Vec<_> = list.tails().take_while(is_element).collect();
    let end = tails.last().map_or(NIL, |last| last.cdr());
    if end.is_cons() && marker(end).is_none() {
        return Err(vm.signal_named("circular-list", &[list]));
    }
    let (list_head, cons, append) = (sym!(vm, "list"), sym!(vm, "cons"), sym!(vm, "append"));
    // Only a `list` call that is made here may be given more arguments.
    let (mut rest, mut is_list_call) = (expand(vm, end, level)?, false);
    for tail in tails.into_iter().rev() {
        let item = expand(vm, tail.car(), level)?;
        if let (Constant(_), Constant(_)) = (item, rest) {
            rest = Constant(tail.into());
            continue;
        }
        let (first, others) = (item.form(vm), rest.form(vm));
        let (is_last, splices) = (matches!(rest, Constant(NIL)), matches!(item, Spliced(_)));
        rest = Computed(match splices {
            true if is_last => first,
            true => vm.list(&[append.into(), first, others]),
            false if is_last || is_list_call => {
                let arguments = vm.cons(first, others.cdr_safe());
                vm.cons(list_head, arguments)
            }
            false => vm.list(&[cons.into(), first, others]),
        });
        is_list_call = !splices && (is_last || is_list_call);
    }
    Ok(rest)
}

#[primitive("internal--expand-backquote")]
fn expand_backquote(vm: &Leaf, template: Value) -> Result<Value> {
    expand(vm, template, 0).map(|template| template.form(vm))
}
