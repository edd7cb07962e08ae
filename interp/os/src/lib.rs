//! Safe calls of the C library, for the places where Emacs's answer is the C library's. It knows no VM.

pub mod accounts;
pub mod calendar;
pub mod cores;
pub mod descriptors;
pub mod fork;
pub mod libraries;
pub mod locale;
pub mod machine;
pub mod network;
pub mod pages;
pub mod readiness;
pub mod signals;
pub mod spawn;

use std::ffi::{CStr, CString, c_char};

/// The bytes up to the first NUL, which is all that C sees of them.
pub fn c_string(bytes: &[u8]) -> CString {
    CString::new(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).unwrap_or_default()
}

/// # Safety
/// `text` is null, or points to a C string.
unsafe fn copy_of(text: *const c_char) -> Vec<u8> {
    // SAFETY: the caller vouches for a pointer that is not null.
    if text.is_null() { Vec::new() } else { unsafe { CStr::from_ptr(text) }.to_bytes().to_vec() }
}
