//! The frames that Lisp can see.

use crate::{NIL, Result, Value, Vm};

const EVALUATED: usize = 0;
const UNEVALUATED: usize = 1;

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
    pub fn backtrace(&mut self) -> Value {
        let frames: Vec<(usize, Vec<Value>)> = self
            .stack
            .host_frames()
            .map(|(label, words)| (label, words.iter().map(|&word| Value(word)).collect()))
            .collect();
        frames.iter().rev().fold(NIL, |outer, (label, values)| {
            let call = if *label == EVALUATED { self.list(values) } else { self.cons(values[0], values[1]) };
            let frame = self.cons(*label == EVALUATED, call);
            self.cons(frame, outer)
        })
    }
}
