//! What becomes of a frame whose code goes stale while it runs.
//!
//! A call may load a library that makes a variable special or a name a macro, or it may advise a primitive that
//! the code has open-coded. The evaluator would see that in the very next form. So the built-in compiler marks
//! each form that can follow a call as a *checkpoint*, which costs no instruction. When the code goes stale, the
//! first instruction of each is replaced by one that gives the form to the evaluator.

use super::calls::helper;
use super::instruction::{Instruction, Opcode};
use super::{patches, shared_frames};
use crate::prelude::*;
use lisp_bytecode::lap::Variable;
use lisp_bytecode::source_map::Scope;
use tracer::{CodeRef, FAILED, Helper, Machine, Slot, Step};

/// What becomes of the form's value.
#[derive(Clone, Copy)]
pub enum Use {
    Nothing,
    Store(Slot),
    /// The code goes on at this instruction if the value has this truth.
    Branch(bool, usize),
}

pub struct Checkpoint {
    pub start: usize,
    /// The opcode that `start` has until it is replaced.
    pub(super) opcode: Opcode,
    pub end: usize,
    pub pad: usize,
    pub result: Use,
    /// The form, in front of the part of its environment that has no variables.
    pub source: Value,
    pub variables: Vec<Variable>,
}

pub fn activate(vm: &Leaf, code: CodeRef<Vm>) {
    for checkpoint in &code.data.checkpoints {
        patches::set_opcode(vm, code, checkpoint.start, Opcode::Evaluate);
    }
}

pub(super) fn checkpoint_at<'a>(code: CodeRef<Vm>, pc: usize) -> Option<&'a Checkpoint> {
    let checkpoints = &code.get().data.checkpoints;
    checkpoints.binary_search_by_key(&pc, |checkpoint| checkpoint.start).ok().map(|index| &checkpoints[index])
}

/// The instruction at `pc` as it was compiled.
pub fn original(code: CodeRef<Vm>, pc: usize) -> Instruction {
    let instruction = patches::current(code, pc);
    let replaced = (instruction.opcode == Opcode::Evaluate).then(|| checkpoint_at(code, pc)).flatten();
    replaced.map_or(instruction, |checkpoint| Instruction { opcode: checkpoint.opcode, ..instruction })
}

/// The form that the evaluator gets in place of the instruction at `pc`, if any.
pub fn evaluated_form(code: CodeRef<Vm>, pc: usize) -> Option<Value> {
    let checkpoint =
        (patches::current(code, pc).opcode == Opcode::Evaluate).then(|| checkpoint_at(code, pc))??;
    Some(checkpoint.source.car_safe())
}

/// Takes a form, its environment, and the number of forms around it.
static EVALUATE: Helper<Vm> = helper!("evaluate", |vm, args| {
    let (form, environment, levels) = (args[0], args[1], args[2].as_fixnum().unwrap_or(0));
    vm.deeper_by(levels, |vm| vm.in_environment(environment, |vm| vm.eval(form)))
});

/// The environment of a form in the top frame. A macro may bring up any variable, whether the form names it or not.
fn environment<M: Machine<Vm>>(m: &mut M, checkpoint: &Checkpoint, scope: Scope) -> Value {
    let (code, pc, frame) = (m.code(), m.pc(), shared_frames::share_top_frame(m));
    let read = |m: &mut M, variable: &Variable| {
        let word = code.is_live(pc, variable.slot as Slot + 1).then(|| m.get(variable.slot as Slot + 1))?;
        Some(Value::of_word(m.peek(word)))
    };
    let mut cells = Rooted::<Value>::default();
    for (id, local) in shared_frames::source_of(code).locals_in(scope) {
        let contents = read(m, &local.variable);
        cells.extend(m.host().shared_cell(frame, id, contents).map(Value::from));
    }
    // The frame knows its closure only if that still has its name. The cells that the form uses are in slots too.
    let outer = m.host().thread.shared_frames[frame].outer.items().filter(|entry| entry.is_cons());
    let used = checkpoint.variables.iter().filter(|variable| variable.is_cell);
    for cell in used.filter_map(|variable| read(m, variable)).chain(outer) {
        if !cells.contains(&cell) {
            cells.push(cell);
        }
    }
    cells.iter().rev().fold(checkpoint.source.cdr_safe(), |rest, &cell| m.host().cons(cell, rest))
}

pub fn evaluate<M: Machine<Vm>>(m: &mut M) -> Step {
    m.leave_to_interpreter()?;
    let (code, pc) = (m.code(), m.pc());
    let checkpoint = checkpoint_at(code, pc).expect("only the start of a checkpoint has this opcode");
    let (form, source) = (checkpoint.source.car_safe(), shared_frames::source_of(code));
    let mut sites = source.enclosing(code.data.origins[pc]).skip_while(|&site| source[site].form != form);
    let (site, levels) = (sites.next().unwrap_or(code.data.origins[pc]), sites.count());
    let args = [form, environment(m, checkpoint, source[site].scope), Value::natural(levels)];
    let args = args.map(|value| m.constant(value.bits()));
    let result = m.call(&EVALUATE, u32::MAX, &args);
    let next = match checkpoint.result {
        _ if m.peek(result) == FAILED => checkpoint.pad,
        Use::Branch(truth, target) if (m.peek(result) != NIL.bits()) == truth => target,
        Use::Store(slot) => {
            m.set(slot, result);
            checkpoint.end
        }
        Use::Branch(..) | Use::Nothing => checkpoint.end,
    };
    m.jump(next as i32 - pc as i32)
}
