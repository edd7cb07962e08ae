//! What the translator knows of Emacs's operand stack: where each value is now.

use super::instruction::Operand;
use std::ops::Range;
use tracer::Slot;

/// The slot that the value at this depth has at a jump.
#[inline(always)]
pub(super) fn own_slot(depth: usize) -> Slot {
    depth as Slot + 1
}

/// Most of a deep stack is variables that lie in their own slots, and no operation walks over those.
pub(super) struct OperandStack {
    /// The values below this depth are in their own slots, whatever `operands` has for them.
    settled: usize,
    len: usize,
    operands: Vec<Operand>,
}

impl OperandStack {
    pub fn with_room(depth: usize) -> OperandStack {
        OperandStack { settled: 0, len: 0, operands: vec![Operand::Slot(0); depth] }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn at(&self, depth: usize) -> Operand {
        debug_assert!(depth < self.len);
        if depth < self.settled { Operand::Slot(own_slot(depth)) } else { self.operands[depth] }
    }

    /// The depths whose values may be elsewhere than in their own slots.
    #[inline(always)]
    pub fn unsettled(&self) -> Range<usize> {
        self.settled..self.len
    }

    #[inline(always)]
    pub fn push(&mut self, operand: Operand) {
        self.operands[self.len] = operand;
        self.len += 1;
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Operand {
        let top = self.at(self.len - 1);
        self.truncate(self.len - 1);
        top
    }

    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        (self.len, self.settled) = (len, self.settled.min(len));
    }

    /// Notes that the value at this depth is in its own slot.
    #[inline(always)]
    pub fn settle(&mut self, depth: usize) {
        self.operands[depth] = Operand::Slot(own_slot(depth));
    }

    /// Makes it `len` values, each in its own slot.
    #[inline(always)]
    pub fn settle_all(&mut self, len: usize) {
        (self.len, self.settled) = (len, len);
    }
}
