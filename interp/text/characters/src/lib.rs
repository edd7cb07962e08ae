//! Text algorithms that know no VM.
#![forbid(unsafe_code)]

pub mod case;
pub mod emacs_hash;
pub mod encoding;
pub mod number;
pub mod source_file;
pub mod version;
pub mod width;

/// A fast hash that is the same in every run, as a saved heap needs.
#[inline]
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    use std::hash::{BuildHasher, Hasher};
    let mut hasher = foldhash::fast::FixedState::with_seed(0).build_hasher();
    hasher.write(bytes);
    hasher.finish()
}
