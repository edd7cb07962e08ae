//! Arithmetic and comparisons.

use crate::addressing::{Access, Address};
use crate::emitter::{Emitter, Flags, as_immediate, word};
use crate::{FLOAT_SCRATCH, RAX, RCX, RDX};
use dynasmrt::{DynasmApi, DynasmLabelApi};
use tracer::backend::{Operand, Register};
use tracer::ir::{Binary, Checked, Class, Condition, Tag, Unary};

fn float(number: u8) -> Operand {
    Operand::Register(Register::float(number))
}

/// `mnemonic to, operand`, with an immediate where one fits. dynasm lacks some of the one-byte forms, so
/// they are encoded here from the opcode's extension.
macro_rules! with_operand {
    ($emitter:ident, $mnemonic:ident / $extension:literal $to:expr, $operand:expr) => {
        match as_immediate($operand) {
            Some(small @ -128..128) => $emitter.asm.extend([0x48 | $to >> 3, 0x83, 0xC0 | $extension << 3 | $to & 7, small as u8]),
            Some(immediate) => x64!($emitter.asm; $mnemonic Rq($to), immediate),
            None => {
                let operand = $emitter.in_register($operand, RCX);
                x64!($emitter.asm; $mnemonic Rq($to), Rq(operand));
            }
        }
    };
}

