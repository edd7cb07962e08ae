//! The tables that give characters their case, syntax and width.

use crate::{CharTable, Heap, state, var};

state! {
    /// Until Lisp asks for it, Unicode's own rules stand in.
    pub STANDARD_CASE_TABLE: Option<CharTable>;
    pub STANDARD_SYNTAX_TABLE: Option<CharTable>;
}

impl Heap {
    /// The current buffer's case table, unless none was ever made.
    #[inline(always)]
    pub fn case_table(&self) -> Option<CharTable> {
        self.buffer().case_table().or_else(|| STANDARD_CASE_TABLE.get(self))
    }

    /// The columns that a character takes, where no display table has it.
    #[inline]
    pub fn char_width(&self, char: u32) -> usize {
        const WIDEST: usize = 1000;
        let listed = || CharTable::of(var!(self, "char-width-table"))?.get(char).as_fixnum();
        match char {
            0x20..0x7F => 1,
            0x09 => {
                var!(self, "tab-width").as_natural().filter(|width| (1..=WIDEST).contains(width)).unwrap_or(8)
            }
            // It shows as an octal escape.
            ..0x20 | 0x7F if char != 0x0A && var!(self, "ctl-arrow").is_nil() => 4,
            _ => match (char >= 0x80).then(listed).flatten() {
                Some(width) => usize::try_from(width).map_or(WIDEST, |width| width.min(WIDEST)),
                None => lisp_text::width::of_char(char),
            },
        }
    }
}
