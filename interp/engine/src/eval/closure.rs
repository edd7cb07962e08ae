//! Making interpreted closures: what `function` does with a lambda form.

use super::free_variables::Usage;
use crate::prelude::*;

/// A lambda form, taken apart.
#[derive(Clone, Copy)]
pub(crate) struct Lambda {
    pub parameters: Value,
    pub body: Value,
    pub documentation: Value,
    /// FORM, where the body starts with (:documentation FORM).
    pub documentation_form: Option<Value>,
    /// The whole (interactive ...) form, or nil.
    pub interactive: Value,
}

impl Lambda {
    /// Takes apart (PARAMETERS . BODY).
    pub fn parse(vm: &Leaf, definition: Value) -> Result<Lambda> {
        let (parameters, body) = (vm.car(definition)?, vm.cdr(definition)?);
        Ok(Lambda::of(vm, parameters, body))
    }

    pub fn of(vm: &Leaf, parameters: Value, mut body: Value) -> Lambda {
        let (mut documentation, mut documentation_form, mut interactive) = (NIL, None, NIL);
        let first = body.car_safe();
        if first.is_string() && body.cdr_safe().is_non_nil() {
            (documentation, body) = (first, body.cdr_safe());
        } else if first.car_safe().without_position() == sym!(vm, ":documentation") {
            (documentation_form, body) = (Some(first.cdr_safe().car_safe()), body.cdr_safe());
        }
        if body.car_safe().car_safe().without_position() == sym!(vm, "interactive") {
            (interactive, body) = (body.car_safe(), body.cdr_safe());
        }
        if body.is_nil() {
            body = vm.cons(NIL, NIL);
        }
        Lambda { parameters, body, documentation, documentation_form, interactive }
    }

    /// Removes the marker by which a body asks for its whole environment, and says whether there was one.
    pub fn take_untrimmed_marker(&mut self, vm: &Leaf) -> bool {
        let marked =
            self.body.car_safe() == sym!(vm, ":closure-dont-trim-context") && self.body.cdr_safe().is_cons();
        if marked {
            self.body = self.body.cdr_safe();
        }
        marked
    }

    /// Expands the macros in the body, and finds the variables that it uses.
    pub fn expand(&mut self, vm: &mut Vm, environment: Value, macros: Value) -> Result<Usage> {
        self.body = vm.in_dialect_of(environment, |vm| vm.macroexpand_body(self.body, macros))?;
        Usage::of_lambda(vm, self)
    }

    pub fn close_over(&self, vm: &Leaf, environment: Value) -> Result<Closure> {
        vm.interpreted_closure(self.parameters, self.body, environment, self.documentation, self.interactive)
    }
}

impl Leaf {
    /// The cells that a function uses, and then the declarations that it needs.
    fn trim_environment(&mut self, environment: Value, usage: &Usage) -> Value {
        let entries: Vec<Value> = environment.items().collect();
        let kept = usage.kept(entries.iter().map(|entry| match entry.as_cons() {
            Some(cell) => (cell.car(), true),
            None => (*entry, false),
        }));
        if kept.is_empty() {
            return self.cons(T, NIL);
        }
        let mut trimmed = ListBuilder::default();
        for index in kept {
            self.thread.evaluator.share(entries[index]);
            trimmed.push(self, entries[index]);
        }
        trimmed.finish()
    }

    /// The byte-code function with these slots, if they are of the right types.
    pub fn byte_code_function(&mut self, slots: &[Value]) -> Option<Value> {
        let &[parameters, code, constants, depth, ..] = slots else { return None };
        (parameters.is_fixnum() || parameters.is_list()).then_some(())?;
        let (code, _, _) = (code.as_string()?, constants.as_vector()?, depth.as_natural()?);
        let closure = self.closure(slots);
        if code.is_multibyte() {
            // Old compilers wrote the code as multibyte text.
            let bytes: Vec<u8> = code.chars(self).map(|char| char as u8).collect();
            let code = self.string_of_bytes(&bytes, false);
            closure.slots().set(self, Closure::BODY, code);
        }
        self.note_byte_code(closure);
        Some(closure.into())
    }

    /// Lisp's `make-interpreted-closure`.
    pub fn interpreted_closure(
        &self,
        parameters: Value,
        body: Value,
        environment: Value,
        documentation: Value,
        interactive: Value,
    ) -> Result<Closure> {
        self.check::<Cons>(body)?;
        self.car(parameters)?;
        let specification = self.cdr(interactive)?;
        let (argument, modes) = (self.car(specification)?, self.cdr(specification)?);
        let specification = if modes.is_nil() { argument } else { self.vector(&[argument, modes]).into() };
        let slots = [parameters, body, environment, NIL, documentation, specification];
        let last = match (interactive.is_nil(), documentation.is_nil()) {
            (false, _) => Closure::INTERACTIVE,
            (true, false) => Closure::DOCUMENTATION,
            (true, true) => Closure::ENVIRONMENT,
        };
        Ok(self.closure(&slots[..=last]))
    }
}

impl Vm {
    /// The value of (function ARGUMENT).
    pub(super) fn function_value(&mut self, argument: Value) -> Result<Value> {
        if !self.eq(argument.car_safe(), sym::LAMBDA.into()) {
            return Ok(argument);
        }
        self.close_lambda(argument).inspect(|&function| self.note_function(argument, function))
    }

    fn close_lambda(&mut self, argument: Value) -> Result<Value> {
        let mut lambda = Lambda::parse(self, argument.cdr_safe())?;
        if let Some(form) = lambda.documentation_form {
            lambda.documentation = self.eval(form)?;
        }
        let mut environment = self.thread.evaluator.environment;
        let hook = sym!(self, "internal-make-interpreted-closure-function").value_or_nil(self);
        if environment.is_non_nil() && hook.is_non_nil() {
            self.thread.evaluator.share_all();
            let Lambda { parameters, body, documentation, interactive, .. } = lambda;
            return self.funcall(hook, &[parameters, body, environment, documentation, interactive]);
        }
        if environment.is_non_nil() && lambda.take_untrimmed_marker(self) {
            self.thread.evaluator.share_all();
        } else if environment.items().any(Value::is_cons) {
            let macros = sym!(self, "macroexpand-all-environment").value_or_nil(self);
            let usage = lambda.expand(self, environment, macros)?;
            environment = self.trim_environment(environment, &usage);
        }
        lambda.close_over(self, environment).map(Value::from)
    }
}
