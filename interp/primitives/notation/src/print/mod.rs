//! The printer. It makes multibyte text, which is then sent to a stream whole.

mod atoms;
mod options;
mod printer;

use crate::streams::Streams;
use lisp_buffer::edit;
use lisp_text::encoding::{self, Chars};
use lisp_vm::*;
use options::Options;
pub(crate) use options::define_variables;
use printer::Printer;
use smallvec::SmallVec;

/// Appends to multibyte text what `prin1-to-string` makes of `object`: as `prin1` if `escape`, else as `princ`.
pub fn print_to_bytes(vm: &mut Attempt, out: &mut Vec<u8>, object: Value, escape: bool) -> Result<()> {
    Printer::new(out, Options { escape_nonascii: true, ..Options::current(vm) }, escape).print(vm, object)
}

/// Signals unless text that is being put together has room for `object`. Escapes may make that four times as long.
#[inline(always)]
pub(crate) fn check_room(vm: &Leaf, out: &[u8], object: Value) -> Result<()> {
    vm.check_room(out.len() + object.as_string().map_or(0, |string| string.size()), 4)
}

/// Appends a string to multibyte text.
pub fn push_string(vm: &Leaf, out: &mut Vec<u8>, string: LispString) {
    if string.is_multibyte() || string.is_ascii() {
        out.extend_from_slice(string.bytes(vm));
    } else {
        string.bytes(vm).iter().for_each(|&byte| encoding::push_char(out, encoding::byte_to_char(byte)));
    }
}

#[derive(Clone, Copy)]
enum Destination {
    StandardOutput,
    Function(Value),
    Buffer(Buffer),
    Marker(Marker),
}

impl Destination {
    fn of(vm: &Leaf, stream: Option<Value>) -> Destination {
        match stream.map_or_else(|| var!(vm, "standard-output"), |stream| vm.bare(stream)) {
            NIL | T => Destination::StandardOutput,
            stream => Buffer::of(stream)
                .map(Destination::Buffer)
                .or(Marker::of(stream).map(Destination::Marker))
                .unwrap_or(Destination::Function(stream)),
        }
    }

    fn place(self) -> Option<(Buffer, usize)> {
        match self {
            Destination::Buffer(buffer) => Some((buffer, buffer.point())),
            Destination::Marker(marker) => marker.buffer().zip(marker.get()),
            _ => None,
        }
    }

    /// Whether writing there runs no Lisp and changes no variable. A direct call ends here otherwise.
    #[inline(always)]
    fn is_quiet(self, vm: &mut Attempt) -> Result<bool> {
        match self {
            Destination::StandardOutput => Ok(true),
            Destination::Buffer(buffer) if buffer == vm.buffer() && edit::is_unobserved(vm) => Ok(true),
            Destination::Buffer(buffer)
                if buffer != vm.buffer() && buffer.is_live() && edit::is_unobserved_elsewhere(vm, buffer) =>
            {
                Ok(true)
            }
            _ => vm.lisp().map(|_| false),
        }
    }

    fn write(self, vm: &mut Attempt, text: &[u8]) -> Result<()> {
        let is_quiet = self.is_quiet(vm)?;
        match self {
            // Emacs encodes its output only when it has a display table. Else a raw byte goes out as two.
            Destination::StandardOutput if var!(vm, "standard-display-table").is_non_nil() => {
                let shown = crate::streams::as_displayed(vm, text)?;
                vm.extension::<Streams>().print(&shown)
            }
            Destination::StandardOutput => vm.extension::<Streams>().print(text),
            Destination::Buffer(buffer) if !buffer.is_live() => {
                return Err(vm.error("Selecting deleted buffer"));
            }
            Destination::Buffer(buffer) if is_quiet => {
                edit::insert_unobserved(vm, buffer, &edit::Insertion::of_bytes(text, true))?;
            }
            Destination::Buffer(buffer) => {
                vm.lisp()?
                    .in_buffer(buffer, |vm| edit::insert(vm, &edit::Insertion::of_bytes(text, true)))?;
            }
            Destination::Marker(marker) => {
                let buffer = marker.buffer().ok_or_else(|| vm.error("Marker does not point anywhere"))?;
                let (point, start) = (buffer.point(), marker.position());
                if !(buffer.start()..=buffer.end()).contains(&start) {
                    return Err(vm.error_about(
                        "Marker is outside the accessible part of the buffer",
                        &[marker.into()],
                    ));
                }
                buffer.goto(vm, start);
                Destination::Buffer(buffer).write(vm, text)?;
                marker.set(vm, buffer, buffer.point());
                buffer.goto(
                    vm,
                    if point >= start { point + buffer.point().saturating_sub(start) } else { point },
                );
            }
            Destination::Function(function) => {
                for char in (Chars { rest: text, multibyte: true }) {
                    vm.lisp()?.funcall(function, &[Value::fixnum(char.into())])?;
                }
            }
        }
        Ok(())
    }

