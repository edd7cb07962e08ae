//! Changing a string in place.

use lisp_text::encoding::{self, Encoded};
use lisp_vm::{LispString, Result, Value, Vm, primitive};

/// Replaces the character at a valid index.
#[inline]
pub(crate) fn set_char(vm: &mut Vm, string: LispString, index: usize, char: u32) -> Result<()> {
    if !string.is_multibyte() {
        if let Ok(byte) = u8::try_from(char) {
            string.data().get_mut()[index] = byte;
            return Ok(());
        } else if !string.bytes().is_ascii() {
            return Err(vm.args_out_of_range(&[string.into(), Value::fixnum(char.into())]));
        }
    }
    let (start, new) = (string.byte_offset(vm, index), Encoded::new(char));
    let end = start + encoding::sequence_len(string.bytes()[start]);
    if end - start != new.len() {
        let (before, after) = (&string.bytes()[..start], &string.bytes()[end..]);
        let data = vm.stale_bytes(start + new.len() + after.len());
        data.get_mut()[..start].copy_from_slice(before);
        data.get_mut()[start + new.len()..].copy_from_slice(after);
        string.replace_data(vm, data, string.len(), true);
    }
    encoding::copy(&mut string.data().get_mut()[start..start + new.len()], &new);
    Ok(())
}

pub(crate) fn fill(vm: &mut Vm, string: LispString, char: u32) -> Result<()> {
    let encoded = Encoded::new(char);
    if !string.is_multibyte() || string.is_empty() {
        string.data().get_mut().fill(char as u8);
    } else if string.len() * encoded.len() == string.bytes().len() {
        // Characters may start elsewhere now, and what is known of positions goes with the storage.
        let data = vm.stale_bytes(string.bytes().len());
        data.get_mut().chunks_mut(encoded.len()).for_each(|place| place.copy_from_slice(&encoded));
        string.replace_data(vm, data, string.len(), true);
    } else {
        return Err(vm.error("Attempt to change byte length of a string"));
    }
    Ok(())
}

#[primitive("clear-string", writes(STRINGS))]
fn clear_string(vm: &mut Vm, string: LispString) {
    if !string.is_empty() {
        string.data().get_mut().fill(0);
        string.replace_data(vm, string.data(), string.bytes().len(), false);
    }
}
