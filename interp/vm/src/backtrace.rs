//! The frames that Lisp can see.

use crate::{NIL, Result, T, Value, Vm};
use tracer::FrameView;

pub(crate) const EVALUATED: usize = 0;
const UNEVALUATED: usize = 1;

/// The opcodes that Emacs shows by name when they fail.
const NAMED_OPCODES: [&str; 8] = ["car", "cdr", "nth", "elt", "aref", "aset", "setcar", "setcdr"];

impl Vm {
    #[inline(always)]
    fn in_frame<T>(
        &mut self,
        label: usize,
        function: Value,
        args: &[Value],
        body: impl FnOnce(&mut Vm) -> Result<T>,
    ) -> Result<T> {
        if self.native_stack_is_full()
            || !self.stack.push_host(label, function.0, args.iter().map(|arg| arg.0))
        {
            return Err(self.too_deep());
        }
        let result = body(self);
        if result.is_err() {
            self.settle();
        }
        self.stack.pop_host();
        result
    }

    /// Runs `body` in a frame for a call. The frame counts towards `max-lisp-eval-depth`.
    #[inline(always)]
    pub fn in_call_frame<T>(
        &mut self,
        function: Value,
        args: &[Value],
        body: impl FnOnce(&mut Vm) -> Result<T>,
    ) -> Result<T> {
        self.in_frame(EVALUATED, function, args, body)
    }

    /// Runs `body` in a frame for a form whose arguments are not evaluated, or not yet.
    #[inline(always)]
    pub fn in_form_frame<T>(
        &mut self,
        head: Value,
        forms: Value,
        body: impl FnOnce(&mut Vm) -> Result<T>,
    ) -> Result<T> {
        self.in_frame(UNEVALUATED, head, &[forms], body)
    }

    #[cold]
    pub(crate) fn too_deep(&mut self) -> crate::Signal {
        self.signal_named("excessive-lisp-nesting", &[Value::fixnum(self.stack.depth() + 1)])
    }

    /// The frames, innermost first, as a list of (EVALUATED FUNCTION . ARGUMENTS).
    ///
    /// Bytecode pushes no record for a call of bytecode: that is read off the caller's instruction.
    pub fn backtrace(&mut self) -> Value {
        let views = tracer::frames(self);
        let mut frames = NIL;
        for (index, view) in views.iter().enumerate().rev() {
            let calls = match view {
                FrameView::Host { label: EVALUATED, words } => {
                    let mut call: Vec<Value> = words.iter().map(|&word| Value(word)).collect();
                    if let Some(subr) = call[0].as_subr()
                        && matches!(views.get(index + 1), Some(FrameView::Code { .. }))
                        && NAMED_OPCODES.contains(&subr.primitive().name)
                    {
                        call[0] = self.intern(subr.primitive().name).into();
                    }
                    vec![call]
                }
                FrameView::Host { words, .. } => {
                    let form = self.cons(Value(words[0]), Value(words[1]));
                    let frame = self.cons(NIL, form);
                    frames = self.cons(frame, frames);
                    continue;
                }
                FrameView::Code { code, pc, slots } => {
                    let mut calls = self.calls_at(&crate::bytecode::checkpoints::original(*code, *pc), slots);
                    // Any other callee has a host frame of its own.
                    if !matches!(
                        index.checked_sub(1).map(|inner| &views[inner]),
                        Some(FrameView::Code { .. })
                    ) {
                        calls.pop();
                    }
                    calls
                }
            };
            for call in calls {
                let call = self.list(&call);
                let frame = self.cons(T, call);
                frames = self.cons(frame, frames);
            }
        }
        frames
    }
}
