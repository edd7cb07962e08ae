//! The quotes in messages, which `text-quoting-style` and the locale decide.

use crate::*;

impl Heap {
    /// Not outside a UTF-8 locale, nor where the display table shows a curved quote as a grave accent.
    fn shows_curves(&self) -> bool {
        let table = CharTable::of(var!(self, "standard-display-table"));
        let glyphs = table.and_then(|table| table.get('‘'.into()).as_vector());
        sym!(self, "internal--text-quoting-flag").bound_value(self) != Some(NIL)
            && !glyphs.is_some_and(|glyphs| glyphs.slots().iter().eq([Value::fixnum(b'`'.into())]))
    }

    /// `grave`, `straight` or `curve`.
    pub fn quoting_style(&self) -> Symbol {
        let (grave, straight) = (sym!(self, "grave"), sym!(self, "straight"));
        match var!(self, "text-quoting-style") {
            style if style == straight => straight,
            style if style == grave || style.is_nil() && !self.shows_curves() => grave,
            _ => sym!(self, "curve"),
        }
    }

    /// The opening and the closing quote.
    pub fn quotes(&self) -> [&'static str; 2] {
        match self.quoting_style() {
            style if style == sym!(self, "grave") => ["`", "'"],
            style if style == sym!(self, "straight") => ["'", "'"],
            _ => ["‘", "’"],
        }
    }
}
