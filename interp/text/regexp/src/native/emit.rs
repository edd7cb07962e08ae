//! A pattern's code: the search for a start, the choices, and the groups.

use super::{Choice, FOUND, GAVE_UP, NOT_FOUND, Program, State};
use crate::compile::{Bytes, Regexp, Step};
use crate::parse::UNBOUNDED;
use lisp_text::encoding;
use std::mem::offset_of;
use tracer::Condition::{Below, Equal};
use tracer::backend::{Action, Operand, Register};
use tracer::ir::Op;
use tracer::writer::{Label, Section, Writer};
use tracer::{Binary, Field, Procedures};

/// Where a choice keeps its two words.
const FIRST: usize = 8;
const SECOND: usize = 16;

static RESUMPTION: Field = Field { scale: 3, ..Field::fixed("resumption", 0) };

pub(super) struct Emitter<'a> {
    pub regexp: &'a Regexp,
    /// Its first labels are the steps.
    pub out: Writer,
    pub state: Register,
    pub text: Register,
    pub at: Register,
    pub stop: Register,
    /// The place of the next choice.
    top: Register,
    /// Where the current run could end at the earliest.
    least: Register,
    /// These are the C arguments too, and do not outlive a call.
    pub scratch: [Register; 3],
    /// Where a step that fails goes.
    pub fail: Label,
    backtrack: Label,
    give_up: Label,
    tables: Vec<Box<[u8]>>,
    resumptions: Vec<Label>,
}

/// What the jumps of a program say of each step.
#[derive(Clone, Copy, Default)]
struct Reach {
    is_target: bool,
    is_optional: bool,
    is_repeated: bool,
}

fn reaches(steps: &[Step]) -> Vec<Reach> {
    let mut reaches = vec![Reach::default(); steps.len()];
    for (index, &step) in steps.iter().enumerate() {
        let targets = match step {
            Step::Fork { first, second } => [first, second],
            Step::Jump(target) | Step::ExitIfEmpty { exit: target, .. } => [target; 2],
            _ => continue,
        };
        for target in targets.map(|target| target as usize) {
            reaches[target].is_target = true;
            if target > index {
                reaches[index + 1..target].iter_mut().for_each(|reach| reach.is_optional = true);
            } else {
                reaches[target..=index].iter_mut().for_each(|reach| reach.is_repeated = true);
            }
        }
    }
    reaches
}

fn register_offset(register: u32) -> usize {
    offset_of!(State, registers) + 8 * register as usize
}

pub(super) fn program(regexp: &Regexp, procedures: &Procedures) -> Option<Program> {
    let mut out = procedures.begin(regexp.steps.len());
    let (registers, [next_start, backtrack, give_up]) = (out.registers, [(); 3].map(|()| out.new_label()));
    let [text, at, stop, top, least] = *registers.preserved.first_chunk::<{ tracer::KEPT_REGISTERS }>()?;
    let (state, scratch, (tables, resumptions)) =
        (registers.context, registers.c_arguments, Default::default());
    let mut emitter = Emitter {
        regexp,
        out,
        state,
        text,
        at,
        stop,
        top,
        least,
        scratch,
        fail: next_start,
        backtrack,
        give_up,
        tables,
        resumptions,
    };
    emitter.search(next_start);
    emitter.steps();
    let mut addresses: Box<[usize]> = vec![0; emitter.resumptions.len()].into();
    emitter.backtracking(next_start, addresses.as_ptr());
    let (procedure, found) = procedures.add(emitter.out, &emitter.resumptions)?;
    addresses.copy_from_slice(&found);
    Some(Program { procedure, _tables: emitter.tables, _resumptions: addresses })
}

