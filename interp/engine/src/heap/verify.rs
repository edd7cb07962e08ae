//! The barrier verifier of the stress mode.

use super::blocks::{BLOCK, Use};
use super::mark::contents;
use super::{FREE, Heap, LOGGED, OLD, Shape, YOUNG};

impl Heap {
    /// Panics if an old object refers to a young one from a granule that is not logged, or to a free cell.
    pub(super) fn verify_barrier(&self) {
        for (block, purpose) in self.blocks.uses.iter().enumerate() {
            let start = self.block_start(block as u32);
            match *purpose {
                Use::Free | Use::Continued(_) => {}
                Use::Large(shape, _) => self.verify_cell(start, shape),
                Use::Cells(pool) => {
                    let size = pool.cell_size();
                    (0..BLOCK / size).for_each(|cell| self.verify_cell(start + cell * size, pool.shape()));
                }
            }
        }
    }

    #[inline(always)]
    fn verify_cell(&self, cell: usize, shape: Shape) {
        if self.state(cell) < OLD {
            return;
        }
        // SAFETY: an old cell holds an initialized object of its block's shape.
        for slot in unsafe { contents(cell, shape) } {
            let Some(target) = self.address_of(*slot).filter(|_| !slot.is_builtin_symbol()) else { continue };
            let logged = self.state(std::ptr::from_ref(slot) as usize) == LOGGED;
            assert!(self.state(target) != FREE, "an old {shape:?} refers to a free cell");
            assert!(
                self.state(target) != YOUNG || logged,
                "a store into an old {shape:?} missed the barrier"
            );
        }
    }
}
