//! The special forms. `eval` has checked that each one's list is proper, and long enough.

use super::find_cell;
use crate::prelude::*;

fn only_argument(vm: &mut Vm, name: Symbol, forms: Value) -> Result<Value> {
    match forms.cdr_safe() {
        NIL => Ok(forms.car_safe()),
        _ => Err(vm.wrong_argument_count(name.into(), forms.items().count())),
    }
}

#[primitive("quote", special(1))]
fn quote(vm: &mut Vm, forms: Value) -> Result<Value> {
    only_argument(vm, sym::QUOTE, forms)
}

#[primitive("function", special(1))]
fn function(vm: &mut Vm, forms: Value) -> Result<Value> {
    let argument = only_argument(vm, sym::FUNCTION, forms)?;
    vm.function_value(argument)
}

#[primitive("interactive", special(0))]
fn interactive(_forms: Value) {}

#[primitive("progn", special(0))]
fn progn(vm: &mut Vm, forms: Value) -> Result<Value> {
    vm.progn(forms)
}

#[primitive("prog1", special(1))]
fn prog1(vm: &mut Vm, forms: Value) -> Result<Value> {
    let value = vm.eval(forms.car_safe())?;
    vm.progn(forms.cdr_safe()).map(|_| value)
}

#[primitive("if", special(2))]
fn if_form(vm: &mut Vm, forms: Value) -> Result<Value> {
    match vm.eval_test(forms)? {
        NIL => vm.progn(forms.cdr_safe().cdr_safe()),
        _ => forms.cdr_safe().as_cons().map_or(Ok(NIL), |then| vm.eval_step(then)),
    }
}

#[primitive("cond", special(0))]
fn cond(vm: &mut Vm, clauses: Value) -> Result<Value> {
    for clause in clauses.items() {
        vm.car(clause)?;
        if let Some(value) = vm.eval_test(clause)?.non_nil() {
            return if clause.cdr_safe().is_nil() { Ok(value) } else { vm.progn(clause.cdr_safe()) };
        }
    }
    Ok(NIL)
}

#[inline(always)]
fn operand(vm: &mut Vm, tail: Cons) -> Result<Value> {
    vm.eval_step(tail).inspect(|&value| vm.count_test(tail.into(), value))
}

#[primitive("and", special(0))]
fn and(vm: &mut Vm, forms: Value) -> Result<Value> {
    forms.tails().try_fold(T, |value, tail| if value.is_nil() { Ok(NIL) } else { operand(vm, tail) })
}

#[primitive("or", special(0))]
fn or(vm: &mut Vm, forms: Value) -> Result<Value> {
    forms.tails().try_fold(NIL, |value, tail| if value.is_nil() { operand(vm, tail) } else { Ok(value) })
}

/// A loop is compiled after this many iterations. Those of the loops inside it count too.
const WARM_ITERATIONS: u64 = 16;

#[primitive("while", special(1))]
fn while_form(vm: &mut Vm, forms: Value) -> Result<()> {
    let mut cold_since = vm.thread.evaluator.iterations;
    while vm.eval_test(forms)?.is_non_nil() {
        vm.progn(forms.cdr_safe())?;
        vm.thread.evaluator.iterations += 1;
        if vm.thread.evaluator.iterations - cold_since >= WARM_ITERATIONS {
            vm.poll()?;
            if vm.finish_loop_compiled(forms)? {
                break;
            }
            cold_since = vm.thread.evaluator.iterations;
        }
    }
    Ok(())
}

#[primitive("setq", special(0))]
fn setq(vm: &mut Vm, forms: Value) -> Result<Value> {
    let mut value = NIL;
    for (index, pair) in forms.tails().enumerate().step_by(2) {
        let Some(form) = pair.cdr().as_cons() else {
            return Err(vm.wrong_argument_count(sym::SETQ.into(), index + 1));
        };
        value = vm.eval(form.car())?;
        let variable: Symbol = vm.check(pair.car())?;
        match find_cell(vm, vm.thread.evaluator.environment, variable) {
            Some(cell) => cell.set_cdr(vm, value),
            None => variable.set(vm, value)?,
        }
    }
    Ok(value)
}

fn initial_value(vm: &mut Vm, binding: Value) -> Result<Value> {
    if vm.as_symbol(binding).is_some() {
        return Ok(NIL);
    }
    let rest = vm.cdr(binding)?;
    if vm.cdr(rest)?.is_non_nil() {
        return Err(vm.error_about_culprit("`let' bindings can have only one value-form", binding));
    }
    vm.eval(rest.car_safe())
}

fn bind_variable(vm: &mut Vm, binding: Value, value: Value) -> Result<()> {
    let variable: Symbol = vm.check(if binding.is_cons() { binding.car_safe() } else { binding })?;
    let environment = vm.thread.evaluator.environment;
    if environment.is_nil() || variable.is_special(vm) || environment.items().any(|entry| entry == variable) {
        return vm.bind(variable, value);
    }
    vm.bind_lexically(variable, value);
    Ok(())
}

#[primitive("let", special(1))]
fn let_form(vm: &mut Vm, forms: Value) -> Result<Value> {
    let bindings = forms.car_safe();
    vm.list_length(bindings)?;
    let mut values = ValueVec::default();
    for binding in bindings.items() {
        let value = initial_value(vm, binding)?;
        values.push(vm, value);
    }
    vm.in_scope(|vm| {
        bindings
            .items()
            .zip(values.iter())
            .try_for_each(|(binding, &value)| bind_variable(vm, binding, value))?;
        vm.progn(forms.cdr_safe())
    })
}

