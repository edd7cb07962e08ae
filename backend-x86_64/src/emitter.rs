//! One trace's code: its frame, moves, calls and exits.

use crate::addressing::{Access, Address};
use crate::{Assembler, CONTEXT, FLOAT_SCRATCH, RAX, RCX, REGISTERS, RSP, displacement};
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use tracer::backend::{Action, Assembled, Lowered, Need, Operand, Placement, Poll, Register, slot_offset};
use tracer::ir::{Class, Op, Target};

/// A condition, by its encoding in a jump. The lowest bit negates it.
#[derive(Clone, Copy)]
pub struct Flags(u8);

impl Flags {
    pub const OVERFLOW: Flags = Flags(0x0);
    pub const BELOW: Flags = Flags(0x2);
    pub const EQUAL: Flags = Flags(0x4);
    pub const BELOW_OR_EQUAL: Flags = Flags(0x6);
    pub const SIGN: Flags = Flags(0x8);
    pub const PARITY: Flags = Flags(0xA);
    pub const LESS: Flags = Flags(0xC);
    pub const LESS_OR_EQUAL: Flags = Flags(0xE);

    /// This condition if `truth`, else its opposite.
    pub fn being(self, truth: bool) -> Flags {
        Flags(self.0 ^ u8::from(!truth))
    }
}

/// A call of a stub, out of line.
pub struct Detour {
    pub start: DynamicLabel,
    pub resume: DynamicLabel,
    pub task: Task,
}

pub enum Task {
    Refill(Need),
    NoteStore(Address),
}

pub struct Emitter<'a> {
    pub asm: Assembler,
    pub placement: &'a Placement<'a>,
    frame_size: u32,
    loop_start: DynamicLabel,
    pub detours: Vec<Detour>,
    pool: Vec<(u64, DynamicLabel)>,
    /// In code with labels: the number that each exit has, in order.
    branch_labels: Vec<u32>,
    /// The address and the exit of the last poll.
    poll: Option<(usize, usize)>,
    /// The register that the last allocation went to.
    pub last_allocation: Option<u8>,
    /// That, or the one of a later box in its row, until the next store with a barrier.
    pub newest_object: Option<u8>,
    out: Assembled,
}

pub fn assemble(trace: &Lowered, placement: &Placement) -> Assembled {
    const BYTES_PER_ACTION: usize = 24;
    let mut asm = Assembler::new_with_capacity(
        placement.address,
        BYTES_PER_ACTION * trace.actions.len(),
        0,
        0,
        0,
        0,
        0,
    );
    let loop_start = asm.new_dynamic_label();
    let (detours, pool, poll) = Default::default();
    let out = Assembled::sized_for(trace);
    let mut emitter = Emitter {
        asm,
        placement,
        frame_size: trace.frame_size,
        loop_start,
        detours,
        pool,
        branch_labels: Vec::with_capacity(trace.labels.len()),
        poll,
        last_allocation: None,
        newest_object: None,
        out,
    };
    emitter.move_stack_pointer(trace.entry_frame_size.unwrap_or(8), trace.frame_size);
    for (action, _) in &trace.actions {
        emitter.out.addresses.push(emitter.here());
        if let Some(exit) = action.exit() {
            emitter.out.exits.push(Default::default());
            emitter.branch_labels.extend((!trace.labels.is_empty()).then_some(exit));
        }
        match action {
            &Action::Move { to, from } => emitter.copy(to, from),
            Action::Do { op: Op::Jump(Target::Loop), .. } => emitter.repeat(trace),
            Action::Do { op, result, args, .. } => {
                emitter.operation(*op, result.map_or(RAX, Register::number), args)
            }
            &Action::Count(counter) => {
                let offset = displacement(emitter.here() + BYTES_BEFORE_DISPLACEMENT, counter);
                x64!(emitter.asm; inc QWORD [rip + offset]);
            }
            &Action::Jump { address, frame_size } => {
                emitter.move_stack_pointer(trace.frame_size, frame_size);
                emitter.transfer(JUMP, address);
            }
            &Action::JumpTo(address) => x64!(emitter.asm; jmp Rq(address.number())),
            &Action::Invoke { function, result } => emitter.invoke(function, result.number()),
            &Action::Cool { base, offset, .. } => {
                let (base, offset) = emitter.base_and_offset(base, offset.into());
                x64!(emitter.asm; dec DWORD [Rq(base) + offset]);
                emitter.exit_if(Flags::SIGN);
            }
        }
    }
    emitter.finish(trace)
}

