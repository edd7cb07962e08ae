//! From source to a tree. It follows the evaluator step for step, and declines whatever would be an error there.

use super::assumptions::Assumption;
use super::tree::{Access, Expression, Handler, Local, Node, Outer, Outline, Program, ScopeEntry, Variable};
use super::{Binding, Subject};
use crate::eval::closure::Lambda;
use crate::prelude::*;
use lisp_bytecode::lap::{Arity, Saved, SourcePosition};
use lisp_bytecode::source_map::{Site, SiteId};

/// Primitives on plain data, which are called without a look at their function cells.
const OPEN_CODED: &[&str] = &[
    "car",
    "cdr",
    "car-safe",
    "cdr-safe",
    "cons",
    "list",
    "setcar",
    "setcdr",
    "nth",
    "nthcdr",
    "elt",
    "length",
    "memq",
    "member",
    "assq",
    "nreverse",
    "nconc",
    "aref",
    "aset",
    "vector",
    "record",
    "get",
    "concat",
    "substring",
    "string-equal",
    "string-lessp",
    "eq",
    "eql",
    "equal",
    "atom",
    "consp",
    "listp",
    "symbolp",
    "stringp",
    "numberp",
    "integerp",
    "floatp",
    "vectorp",
    "+",
    "-",
    "*",
    "/",
    "%",
    "1+",
    "1-",
    "=",
    "/=",
    "<",
    "<=",
    ">",
    ">=",
    "min",
    "max",
    "mod",
    "abs",
    "float",
    "sqrt",
    "logand",
    "logior",
    "logxor",
    "lognot",
    "ash",
];

/// Deeper source than this is left to the evaluator, which has its own limit.
const DEEPEST: usize = 1000;

pub enum Failure {
    Declined,
    Exit(Signal),
}

impl From<Signal> for Failure {
    fn from(signal: Signal) -> Failure {
        Failure::Exit(signal)
    }
}

type Result<T> = std::result::Result<T, Failure>;

fn require(condition: bool) -> Result<()> {
    if condition { Ok(()) } else { Err(Failure::Declined) }
}

fn symbol(value: Value) -> Result<Symbol> {
    value.as_symbol().ok_or(Failure::Declined)
}

/// The values in the tree are no roots: the collector is paused while source is compiled.
#[derive(Default)]
pub struct Analysis {
    pub assumptions: Vec<Assumption>,
    /// The head and the place of the innermost form that was declined.
    pub refused: Option<(Value, Option<SourcePosition>)>,
    variables: Vec<Variable>,
    /// The environment, innermost last.
    scope: Vec<ScopeEntry>,
    /// How many entries of `scope` come from outside.
    outer_entries: usize,
    pub sites: Vec<Site>,
    site: SiteId,
    depth: usize,
}

impl Analysis {
    pub fn program(&mut self, vm: &mut Vm, subject: &Subject) -> Result<Program> {
        for (index, binding) in subject.environment.iter().enumerate().rev() {
            match *binding {
                Binding::Special(name) => self.scope.push(ScopeEntry::Special(name)),
                Binding::Cell { name, private } => {
                    _ = self.add_variable(name, Some(Outer { index, private }))
                }
            }
        }
        self.outer_entries = self.scope.len();
        let position = if subject.parameters.is_some() {
            vm.source_position(subject.forms)
        } else {
            vm.enclosing_position()
        };
        self.sites.push(Site { form: NIL, parent: 0, position, scope: None });
        let forms = self.elements(vm, subject.forms)?;
        let outline = match subject.parameters {
            Some(parameters) => {
                let (arity, parameters) = self.parameters(vm, parameters)?;
                let body = self.body(vm, &forms, true)?;
                Outline::Function {
                    arity,
                    parameters,
                    body: self.counted(body, vm.call_counter(subject.forms)),
                }
            }
            None => {
                Outline::Loop { test: self.node(vm, forms[0])?, body: self.body(vm, &forms[1..], false)? }
            }
        };
        Ok(Program { variables: std::mem::take(&mut self.variables), outline })
    }

