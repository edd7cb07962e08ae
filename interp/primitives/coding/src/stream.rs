//! Decoding bytes that arrive in pieces.

use crate::system::DOS;
use crate::{Coding, codecs};
use lisp_text::encoding::{self, Chars};
use lisp_vm::*;
use std::borrow::Cow;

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
            let text = codecs::decode(vm, coding, bytes)?;
            let chars = Chars { rest: &text, multibyte: true };
            let undecoded =
                chars.fold(0, |run, char| if encoding::as_raw_byte(char).is_some() { run + 1 } else { 0 });
            bytes.len().saturating_sub(undecoded.min(3))
        }
    };
    let may_pair = coding.eol().unwrap_or(DOS) == DOS && bytes[..len].ends_with(b"\r");
    Ok(len - usize::from(may_pair))
}

/// Like `decode`, for a file or a part of one: UTF-8 that is cut inside its last character still counts as UTF-8.
pub fn decode_file<'a>(vm: &mut Vm, bytes: &'a [u8], name: Value) -> Result<(Cow<'a, [u8]>, Value)> {
    let last = (bytes.len().saturating_sub(4)..bytes.len()).rfind(|&at| !(0x80..0xC0).contains(&bytes[at]));
    let is_cut = |&at: &usize| bytes[at] >= 0xC0 && at + encoding::sequence_len(bytes[at]) > bytes.len();
    let is_stray = |at: &usize| bytes[*at] >= 0x80 && std::str::from_utf8(&bytes[..*at]).is_ok();
    let cut = last.filter(is_cut).or_else(|| bytes.len().checked_sub(1).filter(is_stray));
    if let Some(cut) = cut.filter(|_| Coding::are_defined(vm))
        && let given = Coding::named(vm, name)?
        && given.kind(vm) == "undecided"
    {
        // With a whole character for the cut one, the text shows what it would be taken for.
        let used = crate::decode(vm, &[&bytes[..cut], "\u{100}".as_bytes()].concat(), name)?.1;
        if Coding::named(vm, used)?.kind(vm) == "utf-8" {
            return crate::decode(vm, bytes, used);
        }
    }
    crate::decode(vm, bytes, name)
}

/// Like `decode`, but makes a string, which is unibyte if the coding system is for bytes.
pub fn decode_to_string(vm: &mut Vm, bytes: &[u8], name: Value) -> Result<(LispString, Value)> {
    let (text, used) = crate::decode(vm, bytes, name)?;
    if Coding::are_defined(vm) && Coding::named(vm, name)?.property(vm, ":for-unibyte").is_non_nil() {
        let bytes: Vec<u8> = Chars { rest: &text, multibyte: true }.map(|char| char as u8).collect();
        return Ok((vm.string_of_bytes(&bytes, false), used));
    }
    Ok((vm.string_of_bytes(&text, true), used))
}
