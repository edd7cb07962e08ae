//! The JIT's state: codes, units, exits, and what depends on what.

mod arena;
pub(crate) mod baseline;
mod compile;
pub mod events;
mod exit;
mod frames;
mod interrupt;
mod lifetime;
pub(crate) mod native;
mod policy;
pub(crate) mod procedures;
mod rebuild;
mod recipe;
pub mod sampling;
mod space;
mod write_key;

use crate::backend::{Backend, Hooks, Stubs};
use crate::code::CodeCell;
use crate::driver::Next;
use crate::optimizer::Signature;
use crate::regalloc::Landing;
use crate::stack::Stack;
use crate::{Code, CodeRef, Language, Settings};
use arena::Arena;
pub(crate) use baseline::Baseline;
pub(crate) use compile::{Recording, abort_recording, begin_recording, finish_recording};
pub(crate) use exit::{Exit, ExitId, ExitPoint, Location, Resumption};
pub use frames::{FrameView, Frames, LiveFrame, LiveSlots, frames, walk_frames};
use hashbrown::HashMap;
pub use interrupt::Interrupter;
use interrupt::Stops;
pub(crate) use policy::{Callee, Head, MAX_FRAME_SIZE};
pub(crate) use recipe::Source;
use std::cell::{Cell, OnceCell};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};

/// Where the interpreter can enter a unit.
pub(crate) struct Anchor<L: Language> {
    pub code: CodeRef<L>,
    /// `None` for the function's entry.
    pub loop_head: Option<usize>,
}

impl<L: Language> Clone for Anchor<L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L: Language> Copy for Anchor<L> {}

impl<L: Language> Anchor<L> {
    pub fn heat(&self) -> &Cell<i32> {
        self.loop_head.map_or(&self.code.heat, |pc| &self.code.sites[pc].heat)
    }

    fn key(&self) -> (u64, Option<usize>) {
        (self.code.address(), self.loop_head)
    }
}

#[derive(Default)]
struct AnchorState {
    /// The entry of its unit, if it has a valid one.
    entry: Option<usize>,
    wait: policy::Wait,
    attempts: u32,
    invalidations: u32,
    /// The bridges that its unit was too large for.
    refusals: u32,
}

type UnitId = usize;

/// The labels at one position.
#[derive(Default)]
struct Versions {
    signatures: Vec<Signature>,
    landings: Vec<Landing>,
}

struct Unit<L: Language> {
    anchor: Anchor<L>,
    valid: bool,
    /// The address of the word that `GuardReturned` reads.
    validity: usize,
    labels: HashMap<Location<L>, Versions>,
    /// Roots for the collector.
    constants: Vec<u64>,
    exits: Vec<ExitId>,
    /// The number of its first trace.
    root: u64,
    /// Whether the collection under way found a frame that may be this unit's.
    is_running: bool,
    traces: usize,
}

/// What the JIT has done so far.
#[derive(Clone, Copy, Default, Debug)]
pub struct Statistics {
    /// The functions that got baseline code.
    pub baselines: u64,
    pub traces: u64,
    /// The traces that repeat.
    pub loops: u64,
    /// The allocations in the repeated parts of those.
    pub allocations_in_loops: u64,
    pub aborts: u64,
    pub invalidations: u64,
    /// How often the interpreter entered machine code.
    pub entries: u64,
    /// How often machine code left by an exit.
    pub exits: u64,
    pub flushes: u64,
}

/// What exists once the first trace is compiled.
struct Native {
    arena: Arena,
    hooks: Hooks,
    stubs: Stubs,
    /// Where the stubs end.
    first_trace: usize,
}

impl Native {
    fn new(backend: &dyn Backend, size: usize, hooks: Hooks) -> std::io::Result<Native> {
        let mut arena = Arena::new(size)?;
        let start = arena.next_address();
        let (code, stubs) = backend.stubs(start, &hooks);
        arena.append(&code, &[])?;
        backend.flush(start..start + code.len());
        Ok(Native { first_trace: arena.next_address(), arena, hooks, stubs })
    }
}