    /// The elements of a proper list. For `statement`, an atom that coverage counts comes as
    /// (UNBOUND COUNTER . ATOM), and a test as (UNBOUND (DECIDED . FAILED) . FORM).
    fn elements(&mut self, vm: &mut Vm, list: Value) -> Result<Vec<Value>> {
        let mut tails = list.tails();
        let elements: Vec<Value> = tails
            .by_ref()
            .map(|tail| {
                let counters = [vm.counter_address(|vm| vm.position_of_atom(tail)), vm.test_counters(tail)];
                let wrap = |form, counter| cons!(vm, UNBOUND, vm.cons(counter, form));
                counters.into_iter().flatten().fold(tail.car(), wrap)
            })
            .collect();
        require(tails.end().is_nil()).map(|()| elements)
    }

    fn at_position(&self, form: Expression) -> Node {
        Node { site: self.site, counter: None, source: None, is_expansion: false, form }
    }

    fn position(&self) -> Option<SourcePosition> {
        self.sites[self.site as usize].position
    }

    /// The expansion of a macro may have a counter and a checkpoint of its own, so it is counted from outside.
    fn counted(&self, node: Node, counter: Option<Value>) -> Node {
        match counter {
            None => node,
            _ if node.source.is_none() && node.counter.is_none() => Node { counter, ..node },
            _ => Node { counter, ..self.at_position(Expression::Sequence(vec![node])) },
        }
    }

    /// Counts each time that `test` gives a value, and each time that this is nil.
    fn counted_test(&self, test: Node, counters: Cons) -> Node {
        let [decided, failed] =
            [counters.car(), counters.cdr()].map(|counter| self.counted(self.constant(NIL), Some(counter)));
        let value = self.at_position(Expression::First(Box::new([test, decided])));
        self.at_position(Expression::Or(vec![value, failed]))
    }

    fn constant(&self, value: impl Into<Value>) -> Node {
        self.at_position(Expression::Constant(value.into()))
    }

    fn is_lexical(&self) -> bool {
        self.outer_entries > 0
    }

    fn add_variable(&mut self, name: Symbol, outer: Option<Outer>) -> Access {
        self.assumptions.push(Assumption::Specialness(name));
        self.scope.push(ScopeEntry::Cell(self.variables.len()));
        self.variables.push(Variable { name, outer, used: false, assigned: false, captured: false });
        Access::Lexical(self.variables.len() - 1)
    }

    fn is_declared_special(&self, name: Symbol) -> bool {
        self.scope.iter().any(|entry| matches!(entry, ScopeEntry::Special(other) if *other == name))
    }

    fn bind_parameter(&mut self, name: Symbol) -> Access {
        if self.is_lexical() { self.add_variable(name, None) } else { Access::Dynamic(name) }
    }

    fn bind_variable(&mut self, vm: &Vm, name: Symbol) -> Access {
        self.assumptions.push(Assumption::Specialness(name));
        if name.is_special(vm) || self.is_declared_special(name) {
            Access::Dynamic(name)
        } else {
            self.bind_parameter(name)
        }
    }

    fn resolve(&mut self, name: Symbol, assigns: bool) -> Access {
        let found = self.scope.iter().rev().find_map(|entry| match *entry {
            ScopeEntry::Cell(local) if self.variables[local].name == name => Some(local),
            _ => None,
        });
        let Some(local) = found else { return Access::Dynamic(name) };
        self.note_use(local, assigns);
        Access::Lexical(local)
    }

    fn note_use(&mut self, local: Local, assigns: bool) {
        self.variables[local].used = true;
        self.variables[local].assigned |= assigns;
    }

    fn parameters(&mut self, vm: &mut Vm, list: Value) -> Result<(Arity, Vec<Access>)> {
        let (mut arity, mut optional, mut accesses) = (Arity::default(), false, Vec::new());
        let names = self.elements(vm, list)?;
        for (index, &name) in names.iter().enumerate() {
            match symbol(name)? {
                sym::AND_REST if index + 2 == names.len() => arity.rest = true,
                sym::AND_OPTIONAL if !optional && !arity.rest => optional = true,
                sym::AND_REST | sym::AND_OPTIONAL => return Err(Failure::Declined),
                name => {
                    accesses.push(self.bind_parameter(name));
                    *(if optional { &mut arity.optional } else { &mut arity.required }) +=
                        u32::from(!arity.rest);
                }
            }
        }
        Ok((arity, accesses))
    }

