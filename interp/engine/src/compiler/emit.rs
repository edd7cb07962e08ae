//! From a tree to operations of the stack machine.

use super::tree::{Access, Expression, Handler, Local, Node, Outline, Program, ScopeEntry, Variable};
use crate::prelude::*;
use lisp_bytecode::lap::{self, FormEnd, Function, Op, Target};
use lisp_bytecode::source_map::{self, Role, Scope, Site, SiteId, SourceMap};

/// The primitives that make and use the cells of variables.
#[derive(Clone, Copy)]
pub struct CellPrimitives {
    car: Subr,
    cdr: Subr,
    cons: Subr,
    setcdr: Subr,
    null: Subr,
}

impl CellPrimitives {
    pub fn find() -> Option<CellPrimitives> {
        let [car, cdr, cons, setcdr, null] = ["car", "cdr", "cons", "setcdr", "null"].map(Subr::named);
        Some(CellPrimitives { car: car?, cdr: cdr?, cons: cons?, setcdr: setcdr?, null: null? })
    }
}

/// The stack slots of a variable, counted from the bottom. If it has both, the value is the one to use.
#[derive(Clone, Copy, Default)]
struct VariableSlots {
    value: Option<u32>,
    cell: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Want {
    Value,
    Effect,
}

/// The jumps to a place that is still to come.
#[derive(Default)]
struct Label(Vec<(usize, Jump)>);

type Jump = fn(Target) -> Op;

struct Emitter<'a> {
    function: Function,
    variables: &'a [Variable],
    homes: Vec<VariableSlots>,
    primitives: CellPrimitives,
    depth: u32,
    map: SourceMap,
    site: SiteId,
    scope: Scope,
    /// Whether a call may have run since the last checkpoint, and made the code stale.
    after_call: bool,
}

pub fn emit(program: &Program, sites: Vec<Site>, name: String, primitives: CellPrimitives) -> Function {
    let mut emitter = Emitter {
        function: Function { name, ..Function::default() },
        variables: &program.variables,
        homes: vec![VariableSlots::default(); program.variables.len()],
        primitives,
        depth: 0,
        map: SourceMap {
            sites,
            locals: Vec::new(),
            is_loop: matches!(program.outline, Outline::Loop { .. }),
        },
        site: 0,
        scope: None,
        after_call: false,
    };
    match &program.outline {
        Outline::Function { arity, parameters, body } => {
            emitter.function.arity = *arity;
            emitter.function_body(parameters, body);
        }
        Outline::Loop { test, body } => emitter.whole_loop(test, body),
    }
    Function { source: Some(Box::new(emitter.map)), ..emitter.function }
}

