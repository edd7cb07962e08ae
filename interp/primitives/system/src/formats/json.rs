//! JSON. Parsing builds Lisp objects directly, and reports errors by Emacs's symbols and positions.

use lisp_buffer::edit::{self, Insertion};
use lisp_text::number;
use lisp_vm::*;

pub(crate) fn define_errors(vm: &mut Leaf) {
    for (name, message, parent) in [
        ("json-error", "generic JSON error", "error"),
        ("json-out-of-memory", "not enough memory for creating JSON object", "json-error"),
        ("json-parse-error", "could not parse JSON stream", "json-error"),
        ("json-end-of-file", "end of JSON stream", "json-parse-error"),
        ("json-trailing-content", "trailing content after JSON stream", "json-parse-error"),
        ("json-object-too-deep", "object cyclic or Lisp evaluation too deep", "json-error"),
        ("json-utf8-decode-error", "invalid utf-8 encoding", "json-error"),
        ("json-invalid-surrogate-error", "invalid surrogate pair", "json-error"),
        ("json-number-out-of-range-error", "number out of range", "json-error"),
        ("json-escape-sequence-error", "invalid escape sequence", "json-parse-error"),
    ] {
        vm.define_error(name, message, parent);
    }
}

#[derive(Clone, Copy)]
struct Options {
    object_type: &'static str,
    arrays_are_lists: bool,
    null: Value,
    falsity: Value,
}

impl Options {
    fn of(vm: &Leaf, args: &[Value], parsing: bool) -> Result<Options> {
        let mut options = Options {
            object_type: "hash-table",
            arrays_are_lists: false,
            null: quote!(vm, ":null"),
            falsity: quote!(vm, ":false"),
        };
        let (pairs, []) = args.as_chunks() else {
            return Err(signal!(vm, "wrong-type-argument", sym!(vm, "plistp"), vm.list(args)));
        };
        for &[key, value] in pairs.iter().rev() {
            match (key.symbol_name(vm), value.symbol_name(vm)) {
                (":object-type", "hash-table") if parsing => options.object_type = "hash-table",
                (":object-type", "alist") if parsing => options.object_type = "alist",
                (":object-type", "plist") if parsing => options.object_type = "plist",
                (":array-type", name @ ("array" | "list")) if parsing => {
                    options.arrays_are_lists = name == "list"
                }
                (":null-object", _) => options.null = value,
                (":false-object", _) => options.falsity = value,
                (key, _) => {
                    let choices = match key {
                        _ if !parsing => ":null-object or :false-object",
                        ":object-type" => "hash-table, alist or plist",
                        ":array-type" => "array or list",
                        _ => ":object-type, :array-type, :null-object or :false-object",
                    };
                    return Err(vm.error_about(&format!("One of {choices} should be specified"), &[value]));
                }
            }
        }
        Ok(options)
    }

    #[inline]
    fn write(&self, vm: &Leaf, out: &mut Vec<u8>, value: Value, depth: usize) -> Result<()> {
        match value.as_string().filter(|_| value != self.null && value != self.falsity) {
            Some(string) => write_string(vm, out, string, 0),
            None => self.write_other(vm, out, value, depth),
        }
    }

