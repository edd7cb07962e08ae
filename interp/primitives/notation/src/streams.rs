//! The standard streams of the process. Output is buffered.

use lisp_text::encoding;
use lisp_vm::*;
use std::io::{self, IsTerminal, Write};

const BUFFER_SIZE: usize = 32 << 10;

pub struct Streams {
    pending: Vec<u8>,
    line_buffered: bool,
    at_line_start: bool,
    /// Whether there was output since the last message, which then starts a new line.
    printed_since_message: bool,
}

impl Default for Streams {
    fn default() -> Streams {
        let line_buffered = io::stdout().is_terminal();
        Streams { pending: Vec::new(), line_buffered, at_line_start: false, printed_since_message: false }
    }
}

impl Streams {
    /// Writes bytes to standard output.
    pub fn print(&mut self, text: &[u8]) {
        let Some(&last) = text.last() else { return };
        self.pending.extend_from_slice(text);
        (self.at_line_start, self.printed_since_message) = (last == b'\n', true);
        if self.pending.len() >= BUFFER_SIZE || self.line_buffered && text.contains(&b'\n') {
            self.flush();
        }
    }

    /// Writes bytes to standard output that do not count as printed, as those for the terminal do not.
    pub fn send(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
        self.flush();
    }

    pub fn at_line_start(&self) -> bool {
        self.at_line_start
    }

    /// Ends the line of output if one is open, so that a prompt or a message can follow directly.
    pub fn end_line(&mut self) {
        if !self.at_line_start {
            self.print(b"\n");
        }
        self.printed_since_message = false;
        self.flush();
    }

    /// Writes multibyte text to standard error.
    pub fn print_error(&mut self, text: &[u8]) {
        self.flush();
        let mut bytes = Vec::new();
        push_external(&mut bytes, text);
        // There is nowhere to report that this failed.
        let _ = io::stderr().write_all(&bytes);
    }

    /// Writes a line to standard error, as `message` does.
    pub fn message(&mut self, text: &[u8]) {
        let separator: &[u8] = if std::mem::take(&mut self.printed_since_message) { b"\n" } else { b"" };
        self.print_error(&[separator, text, b"\n"].concat());
    }

    /// Writes what is buffered. If that fails the process ends: quietly if its reader has gone.
    pub fn flush(&mut self) {
        const KILLED_BY_SIGPIPE: i32 = 128 + 13;
        if self.pending.is_empty() {
            return;
        }
        // A signal that ends the process during the write flushes too, and must find nothing to do.
        let (pending, mut output) = (std::mem::take(&mut self.pending), io::stdout().lock());
        match output.write_all(&pending).and_then(|()| output.flush()) {
            Ok(()) => {
                self.pending = pending;
                self.pending.clear();
            }
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => std::process::exit(KILLED_BY_SIGPIPE),
            Err(error) => {
                let _ = writeln!(io::stderr(), "Write error to standard output: {error}");
                std::process::exit(1)
            }
        }
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.flush();
    }
}

/// Appends multibyte text as UTF-8, with each raw byte as itself.
pub fn push_external(out: &mut Vec<u8>, mut text: &[u8]) {
    while let Some(at) = text.iter().position(|&byte| byte & 0xFE == 0xC0) {
        out.extend_from_slice(&text[..at]);
        out.push(encoding::first_char(&text[at..]).0 as u8);
        text = &text[at + 2..];
    }
    out.extend_from_slice(text);
}

/// The bytes that stand for `string` outside: in a file name, say.
pub fn external_bytes(string: LispString) -> Vec<u8> {
    let (own, mut bytes) = (string.to_bytes(), Vec::new());
    if !string.is_multibyte() || string.is_ascii() {
        return own;
    }
    push_external(&mut bytes, &own);
    bytes
}

/// The string for UTF-8 from outside. Other bytes become raw bytes.
pub fn external_string(vm: &Leaf, bytes: &[u8]) -> LispString {
    vm.string_of_bytes(&lisp_text::source_file::decode_utf8(bytes), !bytes.is_ascii())
}

/// The doc string that `bytes` start with. A unit separator ends it, and `^A` escapes.
pub fn external_documentation(vm: &Leaf, bytes: &[u8]) -> Value {
    let (mut text, mut bytes) = (Vec::new(), bytes.iter().copied().take_while(|&byte| byte != 0x1F));
    while let Some(byte) = bytes.next() {
        text.push(if byte != 1 {
            byte
        } else {
            bytes.next().map_or(1, |code| match code {
                b'0' => 0,
                b'_' => 0x1F,
                other => other,
            })
        });
    }
    external_string(vm, &text).into()
}

/// Prints a prompt, and reads a line from standard input.
pub fn prompt_for_line(vm: &mut Leaf, prompt: &str) -> Result<LispString> {
    let streams = vm.extension::<Streams>();
    streams.send(prompt.as_bytes());
    let mut line = Vec::new();
    if io::BufRead::read_until(&mut io::stdin().lock(), b'\n', &mut line).is_ok_and(|len| len > 0) {
        return Ok(external_string(vm, line.strip_suffix(b"\n").unwrap_or(&line)));
    }
    let message = vm.string("Error reading from stdin");
    Err(vm.signal_named("end-of-file", &[message.into()]))
}
