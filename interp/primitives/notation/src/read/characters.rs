//! Reading characters, strings and their escapes.

use super::{Reader, Source, invalid, is_one_of};
use lisp_text::encoding::{self, MAX_CHAR};
use lisp_vm::*;

const ALT: u32 = 1 << 22;
const SUPER: u32 = 1 << 23;
const HYPER: u32 = 1 << 24;
const SHIFT: u32 = 1 << 25;
const CONTROL: u32 = 1 << 26;
const META: u32 = 1 << 27;
const MAX_UNICODE: u32 = 0x10_FFFF;
/// What a modifier at the very end of the input reads as, in Emacs too: -1, with every modifier bit set.
const NO_CHARACTER: u32 = u32::MAX;

fn with_control(char: u32) -> u32 {
    match u8::try_from(char & MAX_CHAR) {
        Ok(b'@'..=b'_' | b'a'..=b'z') => char & !0x60,
        Ok(b'?') => char | 0x7F,
        _ => char | CONTROL,
    }
}

fn displayed(char: u32) -> char {
    char::from_u32(char).unwrap_or(char::REPLACEMENT_CHARACTER)
}

impl<S: Source> Reader<S> {
    /// Reads what follows a `?`.
    #[inline(never)]
    pub(super) fn character(&mut self, vm: &mut Vm) -> Result<i32> {
        let mut char = self.required_char(vm)?;
        if is_one_of(char, b" \t") {
            return Ok(char as i32);
        }
        self.is_plain = false;
        let unescaped = sym!(vm, "lread--unescaped-character-literals");
        if let Some(seen) = unescaped
            .bound_value(vm)
            .filter(|seen| is_one_of(char, b"()[]\";") && !seen.contains(Value::fixnum(char.into())))
        {
            let seen = vm.cons(Value::fixnum(char.into()), seen);
            unescaped.store(vm, seen);
        }
        if char == b'\\'.into() {
            char = self.escape(vm)?;
        }
        if self.peek(vm)?.is_some_and(|next| next > 32 && !is_one_of(next, b"\"';()[]#?`,.")) {
            return Err(invalid(vm, "?"));
        }
        let byte = encoding::as_raw_byte(char & MAX_CHAR).filter(|_| char != NO_CHARACTER);
        Ok(byte.map_or(char, |byte| char & !MAX_CHAR | u32::from(byte)) as i32)
    }

    /// Reads what follows a backslash: a character, with modifier bits.
    fn escape(&mut self, vm: &mut Vm) -> Result<u32> {
        let (mut modifiers, mut controls) = (0, 0usize);
        let base = loop {
            let char = self.required_char(vm)?;
            match u8::try_from(char).unwrap_or(0) {
                b'^' => controls += 1,
                b's' if self.accept(vm, b'-')? => modifiers |= SUPER,
                letter @ (b'C' | b'M' | b'S' | b'H' | b'A') => {
                    if self.source.next(vm)? != Some(b'-'.into()) {
                        let letter = char::from(letter);
                        return Err(
                            vm.error(format!("Invalid escape char syntax: \\{letter} not followed by -"))
                        );
                    }
                    match letter {
                        b'C' => controls += 1,
                        b'M' => modifiers |= META,
                        b'S' => modifiers |= SHIFT,
                        b'H' => modifiers |= HYPER,
                        _ => modifiers |= ALT,
                    }
                }
                _ => break self.unmodified_escape(vm, char)?,
            }
            let Some(char) = self.source.next(vm)? else { return Ok(NO_CHARACTER) };
            if char != b'\\'.into() {
                break char;
            }
        };
        Ok((0..controls).fold(base, |char, _| with_control(char)) | modifiers)
    }

    fn unmodified_escape(&mut self, vm: &mut Vm, char: u32) -> Result<u32> {
        Ok(match u8::try_from(char).unwrap_or(0) {
            b'a' => 7,
            b'b' => 8,
            b't' => 9,
            b'n' => 10,
            b'v' => 11,
            b'f' => 12,
            b'r' => 13,
            b'e' => 27,
            b's' => 32,
            b'd' => 127,
            b'\n' => return Err(vm.error("Invalid escape char syntax: \\<newline>")),
            first @ b'0'..=b'7' => {
                let mut code = u32::from(first - b'0');
                for _ in 0..2 {
                    let Some(digit) = self.digit(vm, 8)? else { break };
                    code = code * 8 + digit;
                }
                u8::try_from(code).map_or(code, encoding::byte_to_char)
            }
            b'x' => self.hex_escape(vm)?,
            b'u' => self.unicode_escape(vm, 'u', 4)?,
            b'U' => self.unicode_escape(vm, 'U', 8)?,
            b'N' => self.named_escape(vm)?,
            _ => char,
        })
    }

    pub(super) fn digit(&mut self, vm: &mut Vm, radix: u32) -> Result<Option<u32>> {
        let Some(char) = self.source.next(vm)? else { return Ok(None) };
        match displayed(char).to_digit(radix) {
            None => self.source.unread(vm, char).map(|()| None),
            digit => Ok(digit),
        }
    }

