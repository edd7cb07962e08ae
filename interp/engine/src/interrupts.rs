//! Signals to the process.
//!
//! A handler only notes its signal, and gets the machine to its next `poll`: the interpreters by the flag that
//! their safepoints test anyway, and machine code by the `Interrupter`. A timer repeats that until it has worked.
//! If it does not, the machine is stuck in a primitive, and the response must make do without Lisp.

use crate::prelude::*;
use libc::{c_int, ucontext_t};
use lisp_os::signals::is_ignored;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};
use tracer::Interrupter;
use tracer::sampling::Interruption;

const TICK_MICROSECONDS: libc::suseconds_t = 10_000;
const TICKS_UNTIL_STUCK: u32 = 50;
/// How long `abandon` may take.
const LAST_SECONDS: u32 = 10;
/// No signal has the number zero. Its bit asks only that the machine be put back in order.
const TIDY_UP: u64 = 1;

static WATCH: OnceLock<Watch> = OnceLock::new();
/// Only for a machine that is stuck, or that the process will not return to.
static MACHINE: AtomicPtr<Vm> = AtomicPtr::new(null_mut());
/// A bit for each signal.
static PENDING: AtomicU64 = AtomicU64::new(0);
static TICKS: AtomicU32 = AtomicU32::new(0);

/// What to do about a signal.
#[derive(Clone, Copy)]
pub struct Responses {
    /// Called where Lisp may run.
    pub usual: fn(&mut Vm, c_int) -> Result<()>,
    /// Called from a signal handler, in the middle of a primitive. It may look only at what is `Inside`.
    pub when_stuck: fn(&Leaf, c_int, Interruption) -> Verdict,
    /// Called before `Verdict::Abandon` ends the process.
    pub last_rites: fn(&mut Leaf),
}

/// What becomes of a signal that found the machine stuck.
pub enum Verdict {
    Served,
    StaysPending,
    /// The process ends, with the signal's number as its status.
    Abandon,
}

/// All that a handler has of the machine, unless that is stuck.
struct Watch {
    thread: libc::pthread_t,
    attention: Attention,
    is_collecting: Arc<AtomicBool>,
    interrupter: Interrupter,
    responses: Responses,
}

/// The one machine that gets the signals has this.
pub(crate) struct Watching(&'static Watch);

impl Drop for Watching {
    fn drop(&mut self) {
        MACHINE.store(null_mut(), SeqCst);
    }
}

type SignalHandler = extern "C" fn(c_int, *mut libc::siginfo_t, &mut ucontext_t);

fn handle(signal: c_int, handler: SignalHandler) {
    // SAFETY: the structure is valid when zeroed, and the handler has the signature of `SA_SIGINFO`.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler as usize, libc::SA_SIGINFO | libc::SA_RESTART);
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(signal, &action, null_mut());
    }
}

fn set_timer(microseconds: libc::suseconds_t) {
    let interval = libc::timeval { tv_sec: 0, tv_usec: microseconds };
    let timer = libc::itimerval { it_interval: interval, it_value: interval };
    // SAFETY: the structure is valid, and the old one is not asked for.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, null_mut()) };
}

fn start_ticking(signals: u64) {
    PENDING.fetch_or(signals | TIDY_UP, SeqCst);
    TICKS.store(0, SeqCst);
    handle(libc::SIGILL, on_illegal_instruction);
    handle(libc::SIGALRM, on_signal);
    set_timer(TICK_MICROSECONDS);
}

fn signals_in(bits: u64) -> impl Iterator<Item = c_int> {
    (1..64).filter(move |signal| bits >> signal & 1 != 0)
}

/// The registers that hold the address of the next instruction, and the stack pointer.
fn registers(context: &mut ucontext_t) -> (&mut u64, usize) {
    #[cfg(target_arch = "x86_64")]
    {
        let registers = &mut context.uc_mcontext.gregs;
        let stack = registers[libc::REG_RSP as usize] as usize;
        // SAFETY: the two types of integer have the same size and alignment.
        (unsafe { &mut *(&raw mut registers[libc::REG_RIP as usize]).cast() }, stack)
    }
    #[cfg(target_arch = "aarch64")]
    (&mut context.uc_mcontext.pc, context.uc_mcontext.sp as usize)
}

/// Handles a watched signal, or a tick of the timer.
extern "C" fn on_signal(signal: c_int, _: *mut libc::siginfo_t, context: &mut ucontext_t) {
    let Some(watch) = WATCH.get().filter(|_| !MACHINE.load(SeqCst).is_null()) else { return };
    // SAFETY: the thread outlives its machine. These calls may be made here, and `errno` is put back.
    unsafe {
        let errno = *libc::__errno_location();
        if libc::pthread_self() != watch.thread {
            libc::pthread_kill(watch.thread, signal);
        } else if watch.note_signal(signal) {
            watch.respond_while_stuck(context);
        }
        *libc::__errno_location() = errno;
    }
}

impl Watch {
    /// Says whether the machine has just turned out to be stuck.
    fn note_signal(&self, signal: c_int) -> bool {
        if signal != libc::SIGALRM {
            start_ticking(1 << signal);
        }
        if PENDING.load(SeqCst) == 0 {
            return false;
        }
        self.attention.store(true, SeqCst);
        self.interrupter.interrupt();
        !self.is_collecting.load(SeqCst) && TICKS.fetch_add(1, SeqCst) == TICKS_UNTIL_STUCK
    }