pub struct Jit<L: Language> {
    pub(crate) next: Next,
    /// Whether the code that `enter` called left by an exit, with `next` set.
    exited: bool,
    /// Whether baseline code's last call was not made.
    call_was_refused: bool,
    recording: bool,
    /// How many calls of `enter` have not returned, on all of the language's threads.
    native_runs: usize,
    /// What `Code::entry` is while a function has no unit.
    interpreter_entry: usize,
    settings: Settings,
    backend: Option<Arc<dyn Backend>>,
    native: Option<Native>,
    baseline: Option<baseline::Shared>,
    /// The functions that get baseline code as soon as any does.
    waiting: Vec<CodeRef<L>>,
    procedures: Option<procedures::Procedures>,
    is_full: bool,
    /// What had been done before the program at hand began.
    earlier: Statistics,
    codes: Vec<CodeRef<L>>,
    anchors: HashMap<(u64, Option<usize>), AnchorState>,
    units: Vec<Option<Unit<L>>>,
    /// Invalid units that may still have frames.
    retired: Vec<UnitId>,
    exits: Vec<Option<Rc<Exit<L>>>>,
    /// By return address: the exit that describes the caller.
    call_sites: HashMap<usize, ExitId>,
    seen_sites: frames::SeenSites<L>,
    dependents: HashMap<u64, Vec<UnitId>>,
    /// Where each trace starts, in order of address, and its unit.
    trace_starts: Vec<(usize, UnitId)>,
    /// In a full collection, the units that are not known to be in use yet.
    unreached: Vec<UnitId>,
    /// The constants that no collection has seen yet.
    fresh_constants: Vec<u64>,
    /// The inputs and objects of the last exit, and the result that it was delivering.
    pub(crate) exit_words: Vec<u64>,
    exit_result: Option<u64>,
    statistics: Statistics,
    tallies: Vec<events::Tally>,
    interrupter: Interrupter,
    /// In order of address. Only kept if the settings ask for it.
    maps: Vec<sampling::TraceMap<L>>,
    /// Whether a signal handler must not read the tables of units, exits and maps.
    is_changing: AtomicBool,
}

impl<L: Language> Jit<L> {
    /// Without a backend, everything is interpreted.
    pub fn new(mut settings: Settings, backend: Option<Box<dyn Backend>>) -> Jit<L> {
        settings.threshold = settings.threshold.filter(|_| backend.is_some());
        settings.baseline_threshold = settings.baseline_threshold.filter(|_| L::HAS_BASELINE_CODE);
        settings.passes.boxes &= L::JOINS_BOXES;
        let backend: Option<Arc<dyn Backend>> = backend.map(Arc::from);
        Jit {
            procedures: backend
                .clone()
                .map(|backend| procedures::Procedures::new(backend, settings.arena_size / 8)),
            next: Next::Interpret,
            exited: false,
            call_was_refused: false,
            recording: false,
            native_runs: 0,
            tallies: Vec::new(),
            interrupter: Interrupter::default(),
            maps: Vec::new(),
            is_changing: AtomicBool::new(false),
            interpreter_entry: 0,
            settings,
            backend,
            native: None,
            baseline: None,
            waiting: Vec::new(),
            is_full: false,
            codes: Vec::new(),
            anchors: HashMap::new(),
            units: Vec::new(),
            retired: Vec::new(),
            exits: Vec::new(),
            call_sites: HashMap::new(),
            seen_sites: Default::default(),
            earlier: Statistics::default(),
            dependents: HashMap::new(),
            trace_starts: Vec::new(),
            unreached: Vec::new(),
            fresh_constants: Vec::new(),
            exit_words: Vec::new(),
            exit_result: None,
            statistics: Statistics::default(),
        }
    }

    pub fn interrupter(&self) -> &Interrupter {
        &self.interrupter
    }