    fn write_other(&self, vm: &Leaf, out: &mut Vec<u8>, value: Value, depth: usize) -> Result<()> {
        const MAX_DEPTH: usize = 50;
        let mut members = Vec::new();
        match value.kind() {
            _ if value == self.null || value == self.falsity || value == T => {
                out.extend(
                    if value == self.null {
                        "null"
                    } else if value == self.falsity {
                        "false"
                    } else {
                        "true"
                    }
                    .bytes(),
                );
                return Ok(());
            }
            Kind::Float(float) if !float.is_finite() => {
                return Err(vm.error_about("JSON does not allow Inf or NaN", &[value]));
            }
            Kind::Float(float) => {
                lisp_text::number::write_float(out, float, None);
                return Ok(());
            }
            Kind::Fixnum(_) | Kind::Bignum(_) => {
                out.extend(lisp_data::number_to_string(vm, vm.check(value)?).bytes(vm));
                return Ok(());
            }
            _ if depth >= MAX_DEPTH => bail!(vm, "Maximum JSON serialization depth exceeded"),
            Kind::Vector(items) => {
                return write_joined(out, *b"[]", items.slots().iter(), |out, item| {
                    self.write(vm, out, item, depth + 1)
                });
            }
            Kind::HashTable(table) => table
                .entries()
                .try_for_each(|(key, item)| vm.check(key).map(|key| members.push((key, 0, item))))?,
            _ if value.is_list() => {
                if let Some(end) = value.tails().last().map(Cons::cdr).filter(|end| !end.is_list()) {
                    return Err(vm.wrong_type("consp", end));
                }
                vm.list_length(value)?;
                let (is_alist, mut seen) = (value.car_safe().is_cons(), std::collections::HashSet::new());
                for tail in value.tails().step_by(if is_alist { 1 } else { 2 }) {
                    let cell: Cons = vm.check(if is_alist { tail.car() } else { tail.cdr() })?;
                    let (key, item) =
                        if is_alist { (cell.car(), cell.cdr()) } else { (tail.car(), cell.car()) };
                    let name = vm.check::<Symbol>(key)?.name(vm);
                    let skipped = usize::from(!is_alist && name.len() > 1 && name.bytes(vm)[0] == b':');
                    members.extend(seen.insert(key).then_some((name, skipped, item)));
                }
            }
            _ => return Err(vm.wrong_type("json-value-p", value)),
        }
        write_joined(out, *b"{}", members.into_iter(), |out, (key, skipped, item)| {
            write_string(vm, out, key, skipped)?;
            out.push(b':');
            self.write(vm, out, item, depth + 1)
        })
    }
}

#[inline(always)]
fn write_joined<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl Iterator<Item = T>,
    mut write: impl FnMut(&mut Vec<u8>, T) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, item)?;
    }
    out.push(close);
    Ok(())
}

const ESCAPES: [(u8, u8); 7] =
    [(b'"', b'"'), (b'\\', b'\\'), (b'b', 8), (b'f', 12), (b'n', b'\n'), (b'r', b'\r'), (b't', b'\t')];

fn write_string(vm: &Leaf, out: &mut Vec<u8>, string: LispString, skipped: usize) -> Result<()> {
    // Raw bytes, surrogates and what lies past Unicode start with these.
    let is_suspect = |byte: &u8| matches!(byte, 0xC0 | 0xC1 | 0xED | 0xF4..);
    let has_suspect = |text: &[u8]| text.iter().fold(false, |found, byte| found | is_suspect(byte));
    let is_unicode = |text: &[u8]| !has_suspect(text) || std::str::from_utf8(text).is_ok();
    if !(string.is_ascii() || string.is_multibyte() && is_unicode(string.bytes(vm))) {
        return Err(vm.wrong_type("json-value-p", string.into()));
    }
    out.reserve(string.size() + 2);
    out.push(b'"');
    let (mut rest, needs_escape) =
        (&string.bytes(vm)[skipped..], |byte: u8| matches!(byte, ..b' ' | b'"' | b'\\'));
    while let Some(&byte) = rest.first() {
        if let Some(eight) = rest
            .first_chunk::<8>()
            .filter(|eight| !eight.iter().fold(false, |found, &byte| found | needs_escape(byte)))
        {
            out.extend_from_slice(eight);
            rest = &rest[8..];
            continue;
        }
        let plain =
            rest.iter().take_while(|&&byte| !needs_escape(byte)).inspect(|&&byte| out.push(byte)).count();
        if plain == 0 {
            match ESCAPES.iter().find(|escape| escape.1 == byte) {
                Some(escape) => out.extend_from_slice(&[b'\\', escape.0]),
                None => out.extend(format!("\\u{byte:04X}").bytes()),
            }
        }
        rest = &rest[plain.max(1)..];
    }
    out.push(b'"');
    Ok(())
}

#[primitive("json-serialize")]
fn serialize(vm: &Leaf, value: Value, args: &[Value]) -> Result<LispString> {
    let mut out = Vec::new();
    Options::of(vm, args, false)?.write(vm, &mut out, value, 0).map(|()| vm.string_of_bytes(&out, false))
}

#[primitive("json-insert")]
fn insert(vm: &mut Vm, value: Value, args: &[Value]) -> Result<()> {
    let text = serialize(vm, value, args)?.to_bytes();
    edit::insert(vm, &Insertion { inherits: true, ..Insertion::of_bytes(&text, vm.buffer().is_multibyte()) })
}

struct Parser<'a> {
    bytes: &'a [u8],
    at: usize,
    options: Options,
}

