//! Samples of what the machine is doing, taken by a signal on its thread's processor-time clock.

use lisp_vm::*;
use std::io;
use std::os::fd::RawFd;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};
use tracer::Language;
use tracer::sampling::Interruption;

static MACHINE: AtomicPtr<Vm> = AtomicPtr::new(null_mut());
static SINK: AtomicPtr<()> = AtomicPtr::new(null_mut());
static LAST_SAMPLE: AtomicU64 = AtomicU64::new(0);

pub(crate) trait Sink {
    const INTERVAL_MILLISECONDS: i64;

    /// Takes a sample that stands for so much time. This runs in a signal handler: it must allocate nothing, take
    /// no lock, and read only what is whole between any two instructions.
    fn take(&mut self, vm: &Leaf, nanoseconds: u64, at: Interruption);
}

pub(crate) struct Sampler<S> {
    timer: Option<libc::timer_t>,
    /// From a box.
    sink: NonNull<S>,
}

impl<S: Sink> Sampler<S> {
    /// The machine must outlive it.
    pub fn new(vm: &mut Vm, sink: S) -> io::Result<Sampler<S>> {
        if MACHINE.compare_exchange(null_mut(), vm, Relaxed, Relaxed).is_err() {
            return Err(io::Error::other("a profile and a trace log cannot be made at once"));
        }
        vm.jit().map_traces();
        let mut sampler = Sampler { timer: None, sink: NonNull::from(Box::leak(Box::new(sink))) };
        SINK.store(sampler.sink.as_ptr().cast(), Relaxed);
        let interval = libc::timespec { tv_sec: 0, tv_nsec: S::INTERVAL_MILLISECONDS * 1_000_000 };
        LAST_SAMPLE.store(processor_time(), Relaxed);
        let check = |status: i32| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
        // SAFETY: these C structures are valid when zeroed, and the handler has the signature of `SA_SIGINFO`.
        unsafe {
            let (mut action, mut event, mut timer): (libc::sigaction, libc::sigevent, libc::timer_t) =
                std::mem::zeroed();
            action.sa_sigaction = take_sample::<S> as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            check(libc::sigaction(libc::SIGPROF, &action, null_mut()))?;
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
            event.sigev_notify_thread_id = libc::gettid();
            check(libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer))?;
            sampler.timer = Some(timer);
            check(libc::timer_settime(
                timer,
                0,
                &libc::itimerspec { it_interval: interval, it_value: interval },
                null_mut(),
            ))?;
            Ok(sampler)
        }
    }
}

impl<S> Sampler<S> {
    pub fn stop(&mut self) -> &mut S {
        if let Some(timer) = self.timer.take() {
            MACHINE.store(null_mut(), Relaxed);
            // SAFETY: this is the timer that `new` made.
            unsafe { libc::timer_delete(timer) };
        }
        // SAFETY: the handler no longer touches it.
        unsafe { self.sink.as_mut() }
    }
}

impl<S> Drop for Sampler<S> {
    fn drop(&mut self) {
        // SAFETY: `new` leaked this box.
        drop(unsafe { Box::from_raw(self.stop()) });
    }
}

fn processor_time() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid place for the answer.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

extern "C" fn take_sample<S: Sink>(_: i32, _: *mut libc::siginfo_t, context: &mut libc::ucontext_t) {
    // SAFETY: the signal goes to the machine's own thread, which waits for this handler. While there is a machine,
    // the sink is of this type and is the handler's alone. `errno` is put back.
    unsafe {
        let Some(vm) = MACHINE.load(Relaxed).as_ref() else { return };
        let (errno, now) = (*libc::__errno_location(), processor_time());
        let sink = &mut *SINK.load(Relaxed).cast::<S>();
        sink.take(vm, now - LAST_SAMPLE.swap(now, Relaxed), vm.interruption(context));
        *libc::__errno_location() = errno;
    }
}

/// Writes as a signal handler may. There is nobody to tell of a failure.
pub(crate) fn write_raw(file: RawFd, bytes: &[u8]) {
    // SAFETY: the pointer and the length are those of a slice.
    unsafe { libc::write(file, bytes.as_ptr().cast(), bytes.len()) };
}
