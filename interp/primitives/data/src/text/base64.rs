//! Base 64, in its standard and its URL alphabet.

use super::representation::{first_non_byte, string_make_unibyte};
use base64::Engine;
use base64::alphabet::{STANDARD, URL_SAFE};
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use lisp_vm::*;

const LINE_LENGTH: usize = 76;

fn encode(vm: &Leaf, string: LispString, engine: &GeneralPurpose, line_length: usize) -> Result<LispString> {
    if first_non_byte(vm, string).is_some() {
        return Err(vm.error("Multibyte character in data for base64 encoding"));
    }
    let encoded = engine.encode(string_make_unibyte(vm, string).bytes(vm));
    let lines: Vec<&[u8]> = encoded.as_bytes().chunks(line_length).collect();
    Ok(vm.string_of_bytes(&lines.join(&b'\n'), false))
}

#[primitive("base64-encode-string", reads)]
pub fn base64_encode_string(vm: &Leaf, string: LispString, one_line: Option<Value>) -> Result<LispString> {
    let line_length = if one_line.is_some() { usize::MAX } else { LINE_LENGTH };
    encode(vm, string, &base64::engine::general_purpose::STANDARD, line_length)
}

#[primitive("base64url-encode-string", reads)]
pub fn base64url_encode_string(
    vm: &Leaf,
    string: LispString,
    no_padding: Option<Value>,
) -> Result<LispString> {
    let config = GeneralPurposeConfig::new().with_encode_padding(no_padding.is_none());
    encode(vm, string, &GeneralPurpose::new(&URL_SAFE, config), usize::MAX)
}

#[primitive("base64-decode-string", reads)]
pub fn base64_decode_string(
    vm: &Leaf,
    string: LispString,
    url: Option<Value>,
    ignore_invalid: Option<Value>,
) -> Result<LispString> {
    let (alphabet, padding) = match (url, ignore_invalid) {
        (Some(_), _) => (&URL_SAFE, DecodePaddingMode::Indifferent),
        (None, Some(_)) => (&STANDARD, DecodePaddingMode::Indifferent),
        (None, None) => (&STANDARD, DecodePaddingMode::RequireCanonical),
    };
    let config =
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true).with_decode_padding_mode(padding);
    let counts = |byte: &u8| match ignore_invalid {
        Some(_) => alphabet.as_str().as_bytes().contains(byte),
        None => !byte.is_ascii_whitespace(),
    };
    let (engine, mut decoded) = (GeneralPurpose::new(alphabet, config), Vec::new());
    let mut text = Vec::with_capacity(string.size());
    // Nearly all such texts are plain lines.
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', string.bytes(vm)).chain([string.size()]) {
        text.extend_from_slice(&string.bytes(vm)[std::mem::replace(&mut start, end + 1)..end]);
    }
    let is_half_padded =
        |text: &[u8]| ignore_invalid.is_none() && text.ends_with(b"=") && !text.len().is_multiple_of(4);
    if !is_half_padded(&text)
        && let Ok(decoded) = engine.decode(&text)
    {
        return Ok(vm.string_of_bytes(&decoded, false));
    }
    text.retain(counts);
    // Encoded texts may follow one another, each with its padding.
    for part in text.chunk_by(|&last, &next| last != b'=' || next == b'=') {
        if is_half_padded(part) || engine.decode_vec(part, &mut decoded).is_err() {
            return Err(vm.error("Invalid base64 data"));
        }
    }
    Ok(vm.string_of_bytes(&decoded, false))
}
