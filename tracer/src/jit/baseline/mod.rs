//! Baseline code: the usual paths through each instruction of a function, as machine code.
//!
//! It runs on the interpreter's frames, keeps nothing in registers between instructions, and assumes nothing. Any other
//! path is a *step*: the interpreter runs that one instruction. So is each instruction that had hardly run when the code was made,
//! until such steps have paid for a new version. Only patching a function ends the use of its baseline code.

mod explorer;
mod lowering;
mod paths;
mod runtime;
mod warming;

use super::Jit;
use super::policy::work_for_baseline;
use super::space::{Room, Space};
use crate::backend::Backend;
use crate::{CodeRef, Language};
use lowering::Routines;
pub(crate) use runtime::{call_through_driver, enter};
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::io;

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

    fn shared(&mut self) -> (&mut Shared, &dyn Backend) {
        self.baseline.as_mut().zip(self.backend.as_deref()).expect("some function has got baseline code")
    }

    pub(super) fn baseline_bytes(&self) -> usize {
        self.baseline.as_ref().map_or(0, |shared| shared.space.taken)
    }

    pub(super) fn release_baseline(&mut self, baseline: Baseline) {
        let shared = self.shared().0;
        baseline.rooms.into_inner().into_iter().for_each(|room| shared.space.release(room));
        shared.is_full = false;
    }

    /// Where baseline code runs the instruction at `pc`, if it does.
    #[inline]
    pub(crate) fn baseline_address(code: CodeRef<L>, pc: usize) -> Option<usize> {
        let baseline = code.baseline.get()?.as_ref().filter(|_| code.runs_as_baseline.get())?;
        Some(baseline.base + baseline.offsets[pc].get() as usize)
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

impl Baseline {
    fn empty(base: usize, instructions: usize) -> Baseline {
        let offsets = vec![Cell::new(0); instructions].into();
        Baseline { rooms: RefCell::default(), base, offsets, steps_left: Cell::new(0) }
    }
}

/// A function, and by instruction whether that is to get code.
type Order<L> = (CodeRef<L>, Vec<bool>);

/// Gives each function a new version, as far as there is room.
fn add_versions<L: Language>(host: &mut L, orders: &[Order<L>]) -> io::Result<()> {
    if host.jit().baseline.is_none() {
        host.jit().baseline = Some(Shared::new(host)?);
    }
    let (routines, registers) = (host.jit().shared().0.routines, host.jit().backend().registers());
    let (mut drafts, mut all_labels) = (Vec::new(), Vec::new());
    for (code, chosen) in orders {
        if host.jit().shared().0.is_full {
            break;
        }
        let lowered = lowering::function(host, *code, chosen, registers, routines);
        let (shared, backend) = host.jit().shared();
        let draft = shared.space.draft(backend, &lowered);
        shared.is_full = draft.is_none();
        drafts.extend(draft);
        all_labels.push(lowered.labels);
    }
    let (shared, backend) = host.jit().shared();
    let versions = shared.space.install(backend, drafts)?.into_iter().zip(all_labels);
    for ((code, chosen), ((room, assembled), labels)) in orders.iter().zip(versions) {
        let first = || {
            host.jit().statistics.baselines += 1;
            code.runs_as_baseline.set(true);
            Some(Box::new(Baseline::empty(routines.left_out, chosen.len())))
        };
        let baseline =
            code.baseline.get_or_init(first).as_ref().expect("no function is ordered once refused");
        let mut count = 0;
        for pc in (0..chosen.len()).filter(|&pc| chosen[pc]) {
            baseline.offsets[pc].set((assembled.addresses[labels[pc] as usize] - baseline.base) as u32);
            count += 1;
        }
        // A step takes about twice as long as an instruction in the interpreter.
        baseline.steps_left.set(work_for_baseline(host.jit().first_heat() as u32, count) / 2);
        code.baseline_entry.set(room.code.start);
        host.note_memory(room.code.len());
        baseline.rooms.borrow_mut().push(room);
    }
    Ok(())
}
