//! Changing a string in place.

use lisp_text::encoding::{self, Encoded};
use lisp_vm::*;

/// Replaces the character at a valid index.
#[inline]
pub(crate) fn set_char(vm: &mut Leaf, string: LispString, index: usize, char: u32) -> Result<()> {
    if !string.is_multibyte() {
        if let Ok(byte) = u8::try_from(char) {
            string.bytes_mut(vm)[index] = byte;
            return Ok(());
        } else if !string.is_ascii() {
            return Err(vm.args_out_of_range(&[string.into(), Value::fixnum(char.into())]));
        }
    }
    let (start, new) = (string.byte_offset(vm, index), Encoded::new(char));
    let end = start + encoding::sequence_len(string.bytes(vm)[start]);
    if end - start == new.len() {
        encoding::copy(&mut string.bytes_mut(vm)[start..end], &new);
    } else {
        let bytes = [&string.bytes(vm)[..start], &new, &string.bytes(vm)[end..]].concat();
        string.replace_bytes(vm, &bytes, true);
    }
    Ok(())
}

pub(crate) fn fill(vm: &mut Leaf, string: LispString, char: u32) -> Result<()> {
    let encoded = Encoded::new(char);
    if !string.is_multibyte() || string.is_empty() {
        string.bytes_mut(vm).fill(char as u8);
    } else if string.len() * encoded.len() == string.size() {
        // Characters may start elsewhere now, and what is known of positions goes with the storage.
        string.replace_bytes(vm, &encoded.repeat(string.len()), true);
    } else {
        return Err(vm.error("Attempt to change byte length of a string"));
    }
    Ok(())
}

#[primitive("clear-string", writes(STRINGS))]
pub fn clear_string(vm: &mut Leaf, string: LispString) {
    if !string.is_empty() {
        // The old storage is wiped too: this is how a password is forgotten.
        string.bytes_mut(vm).fill(0);
        string.replace_bytes(vm, &vec![0; string.size()], false);
    }
}
