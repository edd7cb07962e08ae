//! Counting towards `max-lisp-eval-depth` in compiled source, as the evaluator does: a level for each open form.
//!
//! A call adds the forms around it. A function that might reach the limit in some other form is left to the evaluator.

use super::calls::helper;
use super::instruction::{Instruction, Special};
use super::routine::Routine;
use crate::prelude::*;
use lisp_bytecode::source_map::{SiteId, SourceMap};
use tracer::{Helper, Machine, Step};

/// The `Instruction::nesting` of the call that a form makes.
pub(super) fn of_call(vm: &Leaf, source: &SourceMap, site: SiteId) -> usize {
    // These two take a level for their own form, and another for the function that they call.
    let is_indirect =
        matches!(vm.special_of(source[site].form.car_safe()), Special::Funcall | Special::Apply);
    source.enclosing(site).skip(usize::from(!is_indirect)).count()
}

/// Whether an instruction's call takes a level for each `funcall` or `apply` that it goes through.
#[derive(Clone, Copy)]
pub(super) enum Spreads {
    /// In byte-code it does not, as in natively compiled code.
    Free,
    /// The form is one of `apply`, and its nesting has that level.
    FirstIsFree,
    Counted,
}

impl Spreads {
    #[inline(always)]
    pub fn here<M: Machine<Vm>>(m: &mut M) -> Spreads {
        let code = m.code();
        let Some(source) = &code.data.source else { return Spreads::Free };
        let head = source[code.data.origins[m.pc()]].form.car_safe();
        if m.host().special_of(head) == Special::Apply { Spreads::FirstIsFree } else { Spreads::Counted }
    }

    #[inline(always)]
    pub fn levels(self, spreads: i64) -> i64 {
        match self {
            Spreads::Free => 0,
            Spreads::FirstIsFree => spreads - 1,
            Spreads::Counted => spreads,
        }
    }
}

/// Takes an interpreted closure, and its arguments.
static WALK: Helper<Vm> =
    helper!("walk", |vm, call| vm.walk_closure(Closure::unchecked(call[0]), &call[1..]));
/// The same, where the last is the list for `&rest`.
static WALK_WITH_REST: Helper<Vm> = helper!("walk_with_rest", |vm, call| {
    let (mut args, last) = (ValueVec::default(), call.len() - 1);
    args.extend(vm, call[1..last].iter().copied());
    args.extend_with_list(vm, call[last])?;
    vm.walk_closure(Closure::unchecked(call[0]), &args)
});

/// Has the evaluator run the function that was just entered.
pub(super) fn walk<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Step {
    m.leave_to_interpreter()?;
    let arity = m.code().data.arity;
    let call = m.slots(i.b, i.c.into()).to_vec();
    m.call_out(if arity.rest { &WALK_WITH_REST } else { &WALK }, &call)
}

impl Leaf {
    /// Whether no form in the source of a routine can reach the limit, if it runs at the present depth.
    pub(crate) fn has_room_for(&self, routine: Routine) -> bool {
        self.thread.stack.has_room(routine.code().map_or(0, |code| code.data.deepest_nesting))
    }
}

impl Vm {
    /// Runs `body` with the top frame so many levels deeper.
    #[inline(always)]
    pub(super) fn deeper_by<R>(&mut self, levels: i64, body: impl FnOnce(&mut Vm) -> R) -> R {
        self.thread.stack.deepen(levels);
        let result = body(self);
        self.thread.stack.deepen(-levels);
        result
    }
}
