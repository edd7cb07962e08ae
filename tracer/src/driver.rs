//! Decides what runs next: the interpreter, the recorder or compiled code.

use crate::concrete::{interpret, resume};
use crate::jit::{Anchor, ExitId, baseline, native};
use crate::recorder::{self, Start};
use crate::stack::{Frame, NATIVE};
use crate::{CodeRef, Jit, Language};
use std::ptr::null_mut;

/// What to do with the top frame.
#[derive(Clone, Copy)]
pub(crate) enum Next {
    Interpret,
    /// Its call ended with this word, or `FAILED`.
    Returned(u64),
    /// It was just pushed, and its function has no heat left.
    HotFunction,
    /// It is at the head of a loop that has no heat left.
    HotLoop,
    /// It was rebuilt by an exit that deserves a bridge.
    HotExit(ExitId),
    /// Its instruction is for `Language::run_suspended`.
    Suspended,
}

/// Calls `code` from the host, at the depth of the top frame. Returns its value or `FAILED`.
#[inline(always)]
pub fn run<L: Language>(host: &mut L, code: CodeRef<L>, parameters: impl Iterator<Item = u64>) -> u64 {
    let stack = host.stack();
    let (depth, needs_boundary) = (stack.depth(), stack.top_frame().code > NATIVE);
    if needs_boundary {
        stack.push_native(0, 0, depth);
    }
    let result = call(host, code, depth, parameters);
    if needs_boundary {
        host.stack().pop();
    }
    result
}

/// Calls `code` above a frame that is not interpreted.
#[inline(always)]
pub(crate) fn call<L: Language>(
    host: &mut L,
    code: CodeRef<L>,
    depth: i64,
    parameters: impl Iterator<Item = u64>,
) -> u64 {
    if host.jit().is_compiled(code) && !host.native_stack_is_full() {
        return match native::enter(host, code.entry.get(), depth, parameters) {
            Next::Returned(result) if host.stack().top_frame().code <= NATIVE => result,
            next => drive(host, next, null_mut()),
        };
    }
    let frame = host.stack().push(code.address() as usize, code.place_of(0), depth, code.frame_size);
    for (slot, word) in parameters.take(code.parameters as usize).enumerate() {
        // SAFETY: the parameters are the first slots of the frame.
        unsafe { Frame::slots(frame).add(slot).write(word) };
    }
    run_new_frame(host, code, null_mut())
}

/// `drive`, for a frame of `code` that was just pushed.
#[inline(always)]
pub(crate) fn run_new_frame<L: Language>(host: &mut L, code: CodeRef<L>, caller: *mut Frame) -> u64 {
    let (mut next, below) = (after_entering(code), host.stack().top_frame().previous);
    if let Next::Interpret = next {
        next = run_from(host, code, 0);
    }
    match next {
        Next::Returned(result) if host.stack().top == below => result,
        _ => drive(host, next, caller),
    }
}

/// Runs the top frame, which is at `pc` of `code`, until there is something to decide.
#[inline(always)]
fn run_from<L: Language>(host: &mut L, code: CodeRef<L>, pc: usize) -> Next {
    run_baseline_from(host, code, pc).unwrap_or_else(|| interpret(host, None))
}

/// The same, unless that takes the interpreter.
#[inline(always)]
fn run_baseline_from<L: Language>(host: &mut L, code: CodeRef<L>, pc: usize) -> Option<Next> {
    let address = Jit::baseline_address(code, pc).filter(|_| !host.native_stack_is_full())?;
    Some(baseline::enter(host, address))
}

/// Runs the baseline code of a frame that the interpreter has just pushed.
#[inline(never)]
pub(crate) fn enter_baseline<L: Language>(host: &mut L, code: CodeRef<L>) -> Next {
    run_baseline_from(host, code, 0).unwrap_or(Next::Interpret)
}

/// Counts a call whose frame was just pushed.
#[inline(always)]
pub(crate) fn after_entering<L: Language>(code: CodeRef<L>) -> Next {
    code.heat.set(code.heat.get() - 1);
    if code.heat.get() < 0 { Next::HotFunction } else { Next::Interpret }
}

#[inline(always)]
fn top_code<L: Language>(host: &mut L) -> CodeRef<L> {
    CodeRef::at(host.stack().top_frame().code as u64)
}

