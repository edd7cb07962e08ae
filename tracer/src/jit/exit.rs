//! Exits: how to get from a trace's registers back to the interpreter's frames.

use super::UnitId;
use super::events::ExitName;
use crate::backend::{Operand, slot_offset};
use crate::ir::{Class, Layout, Op, Ref, Trace};
use crate::optimizer::Facts;
use crate::regalloc::Home;
use crate::{CodeRef, Language};
use smallvec::SmallVec;
use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

pub(crate) type ExitId = u32;

/// The code and pc of each frame of a unit, outermost first.
pub(crate) struct Location<L: Language>(pub Rc<[(CodeRef<L>, usize)]>);

impl<L: Language> Location<L> {
    pub fn frames(&self) -> &[(CodeRef<L>, usize)] {
        &self.0
    }

    fn key(&self) -> impl Iterator<Item = (u64, usize)> {
        self.0.iter().map(|&(code, pc)| (code.address(), pc))
    }
}

impl<L: Language> Clone for Location<L> {
    fn clone(&self) -> Self {
        Location(self.0.clone())
    }
}

impl<L: Language> PartialEq for Location<L> {
    fn eq(&self, other: &Self) -> bool {
        self.key().eq(other.key())
    }
}

impl<L: Language> Eq for Location<L> {}

impl<L: Language> Hash for Location<L> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().for_each(|frame| frame.hash(state));
    }
}

/// How a bridge goes on from an exit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Resumption {
    /// With the instruction.
    Instruction,
    /// With a jump to a label at this merge point, or with a new label.
    Arrival,
    /// The same, but a label has just refused these values, so a jump could go round for ever.
    Rejected,
    /// With the result of the instruction's call.
    Returned,
    /// With the failure of that call.
    Abnormal,
    /// It does not: the interpreter must take over.
    Never,
}

/// What the values of a snapshot mean: the call depth, the live slots of each frame, and perhaps a result.
pub(crate) struct ExitPoint<L: Language> {
    pub position: Location<L>,
    pub resumption: Resumption,
    pub has_result: bool,
    pub misses: u32,
}

impl<L: Language> Clone for ExitPoint<L> {
    fn clone(&self) -> Self {
        ExitPoint { position: self.position.clone(), ..*self }
    }
}

pub(crate) struct Input {
    pub class: Class,
    pub home: Home,
    pub facts: Facts,
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Constant(Class, u64),
    /// An index into the inputs followed by the objects.
    Word(u32),
}

/// How to make the values of a snapshot.
pub(crate) struct Recipe {
    pub inputs: Vec<Input>,
    /// Each after those that it holds.
    pub objects: Vec<(Layout, Vec<Source>)>,
    pub values: Vec<Source>,
}

/// What taking it needs comes first, and shares a line of the cache.
#[repr(C)]
pub(crate) struct Exit<L: Language> {
    pub unit: UnitId,
    pub frame_size: u32,
    /// Times to take it before a bridge is recorded.
    pub heat: Cell<u32>,
    /// It is made when the exit is first taken.
    pub plan: std::cell::OnceCell<super::rebuild::Plan<L>>,
    pub place: ExitPoint<L>,
    pub name: ExitName,
    /// The guard and its operands, while the JIT is observed.
    pub guard: Option<Box<(Op, SmallVec<[Operand; 3]>)>>,
    pub recipe: Recipe,
    pub branches: SmallVec<[usize; 2]>,
    /// Whether it is a trace's end, and no guard.
    pub is_unconditional: bool,
    /// How many guards have failed on the way from the last label to its trace.
    pub generation: u32,
    pub times_hot: Cell<u32>,
    pub attempts: Cell<u32>,
}

type Words = SmallVec<[Ref; 32]>;

impl Recipe {
    pub fn new(trace: &Trace, at: Ref, homes: &[(Ref, Home)], known: &[(Ref, Facts)]) -> Recipe {
        let inputs = homes.iter().map(|&(value, home)| {
            let facts =
                known.iter().find(|&&(other, _)| other == value).map_or(Facts::UNKNOWN, |&(_, facts)| facts);
            Input { class: trace.class(value), home, facts }
        });
        let mut recipe = Recipe { inputs: inputs.collect(), objects: Vec::new(), values: Vec::new() };
        let mut words: Words = homes.iter().map(|&(value, _)| value).collect();
        recipe.values =
            trace.snapshot_values(at).iter().map(|&value| recipe.source(trace, value, &mut words)).collect();
        recipe
    }

    fn source(&mut self, trace: &Trace, value: Ref, words: &mut Words) -> Source {
        match (trace[value].op, words.iter().position(|&word| word == value)) {
            (Op::Constant(class, bits), _) => Source::Constant(class, bits),
            (_, Some(index)) => Source::Word(index as u32),
            (Op::Virtual(layout), _) => {
                let contents =
                    trace[value].args.iter().map(|&word| self.source(trace, word, words)).collect();
                self.objects.push((layout, contents));
                words.push(value);
                Source::Word(words.len() as u32 - 1)
            }
            _ => unreachable!("the allocator gives each leaf of a snapshot a home"),
        }
    }

    /// Reads the inputs and builds the objects, each once, into `words`. `registers` may be empty at a call,
    /// where only the result is in one.
    ///
    /// # Safety
    /// The frame at `stack_pointer` is stopped at this recipe's exit, or at the call just before it.
    pub unsafe fn gather<L: Language>(
        &self,
        host: &mut L,
        registers: &[u64],
        stack_pointer: usize,
        frame_size: u32,
        words: &mut Vec<u64>,
    ) {
        words.clear();
        words.reserve(self.inputs.len() + self.objects.len());
        // SAFETY: the caller's promise.
        words.extend(
            self.inputs.iter().map(|input| unsafe { input.read(registers, stack_pointer, frame_size) }),
        );
        for (layout, contents) in &self.objects {
            let object =
                crate::concrete::allocate(host, *layout, contents.iter().map(|source| source.read(words)));
            words.push(object);
        }
    }
}

impl Input {
    /// # Safety
    /// As for `Recipe::gather`.
    #[inline(always)]
    pub unsafe fn read(&self, registers: &[u64], stack_pointer: usize, frame_size: u32) -> u64 {
        match (self.home.slot, self.home.register) {
            // SAFETY: the caller's promise.
            (Some(slot), _) => unsafe {
                *((stack_pointer + slot_offset(frame_size, slot) as usize) as *const u64)
            },
            (None, Some(register)) => registers.get(register.0 as usize).copied().unwrap_or(0),
            (None, None) => 0,
        }
    }
}

impl Source {
    #[inline(always)]
    pub fn read(self, words: &[u64]) -> u64 {
        match self {
            Source::Constant(_, bits) => bits,
            Source::Word(index) => words[index as usize],
        }
    }
}
