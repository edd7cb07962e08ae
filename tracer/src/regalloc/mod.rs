//! The register allocator, for any backend.
//!
//! It walks the trace forward. When registers run out it evicts the value whose next use is furthest away. A
//! value keeps its stack slot until it dies, so it is stored at most once, and a bridge inherits the places
//! that its exit had. A loop is allocated twice: the second time, the invariants that did not keep their
//! registers stay on the stack from the start.

mod moves;
mod uses;

use crate::backend::{Action, Lowered, Operand, Register, Registers};
use crate::ir::{Class, Op, Ref, Target, Trace};
use smallvec::SmallVec;
use uses::Uses;

/// Frames grow by this much, so that most bridges fit the frame of their parent.
const FRAME_STEP: u32 = 64;
/// Registers of each class that a label leaves for temporaries.
const TEMPORARIES: usize = 3;

/// Where a value is: in one place or both.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Home {
    pub register: Option<Register>,
    pub slot: Option<u16>,
}

impl Home {
    pub fn of_register(register: Register) -> Home {
        Home { register: Some(register), slot: None }
    }

    pub fn operand(self) -> Operand {
        self.register
            .map(Operand::Register)
            .or(self.slot.map(Operand::Slot))
            .expect("a live value has a place")
    }
}

/// A label that traces can jump to.
#[derive(Clone)]
pub struct Landing {
    pub address: usize,
    pub frame_size: u32,
    pub parameters: Vec<Operand>,
}

pub struct Request<'a> {
    pub registers: &'static Registers,
    pub inputs: &'a [Home],
    pub entry_frame_size: Option<u32>,
    /// By the index in `Target::Label`.
    pub targets: &'a [Landing],
    /// Whether the trace's labels head a loop, which is worth clearing registers for.
    pub labels_are_loops: bool,
}

pub struct Allocated {
    pub lowered: Lowered,
    /// For each exit in order: its instruction, and where the values of its snapshot are.
    pub exits: Vec<(Ref, Vec<(Ref, Home)>)>,
    /// The places of each label's parameters.
    pub labels: Vec<Vec<Operand>>,
}

pub fn allocate(trace: &Trace, request: &Request) -> Allocated {
    let uses = Uses::of(trace);
    let (allocated, evicted) = Allocator::run(trace, &uses, request, &[]);
    if evicted.is_empty() { allocated } else { Allocator::run(trace, &uses, request, &evicted).0 }
}

struct Allocator<'a> {
    trace: &'a Trace,
    uses: &'a Uses,
    request: &'a Request<'a>,
    at: Ref,
    homes: Vec<Home>,
    holders: [Option<Ref>; Register::COUNT],
    slots_taken: Vec<bool>,
    /// By value: where a later jump or call wants it.
    hints: Vec<Option<Operand>>,
    /// The most words that a helper is passed.
    outgoing: usize,
    /// The values and places that the loop starts with.
    loop_state: Vec<(Ref, Home)>,
    /// The invariants that lost their register within the loop.
    evicted: Vec<Ref>,
    kept_on_stack: &'a [Ref],
    out: Allocated,
}

impl<'a> Allocator<'a> {
    fn run(
        trace: &'a Trace,
        uses: &'a Uses,
        request: &'a Request,
        kept_on_stack: &'a [Ref],
    ) -> (Allocated, Vec<Ref>) {
        let lowered = Lowered {
            labels: Vec::new(),
            actions: Vec::with_capacity(trace.instructions.len()),
            entry_frame_size: request.entry_frame_size,
            frame_size: request.entry_frame_size.unwrap_or(0),
        };
        let mut allocator = Allocator {
            trace,
            uses,
            request,
            at: Ref(0),
            homes: vec![Home::default(); trace.instructions.len()],
            holders: [None; Register::COUNT],
            slots_taken: Vec::with_capacity(32),
            hints: vec![None; trace.instructions.len()],
            outgoing: 0,
            loop_state: Vec::new(),
            evicted: Vec::new(),
            kept_on_stack,
            out: Allocated { lowered, exits: Vec::with_capacity(trace.snapshots.len()), labels: Vec::new() },
        };
        let inputs = trace.refs().filter(|&at| matches!(trace[at].op, Op::Input(_)));
        inputs.zip(request.inputs).for_each(|(input, &home)| allocator.occupy(input, home));
        allocator.gather_hints();
        for at in trace.refs() {
            allocator.at = at;
            allocator.instruction();
            uses.dying[at.index()].iter().for_each(|&value| allocator.release(value));
        }
        let needed = 8 * (1 + allocator.slots_taken.len() + allocator.outgoing) as u32;
        let frame_size = &mut allocator.out.lowered.frame_size;
        *frame_size = needed.next_multiple_of(FRAME_STEP).max(*frame_size);
        (allocator.out, allocator.evicted)
    }

