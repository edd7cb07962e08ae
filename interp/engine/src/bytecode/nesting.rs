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
        let levels = routine.code().and_then(|code| Some(code.data.source.as_ref()?.deepest_nesting()));
        self.thread.stack.depth() + i64::from(levels.unwrap_or(0)) <= self.thread.stack.depth_limit()
    }
}