    fn node(&mut self, vm: &mut Vm, form: Value) -> Result<Node> {
        self.statement(vm, form, false)
    }

    fn nodes(&mut self, vm: &mut Vm, forms: &[Value]) -> Result<Vec<Node>> {
        forms.iter().map(|&form| self.node(vm, form)).collect()
    }

    fn body(&mut self, vm: &mut Vm, forms: &[Value], may_declare: bool) -> Result<Node> {
        let nodes = forms.iter().map(|&form| self.statement(vm, form, may_declare)).collect::<Result<_>>()?;
        Ok(self.at_position(Expression::Sequence(nodes)))
    }

    /// `may_declare` says that `form` runs once whenever its scope does, so a `(defvar SYMBOL)` can be followed.
    fn statement(&mut self, vm: &mut Vm, form: Value, may_declare: bool) -> Result<Node> {
        match form.kind() {
            Kind::Symbol(name) => Ok(match self.resolve(name, false) {
                Access::Dynamic(_) if form == NIL || form == T || name.is_keyword(vm) => self.constant(form),
                access => self.at_position(Expression::Get(access)),
            }),
            Kind::Cons(list) if list.car() == UNBOUND => {
                let (counter, node) = (list.cdr().car_safe(), self.node(vm, list.cdr().cdr_safe())?);
                Ok(match counter.as_cons() {
                    Some(counters) => self.counted_test(node, counters),
                    None => self.counted(node, Some(counter)),
                })
            }
            Kind::Cons(list) => {
                require(self.depth < DEEPEST && !vm.native_stack_is_full())?;
                let (outer, own_position) = (self.site, vm.source_position(form));
                self.sites.push(Site {
                    form,
                    parent: outer,
                    position: own_position.or(self.position()),
                    scope: None,
                });
                (self.site, self.depth) = (self.sites.len() as SiteId - 1, self.depth + 1);
                let declarations = self.declarations(vm);
                let source = vm.cons(form, declarations);
                let is_expansion = list.car().as_symbol().is_some_and(|head| vm.names_macro(head));
                let node = self.list(vm, list, may_declare);
                let node = node.map(|node| self.counted(node, vm.counter_address(|_| own_position)));
                let node = node.map(|node| Node { source: Some(source), is_expansion, ..node });
                if node.is_err() {
                    self.refused.get_or_insert((list.car(), self.position()));
                }
                (self.site, self.depth) = (outer, self.depth - 1);
                node
            }
            _ => require(form.without_position() == form).map(|()| self.constant(form)),
        }
    }

    fn assume(&mut self, vm: &Vm, head: Symbol, assumption: fn(Symbol) -> Assumption) {
        self.assumptions.extend(head.function_aliases(vm).map(assumption));
    }

    fn list(&mut self, vm: &mut Vm, list: Cons, may_declare: bool) -> Result<Node> {
        let (head, forms) = (list.car(), self.elements(vm, list.cdr())?);
        let Some(name) = head.as_symbol() else {
            require(head.car_safe() == sym::LAMBDA)?;
            let function = self.closure(vm, head)?;
            return self.call(vm, function, &forms);
        };
        // Edebug reads and sets variables in the environment of this call.
        require(name != sym!(vm, "edebug-after"))?;
        let definition = vm.indirect_function(head);

        if let Some(subr) = definition.as_subr() {
            return self.primitive(vm, name, subr, &forms, may_declare);
        }
        if vm.names_macro(name) {
            self.assume(vm, name, Assumption::Definition);
            let expansion = vm.expand_if_pure(name, list.into())?.ok_or(Failure::Declined)?;
            vm.cover(expansion);
            return self.statement(vm, expansion, may_declare);
        }
        if definition.is_nil() {
            self.assume(vm, name, Assumption::Definition);
        } else {
            require(definition.is_autoload() || vm.is_function(definition))?;
            require(!NativeFunction::of(definition).is_some_and(|native| native.refuses(forms.len())))?;
            self.assume(vm, name, Assumption::Callable);
        }
        self.call_by_name(vm, name, &forms)
    }

