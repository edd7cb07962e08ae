//! A few huge pages that blocks of all sizes share, and that are taken into use one by one. They are never given back.

use lisp_os::pages::{self, HUGE_PAGE};
use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use talc::{DefaultBinning, base::Talc, source::Manual};
use tracer::memory::Reservation;

const SIZE: usize = 16 * HUGE_PAGE;
pub const LARGEST_BLOCK: usize = SIZE / 8;
const GROWTH: usize = HUGE_PAGE / 2;

struct Pool {
    blocks: Talc<Manual, DefaultBinning>,
    /// How many bytes `blocks` has been given. It stays zero unless the pool opens.
    used: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { blocks: Talc::new(Manual), used: 0 });
/// Until the pool opens, an address that no memory is near.
static START: AtomicUsize = AtomicUsize::new(1 << 62);

fn lock() -> MutexGuard<'static, Pool> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Without the address space for it, the pool stays empty.
pub fn open() {
    let mut pool = lock();
    let Some(Ok(memory)) = (pool.used == 0).then(|| Reservation::new(SIZE + HUGE_PAGE)) else { return };
    memory.prefer_huge_pages(0);
    START.store(memory.range().start.next_multiple_of(HUGE_PAGE), Relaxed);
    std::mem::forget(memory);
    // SAFETY: the memory stays mapped, and nothing else knows it.
    unsafe {
        pages::try_out(START.load(Relaxed));
        pool.blocks.claim(START.load(Relaxed) as *mut u8, GROWTH).expect("its tables are small");
    }
    pool.used = GROWTH;
}

#[inline(always)]
pub fn contains(block: *const u8) -> bool {
    (block as usize).wrapping_sub(START.load(Relaxed)) < SIZE
}

impl Pool {
    #[cold]
    fn grow(&mut self) -> Option<()> {
        let end = NonNull::new((START.load(Relaxed) + self.used) as *mut u8)?;
        self.used = (1..SIZE).contains(&self.used).then_some(self.used + GROWTH)?;
        // SAFETY: `blocks` ends at `end`, which is aligned as it needs. The pool goes on from there, and stays mapped.
        unsafe {
            self.blocks.extend(end, end.as_ptr().add(GROWTH));
            if self.used < SIZE {
                pages::announce(end.as_ptr() as usize + GROWTH);
            }
        }
        Some(())
    }
}

/// It never waits for the lock, which the code that a signal has interrupted may hold.
///
/// # Safety
/// The size is not zero.
#[inline(always)]
pub unsafe fn allocate(layout: Layout) -> Option<NonNull<u8>> {
    let mut pool = POOL.try_lock().ok().filter(|_| layout.size() <= LARGEST_BLOCK)?;
    loop {
        // SAFETY: the caller's promise.
        match unsafe { pool.blocks.try_allocate(layout) } {
            None => pool.grow()?,
            block => return block,
        }
    }
}

/// Says whether the block could get the size where it is.
///
/// # Safety
/// It is one of the pool's with this layout, and the size is not zero.
pub unsafe fn resize(block: *mut u8, layout: Layout, size: usize) -> bool {
    // SAFETY: the caller's promise.
    size <= LARGEST_BLOCK && unsafe { lock().blocks.try_realloc_in_place(block, layout, size) }
}

/// # Safety
/// The block is one of the pool's with this layout, and is not used again.
#[inline(always)]
pub unsafe fn release(block: *mut u8, layout: Layout) {
    // SAFETY: the caller's promise.
    unsafe { lock().blocks.deallocate(block, layout) }
}
