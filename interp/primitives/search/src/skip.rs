//! Skipping over sets of characters, syntax classes and words.

use crate::cursor::{Cursor, separates_words};
use crate::lisp_tables::LispTables;
use lisp_regexp::{Class, class_of_designator};
use lisp_text::encoding::{Chars, byte_to_char};
use lisp_vm::syntax::{Syntax, class};
use lisp_vm::*;
use smallvec::SmallVec;
use std::ops::RangeInclusive;

/// Where a skip ends at the latest. A limit on the wrong side of point means no motion.
#[inline]
fn bound(vm: &Leaf, limit: Option<Position>, forward: bool) -> usize {
    let buffer = vm.buffer();
    let (low, high) = if forward { (buffer.point(), buffer.end()) } else { (buffer.start(), buffer.point()) };
    limit.map_or(if forward { high } else { low }, |limit| limit.clamp(low, high))
}

/// The argument of `skip-chars-forward`.
#[derive(Default)]
struct CharSet {
    negated: bool,
    ascii: [u64; 2],
    /// Those that reach beyond ASCII.
    ranges: Vec<RangeInclusive<u32>>,
    classes: SmallVec<[Class; 4]>,
}

/// For each byte that stands for itself in such an argument, its bit in a set of ASCII.
static PLAIN_BITS: [u128; 256] = {
    let (mut bits, mut byte) = ([0; 256], 0u8);
    while byte.is_ascii() {
        bits[byte as usize] = if matches!(byte, b'[' | b'\\') { 0 } else { 1 << byte };
        byte += 1;
    }
    bits
};

#[inline(always)]
fn widened(char: u32, multibyte: bool) -> u32 {
    if multibyte { char } else { byte_to_char(char as u8) }
}

impl CharSet {
    #[inline(always)]
    fn parse(&mut self, vm: &Leaf, text: LispString) -> Result<()> {
        let (bytes, multibyte, mut plain) = (text.bytes(vm), text.is_multibyte(), 0u128);
        self.negated = bytes.starts_with(b"^");
        let mut rest = &bytes[usize::from(self.negated)..];
        while let [byte, later @ ..] = rest {
            let bit = PLAIN_BITS[usize::from(*byte)];
            if bit != 0 && later.first() != Some(&b'-') {
                (plain, rest) = (plain | bit, later);
            } else {
                let mut chars = Chars { rest, multibyte };
                self.add_member(vm, &mut chars)?;
                rest = chars.rest;
            }
        }
        self.add_ascii(plain);
        Ok(())
    }

    #[inline(always)]
    fn add_ascii(&mut self, bits: u128) {
        self.ascii = [self.ascii[0] | bits as u64, self.ascii[1] | (bits >> 64) as u64];
    }

    /// Adds the class, range or character that comes next.
    fn add_member(&mut self, vm: &Leaf, chars: &mut Chars) -> Result<()> {
        if let Some(rest) = chars.rest.strip_prefix(b"[:")
            && let Some(len) = rest.windows(2).position(|pair| pair == b":]")
        {
            let class = std::str::from_utf8(&rest[..len]).ok().and_then(Class::named);
            self.classes.push(class.ok_or_else(|| vm.error("Invalid ISO C character class"))?);
            chars.rest = &rest[len + 2..];
            return Ok(());
        }
        let member = |chars: &mut Chars| {
            let char =
                chars.next().and_then(|char| if char == b'\\'.into() { chars.next() } else { Some(char) })?;
            Some(widened(char, chars.multibyte))
        };
        let Some(first) = member(chars) else { return Ok(()) };
        let is_range = matches!(chars.rest, [b'-', _, ..]) && chars.next().is_some();
        let last = if is_range { member(chars).unwrap_or(b'\\'.into()) } else { first };
        if first <= last.min(127) {
            self.add_ascii(u128::MAX << first & u128::MAX >> (127 - last.min(127)));
        }
        if last >= 128 {
            self.ranges.push(first..=last);
        }
        Ok(())
    }

    #[inline(always)]
    fn contains(&self, char: u32, tables: &mut LispTables) -> bool {
        let is_listed = match self.ascii.get(char as usize / 64) {
            Some(bits) => bits >> (char % 64) & 1 == 1,
            None => self.ranges.iter().any(|range| range.contains(&char)),
        };
        (is_listed || self.classes.iter().any(|class| class.contains(char, tables))) != self.negated
    }
}

/// A bit for each byte.
struct ByteSet([u64; 4]);

impl ByteSet {
    #[inline(always)]
    fn has(&self, byte: &u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }

    /// How many members `bytes` start with. Eight at a time, the loop is unrolled.
    #[inline(always)]
    fn span(&self, bytes: &[u8]) -> usize {
        let (chunks, rest) = bytes.as_chunks::<8>();
        let end = |bytes: &[u8]| bytes.iter().position(|byte| !self.has(byte));
        let found = chunks.iter().enumerate().find_map(|(index, chunk)| Some(8 * index + end(chunk)?));
        found.unwrap_or_else(|| 8 * chunks.len() + end(rest).unwrap_or(rest.len()))
    }

    #[inline(always)]
    fn span_backward(&self, bytes: &[u8]) -> usize {
        bytes.iter().rev().take_while(|byte| self.has(byte)).count()
    }
}

