//! The reader.

mod characters;
pub(crate) mod sharp;
mod source;
pub(crate) mod transcript;

use hashbrown::HashMap;
use lisp_text::{encoding, number};
use lisp_vm::bytecode::lap::SourcePosition;
use lisp_vm::*;
pub use source::{Excerpt, Source, Text};

pub(crate) const NO_BREAK_SPACE: u32 = 0xA0;

fn is_blank(char: u32) -> bool {
    char <= 32 || char == NO_BREAK_SPACE
}

fn is_one_of(char: u32, set: &[u8]) -> bool {
    u8::try_from(char).is_ok_and(|byte| set.contains(&byte))
}

/// Whether `char` ends a symbol or a number, unless it is escaped.
#[inline]
pub fn is_delimiter(char: u32) -> bool {
    // A table takes no branch that depends on the character.
    static DELIMITERS: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0);
        while byte < table.len() {
            table[byte] = matches!(
                byte as u8,
                0..=b' ' | 0xA0 | b'"' | b'\'' | b';' | b'#' | b'(' | b')' | b'[' | b']' | b'`' | b','
            );
            byte += 1;
        }
        table
    };
    DELIMITERS.get(char as usize) == Some(&true)
}

enum Token {
    Object(Value),
    Close(u8),
    Dot,
    End,
}

/// Reads objects from a source. Keep it on the native stack: it holds values.
pub struct Reader<S> {
    source: S,
    with_positions: bool,
    /// The position of the first character.
    origin: usize,
    /// The text of the symbol or string that is being read.
    scratch: Vec<u8>,
    /// For each N of a `#N=`, the index of its object.
    labels: HashMap<u64, usize>,
    labelled: ValueVec,
    /// What the last `#N=` or `#N#` gave.
    last_labelled: Value,
    /// Whether what is being read is quoted, and so gets no positions.
    is_data: bool,
    start: Option<SourcePosition>,
    /// Whether the last object says all that reading it did, and reading it asked for nothing that a transcript ignores.
    is_plain: bool,
}

impl<S: Source> Reader<S> {
    pub fn new(source: S) -> Reader<S> {
        let (labels, labelled) = Default::default();
        Reader {
            source,
            with_positions: false,
            origin: 0,
            scratch: Vec::new(),
            labels,
            labelled,
            last_labelled: NIL,
            is_data: false,
            start: None,
            is_plain: true,
        }
    }

    /// The next object, or `None` if only blanks and comments remain.
    pub fn read_next(&mut self, vm: &mut Vm) -> Result<Option<Value>> {
        self.is_plain = true;
        self.labels.clear();
        self.labelled.truncate(0);
        self.start = self.skip_blanks(vm)?;
        let object = self.token(vm).and_then(|token| match token {
            Token::End => Ok(None),
            token => expect_object(vm, token).map(Some),
        });
        match object {
            Ok(_) if !vm.is_covering() => {}
            Ok(_) => self.source.position().into_iter().for_each(|end| vm.note_read_up_to(end)),
            // Text that ends too soon is at fault where its form opens.
            Err(_) => {
                let is_cut_short = vm.pending_payload().car_safe() == sym!(vm, "end-of-file");
                return vm
                    .at_top_level(if is_cut_short { self.start } else { self.source.position() }, |_| {
                        object
                    });
            }
        }
        object
    }

    /// Where in its source file the object starts that `read_next` gave last.
    pub fn start(&self) -> Option<SourcePosition> {
        self.start
    }

    /// Skips blanks and comments, and says where in its source file the next character is.
    pub fn skip_blanks(&mut self, vm: &mut Vm) -> Result<Option<SourcePosition>> {
        while let Some(char) = self.source.next(vm)? {
            if char == b';'.into() || char == b'#'.into() && self.accept(vm, b'!')? {
                self.skip_through(vm, b'\n')?;
            } else if !is_blank(char) {
                let position = self.source.position();
                return self.source.unread(vm, char).map(|()| position);
            }
        }
        Ok(None)
    }

    /// Where the last character is, if it is code in a source file.
    fn position_in_code(&mut self) -> Option<SourcePosition> {
        if self.is_data { None } else { self.source.position() }
    }

