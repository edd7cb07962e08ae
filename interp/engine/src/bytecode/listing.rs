//! What the decoder and the verifier know of a byte-code function, for the tools that show it.

use super::decode::{Malformed, decode};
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
        let function = decode(vm, closure, captured)?;
        let first = function.origins.iter().rposition(|&offset| offset == 0).unwrap_or(0);
        let offsets = function.origins.iter().enumerate();
        let offsets = offsets.map(|(index, &offset)| (index >= first).then_some(offset)).collect();
        let depths = verify(&function)
            .map(|verified| verified.states.iter().map(|state| state.map(|state| state.depth)).collect());
        Ok(Listing { function, offsets, depths })
    }
}
