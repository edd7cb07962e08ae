//! The recorder: a `Machine` that runs the interpreter's own handlers on the real stack, and writes down what
//! they do.
//!
//! It stops before a call that it does not inline, and leaves that call to the interpreter.

use crate::code::Merge;
use crate::concrete::Concrete;
use crate::driver::Next;
use crate::ir::{
    Binary, Checked, Class, Condition, FAILED, Field, Layout, Op, Ref, Tag, Target, Trace, Unary,
};
use crate::jit::{Anchor, Callee, ExitId, ExitPoint, Head, Location, Recording, Resumption, Source};
use crate::optimizer::LabelHints;
use crate::stack::DEPTH_MARGIN;
use crate::{CodeRef, Helper, Language, Machine, Slot, Step, Stop};
use smallvec::SmallVec;
use std::ops::Deref;
use std::rc::Rc;

/// A longer trace is cut, and goes on in the next.
const MAX_INSTRUCTIONS: usize = 3000;
/// How often one start may be put off, in the hope of a more typical path.
const MAX_POSTPONEMENTS: u32 = 4;

static FRAME_SLOT: Field = Field { scale: 3, region: 1 << 31, ..Field::fixed("frame_slot", 0) };
static DEPTH_LIMIT: Field = Field { region: 1 << 31, ..Field::fixed("depth_limit", 0) };

pub(crate) enum Start<L: Language> {
    Anchor(Anchor<L>),
    Exit(ExitId),
}

impl<L: Language> Clone for Start<L> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<L: Language> Copy for Start<L> {}

struct ShadowFrame<L: Language> {
    code: CodeRef<L>,
    /// Of the call, in a frame that is not the top one.
    pc: usize,
    slots: Vec<Ref>,
}

/// Why the recorder stopped.
enum End {
    Complete(Next),
    Abort(&'static str),
}

struct Recorder<'a, L: Language> {
    real: Concrete<'a, L>,
    out: Recording<L>,
    frames: Vec<ShadowFrame<L>>,
    /// The call depth of the first frame.
    depth: Ref,
    /// The result that `Language::resume` is delivering.
    result: Option<Ref>,
    passed: Vec<Ref>,
    /// Of the state before the current instruction.
    snapshot: Option<u32>,
    changed_state: bool,
    just_returned: bool,
    steps: usize,
    /// The loop whose label began the trace: how many frames there were, and its instructions.
    started_loop: Option<(usize, std::ops::RangeInclusive<usize>)>,
    end: Option<End>,
}

/// Records and compiles a trace from the top frame.
#[inline(never)]
pub(crate) fn record<L: Language>(host: &mut L, start: Start<L>) -> Next {
    let fallback = match start {
        Start::Exit(_) => host.jit().resumption_without_bridge(),
        Start::Anchor(_) => Next::Interpret,
    };
    let Some(head) = crate::jit::begin_recording(host, start) else { return fallback };
    let mut recorder = Recorder {
        real: Concrete::at_top(host),
        out: Recording::new(head),
        frames: Vec::new(),
        depth: Ref(0),
        result: None,
        passed: Vec::new(),
        snapshot: None,
        changed_state: false,
        just_returned: false,
        steps: 0,
        started_loop: None,
        end: None,
    };
    let Err(Stop(())) = recorder.run(start);
    let Recorder { mut real, out, end, .. } = recorder;
    let next = match end.expect("whoever stops the recorder says why") {
        End::Complete(next) => next,
        End::Abort(reason) => {
            real.publish();
            crate::jit::abort_recording(host, &out, reason);
            return Next::Interpret;
        }
    };
    if let Next::Interpret = next {
        real.publish();
    }
    crate::jit::finish_recording(host, out);
    next
}

