//! Having the kernel give pages their memory before they are needed.
//!
//! A fresh huge page costs a tenth of a millisecond. It costs several if the kernel must first compact memory, or if a hypervisor
//! has taken the machine's idle memory back. A run that meets one such page is likely to meet more.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub const HUGE_PAGE: usize = 2 << 20;

static ARE_SLOW: AtomicBool = AtomicBool::new(false);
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

/// Touches a page, and notes whether that is slow.
///
/// # Safety
/// `address` is mapped and writable.
pub unsafe fn try_out(address: usize) {
    const SLOW: Duration = Duration::from_millis(1);
    let start = Instant::now();
    // SAFETY: the caller's promise.
    unsafe { touch(address) };
    ARE_SLOW.fetch_or(start.elapsed() >= SLOW, Relaxed);
}

/// Whether any page that this process has tried out was slow.
pub fn are_slow() -> bool {
    ARE_SLOW.load(Relaxed)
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