    fn gather_hints(&mut self) {
        for instruction in &self.trace.instructions {
            let places: Vec<Operand> = match instruction.op {
                Op::CallCode => self
                    .request
                    .registers
                    .arguments
                    .iter()
                    .map(|&register| Operand::Register(register))
                    .collect(),
                Op::Jump(Target::Label(index)) => self.request.targets[index as usize].parameters.clone(),
                _ => continue,
            };
            instruction
                .args
                .iter()
                .zip(places)
                .for_each(|(arg, place)| self.hints[arg.index()] = Some(place));
        }
    }

    fn instruction(&mut self) {
        let (trace, at) = (self.trace, self.at);
        let (op, args) = (trace[at].op, &trace[at].args[..]);
        match op {
            Op::Input(_) | Op::Constant(..) | Op::Parameter(_) | Op::Virtual(_) => {}
            Op::Label => self.label(),
            Op::Loop => self.loop_start(),
            Op::Jump(Target::Loop) => self.back_edge(),
            Op::Jump(Target::Label(index)) => {
                let Landing { address, frame_size, parameters } = &self.request.targets[index as usize];
                self.move_all(parameters.iter().copied(), args);
                self.out.lowered.frame_size = self.out.lowered.frame_size.max(*frame_size);
                self.act(Action::Jump { address: *address, frame_size: *frame_size });
            }
            Op::Call(..) | Op::CallOut(_) | Op::CallCode => self.call(),
            _ => {
                if !matches!(op, Op::New(_) | Op::Return) {
                    args.iter().for_each(|&arg| self.load(arg, args));
                }
                self.finish(args.iter().map(|&arg| self.operand(arg)).collect());
            }
        }
    }

    /// Gives the current instruction its result and its exit, and emits it.
    fn finish(&mut self, operands: SmallVec<[Operand; 3]>) {
        let (trace, at) = (self.trace, self.at);
        let mut for_exit = SmallVec::<[Ref; 32]>::new();
        trace.for_each_leaf(trace.snapshot_values(at), &mut |leaf| for_exit.push(leaf));
        let result = trace[at].op.result().map(|class| {
            let is_done = |arg: &&Ref| self.uses.last[arg.index()] == at.0 && !for_exit.contains(arg);
            let done: SmallVec<[Ref; 4]> = trace[at].args.iter().filter(is_done).copied().collect();
            let reusable = done.first().and_then(|arg| self.homes[arg.index()].register);
            // Their slots stay taken, or a spill for the result could overwrite one before it is read.
            done.into_iter().for_each(|arg| self.drop_register(arg));
            let register = self.take_register(at, class, reusable, &[]);
            self.occupy(at, Home::of_register(register));
            register
        });
        let exit = trace[at].snapshot.map(|_| {
            for_exit.sort_unstable();
            for_exit.dedup();
            self.out
                .exits
                .push((at, for_exit.into_iter().map(|leaf| (leaf, self.homes[leaf.index()])).collect()));
            self.out.exits.len() as u32 - 1
        });
        self.act(Action::Do { op: trace[at].op, result, args: operands, exit });
    }

    fn call(&mut self) {
        let (trace, at, registers) = (self.trace, self.at, self.request.registers);
        let (op, args) = (trace[at].op, &trace[at].args[..]);
        let preserved = if let Op::Call(..) = op { registers.preserved } else { &[] };
        let clobbered =
            registers.words.iter().chain(registers.floats).filter(|register| !preserved.contains(register));
        let victims: SmallVec<[Ref; 16]> =
            clobbered.filter_map(|register| self.holders[register.0 as usize]).collect();
        let mut lost = SmallVec::<[Ref; 16]>::new();
        for value in victims {
            let outlives = self.uses.last[value.index()] > at.0;
            let refuge = preserved.iter().find(|register| {
                register.class() == trace.class(value) && self.holders[register.0 as usize].is_none()
            });
            match refuge {
                Some(&refuge) if outlives && self.uses.next(value, at.0 + 1).is_some() => {
                    self.act(Action::Move { to: Operand::Register(refuge), from: self.operand(value) });
                    self.drop_register(value);
                    self.occupy(value, Home { register: Some(refuge), ..self.homes[value.index()] });
                    continue;
                }
                _ if outlives => self.spill(value),
                _ => {}
            }
            lost.push(value);
        }
        let mut operands = SmallVec::new();
        if op == Op::CallCode {
            self.move_all(registers.arguments.iter().map(|&register| Operand::Register(register)), args);
        } else {
            operands.extend(args.iter().map(|&arg| self.operand(arg)));
            self.outgoing = self.outgoing.max(args.len());
        }
        lost.into_iter().for_each(|value| self.drop_register(value));
        self.finish(operands);
    }

