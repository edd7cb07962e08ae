//! The native stacks that Lisp runs on. Each is a coroutine of the caller's thread, so the process has no other.
//!
//! One loop on the caller's own stack resumes them all. A coroutine leaves by naming the next.

use crate::{ThreadId, Vm};
use corosensei::stack::{Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use hashbrown::HashMap;
use std::io;
use std::ops::Range;
use tracer::memory::Reservation;

/// No page is larger.
const GUARD_SIZE: usize = 64 << 10;

pub(crate) struct NativeStack(Reservation);

impl NativeStack {
    pub fn new(memory: Reservation) -> io::Result<NativeStack> {
        memory.avoid_huge_pages(0..memory.range().len());
        // SAFETY: the pages are the first of a reservation that nothing uses yet.
        match unsafe { libc::mprotect(memory.range().start as *mut _, GUARD_SIZE, libc::PROT_NONE) } {
            0 => Ok(NativeStack(memory)),
            _ => Err(io::Error::last_os_error()),
        }
    }

    pub fn size(&self) -> usize {
        self.0.range().len()
    }

    pub fn upper_part(&self, size: usize) -> Range<usize> {
        self.0.range().end - size..self.0.range().end
    }
}

// SAFETY: the memory is whole pages, lives as long as this, and ends in a guard.
unsafe impl Stack for NativeStack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.0.range().end).expect("nothing is mapped at zero")
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.0.range().start).expect("nothing is mapped at zero")
    }
}

/// What a thread that has not run yet will do. It ends by handing the machine on.
pub(crate) struct Start {
    pub stack: NativeStack,
    pub body: Box<Body>,
}

type Body = dyn FnOnce(&mut Vm, Portal) -> Transfer;

pub(crate) struct Transfer {
    pub machine: *mut Vm,
    pub to: ThreadId,
    pub start: Option<Start>,
}

/// The way out of a running coroutine.
#[derive(Clone, Copy)]
pub(crate) struct Portal(*const Yielder<(), Transfer>);

impl Portal {
    /// Returns when another coroutine names this one.
    ///
    /// # Safety
    /// This is the portal of the running coroutine, and nothing else uses the machine until this returns.
    #[inline(never)]
    pub unsafe fn leave(self, transfer: Transfer) {
        // SAFETY: a yielder lives as long as its coroutine.
        unsafe { &*self.0 }.suspend(transfer);
    }
}

/// Its result is `None` for the first coroutine, whose end is the end of all.
struct Fiber(Coroutine<(), Transfer, Option<Transfer>, NativeStack>);

impl Drop for Fiber {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the frames, since the machine never runs again. They must not be unwound, as
        // some may be machine code.
        unsafe { self.0.force_reset() }
    }
}

/// Runs `body` as the main thread, and the coroutines that it leads to, until `body` returns.
pub(crate) fn run<R>(stack: NativeStack, body: impl FnOnce(Portal) -> R) -> R {
    let mut result = None;
    let main = |yielder: &Yielder<(), Transfer>, ()| {
        result = Some(body(Portal(yielder)));
        None
    };
    // SAFETY: the coroutine is dropped before what it borrows.
    let main = Fiber(unsafe { Coroutine::with_stack_unchecked(stack, main) });
    let (mut fibers, mut running) = (HashMap::<_, _>::from_iter([(ThreadId::MAIN, main)]), ThreadId::MAIN);
    loop {
        let Transfer { machine, to, start } =
            match fibers.get_mut(&running).expect("it is alive").0.resume(()) {
                CoroutineResult::Yield(transfer) => transfer,
                CoroutineResult::Return(Some(transfer)) => {
                    fibers.remove(&running);
                    transfer
                }
                CoroutineResult::Return(None) => break,
            };
        if let Some(Start { stack, body }) = start {
            // SAFETY: the machine outlives the main thread's frames, and whoever handed it over has stopped using it.
            let body =
                move |yielder: &Yielder<_, _>, ()| Some(body(unsafe { &mut *machine }, Portal(yielder)));
            fibers.insert(to, Fiber(Coroutine::with_stack(stack, body)));
        }
        running = to;
    }
    drop(fibers);
    result.expect("the main thread has returned")
}
