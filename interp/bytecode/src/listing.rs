//! What the decoder and the verifier know of a byte-code function, for the tools that show it.

use crate::decode::{Malformed, OpcodePrimitives, decode};
use crate::lap::Function;
use crate::verify::verify;
use lisp_heap::{Closure, Heap};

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
    pub fn new(
        heap: &Heap,
        primitives: &OpcodePrimitives,
        closure: Closure,
        captured: usize,
    ) -> Result<Listing, Malformed> {
        let function = decode(heap, primitives, closure, captured)?;
        let first = function.origins.iter().rposition(|&offset| offset == 0).unwrap_or(0);
        let offsets = function.origins.iter().enumerate();
        let offsets = offsets.map(|(index, &offset)| (index >= first).then_some(offset)).collect();
        let depths = verify(&function)
            .map(|verified| verified.states.iter().map(|state| state.map(|state| state.depth)).collect());
        Ok(Listing { function, offsets, depths })
    }
}
