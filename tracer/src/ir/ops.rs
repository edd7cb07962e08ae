//! The pure operations: each one's name and meaning, declared once.

use super::Class;

#[inline(always)]
fn float(bits: u64) -> f64 {
    f64::from_bits(bits)
}

macro_rules! operations {
    ($(#[$doc:meta])* $name:ident($($arg:ident),*) -> $result:ty {
        $($(#[$variant_doc:meta])* $variant:ident $text:literal => $meaning:expr,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum $name { $($(#[$variant_doc])* $variant),* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $($name::$variant => $text),* }
            }

            #[inline(always)]
            pub fn apply(self, $($arg: u64),*) -> $result {
                match self { $($name::$variant => $meaning),* }
            }
        }
    };
}

operations! {
    Unary(a) -> u64 {
        FloatNegate "float_negate" => (-float(a)).to_bits(),
        FloatAbs "float_abs" => float(a).abs().to_bits(),
        FloatSqrt "float_sqrt" => float(a).sqrt().to_bits(),
        FloatFloor "float_floor" => float(a).floor().to_bits(),
        FloatCeiling "float_ceiling" => float(a).ceil().to_bits(),
        /// Ties go to even.
        FloatRound "float_round" => float(a).round_ties_even().to_bits(),
        IntToFloat "int_to_float" => (a as i64 as f64).to_bits(),
        /// Truncates. The result is unspecified if it does not fit.
        FloatToInt "float_to_int" => float(a) as i64 as u64,
        FloatFromBits "float_from_bits" => a,
    }
}

operations! {
    /// Integers are signed and wrap. A shift takes the low six bits of its count.
    Binary(a, b) -> u64 {
        Add "add" => a.wrapping_add(b),
        Subtract "sub" => a.wrapping_sub(b),
        Multiply "mul" => a.wrapping_mul(b),
        MultiplyHigh "mul_high" => ((i128::from(a as i64) * i128::from(b as i64)) >> 64) as u64,
        /// Truncates. Guards must rule out a zero divisor and overflow, here and for `Remainder`.
        Divide "div" => (a as i64).checked_div(b as i64).unwrap_or(0) as u64,
        Remainder "rem" => (a as i64).checked_rem(b as i64).unwrap_or(0) as u64,
        And "and" => a & b,
        Or "or" => a | b,
        Xor "xor" => a ^ b,
        ShiftLeft "shl" => a.wrapping_shl(b as u32),
        ShiftRight "sar" => (a as i64).wrapping_shr(b as u32) as u64,
        Min "min" => (a as i64).min(b as i64) as u64,
        Max "max" => (a as i64).max(b as i64) as u64,
        FloatAdd "float_add" => (float(a) + float(b)).to_bits(),
        FloatSubtract "float_sub" => (float(a) - float(b)).to_bits(),
        FloatMultiply "float_mul" => (float(a) * float(b)).to_bits(),
        FloatDivide "float_div" => (float(a) / float(b)).to_bits(),
    }
}

operations! {
    Checked(a, b) -> Option<u64> {
        Add "add_checked" => (a as i64).checked_add(b as i64).map(|sum| sum as u64),
        Subtract "sub_checked" => (a as i64).checked_sub(b as i64).map(|difference| difference as u64),
        Multiply "mul_checked" => (a as i64).checked_mul(b as i64).map(|product| product as u64),
    }
}

operations! {
    /// Every comparison with a NaN is false.
    Condition(a, b) -> bool {
        Equal "eq" => a == b,
        Less "lt" => (a as i64) < b as i64,
        /// Unsigned.
        Below "below" => a < b,
        FloatEqual "float_eq" => float(a) == float(b),
        FloatLess "float_lt" => float(a) < float(b),
        FloatAtMost "float_le" => float(a) <= float(b),
    }
}

impl Unary {
    pub fn operand(self) -> Class {
        if matches!(self, Unary::IntToFloat | Unary::FloatFromBits) { Class::Word } else { Class::Float }
    }

    pub fn result(self) -> Class {
        if self == Unary::FloatToInt { Class::Word } else { Class::Float }
    }
}

impl Binary {
    pub fn class(self) -> Class {
        use Binary::*;
        if matches!(self, FloatAdd | FloatSubtract | FloatMultiply | FloatDivide) {
            Class::Float
        } else {
            Class::Word
        }
    }

    /// Float operations are not, since the order picks which NaN comes out.
    pub fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(self, Add | Multiply | MultiplyHigh | And | Or | Xor | Min | Max)
    }
}

impl Checked {
    pub fn wrapping(self) -> Binary {
        match self {
            Checked::Add => Binary::Add,
            Checked::Subtract => Binary::Subtract,
            Checked::Multiply => Binary::Multiply,
        }
    }
}

impl Condition {
    pub const ON_WORDS: [Condition; 3] = [Condition::Equal, Condition::Less, Condition::Below];

    pub fn class(self) -> Class {
        if matches!(self, Condition::Equal | Condition::Less | Condition::Below) {
            Class::Word
        } else {
            Class::Float
        }
    }
}
