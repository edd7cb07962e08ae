//! Passing quickly over the ASCII text in which a long parse has little to note.

use crate::cursor::Cursor;
use crate::syntax_table::{Syntax, class};

/// A shorter parse does not repay making the table.
pub(crate) const LEAST_LENGTH: usize = 160;
const CHUNK: usize = 128;

const PARENTHESIS: u8 = 1;
const OPENS: u8 = 2;
const STOPS_CODE: u8 = 4;
const STOPS_STRING: u8 = 8;
const STOPS_COMMENT: u8 = 16;

/// What each byte means to a skim.
pub(crate) struct Skimmer([u8; 256]);

const fn class_meaning(class: u8) -> u8 {
    match class {
        class::OPEN => PARENTHESIS | OPENS,
        class::CLOSE => PARENTHESIS,
        class::STRING | class::STRING_FENCE => STOPS_CODE | STOPS_STRING,
        class::ESCAPE | class::CHAR_QUOTE => STOPS_CODE | STOPS_STRING | STOPS_COMMENT,
        class::COMMENT | class::COMMENT_FENCE => STOPS_CODE | STOPS_COMMENT,
        class::END_COMMENT => STOPS_COMMENT,
        _ => 0,
    }
}

#[inline(always)]
fn meaning(syntax: Syntax) -> u8 {
    // A table, since a branch for each character would be mispredicted.
    const BY_CLASS: [u8; 256] = {
        let (mut table, mut class) = ([0; 256], 0);
        while class <= class::STRING_FENCE {
            table[class as usize] = class_meaning(class);
            class += 1;
        }
        table
    };
    let by_class = BY_CLASS[usize::from(syntax.class())];
    let in_delimiter = syntax.begins_opener() || syntax.begins_closer();
    let stops_code = syntax.begins_opener() || syntax.is_prefix() && by_class & PARENTHESIS != 0;
    by_class | if stops_code { STOPS_CODE } else { 0 } | if in_delimiter { STOPS_COMMENT } else { 0 }
}

impl Skimmer {
    pub fn new(cursor: &Cursor) -> Skimmer {
        let mut meanings = [STOPS_CODE | STOPS_STRING | STOPS_COMMENT; 256];
        for (slot, entry) in meanings.iter_mut().zip(cursor.table().ascii_values()) {
            *slot = meaning(Syntax::of(entry));
        }
        Skimmer(meanings)
    }

    /// Moves to the last character before one that could end a string, or a comment.
    #[inline]
    pub fn pass_inside(&self, cursor: &mut Cursor, limit: usize, is_comment: bool) {
        let stops = if is_comment { STOPS_COMMENT } else { STOPS_STRING };
        let bytes = cursor.plain_bytes(limit).iter();
        cursor.pass_ascii(
            bytes.take_while(|&&byte| self.0[usize::from(byte)] & stops == 0).count().saturating_sub(1),
        );
    }

    /// Shows `take` the position of each parenthesis ahead, and whether it opens, until it refuses or the text
    /// needs a closer look. Moves past the last one taken, and returns how far the text was seen.
    #[inline]
    pub fn pass_code(
        &self,
        cursor: &mut Cursor,
        limit: usize,
        mut take: impl FnMut(usize, bool) -> bool,
    ) -> usize {
        let (bytes, start, mut passed, mut seen) = (cursor.plain_bytes(limit), cursor.position(), 0, 0);
        'chunks: for chunk in bytes.chunks(CHUNK) {
            // Collecting first keeps an unpredictable branch out of the loop over the bytes.
            let (mut found, mut count, mut len) = ([0u8; CHUNK], 0, 0);
            for &byte in chunk {
                let meaning = self.0[usize::from(byte)];
                if meaning & STOPS_CODE != 0 {
                    break;
                }
                found[count % CHUNK] = len as u8;
                (count, len) = (count + usize::from(meaning & PARENTHESIS), len + 1);
            }
            for index in found[..count].iter().map(|&index| seen + usize::from(index)) {
                if !take(start + index, self.0[usize::from(bytes[index])] & OPENS != 0) {
                    seen = index;
                    break 'chunks;
                }
                passed = index + 1;
            }
            seen += len;
            if len < chunk.len() {
                break;
            }
        }
        cursor.pass_ascii(passed);
        start + seen
    }
}
