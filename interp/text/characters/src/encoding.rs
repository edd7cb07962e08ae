//! Emacs's internal encoding: UTF-8 extended to five bytes, with raw bytes as two-byte overlong forms.

pub const MAX_CHAR: u32 = 0x3F_FFFF;
/// The raw byte `b` (128 to 255) is the character `RAW_BYTE_BASE + b`.
pub const RAW_BYTE_BASE: u32 = 0x3F_FF00;

/// The character that a byte of unibyte text stands for in multibyte text.
#[inline(always)]
pub fn byte_to_char(byte: u8) -> u32 {
    if byte.is_ascii() { byte.into() } else { RAW_BYTE_BASE + u32::from(byte) }
}

pub fn as_raw_byte(char: u32) -> Option<u8> {
    (char >= RAW_BYTE_BASE + 0x80).then_some(char as u8)
}

/// The length of the sequence that starts with `lead`.
#[inline]
pub fn sequence_len(lead: u8) -> usize {
    (lead.leading_ones() as usize).max(1)
}

#[inline]
pub fn is_lead(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}

/// The length of a character's encoding.
#[inline(always)]
pub fn char_len(char: u32) -> usize {
    match char {
        0..0x80 => 1,
        0x80..0x800 | 0x3F_FF80.. => 2,
        0x800..0x1_0000 => 3,
        0x1_0000..0x20_0000 => 4,
        _ => 5,
    }
}

/// The bytes of one character.
pub struct Encoded {
    bytes: [u8; 5],
    len: usize,
}

impl Encoded {
    #[inline]
    pub fn new(char: u32) -> Encoded {
        if char < 0x80 {
            return Encoded { bytes: [char as u8, 0, 0, 0, 0], len: 1 };
        }
        let (mut bytes, len) = ([0; 5], char_len(char));
        let mut bits = if as_raw_byte(char).is_some() { char & 0x7F } else { char };
        for byte in bytes[1..len].iter_mut().rev() {
            (*byte, bits) = (0x80 | bits as u8 & 0x3F, bits >> 6);
        }
        bytes[0] = bits as u8 | if len > 1 { !(0xFF >> len) } else { 0 };
        Encoded { bytes, len }
    }
}

impl std::ops::Deref for Encoded {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

#[inline]
pub fn push_char(out: &mut Vec<u8>, char: u32) {
    let tail = |shift: u32| 0x80 | (char >> shift) as u8 & 0x3F;
    match char {
        ..0x80 => out.push(char as u8),
        // With a known length, the bytes need no detour through memory.
        0x800..0x1_0000 => out.extend_from_slice(&[0xE0 | (char >> 12) as u8, tail(6), tail(0)]),
        _ => out.extend_from_slice(&Encoded::new(char)),
    }
}

/// The offset of the character number `wanted`, from a number and its offset. `count` counts the characters that start
/// in a range of offsets, and `is_inside` says whether an offset is past the start of one.
#[inline(always)]
pub fn seek(
    (mut at, mut offset): (usize, usize),
    wanted: usize,
    count: impl Fn(std::ops::Range<usize>) -> usize,
    is_inside: impl Fn(usize) -> bool,
) -> usize {
    // No more characters start in a stretch than it has bytes, so these steps never overshoot.
    while at < wanted {
        let step = wanted - at;
        (at, offset) = (at + count(offset..offset + step), offset + step);
    }
    while at > wanted {
        let step = at - wanted;
        (at, offset) = (at - count(offset - step..offset), offset - step);
    }
    while is_inside(offset) {
        offset += 1;
    }
    offset
}

#[inline]
pub fn count_newlines(bytes: &[u8]) -> usize {
    bytecount::count(bytes, b'\n')
}

/// How many bytes two texts start with alike, in whole characters if they are `multibyte`.
#[inline]
pub fn common_prefix(a: &[u8], b: &[u8], multibyte: bool) -> usize {
    let blocks = a.as_chunks::<32>().0.iter().zip(b.as_chunks::<32>().0);
    let whole = 32 * blocks.take_while(|(a, b)| a == b).count();
    let mut len = whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count();
    while multibyte && a.get(len).is_some_and(|&byte| !is_lead(byte)) {
        len -= 1;
    }
    len
}

/// Takes the ASCII that `bytes` start with.
#[inline]
pub fn split_off_ascii<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let whole_words = 8 * bytes.as_chunks::<8>().0.iter().take_while(|word| word.is_ascii()).count();
    let len = whole_words + bytes[whole_words..].iter().take_while(|byte| byte.is_ascii()).count();
    let (ascii, rest) = bytes.split_at(len);
    *bytes = rest;
    ascii
}

