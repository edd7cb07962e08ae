//! A protection key, with which a thread gains and loses the right to write machine code without a system call.
//!
//! Only x86-64 has such keys, and only some processors and kernels.

use std::ops::Range;

#[derive(Clone, Copy)]
pub(super) struct WriteKey(u32);

/// Two bits of the register of rights belong to each key.
const NO_ACCESS: u32 = 1;
const NO_WRITING: u32 = 2;

impl WriteKey {
    /// Makes these pages executable, and writable only within `unlocked`. `None` has left them as they were.
    ///
    /// # Safety
    /// The pages are the caller's, and no other thread uses them.
    pub unsafe fn lock(pages: Range<usize>) -> Option<WriteKey> {
        static KEY: std::sync::OnceLock<Option<WriteKey>> = std::sync::OnceLock::new();
        let key = (*KEY.get_or_init(WriteKey::allocate))?;
        key.set_rights(key.rights_with(NO_WRITING));
        let all = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;
        // SAFETY: the caller's promise.
        let status = unsafe { libc::syscall(libc::SYS_pkey_mprotect, pages.start, pages.len(), all, key.0) };
        (status == 0).then_some(key)
    }

    /// Runs `body` with the right to read and write. A signal handler starts with neither.
    pub fn unlocked(self, body: impl FnOnce()) {
        let rights = self.rights();
        self.set_rights(self.rights_with(0));
        body();
        self.set_rights(rights);
    }

    fn allocate() -> Option<WriteKey> {
        // A filter of system calls, such as systemd's, may kill a process that asks for a key.
        // SAFETY: neither call touches memory.
        unsafe {
            (cfg!(target_arch = "x86_64") && libc::prctl(libc::PR_GET_SECCOMP) == 0).then_some(())?;
            u32::try_from(libc::syscall(libc::SYS_pkey_alloc, 0, NO_WRITING)).ok().map(WriteKey)
        }
    }

    fn rights_with(self, denied: u32) -> u32 {
        self.rights() & !((NO_ACCESS | NO_WRITING) << (2 * self.0)) | denied << (2 * self.0)
    }
}

#[cfg(target_arch = "x86_64")]
impl WriteKey {
    fn rights(self) -> u32 {
        let rights;
        // SAFETY: the kernel gave a key, so the processor has this instruction.
        unsafe { std::arch::asm!("rdpkru", in("ecx") 0, out("eax") rights, out("edx") _, options(nostack)) };
        rights
    }

    fn set_rights(self, rights: u32) {
        // SAFETY: as above. Callers change only this key's bits, and the compiler moves no access across the instruction.
        unsafe { std::arch::asm!("wrpkru", in("eax") rights, in("ecx") 0, in("edx") 0, options(nostack)) };
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl WriteKey {
    fn rights(self) -> u32 {
        unreachable!("there is no key")
    }

    fn set_rights(self, _: u32) {
        unreachable!("there is no key")
    }
}
