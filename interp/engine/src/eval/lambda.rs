//! Calling an interpreted closure or a `(lambda ...)` list.

use crate::prelude::*;

impl Vm {
    /// Calls an interpreted closure, in a frame that the caller has pushed.
    pub(crate) fn call_interpreted(
        &mut self,
        name: Value,
        closure: Closure,
        args: &[Value],
    ) -> Result<Value> {
        if let Some(routine) =
            closure.routine().map_or_else(|| self.warm_up(name, closure), |routine| Ok(Some(routine)))?
        {
            return self.run_routine(routine, closure, args);
        }
        self.walk_closure(closure, args)
    }

    pub(crate) fn walk_closure(&mut self, closure: Closure, args: &[Value]) -> Result<Value> {
        let [parameters, body, environment] =
            [Closure::ARGUMENTS, Closure::BODY, Closure::ENVIRONMENT].map(|slot| closure.slots().get(slot));
        self.walk_function(closure.into(), parameters, body, environment, args)
    }

    pub(crate) fn call_lambda_list(&mut self, function: Value, args: &[Value]) -> Result<Value> {
        match function.cdr_safe().as_cons() {
            Some(rest) => self.walk_function(function, rest.car(), rest.cdr(), NIL, args),
            None => Err(self.invalid_function(function)),
        }
    }

    fn walk_function(
        &mut self,
        function: Value,
        parameters: Value,
        body: Value,
        environment: Value,
        args: &[Value],
    ) -> Result<Value> {
        self.in_environment(environment, |vm| {
            vm.with_bindings(|vm| {
                vm.bind_parameters(function, parameters, args)?;
                vm.count_call(body);
                vm.progn(body)
            })
        })
    }

    /// Binds the variables of a lambda list, lexically unless the current environment is nil.
    pub(crate) fn bind_parameters(
        &mut self,
        function: Value,
        parameters: Value,
        args: &[Value],
    ) -> Result<()> {
        let (mut optional, mut rest, mut awaits_rest_variable) = (false, false, false);
        let (mut remaining, mut tails) = (args, parameters.tails());
        for tail in tails.by_ref() {
            match self.as_symbol(tail.car()) {
                Some(sym::AND_REST) if !rest => (rest, awaits_rest_variable) = (true, true),
                Some(sym::AND_OPTIONAL) if !rest && !optional => optional = true,
                None | Some(sym::AND_REST | sym::AND_OPTIONAL) => return Err(self.invalid_function(function)),
                Some(variable) => {
                    let value = match remaining.first() {
                        _ if rest => self.list(std::mem::take(&mut remaining)),
                        Some(&first) => {
                            remaining = &remaining[1..];
                            first
                        }
                        None if optional => NIL,
                        None => return Err(self.wrong_argument_count(function, args.len())),
                    };
                    self.bind_parameter(variable, value)?;
                    awaits_rest_variable = false;
                }
            }
        }
        if tails.end().is_non_nil() || awaits_rest_variable {
            return Err(self.invalid_function(function));
        }
        if remaining.is_empty() { Ok(()) } else { Err(self.wrong_argument_count(function, args.len())) }
    }
}
