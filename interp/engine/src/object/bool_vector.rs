//! Bool-vectors.

use crate::{Bytes, FromValue, IntoValue, Object, ObjectKind, Result, Value, Vm};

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
    fn into_value(self, _: &mut Vm) -> Value {
        self.into()
    }
}

impl FromValue for BoolVector {
    fn from_value(vm: &mut Vm, value: Value) -> Result<BoolVector> {
        value.as_bool_vector().ok_or_else(|| vm.wrong_type("bool-vector-p", value))
    }
}

impl BoolVector {
    /// A vector of `len` nils.
    pub fn new(vm: &mut Vm, len: usize) -> Result<BoolVector> {
        vm.check_room(len.div_ceil(64), 8)?;
        let bits = vm.zeroed_bytes(8 * len.div_ceil(64));
        Ok(BoolVector(vm.object(ObjectKind::BOOL_VECTOR, &[Value::fixnum(len as i64), bits.into()])))
    }

    /// A vector of the first `len` bits of `bytes`, lowest first.
    pub fn of_bytes(vm: &mut Vm, len: usize, bytes: &[u8]) -> Result<BoolVector> {
        let vector = BoolVector::new(vm, len)?;
        vector.storage().get_mut().iter_mut().zip(bytes).for_each(|(to, &from)| *to = from);
        vector.clear_padding();
        Ok(vector)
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
    pub fn bytes<'a>(self) -> &'a [u8] {
        &self.storage().get()[..self.len().div_ceil(8)]
    }

    /// The bits, padded with zeros. Do not hold the slice across a change.
    #[inline]
    pub fn words<'a>(self) -> &'a [u64] {
        self.storage().as_u64s()
    }

    #[inline]
    pub fn get(self, index: usize) -> bool {
        self.words()[index / 64] >> (index % 64) & 1 == 1
    }

    #[inline]
    pub fn set(self, index: usize, bit: bool) {
        let word = &mut self.storage().as_u64s()[index / 64];
        *word = *word & !(1 << (index % 64)) | u64::from(bit) << (index % 64);
    }

    /// Sets each word to what `word_at` gives for its index.
    pub fn fill_words(self, mut word_at: impl FnMut(usize) -> u64) {
        for index in 0..self.words().len() {
            let word = word_at(index);
            self.storage().as_u64s()[index] = word;
        }
        self.clear_padding();
    }

    fn clear_padding(self) {
        if let Some(last) = self.storage().as_u64s().get_mut(self.len() / 64) {
            *last &= (1 << (self.len() % 64)) - 1;
        }
    }
}
