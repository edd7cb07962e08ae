//! Characters.

use lisp_text::encoding;
use lisp_vm::*;

#[primitive("characterp", reads)]
fn characterp(object: Value, _ignored: Option<Value>) -> bool {
    object.as_char().is_some()
}

#[primitive("max-char", reads)]
fn max_char(unicode: Option<Value>) -> u32 {
    if unicode.is_some() { char::MAX.into() } else { encoding::MAX_CHAR }
}

#[primitive("string-to-char", reads)]
fn string_to_char(vm: &Leaf, string: LispString) -> u32 {
    string.chars(vm).next().unwrap_or(0)
}

#[primitive("unibyte-char-to-multibyte", reads)]
fn unibyte_char_to_multibyte(vm: &Leaf, Char(char): Char) -> Result<u32> {
    u8::try_from(char)
        .map(encoding::byte_to_char)
        .map_err(|_| vm.error(format!("Not a unibyte character: {char}")))
}

#[primitive("multibyte-char-to-unibyte", reads)]
fn multibyte_char_to_unibyte(Char(char): Char) -> i64 {
    u8::try_from(char).ok().or(encoding::as_raw_byte(char)).map_or(-1, i64::from)
}

/// Folds the shift and control modifiers of an ASCII character into its code, where there is one for that.
#[primitive("char-resolve-modifiers", reads)]
fn char_resolve_modifiers(Fixnum(event): Fixnum) -> i64 {
    const SHIFT: i64 = 1 << 25;
    const CONTROL: i64 = 1 << 26;
    let mut modifiers = event & 0x3F << 22;
    let Ok(mut code @ ..0x80) = u8::try_from(event - modifiers) else { return event };
    if modifiers & SHIFT != 0 && (code.is_ascii_alphabetic() || code <= b' ') {
        (code, modifiers) = (code.to_ascii_uppercase(), modifiers - SHIFT);
    }
    if modifiers & CONTROL != 0 && matches!(code, b' ' | b'?'..=b'_' | b'a'..=b'z') {
        (code, modifiers) = (if code == b'?' { 0x7F } else { code & 0x1F }, modifiers - CONTROL);
    }
    modifiers | i64::from(code)
}
