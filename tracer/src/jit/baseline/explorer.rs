//! A `Machine` that runs nothing, and finds the paths through an instruction by trying each outcome of each test.
//!
//! A word that was loaded from a steady field has a *guess*: what the field holds now. A test of guesses is not tried both
//! ways. It becomes a guard, as in a trace.

use super::paths::{Destination, Kind, Node, Source, analyze};
use super::runtime;
use crate::ir::{Binary, Checked, Condition, FAILED, Field, Layout, Op, Tag, Unary, Width};
use crate::stack::Frame;
use crate::writer::{BYTE, WORD};
use crate::{CodeRef, Helper, Language, Machine, Slot, Step, Stop};
use Source::{Constant, Nothing, Temporary};
use smallvec::SmallVec;
use std::mem::offset_of;
use std::ops::Deref;

/// Paths that are found after so many nodes are left to the interpreter.
const MAX_NODES: usize = 120;

#[derive(Clone, Copy)]
pub(super) enum Word {
    Constant(u64),
    Computed {
        temporary: u8,
        guess: Option<u64>,
    },
    /// What a helper returned, which is not `FAILED`.
    Returned(u8),
    /// It is loaded where it is used.
    InSlot(Slot),
}

impl Word {
    fn guess(self) -> Option<u64> {
        match self {
            Word::Constant(bits) => Some(bits),
            Word::Computed { guess, .. } => guess,
            _ => None,
        }
    }
}

pub(super) struct Explorer<'a, L: Language> {
    host: &'a mut L,
    code: CodeRef<L>,
    pc: usize,
    guesses: bool,
    nodes: Vec<Node>,
    path: Path,
    /// Whether some path took effect, and then needed the interpreter, which would repeat that.
    is_spoiled: bool,
}

#[derive(Default)]
struct Path {
    /// The outcomes of the first `known` forks, whose nodes are there already. Later forks are true.
    decisions: u32,
    known: u32,
    forks: u32,
    temporaries: u8,
    /// The forks that came before the first effect.
    first_effect: Option<u32>,
    has_ended: bool,
    /// The last constant that was put in a register.
    base: Option<(u64, u8)>,
}

fn slot_offset(slot: usize) -> u64 {
    (size_of::<Frame>() + 8 * slot) as u64
}

/// The operands for calling a function with `count` words from the slot `first` on.
fn call_operands(function: *const (), first: usize, count: usize) -> [Source; 3] {
    [function as u64, slot_offset(first), count as u64].map(Constant)
}

impl<'a, L: Language> Explorer<'a, L> {
    pub fn new(host: &'a mut L, code: CodeRef<L>) -> Self {
        let (nodes, path) = (Vec::with_capacity(2 * MAX_NODES), Path::default());
        Explorer { host, code, pc: 0, guesses: true, nodes, path, is_spoiled: false }
    }

    /// The tree of the instruction at `pc`, root first.
    pub fn explore(&mut self, pc: usize) -> &[Node] {
        (self.pc, self.guesses) = (pc, true);
        self.try_paths();
        // What is guessed may not be what it will be, as with a callee that has yet to run.
        if self.nodes[0].leads_to == Some(Destination::Step) && self.nodes.len() > 1 {
            self.guesses = false;
            self.try_paths();
        }
        &self.nodes
    }

    fn try_paths(&mut self) {
        self.nodes.clear();
        self.is_spoiled = false;
        self.follow(0, 0);
        let mut at = 0;
        while let Some(&Node { kind, .. }) = self.nodes.get(at) {
            if let Kind::Fork { guard, decisions, depth, .. } = kind {
                self.nodes[at].kind = Kind::Fork { guard, otherwise: self.nodes.len(), decisions, depth };
                self.follow(decisions, depth + 1);
            }
            at += 1;
        }
        if self.is_spoiled {
            self.nodes = vec![Node::go(Destination::Step)];
        }
        analyze(&mut self.nodes);
    }

    fn follow(&mut self, decisions: u32, known: u32) {
        self.path = Path { decisions, known, ..Path::default() };
        let instruction = *self.code.instruction(self.pc);
        _ = L::step(self, &instruction);
        self.give_up();
    }

    #[inline(always)]
    fn add(&mut self, kind: Kind, result: Option<u8>, sources: [Source; 3]) {
        if !self.path.has_ended && self.path.forks >= self.path.known {
            self.nodes.push(Node::new(kind, result, sources));
        }
    }

    fn end(&mut self, kind: Kind, source: Source) -> Step {
        self.add(kind, None, [source, Nothing, Nothing]);
        self.path.has_ended = true;
        Ok(())
    }