impl Parser<'_> {
    fn error(&self, vm: &Leaf, name: &str) -> Signal {
        error_after(vm, name, &self.bytes[..self.at])
    }

    fn next(&mut self, vm: &Leaf) -> Result<u8> {
        self.bytes
            .get(self.at)
            .copied()
            .ok_or_else(|| self.error(vm, "json-end-of-file"))
            .inspect(|_| self.at += 1)
    }

    fn skip(&mut self, wanted: impl Fn(u8) -> bool) -> usize {
        let len = self.bytes[self.at..].iter().take_while(|&&byte| wanted(byte)).count();
        self.at += len;
        len
    }

    fn token(&mut self, vm: &Leaf) -> Result<u8> {
        self.skip(|byte| b" \t\r\n".contains(&byte));
        self.next(vm)
    }

    fn require(&self, vm: &Leaf, holds: bool) -> Result<()> {
        if holds { Ok(()) } else { Err(self.error(vm, "json-parse-error")) }
    }

    fn unit(&mut self, vm: &Leaf) -> Result<u16> {
        (0..4).try_fold(0, |unit, _| {
            Ok(unit << 4
                | char::from(self.next(vm)?)
                    .to_digit(16)
                    .ok_or_else(|| self.error(vm, "json-escape-sequence-error"))? as u16)
        })
    }

    fn string(&mut self, vm: &Leaf, mut text: Vec<u8>) -> Result<LispString> {
        loop {
            let len = self.skip(|byte| byte >= b' ' && byte != b'"' && byte != b'\\');
            let run = &self.bytes[self.at - len..self.at];
            if !run.is_ascii()
                && let Err(error) = std::str::from_utf8(run)
            {
                // The place is just past the first character that is not valid.
                let valid = &self.bytes[..self.at - len + error.valid_up_to()];
                return Err(error_after(vm, "json-utf8-decode-error", &[valid, b"?"].concat()));
            }
            if text.is_empty() && self.bytes.get(self.at) == Some(&b'"') {
                self.at += 1;
                return Ok(vm.string_of_bytes(run, true));
            }
            text.extend(run);
            match self.next(vm)? {
                b'"' => return Ok(vm.string_of_bytes(&text, true)),
                byte => self.require(vm, byte == b'\\')?,
            }
            match self.next(vm)? {
                b'/' => text.push(b'/'),
                b'u' => {
                    let first = self.unit(vm)?;
                    let second = if (0xD800..0xDC00).contains(&first)
                        && self.next(vm)? == b'\\'
                        && self.next(vm)? == b'u'
                    {
                        self.unit(vm)?
                    } else {
                        0
                    };
                    let char = char::decode_utf16([first, second])
                        .next()
                        .and_then(|char| char.ok())
                        .ok_or_else(|| self.error(vm, "json-invalid-surrogate-error"))?;
                    lisp_text::encoding::push_char(&mut text, char.into());
                }
                letter => text.push(
                    ESCAPES
                        .iter()
                        .find(|escape| escape.0 == letter)
                        .ok_or_else(|| self.error(vm, "json-escape-sequence-error"))?
                        .1,
                ),
            }
        }
    }

    fn digits(&mut self, vm: &Leaf) -> Result<()> {
        let first = self.next(vm)?;
        self.require(vm, first.is_ascii_digit()).map(|()| {
            self.skip(|byte| byte.is_ascii_digit());
        })
    }

    fn accept(&mut self, set: &[u8]) -> bool {
        self.bytes.get(self.at).filter(|byte| set.contains(byte)).inspect(|_| self.at += 1).is_some()
    }

    fn number(&mut self, vm: &Leaf) -> Result<Value> {
        self.at -= 1;
        let start = self.at;
        self.accept(b"-");
        if !self.accept(b"0") {
            self.digits(vm)?;
        }
        if self.accept(b".") {
            self.digits(vm)?;
        }
        if self.accept(b"eE") {
            self.accept(b"+-");
            self.digits(vm)?;
        }
        let value = number::parse(&self.bytes[start..self.at], 10).map(|number| vm.number(number));
        value
            .filter(|value| value.as_float().is_none_or(f64::is_finite))
            .ok_or_else(|| self.error(vm, "json-number-out-of-range-error"))
    }

    /// Calls `member` with the first byte of each member, up to the closing bracket.
    fn members(
        &mut self,
        vm: &Leaf,
        close: u8,
        mut member: impl FnMut(&mut Self, &Leaf, u8) -> Result<()>,
    ) -> Result<()> {
        let mut first = self.token(vm)?;
        if vm.native_stack_is_full() {
            return Err(self.error(vm, "json-object-too-deep"));
        }
        while first != close {
            member(self, vm, first)?;
            first = self.token(vm)?;
            if first != close {
                self.require(vm, first == b',')?;
                first = self.token(vm)?;
                self.require(vm, first != close)?;
            }
        }
        Ok(())
    }

    fn object(&mut self, vm: &Leaf) -> Result<Value> {
        let (kind, mut list) = (self.options.object_type, ListBuilder::default());
        let table = (kind == "hash-table").then(|| TableBuilder::new(vm)).transpose()?;
        self.members(vm, b'}', |parser, vm, first| {
            parser.require(vm, first == b'"')?;
            let (key, colon) = (
                parser.string(vm, if kind == "plist" { vec![b':'] } else { Vec::new() })?,
                parser.token(vm)?,
            );
            let value = parser
                .require(vm, colon == b':')
                .and_then(|()| parser.token(vm))
                .and_then(|first| parser.value(vm, first))?;
            if let Some(table) = &table {
                return table.put(vm, key.into(), value);
            }
            let key = vm.initial_obarray().intern(vm, key);
            let items = if kind == "alist" {
                [Some(vm.cons(key, value)), None]
            } else {
                [Some(key.into()), Some(value)]
            };
            items.into_iter().flatten().for_each(|item| list.push(vm, item));
            Ok(())
        })?;
        Ok(table.map_or(list.finish(), |table| table.finish().into()))
    }

    fn value(&mut self, vm: &Leaf, first: u8) -> Result<Value> {
        match first {
            b'{' => self.object(vm),
            b'[' => {
                let mut items = ValueVec::default();
                self.members(vm, b']', |parser, vm, first| {
                    parser.value(vm, first).map(|item| items.push(vm, item))
                })?;
                Ok(if self.options.arrays_are_lists { vm.list(&items) } else { vm.vector(&items).into() })
            }
            b'"' => self.string(vm, Vec::new()).map(Value::from),
            b'-' | b'0'..=b'9' => self.number(vm),
            _ => {
                let len = self.skip(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
                match &self.bytes[self.at - len - 1..self.at] {
                    b"true" => Ok(T),
                    b"false" => Ok(self.options.falsity),
                    b"null" => Ok(self.options.null),
                    _ => {
                        self.at -= len;
                        Err(self.error(vm, "json-parse-error"))
                    }
                }
            }
        }
    }
}

