//! The frames that Rust code pushes: for a call that it makes, and for a form that it evaluates.
//!
//! The label of each is the top of the binding stack as it began, with its kind in the low bits.

use crate::prelude::*;

/// The words are the function and its arguments.
const CALL: usize = 0;
/// The words are a form whose arguments are not evaluated, or not yet, and its environment.
const FORM: usize = 1;
/// The words are a form, its environment, and the arguments that its function is called with.
const APPLICATION: usize = 2;
const KINDS: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct HostFrame<'a> {
    label: usize,
    words: &'a [Value],
}

impl<'a> HostFrame<'a> {
    pub fn new(label: usize, words: &'a [u64]) -> HostFrame<'a> {
        HostFrame { label, words: Value::slice_of_words(words) }
    }

    pub fn bindings_top(self) -> usize {
        self.label & !KINDS
    }

    /// The function and its arguments, if they are evaluated.
    pub fn call(self) -> Option<(Value, &'a [Value])> {
        match self.label & KINDS {
            CALL => Some((self.words[0], &self.words[1..])),
            APPLICATION => Some((self.words[0].car_safe(), &self.words[2..])),
            _ => None,
        }
    }

    pub fn form(self) -> Option<Value> {
        (self.label & KINDS != CALL).then(|| self.words[0])
    }

    pub fn environment(self) -> Option<Value> {
        self.form().map(|_| self.words[1])
    }
}

impl Leaf {
    /// What counts towards `max-lisp-eval-depth`.
    pub fn eval_depth(&self) -> usize {
        self.thread.stack.depth() as usize
    }

    #[cold]
    pub(crate) fn too_deep(&self) -> crate::Signal {
        self.signal_named("excessive-lisp-nesting", &[Value::fixnum(self.thread.stack.depth() + 1)])
    }
}

impl Vm {
    #[inline(always)]
    fn in_frame<const N: usize>(
        &mut self,
        kind: usize,
        first: [Value; N],
        args: &[Value],
        body: impl FnOnce(&mut Vm) -> Result<Value>,
    ) -> Result<Value> {
        let label = self.thread.bindings.top as usize | kind;
        if self.native_stack_is_full()
            || !self.thread.stack.push_host(
                label,
                std::array::from_fn::<_, N, _>(|index| first[index].bits()),
                args.iter().map(|arg| arg.bits()),
            )
        {
            return Err(self.too_deep());
        }
        let mut result = body(self);
        if self.has_flagged_frames() {
            result = self.leave_flagged_frames(result);
        }
        if result.is_err() {
            self.find_target();
        }
        self.thread.stack.pop_host();
        result
    }

    /// Runs `body` in a frame for a call. The frame counts towards `max-lisp-eval-depth`.
    #[inline(always)]
    pub fn in_call_frame(
        &mut self,
        function: Value,
        args: &[Value],
        body: impl FnOnce(&mut Vm) -> Result<Value>,
    ) -> Result<Value> {
        self.in_frame(CALL, [function], args, body)
    }

    /// Runs `body` in a frame for a form whose arguments are not evaluated, or not yet.
    #[inline(always)]
    pub(crate) fn in_form_frame(
        &mut self,
        form: Cons,
        body: impl FnOnce(&mut Vm) -> Result<Value>,
    ) -> Result<Value> {
        self.in_frame(FORM, [form.into(), self.thread.evaluator.environment], &[], body)
    }

    /// Turns the top frame, which is a form's, into that of its call.
    #[inline(always)]
    pub(crate) fn begin_application(&mut self, args: &[Value]) -> Result<()> {
        let label = self.thread.bindings.top as usize | APPLICATION;
        let fits = self.thread.stack.extend_host(label, args.iter().map(|arg| arg.bits()));
        if fits { Ok(()) } else { Err(self.too_deep()) }
    }
}
