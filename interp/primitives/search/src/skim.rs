//! Passing quickly over the text in which a parse has little to note.

use crate::ascii_syntax::AsciiSyntax;
use crate::comments::Comment;
use crate::cursor::Cursor;
use crate::parse_state::{Goal, State};
use lisp_regexp::ascii_set::{AsciiSet, CHUNK};
use lisp_vm::syntax::{Syntax, class};
use lisp_vm::*;

const PARENTHESIS: u8 = 1;
const OPENS: u8 = 2;
const STOPS_CODE: u8 = 4;
const STOPS_STRING: u8 = 8;
const STOPS_COMMENT: u8 = 16;
/// It may matter to a scan for the end of a list, in either direction.
const STOPS_SCAN: u8 = 32;

/// What each byte means to a skim.
pub(crate) struct Skimmer {
    meanings: [u8; 256],
    /// What does not stop it in code, the parentheses, and those of them that open.
    in_code: [AsciiSet; 3],
    /// What does not stop it in a string, and in a comment.
    in_string: AsciiSet,
    in_comment: AsciiSet,
}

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
        let set =
            |meaning: u8, has: bool| AsciiSet::of(|byte| (meanings[usize::from(byte)] & meaning != 0) == has);
        Skimmer {
            meanings,
            in_code: [set(STOPS_CODE, false), set(PARENTHESIS, true), set(OPENS, true)],
            in_string: set(STOPS_STRING, false),
            in_comment: set(STOPS_COMMENT, false),
        }
    }

    #[inline(always)]
    fn has(&self, byte: u8, meaning: u8) -> bool {
        self.meanings[usize::from(byte)] & meaning != 0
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
            len += self.skimmer.in_string.span(&bytes[len..]) + 1;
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
            len += self.skimmer.in_comment.span(&bytes[len..]) + 1;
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
        let Skimmer { in_string, in_comment, .. } = &self.ascii().skimmer;
        let (passed, stops) =
            if is_comment { (in_comment, STOPS_COMMENT) } else { (in_string, STOPS_STRING) };
        let bytes = self.plain_bytes(limit);
        let len = passed.span(bytes);
        if bytes.get(len).is_none_or(u8::is_ascii) || !self.vm.view().multibyte {
            return self.pass_ascii(len.saturating_sub(1));
        }
        let (chars, len) = self.mixed_span(bytes, len, passed, stops);
        self.pass(chars, len);
    }

    /// The characters and the bytes that `skim_inside` passes in multibyte text, whose first `len` are ASCII and do not stop it.
    #[inline(never)]
    fn mixed_span(&self, bytes: &[u8], mut len: usize, passed: &AsciiSet, stops: u8) -> (usize, usize) {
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
                && let ascii @ 1.. = passed.span(&bytes[len..])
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
        let (mut passed, mut seen) = (0, 0);
        while seen < bytes.len() {
            let [passable, parentheses, openers] = AsciiSet::masks(&ascii.skimmer.in_code, &bytes[seen..]);
            let parentheses = parentheses & passable & !passable.wrapping_add(1);
            if parentheses != 0 {
                let left = state.pass_parentheses(start + seen, parentheses, openers, goal);
                passed = (parentheses ^ left).checked_ilog2().map_or(passed, |last| seen + last as usize + 1);
                if left != 0 {
                    seen += left.trailing_zeros() as usize;
                    break;
                }
            }
            let len = passable.trailing_ones() as usize;
            seen += len;
            if len == CHUNK {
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
