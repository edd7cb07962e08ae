//! Bit operations on integers.

use super::{Integer, Number};
use lisp_vm::*;

#[inline(always)]
fn fold(
    vm: &Leaf,
    operands: &[Value],
    identity: Integer,
    combine: impl Fn(u64, u64) -> u64,
) -> Result<Integer> {
    let Some((&first, rest)) = operands.split_first() else { return Ok(identity) };
    let mut result = Integer::operand(vm, first)?;
    for &operand in rest {
        Number::operand(vm, operand)?;
        let operand = Integer::operand(vm, operand)?;
        result = result.bitwise(vm, operand, &combine);
    }
    result.checked(vm)
}

#[primitive("logand", reads)]
fn logand(vm: &Leaf, operands: &[Value]) -> Result<Integer> {
    fold(vm, operands, Integer::MINUS_ONE, |a, b| a & b)
}

#[primitive("logior", reads)]
fn logior(vm: &Leaf, operands: &[Value]) -> Result<Integer> {
    fold(vm, operands, Integer::ZERO, |a, b| a | b)
}

#[primitive("logxor", reads)]
fn logxor(vm: &Leaf, operands: &[Value]) -> Result<Integer> {
    fold(vm, operands, Integer::ZERO, |a, b| a ^ b)
}

#[primitive("lognot", reads)]
fn lognot(vm: &Leaf, integer: Integer) -> Result<Integer> {
    Integer::MINUS_ONE.subtract(vm, integer).checked(vm)
}

#[primitive("logcount", reads)]
fn logcount(integer: Integer) -> usize {
    integer.count_bits()
}

#[primitive("ash", reads)]
fn ash(vm: &Leaf, integer: Integer, count: Integer) -> Result<Integer> {
    integer.shift(vm, count.saturated())
}

#[primitive("byteorder", reads)]
fn byteorder() -> u32 {
    if cfg!(target_endian = "little") { 'l' } else { 'B' }.into()
}
