//! Translates verified operations to the register form.
//!
//! A push of a constant or a local emits nothing: the translator remembers it, and the instruction that pops it
//! names it directly. At a jump or its target every value is in its own slot. Each extent gets a *pad*: the
//! instructions that undo it during a non-local exit, and then go on with the pad of the extent around it.

use super::checkpoints::{Checkpoint, Use};
use super::instruction::{Instruction, Opcode, OpenCoding, Operand, Outcome, Special};
use super::language::CodeData;
use super::layout::MAX_INLINE_SLOTS;
use super::operand_stack::{OperandStack, own_slot};
use crate::bindings::entry_kind;
use crate::prelude::*;
use lisp_bytecode::decode::Malformed;
use lisp_bytecode::lap::{FormEnd, Function, Op, Switch, Target};
use lisp_bytecode::verify::{Extent, ExtentId, ExtentKind, Verified, stack_effect, verify};
use smallvec::{SmallVec, smallvec};
use tracer::Slot;

/// A jump table with more keys is looked up, not compared key by key.
const MAX_COMPARED_KEYS: usize = 8;
/// Slots for each protection or saved state: what it keeps, and the exit that waits for it.
const KEEPER_SLOTS: u32 = 3;

pub(super) struct Translation {
    pub instructions: Vec<Instruction>,
    pub frame_size: usize,
    pub data: CodeData,
    pub constants: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Label {
    Op(Target),
    Pad(ExtentId),
    Local(usize),
}

struct Translator<'a> {
    vm: &'a Leaf,
    verified: &'a Verified,
    source: Option<&'a lisp_bytecode::source_map::SourceMap>,
    index: usize,
    origin: u32,
    extent: ExtentId,
    stack: OperandStack,
    instructions: Vec<Instruction>,
    /// By instruction.
    extents: Vec<u32>,
    origins: Vec<u32>,
    /// No instruction before this one may be changed, since a jump may pass it by.
    last_label: usize,
    starts: Vec<u32>,
    pads: SmallVec<[usize; 8]>,
    locals: SmallVec<[usize; 16]>,
    jumps: Vec<(usize, Label)>,
    /// For each form that has begun: its index, its first instruction and its extent.
    open_forms: Vec<(u32, usize, ExtentId)>,
    /// Until the end, `pad` is an extent, and a branch has its instruction in place of its target.
    checkpoints: Vec<Checkpoint>,
    assignments: Vec<u32>,
}

