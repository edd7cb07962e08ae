//! From a recording to installed machine code.

use super::events::{Compiled, Event, ExitName, Tally, ending_of, report};
use super::policy::{
    Head, MAX_FRAME_SIZE, MAX_REFUSALS, MAX_TRACES, SPREAD_THIN, first_exit_heat, patience_with_anchor,
    patience_with_exits, spread,
};
use super::recipe::Recipe;
use super::{Anchor, Exit, ExitPoint, Jit, Location, Native, Resumption, Unit, UnitId, Versions, native};
use crate::backend::{Action, Assembled, Placement};
use crate::ir::{Class, FAILED, Op, Trace};
use crate::optimizer::{self, Context, Facts, LabelHints, Optimized};
use crate::recorder::Start;
use crate::regalloc::{self, Allocated, Home, Landing, Request};
use crate::{CodeRef, Language};
use smallvec::SmallVec;
use std::cell::Cell;
use std::io;
use std::rc::Rc;

/// Roughly what the tables of a trace take.
const BYTES_PER_TRACE: usize = 3000;
const BYTES_PER_EXIT: usize = 300;
const TOO_MANY_VALUES: &str = "too many values are live";

pub(crate) struct Recording<L: Language> {
    pub head: Head<L>,
    pub trace: Trace,
    /// The result that each instruction had.
    pub observed: Vec<u64>,
    pub places: Vec<ExitPoint<L>>,
    /// The interpreter's instructions that were run.
    pub origins: Vec<(CodeRef<L>, usize)>,
    /// For each of those but the first, how many frames of the unit lie under its own.
    pub callers: Vec<u8>,
    pub assumptions: Vec<u64>,
    /// The codes that the trace calls or inlines.
    pub callees: Vec<CodeRef<L>>,
    pub label: Option<(Location<L>, LabelHints)>,
    /// The merge point at which it ends.
    pub destination: Option<Location<L>>,
}

/// Says where the trace starts, or cools that place and refuses.
pub(crate) fn begin_recording<L: Language>(host: &mut L, start: Start<L>) -> Option<Head<L>> {
    let stack = host.stack();
    let has_room = stack.has_margin() && stack.top_frame().end < stack.limit;
    let hooks = native::hooks(host);
    let jit = host.jit();
    let earlier = if jit.settings.grows_patient { jit.earlier } else { jit.statistics };
    let (traces, spread) = (jit.statistics.traces - earlier.traces, spread(jit.statistics, earlier));
    let is_spread_thin = traces >= SPREAD_THIN;
    let mut head =
        Head { start, unit: None, unit_traces: 0, is_spread_thin, generation: 0, misses: 0, attempts: 0 };
    let is_possible = match start {
        Start::Anchor(anchor) => {
            jit.release_retired();
            anchor.heat().set(jit.heat(0));
            let state = jit.anchors.entry(anchor.key()).or_default();
            state.wait.count(jit.statistics);
            head.attempts = state.attempts;
            let short_loops = if anchor.loop_head.is_some() { head.attempts } else { 0 };
            let has_settled = anchor.loop_head.is_some() && short_loops == 0 && state.wait.has_settled();
            (state.wait.has_outlasted(patience_with_anchor(spread, anchor.code.sites.len(), short_loops))
                || has_settled
                || head.attempts > short_loops)
                && (anchor.loop_head.is_some() || anchor.code.parameters as usize <= jit.max_parameters())
        }
        Start::Exit(exit) => {
            let exit = jit.exit(exit);
            exit.heat.set(jit.settings.exit_threshold());
            (head.unit, head.attempts) = (Some(exit.unit), exit.attempts.get());
            head.unit_traces = jit.unit(exit.unit).traces;
            head.generation = exit.generation + u32::from(!exit.is_unconditional);
            head.misses = exit.place.misses + u32::from(!exit.is_unconditional);
            if head.unit_traces >= MAX_TRACES {
                refuse_bridge(host, exit.unit);
                return None;
            }
            exit.times_hot.set(exit.times_hot.get().saturating_add(1));
            exit.times_hot.get() > patience_with_exits(traces, head.unit_traces, exit.recipe.inputs.len())
                || head.attempts > 0
                || exit.is_unconditional
        }
    };
    if !is_possible || !has_room || jit.is_full || jit.settings.threshold.is_none() {
        return None;
    }
    if jit.native.is_none() {
        let prepared = Native::new(jit.backend(), jit.settings.arena_size, hooks);
        jit.native = Some(prepared.inspect_err(|error| jit.give_up(error)).ok()?);
        jit.interpreter_entry = jit.native.as_ref()?.stubs.interpret;
        jit.codes.iter().for_each(|code| code.entry.set(jit.interpreter_entry));
    }
    jit.recording = true;
    Some(head)
}

