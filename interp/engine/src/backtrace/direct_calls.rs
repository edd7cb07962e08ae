//! The calls of primitives for which Emacs has no frame: those of an opcode, and those that native code makes by name.

use super::{NAMED_OPCODES, closure_with_code};
use crate::bytecode::Instruction;
use crate::prelude::*;
use tracer::CodeRef;

/// A call that byte-code itself makes of a primitive.
#[derive(Clone, Copy)]
pub(super) struct PrimitiveCall {
    code: CodeRef<Vm>,
    is_opcode: bool,
    /// The primitive, or a name of it.
    function: Value,
    primitive: Subr,
}

impl PrimitiveCall {
    #[inline]
    pub fn of(
        vm: &Leaf,
        code: CodeRef<Vm>,
        instruction: &Instruction,
        function: Value,
    ) -> Option<PrimitiveCall> {
        let primitive = vm.indirect_function(function).as_subr()?;
        Some(PrimitiveCall { code, is_opcode: !instruction.calls_slot(), function, primitive })
    }

    /// `caller` is the definition of the function in the frame around it.
    pub fn is_direct(self, vm: &Leaf, caller: Value) -> bool {
        let native =
            closure_with_code(caller, self.code).and_then(|closure| NativeFunction::of(closure.into()));
        let name = self.primitive.primitive().name;
        if self.function.is_subr() {
            return self.is_opcode && (native.is_some() || !NAMED_OPCODES.contains(&name));
        }
        // Emacs's compiler follows no constant through a function that has a handler.
        let constants =
            native.and_then(|native| native.closure.slots().get(Closure::ENVIRONMENT).as_vector());
        !self.code.data.has_handler
            && name != "eval"
            && constants.is_some_and(|constants| constants.as_slice(vm).contains(&self.function))
    }
}