impl Emitter<'_> {
    pub fn unary(&mut self, op: Unary, result: u8, a: Operand) {
        // Working in place keeps an instruction from waiting for what the result's register held before.
        if op.operand() == Class::Float && op.result() == Class::Float {
            self.copy(float(result), a);
        }
        // The rounding modes, with the bit that suppresses the inexact exception.
        const NEAREST: i8 = 8;
        const DOWN: i8 = 9;
        const UP: i8 = 10;
        match op {
            Unary::FloatNegate => {
                let sign = self.in_float_register(Operand::Constant(1 << 63));
                x64!(self.asm; xorpd Rx(result), Rx(sign));
            }
            Unary::FloatAbs => {
                let magnitude = self.in_float_register(Operand::Constant(u64::MAX >> 1));
                x64!(self.asm; andpd Rx(result), Rx(magnitude));
            }
            Unary::FloatSqrt => x64!(self.asm; sqrtsd Rx(result), Rx(result)),
            Unary::FloatFloor => x64!(self.asm; roundsd Rx(result), Rx(result), DOWN),
            Unary::FloatCeiling => x64!(self.asm; roundsd Rx(result), Rx(result), UP),
            Unary::FloatRound => x64!(self.asm; roundsd Rx(result), Rx(result), NEAREST),
            Unary::IntToFloat => {
                let a = self.in_register(a, RAX);
                x64!(self.asm; xorps Rx(result), Rx(result); cvtsi2sd Rx(result), Rq(a));
            }
            Unary::FloatToInt => {
                let a = self.in_float_register(a);
                x64!(self.asm; cvttsd2si Rq(result), Rx(a));
            }
            Unary::FloatFromBits => self.copy(float(result), a),
        }
    }

    pub fn binary(&mut self, op: Binary, result: u8, a: Operand, b: Operand) {
        if op == Binary::Add && self.last_allocation.map(word) == Some(a) {
            self.newest_object = Some(result);
        }
        match (op, a, as_immediate(b)) {
            _ if op.class() == Class::Float => self.float_binary(op, result, a, b),
            (Binary::Divide | Binary::Remainder, ..) => self.divide(op, result, a, b),
            (Binary::MultiplyHigh, ..) => {
                self.copy(word(RAX), b);
                x64!(self.asm; mov rcx, rdx);
                let a = self.in_register(a, RDX);
                x64!(self.asm; imul Rq(a); mov Rq(result), rdx);
                if result != RDX {
                    x64!(self.asm; mov rdx, rcx);
                }
            }
            (Binary::Add, Operand::Register(a), Some(immediate)) if a.number() != result => {
                self.access(Access::LoadAddress, result, Address::new(a.number(), immediate));
            }
            (Binary::Multiply, Operand::Register(a), Some(factor @ (3 | 5 | 9))) => {
                self.multiply_by_scaling(result, a, factor)
            }
            _ => self.in_place(op, result, a, b),
        }
    }

    /// The instruction overwrites rdx, which waits in a scratch register unless it is to hold the result.
    fn divide(&mut self, op: Binary, result: u8, a: Operand, mut b: Operand) {
        if b == word(RDX) {
            self.copy(word(RCX), b);
            b = word(RCX);
        }
        let divisor = self.in_register(b, RCX);
        self.copy(word(RAX), a);
        match (result, divisor) {
            (RDX, _) => {}
            (_, RCX) => x64!(self.asm; movq Rx(FLOAT_SCRATCH), rdx),
            _ => x64!(self.asm; mov rcx, rdx),
        }
        x64!(self.asm; cqo; idiv Rq(divisor));
        self.copy(word(result), word(if op == Binary::Divide { RAX } else { RDX }));
        match (result, divisor) {
            (RDX, _) => {}
            (_, RCX) => x64!(self.asm; movq rdx, Rx(FLOAT_SCRATCH)),
            _ => x64!(self.asm; mov rdx, rcx),
        }
    }

    pub fn select(&mut self, condition: Condition, result: u8, [a, b, if_true, if_false]: [Operand; 4]) {
        let flags = self.compare(condition, a, b);
        let is_in_place = if_true == word(result);
        let (first, other) = if is_in_place { (if_true, if_false) } else { (if_false, if_true) };
        let other = self.in_register(other, RCX);
        self.copy(word(result), first);
        self.copy_if(flags.being(!is_in_place), result, other);
    }

    pub fn checked(&mut self, op: Checked, result: u8, a: Operand, b: Operand) {
        if let (Checked::Multiply, Operand::Register(a), Some(factor @ (3 | 5 | 9))) =
            (op, a, as_immediate(b))
        {
            // Only the branch waits for this product.
            x64!(self.asm; imul rcx, Rq(a.number()), factor);
            self.multiply_by_scaling(result, a, factor);
        } else {
            self.in_place(op.wrapping(), result, a, b);
        }
        self.exit_if(Flags::OVERFLOW);
    }

    /// Adds 2, 4 or 8 times `a` to it, which is quicker than `imul` and keeps the flags.
    fn multiply_by_scaling(&mut self, result: u8, a: Register, factor: i32) {
        let (base, shift) = (a.number(), factor.ilog2() as u8);
        self.access(Access::LoadAddress, result, Address { base, index: Some((base, shift)), offset: 0 });
    }

    /// An operation whose instruction overwrites its left operand, and sets the overflow flag if it can overflow.
    fn in_place(&mut self, op: Binary, result: u8, mut a: Operand, mut b: Operand) {
        if b == word(result) && op.is_commutative() {
            (a, b) = (b, a);
        }
        if let (Binary::Multiply, Operand::Register(a), Some(factor)) = (op, a, as_immediate(b)) {
            return x64!(self.asm; imul Rq(result), Rq(a.number()), factor);
        }
        let is_shift = matches!(op, Binary::ShiftLeft | Binary::ShiftRight);
        if b == word(result) && a != b || is_shift && !matches!(b, Operand::Constant(_)) {
            self.copy(word(RCX), b);
            b = word(RCX);
        }
        self.copy(word(result), a);
        match (op, b) {
            (Binary::Add, _) => with_operand!(self, add / 0 result, b),
            (Binary::Subtract, _) => with_operand!(self, sub / 5 result, b),
            (Binary::And, _) => with_operand!(self, and / 4 result, b),
            (Binary::Or, _) => with_operand!(self, or / 1 result, b),
            (Binary::Xor, _) => with_operand!(self, xor / 6 result, b),
            (Binary::ShiftLeft, Operand::Constant(count)) => x64!(self.asm; shl Rq(result), count as i8 & 63),
            (Binary::ShiftRight, Operand::Constant(count)) => {
                x64!(self.asm; sar Rq(result), count as i8 & 63)
            }
            (Binary::ShiftLeft, _) => x64!(self.asm; shl Rq(result), cl),
            (Binary::ShiftRight, _) => x64!(self.asm; sar Rq(result), cl),
            _ => {
                let b = self.in_register(b, RCX);
                match op {
                    Binary::Multiply => x64!(self.asm; imul Rq(result), Rq(b)),
                    Binary::Min => x64!(self.asm; cmp Rq(result), Rq(b); cmovg Rq(result), Rq(b)),
                    Binary::Max => x64!(self.asm; cmp Rq(result), Rq(b); cmovl Rq(result), Rq(b)),
                    _ => unreachable!("`binary` handles {op:?}"),
                }
            }
        }
    }

    fn float_binary(&mut self, op: Binary, result: u8, a: Operand, mut b: Operand) {
        let has_register = matches!(a, Operand::Register(_)) || matches!(b, Operand::Register(_));
        if a != float(result) && has_register && crate::has_avx() {
            let (a, b) = (self.in_float_register(a), self.in_float_register(b));
            return match op {
                Binary::FloatAdd => x64!(self.asm; vaddsd Rx(result), Rx(a), Rx(b)),
                Binary::FloatSubtract => x64!(self.asm; vsubsd Rx(result), Rx(a), Rx(b)),
                Binary::FloatMultiply => x64!(self.asm; vmulsd Rx(result), Rx(a), Rx(b)),
                Binary::FloatDivide => x64!(self.asm; vdivsd Rx(result), Rx(a), Rx(b)),
                _ => unreachable!("{op:?} is not on floats"),
            };
        } else if b == float(result) && a != b {
            self.copy(float(FLOAT_SCRATCH), b);
            b = float(FLOAT_SCRATCH);
        }
        self.copy(float(result), a);
        let b = self.in_float_register(b);
        match op {
            Binary::FloatAdd => x64!(self.asm; addsd Rx(result), Rx(b)),
            Binary::FloatSubtract => x64!(self.asm; subsd Rx(result), Rx(b)),
            Binary::FloatMultiply => x64!(self.asm; mulsd Rx(result), Rx(b)),
            Binary::FloatDivide => x64!(self.asm; divsd Rx(result), Rx(b)),
            _ => unreachable!("{op:?} is not on floats"),
        }
    }

    /// Sets the zero flag if the word has the tag. This may use rcx.
    pub fn test_tag(&mut self, tag: &Tag, value: Operand) {
        let value = self.in_register(value, RCX);
        if tag.bits == 0 {
            x64!(self.asm; test Rb(value), tag.mask as i8);
        } else {
            self.access(Access::LoadShortAddress, RCX, Address::new(value, -i32::from(tag.bits)));
            x64!(self.asm; test cl, tag.mask as i8);
        }
    }

    pub fn guard(&mut self, condition: Condition, truth: bool, a: Operand, b: Operand) {
        if condition.class() == Class::Float {
            return self.float_guard(condition, truth, a, b);
        }
        let flags = self.compare(condition, a, b);
        self.exit_if(flags.being(!truth));
    }

    /// Returns the flags that say that the condition on two words holds.
    pub fn compare(&mut self, condition: Condition, a: Operand, b: Operand) -> Flags {
        // Only the right operand can be an immediate.
        let is_swapped = as_immediate(a).is_some();
        let (a, b) = if is_swapped { (b, a) } else { (a, b) };
        let a = self.in_register(a, RAX);
        if b == Operand::Constant(0) {
            x64!(self.asm; test Rq(a), Rq(a));
        } else {
            with_operand!(self, cmp / 7 a, b);
        }
        match (condition, is_swapped) {
            (Condition::Equal, _) => Flags::EQUAL,
            (Condition::Less, false) => Flags::LESS,
            (Condition::Less, true) => Flags::LESS_OR_EQUAL.being(false),
            (_, false) => Flags::BELOW,
            (_, true) => Flags::BELOW_OR_EQUAL.being(false),
        }
    }

    fn float_guard(&mut self, condition: Condition, truth: bool, a: Operand, b: Operand) {
        if let (Operand::Constant(a), Operand::Constant(b)) = (a, b) {
            // There is only one scratch register, and no need for any.
            x64!(self.asm; cmp eax, eax);
            return self.exit_if(Flags::EQUAL.being(condition.apply(a, b) != truth));
        }
        // With the operands swapped, "unordered" looks like "below", which is false for both orderings.
        let (a, b) = (self.in_float_register(a), self.in_float_register(b));
        x64!(self.asm; ucomisd Rx(b), Rx(a));
        match condition {
            Condition::FloatLess => self.exit_if(Flags::BELOW_OR_EQUAL.being(truth)),
            Condition::FloatAtMost => self.exit_if(Flags::BELOW.being(truth)),
            _ if truth => {
                self.exit_if(Flags::EQUAL.being(false));
                self.exit_if(Flags::PARITY);
            }
            _ => {
                x64!(self.asm; jp BYTE >unordered);
                self.exit_if(Flags::EQUAL);
                x64!(self.asm; unordered:);
            }
        }
    }
}
