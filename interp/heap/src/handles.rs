//! Values that something outside the heap holds by number, for as long as it likes.

use crate::{Rooted, Value};
use hashbrown::HashMap;

/// Keeps each value alive until it was released as often as it was held. A value has one number meanwhile.
#[derive(Default)]
pub struct Handles {
    /// By number: a value, and how often it is held.
    entries: Rooted<(Value, usize)>,
    /// By a value's bits, which stay the same since nothing moves.
    numbers: HashMap<u64, usize>,
    free: Vec<usize>,
}

impl Handles {
    pub fn hold(&mut self, value: Value) -> usize {
        let number = *self.numbers.entry(value.bits()).or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.entries.push((value, 0));
                self.entries.len() - 1
            })
        });
        self.entries[number] = (value, self.entries[number].1 + 1);
        number
    }

    pub fn get(&self, number: usize) -> Option<Value> {
        self.entries.get(number).filter(|entry| entry.1 > 0).map(|entry| entry.0)
    }

    /// Does nothing if `value` is not held.
    pub fn release(&mut self, value: Value) {
        let Some(&number) = self.numbers.get(&value.bits()) else { return };
        self.entries[number].1 -= 1;
        if self.entries[number].1 == 0 {
            self.entries[number].0 = crate::NIL;
            self.numbers.remove(&value.bits());
            self.free.push(number);
        }
    }

    pub fn count(&self) -> usize {
        self.numbers.len()
    }
}
