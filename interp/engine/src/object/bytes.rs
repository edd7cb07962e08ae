//! Untyped storage inside other objects: string data, bits, hash indices. Lisp never sees it.

use crate::heap::Shape;
use crate::value::{tag, typed_value};
use crate::{Value, Vm};

typed_value!(
    /// A length, then that many bytes, aligned to eight.
    Bytes, BYTES, is_bytes, as_bytes
);

impl Bytes {
    /// Do not hold the slice across a write to the same storage.
    #[inline(always)]
    pub fn get<'a>(self) -> &'a [u8] {
        self.get_mut()
    }

    /// Do not hold any other slice of the same storage at the same time.
    #[inline(always)]
    pub fn get_mut<'a>(self) -> &'a mut [u8] {
        let words = (self.0.0 - tag::BYTES) as *mut usize;
        // SAFETY: the length comes first, and a pointer into an object keeps it alive.
        unsafe { std::slice::from_raw_parts_mut(words.add(1).cast(), *words) }
    }

    /// The storage as 64-bit numbers, under the rule of `get_mut`.
    #[inline(always)]
    pub fn as_u64s<'a>(self) -> &'a mut [u64] {
        let bytes = self.get_mut();
        // SAFETY: the bytes are aligned to eight, and any bits are a number.
        unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len() / 8) }
    }
}

impl Vm {
    /// Storage that holds whatever its cell held before. The caller overwrites all of it.
    #[inline(always)]
    pub fn stale_bytes(&mut self, len: usize) -> Bytes {
        let words = self.heap.allocate_sized(Shape::Raw, 8 + len);
        // SAFETY: the cell is fresh, and has room for the length.
        unsafe { words.write(len as u64) };
        Bytes(Value(words as u64 + tag::BYTES))
    }

    pub fn zeroed_bytes(&mut self, len: usize) -> Bytes {
        let bytes = self.stale_bytes(len);
        bytes.get_mut().fill(0);
        bytes
    }
}
