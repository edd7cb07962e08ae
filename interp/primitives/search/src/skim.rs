//! Passing quickly over the text in which a parse has little to note.

use crate::ascii_syntax::AsciiSyntax;
use crate::comments::Comment;
use crate::cursor::Cursor;
use crate::parse_state::{Goal, State};
use lisp_vm::syntax::{Syntax, class};
use lisp_vm::*;

const CHUNK: usize = 64;

const PARENTHESIS: u8 = 1;
const OPENS: u8 = 2;
const STOPS_CODE: u8 = 4;
const STOPS_STRING: u8 = 8;
const STOPS_COMMENT: u8 = 16;
/// It may matter to a scan for the end of a list, in either direction.
const STOPS_SCAN: u8 = 32;

const fn each_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// A product with this has the lowest bit of each of eight bytes in its top byte.
const GATHERER: u64 = 0x0102_0408_1020_4080;

/// For each byte: the indices of its set bits, a byte each, and how many there are.
static SET_BITS: [(u64, u8); 256] = {
    let (mut table, mut byte) = ([(0, 0); 256], 1usize);
    while byte < 256 {
        let (higher, count) = table[byte & (byte - 1)];
        table[byte] = (higher << 8 | byte.trailing_zeros() as u64, count + 1);
        byte += 1;
    }
    table
};

/// What each byte means to a skim.
pub(crate) struct Skimmer([u8; 256]);

fn meaning(syntax: Syntax) -> u8 {
    let by_class = match syntax.class() {
        class::OPEN => PARENTHESIS | OPENS,
        class::CLOSE => PARENTHESIS,
        class::STRING | class::STRING_FENCE => STOPS_CODE | STOPS_STRING,
        class::ESCAPE | class::CHAR_QUOTE => STOPS_CODE | STOPS_STRING | STOPS_COMMENT,
        class::COMMENT if !syntax.nests() => STOPS_CODE,
        class::COMMENT | class::COMMENT_FENCE => STOPS_CODE | STOPS_COMMENT,
        class::END_COMMENT => STOPS_COMMENT,
        _ => 0,
    };
    let stops_code = syntax.begins_opener() || syntax.is_prefix() && by_class & PARENTHESIS != 0;
    let is_inert = matches!(
        syntax.class(),
        class::SPACE | class::PUNCTUATION | class::WORD | class::SYMBOL | class::PREFIX
    ) && !(begins_delimiter(syntax) || syntax.ends_opener() || syntax.ends_closer());
    by_class
        | if is_inert { 0 } else { STOPS_SCAN }
        | if stops_code { STOPS_CODE } else { 0 }
        | if begins_delimiter(syntax) { STOPS_COMMENT } else { 0 }
}

fn begins_delimiter(syntax: Syntax) -> bool {
    syntax.begins_opener() || syntax.begins_closer()
}

impl Skimmer {
    pub fn new(syntaxes: &[Syntax; 128]) -> Skimmer {
        let mut meanings = [STOPS_CODE | STOPS_STRING | STOPS_COMMENT | STOPS_SCAN; 256];
        meanings.iter_mut().zip(syntaxes).for_each(|(slot, &syntax)| *slot = meaning(syntax));
        Skimmer(meanings)
    }

    #[inline(always)]
    fn has(&self, byte: u8, meaning: u8) -> bool {
        self.0[usize::from(byte)] & meaning != 0
    }

    /// How many bytes come before one that `stops`.
    #[inline(always)]
    fn span(&self, bytes: &[u8], stops: u8) -> usize {
        let is_clear = |bytes: &&[u8; 8]| {
            bytes.iter().fold(0, |all, &byte| all | self.0[usize::from(byte)]) & stops == 0
        };
        let clear = 8 * bytes.as_chunks().0.iter().take_while(is_clear).count();
        bytes[clear..].iter().position(|&byte| self.has(byte, stops)).map_or(bytes.len(), |stop| clear + stop)
    }
}

impl AsciiSyntax {
    #[inline(always)]
    fn at(&self, bytes: &[u8], index: usize) -> Option<Syntax> {
        self.syntaxes.get(usize::from(*bytes.get(index)?)).copied()
    }

    /// The length of the string that `bytes` start with, if all of it is there and ASCII.
    fn string_len(&self, bytes: &[u8]) -> Option<usize> {
        let mut len = 1;
        loop {
            len += self.skimmer.span(&bytes[len..], STOPS_STRING) + 1;
            if self.at(bytes, len - 1)?.is_escape() {
                len += self.at(bytes, len).map(|_| 1)?;
            } else if bytes[len - 1] == bytes[0] {
                return Some(len);
            }
        }
    }

    /// The same for a comment that one character opens and one closes.
    fn comment_len(&self, bytes: &[u8], opener: Syntax, escapes: bool) -> Option<usize> {
        let (mut len, kind) = (1, |delimiter| Comment::delimited_by(delimiter, Syntax::default()));
        loop {
            len += self.skimmer.span(&bytes[len..], STOPS_COMMENT) + 1;
            let syntax = self.at(bytes, len - 1).filter(|&syntax| !begins_delimiter(syntax))?;
            if syntax.class() == class::END_COMMENT && kind(syntax) == kind(opener) {
                return Some(len);
            } else if escapes && syntax.is_escape() {
                len += self.at(bytes, len).map(|_| 1)?;
            }
        }
    }
}

