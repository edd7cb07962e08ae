//! Emacs Lisp as the tracer sees it.

use super::checkpoints::{Checkpoint, checkpoint_at};
use super::instruction::{self, Instruction, Operand, Outcome};
use super::layout;
use crate::observer::Observation;
use crate::prelude::*;
use lisp_bytecode::lap::{Arity, SourcePosition};
use lisp_bytecode::source_map::{Role, Scope, SourceMap};
use tracer::events::Event;
use tracer::stack::Stack;
use tracer::{Barrier, CodeRef, Field, Flow, Jit, Language, Machine, Slot, Step, Tag};

pub struct CodeData {
    pub name: String,
    pub arity: Arity,
    /// Whether it has a `catch` or a `condition-case`.
    pub has_handler: bool,
    /// The `SourceMap::deepest_nesting` of `source`.
    pub deepest_nesting: u16,
    /// By instruction: the one that a non-local exit goes on with.
    pub pads: Vec<u32>,
    /// By instruction: its site in `source`, or else its offset in the byte-code.
    pub origins: Vec<u32>,
    pub source: Option<Box<SourceMap>>,
    /// By where they start.
    pub checkpoints: Vec<Checkpoint>,
    /// In compiled source, the instructions whose result a `setq` assigns, in order.
    pub assignments: Vec<u32>,
    pub hidden: super::patches::HiddenOpcodes,
}

impl CodeData {
    /// Where the form is that an instruction belongs to.
    pub fn position(&self, pc: usize) -> Option<SourcePosition> {
        self.source.as_ref()?[self.origins[pc]].position
    }

    /// Where the function is defined.
    pub fn definition(&self) -> Option<SourcePosition> {
        self.source.as_ref()?.sites.first()?.position
    }

    /// The variables around the form that an instruction belongs to.
    pub(super) fn scope_at(&self, pc: usize) -> Scope {
        self.source.as_ref()?[self.origins[pc]].scope
    }

    /// The slots of the variables in scope. Where Lisp can run, a debugger or a macro may ask for any of them.
    fn variables_at(&self, pc: usize) -> impl Iterator<Item = Slot> {
        let locals = self.source.iter().flat_map(move |source| source.locals_in(self.scope_at(pc)));
        // The caller's frame has the arguments.
        locals
            .filter(|(_, local)| !matches!(local.role, Role::Argument(_)))
            .map(|(_, local)| local.variable.slot as Slot + 1)
    }

    /// Whether this is a loop of a function that the evaluator runs, and no call.
    pub fn is_loop(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.is_loop)
    }
}

impl Language for Vm {
    type Instruction = Instruction;
    type CodeData = CodeData;

    const TAGS: &'static [&'static Tag] = layout::TAGS;
    const HAS_BASELINE_CODE: bool = true;
    const JOINS_BOXES: bool = true;

    #[inline(always)]
    fn stack(&mut self) -> &mut Stack {
        &mut self.thread.stack
    }

    #[inline(always)]
    fn jit(&mut self) -> &mut Jit<Vm> {
        &mut self.jit
    }

    #[inline(always)]
    fn step<M: Machine<Vm>>(m: &mut M, instruction: &Instruction) -> Step {
        instruction::execute(m, instruction)
    }

    #[inline(always)]
    fn resume<M: Machine<Vm>>(m: &mut M, instruction: &Instruction, result: Option<M::Word>) -> Step {
        match (result, instruction.outcome) {
            (Some(result), Outcome::Store) => instruction.store(m, result),
            (Some(_), Outcome::Next) => m.advance(),
            (Some(_), Outcome::LoopBack) => m.jump(instruction.target),
            (Some(result), _) => {
                let is_nil = m.is(result, NIL.bits());
                instruction.branch(m, !is_nil)
            }
            (None, _) => {
                let pc = m.pc();
                m.jump(m.code().data.pads[pc] as i32 - pc as i32)
            }
        }
    }

    fn flow(code: CodeRef<Vm>, pc: usize) -> Flow {
        let instruction = code.instruction(pc);
        let slots = instruction
            .operands()
            .into_iter()
            .filter_map(|operand| if let Operand::Slot(slot) = operand { Some(slot) } else { None });
        let (next, target) = (pc + 1, pc.wrapping_add_signed(instruction.target as isize));
        let may_run_lisp = instruction.opcode.can_fail() || checkpoint_at(code, pc).is_some();
        Flow {
            reads: slots.chain(code.data.variables_at(pc).filter(|_| may_run_lisp)).collect(),
            writes: instruction.written_slots().collect(),
            successors: match instruction.outcome {
                Outcome::Store | Outcome::StorePair | Outcome::Next => [next].into_iter().collect(),
                Outcome::JumpIfNil | Outcome::JumpIfNonNil | Outcome::StoreOrJump => {
                    [next, target].into_iter().collect()
                }
                Outcome::Jump | Outcome::LoopBack => [target].into_iter().collect(),
                Outcome::Leave => Default::default(),
            },
            on_failure: instruction.opcode.can_fail().then(|| code.data.pads[pc] as usize),
            loops_back: instruction.outcome == Outcome::LoopBack,
        }
    }

    #[inline(always)]
    fn nesting(instruction: &Instruction) -> u16 {
        instruction.nesting()
    }

    fn describe(&self, code: CodeRef<Vm>, pc: usize) -> String {
        self.describe_code(code, pc)
    }

    #[inline(never)]
    fn refill(&mut self, cursor: u32, may_collect: bool) {
        if may_collect {
            self.safepoint();
        }
        self.space().refill(layout::pool_at(cursor));
    }

    fn refill_for(&mut self, cursor: u32, bytes: u32) {
        self.safepoint();
        self.space().refill_for(layout::pool_at(cursor), bytes as usize);
    }

    #[inline(always)]
    fn barrier(&self) -> Option<Barrier> {
        Some(Barrier {
            bias: self.side_bias(),
            shift: GRANULE.ilog2() as u8,
            trigger: OLD,
            exempt: layout::FIXNUM,
        })
    }

    #[inline(always)]
    fn note_store(&mut self, slot: usize) {
        self.space().note_store(slot);
    }

    #[inline(never)]
    fn run_suspended(&mut self) -> u64 {
        super::calls::collect_garbage(self)
    }

    fn note_memory(&mut self, bytes: usize) {
        self.space().spend_outside(bytes);
    }

    fn observe(&mut self, event: Event<Vm>) {
        self.tell_observer(Observation::Jit(event));
    }

    /// An old object is young again only within a full collection. `long_alist` must hear of more than the collector.
    fn needs_barrier(&self, field: &Field, word: u64) -> bool {
        let value = Value::of_word(word);
        if field.region & regions::CONSES != 0 {
            return !(value.is_fixnum() || value.is_subr() || value.is_nil() || value == T);
        }
        !self.is_old(value) && !value.is_builtin_symbol()
    }

    #[inline(always)]
    fn attention(&self) -> Option<*const u8> {
        Some(self.attention.as_ptr().cast())
    }

    /// These lead from a function's name to its code.
    fn is_steady(field: &Field) -> bool {
        use layout::{CLOSURE_LINK, ROUTINE_ARITY, ROUTINE_CODE, SYMBOL_FUNCTION};
        field.region & !regions::FUNCTIONS == 0
            && [SYMBOL_FUNCTION, CLOSURE_LINK, ROUTINE_CODE, ROUTINE_ARITY].contains(&field)
    }

    #[inline(always)]
    fn native_stack_is_full(&self) -> bool {
        Leaf::native_stack_is_full(self)
    }
}
