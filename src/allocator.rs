//! The runner's allocator. It is quicker than the C library's, and takes huge pages, which spare most page faults.

use mimalloc::{MiMalloc, sys};
use std::alloc::{GlobalAlloc, Layout};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

struct Allocator;

/// mimalloc sets 64 KB aside for each of its small sizes and half a megabyte for each of a dozen larger ones, and a huge page is
/// cleared whole. Rounding leaves few sizes.
#[inline(always)]
fn rounded(size: usize) -> usize {
    const KB: usize = 1 << 10;
    match size {
        _ if !(KB / 2..64 * KB).contains(&size) => size,
        _ if size <= 8 * KB => size.next_power_of_two(),
        _ => size.next_multiple_of(32 * KB),
    }
}

#[inline(always)]
fn rounded_layout(layout: Layout) -> Layout {
    Layout::from_size_align(rounded(layout.size()), layout.align()).unwrap_or(layout)
}

// SAFETY: each block is at least as large as was asked, and mimalloc is told the same size for it each time.
unsafe impl GlobalAlloc for Allocator {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { MiMalloc.alloc(rounded_layout(layout)) }
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { MiMalloc.alloc_zeroed(rounded_layout(layout)) }
    }

    #[inline(always)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { MiMalloc.realloc(block, rounded_layout(layout), rounded(size)) }
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { MiMalloc.dealloc(block, rounded_layout(layout)) }
    }
}

/// Call this before anything is allocated.
pub fn configure() {
    // It would reserve a gigabyte at once, which a limit on the address space leaves no room for.
    const FIRST_RESERVATION_KIB: std::ffi::c_long = 32 << 10;
    // SAFETY: this only sets a number, and there is no other thread yet.
    unsafe { sys::mi_option_set(sys::mi_option_arena_reserve, FIRST_RESERVATION_KIB) };
}
