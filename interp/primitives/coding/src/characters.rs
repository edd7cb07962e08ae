//! Single characters of Shift-JIS and Big5.

use crate::{Coding, codecs};
use lisp_text::encoding::{self, Encoded};
use lisp_vm::*;

fn decode_one(vm: &mut Vm, coding: &str, code: usize) -> Result<u32> {
    let (name, bytes) = (vm.intern(coding), (code as u16).to_be_bytes());
    let coding = Coding::named(vm, name.into())?;
    let text = codecs::decode(vm, coding, &bytes[usize::from(code < 0x100)..])?.text;
    match encoding::first_char(&text) {
        (char, len) if code <= 0xFFFF && len == text.len() && encoding::as_raw_byte(char).is_none() => {
            Ok(char)
        }
        _ => bail!(vm, "Invalid code: {code}"),
    }
}

fn encode_one(vm: &mut Vm, coding: &str, label: &str, char: u32) -> Result<u32> {
    let name = vm.intern(coding);
    let coding = Coding::named(vm, name.into())?;
    if !coding.charsets(vm).iter().any(|charset| charset.encode(vm, char).is_some()) {
        bail!(vm, "Can’t encode by {label} encoding: {}", char::from_u32(char).unwrap_or('?'));
    }
    Ok(codecs::encode(vm, coding, &Encoded::new(char), codecs::Manner::default())?
        .into_iter()
        .fold(0, |code, byte| code << 8 | u32::from(byte)))
}

#[primitive("decode-sjis-char")]
fn decode_shift_jis(vm: &mut Vm, Natural(code): Natural) -> Result<u32> {
    decode_one(vm, "japanese-shift-jis", code)
}

#[primitive("encode-sjis-char")]
fn encode_shift_jis(vm: &mut Vm, Char(char): Char) -> Result<u32> {
    encode_one(vm, "japanese-shift-jis", "shift_jis", char)
}

#[primitive("decode-big5-char")]
fn decode_big5(vm: &mut Vm, Natural(code): Natural) -> Result<u32> {
    // Emacs checks the second byte without its high bit, and so refuses some codes that are valid.
    if code > 0x7F && code & 0x7F < 0x40 {
        bail!(vm, "Invalid code: {code}");
    }
    decode_one(vm, "chinese-big5", code)
}

#[primitive("encode-big5-char")]
fn encode_big5(vm: &mut Vm, Char(char): Char) -> Result<u32> {
    encode_one(vm, "chinese-big5", "Big5", char)
}
