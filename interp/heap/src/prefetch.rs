//! Asking the processor for memory ahead of its use, so that several waits overlap.

#[inline(always)]
pub(crate) fn prefetch(address: usize) {
    // SAFETY: a prefetch reads nothing that the program sees, and never faults.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address as *const i8);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
}

/// The same word, which the compiler cannot replace by another that it knows to be equal but that arrives later.
#[inline(always)]
pub(crate) fn opaque(mut word: u64) -> u64 {
    // SAFETY: this is no instruction at all.
    unsafe { std::arch::asm!("/* {} */", inout(reg) word, options(pure, nomem, nostack, preserves_flags)) };
    word
}
