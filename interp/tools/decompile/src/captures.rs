//! Undoes closure conversion, once each function is in place inside the one that makes it.
//!
//! A closure copies what it captures, so it starts as a `lambda` in a `let` of copies. A captured variable that
//! also changes lives in a cons.

use crate::expr::{Expr, Kind, Storage, Var, Variables};
use hashbrown::{HashMap, HashSet};

pub fn restore_variables(expr: &mut Expr, variables: &mut Variables) {
    variables.count(expr);
    drop_copies(expr, variables, &mut HashMap::new());
    variables.count(expr);
    unbox(expr, variables);
    variables.count(expr);
}

fn never_changes(var: Var, variables: &Variables) -> bool {
    variables[var].writes == usize::from(variables[var].is_bound_on_entry())
}

fn drop_copies(expr: &mut Expr, variables: &Variables, originals: &mut HashMap<Var, Var>) {
    if let Some(&original) = expr.read().and_then(|var| originals.get(&var)) {
        *expr = Expr::get(original);
    }
    let Kind::Let(places) = &mut expr.kind else {
        return expr.parts.iter_mut().for_each(|part| drop_copies(part, variables, originals));
    };
    let mut body = expr.parts.pop().unwrap_or_default();
    let mut bindings: Vec<(Storage, Expr)> = places.drain(..).zip(expr.parts.drain(..)).collect();
    bindings.retain_mut(|(place, value)| {
        drop_copies(value, variables, originals);
        match (*place, value.read()) {
            (Storage::Local(copy), Some(original))
                if never_changes(copy, variables) && never_changes(original, variables) =>
            {
                originals.insert(copy, original);
                false
            }
            _ => true,
        }
    });
    drop_copies(&mut body, variables, originals);
    *expr =
        if bindings.is_empty() { body } else { Expr { origin: expr.origin, ..Expr::bind(bindings, body) } };
}

/// The variable whose cons `node` reads or changes the car of.
fn box_used(node: &Expr) -> Option<Var> {
    matches!(node.kind, Kind::Call("car-safe" | "car" | "setcar")).then(|| node.parts[0].read())?
}

fn unbox(expr: &mut Expr, variables: &mut Variables) {
    let (mut uses, mut boxes) = (HashMap::<Var, usize>::new(), HashSet::new());
    expr.visit(&mut |node| box_used(node).into_iter().for_each(|var| *uses.entry(var).or_default() += 1));
    expr.rewrite(&mut |node| {
        let Kind::Let(places) = &node.kind else { return };
        for (place, value) in places.iter().zip(&mut node.parts) {
            if let Storage::Local(var) = *place
                && (value.kind == Kind::Call("list") && value.parts.len() == 1)
                && never_changes(var, variables)
                && uses.get(&var) == Some(&variables[var].reads)
            {
                *value = value.parts[0].take();
                variables[var].name = value.read().and_then(|source| variables[source].name.clone());
                boxes.insert(var);
            }
        }
    });
    open_boxes(expr, &boxes);
}

/// This goes from the outside in, since the variable that replaces a box must not be taken for one again.
fn open_boxes(expr: &mut Expr, boxes: &HashSet<Var>) {
    if let Some(var) = box_used(expr).filter(|var| boxes.contains(var)) {
        *expr = expr.parts.get_mut(1).map_or(Expr::get(var), |value| Expr::set(var, value.take()));
    }
    expr.parts.iter_mut().for_each(|part| open_boxes(part, boxes));
}
