//! From the paths through each instruction to the actions that a backend takes.
//!
//! One preserved register holds the address of the frame, and no other is used. So baseline code is called as a C function
//! is.

use super::explorer::Explorer;
use super::paths::{Destination, Kind, Node, Source};
use super::runtime;
use crate::backend::Operand::Constant;
use crate::backend::{Action, Lowered, Operand, Register, Registers};
use crate::ir::{Binary, Condition, FAILED, Op};
use crate::stack::{Frame, Stack};
use crate::writer::{BYTE, Label, Section, Writer};
use crate::{Code, CodeRef, Language};
use std::io;
use std::mem::offset_of;

/// The native frame has the return address, and the address of the caller's frame.
const FRAME_SIZE: u32 = 16;

/// The addresses of what all functions share.
#[derive(Clone, Copy)]
pub(super) struct Routines {
    /// A C function of the language's state and an address in the top frame's code.
    pub enter: usize,
    pub stop: usize,
    /// What stands for the code of an instruction that was left out. The frame must be at that instruction.
    pub left_out: usize,
    /// These two are jumped to, with the arguments of their hooks in place.
    step: usize,
    after_call: usize,
}

/// By temporary.
type Homes = [Register; 64];

impl Writer {
    fn frame(&self) -> Register {
        self.registers.preserved[0]
    }

    fn jump_to_routine(&mut self, address: usize) {
        self.push(Action::Jump { address, frame_size: FRAME_SIZE });
    }
}

impl Routines {
    pub fn new<L: Language>(
        registers: &'static Registers,
        top: u64,
        mut install: impl FnMut(&Lowered) -> io::Result<usize>,
    ) -> io::Result<Routines> {
        let mut routine = |entry_frame_size, write: &dyn Fn(&mut Writer)| {
            let mut out = Writer::new(registers, FRAME_SIZE, 0, 0);
            write(&mut out);
            install(&out.finish(entry_frame_size))
        };
        let [state, address, third] = registers.c_arguments;
        let go_on = |out: &mut Writer| {
            out.load(out.frame(), Constant(top), 0);
            out.push(Action::JumpTo(address));
        };
        let ask = |out: &mut Writer, hook: *const ()| {
            out.copy(third, out.frame());
            out.push(Action::Invoke { function: Constant(hook as u64), result: address });
            go_on(out);
        };
        let resume = routine(None, &go_on)?;
        Ok(Routines {
            enter: routine(None, &|out| {
                let kept = [(Operand::Slot(0), out.frame()), (Operand::Slot(1), registers.context)];
                out.frame_size = 2 * FRAME_SIZE;
                kept.iter().for_each(|&(slot, register)| {
                    out.push(Action::Move { to: slot, from: Operand::Register(register) })
                });
                out.copy(registers.context, state);
                out.push(Action::Invoke { function: Constant(resume as u64), result: address });
                kept.iter().for_each(|&(slot, register)| out.copy(register, slot));
                out.act(Op::Return, None, &[Operand::Register(address)], None);
            })?,
            stop: routine(Some(FRAME_SIZE), &|out| {
                // The frame may be gone, and the caller needs its own.
                out.push(Action::Move { to: Operand::Register(out.frame()), from: Operand::Slot(0) });
                out.act(Op::Return, None, &[Constant(FAILED)], None);
            })?,
            left_out: routine(Some(FRAME_SIZE), &|out| ask(out, runtime::step_in_place::<L> as *const ()))?,
            step: routine(Some(FRAME_SIZE), &|out| ask(out, runtime::step::<L> as *const ()))?,
            after_call: routine(Some(FRAME_SIZE), &|out| ask(out, runtime::after_call::<L> as *const ()))?,
        })
    }
}

