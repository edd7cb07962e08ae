//! The code of the steps that look at the text: bytes, sets and anchors.

use super::emit::Emitter;
use super::{REFUSED, State, find_byte};
use crate::parse::Anchor;
use crate::set::{BY_SYNTAX, IN, OUT, WIDE};
use std::mem::offset_of;
use tracer::Condition::{Below, Equal};
use tracer::backend::{Action, Operand, Register};
use tracer::ir::Op;
use tracer::writer::Label;
use tracer::{Binary, Field, Tag, Width};

const WORDS: usize = 1 << 2;
const WORDS_AND_SYMBOLS: usize = WORDS | 1 << 3;

static EVEN: Tag = Tag { name: "even", mask: 1, bits: 0, immediate: true, sticky: false };
static CLASS: Field =
    Field { width: Width::Byte, ..Field::fixed("class", offset_of!(State, classes) as i32) };
static PREVIOUS_BYTE: Field = Field { width: Width::Byte, ..Field::fixed("previous_byte", -1) };

impl Emitter<'_> {
    /// Goes to `target` if the lowest bit of `word` has this truth.
    fn branch_on_bit(&mut self, truth: bool, word: Register, target: Label) {
        self.out.act(Op::GuardTag(&EVEN, truth), None, &[word.into()], Some(target));
    }

    /// Turns an ASCII character into a word whose lowest bit says whether `classes` has its syntax class.
    fn test_class(&mut self, char: Register, classes: usize) {
        self.out.act(Op::Load(&CLASS), Some(char), &[self.state.into(), char.into()], None);
        self.out.binary(Binary::ShiftRight, char, classes, char);
    }

    /// Calls a function of the state, `argument` and the offset. Its result is in the first scratch register.
    fn call(&mut self, function: Operand, argument: usize) {
        self.out.copy(self.scratch[1], argument);
        self.out.copy(self.scratch[2], self.at);
        self.out.push(Action::Invoke { function, result: self.scratch[0] });
    }

    /// Leaves a step, or one character of its set, to the matcher.
    pub(super) fn ask(&mut self, index: usize, reject: Label) {
        let function = self.out.registers.spare;
        self.out.load(function, self.state, offset_of!(State, ask));
        self.call(function.into(), index);
        self.out.branch(true, self.scratch[0], Equal, REFUSED, reject);
        self.out.copy(self.at, self.scratch[0]);
    }

    pub(super) fn literal(&mut self, bytes: &[u8]) {
        let Emitter { text, at, stop, fail, scratch: [found, place, _], ref mut out, .. } = *self;
        out.binary(Binary::Add, place, text, at);
        out.add(at, at, bytes.len());
        out.branch(true, stop, Below, at, fail);
        for (offset, &byte) in bytes.iter().enumerate() {
            out.load_byte(found, place, offset);
            out.branch(false, found, Equal, usize::from(byte), fail);
        }
    }

    fn verdicts(&self, set: u32) -> [u8; 256] {
        let verdicts = self.regexp.sets[set as usize].verdicts;
        verdicts.map(|verdict| if verdict == WIDE && !self.regexp.multibyte { IN } else { verdict })
    }

    /// Takes one character of a set, or goes to `reject`.
    pub(super) fn one_char(&mut self, index: usize, set: u32, reject: Label) {
        let (verdicts, [unsure, is_member, taken]) = (self.verdicts(set), self.labels());
        let table = self.table(|byte| verdicts[usize::from(byte)]);
        let Emitter { state, text, at, stop, scratch: [byte, verdict, bound], .. } = *self;
        self.out.branch(false, at, Below, stop, reject);
        self.out.load_byte(byte, text, at);
        self.out.load_byte(verdict, table, byte);
        if verdicts.contains(&OUT) {
            self.out.branch(true, verdict, Equal, usize::from(OUT), reject);
        }
        let is_sure = verdicts.iter().all(|&verdict| verdict == IN || verdict == OUT);
        if verdicts.contains(&BY_SYNTAX) {
            if verdicts.contains(&IN) {
                self.out.branch(true, verdict, Equal, usize::from(IN), is_member);
            }
            self.out.branch(false, verdict, Equal, usize::from(BY_SYNTAX), unsure);
            for (offset, is_below) in
                [(offset_of!(State, plain_start), true), (offset_of!(State, plain_end), false)]
            {
                self.out.load(bound, state, offset);
                self.out.branch(is_below, at, Below, bound, unsure);
            }
            let set = &self.regexp.sets[set as usize];
            self.test_class(byte, set.syntaxes as usize);
            self.branch_on_bit(set.set.negated, byte, reject);
        } else if !is_sure {
            self.out.branch(false, verdict, Equal, usize::from(IN), unsure);
        }
        self.out.place(is_member);
        self.out.add(at, at, 1);
        self.out.place(taken);
        if !is_sure {
            self.rarely(unsure, |emitter| {
                emitter.ask(index, reject);
                emitter.out.jump(taken);
            });
        }
    }

    /// Takes all the characters from here on that a set has.
    pub(super) fn all_chars(&mut self, index: usize, set: u32) {
        let (verdicts, [again, next_byte, done]) = (self.verdicts(set), self.labels());
        let Emitter { text, at, stop, scratch: [byte, table, _], .. } = *self;
        if let Some(byte) = self.regexp.sets[set as usize].all_but {
            self.call((find_byte as *const () as usize).into(), byte.into());
            return self.out.copy(at, self.scratch[0]);
        }
        self.out.place(again);
        if verdicts.iter().any(|verdict| verdict & IN != 0) {
            let address = self.table(|byte| verdicts[usize::from(byte)]);
            self.out.copy(table, address);
            self.out.binary(Binary::Subtract, at, at, 1);
            self.out.place(next_byte);
            self.out.add(at, at, 1);
            self.out.branch(false, at, Below, stop, done);
            self.out.load_byte(byte, text, at);
            self.out.load_byte(byte, table, byte);
            self.branch_on_bit(true, byte, next_byte);
        }
        if verdicts.iter().any(|&verdict| verdict & IN == 0 && verdict != OUT) {
            self.one_char(index, set, done);
            self.out.jump(again);
        }
        self.out.place(done);
    }

    pub(super) fn anchor(&mut self, index: usize, anchor: Anchor) {
        let [holds] = self.labels();
        let Emitter { state, text, at, fail, scratch: [word, ..], ref mut out, .. } = *self;
        match anchor {
            Anchor::LineStart => {
                out.branch(true, at, Equal, 0, holds);
                out.act(Op::Load(&PREVIOUS_BYTE), Some(word), &[text.into(), at.into()], None);
                out.branch(false, word, Equal, usize::from(b'\n'), fail);
            }
            Anchor::LineEnd => {
                out.load(word, state, offset_of!(State, length));
                out.branch(true, at, Equal, word, holds);
                out.load_byte(word, text, at);
                out.branch(false, word, Equal, usize::from(b'\n'), fail);
            }
            Anchor::TextStart => out.branch(false, at, Equal, 0, fail),
            Anchor::TextEnd | Anchor::Point => {
                let place = if anchor == Anchor::Point {
                    offset_of!(State, point)
                } else {
                    offset_of!(State, length)
                };
                out.load(word, state, place);
                out.branch(false, at, Equal, word, fail);
            }
            _ => self.edge(index, anchor, holds),
        }
        self.out.place(holds);
    }

    /// An anchor at the edge of a word or a symbol.
    fn edge(&mut self, index: usize, anchor: Anchor, holds: Label) {
        let [unsure] = self.labels();
        let Emitter { state, text, at, stop, fail, scratch: [before, after, word], ref mut out, .. } = *self;
        out.load(word, state, offset_of!(State, plain_start));
        out.branch(false, word, Below, at, unsure);
        out.load(word, state, offset_of!(State, plain_end));
        out.branch(false, at, Below, word, unsure);
        out.act(Op::Load(&PREVIOUS_BYTE), Some(before), &[text.into(), at.into()], None);
        out.load_byte(after, text, at);
        out.binary(Binary::Or, word, before, after);
        out.branch(false, word, Below, 0x80, unsure);
        let classes =
            if matches!(anchor, Anchor::SymbolStart | Anchor::SymbolEnd) { WORDS_AND_SYMBOLS } else { WORDS };
        self.test_class(before, classes);
        self.test_class(after, classes);
        match anchor {
            Anchor::WordStart | Anchor::SymbolStart => {
                self.branch_on_bit(true, before, fail);
                self.branch_on_bit(false, after, fail);
                self.out.branch(false, at, Below, stop, fail);
            }
            Anchor::WordEnd | Anchor::SymbolEnd => {
                self.branch_on_bit(false, before, fail);
                self.branch_on_bit(true, after, fail);
            }
            _ => {
                self.out.binary(Binary::Xor, word, before, after);
                self.branch_on_bit(anchor == Anchor::NotWordBoundary, word, fail);
            }
        }
        self.rarely(unsure, |emitter| {
            emitter.ask(index, fail);
            emitter.out.jump(holds);
        });
    }
}
