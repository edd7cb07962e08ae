//! Strings, in Emacs's own encoding.

use crate::heap::Pool;
use crate::value::{tag, typed_value};
use crate::{Bytes, NIL, Value, Vm};
use lisp_text::encoding::{self, Chars};

typed_value!(LispString, STRING, is_string, as_string);

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct StringCell {
    /// The length in characters.
    pub len: Value,
    pub data: Bytes,
    pub multibyte: Value,
    pub properties: Value,
}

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

    /// The storage, for changing bytes in place without changing where characters start.
    #[inline(always)]
    pub fn data(self) -> Bytes {
        self.read().data
    }

    #[inline(always)]
    pub fn bytes<'a>(self) -> &'a [u8] {
        self.data().get()
    }

    #[inline(always)]
    pub fn chars<'a>(self) -> Chars<'a> {
        Chars { rest: self.bytes(), multibyte: self.is_multibyte() }
    }

    /// The characters as a multibyte string would hold them.
    #[inline]
    pub fn multibyte_chars(self) -> impl Iterator<Item = u32> + Clone {
        self.chars().into_multibyte()
    }

    /// Gives the string other contents, of `len` characters.
    pub fn replace_data(self, vm: &mut Vm, data: Bytes, len: usize, multibyte: bool) {
        assert!(len <= data.get().len());
        // SAFETY: these are value slots of a string.
        unsafe {
            (*self.cell()).len = Value::fixnum(len as i64);
            vm.heap.store(&raw mut (*self.cell()).multibyte, multibyte.into());
            vm.heap.store((&raw mut (*self.cell()).data).cast(), data.into());
        }
    }

    #[inline(always)]
    pub fn properties(self) -> Value {
        self.read().properties
    }

    pub fn set_properties(self, vm: &mut Vm, properties: Value) {
        // SAFETY: this is a value slot of a string.
        unsafe { vm.heap.store(&raw mut (*self.cell()).properties, properties) }
    }

    /// The text for a message of the runtime's own. What is not Unicode is replaced.
    pub fn to_text<'a>(self) -> std::borrow::Cow<'a, str> {
        String::from_utf8_lossy(self.bytes())
    }
}

impl Vm {
    /// A string that owns `data`, which holds `len` characters, well formed if `multibyte`.
    #[inline(always)]
    pub fn string_of_data(&mut self, data: Bytes, len: usize, multibyte: bool) -> LispString {
        if len == 0 {
            return LispString(self.empty_strings[usize::from(multibyte)]);
        }
        self.allocate_string(data, len, multibyte)
    }

    pub(crate) fn make_empty_strings(&mut self) {
        for multibyte in [false, true] {
            let data = self.stale_bytes(0);
            let empty = self.allocate_string(data, 0, multibyte);
            self.empty_strings[usize::from(multibyte)] = empty.into();
            self.keep_forever(empty);
        }
    }

    #[inline(always)]
    fn allocate_string(&mut self, data: Bytes, len: usize, multibyte: bool) -> LispString {
        assert!(len <= data.get().len());
        let cell = self.heap.allocate(Pool::STRING);
        let contents =
            StringCell { len: Value::fixnum(len as i64), data, multibyte: multibyte.into(), properties: NIL };
        // SAFETY: the cell is fresh, and of this size.
        unsafe { cell.cast::<StringCell>().write(contents) };
        LispString(Value(cell as u64 + tag::STRING))
    }

    /// A copy of `bytes`, which are well formed if `multibyte`.
    #[inline]
    pub fn string_of_bytes(&mut self, bytes: &[u8], multibyte: bool) -> LispString {
        let data = self.stale_bytes(bytes.len());
        encoding::copy(data.get_mut(), bytes);
        self.string_of_data(
            data,
            if multibyte { encoding::count_chars(bytes) } else { bytes.len() },
            multibyte,
        )
    }

    /// A string that is multibyte unless it is all ASCII.
    pub fn string(&mut self, text: &str) -> LispString {
        self.string_of_bytes(text.as_bytes(), !text.is_ascii())
    }
}
