//! Calling a function from Rust.

use crate::{Kind, MaxArgs, NIL, Result, Signal, Symbol, Value, ValueVec, Vm, sym};

impl Symbol {
    /// This symbol, and those that its function cell leads through.
    pub(crate) fn function_aliases(self, vm: &Vm) -> impl Iterator<Item = Symbol> {
        std::iter::successors(Some(self), |name| name.function(vm).non_nil()?.as_symbol())
    }
}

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
        if self.direct_call.is_some() {
            return Err(Signal(()));
        }
        self.in_call_frame(function, args, |vm| {
            vm.poll()?;
            let definition = vm.indirect_function(function);
            if let Some(subr) = definition.as_subr().filter(|subr| subr.primitive().accepts(args.len())) {
                return (subr.primitive().function)(vm, args);
            }
            vm.run_if_ready(definition, args)
                .unwrap_or_else(|| vm.call_definition(function, definition, args))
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
            Kind::Subr(subr) if subr.primitive().max_args != MaxArgs::Unevaluated => {
                Err(self.wrong_argument_count(definition, args.len()))
            }
            Kind::Subr(_) => Err(self.invalid_function(definition)),
            Kind::Closure(closure) if closure.is_interpreted() => {
                self.call_interpreted(function, closure, args)
            }
            Kind::Closure(closure) => self.call_byte_code(function, closure, args),
            Kind::Cons(list) if self.eq(list.car(), sym::LAMBDA.into()) => {
                self.call_lambda_list(definition, args)
            }
            Kind::Cons(_) if definition.is_autoload() => {
                let loaded = self.autoload(definition, function, NIL)?;
                self.call_definition(function, loaded, args)
            }
            _ => Err(self.not_a_function(function, definition)),
        }
    }

    /// Calls `function` with the elements of a proper list.
    pub fn apply_to_list(&mut self, function: impl Into<Value>, args: Value) -> Result<Value> {
        let args = ValueVec::of_list(self, args)?;
        self.funcall(function, &args)
    }

    #[cold]
    pub fn wrong_argument_count(&mut self, function: Value, count: usize) -> Signal {
        self.signal_named("wrong-number-of-arguments", &[function, Value::fixnum(count as i64)])
    }

    #[cold]
    pub fn invalid_function(&mut self, function: Value) -> Signal {
        self.signal_named("invalid-function", &[function])
    }

    /// The error for calling `function`, whose `definition` cannot be called.
    #[cold]
    pub fn not_a_function(&mut self, function: Value, definition: Value) -> Signal {
        self.signal_named(if definition.is_nil() { "void-function" } else { "invalid-function" }, &[function])
    }
}