impl Emitter<'_> {
    fn op(&mut self, op: Op, pops: u32, pushes: u32) {
        self.function.ops.push(op);
        self.function.origins.push(self.site);
        self.depth = self.depth - pops + pushes;
    }

    fn constant(&mut self, value: impl Into<Value>) {
        self.op(Op::Constant(value.into()), 0, 1);
    }

    fn primitive(&mut self, subr: Subr, count: u32) {
        self.op(Op::Primitive(subr, count), count, 1);
    }

    fn load(&mut self, slot: u32) {
        self.op(Op::StackRef(self.depth - 1 - slot), 0, 1);
    }

    fn store(&mut self, slot: u32) {
        self.op(Op::StackSet(self.depth - 1 - slot), 1, 0);
    }

    /// Drops what was pushed above `depth`, but for a wanted value.
    fn drop_to(&mut self, depth: u32, want: Want) {
        match (self.depth - depth - u32::from(want == Want::Value), want) {
            (0, _) => {}
            (count, Want::Value) => self.op(Op::DiscardUnder(count), count, 0),
            (count, Want::Effect) => self.op(Op::Discard(count), count, 0),
        }
    }

    fn here(&self) -> Target {
        self.function.ops.len() as Target
    }

    fn jump(&mut self, op: Jump, pops: u32, label: &mut Label) {
        label.0.push((self.function.ops.len(), op));
        self.op(op(0), pops, 0);
    }

    /// Puts `label` here, where the stack is `depth` deep.
    fn place(&mut self, label: Label, depth: u32) {
        let target = self.here();
        label.0.into_iter().for_each(|(index, op)| self.function.ops[index] = op(target));
        self.depth = depth;
    }

    /// Makes `site` the current one, and returns the one that was. The macros that made it begin here too.
    fn enter(&mut self, site: SiteId) -> SiteId {
        let mut begun = site;
        while begun > self.site {
            self.map.sites[begun as usize].scope = self.scope;
            begun = self.map[begun].parent;
        }
        std::mem::replace(&mut self.site, site)
    }

    /// Where a variable is for the evaluator and for backtraces, once it is bound.
    fn home_of(&self, local: Local) -> Option<lap::Variable> {
        let VariableSlots { value, cell } = self.homes[local];
        let Variable { name, captured, .. } = self.variables[local];
        Some(match cell.filter(|_| captured || value.is_none()) {
            Some(slot) => lap::Variable { name, slot, is_cell: true, copy: value },
            None => lap::Variable { name, slot: value?, is_cell: false, copy: None },
        })
    }

    /// Brings a variable that has its home into the scope that backtraces show.
    fn declare(&mut self, local: Local, role: Role) {
        let Some(variable) = self.home_of(local) else { return };
        self.op(Op::Keep(variable.slot), 0, 0);
        self.map.locals.push(source_map::Local { variable, role, outer: self.scope });
        self.scope = Some(self.map.locals.len() as u32 - 1);
    }

    /// Pushes the cells that the code uses from its environment, and a copy of each private value.
    fn fetch_outer_variables(&mut self) {
        let used = self.variables.iter().enumerate().filter(|(_, variable)| variable.used);
        let outer: Vec<_> =
            used.filter_map(|(local, variable)| Some((local, variable.outer?))).rev().collect();
        let mut reached = 0;
        for (number, &(local, outer_cell)) in outer.iter().enumerate() {
            if number == 0 {
                self.op(Op::Environment, 0, 1);
            }
            (reached..outer_cell.index).for_each(|_| self.primitive(self.primitives.cdr, 1));
            reached = outer_cell.index;
            let slot = self.depth - 1;
            if number + 1 < outer.len() {
                // The rest of the environment moves up, to leave its slot to the cell.
                self.load(slot);
                self.load(slot);
                self.primitive(self.primitives.car, 1);
                self.store(slot);
            } else {
                self.primitive(self.primitives.car, 1);
            }
            self.homes[local].cell = Some(slot);
        }
        for (local, outer_cell) in outer {
            if outer_cell.private && !self.variables[local].captured {
                self.get(Access::Lexical(local));
                self.homes[local].value = Some(self.depth - 1);
                self.declare(local, Role::Copy);
            }
        }
    }

    fn function_body(&mut self, parameters: &[Access], body: &Node) {
        self.depth = parameters.len() as u32;
        self.fetch_outer_variables();
        let bound = parameters.iter().zip(0..).map(|(&access, slot)| self.bind(access, slot)).sum();
        self.node(body, Want::Value);
        self.unbind(bound);
        self.op(Op::Return, 1, 0);
    }

    fn whole_loop(&mut self, test: &Node, body: &Node) {
        self.fetch_outer_variables();
        let homes = self.homes.iter().zip(self.variables).filter(|(_, variable)| variable.assigned);
        let copies: Vec<(u32, u32)> = homes.filter_map(|(home, _)| home.cell.zip(home.value)).collect();
        let run = |this: &mut Self| {
            let (depth, mut stale, mut end) = (this.depth, Label::default(), Label::default());
            this.repeat(test, body, Some(&mut stale));
            this.constant(NIL);
            this.jump(Op::Goto, 0, &mut end);
            this.place(stale, depth);
            this.constant(T);
            this.place(end, depth + 1);
        };
        if copies.is_empty() {
            run(self);
        } else {
            self.protect(run, |this| {
                for (cell, value) in copies {
                    this.load(cell);
                    this.load(value);
                    this.primitive(this.primitives.setcdr, 2);
                    this.op(Op::Discard(1), 1, 0);
                }
            });
        }
        self.op(Op::Return, 1, 0);
    }

    fn repeat(&mut self, test: &Node, body: &Node, stale: Option<&mut Label>) {
        let (head, mut end) = (self.here(), Label::default());
        if let Some(stale) = stale {
            self.jump(Op::GotoIfStale, 0, stale);
        }
        self.after_call |= test.has_call() || body.has_call();
        self.branch(test, false, &mut end);
        self.node(body, Want::Effect);
        self.op(Op::Goto(head), 0, 0);
        self.place(end, self.depth);
    }

    /// `body` pushes a value, and `cleanup` none.
    fn protect(&mut self, body: impl FnOnce(&mut Self), cleanup: impl FnOnce(&mut Self)) {
        let mut label = Label::default();
        self.jump(Op::PushCleanup, 0, &mut label);
        body(self);
        self.op(Op::EnterCleanup, 0, 1);
        self.place(label, self.depth);
        cleanup(self);
        self.op(Op::EndCleanup, 1, 0);
    }

    /// Binds a variable to the value in `slot`. Returns the number of dynamic bindings that this makes.
    fn bind(&mut self, access: Access, slot: u32) -> u32 {
        let local = match access {
            Access::Dynamic(name) => {
                self.load(slot);
                self.op(Op::VarBind(name), 1, 0);
                return 1;
            }
            Access::Lexical(local) => local,
        };
        let Variable { name, assigned, captured, .. } = self.variables[local];
        self.homes[local].value = Some(slot);
        if captured {
            self.constant(name);
            self.load(slot);
            self.primitive(self.primitives.cons, 2);
            self.homes[local] = if assigned {
                self.store(slot);
                VariableSlots { value: None, cell: Some(slot) }
            } else {
                VariableSlots { value: Some(slot), cell: Some(self.depth - 1) }
            };
        }
        // Only parameters are bound outside every form.
        self.declare(
            local,
            if self.site == 0 && !assigned && !captured { Role::Argument(slot) } else { Role::Plain },
        );
        0
    }

    fn unbind(&mut self, count: u32) {
        if count > 0 {
            self.op(Op::Unbind(count), 0, 0);
        }
    }

    fn load_cell(&mut self, local: Local) {
        self.load(self.homes[local].cell.expect("a variable that is shared has a cell"));
    }

    fn get(&mut self, access: Access) {
        match access {
            Access::Dynamic(name) => self.op(Op::VarRef(name), 0, 1),
            Access::Lexical(local) => match self.homes[local].value {
                Some(slot) => self.load(slot),
                None => {
                    self.load_cell(local);
                    self.primitive(self.primitives.cdr, 1);
                }
            },
        }
    }

    fn set(&mut self, access: Access, value: &Node, want: Want) {
        let value_to_store = |this: &mut Self| {
            this.node(value, Want::Value);
            if want == Want::Value {
                this.load(this.depth - 1);
            }
        };
        match access {
            Access::Dynamic(name) => {
                value_to_store(self);
                self.op(Op::VarSet(name), 1, 0);
            }
            Access::Lexical(local) => match self.homes[local].value {
                Some(slot) => {
                    value_to_store(self);
                    self.store(slot);
                }
                None => {
                    self.load_cell(local);
                    self.node(value, Want::Value);
                    self.primitive(self.primitives.setcdr, 2);
                }
            },
        }
    }

    fn values(&mut self, nodes: &[Node]) -> u32 {
        nodes.iter().for_each(|node| self.node(node, Want::Value));
        nodes.len() as u32
    }

    /// Emits the code of `node`, as a checkpoint if it needs to be one.
    fn checkpoint(&mut self, node: &Node, end: FormEnd, emit: impl FnOnce(&mut Self)) {
        // Control forms assume nothing themselves, so their parts are the checkpoints.
        let assumes = node.is_expansion
            || matches!(
                node.form,
                Expression::Let { .. }
                    | Expression::Call(_)
                    | Expression::CallDefinition(..)
                    | Expression::Primitive(..)
                    | Expression::Not(_)
            );
        let Some(source) = node.source.filter(|_| self.after_call && assumes) else { return emit(self) };
        let mut used = Vec::new();
        node.walk(&mut |form| match form {
            Expression::Get(Access::Lexical(local)) | Expression::Set(Access::Lexical(local), _) => {
                used.push(*local)
            }
            Expression::Closure { entries, .. } => used.extend(
                entries
                    .iter()
                    .filter_map(|entry| if let ScopeEntry::Cell(local) = entry { Some(local) } else { None }),
            ),
            _ => {}
        });
        used.sort_unstable();
        used.dedup();
        // Those that the form binds itself have no home yet.
        let variables = used.into_iter().filter_map(|local| self.home_of(local)).collect();
        self.function.forms.push(lap::SourceForm { source, variables });
        self.op(Op::BeginForm(self.function.forms.len() as u32 - 1), 0, 0);
        self.after_call = false;
        emit(self);
        self.after_call = true;
        self.op(Op::EndForm(end), 0, 0);
    }

    /// Emits `node`, which leaves one value on the stack if that is wanted, and otherwise none.
    fn node(&mut self, node: &Node, want: Want) {
        self.checkpoint(node, if want == Want::Value { FormEnd::Value } else { FormEnd::Effect }, |this| {
            this.form(node, want)
        });
    }

    fn form(&mut self, node: &Node, want: Want) {
        let (depth, scope, outer) = (self.depth, self.scope, self.enter(node.site));
        node.counter.into_iter().for_each(|counter| self.op(Op::Count(counter), 0, 0));
        match &node.form {
            Expression::Constant(_) | Expression::Get(Access::Lexical(_)) if want == Want::Effect => {}
            Expression::Constant(value) => self.constant(*value),
            Expression::Environment => self.op(Op::Environment, 0, 1),
            Expression::Get(access) => self.get(*access),
            Expression::Set(access, value) => self.set(*access, value, want),
            Expression::Sequence(nodes) => {
                if let Some((last, leading)) = nodes.split_last() {
                    leading.iter().for_each(|node| self.node(node, Want::Effect));
                    self.node(last, want);
                }
            }
            Expression::First(nodes) => {
                self.node(&nodes[0], want);
                self.node(&nodes[1], Want::Effect);
            }
            Expression::If(nodes) if want == Want::Effect && nodes[1..].iter().any(Node::is_inert) => {
                let (skips_if, mut end) = (nodes[1].is_inert(), Label::default());
                self.branch(&nodes[0], skips_if, &mut end);
                self.node(&nodes[if skips_if { 2 } else { 1 }], want);
                self.place(end, depth);
            }
            Expression::If(nodes) => self.choose(nodes, |this, arm| this.node(arm, want)),
            Expression::Not(operand) => {
                self.node(operand, Want::Value);
                self.primitive(self.primitives.null, 1);
            }
            Expression::And(nodes) => self.short_circuit(nodes, false, want),
            Expression::Or(nodes) => self.short_circuit(nodes, true, want),
            Expression::While(nodes) => self.repeat(&nodes[0], &nodes[1], None),
            Expression::Let { bindings, sequential, body } => {
                self.let_form(bindings, *sequential, body, want)
            }
            Expression::Call(nodes) => {
                let count = self.values(nodes);
                self.op(Op::Call(count - 1), count, 1);
                self.after_call = true;
            }
            Expression::CallDefinition(name, nodes) => {
                self.op(Op::Definition(*name), 0, 1);
                let count = self.values(nodes);
                self.op(Op::CallAs(count, *name), count + 1, 1);
                self.after_call = true;
            }
            Expression::Primitive(subr, nodes) => {
                let count = self.values(nodes);
                self.primitive(*subr, count);
            }
            Expression::Closure { template, entries, tail } => {
                entries.iter().for_each(|entry| match *entry {
                    ScopeEntry::Cell(local) => self.load_cell(local),
                    ScopeEntry::Special(name) => self.constant(name),
                });
                self.node(tail, Want::Value);
                entries.iter().for_each(|_| self.primitive(self.primitives.cons, 2));
                self.op(Op::MakeClosure(*template), 1, 1);
            }
            Expression::Catch(nodes) => {
                let mut end = Label::default();
                self.node(&nodes[0], Want::Value);
                self.jump(Op::PushCatch, 1, &mut end);
                self.node(&nodes[1], Want::Value);
                self.op(Op::PopHandler, 0, 0);
                self.place(end, depth + 1);
            }
            Expression::Protect(nodes) => {
                self.protect(
                    |this| this.node(&nodes[0], Want::Value),
                    |this| this.node(&nodes[1], Want::Effect),
                );
            }
            Expression::Saving(saved, body) => {
                self.op(Op::Save(*saved), 0, 0);
                self.node(body, want);
                self.unbind(1);
            }
            Expression::Handle { body, handlers, success } => self.handle(body, handlers, success.as_deref()),
        }
        if want == Want::Value && self.depth == depth {
            self.constant(NIL);
        }
        self.drop_to(depth, want);
        (self.site, self.scope) = (outer, scope);
    }

    fn choose(&mut self, [test, then, otherwise]: &[Node; 3], mut arm: impl FnMut(&mut Self, &Node)) {
        if let (Expression::Constant(value), None) = (&test.form, test.counter) {
            return arm(self, if value.is_nil() { otherwise } else { then });
        }
        let (depth, mut second, mut end) = (self.depth, Label::default(), Label::default());
        self.branch(test, false, &mut second);
        arm(self, then);
        self.jump(Op::Goto, 0, &mut end);
        self.place(second, depth);
        arm(self, otherwise);
        self.place(end, self.depth);
    }

    /// `and` stops at a false value, and `or` at a true one.
    fn short_circuit(&mut self, nodes: &[Node], stop_at: bool, want: Want) {
        let Some((last, leading)) = nodes.split_last() else { return self.constant(!stop_at) };
        let mut end = Label::default();
        for node in leading {
            if want == Want::Effect {
                self.branch(node, stop_at, &mut end);
            } else {
                self.node(node, Want::Value);
                self.jump(if stop_at { Op::GotoIfNotNilElsePop } else { Op::GotoIfNilElsePop }, 1, &mut end);
            }
        }
        self.node(last, want);
        self.place(end, self.depth);
    }

    /// Jumps to `label` if the truth of `node` is `sense`.
    fn branch(&mut self, node: &Node, sense: bool, label: &mut Label) {
        let outer = self.enter(node.site);
        match &node.form {
            _ if node.counter.is_some() || node.is_expansion && self.after_call => {
                self.branch_on_value(node, sense, label)
            }
            Expression::Constant(value) if value.is_non_nil() == sense => self.jump(Op::Goto, 0, label),
            Expression::Constant(_) => {}
            Expression::Not(operand) => self.branch(operand, !sense, label),
            Expression::If(nodes) => self.choose(nodes, |this, arm| this.branch(arm, sense, label)),
            Expression::Sequence(nodes) if !nodes.is_empty() => {
                nodes[..nodes.len() - 1].iter().for_each(|node| self.node(node, Want::Effect));
                self.branch(&nodes[nodes.len() - 1], sense, label);
            }
            Expression::And(nodes) | Expression::Or(nodes) if !nodes.is_empty() => {
                let (stop_at, mut end) = (matches!(node.form, Expression::Or(_)), Label::default());
                for node in &nodes[..nodes.len() - 1] {
                    self.branch(node, stop_at, if stop_at == sense { label } else { &mut end });
                }
                self.branch(&nodes[nodes.len() - 1], sense, label);
                self.place(end, self.depth);
            }
            _ => self.branch_on_value(node, sense, label),
        }
        self.site = outer;
    }

    fn branch_on_value(&mut self, node: &Node, sense: bool, label: &mut Label) {
        self.checkpoint(node, FormEnd::Jump, |this| {
            this.form(node, Want::Value);
            this.jump(if sense { Op::GotoIfNotNil } else { Op::GotoIfNil }, 1, label);
        });
    }

    fn let_form(&mut self, bindings: &[(Access, Node)], sequential: bool, body: &Node, want: Want) {
        let (depth, mut bound) = (self.depth, 0);
        for group in bindings.chunks(if sequential { 1 } else { bindings.len().max(1) }) {
            let first = self.depth;
            group.iter().for_each(|(_, value)| self.node(value, Want::Value));
            bound +=
                group.iter().zip(first..).map(|(&(access, _), slot)| self.bind(access, slot)).sum::<u32>();
        }
        self.node(body, want);
        self.unbind(bound);
        self.drop_to(depth, want);
    }

    /// Replaces the value on top by what `handler` makes of it.
    fn handler(&mut self, handler: &Handler) {
        let (slot, scope) = (self.depth - 1, self.scope);
        let bound = handler.variable.map_or(0, |access| self.bind(access, slot));
        self.node(&handler.body, Want::Value);
        self.unbind(bound);
        self.drop_to(slot, Want::Value);
        self.scope = scope;
    }

    fn handle(&mut self, body: &Node, handlers: &[Handler], success: Option<&Handler>) {
        let (depth, mut end, mut labels) = (self.depth, Label::default(), Vec::new());
        // The first clause is pushed last, so that it is tried first.
        for handler in handlers.iter().rev() {
            let mut label = Label::default();
            self.constant(handler.conditions);
            self.jump(Op::PushConditionCase, 1, &mut label);
            labels.push(label);
        }
        self.node(body, Want::Value);
        handlers.iter().for_each(|_| self.op(Op::PopHandler, 0, 0));
        success.into_iter().for_each(|handler| self.handler(handler));
        for (still_pushed, (label, handler)) in labels.into_iter().zip(handlers.iter().rev()).enumerate() {
            self.jump(Op::Goto, 0, &mut end);
            self.place(label, depth + 1);
            (0..still_pushed).for_each(|_| self.op(Op::PopHandler, 0, 0));
            self.handler(handler);
        }
        self.place(end, depth + 1);
    }
}
