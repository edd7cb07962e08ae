//! Walking the current buffer by characters, with the syntax that each has where it stands.

use crate::ascii_syntax::AsciiSyntax;
use crate::syntax_table::current_table;
use lisp_buffer::properties::lookup;
use lisp_buffer::tables::{category_table, set_has};
use lisp_vm::syntax::Syntax;
use lisp_vm::*;
use std::ops::Range;
use std::rc::Rc;

/// Finds the syntax of characters, under `syntax-table` properties if they count.
pub(crate) struct Syntaxes {
    table: CharTable,
    pub ascii: Rc<AsciiSyntax>,

    /// The characters, counted from zero, that are known to have `property`.
    pub known: Range<usize>,
    pub property: Value,
}

impl Syntaxes {
    #[inline]
    pub fn new(vm: &Leaf) -> Syntaxes {
        let (table, uses_properties) = (current_table(vm), Syntaxes::use_properties(vm));
        let known = 0..if uses_properties { 0 } else { usize::MAX };
        Syntaxes { table, ascii: AsciiSyntax::of(vm, table), known, property: NIL }
    }

    #[inline]
    pub fn use_properties(vm: &Leaf) -> bool {
        var!(vm, "parse-sexp-lookup-properties").is_non_nil()
    }

    #[inline(always)]
    pub fn knows(&self, index: usize) -> bool {
        self.known.contains(&index)
    }

    /// Reads the property at `index`, which holds no further than `limit`.
    pub fn learn(&mut self, vm: &Leaf, runs: Option<Runs>, index: usize, limit: usize) {
        let key = quote!(vm, "syntax-table");
        let has_fallbacks = runs.is_some()
            && (var!(vm, "default-text-properties").is_non_nil()
                || var!(vm, "char-property-alias-alist").assq(key).is_some());
        (self.known, self.property) = match if has_fallbacks { runs } else { runs.and_then(Runs::for_syntax) }
        {
            Some(runs) => {
                let last = runs.text_len().saturating_sub(1);
                let (run, plist) = runs.around(index.min(last)).unwrap_or((0..0, NIL));
                (run.start..run.end.min(limit), lookup(vm, plist, key, true))
            }
            None => (0..limit, NIL),
        };
    }

    #[inline(always)]
    pub fn plain(&self, char: u32) -> Syntax {
        self.ascii
            .syntaxes
            .get(char as usize)
            .copied()
            .unwrap_or_else(|| self.ascii.of_other(self.table, char))
    }

    /// The syntax of `char` under the property that was learned last.
    #[inline(always)]
    pub fn of(&self, char: u32) -> Syntax {
        match self.property {
            NIL => self.plain(char),
            entry if entry.is_cons() => Syntax::of(entry),
            table => entry_in(CharTable::of(table).unwrap_or(self.table), char),
        }
    }
}

#[inline(never)]
fn entry_in(table: CharTable, char: u32) -> Syntax {
    Syntax::of(table.get(char))
}

/// The position from which `syntax-table` properties are not applied yet, unless there is none.
#[inline]
pub(crate) fn unpropertized(vm: &Leaf) -> Option<usize> {
    var!(vm, "syntax-propertize--done")
        .as_fixnum()
        .map(|done| done.max(0) as usize)
        .filter(|&done| done < vm.buffer().end())
}

/// What Lisp must leave alone when it is called in the middle of a scan.
#[derive(PartialEq)]
pub(crate) struct Outline(Buffer, BufferText, [usize; 4]);

impl Outline {
    pub fn of(vm: &Leaf) -> Outline {
        let (buffer, text) = (vm.buffer(), vm.buffer().text());
        Outline(buffer, text, [text.chars_tick(), buffer.start(), buffer.end(), buffer.end_offset()])
    }
}

/// Has Lisp apply the properties beyond `position`. It must leave the text alone.
pub(crate) fn propertize(vm: &mut Attempt, position: usize) -> Result<()> {
    let (buffer, function) = (vm.buffer(), sym!(vm, "internal--syntax-propertize"));
    let before = Outline::of(vm);
    if function.function(vm).is_non_nil() {
        let vm = vm.lisp()?;
        call!(vm, function, buffer.end().min(position + 1))?;
    }
    if Outline::of(vm) == before {
        Ok(())
    } else {
        Err(vm.error("internal--syntax-propertize modified the buffer!"))
    }
}

/// Whether a word ends between two word constituents, as it does between scripts.
#[inline(always)]
pub(crate) fn separates_words(vm: &Leaf, before: u32, after: u32) -> bool {
    before | after > 0xFF && separates_scripts(vm, before, after)
}

