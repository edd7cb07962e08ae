//! The state of one Lisp machine.

use crate::bindings::Bindings;
use crate::bytecode::{self, Saver, Traced};
use crate::errors::Pending;
use crate::eval::{Evaluator, SourcePositions};
use crate::heap::Heap;
use crate::{NIL, Value};

use std::any::{Any, TypeId};
use std::io;
use std::ops::Range;
use tracer::Jit;
use tracer::stack::Stack;

#[repr(C)]
pub struct Vm {
    pub(crate) stack: Stack,
    pub(crate) bindings: Bindings,
    pub(crate) pending: Pending,
    /// The primitive that bytecode is calling directly, when Lisp must not run.
    pub(crate) direct_call: Option<&'static crate::Primitive>,
    pub(crate) is_collecting: bool,
    pub(crate) observers: Vec<crate::observer::Observer>,
    pub(crate) signals: Option<crate::interrupts::Signals>,
    pub(crate) coverage: Option<Box<crate::coverage::Coverage>>,
    pub(crate) symbols_with_pos_enabled: bool,
    pub(crate) heap: Heap,
    pub(crate) jit: Jit<Vm>,
    pub(crate) traced: Traced,
    /// By `bytecode::lap::Saved`. Whoever provides buffers fills these in.
    pub savers: [Option<Saver>; 3],
    /// The part of the thread's stack that Rust code may recurse in.
    pub(crate) native_stack: Range<usize>,
    pub(crate) initial_obarray: Value,
    pub(crate) current_buffer: Value,
    pub(crate) buffers: Value,
    pub(crate) char_table_changes: u64,
    pub(crate) permanent: Vec<Value>,
    pub(crate) finalizers: crate::finalizers::Finalizers,
    /// The one empty unibyte string, multibyte string and vector.
    pub(crate) empty_strings: [Value; 2],
    pub(crate) empty_vector: Value,
    pub(crate) string_places: crate::StringPlaces,
    pub(crate) evaluator: Evaluator,
    pub(crate) compiler: crate::compiler::Compiler,
    pub(crate) source_positions: SourcePositions,
    /// The ones in use tend to the front.
    extensions: Vec<(TypeId, Box<dyn Any>)>,
    pub(crate) site_symbols: crate::sym::SiteSymbols,
}

impl Vm {
    /// Runs `body` with a new machine, on a thread whose stack is large enough for deep recursion.
    ///
    /// The machine has every primitive that is linked in, and no Lisp definitions.
    pub fn run<R: Send>(body: impl FnOnce(&mut Vm) -> R + Send) -> io::Result<R> {
        // The machine's thread would get an arena of its own, which grows by a system call for each page.
        #[cfg(target_env = "gnu")]
        // SAFETY: these only tune the allocator.
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, 1);
            libc::mallopt(libc::M_TOP_PAD, 2 << 20);
        }
        let size = tracer::memory::Reservation::within_limit(1 << 30, 6)?.range().len();
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(size).spawn_scoped(scope, || {
                let marker = 0u64;
                let end = std::ptr::from_ref(std::hint::black_box(&marker)) as usize;
                // The lower half is left to compiled code, which counts calls and not bytes.
                Vm::new(end - size / 2..end).map(|mut vm| below_marker(&mut vm, body))
            })?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn new(native_stack: Range<usize>) -> io::Result<Box<Vm>> {
        let stress = std::env::var("SPOOR_GC_STRESS").ok().and_then(|text| text.parse().ok());
        let mut vm = Box::new(Vm {
            stack: Stack::new()?,
            bindings: Bindings::new()?,
            pending: Pending::NONE,
            direct_call: None,
            is_collecting: false,
            observers: Vec::new(),
            signals: None,
            coverage: None,
            symbols_with_pos_enabled: false,
            heap: Heap::new(stress.filter(|&allocations| allocations > 0))?,
            jit: bytecode::new_jit(),
            traced: Traced::new(),
            savers: [None; 3],
            native_stack,
            initial_obarray: NIL,
            current_buffer: NIL,
            buffers: NIL,
            char_table_changes: 0,
            permanent: Vec::new(),
            finalizers: Default::default(),
            empty_strings: [NIL; 2],
            empty_vector: NIL,
            string_places: Default::default(),
            evaluator: Evaluator::default(),
            compiler: Default::default(),
            source_positions: SourcePositions::default(),
            extensions: Vec::new(),
            site_symbols: crate::sym::NO_SITE_SYMBOLS,
        });
        vm.make_empty_strings();
        vm.make_empty_vector();
        vm.define_builtin_symbols();
        vm.define_machine_variables();
        vm.define_evaluator_variables();
        vm.define_standard_errors();
        vm.define_primitives();
        Ok(vm)
    }

    /// State that another crate keeps with the machine. The collector does not look into it.
    #[inline(always)]
    pub fn extension<E: Default + 'static>(&mut self) -> &mut E {
        let index = match self.extensions.iter().position(|entry| entry.0 == TypeId::of::<E>()) {
            Some(index @ 0..6) => index,
            found => self.advance_extension(found, TypeId::of::<E>(), || Box::new(E::default())),
        };
        // SAFETY: an extension is stored under the identity of its type.
        unsafe { &mut *std::ptr::from_mut(&mut *self.extensions[index].1).cast() }
    }

    #[cold]
    fn advance_extension(&mut self, found: Option<usize>, key: TypeId, new: fn() -> Box<dyn Any>) -> usize {
        let index = found.unwrap_or_else(|| {
            self.extensions.push((key, new()));
            self.extensions.len() - 1
        });
        self.extensions[..=index].rotate_right(1);
        0
    }

    /// Whether Rust code that recurses must stop.
    #[inline(always)]
    pub fn native_stack_is_full(&self) -> bool {
        let marker = 0u8;
        (&raw const marker as usize) < self.native_stack.start
    }

    /// Lisp's `eq`.
    #[inline(always)]
    pub fn eq(&self, a: Value, b: Value) -> bool {
        a == b || self.symbols_with_pos_enabled && a.without_position() == b.without_position()
    }

    #[inline(always)]
    pub fn symbols_with_pos_enabled(&self) -> bool {
        self.symbols_with_pos_enabled
    }
}

/// Keeps the locals of `body` in a frame of their own, below the end of the scanned stack.
#[inline(never)]
fn below_marker<R>(vm: &mut Vm, body: impl FnOnce(&mut Vm) -> R) -> R {
    body(vm)
}
