//! Matching regexps and plain text against strings and buffers.

use crate::cursor::{self, Syntaxes};
use crate::lisp_tables::{LispTables, Propertied};
use crate::match_data;
use crate::pattern_cache::{Compiled, compile};
use lisp_regexp::{Matcher, Regexp, Subject, UNSET};
use lisp_text::encoding::count_chars;
use lisp_vm::*;

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Literal,
    Regexp,
    Posix,
}

/// The regexp engine's working memory, for a search with `regexp`.
#[inline(always)]
fn matcher_for<'a>(vm: &'a Leaf, regexp: &Regexp) -> std::cell::RefMut<'a, Matcher> {
    if let Some((procedures, threshold)) = vm.procedures() {
        regexp.compile_if_hot(procedures, threshold);
    }
    matcher(vm)
}

#[inline(always)]
fn matcher(vm: &Leaf) -> std::cell::RefMut<'_, Matcher> {
    vm.shared_extension::<std::cell::RefCell<Matcher>>().borrow_mut()
}

/// Where a match starts and ends among the characters of its subject.
struct Extent {
    start: usize,
    end: usize,
}

impl Extent {
    #[inline(always)]
    fn of(start: usize, bytes: &[u8], offsets: &[usize], is_narrow: bool) -> Extent {
        let matched = &bytes[offsets[0]..offsets[1]];
        Extent { start, end: start + if is_narrow { matched.len() } else { count_chars(matched) } }
    }

    /// Sets the match data from the offsets of each group in `bytes`.
    #[inline(always)]
    fn record(&self, vm: &Leaf, bytes: &[u8], offsets: &[usize], subject: Value) {
        if var!(vm, "inhibit-changing-match-data").is_non_nil() {
            return;
        }
        let (first, is_narrow) = (offsets[0], self.end - self.start == offsets[1] - offsets[0]);
        let position = |offset: usize| {
            (self.start + if is_narrow { offset - first } else { count_chars(&bytes[first..offset]) }) as i64
        };
        let mut groups = match_data::groups(vm);
        groups.clear();
        let ends = offsets.as_chunks().0.iter();
        groups.extend(ends.map(|&[start, end]| (start != UNSET).then(|| (position(start), position(end)))));
        match_data::SUBJECT.set(vm, subject);
    }
}

const OVERFLOW: &str = "Stack overflow in regexp matcher";

fn search_string(
    vm: &Leaf,
    regexp: &Regexp,
    string: LispString,
    start: usize,
    posix: bool,
    records: bool,
) -> Result<Option<usize>> {
    let (bytes, from, is_narrow) =
        (string.bytes(vm), string.byte_offset(vm, start), string.len() == string.size());
    let runs = string.runs().filter(|_| Syntaxes::use_properties(vm));
    let text = runs.map(|_| Propertied { bytes, is_narrow, runs, place: (from, start) });
    let mut matcher = matcher_for(vm, regexp);
    let subject = Subject { bytes, stop: bytes.len(), point: UNSET, posix, is_watched: false };
    let found = matcher.search(regexp, &subject, from, bytes.len(), &mut LispTables::new(vm, text));
    if !found.map_err(|_| vm.error(OVERFLOW))? {
        return Ok(None);
    }
    let offsets = &matcher.registers[..2 * regexp.groups];
    let index = if is_narrow { offsets[0] } else { start + count_chars(&bytes[from..offsets[0]]) };
    if records {
        Extent::of(index, bytes, offsets, is_narrow).record(vm, bytes, offsets, T);
    }
    Ok(Some(index))
}

/// Where `pattern` first matches in `string`. The match data stay as they are.
pub fn matches(vm: &mut Leaf, pattern: LispString, string: LispString, folds: bool) -> Result<Option<usize>> {
    compile(vm, pattern, false, string.is_multibyte(), folds)
        .and_then(|compiled| search_string(vm, &compiled.regexp, string, 0, false, false))
}

/// A pattern as it is now, for ruling out many texts of plain ASCII. Case matters.
pub struct AsciiTest(std::rc::Rc<Compiled>);

impl AsciiTest {
    pub fn new(vm: &mut Leaf, pattern: LispString) -> Result<AsciiTest> {
        compile(vm, pattern, false, false, false).map(AsciiTest)
    }

    pub fn screen(&self) -> lisp_regexp::Screen<'_> {
        self.0.regexp.screen()
    }
}

