//! The calls of primitives for which Emacs has no frame: those of an opcode, and those that native code makes by name.

use super::{Backtrace, NAMED_OPCODES};
use crate::prelude::*;

impl Backtrace {
    pub(super) fn drop_direct_calls(&mut self, vm: &Leaf) {
        let direct: smallvec::SmallVec<[bool; 32]> =
            (0..self.frames.len()).map(|index| self.is_direct(vm, index) == Some(true)).collect();
        let mut direct = direct.into_iter();
        self.frames.retain(|_| direct.next() == Some(false));
    }

    fn is_direct(&self, vm: &Leaf, index: usize) -> Option<bool> {
        let frame = self.frames[index];
        let (caller, function) = match self.host(frame.view) {
            Some(host) => (frame.view.checked_sub(1)?, host.call()?.0),
            None => (frame.view, frame.call.car_safe()),
        };
        let name = vm.indirect_function(function).as_subr()?.primitive().name;
        let (code, pc, _) = self.code(caller).filter(|(code, ..)| code.data.source.is_none())?;
        // The frames after the first are of what `apply` or `funcall` went on to call.
        self.frames[..index].last().filter(|outer| outer.view < caller)?;
        let native = self.closure_of(vm, caller).and_then(|closure| NativeFunction::of(closure.into()));
        if function.is_subr() {
            let is_opcode = !code.instruction(pc).calls_slot();
            return Some(is_opcode && (native.is_some() || !NAMED_OPCODES.contains(&name)));
        }
        // Emacs's compiler follows no constant through a function that has a handler.
        let has_handler = (0..code.data.origins.len()).any(|pc| code.instruction(pc).pushes_handler());
        let constants = native?.closure.slots().get(Closure::ENVIRONMENT).as_vector()?;
        Some(!has_handler && name != "eval" && constants.as_slice(vm).contains(&function))
    }
}
