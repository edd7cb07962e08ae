//! Arithmetic and comparisons.

use crate::emitter::{Emitter, float};
use crate::immediates::{add_constant, is_bit_pattern, load_constant};
use crate::{D30, D31, X16, X17, ZERO};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use tracer::backend::Operand;
use tracer::ir::{Binary, Checked, Class, Condition, Tag, Unary};

impl Emitter<'_> {
    pub fn unary(&mut self, op: Unary, result: u8, a: Operand) {
        let source = match op.operand() {
            _ if op == Unary::FloatFromBits => return self.copy(float(result), a),
            Class::Word => self.in_register(a, X16),
            Class::Float => self.in_float_register(a, D30),
        };
        match op {
            Unary::FloatNegate => a64!(self.asm; fneg D(result), D(source)),
            Unary::FloatAbs => a64!(self.asm; fabs D(result), D(source)),
            Unary::FloatSqrt => a64!(self.asm; fsqrt D(result), D(source)),
            Unary::FloatFloor => a64!(self.asm; frintm D(result), D(source)),
            Unary::FloatCeiling => a64!(self.asm; frintp D(result), D(source)),
            Unary::FloatRound => a64!(self.asm; frintn D(result), D(source)),
            Unary::IntToFloat => a64!(self.asm; scvtf D(result), X(source)),
            Unary::FloatToInt => a64!(self.asm; fcvtzs X(result), D(source)),
            Unary::FloatFromBits => unreachable!("it is a move"),
        }
    }

    pub fn binary(&mut self, op: Binary, result: u8, a: Operand, b: Operand) {
        if op.class() == Class::Float {
            return self.float_binary(op, result, a, b);
        }
        let a = self.in_register(a, X16);
        if let Operand::Constant(bits) = b {
            let (asm, count) = (&mut self.asm, bits as u32 & 63);
            match op {
                Binary::Add => return add_constant(asm, result, a, bits as i64, X17),
                Binary::Subtract => return add_constant(asm, result, a, bits.wrapping_neg() as i64, X17),
                Binary::And if is_bit_pattern(bits) => return a64!(asm; and XSP(result), X(a), bits),
                Binary::Or if is_bit_pattern(bits) => return a64!(asm; orr XSP(result), X(a), bits),
                Binary::Xor if is_bit_pattern(bits) => return a64!(asm; eor XSP(result), X(a), bits),
                Binary::ShiftLeft => return a64!(asm; lsl X(result), X(a), count),
                Binary::ShiftRight => return a64!(asm; asr X(result), X(a), count),
                _ => {}
            }
        }
        let b = self.in_register_or_zero(b, X17);
        match op {
            Binary::Add => a64!(self.asm; add X(result), X(a), X(b)),
            Binary::Subtract => a64!(self.asm; sub X(result), X(a), X(b)),
            Binary::Multiply => a64!(self.asm; mul X(result), X(a), X(b)),
            Binary::MultiplyHigh => a64!(self.asm; smulh X(result), X(a), X(b)),
            Binary::Divide => a64!(self.asm; sdiv X(result), X(a), X(b)),
            Binary::Remainder => a64!(self.asm; sdiv x15, X(a), X(b); msub X(result), x15, X(b), X(a)),
            Binary::And => a64!(self.asm; and X(result), X(a), X(b)),
            Binary::Or => a64!(self.asm; orr X(result), X(a), X(b)),
            Binary::Xor => a64!(self.asm; eor X(result), X(a), X(b)),
            Binary::ShiftLeft => a64!(self.asm; lsl X(result), X(a), X(b)),
            Binary::ShiftRight => a64!(self.asm; asr X(result), X(a), X(b)),
            Binary::Min => a64!(self.asm; cmp X(a), X(b); csel X(result), X(a), X(b), lt),
            Binary::Max => a64!(self.asm; cmp X(a), X(b); csel X(result), X(a), X(b), gt),
            _ => unreachable!("{op:?} is on floats"),
        }
    }

    fn float_binary(&mut self, op: Binary, result: u8, a: Operand, b: Operand) {
        let (a, b) = (self.in_float_register(a, D30), self.in_float_register(b, D31));
        match op {
            Binary::FloatAdd => a64!(self.asm; fadd D(result), D(a), D(b)),
            Binary::FloatSubtract => a64!(self.asm; fsub D(result), D(a), D(b)),
            Binary::FloatMultiply => a64!(self.asm; fmul D(result), D(a), D(b)),
            Binary::FloatDivide => a64!(self.asm; fdiv D(result), D(a), D(b)),
            _ => unreachable!("{op:?} is not on floats"),
        }
    }

    pub fn select(&mut self, condition: Condition, result: u8, [a, b, if_true, if_false]: [Operand; 4]) {
        self.add_with_flags(true, ZERO, a, b);
        let (if_true, if_false) =
            (self.in_register_or_zero(if_true, X16), self.in_register_or_zero(if_false, X17));
        match condition {
            Condition::Equal => a64!(self.asm; csel X(result), X(if_true), X(if_false), eq),
            Condition::Less => a64!(self.asm; csel X(result), X(if_true), X(if_false), lt),
            Condition::Below => a64!(self.asm; csel X(result), X(if_true), X(if_false), lo),
            _ => unreachable!("{condition:?} is on floats"),
        }
    }

    pub fn checked(&mut self, op: Checked, result: u8, a: Operand, b: Operand) {
        let exit = self.exit();
        if op == Checked::Multiply {
            // The product fits if its high half only repeats the sign of its low half.
            let (a, b) = (self.in_register(a, X16), self.in_register(b, X17));
            a64!(self.asm; smulh x15, X(a), X(b); mul X(result), X(a), X(b));
            a64!(self.asm; cmp x15, X(result), asr 63; b.ne =>exit);
        } else {
            self.add_with_flags(op == Checked::Subtract, result, a, b);
            a64!(self.asm; b.vs =>exit);
        }
    }

    /// Adding `-n` sets the same flags as subtracting `n`, for any `n` but zero and the least.
    fn add_with_flags(&mut self, subtract: bool, result: u8, a: Operand, b: Operand) {
        let a = self.in_register(a, X16);
        match b {
            Operand::Constant(bits) if (bits as i64).unsigned_abs() < 4096 => {
                let magnitude = (bits as i64).unsigned_abs() as u32;
                if subtract == (bits as i64 >= 0) {
                    a64!(self.asm; subs X(result), XSP(a), magnitude);
                } else {
                    a64!(self.asm; adds X(result), XSP(a), magnitude);
                }
            }
            _ => {
                let b = self.in_register(b, X17);
                if subtract {
                    a64!(self.asm; subs X(result), X(a), X(b));
                } else {
                    a64!(self.asm; adds X(result), X(a), X(b));
                }
            }
        }
    }

    /// Branches if the word's having the tag is `truth`. This may use x16 and x17.
    pub fn branch_on_tag(&mut self, tag: &Tag, truth: bool, value: Operand, target: DynamicLabel) {
        let (mut value, mask) = (self.in_register(value, X17), u64::from(tag.mask));
        if tag.bits != 0 {
            a64!(self.asm; sub x17, XSP(value), u32::from(tag.bits));
            value = X17;
        }
        if is_bit_pattern(mask) {
            a64!(self.asm; tst X(value), mask);
        } else {
            load_constant(&mut self.asm, X16, mask);
            a64!(self.asm; tst X(value), x16);
        }
        if truth { a64!(self.asm; b.eq =>target) } else { a64!(self.asm; b.ne =>target) }
    }

    pub fn guard(&mut self, condition: Condition, truth: bool, a: Operand, b: Operand) {
        if condition.class() == Class::Float {
            let (a, b) = (self.in_float_register(a, D30), self.in_float_register(b, D31));
            a64!(self.asm; fcmp D(a), D(b));
        } else {
            self.add_with_flags(true, ZERO, a, b);
        }
        let exit = self.exit();
        // A NaN sets only C and V, so `eq`, `lo` and `ls` are all false for it.
        match (condition, truth) {
            (Condition::Equal | Condition::FloatEqual, true) => a64!(self.asm; b.ne =>exit),
            (Condition::Equal | Condition::FloatEqual, false) => a64!(self.asm; b.eq =>exit),
            (Condition::Less, true) => a64!(self.asm; b.ge =>exit),
            (Condition::Less, false) => a64!(self.asm; b.lt =>exit),
            (Condition::Below | Condition::FloatLess, true) => a64!(self.asm; b.hs =>exit),
            (Condition::Below | Condition::FloatLess, false) => a64!(self.asm; b.lo =>exit),
            (Condition::FloatAtMost, true) => a64!(self.asm; b.hi =>exit),
            (Condition::FloatAtMost, false) => a64!(self.asm; b.ls =>exit),
        }
    }
}
