//! Calling a function from Rust.

use crate::prelude::*;

impl Leaf {
    /// Lisp's `functionp`.
    pub fn is_function(&self, object: Value) -> bool {
        let definition = self.indirect_function(object);
        match definition.kind() {
            Kind::Subr(subr) => subr.primitive().max_args != MaxArgs::Unevaluated,
            Kind::Closure(_) => true,
            Kind::Object(_) => self.as_foreign_function(definition).is_some(),
            _ if definition.is_autoload() => definition != object && definition.autoload_type().is_nil(),
            _ => self.eq(definition.car_safe(), sym::LAMBDA.into()),
        }
    }
    #[cold]
    pub fn wrong_argument_count(&self, function: Value, count: usize) -> Signal {
        self.signal_named("wrong-number-of-arguments", &[function, Value::fixnum(count as i64)])
    }

    #[cold]
    pub fn invalid_function(&self, function: Value) -> Signal {
        self.signal_named("invalid-function", &[function])
    }

    /// The error for calling `function`, whose `definition` cannot be called.
    #[cold]
    pub fn not_a_function(&self, function: Value, definition: Value) -> Signal {
        self.signal_named(if definition.is_nil() { "void-function" } else { "invalid-function" }, &[function])
    }
}

impl Vm {
    /// Lisp's `funcall`. This is a safepoint.
    pub fn funcall(&mut self, function: impl Into<Value>, args: &[Value]) -> Result<Value> {
        let function = function.into();

        self.in_call_frame(function, args, |vm| {
            if vm.safepoint_finds_interrupt() {
                let mut call =
                    |vm: &mut Vm| vm.call_definition(function, vm.indirect_function(function), args);
                return vm.begin_frame_interrupted(sym::LAMBDA.into(), &mut call);
            }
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
            _ => self.call_foreign(function, definition, args),
        }
    }

    /// What a form with this head calls, as the evaluator finds it before it evaluates the arguments.
    pub(crate) fn loaded_definition(&mut self, head: Value) -> Result<Value> {
        match self.autoload(self.indirect_function(head), head, NIL)? {
            NIL => Err(self.not_a_function(head, NIL)),
            definition => Ok(definition),
        }
    }

    #[doc(hidden)]
    pub fn call_up(&mut self, name: &str, primitive: Option<Subr>, args: &[Value]) -> Result<Value> {
        match primitive.map(Subr::primitive) {
            Some(primitive) if primitive.accepts(args.len()) => (primitive.function)(self, args),
            _ => Err(self.not_a_function(self.intern(name).into(), NIL)),
        }
    }

    /// Calls `function` with the elements of a proper list.
    pub fn apply_to_list(&mut self, function: impl Into<Value>, args: Value) -> Result<Value> {
        let args = ValueVec::of_list(self, args)?;
        self.funcall(function, &args)
    }
}
