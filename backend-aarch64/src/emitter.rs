//! One trace's code: its frame, moves, calls and exits.
//!
//! A conditional branch reaches only 1 MB, so it goes to a detour near by. An exit's detour ends in a `b`,
//! which reaches the whole arena and is the only instruction that is ever patched.

use crate::immediates::{Transfer, add_constant, load_constant, transfer};
use crate::memory::Address;
use crate::{Assembler, CALL, JUMP, LINK, REGISTERS, SP, X15, X16, X17, ZERO, far_branch};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use tracer::backend::{Action, Assembled, Lowered, Need, Operand, Placement, Poll, Register, slot_offset};
use tracer::ir::{Class, Op, Target, Width};

/// Detours are emitted after this much code at the latest. They take up to six times as much themselves.
const DETOUR_INTERVAL: usize = 64 << 10;

/// Code that is out of line.
pub enum Detour {
    Exit(usize),
    Poll { site: usize, exit: usize },
    Refill { need: Need, resume: DynamicLabel },
    NoteStore { address: Address, resume: DynamicLabel },
}

pub struct Emitter<'a> {
    pub asm: Assembler,
    pub placement: &'a Placement<'a>,
    frame_size: u32,
    loop_start: DynamicLabel,
    detours: Vec<(DynamicLabel, Detour)>,
    /// Where the current action's exit goes, if that is to another action.
    branch_target: Option<DynamicLabel>,
    out: Assembled,
}

pub fn assemble(trace: &Lowered, placement: &Placement) -> Assembled {
    let mut asm = Assembler::new(placement.address);
    let loop_start = asm.new_dynamic_label();
    let (detours, out) = (Vec::new(), Assembled::sized_for(trace));
    let mut labels = Vec::new();
    if !trace.labels.is_empty() {
        labels.resize(trace.actions.len(), None);
        for label in trace.actions.iter().filter_map(|(action, _)| action.exit()) {
            labels[trace.labels[label as usize] as usize].get_or_insert_with(|| asm.new_dynamic_label());
        }
    }
    let label_at = |action: usize| labels.get(action).copied().flatten();
    let frame_size = trace.frame_size;
    let mut emitter = Emitter { asm, placement, frame_size, loop_start, detours, branch_target: None, out };
    emitter.move_stack_pointer(trace.entry_frame_size.unwrap_or(0), trace.frame_size);
    if trace.entry_frame_size.is_none() {
        emitter.transfer_return_address(Transfer::Store);
    }
    let mut last_detours = emitter.here();
    for (index, (action, _)) in trace.actions.iter().enumerate() {
        if emitter.here() - last_detours > DETOUR_INTERVAL {
            let beyond = emitter.asm.new_dynamic_label();
            a64!(emitter.asm; b =>beyond);
            emitter.emit_detours();
            a64!(emitter.asm; =>beyond);
            last_detours = emitter.here();
        }
        emitter.out.addresses.push(emitter.here());
        if let Some(label) = label_at(index) {
            a64!(emitter.asm; =>label);
        }
        emitter.branch_target =
            action.exit().and_then(|label| label_at(*trace.labels.get(label as usize)? as usize));
        match action {
            &Action::Move { to, from } => emitter.copy(to, from),
            Action::Do { op, result, args, exit } => {
                emitter.operation(*op, result.map_or(X16, Register::number), args, *exit)
            }
            &Action::Count(counter) => {
                load_constant(&mut emitter.asm, X16, counter as u64);
                a64!(emitter.asm; ldr x17, [x16]; add x17, x17, 1; str x17, [x16]);
            }
            &Action::Jump { address, frame_size } => {
                emitter.move_stack_pointer(trace.frame_size, frame_size);
                emitter.branch(JUMP, address);
            }
            &Action::JumpTo(address) => a64!(emitter.asm; br X(address.number())),
            &Action::Invoke { function, result } => {
                let function = emitter.in_register(function, X16);
                a64!(emitter.asm; mov x0, x28; blr X(function));
                emitter.copy(Operand::Register(result), word(0));
            }
            &Action::Cool { base, offset, .. } => {
                emitter.out.exits.push(Default::default());
                let (base, exit) = (emitter.in_register(base, X15), emitter.exit());
                add_constant(&mut emitter.asm, X15, base, offset.into(), X16);
                a64!(emitter.asm; ldr w16, [x15]; subs w16, w16, 1; str w16, [x15]; b.mi =>exit);
            }
        }
    }
    emitter.emit_detours();
    emitter.out.code = emitter.asm.finalize().expect("every label is defined, and in reach");
    emitter.out
}

