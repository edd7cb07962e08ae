//! Functions that Rust code makes while the machine runs, as a module's are.

use crate::prelude::*;
use std::any::Any;

/// What a foreign function does. It is dropped when the function dies.
pub trait FunctionBody: Any {
    /// Takes a number of arguments that the function accepts.
    fn call(&self, vm: &mut Vm, args: &[Value]) -> Result<Value>;

    /// What is printed between `#<` and `>`.
    fn describe(&self) -> String;
}

pub struct ForeignFunction {
    pub min_args: usize,
    /// `None` if there is no limit.
    pub max_args: Option<usize>,
    pub body: Box<dyn FunctionBody>,
}

impl ForeignFunction {
    /// The fields of its object.
    pub const DOCUMENTATION: usize = 0;
    pub const INTERACTIVE_FORM: usize = 1;

    pub fn into_function(self, heap: &Heap, documentation: Value) -> Value {
        heap.foreign(self, [documentation, NIL]).value()
    }
}

impl Foreign for ForeignFunction {
    fn predicate() -> &'static str {
        "module-function-p"
    }

    fn type_name(&self) -> &'static str {
        "module-function"
    }

    fn describe(&self, _: &Heap, _: Fields) -> String {
        self.body.describe()
    }
}

impl Leaf {
    pub fn as_foreign_function(&self, value: Value) -> Option<ForeignObject<ForeignFunction>> {
        self.as_foreign(value)
    }
}

impl Vm {
    /// Calls `definition`, which `function` stands for, if it is a foreign function.
    #[inline(never)]
    pub(crate) fn call_foreign(
        &mut self,
        function: Value,
        definition: Value,
        args: &[Value],
    ) -> Result<Value> {
        let Some(callee) = self.as_foreign_function(definition) else {
            return Err(self.not_a_function(function, definition));
        };
        if args.len() < callee.min_args || callee.max_args.is_some_and(|max| args.len() > max) {
            return Err(self.wrong_argument_count(definition, args.len()));
        }
        callee.body.call(self, args)
    }
}
