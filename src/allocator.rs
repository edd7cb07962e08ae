//! The runner's allocator. It is quicker than the C library's, and takes huge pages, which spare most page faults.

use mimalloc::{MiMalloc, sys};

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

/// Call this before anything is allocated.
pub fn configure() {
    // It would reserve a gigabyte at once, which a limit on the address space leaves no room for.
    const FIRST_RESERVATION_KIB: std::ffi::c_long = 32 << 10;
    // SAFETY: this only sets a number, and there is no other thread yet.
    unsafe { sys::mi_option_set(sys::mi_option_arena_reserve, FIRST_RESERVATION_KIB) };
}