impl<L: Language> Recorder<'_, L> {
    fn run(&mut self, start: Start<L>) -> Result<std::convert::Infallible, Stop> {
        let resumption = match start {
            Start::Anchor(anchor) => self.enter_at_anchor(anchor),
            Start::Exit(exit) => self.enter_at_exit(exit),
        };
        match resumption {
            Resumption::Returned => self.deliver(self.result)?,
            Resumption::Abnormal => {
                let zero = self.constant(0);
                let snapshot = self.snapshot_as(Resumption::Never);
                self.emit(Op::GuardReturned, &[zero], Some(snapshot), 0);
                self.deliver(None)?;
            }
            Resumption::Arrival | Resumption::Rejected => self.begin_at_merge(resumption)?,
            Resumption::Instruction | Resumption::Never => {}
        }
        loop {
            (self.snapshot, self.result, self.changed_state) = (None, None, false);
            if self.steps > 0 {
                self.consider_stopping()?;
            }
            self.out.origins.push((self.code(), self.pc()));
            self.out.callers.push(self.frames.len() as u8 - 1);
            let instruction = self.real.instruction();
            L::step(self, instruction)?;
            self.steps += 1;
        }
    }

    fn enter_at_anchor(&mut self, anchor: Anchor<L>) -> Resumption {
        let depth = self.real.host.stack().depth();
        let code = anchor.code;
        self.out.origins.push((code, self.pc()));
        self.depth = self.emit(Op::Input(Class::Word), &[], None, depth as u64);
        let mut slots = vec![Ref(0); code.frame_size];
        match anchor.loop_head {
            None => {
                for (slot, word) in (0..).zip(&mut slots[..code.parameters as usize]) {
                    let value = self.real.get(slot);
                    *word = self.emit(Op::Input(Class::Word), &[], None, value);
                }
            }
            Some(pc) => {
                let frame = self.emit(Op::Input(Class::Word), &[], None, 0);
                for slot in code.analysis().live_slots(pc) {
                    let (index, value) = (self.constant(slot as u64), self.real.get(slot as Slot));
                    slots[slot] = self.emit(Op::Load(&FRAME_SLOT), &[frame, index], None, value);
                }
            }
        }
        self.frames.push(ShadowFrame { code, pc: 0, slots });
        // A unit runs only where the margin is free. For a loop, the driver sees to that.
        if anchor.loop_head.is_none() {
            let limit = &raw const self.real.host.stack().native_depth_limit;
            let (limit, snapshot) = (self.load_limit(limit), self.snapshot_as(Resumption::Never));
            self.emit(Op::Guard(Condition::Less, true), &[self.depth, limit], Some(snapshot), 0);
        }
        if matches!(self.merge(), Merge::Loop(_)) { Resumption::Arrival } else { Resumption::Instruction }
    }

    fn enter_at_exit(&mut self, exit: ExitId) -> Resumption {
        let jit = self.real.host.jit();
        let (exit, observed) = (jit.exit(exit), std::mem::take(&mut jit.exit_words));
        self.out.origins.push((self.code(), self.pc()));
        let mut refs: Vec<Ref> = Vec::with_capacity(observed.len());
        for input in &exit.recipe.inputs {
            refs.push(self.emit(Op::Input(input.class), &[], None, observed[refs.len()]));
        }
        let resolve = |recorder: &mut Self, refs: &[Ref], source: &Source| match *source {
            Source::Constant(index) => {
                let (class, bits) = exit.recipe.constant(index);
                recorder.emit(Op::Constant(class, bits), &[], None, bits)
            }
            Source::Word(index) => refs[index as usize],
        };
        for (layout, words) in &exit.recipe.objects {
            let words: Vec<Ref> = words.iter().map(|word| resolve(self, &refs, word)).collect();
            refs.push(self.emit(Op::New(*layout), &words, None, observed[refs.len()]));
        }
        let values: Vec<Ref> = exit.recipe.values.iter().map(|value| resolve(self, &refs, value)).collect();
        let mut values = values.into_iter();
        self.depth = values.next().expect("a snapshot starts with the depth");
        for &(code, pc) in exit.place.position.frames() {
            let mut slots = vec![Ref(0); code.frame_size];
            code.analysis().live_slots(pc).zip(&mut values).for_each(|(slot, value)| slots[slot] = value);
            self.frames.push(ShadowFrame { code, pc, slots });
        }
        self.result = values.next();
        exit.place.resumption
    }

    fn merge(&self) -> Merge {
        self.code().analysis().merges[self.pc()]
    }

    /// Jumps to a label that fits, or else begins the trace with a new one.
    fn begin_at_merge(&mut self, resumption: Resumption) -> Step {
        let position = self.position();
        let versions = self.real.host.jit().label_count(&self.out.head, &position);
        if versions > 0 && resumption == Resumption::Arrival {
            self.emit_jump();
            if self.real.host.jit().reaches_a_label(&self.out) {
                return self.stop(End::Complete(Next::Interpret));
            }
            self.out.trace.instructions.pop();
            self.out.observed.pop();
            self.out.destination = None;
        }
        if versions >= LabelHints::MAX_VERSIONS && resumption == Resumption::Rejected {
            return Ok(());
        }
        let (pc, merge, analysis) = (self.pc(), self.merge(), self.code().analysis());
        let snapshot = self.snapshot_as(Resumption::Rejected);
        let args = self.out.trace.snapshots[snapshot as usize].values.clone();
        let mut stable = vec![true; args.len() - analysis.live_slots(pc).count()];
        stable.extend(analysis.live_slots(pc).map(|slot| match merge {
            Merge::Loop(end) => !analysis.is_written_in(slot, pc..=end),
            _ => !analysis.is_written_in(slot, 0..=pc),
        }));
        self.emit(Op::Label, &args, Some(snapshot), 0);
        let parameters: Vec<Ref> = args
            .iter()
            .map(|&arg| self.emit(Op::Parameter(Class::Word), &[], None, self.peek(arg)))
            .collect();
        let mut parameters = parameters.into_iter();
        self.depth = parameters.next().expect("a snapshot starts with the depth");
        for (frame, &(code, pc)) in self.frames.iter_mut().zip(position.frames()) {
            code.analysis()
                .live_slots(pc)
                .zip(&mut parameters)
                .for_each(|(slot, value)| frame.slots[slot] = value);
        }
        if let Merge::Loop(end) = merge {
            self.started_loop = Some((self.frames.len(), pc..=end));
        }
        self.out.head.generation = 0;
        self.out.label =
            Some((position, LabelHints { stable, version: versions, is_loop: merge != Merge::Join }));
        Ok(())
    }

    fn consider_stopping(&mut self) -> Step {
        if let Some((frames, pcs)) = &self.started_loop
            && self.frames.len() <= *frames
            && (self.frames.len() < *frames || !pcs.contains(&self.pc()))
        {
            self.started_loop = None;
            self.postpone("the loop ended before it went round")?;
        }
        let merge = self.merge();
        let is_join = std::mem::take(&mut self.just_returned) || merge == Merge::Join;
        if matches!(merge, Merge::Loop(_)) {
            let snapshot = self.snapshot_as(Resumption::Never);
            self.emit(Op::Poll, &[], Some(snapshot), 0);
            self.emit_jump();
        } else if is_join && self.out.head.stops_at_joins() {
            self.emit_jump();
        } else if self.out.trace.instructions.len() > MAX_INSTRUCTIONS {
            let snapshot = self.snapshot_as(Resumption::Instruction);
            self.emit(Op::Exit, &[], Some(snapshot), 0);
        } else {
            return Ok(());
        }
        self.stop(End::Complete(Next::Interpret))
    }

    /// The optimizer picks the label, or makes this an exit.
    fn emit_jump(&mut self) {
        let position = self.position();
        let repeats = self.out.label.as_ref().is_some_and(|(label, _)| *label == position);
        let snapshot = self.snapshot_as(Resumption::Arrival);
        let args = self.out.trace.snapshots[snapshot as usize].values.clone();
        self.emit(Op::Jump(if repeats { Target::Loop } else { Target::Label(0) }), &args, Some(snapshot), 0);
        self.out.destination = Some(position);
    }

    fn stop(&mut self, end: End) -> Step {
        self.end = Some(end);
        Err(Stop(()))
    }

    fn position(&mut self) -> Location<L> {
        let pc = self.pc();
        self.top().pc = pc;
        Location(self.frames.iter().map(|frame| (frame.code, frame.pc)).collect::<Rc<[_]>>())
    }

    fn top(&mut self) -> &mut ShadowFrame<L> {
        self.frames.last_mut().expect("the recorder stops when its first frame returns")
    }

    /// The depth, the live slots of each frame, and the result that is being delivered.
    fn snapshot_as(&mut self, resumption: Resumption) -> u32 {
        let position = self.position();
        let mut values = SmallVec::<[Ref; 32]>::from_slice(&[self.depth]);
        for frame in &self.frames {
            frame.code.analysis().live_slots(frame.pc).for_each(|slot| values.push(frame.slots[slot]));
        }
        values.extend(self.result);
        let misses = if self.steps == 0 { self.out.head.misses } else { 0 };
        let has_result = self.result.is_some();
        self.out.places.push(ExitPoint { position, resumption, has_result, misses });
        self.out.trace.add_snapshot(self.out.places.len() as u32 - 1, values)
    }

    fn guard(&mut self, op: Op, args: &[Ref], observed: u64) -> Ref {
        assert!(!self.changed_state, "a guard follows a side effect within one instruction");
        let resumption = if self.result.is_some() { Resumption::Returned } else { Resumption::Instruction };
        let snapshot = self.snapshot.unwrap_or_else(|| self.snapshot_as(resumption));
        self.snapshot = Some(snapshot);
        self.emit(op, args, Some(snapshot), observed)
    }

    fn emit(&mut self, op: Op, args: &[Ref], snapshot: Option<u32>, observed: u64) -> Ref {
        self.out.observed.push(observed);
        self.out.trace.push(op, args, snapshot, self.out.origins.len() as u32 - 1)
    }

    fn pure(&mut self, op: Op, args: &[Ref], observed: u64) -> Ref {
        match op.result() {
            Some(class) if args.iter().all(|&arg| self.is_constant(arg)) => {
                self.emit(Op::Constant(class, observed), &[], None, observed)
            }
            _ => self.emit(op, args, None, observed),
        }
    }

    fn peek_all(&self, words: &[Ref]) -> SmallVec<[u64; 8]> {
        words.iter().map(|&word| self.peek(word)).collect()
    }

    fn deliver(&mut self, result: Option<Ref>) -> Step {
        (self.snapshot, self.result, self.changed_state) = (None, result, false);
        let instruction = self.real.instruction();
        L::resume(self, instruction, result)?;
        self.steps += 1;
        Ok(())
    }

    /// Ends the trace with a call. Its two exits grow the paths for a normal and an abnormal end.
    fn end_with_call(&mut self, op: Op, args: &[Ref]) -> Step {
        assert!(!self.changed_state, "a call follows a side effect within one instruction");
        let result = self.emit(op, args, None, 0);
        self.result = Some(result);
        let abnormal = self.snapshot_as(Resumption::Abnormal);
        self.emit(Op::GuardReturned, &[result], Some(abnormal), 0);
        let normal = self.snapshot_as(Resumption::Returned);
        self.emit(Op::Exit, &[], Some(normal), 0);
        self.stop(End::Complete(Next::Interpret))
    }

    fn should_inline(&self, code: CodeRef<L>, fits_registers: bool) -> bool {
        let recursions = self.frames.iter().filter(|frame| frame.code.address() == code.address()).count();
        self.out.head.may_inline(&Callee {
            instructions: code.instruction_count(),
            open_frames: self.frames.len(),
            recursions,
            is_tail_call: recursions > 0 && L::flow(self.code(), self.pc() + 1).successors.is_empty(),
            has_loop: code.analysis().merges.iter().any(|merge| matches!(merge, Merge::Loop(_))),
            fits_registers,
        })
    }

    /// How many levels the top frame is deeper than the first.
    fn levels(&self) -> i64 {
        let callers = &self.frames[..self.frames.len() - 1];
        callers.iter().map(|frame| i64::from(L::nesting(frame.code.instruction(frame.pc))) + 1).sum()
    }

    fn load_limit(&mut self, limit: *const i64) -> Ref {
        let limit = self.constant(limit as u64);
        self.load(&DEPTH_LIMIT, limit, None)
    }
}