const CALL: u8 = 0xE8;
const JUMP: u8 = 0xE9;
/// In an instruction on a quadword that `rip` addresses: a prefix, the opcode and the operand byte.
const BYTES_BEFORE_DISPLACEMENT: usize = 3;

pub fn as_immediate(operand: Operand) -> Option<i32> {
    if let Operand::Constant(bits) = operand { i32::try_from(bits as i64).ok() } else { None }
}

pub fn word(number: u8) -> Operand {
    Operand::Register(Register(number))
}

impl Emitter<'_> {
    fn here(&self) -> usize {
        self.placement.address + self.asm.offset().0
    }

    fn operation(&mut self, op: Op, result: u8, args: &[Operand]) {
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
                self.align_loop();
                x64!(self.asm; =>self.loop_start);
            }
            Op::Jump(Target::Loop) => unreachable!("`repeat` ends a loop"),
            Op::Unary(op) => self.unary(op, result, args[0]),
            Op::Binary(op) => self.binary(op, result, args[0], args[1]),
            Op::Select(condition) => self.select(condition, result, [args[0], args[1], args[2], args[3]]),
            Op::Checked(op) => self.checked(op, result, args[0], args[1]),
            Op::Guard(condition, truth) => self.guard(condition, truth, args[0], args[1]),
            Op::GuardTag(tag, truth) => {
                self.test_tag(tag, args[0]);
                self.exit_if(Flags::EQUAL.being(!truth));
            }
            Op::GuardReturned => {
                let value = self.in_register(args[0], RAX);
                let offset = displacement(self.here() + BYTES_BEFORE_DISPLACEMENT, self.placement.validity);
                x64!(self.asm; cmp Rq(value), [rip + offset]);
                self.exit_if(Flags::BELOW.being(false));
            }
            Op::Poll => self.poll = Some((self.here(), self.out.exits.len() - 1)),
            Op::Load(field) => self.load(field, result, args),
            Op::Store(field, barrier) => self.store(field, barrier, args[0], &args[1..]),
            Op::New(layout) => self.allocate(layout, result, args),
            Op::Call(callee, _) => {
                self.pass_on_stack(args);
                x64!(self.asm; mov rdi, r15; mov rsi, rsp; mov edx, args.len() as i32);
                self.call(Operand::Constant(callee.address as u64), result);
            }
            Op::CallOut(callee) => {
                self.pass_on_stack(&args[1..]);
                self.copy(word(RCX), args[0]);
                x64!(self.asm; mov rsi, QWORD callee.address as i64; mov edx, args.len() as i32 - 1);
                self.transfer(CALL, self.placement.stubs.call_out);
                self.receive_result(result);
            }
            Op::CallCode => {
                x64!(self.asm; call QWORD [Rq(REGISTERS.arguments[0].number())]);
                self.receive_result(result);
            }
            Op::Return => {
                self.copy(word(RAX), args[0]);
                self.move_stack_pointer(self.frame_size, 8);
                x64!(self.asm; ret);
            }
            Op::Exit => {
                self.asm.push(JUMP);
                self.branch_to_exit();
            }
        }
    }

    /// Jumps back. If the loop starts with a comparison, that is made here, and the jump goes past it or to its exit.
    fn repeat(&mut self, trace: &Lowered) {
        let start =
            trace.actions.iter().position(|(action, _)| matches!(action, Action::Do { op: Op::Loop, .. }));
        if let Some(start) = start
            && let Action::Do { op: Op::Guard(condition, truth), args, .. } = &trace.actions[start + 1].0
            && condition.class() == Class::Word
        {
            let flags = self.compare(*condition, args[0], args[1]).being(*truth);
            self.asm.push(0x0F);
            self.transfer(0x80 | flags.0, self.out.addresses[start + 2]);
            self.asm.push(JUMP);
            let exit = trace.actions[..start].iter().filter(|(action, _)| action.exit().is_some()).count();
            return self.branch_to(exit);
        }
        x64!(self.asm; jmp =>self.loop_start);
    }

    /// Pads with the long no-ops that Intel's and AMD's manuals recommend.
    fn align_loop(&mut self) {
        const NOPS: [&[u8]; 8] = [
            b"\x90",
            b"\x66\x90",
            b"\x0F\x1F\x00",
            b"\x0F\x1F\x40\x00",
            b"\x0F\x1F\x44\x00\x00",
            b"\x66\x0F\x1F\x44\x00\x00",
            b"\x0F\x1F\x80\x00\x00\x00\x00",
            b"\x0F\x1F\x84\x00\x00\x00\x00\x00",
        ];
        while !self.here().is_multiple_of(16) {
            let gap = self.here().next_multiple_of(16) - self.here();
            self.asm.extend(NOPS[gap.min(NOPS.len()) - 1]);
        }
    }

    fn invoke(&mut self, function: Operand, result: u8) {
        x64!(self.asm; mov rdi, r15);
        self.call(function, result);
    }

    fn call(&mut self, function: Operand, result: u8) {
        const REACH: usize = 0x7FFF_FF00;
        match function {
            Operand::Constant(address) if self.here().abs_diff(address as usize) < REACH => {
                self.transfer(CALL, address as usize)
            }
            _ => {
                let function = self.in_register(function, RAX);
                x64!(self.asm; call Rq(function));
            }
        }
        x64!(self.asm; mov Rq(result), rax);
    }

    fn receive_result(&mut self, result: u8) {
        self.out.return_address = Some(self.here());
        x64!(self.asm; mov Rq(result), rax);
    }

    fn pass_on_stack(&mut self, args: &[Operand]) {
        (0..).zip(args).for_each(|(index, &arg)| self.store_word(Address::new(RSP, 8 * index), arg, RAX));
    }

    fn move_stack_pointer(&mut self, from_size: u32, to_size: u32) {
        match from_size as i32 - to_size as i32 {
            0 => {}
            near @ -128..128 => x64!(self.asm; add rsp, BYTE near as i8),
            far => x64!(self.asm; add rsp, far),
        }
    }

    fn transfer(&mut self, opcode: u8, target: usize) {
        self.asm.push(opcode);
        self.asm.push_i32(displacement(self.here(), target));
    }

    /// Copies a register if the flags say so.
    pub fn copy_if(&mut self, flags: Flags, to: u8, from: u8) {
        self.asm.extend([
            0x48 | to >> 3 << 2 | from >> 3,
            0x0F,
            0x40 | flags.0,
            0xC0 | (to & 7) << 3 | from & 7,
        ]);
    }

    /// Leaves by the current operation's exit if the flags say so.
    pub fn exit_if(&mut self, flags: Flags) {
        self.asm.extend([0x0F, 0x80 | flags.0]);
        self.branch_to_exit();
    }

    fn branch_to_exit(&mut self) {
        self.branch_to(self.out.exits.len() - 1);
    }

    fn branch_to(&mut self, exit: usize) {
        let branch = self.here();
        self.out.exits[exit].push(branch);
        self.asm.push_i32(0);
    }

    fn spill_slot(&self, slot: u16) -> Address {
        Address::new(RSP, slot_offset(self.frame_size, slot))
    }

    pub fn copy(&mut self, to: Operand, from: Operand) {
        let to = match to {
            _ if to == from => return,
            Operand::Register(register) => register,
            Operand::Slot(slot) => {
                return self.store_word(self.spill_slot(slot), from, RAX);
            }
            Operand::Constant(_) => unreachable!("a constant is no destination"),
        };
        let number = to.number();
        match (to.class(), from) {
            (Class::Word, Operand::Register(from)) if from.class() == Class::Word => {
                x64!(self.asm; mov Rq(number), Rq(from.number()))
            }
            (Class::Word, Operand::Register(from)) => x64!(self.asm; movq Rq(number), Rx(from.number())),
            (Class::Word, Operand::Slot(slot)) => {
                self.access(Access::LoadWord, number, self.spill_slot(slot))
            }
            // None of these changes the flags.
            (Class::Word, Operand::Constant(bits)) => match (u32::try_from(bits), as_immediate(from)) {
                (Ok(low), _) => x64!(self.asm; mov Rd(number), low as i32),
                (_, Some(negative)) => x64!(self.asm; mov Rq(number), negative),
                _ => x64!(self.asm; mov Rq(number), QWORD bits as i64),
            },
            (Class::Float, Operand::Register(from)) if from.class() == Class::Word => {
                x64!(self.asm; movq Rx(number), Rq(from.number()))
            }
            (Class::Float, Operand::Register(from)) => x64!(self.asm; movaps Rx(number), Rx(from.number())),
            (Class::Float, Operand::Slot(slot)) => {
                self.access(Access::LoadFloat, number, self.spill_slot(slot))
            }
            (Class::Float, Operand::Constant(0)) => x64!(self.asm; xorps Rx(number), Rx(number)),
            (Class::Float, Operand::Constant(bits)) => {
                let label = self.pooled(bits);
                x64!(self.asm; movsd Rx(number), [=>label]);
            }
        }
    }

    /// The label of a word that is stored after the code.
    pub fn pooled(&mut self, bits: u64) -> DynamicLabel {
        self.pool.iter().find(|&&(other, _)| other == bits).map(|&(_, label)| label).unwrap_or_else(|| {
            self.pool.push((bits, self.asm.new_dynamic_label()));
            self.pool[self.pool.len() - 1].1
        })
    }

    /// The register that holds a word: its own, or `scratch`.
    pub fn in_register(&mut self, operand: Operand, scratch: u8) -> u8 {
        if let Operand::Register(register) = operand {
            return register.number();
        }
        self.copy(word(scratch), operand);
        scratch
    }

    pub fn in_float_register(&mut self, operand: Operand) -> u8 {
        if let Operand::Register(register) = operand {
            return register.number();
        }
        self.copy(Operand::Register(Register::float(FLOAT_SCRATCH)), operand);
        FLOAT_SCRATCH
    }

    /// A register and an offset that add up to `base + offset`. This may use rax.
    pub fn base_and_offset(&mut self, base: Operand, offset: i64) -> (u8, i32) {
        let Operand::Constant(bits) = base else {
            let base = self.in_register(base, RAX);
            return i32::try_from(offset).map(|offset| (base, offset)).unwrap_or_else(|_| {
                x64!(self.asm; mov rax, QWORD offset; add rax, Rq(base));
                (RAX, 0)
            });
        };
        let address = bits.wrapping_add(offset as u64);
        match i32::try_from(address.wrapping_sub(self.placement.hooks.context as u64) as i64) {
            Ok(offset) => (CONTEXT, offset),
            Err(_) => (self.in_register(Operand::Constant(address), RAX), 0),
        }
    }

    /// Emits what lies out of line.
    fn finish(mut self, trace: &Lowered) -> Assembled {
        let (stubs, address) = (self.placement.stubs, self.placement.address);
        for Detour { start, resume, task } in std::mem::take(&mut self.detours) {
            x64!(self.asm; =>start);
            match task {
                Task::Refill(need) => {
                    self.copy(word(RAX), Operand::Constant(need.bits()));
                    self.transfer(CALL, stubs.refill);
                }
                Task::NoteStore(address) => {
                    self.access(Access::LoadAddress, RAX, address);
                    self.transfer(CALL, stubs.note_store);
                }
            }
            x64!(self.asm; jmp =>resume);
        }
        let mut exit_stubs = Vec::with_capacity(self.out.exits.len());
        exit_stubs.extend(self.branch_labels.iter().map(|&label| trace.address_of(label, &self.out)));
        for exit in exit_stubs.len() as u32..self.out.exits.len() as u32 {
            exit_stubs.push(self.here());
            x64!(self.asm; mov eax, (self.placement.first_exit + exit) as i32);
            self.transfer(JUMP, stubs.exit);
        }
        self.out.poll = self.poll.map(|(site, exit)| Poll { site, exit: exit_stubs[exit] });
        for (bits, label) in self.pool {
            x64!(self.asm; .align 8; =>label);
            self.asm.push_u64(bits);
        }
        self.out.code = self.asm.finalize().expect("every label is defined");
        for (branches, stub) in self.out.exits.iter().zip(exit_stubs) {
            for &branch in branches {
                self.out.code[branch - address..][..4]
                    .copy_from_slice(&displacement(branch, stub).to_le_bytes());
            }
        }
        self.out
    }
}
