//! Sweeping: freeing what is still young after marking. It reads only side bytes.

use super::blocks::{BLOCK, Use};
use super::{Collection, FREE, GRANULE, NURSERY, OLD, OLD_GROWTH, Space};

/// Returns how many of the granules are old. So few can be counted in a byte, which suits vector instructions.
#[inline(always)]
fn free_young(states: &mut [u8; 128]) -> usize {
    states.iter_mut().for_each(|state| *state &= OLD);
    states.iter().fold(0u8, |old, state| old + state / OLD).into()
}

impl Collection<'_> {
    pub(crate) fn finish(self) {
        let space = self.space;
        assert!(space.log.is_empty(), "the collector stored through the write barrier");
        space.spared = self.spared.into_iter().filter(|&cell| space.state(cell) < OLD).collect();
        let mut young_blocks = std::mem::take(&mut space.young_blocks);
        for block in young_blocks.drain(..).rev() {
            let start = space.block_start(block);
            if space.spared.contains(&start) {
                continue;
            } else if space.is_stressed() {
                space.poison_young(block);
            }
            match space.blocks.uses[block as usize] {
                Use::Free | Use::Continued(_) => {}
                Use::Large(_, _) if space.state(start) >= OLD => {}
                Use::Large(_, span) => {
                    space.side_bytes(start, span as usize * BLOCK).fill(FREE);
                    space.blocks.release(block, span);
                }
                Use::Cells(pool) => {
                    let states = space.side_bytes(start, BLOCK);
                    let old_granules: usize = states.as_chunks_mut().0.iter_mut().map(free_young).sum();
                    if old_granules == 0 {
                        space.blocks.release(block, 1);
                        continue;
                    }
                    let size = pool.cell_size();
                    let live = match size {
                        GRANULE => old_granules,
                        _ => states.iter().step_by(size / GRANULE).filter(|&&state| state == OLD).count(),
                    };
                    // A fuller block gives runs too short to repay finding them.
                    if live * 2 <= BLOCK / size {
                        space.supplies[pool.0 as usize].recyclable.push(block);
                    }
                }
            }
        }
        young_blocks.extend(space.spared.iter().map(|cell| ((cell - space.base) / BLOCK) as u32));
        space.young_blocks = young_blocks;
        if self.full {
            let least = (4 * space.old_bytes).clamp(*OLD_GROWTH.start(), *OLD_GROWTH.end());
            space.old_limit = space.old_bytes + (space.old_bytes / 4 * 3).max(least);
            space.review_allowance();
            space.return_idle_pages();
            if space.is_stressed() {
                space.verify();
            }
        } else {
            space.adapt_nursery(space.old_bytes - self.old_bytes_before);
        }
        space.collections += 1;
        space.reset_budget();
    }
}

impl Space {
    /// Gives back the free blocks that will not be needed before the next full collection.
    fn return_idle_pages(&mut self) {
        let needed = self.old_limit.saturating_sub(self.old_bytes) + 2 * NURSERY.end();
        for blocks in self.blocks.take_idle(needed / BLOCK) {
            // SAFETY: the blocks are free, so nothing reads what they held. If this fails, they only stay resident.
            unsafe {
                libc::madvise(
                    self.block_start(blocks.start as u32) as _,
                    blocks.len() * BLOCK,
                    libc::MADV_DONTNEED,
                )
            };
        }
    }
}