    /// Ends the path with a step, unless it has ended. The handler may go on, to no effect.
    fn give_up(&mut self) {
        if !self.path.has_ended {
            self.is_spoiled |= self.path.first_effect.is_some_and(|forks| forks < self.path.forks);
            _ = self.end(Kind::Go(Destination::Step), Nothing);
        }
    }

    fn refuse(&mut self) -> Word {
        self.give_up();
        Word::InSlot(0)
    }

    fn take_effect(&mut self) {
        self.path.first_effect.get_or_insert(self.path.forks);
    }

    /// Notes that a step may start here.
    fn may_step(&mut self) {
        self.is_spoiled |= self.path.first_effect.is_some() && !self.path.has_ended;
    }

    #[inline(always)]
    fn compute(&mut self, kind: Kind, sources: [Source; 3]) -> u8 {
        if self.path.temporaries == 63 {
            self.give_up();
            return 0;
        }
        self.path.temporaries += 1;
        self.add(kind, Some(self.path.temporaries), sources);
        self.path.temporaries
    }

    fn word_at(&mut self, base: Source, offset: u64) -> Source {
        Temporary(self.compute(Kind::Do(Op::Load(&WORD)), [base, Constant(offset), Nothing]))
    }

    fn set_word_at(&mut self, offset: u64, value: Source) {
        self.add(Kind::Do(Op::Store(&WORD, false)), None, [value, Source::Frame, Constant(offset)]);
    }

    fn source(&mut self, word: Word) -> Source {
        match word {
            Word::Constant(bits) => Constant(bits),
            Word::Computed { temporary, .. } | Word::Returned(temporary) => Temporary(temporary),
            Word::InSlot(slot) => self.word_at(Source::Frame, slot_offset(slot.into())),
        }
    }

    /// A constant address outside the language's state is loaded once for all its fields.
    fn base(&mut self, word: Word) -> Source {
        let state = std::ptr::from_mut(self.host) as u64;
        match (word, self.path.base) {
            (Word::Constant(bits), _) if bits.wrapping_sub(state) < size_of::<L>() as u64 => Constant(bits),
            (Word::Constant(bits), Some((loaded, temporary))) if loaded == bits => Temporary(temporary),
            (Word::Constant(bits), _) => {
                let temporary = self.compute(Kind::Copy, [Constant(bits), Nothing, Nothing]);
                self.path.base = Some((bits, temporary));
                Temporary(temporary)
            }
            _ => self.source(word),
        }
    }

    fn guard(&mut self, guard: Op, a: Source, b: Source) {
        self.may_step();
        self.add(Kind::Do(guard), None, [a, b, Nothing]);
    }

    /// `guard` makes the operation that exits unless the test has some truth.
    fn decide(&mut self, guard: impl Fn(bool) -> Op, guess: Option<bool>, a: Source, b: Source) -> bool {
        if let Some(truth) = guess {
            self.guard(guard(truth), a, b);
            return truth;
        }
        let Path { decisions, known, forks: depth, .. } = self.path;
        if depth >= known && (self.nodes.len() >= MAX_NODES || depth + 1 == u32::BITS) {
            self.give_up();
        }
        if self.path.has_ended {
            return false;
        }
        self.add(Kind::Fork { guard: guard(true), otherwise: 0, decisions, depth }, None, [a, b, Nothing]);
        self.path.decisions |= u32::from(depth >= known) << depth;
        self.path.forks += 1;
        self.path.decisions >> depth & 1 == 1
    }

    fn publish(&mut self) {
        self.set_word_at(offset_of!(Frame, place) as u64, Constant(self.code.place_of(self.pc) as u64));
    }

    fn depth_plus(&mut self, levels: i64) -> Source {
        let depth = self.word_at(Source::Frame, offset_of!(Frame, depth) as u64);
        Temporary(self.compute(Kind::Do(Op::Binary(Binary::Add)), [depth, Constant(levels as u64), Nothing]))
    }

    /// Makes a call that may run other code, with the frame as deep as the instruction meanwhile, and goes on after it.
    /// If the call does not simply return, `runtime::after_call` puts the depth back.
    fn call_nested(&mut self, kind: Kind, sources: impl FnOnce(&mut Self) -> [Source; 3]) -> Step {
        let instruction = *self.code.instruction(self.pc);
        let deepen = |this: &mut Self, sign: i64| {
            if let levels @ 1.. = L::nesting(&instruction) {
                let depth = this.depth_plus(sign * i64::from(levels));
                this.set_word_at(offset_of!(Frame, depth) as u64, depth);
            }
        };
        self.begin_call();
        deepen(self, 1);
        let sources = sources(self);
        let result = self.compute(kind, sources);
        deepen(self, -1);
        L::resume(self, &instruction, Some(Word::Returned(result)))
    }

