//! Matching regexps and plain text against strings and buffers, through a cache of compiled patterns.

use crate::cursor::{self, Syntaxes};
use crate::match_data::{self, MatchData};
use hashbrown::HashTable as Map;
use lisp_buffer::tables::{Case, category_table, set_has};
use lisp_regexp::{Matcher, Regexp, Subject, Tables, UNSET};
use lisp_text::encoding;
use lisp_vm::*;
use std::ops::Range;
use std::rc::Rc;

const CACHE_SIZE: usize = 4096;

/// Lisp's tables, as the engine sees them while it matches one text.
pub(crate) struct LispTables<'a> {
    vm: std::cell::RefCell<&'a mut Vm>,
    case: Case,
    syntaxes: Syntaxes,
    /// The subject, if its properties count: its bytes, whether each is a character, and its runs.
    text: Option<(&'a [u8], bool, Option<Runs>)>,
    /// An offset in the subject, and the index of its character among the runs.
    last: (usize, usize),
    /// Offsets that have the property which `syntaxes` knows.
    known: Range<usize>,
    /// The highest offset whose syntax was asked for.
    furthest: usize,
}

impl<'a> LispTables<'a> {
    #[inline]
    pub fn new(vm: &'a mut Vm) -> LispTables<'a> {
        LispTables {
            case: Case::current(vm),
            syntaxes: Syntaxes::new(vm),
            text: None,
            last: (0, 0),
            known: 0..0,
            furthest: 0,
            vm: vm.into(),
        }
    }

    #[inline(never)]
    fn learn(&mut self, (bytes, is_narrow, runs): (&[u8], bool, Option<Runs>), offset: usize) {
        let ((known, index), count) =
            (self.last, |bytes: &[u8]| if is_narrow { bytes.len() } else { encoding::count_chars(bytes) });
        let index = if offset >= known {
            index + count(&bytes[known..offset])
        } else {
            index - count(&bytes[offset..known])
        };
        if !self.syntaxes.knows(index) {
            self.syntaxes.learn(self.vm.get_mut(), runs, index, usize::MAX);
        }
        // A character has one byte at least.
        let chars = self.syntaxes.known.clone();
        self.known = offset.saturating_sub(index - chars.start)..offset.saturating_add(chars.end - index);
        self.last = (offset, index);
    }
}

impl Tables for LispTables<'_> {
    fn canonical(&self, char: u32) -> u32 {
        self.case.canonical(char)
    }
    fn next_case(&self, char: u32) -> u32 {
        self.case.next_equivalent(char)
    }
    fn is_upper(&self, char: u32) -> bool {
        self.case.is_upper(char)
    }
    fn is_lower(&self, char: u32) -> bool {
        self.case.is_lower(char)
    }

    #[inline]
    fn syntax(&mut self, char: u32, offset: Option<usize>) -> u8 {
        let (Some(text), Some(offset)) = (self.text, offset) else {
            return self.syntaxes.plain(char).class();
        };
        self.furthest = self.furthest.max(offset);
        if text.2.is_some() && !self.known.contains(&offset) {
            self.learn(text, offset);
        }
        self.syntaxes.of(char).class()
    }

    fn has_category(&self, char: u32, category: u8) -> bool {
        category_table(&mut self.vm.borrow_mut()).is_ok_and(|table| set_has(table.get(char), category.into()))
    }

