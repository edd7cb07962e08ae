//! What the entries of a syntax table mean.

use crate::Value;

pub mod class {
    pub const SPACE: u8 = 0;
    pub const PUNCTUATION: u8 = 1;
    pub const WORD: u8 = 2;
    pub const SYMBOL: u8 = 3;
    pub const OPEN: u8 = 4;
    pub const CLOSE: u8 = 5;
    pub const PREFIX: u8 = 6;
    pub const STRING: u8 = 7;
    pub const PAIRED: u8 = 8;
    pub const ESCAPE: u8 = 9;
    pub const CHAR_QUOTE: u8 = 10;
    pub const COMMENT: u8 = 11;
    pub const END_COMMENT: u8 = 12;
    pub const INHERIT: u8 = 13;
    pub const COMMENT_FENCE: u8 = 14;
    pub const STRING_FENCE: u8 = 15;
}

/// A class and its flags.
#[derive(Clone, Copy, PartialEq, Default)]
pub struct Syntax(pub u32);

impl Syntax {
    #[inline(always)]
    pub fn of(entry: Value) -> Syntax {
        Syntax(entry.car_safe().as_fixnum().unwrap_or(0) as u32)
    }
    #[inline(always)]
    pub fn class(self) -> u8 {
        self.0 as u8
    }
    #[inline(always)]
    fn flag(self, index: u32) -> bool {
        self.0 >> (16 + index) & 1 == 1
    }
    #[inline(always)]
    pub fn begins_opener(self) -> bool {
        self.flag(0)
    }
    #[inline(always)]
    pub fn ends_opener(self) -> bool {
        self.flag(1)
    }
    #[inline(always)]
    pub fn begins_closer(self) -> bool {
        self.flag(2)
    }
    #[inline(always)]
    pub fn ends_closer(self) -> bool {
        self.flag(3)
    }
    #[inline(always)]
    pub fn is_prefix(self) -> bool {
        self.flag(4)
    }
    #[inline(always)]
    pub fn nests(self) -> bool {
        self.flag(6)
    }
    #[inline(always)]
    pub fn is_escape(self) -> bool {
        matches!(self.class(), class::ESCAPE | class::CHAR_QUOTE)
    }

    /// The style of a comment delimiter, of which this is the main character.
    #[inline(always)]
    pub fn style(self, other: Syntax) -> u8 {
        u8::from(self.flag(5)) | u8::from(self.flag(7) || other.flag(7)) << 1
    }
}
