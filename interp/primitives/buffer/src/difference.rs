//! The least change that turns one text into another, by Myers's algorithm in linear space.
//!
//! Where several are equally short, the choice decides where point and markers end up. So diagonals are tried in
//! the order that Emacs tries them, from the highest.

use std::ops::Range;
use std::time::Instant;

/// Each part of `old` that gives way, and the part of `new` that takes its place, in order.
/// There is no answer after the deadline.
pub(crate) fn changes(
    old: &[u32],
    new: &[u32],
    deadline: Option<Instant>,
) -> Option<Vec<(Range<usize>, Range<usize>)>> {
    let (mut found, mut pending) =
        (Vec::<(Range<usize>, Range<usize>)>::new(), vec![(0..old.len(), 0..new.len())]);
    while let Some((mut from, mut to)) = pending.pop() {
        let head = old[from.clone()].iter().zip(&new[to.clone()]).take_while(|(a, b)| a == b).count();
        (from.start, to.start) = (from.start + head, to.start + head);
        let tail = old[from.clone()]
            .iter()
            .rev()
            .zip(new[to.clone()].iter().rev())
            .take_while(|(a, b)| a == b)
            .count();
        (from.end, to.end) = (from.end - tail, to.end - tail);
        if !from.is_empty() && !to.is_empty() {
            let (x, y) = midpoint(&old[from.clone()], &new[to.clone()], deadline)?;
            pending.push((from.start + x..from.end, to.start + y..to.end));
            pending.push((from.start..from.start + x, to.start..to.start + y));
        } else if let Some(last) =
            found.last_mut().filter(|last| (last.0.end, last.1.end) == (from.start, to.start))
        {
            (last.0.end, last.1.end) = (from.end, to.end);
        } else if !from.is_empty() || !to.is_empty() {
            found.push((from, to));
        }
    }
    Some(found)
}

/// A point halfway along a shortest path, found by searching from both ends. Diagonal `k` has the points
/// where `x - y` is `k`. The texts must differ in their first characters, and in their last.
fn midpoint(old: &[u32], new: &[u32], deadline: Option<Instant>) -> Option<(usize, usize)> {
    let (width, height) = (old.len() as isize, new.len() as isize);
    let (goal, slot) = (width - height, |k: isize| (k + height + 1) as usize);
    // The farthest x that each search has reached on each diagonal.
    let (mut forward, mut backward) =
        (vec![-1; old.len() + new.len() + 3], vec![isize::MAX; old.len() + new.len() + 3]);
    (forward[slot(0)], backward[slot(goal)]) = (0, width);
    let diagonals = |middle: isize, cost: isize| {
        (middle - cost..=middle + cost).rev().step_by(2).filter(|k| (-height..=width).contains(k))
    };
    let is_same =
        |x: isize, k: isize| old.get(x as usize).is_some_and(|char| new.get((x - k) as usize) == Some(char));
    let point = |x: isize, k: isize| (x.clamp(0, width) as usize, (x - k).clamp(0, height) as usize);
    let mut cost = 0;
    while deadline.is_none_or(|deadline| Instant::now() < deadline) {
        cost += 1;
        for k in diagonals(0, cost) {
            let mut x = (forward[slot(k - 1)] + 1).max(forward[slot(k + 1)]);
            while is_same(x, k) {
                x += 1;
            }
            forward[slot(k)] = x;
            if goal % 2 != 0 && backward[slot(k)] <= x {
                return Some(point(x, k));
            }
        }
        for k in diagonals(goal, cost) {
            let mut x = backward[slot(k - 1)].min(backward[slot(k + 1)] - 1);
            while is_same(x - 1, k) {
                x -= 1;
            }
            backward[slot(k)] = x;
            if goal % 2 == 0 && (-cost..=cost).contains(&k) && x <= forward[slot(k)] {
                return Some(point(x, k));
            }
        }
    }
    None
}
