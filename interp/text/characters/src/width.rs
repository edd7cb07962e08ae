//! How many columns a character takes, with Emacs's default display settings.

use unicode_width::UnicodeWidthChar;

const TAB_WIDTH: usize = 8;

#[inline]
pub fn of_char(code: u32) -> usize {
    match code {
        0x20..0x7F | 0xAD => 1,
        0x09 => TAB_WIDTH,
        0x0A => 0,
        // Shown as `^A`, or as an octal escape.
        ..0x20 | 0x7F => 2,
        0x80..0xA0 | 0x3F_FF80.. => 4,
        _ => char::from_u32(code).and_then(char::width).unwrap_or(1),
    }
}