/// A full unit that keeps leaving was grown for paths that the program no longer takes. Each time that one is retired
/// the next gets twice the patience, in case it only has too many paths.
fn refuse_bridge<L: Language>(host: &mut L, id: UnitId) {
    let jit = host.jit();
    let anchor = jit.unit(id).anchor;
    let state = jit.anchors.entry(anchor.key()).or_default();
    state.refusals += 1;
    if state.refusals >> state.invalidations.min(31) >= MAX_REFUSALS {
        Jit::retire(host, id, "it is full, and keeps leaving for the interpreter");
    }
}

pub(crate) fn abort_recording<L: Language>(host: &mut L, recording: &Recording<L>, reason: &str) {
    let jit = host.jit();
    jit.recording = false;
    jit.statistics.aborts += 1;
    let attempts = recording.head.attempts + 1;
    // The first few times, try again soon: it was only bad luck.
    let heat = if attempts <= 4 { jit.heat(0).min(attempts as i32 - 1) } else { jit.heat(attempts) };
    match recording.head.start {
        Start::Anchor(anchor) => {
            jit.anchors.entry(anchor.key()).or_default().attempts = attempts;
            anchor.heat().set(heat);
        }
        Start::Exit(exit) => {
            jit.exit(exit).attempts.set(attempts);
            jit.exit(exit).heat.set(heat as u32);
        }
    }
    if let Some(&(code, pc)) = recording.origins.last() {
        report(host, Event::Aborted { code, pc, reason, is_lasting: reason == TOO_MANY_VALUES });
    }
}

pub(crate) fn finish_recording<L: Language>(host: &mut L, recording: Recording<L>) {
    let jit = host.jit();
    let optimized = jit.optimize(&recording);
    let mut allocated = jit.allocate(&recording, &optimized.trace);
    if allocated.lowered.frame_size > MAX_FRAME_SIZE {
        return abort_recording(host, &recording, TOO_MANY_VALUES);
    }
    match jit.changing_tables(|jit, stops| jit.install(&recording, &optimized, &mut allocated, stops)) {
        Ok(Some(_)) if !jit.settings.has_audience() => {}
        Ok(Some((address, assembled))) => {
            let origins = allocated.lowered.actions.iter().map(|&(_, origin)| origin);
            let compiled = Compiled {
                number: jit.statistics.traces,
                beginning: jit.beginning_of(&recording),
                ending: ending_of(&optimized.trace),
                origins: &recording.origins,
                recorded: &recording.trace,
                optimized: &optimized,
                address,
                code: &assembled.code,
                addresses: &assembled.addresses.iter().copied().zip(origins).collect::<Vec<_>>(),
                exits: &allocated.exits.iter().map(|&(at, _)| at).collect::<Vec<_>>(),
            };
            report(host, Event::Compiled(&compiled));
        }
        Ok(None) => {
            jit.is_full = true;
            Jit::invalidate_all(host, "the code arena is full");
        }
        Err(error) => jit.give_up(&error),
    }
    host.jit().recording = false;
    host.note_memory(BYTES_PER_TRACE + allocated.exits.len() * BYTES_PER_EXIT);
}

impl<L: Language> Jit<L> {
    pub(super) fn give_up(&mut self, error: &io::Error) {
        self.settings.threshold = None;
        if self.settings.log > 0 {
            eprintln!("jit: off, for want of executable memory: {error}");
        }
    }

    fn unit(&mut self, id: UnitId) -> &mut Unit<L> {
        self.units[id].as_mut().expect("a unit that grows is valid")
    }

    fn versions(&self, head: &Head<L>, position: Option<&Location<L>>) -> Option<&Versions> {
        self.units[head.unit?].as_ref()?.labels.get(position?)
    }

    pub(crate) fn label_count(&self, head: &Head<L>, position: &Location<L>) -> usize {
        self.versions(head, Some(position)).map_or(0, |versions| versions.signatures.len())
    }

    /// Whether the jump that ends the recording finds a label that fits.
    pub(crate) fn reaches_a_label(&self, recording: &Recording<L>) -> bool {
        self.optimize(recording).trace.instructions.last().is_some_and(|last| last.op != Op::Exit)
    }