impl<'a, L: Language> Machine<L> for Recorder<'a, L> {
    type Word = Ref;

    const RECORDING: bool = true;

    fn host(&mut self) -> &mut L {
        self.real.host
    }

    fn assume(&mut self, key: u64) {
        if self.out.assumptions.last() != Some(&key) {
            self.out.assumptions.push(key);
        }
    }

    fn constant(&mut self, bits: u64) -> Ref {
        self.emit(Op::Constant(Class::Word, bits), &[], None, bits)
    }

    fn float_constant(&mut self, number: f64) -> Ref {
        self.emit(Op::Constant(Class::Float, number.to_bits()), &[], None, number.to_bits())
    }

    fn peek(&self, word: Ref) -> u64 {
        self.out.observed[word.index()]
    }

    fn is_constant(&self, word: Ref) -> bool {
        self.out.trace.constant(word).is_some()
    }

    fn promote(&mut self, word: Ref) -> u64 {
        let bits = self.peek(word);
        self.is(word, bits);
        bits
    }

    fn misses(&self) -> u32 {
        let here = if self.steps == 0 { self.out.head.misses } else { 0 };
        let worst = &self.code().analysis().misses[self.pc()];
        worst.set(worst.get().max(here.min(u8::MAX.into()) as u8));
        if self.out.head.can_afford_guesses() { here } else { worst.get().into() }
    }