pub(super) fn translate(vm: &Leaf, function: Function) -> std::result::Result<Translation, Malformed> {
    let verified = verify(&function)?;
    let keepers = verified.extents.iter().map(|extent| extent.keepers + 1).max().unwrap_or(0);
    // The closure, the stack with room for the operands of a look-up, and the keepers.
    let frame_size = 1 + verified.max_depth as usize + 2 + (keepers * KEEPER_SLOTS) as usize;
    if frame_size > Slot::MAX.into() {
        return Err("the stack is too deep");
    }
    let mut translator = Translator {
        vm,
        verified: &verified,
        source: function.source.as_deref(),
        index: 0,
        origin: 0,
        extent: 0,
        stack: OperandStack::with_room(frame_size),
        instructions: Vec::with_capacity(function.ops.len() + 2),
        extents: Vec::with_capacity(function.ops.len() + 2),
        origins: Vec::with_capacity(function.ops.len() + 2),
        last_label: 0,
        starts: vec![0; function.ops.len()],
        pads: smallvec![0; verified.extents.len()],
        locals: SmallVec::new(),
        jumps: Vec::with_capacity(function.ops.len() / 4),
        open_forms: Vec::new(),
        checkpoints: Vec::new(),
        assignments: Vec::new(),
    };
    let deepest_nesting = function.source.as_ref().map_or(0, |source| source.deepest_nesting());
    match function.source.as_ref().filter(|source| !source.is_loop) {
        Some(_) => translator.body_or_walk(&function, deepest_nesting),
        None => translator.body(&function),
    }
    translator.all_pads();
    let Translator {
        mut instructions,
        mut extents,
        origins,
        starts,
        pads,
        locals,
        jumps,
        mut checkpoints,
        assignments,
        ..
    } = translator;
    for (at, label) in jumps {
        let target = match label {
            Label::Op(op) => starts[op as usize] as usize,
            Label::Pad(extent) => pads[extent],
            Label::Local(local) => locals[local],
        };
        instructions[at].target = target as i32 - at as i32;
    }
    checkpoints.sort_unstable_by_key(|checkpoint| checkpoint.start);
    for checkpoint in &mut checkpoints {
        checkpoint.pad = pads[checkpoint.pad];
        if let Use::Branch(_, at) = &mut checkpoint.result {
            *at = at.wrapping_add_signed(instructions[*at].target as isize);
        }
    }
    let mut constants = Vec::with_capacity(instructions.len());
    instructions
        .iter()
        .map(|instruction| instruction.constant)
        .chain(checkpoints.iter().map(|checkpoint| checkpoint.source))
        .chain(function.source.iter().flat_map(|source| &source.sites).map(|site| site.form))
        .filter(|&constant| !constant.is_fixnum() && !constant.is_subr() && !constant.is_builtin_symbol())
        .for_each(|constant| constants.push(constant));
    let pads = pads.as_slice();
    extents.iter_mut().for_each(|extent| *extent = pads[*extent as usize] as u32);
    let frame_size = frame_size - if verified.extents.len() == 1 { KEEPER_SLOTS as usize } else { 0 };
    let has_handler = instructions.iter().any(|instruction| instruction.opcode == Opcode::PushHandler);
    Ok(Translation {
        instructions,
        frame_size,
        data: CodeData {
            name: function.name,
            arity: function.arity,
            has_handler,
            deepest_nesting,
            pads: extents,
            origins,
            source: function.source,
            checkpoints,
            assignments,
            hidden: Default::default(),
        },
        constants,
    })
}

fn plain(opcode: Opcode, outcome: Outcome) -> Instruction {
    Instruction { constant: Value::fixnum(0), target: 0, a: 0, b: 0, c: 0, opcode, outcome }
}

fn jump_if(truth: bool) -> Outcome {
    if truth { Outcome::JumpIfNonNil } else { Outcome::JumpIfNil }
}

