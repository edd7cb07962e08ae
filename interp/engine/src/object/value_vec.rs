//! A growable vector that the collector can see.

use crate::{NIL, Result, Value, Vector, Vm};

const INLINE: usize = 8;

/// Values that stay alive while this is on the native stack. A long row spills to the Lisp heap.
pub struct ValueVec {
    inline: [Value; INLINE],
    spilled: Option<Vector>,
    len: usize,
}

impl Default for ValueVec {
    #[inline(always)]
    fn default() -> ValueVec {
        ValueVec { inline: [NIL; INLINE], spilled: None, len: 0 }
    }
}

impl ValueVec {
    /// The elements of a proper list.
    #[inline]
    pub fn of_list(vm: &mut Vm, list: Value) -> Result<ValueVec> {
        let mut values = ValueVec::default();
        values.extend_with_list(vm, list).map(|()| values)
    }

    #[inline]
    pub fn extend_with_list(&mut self, vm: &mut Vm, list: Value) -> Result<()> {
        let mut tails = list.tails();
        tails.by_ref().for_each(|tail| self.push(vm, tail.car()));
        tails.check_tail(vm)
    }

    #[inline]
    pub fn extend(&mut self, vm: &mut Vm, values: impl IntoIterator<Item = Value>) {
        values.into_iter().for_each(|value| self.push(vm, value));
    }

    #[inline(always)]
    pub fn push(&mut self, vm: &mut Vm, value: impl Into<Value>) {
        if self.len == self.spilled.map_or(INLINE, |vector| vector.slots().len()) {
            self.grow(vm);
        }
        self.len += 1;
        self.set(vm, self.len - 1, value);
    }

    #[inline(never)]
    fn grow(&mut self, vm: &mut Vm) {
        let larger = vm.filled_vector(self.len * 2, NIL);
        self.iter().enumerate().for_each(|(index, &value)| larger.slots().set(vm, index, value));
        self.spilled = Some(larger);
    }

    #[inline(always)]
    pub fn set(&mut self, vm: &mut Vm, index: usize, value: impl Into<Value>) {
        assert!(index < self.len);
        match self.spilled {
            Some(vector) => vector.slots().set(vm, index, value),
            None => self.inline[index] = value.into(),
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Value> {
        let last = *self.last()?;
        self.len -= 1;
        Some(last)
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }
}

impl std::ops::Deref for ValueVec {
    type Target = [Value];

    #[inline(always)]
    fn deref(&self) -> &[Value] {
        &self.spilled.map_or(&self.inline[..], |vector| vector.slots().as_slice())[..self.len]
    }
}
