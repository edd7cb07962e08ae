//! Lisp's case, syntax and category tables, as the regexp engine sees them while it matches one text.

use crate::cursor::{self, Syntaxes};
use lisp_buffer::tables::{Case, category_table, set_has};
use lisp_regexp::Tables;
use lisp_text::encoding;
use lisp_vm::*;

use std::ops::Range;

/// A subject whose `syntax-table` properties count.
#[derive(Clone, Copy)]
pub(crate) struct Propertied<'a> {
    pub bytes: &'a [u8],
    /// Whether each byte is a character.
    pub is_narrow: bool,
    pub runs: Option<Runs>,
    /// An offset in the subject, and the index of its character among the runs.
    pub place: (usize, usize),
}

pub(crate) struct LispTables<'a> {
    vm: &'a Leaf,
    /// Made when it is first needed.
    syntaxes: Option<Syntaxes>,
    text: Option<Propertied<'a>>,
    /// Offsets that have the property which `syntaxes` knows.
    known: Range<usize>,
    /// The highest offset whose syntax was asked for.
    pub furthest: usize,
}

impl<'a> LispTables<'a> {
    #[inline(always)]
    /// `Case::current` must have been called, if case matters.
    pub fn new(vm: &'a Leaf, text: Option<Propertied<'a>>) -> LispTables<'a> {
        LispTables { vm, syntaxes: None, text, known: 0..0, furthest: 0 }
    }

    fn case(&self) -> Case {
        Case(self.vm.case_table())
    }

    #[inline(never)]
    fn learn_syntax(&mut self, char: u32, offset: Option<usize>) -> u8 {
        let vm = self.vm;
        let syntaxes = self.syntaxes.get_or_insert_with(|| Syntaxes::new(vm));
        let (Some(text), Some(offset)) = (&mut self.text, offset) else {
            self.known = 0..if self.text.is_none() { usize::MAX } else { 0 };
            return syntaxes.plain(char).class();
        };
        let count = |range: Range<usize>| {
            if text.is_narrow { range.len() } else { encoding::count_chars(&text.bytes[range]) }
        };
        let (known, index) = text.place;
        let index = if offset >= known { index + count(known..offset) } else { index - count(offset..known) };
        if !syntaxes.knows(index) {
            syntaxes.learn(vm, text.runs, index, usize::MAX);
        }
        // A character has one byte at least.
        let chars = &syntaxes.known;
        self.known = offset.saturating_sub(index - chars.start)..offset.saturating_add(chars.end - index);
        text.place = (offset, index);
        syntaxes.of(char).class()
    }
}

impl Tables for LispTables<'_> {
    fn canonical(&self, char: u32) -> u32 {
        self.case().canonical(char)
    }
    fn next_case(&self, char: u32) -> u32 {
        self.case().next_equivalent(char)
    }
    fn is_upper(&self, char: u32) -> bool {
        self.case().is_upper(char)
    }
    fn is_lower(&self, char: u32) -> bool {
        self.case().is_lower(char)
    }

    #[inline(always)]
    fn syntax(&mut self, char: u32, offset: Option<usize>) -> u8 {
        self.furthest = self.furthest.max(offset.unwrap_or(0));
        match (&self.syntaxes, offset) {
            (Some(syntaxes), Some(offset)) if self.known.contains(&offset) => syntaxes.of(char).class(),
            (Some(syntaxes), None) => syntaxes.plain(char).class(),
            _ => self.learn_syntax(char, offset),
        }
    }

    fn ascii_classes(&mut self) -> [u8; 128] {
        let vm = self.vm;
        self.syntaxes.get_or_insert_with(|| Syntaxes::new(vm)).ascii.classes
    }

    fn plain_stretch(&mut self, offset: usize) -> Range<usize> {
        self.syntax(0, Some(offset));
        if self.syntaxes.as_ref().is_some_and(|syntaxes| syntaxes.property.is_nil()) {
            self.known.clone()
        } else {
            0..0
        }
    }

    fn has_category(&self, char: u32, category: u8) -> bool {
        set_has(category_table(self.vm).get(char), category.into())
    }

    #[inline(always)]
    fn separates_words(&mut self, before: u32, after: u32) -> bool {
        cursor::separates_words(self.vm, before, after)
    }
}
