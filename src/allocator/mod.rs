//! The runner's allocator. Most of its cost is that of fresh pages and of misses in the cache, so it keeps blocks close together.
//!
//! A block is a spare one of its size, or else comes from the pool. What does not fit there is left to mimalloc, which gives memory
//! back to the system, but sets megabytes aside for its many sizes.

mod pool;
mod spares;

use mimalloc::{MiMalloc, sys};
use spares::Size;
use std::alloc::{GlobalAlloc, Layout};
use std::ptr::NonNull;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

struct Allocator;

/// The layout that the pool or mimalloc is told.
#[inline(always)]
fn padded(layout: Layout) -> Layout {
    Size::of(layout)
        .and_then(|size| Layout::from_size_align(size.bytes(), layout.align()).ok())
        .unwrap_or(layout)
}

/// # Safety
/// The size is not zero.
#[inline(never)]
unsafe fn new_block(layout: Layout) -> *mut u8 {
    // SAFETY: the caller's promise.
    unsafe { pool::allocate(layout).map_or_else(|| MiMalloc.alloc(layout), NonNull::as_ptr) }
}

/// # Safety
/// `new_block` gave the block for this layout, and it is not used again.
#[inline(never)]
unsafe fn release(block: *mut u8, layout: Layout) {
    // SAFETY: the caller's promise, and the address tells where the block came from.
    unsafe {
        if pool::contains(block) { pool::release(block, layout) } else { MiMalloc.dealloc(block, layout) }
    }
}

// SAFETY: each block has its `padded` layout, and goes back to where it came from with that.
unsafe impl GlobalAlloc for Allocator {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match Size::of(layout).and_then(spares::take) {
            Some(spare) => spare.as_ptr(),
            // SAFETY: the caller's promise.
            None => unsafe { new_block(padded(layout)) },
        }
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise, and the bytes that are cleared are those of the new block.
        unsafe {
            if layout.size() > pool::LARGEST_BLOCK {
                return MiMalloc.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            NonNull::new(block).into_iter().for_each(|block| block.write_bytes(0, layout.size()));
            block
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise. Two blocks do not overlap, and each has the bytes that are copied.
        unsafe {
            let resized = Layout::from_size_align_unchecked(size, layout.align());
            if !pool::contains(block) {
                return MiMalloc.realloc(block, padded(layout), padded(resized).size());
            } else if Size::of(layout).is_none() && pool::resize(block, layout, padded(resized).size()) {
                return block;
            }
            let moved = self.alloc(resized);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise. A spare is never released, so only the pool's blocks become one.
        unsafe {
            if !Size::of(layout).is_some_and(|size| pool::contains(block) && spares::keep(block, size)) {
                release(block, padded(layout));
            }
        }
    }
}

/// Call this on the main thread, before anything is allocated.
pub fn configure() {
    // It would reserve a gigabyte at once, which a limit on the address space leaves no room for.
    const FIRST_RESERVATION_KIB: std::ffi::c_long = 32 << 10;
    // SAFETY: this only sets a number, and there is no other thread yet.
    unsafe { sys::mi_option_set(sys::mi_option_arena_reserve, FIRST_RESERVATION_KIB) };
    pool::open();
    spares::keep_on_this_thread();
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each block is filled with a byte of its own, so one that overlaps another or loses its contents shows.
    fn churn(seed: u64) -> Vec<Vec<u8>> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut blocks = vec![Vec::new(); 200];
        for _ in 0..5000 {
            let (index, bits) =
                (random.usize(..blocks.len()), random.choice([4, 8, 11, 11, 15, 19]).unwrap());
            let (block, len) = (&mut blocks[index], random.usize(..1 << bits));
            assert!(*block == vec![index as u8; block.len()]);
            if random.bool() {
                *block = vec![0; len];
                assert!(block.iter().all(|&byte| byte == 0));
                block.fill(index as u8);
            } else {
                block.resize(len, index as u8);
                block.shrink_to_fit();
            }
        }
        blocks
    }

    #[test]
    fn blocks_keep_their_bytes_on_any_thread_and_once_the_pool_is_full() {
        pool::open();
        spares::keep_on_this_thread();
        let own = churn(1);
        assert!(own.iter().any(|block| pool::contains(block.as_ptr())));
        let other = std::thread::spawn(move || (drop(own), churn(2)).1);
        churn(3);
        drop(other.join().unwrap());
        let block = || Vec::<u8>::with_capacity(1 << 16);
        let filling: Vec<_> =
            std::iter::repeat_with(block).take_while(|new| pool::contains(new.as_ptr())).collect();
        assert!(churn(4).iter().any(|block| !block.is_empty() && !pool::contains(block.as_ptr())));
        drop(filling);
        assert!(pool::contains(block().as_ptr()));
    }
}
