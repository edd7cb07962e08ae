//! The border between Rust and machine code, in both directions.

use super::events::Event;
use super::policy::{count_detour, pause_after_exit};
use super::rebuild::{Plan, Remains};
use super::{Exit, ExitId, Resumption};
use crate::backend::{Departure, Hooks, Need, Operand, Register};
use crate::driver::{self, Next};
use crate::ir::FAILED;

use crate::{Args, CodeRef, Language};
use std::mem::MaybeUninit;

/// No backend has more argument registers.
const MAX_ARGUMENTS: usize = 16;

pub(super) fn hooks<L: Language>(host: &mut L) -> Hooks {
    Hooks {
        context: std::ptr::from_mut(host) as usize,
        refill: refill::<L> as *const () as usize,
        note_store: note_store::<L> as *const () as usize,
        call_out: call_out::<L> as *const () as usize,
        call_interpreter: call_interpreter::<L> as *const () as usize,
        exit: take_exit::<L> as *const () as usize,
        barrier: host.barrier(),
    }
}

/// Calls the unit at `entry`, whose frame goes above the top one.
#[inline(always)]
pub(crate) fn enter<L: Language>(
    host: &mut L,
    entry: usize,
    depth: i64,
    parameters: impl Iterator<Item = u64>,
) -> Next {
    // The stub loads a word for each argument register, and the unit ignores those that are not set.
    let mut arguments = [MaybeUninit::<u64>::uninit(); MAX_ARGUMENTS];
    arguments[1].write(depth as u64);
    for (index, word) in parameters.enumerate() {
        // SAFETY: this is a word of the array. Written so, the words are not copied by a wide load, which would wait for them.
        unsafe { arguments[(2 + index) % MAX_ARGUMENTS].as_mut_ptr().write_volatile(word) };
    }
    let stack = host.stack();
    let outer_caller = std::mem::replace(&mut stack.caller_of_run, stack.top);
    let jit = host.jit();
    jit.native_runs += 1;
    jit.statistics.entries += 1;
    let stub = jit.native.as_ref().expect("an entry is in the arena").stubs.enter;
    // SAFETY: the backend made the stub with this signature, and the unit for these arguments.
    let result = unsafe {
        std::mem::transmute::<usize, extern "C" fn(&mut L, usize, *const u64) -> u64>(stub)(
            host,
            entry,
            arguments.as_ptr().cast(),
        )
    };
    host.stack().caller_of_run = outer_caller;
    let jit = host.jit();
    jit.native_runs -= 1;
    if std::mem::take(&mut jit.exited) { jit.next } else { Next::Returned(result) }
}

extern "C" fn refill<L: Language>(host: &mut L, need: Need) {
    host.refill_for(need.cursor, need.bytes);
}

extern "C" fn note_store<L: Language>(host: &mut L, slot: usize) {
    host.note_store(slot);
}

extern "C" fn call_out<L: Language>(
    host: &mut L,
    helper: extern "C" fn(&mut L, Args) -> u64,
    count: usize,
    depth: i64,
    stack_pointer: usize,
    return_address: usize,
) -> u64 {
    host.stack().push_native(stack_pointer, return_address, depth);
    // SAFETY: the trace put this many arguments at the bottom of its frame.
    let result =
        helper(host, unsafe { std::slice::from_raw_parts(stack_pointer as *const u64, count) }.into());
    host.stack().pop();
    result
}

extern "C" fn call_interpreter<L: Language>(
    host: &mut L,
    arguments: *const u64,
    stack_pointer: usize,
    return_address: usize,
) -> u64 {
    // SAFETY: the stub saved the argument registers, which hold a code, a depth and that code's parameters.
    let (code, depth, parameters) = unsafe {
        let code = CodeRef::<L>::at(*arguments);
        (
            code,
            *arguments.add(1) as i64,
            std::slice::from_raw_parts(arguments.add(2), code.parameters as usize),
        )
    };
    count_detour(code);
    host.stack().push_native(stack_pointer, return_address, depth - 1);
    let result = driver::call(host, code, depth, parameters.iter().copied());
    host.stack().pop();
    result
}

/// Rebuilds the frames of an exit. If compiled code called the unit, it also runs them to their end.
extern "C" fn take_exit<L: Language>(
    host: &mut L,
    id: ExitId,
    registers: &[u64; Register::COUNT],
    stack_pointer: usize,
) -> Departure {
    let (exit, mut words) = (host.jit().exit(id), std::mem::take(&mut host.jit().exit_words));
    let plan = exit.plan.get_or_init(|| Plan::of(&exit));
    // A bridge is recorded from these words.
    if plan.has_objects || exit.heat.get() == 0 {
        // SAFETY: the exit's own stub passes its frame.
        unsafe { exit.recipe.gather(host, registers, stack_pointer, exit.frame_size, &mut words) };
    }
    if host.jit().settings.observed {
        count_exit(host, &exit, registers);
    }
    let frame_size = exit.frame_size as usize;
    // SAFETY: the top word of a frame is its return address.
    let return_address = unsafe { *((stack_pointer + frame_size - 8) as *const usize) };
    let has_native_caller =
        host.jit().native.as_ref().is_some_and(|native| native.stubs.enter_return != return_address);
    // SAFETY: as above.
    let remains = unsafe { Remains::new(registers, stack_pointer, &words) };
    if has_native_caller {
        host.stack().push_native(stack_pointer + frame_size, return_address, plan.depth(&remains) - 1);
    }
    plan.push_frames(host.stack(), &remains);
    let jit = host.jit();
    jit.exit_result = plan.result(&remains);
    jit.exit_words = words;
    jit.statistics.exits += 1;
    let unit = jit.units[exit.unit].as_ref().filter(|unit| unit.valid);
    if let Some(unit) = unit.filter(|unit| unit.anchor.loop_head.is_some() && jit.settings.grows_patient) {
        unit.anchor.heat().set(pause_after_exit(unit.traces, exit.recipe.inputs.len()));
    }
    let next = if warms_up(&exit, jit.exit_result) && unit.is_some() {
        Next::HotExit(id)
    } else {
        jit.resumption_without_bridge()
    };
    if !has_native_caller {
        (jit.next, jit.exited) = (next, true);
        return Departure { result: 0, frame_size };
    }
    let result = driver::drive(host, next, std::ptr::null_mut());
    host.stack().pop();
    Departure { result, frame_size }
}

fn count_exit<L: Language>(host: &mut L, exit: &Exit<L>, registers: &[u64; Register::COUNT]) {
    let count = &mut host.jit().tallies[exit.name.trace as usize - 1].exits[exit.name.index];
    *count += 1;
    if let (1, Some((guard, operands))) = (*count, exit.guard.as_deref()) {
        let read = |operand: &Operand| match *operand {
            Operand::Register(register) => registers[register.0 as usize],
            Operand::Constant(bits) => bits,
            Operand::Slot(_) => unreachable!("a guard's operands are in registers"),
        };
        let operands: Vec<u64> = operands.iter().map(read).collect();
        host.observe(Event::GuardFailed { exit: exit.name, guard: *guard, operands: &operands });
    }
}

fn warms_up<L: Language>(exit: &Exit<L>, result: Option<u64>) -> bool {
    match exit.place.resumption {
        Resumption::Never => false,
        Resumption::Abnormal if result != Some(FAILED) => false,
        _ => exit.heat.replace(exit.heat.get().saturating_sub(1)) == 0,
    }
}
