//! Shift-JIS, whose charsets are ASCII, katakana, kanji and perhaps a second plane of kanji.

use crate::charset::Charset;

/// The rows of the second plane that have a code, two to a lead byte from 0xF0 on, until they are consecutive.
const SECOND_PLANE: [u8; 10] = [0x21, 0x28, 0x23, 0x24, 0x25, 0x2C, 0x2D, 0x2E, 0x2F, 0x6E];

/// The charset and the code that `bytes` start with, and their length.
pub(crate) fn first_code(charsets: &[Charset], bytes: &[u8]) -> Option<(Charset, u32, usize)> {
    match *bytes {
        [byte @ ..=0x7F, ..] => Some((*charsets.first()?, byte.into(), 1)),
        [byte @ 0xA1..=0xDF, ..] => Some((*charsets.get(1)?, u32::from(byte) - 0x80, 1)),
        [lead @ (0x81..=0x9F | 0xE0..=0xFC), trail @ (0x40..=0x7E | 0x80..=0xFC), ..] => {
            let index = 2
                * (lead
                    - if lead < 0xA0 {
                        0x81
                    } else if lead < 0xF0 {
                        0xC1
                    } else {
                        0xF0
                    })
                + u8::from(trail >= 0x9F);
            let row = if lead < 0xF0 {
                0x21 + index
            } else {
                SECOND_PLANE.get(usize::from(index)).copied().unwrap_or(0x65 + index)
            };
            let cell = trail
                - match trail {
                    0x9F.. => 0x7E,
                    0x80.. => 0x20,
                    _ => 0x1F,
                };
            Some((*charsets.get(2 + usize::from(lead >= 0xF0))?, u32::from(row) << 8 | u32::from(cell), 2))
        }
        _ => None,
    }
}

/// Appends a code of the charset with this place in the list.
pub(crate) fn push_code(bytes: &mut Vec<u8>, place: usize, code: u32) {
    let [.., row, cell] = code.to_be_bytes();
    let lead = match (place, row) {
        (1, _) => return bytes.push(cell | 0x80),
        (2, _) => Some(row.div_ceil(2).wrapping_add(if row < 0x5F { 0x70 } else { 0xB0 })),
        (3, 0x6F..0x80) => Some(0xF0 + (row - 0x65) / 2),
        (3, _) => SECOND_PLANE.iter().position(|&other| other == row).map(|index| 0xF0 + index as u8 / 2),
        _ => None,
    };
    let shift = if row % 2 == 0 {
        0x7E
    } else if cell >= 0x60 {
        0x20
    } else {
        0x1F
    };
    match lead {
        Some(lead) => bytes.extend([lead, cell.wrapping_add(shift)]),
        None => bytes.push(cell & 0x7F),
    }
}
