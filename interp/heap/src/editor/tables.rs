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

    /// The columns that a character takes.
    #[inline]
    pub fn char_width(&self, char: u32) -> usize {
        let listed =
            (char >= 0x80).then(|| CharTable::of(var!(self, "char-width-table"))?.get(char).as_natural());
        match char {
            0x09 => {
                var!(self, "tab-width").as_natural().filter(|width| (1..=1000).contains(width)).unwrap_or(8)
            }
            _ => listed.flatten().unwrap_or_else(|| lisp_text::width::of_char(char)),
        }
    }
}
