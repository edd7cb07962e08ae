//! Running hooks.

use lisp_vm::*;

#[primitive("run-hooks")]
fn run_hooks(vm: &mut Vm, hooks: &[Value]) -> Result<()> {
    hooks.iter().try_for_each(|&hook| vm.check(hook).and_then(|hook| run_hook_with_args(vm, hook, &[])))
}

#[primitive("run-hook-with-args")]
pub fn run_hook_with_args(vm: &mut Vm, hook: Symbol, args: &[Value]) -> Result<()> {
    vm.run_hook_with(hook, args)
}

#[primitive("run-hook-with-args-until-success")]
pub fn until_success(vm: &mut Vm, hook: Symbol, args: &[Value]) -> Result<Option<Value>> {
    vm.run_hook_until(hook, |vm, function| vm.funcall(function, args).map(Value::non_nil))
}

#[primitive("run-hook-with-args-until-failure")]
fn until_failure(vm: &mut Vm, hook: Symbol, args: &[Value]) -> Result<bool> {
    vm.run_hook_until_failure(hook, args)
}

#[primitive("run-hook-wrapped")]
pub fn run_hook_wrapped(vm: &mut Vm, hook: Symbol, wrapper: Value, args: &[Value]) -> Result<Option<Value>> {
    vm.run_hook_until(hook, |vm, function| {
        let mut all = ValueVec::default();
        all.extend(vm, std::iter::once(function).chain(args.iter().copied()));
        vm.funcall(wrapper, &all).map(Value::non_nil)
    })
}
