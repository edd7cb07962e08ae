//! Having the kernel give pages their memory before they are needed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const HUGE_PAGE: usize = 2 << 20;

static ANNOUNCED: AtomicUsize = AtomicUsize::new(0);

/// Has the kernel give a page its memory. No byte changes, whatever another thread writes meanwhile.
///
/// # Safety
/// `address` is mapped and writable.
pub unsafe fn touch(address: usize) {
    // SAFETY: the caller's promise. One atomic step writes back the byte that it reads.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("lock or byte ptr [{}], 0", in(reg) address, options(nostack));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "2:", "ldxrb {byte:w}, [{address}]", "stxrb {failed:w}, {byte:w}, [{address}]", "cbnz {failed:w}, 2b",
            address = in(reg) address, byte = out(reg) _, failed = out(reg) _, options(nostack),
        );
    }
}

/// Says that a page will soon be used, in case some thread has the time to touch it.
///
/// # Safety
/// `address` stays mapped and writable for good.
pub unsafe fn announce(address: usize) {
    ANNOUNCED.store(address, Relaxed);
}

/// Touches the page that was announced last, and says whether there was a new one.
pub fn touch_announced() -> bool {
    let address = ANNOUNCED.swap(0, Relaxed);
    if address != 0 {
        // SAFETY: whoever announced it promised this.
        unsafe { touch(address) };
    }
    address != 0
}