/// The code of the function's `chosen` instructions. Each starts at the label of its pc.
pub(super) fn function<L: Language>(
    host: &mut L,
    code: CodeRef<L>,
    chosen: &[bool],
    registers: &'static Registers,
    routines: Routines,
) -> Lowered {
    let mut pcs = (0..chosen.len()).filter(|&pc| chosen[pc]).peekable();
    let out = Writer::new(registers, FRAME_SIZE, chosen.len(), pcs.clone().count());
    let top = &raw const host.stack().top as u64;
    let free = registers
        .words
        .iter()
        .filter(|word| !registers.preserved.contains(word))
        .map(|word| 1 << word.0)
        .sum();
    let entry_offset = offset_of!(Code<L>, baseline_entry);
    let mut lowering = Lowering {
        out,
        top,
        routines,
        free,
        entry_offset,
        chosen,
        pc: 0,
        next: pcs.peek().copied(),
        step: None,
        later: Vec::new(),
    };
    lowering.prologue(host, code);
    let mut explorer = Explorer::new(host, code);
    while let Some(pc) = pcs.next() {
        lowering.next = pcs.peek().copied();
        lowering.instruction(pc, explorer.explore(pc));
    }
    lowering.out.finish(None)
}

/// What an instruction has still to write in the rare section.
enum Later {
    Path(usize, Homes),
    AfterCall(Register),
    /// A step of the instruction at this pc.
    LeftOut(usize),
}

struct Lowering<'a> {
    /// Its first labels are the instructions.
    out: Writer,
    /// The address of the pointer to the top frame.
    top: u64,
    routines: Routines,
    /// A bit for each register that temporaries may take.
    free: u64,
    entry_offset: usize,
    /// By instruction: whether it gets code.
    chosen: &'a [bool],
    pc: usize,
    /// The instruction whose code follows this one's.
    next: Option<usize>,
    /// Where this instruction goes for a step, once it needs to.
    step: Option<Label>,
    later: Vec<(Label, Later)>,
}

