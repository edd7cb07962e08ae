//! The calls of primitives for which Emacs has no frame: those of an opcode, and those that native code makes by name.

use super::{Backtrace, NAMED_OPCODES};
use crate::prelude::*;

impl Backtrace {
    pub(super) fn drop_direct_calls(&mut self, vm: &Leaf) {
        let mut direct = smallvec::SmallVec::<[usize; 32]>::new();
        for (index, frame) in self.frames.iter().enumerate() {
            if frame.is_primitive && self.is_direct(vm, index) == Some(true) {
                direct.push(index);
            }
        }
        for (dropped, &index) in direct.iter().enumerate() {
            let end = direct.get(dropped + 1).copied().unwrap_or(self.frames.len());
            self.frames.copy_within(index + 1..end, index - dropped);
        }
        self.frames.truncate(self.frames.len() - direct.len());
    }

    /// For the frame of a primitive.
    fn is_direct(&self, vm: &Leaf, index: usize) -> Option<bool> {
        let frame = self.frames[index];
        let (caller, function) = match self.host(frame.view) {
            Some(host) => (frame.view.checked_sub(1)?, host.call()?.0),
            None => (frame.view, frame.function),
        };
        let (code, pc, _) = self.code(caller).filter(|(code, ..)| code.data.source.is_none())?;
        // The frames after the first are of what `apply` or `funcall` went on to call.
        let around = self.frames[..index].last().filter(|outer| outer.view < caller)?;
        let native = around.closure_running(vm, code).and_then(|closure| NativeFunction::of(closure.into()));
        let name = vm.indirect_function(frame.function).as_subr()?.primitive().name;
        if function.is_subr() {
            let is_opcode = !code.instruction(pc).calls_slot();
            return Some(is_opcode && (native.is_some() || !NAMED_OPCODES.contains(&name)));
        }
        // Emacs's compiler follows no constant through a function that has a handler.
        let constants = native?.closure.slots().get(Closure::ENVIRONMENT).as_vector()?;
        Some(!code.data.has_handler && name != "eval" && constants.as_slice(vm).contains(&function))
    }
}
