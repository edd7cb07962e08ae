//! Baseline code: the usual paths through each instruction of a function, as machine code.
//!
//! It runs on the interpreter's frames, keeps nothing in registers between instructions, and assumes nothing. Any other
//! path is a *step*: the interpreter runs that one instruction. Only patching a function ends the use of its baseline code.

mod explorer;
mod lowering;
mod paths;
mod runtime;

use super::Jit;
use super::space::{Room, Space};
use crate::{CodeRef, Language};
use lowering::Routines;
pub(crate) use runtime::{call_through_driver, enter};
use std::io;

/// The interpreter keeps a longer function, whose branches might not reach across it.
const MAX_INSTRUCTIONS: usize = 4000;

/// One function's baseline code.
pub(crate) struct Baseline {
    room: Room,
    /// By instruction, from the start of the code.
    offsets: Box<[u32]>,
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
    pub(super) fn first_heat(&self, instructions: usize) -> i32 {
        let baseline = self.settings.baseline_threshold.filter(|_| self.settings.threshold.is_some());
        baseline.map_or(self.heat(0), |threshold| {
            self.heat(0).min(super::policy::baseline_heat(threshold, instructions))
        })
    }

    pub(super) fn baseline_bytes(&self) -> usize {
        self.baseline.as_ref().map_or(0, |shared| shared.space.taken)
    }

    pub(super) fn release_baseline(&mut self, baseline: Baseline) {
        let shared = self.baseline.as_mut().expect("the code is in the arena");
        shared.space.release(baseline.room);
        shared.is_full = false;
    }

    /// Where baseline code runs the instruction at `pc`, if it does.
    #[inline]
    pub(crate) fn baseline_address(code: CodeRef<L>, pc: usize) -> Option<usize> {
        let baseline = code.baseline.get()?.as_ref().filter(|_| code.runs_as_baseline.get())?;
        Some(baseline.room.code.start + baseline.offsets[pc] as usize)
    }

    /// Makes the baseline code of a function that has just used up its first heat, and gives it the rest.
    #[cold]
    pub(crate) fn warm_up(host: &mut L, code: CodeRef<L>) {
        let jit = host.jit();
        let rest = jit.heat(0) - jit.first_heat(code.sites.len());
        let heats = code.sites.iter().map(|site| &site.heat).chain([&code.heat]);
        heats.for_each(|heat| heat.set(heat.get().saturating_add(rest)));
        let is_wanted = jit.settings.threshold.and(jit.settings.baseline_threshold).is_some()
            && code.sites.len() <= MAX_INSTRUCTIONS
            && jit.baseline.as_ref().is_none_or(|shared| !shared.is_full);
        let baseline =
            is_wanted.then(|| compile(host, code).inspect_err(|error| host.jit().give_up(error)).ok()?);
        if let Some(baseline) = code.baseline.get_or_init(|| baseline.flatten().map(Box::new)) {
            code.baseline_entry.set(baseline.room.code.start);
            code.runs_as_baseline.set(true);
            host.jit().statistics.baselines += 1;
            host.note_memory(baseline.room.code.len());
        }
    }

    /// Changes an instruction, for frames that are running too. Its `Flow` stays that of the old one, and traces
    /// stay as they are: each unit assumes the `owner` of its code, for the language to invalidate.
    pub fn patch(&self, code: CodeRef<L>, pc: usize, change: impl FnOnce(&mut L::Instruction)) {
        code.patch(pc, change);
        if let (Some(Some(baseline)), Some(shared)) = (code.baseline.get(), &self.baseline) {
            shared.space.invalidate(&baseline.room);
            code.baseline_entry.set(call_through_driver::<L> as *const () as usize);
            code.runs_as_baseline.set(false);
        }
    }
}

fn compile<L: Language>(host: &mut L, code: CodeRef<L>) -> io::Result<Option<Baseline>> {
    let routines = match &host.jit().baseline {
        Some(shared) => shared.routines,
        None => {
            let shared = Shared::new(host)?;
            host.jit().baseline.insert(shared).routines
        }
    };
    let registers = host.jit().backend().registers();
    let (lowered, starts) = lowering::function(host, code, registers, routines);
    let Jit { baseline: Some(shared), backend: Some(backend), .. } = host.jit() else {
        unreachable!("both were just used")
    };
    let added = shared.space.add(&**backend, &lowered)?;
    shared.is_full = added.is_none();
    Ok(added.map(|(room, assembled)| {
        let offsets =
            starts.iter().map(|&action| (assembled.addresses[action as usize] - room.code.start) as u32);
        Baseline { offsets: offsets.collect(), room }
    }))
}