    /// The evaluator finds the function first. That shows if it signals or loads, or if an argument redefines it.
    fn call_by_name(&mut self, vm: &mut Vm, name: Symbol, arguments: &[Value]) -> Result<Node> {
        let (mut nodes, definition) = (self.nodes(vm, arguments)?, vm.indirect_function(name.into()));
        if definition.is_nil() {
            nodes.iter().for_each(|node| self.share_variables(node));
        }
        if definition.is_nil() || definition.is_autoload() || nodes.iter().any(Node::has_call) {
            return Ok(self.at_position(Expression::CallDefinition(name, nodes)));
        }
        nodes.insert(0, self.constant(name));
        Ok(self.at_position(Expression::Call(nodes)))
    }

    /// Keeps the variables of an argument in cells. Its head may prove to be a macro, which sets them or makes a closure.
    fn share_variables(&mut self, argument: &Node) {
        argument.walk(&mut |form| {
            if let Expression::Get(Access::Lexical(local)) | Expression::Set(Access::Lexical(local), _) =
                *form
            {
                (self.variables[local].captured, self.variables[local].assigned) = (true, true);
            }
        });
    }

    /// An environment that tells macros what the real one would.
    fn declarations(&self, vm: &mut Vm) -> Value {
        let empty = vm.empty_environment(self.is_lexical());
        self.scope.iter().fold(empty, |rest, entry| match *entry {
            ScopeEntry::Special(name) => vm.cons(name, rest),
            ScopeEntry::Cell(_) => rest,
        })
    }

    fn call(&mut self, vm: &mut Vm, function: Node, arguments: &[Value]) -> Result<Node> {
        let mut nodes = self.nodes(vm, arguments)?;
        nodes.insert(0, function);
        Ok(self.at_position(Expression::Call(nodes)))
    }

    fn primitive(
        &mut self,
        vm: &mut Vm,
        head: Symbol,
        subr: Subr,
        forms: &[Value],
        may_declare: bool,
    ) -> Result<Node> {
        let primitive = subr.primitive();
        let form = if primitive.max_args == MaxArgs::Unevaluated {
            require(forms.len() >= primitive.min_args)?;
            self.special_form(vm, primitive.name, forms, may_declare)?
        } else {
            require(primitive.accepts(forms.len()))?;
            match primitive.name {
                "null" => Expression::Not(Box::new(self.node(vm, forms[0])?)),
                "funcall" => Expression::Call(self.nodes(vm, forms)?),
                name if OPEN_CODED.contains(&name) => Expression::Primitive(subr, self.nodes(vm, forms)?),
                _ => {
                    self.assume(vm, head, Assumption::Callable);
                    return self.call_by_name(vm, head, forms);
                }
            }
        };
        self.assume(vm, head, Assumption::Definition);
        Ok(self.at_position(form))
    }

    fn first_and_rest(&mut self, vm: &mut Vm, forms: &[Value]) -> Result<Box<[Node; 2]>> {
        Ok(Box::new([self.node(vm, forms[0])?, self.body(vm, &forms[1..], false)?]))
    }

