//! What the decoder and the verifier know of a byte-code function, for the tools that show it.

use super::decode::{Malformed, decode_with_offsets};
use super::lap::Function;
use super::verify::verify;
use crate::{Closure, Vm};

/// Its values are not roots: the closure must stay alive.
pub struct Listing {
    pub function: Function,
    /// The byte offset of each operation. Those that bind dynamic parameters come first, and have none.
    pub offsets: Vec<Option<u32>>,
    /// The stack depth before each operation that can be reached, or why the code fails to verify.
    pub depths: Result<Vec<Option<u32>>, Malformed>,
}

impl Listing {
    /// The first `captured` constants are those that `make-closure` fills in.
    pub fn new(vm: &mut Vm, closure: Closure, captured: usize) -> Result<Listing, Malformed> {
        let (function, op_at_offset) = decode_with_offsets(vm, closure, captured)?;
        let mut offsets = vec![None; function.ops.len()];
        for (offset, op) in (0..).zip(op_at_offset) {
            if let Some(op) = op {
                offsets[op as usize] = Some(offset);
            }
        }
        let depths = verify(&function)
            .map(|verified| verified.states.iter().map(|state| state.map(|state| state.depth)).collect());
        Ok(Listing { function, offsets, depths })
    }
}
