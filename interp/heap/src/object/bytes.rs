//! Untyped storage inside other objects: string data, bits, hash indices. Lisp never sees it.

use crate::space::Shape;
use crate::value::tag;
use crate::{Heap, Value};

/// A length, then that many bytes, aligned to eight.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Bytes(pub(crate) Value);

impl From<Bytes> for Value {
    #[inline(always)]
    fn from(bytes: Bytes) -> Value {
        bytes.0
    }
}

impl Value {
    #[inline(always)]
    pub(crate) fn as_bytes(self) -> Option<Bytes> {
        (self.tag() == tag::BYTES).then_some(Bytes(self))
    }
}

impl Bytes {
    /// # Safety
    /// `words` is a granule of a fresh cell, which has room from there for the length and the bytes.
    #[inline(always)]
    pub(super) unsafe fn fill_at(words: *mut u64, len: usize, fill: impl FnOnce(&mut [u8])) -> Bytes {
        let bytes = Bytes(Value(words as u64 + tag::BYTES));
        // SAFETY: the caller's promise.
        fill(unsafe {
            words.write(len as u64);
            &mut *bytes.raw()
        });
        bytes
    }

    #[inline(always)]
    pub(crate) fn raw(self) -> *mut [u8] {
        let words = (self.0.0 - tag::BYTES) as *mut usize;
        // SAFETY: the length comes first.
        std::ptr::slice_from_raw_parts_mut(words.wrapping_add(1).cast(), unsafe { *words })
    }

    #[inline(always)]
    pub(crate) fn len(self) -> usize {
        self.raw().len()
    }

    #[inline(always)]
    pub(crate) fn get(self, _: &Heap) -> &[u8] {
        // SAFETY: freeing the storage or writing to it takes a unique borrow of the heap.
        unsafe { &*self.raw() }
    }

    #[inline(always)]
    pub(crate) fn get_mut(self, _: &mut Heap) -> &mut [u8] {
        // SAFETY: every other slice borrows the heap too.
        unsafe { &mut *self.raw() }
    }

    /// Lends the bytes to `read`, which must not write to the heap.
    #[inline(always)]
    pub(crate) fn peek<R>(self, read: impl FnOnce(&[u8]) -> R) -> R {
        // SAFETY: nothing writes meanwhile.
        read(unsafe { &*self.raw() })
    }

    /// The storage as 64-bit numbers. Storage that is used this way is never lent as a mutable slice.
    #[inline(always)]
    pub(crate) fn words(&self) -> &[std::cell::Cell<u64>] {
        // SAFETY: the bytes are aligned to eight, any bits are a number, and cells may be shared.
        unsafe { std::slice::from_raw_parts(self.raw().cast(), self.len() / 8) }
    }
}

impl Heap {
    /// Storage whose cell holds whatever it held before. `fill` overwrites all that will be read.
    #[inline(always)]
    pub(crate) fn bytes_with(&self, len: usize, fill: impl FnOnce(&mut [u8])) -> Bytes {
        // SAFETY: the cell is fresh, and has room for the length and the bytes.
        unsafe { Bytes::fill_at(self.allocate_sized(Shape::Raw, 8 + len), len, fill) }
    }

    pub(crate) fn zeroed_bytes(&self, len: usize) -> Bytes {
        self.bytes_with(len, |bytes| bytes.fill(0))
    }
}