    fn special_form(
        &mut self,
        vm: &mut Vm,
        name: &str,
        forms: &[Value],
        may_declare: bool,
    ) -> Result<Expression> {
        Ok(match (name, forms) {
            ("function", &[lambda]) if lambda.car_safe().without_position() == sym::LAMBDA => {
                self.closure(vm, lambda)?.form
            }
            ("quote" | "function", &[value]) if value.car_safe() != UNBOUND => Expression::Constant(value),
            ("interactive", _) => Expression::Constant(NIL),
            ("progn", _) => self.body(vm, forms, may_declare)?.form,
            ("prog1", _) => Expression::First(self.first_and_rest(vm, forms)?),
            ("while", _) => Expression::While(self.first_and_rest(vm, forms)?),
            ("catch", _) => Expression::Catch(self.first_and_rest(vm, forms)?),
            ("unwind-protect", _) => Expression::Protect(self.first_and_rest(vm, forms)?),
            ("save-current-buffer", _) => self.saving(vm, Saved::CurrentBuffer, forms)?,
            ("save-excursion", _) => self.saving(vm, Saved::Excursion, forms)?,
            ("save-restriction", _) => self.saving(vm, Saved::Restriction, forms)?,
            ("and", _) => Expression::And(self.nodes(vm, forms)?),
            ("or", _) => Expression::Or(self.nodes(vm, forms)?),
            ("if", [test, then, rest @ ..]) => Expression::If(Box::new([
                self.node(vm, *test)?,
                self.node(vm, *then)?,
                self.body(vm, rest, false)?,
            ])),
            ("cond", _) => self.cond(vm, forms)?,
            ("setq", _) => self.setq(vm, forms)?,
            ("let" | "let*", _) => self.let_form(vm, forms, name == "let*", may_declare)?,
            ("condition-case", _) => self.condition_case(vm, forms)?,
            ("defvar", &[variable]) => {
                let name = symbol(variable)?;
                self.assumptions.push(Assumption::Specialness(name));
                if self.is_lexical() && !name.is_special(vm) && !self.is_declared_special(name) {
                    require(may_declare)?;
                    self.scope.push(ScopeEntry::Special(name));
                }
                Expression::Constant(variable)
            }
            _ => return Err(Failure::Declined),
        })
    }

    fn saving(&mut self, vm: &mut Vm, saved: Saved, forms: &[Value]) -> Result<Expression> {
        Ok(Expression::Saving(saved, Box::new(self.body(vm, forms, false)?)))
    }

    fn cond(&mut self, vm: &mut Vm, clauses: &[Value]) -> Result<Expression> {
        require(self.depth + clauses.len() < 10 * DEEPEST)?;
        let mut rest = self.constant(NIL);
        for &clause in clauses.iter().rev() {
            let form = match &self.elements(vm, clause)?[..] {
                [] => continue,
                [test] => Expression::Or(vec![self.node(vm, *test)?, rest]),
                [test, body @ ..] => {
                    Expression::If(Box::new([self.node(vm, *test)?, self.body(vm, body, false)?, rest]))
                }
            };
            rest = self.at_position(form);
        }
        Ok(rest.form)
    }

    fn setq(&mut self, vm: &mut Vm, forms: &[Value]) -> Result<Expression> {
        let (pairs, []) = forms.as_chunks() else { return Err(Failure::Declined) };
        let assignments = pairs.iter().map(|&[variable, form]| {
            let value = Box::new(self.node(vm, form)?);
            let access = self.resolve(symbol(variable)?, true);
            Ok(self.at_position(Expression::Set(access, value)))
        });
        assignments.collect::<Result<_>>().map(Expression::Sequence)
    }

    fn let_form(
        &mut self,
        vm: &mut Vm,
        forms: &[Value],
        sequential: bool,
        may_declare: bool,
    ) -> Result<Expression> {
        let (outer, mut bindings) = (self.scope.len(), Vec::new());
        for binding in self.elements(vm, forms[0])? {
            let parts = if binding.is_cons() { self.elements(vm, binding)? } else { vec![binding] };
            require(parts.len() <= 2)?;
            let (name, value) = (symbol(parts[0])?, self.node(vm, parts.get(1).copied().unwrap_or(NIL))?);
            bindings
                .push((if sequential { self.bind_variable(vm, name) } else { Access::Dynamic(name) }, value));
        }
        for (access, _) in bindings.iter_mut().filter(|_| !sequential) {
            if let Access::Dynamic(name) = *access {
                *access = self.bind_variable(vm, name);
            }
        }
        // As in the evaluator, declarations outlive a `let` that binds nothing lexically.
        let is_scope = self.scope.len() > outer;
        let body = Box::new(self.body(vm, &forms[1..], is_scope || may_declare)?);
        if is_scope {
            self.scope.truncate(outer);
        }
        Ok(Expression::Let { bindings, sequential, body })
    }

