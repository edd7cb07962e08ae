//! Constants and offsets of any size, in instructions that have room for few bits.

use crate::{Assembler, X16};
use dynasmrt::DynasmApi;
use dynasmrt::aarch64::encode_logical_immediate_64bit;
use tracer::ir::Width;

/// Whether `and`, `orr`, `eor` and `tst` can hold these bits.
pub fn is_bit_pattern(bits: u64) -> bool {
    encode_logical_immediate_64bit(bits).is_some()
}

/// Leaves the flags alone.
pub fn load_constant(asm: &mut Assembler, to: u8, bits: u64) {
    let halves_besides = |filler: u32| -> Vec<(u32, u32)> {
        let halves = [0, 16, 32, 48].map(|shift| ((bits >> shift) as u32 & 0xFFFF, shift));
        halves.into_iter().filter(|&(half, _)| half != filler).collect()
    };
    let (over_zeros, over_ones) = (halves_besides(0), halves_besides(0xFFFF));
    if over_zeros.len().min(over_ones.len()) > 1 && is_bit_pattern(bits) {
        return a64!(asm; orr XSP(to), xzr, bits);
    }
    let halves = if over_ones.len() < over_zeros.len() {
        let (half, shift) = over_ones.first().copied().unwrap_or((0xFFFF, 0));
        a64!(asm; movn X(to), half ^ 0xFFFF, lsl shift);
        over_ones
    } else {
        let (half, shift) = over_zeros.first().copied().unwrap_or((0, 0));
        a64!(asm; movz X(to), half, lsl shift);
        over_zeros
    };
    halves.into_iter().skip(1).for_each(|(half, shift)| a64!(asm; movk X(to), half, lsl shift));
}

/// `to = from + addend`, where either may be the stack pointer. A large addend goes through `scratch`, which
/// must not be `from`.
pub fn add_constant(asm: &mut Assembler, to: u8, from: u8, addend: i64, scratch: u8) {
    match addend {
        0 if to == from => {}
        0..4096 => a64!(asm; add XSP(to), XSP(from), addend as u32),
        -4095..0 => a64!(asm; sub XSP(to), XSP(from), addend.unsigned_abs() as u32),
        _ => {
            load_constant(asm, scratch, addend as u64);
            a64!(asm; add XSP(to), XSP(from), X(scratch), uxtx);
        }
    }
}

#[derive(Clone, Copy)]
pub enum Transfer {
    Load,
    Store,
}

/// Loads or stores `register` at `base + offset`. A large offset goes through x16, which must be neither.
pub fn transfer(asm: &mut Assembler, kind: Transfer, width: Width, register: u8, base: u8, offset: i64) {
    let size = if width == Width::Byte { 1 } else { 8 };
    macro_rules! emit {
        ($scaled:ident $unscaled:ident $family:ident) => {
            if offset % size == 0 && (0..4096 * size).contains(&offset) {
                a64!(asm; $scaled $family(register), [XSP(base), offset as u32]);
            } else if is_near(offset) {
                a64!(asm; $unscaled $family(register), [XSP(base), offset as i32]);
            } else {
                load_constant(asm, X16, offset as u64);
                a64!(asm; $scaled $family(register), [XSP(base), x16]);
            }
        };
    }
    match (kind, width) {
        (Transfer::Load, Width::Byte) => emit!(ldrb ldurb W),
        (Transfer::Load, Width::Word) => emit!(ldr ldur X),
        (Transfer::Load, Width::Float) => emit!(ldr ldur D),
        (Transfer::Store, Width::Byte) => emit!(strb sturb W),
        (Transfer::Store, Width::Word) => emit!(str stur X),
        (Transfer::Store, Width::Float) => emit!(str stur D),
    }
}

/// Whether any load or store can hold this offset.
fn is_near(offset: i64) -> bool {
    (-256..256).contains(&offset)
}