    fn label(&mut self) {
        let (trace, at) = (self.trace, self.at);
        let (args, parameters) = (&trace[at].args, trace.parameters(at).collect::<Vec<_>>());
        let repeats = self.uses.loop_start.is_some() && trace.last_label() == Some(at);
        let sources: Vec<Operand> = args.iter().map(|&arg| self.operand(arg)).collect();
        let homes: Vec<Home> = args.iter().map(|arg| self.homes[arg.index()]).collect();
        let mut candidates: Vec<usize> = (0..args.len()).collect();
        candidates.retain(|&index| {
            let (parameter, home) = (parameters[index], homes[index]);
            match self.request.labels_are_loops {
                true if repeats => {
                    self.uses.next(parameter, 0).is_some() && !self.kept_on_stack.contains(&parameter)
                }
                true => self.uses.next(parameter, 0).is_some() && home.slot.is_none(),
                false => {
                    home.register.is_some() && (home.slot.is_none() || self.uses.next(parameter, 0).is_some())
                }
            }
        });
        candidates.sort_by_key(|&index| {
            (
                self.uses.invariant[parameters[index].index()],
                std::cmp::Reverse(self.uses.count_from(parameters[index], 0)),
            )
        });
        for class in [Class::Word, Class::Float] {
            let mut room = self.pool(class).len() - TEMPORARIES;
            candidates.retain(|&index| {
                trace.class(parameters[index]) != class
                    || room.checked_sub(1).inspect(|&left| room = left).is_some()
            });
        }
        args.iter().for_each(|&arg| self.release(arg));
        // First those that can stay where they are.
        for (index, (&parameter, home)) in parameters.iter().zip(&homes).enumerate() {
            let is_safe = |register: &Register| {
                self.request.registers.preserved.contains(register)
                    || !self.uses.lives_across_call(parameter, at.0)
                    || register.class() == Class::Float
            };
            let register =
                home.register.filter(|register| self.holders[register.0 as usize].is_none()).filter(is_safe);
            let slot = home.slot.filter(|&slot| !self.slots_taken[slot as usize]);
            self.occupy(
                parameter,
                if candidates.contains(&index) {
                    Home { register, slot: None }
                } else {
                    Home { register: None, slot }
                },
            );
        }
        for (index, &parameter) in parameters.iter().enumerate() {
            if self.homes[parameter.index()] != Home::default() {
                continue;
            }
            let home = match candidates.contains(&index) {
                true => Home::of_register(self.take_register(parameter, trace.class(parameter), None, &[])),
                false => Home { register: None, slot: Some(self.free_slot(parameter)) },
            };
            self.occupy(parameter, home);
        }
        let places: Vec<Operand> = parameters.iter().map(|&parameter| self.operand(parameter)).collect();
        self.sequence(places.iter().copied().zip(sources).collect());
        self.out.labels.push(places);
        self.act(Action::Do { op: Op::Label, result: None, args: SmallVec::new(), exit: None });
    }

    fn loop_start(&mut self) {
        let (trace, at) = (self.trace, self.at);
        let label = trace.last_label().expect("a loop has a label");
        let is_parameter = |value: Ref| matches!(trace[value].op, Op::Parameter(_));
        let live = (label.0 + 1..at.0).map(Ref).filter(|&value| self.homes[value.index()] != Home::default());
        for value in live.collect::<Vec<_>>() {
            let is_idle = self.uses.next(value, at.0).is_none() || self.kept_on_stack.contains(&value);
            if self.uses.invariant[value.index()] && is_idle {
                self.spill(value);
                self.drop_register(value);
            } else if !self.uses.invariant[value.index()] && self.homes[value.index()].register.is_some() {
                // A value that changes has one place, or the back edge would have to update both.
                self.drop_slot(value);
            }
            if self.uses.invariant[value.index()] || is_parameter(value) {
                self.loop_state.push((value, self.homes[value.index()]));
            }
        }
        let jump = &trace.instructions[trace.instructions.len() - 1];
        trace
            .parameters(label)
            .zip(&jump.args)
            .for_each(|(parameter, arg)| self.hints[arg.index()] = Some(self.operand(parameter)));
        self.act(Action::Do { op: Op::Loop, result: None, args: SmallVec::new(), exit: None });
    }

    fn back_edge(&mut self) {
        let (trace, at) = (self.trace, self.at);
        let label = trace.last_label().expect("a loop has a label");
        let mut moves = Vec::new();
        for &(value, home) in &self.loop_state {
            let is_parameter = matches!(trace[value].op, Op::Parameter(_));
            let source = if is_parameter { trace[at].args[value.index() - label.index() - 1] } else { value };
            if !self.uses.invariant[value.index()] || home.register.is_some() {
                moves.push((home.operand(), self.operand(source)));
            }
        }
        self.sequence(moves);
        self.act(Action::Do { op: Op::Jump(Target::Loop), result: None, args: SmallVec::new(), exit: None });
    }

