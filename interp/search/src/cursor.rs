//! Walking the current buffer by characters, with the syntax that each has where it stands.

use crate::syntax_table::{Syntax, current_table};
use lisp_buffer::properties::lookup;
use lisp_buffer::tables::{category_table, set_has};
use lisp_vm::*;
use std::ops::Range;

/// Finds the syntax of characters, under `syntax-table` properties if they count.
pub(crate) struct Syntaxes {
    table: CharTable,
    pub uses_properties: bool,
    /// The characters, counted from zero, that are known to have `property`.
    pub known: Range<usize>,
    property: Value,
}

impl Syntaxes {
    #[inline]
    pub fn new(vm: &mut Vm) -> Syntaxes {
        Syntaxes {
            table: current_table(vm),
            uses_properties: var!(vm, "parse-sexp-lookup-properties").is_non_nil(),
            known: 0..0,
            property: NIL,
        }
    }

    #[inline(always)]
    pub fn knows(&self, index: usize) -> bool {
        !self.uses_properties || self.known.contains(&index)
    }

    /// Reads the property at `index`, which holds no further than `limit`.
    pub fn learn(&mut self, vm: &mut Vm, runs: Option<Runs>, index: usize, limit: usize) {
        const RUNS_AHEAD: usize = 16;
        let Some(runs) = runs else { return (self.known, self.property) = (0..limit, NIL) };
        let (key, mut first) = (quote!(vm, "syntax-table"), runs.find(index));
        let (property, mut last) = (lookup(vm, runs.plist(first), key, true), first);
        // A scan that has crossed one run is likely to cross more. Most runs differ only in their faces.
        if !self.known.is_empty() {
            let (category, has_fallbacks) = (
                quote!(vm, "category"),
                var!(vm, "default-text-properties").is_non_nil()
                    || var!(vm, "char-property-alias-alist").assq(key).is_some(),
            );
            let mut is_alike = |run| {
                let plist = runs.plist(run);
                let is_silent =
                    !has_fallbacks && plist.pairs().all(|pair| pair.0 != key && pair.0 != category);
                property == if is_silent { NIL } else { lookup(vm, plist, key, true) }
            };
            if index >= self.known.end {
                let end = runs.count().min(first + RUNS_AHEAD);
                last += (first + 1..end).take_while(|&run| is_alike(run)).count();
            } else {
                first -= (first.saturating_sub(RUNS_AHEAD / 4)..first)
                    .rev()
                    .take_while(|&run| is_alike(run))
                    .count();
            }
        }
        (self.known, self.property) = (runs.start(first)..runs.start(last + 1).min(limit), property);
    }

    #[inline(always)]
    pub fn plain(&self, char: u32) -> Syntax {
        Syntax::of(self.table.get(char))
    }

    /// The syntax of `char` under the property that was learned last.
    #[inline(always)]
    pub fn of(&self, char: u32) -> Syntax {
        if self.property.is_cons() {
            Syntax::of(self.property)
        } else {
            Syntax::of(CharTable::of(self.property).unwrap_or(self.table).get(char))
        }
    }
}

/// The position from which `syntax-table` properties are not applied yet, unless there is none.
pub(crate) fn unpropertized(vm: &mut Vm) -> Option<usize> {
    var!(vm, "syntax-propertize--done")
        .as_fixnum()
        .map(|done| done.max(0) as usize)
        .filter(|&done| done < vm.buffer().end())
}

/// Has Lisp apply the properties beyond `position`. It must leave the text alone.
pub(crate) fn propertize(vm: &mut Vm, position: usize) -> Result<()> {
    let (buffer, function) = (vm.buffer(), sym!(vm, "internal--syntax-propertize"));
    let extent = |buffer: Buffer| (buffer.text().chars_tick(), buffer.start(), buffer.end());
    let before = extent(buffer);
    if function.function(vm).is_non_nil() {
        call!(vm, function, buffer.end().min(position + 1))?;
    }
    if extent(buffer) == before && vm.buffer() == buffer {
        Ok(())
    } else {
        Err(vm.error("internal--syntax-propertize modified the buffer!"))
    }
}

/// Whether a word ends between two word constituents, as it does between scripts.
pub(crate) fn separates_words(vm: &mut Vm, before: u32, after: u32) -> bool {
    let Some(scripts) =
        (before > 0xFF || after > 0xFF).then(|| CharTable::of(var!(vm, "char-script-table"))).flatten()
    else {
        return false;
    };
    let same_script = scripts.get(before) == scripts.get(after);
    let exceptions = if same_script {
        var!(vm, "word-separating-categories")
    } else {
        var!(vm, "word-combining-categories")
    };
    let Ok(table) = category_table(vm) else { return !same_script };
    let only_in = |category: Value, has: u32, lacks: u32| {
        category
            .as_natural()
            .is_none_or(|category| set_has(table.get(has), category) && !set_has(table.get(lacks), category))
    };
    exceptions
        .items()
        .any(|pair| only_in(pair.car_safe(), before, after) && only_in(pair.cdr_safe(), after, before))
        == same_script
}

