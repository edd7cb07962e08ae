//! Decoding bytes that arrive in pieces.

use crate::system::DOS;
use crate::{Coding, codecs};
use lisp_text::encoding::{self, Chars};
use lisp_vm::*;

/// The coding system that treats line ends as this one does, and leaves all other bytes alone.
pub fn without_text_conversion(vm: &mut Vm, name: Value) -> Result<Value> {
    if !Coding::are_defined(vm) {
        return Ok(name);
    }
    let (given, raw) = (Coding::named(vm, name)?, quote!(vm, "raw-text"));
    Ok(if given.kind(vm) == "raw-text" {
        name
    } else {
        Coding::named(vm, raw)?.with_eol(vm, given.eol()).name()
    })
}

fn complete_utf8(bytes: &[u8]) -> usize {
    let is_cut = |&at: &usize| {
        std::str::from_utf8(&bytes[at..])
            .is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    (bytes.len().saturating_sub(3)..bytes.len()).find(is_cut).unwrap_or(bytes.len())
}

/// How many of `bytes` decode the same whatever follows them.
pub fn complete_prefix(vm: &mut Vm, bytes: &[u8], name: Value) -> Result<usize> {
    if !Coding::are_defined(vm) {
        return Ok(complete_utf8(bytes));
    }
    let coding = Coding::named(vm, name)?;
    let len = match coding.kind(vm) {
        "raw-text" => bytes.len(),
        "utf-8" | "undecided" => complete_utf8(bytes),
        "utf-16" => {
            let (even, is_little) = (bytes.len() & !1, coding.specific(1) == sym!(vm, "little"));
            let splits_pair = even > 0 && bytes[even - 2 + usize::from(is_little)] & 0xFC == 0xD8;
            even - 2 * usize::from(splits_pair)
        }
        // Shift states end with the line.
        "iso-2022" if bytes.contains(&0x1B) && !bytes.ends_with(b"\x1B(B") => {
            memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1)
        }
        _ => {
            let text = codecs::decode(vm, coding, bytes)?.text;
            let chars = Chars { rest: &text, multibyte: true };
            let undecoded =
                chars.fold(0, |run, char| if encoding::as_raw_byte(char).is_some() { run + 1 } else { 0 });
            bytes.len().saturating_sub(undecoded.min(3))
        }
    };
    let carriage_return: &[u8] = match coding.kind(vm) {
        "utf-16" if coding.specific(1) == sym!(vm, "little") => b"\r\0",
        "utf-16" => b"\0\r",
        _ => b"\r",
    };
    let may_pair = coding.eol().unwrap_or(DOS) == DOS && bytes[..len].ends_with(carriage_return);
    Ok(len - if may_pair { carriage_return.len() } else { 0 })
}

/// Like `decode`, but makes a string, which is unibyte if the coding system is for bytes.
pub fn decode_to_string(vm: &mut Vm, bytes: &[u8], name: Value) -> Result<(LispString, Value)> {
    if name.is_non_nil()
        && crate::conversion::keeps_bytes(vm, name, true)?
        && Coding::named(vm, name)?.property(vm, ":for-unibyte").is_non_nil()
    {
        return Ok((vm.string_of_bytes(bytes, false), name));
    }
    let (decoded, used) = crate::decode(vm, bytes, name)?;
    if Coding::are_defined(vm) && Coding::named(vm, used)?.property(vm, ":for-unibyte").is_non_nil() {
        let bytes = lisp_text::encoding::text_to_bytes(&decoded.text);
        return Ok((vm.string_of_bytes(&bytes, false), used));
    }
    Ok((decoded.to_string(vm), used))
}