impl Lowering<'_> {
    /// Pushes the frame, whose parameters the caller has written.
    fn prologue<L: Language>(&mut self, host: &mut L, code: CodeRef<L>) {
        let out = &mut self.out;
        let ([word, address, new], hot) = (out.registers.c_arguments, out.new_label());
        let (old, header) = (Operand::Register(out.frame()), Operand::Register(new));
        let stack = Constant(std::ptr::from_mut(host.stack()) as u64);
        if let Some(attention) = host.attention() {
            out.act(Op::Load(&BYTE), Some(word), &[Constant(attention as u64)], None);
            out.act(
                Op::Guard(Condition::Equal, true),
                None,
                &[Operand::Register(word), Constant(0)],
                Some(hot),
            );
        }
        for (own, limit, condition) in [
            (offset_of!(Frame, depth), offset_of!(Stack, depth_limit), Condition::Less),
            (offset_of!(Frame, end), offset_of!(Stack, limit), Condition::Below),
        ] {
            out.load(new, old, own);
            out.load(word, stack, limit);
            out.act(Op::Guard(condition, true), None, &[header, Operand::Register(word)], Some(hot));
        }
        out.push(Action::Cool {
            base: Operand::Register(address),
            offset: offset_of!(Code<L>, heat) as i32,
            exit: hot,
        });
        out.store(header, offset_of!(Frame, previous), old);
        out.store(header, offset_of!(Frame, code), Operand::Register(address));
        out.store(header, offset_of!(Frame, place), Constant(code.place_of(0) as u64));
        out.load(word, old, offset_of!(Frame, depth));
        out.add(word, word, 1);
        out.store(header, offset_of!(Frame, depth), Operand::Register(word));
        out.add(word, new, size_of::<Frame>() + 8 * code.frame_size);
        out.store(header, offset_of!(Frame, end), Operand::Register(word));
        out.store(Constant(self.top), 0, header);
        out.push(Action::Move { to: Operand::Slot(0), from: old });
        out.copy(out.frame(), header);
        self.go(Destination::Instruction(0));

        let out = &mut self.out;
        out.section = Section::Rare;
        out.place(hot);
        let function = Constant(runtime::call_through_driver::<L> as *const () as u64);
        out.push(Action::Invoke { function, result: word });
        out.act(Op::Return, None, &[Operand::Register(word)], None);
    }

    fn instruction(&mut self, pc: usize, nodes: &[Node]) {
        (self.pc, self.step, self.out.section) = (pc, None, Section::Main);
        self.out.place(pc as Label);
        let lengths = self.out.sections.each_ref().map(Vec::len);
        if self.paths(nodes).is_none() {
            self.out.sections.iter_mut().zip(lengths).for_each(|(section, length)| section.truncate(length));
            self.out.section = Section::Main;
            self.later.clear();
            self.take_step(pc);
        }
    }

    /// Returns `None` if the registers do not suffice.
    fn paths(&mut self, nodes: &[Node]) -> Option<()> {
        self.path(nodes, 0, [self.out.frame(); 64])?;
        self.out.section = Section::Rare;
        while let Some((label, later)) = self.later.pop() {
            self.out.place(label);
            match later {
                Later::Path(at, homes) => self.path(nodes, at, homes)?,
                Later::LeftOut(pc) => self.take_step(pc),
                Later::AfterCall(result) => {
                    self.out.copy(self.out.registers.c_arguments[1], result);
                    self.out.jump_to_routine(self.routines.after_call);
                }
            }
        }
        if let Some(label) = self.step {
            self.out.place(label);
            self.take_step(self.pc);
        }
        Some(())
    }

    fn take_step(&mut self, pc: usize) {
        self.out.copy(self.out.registers.c_arguments[1], Constant(pc as u64));
        self.out.jump_to_routine(self.routines.step);
    }

    fn label_of(&mut self, destination: Destination) -> Label {
        match destination {
            Destination::Instruction(pc) if self.chosen[pc] => pc as Label,
            Destination::Instruction(pc) => self.postpone(Later::LeftOut(pc)),
            Destination::Step => *self.step.get_or_insert_with(|| self.out.new_label()),
        }
    }

    fn postpone(&mut self, later: Later) -> Label {
        let label = self.out.new_label();
        self.later.push((label, later));
        label
    }

    fn go(&mut self, destination: Destination) {
        match (destination, self.out.section) {
            (Destination::Step, _) => self.take_step(self.pc),
            (Destination::Instruction(pc), _) if !self.chosen[pc] => self.take_step(pc),
            (Destination::Instruction(pc), Section::Main) if self.next == Some(pc) => {}
            (Destination::Instruction(pc), _) => self.out.jump(pc as Label),
        }
    }

    fn path(&mut self, nodes: &[Node], mut at: usize, mut homes: Homes) -> Option<()> {
        loop {
            let node = &nodes[at];
            if let Some(destination) = node.leads_to {
                self.go(destination);
                return Some(());
            }
            let frame = Operand::Register(self.out.frame());
            let place = |source| match source {
                Source::Temporary(temporary) => {
                    Operand::Register(homes[usize::from(temporary) % homes.len()])
                }
                Source::Constant(bits) => Constant(bits),
                Source::Frame | Source::Nothing => frame,
            };
            let [first, second, third] = node.sources;
            let count = node.sources.iter().filter(|source| !matches!(source, Source::Nothing)).count();
            let args = &[place(first), place(second), place(third)][..count];
            match node.kind {
                Kind::Fork { guard, otherwise, .. } => {
                    at = self.fork(nodes, guard, args, [at + 1, otherwise], &homes)
                }
                Kind::LoopBack(head) => {
                    let exit = self.label_of(Destination::Step);
                    self.out.push(Action::Cool { base: args[0], offset: 0, exit });
                    self.go(Destination::Instruction(head));
                    return Some(());
                }
                Kind::Return => {
                    self.out.load(self.out.frame(), frame, offset_of!(Frame, previous));
                    self.out.store(Constant(self.top), 0, frame);
                    self.out.act(Op::Return, None, args, None);
                    return Some(());
                }
                _ => {
                    at += 1;
                    if !node.is_idle(nodes[at].needed) {
                        self.operation(node, args, nodes[at].needed, &mut homes)?;
                    }
                }
            }
        }
    }

    /// Branches to one side, and returns the node of the other.
    fn fork(
        &mut self,
        nodes: &[Node],
        guard: Op,
        args: &[Operand],
        sides: [usize; 2],
        homes: &Homes,
    ) -> usize {
        let rarity = |side: usize| match (nodes[side].leads_to, nodes[side].kind) {
            (Some(Destination::Step), _) => 4,
            (Some(Destination::Instruction(pc)), _) if !self.chosen[pc] => 3,
            (None, Kind::LessLikely) => 2,
            (Some(Destination::Instruction(pc)), _) if self.next != Some(pc) => 1,
            _ => 0,
        };
        let stays_if = rarity(sides[0]) <= rarity(sides[1]);
        let [main, other] = if stays_if { sides } else { [sides[1], sides[0]] };
        let exit = match nodes[other].leads_to {
            Some(destination) => self.label_of(destination),
            None => self.postpone(Later::Path(other, *homes)),
        };
        let guard = match guard {
            Op::Guard(condition, _) => Op::Guard(condition, stays_if),
            Op::GuardTag(tag, _) => Op::GuardTag(tag, stays_if),
            _ => unreachable!("a fork has a guard"),
        };
        self.out.act(guard, None, args, Some(exit));
        main
    }

    fn guard_returned(&mut self, result: Register) {
        let exit = Some(self.postpone(Later::AfterCall(result)));
        self.out.act(Op::GuardReturned, None, &[result.into()], exit);
    }

    /// `needed` has the temporaries that are read after it.
    fn operation(&mut self, node: &Node, args: &[Operand], needed: u64, homes: &mut Homes) -> Option<()> {
        let kept = needed & !node.result.map_or(0, |result| 1 << result);
        let (mut taken, mut rest) = (0u64, kept);
        while rest != 0 {
            taken |= 1 << homes[rest.trailing_zeros() as usize].0;
            rest &= rest - 1;
        }
        let result = Some(self.free & !taken)
            .filter(|&free| free != 0)
            .map(|free| Register(free.trailing_zeros() as u8));
        if let Some(temporary) = node.result {
            homes[usize::from(temporary)] = result?;
        }
        let [_, first, second] = self.out.registers.c_arguments;
        match node.kind {
            Kind::Do(op) => {
                let can_exit = matches!(op, Op::Guard(..) | Op::GuardTag(..) | Op::Checked(_));
                let exit = can_exit.then(|| self.label_of(Destination::Step));
                self.out.act(op, node.result.and(result), args, exit);
            }
            Kind::Copy => self.out.copy(result?, args[0]),
            Kind::CallHelper | Kind::CallOut | Kind::CallCode if kept != 0 => return None,
            Kind::CallHelper | Kind::CallOut => {
                self.out.act(
                    Op::Binary(Binary::Add),
                    Some(first),
                    &[Operand::Register(self.out.frame()), args[1]],
                    None,
                );
                self.out.copy(second, args[2]);
                self.out.push(Action::Invoke { function: args[0], result: result? });
                if let Kind::CallOut = node.kind {
                    self.guard_returned(result?);
                } else {
                    let step = self.label_of(Destination::Step);
                    self.out.branch(true, result?, Condition::Equal, Constant(FAILED), step);
                }
            }
            Kind::CallCode => {
                let function = self.out.registers.spare;
                self.out.copy(first, args[0]);
                self.out.load(function, Operand::Register(first), self.entry_offset);
                self.out.push(Action::Invoke { function: Operand::Register(function), result: result? });
                self.guard_returned(result?);
            }
            _ => unreachable!("`path` handles the rest"),
        }
        Some(())
    }
}
