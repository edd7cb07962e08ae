//! Sweeping: freeing what is still young after marking. It reads only side bytes.

use super::blocks::{BLOCK, Use};
use super::{FREE, GRANULE, MIN_OLD_GROWTH, Marker, OLD};

impl Marker<'_> {
    pub fn finish(mut self) {
        self.trace();
        self.settle_weak_tables();
        let heap = self.heap;
        let mut young_blocks = std::mem::take(&mut heap.young_blocks);
        for block in young_blocks.drain(..).rev() {
            let start = heap.block_start(block);
            match heap.blocks.uses[block as usize] {
                Use::Free | Use::Continued(_) => {}
                // Dropping the dead entries of a weak table logs granules of its storage.
                Use::Large(_, _) if heap.state(start) >= OLD => {}
                Use::Large(_, span) => {
                    heap.side_bytes(start, span as usize * BLOCK).fill(FREE);
                    heap.blocks.release(block, span);
                }
                Use::Cells(pool) => {
                    let states = heap.side_bytes(start, BLOCK);
                    let mut old_granules = 0u16;
                    for state in states.iter_mut() {
                        *state &= OLD;
                        old_granules += u16::from(*state / OLD);
                    }
                    if old_granules == 0 {
                        heap.blocks.release(block, 1);
                        continue;
                    }
                    let size = pool.cell_size();
                    let live = match size {
                        GRANULE => old_granules.into(),
                        _ => states.iter().step_by(size / GRANULE).filter(|&&state| state == OLD).count(),
                    };
                    // A fuller block gives runs too short to repay finding them.
                    if live * 2 <= BLOCK / size {
                        heap.supplies[pool.0 as usize].recyclable.push(block);
                    }
                }
            }
        }
        heap.young_blocks = young_blocks;
        if self.full {
            heap.old_limit = heap.old_bytes + (heap.old_bytes / 4 * 3).max(MIN_OLD_GROWTH);
            heap.review_allowance();
        } else {
            heap.adapt_nursery(heap.old_bytes - self.old_bytes_before);
        }
        heap.collections += 1;
        heap.reset_budget();
    }
}
