//! A small change that turns one text into another, by Myers's algorithm in linear space.
//!
//! Which change is found decides where point and markers end up. So diagonals are tried in the order that Emacs tries
//! them, from the highest, and a costly search settles for less where Emacs's does.

use std::ops::Range;
use std::time::Instant;

/// A run of equal characters that is worth splitting the texts at, once the search has cost `PATIENCE`.
const LONG_RUN: isize = 20;
const PATIENCE: isize = 200;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// There is no answer after it.
    pub deadline: Option<Instant>,
    /// At this cost, a search takes the best that it has.
    pub cost: isize,
}

/// Each part of `old` that gives way, and the part of `new` that takes its place, in order.
pub(crate) fn changes(old: &[u32], new: &[u32], limits: Limits) -> Option<Vec<(Range<usize>, Range<usize>)>> {
    let (mut found, mut pending) =
        (Vec::<(Range<usize>, Range<usize>)>::new(), vec![(0..old.len(), 0..new.len(), false)]);
    while let Some((mut from, mut to, is_cheap)) = pending.pop() {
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
            let Split { x, y, are_cheap } = split(&old[from.clone()], &new[to.clone()], is_cheap, limits)?;
            pending.push((from.start + x..from.end, to.start + y..to.end, are_cheap[1]));
            pending.push((from.start..from.start + x, to.start..to.start + y, are_cheap[0]));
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

struct Split {
    x: usize,
    y: usize,
    /// For each half, whether a search has crossed it, so that its shortest path is affordable.
    are_cheap: [bool; 2],
}

/// A search from one end of the texts. Its x and y count from that end, and diagonal `k` is where `x - y` is `k`.
struct Search<'a> {
    old: &'a [u32],
    new: &'a [u32],
    is_backward: bool,
    cost: isize,
    /// The farthest x on each diagonal, for `k` = 0, -1, 1, -2 and so on.
    farthest: Vec<isize>,
    has_long_run: bool,
}

fn slot(k: isize) -> usize {
    (k << 1 ^ k >> (isize::BITS - 1)) as usize
}

impl<'a> Search<'a> {
    fn new(old: &'a [u32], new: &'a [u32], is_backward: bool) -> Search<'a> {
        Search { old, new, is_backward, cost: 0, farthest: vec![0], has_long_run: false }
    }

    fn size(&self) -> (isize, isize) {
        (self.old.len() as isize, self.new.len() as isize)
    }

    fn reach(&self, k: isize) -> isize {
        self.farthest.get(slot(k)).copied().unwrap_or(-1)
    }

    fn diagonals(&self) -> impl Iterator<Item = isize> + use<> {
        let ((width, height), cost, is_backward) = (self.size(), self.cost, self.is_backward);
        (0..=cost)
            .map(move |step| if is_backward { 2 * step - cost } else { cost - 2 * step })
            .filter(move |k| (-height..=width).contains(k))
    }

    fn is_same(&self, x: isize, k: isize) -> bool {
        let char = |text: &[u32], at: isize| {
            text.get(if self.is_backward { text.len() as isize - 1 - at } else { at } as usize).copied()
        };
        char(self.old, x).is_some_and(|old| char(self.new, x - k) == Some(old))
    }

    fn split_at(&self, x: isize, k: isize, has_met: bool) -> Split {
        let (width, height) = self.size();
        let (x, y) = (x.clamp(0, width), (x - k).clamp(0, height));
        let (x, y) = if self.is_backward { (width - x, height - y) } else { (x, y) };
        Split {
            x: x as usize,
            y: y as usize,
            are_cheap: [has_met || !self.is_backward, has_met || self.is_backward],
        }
    }

    /// Goes one edit further on each diagonal, unless it meets the other search.
    fn advance(&mut self, other: &Search) -> Option<Split> {
        let (width, height) = self.size();
        (self.cost, self.has_long_run) = (self.cost + 1, false);
        self.farthest.resize(slot(self.cost) + 1, -1);
        let may_meet = (width - height + self.cost + other.cost) % 2 == 0;
        for k in self.diagonals() {
            let start = (self.reach(k - 1) + 1).max(self.reach(k + 1));
            let x = start + (start..).take_while(|&x| self.is_same(x, k)).count() as isize;
            self.farthest[slot(k)] = x;
            self.has_long_run |= x - start > LONG_RUN;
            let opposite = other.reach(width - height - k);
            if may_meet && opposite >= 0 && x + opposite >= width {
                return Some(self.split_at(x, k, true));
            }
        }
        None
    }

    /// The end of a long run that is far along for what it has cost.
    fn shortcut(&self) -> Option<Split> {
        let (width, height) = self.size();
        let progress = |k: isize| 2 * self.reach(k) - k;
        let is_good = |&k: &isize| {
            let x = self.reach(k);
            progress(k) > 12 * (self.cost + k.abs())
                && (LONG_RUN..width).contains(&x)
                && (LONG_RUN..height).contains(&(x - k))
                && (x - LONG_RUN..x).all(|x| self.is_same(x, k))
        };
        let k = self.diagonals().filter(is_good).min_by_key(|&k| -progress(k))?;
        Some(self.split_at(self.reach(k), k, false))
    }

    /// The farthest point, and how many characters of both texts lie before it.
    fn best(&self) -> Option<(isize, Split)> {
        let (width, height) = self.size();
        let points = self.diagonals().map(|k| (self.reach(k).min(width).min(height + k), k));
        points.min_by_key(|&(x, k)| k - 2 * x).map(|(x, k)| (2 * x - k, self.split_at(x, k, false)))
    }
}

/// A point on a short path, found by searching from both ends. The texts must differ in their first characters, and
/// in their last.
fn split(old: &[u32], new: &[u32], is_cheap: bool, limits: Limits) -> Option<Split> {
    let (mut forward, mut backward) = (Search::new(old, new, false), Search::new(old, new, true));
    while limits.deadline.is_none_or(|deadline| Instant::now() < deadline) {
        if let Some(middle) = forward.advance(&backward).or_else(|| backward.advance(&forward)) {
            return Some(middle);
        } else if is_cheap {
            continue;
        }
        if forward.cost > PATIENCE
            && (forward.has_long_run || backward.has_long_run)
            && let Some(shortcut) = forward.shortcut().or_else(|| backward.shortcut())
        {
            return Some(shortcut);
        }
        if forward.cost >= limits.cost {
            let (ahead, behind) = forward.best().zip(backward.best())?;
            return Some(if ahead.0 > behind.0 { ahead.1 } else { behind.1 });
        }
    }
    None
}