    fn postpone(&mut self, reason: &'static str) -> Step {
        if self.out.head.attempts < MAX_POSTPONEMENTS { self.stop(End::Abort(reason)) } else { Ok(()) }
    }

    fn suspend(&mut self) -> Step {
        self.leave_to_interpreter()
    }

    fn leave_to_interpreter(&mut self) -> Step {
        let snapshot = self.snapshot_as(Resumption::Never);
        self.emit(Op::Exit, &[], Some(snapshot), 0);
        self.stop(End::Complete(Next::Interpret))
    }

    fn test(&mut self, condition: Condition, a: Ref, b: Ref) -> bool {
        let truth = condition.apply(self.peek(a), self.peek(b));
        if !(self.is_constant(a) && self.is_constant(b)) {
            self.guard(Op::Guard(condition, truth), &[a, b], 0);
        }
        truth
    }

    fn is_inlined(&self) -> bool {
        self.frames.len() > 1
    }

    fn select_by_last_test(&mut self, choices: &[[Ref; 2]]) -> Option<Vec<Ref>> {
        let mut instructions = self.out.trace.instructions.iter_mut();
        let guard = instructions.rfind(|instruction| !matches!(instruction.op, Op::Constant(..)))?;
        let Op::Guard(condition, truth) = guard.op else { return None };
        (condition.class() == Class::Word).then_some(())?;
        // Later instructions keep their numbers.
        let compared = std::mem::take(&mut guard.args);
        (guard.op, guard.snapshot) = (Op::Constant(Class::Word, 0), None);
        let select = |&[now, otherwise]: &[Ref; 2]| {
            let [if_true, if_false] = if truth { [now, otherwise] } else { [otherwise, now] };
            self.emit(
                Op::Select(condition),
                &[compared[0], compared[1], if_true, if_false],
                None,
                self.peek(now),
            )
        };
        Some(choices.iter().map(select).collect())
    }

