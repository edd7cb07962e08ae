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
            return self.update_reaches(heap);
        }
        self.remove(heap);
        self.set_buffer(heap, Some(buffer));
        let length = span.len() as i64;
        self.set_length(heap, length);
        // It goes below the nodes that outweigh it, and the subtree that was there is split between its sides.
        let (mut tree, mut above, mut offset, weight) =
            (buffer.overlays(), None, span.start as i64, self.weight());
        while let Some(node) = tree.filter(|node| node.weight() > weight) {
            offset -= node.offset();
            if node.reach() < offset + length {
                node.set_reach(heap, offset + length);
            }
            let side = if offset > 0 { Side::Right } else { Side::Left };
            (tree, above) = (node.child(side), Some((node, side)));
        }
        let (before, after) = split(heap, tree, offset);
        self.set_offset(heap, offset);
        self.with(heap, Side::Left, before);
        self.with(heap, Side::Right, after);
        match above {
            Some((parent, side)) => parent.set_child(heap, side, Some(self)),
            None => buffer.set_overlays(heap, Some(self)),
        }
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
                parent.update_reaches(heap);
            }
            None => buffer.set_overlays(heap, heir),
        }
        self.set_parent(heap, None);
        self.set_buffer(heap, None);
    }

    fn ancestry(self) -> impl Iterator<Item = Overlay> {
        std::iter::successors(Some(self), |node| node.parent())
    }

    /// A parent outweighs its children. The zeros that a serial number ends with count first, which balances overlays that were
    /// made in the order of the text. Beyond that weights are as good as random, which keeps any other tree shallow.
    fn weight(self) -> u64 {
        const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
        const RANK_BITS: u32 = 6;
        let number = self.serial() as u64 + 1;
        let spread = number.wrapping_mul(ODD);
        u64::from(number.trailing_zeros()) << (u64::BITS - RANK_BITS)
            | (spread ^ spread >> 32).wrapping_mul(ODD) >> RANK_BITS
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

    #[inline(always)]
    fn update_reach(self, heap: &mut Heap) {
        let reach = |child: Tree| child.map_or(0, |child| child.offset() + child.reach());
        self.set_reach(heap, self.length().max(reach(self.left())).max(reach(self.right())));
    }

    /// Updates this node, and those above it for as long as that changes anything.
    fn update_reaches(self, heap: &mut Heap) {
        for node in self.ancestry() {
            let old = node.reach();
            node.update_reach(heap);
            if node.reach() == old {
                break;
            }
        }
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

fn gather(tree: Tree, origin: i64, (low, high): (i64, i64), visit: &mut impl FnMut(Overlay, Range<usize>)) {
    let (mut tree, mut start) = (tree, origin);
    while let Some(node) = tree.filter(|node| start + node.offset() + node.reach() >= low) {
        start += node.offset();
        if start > high {
            tree = node.left();
            continue;
        }
        if node.left().is_some_and(|left| start + left.offset() + left.reach() >= low) {
            gather(node.left(), start, (low, high), visit);
        }
        if start + node.length() >= low {
            visit(node, start as usize..(start + node.length()) as usize);
        }
        tree = node.right();
    }
}

impl Buffer {
    /// Like `overlays_touching`, one at a time.
    #[inline]
    pub fn visit_overlays(self, low: usize, high: usize, mut visit: impl FnMut(Overlay, Range<usize>)) {
        gather(self.overlays(), 0, (low as i64, high as i64), &mut visit);
    }
    /// The overlays that start by `high` and end at `low` or later, in order and with their spans.
    #[inline]
    pub fn overlays_touching(self, low: usize, high: usize) -> Vec<(Overlay, Range<usize>)> {
        let mut found = Vec::new();
        if self.overlays().is_some() {
            self.visit_overlays(low, high, |overlay, span| found.push((overlay, span)));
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
