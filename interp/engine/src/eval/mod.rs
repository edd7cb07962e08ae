//! The tree-walking evaluator.
//!
//! The lexical environment is nil under dynamic binding. Otherwise it is a list of (SYMBOL . VALUE) cells and
//! of bare symbols, which are declared special there; the empty one is `(t)`.

mod autoload;
pub(crate) mod closure;
pub(crate) mod free_variables;
mod lambda;
mod macroexpand;
mod positions;
mod special_forms;

use crate::prelude::*;
pub(crate) use positions::SourcePositions;

pub(crate) struct Evaluator {
    pub environment: Value,
    /// The cells that running `let`s and calls made. One that a closure captures is replaced by nil.
    private_cells: Vec<Value>,
    /// Where the innermost call's cells start in `private_cells`.
    activation: usize,
    /// How many iterations of any loop have been walked.
    iterations: u64,
}

impl Default for Evaluator {
    fn default() -> Evaluator {
        Evaluator { environment: NIL, private_cells: Vec::new(), activation: 0, iterations: 0 }
    }
}

impl Evaluator {
    /// Notes that something besides the running code can reach `cell`.
    pub fn share(&mut self, cell: Value) {
        if let Some(private) = self.private_cells[self.activation..].iter_mut().rfind(|other| **other == cell)
        {
            *private = NIL;
        }
    }

    pub fn is_private(&self, cell: Value) -> bool {
        self.private_cells[self.activation..].contains(&cell)
    }

    /// `share`, for the cells of every frame.
    pub fn share_every_cell(&mut self) {
        self.private_cells.fill(NIL);
    }

    fn share_all(&mut self) {
        self.private_cells[self.activation..].fill(NIL);
    }
}

/// The cell of `symbol` in a lexical environment.
#[inline]
pub(crate) fn find_cell(heap: &Heap, environment: Value, symbol: Symbol) -> Option<Cons> {
    environment.items().filter_map(Value::as_cons).find(|cell| heap.eq(cell.car(), symbol.into()))
}

/// What is left to do for a form once its arguments are evaluated.
enum Begun {
    Done(Value),
    Call(Value),
}

impl Leaf {
    pub(crate) fn define_evaluator_variables(&mut self) {
        for name in [
            "lexical-binding",
            "macroexp--dynvars",
            "macroexpand-all-environment",
            "internal-make-interpreted-closure-function",
        ] {
            self.define_variable(name, NIL);
        }
    }

    /// The environment in which evaluation starts, under lexical or dynamic binding.
    pub fn empty_environment(&self, lexical: bool) -> Value {
        if lexical { self.cons(T, NIL) } else { NIL }
    }
}

impl Vm {
    /// Runs `body` with `environment` as the one that `eval` uses.
    #[inline(always)]
    pub fn in_environment<R>(&mut self, environment: Value, body: impl FnOnce(&mut Vm) -> R) -> R {
        let cells = self.thread.evaluator.private_cells.len();
        let outer = std::mem::replace(&mut self.thread.evaluator.environment, environment);
        let activation = std::mem::replace(&mut self.thread.evaluator.activation, cells);
        let result = body(self);
        self.thread.evaluator.private_cells.truncate(cells);
        (self.thread.evaluator.environment, self.thread.evaluator.activation) = (outer, activation);
        result
    }

    /// Runs `body`, and then undoes the bindings that it made. A `(defvar SYMBOL)` in it ends there only if it
    /// made a lexical one.
    #[inline(always)]
    fn in_scope(&mut self, body: impl FnOnce(&mut Vm) -> Result<Value>) -> Result<Value> {
        let (outer, cells) = (self.thread.evaluator.environment, self.thread.evaluator.private_cells.len());
        self.with_bindings(|vm| {
            let result = body(vm);
            if vm.thread.evaluator.private_cells.len() > cells {
                vm.thread.evaluator.private_cells.truncate(cells);
                vm.thread.evaluator.environment = outer;
            }
            result
        })
    }

    #[inline]
    fn bind_lexically(&mut self, symbol: Symbol, value: Value) {
        let cell = self.cons(symbol, value);
        self.thread.evaluator.environment = self.cons(cell, self.thread.evaluator.environment);
        self.thread.evaluator.private_cells.push(cell);
    }

    /// Binds a parameter or an error variable. Only the dialect decides how, even if it is special.
    #[inline]
    fn bind_parameter(&mut self, symbol: Symbol, value: Value) -> Result<()> {
        if self.thread.evaluator.environment.is_nil() {
            return self.bind(symbol, value);
        }
        self.bind_lexically(symbol, value);
        Ok(())
    }

    /// Evaluates `form` in the current environment.
    #[inline]
    pub fn eval(&mut self, form: Value) -> Result<Value> {
        if let Some(form) = form.as_cons() {
            return self.eval_list(form);
        }
        let Some(symbol) = self.as_symbol(form) else { return Ok(form) };
        match find_cell(self, self.thread.evaluator.environment, symbol) {
            Some(cell) => Ok(cell.cdr()),
            None => symbol.value(self),
        }
    }