    fn separates_words(&self, before: u32, after: u32) -> bool {
        cursor::separates_words(&mut self.vm.borrow_mut(), before, after)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Literal,
    Regexp,
    Posix,
}

/// All but its text that a compiled pattern depends on. The tables are told apart by their addresses.
#[derive(Clone, Copy, PartialEq)]
struct Variant {
    is_literal: bool,
    folds: bool,
    pattern_is_multibyte: bool,
    multibyte: bool,
    case_table: u64,
}

#[derive(Default)]
struct Engine {
    cache: Map<(Box<[u8]>, Variant, Rc<Regexp>)>,
    matcher: Option<Box<Matcher>>,
}

/// Puts `search-spaces-regexp` for each run of spaces that is outside brackets.
fn expand_spaces(pattern: Vec<u32>, spaces: LispString) -> Vec<u32> {
    let (mut expanded, mut index, mut in_brackets) = (Vec::new(), 0, false);
    while let Some(&char) = pattern.get(index) {
        let run = pattern[index..].iter().take_while(|&&other| other == 0x20).count();
        if run > 0 && !in_brackets && !matches!(pattern.get(index + run), Some(0x2A | 0x2B | 0x3F)) {
            expanded.extend(
                "\\(?:"
                    .chars()
                    .map(u32::from)
                    .chain(spaces.multibyte_chars())
                    .chain("\\)".chars().map(u32::from)),
            );
            index += run;
            continue;
        }
        let len = if char == 0x5C && !in_brackets { 2 } else { 1 };
        in_brackets = char == 0x5B || in_brackets && char != 0x5D;
        expanded.extend(pattern.iter().skip(index).take(len));
        index += len;
    }
    expanded
}

fn compile(
    vm: &mut Vm,
    pattern: LispString,
    dialect: Dialect,
    multibyte: bool,
    folds: bool,
) -> Result<Rc<Regexp>> {
    let case_table = Case::current(vm).0.map_or(0, |table| table.extra(1).bits());
    let variant = Variant {
        is_literal: dialect == Dialect::Literal,
        folds,
        pattern_is_multibyte: pattern.is_multibyte(),
        multibyte,
        case_table,
    };
    let (hash, spaces) = (
        lisp_text::hash_bytes(pattern.bytes()),
        var!(vm, "search-spaces-regexp").as_string().filter(|_| !variant.is_literal),
    );
    if spaces.is_none()
        && let Some(entry) = vm
            .extension::<Engine>()
            .cache
            .find(hash, |entry| entry.1 == variant && *entry.0 == *pattern.bytes())
    {
        return Ok(entry.2.clone());
    }
    let chars: Vec<u32> = pattern.multibyte_chars().collect();
    let (chars, tables) = (
        if let Some(spaces) = spaces { expand_spaces(chars, spaces) } else { chars },
        &mut LispTables::new(vm),
    );
    let compiled = if variant.is_literal {
        Regexp::literal(&chars, folds, multibyte, tables)
    } else {
        Regexp::new(&chars, folds, multibyte, tables)
    };
    let (regexp, cache) = (
        Rc::new(compiled.map_err(|message| signal!(vm, "invalid-regexp", message))?),
        &mut vm.extension::<Engine>().cache,
    );
    if cache.len() >= CACHE_SIZE {
        cache.clear();
    }
    if spaces.is_none() {
        cache.insert_unique(hash, (pattern.bytes().into(), variant, regexp.clone()), |entry| {
            lisp_text::hash_bytes(&entry.0)
        });
    }
    Ok(regexp)
}

/// Lends the engine's working memory to `body`.
#[inline]
fn with_matcher<T>(vm: &mut Vm, body: impl FnOnce(&mut Vm, &mut Matcher) -> Result<T>) -> Result<T> {
    let mut matcher = vm.extension::<Engine>().matcher.take().unwrap_or_default();
    let result = body(vm, &mut matcher);
    vm.extension::<Engine>().matcher = Some(matcher);
    result
}

fn record(vm: &mut Vm, offsets: &[usize], subject: Value, mut position: impl FnMut(&mut Vm, usize) -> usize) {
    if var!(vm, "inhibit-changing-match-data").is_nil() {
        let mut groups = std::mem::take(&mut vm.extension::<MatchData>().0);
        groups.clear();
        groups.extend(offsets.chunks(2).map(|ends| {
            (ends[0] != UNSET).then(|| (position(vm, ends[0]) as i64, position(vm, ends[1]) as i64))
        }));
        vm.extension::<MatchData>().0 = groups;
        match_data::set_subject(vm, subject);
    }
}

const OVERFLOW: &str = "Stack overflow in regexp matcher";

fn search_string(
    vm: &mut Vm,
    regexp: &Regexp,
    string: LispString,
    start: usize,
    posix: bool,
    records: bool,
) -> Result<Option<usize>> {
    let (bytes, from, is_narrow) =
        (string.bytes(), string.byte_offset(vm, start), string.len() == string.bytes().len());
    with_matcher(vm, |vm, matcher| {
        let mut tables = LispTables::new(vm);
        tables.text = string
            .runs()
            .filter(|_| tables.syntaxes.uses_properties)
            .map(|runs| (bytes, is_narrow, Some(runs)));
        let subject = Subject { bytes, stop: bytes.len(), point: UNSET, posix };
        if !matcher
            .search(regexp, &subject, from, bytes.len(), &mut tables)
            .map_err(|_| vm.error(OVERFLOW))?
        {
            return Ok(None);
        }
        let index = |offset: usize| {
            if is_narrow { offset } else { start + encoding::count_chars(&bytes[from..offset]) }
        };
        if records {
            record(vm, &matcher.registers[..2 * regexp.groups], T, |_, offset| index(offset));
        }
        Ok(Some(index(matcher.registers[0])))
    })
}

/// Where `pattern` first matches in `string`. The match data stay as they are.
pub fn matches(vm: &mut Vm, pattern: LispString, string: LispString, folds: bool) -> Result<Option<usize>> {
    compile(vm, pattern, Dialect::Regexp, string.is_multibyte(), folds)
        .and_then(|regexp| search_string(vm, &regexp, string, 0, false, false))
}

fn match_string(
    vm: &mut Vm,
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
    let regexp = compile(vm, pattern, dialect, string.is_multibyte(), folds)?;
    search_string(vm, &regexp, string, index, dialect == Dialect::Posix, records)
}

#[primitive("string-match", reads)]
fn string_match(
    vm: &mut Vm,
    pattern: LispString,
    string: LispString,
    start: Option<Fixnum>,
    keep_data: bool,
) -> Result<Option<usize>> {
    match_string(vm, pattern, string, start, Dialect::Regexp, !keep_data)
}

#[primitive("posix-string-match")]
fn posix_string_match(
    vm: &mut Vm,
    pattern: LispString,
    string: LispString,
    start: Option<Fixnum>,
    keep_data: bool,
) -> Result<Option<usize>> {
    match_string(vm, pattern, string, start, Dialect::Posix, !keep_data)
}

/// Finds a match in the current buffer that starts between `from` and `to` and ends by `stop`. Returns its ends.
fn search_buffer(
    vm: &mut Vm,
    pattern: LispString,
    dialect: Dialect,
    [from, to, stop]: [usize; 3],
    records: bool,
) -> Result<Option<[usize; 2]>> {
    let (buffer, folds) = (vm.buffer(), var!(vm, "case-fold-search").is_non_nil());
    let regexp = compile(vm, pattern, dialect, buffer.is_multibyte(), folds)?;
    with_matcher(vm, |vm, matcher| {
        let mut propertized = None;
        loop {
            // The engine sees one character more on each side, for the anchors to look at.
            let window =
                buffer.offsets_of(vm, &(buffer.start().max(from.min(to) - 1)..buffer.end().min(stop + 1)));
            let [first, last, stop] = [from, to, stop].map(|at| buffer.offset_of(vm, at) - window.start);
            let (text, done) =
                (buffer.text(), regexp.uses_syntax.then(|| cursor::unpropertized(vm)).flatten());
            let (bytes, mut tables) = (text.contiguous(vm, window.clone()), LispTables::new(vm));
            if regexp.uses_syntax && tables.syntaxes.uses_properties {
                (tables.text, tables.last) =
                    (Some((bytes, text.chars() == text.size(), text.runs())), (first, from - 1));
            }
            let subject = Subject {
                bytes,
                stop,
                point: buffer.point_offset().wrapping_sub(window.start),
                posix: dialect == Dialect::Posix,
            };
            let (found, furthest) = (
                matcher.search(&regexp, &subject, first, last, &mut tables),
                tables.text.map(|_| tables.furthest),
            );
            let furthest = furthest
                .filter(|_| done.is_some())
                .map(|offset| buffer.position_of(vm, window.start + offset));
            // If the match looked at text whose syntax properties were not applied yet, it is done again.
            if let Some((done, furthest)) =
                done.zip(furthest).filter(|&(done, furthest)| done <= furthest && propertized != Some(done))
            {
                propertized = Some(done);
                cursor::propertize(vm, furthest)?;
                continue;
            } else if !found.map_err(|_| vm.error(OVERFLOW))? {
                return Ok(None);
            }
            let position = |vm: &mut Vm, offset: usize| buffer.position_of(vm, window.start + offset);
            if records {
                record(vm, &matcher.registers[..2 * regexp.groups], buffer.into(), position);
            }
            return Ok(Some([0, 1].map(|end| position(vm, matcher.registers[end]))));
        }
    })
}

fn look(vm: &mut Vm, pattern: LispString, dialect: Dialect, records: bool) -> Result<bool> {
    Ok(search_buffer(
        vm,
        pattern,
        dialect,
        [vm.buffer().point(), vm.buffer().point(), vm.buffer().end()],
        records,
    )?
    .is_some())
}

#[primitive("looking-at", reads)]
fn looking_at(vm: &mut Vm, pattern: LispString, keep_data: bool) -> Result<bool> {
    look(vm, pattern, Dialect::Regexp, !keep_data)
}

#[primitive("posix-looking-at")]
fn posix_looking_at(vm: &mut Vm, pattern: LispString, keep_data: bool) -> Result<bool> {
    look(vm, pattern, Dialect::Posix, !keep_data)
}

fn search(
    vm: &mut Vm,
    pattern: LispString,
    dialect: Dialect,
    bound: Option<Position>,
    no_error: Value,
    count: i64,
) -> Result<Option<usize>> {
    let (buffer, mut at) = (vm.buffer(), vm.buffer().point());
    if bound.is_some_and(|bound| if count > 0 { bound.0 < at as i64 } else { bound.0 > at as i64 }) {
        bail!(vm, "Invalid search bound (wrong side of point)");
    }
    let limit = bound.map_or(if count > 0 { buffer.end() } else { buffer.start() }, |bound| {
        bound.clamp(buffer.start(), buffer.end())
    });
    if count == 0 {
        record(vm, &[at, at], buffer.into(), |_, at| at);
    }
    for _ in 0..count.abs() {
        match search_buffer(vm, pattern, dialect, [at, limit, at.max(limit)], true)? {
            Some(ends) => at = ends[usize::from(count > 0)],
            None if no_error.is_nil() => return Err(signal!(vm, "search-failed", pattern)),
            None => {
                buffer.goto(vm, if no_error == T { buffer.point() } else { limit });
                return Ok(None);
            }
        }
    }
    buffer.goto(vm, at);
    Ok(Some(at))
}

macro_rules! searches {
    ($($name:literal $function:ident $dialect:ident $direction:literal;)*) => {$(
        #[primitive($name, reads)]
        fn $function(vm: &mut Vm, pattern: LispString, bound: Option<Position>, no_error: OrNil, count: Option<Fixnum>) -> Result<Option<usize>> {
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
fn regexp_quote(vm: &mut Vm, text: LispString) -> LispString {
    let quoted: Vec<u8> = text
        .bytes()
        .iter()
        .flat_map(|&byte| b"[*.\\?+^$".contains(&byte).then_some(b'\\').into_iter().chain([byte]))
        .collect();
    if quoted.len() == text.bytes().len() { text } else { vm.string_of_bytes(&quoted, text.is_multibyte()) }
}