impl Translator<'_> {
    /// The body of a function from source, for where the depth limit allows `levels` more. Elsewhere the evaluator runs it.
    fn body_or_walk(&mut self, function: &Function, levels: u16) {
        let (walk, arity) = (self.new_local(), function.arity);
        self.jump(Instruction { c: levels, ..plain(Opcode::HasRoom, jump_if(false)) }, walk);
        self.body(function);
        (self.extent, self.origin) = (0, 0);
        self.place(walk);
        let c = (1 + arity.required + arity.optional) as Slot + Slot::from(arity.rest);
        self.emit(Instruction { a: own_slot(0), c, ..plain(Opcode::Walk, Outcome::Store) });
        self.emit(Instruction { b: own_slot(0), ..plain(Opcode::Return, Outcome::Leave) });
    }

    fn body(&mut self, function: &Function) {
        let mut falls_through = false;
        while let Some(&op) = function.ops.get(self.index) {
            if let Some(state) = self.verified.states[self.index] {
                if self.verified.is_target[self.index] || !falls_through {
                    if falls_through {
                        self.flush();
                    }
                    self.stack.settle_all(state.depth as usize);
                    self.place(Label::Op(self.index as Target));
                }
                (self.extent, self.origin) =
                    (state.extent, function.origins.get(self.index).copied().unwrap_or(0));
                self.operation(function, op);
                falls_through = !matches!(op, Op::Goto(_) | Op::Return);
                if falls_through && self.extent != 0 {
                    // A handler finds each value in its own slot, also one that was popped and pushed again.
                    let first_changed = state.depth.saturating_sub(stack_effect(op).1) as usize;
                    let kept = self.stack.len().min(self.verified.extents[self.extent].floor as usize);
                    (first_changed.min(kept)..kept).for_each(|depth| self.materialize(depth));
                }
            }
            self.index += 1;
        }
    }

    #[inline(always)]
    fn operation(&mut self, function: &Function, op: Op) {
        let store = |opcode| plain(opcode, Outcome::Store);
        match op {
            Op::Constant(value) => self.stack.push(Operand::Constant(value)),
            Op::StackRef(offset) => self.stack.push(self.stack.at(self.stack.len() - 1 - offset as usize)),
            Op::StackSet(offset) => self.stack_set(self.stack.len() - 1 - offset as usize),
            Op::Discard(count) => self.stack.truncate(self.stack.len() - count as usize),
            Op::DiscardUnder(count) => self.discard_under(count as usize),
            Op::Captured(index) => self.produce(Instruction { c: index as Slot, ..store(Opcode::Captured) }),
            Op::Environment => self.produce(store(Opcode::Environment)),
            Op::MakeClosure(template) => {
                let b = self.pop_slot();
                self.produce(Instruction { b, constant: template.into(), ..store(Opcode::MakeClosure) });
            }
            Op::VarRef(variable) => {
                self.produce(Instruction { constant: variable.into(), ..store(Opcode::VarRef) })
            }
            Op::VarSet(variable) => self.consume(Opcode::VarSet, variable.into()),
            Op::VarBind(variable) => self.consume(Opcode::VarBind, variable.into()),
            Op::Call(count) => match self.stack.at(self.stack.len() - 1 - count as usize) {
                Operand::Constant(callee) => {
                    let call = self.with_row(Opcode::CallConstant, count as usize, callee);
                    self.stack.pop();
                    self.produce(call);
                }
                Operand::Slot(_) => self.on_row(Opcode::Call, count as usize + 1, Value::fixnum(0)),
            },
            Op::Definition(name) => {
                self.produce(Instruction { constant: name.into(), ..store(Opcode::Definition) })
            }
            Op::CallAs(count, name) => self.on_row(Opcode::Call, count as usize + 1, name.into()),
            Op::Keep(slot) => self.materialize(slot as usize),
            Op::Primitive(subr, count) => self.primitive(function, subr, count as usize),
            Op::Missing(name, count) => {
                self.stack.truncate(self.stack.len() - count as usize);
                let constant = self.vm.intern(name).into();
                self.produce(Instruction { constant, ..store(Opcode::Missing) });
            }
            Op::Goto(target) => {
                self.flush();
                self.goto(target);
            }
            Op::GotoIfNil(target) | Op::GotoIfNotNil(target) => {
                let b = self.pop_slot();
                self.branch(
                    Instruction { b, ..plain(Opcode::Test, jump_if(matches!(op, Op::GotoIfNotNil(_)))) },
                    target,
                );
            }
            Op::GotoIfNilElsePop(target) | Op::GotoIfNotNilElsePop(target) => {
                let (b, truth) = (own_slot(self.stack.len() - 1), matches!(op, Op::GotoIfNotNilElsePop(_)));
                self.branch(Instruction { b, ..plain(Opcode::Test, jump_if(truth)) }, target);
                self.stack.pop();
            }
            Op::GotoIfStale(target) => self.branch(plain(Opcode::IsStale, jump_if(true)), target),
            Op::Count(constant) => self.emit(Instruction { constant, ..plain(Opcode::Count, Outcome::Next) }),
            Op::BeginForm(index) => {
                self.flush();
                self.last_label = self.instructions.len();
                self.open_forms.push((index, self.last_label, self.extent));
            }
            Op::EndForm(end) => self.end_form(function, end),
            Op::Switch(index) => self.switch(&function.switches[index as usize]),
            Op::Return => {
                let b = self.pop_slot();
                while self.extent != 0 {
                    self.close_extent();
                }
                self.emit(Instruction { b, ..plain(Opcode::Return, Outcome::Leave) });
            }
            Op::Unbind(count) => (0..count).for_each(|_| self.close_extent()),
            Op::PopHandler => self.close_extent(),
            Op::PushCatch(_) | Op::PushConditionCase(_) => {
                self.consume(
                    Opcode::PushHandler,
                    if let Op::PushCatch(_) = op { entry_kind::CATCH } else { entry_kind::CONDITION_CASE },
                );
                self.flush();
            }
            Op::UnwindProtect => {
                let (a, b) = (self.next_keeper(), self.pop_slot());
                self.emit(Instruction { a, b, ..store(Opcode::Protect) });
            }
            Op::Save(saved) => self.emit(Instruction {
                a: self.next_keeper(),
                constant: Value::fixnum(saved as i64),
                ..store(Opcode::Save)
            }),
            Op::PushCleanup(_) => self.flush(),
            Op::EnterCleanup => self.stack.push(Operand::Constant(NIL)),
            Op::EndCleanup => {
                self.flush();
                let (c, done) = (self.pop_slot(), self.new_local());
                self.jump(Instruction { b: c, ..plain(Opcode::Test, jump_if(false)) }, done);
                self.emit(Instruction { b: c - 1, c, ..plain(Opcode::SetPending, Outcome::Next) });
                self.jump(plain(Opcode::Jump, Outcome::Jump), Label::Pad(self.extent));
                self.place(done);
            }
        }
    }

    fn end_form(&mut self, function: &Function, ending: FormEnd) {
        let (index, start, pad) = self.open_forms.pop().expect("a form ends after it begins");
        self.flush();
        let end = self.instructions.len();
        self.last_label = end;
        let Some(first) = self.instructions.get(start) else { return };
        let result = match ending {
            FormEnd::Value => Use::Store(own_slot(self.stack.len() - 1)),
            FormEnd::Effect => Use::Nothing,
            FormEnd::Jump => {
                Use::Branch(self.instructions[end - 1].outcome == Outcome::JumpIfNonNil, end - 1)
            }
        };
        let (source, variables) =
            (function.forms[index as usize].source, function.forms[index as usize].variables.clone());
        // A loop at the very start of the form may have checkpoints of its own there. This one covers them.
        if let Some(inner) = self
            .checkpoints
            .iter()
            .rev()
            .take_while(|inner| inner.start >= start)
            .position(|inner| inner.start == start)
        {
            self.checkpoints.remove(self.checkpoints.len() - 1 - inner);
        }
        self.checkpoints.push(Checkpoint {
            start,
            opcode: first.opcode,
            end,
            pad,
            result,
            source,
            variables,
        });
    }

    #[inline(always)]
    fn emit(&mut self, instruction: Instruction) {
        self.instructions.push(instruction);
        self.extents.push(self.extent as u32);
        self.origins.push(self.origin);
    }

    /// Emits an instruction whose result is pushed.
    #[inline(always)]
    fn produce(&mut self, instruction: Instruction) {
        let a = own_slot(self.stack.len());
        self.emit(Instruction { a, ..instruction });
        self.stack.push(Operand::Slot(a));
    }

    fn consume(&mut self, opcode: Opcode, constant: Value) {
        let b = self.pop_slot();
        self.emit(Instruction { b, constant, ..plain(opcode, Outcome::Next) });
    }

    #[inline(always)]
    fn copy(&mut self, a: Slot, from: Operand) {
        if from != Operand::Slot(a) {
            self.emit_copy(a, from);
        }
    }

    fn emit_copy(&mut self, a: Slot, from: Operand) {
        self.emit(match from {
            Operand::Slot(b) => Instruction { a, b, ..plain(Opcode::Move, Outcome::Store) },
            Operand::Constant(constant) => {
                Instruction { a, constant, ..plain(Opcode::Constant, Outcome::Store) }
            }
        });
    }

    #[inline(always)]
    fn materialize(&mut self, depth: usize) {
        self.copy(own_slot(depth), self.stack.at(depth));
        self.stack.settle(depth);
    }

    /// Materializes the values from this depth up, two with one instruction where they fit.
    #[inline(always)]
    fn materialize_from(&mut self, first: usize) {
        let mut depths = self.stack.unsettled();
        depths.start = depths.start.max(first);
        while let Some(depth) = depths.next() {
            let (a, value) = (own_slot(depth), self.stack.at(depth));
            if value == Operand::Slot(a) {
                continue;
            }
            let above = (!depths.is_empty()).then(|| self.stack.at(depth + 1));
            let pair = |opcode| Instruction { a, ..plain(opcode, Outcome::StorePair) };
            self.stack.settle(depth);
            let instruction = match (value, above.filter(|&above| above != Operand::Slot(a + 1))) {
                (Operand::Slot(b), Some(Operand::Slot(c))) => Instruction { b, c, ..pair(Opcode::Moves) },
                (Operand::Slot(b), Some(Operand::Constant(constant))) => {
                    Instruction { b, constant, ..pair(Opcode::MoveAndConstant) }
                }
                (Operand::Constant(constant), Some(Operand::Slot(b))) => {
                    Instruction { b, constant, ..pair(Opcode::ConstantAndMove) }
                }
                _ => {
                    self.emit_copy(a, value);
                    continue;
                }
            };
            self.emit(instruction);
            self.stack.settle(depth + 1);
        }
    }

    fn flush(&mut self) {
        self.materialize_from(0);
        self.stack.settle_all(self.stack.len());
    }

    /// A slot that holds the value at this depth.
    #[inline(always)]
    fn slot_at(&mut self, depth: usize) -> Slot {
        if let Operand::Slot(slot) = self.stack.at(depth) {
            return slot;
        }
        self.materialize(depth);
        own_slot(depth)
    }

    #[inline(always)]
    fn pop_slot(&mut self) -> Slot {
        let slot = self.slot_at(self.stack.len() - 1);
        self.stack.pop();
        slot
    }

    /// Copies the popped `value`, by letting the last instruction put it there if that made it.
    fn put(&mut self, slot: Slot, value: Operand, popped_from: usize) {
        let is_open =
            self.instructions.len() > self.last_label && value == Operand::Slot(own_slot(popped_from));
        match self.instructions.last_mut() {
            Some(last)
                if is_open && last.outcome == Outcome::Store && { last.a } == own_slot(popped_from) =>
            {
                last.a = slot
            }
            _ => self.copy(slot, value),
        }
    }

    fn stack_set(&mut self, depth: usize) {
        let (value, slot) = (self.stack.pop(), own_slot(depth));
        if depth == self.stack.len() || value == Operand::Slot(slot) {
            return;
        }
        let before = self.instructions.len();
        for above in self.stack.unsettled().filter(|&above| above > depth) {
            if self.stack.at(above) == Operand::Slot(slot) {
                self.materialize(above);
            }
        }
        if self.instructions.len() == before {
            self.put(slot, value, self.stack.len())
        } else {
            self.copy(slot, value)
        }
        if self.source.is_some() {
            self.assignments.push(self.instructions.len() as u32 - 1);
        }
        self.stack.settle(depth);
    }

    fn discard_under(&mut self, count: usize) {
        let mut value = self.stack.pop();
        let (top, depth) = (self.stack.len(), self.stack.len() - count);
        if matches!(value, Operand::Slot(slot) if slot > own_slot(depth)) {
            self.put(own_slot(depth), value, top);
            value = Operand::Slot(own_slot(depth));
        }
        self.stack.truncate(depth);
        self.stack.push(value);
    }

    /// Pops `count` values, and returns an instruction that has them as its row.
    fn with_row(&mut self, opcode: Opcode, count: usize, constant: Value) -> Instruction {
        let first = self.stack.len() - count;
        if self.source.is_some() {
            // A variable that is already an operand keeps that value, even if the callee shares the frame and assigns it.
            for depth in self.stack.unsettled().filter(|&depth| depth < first) {
                if let Operand::Slot(_) = self.stack.at(depth) {
                    self.materialize(depth);
                }
            }
        }
        let b = if count == 1 {
            self.slot_at(first)
        } else {
            self.materialize_from(first);
            own_slot(first)
        };
        self.stack.truncate(first);
        let target =
            self.source.map_or(0, |source| super::nesting::of_call(self.vm, source, self.origin)) as i32;
        Instruction { b, c: count as Slot, constant, target, ..plain(opcode, Outcome::Store) }
    }

    fn on_row(&mut self, opcode: Opcode, count: usize, constant: Value) {
        let instruction = self.with_row(opcode, count, constant);
        self.produce(instruction);
    }

    /// The instruction for a primitive of the values at these depths.
    fn open_coded(&mut self, coding: OpenCoding, depths: &[usize]) -> Instruction {
        if let (Opcode::Nth, Operand::Constant(constant)) = (coding.opcode, self.stack.at(depths[0]))
            && constant.as_natural().is_some_and(|index| index <= super::data::MAX_UNROLLED)
        {
            return Instruction {
                b: self.slot_at(depths[1]),
                constant,
                ..plain(Opcode::NthConstant, Outcome::Store)
            };
        }
        let mut instruction =
            Instruction { b: self.slot_at(depths[0]), ..plain(coding.opcode, Outcome::Store) };
        match (depths.get(1).map(|&second| (second, self.stack.at(second))), coding.with_constant) {
            (Some((_, Operand::Constant(constant))), Some(opcode)) => {
                (instruction.opcode, instruction.constant) = (opcode, constant)
            }
            (Some((second, _)), _) => instruction.c = self.slot_at(second),
            (None, _) => {}
        }
        if let Some(&third) = depths.get(2) {
            instruction.constant = Value::fixnum(self.slot_at(third).into());
        }
        instruction
    }

    fn primitive(&mut self, function: &Function, subr: Subr, count: usize) {
        let (first, traced) = (self.stack.len() - count, &self.vm.traced);
        let is_small = (1..=MAX_INLINE_SLOTS).contains(&count);
        match (traced.special(subr), traced.coding(subr, count), traced.coding(subr, 2)) {
            (Special::Vector, ..) if is_small => self.on_row(Opcode::MakeVector, count, Value::fixnum(0)),
            (Special::Record, ..) if is_small => self.on_row(Opcode::MakeRecord, count, Value::fixnum(0)),
            (Special::List, ..) if count <= MAX_INLINE_SLOTS => {
                self.stack.push(Operand::Constant(NIL));
                for depth in (first..first + count).rev() {
                    let cons = OpenCoding {
                        name: "cons",
                        arguments: 2,
                        opcode: Opcode::Cons,
                        with_constant: Some(Opcode::ConsConstant),
                        is_test: false,
                    };
                    let instruction = self.open_coded(cons, &[depth, depth + 1]);
                    self.stack.truncate(depth);
                    self.produce(instruction);
                }
            }
            (Special::Associative, _, Some(binary)) if count > 2 => {
                // The running result must not overwrite a slot that a later operand is in.
                for depth in first + 1..first + count {
                    if self.stack.at(depth) == Operand::Slot(own_slot(first)) {
                        self.materialize(depth);
                    }
                }
                for depth in first + 1..first + count {
                    let instruction = self.open_coded(binary, &[first, depth]);
                    self.emit(Instruction { a: own_slot(first), ..instruction });
                    self.stack.settle(first);
                }
                self.stack.truncate(first + 1);
            }
            (_, Some(coding), _) => {
                let mut depths = [first, first + 1, first + 2];
                let is_number = matches!(self.stack.at(first), Operand::Constant(value) if value.is_fixnum());
                if is_number && matches!(coding.opcode, Opcode::Add | Opcode::Multiply | Opcode::Same) {
                    depths.swap(0, 1);
                }
                let instruction = self.open_coded(coding, &depths[..count]);
                self.stack.truncate(first);
                if coding.is_test { self.test(function, instruction) } else { self.produce(instruction) }
            }
            // A trace that leaves at the jump makes the call again, so that must change nothing.
            _ if self.source.is_none()
                && traced.shortcut(subr, count).is_some_and(|direct| direct.writes == 0)
                && matches!(self.next_op(function), Some(Op::GotoIfNil(_) | Op::GotoIfNotNil(_))) =>
            {
                let call = self.with_row(Opcode::CallConstant, count, subr.into());
                self.test(function, call)
            }
            _ => self.on_row(Opcode::CallConstant, count, subr.into()),
        }
    }

    /// The operation that follows, if nothing else leads there.
    fn next_op<'f>(&self, function: &'f Function) -> Option<&'f Op> {
        function.ops.get(self.index + 1).filter(|_| !self.verified.is_target[self.index + 1])
    }

    /// Emits a test as the jump that follows it, or else makes a value of it.
    fn test(&mut self, function: &Function, test: Instruction) {
        let next = self.next_op(function);
        if let Some(&next @ (Op::GotoIfNil(target) | Op::GotoIfNotNil(target))) = next {
            self.index += 1;
            return self.branch(
                Instruction { outcome: jump_if(matches!(next, Op::GotoIfNotNil(_))), ..test },
                target,
            );
        }
        // The value of a test in `and` or `or` is needed only where the jump is taken, and is known there.
        if let Some(&next @ (Op::GotoIfNilElsePop(target) | Op::GotoIfNotNilElsePop(target))) = next {
            self.index += 1;
            let (truth, otherwise) = (matches!(next, Op::GotoIfNotNilElsePop(_)), self.new_local());
            self.flush();
            self.jump(Instruction { outcome: jump_if(!truth), ..test }, otherwise);
            self.copy(own_slot(self.stack.len()), Operand::Constant(truth.into()));
            self.goto(target);
            return self.place(otherwise);
        }
        let (result, if_true, done) = (own_slot(self.stack.len()), self.new_local(), self.new_local());
        self.jump(Instruction { outcome: jump_if(true), ..test }, if_true);
        self.copy(result, Operand::Constant(NIL));
        self.jump(plain(Opcode::Jump, Outcome::Jump), done);
        self.place(if_true);
        self.copy(result, Operand::Constant(T));
        self.place(done);
        self.stack.push(Operand::Slot(result));
    }

    fn new_local(&mut self) -> Label {
        self.locals.push(0);
        Label::Local(self.locals.len() - 1)
    }

    fn place(&mut self, label: Label) {
        self.last_label = self.instructions.len();
        match label {
            Label::Local(local) => self.locals[local] = self.last_label,
            Label::Pad(extent) => self.pads[extent] = self.last_label,
            Label::Op(op) => self.starts[op as usize] = self.last_label as u32,
        }
    }

    #[inline(always)]
    fn jump(&mut self, instruction: Instruction, label: Label) {
        self.jumps.push((self.instructions.len(), label));
        self.emit(instruction);
    }

    fn goto(&mut self, target: Target) {
        let is_backward = target as usize <= self.index;
        self.jump(
            if is_backward {
                plain(Opcode::LoopBack, Outcome::LoopBack)
            } else {
                plain(Opcode::Jump, Outcome::Jump)
            },
            Label::Op(target),
        );
    }

    fn branch(&mut self, test: Instruction, target: Target) {
        self.flush();
        if target as usize > self.index {
            return self.jump(test, Label::Op(target));
        }
        let otherwise = self.new_local();
        self.jump(Instruction { outcome: jump_if(test.outcome == Outcome::JumpIfNil), ..test }, otherwise);
        self.goto(target);
        self.place(otherwise);
    }

    fn switch(&mut self, switch: &Switch) {
        let table = switch.table.as_hash_table().expect("a jump table is a hash table");
        let target_of = |number: Value| {
            switch
                .targets
                .iter()
                .find(|&&(other, _)| number == Value::fixnum(other))
                .map(|&(_, target)| target)
        };
        // Comparing more contents than this takes longer than hashing one.
        const MAX_EQUAL_KEYS: usize = 3;
        let is_by_identity = |key: Value| table.test() == TableTest::Eq || key.is_fixnum() || key.is_symbol();
        let others = table.entries().filter(|&(key, _)| !is_by_identity(key)).count();
        if table.count() <= MAX_COMPARED_KEYS
            && match table.test() {
                TableTest::Eq | TableTest::Eql => others == 0,
                TableTest::Equal => others <= MAX_EQUAL_KEYS,
                TableTest::User { .. } => false,
            }
        {
            let b = self.pop_slot();
            for (constant, target) in
                table.entries().filter_map(|(key, number)| Some((key, target_of(number)?)))
            {
                let opcode =
                    if is_by_identity(constant) { Opcode::EqConstant } else { Opcode::EqualConstant };
                self.branch(Instruction { b, constant, ..plain(opcode, jump_if(true)) }, target);
            }
            return;
        }
        let mut targets = switch.targets.clone();
        targets.sort_unstable();
        targets.dedup();
        self.stack.push(Operand::Constant(switch.table));
        self.stack.push(Operand::Constant(Value::fixnum(-1)));
        self.on_row(Opcode::CallConstant, 3, Subr::named("gethash").map_or(NIL, Value::from));
        let (number, miss) = (self.pop_slot(), self.new_local());
        self.flush();
        self.jump(Instruction { b: number, ..plain(Opcode::IsBelow, jump_if(true)) }, miss);
        self.search(number, &targets);
        self.place(miss);
    }

    /// Jumps to the target whose number is in `slot`, by halving.
    fn search(&mut self, slot: Slot, targets: &[(i64, Target)]) {
        match targets {
            [] => {}
            &[(_, only)] => self.goto(only),
            _ => {
                let ((lower, upper), in_lower) = (targets.split_at(targets.len() / 2), self.new_local());
                self.jump(
                    Instruction {
                        b: slot,
                        constant: Value::fixnum(upper[0].0),
                        ..plain(Opcode::IsBelow, jump_if(true))
                    },
                    in_lower,
                );
                self.search(slot, upper);
                self.place(in_lower);
                self.search(slot, lower);
            }
        }
    }

    fn keeper(&self, extent: Extent) -> Slot {
        own_slot((self.verified.max_depth + 2 + extent.keepers * KEEPER_SLOTS) as usize)
    }

    /// The slot of the extent that the current operation opens.
    fn next_keeper(&self) -> Slot {
        self.keeper(
            self.verified.extents[self.verified.states[self.index + 1].expect("the code is verified").extent],
        )
    }

    /// Undoes the current extent. If that fails, the exit starts from the extent around it.
    fn close_extent(&mut self) {
        let extent = self.verified.extents[self.extent];
        let (b, next) = (self.keeper(extent), |opcode| plain(opcode, Outcome::Next));
        self.extent = extent.outer;
        match extent.kind {
            ExtentKind::Binding(variable) => {
                self.emit(Instruction { constant: variable.into(), ..next(Opcode::Unbind) })
            }
            ExtentKind::Protection => self.emit(Instruction { b, c: 1, ..next(Opcode::Call) }),
            ExtentKind::Saved(saved) => {
                self.emit(Instruction { b, constant: Value::fixnum(saved as i64), ..next(Opcode::Restore) })
            }
            ExtentKind::Handler(..) => self.emit(next(Opcode::PopHandler)),
            ExtentKind::Cleanup(..) | ExtentKind::Function => {}
        }
    }

    fn hold_pending_exit(&mut self, first: Slot) {
        self.emit(Instruction { a: first, ..plain(Opcode::PendingPayload, Outcome::Store) });
        self.emit(Instruction { a: first + 1, ..plain(Opcode::PendingTarget, Outcome::Store) });
    }

    fn all_pads(&mut self) {
        self.origin = 0;
        for (id, &extent) in self.verified.extents.iter().enumerate().rev() {
            self.place(Label::Pad(id));
            self.extent = id;
            let outer = Label::Pad(extent.outer);
            let next = match extent.kind {
                ExtentKind::Function => return self.emit(plain(Opcode::Unwind, Outcome::Leave)),
                ExtentKind::Binding(_) => {
                    self.close_extent();
                    outer
                }
                ExtentKind::Protection | ExtentKind::Saved(_) => {
                    let held = self.keeper(extent) + 1;
                    self.hold_pending_exit(held);
                    self.close_extent();
                    self.emit(Instruction {
                        b: held,
                        c: held + 1,
                        ..plain(Opcode::SetPending, Outcome::Next)
                    });
                    outer
                }
                ExtentKind::Handler(target, depth) => {
                    self.jump(
                        Instruction {
                            a: own_slot(depth as usize),
                            ..plain(Opcode::Land, Outcome::StoreOrJump)
                        },
                        outer,
                    );
                    Label::Op(target)
                }
                ExtentKind::Cleanup(target, depth) => {
                    self.hold_pending_exit(own_slot(depth as usize));
                    Label::Op(target)
                }
            };
            self.jump(plain(Opcode::Jump, Outcome::Jump), next);
        }
    }
}
