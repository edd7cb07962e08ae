//! Calling a function from Rust.

use crate::{Kind, MaxArgs, Result, Value, Vm};

impl Vm {
    /// The end of a chain of function cells: nil if one is void. `fset` keeps the chains free of cycles.
    #[inline(always)]
    pub fn indirect_function(&self, mut function: Value) -> Value {
        while let Some(symbol) = self.as_symbol(function).filter(|_| function.is_non_nil()) {
            function = symbol.function(self);
        }
        function
    }

    /// Lisp's `funcall`. This is a safepoint.
    pub fn funcall(&mut self, function: impl Into<Value>, args: &[Value]) -> Result<Value> {
        let function = function.into();
        if self.in_direct_call {
            return Err(crate::Signal(()));
        }
        self.in_call_frame(function, args, |vm| {
            vm.safepoint();
            vm.call_definition(function, vm.indirect_function(function), args)
        })
    }

    /// Calls `definition`, which `function` stands for, in a frame that the caller has pushed.
    pub(crate) fn call_definition(
        &mut self,
        function: Value,
        definition: Value,
        args: &[Value],
    ) -> Result<Value> {
        match definition.kind() {
            Kind::Subr(subr) if subr.primitive().accepts(args.len()) => {
                (subr.primitive().function)(self, args)
            }
            Kind::Subr(subr) if subr.primitive().max_args != MaxArgs::Unevaluated => Err(self
                .signal_named("wrong-number-of-arguments", &[definition, Value::fixnum(args.len() as i64)])),
            Kind::Subr(_) => Err(self.signal_named("invalid-function", &[definition])),
            _ if definition.is_nil() => Err(self.signal_named("void-function", &[function])),
            _ => Err(self.signal_named("invalid-function", &[function])),
        }
    }
}
