//! Overlays, in a treap for each buffer. They are ordered by their starts, the one placed last first.
//!
//! A node's start is relative to its parent's, so an edit moves all later overlays by changing one path.

use crate::{Buffer, Heap, object_type};
use std::ops::Range;

object_type!(Overlay, OVERLAY, "overlayp" {
    buffer set_buffer: Option<Buffer>,
    plist set_plist: Value,
    front_advances set_front_advances: bool,
    rear_advances set_rear_advances: bool,
    /// How many overlays were made before it.
    serial set_serial: usize,
    offset set_offset: i64,
    length set_length: i64,
    /// The furthest end in its subtree, from its own start.
    reach set_reach: i64,
    parent set_parent: Option<Overlay>,
    left set_left: Option<Overlay>,
    right set_right: Option<Overlay>,
});

type Tree = Option<Overlay>;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Left,
    Right,
}

impl Overlay {
    /// Where it is, if it has a buffer.
    pub fn span(self) -> Range<usize> {
        let start: i64 = self.ancestry().map(Overlay::offset).sum();
        start as usize..(start + self.length()) as usize
    }

    /// Puts it in a buffer, or moves it.
    pub fn place(self, heap: &mut Heap, buffer: Buffer, span: Range<usize>) {
        if self.buffer() == Some(buffer) && self.span().start == span.start {
            self.set_length(heap, span.len() as i64);
            return self.ancestry().for_each(|node| node.update_reach(heap));
        }
        self.remove(heap);
        self.set_buffer(heap, Some(buffer));
        self.set_offset(heap, span.start as i64);
        self.set_length(heap, span.len() as i64);
        self.update_reach(heap);
        let (before, after) = split(heap, buffer.overlays(), self.offset());
        let before = merge(heap, before, Some(self));
        let all = merge(heap, before, after);
        buffer.set_overlays(heap, all);
    }

    /// Takes it out of its buffer.
    pub fn remove(self, heap: &mut Heap) {
        let Some(buffer) = self.buffer() else { return };
        let (left, right) = (self.take(heap, Side::Left), self.take(heap, Side::Right));
        let heir = merge(heap, left, right);
        match self.parent() {
            Some(parent) => {
                parent.set_child(
                    heap,
                    if parent.left() == Some(self) { Side::Left } else { Side::Right },
                    heir,
                );
                parent.ancestry().for_each(|node| node.update_reach(heap));
            }
            None => buffer.set_overlays(heap, heir),
        }
        self.set_parent(heap, None);
        self.set_buffer(heap, None);
    }

    fn ancestry(self) -> impl Iterator<Item = Overlay> {
        std::iter::successors(Some(self), |node| node.parent())
    }

    /// A parent outweighs its children. Weights are as good as random, which keeps the tree shallow.
    fn weight(self) -> u64 {
        lisp_text::hash_bytes(&self.serial().to_ne_bytes())
    }

    fn child(self, side: Side) -> Tree {
        if side == Side::Left { self.left() } else { self.right() }
    }

    fn set_child(self, heap: &mut Heap, side: Side, child: Tree) {
        if side == Side::Left {
            self.set_left(heap, child)
        } else {
            self.set_right(heap, child)
        }
        child.into_iter().for_each(|child| child.set_parent(heap, Some(self)));
    }

    fn move_by(self, heap: &mut Heap, distance: i64) {
        self.set_offset(heap, self.offset() + distance);
    }

    fn update_reach(self, heap: &mut Heap) {
        let children = self.left().into_iter().chain(self.right());
        self.set_reach(
            heap,
            children.map(|child| child.offset() + child.reach()).fold(self.length(), i64::max),
        );
    }

    /// Cuts off a subtree. Its start is then relative to what this node's is.
    fn take(self, heap: &mut Heap, side: Side) -> Tree {
        let child = self.child(side)?;
        self.set_child(heap, side, None);
        child.set_parent(heap, None);
        child.move_by(heap, self.offset());
        Some(child)
    }

    /// The inverse of `take`. Returns this node.
    fn with(self, heap: &mut Heap, side: Side, child: Tree) -> Tree {
        child.into_iter().for_each(|child| child.move_by(heap, -self.offset()));
        self.set_child(heap, side, child);
        self.update_reach(heap);
        Some(self)
    }
}

/// Those that start before `at`, and the others.
fn split(heap: &mut Heap, tree: Tree, at: i64) -> (Tree, Tree) {
    let Some(node) = tree else { return (None, None) };
    let side = if node.offset() < at { Side::Right } else { Side::Left };
    let child = node.take(heap, side);
    let (before, after) = split(heap, child, at);
    if side == Side::Right {
        (node.with(heap, side, before), after)
    } else {
        (before, node.with(heap, side, after))
    }
}

fn merge(heap: &mut Heap, before: Tree, after: Tree) -> Tree {
    let (Some(first), Some(second)) = (before, after) else { return before.or(after) };
    let (top, side) =
        if first.weight() > second.weight() { (first, Side::Right) } else { (second, Side::Left) };
    let child = top.take(heap, side);
    let child = if side == Side::Right { merge(heap, child, after) } else { merge(heap, before, child) };
    top.with(heap, side, child)
}

/// `after` is relative to the start of the tree's parent.
fn shift(heap: &mut Heap, tree: Tree, after: i64, distance: i64) {
    let Some(node) = tree else { return };
    let after = after - node.offset();
    if after < 0 {
        node.move_by(heap, distance);
        node.left().into_iter().for_each(|left| left.move_by(heap, -distance));
        shift(heap, node.left(), after - distance, distance);
    } else {
        shift(heap, node.right(), after, distance);
    }
    node.update_reach(heap);
}

fn gather(tree: Tree, origin: i64, (low, high): (i64, i64), found: &mut Vec<(Overlay, Range<usize>)>) {
    let Some(node) = tree.filter(|node| origin + node.offset() + node.reach() >= low) else { return };
    let (start, end) = (origin + node.offset(), origin + node.offset() + node.length());
    gather(node.left(), start, (low, high), found);
    if start <= high {
        found.extend((end >= low).then_some((node, start as usize..end as usize)));
        gather(node.right(), start, (low, high), found);
    }
}

impl Buffer {
    /// The overlays that start by `high` and end at `low` or later, in order and with their spans.
    #[inline]
    pub fn overlays_touching(self, low: usize, high: usize) -> Vec<(Overlay, Range<usize>)> {
        let mut found = Vec::new();
        if self.overlays().is_some() {
            gather(self.overlays(), 0, (low as i64, high as i64), &mut found);
        }
        found
    }

    pub fn all_overlays(self) -> Vec<(Overlay, Range<usize>)> {
        self.overlays_touching(0, i64::MAX as usize)
    }

    /// The last start of an overlay before `at`, and the first from there on.
    pub fn overlay_starts_around(self, at: usize) -> (Option<usize>, Option<usize>) {
        let (mut tree, mut start, mut around) = (self.overlays(), 0, (None, None));
        while let Some(node) = tree {
            start += node.offset();
            let (nearest, side) =
                if start < at as i64 { (&mut around.0, Side::Right) } else { (&mut around.1, Side::Left) };
            (*nearest, tree) = (Some(start as usize), node.child(side));
        }
        around
    }

    /// Moves the overlays that start beyond `after`. They must not pass any other's start.
    pub fn shift_overlays(self, heap: &mut Heap, after: usize, distance: i64) {
        shift(heap, self.overlays(), after as i64, distance);
    }
}
