//! Running hooks.

use crate::functions::functionp;
use lisp_vm::{NIL, Result, Symbol, T, Value, ValueVec, Vm, primitive};

/// Gives each function of a hook to `call`, until that returns a value.
pub(crate) fn run_until(
    vm: &mut Vm,
    hook: Symbol,
    mut call: impl FnMut(&mut Vm, Value) -> Result<Option<Value>>,
) -> Result<Option<Value>> {
    let functions = hook.value_or_nil(vm);
    if !functions.is_list() || functionp(vm, functions) {
        return call(vm, functions);
    }
    for entry in functions.items() {
        // A `t` stands for the functions of the default value.
        let group = if entry == T { hook.default_value(vm) } else { entry };
        let is_single = entry != T || !group.is_list() || group.car_safe() == lisp_vm::sym::LAMBDA;
        let members = is_single.then_some(group).into_iter().chain(group.items().filter(|_| !is_single));
        if let Some(result) =
            members.filter(|&function| function != T).find_map(|function| call(vm, function).transpose())
        {
            return result.map(Some);
        }
    }
    Ok(None)
}

#[primitive("run-hooks")]
fn run_hooks(vm: &mut Vm, hooks: &[Value]) -> Result<()> {
    hooks.iter().try_for_each(|&hook| vm.check(hook).and_then(|hook| run_hook_with_args(vm, hook, &[])))
}

#[primitive("run-hook-with-args")]
pub fn run_hook_with_args(vm: &mut Vm, hook: Symbol, args: &[Value]) -> Result<()> {
    run_until(vm, hook, |vm, function| vm.funcall(function, args).map(|_| None)).map(drop)
}

#[primitive("run-hook-with-args-until-success")]
fn until_success(vm: &mut Vm, hook: Symbol, args: &[Value]) -> Result<Option<Value>> {
    run_until(vm, hook, |vm, function| vm.funcall(function, args).map(Value::non_nil))
}

#[primitive("run-hook-with-args-until-failure")]
fn until_failure(vm: &mut Vm, hook: Symbol, args: &[Value]) -> Result<Value> {
    let failure =
        run_until(vm, hook, |vm, function| Ok(vm.funcall(function, args)?.is_nil().then_some(NIL)))?;
    Ok(failure.unwrap_or(T))
}

#[primitive("run-hook-wrapped")]
pub fn run_hook_wrapped(vm: &mut Vm, hook: Symbol, wrapper: Value, args: &[Value]) -> Result<Option<Value>> {
    run_until(vm, hook, |vm, function| {
        let mut all = ValueVec::default();
        all.extend(vm, std::iter::once(function).chain(args.iter().copied()));
        vm.funcall(wrapper, &all).map(Value::non_nil)
    })
}
