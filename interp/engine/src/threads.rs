//! Switching between threads of Lisp. Which one runs next is not the engine's concern.
//!
//! A switch needs a `Vm`, so it happens only inside a general call, after which machine code assumes nothing of the
//! heap and checks that it is still valid.

use crate::backtrace::FLAGGED;
use crate::bindings::Bindings;
use crate::context::Thread;
use crate::coroutines::{NativeStack, Portal, Start, Transfer};
use crate::prelude::*;
use hashbrown::HashMap;
use lisp_os::signals::Mask;
use std::io;
use tracer::memory::Reservation;
use tracer::stack::Stack;

/// What a trace assumes that takes a field of the thread for a constant. No object has this address.
pub(crate) const NO_THREAD_WAS_MADE: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct ThreadId(usize);

impl ThreadId {
    pub const MAIN: ThreadId = ThreadId(0);
}

impl FieldValue for ThreadId {
    const INITIAL: Value = Value::fixnum(0);

    fn from_slot(slot: Value) -> ThreadId {
        ThreadId(usize::from_slot(slot))
    }

    fn to_slot(self) -> Value {
        self.0.to_slot()
    }
}

pub(crate) struct Parked {
    pub thread: Thread,
    pub buffer: Value,
    /// The lowest address of its native stack that may hold a value.
    stack_pointer: usize,
    start: Option<Start>,
}

impl Parked {
    pub fn native_words(&self) -> impl Iterator<Item = u64> {
        // SAFETY: the stack is mapped for as long as its thread is alive.
        (self.stack_pointer..self.thread.native_stack.end)
            .step_by(8)
            .map(|address| unsafe { (address as *const u64).read_volatile() })
    }
}

#[derive(Default)]
pub(crate) struct Threads {
    running: ThreadId,
    newest: ThreadId,
    parked: HashMap<ThreadId, Parked>,
    /// Signal handlers read the running thread's stacks, so they wait while a switch is under way.
    mask_before_switch: Option<Mask>,
}

impl Threads {
    pub fn were_made(&self) -> bool {
        self.newest != ThreadId::MAIN
    }

    pub fn parked(&self) -> impl Iterator<Item = &Parked> {
        self.parked.values()
    }
}

/// The memory of a thread other than the main one. Under a limit on the address space it is a few megabytes.
fn reserve() -> io::Result<(Thread, NativeStack)> {
    /// For the calls that Rust makes after its last check of the depth, and for handlers of the error.
    const SPARE: usize = 512 << 10;
    let third = Reservation::size_within_limit(64 << 20, 2048);
    let native = NativeStack::new(Reservation::new(3 * third)?)?;
    let (stack, bindings) = (Stack::of_size(third, third - SPARE)?, Reservation::sparse(third / 4)?);
    Ok((Thread::new(stack, Bindings::in_memory(bindings), native.upper_part(2 * third)), native))
}

impl Leaf {
    pub fn running_thread(&self) -> ThreadId {
        self.threads.running
    }

    pub fn has_other_threads(&self) -> bool {
        !self.threads.parked.is_empty()
    }

    pub fn is_current_in_other_thread(&self, buffer: Buffer) -> bool {
        self.threads.parked().any(|parked| parked.buffer == Value::from(buffer))
    }

    /// Makes a thread, in the current buffer, that runs `body` when it is first switched to. That names the next one.
    pub fn add_thread(&mut self, body: fn(&mut Vm) -> ThreadId) -> io::Result<ThreadId> {
        let (thread, stack) = reserve()?;
        let body = Box::new(move |vm: &mut Vm, portal: Portal| {
            vm.thread.portal = Some(portal);
            vm.arrive(UNBOUND);
            FLAGGED.set(vm, NIL);
            let next = body(vm);
            vm.hand_over(next).1
        });
        self.invalidate(NO_THREAD_WAS_MADE, |_| "the first thread was made".to_owned());
        let (buffer, stack_pointer) = (self.current_buffer(), thread.native_stack.end);
        self.threads.newest.0 += 1;
        let parked = Parked { thread, buffer, stack_pointer, start: Some(Start { stack, body }) };
        self.threads.parked.insert(self.threads.newest, parked);
        Ok(self.threads.newest)
    }

    /// Lets `body` look at the frames of any thread that is alive.
    pub fn with_frames_of<R>(&mut self, id: ThreadId, body: impl FnOnce(&mut Leaf) -> R) -> R {
        let exchange = |vm: &mut Leaf| {
            if let Some(parked) = vm.threads.parked.get_mut(&id) {
                std::mem::swap(&mut parked.thread, &mut vm.thread);
            }
        };
        let _mask = Mask::block_all();
        exchange(self);
        let result = body(self);
        exchange(self);
        result
    }
}

impl Vm {
    /// Runs a thread that is alive. This returns when another switches back.
    pub fn switch_to(&mut self, next: ThreadId) {
        if next == self.threads.running {
            return;
        }
        let (pending, flagged, depth) =
            (self.pending(), FLAGGED.get(self), var!(self, "max-lisp-eval-depth"));
        (0..self.thread.bindings.entries().len()).rev().for_each(|index| self.swap_binding(index));
        self.park(next);
        self.arrive(depth);
        FLAGGED.set(self, flagged);
        _ = self.set_pending(pending);
    }

    /// Its frame is the lowest that the collector scans, so it has the callers' registers.
    #[inline(never)]
    fn park(&mut self, next: ThreadId) {
        let registers = callee_saved_registers();
        let stack_pointer = std::hint::black_box(&registers).as_ptr() as usize;
        let (id, buffer) = (self.threads.running, self.current_buffer());
        let (thread, mut transfer) = self.hand_over(next);
        let portal = thread.portal.expect("it was running");
        self.threads.parked.insert(id, Parked { thread, buffer, stack_pointer, start: None });
        transfer.machine = self;
        // SAFETY: the portal is this coroutine's, and the machine is borrowed until it is handed back.
        unsafe { portal.leave(transfer) };
        std::hint::black_box(&registers);
    }

    /// Puts the state of `next` in place, and returns what was there.
    fn hand_over(&mut self, next: ThreadId) -> (Thread, Transfer) {
        let Parked { thread, buffer, start, .. } = self.threads.parked.remove(&next).expect("it is parked");
        if let Some(buffer) = Buffer::of(buffer) {
            self.set_buffer(buffer);
        }
        self.threads.mask_before_switch = Some(Mask::block_all());
        self.threads.running = next;
        (std::mem::replace(&mut self.thread, thread), Transfer { machine: self, to: next, start })
    }

    /// Finishes a switch, on the stack of the thread that now runs. `depth` is the limit that it left with.
    fn arrive(&mut self, depth: Value) {
        self.threads.mask_before_switch = None;
        (0..self.thread.bindings.entries().len()).for_each(|index| self.swap_binding(index));
        // A handler of an error may be running with more room than the variable gives.
        let limit = var!(self, "max-lisp-eval-depth");
        if limit != depth {
            _ = self.mirror(sym::MAX_LISP_EVAL_DEPTH, limit);
        }
        let has_positions = sym::SYMBOLS_WITH_POS_ENABLED.value_or_nil(self).is_non_nil();
        self.set_symbols_with_pos_enabled(has_positions);
        if self.has_request() {
            self.interrupt();
        }
    }
}
