//! Printing objects that hold no others.

use super::printer::Printer;
use crate::read::is_delimiter;
use lisp_text::{encoding, number};
use lisp_vm::*;

/// Whether a character is visible on its own. Of the combining marks, this knows the general blocks.
fn is_graphic(char: char) -> bool {
    let combines = matches!(char, '\u{300}'..='\u{36F}' | '\u{1AB0}'..='\u{1AFF}' | '\u{20D0}'..='\u{20FF}');
    !combines && !char.is_whitespace() && (char.is_ascii_graphic() || char.escape_debug().len() == 1)
}

impl Printer<'_> {
    #[inline(never)]
    pub fn atom(&mut self, vm: &mut Attempt, object: Value) -> Result<()> {
        super::check_room(vm, self.out, object)?;
        match object.kind() {
            Kind::Fixnum(number) => self.fixnum(number),
            Kind::Float(float) => {
                number::write_float(self.out, float, self.options.float_format.map(|format| format.bytes(vm)))
            }
            Kind::Bignum(bignum) => {
                self.text(&[if bignum.is_negative() { "-" } else { "" }, &bignum.digits(10)].concat())
            }
            Kind::Symbol(symbol) => self.symbol(vm, symbol),
            Kind::String(string) if self.escape => self.quoted_string(vm, string),
            Kind::String(string) => self.plain_string(vm, string),
            _ => match object.as_bool_vector() {
                Some(bits) => self.bool_vector(vm, bits),
                None => return self.unreadable(vm, object),
            },
        }
        Ok(())
    }

    fn unreadable(&mut self, vm: &mut Attempt, object: Value) -> Result<()> {
        if self.options.symbols_bare && object.without_position() != object {
            return self.atom(vm, object.without_position());
        }
        let variable = sym!(vm, "print-unreadable-function");
        if let Some(function) = variable.value_or_nil(vm).non_nil() {
            let replacement = vm.lisp()?.with_bindings(|vm| {
                vm.bind(variable, false)?;
                vm.funcall(function, &[object, self.escape.into()])
            })?;
            match replacement.non_nil() {
                Some(T) => return Ok(()),
                Some(text) => return vm.check(text).map(|text| self.plain_string(vm, text)),
                None => {}
            }
        }
        if let Some(subr) = object.as_subr() {
            self.text(&format!("#<subr {}>", subr.primitive().name));
        } else if let Some(native) = NativeFunction::of(object) {
            self.text(&format!("#<subr {}>", native.name().to_text()));
        } else if let Some(file) = NativeUnit::of(object).and_then(|unit| unit.file().as_string()) {
            self.text("#<native compilation unit: ");
            self.atom(vm, file.into())?;
            self.text(" nil>");
        } else if let Some(foreign) = vm.as_any_foreign(object) {
            self.text(&format!("#<{}>", foreign.describe(vm, foreign.fields)));
        } else if let Some(obarray) = object.as_obarray() {
            self.text(&format!("#<obarray n={}>", obarray.count()));
        } else if let Some(symbol) = object.as_object_of(ObjectKind::SYMBOL_WITH_POS) {
            self.text("#<symbol ");
            self.atom(vm, symbol.slots().get(0))?;
            self.text(&format!(" at {}>", symbol.slots().get(1).as_fixnum().unwrap_or(0)));
        } else {
            self.editor_object(vm, object);
        }
        Ok(())
    }

    fn editor_object(&mut self, vm: &Leaf, object: Value) {
        let name = |buffer: Value| {
            Buffer::of(buffer)
                .and_then(|buffer| buffer.name().as_string())
                .map(LispString::to_text)
                .unwrap_or_default()
        };
        let place = |marker: Marker| marker.buffer().map(|buffer| name(buffer.into()));
        // Windows, frames and terminals start with what names them.
        let Some((kind, slots)) = object.as_object().map(|object| (object.kind(), object.slots())) else {
            return;
        };
        let number = slots.get(0).as_fixnum().unwrap_or(0);
        let text = if let Some(buffer) = Buffer::of(object) {
            match buffer.name().as_string() {
                Some(name) if !self.escape => return self.plain_string(vm, name),
                Some(name) => format!("buffer {}", name.to_text()),
                None => "killed buffer".to_owned(),
            }
        } else if let Some(marker) = Marker::of(object) {
            let kind = if marker.advances() { "marker (moves after insertion)" } else { "marker" };
            place(marker).map_or(format!("{kind} in no buffer"), |name| {
                format!("{kind} at {} in {name}", marker.position())
            })
        } else if let Some(overlay) = Overlay::of(object) {
            overlay.buffer().map_or("overlay in no buffer".to_owned(), |buffer| {
                format!(
                    "overlay from {} to {} in {}",
                    overlay.span().start,
                    overlay.span().end,
                    name(buffer.into())
                )
            })
        } else {
            let label =
                || slots.get(0).as_string().map_or(format!("{:#x}", object.bits()), LispString::to_text);
            match kind {
                ObjectKind::THREAD => format!("thread {}", label()),
                ObjectKind::MUTEX => format!("mutex {}", label()),
                ObjectKind::CONDITION_VARIABLE => format!("condvar {}", label()),
                ObjectKind::WINDOW if slots.get(1).is_nil() => format!("window {number}"),
                ObjectKind::WINDOW => format!("window {number} on {}", name(slots.get(1))),
                ObjectKind::FRAME => format!("frame F{number} {:#x}", object.bits()),
                ObjectKind::TERMINAL => format!("terminal {number} on initial_terminal"),
                ObjectKind::WINDOW_CONFIGURATION => "window-configuration".to_owned(),
                ObjectKind::PROCESS => format!("process {}", label()),
                ObjectKind::FINALIZER => "finalizer".to_owned(),
                _ => "internal object".to_owned(),
            }
        };
        self.text(&format!("#<{text}>"));
    }

    fn fixnum(&mut self, number: i64) {
        let char = u32::try_from(number).ok().and_then(char::from_u32);
        match char.filter(|_| self.options.integers_as_characters) {
            Some('\u{8}') => self.text("?\\b"),
            Some('\t') => self.text("?\\t"),
            Some('\n') => self.text("?\\n"),
            Some('\u{C}') => self.text("?\\f"),
            Some('\r') => self.text("?\\r"),
            Some(' ') => self.text("?\\s"),
            Some(char) if is_graphic(char) => {
                self.text(if self.escape && ";\"'\\(){}[]".contains(char) { "?\\" } else { "?" });
                encoding::push_char(self.out, char.into());
            }
            _ => self.out.extend_from_slice(number::decimal(&mut [0; 20], number)),
        }
    }

    fn symbol(&mut self, vm: &Leaf, symbol: Symbol) {
        let name = symbol.name(vm);
        if self.options.gensym && !symbol.is_in_initial_obarray(vm) {
            self.text("#:");
        } else if name.is_empty() {
            self.text("##");
        }
        // The bytes of a unibyte name print as the characters of their numbers.
        if !self.escape && (name.is_multibyte() || name.is_ascii()) {
            return super::push_string(vm, self.out, name);
        }
        let misleads = matches!(name.bytes(vm).first(), Some(b'?' | b'.'))
            || number::parse(name.bytes(vm), 10).is_some();
        for (index, char) in name.chars(vm).enumerate() {
            if self.escape && (is_delimiter(char) || char == b'\\'.into() || misleads && index == 0) {
                self.text("\\");
            }
            encoding::push_char(self.out, char);
        }
    }

    fn plain_string(&mut self, vm: &Leaf, string: LispString) {
        if !self.options.escape_nonascii || string.is_ascii() {
            return super::push_string(vm, self.out, string);
        }
        for char in string.chars(vm) {
            match if string.is_multibyte() { encoding::as_raw_byte(char) } else { Some(char as u8) } {
                Some(byte @ 128..) => self.octal(byte, None),
                _ => encoding::push_char(self.out, char),
            }
        }
    }

    /// Writes an octal escape, as short as the character after it allows.
    fn octal(&mut self, byte: u8, next: Option<u32>) {
        let digit_follows = next.is_some_and(|next| (0x30..0x38).contains(&next));
        let zeros = if digit_follows { 0 } else { usize::from(byte < 0o100) + usize::from(byte < 0o10) };
        self.out.push(b'\\');
        self.out.extend(&[byte >> 6, byte >> 3 & 7, byte & 7].map(|digit| b'0' + digit)[zeros..]);
    }

    fn quoted_ascii(&mut self, byte: u8, next: Option<u32>) {
        match byte {
            b'"' | b'\\' => self.out.extend([b'\\', byte]),
            b'\n' if self.options.escape_newlines => self.text("\\n"),
            0x0C if self.options.escape_newlines => self.text("\\f"),
            _ if self.options.escape_controls && byte.is_ascii_control() => self.octal(byte, next),
            _ => self.out.push(byte),
        }
    }

    fn quoted_string(&mut self, vm: &Leaf, string: LispString) {
        self.text("\"");
        let mut chars = string.chars(vm).peekable();
        while let Some(char) = chars.next() {
            let next = chars.peek().copied();
            if char < 128 {
                self.quoted_ascii(char as u8, next);
            } else if !string.is_multibyte() && !self.options.escape_nonascii {
                encoding::push_char(self.out, encoding::byte_to_char(char as u8));
            } else if !string.is_multibyte() || encoding::as_raw_byte(char).is_some() {
                self.octal(char as u8, next);
            } else if self.options.escape_multibyte {
                let digit_follows =
                    next.and_then(char::from_u32).is_some_and(|next| next.is_ascii_hexdigit());
                self.text(&format!("\\x{char:04x}{}", if digit_follows { "\\ " } else { "" }));
            } else {
                encoding::push_char(self.out, char);
            }
        }
        self.text("\"");
    }

    fn bool_vector(&mut self, vm: &Leaf, bits: BoolVector) {
        let bytes = &bits.bytes(vm)[..bits.len().div_ceil(8)];
        let shown = &bytes[..bytes.len().min(self.options.length)];
        self.text(&format!("#&{}\"", bits.len()));
        for (index, &byte) in shown.iter().enumerate() {
            let next = shown.get(index + 1).map(|&next| next.into());
            if byte.is_ascii() { self.quoted_ascii(byte, next) } else { self.octal(byte, next) }
        }
        self.text(if shown.len() < bytes.len() { " ...\"" } else { "\"" });
    }
}