/// How many of the first characters of `string` match `pattern`, if it matches there.
pub fn matched_prefix(vm: &mut Leaf, pattern: LispString, string: LispString) -> Result<Option<usize>> {
    let start = matches(vm, pattern, string, false)?;
    Ok((start == Some(0)).then(|| count_chars(&string.bytes(vm)[..matcher(vm).registers[1]])))
}

fn match_string(
    vm: &mut Leaf,
    pattern: LispString,
    string: LispString,
    start: Option<Fixnum>,
    dialect: Dialect,
    records: bool,
) -> Result<Option<usize>> {
    let start = start.map_or(0, |start| start.0);
    let index = Position(if start < 0 { start + string.len() as i64 } else { start }).within(0, string.len());
    let (index, folds) = (
        index.ok_or_else(|| signal!(vm, "args-out-of-range", string, start))?,
        var!(vm, "case-fold-search").is_non_nil(),
    );
    let compiled = compile(vm, pattern, false, string.is_multibyte(), folds)?;
    search_string(vm, &compiled.regexp, string, index, dialect == Dialect::Posix, records)
}

#[primitive("string-match", writes(EDITOR))]
fn string_match(
    vm: &mut Leaf,
    pattern: LispString,
    string: LispString,
    start: Option<Fixnum>,
    keep_data: bool,
) -> Result<Option<usize>> {
    match_string(vm, pattern, string, start, Dialect::Regexp, !keep_data)
}

#[primitive("posix-string-match")]
fn posix_string_match(
    vm: &mut Leaf,
    pattern: LispString,
    string: LispString,
    start: Option<Fixnum>,
    keep_data: bool,
) -> Result<Option<usize>> {
    match_string(vm, pattern, string, start, Dialect::Posix, !keep_data)
}

/// Finds a match in the current buffer that starts between `from` and `to` and ends by `stop`. Returns the
/// position and the offset of its end, or for a backward search of its start.
fn search_buffer(
    vm: &mut Attempt,
    pattern: LispString,
    dialect: Dialect,
    [from, to, stop]: [usize; 3],
    records: bool,
) -> Result<Option<(usize, usize)>> {
    /// Further from `from` than this, the buffer's index finds a position sooner than counting does.
    const NEAR: usize = 2048;
    let (buffer, folds) = (vm.buffer(), var!(vm, "case-fold-search").is_non_nil());
    let compiled = compile(vm, pattern, dialect == Dialect::Literal, buffer.is_multibyte(), folds)?;
    let (regexp, mut propertized) = (&compiled.regexp, None);
    loop {
        let offset = |at| if at == buffer.end() { buffer.end_offset() } else { buffer.offset_of(vm, at) };
        let (text, first, last) = (buffer.text(), offset(from), offset(to));
        let (low, high) = (first.min(last), if stop == to { last } else { offset(stop) });
        // The engine sees one character more on each side, for the anchors to look at.
        let origin = low - if low > buffer.start_offset() { text.view(vm).char_before(low).1 } else { 0 };
        let end = high + if high < buffer.end_offset() { text.view(vm).char(high).1 } else { 0 };
        text.gather(vm, origin..end);
        let mut matcher = matcher_for(vm, regexp);
        let (bytes, is_narrow) = (text.view(vm).gathered(origin..end), text.chars() == text.size());
        let (first, last) = (first - origin, last - origin);
        let propertied = (regexp.uses_syntax && Syntaxes::use_properties(vm)).then(|| Propertied {
            bytes,
            is_narrow,
            runs: text.runs(),
            place: (first, from - 1),
        });
        let subject = Subject {
            bytes,
            stop: high - origin,
            point: buffer.point_offset().wrapping_sub(origin),
            posix: dialect == Dialect::Posix,
            is_watched: propertied.is_some() && cursor::unpropertized(vm).is_some_and(|done| done <= stop),
        };
        let mut tables = LispTables::new(vm, propertied);
        let (found, furthest) = (matcher.search(regexp, &subject, first, last, &mut tables), tables.furthest);
        let position = |offset: usize| match offset.checked_sub(first) {
            Some(..NEAR) if !is_narrow => from + count_chars(&bytes[first..offset]),
            _ => buffer.position_of(vm, origin + offset),
        };
        // If the match looked at text whose syntax properties were not applied yet, it is done again.
        if let Some(done) = propertied.and_then(|_| cursor::unpropertized(vm))
            && let furthest = position(furthest)
            && done <= furthest
            && propertized.replace(done) != Some(done)
        {
            drop(matcher);
            cursor::propertize(vm, furthest)?;
            continue;
        } else if !found.map_err(|_| vm.error(OVERFLOW))? {
            return Ok(None);
        }
        let offsets = &matcher.registers[..2 * regexp.groups];
        let extent = Extent::of(position(offsets[0]), bytes, offsets, is_narrow);
        if records {
            extent.record(vm, bytes, offsets, buffer.into());
        }
        let (position, offset) =
            if to < from { (extent.start, offsets[0]) } else { (extent.end, offsets[1]) };
        return Ok(Some((position, origin + offset)));
    }
}