    /// Returns the slot of the first.
    fn place_above_frame(&mut self, words: impl Iterator<Item = Word>) -> usize {
        for (word, slot) in words.zip(self.code.frame_size..) {
            let value = self.source(word);
            self.set_word_at(slot_offset(slot), value);
        }
        self.code.frame_size
    }

    fn begin_call(&mut self) {
        self.publish();
        self.may_step();
        self.take_effect();
    }

    fn target(&self, offset: i32) -> usize {
        self.pc.wrapping_add_signed(offset as isize)
    }
}

impl<'a, L: Language> Machine<L> for Explorer<'a, L> {
    type Word = Word;

    const RECORDING: bool = false;
    const EXPLORING: bool = true;

    fn host(&mut self) -> &mut L {
        self.host
    }

    fn assume(&mut self, _: u64) {
        self.give_up();
    }

    fn constant(&mut self, bits: u64) -> Word {
        Word::Constant(bits)
    }

    fn float_constant(&mut self, _: f64) -> Word {
        self.refuse()
    }

    fn peek(&self, word: Word) -> u64 {
        word.guess().unwrap_or(0)
    }

    fn is_constant(&self, word: Word) -> bool {
        matches!(word, Word::Constant(_))
    }

    fn promote(&mut self, word: Word) -> u64 {
        match word.guess() {
            Some(bits) => _ = self.is(word, bits),
            None => self.give_up(),
        }
        self.peek(word)
    }

    fn misses(&self) -> u32 {
        0
    }

    fn postpone(&mut self, _: &'static str) -> Step {
        self.rare_path()
    }

    fn leave_to_interpreter(&mut self) -> Step {
        self.rare_path()
    }

    fn rare_path(&mut self) -> Step {
        self.give_up();
        Err(Stop(()))
    }

    fn less_likely(&mut self) {
        self.add(Kind::LessLikely, None, [Nothing; 3]);
    }

    fn suspend(&mut self) -> Step {
        self.rare_path()
    }

    fn test(&mut self, condition: Condition, a: Word, b: Word) -> bool {
        match (a, b) {
            (Word::Constant(a), Word::Constant(b)) => return condition.apply(a, b),
            (Word::Returned(_), Word::Constant(FAILED)) if condition == Condition::Equal => return false,
            _ => {}
        }
        let guess = a.guess().zip(b.guess()).map(|(a, b)| condition.apply(a, b));
        let (a, b) = (self.source(a), self.source(b));
        self.decide(|truth| Op::Guard(condition, truth), guess, a, b)
    }

    fn has_tag(&mut self, word: Word, tag: &'static Tag) -> bool {
        if let Word::Constant(bits) = word {
            return tag.matches(bits);
        }
        let source = self.source(word);
        self.decide(
            |truth| Op::GuardTag(tag, truth),
            word.guess().map(|bits| tag.matches(bits)),
            source,
            Nothing,
        )
    }

    /// They are all on floats.
    fn unary(&mut self, _: Unary, _: Word) -> Word {
        self.refuse()
    }

    fn binary(&mut self, op: Binary, a: Word, b: Word) -> Word {
        if let (Word::Constant(a), Word::Constant(b)) = (a, b) {
            return Word::Constant(op.apply(a, b));
        }
        let sources = [self.source(a), self.source(b), Nothing];
        let guess = a.guess().zip(b.guess()).map(|(a, b)| op.apply(a, b));
        Word::Computed { temporary: self.compute(Kind::Do(Op::Binary(op)), sources), guess }
    }

    fn checked(&mut self, op: Checked, a: Word, b: Word) -> Option<Word> {
        self.may_step();
        let sources = [self.source(a), self.source(b), Nothing];
        Some(Word::Computed { temporary: self.compute(Kind::Do(Op::Checked(op)), sources), guess: None })
    }

    fn load(&mut self, field: &'static Field, base: Word, index: Option<Word>) -> Word {
        if field.width == Width::Float || self.path.has_ended {
            return self.refuse();
        }
        let is_guessed = self.guesses && index.is_none() && L::is_steady(field);
        // SAFETY: the base is a word that exists now, and has passed the handler's tests.
        let guess = base.guess().filter(|_| is_guessed).map(|base| unsafe { field.read(base, 0) });
        let sources = [self.base(base), index.map_or(Nothing, |index| self.source(index)), Nothing];
        Word::Computed { temporary: self.compute(Kind::Do(Op::Load(field)), sources), guess }
    }

