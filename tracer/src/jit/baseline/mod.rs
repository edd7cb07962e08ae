//! Baseline code: the usual paths through each instruction of a function, as machine code.
//!
//! It runs on the interpreter's frames, keeps nothing in registers between instructions, and assumes nothing. Any other
//! path is a *step*: the interpreter runs that one instruction. So is each instruction that had hardly run when the code was made,
//! until such steps have paid for a new version. Only patching a function ends the use of its baseline code.

mod explorer;
mod lowering;
mod paths;
mod runtime;

use super::policy::{runs_for_baseline, work_for_baseline};
use super::space::{Room, Space};
use super::{Anchor, Jit};
use crate::{CodeRef, Language};
use lowering::Routines;
pub(crate) use runtime::{call_through_driver, enter};
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::io;

/// The interpreter keeps a longer function, whose branches might not reach across it.
const MAX_INSTRUCTIONS: usize = 4000;

/// One function's baseline code.
pub(crate) struct Baseline {
    /// One for each version. Frames may still be running any.
    rooms: RefCell<SmallVec<[Room; 1]>>,
    /// The address of `Routines::left_out`, which lies before all functions.
    base: usize,
    /// By instruction, from `base`. So it is zero for one that was left out.
    offsets: Box<[Cell<u32>]>,
    /// How many more steps through instructions that were left out pay for the next version.
    steps_left: Cell<u64>,
}

/// What all baseline code shares.
pub(super) struct Shared {
    space: Space,
    routines: Routines,
    /// Whether a function did not fit, and none has died since. Meanwhile the others stay interpreted.
    is_full: bool,
}

impl Shared {
    fn new<L: Language>(host: &mut L) -> io::Result<Shared> {
        let (hooks, top) = (runtime::hooks(host), &raw const host.stack().top as u64);
        let jit = host.jit();
        let mut space = Space::new(jit.backend(), jit.settings.arena_size / 2, hooks)?;
        let routines = Routines::new::<L>(jit.backend().registers(), top, |lowered| {
            Ok(space.add(jit.backend(), lowered)?.expect("the least arena holds the routines").0.code.start)
        })?;
        Ok(Shared { space, routines, is_full: false })
    }
}

impl<L: Language> Jit<L> {
    /// The heat that a function or a loop has at first.
    pub(super) fn first_heat(&self) -> i32 {
        let baseline = self.settings.baseline_threshold.filter(|_| self.settings.threshold.is_some());
        self.heat(0).min(baseline.map_or(i32::MAX, |threshold| threshold.try_into().unwrap_or(i32::MAX)))
    }

    pub(super) fn baseline_bytes(&self) -> usize {
        self.baseline.as_ref().map_or(0, |shared| shared.space.taken)
    }

    pub(super) fn release_baseline(&mut self, baseline: Baseline) {
        let shared = self.baseline.as_mut().expect("the code is in the arena");
        baseline.rooms.into_inner().into_iter().for_each(|room| shared.space.release(room));
        shared.is_full = false;
    }

    /// Where baseline code runs the instruction at `pc`, if it does.
    #[inline]
    pub(crate) fn baseline_address(code: CodeRef<L>, pc: usize) -> Option<usize> {
        let baseline = code.baseline.get()?.as_ref().filter(|_| code.runs_as_baseline.get())?;
        Some(baseline.base + baseline.offsets[pc].get() as usize)
    }

    /// Makes the baseline code of a function in which `anchor` has used up its heat, if that is worth it by now or the anchor is
    /// due for a trace. Says whether it is.
    #[cold]
    pub(crate) fn warm_up(host: &mut L, anchor: Anchor<L>) -> bool {
        let (jit, code) = (host.jit(), anchor.code);
        let (first, all) = (jit.first_heat(), jit.heat(0));
        let rest = all.saturating_sub(first.saturating_mul(i32::from(code.times_warm.get()) + 1)).max(0);
        let least = runs_for_baseline(first as u32, 0);
        let runs = || code.sites.iter().map(|site| first.saturating_add(1).saturating_sub(site.heat.get()));
        let (count, work) = runs()
            .filter(|&runs| runs >= least)
            .fold((0, 0), |(count, work), runs| (count + 1, work + runs as u64));
        if rest > 0 && work < work_for_baseline(first as u32, count) && code.times_warm.get() < u16::MAX {
            code.times_warm.update(|times| times + 1);
            anchor.heat().set(first - least);
            return false;
        }
        let is_wanted = jit.settings.threshold.and(jit.settings.baseline_threshold).is_some()
            && code.sites.len() <= MAX_INSTRUCTIONS;
        let chosen: Option<Vec<bool>> = is_wanted.then(|| runs().map(|runs| runs >= least).collect());
        let baseline = chosen.and_then(|chosen| first_version(host, code, &chosen));
        code.runs_as_baseline.set(code.baseline.get_or_init(|| baseline).is_some());
        // From here on, an instruction's heat tells whether it has run since.
        code.sites.iter().for_each(|site| site.heat.set(all));
        code.heat.set(all);
        anchor.heat().set(rest);
        rest == 0
    }