/// Multibyte text in which each byte beyond ASCII is a raw byte.
pub fn bytes_to_text(bytes: &[u8]) -> Vec<u8> {
    if bytes.is_ascii() {
        return bytes.to_vec();
    }
    // Writing two bytes for each leaves no branch to mispredict.
    const FORMS: [[u8; 2]; 256] = {
        let (mut forms, mut index) = ([[0; 2]; 256], 0);
        while index < 256 {
            let byte = index as u8;
            forms[index] = [if byte.is_ascii() { byte } else { 0xC0 | byte >> 6 & 1 }, 0x80 | byte & 0x3F];
            index += 1;
        }
        forms
    };
    const RUN: usize = 64;
    let mut text = Vec::with_capacity(bytes.len() + bytes.len() / 4);
    let mut forms = [0; 2 * RUN];
    for run in bytes.chunks(RUN) {
        if run.is_ascii() {
            text.extend_from_slice(run);
            continue;
        }
        let mut len = 0;
        for &byte in run {
            forms[len..len + 2].copy_from_slice(&FORMS[usize::from(byte)]);
            len += 1 + usize::from(byte >> 7);
        }
        text.extend_from_slice(&forms[..len]);
    }
    text
}

/// Multibyte text with each raw byte as that byte.
pub fn encode_utf8(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    while let Some(at) = memchr::memchr2(0xC0, 0xC1, text) {
        bytes.extend_from_slice(&text[..at]);
        bytes.push(first_char(&text[at..]).0 as u8);
        text = &text[at + 2..];
    }
    bytes.extend_from_slice(text);
    bytes
}

/// The low byte of each character of multibyte text.
pub fn text_to_bytes(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        bytes.extend_from_slice(split_off_ascii(&mut text));
        if text.is_empty() {
            return bytes;
        }
        let (char, len) = first_char(text);
        bytes.push(char as u8);
        text = &text[len..];
    }
}

/// `copy_from_slice`, without a call for the short texts that most are.
#[inline(always)]
pub fn copy(to: &mut [u8], from: &[u8]) {
    #[inline(always)]
    fn both_ends<const N: usize>(to: &mut [u8], from: &[u8]) {
        to[..N].copy_from_slice(&from[..N]);
        to[from.len() - N..from.len()].copy_from_slice(&from[from.len() - N..]);
    }
    match from.len() {
        0 => {}
        1 => to[0] = from[0],
        2..4 => both_ends::<2>(to, from),
        4..8 => both_ends::<4>(to, from),
        8..=16 => both_ends::<8>(to, from),
        _ => to.copy_from_slice(from),
    }
}

/// The first character of well-formed multibyte text, and its length in bytes.
#[inline(always)]
pub fn first_char(bytes: &[u8]) -> (u32, usize) {
    let lead = bytes[0];
    if lead.is_ascii() {
        return (lead.into(), 1);
    }
    let low = |byte: u8| u32::from(byte & 0x3F);
    match *bytes {
        [0xC2..0xE0, second, ..] => (u32::from(lead & 0x1F) << 6 | low(second), 2),
        [0xE0..0xF0, second, third, ..] => (u32::from(lead & 0xF) << 12 | low(second) << 6 | low(third), 3),
        _ => first_rare_char(bytes),
    }
}

/// The first characters of multibyte text, up to one that is ASCII or a raw byte.
#[inline]
pub fn wide_start(text: &[u8]) -> &[u8] {
    &text[..text.iter().position(|byte| matches!(byte, ..0x80 | 0xC0 | 0xC1)).unwrap_or(text.len())]
}

/// A raw byte, or a character of more than three.
#[inline(never)]
fn first_rare_char(bytes: &[u8]) -> (u32, usize) {
    let (lead, len) = (bytes[0], sequence_len(bytes[0]));
    let high = u32::from(lead) & (0x7F >> len);
    let bits = bytes[1..len].iter().fold(high, |bits, byte| bits << 6 | u32::from(byte & 0x3F));
    (if lead < 0xC2 { RAW_BYTE_BASE + 0x80 + bits } else { bits }, len)
}

#[inline]
pub fn count_chars(bytes: &[u8]) -> usize {
    const LOW_BITS: u64 = u64::MAX / 0xFF;
    if bytes.len() >= 64 {
        return bytecount::num_chars(bytes);
    }
    let continuations =
        |word: u64| ((word >> 7 & !word >> 6 & LOW_BITS).wrapping_mul(LOW_BITS) >> 56) as usize;
    let (words, rest) = bytes.as_chunks();
    let last = match bytes.last_chunk() {
        // The bytes that the last word shares with the one before are shifted out.
        Some(&word) => u64::from_le_bytes(word).unbounded_shr(64 - 8 * rest.len() as u32),
        None => rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    bytes.len()
        - continuations(last)
        - words.iter().map(|&word| continuations(u64::from_ne_bytes(word))).sum::<usize>()
}

/// The characters of a text. Those of unibyte text are its bytes, 0 to 255.
#[derive(Clone)]
pub struct Chars<'a> {
    pub rest: &'a [u8],
    pub multibyte: bool,
}

impl Chars<'_> {
    /// The characters as multibyte text would hold them, where a byte above 127 is a raw byte.
    #[inline]
    pub fn into_multibyte(self) -> impl Iterator<Item = u32> + Clone {
        let multibyte = self.multibyte;
        self.map(move |char| if multibyte { char } else { byte_to_char(char as u8) })
    }
}

impl Iterator for Chars<'_> {
    type Item = u32;

    #[inline(always)]
    fn next(&mut self) -> Option<u32> {
        let &lead = self.rest.first()?;
        let (char, len) =
            if !lead.is_ascii() && self.multibyte { first_char(self.rest) } else { (lead.into(), 1) };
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
