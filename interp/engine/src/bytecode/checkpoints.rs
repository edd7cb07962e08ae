//! What becomes of a frame whose code goes stale while it runs.
//!
//! A call may load a library that makes a variable special or a name a macro, or it may advise a primitive that
//! the code has open-coded. The evaluator would see that in the very next form. So the built-in compiler marks
//! each form that can follow a call as a *checkpoint*, which costs no instruction. When the code goes stale, the
//! first instruction of each is replaced by one that gives the form to the evaluator.

use super::calls::helper;
use super::instruction::{Instruction, Opcode};
use crate::prelude::*;
use lisp_bytecode::lap::Variable;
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
    // Only the opcode changes: a call that is under way still needs the rest.
    code.data
        .checkpoints
        .iter()
        .for_each(|checkpoint| vm.jit.patch(code, checkpoint.start, |first| first.opcode = Opcode::Evaluate));
}

fn checkpoint_at<'a>(code: CodeRef<Vm>, pc: usize) -> Option<&'a Checkpoint> {
    code.get().data.checkpoints.iter().find(|checkpoint| checkpoint.start == pc)
}

/// The instruction at `pc` as it was compiled.
pub fn original(code: CodeRef<Vm>, pc: usize) -> Instruction {
    let instruction = *code.instruction(pc);
    let replaced = (instruction.opcode == Opcode::Evaluate).then(|| checkpoint_at(code, pc)).flatten();
    replaced.map_or(instruction, |checkpoint| Instruction { opcode: checkpoint.opcode, ..instruction })
}

/// The form that the evaluator gets in place of the instruction at `pc`, if any.
pub fn evaluated_form(code: CodeRef<Vm>, pc: usize) -> Option<Value> {
    let checkpoint = (code.instruction(pc).opcode == Opcode::Evaluate).then(|| checkpoint_at(code, pc))??;
    Some(checkpoint.source.car_safe())
}

/// Takes a form, an environment, and the number of forms around that one.
static EVALUATE: Helper<Vm> = helper!("evaluate", |vm, args| {
    vm.deeper_by(args[2].as_fixnum().unwrap_or(0), |vm| vm.in_environment(args[1], |vm| vm.eval(args[0])))
});

pub fn evaluate<M: Machine<Vm>>(m: &mut M) -> Step {
    m.leave_to_interpreter()?;
    let (code, pc) = (m.code(), m.pc());
    let checkpoint = checkpoint_at(code, pc).expect("only the start of a checkpoint has this opcode");
    let mut environment = checkpoint.source.cdr_safe();
    for variable in checkpoint.variables.iter().rev() {
        let word = if code.is_live(pc, variable.slot as Slot + 1) {
            m.get(variable.slot as Slot + 1)
        } else {
            m.constant(NIL.bits())
        };
        let contents = Value::of_word(m.peek(word));
        let cell = if variable.is_cell { contents } else { m.host().cons(variable.name, contents) };
        environment = m.host().cons(cell, environment);
    }
    let levels = code.data.source.as_ref().map_or(0, |source| {
        let is_within = |&site: &_| source[site].form != checkpoint.source.car_safe();
        source.enclosing(code.data.origins[pc]).skip_while(is_within).skip(1).count()
    });
    let args = [checkpoint.source.car_safe(), environment, Value::natural(levels)]
        .map(|value| m.constant(value.bits()));
    let result = m.call(&EVALUATE, u32::MAX, &args);
    for (variable, cell) in
        checkpoint.variables.iter().zip(environment.items()).filter(|(variable, _)| !variable.is_cell)
    {
        let value = m.constant(Cons::unchecked(cell).cdr().bits());
        m.set(variable.slot as Slot + 1, value);
    }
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
