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
use lisp_bytecode::source_map::SiteId;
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

/// Takes a form, the first part of its environment, its site, and the number of forms around it.
static EVALUATE: Helper<Vm> = helper!("evaluate", |vm, args| {
    let (form, mut environment, levels) = (args[0], args[1], args[3].as_fixnum().unwrap_or(0));
    // Only a macro can bring up a variable that the form does not name. Finding the others is slow.
    if may_have_macro(vm, form, &mut 1000) {
        let rest = vm.environment_at(args[2].as_natural().unwrap_or(0) as SiteId);
        environment = vm.list_of(environment.items().chain(rest.items()));
    }
    vm.deeper_by(levels, |vm| vm.in_environment(environment, |vm| vm.eval(form)))
});

/// It looks at no more conses than `patience`.
fn may_have_macro(vm: &Leaf, form: Value, patience: &mut usize) -> bool {
    form.car_safe().as_symbol().is_some_and(|head| vm.names_macro(head))
        || form.items().any(|part| {
            *patience = patience.saturating_sub(1);
            *patience == 0 || may_have_macro(vm, part, patience)
        })
}

pub fn evaluate<M: Machine<Vm>>(m: &mut M) -> Step {
    m.leave_to_interpreter()?;
    let (code, pc) = (m.code(), m.pc());
    let checkpoint = checkpoint_at(code, pc).expect("only the start of a checkpoint has this opcode");
    let (form, source) =
        (checkpoint.source.car_safe(), code.data.source.as_ref().expect("only source has checkpoints"));
    let mut sites = source.enclosing(code.data.origins[pc]).skip_while(|&site| source[site].form != form);
    let (site, levels) = (sites.next().unwrap_or(0), sites.count());
    let is_live = |variable: &Variable| code.is_live(pc, variable.slot as Slot + 1);
    let is_used = |variable: &Variable| checkpoint.variables.iter().any(|used| used.slot == variable.slot);
    let in_scope = source.locals_in(source[site].scope).map(|local| local.variable);
    let others = in_scope.filter(|variable| is_live(variable) && !is_used(variable));
    let variables: Vec<Variable> = checkpoint.variables.iter().copied().chain(others).collect();
    let mut environment = checkpoint.source.cdr_safe();
    for variable in variables.iter().rev() {
        let word = if is_live(variable) { m.get(variable.slot as Slot + 1) } else { m.constant(NIL.bits()) };
        let contents = Value::of_word(m.peek(word));
        let cell = if variable.is_cell { contents } else { m.host().cons(variable.name, contents) };
        environment = m.host().cons(cell, environment);
    }
    let args = [form, environment, Value::natural(site as usize), Value::natural(levels)];
    let args = args.map(|value| m.constant(value.bits()));
    let result = m.call(&EVALUATE, u32::MAX, &args);
    for (variable, cell) in variables.iter().zip(environment.items()) {
        if let Some(slot) = if variable.is_cell { variable.copy } else { Some(variable.slot) } {
            let value = m.constant(cell.cdr_safe().bits());
            m.set(slot as Slot + 1, value);
        }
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
