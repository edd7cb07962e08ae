//! Bool-vectors.

use super::Bytes;
use crate::{FromValue, Heap, IntoValue, Object, ObjectKind, Result, Value, regions};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct BoolVector(Object);

impl Value {
    #[inline]
    pub fn as_bool_vector(self) -> Option<BoolVector> {
        self.as_object_of(ObjectKind::BOOL_VECTOR).map(BoolVector)
    }
}

impl From<BoolVector> for Value {
    fn from(bits: BoolVector) -> Value {
        bits.0.into()
    }
}

impl IntoValue for BoolVector {
    fn into_value(self, _: &Heap) -> Value {
        self.into()
    }
}

impl FromValue for BoolVector {
    fn from_value(heap: &Heap, value: Value) -> Result<BoolVector> {
        value.as_bool_vector().ok_or_else(|| heap.wrong_type("bool-vector-p", value))
    }
}

impl BoolVector {
    /// A vector of `len` nils.
    pub fn new(heap: &Heap, len: usize) -> Result<BoolVector> {
        BoolVector::of_words(heap, len, |_| 0)
    }

    /// A vector of `len` bits, each 64 of which `word_at` gives for their index.
    pub fn of_words(heap: &Heap, len: usize, word_at: impl FnMut(usize) -> u64) -> Result<BoolVector> {
        let vector = BoolVector::uninitialized(heap, len)?;
        vector.overwrite(word_at);
        Ok(vector)
    }

    /// A vector of `len` bits, each 64 of which are one of `words`. There are enough of those.
    #[inline(always)]
    pub fn collect(heap: &Heap, len: usize, words: impl Iterator<Item = u64>) -> Result<BoolVector> {
        let vector = BoolVector::uninitialized(heap, len)?;
        vector.storage().words().iter().zip(words).for_each(|(place, word)| place.set(word));
        vector.clear_padding();
        Ok(vector)
    }

    fn uninitialized(heap: &Heap, len: usize) -> Result<BoolVector> {
        heap.check_room(len.div_ceil(64), 8)?;
        let bits = heap.bytes_with(8 * len.div_ceil(64), |_| {});
        Ok(BoolVector(heap.object(ObjectKind::BOOL_VECTOR, &[Value::natural(len), bits.into()])))
    }

    /// A vector of the first `len` bits of `bytes`, lowest first.
    pub fn of_bytes(heap: &Heap, len: usize, bytes: &[u8]) -> Result<BoolVector> {
        let byte = |index: usize| bytes.get(index).copied().unwrap_or(0);
        BoolVector::of_words(heap, len, |word| {
            u64::from_le_bytes(std::array::from_fn(|at| byte(8 * word + at)))
        })
    }

    /// A vector of these bits.
    pub fn of_bits(heap: &Heap, len: usize, bit_at: impl Fn(usize) -> bool) -> Result<BoolVector> {
        let indices = |word: usize| (64 * word..len.min(64 * word + 64)).filter(|&index| bit_at(index));
        BoolVector::of_words(heap, len, |word| indices(word).map(|index| 1 << (index % 64)).sum())
    }

    #[inline]
    fn storage(self) -> Bytes {
        Bytes(self.0.slots().get(1))
    }

    #[inline]
    pub fn len(self) -> usize {
        self.0.slots().get(0).0 as usize >> 2
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The bytes that hold at least one bit.
    pub fn bytes(self, heap: &Heap) -> &[u8] {
        &self.storage().get(heap)[..self.len().div_ceil(8)]
    }

    /// The bits, padded with zeros.
    #[inline]
    pub fn words(self, heap: &Heap) -> &[u64] {
        let bytes = self.storage().get(heap);
        // SAFETY: the bytes are aligned to eight, and any bits are a number.
        unsafe { std::slice::from_raw_parts(bytes.as_ptr().cast(), bytes.len() / 8) }
    }

    #[inline]
    pub fn word(self, index: usize) -> u64 {
        self.storage().words()[index].get()
    }

    #[inline]
    pub fn get(self, index: usize) -> bool {
        self.word(index / 64) >> (index % 64) & 1 == 1
    }

    #[inline]
    pub fn set(self, heap: &mut Heap, index: usize, bit: bool) {
        heap.note_write(regions::VECTORS);
        self.storage().words()[index / 64]
            .update(|word| word & !(1 << (index % 64)) | u64::from(bit) << (index % 64));
    }

    /// Sets each word to what `word_at` gives for its index.
    pub fn fill_words(self, heap: &mut Heap, word_at: impl FnMut(usize) -> u64) {
        heap.note_write(regions::VECTORS);
        self.overwrite(word_at);
    }

    fn overwrite(self, mut word_at: impl FnMut(usize) -> u64) {
        let storage = self.storage();
        storage.words().iter().enumerate().for_each(|(index, word)| word.set(word_at(index)));
        self.clear_padding();
    }

    fn clear_padding(self) {
        if let Some(last) = self.storage().words().get(self.len() / 64) {
            last.update(|word| word & ((1 << (self.len() % 64)) - 1));
        }
    }
}
