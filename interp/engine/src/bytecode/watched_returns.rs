//! Noticing when code ends, while a frame that runs it is flagged for the debugger. Other code pays nothing.

use super::calls::helper;
use super::instruction::{Instruction, Opcode};
use super::patches;
use crate::prelude::*;
use tracer::{CodeRef, FAILED, Helper, Machine, Step};

/// Each opcode that ends code, and the one that takes its place.
const WATCHED: [(Opcode, Opcode); 2] =
    [(Opcode::Return, Opcode::WatchedReturn), (Opcode::Unwind, Opcode::WatchedUnwind)];

fn replace(vm: &Leaf, code: CodeRef<Vm>, from: Opcode, to: Opcode) {
    for pc in (0..code.data.origins.len()).filter(|&pc| patches::current(code, pc).opcode == from) {
        patches::set_opcode(vm, code, pc, to);
    }
}

pub fn watch(vm: &mut Leaf, code: CodeRef<Vm>) {
    WATCHED.into_iter().for_each(|(usual, watched)| replace(vm, code, usual, watched));
    vm.invalidate(code.owner, |_| format!("a frame of `{}` was flagged for the debugger", code.data.name));
}

static LEAVE: Helper<Vm> = helper!("leave_flagged_frames", |vm, args| vm.leave_flagged_frames(Ok(args[0])));

pub fn leave<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Step {
    m.leave_to_interpreter()?;
    let result = if i.opcode == Opcode::WatchedReturn {
        let value = m.get(i.b);
        Some(m.call(&LEAVE, u32::MAX, &[value]))
    } else {
        let signal = m.host().pending_signal();
        _ = m.host().leave_flagged_frames(Err(signal));
        None
    };
    if !m.host().has_flagged_frames() {
        let code = m.code();
        WATCHED.into_iter().for_each(|(usual, watched)| replace(m.host(), code, watched, usual));
    }
    let result = result.filter(|&result| m.peek(result) != FAILED);
    m.leave(result)
}
