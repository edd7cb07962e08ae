//! Byte-code that runs once and has no branch, as most of a compiled file's top level does. Translating it would cost several
//! times its run.

use crate::backtrace::NAMED_OPCODES;
use crate::prelude::*;
use lisp_bytecode::decode;
use lisp_bytecode::lap::Op;
use lisp_bytecode::verify::stack_effect;

/// A `byte-code` form that is running, for the report of an error. Its function has no frame.
#[derive(Clone, Copy)]
pub(crate) struct SingleRun {
    pub closure: Closure,
    /// Where in its code it is, unless that was translated.
    pub offset: Option<usize>,
}

/// Whether the operations only call functions on constants and on the results of such calls, and then return.
fn only_calls(ops: &[Op]) -> bool {
    let depth_after = |depth: u32, &op: &Op| {
        let is_plain = match op {
            Op::Constant(_) | Op::StackRef(_) | Op::Discard(_) | Op::Call(_) => true,
            // A backtrace shows these, which takes translated code.
            Op::Primitive(subr, _) => !NAMED_OPCODES.contains(&subr.primitive().name),
            _ => false,
        };
        let (needs, pops, pushes) = stack_effect(op);
        (is_plain && depth >= needs).then(|| depth - pops + pushes)
    };
    matches!(ops, [body @ .., Op::Return] if body.iter().try_fold(0, depth_after) > Some(0))
}

impl Leaf {
    /// What the first call of a function returns, if that is all that it does. A `defcustom` has one for its value.
    pub(super) fn first_constant_result(&mut self, closure: Closure) -> Option<Value> {
        let result =
            decode::constant_result(self, closure).filter(|_| closure.link_slot().get(0).is_nil())?;
        // Traces need the code of a function that is called again.
        closure.link_slot().set(self, 0, T);
        Some(result)
    }
}

impl Vm {
    /// Runs the function of a `byte-code` form, in the frame of that form.
    pub fn run_once(&mut self, closure: Closure) -> Result<Value> {
        self.thread.single_runs.push(SingleRun { closure, offset: None });
        let result = match self.decoded(closure, 0) {
            Ok(function) if only_calls(&function.ops) => {
                self.make_calls(function.ops.into_iter().zip(function.origins).collect())
            }
            decoded => self.routine_of_decoded(NIL, closure, decoded).and_then(|routine| {
                closure.link_slot().set(self, 0, routine);
                self.run_routine(routine, closure, &[])
            }),
        };
        self.thread.single_runs.pop();
        result
    }

    /// Runs operations that make `only_calls`, each with its offset.
    fn make_calls(&mut self, ops: Rooted<(Op, u32)>) -> Result<Value> {
        let run = self.thread.single_runs.len() - 1;
        let mut stack = ValueVec::default();
        for &(op, offset) in ops.iter() {
            self.thread.single_runs[run].offset = Some(offset as usize);
            let (_, pops, pushes) = stack_effect(op);
            let first = stack.len() - pops as usize;
            let value = match op {
                Op::Constant(value) => value,
                Op::StackRef(below) => stack[first - 1 - below as usize],
                Op::Call(_) => self.funcall(stack[first], &stack[first + 1..])?,
                Op::Primitive(subr, _) => (subr.primitive().function)(self, &stack[first..])?,
                Op::Return => return Ok(stack[first]),
                _ => NIL,
            };
            stack.truncate(first);
            if pushes > 0 {
                stack.push(self, value);
            }
        }
        unreachable!("the last operation returns")
    }
}