    /// Changes an instruction, for frames that are running too. Its `Flow` stays that of the old one, and traces
    /// stay as they are: each unit assumes the `owner` of its code, for the language to invalidate.
    pub fn patch(&self, code: CodeRef<L>, pc: usize, change: impl FnOnce(&mut L::Instruction)) {
        code.patch(pc, change);
        if let (Some(Some(baseline)), Some(shared)) = (code.baseline.get(), &self.baseline) {
            baseline.rooms.borrow().iter().for_each(|room| shared.space.invalidate(room));
            code.baseline_entry.set(call_through_driver::<L> as *const () as usize);
            code.runs_as_baseline.set(false);
        }
    }
}

fn first_version<L: Language>(host: &mut L, code: CodeRef<L>, chosen: &[bool]) -> Option<Box<Baseline>> {
    if host.jit().baseline.is_none() {
        let shared = Shared::new(host).inspect_err(|error| host.jit().give_up(error)).ok()?;
        host.jit().baseline = Some(shared);
    }
    let (base, offsets) =
        (host.jit().baseline.as_ref()?.routines.left_out, vec![Cell::new(0); chosen.len()].into());
    let baseline = Box::new(Baseline { rooms: RefCell::default(), base, offsets, steps_left: Cell::new(0) });
    baseline.add_version(host, code, chosen).map(|()| {
        host.jit().statistics.baselines += 1;
        baseline
    })
}

impl Baseline {
    /// Counts a step of the instruction at `pc`, if that was left out. Says whether it was.
    #[inline(always)]
    fn counts_step<L: Language>(&self, host: &mut L, code: CodeRef<L>, pc: usize) -> bool {
        let was_left_out = self.offsets[pc].get() == 0;
        if was_left_out && self.steps_left.replace(self.steps_left.get().wrapping_sub(1)) == 0 {
            self.widen(host, code);
        }
        was_left_out
    }

    /// Makes a version that also has the instructions which have run since the first.
    #[cold]
    fn widen<L: Language>(&self, host: &mut L, code: CodeRef<L>) {
        let jit = host.jit();
        let (all, least) =
            (jit.heat(0), runs_for_baseline(jit.first_heat() as u32, self.rooms.borrow().len()));
        let chosen: Vec<bool> = (code.sites.iter().zip(&self.offsets))
            .map(|(site, offset)| offset.get() != 0 || i32::from(site.heat.get() != all) >= least)
            .collect();
        if code.runs_as_baseline.get() {
            self.add_version(host, code, &chosen);
        }
    }

    /// Compiles the `chosen` instructions. `None` has changed nothing.
    fn add_version<L: Language>(&self, host: &mut L, code: CodeRef<L>, chosen: &[bool]) -> Option<()> {
        let routines = host.jit().baseline.as_ref().filter(|shared| !shared.is_full)?.routines;
        let registers = host.jit().backend().registers();
        let lowered = lowering::function(host, code, chosen, registers, routines);
        let jit = host.jit();
        let Jit { baseline: Some(shared), backend: Some(backend), .. } = jit else {
            unreachable!("both were just used")
        };
        let added = shared.space.add(&**backend, &lowered);
        shared.is_full = !matches!(added, Ok(Some(_)));
        let (room, assembled) = added.inspect_err(|error| jit.give_up(error)).ok()??;
        let mut count = 0;
        for pc in (0..chosen.len()).filter(|&pc| chosen[pc]) {
            self.offsets[pc].set((lowered.address_of(pc as u32, &assembled) - self.base) as u32);
            count += 1;
        }
        // A step takes about twice as long as an instruction in the interpreter.
        self.steps_left.set(work_for_baseline(jit.first_heat() as u32, count) / 2);
        code.baseline_entry.set(room.code.start);
        host.note_memory(room.code.len());
        self.rooms.borrow_mut().push(room);
        Some(())
    }
}