    /// # Safety
    /// A handler on the machine's thread was given `context`, and there is a machine.
    unsafe fn respond_while_stuck(&self, context: &mut ucontext_t) {
        for signal in signals_in(PENDING.load(SeqCst)) {
            // SAFETY: the machine waits for this handler, which only reads it.
            let verdict = unsafe {
                let vm = &*MACHINE.load(SeqCst);
                (self.responses.when_stuck)(vm, signal, vm.interruption(context))
            };
            match verdict {
                Verdict::Served => _ = PENDING.fetch_and(!(1 << signal), SeqCst),
                Verdict::StaysPending => {}
                Verdict::Abandon => {
                    // SAFETY: the interrupted code never runs again, so its borrow of the machine is over.
                    unsafe { &mut *MACHINE.load(SeqCst) }.abandon(signal, self.responses.last_rites)
                }
            }
        }
        if PENDING.load(SeqCst) == TIDY_UP {
            set_timer(0);
        }
    }
}

extern "C" fn on_illegal_instruction(signal: c_int, _: *mut libc::siginfo_t, context: &mut ucontext_t) {
    let (instruction, _) = registers(context);
    match WATCH.get().and_then(|watch| watch.interrupter.exit_of_trap(*instruction as usize)) {
        Some(exit) => *instruction = exit as u64,
        // SAFETY: this may be called here. The instruction then faults again, and ends the process.
        None => _ = unsafe { libc::signal(signal, libc::SIG_DFL) },
    }
}

/// For the ways out that run no hooks, such as a closed pipe.
extern "C" fn on_exit() {
    // SAFETY: while there is a machine only its own thread exits, and never returns to it.
    if let Some(vm) = unsafe { MACHINE.load(SeqCst).as_mut() } {
        vm.dismiss_observers();
    }
}

impl Leaf {
    /// Gets the machine to its next `poll` without a signal. Only one that watches signals can stop a compiled loop.
    pub(crate) fn interrupt(&mut self) {
        self.attention.store(true, SeqCst);
        if self.signals.is_some() {
            start_ticking(0);
            // The interpreter polls before it enters machine code, so only a unit that runs now can reach a loop.
            if self.jit.is_in_machine_code(&self.thread.stack) {
                self.jit.interrupter().interrupt();
            } else {
                self.jit.interrupter().interrupt_after_calls();
            }
        }
    }
}

impl Vm {
    /// Makes this machine respond to these signals, but for those that the process was told to ignore. Only the
    /// first machine to ask gets them.
    pub fn watch_signals(&mut self, signals: &[c_int], responses: Responses) {
        let watch = Watch {
            // SAFETY: this has no preconditions.
            thread: unsafe { libc::pthread_self() },
            attention: self.attention.clone(),
            is_collecting: self.collector.is_collecting.clone(),
            interrupter: self.jit.interrupter().clone(),
            responses,
        };
        if WATCH.set(watch).is_ok() {
            self.signals = WATCH.get().map(Watching);
            MACHINE.store(self, SeqCst);
            // SAFETY: this has no preconditions.
            unsafe { libc::atexit(on_exit) };
            signals
                .iter()
                .filter(|&&signal| !is_ignored(signal))
                .for_each(|&signal| handle(signal, on_signal));
        }
    }

    /// Where a signal found the machine.
    ///
    /// # Safety
    /// A handler on the machine's thread was given `context`, and the result does not outlive that handler.
    pub unsafe fn interruption<'a>(&self, context: &mut ucontext_t) -> Interruption<'a> {
        let (&mut instruction, stack) = registers(context);
        let words = self.thread.native_stack.end.saturating_sub(stack) / 8;
        // SAFETY: the words between the stack pointer and the end of the stack are mapped.
        let cpu_stack = unsafe { std::slice::from_raw_parts(stack as _, words) };
        Interruption { instruction: instruction as usize, cpu_stack }
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.signals.is_some() && PENDING.load(SeqCst) != 0
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn serve_interrupts(&mut self) -> Result<()> {
        self.serve_signals()?;
        self.check_quit()?;
        if std::mem::take(&mut self.space().is_exhausted) {
            Err(self.memory_exhausted())
        } else {
            self.follow_collection()
        }
    }

    fn serve_signals(&mut self) -> Result<()> {
        let watching = self.signals.as_ref().filter(|_| self.is_interrupted());
        let Some(&Watching(Watch { responses, .. })) = watching else { return Ok(()) };
        set_timer(0);
        let signals = signals_in(PENDING.swap(0, SeqCst));
        self.jit.interrupter().resume();
        // One that ends in a non-local exit must not hide another that ends the process.
        let mut exit = None;
        for signal in signals {
            exit = (responses.usual)(self, signal).err().map(|signal| (signal, self.pending())).or(exit);
        }
        exit.map_or(Ok(()), |(signal, pending)| {
            _ = self.set_pending(pending);
            Err(signal)
        })
    }

    /// Ends the process from a signal handler, after `last_rites` and the observers. They may block on a
    /// lock that the interrupted code holds, so a timer ends the process in any case.
    fn abandon(&mut self, status: c_int, last_rites: fn(&mut Leaf)) -> ! {
        set_timer(0);
        // SAFETY: these only change how the process is treated. The set is valid when zeroed, and then empty.
        unsafe {
            let mut alarm: libc::sigset_t = std::mem::zeroed();
            libc::sigaddset(&mut alarm, libc::SIGALRM);
            // Ignoring it first discards a tick that is still pending.
            libc::signal(libc::SIGALRM, libc::SIG_IGN);
            libc::signal(libc::SIGALRM, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &alarm, null_mut());
            libc::alarm(LAST_SECONDS);
        }
        last_rites(self);
        self.dismiss_observers();
        // SAFETY: this may be called anywhere.
        unsafe { libc::_exit(status) }
    }
}
