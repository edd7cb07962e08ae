//! The state of one Lisp machine, and the contexts that give access to it.

use crate::bindings::Bindings;
use crate::bytecode::{self, Saver, Traced};
use crate::coroutines::{self, NativeStack, Portal};
use crate::eval::{Evaluator, SourcePositions};
use crate::prelude::*;
use std::io;
use std::ops::{Deref, DerefMut, Range};
use tracer::Jit;
use tracer::memory::Reservation;
use tracer::stack::Stack;

/// What belongs to a thread of Lisp. Traces hold the addresses of these fields, so it never moves: a switch of
/// threads exchanges its contents.
#[repr(C)]
pub(crate) struct Thread {
    pub stack: Stack,
    pub bindings: Bindings,
    /// The primitive that bytecode is calling directly.
    pub direct_call: Option<&'static Primitive>,
    /// Whether that has asked to run Lisp. Its result is then discarded.
    pub attempt_is_void: bool,
    /// The part of the native stack that Rust code may recurse in.
    pub native_stack: Range<usize>,
    pub evaluator: Evaluator,
    pub shared_frames: bytecode::shared_frames::SharedFrames,
    pub single_runs: Rooted<bytecode::untranslated::SingleRun>,
    /// No deeper frame is to enter the debugger when it returns.
    pub flagged_depth: i64,
    /// Set once the thread has begun to run.
    pub portal: Option<Portal>,
}

impl Thread {
    pub fn new(stack: Stack, bindings: Bindings, native_stack: Range<usize>) -> Thread {
        Thread {
            stack,
            bindings,
            direct_call: None,
            attempt_is_void: false,
            native_stack,
            evaluator: Evaluator::default(),
            shared_frames: Default::default(),
            single_runs: Rooted::default(),
            flagged_depth: 0,
            portal: None,
        }
    }
}

/// A machine, as far as it can be used without running Lisp. It cannot collect either.
#[repr(C)]
pub struct Leaf {
    pub(crate) thread: Thread,
    pub(crate) attention: Attention,
    pub(crate) heap: Heap,
    pub(crate) collector: crate::collect::Collector,
    pub(crate) observers: Vec<crate::observer::Observer>,
    pub(crate) signals: Option<crate::interrupts::Watching>,
    pub(crate) coverage: Option<Box<crate::coverage::Coverage>>,
    pub(crate) jit: Jit<Vm>,
    pub(crate) traced: Traced,
    /// By `bytecode::lap::Saved`. Whoever provides buffers fills these in.
    pub savers: [Option<Saver>; 3],
    pub(crate) compiler: crate::compiler::Compiler,
    pub(crate) source_positions: SourcePositions,
    pub(crate) extensions: crate::extensions::Extensions,
    pub(crate) threads: crate::threads::Threads,
}

/// The context of a primitive that traces call directly, but that must run Lisp now and then.
#[repr(transparent)]
pub struct Attempt(Leaf);

/// A machine that may run Lisp.
#[repr(transparent)]
pub struct Vm(Attempt);

macro_rules! narrowings {
    ($($context:ident . $field:tt => $narrower:ident),*) => {$(
        impl Deref for $context {
            type Target = $narrower;

            #[inline(always)]
            fn deref(&self) -> &$narrower {
                &self.$field
            }
        }

        impl DerefMut for $context {
            #[inline(always)]
            fn deref_mut(&mut self) -> &mut $narrower {
                &mut self.$field
            }
        }

        impl AsMut<Leaf> for $context {
            #[inline(always)]
            fn as_mut(&mut self) -> &mut Leaf {
                self
            }
        }

        impl AsMut<Heap> for $context {
            #[inline(always)]
            fn as_mut(&mut self) -> &mut Heap {
                self
            }
        }
    )*};
}

narrowings!(Vm.0 => Attempt, Attempt.0 => Leaf, Leaf.heap => Heap);

