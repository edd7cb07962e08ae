//! The names of all users and groups, from every source that the system is set up with.

use crate::copy_of;
use std::sync::Mutex;

/// The C library has one cursor for each database.
static CURSORS: Mutex<()> = Mutex::new(());

pub fn user_names() -> Vec<Vec<u8>> {
    let _held = CURSORS.lock();
    // SAFETY: the lock is held, and each entry is copied before the next call overwrites it.
    unsafe {
        let names = std::iter::from_fn(|| Some(copy_of(libc::getpwent().as_ref()?.pw_name))).collect();
        libc::endpwent();
        names
    }
}

pub fn group_names() -> Vec<Vec<u8>> {
    let _held = CURSORS.lock();
    // SAFETY: the lock is held, and each entry is copied before the next call overwrites it.
    unsafe {
        let names = std::iter::from_fn(|| Some(copy_of(libc::getgrent().as_ref()?.gr_name))).collect();
        libc::endgrent();
        names
    }
}