#[inline(always)]
pub(crate) fn top_place<L: Language>(host: &mut L) -> (CodeRef<L>, usize) {
    let code = top_code(host);
    (code, code.pc_of(host.stack().top_frame().place))
}

/// Runs until a frame returns to `caller`, or to one that is not interpreted.
#[inline(always)]
pub(crate) fn drive<L: Language>(host: &mut L, mut next: Next, caller: *mut Frame) -> u64 {
    drive_until_suspended(host, &mut next, caller).unwrap_or_else(|| drive_suspended(host, caller))
}

/// The host may collect garbage here. The driver's large frame is gone by then, with the old values in its gaps.
#[cold]
#[inline(never)]
fn drive_suspended<L: Language>(host: &mut L, caller: *mut Frame) -> u64 {
    loop {
        wipe_native_stack();
        let mut next = Next::Returned(host.run_suspended());
        if let Some(result) = drive_until_suspended(host, &mut next, caller) {
            return result;
        }
    }
}

#[inline(never)]
fn drive_until_suspended<L: Language>(host: &mut L, next: &mut Next, caller: *mut Frame) -> Option<u64> {
    loop {
        *next = match *next {
            Next::Interpret => {
                let (code, pc) = top_place(host);
                run_from(host, code, pc)
            }
            Next::Returned(result)
                if host.stack().top == caller || host.stack().top_frame().code <= NATIVE =>
            {
                return Some(result);
            }
            Next::Returned(result) if top_code(host).runs_as_baseline.get() => resume(host, result),
            Next::Returned(result) => interpret(host, Some(result)),
            Next::HotFunction | Next::HotLoop if top_code(host).baseline.get().is_none() => {
                warm_up(host, *next)
            }
            Next::HotFunction => hot_function(host),
            Next::HotLoop => hot_loop(host),
            Next::HotExit(exit) => recorder::record(host, Start::Exit(exit)),
            Next::Suspended => {
                // `next` stays in the caller's frame, where an old address in its unused half would keep an object alive.
                *next = Next::Returned(0);
                return None;
            }
        }
    }
}

/// A place in a function without baseline code has used up its heat.
fn warm_up<L: Language>(host: &mut L, hot: Next) -> Next {
    let (code, pc) = top_place(host);
    let anchor = Anchor { code, loop_head: matches!(hot, Next::HotLoop).then_some(pc) };
    if Jit::warm_up(host, anchor) { hot } else { Next::Interpret }
}

/// Zeroes what the calls that have returned left below the caller's frame.
#[inline(never)]
pub fn wipe_native_stack() {
    std::hint::black_box(&mut [0u8; 8 << 10]);
}

#[inline]
fn hot_function<L: Language>(host: &mut L) -> Next {
    let code = top_code(host);
    code.heat.set(0);
    if !host.jit().is_compiled(code) {
        return recorder::record(host, Start::Anchor(Anchor { code, loop_head: None }));
    }
    let slots = Frame::slots(host.stack().top);
    // SAFETY: the frame has these slots, and popping it leaves them as they are.
    replace_top_frame(
        host,
        code.entry.get(),
        (0..code.parameters as usize).map(|slot| unsafe { *slots.add(slot) }),
    )
}

#[inline(always)]
fn replace_top_frame<L: Language>(host: &mut L, entry: usize, parameters: impl Iterator<Item = u64>) -> Next {
    if host.native_stack_is_full() {
        return Next::Interpret;
    }
    let depth = host.stack().depth();
    host.stack().pop();
    native::enter(host, entry, depth, parameters)
}

fn hot_loop<L: Language>(host: &mut L) -> Next {
    let (code, pc) = top_place(host);
    let anchor = Anchor { code, loop_head: Some(pc) };
    if !host.stack().has_margin() {
        const ITERATIONS_BEFORE_NEXT_LOOK: i32 = 1000;
        anchor.heat().set(ITERATIONS_BEFORE_NEXT_LOOK);
        return Next::Interpret;
    }
    anchor.heat().set(0);
    let slots = Frame::slots(host.stack().top) as u64;
    match host.jit().loop_entry(anchor) {
        // The unit loads the slots that it needs before anything can overwrite them.
        Some(entry) => replace_top_frame(host, entry, [slots].into_iter()),
        None => recorder::record(host, Start::Anchor(anchor)),
    }
}
