//! The border between Rust and baseline code, in both directions.
//!
//! One function calls another's baseline code natively. Code that needs the driver *stops*: it returns `FAILED`, with
//! `Jit::exited` set and its frame still on the stack. Its caller then drives that frame to its end.

use crate::backend::{Hooks, Need};
use crate::concrete::{self, Concrete};
use crate::driver::{self, Next};
use crate::jit::native;
use crate::jit::policy::count_detour;
use crate::stack::Frame;
use crate::{Args, CodeRef, FAILED, Jit, Language};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

pub(super) fn hooks<L: Language>(host: &mut L) -> Hooks {
    Hooks { refill: refill::<L> as *const () as usize, ..native::hooks(host) }
}

/// As in the interpreter, an allocation is no place to collect.
extern "C" fn refill<L: Language>(host: &mut L, need: Need) {
    host.refill(need.cursor, false);
}

/// Runs the top frame from `address` on.
#[inline(always)]
pub(crate) fn enter<L: Language>(host: &mut L, address: usize) -> Next {
    let routine = host.jit().baseline.as_ref().expect("the address is in the arena").routines.enter;
    // SAFETY: the routine was made with this signature, and takes an address in the top frame's baseline code.
    let result =
        unsafe { std::mem::transmute::<usize, extern "C" fn(&mut L, usize) -> u64>(routine)(host, address) };
    let jit = host.jit();
    if std::mem::take(&mut jit.exited) { jit.next } else { Next::Returned(result) }
}

/// What baseline code calls in place of a function that has no such code or no heat left. If there is no room, or the language
/// wants attention, it refuses, and the caller takes a step instead.
pub(crate) extern "C" fn call_through_driver<L: Language>(host: &mut L, code: u64) -> u64 {
    let (caller, code) = (host.stack().top, CodeRef::<L>::at(code));
    // SAFETY: the language has named this byte, which a signal handler may set.
    let wants_attention = host
        .attention()
        .is_some_and(|byte| unsafe { AtomicU8::from_ptr(byte.cast_mut()) }.load(Relaxed) != 0);
    // The caller has added the nesting of its call to its own depth.
    if wants_attention || !Concrete::at_top(host).can_call_from(0) {
        host.jit().call_was_refused = true;
        return FAILED;
    }
    if host.jit().is_compiled(code) && !host.native_stack_is_full() {
        let (slots, depth) = (Frame::slots(host.stack().next_frame()), host.stack().depth() + 1);
        // SAFETY: the caller has written the parameters where the frame would be.
        let parameters = (0..code.parameters as usize).map(|slot| unsafe { *slots.add(slot) });
        return match native::enter(host, code.entry.get(), depth, parameters) {
            Next::Returned(result) if host.stack().top == caller => result,
            next => driver::drive(host, next, caller),
        };
    }
    Concrete::at_top(host).push_frame(code, 0);
    driver::run_new_frame(host, code, caller)
}

/// The arguments of a call out of baseline code, and its helper, take at most so many words.
pub(super) const CALL_OUT_WORDS: usize = 8;

/// Calls the helper whose address follows its `count` arguments. They lie where its frames will go, and so are copied.
pub(super) extern "C" fn call_out<L: Language>(
    host: &mut L,
    words: *const [u64; CALL_OUT_WORDS],
    count: usize,
) -> u64 {
    // SAFETY: the stack has room for a frame above the top one, and the explorer has put a helper after the arguments.
    let (words, helper) = unsafe {
        // Word by word, since a wider load would wait for the stores that it spans.
        let words: [u64; CALL_OUT_WORDS] =
            std::array::from_fn(|index| words.cast::<u64>().add(index).read_volatile());
        (words, std::mem::transmute::<u64, extern "C" fn(&mut L, Args) -> u64>(words[count]))
    };
    helper(host, words[..count].into())
}

/// Has the interpreter run one instruction of the top frame. Returns the address to go on at.
#[inline(never)]
pub(super) extern "C" fn step<L: Language>(host: &mut L, pc: usize) -> usize {
    let frame = host.stack().top;
    let code = CodeRef::<L>::at(host.stack().top_frame().code as u64);
    // SAFETY: the top frame is the one that baseline code runs.
    unsafe { (*frame).place = code.place_of(pc) };
    let baseline = code.get().baseline.get().and_then(Option::as_ref).expect("its baseline code is running");
    if !baseline.counts_step(host, code, pc) {
        count_detour(code);
    }
    let next = concrete::step(host);
    go_on(host, frame, next)
}

/// The same for the instruction that the top frame is at.
pub(super) extern "C" fn step_in_place<L: Language>(host: &mut L) -> usize {
    let (_, pc) = driver::top_place(host);
    step(host, pc)
}

/// The same for a call of `frame` that failed, stopped or was refused, or during which its code was patched.
pub(super) extern "C" fn after_call<L: Language>(host: &mut L, mut result: u64, frame: *mut Frame) -> usize {
    // SAFETY: the frame is still on the stack, at the instruction that made the call.
    unsafe {
        let code = CodeRef::<L>::at((*frame).code as u64);
        (*frame).depth -= i64::from(L::nesting(code.instruction(code.pc_of((*frame).place))));
    }
    if std::mem::take(&mut host.jit().call_was_refused) {
        return step_in_place(host);
    } else if std::mem::take(&mut host.jit().exited) {
        let next = host.jit().next;
        result = driver::drive(host, next, frame);
    }
    let next = concrete::resume(host, result);
    go_on(host, frame, next)
}

#[inline(always)]
fn go_on<L: Language>(host: &mut L, frame: *mut Frame, mut next: Next) -> usize {
    if host.stack().top > frame {
        let result = driver::drive(host, next, frame);
        next = concrete::resume(host, result);
    }
    if matches!(next, Next::Interpret) && host.stack().top == frame {
        let (code, pc) = driver::top_place(host);
        if let Some(address) = Jit::baseline_address(code, pc) {
            return address;
        }
    }
    let jit = host.jit();
    (jit.next, jit.exited) = (next, true);
    jit.baseline.as_ref().expect("baseline code is running").routines.stop
}