    fn has_tag(&mut self, word: Ref, tag: &'static Tag) -> bool {
        let truth = tag.matches(self.peek(word));
        if !self.is_constant(word) {
            self.guard(Op::GuardTag(tag, truth), &[word], 0);
        }
        truth
    }

    fn unary(&mut self, op: Unary, a: Ref) -> Ref {
        self.pure(Op::Unary(op), &[a], op.apply(self.peek(a)))
    }

    fn binary(&mut self, op: Binary, a: Ref, b: Ref) -> Ref {
        self.pure(Op::Binary(op), &[a, b], op.apply(self.peek(a), self.peek(b)))
    }

    fn checked(&mut self, op: Checked, a: Ref, b: Ref) -> Option<Ref> {
        let result = op.apply(self.peek(a), self.peek(b))?;
        Some(self.guard(Op::Checked(op), &[a, b], result))
    }

    fn load(&mut self, field: &'static Field, base: Ref, index: Option<Ref>) -> Ref {
        let value = self.real.load(field, self.peek(base), index.map(|index| self.peek(index)));
        let args: SmallVec<[Ref; 2]> = [base].into_iter().chain(index).collect();
        if field.region != 0 {
            return self.emit(Op::Load(field), &args, None, value);
        }
        // Seeing through a new object tells a call which closure it has.
        if let (Op::New(layout), None) = (self.out.trace[base].op, index) {
            return self.out.trace[base].args[field.address(layout.tag.bits.into(), 0) as usize / 8];
        }
        self.pure(Op::Load(field), &args, value)
    }