impl Attempt {
    /// The whole machine, in a general call. A direct call is void from here on, whatever it returns, and is made
    /// again the general way. So ask before changing anything.
    #[inline]
    pub fn lisp(&mut self) -> Result<&mut Vm> {
        if self.thread.direct_call.is_some() {
            self.thread.attempt_is_void = true;
            return Err(self.pending_signal());
        }
        Ok(self.0.host())
    }
}

impl Leaf {
    /// The machine as the tracer knows it. Outside `Attempt::lisp`, it goes only to the tracer's bookkeeping.
    #[inline(always)]
    pub(crate) fn host(&mut self) -> &mut Vm {
        // SAFETY: the wrappers are transparent.
        unsafe { &mut *std::ptr::from_mut(self).cast() }
    }

    /// Throws away the traces that assumed `key`. Says whether there were any.
    #[inline]
    pub(crate) fn invalidate(&mut self, key: u64, cause: impl FnOnce(&Leaf) -> String) -> bool {
        Jit::invalidate(self.host(), key, |vm| cause(vm))
    }

    /// Whether Rust code that recurses must stop.
    #[inline(always)]
    pub fn native_stack_is_full(&self) -> bool {
        let local = 0u8;
        (&raw const local as usize) < self.thread.native_stack.start
    }
}

impl Vm {
    /// Runs `body` with a new machine, on a stack of its own that is large enough for deep recursion.
    ///
    /// The machine has no functions until it is given the primitives, or an image.
    pub fn run<R>(body: impl FnOnce(&mut Vm) -> R) -> io::Result<R> {
        let stack = NativeStack::new(Reservation::within_limit(1 << 30, 6)?)?;
        // The lower half is left to compiled code, which counts calls and not bytes.
        let usable = stack.upper_part(stack.size() / 2);
        coroutines::run(stack, |portal| {
            let mut thread = Thread::new(Stack::new()?, Bindings::new()?, usable);
            thread.portal = Some(portal);
            Vm::new(thread).map(|mut vm| body(&mut vm))
        })
    }

    fn new(thread: Thread) -> io::Result<Box<Vm>> {
        let stress = std::env::var("SPOOR_GC_STRESS").ok().and_then(|text| text.parse().ok());
        let attention = Attention::default();
        let mut vm = Box::new(Vm(Attempt(Leaf {
            thread,
            heap: Heap::with_builtins(stress.filter(|&allocations| allocations > 0), attention.clone())?,
            attention,
            collector: Default::default(),
            observers: Vec::new(),
            signals: None,
            coverage: None,
            jit: bytecode::new_jit(),
            traced: Traced::new(bytecode::is_reference_mode()),
            savers: [None; 3],
            compiler: Default::default(),
            source_positions: SourcePositions::default(),
            extensions: Default::default(),
            threads: Default::default(),
        })));
        vm.define_machine_variables();
        vm.define_collector_variables();
        vm.define_evaluator_variables();
        vm.define_standard_errors();

        Ok(vm)
    }

    /// Writes an image that only `load_image` with the same key accepts. No Lisp may be running.
    pub fn save_image(&mut self, out: impl io::Write, key: u64) -> io::Result<()> {
        self.collect_now(true);
        self.prepare_image();
        if !self.traced.is_reference {
            self.prepare_translations();
        }
        self.write_image(out, key)
    }

    /// Replaces the heap of a machine that has run no Lisp. `Ok(false)` means that the file is no whole image
    /// of this key, and nothing has changed. After an error the machine must not be used.
    pub fn load_image(&mut self, file: &std::fs::File, key: u64) -> io::Result<bool> {
        let is_mapped = self.map_image(file, key)?;
        let depth = sym::MAX_LISP_EVAL_DEPTH.value_or_nil(self).as_fixnum().unwrap_or(0);
        self.thread.stack.set_depth_limit(depth);
        Ok(is_mapped)
    }
}