    /// The number of characters read so far.
    pub fn offset(&mut self) -> usize {
        self.source.offset()
    }

    fn object(&mut self, vm: &mut Vm) -> Result<Value> {
        let token = self.token(vm)?;
        expect_object(vm, token)
    }

    fn required_char(&mut self, vm: &mut Vm) -> Result<u32> {
        self.source.next(vm)?.ok_or_else(|| end_of_file(vm))
    }

    fn peek(&mut self, vm: &mut Vm) -> Result<Option<u32>> {
        let Some(char) = self.source.next(vm)? else { return Ok(None) };
        self.source.unread(vm, char).map(|()| Some(char))
    }

    /// Consumes the next character if it is `expected`.
    fn accept(&mut self, vm: &mut Vm, expected: u8) -> Result<bool> {
        match self.source.next(vm)? {
            Some(char) if char != expected.into() => self.source.unread(vm, char).map(|()| false),
            char => Ok(char.is_some()),
        }
    }

    fn skip_through(&mut self, vm: &mut Vm, last: u8) -> Result<()> {
        loop {
            self.source.skip_to(last);
            if self.source.next(vm)?.is_none_or(|char| char == last.into()) {
                return Ok(());
            }
        }
    }

    fn token(&mut self, vm: &mut Vm) -> Result<Token> {
        if vm.native_stack_is_full() {
            return Err(vm.error("Nesting is too deep to read"));
        }
        loop {
            let Some(char) = self.source.next(vm)? else { return Ok(Token::End) };
            let object = match u8::try_from(char).unwrap_or(u8::MAX) {
                _ if is_blank(char) => {
                    self.source.ascii_run(vm, |byte| byte == b' ' || byte == b'\t');
                    continue;
                }
                b';' => {
                    self.skip_through(vm, b'\n')?;
                    continue;
                }
                close @ (b')' | b']') => return Ok(Token::Close(close)),
                b'(' => self.list(vm)?,
                b'[' => self.vector(vm)?,
                b'"' => self.string(vm)?.into(),
                b'?' => Value::fixnum(self.character(vm)?.into()),
                b'\'' => self.prefixed(vm, sym::QUOTE)?,
                b'`' => self.prefixed(vm, sym::BACKQUOTE)?,
                b',' if self.accept(vm, b'@')? => self.prefixed(vm, sym::COMMA_AT)?,
                b',' => self.prefixed(vm, sym::COMMA)?,
                b'#' => match self.sharp(vm)? {
                    Some(object) => object,
                    None => continue,
                },
                b'.' if self
                    .peek(vm)?
                    .is_none_or(|next| is_blank(next) || is_one_of(next, b"\"';([#?`,")) =>
                {
                    return Ok(Token::Dot);
                }
                _ => self.atom(vm, char)?,
            };
            return Ok(Token::Object(object));
        }
    }

    fn prefixed(&mut self, vm: &mut Vm, head: Symbol) -> Result<Value> {
        // Only a backquote can fail, but any of these can be all that a line does.
        let position =
            (head == sym::BACKQUOTE || vm.is_covering()).then(|| self.position_in_code()).flatten();
        let is_data = matches!(head, sym::QUOTE | sym::BACKQUOTE) || head == sym::FUNCTION && self.is_data;
        let outer = std::mem::replace(&mut self.is_data, is_data);
        let object = self.object(vm);
        self.is_data = outer;
        let form = vm.list(&[head.into(), object?]);
        position.into_iter().for_each(|position| vm.note_source_position(form, position));
        Ok(form)
    }

    fn list(&mut self, vm: &mut Vm) -> Result<Value> {
        let position = self.position_in_code();
        let (mut items, notes_atoms) = (ListBuilder::default(), position.is_some() && vm.is_covering());
        let list = loop {
            let item_position = if notes_atoms { self.skip_blanks(vm)? } else { None };
            match self.token(vm)? {
                Token::Close(b')') => break items.finish(),
                Token::Dot if items.last().is_some() => {
                    let tail = self.object(vm)?;
                    self.skip_blanks(vm)?;
                    if self.source.next(vm)? != Some(b')'.into()) {
                        return Err(invalid(vm, "expected )"));
                    }
                    break items.finish_with(vm, tail);
                }
                token => {
                    let item = expect_object(vm, token)?;
                    items.push(vm, item);
                    if let Some((position, tail)) =
                        item_position.zip(items.last()).filter(|_| !item.is_cons())
                    {
                        vm.note_position_of_atom(tail, position);
                    }
                }
            }
        };
        if let Some(position) = position {
            vm.note_source_position(list, position);
        }
        Ok(list)
    }

