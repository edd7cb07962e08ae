//! Where the reader gets its characters.

use lisp_buffer::properties;
use lisp_text::encoding;
use lisp_vm::bytecode::lap::SourcePosition;
use lisp_vm::*;
use std::ops::Range;

pub trait Source {
    fn next(&mut self, vm: &mut Vm) -> Result<Option<u32>>;

    /// Takes back the character that `next` has just given.
    fn unread(&mut self, vm: &mut Vm, char: u32) -> Result<()>;

    /// The number of characters read, as a symbol with position records it.
    fn offset(&mut self) -> usize;

    fn is_multibyte(&self) -> bool {
        true
    }

    /// Where the last character is, if this is a source file.
    fn position(&mut self) -> Option<SourcePosition> {
        None
    }

    /// Consumes ASCII characters for as long as they are `wanted`, if they can be had in bulk.
    fn ascii_run<'a>(&'a mut self, _: &'a Leaf, _wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        &[]
    }

    /// The same up to either of two ASCII characters, for a run that may be long.
    fn ascii_run_to<'a>(&'a mut self, _: &'a Leaf, _ends: [u8; 2]) -> &'a [u8] {
        &[]
    }

    /// Passes over any characters that come before the ASCII character `end`, as far as they can be had in bulk.
    fn skip_to(&mut self, _end: u8) {}

    /// Consumes the characters of multibyte text that are neither ASCII nor raw bytes, if they can be had in bulk.
    fn wide_run<'a>(&'a mut self, _: &'a Leaf) -> &'a [u8] {
        &[]
    }
}

/// Text in memory, in Emacs's encoding or unibyte.
pub type Text<'a> = TextIn<&'a [u8]>;

pub struct TextIn<B> {
    bytes: B,
    multibyte: bool,
    next: usize,
    file: Option<u32>,
    /// Characters and lines are counted only on demand, and have been as far as this byte.
    counted: usize,
    chars: usize,
    line: u32,
    line_start: usize,
}

impl<B: std::ops::Deref<Target = [u8]>> TextIn<B> {
    fn of(bytes: B, multibyte: bool) -> TextIn<B> {
        TextIn { bytes, multibyte, next: 0, file: None, counted: 0, chars: 0, line: 1, line_start: 0 }
    }

    fn count(&mut self) {
        let mut passed = self.bytes.get(self.counted..self.next).unwrap_or_default();
        if let Some(last) = memchr::memrchr(b'\n', passed) {
            let lines;
            (lines, passed) = passed.split_at(last + 1);
            self.chars += self.chars_in(lines);
            (self.line, self.line_start) = (self.line + encoding::count_newlines(lines) as u32, self.chars);
        }
        self.chars += self.chars_in(passed);
        self.counted = self.counted.max(self.next);
    }

    #[inline(always)]
    fn chars_in(&self, bytes: &[u8]) -> usize {
        if self.multibyte { encoding::count_chars(bytes) } else { bytes.len() }
    }

    #[inline(always)]
    fn take(&mut self, len: impl FnOnce(&[u8]) -> Option<usize>) -> &[u8] {
        let rest = &self.bytes[self.next..];
        let run = &rest[..len(rest).unwrap_or(rest.len())];
        self.next += run.len();
        run
    }
}

