//! Counting objects, for what Lisp may ask about memory.

use super::{POOLS, Pool, Shape, Space};

/// Numbers of objects by kind.
#[derive(Clone, Copy, Default)]
pub struct Census {
    pub conses: u64,
    pub floats: u64,
    pub symbols: u64,
    pub strings: u64,
    /// The storage of strings, and of bignums, bits and buffer text.
    pub raw_bytes: u64,
    /// Vectors, and whatever else has slots.
    pub vectors: u64,
    pub vector_slots: u64,
    pub bytes: u64,
}

impl Census {
    pub const VARIABLES: [&str; 7] = [
        "cons-cells-consed",
        "floats-consed",
        "vector-cells-consed",
        "symbols-consed",
        "string-chars-consed",
        "intervals-consed",
        "strings-consed",
    ];

    /// In the order of `VARIABLES`. Text properties are kept in vectors, and count as those.
    pub fn counts(self) -> [u64; 7] {
        [self.conses, self.floats, self.vector_slots, self.symbols, self.raw_bytes, 0, self.strings]
    }

    fn add_cells(&mut self, shape: Shape, size: usize, count: u64) {
        let own = if shape == Shape::String { Pool::STRING.cell_size() } else { size };
        self.add(shape, count, count * own as u64);
        if size > own {
            self.add(Shape::Raw, count, count * (size - own) as u64);
        }
    }

    fn add(&mut self, shape: Shape, objects: u64, bytes: u64) {
        self.bytes += bytes;
        match shape {
            Shape::Cons => self.conses += objects,
            Shape::Float => self.floats += objects,
            Shape::Symbol => self.symbols += objects,
            Shape::String => self.strings += objects,
            Shape::Raw => self.raw_bytes += bytes - 8 * objects,
            Shape::Table | Shape::Slots => {
                self.vectors += objects;
                self.vector_slots += bytes / 8 - objects;
            }
        }
    }
}

impl Space {
    /// All that was ever allocated.
    pub(crate) fn allocations(&self) -> Census {
        let mut census = Census::default();
        for (index, range) in self.free_ranges.iter().enumerate() {
            let (pool, bytes) =
                (Pool(index as u8), self.allocated[index] - (range.limit - range.cursor) as u64);
            census.add_cells(pool.shape(), pool.cell_size(), bytes / pool.cell_size() as u64);
        }
        census.add(Shape::Slots, 0, self.allocated[POOLS]);
        census.add(Shape::Raw, 0, self.allocated[POOLS + 1]);
        census
    }

    /// What has outlived a collection.
    pub(crate) fn survivors(&self) -> Census {
        let mut census = Census::default();
        for (start, shape, size) in self.used_blocks() {
            let count = self.old_cells(start, size).count() as u64;
            census.add_cells(shape, size, count);
        }
        census
    }
}