impl Cursor<'_> {
    /// Moves to the last character before one that could end a string, or a comment.
    #[inline]
    pub fn skim_inside(&mut self, limit: usize, is_comment: bool) {
        let stops = if is_comment { STOPS_COMMENT } else { STOPS_STRING };
        let bytes = self.plain_bytes(limit);
        let len = self.ascii().skimmer.span(bytes, stops);
        if bytes.get(len).is_none_or(u8::is_ascii) || !self.vm.view().multibyte {
            return self.pass_ascii(len.saturating_sub(1));
        }
        let (chars, len) = self.mixed_span(bytes, len, stops);
        self.pass(chars, len);
    }

    /// The characters and the bytes that `skim_inside` passes in multibyte text, whose first `len` are ASCII and do not stop it.
    #[inline(never)]
    fn mixed_span(&self, bytes: &[u8], mut len: usize, stops: u8) -> (usize, usize) {
        const LONGEST_CHAR: usize = 5;
        let (mut chars, mut last_len, mut inert) = (len, len.min(1), None);
        while let Some(rest) = bytes.get(len..len + LONGEST_CHAR).filter(|rest| !rest[0].is_ascii()) {
            let (char, char_len) = lisp_text::encoding::first_char(rest);
            let syntax = self.plain_syntax(char);
            if inert.replace(syntax) != Some(syntax) && meaning(syntax) & stops != 0 {
                break;
            }
            (chars, len, last_len) = (chars + 1, len + char_len, char_len);
            if bytes.get(len).is_some_and(u8::is_ascii)
                && let ascii @ 1.. = self.ascii().skimmer.span(&bytes[len..], stops)
            {
                (chars, len, last_len) = (chars + ascii, len + ascii, 1);
            }
        }
        (chars.saturating_sub(1), len - last_len)
    }

    /// Moves over what a scan for the end of a list passes by, but not onto the last character.
    #[inline(always)]
    pub fn skim_list(&mut self) {
        let skimmer = &self.ascii().skimmer;
        let bytes = self.plain_bytes(self.end - 1);
        self.pass_ascii(bytes.iter().position(|&byte| skimmer.has(byte, STOPS_SCAN)).unwrap_or(bytes.len()));
    }

    /// The same towards the start of a list.
    #[inline(always)]
    pub fn skim_list_backward(&mut self) {
        let skimmer = &self.ascii().skimmer;
        let bytes = self.plain_bytes_behind(self.start + 1);
        let inert = bytes.iter().rev().position(|&byte| skimmer.has(byte, STOPS_SCAN)).unwrap_or(bytes.len());
        // The first of them may be quoted.
        self.back_over_ascii(inert.saturating_sub(1));
    }

    /// Parses until the text needs a closer look, and returns where that is. It moves only past the last
    /// parenthesis or string, since it does not note the atoms after that.
    pub fn skim_code(&mut self, state: &mut State, limit: usize, goal: Goal) -> usize {
        let escapes = var!(&self.vm, "comment-end-can-be-escaped").is_non_nil();
        let (bytes, start, ascii) = (self.plain_bytes(limit), self.position(), self.ascii());
        let (mut passed, mut seen, mut found) = (0, 0, [0u8; CHUNK]);
        while let chunk @ [_, ..] = &bytes[seen..bytes.len().min(seen + CHUNK)] {
            // Collecting first keeps an unpredictable branch out of the loop over the bytes.
            let (mut count, mut len) = (0, 0);
            for eight in chunk.as_chunks::<8>().0 {
                let meanings = u64::from_le_bytes(eight.map(|byte| ascii.skimmer.0[usize::from(byte)]));
                if meanings & each_byte(STOPS_CODE) != 0 {
                    break;
                }
                let parentheses = (meanings & each_byte(PARENTHESIS)).wrapping_mul(GATHERER) >> 56;
                let (indices, number) = SET_BITS[parentheses as usize];
                found[count..count + 8].copy_from_slice(&(indices + each_byte(len as u8)).to_le_bytes());
                (count, len) = (count + usize::from(number), len + 8);
            }
            for &byte in &chunk[len..] {
                let meaning = ascii.skimmer.0[usize::from(byte)];
                if meaning & STOPS_CODE != 0 {
                    break;
                }
                found[count % CHUNK] = len as u8;
                (count, len) = (count + usize::from(meaning & PARENTHESIS), len + 1);
            }
            if count > 0 {
                let indices = found[..count].iter().map(|&index| usize::from(index));
                let parentheses =
                    indices.map(|index| (start + seen + index, ascii.skimmer.has(chunk[index], OPENS)));
                let taken = state.pass_parentheses(parentheses, goal);
                passed = taken.checked_sub(1).map_or(passed, |last| seen + usize::from(found[last]) + 1);
                if taken < count {
                    seen += usize::from(found[taken]);
                    break;
                }
            }
            seen += len;
            if len == chunk.len() {
                continue;
            }
            let Some(syntax) = ascii.at(bytes, seen).filter(|syntax| !syntax.begins_opener()) else { break };
            let token = match syntax.class() {
                class::COMMENT if !goal.in_comment && !syntax.nests() => {
                    ascii.comment_len(&bytes[seen..], syntax, escapes)
                }
                _ if syntax.is_prefix() => None,
                class::ESCAPE | class::CHAR_QUOTE => {
                    ascii.at(bytes, seen + 1).filter(|quoted| !quoted.begins_opener()).map(|_| 2)
                }
                class::STRING if !goal.at_boundaries => ascii.string_len(&bytes[seen..]).inspect(|len| {
                    (state.last_complete, passed) = (Some(start + seen), seen + len);
                }),
                _ => None,
            };
            let Some(len) = token else { break };
            seen += len;
        }
        self.pass_ascii(passed);
        start + seen
    }
}