    fn store(&mut self, field: &'static Field, base: Ref, index: Option<Ref>, value: Ref) {
        self.real.store(field, self.peek(base), index.map(|index| self.peek(index)), self.peek(value));
        let args: SmallVec<[Ref; 3]> = [value, base].into_iter().chain(index).collect();
        let barrier = field.barrier
            && self.out.trace.constant(value).is_none_or(|word| self.real.host.needs_barrier(field, word));
        self.emit(Op::Store(field, barrier), &args, None, 0);
        self.changed_state = true;
    }

    fn allocate(&mut self, layout: Layout, words: &[Ref]) -> Ref {
        let object = self.real.allocate(layout, &self.peek_all(words));
        self.emit(Op::New(layout), words, None, object)
    }

    fn call(&mut self, helper: &'static Helper<L>, writes: u32, args: &[Ref]) -> Ref {
        let result = self.real.call(helper, writes, &self.peek_all(args));
        // Another attempt might succeed, and an exit would then repeat what it did.
        if result == FAILED {
            return self.constant(FAILED);
        }
        self.emit(Op::Call(&helper.callee, writes), args, None, result)
    }

    fn code(&self) -> CodeRef<L> {
        self.real.code()
    }

    fn pc(&self) -> usize {
        self.real.pc()
    }

    fn get(&mut self, slot: Slot) -> Ref {
        let word = self.top().slots[slot as usize];
        debug_assert_eq!(self.peek(word), self.real.get(slot), "`flow` does not list a slot that is read");
        word
    }

    fn set(&mut self, slot: Slot, word: Ref) {
        self.real.set(slot, self.peek(word));
        self.top().slots[slot as usize] = word;
        self.changed_state = true;
    }

