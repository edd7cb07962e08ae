//! Decides what runs next: the interpreter, the recorder or compiled code.

use crate::concrete::interpret;
use crate::jit::{Anchor, ExitId, native};
use crate::recorder::{self, Start};
use crate::stack::{Frame, NATIVE};
use crate::{CodeRef, Language};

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
            next => drive(host, next),
        };
    }
    let frame = host.stack().push(code.address() as usize, code.place_of(0), depth, code.frame_size);
    for (slot, word) in parameters.take(code.parameters as usize).enumerate() {
        // SAFETY: the parameters are the first slots of the frame.
        unsafe { Frame::slots(frame).add(slot).write(word) };
    }
    code.heat.set(code.heat.get() - 1);
    drive(host, if code.heat.get() < 0 { Next::HotFunction } else { Next::Interpret })
}

/// Runs until a frame returns to one that is not interpreted.
#[inline(never)]
pub(crate) fn drive<L: Language>(host: &mut L, mut next: Next) -> u64 {
    loop {
        next = match next {
            Next::Interpret => interpret(host, None),
            Next::Returned(result) if host.stack().top_frame().code <= NATIVE => return result,
            Next::Returned(result) => interpret(host, Some(result)),
            Next::HotFunction => hot_function(host),
            Next::HotLoop => hot_loop(host),
            Next::HotExit(exit) => recorder::record(host, Start::Exit(exit)),
            Next::Suspended => {
                wipe_native_stack();
                Next::Returned(host.run_suspended())
            }
        }
    }
}

/// Zeroes what the calls that have returned left below the caller's frame.
#[inline(never)]
pub fn wipe_native_stack() {
    std::hint::black_box(&mut [0u8; 8 << 10]);
}

#[inline]
fn hot_function<L: Language>(host: &mut L) -> Next {
    let code = CodeRef::<L>::at(host.stack().top_frame().code as u64);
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
    let frame = host.stack().top_frame();
    let code = CodeRef::<L>::at(frame.code as u64);
    let anchor = Anchor { code, loop_head: Some(code.pc_of(frame.place)) };
    anchor.heat().set(0);
    let slots = Frame::slots(host.stack().top) as u64;
    match host.jit().loop_entry(anchor) {
        // The unit loads the slots that it needs before anything can overwrite them.
        Some(entry) => replace_top_frame(host, entry, [slots].into_iter()),
        None => recorder::record(host, Start::Anchor(anchor)),
    }
}