fn separates_scripts(vm: &Leaf, before: u32, after: u32) -> bool {
    let Some(scripts) = CharTable::of(var!(vm, "char-script-table")) else { return false };
    let same_script = scripts.get(before) == scripts.get(after);
    let exceptions = if same_script {
        var!(vm, "word-separating-categories")
    } else {
        var!(vm, "word-combining-categories")
    };
    let table = category_table(vm);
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
pub(crate) struct Spot {
    pub position: usize,
    offset: usize,
}

pub(crate) struct Cursor<'a> {
    pub vm: Viewing<'a, Attempt>,
    pub at: Spot,
    /// The accessible portion.
    pub start: usize,
    pub end: usize,

    syntaxes: Syntaxes,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn new(vm: &'a mut Attempt, position: usize) -> Cursor<'a> {
        let buffer = vm.buffer();
        let at = Spot { position, offset: buffer.offset_of(vm, position) };
        Cursor {
            at,
            start: buffer.start(),
            end: buffer.end(),
            syntaxes: Syntaxes::new(vm),
            vm: Viewing::new(vm),
        }
    }

    #[inline(always)]
    pub fn at_point(vm: &'a mut Attempt) -> Cursor<'a> {
        Cursor::new(vm, vm.buffer().point())
    }

    #[inline(always)]
    pub fn position(&self) -> usize {
        self.at.position
    }

    pub fn goto(&mut self, position: usize) {
        self.at = Spot { position, offset: self.vm.buffer().offset_of(&self.vm, position) };
    }

    /// Lisp may have changed the syntax table.
    pub fn refresh(&mut self) {
        self.syntaxes.ascii = AsciiSyntax::of(&self.vm, self.syntaxes.table);
    }

    pub fn set_point(&mut self) {
        self.vm.change(|vm| vm.buffer().set_point_at(vm, self.at.position, self.at.offset));
    }

    #[inline(never)]
    fn learn(&mut self, position: usize) -> Result<()> {
        if unpropertized(&self.vm).is_some_and(|done| done <= position) {
            self.vm.change(|vm| propertize(vm, position))?;
            self.refresh();
        }
        let limit =
            unpropertized(&self.vm).filter(|&done| done > position).map_or(usize::MAX, |done| done - 1);
        self.syntaxes.learn(&self.vm, self.vm.buffer().text().runs(), position - 1, limit);
        Ok(())
    }

    #[inline(always)]
    fn classify(&mut self, char: u32, position: usize) -> Result<(u32, Syntax)> {
        if !self.syntaxes.knows(position - 1) {
            self.learn(position)?;
        }
        Ok((
            char,
            self.syntaxes.of(if self.vm.view().multibyte {
                char
            } else {
                lisp_text::encoding::byte_to_char(char as u8)
            }),
        ))
    }

    /// The bytes ahead, up to `limit` at most, in which a character has the syntax that the buffer's table gives.
    #[inline(always)]
    pub fn plain_bytes(&self, limit: usize) -> &[u8] {
        let (index, syntaxes) = (self.at.position - 1, &self.syntaxes);
        if !syntaxes.knows(index) || syntaxes.property.is_non_nil() {
            return &[];
        }
        let end = syntaxes.known.end.min(limit - 1);
        let rest = self.vm.view().from(self.at.offset);
        &rest[..rest.len().min(end.saturating_sub(index))]
    }

    /// The same of the bytes behind, from `limit` on at most. The cursor is not at the start of the text.
    #[inline(always)]
    pub fn plain_bytes_behind(&self, limit: usize) -> &[u8] {
        let (index, syntaxes) = (self.at.position - 1, &self.syntaxes);
        if !syntaxes.knows(index - 1) || syntaxes.property.is_non_nil() {
            return &[];
        }
        let count = index.saturating_sub(syntaxes.known.start.max(limit - 1));
        let [before, after] = self.vm.view().parts(self.at.offset - count..self.at.offset);
        if after.is_empty() { before } else { after }
    }

    #[inline(always)]
    pub fn ascii(&self) -> &AsciiSyntax {
        &self.syntaxes.ascii
    }

    #[inline(always)]
    pub fn plain_syntax(&self, char: u32) -> Syntax {
        self.syntaxes.plain(char)
    }

    #[inline(always)]
    pub fn pass(&mut self, chars: usize, bytes: usize) {
        self.at = Spot { position: self.at.position + chars, offset: self.at.offset + bytes };
    }

    /// Moves over characters of one byte each.
    #[inline(always)]
    pub fn pass_ascii(&mut self, count: usize) {
        self.pass(count, count);
    }

    #[inline(always)]
    pub fn back_over_ascii(&mut self, count: usize) {
        self.at = Spot { position: self.at.position - count, offset: self.at.offset - count };
    }

    /// Moves over the next character, which must exist.
    #[inline(always)]
    pub fn next(&mut self) -> Result<(u32, Syntax)> {
        let (char, len) = self.vm.view().char(self.at.offset);
        self.at = Spot { position: self.at.position + 1, offset: self.at.offset + len };
        self.classify(char, self.at.position - 1)
    }

    /// Moves back over the previous character, which must exist.
    #[inline(always)]
    pub fn back(&mut self) -> Result<(u32, Syntax)> {
        let (char, len) = self.vm.view().char_before(self.at.offset);
        self.at = Spot { position: self.at.position - 1, offset: self.at.offset - len };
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