pub fn word(number: u8) -> Operand {
    Operand::Register(Register(number))
}

pub fn float(number: u8) -> Operand {
    Operand::Register(Register::float(number))
}

fn width_of(register: Register) -> Width {
    if register.class() == Class::Float { Width::Float } else { Width::Word }
}

impl Emitter<'_> {
    fn here(&self) -> usize {
        self.placement.address + self.asm.offset().0
    }

    fn operation(&mut self, op: Op, result: u8, args: &[Operand], exit: Option<u32>) {
        if exit.is_some() {
            self.out.exits.push(Default::default());
        }
        match op {
            Op::Input(_)
            | Op::Constant(..)
            | Op::Parameter(_)
            | Op::Virtual(_)
            | Op::Jump(Target::Label(_)) => {
                unreachable!("the register allocator handles {op}")
            }
            Op::Label => self.out.labels.push(self.here()),
            Op::Loop => {
                while !self.here().is_multiple_of(16) {
                    a64!(self.asm; nop);
                }
                a64!(self.asm; =>self.loop_start);
            }
            Op::Jump(Target::Loop) => a64!(self.asm; b =>self.loop_start),
            Op::Unary(op) => self.unary(op, result, args[0]),
            Op::Binary(op) => self.binary(op, result, args[0], args[1]),
            Op::Select(condition) => self.select(condition, result, [args[0], args[1], args[2], args[3]]),
            Op::Checked(op) => self.checked(op, result, args[0], args[1]),
            Op::Guard(condition, truth) => self.guard(condition, truth, args[0], args[1]),
            Op::GuardTag(tag, truth) => {
                let exit = self.exit();
                self.branch_on_tag(tag, !truth, args[0], exit);
            }
            Op::GuardReturned => {
                let (value, exit) = (self.in_register(args[0], X17), self.exit());
                let validity = self.placement.validity;
                let pages = (validity & !0xFFF).wrapping_sub(self.here() & !0xFFF) as i32;
                a64!(self.asm; adrp x16, pages; ldr x16, [x16, validity as u32 & 0xFFF]);
                a64!(self.asm; cmp X(value), x16; b.hs =>exit);
            }
            Op::Poll => _ = self.detour(Detour::Poll { site: self.here(), exit: self.out.exits.len() - 1 }),
            Op::Load(field) => self.load(field, result, args),
            Op::Store(field, barrier) => self.store(field, barrier, args[0], &args[1..]),
            Op::New(layout) => self.allocate(layout, result, args),
            Op::Call(callee, _) => {
                self.pass_on_stack(args);
                load_constant(&mut self.asm, 2, args.len() as u64);
                load_constant(&mut self.asm, X16, callee.address as u64);
                a64!(self.asm; mov x0, x28; mov x1, sp; blr x16);
                self.copy(word(result), word(0));
            }
            Op::CallOut(callee) => {
                self.pass_on_stack(&args[1..]);
                self.copy(word(3), args[0]);
                load_constant(&mut self.asm, 1, callee.address as u64);
                load_constant(&mut self.asm, 2, args.len() as u64 - 1);
                self.branch(CALL, self.placement.stubs.call_out);
                self.receive_result(result);
            }
            Op::CallCode => {
                a64!(self.asm; ldr x16, [XSP(REGISTERS.arguments[0].number())]; blr x16);
                self.receive_result(result);
            }
            Op::Return => {
                self.copy(word(0), args[0]);
                self.transfer_return_address(Transfer::Load);
                self.move_stack_pointer(self.frame_size, 0);
                a64!(self.asm; ret);
            }
            Op::Exit => match self.branch_target {
                Some(target) => a64!(self.asm; b =>target),
                None => self.leave_by(self.out.exits.len() - 1),
            },
        }
    }

    fn receive_result(&mut self, result: u8) {
        self.out.return_address = Some(self.here());
        self.copy(word(result), word(0));
    }

    fn pass_on_stack(&mut self, args: &[Operand]) {
        (0..).zip(args).for_each(|(index, &arg)| self.store_word(SP, 8 * index, arg));
    }

    fn transfer_return_address(&mut self, kind: Transfer) {
        transfer(&mut self.asm, kind, Width::Word, LINK, SP, i64::from(self.frame_size) - 8);
    }

    fn move_stack_pointer(&mut self, from_size: u32, to_size: u32) {
        add_constant(&mut self.asm, SP, SP, i64::from(from_size) - i64::from(to_size), X16);
    }

    fn branch(&mut self, opcode: u32, target: usize) {
        self.asm.push_u32(far_branch(opcode, self.here(), target));
    }

    /// The label to branch to for this detour.
    pub fn detour(&mut self, detour: Detour) -> DynamicLabel {
        let label = self.asm.new_dynamic_label();
        self.detours.push((label, detour));
        label
    }

    /// The label to branch to for the current operation's exit.
    pub fn exit(&mut self) -> DynamicLabel {
        self.branch_target.unwrap_or_else(|| self.detour(Detour::Exit(self.out.exits.len() - 1)))
    }

    fn leave_by(&mut self, exit: usize) {
        load_constant(&mut self.asm, X17, u64::from(self.placement.first_exit) + exit as u64);
        let branch = self.here();
        self.out.exits[exit].push(branch);
        self.branch(JUMP, self.placement.stubs.exit);
    }

    fn emit_detours(&mut self) {
        for (label, detour) in std::mem::take(&mut self.detours) {
            a64!(self.asm; =>label);
            match detour {
                Detour::Exit(exit) => self.leave_by(exit),
                Detour::Poll { site, exit } => {
                    self.out.poll = Some(Poll { site, exit: self.here() });
                    self.leave_by(exit);
                }
                Detour::Refill { need, resume } => {
                    load_constant(&mut self.asm, X15, need.bits());
                    self.branch(CALL, self.placement.stubs.refill);
                    a64!(self.asm; b =>resume);
                }
                Detour::NoteStore { address, resume } => {
                    self.load_address(address);
                    self.branch(CALL, self.placement.stubs.note_store);
                    a64!(self.asm; b =>resume);
                }
            }
        }
    }

    /// This may use x16 and x17.
    pub fn copy(&mut self, to: Operand, from: Operand) {
        let to = match to {
            _ if to == from => return,
            Operand::Register(register) => register,
            Operand::Slot(slot) => {
                return self.store_word(SP, slot_offset(self.frame_size, slot).into(), from);
            }
            Operand::Constant(_) => unreachable!("a constant is no destination"),
        };
        let number = to.number();
        match (to.class(), from) {
            (class, Operand::Register(from)) => match (class, from.class()) {
                (Class::Word, Class::Word) => a64!(self.asm; mov X(number), X(from.number())),
                (Class::Word, Class::Float) => a64!(self.asm; fmov X(number), D(from.number())),
                (Class::Float, Class::Word) => a64!(self.asm; fmov D(number), X(from.number())),
                (Class::Float, Class::Float) => a64!(self.asm; fmov D(number), D(from.number())),
            },
            (_, Operand::Slot(slot)) => {
                let offset = slot_offset(self.frame_size, slot).into();
                transfer(&mut self.asm, Transfer::Load, width_of(to), number, SP, offset);
            }
            (Class::Word, Operand::Constant(bits)) => load_constant(&mut self.asm, number, bits),
            (Class::Float, Operand::Constant(_)) => {
                let bits = self.in_register_or_zero(from, X16);
                a64!(self.asm; fmov D(number), X(bits));
            }
        }
    }

    /// Stores any operand at `base + offset`. This may use x16 and x17.
    pub fn store_word(&mut self, base: u8, offset: i64, value: Operand) {
        let (width, value) = match value {
            Operand::Register(register) => (width_of(register), register.number()),
            _ => (Width::Word, self.in_register_or_zero(value, X17)),
        };
        transfer(&mut self.asm, Transfer::Store, width, value, base, offset);
    }

    /// The register that holds a word: its own, or `scratch`.
    pub fn in_register(&mut self, operand: Operand, scratch: u8) -> u8 {
        if let Operand::Register(register) = operand {
            return register.number();
        }
        self.copy(word(scratch), operand);
        scratch
    }

    /// The same, for an instruction that reads register 31 as zero.
    pub fn in_register_or_zero(&mut self, operand: Operand, scratch: u8) -> u8 {
        if operand == Operand::Constant(0) { ZERO } else { self.in_register(operand, scratch) }
    }

    pub fn in_float_register(&mut self, operand: Operand, scratch: u8) -> u8 {
        if let Operand::Register(register) = operand {
            return register.number();
        }
        self.copy(float(scratch), operand);
        scratch
    }
}