    fn condition_case(&mut self, vm: &mut Vm, forms: &[Value]) -> Result<Expression> {
        let (name, body) = (symbol(forms[0])?, Box::new(self.node(vm, forms[1])?));
        let (mut handlers, mut success) = (Vec::new(), None);
        for &clause in forms[2..].iter().filter(|clause| clause.is_non_nil()) {
            let (clause, outer) = (self.elements(vm, clause)?, self.scope.len());
            let conditions = if clause[0].is_list() { clause[0] } else { vm.cons(symbol(clause[0])?, NIL) };
            let variable = (NIL != name).then(|| self.bind_parameter(name));
            let handler =
                Handler { conditions, variable, body: self.body(vm, &clause[1..], variable.is_some())? };
            self.scope.truncate(outer);
            if clause[0] == sym::SUCCESS { success = Some(Box::new(handler)) } else { handlers.push(handler) }
        }
        Ok(Expression::Handle { body, handlers, success })
    }

    /// Makes the closure that the evaluator would, linked to its code already.
    fn closure(&mut self, vm: &mut Vm, form: Value) -> Result<Node> {
        let mut lambda = Lambda::parse(vm, form.cdr_safe())?;
        require(lambda.documentation_form.is_none() && !lambda.take_untrimmed_marker(vm))?;
        // Emacs's own hook does what is done here.
        let hook = sym!(vm, "internal-make-interpreted-closure-function").value_or_nil(vm);
        require(hook.is_nil() || hook == sym!(vm, "cconv-make-interpreted-closure"))?;

        let innermost_first: Vec<ScopeEntry> = self.scope.iter().rev().copied().collect();
        let (entries, tail, visible) = if self.scope.iter().any(|entry| matches!(entry, ScopeEntry::Cell(_)))
        {
            let mut kept = self.capture(vm, &mut lambda, &innermost_first)?;
            if kept.is_empty() {
                kept.push(ScopeEntry::Special(Symbol::unchecked(T)));
            }
            (kept.clone(), Expression::Constant(NIL), kept)
        } else {
            (
                innermost_first[..self.scope.len() - self.outer_entries].to_vec(),
                Expression::Environment,
                innermost_first,
            )
        };
        if let Some(position) = vm.source_position(form).or(self.position()) {
            vm.note_source_position(lambda.body, position);
        }
        vm.cover_body(lambda.body);
        vm.count_calls_as(form, lambda.body);
        let template = lambda.close_over(vm, NIL)?;

        let environment = visible.iter().map(|entry| match *entry {
            ScopeEntry::Cell(local) => Binding::Cell { name: self.variables[local].name, private: false },
            ScopeEntry::Special(name) => Binding::Special(name),
        });
        let subject = Subject {
            parameters: Some(lambda.parameters),
            forms: lambda.body,
            environment: environment.collect(),
        };
        if let Some(compiled) = vm.compile_inner(&subject)? {
            template.link(vm, compiled.routine);
            self.assumptions.extend(compiled.assumptions.iter());
        }
        Ok(self.at_position(Expression::Closure {
            template,
            entries,
            tail: Box::new(self.at_position(tail)),
        }))
    }

    /// Expands `lambda`, and returns the entries that it keeps.
    fn capture(
        &mut self,
        vm: &mut Vm,
        lambda: &mut Lambda,
        entries: &[ScopeEntry],
    ) -> Result<Vec<ScopeEntry>> {
        let environment = self.declarations(vm);
        require(vm.has_only_pure_macros(lambda.body)?)?;
        let usage = lambda.expand(vm, environment, NIL)?;
        let kept = usage.kept(entries.iter().map(|entry| match *entry {
            ScopeEntry::Cell(local) => (self.variables[local].name.into(), true),
            ScopeEntry::Special(name) => (name.into(), false),
        }));
        for &index in &kept {
            if let ScopeEntry::Cell(local) = entries[index] {
                self.variables[local].captured = true;
                self.note_use(local, usage.may_assign(self.variables[local].name));
            }
        }
        Ok(kept.into_iter().map(|index| entries[index]).collect())
    }
}