    fn hex_escape(&mut self, vm: &mut Vm) -> Result<u32> {
        let (mut code, mut digits) = (0, 0usize);
        while let Some(digit) = self.digit(vm, 16)? {
            (code, digits) = (code * 16 + digit, digits + 1);
            if code >= META << 1 {
                return Err(vm.error(format!("Hex character out of range: \\x{code:x}...")));
            }
        }
        match digits {
            0 => Err(vm.error("Invalid escape char syntax: \\x not followed by hex digit")),
            1 | 2 => Ok(encoding::byte_to_char(code as u8)),
            _ => Ok(code),
        }
    }

    fn unicode_escape(&mut self, vm: &mut Vm, letter: char, digits: usize) -> Result<u32> {
        let mut code = 0;
        for _ in 0..digits {
            let Some(char) = self.source.next(vm)? else {
                return Err(vm.error(format!("Malformed Unicode escape: \\{letter}{code:x}")));
            };
            let shown = displayed(char);
            let Some(digit) = shown.to_digit(16) else {
                return Err(vm.error(format!("Non-hex character used for Unicode escape: {shown} ({char})")));
            };
            code = code * 16 + digit;
        }
        if code > MAX_UNICODE {
            Err(vm.error(format!("Non-Unicode character: 0x{code:x}")))
        } else {
            Ok(code)
        }
    }

    /// Reads `{U+HEX}` or `{NAME}`. Only Emacs's Lisp library knows the names.
    fn named_escape(&mut self, vm: &mut Vm) -> Result<u32> {
        const LONGEST_NAME: usize = 200;
        self.is_plain = false;
        if !self.accept(vm, b'{')? {
            return Err(invalid(vm, "Expected opening brace after \\N"));
        }
        let mut name = String::new();
        loop {
            match displayed(self.required_char(vm)?) {
                '}' => break,
                char if !char.is_ascii() || char == '\0' => {
                    return Err(invalid(
                        vm,
                        &format!("Invalid character U+{:04X} in character name", char as u32),
                    ));
                }
                _ if name.len() >= LONGEST_NAME => return Err(invalid(vm, "Character name too long")),
                char if char.is_whitespace() => name.extend((!name.ends_with(' ')).then_some(' ')),
                char => name.push(char),
            }
        }
        if name.is_empty() {
            return Err(invalid(vm, "Empty character name"));
        }
        let lookup = sym!(vm, "char-from-name");
        let code = match name.strip_prefix("U+") {
            Some(digits) => u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+')),
            None if lookup.function(vm) == NIL => None,
            None => {
                let name = vm.string(&name);
                vm.funcall(lookup, &[name.into(), true.into()])?.as_char()
            }
        };
        code.filter(|&code| char::from_u32(code).is_some())
            .ok_or_else(|| invalid(vm, &format!("\\N{{{name}}}")))
    }

    /// An escape in a string, where only the modifiers that ASCII can express are allowed.
    fn string_escape(&mut self, vm: &mut Vm) -> Result<u32> {
        let char = self.escape(vm)?;
        let (mut base, mut modifiers) = (char & MAX_CHAR, char & !MAX_CHAR);
        if let Some(mut byte) = u8::try_from(base).ok().filter(u8::is_ascii) {
            if modifiers == CONTROL && byte == b' ' {
                (byte, modifiers) = (0, 0);
            }
            if modifiers & SHIFT != 0 && byte.is_ascii_alphabetic() {
                (byte, modifiers) = (byte.to_ascii_uppercase(), modifiers & !SHIFT);
            }
            if modifiers & META != 0 {
                (byte, modifiers) = (byte | 0x80, modifiers & !META);
            }
            base = encoding::byte_to_char(byte);
        }
        if modifiers == 0 { Ok(base) } else { Err(invalid(vm, "Invalid modifier in string")) }
    }

    /// Reads what follows an opening quote. The string is unibyte if it has only ASCII and raw bytes.
    #[inline(never)]
    pub(super) fn string(&mut self, vm: &mut Vm) -> Result<LispString> {
        self.scratch.clear();
        let mut multibyte = false;
        loop {
            self.scratch.extend(self.source.ascii_run_to(vm, *b"\"\\"));
            let mut char = self.required_char(vm)?;
            if char == b'"'.into() {
                break;
            } else if char == b'\\'.into() {
                char = match self.required_char(vm)? {
                    skipped if is_one_of(skipped, b" \n") => continue,
                    space if space == b's'.into() => b' '.into(),
                    other => self.source.unread(vm, other).and_then(|()| self.string_escape(vm))?,
                };
            }
            encoding::push_char(&mut self.scratch, char);
            if char > 127 && encoding::as_raw_byte(char).is_none() {
                multibyte = true;
                self.scratch.extend(self.source.wide_run(vm));
            }
        }
        if !multibyte && !self.scratch.is_ascii() {
            self.scratch = encoding::text_to_bytes(&self.scratch);
        }
        Ok(vm.string_of_bytes(&self.scratch, multibyte))
    }
}