impl<'a> Text<'a> {
    pub fn new(bytes: &'a [u8], multibyte: bool) -> Text<'a> {
        Text::of(bytes, multibyte)
    }

    /// How many bytes have been read.
    pub(super) fn consumed(&self) -> usize {
        self.next
    }

    /// Multibyte text whose lists are to be given positions in the file of this index.
    pub fn of_file(bytes: &'a [u8], file: u32) -> Text<'a> {
        Text { file: Some(file), ..Text::new(bytes, true) }
    }
}

impl<B: std::ops::Deref<Target = [u8]>> Source for TextIn<B> {
    #[inline]
    fn next(&mut self, _: &mut Vm) -> Result<Option<u32>> {
        Ok(self.bytes.get(self.next).map(|&lead| {
            let (char, len) = match self.multibyte {
                true => encoding::first_char(&self.bytes[self.next..]),
                false => (encoding::byte_to_char(lead), 1),
            };
            self.next += len;
            char
        }))
    }

    #[inline]
    fn unread(&mut self, _: &mut Vm, _: u32) -> Result<()> {
        self.next -= 1;
        while self.multibyte && !encoding::is_lead(self.bytes[self.next]) {
            self.next -= 1;
        }
        Ok(())
    }

    fn offset(&mut self) -> usize {
        // A character may have been counted, and then taken back.
        let Some(passed) = self.bytes.get(self.counted..self.next) else {
            return self.chars - self.chars_in(&self.bytes[self.next..self.counted]);
        };
        match self.file {
            Some(_) => self.count(),
            None => (self.chars, self.counted) = (self.chars + self.chars_in(passed), self.next),
        }
        self.chars
    }

    fn is_multibyte(&self) -> bool {
        self.multibyte
    }

    fn position(&mut self) -> Option<SourcePosition> {
        let file = self.file?;
        self.count();
        Some(SourcePosition { file, line: self.line, column: (self.chars - self.line_start) as u32 })
    }

    #[inline]
    fn ascii_run<'a>(&'a mut self, _: &'a Leaf, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        self.take(|rest| rest.iter().position(|&byte| !byte.is_ascii() || !wanted(byte)))
    }

    #[inline]
    fn ascii_run_to<'a>(&'a mut self, _: &'a Leaf, ends: [u8; 2]) -> &'a [u8] {
        let stops = |byte: u8| (byte >= 0x80) | (byte == ends[0]) | (byte == ends[1]);
        // A whole row is tested by vector instructions.
        let passes = |row: &&[u8; 16]| !row.iter().fold(false, |any, &byte| any | stops(byte));
        self.take(|rest| {
            let in_rows = 16 * rest.as_chunks().0.iter().take_while(passes).count();
            rest[in_rows..].iter().position(|&byte| stops(byte)).map(|len| in_rows + len)
        })
    }

    fn skip_to(&mut self, end: u8) {
        self.take(|rest| memchr::memchr(end, rest));
    }

    fn wide_run<'a>(&'a mut self, _: &'a Leaf) -> &'a [u8] {
        let run = if self.multibyte { encoding::wide_start(&self.bytes[self.next..]) } else { &[] };
        self.next += run.len();
        run
    }
}

/// A part of a string or a buffer. Reading may run Lisp, so the text is copied, in growing pieces as it is needed.
pub struct Excerpt {
    copied: TextIn<Vec<u8>>,
    origin: properties::Text,
    /// The positions that are not copied yet.
    rest: Range<usize>,
}

impl Excerpt {
    pub fn of_string(string: LispString, range: Range<usize>) -> Excerpt {
        Excerpt {
            copied: TextIn::of(Vec::new(), string.is_multibyte()),
            origin: properties::Text::String(string),
            rest: range,
        }
    }

    pub fn of_buffer(buffer: Buffer, range: Range<usize>) -> Excerpt {
        Excerpt {
            copied: TextIn::of(Vec::new(), buffer.is_multibyte()),
            origin: properties::Text::Buffer(buffer),
            rest: range,
        }
    }

    #[cold]
    fn copy_more(&mut self, vm: &Leaf) {
        const FIRST_PIECE: usize = 64;
        let (bounds, bytes) = (self.origin.bounds(), &mut self.copied.bytes);
        let piece =
            self.rest.start..self.rest.end.min(bounds.end).min(self.rest.start + FIRST_PIECE + bytes.len());
        match self.origin {
            _ if piece.is_empty() => return,
            properties::Text::String(string) if string.is_multibyte() == self.copied.multibyte => bytes
                .extend(
                    &string.bytes(vm)[string.byte_offset(vm, piece.start)..string.byte_offset(vm, piece.end)],
                ),
            properties::Text::Buffer(buffer) if buffer.is_multibyte() == self.copied.multibyte => buffer
                .text()
                .view(vm)
                .parts(buffer.offsets_of(vm, &piece))
                .into_iter()
                .for_each(|part| bytes.extend(part)),
            _ => return,
        }
        self.rest.start = piece.end;
    }
}

impl Source for Excerpt {
    #[inline]
    fn next(&mut self, vm: &mut Vm) -> Result<Option<u32>> {
        if self.copied.next == self.copied.bytes.len() {
            self.copy_more(vm);
        }
        self.copied.next(vm)
    }

    #[inline]
    fn unread(&mut self, vm: &mut Vm, char: u32) -> Result<()> {
        self.copied.unread(vm, char)
    }

    fn offset(&mut self) -> usize {
        self.copied.offset()
    }

    fn is_multibyte(&self) -> bool {
        self.copied.multibyte
    }

    #[inline]
    fn ascii_run<'a>(&'a mut self, vm: &'a Leaf, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        self.copied.ascii_run(vm, wanted)
    }

    #[inline]
    fn ascii_run_to<'a>(&'a mut self, vm: &'a Leaf, ends: [u8; 2]) -> &'a [u8] {
        self.copied.ascii_run_to(vm, ends)
    }

    fn skip_to(&mut self, end: u8) {
        self.copied.skip_to(end);
    }

    fn wide_run<'a>(&'a mut self, vm: &'a Leaf) -> &'a [u8] {
        self.copied.wide_run(vm)
    }
}

/// A Lisp function that returns the next character, or takes one back.
pub(crate) struct Function {
    pub function: Value,
    pub offset: usize,
}

impl Source for Function {
    fn next(&mut self, vm: &mut Vm) -> Result<Option<u32>> {
        let char = vm.funcall(self.function, &[])?.as_char();
        self.offset += usize::from(char.is_some());
        Ok(char)
    }

    fn unread(&mut self, vm: &mut Vm, char: u32) -> Result<()> {
        self.offset -= 1;
        vm.funcall(self.function, &[Value::fixnum(char.into())]).map(drop)
    }

    fn offset(&mut self) -> usize {
        self.offset
    }
}
