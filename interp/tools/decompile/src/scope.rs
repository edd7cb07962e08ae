//! Gives each variable a `let` around the least code that mentions it.
//!
//! A variable that carries a value from one round of a loop to the next is also set before the loop, so its
//! `let` is never inside.

use crate::expr::{Expr, Kind, Storage, Var, Variables};
use hashbrown::HashMap;

pub fn bind_variables(expr: &mut Expr, variables: &Variables) {
    let mut scopes = Scopes { variables, spans: HashMap::new(), mentions: 0 };
    expr.visit(&mut |node| {
        if let Some(var) = scopes.mentioned(node) {
            scopes.spans.entry(var).or_insert((scopes.mentions, 0)).1 = scopes.mentions;
            scopes.mentions += 1;
        }
    });
    scopes.mentions = 0;
    scopes.bind(expr);
}

struct Scopes<'a> {
    variables: &'a Variables,
    /// The numbers of the first and the last mention of each variable.
    spans: HashMap<Var, (usize, usize)>,
    mentions: usize,
}

fn bind_to_nil(vars: Vec<Var>, body: Expr) -> Expr {
    Expr::bind(vars.into_iter().map(|var| (Storage::Local(var), Expr::default())), body)
}

impl Scopes<'_> {
    fn mentioned(&self, node: &Expr) -> Option<Var> {
        let var = node.read().or(node.written())?;
        (!self.variables[var].is_bound_on_entry()).then_some(var)
    }

    fn has_ended(&self, var: &Var) -> bool {
        self.spans[var].1 < self.mentions
    }

    /// Returns the variables that are first mentioned in `expr`, and again after it.
    fn bind(&mut self, expr: &mut Expr) -> Vec<Var> {
        if expr.kind == Kind::Progn {
            return self.bind_in_sequence(expr);
        }
        let mut begun: Vec<Var> = expr.parts.iter_mut().flat_map(|part| self.bind(part)).collect();
        if let Some(var) = self.mentioned(expr) {
            begun.extend((self.spans[&var].0 == self.mentions).then_some(var));
            self.mentions += 1;
        }
        let (ended, open) = begun.into_iter().partition(|var| self.has_ended(var));
        *expr = bind_to_nil(ended, expr.take());
        open
    }

    fn bind_in_sequence(&mut self, expr: &mut Expr) -> Vec<Var> {
        let statements: Vec<_> = std::mem::take(&mut expr.parts)
            .into_iter()
            .map(|mut statement| (self.mentions, self.bind(&mut statement), self.mentions, statement))
            .collect();
        // What follows, last first, each with the number of its first mention.
        let (mut later, mut open) = (Vec::<(usize, Expr)>::new(), Vec::new());
        for (start, begun, end, mut statement) in statements.into_iter().rev() {
            let (mut ended, still_open): (Vec<Var>, Vec<Var>) =
                begun.into_iter().partition(|var| self.has_ended(var));
            open.extend(still_open);
            if let Some(last) = ended.iter().map(|var| self.spans[var].1).max() {
                let covered = later.partition_point(|&(first, _)| first > last);
                let mut body: Vec<Expr> = later.drain(covered..).rev().map(|(_, code)| code).collect();
                if let Some(var) =
                    ended.pop_if(|var| statement.written() == Some(*var) && self.spans[var].0 + 1 == end)
                {
                    statement =
                        Expr::bind([(Storage::Local(var), statement.parts[0].take())], Expr::progn(body));
                } else {
                    body.insert(0, statement);
                    statement = Expr::progn(body);
                }
                statement = bind_to_nil(ended, statement);
            }
            later.push((start, statement));
        }
        *expr = Expr::progn(later.into_iter().rev().map(|(_, code)| code).collect());
        open
    }
}