    fn move_all(&mut self, places: impl Iterator<Item = Operand>, values: &[Ref]) {
        let is_there =
            |place: Operand, value: Ref| self.homes[value.index()].slot.map(Operand::Slot) == Some(place);
        let moves = places.zip(values).filter(|&(place, &value)| !is_there(place, value));
        self.sequence(moves.map(|(place, &value)| (place, self.operand(value))).collect());
    }

    fn sequence(&mut self, moves: Vec<(Operand, Operand)>) {
        moves::sequence(moves, self.request.registers.spare, |to, from| self.act(Action::Move { to, from }));
    }

    fn act(&mut self, action: Action) {
        self.out.lowered.actions.push((action, self.trace[self.at].origin));
    }

    fn operand(&self, value: Ref) -> Operand {
        self.trace.constant(value).map_or_else(|| self.homes[value.index()].operand(), Operand::Constant)
    }

    /// Brings a value into a register, without evicting any of `pinned`.
    fn load(&mut self, value: Ref, pinned: &[Ref]) {
        if let from @ Operand::Slot(slot) = self.operand(value) {
            let register = self.take_register(value, self.trace.class(value), None, pinned);
            self.act(Action::Move { to: Operand::Register(register), from });
            self.occupy(value, Home { register: Some(register), slot: Some(slot) });
        }
    }

    fn pool(&self, class: Class) -> &'static [Register] {
        if class == Class::Float { self.request.registers.floats } else { self.request.registers.words }
    }

    /// A free register for `value`, evicting another value if need be.
    fn take_register(
        &mut self,
        value: Ref,
        class: Class,
        reusable: Option<Register>,
        pinned: &[Ref],
    ) -> Register {
        let pool = self.pool(class);
        let hinted = if let Some(Operand::Register(register)) = self.hints[value.index()] {
            Some(register)
        } else {
            None
        };
        let preserved = if self.uses.lives_across_call(value, self.at.0) {
            self.request.registers.preserved
        } else {
            &[]
        };
        let wishes =
            hinted.into_iter().chain(preserved.iter().copied()).chain(reusable).chain(pool.iter().copied());
        if let Some(register) = { wishes }
            .find(|register| register.class() == class && self.holders[register.0 as usize].is_none())
        {
            return register;
        }
        let held = pool.iter().filter_map(|&register| Some((register, self.holders[register.0 as usize]?)));
        let cost = |&(_, held): &(Register, Ref)| {
            (self.uses.distance(held, self.at.0 + 1), self.homes[held.index()].slot.is_some())
        };
        let (register, victim) = held
            .filter(|(_, held)| !pinned.contains(held))
            .max_by_key(cost)
            .expect("an operation has few operands");
        self.spill(victim);
        self.drop_register(victim);
        register
    }

    fn free_slot(&self, value: Ref) -> u16 {
        let is_free = |&slot: &u16| !self.slots_taken.get(slot as usize).copied().unwrap_or(false);
        let hinted =
            if let Some(Operand::Slot(slot)) = self.hints[value.index()] { Some(slot) } else { None };
        hinted.into_iter().chain(0..).find(is_free).expect("the search has no end")
    }

    fn spill(&mut self, value: Ref) {
        let home = self.homes[value.index()];
        if home.slot.is_none() {
            let slot = self.free_slot(value);
            self.act(Action::Move { to: Operand::Slot(slot), from: home.operand() });
            self.occupy(value, Home { slot: Some(slot), ..home });
        }
    }

    fn occupy(&mut self, value: Ref, home: Home) {
        self.homes[value.index()] = home;
        if let Some(register) = home.register {
            self.holders[register.0 as usize] = Some(value);
        }
        if let Some(slot) = home.slot {
            self.slots_taken.resize(self.slots_taken.len().max(slot as usize + 1), false);
            self.slots_taken[slot as usize] = true;
        }
    }

    fn drop_register(&mut self, value: Ref) {
        let Some(register) = self.homes[value.index()].register.take() else { return };
        self.holders[register.0 as usize] = None;
        let is_in_loop = self
            .uses
            .loop_start
            .is_some_and(|start| self.at > start && self.at.0 < self.uses.last[value.index()]);
        if is_in_loop && self.uses.invariant[value.index()] && !self.evicted.contains(&value) {
            self.evicted.push(value);
        }
    }

    fn drop_slot(&mut self, value: Ref) {
        if let Some(slot) = self.homes[value.index()].slot.take() {
            self.slots_taken[slot as usize] = false;
        }
    }

    fn release(&mut self, value: Ref) {
        self.drop_register(value);
        self.drop_slot(value);
    }
}