    fn print(self, vm: &mut Attempt, object: Value, escape: bool) -> Result<Value> {
        match (self, object.as_string().filter(|_| !escape)) {
            (Destination::Function(function), Some(string)) => {
                for char in string.chars(vm).collect::<Vec<_>>() {
                    vm.lisp()?.funcall(function, &[Value::fixnum(char.into())])?;
                }
                return Ok(object);
            }
            (Destination::Buffer(_), Some(string)) if string.is_ascii() => {
                // A change hook may alter the string.
                return self.write(vm, &SmallVec::<[u8; 64]>::from_slice(string.bytes(vm))).map(|()| object);
            }
            _ => {}
        }
        self.is_quiet(vm)?;
        let mut text = Vec::with_capacity(64);
        let mut options = Options::current(vm);
        if let Some((buffer, _)) = self.place() {
            options.escape_nonascii |= buffer.is_multibyte();
            options.escape_multibyte |= !buffer.is_multibyte();
        }
        Printer::new(&mut text, options, escape).print(vm, object)?;
        self.write(vm, &text).map(|()| object)
    }
}

#[primitive("prin1", writes(EDITOR, TABLES))]
pub fn prin1(
    vm: &mut Attempt,
    object: Value,
    stream: Option<Value>,
    overrides: Option<Value>,
) -> Result<Value> {
    with_overrides(vm, overrides, |vm| Destination::of(vm, stream).print(vm, object, true))
}

#[inline(always)]
fn with_overrides<T>(
    vm: &mut Attempt,
    overrides: Option<Value>,
    body: impl FnOnce(&mut Attempt) -> Result<T>,
) -> Result<T> {
    let Some(overrides) = overrides else { return body(vm) };
    vm.lisp()?.with_bindings(|vm| options::bind_overrides(vm, overrides).and_then(|()| body(vm)))
}

#[primitive("princ", writes(EDITOR, TABLES))]
pub fn princ(vm: &mut Attempt, object: Value, stream: Option<Value>) -> Result<Value> {
    Destination::of(vm, stream).print(vm, object, false)
}

#[primitive("print")]
pub fn print(vm: &mut Attempt, object: Value, stream: Option<Value>) -> Result<Value> {
    let destination = Destination::of(vm, stream);
    destination.write(vm, b"\n")?;
    destination.print(vm, object, true)?;
    destination.write(vm, b"\n").map(|()| object)
}

#[primitive("prin1-to-string", writes(TABLES))]
fn prin1_to_string(
    vm: &mut Attempt,
    object: Value,
    plain: Option<Value>,
    overrides: Option<Value>,
) -> Result<LispString> {
    let mut text = Vec::with_capacity(64);
    with_overrides(vm, overrides, |vm| print_to_bytes(vm, &mut text, object, plain.is_none()))?;
    Ok(vm.string_of_bytes(&text, !text.is_ascii()))
}

