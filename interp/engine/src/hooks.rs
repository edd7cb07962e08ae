//! Running hooks.

use crate::prelude::*;

impl Vm {
    /// Gives each function of a hook to `call`, until that returns a value.
    pub fn run_hook_until(
        &mut self,
        hook: Symbol,
        call: impl FnMut(&mut Vm, Value) -> Result<Option<Value>>,
    ) -> Result<Option<Value>> {
        self.run_functions_until(hook, hook.value_or_nil(self), call)
    }

    /// The same for `functions`, which were the hook's value.
    pub fn run_functions_until(
        &mut self,
        hook: Symbol,
        functions: Value,
        mut call: impl FnMut(&mut Vm, Value) -> Result<Option<Value>>,
    ) -> Result<Option<Value>> {
        if !functions.is_list() || self.is_function(functions) {
            return call(self, functions);
        }
        for entry in functions.items() {
            let entry = self.bare(entry);
            // A `t` stands for the functions of the default value.
            let group = if entry == T { hook.default_value(self) } else { entry };
            let is_single = entry != T || !group.is_list() || group.car_safe() == sym::LAMBDA;
            let mut members =
                is_single.then_some(group).into_iter().chain(group.items().filter(|_| !is_single));
            if let Some(result) = members
                .find_map(|function| (self.bare(function) != T).then(|| call(self, function).transpose())?)
            {
                return result.map(Some);
            }
        }
        Ok(None)
    }

    /// Lisp's `run-hook-with-args`.
    pub fn run_hook_with(&mut self, hook: Symbol, args: &[Value]) -> Result<()> {
        self.run_hook_until(hook, |vm, function| vm.funcall(function, args).map(|_| None)).map(drop)
    }

    /// Lisp's `run-hook-with-args-until-failure`.
    pub fn run_hook_until_failure(&mut self, hook: Symbol, args: &[Value]) -> Result<bool> {
        let failure = self
            .run_hook_until(hook, |vm, function| Ok(vm.funcall(function, args)?.is_nil().then_some(NIL)))?;
        Ok(failure.is_none())
    }

    pub fn run_hook(&mut self, name: &str) -> Result<()> {
        self.run_hook_with(self.intern(name), &[])
    }

    /// Runs a hook where nothing could handle an error. A function that fails is reported, and taken off the hook.
    pub fn run_hook_safely(&mut self, hook: Symbol) -> Result<()> {
        self.with_bindings(|vm| {
            bind!(vm, "inhibit-quit", T)?;
            vm.run_hook_until(hook, |vm, function| {
                let Err(error) = vm.handling(T, |vm| vm.funcall(function, &[]))? else { return Ok(None) };
                message(vm, vm.string("Error in %s (%S): %S"), hook, function, error)?;
                let (local, global) = (hook.value_or_nil(vm), hook.default_value(vm));
                if local.contains(function) {
                    let others = vm.remq(function, local);
                    hook.set(vm, others)?;
                } else if global.contains(function) {
                    hook.set_default(vm, vm.remq(function, global))?;
                }
                Ok(None)
            })
        })
        .map(drop)
    }
}

upcalls! {
    fn message(format: LispString, hook: Symbol, function: Value, error: Value) -> Value = "message";
}
