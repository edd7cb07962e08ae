//! A buffer as the reader's source, with the line and the column of each character.

use lisp_notation::Source;
use lisp_text::encoding;
use lisp_vm::bytecode::lap::SourcePosition;
use lisp_vm::{Buffer, Leaf, Result, Vm};

/// A place in a buffer. It is kept from one form to the next, so that lines are counted only once.
pub(super) struct Cursor {
    buffer: Buffer,
    /// The index of the buffer's file among the source files.
    file: Option<u32>,
    /// The state of the text that all below is true of.
    tick: usize,
    pub position: usize,
    offset: usize,
    pub line: u32,
    line_start: usize,
    previous_line_start: usize,
}

impl Cursor {
    pub fn new(buffer: Buffer, file: Option<u32>) -> Cursor {
        let tick = buffer.text().chars_tick();
        Cursor { buffer, file, tick, position: 1, offset: 0, line: 1, line_start: 1, previous_line_start: 1 }
    }

    pub fn column(&self) -> usize {
        self.position - self.line_start
    }

    /// Goes to the buffer's point, which a form may have moved, in text that it may have changed.
    pub fn follow_point(&mut self, vm: &mut Vm) {
        let (buffer, point) = (self.buffer, self.buffer.point());
        if self.tick != buffer.text().chars_tick() || point < self.position {
            *self = Cursor::new(buffer, self.file);
        }
        if self.file.is_some() {
            let passed = buffer.bytes(vm, self.position..point);
            let lines = passed.iter().filter(|&&byte| byte == b'\n').count();
            if let Some(last) = passed.iter().rposition(|&byte| byte == b'\n') {
                self.line += lines as u32;
                self.line_start = buffer.position_of(vm, self.offset + last + 1);
            }
        }
        (self.position, self.offset) = (point, buffer.point_offset());
    }

    /// Reading a hash table may run Lisp, which may edit the buffer.
    #[inline(always)]
    fn has_more(&self) -> bool {
        self.position < self.buffer.end() && self.tick == self.buffer.text().chars_tick()
    }

    pub fn move_point_here(&self, vm: &mut Vm) {
        self.buffer.goto(vm, self.position);
    }
}

impl Source for &mut Cursor {
    #[inline]
    fn next(&mut self, vm: &mut Vm) -> Result<Option<u32>> {
        if !self.has_more() {
            return Ok(None);
        }
        let (char, len) = match self.buffer.text().byte(self.offset) {
            byte @ ..0x80 => (byte.into(), 1),
            byte if !self.buffer.is_multibyte() => (encoding::byte_to_char(byte), 1),
            _ => self.buffer.text().view(vm).char(self.offset),
        };
        (self.position, self.offset) = (self.position + 1, self.offset + len);
        if char == b'\n'.into() {
            (self.line, self.previous_line_start, self.line_start) =
                (self.line + 1, self.line_start, self.position);
        }
        Ok(Some(char))
    }

    #[inline]
    fn unread(&mut self, _: &mut Vm, char: u32) -> Result<()> {
        let len =
            if char < 0x80 || !self.buffer.is_multibyte() { 1 } else { encoding::Encoded::new(char).len() };
        (self.position, self.offset) = (self.position - 1, self.offset - len);
        if char == b'\n'.into() {
            (self.line, self.line_start) = (self.line - 1, self.previous_line_start);
        }
        Ok(())
    }

    /// A run ends with its line, so that only `next` counts lines.
    #[inline]
    fn ascii_run<'a>(&'a mut self, vm: &'a Leaf, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        if !self.has_more() {
            return &[];
        }
        let rest = self.buffer.text().view(vm).from(self.offset);
        let rest = &rest[..rest.len().min(self.buffer.end() - self.position)];
        let len = rest
            .iter()
            .position(|&byte| !byte.is_ascii() || !wanted(byte) || byte == b'\n')
            .unwrap_or(rest.len());
        (self.position, self.offset) = (self.position + len, self.offset + len);
        &rest[..len]
    }

    fn wide_run<'a>(&'a mut self, vm: &'a Leaf) -> &'a [u8] {
        if !self.buffer.is_multibyte() || !self.has_more() {
            return &[];
        }
        let rest = self.buffer.text().view(vm).from(self.offset);
        let run = encoding::wide_start(&rest[..rest.len().min(self.buffer.end_offset() - self.offset)]);
        (self.position, self.offset) = (self.position + encoding::count_chars(run), self.offset + run.len());
        run
    }

    fn offset(&mut self) -> usize {
        self.position - 1
    }

    fn position(&mut self) -> Option<SourcePosition> {
        Some(SourcePosition { file: self.file?, line: self.line, column: self.column() as u32 })
    }
}