#[primitive("terpri", writes(EDITOR))]
pub fn terpri(vm: &mut Attempt, stream: Option<Value>, ensure: Option<Value>) -> Result<bool> {
    let destination = Destination::of(vm, stream);
    match destination {
        _ if ensure.is_none() => {}
        Destination::Function(function) => {
            return Err(vm.error_about("Unsupported function argument", &[function]));
        }
        Destination::StandardOutput if vm.extension::<Streams>().at_line_start() => return Ok(false),
        _ if destination
            .place()
            .is_some_and(|(buffer, at)| at <= buffer.start() || buffer.char_at(vm, at - 1) == 10) =>
        {
            return Ok(false);
        }
        _ => {}
    }
    destination.write(vm, b"\n").map(|()| true)
}

fn char_text(char: Char) -> Vec<u8> {
    let mut text = Vec::new();
    encoding::push_char(&mut text, char.0);
    text
}

#[primitive("write-char", writes(EDITOR))]
fn write_char(vm: &mut Attempt, char: Value, stream: Option<Value>) -> Result<u32> {
    let char: Char = vm.check::<Fixnum>(char).and_then(|_| vm.check(char))?;
    Destination::of(vm, stream).write(vm, &char_text(char)).map(|()| char.0)
}

#[primitive("external-debugging-output")]
fn external_debugging_output(vm: &mut Leaf, char: Char) -> u32 {
    vm.extension::<Streams>().print_error(&char_text(char));
    char.0
}

#[primitive("flush-standard-output")]
fn flush_standard_output(vm: &mut Leaf) {
    vm.extension::<Streams>().flush();
}

/// The message for an error object, as multibyte text.
pub fn error_message(vm: &mut Attempt, error: Value) -> Result<Vec<u8>> {
    describe_error(vm, error, false)
}

/// In text that is `for_buffer`, the bytes of a unibyte message are escaped.
fn describe_error(vm: &mut Attempt, error: Value, for_buffer: bool) -> Result<Vec<u8>> {
    let (name, mut data) = (vm.car(error)?, error.cdr_safe());
    let (symbol, property): (Symbol, _) = (vm.check(name)?, sym!(vm, "error-message"));
    let file_error = sym!(vm, "file-error");
    let is_file_error =
        symbol.get(vm, sym::ERROR_CONDITIONS).items().any(|condition| condition == file_error);
    let mut text = Vec::new();
    if symbol == sym::ERROR || is_file_error && data.is_cons() {
        match data.car_safe().as_string() {
            Some(message) if for_buffer => print_to_bytes(vm, &mut text, message.into(), false)?,
            Some(message) => push_string(vm, &mut text, message),
            None => text.extend(b"peculiar error"),
        }
        data = data.cdr_safe();
    } else if let Some(message) = symbol.get(vm, property).as_string() {
        let [opening, closing] = vm.quotes();
        push_string(vm, &mut text, message);
        for byte in std::mem::take(&mut text) {
            match byte {
                b'`' => text.extend(opening.bytes()),
                b'\'' => text.extend(closing.bytes()),
                _ => text.push(byte),
            }
        }
    } else {
        text.extend(b"peculiar error");
    }
    let escape = !is_file_error && symbol != sym!(vm, "end-of-file") && symbol != sym!(vm, "user-error");
    for (index, item) in data.items().enumerate() {
        if index > 0 || !text.is_empty() {
            text.extend(if index == 0 { b": " } else { b", " });
        }
        print_to_bytes(vm, &mut text, item, escape)?;
    }
    Ok(text)
}

#[primitive("error-message-string")]
fn error_message_string(vm: &mut Attempt, error: Value) -> Result<LispString> {
    let data = error.cdr_safe();
    match data.car_safe().as_string() {
        Some(message) if vm.bare(error.car_safe()) == sym::ERROR && data.cdr_safe().is_nil() => Ok(message),
        _ => describe_error(vm, error, true).map(|text| vm.string_of_bytes(&text, true)),
    }
}

#[primitive("print--preprocess")]
fn preprocess(vm: &mut Vm, object: Value) -> Result<()> {
    let options = Options::current(vm);
    if options.circle {
        let labels = Printer::new(&mut Vec::new(), options, true).label_shared_objects(vm, object)?;
        sym!(vm, "print-number-table").set(vm, labels)?;
    }
    Ok(())
}
