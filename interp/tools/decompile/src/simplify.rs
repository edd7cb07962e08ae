//! Puts values back where they are used, which turns runs of assignments into nested forms.
//!
//! Closures copy what they capture, so at this stage no call can change a local variable.

use crate::conditions::{Use, conditional, joined, negated};
use crate::expr::{Expr, Kind, Role, Storage, Var, Variables};
use hashbrown::HashMap;

const MOST_ROUNDS: usize = 8;
/// A form this deep keeps its variable.
const MOST_INLINED_HEIGHT: usize = 100;
/// How many statements may lie between an assignment and the use that it is moved to.
const WINDOW: usize = 16;

pub fn simplify(expr: &mut Expr, variables: &mut Variables) {
    let mut size = usize::MAX;
    for _ in 0..MOST_ROUNDS {
        if std::mem::replace(&mut size, variables.count(expr)) == size {
            break;
        }
        propagate(expr, variables);
        variables.count(expr);
        *expr = Simplifier { variables }.simplify(expr.take(), Use::Value);
    }
}

/// Replaces each variable that only ever holds one constant, or the value of one variable that never changes.
fn propagate(expr: &mut Expr, variables: &Variables) {
    let is_fixed = |source: Var| variables[source].writes == 1 && variables[source].role <= Role::Parameter;
    let (mut known, mut copied) = (HashMap::<Var, Expr>::new(), Vec::new());
    expr.visit(&mut |node| {
        if let Some(var) = node.written().filter(|&var| variables.is_single(var))
            && let value = &node.parts[0]
            && (value.is_immediate()
                || value.as_constant().is_some() && variables[var].reads == 1
                || value.read().is_some_and(is_fixed))
        {
            copied.extend(value.read());
            known.insert(var, value.clone());
        }
    });
    // An object with an identity is written once, but its copy may have many reads.
    for source in copied {
        if known.get(&source).is_some_and(|value| value.as_constant().is_some() && !value.is_immediate()) {
            known.remove(&source);
        }
    }
    expr.rewrite(&mut |node| {
        let mut chain = Vec::new();
        while let Some(var) = node.read().or(node.written())
            && let Some(value) = known.get(&var)
        {
            chain.push(var);
            *node = value.clone();
        }
        known.extend(chain.into_iter().map(|var| (var, node.clone())));
    });
}

fn flatten(expr: Expr, statements: &mut Vec<Expr>) {
    match expr.kind {
        Kind::Progn => expr.parts.into_iter().for_each(|part| flatten(part, statements)),
        _ => statements.push(expr),
    }
}

fn last_statement(expr: &mut Expr) -> &mut Expr {
    if expr.kind == Kind::Progn { last_statement(&mut expr.tails_mut()[0]) } else { expr }
}

/// Collects the reads of locals that come before anything else that `expr` does. Says whether that is all.
fn leading_reads<'a>(expr: &'a mut Expr, reads: &mut Vec<&'a mut Expr>) -> bool {
    let eager = match &expr.kind {
        Kind::Get(Storage::Local(_)) => {
            reads.push(expr);
            return true;
        }
        Kind::Constant(_) | Kind::Keys(_) => return true,
        Kind::Call(_) => expr.parts.len(),
        Kind::Let(places) => places.len(),
        Kind::Set(_) | Kind::If | Kind::And | Kind::Or | Kind::Progn | Kind::Prog1 => 1,
        Kind::Catch | Kind::Protect => 1,
        _ => 0,
    };
    let _ = expr.parts.iter_mut().take(eager).all(|part| leading_reads(part, reads));
    false
}

struct Simplifier<'a> {
    variables: &'a mut Variables,
}

