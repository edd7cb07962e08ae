//! Strings, in Emacs's own encoding.

use super::Bytes;
use crate::space::{Pool, Shape};
use crate::value::{tag, typed_value};
use crate::{Heap, NIL, Value, regions};
use lisp_text::encoding::{self, Chars};

typed_value!(LispString, STRING, is_string, as_string);

#[derive(Clone, Copy)]
#[repr(C)]
pub struct StringCell {
    /// The length in characters.
    pub len: Value,
    pub data: Bytes,
    pub multibyte: Value,
    pub properties: Value,
}

const WORDS: usize = size_of::<StringCell>() / 8;
/// So many bytes fit in the string's own cell.
const SHORT: usize = Pool::SHORT_STRING.cell_size() - 8 * (WORDS + 1);

impl LispString {
    #[inline(always)]
    fn cell(self) -> *mut StringCell {
        (self.0.0 - tag::STRING) as *mut StringCell
    }

    #[inline(always)]
    fn read(self) -> StringCell {
        // SAFETY: a value with this tag points to such a cell.
        unsafe { *self.cell() }
    }

    /// The length in characters.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.read().len.0 as usize >> 2
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn is_multibyte(self) -> bool {
        self.read().multibyte.is_non_nil()
    }

    #[inline(always)]
    pub(crate) fn data(self) -> Bytes {
        self.read().data
    }

    /// The length in bytes.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.data().len()
    }

    #[inline]
    pub fn is_ascii(self) -> bool {
        if self.is_multibyte() { self.size() == self.len() } else { self.data().peek(<[u8]>::is_ascii) }
    }

    #[inline(always)]
    pub fn bytes(self, heap: &Heap) -> &[u8] {
        self.data().get(heap)
    }

    /// For changing bytes in place, without changing where characters start.
    #[inline(always)]
    pub fn bytes_mut(self, heap: &mut Heap) -> &mut [u8] {
        heap.note_write(regions::STRING_BYTES);
        self.data().get_mut(heap)
    }

    #[inline(always)]
    pub fn chars(self, heap: &Heap) -> Chars<'_> {
        Chars { rest: self.bytes(heap), multibyte: self.is_multibyte() }
    }

    /// Like `chars`, but reads each when it gets there, so Lisp may run on the way. If that moves the characters, the
    /// walk goes on over those that the string had.
    pub fn each_char(self) -> impl Iterator<Item = u32> + Clone {
        let (data, multibyte, mut offset) = (self.data(), self.is_multibyte(), 0);
        std::iter::from_fn(move || {
            data.peek(|bytes| {
                let mut chars = Chars { rest: &bytes[offset..], multibyte };
                chars.next().inspect(|_| offset = bytes.len() - chars.rest.len())
            })
        })
    }

    /// A copy of the bytes, for use while the heap changes.
    pub fn to_bytes(self) -> Vec<u8> {
        self.data().peek(<[u8]>::to_vec)
    }

    /// The characters as a multibyte string would hold them.
    #[inline]
    pub fn multibyte_chars(self, heap: &Heap) -> impl Iterator<Item = u32> + Clone {
        self.chars(heap).into_multibyte()
    }

    /// All empty multibyte strings are one, which stays as it is.
    pub(crate) fn make_unibyte_if_ascii(self) {
        if self.size() == self.len() && !self.is_empty() {
            // SAFETY: this is a value slot of a string, and nil needs no barrier.
            unsafe { (*self.cell()).multibyte = crate::NIL };
        }
    }

    /// Gives the string a copy of other bytes, which are well formed if `multibyte`.
    pub fn replace_bytes(self, heap: &mut Heap, bytes: &[u8], multibyte: bool) {
        let len = if multibyte { encoding::count_chars(bytes) } else { bytes.len() };
        let data = heap.bytes_with(bytes.len(), |data| encoding::copy(data, bytes));
        // SAFETY: these are value slots of a string.
        unsafe {
            (*self.cell()).len = Value::natural(len);
            heap.store(regions::STRING_CELLS, &raw mut (*self.cell()).multibyte, multibyte.into());
            heap.store(regions::STRING_CELLS, (&raw mut (*self.cell()).data).cast(), data.into());
        }
    }

    #[inline(always)]
    pub fn properties(self) -> Value {
        self.read().properties
    }

    pub fn set_properties(self, heap: &mut Heap, properties: Value) {
        // SAFETY: this is a value slot of a string.
        unsafe { heap.store(regions::PROPERTIES, &raw mut (*self.cell()).properties, properties) }
    }

    /// The text for a message of the runtime's own. What is not Unicode is replaced.
    pub fn to_text(self) -> String {
        self.data().peek(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }
}

impl Heap {
    /// A string of `len` characters, all of whose `size` bytes `fill` writes, well formed if `multibyte`.
    #[inline(always)]
    pub fn string_with(
        &self,
        len: usize,
        size: usize,
        multibyte: bool,
        fill: impl FnOnce(&mut [u8]),
    ) -> LispString {
        if len == 0 {
            return LispString(self.empty_strings[usize::from(multibyte)]);
        }
        self.allocate_string(len, size, multibyte, fill)
    }

    /// A string of the first `len` of these bytes, each a character. Writing all of them takes no branch.
    #[inline(always)]
    pub(super) fn short_string<const N: usize>(
        &self,
        bytes: [u8; N],
        len: usize,
        multibyte: bool,
    ) -> LispString {
        const { assert!(N <= SHORT) };
        if len == 0 {
            return LispString(self.empty_strings[usize::from(multibyte)]);
        }
        let string = self.allocate_string(len, len.min(N), multibyte, |_| {});
        // SAFETY: the cell of so short a string has room for `SHORT` bytes, and nothing else has seen it.
        unsafe { string.data().raw().cast::<[u8; N]>().write(bytes) };
        string
    }

    pub(crate) fn make_empty_strings(&mut self) {
        for multibyte in [false, true] {
            self.empty_strings[usize::from(multibyte)] = self.allocate_string(0, 0, multibyte, |_| {}).into();
        }
    }

    /// The bytes of a short string lie in its own cell, so no other object may refer to them.
    #[inline(always)]
    fn allocate_string(
        &self,
        len: usize,
        size: usize,
        multibyte: bool,
        fill: impl FnOnce(&mut [u8]),
    ) -> LispString {
        assert!(len <= size);
        let (cell, storage) = if size <= SHORT {
            let cell = self.allocate(Pool::SHORT_STRING);
            (cell, cell.wrapping_add(WORDS))
        } else {
            (self.allocate(Pool::STRING), self.allocate_sized(Shape::Raw, 8 + size))
        };
        // SAFETY: both places are fresh and large enough, and `fill` cannot collect.
        unsafe {
            let data = Bytes::fill_at(storage, size, fill);
            let contents =
                StringCell { len: Value::natural(len), data, multibyte: multibyte.into(), properties: NIL };
            cell.cast::<StringCell>().write(contents);
        }
        LispString(Value(cell as u64 + tag::STRING))
    }

    /// A copy of `bytes`, which are well formed if `multibyte`.
    #[inline]
    pub fn string_of_bytes(&self, bytes: &[u8], multibyte: bool) -> LispString {
        let len = if multibyte { encoding::count_chars(bytes) } else { bytes.len() };
        self.string_with(len, bytes.len(), multibyte, |data| encoding::copy(data, bytes))
    }

    /// A string that is multibyte unless it is all ASCII.
    pub fn string(&self, text: &str) -> LispString {
        self.string_of_bytes(text.as_bytes(), !text.is_ascii())
    }
}
