//! Frames of compiled source whose variables the evaluator can reach too.
//!
//! Compiled source keeps a variable in a slot. A form that goes to the evaluator, at a checkpoint or by `backtrace-eval`, needs
//! a cell for it, and may leave that cell in a closure. From then on the slot and the cell must agree. So the code goes stale,
//! and each of its instructions first brings the two together. Other code pays nothing.

use super::calls::helper;
use super::instruction::{self, Opcode, Outcome};
use super::patches;
use super::routine::Routine;
use crate::backtrace::Backtrace;
use crate::prelude::*;
use lisp_bytecode::source_map::{LocalId, Scope, SourceMap};
use tracer::{CodeRef, Helper, Machine, Slot, Step};

/// A variable that has both a cell and a slot with its value.
#[derive(Clone, Copy)]
pub(crate) struct SharedVariable {
    pub local: LocalId,
    pub slot: Slot,
    pub cell: Cons,
}

pub(crate) struct SharedFrame {
    pub code: CodeRef<Vm>,
    /// The instruction that it began last.
    pub pc: usize,
    /// The environment of its closure, or the one around its loop.
    pub outer: Value,
    pub variables: Vec<SharedVariable>,
}

/// Those of one thread. If one frame of a code is here then all are, outermost first, since stale code gets no new ones.
#[derive(Default)]
pub(crate) struct SharedFrames(Vec<SharedFrame>);

impl SharedFrames {
    /// The frame of `code` that has so many others of that code inside it.
    pub fn find(&self, code: CodeRef<Vm>, inner: usize) -> Option<usize> {
        (0..self.0.len()).rev().filter(|&index| self.0[index].code == code).nth(inner)
    }

    pub fn has(&self, code: CodeRef<Vm>) -> bool {
        self.find(code, 0).is_some()
    }

    pub fn roots(&self) -> impl Iterator<Item = Value> {
        let cells = self.0.iter().flat_map(|frame| &frame.variables).map(|variable| variable.cell.into());
        cells.chain(self.0.iter().map(|frame| frame.outer))
    }
}

impl std::ops::Index<usize> for SharedFrames {
    type Output = SharedFrame;

    fn index(&self, index: usize) -> &SharedFrame {
        &self.0[index]
    }
}

impl std::ops::IndexMut<usize> for SharedFrames {
    fn index_mut(&mut self, index: usize) -> &mut SharedFrame {
        &mut self.0[index]
    }
}

pub(super) fn source_of<'a>(code: CodeRef<Vm>) -> &'a SourceMap {
    code.get().data.source.as_ref().expect("only frames of source are shared")
}

impl SharedFrame {
    pub fn cell_of(&self, local: LocalId) -> Option<Cons> {
        self.variables.iter().find(|variable| variable.local == local).map(|variable| variable.cell)
    }

    /// Forgets the variables whose scope has ended. Their slots may hold others by now.
    fn keep_only(&mut self, scope: Scope) {
        let source = source_of(self.code);
        self.variables.retain(|variable| source.locals_in(scope).any(|(local, _)| local == variable.local));
    }
}

impl Leaf {
    /// Makes shared frames of all that this thread has of `code`, unless they are already.
    pub(crate) fn share_frames(&mut self, code: CodeRef<Vm>, backtrace: &Backtrace) {
        if self.thread.shared_frames.has(code) {
            return;
        }
        let frames = backtrace.frames_to_share(self, code);
        self.thread.shared_frames.0.extend(frames);
        self.thread.evaluator.share_every_cell();
        Routine::of(Value::of_word(code.owner)).expect("a routine owns the code").make_stale(self);
        patches::hide_opcodes(self, code);
    }

    /// The cell of a variable in a shared frame. `contents` is what its slot holds, if that is live.
    pub(crate) fn shared_cell(
        &mut self,
        frame: usize,
        local: LocalId,
        contents: Option<Value>,
    ) -> Option<Cons> {
        let frame_now = &self.thread.shared_frames[frame];
        if let Some(cell) = frame_now.cell_of(local) {
            return Some(cell);
        }
        let variable = source_of(frame_now.code).locals[local as usize].variable;
        let contents = contents?;
        let cell = if variable.is_cell { contents } else { self.cons(variable.name, contents) }.as_cons()?;
        if let Some(slot) = variable.value_slot() {
            self.thread.shared_frames[frame].variables.push(SharedVariable {
                local,
                slot: slot as Slot + 1,
                cell,
            });
        }
        Some(cell)
    }
}

/// Takes the routine of the top frame.
static SHARE: Helper<Vm> = helper!("share_frames", |vm, args| {
    let backtrace = Backtrace::of(vm);
    vm.share_frames(Routine::of(args[0]).expect("a routine owns the code").own_code(), &backtrace);
    Ok(NIL)
});

/// Shares the top frame, and returns its index.
pub(super) fn share_top_frame<M: Machine<Vm>>(m: &mut M) -> usize {
    let code = m.code();
    m.host().thread.shared_frames.find(code, 0).unwrap_or_else(|| {
        let routine = m.constant(code.owner);
        m.call(&SHARE, u32::MAX, &[routine]);
        m.host().thread.shared_frames.find(code, 0).expect("it was just shared")
    })
}

/// The handler of `Opcode::Shared`.
#[cold]
#[inline(never)]
pub fn run_hidden<M: Machine<Vm>>(m: &mut M) -> Step {
    m.leave_to_interpreter()?;
    if M::RECORDING || M::EXPLORING {
        unreachable!("only the interpreter gets here");
    }
    let (code, pc, frame) = (m.code(), m.pc(), share_top_frame(m));
    reconcile(m, frame);
    let hidden = patches::current(code, pc);
    // Only here is the scope of an instruction's site exactly that of the instruction.
    if matches!(hidden.opcode, Opcode::Call | Opcode::CallConstant | Opcode::Evaluate) {
        m.host().thread.shared_frames[frame].keep_only(code.data.scope_at(pc));
    }
    let step = instruction::execute(m, &hidden);
    if hidden.outcome == Outcome::Leave {
        let frames = &mut m.host().thread.shared_frames;
        if let Some(ended) = frames.find(code, 0) {
            frames.0.remove(ended);
        }
    }
    step
}

/// Gives each cell what the last instruction assigned to its variable, and each other slot what its cell has now.
fn reconcile<M: Machine<Vm>>(m: &mut M, frame: usize) {
    let (code, pc) = (m.code(), m.pc());
    let previous = std::mem::replace(&mut m.host().thread.shared_frames[frame].pc, pc);
    let last = patches::current(code, previous);
    // An instruction that stores goes on with the next, unless it fails.
    let has_stored = pc == previous + 1 && last.opcode != Opcode::Evaluate;
    let is_assigned = |variable: &SharedVariable| {
        code.data.assignments.binary_search(&(previous as u32)).is_ok()
            && source_of(code)
                .locals_in(code.data.scope_at(previous))
                .any(|(local, _)| local == variable.local)
    };
    let mut variables = std::mem::take(&mut m.host().thread.shared_frames[frame].variables);
    variables.retain(|variable| {
        if !has_stored || !last.written_slots().contains(&variable.slot) {
            let value = m.constant(variable.cell.cdr().bits());
            m.set(variable.slot, value);
            return true;
        }
        // Any other store gives the slot to a new variable, or to an operand.
        is_assigned(variable) && {
            let word = m.get(variable.slot);
            let value = Value::of_word(m.peek(word));
            variable.cell.set_cdr(m.host(), value);
            true
        }
    });
    m.host().thread.shared_frames[frame].variables = variables;
}
