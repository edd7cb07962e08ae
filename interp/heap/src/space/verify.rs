//! The checks of the stress mode.

use super::blocks::{BLOCK, Use};
use super::mark::{contents, holds_own_bytes, shape_of};
use super::{FREE, GRANULE, LOGGED, Shape, Space, YOUNG};
use crate::value::RawValue;

/// A word of this byte is a reference to an address that cannot be mapped. As a count, it is far too large.
const POISON: u8 = 0xD1;

impl Space {
    /// Panics unless each old object refers only to live objects, each of the shape that its tag says, and to
    /// young ones only from granules that are logged.
    pub(super) fn verify(&self) {
        let image_end = self.block_start(self.image_blocks as u32);
        self.for_each_old(|cell, shape| {
            // SAFETY: an old cell holds an initialized object of its block's shape.
            let slots = unsafe { contents(cell, shape) };
            let own_bytes = (shape == Shape::String && holds_own_bytes(cell, &slots))
                .then(|| cell + size_of_val(&*slots));
            for slot in slots.iter() {
                let Some(target) = self.address_of(*slot) else { continue };
                if (self.base..image_end).contains(&target)
                    || slot.is_builtin_symbol()
                    || Some(target) == own_bytes
                {
                    continue;
                }
                let is_object = self.cell_at(target) == Some((target, shape_of(*slot)));
                assert!(is_object && self.state(target) != FREE, "an old {shape:?} refers to a free cell");
                let granule = std::ptr::from_ref(slot) as usize / GRANULE * GRANULE;
                let is_logged = || self.state(granule) == LOGGED || self.log.contains(&granule);
                assert!(
                    self.state(target) != YOUNG || is_logged(),
                    "a store into an old {shape:?} missed the barrier"
                );
            }
        });
    }

    /// Overwrites what the sweep is about to free in a block, so that any use of it goes wrong at once.
    pub(super) fn poison_young(&mut self, block: u32) {
        let size = match self.blocks.uses[block as usize] {
            Use::Cells(pool) => pool.cell_size(),
            Use::Large(_, span) => span as usize * BLOCK,
            Use::Free | Use::Continued(_) => return,
        };
        let cells = (0..(BLOCK / size).max(1)).map(|index| self.block_start(block) + index * size);
        for cell in cells.filter(|&cell| self.state(cell) == YOUNG) {
            // SAFETY: the cell is in the arena, and was not marked.
            unsafe { (cell as *mut u8).write_bytes(POISON, size) };
        }
    }
}
