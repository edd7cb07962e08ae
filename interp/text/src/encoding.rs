//! Emacs's internal encoding: UTF-8 extended to five bytes, with raw bytes as two-byte overlong forms.

pub const MAX_CHAR: u32 = 0x3F_FFFF;
/// The raw byte `b` (128 to 255) is the character `RAW_BYTE_BASE + b`.
pub const RAW_BYTE_BASE: u32 = 0x3F_FF00;

/// The character that a byte of unibyte text stands for in multibyte text.
pub fn byte_to_char(byte: u8) -> u32 {
    if byte.is_ascii() { byte.into() } else { RAW_BYTE_BASE + u32::from(byte) }
}

pub fn as_raw_byte(char: u32) -> Option<u8> {
    (char >= RAW_BYTE_BASE + 0x80).then_some(char as u8)
}

/// The length of the sequence that starts with `lead`.
pub fn sequence_len(lead: u8) -> usize {
    (lead.leading_ones() as usize).max(1)
}

pub fn is_lead(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}

pub fn push_char(out: &mut Vec<u8>, char: u32) {
    let (lead, continuations, bits) = match char {
        0..0x80 => return out.push(char as u8),
        0x80..0x800 => (0xC0, 1, char),
        0x800..0x1_0000 => (0xE0, 2, char),
        0x1_0000..0x20_0000 => (0xF0, 3, char),
        0x20_0000..0x3F_FF80 => (0xF8, 4, char),
        _ => (0xC0, 1, char & 0x7F),
    };
    out.push(lead | (bits >> (6 * continuations)) as u8);
    out.extend((0..continuations).rev().map(|place| 0x80 | (bits >> (6 * place)) as u8 & 0x3F));
}

/// The first character of well-formed multibyte text, and its length in bytes.
#[inline]
pub fn first_char(bytes: &[u8]) -> (u32, usize) {
    let lead = bytes[0];
    if lead.is_ascii() {
        return (lead.into(), 1);
    }
    let len = sequence_len(lead);
    let high = u32::from(lead) & (0x7F >> len);
    let bits = bytes[1..len].iter().fold(high, |bits, byte| bits << 6 | u32::from(byte & 0x3F));
    (if lead < 0xC2 { RAW_BYTE_BASE + 0x80 + bits } else { bits }, len)
}

pub fn count_chars(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| is_lead(byte)).count()
}

/// The characters of a text. Those of unibyte text are its bytes, 0 to 255.
#[derive(Clone)]
pub struct Chars<'a> {
    pub rest: &'a [u8],
    pub multibyte: bool,
}

impl Iterator for Chars<'_> {
    type Item = u32;

    #[inline]
    fn next(&mut self) -> Option<u32> {
        let &lead = self.rest.first()?;
        let (char, len) = if self.multibyte { first_char(self.rest) } else { (lead.into(), 1) };
        self.rest = &self.rest[len..];
        Some(char)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boundary_characters_round_trip_at_their_lengths() {
        let lengths =
            [(0x7F, 1), (0x80, 2), (0x800, 3), (0x1F_FFFF, 4), (0x3F_FF7F, 5), (0x3F_FF80, 2), (MAX_CHAR, 2)];
        for (char, len) in lengths {
            let mut bytes = Vec::new();
            push_char(&mut bytes, char);
            assert_eq!((first_char(&bytes), bytes.len()), ((char, len), len));
        }
    }
}
