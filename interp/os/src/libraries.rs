//! Shared libraries, opened while the program runs. None is ever closed, so their addresses stay valid.

use crate::{c_string, copy_of};
use std::ffi::c_void;
use std::ptr::NonNull;

#[derive(Clone, Copy)]
pub struct Library(NonNull<c_void>);

fn or_last_error(address: *mut c_void) -> Result<NonNull<c_void>, Vec<u8>> {
    // SAFETY: the result is null, or this thread's last message.
    NonNull::new(address).ok_or_else(|| unsafe { copy_of(libc::dlerror()) })
}

impl Library {
    /// With `is_global`, libraries that are opened later see its symbols. The error is the loader's message.
    ///
    /// # Safety
    /// This runs the library's code, which must be sound.
    pub unsafe fn open(name: &[u8], is_global: bool) -> Result<Library, Vec<u8>> {
        let scope = if is_global { libc::RTLD_GLOBAL } else { libc::RTLD_LOCAL };
        // SAFETY: the name is a C string, and the caller vouches for the library.
        or_last_error(unsafe { libc::dlopen(c_string(name).as_ptr(), libc::RTLD_LAZY | scope) }).map(Library)
    }

    pub fn address(self, symbol: &[u8]) -> Result<NonNull<c_void>, Vec<u8>> {
        // SAFETY: the library is open, and the name is a C string.
        or_last_error(unsafe { libc::dlsym(self.0.as_ptr(), c_string(symbol).as_ptr()) })
    }

    /// # Safety
    /// `F` is the type of a pointer to the function of this name.
    pub unsafe fn function<F: Copy>(self, symbol: &[u8]) -> Result<F, Vec<u8>> {
        const { assert!(size_of::<F>() == size_of::<usize>()) };
        // SAFETY: the caller's promise.
        self.address(symbol).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }
}

/// The file that holds some code, and the exported symbol. Each is empty if it is not known.
pub fn origin_of(address: usize) -> (Vec<u8>, Vec<u8>) {
    // SAFETY: the structure is valid when zeroed, and its names are null or C strings. The address is not read.
    unsafe {
        let mut origin: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as _, &mut origin);
        (copy_of(origin.dli_fname), copy_of(origin.dli_sname))
    }
}