/// A position and its offset.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Place {
    pub position: usize,
    offset: usize,
}

pub(crate) struct Cursor<'a> {
    pub vm: &'a mut Vm,
    pub at: Place,
    /// The accessible portion.
    pub start: usize,
    pub end: usize,
    view: TextView<'a>,
    syntaxes: Syntaxes,
}

impl<'a> Cursor<'a> {
    pub fn new(vm: &'a mut Vm, position: usize) -> Cursor<'a> {
        let buffer = vm.buffer();
        let at = Place { position, offset: buffer.offset_of(vm, position) };
        Cursor {
            at,
            start: buffer.start(),
            end: buffer.end(),
            view: buffer.text().view(),
            syntaxes: Syntaxes::new(vm),
            vm,
        }
    }

    pub fn at_point(vm: &'a mut Vm) -> Cursor<'a> {
        Cursor::new(vm, vm.buffer().point())
    }

    #[inline(always)]
    pub fn position(&self) -> usize {
        self.at.position
    }

    pub fn goto(&mut self, position: usize) {
        self.at = Place { position, offset: self.vm.buffer().offset_of(self.vm, position) };
        self.view = self.vm.buffer().text().view();
    }

    pub fn set_point(&mut self) {
        self.vm.buffer().set_point_at(self.vm, self.at.position, self.at.offset);
    }

    #[inline(never)]
    fn learn(&mut self, position: usize) -> Result<()> {
        if unpropertized(self.vm).is_some_and(|done| done <= position) {
            propertize(self.vm, position)?;
            self.view = self.vm.buffer().text().view();
        }
        let limit =
            unpropertized(self.vm).filter(|&done| done > position).map_or(usize::MAX, |done| done - 1);
        self.syntaxes.learn(self.vm, self.vm.buffer().text().runs(), position - 1, limit);
        Ok(())
    }

    #[inline(always)]
    fn classify(&mut self, char: u32, position: usize) -> Result<(u32, Syntax)> {
        if !self.syntaxes.knows(position - 1) {
            self.learn(position)?;
        }
        Ok((
            char,
            self.syntaxes.of(if self.view.multibyte {
                char
            } else {
                lisp_text::encoding::byte_to_char(char as u8)
            }),
        ))
    }

    /// The bytes ahead, up to `limit` at most, in which a character has the syntax that the buffer's table gives.
    #[inline(always)]
    pub fn plain_bytes(&self, limit: usize) -> &'a [u8] {
        let (index, syntaxes) = (self.at.position - 1, &self.syntaxes);
        if !syntaxes.knows(index) || syntaxes.property.is_non_nil() {
            return &[];
        }
        let end = if syntaxes.uses_properties { syntaxes.known.end.min(limit - 1) } else { limit - 1 };
        let rest = self.view.from(self.at.offset);
        &rest[..rest.len().min(end.saturating_sub(index))]
    }

    pub fn table(&self) -> CharTable {
        self.syntaxes.table
    }

    /// Moves over characters of one byte each.
    #[inline(always)]
    pub fn pass_ascii(&mut self, count: usize) {
        self.at = Place { position: self.at.position + count, offset: self.at.offset + count };
    }

    /// Moves over the next character, which must exist.
    #[inline(always)]
    pub fn next(&mut self) -> Result<(u32, Syntax)> {
        let (char, len) = self.view.char(self.at.offset);
        self.at = Place { position: self.at.position + 1, offset: self.at.offset + len };
        self.classify(char, self.at.position - 1)
    }

    /// Moves back over the previous character, which must exist.
    #[inline(always)]
    pub fn back(&mut self) -> Result<(u32, Syntax)> {
        let (char, len) = self.view.char_before(self.at.offset);
        self.at = Place { position: self.at.position - 1, offset: self.at.offset - len };
        self.classify(char, self.at.position)
    }

    /// Moves one character towards `limit` if that is `wanted`, and returns its syntax.
    #[inline(always)]
    pub fn step_if(
        &mut self,
        limit: usize,
        wanted: impl FnOnce(u32, Syntax) -> bool,
    ) -> Result<Option<Syntax>> {
        let from = self.at;
        if from.position == limit {
            return Ok(None);
        }
        let (char, syntax) = if from.position < limit { self.next()? } else { self.back()? };
        if !wanted(char, syntax) {
            self.at = from;
            return Ok(None);
        }
        Ok(Some(syntax))
    }

    /// Whether an odd number of escapes stand before the cursor.
    #[inline]
    pub fn is_quoted(&mut self) -> Result<bool> {
        let (from, mut quoted) = (self.at, false);
        while self.step_if(self.start, |_, syntax| syntax.is_escape())?.is_some() {
            quoted = !quoted;
        }
        self.at = from;
        Ok(quoted)
    }
}
