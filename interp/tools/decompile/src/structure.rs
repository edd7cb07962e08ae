//! Replaces jumps by `if`, `progn` and `while`.
//!
//! Each block is a tree with jumps at its leaves. From the last block to the first, the tree of a block is put
//! in the tree of its dominator. Where several leaves jump to it, the part of the tree that holds them becomes
//! a statement in front of it, or, if other leaves go elsewhere, the test of an `if`:
//!
//! ```text
//! (if a (if b X (goto 1)) (goto 1))   and   1: Y     become   (if (if a (if b nil t) t) Y X)
//! ```
//!
//! A tree that jumps to its own start becomes the test of a `while` in the same way.

use crate::Reason;
use crate::expr::{Expr, Kind, Label, Role, Storage, Variables};
use crate::lift::Graph;
use hashbrown::{HashMap, HashSet};
use lisp_vm::Value;

pub fn structure(graph: Graph, variables: &mut Variables) -> Result<Expr, Reason> {
    let mut blocks = graph.blocks.parts;
    let mut bodies = vec![Expr::default(); graph.regions.len()];
    for (id, region) in graph.regions.iter().enumerate().rev() {
        let mut body = structure_region(&mut blocks, region.entry, variables)?;
        variables[region.result].role = Role::Temporary;
        attach(&mut body, Label::Exit, Expr::get(region.result), variables);
        body.rewrite(&mut |node| {
            if let Kind::Region(inner) = node.kind {
                *node = bodies[inner].take();
            }
        });
        bodies[id] = body;
    }
    Ok(bodies[0].take())
}

fn labels(tree: &Expr, found: &mut Vec<Label>) {
    match tree.kind {
        Kind::Goto(label) => found.push(label),
        _ => tree.tails().iter().for_each(|tail| labels(tail, found)),
    }
}

fn successors(tree: &Expr) -> Vec<usize> {
    let mut found = Vec::new();
    labels(tree, &mut found);
    found
        .into_iter()
        .filter_map(|label| if let Label::Block(block) = label { Some(block) } else { None })
        .collect()
}

