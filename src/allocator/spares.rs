//! Small blocks that were freed. The latest of a size is used first, since it is still in the cache.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::NonNull;

/// The pool aligns each block to this, and rounds it up to this together with a word that it keeps for itself.
const STEP: usize = talc::base::CHUNK_UNIT;
const KEPT_BY_POOL: usize = 8;
const SIZES: usize = 32;

/// One of the sizes that spares have.
#[derive(Clone, Copy)]
pub struct Size(usize);

impl Size {
    #[inline(always)]
    pub fn of(layout: Layout) -> Option<Size> {
        let index = (layout.size() + KEPT_BY_POOL - 1) / STEP;
        (index < SIZES && layout.align() <= STEP).then_some(Size(index))
    }

    #[inline(always)]
    pub fn bytes(self) -> usize {
        (self.0 + 1) * STEP - KEPT_BY_POOL
    }
}

/// A spare starts with the address of the next.
type Link = Option<NonNull<u8>>;

thread_local! {
    static LATEST: [Cell<Link>; SIZES] = const { [const { Cell::new(None) }; SIZES] };
    static KEEPS_SPARES: Cell<bool> = const { Cell::new(false) };
}

/// The spares of a thread that ends are lost, so only the main one asks for this.
pub fn keep_on_this_thread() {
    KEEPS_SPARES.set(true);
}

#[inline(always)]
pub fn take(size: Size) -> Option<NonNull<u8>> {
    LATEST.with(|latest| {
        // SAFETY: `keep` wrote the link, and nothing has used the block since.
        latest[size.0].get().inspect(|spare| latest[size.0].set(unsafe { spare.cast::<Link>().read() }))
    })
}

/// Says whether the block has become a spare.
///
/// # Safety
/// It is one of the pool's, of that size, and its owner is done with it.
#[inline(always)]
pub unsafe fn keep(block: *mut u8, size: Size) -> bool {
    if KEEPS_SPARES.get() {
        // SAFETY: the caller's promise, and each size has the room and the alignment for a link.
        LATEST.with(|latest| unsafe {
            block.cast::<Link>().write(latest[size.0].replace(NonNull::new(block)))
        });
    }
    KEEPS_SPARES.get()
}
