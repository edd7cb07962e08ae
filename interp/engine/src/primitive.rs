//! The table of primitives. `#[primitive]` adds to it.

use crate::prelude::*;
use std::sync::LazyLock;
use tracer::{Args, FAILED, Helper};

/// A type of argument whose conversion may run Lisp. Only a primitive that declares no effects can take one.
pub trait FromArgument: Sized {
    fn from_argument(vm: &mut Vm, value: Value) -> Result<Self>;
}

impl<T: FromValue> FromArgument for T {
    #[inline(always)]
    fn from_argument(vm: &mut Vm, value: Value) -> Result<T> {
        T::from_value(vm, value)
    }
}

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
    pub(crate) entry: extern "C" fn(&mut Vm, Args) -> u64,
    /// The `regions` that it writes.
    pub(crate) writes: u32,
}

impl Direct {
    pub const fn new(name: &'static str, entry: extern "C" fn(&mut Vm, Args) -> u64, writes: u32) -> Direct {
        Direct { helper: Helper::new(name, entry), entry, writes }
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

#[easy_ext::ext(PrimitiveTable)]
pub impl Subr {
    /// The primitive of this name, whatever the function cell holds now.
    fn named(name: &str) -> Option<Subr> {
        static INDICES: LazyLock<hashbrown::HashMap<&str, usize>> =
            LazyLock::new(|| PRIMITIVES.iter().map(|primitive| primitive.name).zip(0..).collect());
        INDICES.get(name).copied().map(Subr::at)
    }

    #[inline(always)]
    fn primitive(self) -> &'static Primitive {
        // Each look at the distributed slice works out its length anew.
        static TABLE: LazyLock<&[Primitive]> = LazyLock::new(|| &PRIMITIVES);
        &TABLE[self.index()]
    }
}

impl Vm {
    /// Converts `value`, as a primitive's signature would.
    #[inline(always)]
    pub fn argument<T: FromArgument>(&mut self, value: Value) -> Result<T> {
        T::from_argument(self, value)
    }

    /// Calls a primitive for bytecode or a trace. `MAY_WRITE` says whether its context lets it write at all.
    #[doc(hidden)]
    #[inline(always)]
    pub fn call_directly<const IS_ATTEMPT: bool, const MAY_WRITE: bool>(
        &mut self,
        primitive: &'static Primitive,
        function: impl FnOnce(&mut Attempt, &[Value]) -> Result<Value>,
        args: Args,
    ) -> u64 {
        // As a last call, the rare work costs a small primitive no saving of registers.
        if self.attention.load(std::sync::atomic::Ordering::Relaxed) || MAY_WRITE && self.checks_effects() {
            return self.call_directly_with_care(args, primitive);
        }
        self.in_direct_call::<IS_ATTEMPT>(primitive, |vm| function(vm, Value::slice_of_words(&args)))
    }

    #[inline(always)]
    fn checks_effects(&mut self) -> bool {
        cfg!(debug_assertions) || self.space().is_stressed()
    }

    /// The same after a safepoint, and with a check of what it writes.
    #[cold]
    #[inline(never)]
    extern "C" fn call_directly_with_care(&mut self, args: Args, primitive: &'static Primitive) -> u64 {
        self.direct_safepoint();
        self.take_written();
        let result = self
            .in_direct_call::<true>(primitive, |vm| (primitive.function)(vm, Value::slice_of_words(&args)));
        if let Some(direct) = primitive.direct.as_ref().filter(|_| self.checks_effects()) {
            let undeclared = self.take_written() & !direct.writes;
            assert!(
                undeclared == 0,
                "`{}` wrote to regions that it does not declare: {undeclared:#b}",
                primitive.name
            );
        }
        result
    }

    #[inline(always)]
    fn in_direct_call<const IS_ATTEMPT: bool>(
        &mut self,
        primitive: &'static Primitive,
        body: impl FnOnce(&mut Vm) -> Result<Value>,
    ) -> u64 {
        self.thread.direct_call = Some(primitive);
        let result = body(self);
        self.thread.direct_call = None;
        if IS_ATTEMPT && std::mem::take(&mut self.thread.attempt_is_void) {
            return FAILED;
        }
        result.map_or(FAILED, Value::bits)
    }

    /// Runs `body` as a direct call would. `None` if it fails, or asks to run Lisp.
    pub(crate) fn without_lisp<R>(&mut self, body: impl FnOnce(&mut Attempt) -> Result<R>) -> Option<R> {
        let (pending, outer) = (self.pending(), self.thread.direct_call.replace(&PRIMITIVES[0]));
        let result = body(self).ok().filter(|_| !self.thread.attempt_is_void);
        (self.thread.direct_call, self.thread.attempt_is_void, _) = (outer, false, self.set_pending(pending));
        result
    }

    #[inline(always)]
    pub(crate) fn direct_safepoint(&mut self) {
        if self.attention.load(std::sync::atomic::Ordering::Relaxed) && !self.jit.is_recording() {
            self.safepoint();
        }
    }

    /// Defines every primitive that is linked in.
    pub fn define_primitives(&mut self) {
        for (index, primitive) in PRIMITIVES.iter().enumerate() {
            let symbol = self.intern(primitive.name);
            debug_assert!(symbol.function(self).is_nil(), "`{}` is declared twice", primitive.name);
            symbol.write(self, SymbolSlot::Function, Subr::at(index).into());
        }
    }
}