/// The blocks that `entry` reaches, each before those that it jumps forward to.
fn reverse_postorder(blocks: &[Expr], entry: usize) -> Vec<usize> {
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    seen.insert(entry);
    let mut path = vec![(entry, successors(&blocks[entry]))];
    while let Some((block, pending)) = path.last_mut() {
        match pending.pop() {
            Some(next) if seen.insert(next) => path.push((next, successors(&blocks[next]))),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

fn structure_region(blocks: &mut [Expr], entry: usize, variables: &mut Variables) -> Result<Expr, Reason> {
    let order = reverse_postorder(blocks, entry);
    let ranks: HashMap<usize, usize> = order.iter().enumerate().map(|(rank, &block)| (block, rank)).collect();
    let (mut dominators, mut is_loop_head) = (vec![None; order.len()], vec![false; order.len()]);
    for (rank, &block) in order.iter().enumerate() {
        for next in successors(&blocks[block]).iter().map(|next| ranks[next]) {
            if next > rank {
                dominators[next] =
                    Some(dominators[next].map_or(rank, |other| meet(&dominators, rank, other)));
            } else if meet(&dominators, rank, next) == next {
                is_loop_head[next] = true;
            } else {
                return Err("a loop has two entries");
            }
        }
    }
    let mut dominated = vec![Vec::new(); order.len()];
    for (rank, &block) in order.iter().enumerate().rev() {
        let mut tree = blocks[block].take();
        for &child in dominated[rank].iter().rev() {
            attach(&mut tree, Label::Block(child), Expr::take(&mut blocks[child]), variables);
        }
        blocks[block] =
            if is_loop_head[rank] { close_loop(tree, Label::Block(block), variables) } else { tree };
        if let Some(dominator) = dominators[rank] {
            dominated[dominator].push(block);
        }
    }
    Ok(blocks[entry].take())
}

/// The last block that dominates both.
fn meet(dominators: &[Option<usize>], mut a: usize, mut b: usize) -> usize {
    while a != b {
        let later = if a > b { &mut a } else { &mut b };
        *later = dominators[*later].unwrap_or(0);
    }
    a
}

fn replace_jumps(tree: &mut Expr, replace: &mut impl FnMut(Label) -> Option<Expr>) {
    match tree.kind {
        Kind::Goto(label) => replace(label).into_iter().for_each(|code| *tree = code),
        _ => tree.tails_mut().iter_mut().for_each(|tail| replace_jumps(tail, replace)),
    }
}

fn replace_label(tree: &mut Expr, label: Label, code: &Expr) {
    replace_jumps(tree, &mut |other| (other == label).then(|| code.clone()));
}

/// The way to the smallest subtree that has all the jumps to `label`, last step first.
fn path_to(tree: &Expr, label: Label) -> Option<Vec<usize>> {
    let mut paths =
        tree.tails().iter().enumerate().filter_map(|(index, tail)| Some((index, path_to(tail, label)?)));
    match (paths.next(), paths.next()) {
        (None, _) => (tree.kind == Kind::Goto(label)).then(Vec::new),
        (Some((index, mut path)), None) => {
            path.push(index);
            Some(path)
        }
        _ => Some(Vec::new()),
    }
}

/// Moves out the largest subtrees that jump, but never to `label`. Says whether `tree` jumps there, and at all.
fn take_others(tree: &mut Expr, label: Label, others: &mut Vec<Expr>) -> (bool, bool) {
    if let Kind::Goto(target) = tree.kind {
        return (target == label, true);
    }
    let found: Vec<_> = tree.tails_mut().iter_mut().map(|tail| take_others(tail, label, others)).collect();
    let has_label = found.iter().any(|&(has_label, _)| has_label);
    for (tail, _) in
        tree.tails_mut().iter_mut().zip(&found).filter(|(_, found)| has_label && **found == (false, true))
    {
        others.push(std::mem::replace(tail, Expr::goto(Label::Hole(others.len()))));
    }
    (has_label, found.iter().any(|&(_, jumps)| jumps))
}

fn fill_holes(tree: &mut Expr, others: &mut [Expr]) {
    replace_jumps(tree, &mut |label| {
        if let Label::Hole(index) = label { Some(others[index].take()) } else { None }
    });
}

fn are_alike(others: &[Expr]) -> bool {
    others.windows(2).all(|pair| pair[0] == pair[1])
}

/// Whether the code is a few assignments of such atoms and a jump, and so may be written twice.
fn only_assigns(code: &Expr, is_atom: impl Fn(&Expr) -> bool) -> bool {
    let statements = if code.kind == Kind::Progn { &code.parts[..] } else { std::slice::from_ref(code) };
    statements.len() <= 3
        && statements.iter().all(|statement| match statement.kind {
            Kind::Set(Storage::Local(_)) => is_atom(&statement.parts[0]),
            _ => matches!(statement.kind, Kind::Goto(_)),
        })
}

/// Makes `code` run where `tree` jumps to `label`.
fn attach(tree: &mut Expr, label: Label, code: Expr, variables: &mut Variables) {
    let Some(path) = path_to(tree, label) else { return };
    let fork = path.iter().rev().fold(tree, |tree, &index| &mut tree.tails_mut()[index]);
    if fork.kind == Kind::Goto(label) {
        *fork = code;
        return;
    }
    let mut others = Vec::new();
    take_others(fork, label, &mut others);
    if others.is_empty() {
        replace_label(fork, label, &Expr::default());
        *fork = Kind::Progn.of([fork.take(), code]);
    } else if only_assigns(&code, Expr::is_nil)
        || !are_alike(&others) && only_assigns(&code, |value| value.is_immediate() || value.read().is_some())
    {
        fill_holes(fork, &mut others);
        replace_label(fork, label, &code);
    } else {
        let otherwise = unite(fork, others, variables);
        replace_label(fork, label, &Expr::truth());
        replace_label(fork, Label::Failed, &Expr::default());
        *fork = Kind::If.of([fork.take(), code, otherwise]);
    }
}

/// Makes the holes of `tree` lead to `Label::Failed`, and returns the code that must run there.
fn unite(tree: &mut Expr, mut others: Vec<Expr>, variables: &mut Variables) -> Expr {
    let failed = Expr::goto(Label::Failed);
    if are_alike(&others) {
        replace_jumps(tree, &mut |label| matches!(label, Label::Hole(_)).then(|| failed.clone()));
        return others.pop().unwrap_or_default();
    }
    let (mut targets, mut numbers) = (Vec::new(), HashMap::new());
    others.iter().for_each(|other| labels(other, &mut targets));
    targets.retain(|&target| {
        let number = Expr::constant(Value::natural(numbers.len()));
        numbers.try_insert(target, number).is_ok()
    });
    let selector = variables.add(Role::Temporary);
    variables[selector].name = Some("exit".into());
    for other in &mut others {
        replace_jumps(other, &mut |target| {
            Some(Kind::Progn.of([Expr::set(selector, numbers[&target].clone()), failed.clone()]))
        });
    }
    fill_holes(tree, &mut others);
    let last = targets.pop().map(Expr::goto).unwrap_or_default();
    targets.into_iter().rfold(last, |rest, target| {
        let test = Kind::Call("eq").of([Expr::get(selector), numbers[&target].clone()]);
        Kind::If.of([test, Expr::goto(target), rest])
    })
}

fn close_loop(mut tree: Expr, head: Label, variables: &mut Variables) -> Expr {
    let (mut exits, mut rounds) = (Vec::new(), Vec::new());
    take_others(&mut tree, head, &mut exits);
    let after = unite(&mut tree, exits, variables);
    if !take_others(&mut tree, Label::Failed, &mut rounds).0 {
        rounds.push(std::mem::replace(&mut tree, Expr::truth()));
    }
    let mut body = Expr::default();
    if let [only] = &mut rounds[..] {
        body = std::mem::replace(only, Expr::truth());
    }
    fill_holes(&mut tree, &mut rounds);
    replace_label(&mut body, head, &Expr::default());
    replace_label(&mut tree, head, &Expr::truth());
    replace_label(&mut tree, Label::Failed, &Expr::default());
    Kind::Progn.of([Kind::While.of([tree, body]), after])
}