    #[inline(never)]
    fn vector(&mut self, vm: &mut Vm) -> Result<Value> {
        self.items(vm, b']').map(|items| vm.vector(&items).into())
    }

    fn items(&mut self, vm: &mut Vm, close: u8) -> Result<ValueVec> {
        let mut items = ValueVec::default();
        loop {
            match self.token(vm)? {
                Token::Close(found) if found == close => return Ok(items),
                token => {
                    let item = expect_object(vm, token)?;
                    items.push(vm, item);
                }
            }
        }
    }

    /// Reads a name into `scratch`, from `first` on, and says whether it has an escape.
    fn name(&mut self, vm: &mut Vm, first: Option<u32>) -> Result<bool> {
        self.scratch.clear();
        let (mut next, mut escaped) = (first, false);
        while let Some(mut char) = next {
            if is_delimiter(char) {
                self.source.unread(vm, char)?;
                break;
            }
            if char == b'\\'.into() {
                (char, escaped) = (self.required_char(vm)?, true);
            }
            encoding::push_char(&mut self.scratch, char);
            self.scratch
                .extend(self.source.ascii_run(vm, |byte| byte != b'\\' && !is_delimiter(byte.into())));
            next = self.source.next(vm)?;
        }
        Ok(escaped)
    }

    #[inline(never)]
    fn atom(&mut self, vm: &mut Vm, first: u32) -> Result<Value> {
        let start = self.symbol_start();
        if !self.name(vm, Some(first))?
            && is_one_of(first, b"0123456789+-.")
            && let Some(number) = number::parse(&self.scratch, 10)
        {
            return Ok(vm.number(number));
        }
        self.expand_shorthand(vm);
        let symbol = self.intern(vm)?;
        Ok(with_position(vm, symbol, start))
    }

    /// Where the character just read is, if symbols are to have positions.
    fn symbol_start(&mut self) -> Option<usize> {
        self.with_positions.then(|| self.origin + self.source.offset().saturating_sub(1))
    }

    fn expand_shorthand(&mut self, vm: &Leaf) {
        let shorthands = sym!(vm, "read-symbol-shorthands").value_or_nil(vm);
        if shorthands.is_nil() || self.scratch.iter().all(|byte| b"^*+-/<=>_|".contains(byte)) {
            return;
        }
        let mut prefixes = shorthands
            .items()
            .filter_map(|pair| pair.car_safe().as_string().zip(pair.cdr_safe().as_string()));
        let well_formed = |prefix: LispString| prefix.is_multibyte() || prefix.is_ascii();
        if let Some((short, long)) = prefixes.find(|(short, _)| self.scratch.starts_with(short.bytes(vm)))
            && well_formed(short)
            && well_formed(long)
        {
            self.scratch.splice(..short.size(), long.bytes(vm).iter().copied());
        }
    }

    fn scratch_string(&self, vm: &Leaf) -> LispString {
        let name = vm.string_of_bytes(&self.scratch, true);
        if self.source.is_multibyte() {
            return name;
        }
        vm.string_of_bytes(&name.chars(vm).map(|char| char as u8).collect::<Vec<_>>(), false)
    }

    fn intern(&self, vm: &mut Leaf) -> Result<Symbol> {
        let obarray = vm.obarray_argument(None)?;
        if !self.source.is_multibyte() && !self.scratch.is_ascii() {
            return Ok(obarray.intern(vm, self.scratch_string(vm)));
        }
        Ok(obarray.intern_as(vm, &self.scratch, self.source.is_multibyte()))
    }
}

