//! What Lisp asks of the machine by setting a variable: to quit, or to enter the debugger at the next call.
//!
//! Setting one interrupts the machine, so nothing tests them until then.

use crate::prelude::*;

impl Leaf {
    pub(crate) fn define_request_variables(&mut self) {
        self.define_variable("inhibit-quit", NIL);
        self.define_variable("quit-flag", NIL).set_flags(self, flag::MIRRORED, true);
        self.define_variable("debug-on-next-call", NIL).set_flags(self, flag::MIRRORED | flag::BOOLEAN, true);
    }

    pub(crate) fn has_request(&self) -> bool {
        var!(self, "quit-flag").is_non_nil() || var!(self, "debug-on-next-call").is_non_nil()
    }
}

impl Vm {
    /// Acts on `quit-flag`, unless `inhibit-quit` holds that back.
    pub fn check_quit(&mut self) -> Result<()> {
        let flag = var!(self, "quit-flag");
        if flag.is_nil() || var!(self, "inhibit-quit").is_non_nil() {
            return Ok(());
        }
        sym!(self, "quit-flag").store(self, NIL);
        Err(if flag == var!(self, "throw-on-input") {
            self.throw(flag, T)
        } else {
            self.signal_named("quit", &[])
        })
    }

    /// Serves an interrupt as a frame begins, and runs the frame's `body`. `kind` is what the debugger is told.
    #[cold]
    #[inline(never)]
    pub(crate) fn begin_frame_interrupted(
        &mut self,
        kind: Value,
        body: &mut dyn FnMut(&mut Vm) -> Result<Value>,
    ) -> Result<Value> {
        self.serve_interrupts()?;
        if var!(self, "debug-on-next-call").is_nil() {
            return body(self);
        }
        crate::Backtrace::of(self).set_flag(self, 0, true);
        self.call_debugger(&[kind])?;
        body(self)
    }
}