#[primitive("let*", special(1))]
fn let_star(vm: &mut Vm, forms: Value) -> Result<Value> {
    vm.in_scope(|vm| {
        let mut bindings = forms.car_safe().tails();
        for tail in bindings.by_ref() {
            let value = initial_value(vm, tail.car())?;
            bind_variable(vm, tail.car(), value)?;
        }
        bindings.check_end(vm)?;
        vm.progn(forms.cdr_safe())
    })
}

/// The variable, value form and documentation of a `defvar` or `defconst`.
fn definition_parts(vm: &mut Vm, forms: Value) -> Result<(Symbol, Option<Value>, Value)> {
    let mut parts = forms.items().skip(1);
    let parsed = (vm.check(forms.car_safe())?, parts.next(), parts.next().unwrap_or(NIL));
    if parts.next().is_some() { Err(vm.error("Too many arguments")) } else { Ok(parsed) }
}

#[primitive("internal--define-uninitialized-variable")]
fn declare_variable(vm: &mut Vm, variable: Symbol, documentation: Option<Value>) -> Result<()> {
    if !variable.is_special(vm) && vm.has_outer_cell(variable) {
        return Err(vm.error_about("Defining as dynamic an already lexical var", &[variable.into()]));
    }
    variable.set_special(vm, true);
    vm.note_definition(variable.into());
    if let Some(documentation) = documentation {
        let property = sym!(vm, "variable-documentation");
        variable.put(vm, property, documentation);
    }
    Ok(())
}

fn define_variable(
    vm: &mut Vm,
    variable: Symbol,
    documentation: Value,
    value: impl FnOnce(&mut Vm) -> Result<Value>,
) -> Result<Symbol> {
    declare_variable(vm, variable, documentation.non_nil())?;
    if variable.default_value(vm) == UNBOUND {
        let value = value(vm)?;
        variable.set_default(vm, value)?;
    } else if vm.value_outside_bindings(variable) == Some(UNBOUND) {
        let value = value(vm)?;
        vm.set_toplevel_value(variable, value)?;
    }
    Ok(variable)
}

#[primitive("defvar", special(1))]
fn defvar(vm: &mut Vm, forms: Value) -> Result<Symbol> {
    let (variable, form, documentation) = definition_parts(vm, forms)?;
    if let Some(form) = form {
        return define_variable(vm, variable, documentation, |vm| vm.eval(form));
    }
    let environment = vm.thread.evaluator.environment;
    if environment.is_non_nil() && !variable.is_special(vm) && environment.car_safe() != variable {
        vm.thread.evaluator.environment = vm.cons(variable, environment);
    }
    Ok(variable)
}

#[primitive("defvar-1")]
fn defvar_1(vm: &mut Vm, variable: Symbol, value: Value, documentation: Option<Value>) -> Result<Symbol> {
    define_variable(vm, variable, documentation.unwrap_or(NIL), |_| Ok(value))
}

#[primitive("defconst", special(2))]
fn defconst(vm: &mut Vm, forms: Value) -> Result<Symbol> {
    let (variable, form, documentation) = definition_parts(vm, forms)?;
    let value = vm.eval(form.unwrap_or(NIL))?;
    defconst_1(vm, variable, value, documentation.non_nil())
}

#[primitive("defconst-1")]
fn defconst_1(vm: &mut Vm, variable: Symbol, value: Value, documentation: Option<Value>) -> Result<Symbol> {
    declare_variable(vm, variable, documentation)?;
    variable.set_default(vm, value)?;
    let property = sym!(vm, "risky-local-variable");
    variable.put(vm, property, T);
    Ok(variable)
}

#[primitive("catch", special(1))]
fn catch(vm: &mut Vm, forms: Value) -> Result<Value> {
    let tag = vm.eval(forms.car_safe())?;
    vm.catching(tag, |vm| vm.progn(forms.cdr_safe()))
}

#[primitive("unwind-protect", special(1))]
fn unwind_protect(vm: &mut Vm, forms: Value) -> Result<Value> {
    vm.protecting(|vm| vm.eval(forms.car_safe()), |vm| vm.progn(forms.cdr_safe()).map(drop))
}

upcalls! {
    fn format(template: LispString, argument: Value) -> Value = "format";
}

#[primitive("condition-case", special(2))]
fn condition_case(vm: &mut Vm, forms: Value) -> Result<Value> {
    let variable: Symbol = vm.check(forms.car_safe())?;
    let (body, handlers) = (forms.cdr_safe().car_safe(), forms.cdr_safe().cdr_safe());
    let (mut conditions, mut on_success) = (ListBuilder::default(), None);
    for handler in handlers.items() {
        let handled = vm.bare(handler.car_safe());
        if !handler.is_list() || !handled.is_symbol() && !handled.is_cons() {
            let template = vm.string("Invalid condition handler: %s");
            let message = format(vm, template, handler)?;
            return Err(vm.signal_with(sym::ERROR, &[message]));
        }
        if handled == sym::SUCCESS {
            on_success = Some(handler);
        } else if handled.is_list() {
            handled.items().for_each(|condition| conditions.push(vm, condition));
        } else {
            conditions.push(vm, handled);
        }
    }
    let (value, handler) = match vm.handling(conditions.finish(), |vm| vm.eval(body))? {
        Ok(value) => (value, on_success),
        Err(error) => (error, handlers.items().find(|handler| vm.handler_applies(handler.car_safe(), error))),
    };
    let Some(handler) = handler else { return Ok(value) };
    vm.in_scope(|vm| {
        if NIL != variable {
            vm.bind_parameter(variable, value)?;
        }
        vm.progn(handler.cdr_safe())
    })
}