#[inline(always)]
fn skip_chars(vm: &mut Leaf, members: LispString, limit: Option<Position>, forward: bool) -> Result<i64> {
    let (mut set, buffer, limit) = (CharSet::default(), vm.buffer(), bound(vm, limit, forward));
    set.parse(vm, members)?;
    if !set.classes.is_empty() {
        lisp_buffer::tables::Case::current(vm);
    }
    let (view, start, mut at, mut offset) =
        (buffer.text().view(vm), buffer.point(), buffer.point(), buffer.point_offset());
    let mut tables = LispTables::new(vm, None);
    let ascii = if set.negated { set.ascii.map(|bits| !bits) } else { set.ascii };
    let bytes = ByteSet([ascii[0], ascii[1], 0, 0]);
    while at != limit {
        if set.classes.is_empty() {
            // Where each character is a byte, no byte beyond the limit is reached.
            let [before, after] =
                view.parts(if forward { offset..offset + limit - at } else { offset + limit - at..offset });
            let count = match (forward, before.is_empty(), after.is_empty()) {
                (true, false, _) => bytes.span(before),
                (true, true, _) => bytes.span(after),
                (false, _, false) => bytes.span_backward(after),
                (false, _, true) => bytes.span_backward(before),
            };
            (at, offset) = if forward { (at + count, offset + count) } else { (at - count, offset - count) };
            if at == limit {
                break;
            }
        }
        let (char, len) = if forward { view.char(offset) } else { view.char_before(offset) };
        if !set.contains(widened(char, view.multibyte), &mut tables) {
            break;
        }
        (at, offset) = if forward { (at + 1, offset + len) } else { (at - 1, offset - len) };
    }
    buffer.set_point_at(vm, at, offset);
    Ok(at as i64 - start as i64)
}

#[primitive("skip-chars-forward", writes(EDITOR))]
fn skip_chars_forward(vm: &mut Leaf, set: LispString, limit: Option<Position>) -> Result<i64> {
    skip_chars(vm, set, limit, true)
}

#[primitive("skip-chars-backward", writes(EDITOR))]
fn skip_chars_backward(vm: &mut Leaf, set: LispString, limit: Option<Position>) -> Result<i64> {
    skip_chars(vm, set, limit, false)
}

fn skip_syntax(vm: &mut Attempt, classes: LispString, limit: Option<Position>, forward: bool) -> Result<i64> {
    let listed = classes.chars(vm).filter_map(class_of_designator).fold(0u16, |set, class| set | 1 << class);
    let wanted = if classes.bytes(vm).starts_with(b"^") { !listed } else { listed };
    let (limit, start, mut cursor) = (bound(vm, limit, forward), vm.buffer().point(), Cursor::at_point(vm));
    while cursor.step_if(limit, |_, syntax| wanted >> (syntax.class() % 16) & 1 == 1)?.is_some() {}
    cursor.set_point();
    Ok(cursor.position() as i64 - start as i64)
}

#[primitive("skip-syntax-forward", writes(EDITOR))]
fn skip_syntax_forward(vm: &mut Attempt, classes: LispString, limit: Option<Position>) -> Result<i64> {
    skip_syntax(vm, classes, limit, true)
}

#[primitive("skip-syntax-backward", writes(EDITOR))]
fn skip_syntax_backward(vm: &mut Attempt, classes: LispString, limit: Option<Position>) -> Result<i64> {
    skip_syntax(vm, classes, limit, false)
}

/// The far end of the next word in a direction, if there is one.
fn pass_word(vm: &mut Vm, from: usize, forward: bool) -> Result<Option<usize>> {
    let (escapes, finders) = (
        var!(vm, "words-include-escapes").is_non_nil(),
        CharTable::of(var!(vm, "find-word-boundary-function-table")),
    );
    let is_word = |syntax: Syntax| syntax.class() == class::WORD || escapes && syntax.is_escape();
    let mut cursor = Cursor::new(vm, from);
    let (limit, mut last) = (if forward { cursor.end } else { cursor.start }, 0);
    while cursor.step_if(limit, |_, syntax| !is_word(syntax))?.is_some() {}
    if cursor
        .step_if(limit, |char, _| {
            last = char;
            true
        })?
        .is_none()
    {
        return Ok(None);
    } else if let Some(finder) = finders.and_then(|finders| finders.get(last).non_nil())
        && cursor.vm.check::<Symbol>(finder)?.function(&cursor.vm).is_non_nil()
    {
        let (first, reached) = (cursor.position() - usize::from(forward), cursor.position());
        let found = call!(vm, finder, first, limit)?.as_natural();
        let allowed = if forward { reached..=vm.buffer().end() } else { vm.buffer().start()..=reached };
        return Ok(Some(found.filter(|found| allowed.contains(found)).unwrap_or(reached)));
    }
    loop {
        let (before, previous) = (cursor.at, last);
        if cursor
            .step_if(limit, |char, syntax| {
                last = char;
                is_word(syntax)
            })?
            .is_none()
            || if forward {
                separates_words(&cursor.vm, previous, last)
            } else {
                separates_words(&cursor.vm, last, previous)
            }
        {
            return Ok(Some(before.position));
        }
    }
}

#[primitive("forward-word")]
fn forward_word(vm: &mut Vm, count: Option<Fixnum>) -> Result<bool> {
    let (buffer, count) = (vm.buffer(), count.map_or(1, |count| count.0));
    let (mut reached, mut left) = (Some(buffer.point()), count.abs());
    while left > 0
        && let Some(from) = reached
    {
        (reached, left) =
            (pass_word(vm, from.clamp(vm.buffer().start(), vm.buffer().end()), count > 0)?, left - 1);
    }
    let target = reached.unwrap_or(if count > 0 { buffer.end() } else { buffer.start() });
    let allowed = lisp_buffer::constrain_to_field(
        vm,
        Value::natural(target),
        Position(buffer.point() as i64),
        false,
        false,
        NIL,
    )?;
    buffer.goto(vm, allowed);
    Ok(reached == Some(allowed))
}
