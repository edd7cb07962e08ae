//! The table of primitives. `#[primitive]` adds to it.

use crate::value::{tag, typed_value};
use crate::{Result, SymbolSlot, Value, Vm};
use std::sync::LazyLock;
use tracer::{Args, FAILED, Helper};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum MaxArgs {
    Fixed(usize),
    Many,
    /// A special form. Its function receives one value: the list of argument forms.
    Unevaluated,
}

pub struct Primitive {
    pub name: &'static str,
    pub min_args: usize,
    pub max_args: MaxArgs,
    /// Only if it declares its effects.
    pub direct: Option<Direct>,
    /// Takes a number of arguments that the primitive accepts.
    pub function: fn(&mut Vm, &[Value]) -> Result<Value>,
}

/// How bytecode calls a primitive without a frame. A failure then leaves no trace.
pub struct Direct {
    pub(crate) helper: Helper<Vm>,
    /// The `regions` that it writes.
    pub(crate) writes: u32,
}

impl Direct {
    pub const fn new(name: &'static str, entry: extern "C" fn(&mut Vm, Args) -> u64, writes: u32) -> Direct {
        Direct { helper: Helper::new(name, entry), writes }
    }
}

impl Primitive {
    /// Whether it is a function that takes this many arguments.
    #[inline(always)]
    pub fn accepts(&self, count: usize) -> bool {
        count >= self.min_args
            && match self.max_args {
                MaxArgs::Fixed(max) => count <= max,
                MaxArgs::Many => true,
                MaxArgs::Unevaluated => false,
            }
    }
}

#[linkme::distributed_slice]
pub static PRIMITIVES: [Primitive];

typed_value!(
    /// A primitive as a Lisp value: its index in the table.
    Subr, SUBR, is_subr, as_subr
);

impl Subr {
    fn at(index: usize) -> Subr {
        Subr(Value((index as u64) << 4 | tag::SUBR))
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0.0 as usize >> 4
    }

    /// The primitive of this name, whatever the function cell holds now. This searches the table.
    pub fn named(name: &str) -> Option<Subr> {
        PRIMITIVES.iter().position(|primitive| primitive.name == name).map(Subr::at)
    }

    #[inline(always)]
    pub fn primitive(self) -> &'static Primitive {
        // Each look at the distributed slice works out its length anew.
        static TABLE: LazyLock<&[Primitive]> = LazyLock::new(|| &PRIMITIVES);
        &TABLE[self.index()]
    }
}

impl Vm {
    #[doc(hidden)]
    #[inline(always)]
    pub fn call_directly(
        &mut self,
        primitive: &'static Primitive,
        function: impl FnOnce(&mut Vm, &[Value]) -> Result<Value>,
        args: Args,
    ) -> u64 {
        self.direct_safepoint();
        self.direct_call = Some(primitive);
        let result = function(self, Value::slice_of_words(&args));
        self.direct_call = None;
        result.map_or(FAILED, Value::bits)
    }

    #[inline(always)]
    pub(crate) fn direct_safepoint(&mut self) {
        if self.heap.wants_attention.load(std::sync::atomic::Ordering::Relaxed) && !self.jit.is_recording() {
            self.safepoint();
        }
    }

    /// For a rare path that has more effects than its primitive declares: fails if a trace called it directly.
    #[inline]
    pub fn require_general_call(&self) -> Result<()> {
        if self.direct_call.is_some() { Err(crate::Signal(())) } else { Ok(()) }
    }

    pub(crate) fn define_primitives(&mut self) {
        for (index, primitive) in PRIMITIVES.iter().enumerate() {
            let symbol = self.intern(primitive.name);
            debug_assert!(symbol.function(self).is_nil(), "`{}` is declared twice", primitive.name);
            symbol.write(self, SymbolSlot::Function, Subr::at(index).into());
        }
    }
}
