//! The frames that are flagged to enter the debugger when they return.

use super::Backtrace;
use crate::bytecode::watched_returns;
use crate::prelude::*;

crate::state! {
    /// A (HEIGHT . FUNCTION) for each. Its height is how many frames lie outside it.
    pub(crate) FLAGGED: Value;
}

impl Leaf {
    #[inline(always)]
    pub fn has_flagged_frames(&self) -> bool {
        self.thread.flagged_depth != 0
    }

    fn keep_flags(&mut self, is_kept: impl Fn(usize) -> bool) {
        let kept =
            FLAGGED.get(self).items().filter(|flag| flag.car_safe().as_natural().is_some_and(&is_kept));
        let kept = self.list_of(kept);
        FLAGGED.set(self, kept);
        if kept.is_nil() {
            self.thread.flagged_depth = 0;
        }
    }
}

impl Backtrace {
    #[inline]
    pub fn is_flagged(&self, vm: &Leaf, index: usize) -> bool {
        if !vm.has_flagged_frames() {
            return false;
        }
        let height = self.frames.len() - 1 - index;
        let flag = FLAGGED.get(vm).assq(Value::natural(height));
        flag.is_some_and(|flag| flag.cdr() == self.frames[height].function)
    }

    pub fn set_flag(&self, vm: &mut Leaf, index: usize, is_on: bool) {
        let Some(frame) = self.frame(index) else { return };
        let height = self.frames.len() - 1 - index;
        vm.keep_flags(|other| other != height);
        if is_on {
            FLAGGED.set(vm, cons!(vm, cons!(vm, height, frame.function), FLAGGED.get(vm)));
            vm.thread.flagged_depth = vm.thread.flagged_depth.max(vm.thread.stack.depth());
            // A call from code to code has no host frame, whose end would be noticed.
            if self.code(frame.view).is_some()
                && let Some((code, ..)) = self.code(frame.view + usize::from(frame.is_evaluated))
            {
                watched_returns::watch(vm, code);
            }
        }
    }

    /// How many frames outlast the innermost view. A call of `apply` from code ends with the call that it makes.
    fn height_outside(&self) -> usize {
        let last = self.stack.views.len() - 1;
        let is_from_code = |frame: &super::Frame| {
            frame.view + 1 == last && frame.is_evaluated && self.code(frame.view).is_some()
        };
        self.frames
            .iter()
            .rposition(|frame| frame.view != last && !is_from_code(frame))
            .map_or(0, |outer| outer + 1)
    }
}

impl Vm {
    /// Call this as the innermost host frame or code ends. The debugger may give another value.
    #[cold]
    #[inline(never)]
    pub(crate) fn leave_flagged_frames(&mut self, mut outcome: Result<Value>) -> Result<Value> {
        if self.thread.stack.depth() > self.thread.flagged_depth {
            return outcome;
        } else if outcome.is_err() {
            // Its handlers see the flags.
            self.find_target();
        }
        let backtrace = Backtrace::of(self);
        let outside = backtrace.height_outside();
        let flags =
            (0..backtrace.frames.len() - outside).filter(|&index| backtrace.is_flagged(self, index)).count();
        drop(backtrace);
        self.keep_flags(|height| height < outside);
        for _ in 0..flags {
            outcome = self.call_debugger(&[quote!(self, "exit"), outcome?]);
        }
        outcome
    }
}
