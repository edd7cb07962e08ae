//! Changing the opcodes of code that may be running. The rest of an instruction stays, for a call that is under way.

use super::instruction::{Instruction, Opcode};
use crate::prelude::*;
use std::cell::{Cell, OnceCell};
use tracer::CodeRef;

/// By instruction: its own opcode, once `Opcode::Shared` has taken the place of each.
#[derive(Default)]
pub struct HiddenOpcodes(OnceCell<Box<[Cell<Opcode>]>>);

/// The instruction at `pc`, with the opcode that does its work.
pub fn current(code: CodeRef<Vm>, pc: usize) -> Instruction {
    let instruction = *code.instruction(pc);
    code.data
        .hidden
        .0
        .get()
        .map_or(instruction, |hidden| Instruction { opcode: hidden[pc].get(), ..instruction })
}

pub(super) fn set_opcode(vm: &Leaf, code: CodeRef<Vm>, pc: usize, opcode: Opcode) {
    match code.data.hidden.0.get() {
        Some(hidden) => hidden[pc].set(opcode),
        None => vm.jit.patch(code, pc, |instruction| instruction.opcode = opcode),
    }
}

/// Puts `Opcode::Shared` in front of each instruction, unless it is there already.
pub(super) fn hide_opcodes(vm: &Leaf, code: CodeRef<Vm>) {
    let hide = |pc| {
        let opcode = code.instruction(pc).opcode;
        vm.jit.patch(code, pc, |instruction| instruction.opcode = Opcode::Shared);
        Cell::new(opcode)
    };
    code.data.hidden.0.get_or_init(|| (0..code.data.origins.len()).map(hide).collect());
}
