//! How an exit rebuilds its frames, in one row of steps.
//!
//! An exit's tables are scattered and seldom in the cache, so one that is taken keeps this digest of them.

use super::exit::Exit;
use super::recipe::Source;
use crate::backend::{Register, slot_offset};
use crate::stack::{Frame, Stack};
use crate::{CodeRef, Language, Slot};

/// Where a value is as machine code leaves.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Origin {
    Register(Register),
    /// At this offset from the stack pointer.
    Stack(u16),
    Constant(Unaligned),
    /// At this index of what `Recipe::gather` made.
    Gathered(u32),
}

/// It keeps a step to two words.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Unaligned(u64);

enum Step<L: Language> {
    /// With the pc, and how many levels the frame is deeper than the outermost.
    Push(CodeRef<L>, u32, u16),
    Set(Slot, Origin),
}

pub(crate) struct Plan<L: Language> {
    pub has_objects: bool,
    depth: Origin,
    result: Option<Origin>,
    steps: Box<[Step<L>]>,
}

/// What machine code has left.
pub(super) struct Remains<'a> {
    registers: &'a [u64; Register::COUNT],
    stack_pointer: usize,
    gathered: &'a [u64],
}

impl<'a> Remains<'a> {
    /// # Safety
    /// `stack_pointer` is that of a frame at the exit whose plan gets this.
    pub unsafe fn new(
        registers: &'a [u64; Register::COUNT],
        stack_pointer: usize,
        gathered: &'a [u64],
    ) -> Self {
        Remains { registers, stack_pointer, gathered }
    }

    #[inline(always)]
    fn read(&self, origin: Origin) -> u64 {
        match origin {
            Origin::Register(register) => self.registers[usize::from(register.0)],
            // SAFETY: the offset is that of a slot in the frame that `new` was promised.
            Origin::Stack(offset) => unsafe { *((self.stack_pointer + usize::from(offset)) as *const u64) },
            Origin::Constant(bits) => bits.0,
            Origin::Gathered(index) => self.gathered[index as usize],
        }
    }
}

/// A frame that compiled code has not made.
pub(crate) struct PlannedFrame<L: Language> {
    pub code: CodeRef<L>,
    pub pc: usize,
    /// One for each slot. A dead one is zero.
    origins: Box<[Origin]>,
}

pub struct PlannedSlots<'a> {
    origins: &'a [Origin],
    remains: &'a Remains<'a>,
}

impl<L: Language> PlannedFrame<L> {
    #[inline(always)]
    pub(super) fn slots<'a>(&'a self, remains: &'a Remains<'a>) -> PlannedSlots<'a> {
        PlannedSlots { origins: &self.origins, remains }
    }
}

impl PlannedSlots<'_> {
    #[inline(always)]
    pub(super) fn get(&self, slot: usize) -> u64 {
        self.remains.read(self.origins[slot])
    }
}

impl<L: Language> Plan<L> {
    #[cold]
    pub fn of(exit: &Exit<L>) -> Plan<L> {
        let mut origins = exit.recipe.values.iter().map(|&source| match source {
            Source::Constant(index) => Origin::Constant(Unaligned(exit.recipe.constant(index).1)),
            Source::Word(index) => match exit.recipe.inputs.get(index as usize).map(|input| input.home) {
                None => Origin::Gathered(index),
                Some(home) => match (home.slot, home.register) {
                    (Some(slot), _) => Origin::Stack(slot_offset(exit.frame_size, slot) as u16),
                    (None, register) => register.map_or(Origin::Constant(Unaligned(0)), Origin::Register),
                },
            },
        });
        let (depth, mut steps) = (origins.next().expect("a snapshot starts with the depth"), Vec::new());
        let mut levels = 0;
        for &(code, pc) in exit.place.position.frames() {
            steps.push(Step::Push(code, pc as u32, levels));
            levels += L::nesting(code.instruction(pc)) + 1;
            let slots = code.analysis().live_slots(pc).zip(&mut origins);
            steps.extend(slots.map(|(slot, origin)| Step::Set(slot as Slot, origin)));
        }
        let result = origins.next().filter(|_| exit.place.has_result);
        Plan { has_objects: !exit.recipe.objects.is_empty(), depth, result, steps: steps.into() }
    }

    /// That of the outermost frame.
    #[inline(always)]
    pub(super) fn depth(&self, remains: &Remains) -> i64 {
        remains.read(self.depth) as i64
    }

    /// What the innermost frame's call ended with, if that is where it is.
    #[inline(always)]
    pub(super) fn result(&self, remains: &Remains) -> Option<u64> {
        self.result.map(|origin| remains.read(origin))
    }

    /// The frames that `push_frames` would make, innermost first.
    #[cold]
    pub(super) fn frames(&self) -> Box<[PlannedFrame<L>]> {
        let mut frames = Vec::new();
        for step in &self.steps {
            match *step {
                Step::Push(code, pc, _) => {
                    let origins = vec![Origin::Constant(Unaligned(0)); code.frame_size].into();
                    frames.insert(0, PlannedFrame { code, pc: pc as usize, origins });
                }
                Step::Set(slot, origin) => frames[0].origins[usize::from(slot)] = origin,
            }
        }
        frames.into()
    }

    #[inline(always)]
    pub(super) fn push_frames(&self, stack: &mut Stack, remains: &Remains) {
        let (outermost, mut slots) = (self.depth(remains), std::ptr::null_mut());
        for step in &self.steps {
            match *step {
                Step::Push(code, pc, levels) => {
                    let (place, depth) = (code.place_of(pc as usize), outermost + i64::from(levels));
                    slots = Frame::slots(stack.push(code.address() as usize, place, depth, code.frame_size));
                }
                // SAFETY: a frame was pushed first, and this is one of its live slots.
                Step::Set(slot, origin) => unsafe { slots.add(slot.into()).write(remains.read(origin)) },
            }
        }
    }
}
