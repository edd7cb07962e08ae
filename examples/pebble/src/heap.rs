//! Values and the memory that they live in. There is no collector: all is freed when the program ends.

use crate::Pebble;
use std::cell::Cell;
use std::mem::offset_of;
use tracer::{Field, Layout, Tag, Width};

/// An integer is twice its number, so two are added or compared as they are.
pub const INTEGER: &Tag = &Tag { name: "integer", mask: 1, bits: 0, immediate: true, sticky: true };
pub const FLOAT: &Tag = &Tag { name: "float", mask: 3, bits: 1, immediate: false, sticky: true };
pub const ARRAY: &Tag = &Tag { name: "array", mask: 3, bits: 3, immediate: false, sticky: true };

// Each offset takes the tag off again.
pub const FLOAT_VALUE: &Field = &Field { width: Width::Float, ..Field::fixed("float", -1) };
pub const LENGTH: &Field = &Field { length: Some(INTEGER), ..Field::fixed("length", -3) };
pub const ELEMENT: &Field = &Field { scale: 2, region: 1, ..Field::fixed("element", 8 - 3) };

pub const NEW_FLOAT: Layout =
    Layout { tag: FLOAT, cursor: offset_of!(Pebble, heap.floats) as u32, size: 8, fixed_words: 1 };

const FLOATS_PER_BLOCK: usize = 8192;

#[derive(Default)]
pub struct Heap {
    /// The next free float and the end of its block. The tracer allocates from these by itself.
    pub floats: [u64; 2],
    blocks: Vec<Vec<Cell<u64>>>,
}

impl Heap {
    /// Returns the address of the words.
    fn keep(&mut self, block: Vec<Cell<u64>>) -> u64 {
        let address = block.as_ptr() as u64;
        self.blocks.push(block);
        address
    }

    pub fn refill_floats(&mut self) {
        let start = self.keep(vec![Cell::new(0); FLOATS_PER_BLOCK]);
        self.floats = [start, start + 8 * FLOATS_PER_BLOCK as u64];
    }

    pub fn float(&mut self, number: f64) -> u64 {
        self.keep(vec![Cell::new(number.to_bits())]) + u64::from(FLOAT.bits)
    }

    /// An array of zeros, if there is room.
    pub fn array(&mut self, length: usize) -> Option<u64> {
        let mut block = Vec::new();
        block.try_reserve_exact(1 + length).ok()?;
        block.resize(1 + length, Cell::new(0));
        block[0].set(2 * length as u64);
        Some(self.keep(block) + u64::from(ARRAY.bits))
    }
}