    pub(super) fn parent(&self, recording: &Recording<L>) -> Option<Rc<Exit<L>>> {
        if let Start::Exit(exit) = recording.head.start { Some(self.exit(exit)) } else { None }
    }

    fn optimize(&self, recording: &Recording<L>) -> Optimized {
        let inputs: Vec<Facts> = self.parent(recording).iter().flat_map(|exit| exit.recipe.facts()).collect();
        let no_hints = LabelHints::default();
        let context = Context {
            passes: self.settings.passes,
            tags: L::TAGS,
            granule: self
                .native
                .as_ref()
                .and_then(|native| native.hooks.barrier)
                .map_or(1, |barrier| 1 << barrier.shift),
            inputs: &inputs,
            observed: &recording.observed,
            hints: recording.label.as_ref().map_or(&no_hints, |(_, hints)| hints),
            targets: self
                .versions(&recording.head, recording.destination.as_ref())
                .map_or(&[], |versions| &versions.signatures),
        };
        optimizer::optimize(&recording.trace, context)
    }

    fn allocate(&self, recording: &Recording<L>, trace: &Trace) -> Allocated {
        let (registers, parent) = (self.backend().registers(), self.parent(recording));
        let inputs: Vec<Home> = match &parent {
            Some(exit) => exit.recipe.inputs.iter().map(|input| input.home).collect(),
            None => registers.arguments[1..].iter().copied().map(Home::of_register).collect(),
        };
        let request = Request {
            registers,
            inputs: &inputs,
            entry_frame_size: parent.map(|exit| exit.frame_size),
            targets: self
                .versions(&recording.head, recording.destination.as_ref())
                .map_or(&[], |versions| &versions.landings),
            labels_are_loops: recording.label.as_ref().is_some_and(|(_, hints)| hints.is_loop),
        };
        regalloc::allocate(trace, &request)
    }

    /// Returns where the code is, or `None` if the arena is full.
    fn install(
        &mut self,
        recording: &Recording<L>,
        optimized: &Optimized,
        allocated: &mut Allocated,
        stops: &mut super::Stops,
    ) -> io::Result<Option<(usize, Assembled)>> {
        let (parent, first_exit) = (self.parent(recording), self.exits.len() as u32);
        let validity = recording.head.unit.map(|unit| self.unit(unit).validity);
        let (Some(backend), Some(Native { arena, hooks, stubs, .. })) = (&self.backend, &mut self.native)
        else {
            unreachable!("recording began with a backend and an arena")
        };
        let Some(validity) = validity.or_else(|| arena.add_word(FAILED)) else { return Ok(None) };
        stops.machine_code.get_or_insert_with(|| (arena.pages.clone(), backend.clone()));
        let counter = self.settings.observed.then(|| arena.add_word(0)).flatten();
        if let Some(counter) = counter {
            allocated.lowered.actions.insert(0, (Action::Count(counter), 0));
        }
        let address = arena.next_address();
        let assembled =
            backend.assemble(&allocated.lowered, &Placement { address, hooks, stubs, first_exit, validity });
        let branches = parent.iter().flat_map(|exit| &exit.branches);
        let patches: SmallVec<[_; 2]> =
            branches.map(|&branch| (branch, backend.redirect(branch, address))).collect();
        if !arena.append(&assembled.code, &patches)? {
            return Ok(None);
        }
        backend.flush(address..address + assembled.code.len());
        patches.iter().for_each(|&(branch, _)| backend.flush(branch..branch + 4));
        self.statistics.traces += 1;
        if self.settings.observed {
            self.tallies.push(Tally { entries: 0, exits: vec![0; assembled.exits.len()], counter });
        }
        let id = match recording.head.start {
            Start::Anchor(anchor) => {
                stops.validity_words.insert(validity);
                self.add_unit(anchor, validity, address)
            }
            Start::Exit(_) => recording.head.unit.expect("an exit has a unit"),
        };
        self.register(id, recording, optimized, allocated, &assembled);
        self.trace_starts.push((address, id));
        stops.add_poll(assembled.poll);
        if self.settings.mapped {
            self.map_trace(id, recording, &allocated.lowered, address, &assembled);
        }
        Ok(Some((address, assembled)))
    }

