//! Samples of what the machine is doing, taken by a signal on its thread's processor-time clock.
//!
//! The handler writes each sample to the log itself, so a run that hangs and is killed has them all. It
//! allocates nothing, takes no lock, and reads only what is whole between any two instructions.

use super::line_at;
use lisp_vm::Vm;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU64, Ordering::Relaxed};
use trace_log::{Activity, Event, Place, Sample};
use tracer::events::Running;

const INTERVAL: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 1_000_000 };
/// How far to look for a frame that has a place, and for a trace's return address.
const FRAMES: usize = 64;
const STACK_WORDS: usize = 4096;

static MACHINE: AtomicPtr<Vm> = AtomicPtr::new(std::ptr::null_mut());
static LOG: AtomicI32 = AtomicI32::new(-1);
static LAST_SAMPLE: AtomicU64 = AtomicU64::new(0);

pub(super) struct Sampler {
    timer: Option<libc::timer_t>,
}

impl Sampler {
    /// The machine and the log must outlive it.
    pub fn new(vm: &mut Vm, log: &File) -> io::Result<Sampler> {
        if MACHINE.compare_exchange(std::ptr::null_mut(), vm, Relaxed, Relaxed).is_err() {
            return Err(io::Error::other("another machine is being recorded"));
        }
        LOG.store(log.as_raw_fd(), Relaxed);
        LAST_SAMPLE.store(processor_time(), Relaxed);
        let check = |status: i32| if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
        // SAFETY: these C structures are valid when zeroed, and the handler has the signature of `SA_SIGINFO`.
        unsafe {
            let (mut action, mut event, mut timer): (libc::sigaction, libc::sigevent, libc::timer_t) =
                std::mem::zeroed();
            action.sa_sigaction = take_sample as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            check(libc::sigaction(libc::SIGPROF, &action, std::ptr::null_mut()))?;
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
            event.sigev_notify_thread_id = libc::gettid();
            check(libc::timer_create(libc::CLOCK_THREAD_CPUTIME_ID, &mut event, &mut timer))?;
            let sampler = Sampler { timer: Some(timer) };
            check(libc::timer_settime(
                timer,
                0,
                &libc::itimerspec { it_interval: INTERVAL, it_value: INTERVAL },
                std::ptr::null_mut(),
            ))?;
            Ok(sampler)
        }
    }

    pub fn stop(&mut self) {
        if let Some(timer) = self.timer.take() {
            MACHINE.store(std::ptr::null_mut(), Relaxed);
            // SAFETY: this is the timer that `new` made.
            unsafe { libc::timer_delete(timer) };
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.stop();
    }
}

fn processor_time() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid place for the answer.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

extern "C" fn take_sample(_: i32, _: *mut libc::siginfo_t, context: &libc::ucontext_t) {
    #[cfg(target_arch = "x86_64")]
    let [instruction, stack] =
        [libc::REG_RIP, libc::REG_RSP].map(|register| context.uc_mcontext.gregs[register as usize] as usize);
    #[cfg(target_arch = "aarch64")]
    let [instruction, stack] = [context.uc_mcontext.pc as usize, context.uc_mcontext.sp as usize];
    // SAFETY: the signal goes to the machine's own thread, which waits for this handler. The words between the
    // stack pointer and the end of the stack are mapped. `write` may be called here, and `errno` is put back.
    unsafe {
        let Some(vm) = MACHINE.load(Relaxed).as_ref() else { return };
        let words = (vm.inside().native_stack_end.saturating_sub(stack) / 8).min(STACK_WORDS);
        let (errno, now) = (*libc::__errno_location(), processor_time());
        let sample = sample(
            vm,
            now - LAST_SAMPLE.swap(now, Relaxed),
            instruction,
            std::slice::from_raw_parts(stack as *const u64, words),
        );
        let mut line = io::Cursor::new([0; 4096]);
        if trace_log::write(&mut line, &Event::Sample(sample)).is_ok() {
            libc::write(LOG.load(Relaxed), line.get_ref().as_ptr().cast(), line.position() as usize);
        }
        *libc::__errno_location() = errno;
    }
}

fn sample<'a>(vm: &'a Vm, nanoseconds: u64, instruction: usize, cpu_stack: &'a [u64]) -> Sample<'a> {
    let inside = vm.inside();
    let mut sample = Sample {
        nanoseconds,
        activity: Activity::Interpreter,
        address: None,
        place: Place::default(),
        primitive: None,
    };
    // The JIT's tables are changing, and the time is nobody's line.
    if inside.is_compiling {
        return Sample { activity: Activity::Compiler, ..sample };
    }
    if inside.jit.holds(instruction) {
        return Sample { activity: Activity::MachineCode, address: Some(instruction as u64), ..sample };
    }
    for (depth, running) in inside.jit.whereabouts(inside.stack, cpu_stack).take(FRAMES).enumerate() {
        match running {
            Running::Trace(return_address) => {
                sample.address = Some(return_address as u64 - 1);
                // What a trace calls that is no primitive is its own housekeeping, such as the write barrier.
                if depth == 0 {
                    sample.activity = Activity::MachineCode;
                }
                break;
            }
            Running::Code(code, pc) => {
                if sample.place.function.is_empty() {
                    sample.place.function = short(&code.get().data.name).into();
                }
                sample.place.line = line_at(code, pc);
                if sample.place.line.is_some() {
                    break;
                }
            }
            Running::Host { label, words } if depth == 0 => {
                let subr = vm
                    .callee_of_frame(label, words)
                    .and_then(|callee| vm.indirect_function(callee).as_subr());
                sample.primitive = subr.map(|subr| subr.primitive().name.into());
                sample.activity = if subr.is_some() { Activity::Primitive } else { Activity::Evaluator };
            }
            Running::Host { .. } => {}
        }
    }
    if let Some(primitive) = inside.direct_call {
        (sample.activity, sample.primitive) = (Activity::Primitive, Some(primitive.name.into()));
    }
    if inside.is_collecting {
        sample.activity = Activity::Collector;
    }
    sample
}

/// A name that leaves a sample room in its buffer, however it is escaped.
fn short(name: &str) -> &str {
    &name[..name.floor_char_boundary(512)]
}