    fn store(&mut self, field: &'static Field, base: Word, index: Option<Word>, value: Word) {
        let sources =
            [self.source(value), self.base(base), index.map_or(Nothing, |index| self.source(index))];
        self.take_effect();
        self.add(Kind::Do(Op::Store(field, field.barrier)), None, sources);
    }

    fn allocate(&mut self, layout: Layout, words: &[Word]) -> Word {
        let mut sources = [Nothing; 3];
        sources.iter_mut().zip(words).for_each(|(source, &word)| *source = self.source(word));
        let object = self.compute(Kind::Do(Op::New(layout)), sources);
        for (index, &word) in (0..).zip(words).skip(sources.len()) {
            let (value, offset) = (self.source(word), 8 * index - u64::from(layout.tag.bits));
            self.add(Kind::Do(Op::Store(&WORD, false)), None, [value, Temporary(object), Constant(offset)]);
        }
        Word::Computed { temporary: object, guess: None }
    }

    /// The helper reads its arguments where they are if those are slots in a row, and else from above the frame.
    fn call(&mut self, helper: &'static Helper<L>, _: u32, args: &[Word]) -> Word {
        let mut first = if let [Word::InSlot(first), ..] = *args { usize::from(first) } else { 0 };
        if !args
            .iter()
            .zip(first..)
            .all(|(&arg, at)| matches!(arg, Word::InSlot(slot) if usize::from(slot) == at))
        {
            first = self.place_above_frame(args.iter().copied());
        }
        self.begin_call();
        Word::Returned(
            self.compute(Kind::CallHelper, call_operands(helper.callee.address, first, args.len())),
        )
    }

    fn code(&self) -> CodeRef<L> {
        self.code
    }

    fn pc(&self) -> usize {
        self.pc
    }

    fn get(&mut self, slot: Slot) -> Word {
        let sources = [Source::Frame, Constant(slot_offset(slot.into())), Nothing];
        Word::Computed { temporary: self.compute(Kind::Do(Op::Load(&WORD)), sources), guess: None }
    }

    fn set(&mut self, slot: Slot, word: Word) {
        let value = self.source(word);
        self.take_effect();
        self.set_word_at(slot_offset(slot.into()), value);
    }

    fn slots(&mut self, first: Slot, count: usize) -> impl Deref<Target = [Word]> + use<'a, L> {
        (0..count).map(|index| Word::InSlot(first + index as Slot)).collect::<SmallVec<[Word; 8]>>()
    }

    fn advance(&mut self) -> Step {
        self.jump(1)
    }

    fn jump(&mut self, offset: i32) -> Step {
        self.end(Kind::Go(Destination::Instruction(self.target(offset))), Nothing)
    }

    fn loop_back(&mut self, offset: i32) -> Step {
        self.may_step();
        if let Some(attention) = self.host.attention() {
            let byte =
                self.compute(Kind::Do(Op::Load(&BYTE)), [Constant(attention as u64), Nothing, Nothing]);
            self.guard(Op::Guard(Condition::Equal, true), Temporary(byte), Constant(0));
        }
        let head = self.target(offset);
        self.end(Kind::LoopBack(head), Constant(self.code.sites[head].heat.as_ptr() as u64))
    }

    /// The callee checks, and refuses a call for which there is no room.
    fn can_call(&mut self) -> bool {
        true
    }

    fn has_room(&mut self, levels: u16) -> bool {
        let limit = &raw const self.host.stack().depth_limit as u64;
        let (depth, limit) = (self.depth_plus(levels.into()), self.word_at(Constant(limit), 0));
        self.guard(Op::Guard(Condition::Less, false), limit, depth);
        true
    }

    fn pass(&mut self, parameter: usize, word: Word) {
        let value = self.source(word);
        self.set_word_at(slot_offset(self.code.frame_size) + slot_offset(parameter), value);
    }

    fn call_code(&mut self, code: Word, _: usize) -> Step {
        self.call_nested(Kind::CallCode, |this| [this.source(code), Nothing, Nothing])
    }

    fn call_out(&mut self, helper: &'static Helper<L>, args: &[Word]) -> Step {
        if args.len() >= runtime::CALL_OUT_WORDS {
            return self.rare_path();
        }
        let first = self
            .place_above_frame(args.iter().copied().chain([Word::Constant(helper.callee.address as u64)]));
        self.call_nested(Kind::CallOut, |_| {
            call_operands(runtime::call_out::<L> as *const (), first, args.len())
        })
    }

    fn leave(&mut self, result: Option<Word>) -> Step {
        let result = result.map_or(Constant(FAILED), |result| self.source(result));
        self.end(Kind::Return, result)
    }
}
