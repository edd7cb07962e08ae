//! Writing actions by hand, with branches between them and no register allocator.

use crate::backend::Operand::Constant;
use crate::backend::{Action, Lowered, Operand, Register, Registers};
use crate::ir::{Binary, Condition, Field, Op, Width};
use smallvec::SmallVec;

/// The word at a base plus a number of bytes.
pub(crate) static WORD: Field = Field::fixed("word", 0);

pub(crate) static BYTE: Field = Field { width: Width::Byte, ..Field::fixed("byte", 0) };

/// A place in the code.
pub type Label = u32;

/// The rarer paths go after all the rest.
#[derive(Clone, Copy)]
pub enum Section {
    Main,
    Rare,
}

pub struct Writer {
    pub registers: &'static Registers,
    pub section: Section,
    pub(crate) frame_size: u32,
    pub(crate) sections: [Vec<(Action, u32)>; 2],
    labels: Vec<(Section, u32)>,
}

impl Writer {
    /// The first `labels` labels are made already. It sets room aside for so many `pieces` of source.
    pub(crate) fn new(
        registers: &'static Registers,
        frame_size: u32,
        labels: usize,
        pieces: usize,
    ) -> Writer {
        const ACTIONS_PER_PIECE: usize = 16;
        // In the end the main section takes the rare one's actions too.
        let sections = [1, 2].map(|share| Vec::with_capacity(ACTIONS_PER_PIECE / share * (pieces + 2)));
        let labels = vec![(Section::Main, 0); labels];
        Writer { registers, frame_size, section: Section::Main, sections, labels }
    }

    #[inline(always)]
    pub fn push(&mut self, action: Action) {
        self.sections[self.section as usize].push((action, 0));
    }

    #[inline(always)]
    pub fn act(&mut self, op: Op, result: Option<Register>, args: &[Operand], exit: Option<Label>) {
        let padded = std::array::from_fn(|index| args.get(index).copied().unwrap_or(Constant(0)));
        self.push(Action::Do { op, result, args: SmallVec::from_buf_and_len(padded, args.len()), exit });
    }

    pub fn copy(&mut self, to: Register, from: impl Into<Operand>) {
        self.push(Action::Move { to: to.into(), from: from.into() });
    }

    pub fn load(&mut self, to: Register, base: impl Into<Operand>, offset: usize) {
        self.act(Op::Load(&WORD), Some(to), &[base.into(), offset.into()], None);
    }

    pub fn load_byte(&mut self, to: Register, base: impl Into<Operand>, index: impl Into<Operand>) {
        self.act(Op::Load(&BYTE), Some(to), &[base.into(), index.into()], None);
    }

    pub fn store(&mut self, base: impl Into<Operand>, offset: usize, value: impl Into<Operand>) {
        self.act(Op::Store(&WORD, false), None, &[value.into(), base.into(), offset.into()], None);
    }

    pub fn binary(&mut self, op: Binary, to: Register, a: impl Into<Operand>, b: impl Into<Operand>) {
        self.act(Op::Binary(op), Some(to), &[a.into(), b.into()], None);
    }

    pub fn add(&mut self, to: Register, from: Register, amount: usize) {
        self.binary(Binary::Add, to, from, amount);
    }

    /// Goes to `target` if the condition has this truth.
    pub fn branch(
        &mut self,
        truth: bool,
        a: Register,
        condition: Condition,
        b: impl Into<Operand>,
        target: Label,
    ) {
        self.act(Op::Guard(condition, !truth), None, &[a.into(), b.into()], Some(target));
    }

    pub fn jump(&mut self, target: Label) {
        self.act(Op::Exit, None, &[], Some(target));
    }

    pub fn new_label(&mut self) -> Label {
        self.labels.push((Section::Main, 0));
        self.labels.len() as Label - 1
    }

    pub fn place(&mut self, label: Label) {
        self.labels[label as usize] = (self.section, self.sections[self.section as usize].len() as u32);
    }

    pub(crate) fn finish(self, entry_frame_size: Option<u32>) -> Lowered {
        let [mut actions, rare] = self.sections;
        let starts = [0, actions.len() as u32];
        let labels = self.labels.iter().map(|&(section, at)| starts[section as usize] + at).collect();
        actions.extend(rare);
        Lowered { actions, entry_frame_size, frame_size: self.frame_size, labels }
    }
}