impl Emitter<'_> {
    pub fn labels<const N: usize>(&mut self) -> [Label; N] {
        [(); N].map(|()| self.out.new_label())
    }

    /// Writes code out of the way.
    pub fn rarely(&mut self, label: Label, write: impl FnOnce(&mut Self)) {
        self.out.section = Section::Rare;
        self.out.place(label);
        write(self);
        self.out.section = Section::Main;
    }

    /// The address of a table with an entry for each byte.
    pub fn table(&mut self, entry: impl Fn(u8) -> u8) -> Operand {
        let table: [u8; 256] = std::array::from_fn(|byte| entry(byte as u8));
        let index = self.tables.iter().position(|other| **other == table).unwrap_or_else(|| {
            self.tables.push(table.into());
            self.tables.len() - 1
        });
        (self.tables[index].as_ptr() as usize).into()
    }

    /// A table of the bytes at which a match from `step` on may start.
    fn starts_of(&mut self, step: usize) -> Operand {
        let Regexp { starts, multibyte, .. } = self.regexp;
        self.table(|byte| (starts[step].contains(byte) && (!multibyte || encoding::is_lead(byte))).into())
    }

    /// Moves on to each start that is worth trying. It falls through to the first step.
    fn search(&mut self, next_start: Label) {
        let ([scan, next_byte, at_limit, attempt, not_found], starts) = (self.labels(), self.starts_of(0));
        let Emitter { state, text, at, stop, top, scratch: [byte, limit, table], ref mut out, .. } = *self;
        out.load(text, state, offset_of!(State, text));
        out.load(stop, state, offset_of!(State, stop));
        out.load(top, state, offset_of!(State, first_choice));
        out.load(at, state, offset_of!(State, start));
        out.jump(scan);
        out.place(next_start);
        out.load(at, state, offset_of!(State, start));
        out.add(at, at, 1);
        out.load(limit, state, offset_of!(State, fruitless_end));
        out.binary(Binary::Max, at, at, limit);
        out.place(scan);
        out.load(limit, state, offset_of!(State, last_start));
        out.add(limit, limit, 1);
        out.binary(Binary::Min, limit, limit, stop);
        out.copy(table, starts);
        out.binary(Binary::Subtract, at, at, 1);
        out.place(next_byte);
        out.add(at, at, 1);
        out.branch(false, at, Below, limit, at_limit);
        out.load_byte(byte, text, at);
        out.load_byte(byte, table, byte);
        out.branch(true, byte, Equal, 0, next_byte);
        out.place(attempt);
        out.store(state, offset_of!(State, start), at);
        self.rarely(at_limit, |Emitter { out, .. }| {
            // A match may be empty at the stop.
            out.load(limit, state, offset_of!(State, last_start));
            out.branch(true, limit, Below, at, not_found);
            out.jump(attempt);
            out.place(not_found);
            out.store(state, offset_of!(State, start), at);
            out.end_procedure(NOT_FOUND);
        });
    }

    fn backtracking(&mut self, next_start: Label, resumptions: *const usize) {
        let Emitter { state, top, scratch: [word, ..], ref mut out, .. } = *self;
        out.place(self.backtrack);
        out.load(word, state, offset_of!(State, first_choice));
        out.branch(true, top, Equal, word, next_start);
        out.push(Action::Cool {
            base: state.into(),
            offset: offset_of!(State, patience) as i32,
            exit: self.give_up,
        });
        out.binary(Binary::Subtract, top, top, size_of::<Choice>());
        out.load(word, top, 0);
        out.act(Op::Load(&RESUMPTION), Some(word), &[(resumptions as usize).into(), word.into()], None);
        out.push(Action::JumpTo(word));
        out.place(self.give_up);
        out.end_procedure(GAVE_UP);
    }

    /// Opens a choice that keeps these words, and goes on at `resumption` when it is taken back. It uses the last scratch register.
    fn push_choice(&mut self, resumption: Label, words: &[Register]) {
        let Emitter { state, top, scratch: [.., end], ref mut out, .. } = *self;
        out.load(end, state, offset_of!(State, choices_end));
        out.branch(false, top, Below, end, self.give_up);
        out.store(top, 0, self.resumptions.len());
        words.iter().zip([FIRST, SECOND]).for_each(|(&word, offset)| out.store(top, offset, word));
        out.add(top, top, size_of::<Choice>());
        self.resumptions.push(resumption);
        self.fail = self.backtrack;
    }

    /// Has backtracking put back what one or two registers hold now.
    fn keep_registers(&mut self, registers: &[u32]) {
        let [restore] = self.labels();
        let Emitter { state, top, scratch, .. } = *self;
        for (&register, word) in registers.iter().zip(scratch) {
            self.out.load(word, state, register_offset(register));
        }
        self.push_choice(restore, &scratch[..registers.len()]);
        self.rarely(restore, |Emitter { out, backtrack, .. }| {
            for (&register, offset) in registers.iter().zip([FIRST, SECOND]) {
                out.load(scratch[0], top, offset);
                out.store(state, register_offset(register), scratch[0]);
            }
            out.jump(*backtrack);
        });
    }

    fn steps(&mut self) {
        let Emitter { regexp: Regexp { steps, .. }, state, at, scratch: [word, ..], .. } = *self;
        let reaches = reaches(steps);
        let looks_back = steps.iter().any(|step| matches!(step, Step::Backreference(_)));
        let mut index = 0;
        while let Some(&step) = steps.get(index) {
            let reach = reaches[index];
            self.out.place(index as Label);
            if reach.is_repeated {
                self.fail = self.backtrack;
            }
            match step {
                Step::Byte(first) => {
                    let others =
                        steps.iter().zip(&reaches).skip(index + 1).map_while(|(step, reach)| match *step {
                            Step::Byte(byte) if !reach.is_target => Some(byte),
                            _ => None,
                        });
                    let bytes: Vec<u8> = [first].into_iter().chain(others).collect();
                    self.literal(&bytes);
                    index += bytes.len() - 1;
                }
                Step::Set(set) => self.one_char(index, set, self.fail),
                Step::Run { .. } => self.run(index),
                Step::Anchor(anchor) => self.anchor(index, anchor),
                Step::Backreference(_) => self.ask(index, self.fail),
                Step::Save(register) => {
                    // Outside a loop it is set again before it is read again.
                    if reach.is_repeated {
                        self.keep_registers(&[register]);
                    }
                    self.out.store(state, register_offset(register), at);
                }
                Step::Close { group, opened } => {
                    // Otherwise each match sets it, just once.
                    if reach.is_repeated || reach.is_optional || looks_back {
                        self.keep_registers(&[2 * group, 2 * group + 1]);
                    }
                    self.out.load(word, state, register_offset(opened));
                    self.out.store(state, register_offset(2 * group), word);
                    self.out.store(state, register_offset(2 * group + 1), at);
                }
                Step::Fork { first, second } => self.fork(index, first, second),
                Step::Jump(target) => self.out.jump(target),
                Step::ExitIfEmpty { register, exit } => {
                    self.out.load(word, state, register_offset(register));
                    self.out.branch(true, word, Equal, at, exit);
                }
                Step::Accept => {
                    self.out.load(word, state, offset_of!(State, start));
                    self.out.store(state, register_offset(0), word);
                    self.out.store(state, register_offset(1), at);
                    self.out.end_procedure(FOUND);
                }
            }
            index += 1;
        }
    }

    /// A choice is opened only if the next byte suits both ways.
    fn fork(&mut self, index: usize, first: Label, second: Label) {
        const SUITS_FIRST: u8 = 1;
        const SUITS_SECOND: u8 = 2;
        let ([both, resume, not_first], starts) = (self.labels(), &self.regexp.starts);
        let (of_first, of_second) = (starts[first as usize], starts[second as usize]);
        let Emitter { text, at, stop, top, fail, scratch: [byte, ..], .. } = *self;
        self.out.branch(false, at, Below, stop, both);
        self.out.load_byte(byte, text, at);
        if let (Some(only), false) = (of_first.only(), of_first.meets(of_second)) {
            self.out.branch(false, byte, Equal, usize::from(only), second);
        } else {
            let suits = |bytes: Bytes, byte: u8, bit: u8| if bytes.contains(byte) { bit } else { 0 };
            let table =
                self.table(|byte| suits(of_first, byte, SUITS_FIRST) | suits(of_second, byte, SUITS_SECOND));
            self.out.load_byte(byte, table, byte);
            self.out.branch(false, byte, Equal, usize::from(SUITS_FIRST), not_first);
            // This falls through to `both`.
            self.rarely(not_first, |Emitter { out, .. }| {
                out.branch(true, byte, Equal, usize::from(SUITS_SECOND), second);
                out.branch(true, byte, Equal, 0, fail);
            });
        }
        if first as usize != index + 1 {
            self.out.jump(first);
        }
        self.rarely(both, |emitter| {
            emitter.push_choice(resume, &[at]);
            emitter.out.jump(first);
            emitter.out.place(resume);
            emitter.out.load(at, top, FIRST);
            emitter.out.jump(second);
        });
    }

    fn run(&mut self, index: usize) {
        let Step::Run { set, min, max, possessive, leads } = self.regexp.steps[index] else { return };
        let ([done, shorten, step_back], next) = (self.labels(), index as Label + 1);
        let Emitter { state, text, at, top, least, scratch: [byte, table, _], .. } = *self;
        self.repeat(min, index, set, self.fail);
        if !possessive {
            self.out.copy(least, at);
        }
        if max == UNBOUNDED {
            self.all_chars(index, set)
        } else {
            self.repeat(max - min, index, set, done)
        }
        self.out.place(done);
        if leads {
            self.out.store(state, offset_of!(State, fruitless_end), at);
        }
        if possessive || min == max {
            return;
        }
        self.out.branch(true, at, Equal, least, next);
        self.push_choice(shorten, &[at, least]);
        let starts = self.starts_of(index + 1);
        self.rarely(shorten, |Emitter { out, .. }| {
            out.load(at, top, FIRST);
            out.load(least, top, SECOND);
            out.copy(table, starts);
            out.place(step_back);
            out.binary(Binary::Subtract, at, at, 1);
            out.branch(true, at, Equal, least, next);
            out.load_byte(byte, text, at);
            out.load_byte(byte, table, byte);
            out.branch(true, byte, Equal, 0, step_back);
            // The choice stays open, with what is left.
            out.store(top, FIRST, at);
            out.add(top, top, size_of::<Choice>());
            out.jump(next);
        });
    }

    /// Takes `count` characters of a set, or goes to `reject` at the first that it lacks.
    fn repeat(&mut self, count: u32, index: usize, set: u32, reject: Label) {
        const UNROLLED: u32 = 4;
        if count <= UNROLLED {
            return (0..count).for_each(|_| self.one_char(index, set, reject));
        }
        let ([again, done], offset) = (self.labels(), offset_of!(State, count));
        self.out.store(self.state, offset, count as usize);
        self.out.place(again);
        self.out.push(Action::Cool { base: self.state.into(), offset: offset as i32, exit: done });
        self.one_char(index, set, reject);
        self.out.jump(again);
        self.out.place(done);
    }
}