    /// Evaluates the forms of a list, and returns the last value.
    #[inline]
    pub fn progn(&mut self, mut body: Value) -> Result<Value> {
        let mut value = NIL;
        while let Some(tail) = body.as_cons() {
            body = tail.cdr();
            value = self.eval_step(tail)?;
        }
        Ok(value)
    }

    /// Evaluates the form in `tail`, which is a branch or a part of a body.
    #[inline(always)]
    fn eval_step(&mut self, tail: Cons) -> Result<Value> {
        if let Some(form) = tail.car().as_cons() {
            return self.eval_list(form);
        }
        self.count_atom(tail);
        self.eval(tail.car())
    }

    /// Evaluates the first of `forms`, whose value decides what runs next.
    #[inline(always)]
    fn eval_test(&mut self, forms: Value) -> Result<Value> {
        self.eval(forms.car_safe()).inspect(|&value| self.count_test(forms, value))
    }

    fn eval_list(&mut self, form: Cons) -> Result<Value> {
        self.count_form(form.into());
        if self.safepoint_finds_interrupt() {
            return self.eval_list_interrupted(form);
        }
        self.in_form_frame(form, |vm| vm.evaluate_in_frame(form))
    }

    #[cold]
    #[inline(never)]
    fn eval_list_interrupted(&mut self, form: Cons) -> Result<Value> {
        self.in_form_frame(form, |vm| vm.begin_frame_interrupted(T, &mut |vm| vm.evaluate_in_frame(form)))
    }

    /// Evaluates `form`, whose frame is the top one.
    #[inline(always)]
    fn evaluate_in_frame(&mut self, form: Cons) -> Result<Value> {
        let (head, mut args) = (form.car(), ValueVec::default());
        match self.begin_form(head, form.cdr(), &mut args)? {
            Begun::Done(value) => Ok(value),
            Begun::Call(definition) => {
                self.begin_application(&args)?;
                self.call_definition(head, definition, &args)
            }
        }
    }

    /// Evaluates a special form or a macro call, or else the arguments of a function call.
    #[inline(always)]
    fn begin_form(&mut self, head: Value, forms: Value, args: &mut ValueVec) -> Result<Begun> {
        if !forms.is_list() {
            return Err(self.wrong_type("listp", forms));
        }
        let mut definition = match self.as_symbol(head) {
            Some(_) => self.indirect_function(head),
            None => self.function_value(head)?,
        };
        loop {
            match definition.kind() {
                Kind::Subr(subr) => {
                    let (primitive, count) = (subr.primitive(), self.list_length(forms)?);
                    if primitive.max_args == MaxArgs::Unevaluated && count >= primitive.min_args {
                        return (primitive.function)(self, &[forms]).map(Begun::Done);
                    }
                    if !primitive.accepts(count) {
                        return Err(self.wrong_argument_count(head, count));
                    }
                    break;
                }
                Kind::Closure(_) => {
                    if let Some(native) = NativeFunction::of(definition) {
                        let count = self.list_length(forms)?;
                        if native.refuses(count) {
                            return Err(self.wrong_argument_count(head, count));
                        }
                    }
                    break;
                }
                Kind::Cons(list) if self.eq(list.car(), sym::LAMBDA.into()) => break,
                Kind::Cons(list) if self.eq(list.car(), sym::MACRO.into()) => {
                    let expansion = self.expand_for_eval(list.cdr(), forms)?;
                    return self.eval(expansion).map(Begun::Done);
                }
                Kind::Cons(list) if self.eq(list.car(), sym::AUTOLOAD.into()) && head != definition => {
                    definition = self.autoload(definition, head, NIL)?;
                }
                Kind::Object(_) if self.is_function(definition) => break,
                _ => return Err(self.not_a_function(head, definition)),
            }
        }
        self.list_length(forms)?;
        for form in forms.items() {
            let value = self.eval(form)?;
            args.push(self, value);
        }
        Ok(Begun::Call(definition))
    }

    #[inline(never)]
    fn expand_for_eval(&mut self, expander: Value, forms: Value) -> Result<Value> {
        self.in_current_dialect(|vm| vm.apply_to_list(expander, forms))
            .inspect(|&expansion| self.cover(expansion))
    }

    /// Runs `body`, which expands macros for evaluation in the current environment.
    pub fn in_current_dialect(&mut self, body: impl FnOnce(&mut Vm) -> Result<Value>) -> Result<Value> {
        self.in_dialect_of(self.thread.evaluator.environment, body)
    }

    /// Tells the macros that `body` expands whether binding is lexical, and what is locally special.
    pub(crate) fn in_dialect_of(
        &mut self,
        environment: Value,
        body: impl FnOnce(&mut Vm) -> Result<Value>,
    ) -> Result<Value> {
        let (lexical_binding, specials) = (sym!(self, "lexical-binding"), sym!(self, "macroexp--dynvars"));
        self.with_bindings(|vm| {
            vm.bind(lexical_binding, environment.is_non_nil())?;
            let declared = environment.items().filter(|&entry| entry.is_symbol() && entry != T);
            let all = declared.fold(specials.value_or_nil(vm), |all, symbol| vm.cons(symbol, all));
            vm.bind(specials, all)?;
            body(vm)
        })
    }
}