impl Simplifier<'_> {
    fn simplify(&mut self, mut expr: Expr, usage: Use) -> Expr {
        let last = expr.parts.len().saturating_sub(1);
        match expr.kind {
            _ if usage == Use::Effect && expr.is_atom() => return Expr::default(),
            Kind::Set(Storage::Local(var)) if self.variables[var].reads == 0 => {
                return self.simplify(expr.parts[0].take(), usage);
            }
            Kind::Call("not") if usage == Use::Effect => return self.simplify(expr.parts[0].take(), usage),
            Kind::Progn => return self.sequence(expr, usage),
            Kind::Prog1 if usage == Use::Effect => return self.sequence(Kind::Progn.of(expr.parts), usage),
            _ => {}
        }
        if let Kind::ConditionCase { caught, .. } = expr.kind
            && expr.parts[1].read() == Some(caught)
        {
            expr.parts[1].kind = Kind::Unchanged;
        }
        let passes_value_on = expr.parts.get(1).is_some_and(|part| part.kind == Kind::Unchanged);
        for index in 0..expr.parts.len() {
            let own = match expr.kind {
                Kind::If | Kind::While if index == 0 => Use::Test,
                Kind::Call("not") => Use::Test,
                Kind::And if index < last => Use::Test,
                Kind::Or if index < last && usage == Use::Effect => Use::Test,
                Kind::While | Kind::Prog1 if index == 1 => Use::Effect,
                Kind::If | Kind::And | Kind::Or | Kind::Prog1 => usage,
                Kind::Let(_) | Kind::Catch | Kind::Protect | Kind::Save(_) if index == last => usage,
                Kind::ConditionCase { .. } if index > 0 || passes_value_on => usage,
                _ => Use::Value,
            };
            expr.parts[index] = self.simplify(expr.parts[index].take(), own);
        }
        match expr.kind {
            Kind::Call("not") if usage == Use::Test => negated(expr.parts[0].take()),
            Kind::And | Kind::Or => joined(expr.kind, expr.parts),
            Kind::If | Kind::ConditionCase { .. } => self.branches(expr, usage),
            Kind::Let(_) => merge_bindings(expr),
            _ => expr,
        }
    }

    /// Moves an assignment that ends every arm in front of the whole.
    fn branches(&mut self, mut expr: Expr, usage: Use) -> Expr {
        let mut ends: Vec<&mut Expr> = expr.tails_mut().iter_mut().map(last_statement).collect();
        if let Some(var) = ends[0].written()
            && ends.iter().all(|end| end.written() == Some(var))
        {
            ends.iter_mut().for_each(|end| **end = end.parts[0].take());
            self.variables[var].writes -= ends.len() - 1;
            return Expr::set(var, self.branches(expr, Use::Value));
        }
        if expr.kind == Kind::If {
            return conditional(expr.into_parts(), usage, self.variables);
        }
        if usage == Use::Effect && expr.parts[1].is_nil() {
            expr.parts[1].kind = Kind::Unchanged;
        }
        expr
    }

    fn sequence(&mut self, expr: Expr, usage: Use) -> Expr {
        let (mut pending, mut done) = (Vec::new(), Vec::new());
        flatten(expr, &mut pending);
        let count = pending.len();
        for (index, statement) in pending.into_iter().enumerate() {
            let own = if index + 1 == count { usage } else { Use::Effect };
            let mut pieces = Vec::new();
            flatten(self.simplify(statement, own), &mut pieces);
            for mut piece in pieces {
                let follows_loop = done.last().is_some_and(|last: &Expr| last.kind == Kind::While);
                if !(piece.is_nil() && (own == Use::Effect || follows_loop)) {
                    self.inline(&mut done, &mut piece);
                    self.append(&mut done, piece);
                }
            }
        }
        self.forward_copies(&mut done);
        self.find_prog1(&mut done);
        Expr::progn(done)
    }

    /// Moves the values that the last statements assign into the one that comes next and uses them up.
    fn inline(&mut self, done: &mut Vec<Expr>, next: &mut Expr) {
        let mut reads = Vec::new();
        leading_reads(next, &mut reads);
        let mut positions: HashMap<Var, Vec<usize>> = HashMap::new();
        for (position, var) in reads.iter().filter_map(|read| read.read()).enumerate() {
            positions.entry(var).or_default().push(position);
        }
        let mut limit = reads.len();
        while let Some(last) = done.last()
            && let Some(var) = last.written().filter(|&var| self.variables.is_single(var))
            && let Some(own) = positions.get(&var).filter(|own| own.len() == self.variables[var].reads)
        {
            let value = &last.parts[0];
            let is_read_earlier = |var: Var| positions.get(&var).is_some_and(|other| other[0] < own[0]);
            if own[own.len() - 1] >= limit
                || own.len() > 1 && !matches!(value.kind, Kind::Get(Storage::Dynamic(_)))
                || value.any(&|node| node.written().is_some_and(is_read_earlier))
                || value.height() > MOST_INLINED_HEIGHT
            {
                break;
            }
            own[1..].iter().for_each(|&position| *reads[position] = value.clone());
            [*reads[own[0]]] = done.pop().unwrap_or_default().into_parts();
            limit = own[0];
        }
    }

    /// Appends a statement, and finds the `setq` that is used for its value, and the `prog1` of `pop`.
    fn append(&mut self, done: &mut Vec<Expr>, mut next: Expr) {
        if let Kind::Set(place) = next.kind
            && let Some(last) = done.last_mut()
            && let Some(var) = last.written().filter(|&var| self.variables[var].role == Role::Temporary)
        {
            let (reads, is_single) = (self.variables[var].reads, self.variables.is_single(var));
            let is_variable = match place {
                Storage::Local(own) => matches!(self.variables[own].role, Role::Assigned | Role::Parameter),
                Storage::Dynamic(_) => true,
            };
            let (old, new) = (&mut last.parts[0], &mut next.parts[0]);
            if is_variable && new.read() == Some(var) && (reads == 2 || !is_single) {
                *new = old.take();
                *old = next;
                self.variables[var].reads -= 1;
                return;
            }
            if old.kind == Kind::Get(place) && new.kind == Kind::Call("cdr") && is_single {
                if new.parts[0].read() == Some(var) && reads == 2 {
                    new.parts[0] = old.clone();
                    self.variables[var].reads -= 1;
                    if let Storage::Local(own) = place {
                        self.variables[own].reads += 1;
                    }
                }
                if new.parts[0].kind == old.kind && self.variables[var].reads == 1 {
                    *old = Kind::Prog1.of([old.take(), next]);
                    return;
                }
            }
        }
        done.push(next);
    }

    /// Drops each copy of a variable that stays the same for as long as the copy is used.
    fn forward_copies(&mut self, statements: &mut Vec<Expr>) {
        let mut is_dropped = vec![false; statements.len()];
        for index in 0..statements.len() {
            let (head, rest) = statements.split_at_mut(index + 1);
            let copy = head[index].written().filter(|&var| self.variables.is_single(var));
            let Some((copy, source)) = copy.and_then(|var| Some((var, head[index].parts[0].read()?))) else {
                continue;
            };
            let mut unseen = self.variables[copy].reads;
            for last in 0..rest.len().min(WINDOW) {
                let changes = |expr: &Expr| expr.any(&|node| node.written() == Some(source));
                if rest[last].parts.iter().any(changes) {
                    break;
                }
                rest[last].visit(&mut |node| unseen -= usize::from(node.read() == Some(copy)));
                if unseen == 0 {
                    let mut replace = |node: &mut Expr| {
                        if node.read() == Some(copy) {
                            *node = Expr::get(source)
                        }
                    };
                    rest[..=last].iter_mut().for_each(|statement| statement.rewrite(&mut replace));
                    self.variables[source].reads += self.variables[copy].reads;
                    is_dropped[index] = true;
                }
                if unseen == 0 || rest[last].written() == Some(source) {
                    break;
                }
            }
        }
        let mut is_dropped = is_dropped.into_iter();
        statements.retain(|_| is_dropped.next() != Some(true));
    }

    fn find_prog1(&mut self, statements: &mut Vec<Expr>) {
        let Some((last, earlier)) = statements.split_last_mut() else { return };
        let value = if last.written().is_some() { &mut last.parts[0] } else { last };
        if let Some(var) =
            value.read().filter(|&var| self.variables.is_single(var) && self.variables[var].reads == 1)
            && let Some(distance @ 1..) =
                earlier.iter().rev().take(WINDOW).position(|statement| statement.written() == Some(var))
        {
            let start = earlier.len() - 1 - distance;
            let between = earlier[start + 1..].iter_mut().map(Expr::take).collect();
            *value = Kind::Prog1.of([earlier[start].parts[0].take(), Expr::progn(between)]);
            statements.drain(start..=start + distance);
        }
    }
}

/// A `let` of several dynamic variables computes all the values, and then binds from the last to the first.
fn merge_bindings(mut outer: Expr) -> Expr {
    if let (Kind::Let(places), [values @ .., inner]) = (&outer.kind, &outer.parts[..])
        && let Kind::Let(inner_places) = &inner.kind
        && !places.iter().any(|place| inner_places.contains(place))
        && inner.parts[..inner_places.len()].iter().all(|value| {
            let changes =
                |var: Var| values.iter().any(|other| other.any(&|node| node.written() == Some(var)));
            value.is_atom() && !value.read().is_some_and(changes)
        })
    {
        let kind = Kind::Let([&inner_places[..], places].concat());
        let mut parts = outer.parts.pop().unwrap_or_default().parts;
        parts.splice(parts.len() - 1..parts.len() - 1, outer.parts);
        return Expr { kind, parts, ..outer };
    }
    outer
}