    fn slots(&mut self, first: Slot, count: usize) -> impl Deref<Target = [Ref]> + use<'a, L> {
        SmallVec::<[Ref; 8]>::from_slice(&self.top().slots[first as usize..][..count])
    }

    fn advance(&mut self) -> Step {
        self.real.advance()
    }

    fn jump(&mut self, offset: i32) -> Step {
        self.real.jump(offset)
    }

    fn loop_back(&mut self, offset: i32) -> Step {
        self.real.jump(offset)
    }

    fn can_call(&mut self) -> bool {
        self.has_room(L::nesting(self.real.instruction()) + 1)
    }

    fn has_room(&mut self, levels: u16) -> bool {
        let limit = &raw const self.real.host.stack().depth_limit;
        let levels = self.levels() + i64::from(levels);
        if levels <= DEPTH_MARGIN {
            return true;
        }
        let (depth, limit) = (self.with(Binary::Add, self.depth, levels), self.load_limit(limit));
        !self.test(Condition::Less, limit, depth)
    }

    fn pass(&mut self, parameter: usize, word: Ref) {
        self.real.pass(parameter, self.peek(word));
        self.passed.resize(self.passed.len().max(parameter + 1), word);
        self.passed[parameter] = word;
    }

    fn call_code(&mut self, address: Ref, count: usize) -> Step {
        let code = CodeRef::<L>::at(self.peek(address));
        let mut parameters = std::mem::take(&mut self.passed);
        parameters.truncate(count);
        let fits_registers = count <= self.real.host.jit().max_parameters();
        if self.is_constant(address) {
            self.out.callees.push(code);
            if self.should_inline(code, fits_registers) {
                let pc = self.pc();
                self.top().pc = pc;
                self.real.push_frame(code, self.real.nesting());
                parameters.resize(code.frame_size, Ref(0));
                self.frames.push(ShadowFrame { code, pc: 0, slots: parameters });
                return Ok(());
            }
            // What the callee ignores need not be built for it.
            let (zero, live) = (self.constant(0), code.analysis().live_slots(0).collect::<Vec<_>>());
            parameters
                .iter_mut()
                .enumerate()
                .filter(|(slot, _)| !live.contains(slot))
                .for_each(|(_, word)| *word = zero);
        }
        if !fits_registers {
            return self.leave_to_interpreter();
        }
        let depth = self.with(Binary::Add, self.depth, self.levels() + self.real.nesting() + 1);
        parameters.splice(0..0, [address, depth]);
        self.end_with_call(Op::CallCode, &parameters)
    }

    fn call_out(&mut self, helper: &'static Helper<L>, args: &[Ref]) -> Step {
        let depth = self.with(Binary::Add, self.depth, self.levels() + self.real.nesting());
        let args: SmallVec<[Ref; 8]> = [depth].into_iter().chain(args.iter().copied()).collect();
        self.end_with_call(Op::CallOut(&helper.callee), &args)
    }

    fn leave(&mut self, result: Option<Ref>) -> Step {
        if self.frames.len() > 1 {
            self.real.pop_frame();
            self.frames.pop();
            self.just_returned = true;
            return self.deliver(result);
        }
        let result = result.unwrap_or_else(|| self.constant(FAILED));
        self.emit(Op::Return, &[result], None, 0);
        self.real.pop_frame();
        self.stop(End::Complete(Next::Returned(self.peek(result))))
    }
}

impl<L: Language> Recording<L> {
    fn new(head: Head<L>) -> Recording<L> {
        // Room for most traces, which are short: growing would cost as much as recording does.
        const INSTRUCTIONS: usize = 256;
        const SNAPSHOTS: usize = 32;
        Recording {
            head,
            trace: Trace::with_capacity(INSTRUCTIONS, SNAPSHOTS),
            observed: Vec::with_capacity(INSTRUCTIONS),
            places: Vec::with_capacity(SNAPSHOTS),
            origins: Vec::with_capacity(INSTRUCTIONS / 4),
            callers: Vec::with_capacity(INSTRUCTIONS / 4),
            assumptions: Vec::with_capacity(INSTRUCTIONS / 4),
            callees: Vec::new(),
            label: None,
            destination: None,
        }
    }
}
