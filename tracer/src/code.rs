//! A function's instructions, and what the recorder needs to know of their flow.

use crate::jit::Baseline;
use crate::{Language, Slot};
use smallvec::SmallVec;
use std::cell::{Cell, OnceCell};
use std::ptr::NonNull;

/// What one instruction does, as far as liveness and merge points go.
#[derive(Default)]
pub struct Flow {
    pub reads: SmallVec<[Slot; 4]>,
    /// The slots that it sets on the way to each of `successors`.
    pub writes: SmallVec<[Slot; 2]>,
    pub successors: SmallVec<[usize; 2]>,
    /// Where it goes, with nothing written, if its call ends abnormally.
    pub on_failure: Option<usize>,
    /// Whether it goes to its successor by `Machine::loop_back`.
    pub loops_back: bool,
}

#[repr(C)]
pub(crate) struct CodeCell<I> {
    pub instruction: I,
    /// The interpreter takes one from it each time that it runs the instruction. So at the head of a loop it is the iterations
    /// left before the driver looks at that.
    pub heat: Cell<i32>,
}

/// What a call reads comes first, in one line of the cache.
#[repr(C, align(64))]
pub struct Code<L: Language> {
    /// What compiled code calls: the unit of this function, or the way into the interpreter. It must be first.
    pub(crate) entry: Cell<usize>,
    /// What baseline code calls: a C function of the language's state and this code.
    pub(crate) baseline_entry: Cell<usize>,
    pub(crate) sites: Box<[CodeCell<L::Instruction>]>,
    pub(crate) frame_size: usize,
    /// Calls left before the driver looks at it.
    pub(crate) heat: Cell<i32>,
    /// Parameters are the first slots.
    pub parameters: u32,
    /// Whether frames of this code belong in its baseline code.
    pub(crate) runs_as_baseline: Cell<bool>,
    /// How often a first heat was used up with too little done to repay baseline code.
    pub(crate) times_warm: Cell<u16>,
    /// Whether it has been put among `Jit::waiting`.
    pub(crate) is_waiting: Cell<bool>,
    pub(crate) baseline: OnceCell<Option<Box<Baseline>>>,
    pub data: L::CodeData,
    /// A word that keeps this code alive while the collector finds it.
    pub owner: u64,
    pub(crate) analysis: OnceCell<Analysis>,
}

/// A `Code`, valid until `Jit::retain_codes` drops it.
pub struct CodeRef<L: Language>(pub(crate) NonNull<Code<L>>);

impl<L: Language> Clone for CodeRef<L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L: Language> Copy for CodeRef<L> {}

impl<L: Language> PartialEq for CodeRef<L> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<L: Language> std::ops::Deref for CodeRef<L> {
    type Target = Code<L>;

    #[inline(always)]
    fn deref(&self) -> &Code<L> {
        // SAFETY: the JIT frees a code only once the language says that nothing refers to it.
        unsafe { self.0.as_ref() }
    }
}

impl<L: Language> CodeRef<L> {
    /// The word that `Machine::call_code` takes. It is a multiple of eight.
    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0.as_ptr() as u64
    }

    /// The inverse of `address`, for a code that is still alive.
    #[inline(always)]
    pub fn at(address: u64) -> CodeRef<L> {
        debug_assert_ne!(address, 0);
        // SAFETY: `address` gave this word, from a pointer that was not null.
        CodeRef(unsafe { NonNull::new_unchecked(address as *mut Code<L>) })
    }

    /// Whether a slot's value is still needed before the instruction at `pc`. If not, it may hold anything.
    pub fn is_live(self, pc: usize, slot: Slot) -> bool {
        self.analysis().live_slots(pc).any(|live| live == slot.into())
    }

    pub(crate) fn patch(self, pc: usize, change: impl FnOnce(&mut L::Instruction)) {
        self.analysis();
        // SAFETY: the code is alive, and a machine that is in a call reads its instruction anew afterwards.
        change(unsafe { &mut (*self.0.as_ptr()).sites[pc].instruction });
    }

    /// Like `deref`, for as long as the caller knows the code to be alive.
    pub fn get<'a>(self) -> &'a Code<L> {
        // SAFETY: as for `deref`.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(crate) fn analysis<'a>(self) -> &'a Analysis {
        self.get().analysis.get_or_init(|| Analysis::of(self))
    }
}

