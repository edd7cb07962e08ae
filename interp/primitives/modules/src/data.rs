//! Strings and integers as the interface gives and takes them.

use lisp_vm::*;

/// A string as UTF-8. One with raw bytes or other characters outside Unicode has no such form, but a unibyte one is
/// taken as it is.
pub fn utf8_of(vm: &Leaf, string: LispString) -> Result<&[u8]> {
    const LAST_CODE_POINT: u32 = char::MAX as u32;
    let bytes = string.bytes(vm);
    if !string.is_multibyte() || bytes.is_ascii() || string.chars(vm).all(|char| char <= LAST_CODE_POINT) {
        Ok(bytes)
    } else {
        Err(vm.wrong_type("unicode-string-p", string.into()))
    }
}

pub fn string_of_utf8(vm: &Leaf, bytes: &[u8]) -> Result<LispString> {
    vm.check_room(bytes.len(), 1)?;
    match str::from_utf8(bytes) {
        Ok(_) => Ok(vm.string_of_bytes(bytes, true)),
        Err(_) => Err(vm.wrong_type("utf-8-string-p", lisp_notation::external_string(vm, bytes).into())),
    }
}

/// The sign of an integer, and its magnitude with the lowest limb first.
pub fn sign_and_limbs(vm: &Leaf, integer: Value) -> Result<(i32, Vec<u64>)> {
    match integer.kind() {
        Kind::Fixnum(number) => Ok((number.signum() as i32, vec![number.unsigned_abs()])),
        Kind::Bignum(number) => Ok((if number.is_negative() { -1 } else { 1 }, number.limbs().to_vec())),
        _ => Err(vm.wrong_type("integerp", integer)),
    }
}

pub fn small_integer(vm: &Leaf, integer: Value) -> Result<i64> {
    match integer.kind() {
        Kind::Fixnum(number) => Ok(number),
        Kind::Bignum(number) => {
            number.to_big_int().try_into().map_err(|_| signal!(vm, "overflow-error", integer))
        }
        _ => Err(vm.wrong_type("integerp", integer)),
    }
}

pub fn large_integer(vm: &Leaf, is_negative: bool, limbs: &[u64]) -> Result<Value> {
    // Emacs allows this much whatever `integer-width` says.
    const LEAST_WIDTH: usize = 128;
    let width = var!(vm, "integer-width").as_natural().unwrap_or(usize::MAX).max(LEAST_WIDTH);
    let last = limbs.iter().rposition(|&limb| limb != 0);
    if last.is_some_and(|last| 64 * last + limbs[last].ilog2() as usize >= width) {
        return Err(signal!(vm, "overflow-error"));
    }
    vm.check_room(limbs.len(), 8).map(|()| vm.integer_of_magnitude(is_negative, limbs))
}

/// If the module has offered less `room` than is `needed`, tells it how much that is, and signals.
pub fn check_offer(vm: &Leaf, room: &mut isize, needed: usize, most: isize) -> Result<()> {
    if *room >= needed as isize {
        return Ok(());
    }
    let offered = std::mem::replace(room, needed as isize);
    Err(signal!(vm, "args-out-of-range", offered as i64, needed, most as i64))
}

pub fn vector_index(vm: &Leaf, vector: Vector, index: isize) -> Result<usize> {
    let len = vector.slots().len();
    let within = usize::try_from(index).ok().filter(|&index| index < len);
    within.ok_or_else(|| signal!(vm, "args-out-of-range", index as i64, 0i64, len as i64 - 1))
}