    fn add_unit(&mut self, anchor: Anchor<L>, validity: usize, entry: usize) -> UnitId {
        self.anchors.entry(anchor.key()).or_default().entry = Some(entry);
        anchor.heat().set(0);
        if anchor.loop_head.is_none() {
            anchor.code.entry.set(entry);
        }
        let (labels, constants, exits) = Default::default();
        self.units.push(Some(Unit {
            anchor,
            valid: true,
            validity,
            labels,
            constants,
            exits,
            root: self.statistics.traces,
            is_running: false,
            traces: 0,
        }));
        self.units.len() - 1
    }

    /// Enters a new trace's exits, labels, constants and assumptions in the tables.
    fn register(
        &mut self,
        id: UnitId,
        recording: &Recording<L>,
        optimized: &Optimized,
        allocated: &Allocated,
        assembled: &Assembled,
    ) {
        let (trace, frame_size, first_exit) =
            (&optimized.trace, allocated.lowered.frame_size, self.exits.len() as u32);
        let mut operands = allocated.lowered.actions.iter().filter_map(|(action, _)| match action {
            Action::Do { args, exit: Some(_), .. } => Some(args),
            _ => None,
        });
        let mut first_heat = self.settings.exit_threshold();
        if self.settings.grows_patient {
            first_heat = first_exit_heat(first_heat, spread(self.statistics, self.earlier));
        }
        let exits = allocated.exits.iter().map(|exit| exit.0).zip(Recipe::all(optimized, &allocated.exits));
        for (index, ((at, recipe), branches)) in exits.zip(&assembled.exits).enumerate() {
            let operands = operands.next().filter(|_| self.settings.observed && trace[at].op != Op::Exit);
            let snapshot = trace[at].snapshot.expect("an exit has a snapshot") as usize;
            let (place, is_unconditional) = (
                recording.places[trace.snapshots[snapshot].place as usize].clone(),
                trace[at].op == Op::Exit,
            );
            if let (Resumption::Abnormal, Some(return_address)) = (place.resumption, assembled.return_address)
            {
                self.call_sites.insert(return_address, self.exits.len() as u32);
            }
            self.exits.push(Some(Rc::new(Exit {
                unit: id,
                name: ExitName { trace: self.statistics.traces, index },
                guard: operands.map(|operands| Box::new((trace[at].op, operands.clone()))),
                place,
                recipe,
                frame_size,
                branches: branches.clone(),
                is_unconditional,
                generation: recording.head.generation,
                heat: Cell::new(if is_unconditional { 0 } else { first_heat }),
                plan: Default::default(),
                times_hot: Cell::new(0),
                attempts: Cell::new(0),
            })));
        }
        if let Some(start) = trace.refs().position(|at| trace[at].op == Op::Loop) {
            let allocations =
                trace.instructions[start..].iter().filter(|instruction| matches!(instruction.op, Op::New(_)));
            self.statistics.allocations_in_loops += allocations.count() as u64;
            self.statistics.loops += 1;
        }
        let owner = self.unit(id).anchor.code.owner;
        for key in recording.assumptions.iter().copied().chain([owner]) {
            let dependents = self.dependents.entry(key).or_default();
            if !dependents.contains(&id) {
                dependents.push(id);
            }
        }
        // The recorded constants too, since facts and signatures may hold one that the code does not.
        let words =
            recording.trace.instructions.iter().chain(&trace.instructions).filter_map(|instruction| {
                match instruction.op {
                    Op::Constant(Class::Word, bits) => Some(bits),
                    _ => None,
                }
            });
        let owners = recording.callees.iter().map(|code| code.owner).chain([owner]);
        let mut constants = Vec::with_capacity(recording.trace.instructions.len());
        constants.extend(words.chain(owners));
        constants.sort_unstable();
        constants.dedup();
        self.fresh_constants.extend(&constants);
        let exits = first_exit..self.exits.len() as u32;
        let unit = self.unit(id);
        unit.traces += 1;
        unit.constants.extend(constants);
        unit.exits.extend(exits);
        if let Some((position, _)) = &recording.label {
            let versions = unit.labels.entry(position.clone()).or_default();
            versions.signatures.extend_from_slice(&optimized.signatures);
            let landings = assembled.labels.iter().copied().zip(allocated.labels.iter().cloned());
            versions.landings.extend(landings.map(|(address, parameters)| Landing {
                address,
                frame_size,
                parameters,
            }));
        }
    }
}

impl<L: Language> Jit<L> {
    /// Says that another program begins. The traces so far do not make it wait longer for its own.
    pub fn begin_program(&mut self) {
        self.earlier = self.statistics;
    }
}
