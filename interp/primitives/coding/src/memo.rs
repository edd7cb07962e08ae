//! What one conversion has looked up lately. Texts use few characters, and use them often.

use crate::charset::Charset;
use lisp_vm::*;

pub(crate) struct Memo<K, V>(Vec<Option<(K, V)>>);

impl<K: Copy + PartialEq + Into<u64>, V: Copy> Memo<K, V> {
    pub fn for_text(text: &[u8]) -> Memo<K, V> {
        const MOST: usize = 4096;
        Memo(vec![None; (text.len() / 8).next_power_of_two().min(MOST)])
    }

    #[inline(always)]
    pub fn get(&mut self, key: K, look_up: impl FnOnce() -> V) -> V {
        let slot = (key.into().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize & (self.0.len() - 1);
        match self.0[slot] {
            Some((other, value)) if other == key => value,
            _ => self.0[slot].insert((key, look_up())).1,
        }
    }
}

/// By a charset's number above a code.
pub(crate) type Decodings = Memo<u64, Option<u32>>;

impl Decodings {
    #[inline(always)]
    pub fn decode(&mut self, vm: &mut Vm, charset: Charset, code: u32) -> Option<u32> {
        self.get((charset.id() as u64) << 32 | u64::from(code), || charset.decode(vm, code))
    }
}