fn with_position(vm: &Leaf, symbol: Symbol, start: Option<usize>) -> Value {
    match start.filter(|_| NIL != symbol) {
        Some(start) => {
            vm.object(ObjectKind::SYMBOL_WITH_POS, &[symbol.into(), Value::fixnum(start as i64)]).into()
        }
        None => symbol.into(),
    }
}

#[inline]
fn expect_object(vm: &Leaf, token: Token) -> Result<Value> {
    match token {
        Token::Object(object) => Ok(object),
        Token::Close(close) => Err(invalid(vm, if close == b')' { ")" } else { "]" })),
        Token::Dot => Err(invalid(vm, ".")),
        Token::End => Err(end_of_file(vm)),
    }
}

#[cold]
fn invalid(vm: &Leaf, what: &str) -> Signal {
    let what = vm.string(what);
    vm.signal_named("invalid-read-syntax", &[what.into()])
}

#[cold]
fn end_of_file(vm: &Leaf) -> Signal {
    let file = sym!(vm, "load-true-file-name").value_or_nil(vm);
    vm.signal_named("end-of-file", file.is_string().then_some(file).as_slice())
}

/// One object, and the number of characters that it took.
fn read_one(vm: &mut Vm, source: impl Source, with_positions: bool) -> Result<(Value, usize)> {
    let mut reader = Reader { with_positions, ..Reader::new(source) };
    Ok((reader.object(vm)?, reader.source.offset()))
}

fn read_stream(vm: &mut Vm, stream: Option<Value>, with_positions: bool) -> Result<Value> {
    let mut stream = stream.unwrap_or_else(|| sym!(vm, "standard-input").value_or_nil(vm));
    if vm.eq(stream, T) {
        stream = crate::streams::prompt_for_line(vm, "Lisp expression: ")?.into();
    }
    let marker = Marker::of(stream);
    if let Some(buffer) = Buffer::of(stream).or(marker.and_then(Marker::buffer)) {
        let start = marker.map_or(buffer.point(), Marker::position).clamp(buffer.start(), buffer.end());
        let text = Excerpt::of_buffer(buffer, start..buffer.end());
        let mut reader =
            Reader { with_positions, origin: if marker.is_some() { 0 } else { start }, ..Reader::new(text) };
        let syntax_error = sym!(vm, "invalid-read-syntax");
        let object = vm.handling(syntax_error, |vm| reader.object(vm));
        match marker {
            Some(marker) => marker.set(vm, buffer, start + reader.offset()),
            None => buffer.goto(vm, start + reader.offset()),
        }
        return object?.map_err(|error| {
            let end = (start + reader.offset()).clamp(buffer.start(), buffer.end());
            let passed = buffer.bytes(vm, buffer.start()..end);
            let last_line = &passed[memchr::memrchr(b'\n', passed).map_or(0, |at| at + 1)..];
            let (line, column) = (1 + encoding::count_newlines(passed), encoding::count_chars(last_line));
            signal!(vm, "invalid-read-syntax", error.nth(1), line, column)
        });
    }
    let read = match stream.as_string() {
        Some(text) => read_one(vm, Excerpt::of_string(text, 0..text.len()), with_positions),
        None => read_one(vm, source::Function { function: stream, offset: 0 }, with_positions),
    };
    read.map(|(object, _)| object)
}

#[primitive("read")]
pub fn read(vm: &mut Vm, stream: Option<Value>) -> Result<Value> {
    read_stream(vm, stream, false)
}

#[primitive("read-positioning-symbols")]
fn read_positioning_symbols(vm: &mut Vm, stream: Option<Value>) -> Result<Value> {
    read_stream(vm, stream, true)
}

#[primitive("read-from-string")]
fn read_from_string(
    vm: &mut Vm,
    text: LispString,
    start: Option<Value>,
    end: Option<Value>,
) -> Result<Value> {
    let range = lisp_data::subrange(vm, text.into(), text.len(), start, end)?;
    let (object, used) = read_one(vm, Excerpt::of_string(text, range.clone()), false)?;
    Ok(vm.cons(object, Value::natural(range.start + used)))
}

pub(crate) fn define_variables(vm: &mut Leaf) {
    vm.define_variable("standard-input", T);
    vm.define_variable("read-circle", T);
    vm.define_variable("read-symbol-shorthands", NIL);
}
