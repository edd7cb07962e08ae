//! Boxes of floats that follow each other share one allocation.

use super::{Optimizer, Value};
use crate::ir::{Binary, Class, JOINED, Layout, Op, Ref};

/// A longer row would seldom fit the holes between live boxes.
const MAX_BOXES: u32 = 8;

impl Optimizer<'_> {
    /// Makes a box by enlarging the last allocation, if that was of boxes and nothing since could have collected.
    pub(super) fn join_box(&mut self, layout: Layout, words: &[Ref]) -> Option<Ref> {
        let (&[float], first) = (words, Ref(self.memory.last_safepoint)) else { return None };
        let Op::New(row) = self.out[first].op else { return None };
        let is_box = |words: &[Ref]| matches!(*words, [word] if self.out.class(word) == Class::Float);
        let fits = Layout { size: row.size, ..layout } == row && row.size < MAX_BOXES * layout.size;
        if !(self.passes.boxes && fits && is_box(words) && is_box(&self.out[first].args)) {
            return None;
        }
        self.fired.push("boxes");
        self.out.instructions[first.index()].op = Op::New(Layout { size: row.size + layout.size, ..row });
        let place = self.constant(Class::Word, u64::from(row.size) - u64::from(layout.tag.bits));
        self.store(&JOINED, false, Value::Real(first), Some(place), Value::Real(float));
        let distance = self.constant(Class::Word, row.size.into());
        Some(self.emit(Op::Binary(Binary::Add), &[first, distance]))
    }
}