impl<L: Language> Code<L> {
    pub fn instruction(&self, pc: usize) -> &L::Instruction {
        &self.sites[pc].instruction
    }

    pub fn instruction_count(&self) -> usize {
        self.sites.len()
    }

    #[inline(always)]
    pub(crate) fn place_of(&self, pc: usize) -> usize {
        self.sites.as_ptr().wrapping_add(pc) as usize
    }

    #[inline(always)]
    pub(crate) fn pc_of(&self, place: usize) -> usize {
        (place - self.place_of(0)) / size_of::<CodeCell<L::Instruction>>()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Merge {
    None,
    Join,
    /// With the last instruction that jumps back here.
    Loop(usize),
}

pub(crate) struct Analysis {
    /// For each instruction, a bit for each slot that is live before it.
    live: Vec<u64>,
    words: usize,
    pub merges: Vec<Merge>,
    /// For each instruction, the most wrong guesses in a row that any unit has made there.
    pub misses: Vec<Cell<u8>>,
    writes: Vec<SmallVec<[Slot; 2]>>,
}

impl Analysis {
    fn of<L: Language>(code: CodeRef<L>) -> Analysis {
        let flows: Vec<Flow> = (0..code.sites.len()).map(|pc| L::flow(code, pc)).collect();
        let mut merges = vec![Merge::None; flows.len()];
        let mut reached = vec![false; flows.len()];
        for (pc, flow) in flows.iter().enumerate() {
            for &next in flow.successors.iter().chain(&flow.on_failure) {
                if std::mem::replace(&mut reached[next], true) && merges[next] == Merge::None {
                    merges[next] = Merge::Join;
                }
                if flow.loops_back && flow.successors.contains(&next) {
                    merges[next] = Merge::Loop(pc);
                }
            }
        }
        let words = code.frame_size.div_ceil(64);
        let mut live = vec![0; flows.len() * words];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (pc, flow) in flows.iter().enumerate().rev() {
                for word in 0..words {
                    let mask = |slots: &[Slot]| {
                        slots
                            .iter()
                            .filter(|&&slot| slot as usize / 64 == word)
                            .fold(0, |mask, slot| mask | 1u64 << (slot % 64))
                    };
                    let after =
                        flow.successors.iter().fold(0, |after, next| after | live[next * words + word]);
                    let on_failure = flow.on_failure.map_or(0, |next| live[next * words + word]);
                    let before = after & !mask(&flow.writes) | on_failure | mask(&flow.reads);
                    changed |= std::mem::replace(&mut live[pc * words + word], before) != before;
                }
            }
        }
        Analysis {
            live,
            words,
            merges,
            misses: vec![Cell::new(0); flows.len()],
            writes: flows.into_iter().map(|flow| flow.writes).collect(),
        }
    }

    #[inline]
    pub fn live_slots(&self, pc: usize) -> impl Iterator<Item = usize> {
        let (&first, mut rest) =
            self.live[pc * self.words..][..self.words].split_first().expect("a frame has a slot");
        let (mut bits, mut base) = (first, 0);
        std::iter::from_fn(move || {
            while bits == 0 {
                (bits, base) = (*rest.split_off_first()?, base + 64);
            }
            let slot = base + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(slot)
        })
    }

    pub fn is_written_in(&self, slot: usize, pcs: std::ops::RangeInclusive<usize>) -> bool {
        self.writes[pcs].iter().flatten().any(|&written| written as usize == slot)
    }
}