    /// Whether the top frame is one of machine code, which is in a helper or an allocation.
    pub fn is_in_machine_code(&self, stack: &Stack) -> bool {
        std::ptr::eq(stack.top, stack.caller_of_run)
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The arena for procedures and the threshold of heat, unless the JIT is off.
    #[inline]
    pub fn procedures(&self) -> Option<(&procedures::Procedures, u32)> {
        self.procedures.as_ref().zip(self.settings.threshold)
    }

    /// Ends the log with the totals.
    pub fn log_summary(&self) {
        let Statistics { baselines, traces, aborts, invalidations, entries, exits, .. } = self.statistics;
        if self.settings.log > 0 {
            let procedure_bytes = self.procedures.as_ref().map_or(0, procedures::Procedures::code_bytes);
            eprintln!("jit: {procedure_bytes} bytes of procedures");
            eprintln!("jit: {baselines} functions in {} bytes of baseline code", self.baseline_bytes());
            eprintln!(
                "jit: {traces} traces in {} bytes, {entries} entries, {exits} exits, {aborts} aborts, {invalidations} invalidations",
                self.code_bytes()
            );
        }
    }

    pub fn statistics(&self) -> Statistics {
        self.statistics
    }

    pub fn code_bytes(&self) -> usize {
        self.native.as_ref().map_or(0, |native| native.arena.code_bytes())
    }

    /// Whether a trace is being recorded or compiled. While this is so, the recorder holds words that a collector cannot see.
    #[inline(always)]
    pub fn is_recording(&self) -> bool {
        self.recording
    }

    /// Makes a function of instructions that use `frame_size` slots, of which the first are its parameters.
    pub fn add_code(
        &mut self,
        instructions: Vec<L::Instruction>,
        parameters: u32,
        frame_size: usize,
        owner: u64,
        data: L::CodeData,
    ) -> CodeRef<L> {
        assert!(parameters as usize <= frame_size && frame_size <= 1 << 16);
        let heat = self.first_heat();
        let code = Code {
            runs_as_baseline: Cell::new(false),
            baseline_entry: Cell::new(baseline::call_through_driver::<L> as *const () as usize),
            baseline: OnceCell::new(),
            entry: Cell::new(self.interpreter_entry),
            heat: Cell::new(heat),
            times_warm: Cell::new(0),
            is_waiting: Cell::new(false),
            parameters,
            frame_size: frame_size.max(1),
            sites: instructions
                .into_iter()
                .map(|instruction| CodeCell { instruction, heat: Cell::new(heat.saturating_add(1)) })
                .collect(),
            data,
            owner,
            analysis: OnceCell::new(),
        };
        self.codes.push(CodeRef(NonNull::from(Box::leak(Box::new(code)))));
        self.codes[self.codes.len() - 1]
    }

    /// Throws away the units that assumed `key`, running ones too. Says whether there were any.
    #[inline]
    pub fn invalidate(host: &mut L, key: u64, cause: impl FnOnce(&L) -> String) -> bool {
        let Some(mut units) = host.jit().dependents.remove(&key) else { return false };
        units.retain(|&unit| host.jit().units[unit].as_ref().is_some_and(|unit| unit.valid));
        let any = !units.is_empty();
        if any {
            let cause = cause(host);
            units.into_iter().for_each(|unit| Jit::retire(host, unit, &cause));
        }
        any
    }

    pub fn invalidate_all(host: &mut L, cause: &str) {
        (0..host.jit().units.len()).for_each(|unit| Jit::retire(host, unit, cause));
    }

    fn retire(host: &mut L, id: UnitId, cause: &str) {
        let jit = host.jit();
        let (Some(unit), Some(native)) = (jit.units[id].as_mut().filter(|unit| unit.valid), &mut jit.native)
        else {
            return;
        };
        unit.valid = false;
        jit.interrupter.lock().validity_words.remove(&unit.validity);
        native.arena.pages.set_word(unit.validity, 0);
        let (anchor, trace) = (unit.anchor, unit.root);
        if anchor.loop_head.is_none() {
            anchor.code.entry.set(jit.interpreter_entry);
        }
        let state = jit.anchors.entry(anchor.key()).or_default();
        *state = AnchorState { invalidations: state.invalidations + 1, ..AnchorState::default() };
        let invalidations = state.invalidations;
        anchor.heat().set(jit.heat(invalidations));
        jit.retired.push(id);
        jit.statistics.invalidations += 1;
        events::report(host, events::Event::Invalidated { trace, cause });
    }

    /// The heat to wait for. It doubles with each setback past the first few, which bounds wasted compiling.
    fn heat(&self, setbacks: u32) -> i32 {
        let factor = 1i64 << setbacks.saturating_sub(3).min(30);
        self.settings.threshold.map_or(i32::MAX, |threshold| {
            ((i64::from(threshold) + 1) * factor - 1).min(i32::MAX.into()) as i32
        })
    }

    fn changing_tables<R>(&mut self, change: impl FnOnce(&mut Jit<L>, &mut Stops) -> R) -> R {
        self.is_changing.store(true, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        let result = change(self, &mut self.interrupter.clone().lock());
        self.is_changing.store(false, Ordering::Release);
        result
    }

    fn tables_are_whole(&self) -> bool {
        !self.is_changing.load(Ordering::Acquire)
    }

    #[inline(always)]
    pub(crate) fn is_compiled(&self, code: CodeRef<L>) -> bool {
        code.entry.get() != self.interpreter_entry
    }

    pub(crate) fn loop_entry(&self, anchor: Anchor<L>) -> Option<usize> {
        self.anchors.get(&anchor.key())?.entry
    }

    #[inline]
    pub(crate) fn exit(&self, id: ExitId) -> Rc<Exit<L>> {
        self.exits[id as usize].clone().expect("an exit lives as long as its unit has frames")
    }

    pub(crate) fn resumption_without_bridge(&self) -> Next {
        self.exit_result.map_or(Next::Interpret, Next::Returned)
    }

    fn backend(&self) -> &dyn Backend {
        self.backend.as_deref().expect("nothing is recorded without a backend")
    }

    /// The most parameters that compiled code can pass.
    pub(crate) fn max_parameters(&self) -> usize {
        self.backend().registers().arguments.len() - 2
    }
}

impl<L: Language> Drop for Jit<L> {
    fn drop(&mut self) {
        self.retain_codes(|_| false);
    }
}