fn look(vm: &mut Attempt, pattern: LispString, dialect: Dialect, records: bool) -> Result<bool> {
    Ok(search_buffer(
        vm,
        pattern,
        dialect,
        [vm.buffer().point(), vm.buffer().point(), vm.buffer().end()],
        records,
    )?
    .is_some())
}

#[primitive("looking-at", writes(EDITOR))]
fn looking_at(vm: &mut Attempt, pattern: LispString, keep_data: bool) -> Result<bool> {
    look(vm, pattern, Dialect::Regexp, !keep_data)
}

#[primitive("posix-looking-at")]
fn posix_looking_at(vm: &mut Attempt, pattern: LispString, keep_data: bool) -> Result<bool> {
    look(vm, pattern, Dialect::Posix, !keep_data)
}

fn search(
    vm: &mut Attempt,
    pattern: LispString,
    dialect: Dialect,
    bound: Option<Position>,
    no_error: Value,
    count: i64,
) -> Result<Option<usize>> {
    let (buffer, mut at, mut offset) = (vm.buffer(), vm.buffer().point(), vm.buffer().point_offset());
    if bound.is_some_and(|bound| if count > 0 { bound.0 < at as i64 } else { bound.0 > at as i64 }) {
        bail!(vm, "Invalid search bound (wrong side of point)");
    }
    let limit = bound.map_or(if count > 0 { buffer.end() } else { buffer.start() }, |bound| {
        bound.clamp(buffer.start(), buffer.end())
    });
    if count == 0 {
        Extent { start: at, end: at }.record(vm, &[], &[0, 0], buffer.into());
    }
    for _ in 0..count.abs() {
        match search_buffer(vm, pattern, dialect, [at, limit, at.max(limit)], true)? {
            Some(place) => (at, offset) = place,
            None if no_error.is_nil() => return Err(signal!(vm, "search-failed", pattern)),
            None => {
                buffer.goto(vm, if no_error == T { buffer.point() } else { limit });
                return Ok(None);
            }
        }
    }
    buffer.set_point_at(vm, at, offset);
    Ok(Some(at))
}

macro_rules! searches {
    ($($name:literal $function:ident $dialect:ident $direction:literal;)*) => {$(
        #[primitive($name, writes(EDITOR))]
        fn $function(vm: &mut Attempt, pattern: LispString, bound: Option<Position>, no_error: OrNil, count: Option<Fixnum>) -> Result<Option<usize>> {
            search(vm, pattern, Dialect::$dialect, bound, no_error, count.map_or(1, |count| count.0).wrapping_mul($direction))
        }
    )*};
}

searches! {
    "search-forward" search_forward Literal 1;
    "search-backward" search_backward Literal -1;
    "re-search-forward" re_search_forward Regexp 1;
    "re-search-backward" re_search_backward Regexp -1;
    "posix-search-forward" posix_search_forward Posix 1;
    "posix-search-backward" posix_search_backward Posix -1;
}

#[primitive("regexp-quote", reads)]
fn regexp_quote(vm: &Leaf, text: LispString) -> LispString {
    // Written so, a row of bytes is counted by vector instructions.
    let is_special = |byte: &u8| b"[*.\\?+^$".iter().fold(false, |any, special| any | (special == byte));
    let count_in = |row: &[u8]| row.iter().fold(0u8, |count, byte| count + u8::from(is_special(byte)));
    let count: usize = text.bytes(vm).chunks(128).map(|row| usize::from(count_in(row))).sum();
    if count == 0 {
        return text;
    }
    vm.string_with(text.len() + count, text.size() + count, text.is_multibyte(), |quoted| {
        quoted.fill(b'\\');
        let mut at = 0;
        for byte in text.bytes(vm) {
            at += usize::from(is_special(byte));
            (quoted[at], at) = (*byte, at + 1);
        }
    })
}