#[primitive("json-parse-string")]
fn parse_string(vm: &Leaf, text: LispString, args: &[Value]) -> Result<Value> {
    let mut parser = Parser { bytes: text.bytes(vm), at: 0, options: Options::of(vm, args, true)? };
    let value = parser.token(vm).and_then(|first| parser.value(vm, first))?;
    parser.skip(|byte| b" \t\r\n".contains(&byte));
    if parser.at == text.size() {
        Ok(value)
    } else {
        parser.next(vm).and_then(|_| Err(parser.error(vm, "json-trailing-content")))
    }
}

#[primitive("json-parse-buffer")]
fn parse_buffer(vm: &mut Leaf, args: &[Value]) -> Result<Value> {
    let (buffer, options) = (vm.buffer(), Options::of(vm, args, true)?);
    let rest = buffer.point_offset()..buffer.end_offset();
    buffer.text().gather(vm, rest.clone());
    let mut parser = Parser { bytes: buffer.text().view(vm).gathered(rest), at: 0, options };
    let value = parser.token(vm).and_then(|first| parser.value(vm, first))?;
    let end = buffer.position_of(vm, buffer.point_offset() + parser.at);
    buffer.goto(vm, end);
    Ok(value)
}

/// An error with the line, the column and the position at the end of what has been read.
fn error_after(vm: &Leaf, name: &str, read: &[u8]) -> Signal {
    let count = lisp_text::encoding::count_chars;
    let line = read.rsplit(|&byte| byte == b'\n').next().unwrap_or(read);
    vm.signal_named(
        name,
        &[1 + read.iter().filter(|&&byte| byte == b'\n').count(), count(line), count(read)]
            .map(Value::natural),
    )
}
