//! The handlers for special variables, and for what an exit must undo.

use super::calls::helper;
use super::data::{is_tagged, symbol_cell};
use super::instruction::{Instruction, Opcode};
use super::layout::*;
use crate::bindings::Entry;
use crate::prelude::*;
use tracer::{Args, Binary, CodeRef, Condition, FAILED, Field, Helper, Machine, Step};

/// Saves and restores one kind of editing state.
#[derive(Clone, Copy)]
pub struct Saver {
    pub save: fn(&mut Leaf) -> Value,
    pub restore: fn(&mut Leaf, Value),
}

/// Whether the variable has any of the flags. The trace depends on the answer.
#[inline(always)]
fn has<M: Machine<Vm>>(m: &mut M, variable: Symbol, flags: i64) -> bool {
    if M::EXPLORING {
        let cell = cell_of(m, variable.into());
        let all = m.load(SYMBOL_FLAGS, cell, None);
        let some = m.with(Binary::And, all, Value::fixnum(flags).bits() as i64);
        return !m.is(some, 0);
    }
    m.assume(variable.variable_key());
    variable.has(m.host(), flags)
}

/// The value of a variable that a trace may take for a constant.
#[inline(always)]
pub fn steady_value<M: Machine<Vm>>(m: &mut M, variable: Symbol) -> Option<Value> {
    (has(m, variable, flag::STEADY) && !has(m, variable, flag::TRAPS_READS))
        .then(|| variable.read(m.host(), SymbolSlot::Value))
}

#[inline(always)]
fn cell_of<M: Machine<Vm>>(m: &mut M, variable: Value) -> M::Word {
    let symbol = m.constant(variable.bits());
    symbol_cell(m, symbol)
}

#[inline(always)]
pub fn variable<M: Machine<Vm>>(m: &mut M, variable: Value) -> Option<M::Word> {
    if has(m, Symbol::unchecked(variable), flag::TRAPS_READS) {
        return None;
    }
    let cell = cell_of(m, variable);
    let value = match M::RECORDING.then(|| steady_value(m, Symbol::unchecked(variable))).flatten() {
        Some(value) => m.constant(value.bits()),
        None => m.load(SYMBOL_VALUE, cell, None),
    };
    (!m.is(value, UNBOUND.bits())).then_some(value)
}

#[inline(always)]
pub fn set_variable<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Option<Step> {
    if has(m, Symbol::unchecked(i.constant), flag::TRAPS_WRITES) {
        return None;
    }
    let (cell, value) = (cell_of(m, i.constant), m.get(i.b));
    m.store(SYMBOL_VALUE, cell, None, value);
    Some(m.advance())
}

#[inline(always)]
pub fn machine<M: Machine<Vm>>(m: &mut M) -> M::Word {
    let address = std::ptr::from_mut(m.host()) as u64;
    m.constant(address)
}

#[inline(always)]
fn push_entry<M: Machine<Vm>>(m: &mut M, key: Value, datum: M::Word) -> Option<()> {
    let (vm, key) = (machine(m), m.constant(key.bits()));
    // Only a trace takes the limit for a constant.
    if M::RECORDING {
        m.assume(crate::threads::NO_THREAD_WAS_MADE);
    }
    let limit =
        if M::RECORDING && m.host().threads.were_made() { THREAD_BINDINGS_LIMIT } else { BINDINGS_LIMIT };
    let (top, limit) = (m.load(BINDINGS_TOP, vm, None), m.load(limit, vm, None));
    if !m.test(Condition::Below, top, limit) {
        return None;
    }
    m.store(ENTRY_KEY, top, None, key);
    m.store(ENTRY_DATUM, top, None, datum);
    let top = m.with(Binary::Add, top, size_of::<Entry>() as i64);
    m.store(BINDINGS_TOP, vm, None, top);
    Some(())
}

/// The machine, and the address of its last entry.
#[inline(always)]
fn last_entry<M: Machine<Vm>>(m: &mut M) -> (M::Word, M::Word) {
    let vm = machine(m);
    let top = m.load(BINDINGS_TOP, vm, None);
    (vm, m.with(Binary::Subtract, top, size_of::<Entry>() as i64))
}

#[inline(always)]
pub fn bind<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Option<Step> {
    if has(m, Symbol::unchecked(i.constant), flag::TRAPS_WRITES) {
        return None;
    }
    let (cell, value) = (cell_of(m, i.constant), m.get(i.b));
    let outer = m.load(SYMBOL_VALUE, cell, None);
    push_entry(m, i.constant, outer)?;
    m.store(SYMBOL_VALUE, cell, None, value);
    Some(m.advance())
}

#[inline(always)]
pub fn unbind<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Option<Step> {
    let (vm, entry) = last_entry(m);
    let key = m.load(ENTRY_KEY, entry, None);
    if has(m, Symbol::unchecked(i.constant), flag::TRAPS_WRITES) || !m.is(key, i.constant.bits()) {
        return None;
    }
    let (cell, outer) = (cell_of(m, i.constant), m.load(ENTRY_DATUM, entry, None));
    m.store(SYMBOL_VALUE, cell, None, outer);
    m.store(BINDINGS_TOP, vm, None, entry);
    Some(m.advance())
}

#[inline(always)]
pub fn push_handler<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Option<Step> {
    let datum = m.get(i.b);
    push_entry(m, i.constant, datum).map(|()| m.advance())
}

#[inline(always)]
pub fn pop_handler<M: Machine<Vm>>(m: &mut M) -> Step {
    let (vm, entry) = last_entry(m);
    m.store(BINDINGS_TOP, vm, None, entry);
    m.advance()
}

/// Pops a handler during an exit. If the exit stops there, takes its payload; else jumps.
#[inline(always)]
pub fn land<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Step {
    let (vm, entry) = last_entry(m);
    let (target, payload) = (m.load(PENDING_TARGET, vm, None), m.load(PENDING_PAYLOAD, vm, None));
    let stops_here = m.test(Condition::Equal, target, entry);
    m.store(BINDINGS_TOP, vm, None, entry);
    if stops_here { i.store(m, payload) } else { m.jump(i.target) }
}

#[inline(always)]
pub fn read_pending<M: Machine<Vm>>(m: &mut M, i: &Instruction, field: &'static Field) -> Step {
    let vm = machine(m);
    let word = m.load(field, vm, None);
    i.store(m, word)
}

#[inline(always)]
pub fn set_pending<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Step {
    let (vm, payload, target) = (machine(m), m.get(i.b), m.get(i.c));
    m.store(PENDING_PAYLOAD, vm, None, payload);
    m.store(PENDING_TARGET, vm, None, target);
    m.advance()
}

/// Takes the function of an `unwind-protect`.
#[inline(always)]
pub fn protect<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Option<Step> {
    let cleanup = m.get(i.b);
    is_tagged(m, cleanup, CLOSURE).then(|| i.store(m, cleanup))
}

/// Does the whole job of an instruction whose handler gave up.
#[inline(always)]
pub fn general<M: Machine<Vm>>(m: &mut M, i: &Instruction, operand: M::Word) -> Step {
    const CALLS_OUT: i64 = flag::TRAPS_WRITES & !(flag::LOCALIZED | flag::BOOLEAN);
    const ALL: u32 = regions::VARIABLES | regions::BINDINGS | regions::MACHINE;
    let args = [m.constant(Value::fixnum(i.opcode as i64).bits()), m.constant(i.constant.bits()), operand];
    let writes = match i.opcode {
        Opcode::VarSet | Opcode::VarBind | Opcode::Unbind
            if has(m, Symbol::unchecked(i.constant), CALLS_OUT) =>
        {
            None
        }
        Opcode::VarBind | Opcode::Unbind => Some(ALL),
        Opcode::VarSet => Some(regions::VARIABLES),
        Opcode::Restore => Some(regions::VARIABLES | regions::EDITOR),
        Opcode::Save => Some(0),
        _ => None,
    };
    if let Some(writes) = writes {
        let result = m.call(&DIRECT, writes, &args);
        if !m.is(result, FAILED) {
            return if i.opcode == Opcode::Save { i.store(m, result) } else { m.advance() };
        }
    }
    m.call_out(&GENERAL, &args)
}

/// These take an opcode as a fixnum, the instruction's constant, and its operand or any value.
static GENERAL: Helper<Vm> = helper!("extent", perform);
static DIRECT: Helper<Vm> = Helper::new("plain_extent", perform_directly);

const fn is(opcode: Opcode) -> Value {
    Value::fixnum(opcode as i64)
}

/// For a variable that has no watchers, and for editing state.
extern "C" fn perform_directly(vm: &mut Vm, args: Args) -> u64 {
    vm.direct_safepoint();
    let args = Value::slice_of_words(&args);
    let could_fail = match args[0] {
        opcode if opcode == is(Opcode::VarBind) => {
            vm.thread.bindings.top >= vm.thread.bindings.limit
                || FieldType::violated_by(vm, Symbol::unchecked(args[1]), args[2]).is_some()
        }
        // It was an alias when it was bound.
        opcode if opcode == is(Opcode::Unbind) => {
            vm.thread.bindings.entries().last().is_none_or(|last| last[0] != args[1])
        }
        _ => false,
    };
    if could_fail { FAILED } else { perform(vm, args).map_or(FAILED, Value::bits) }
}

#[inline(always)]
fn perform(vm: &mut Vm, args: &[Value]) -> Result<Value> {
    let (opcode, constant, operand) = (args[0], args[1], args[2]);
    let saver = |vm: &mut Vm| {
        let index = constant.as_natural().unwrap_or(0);
        vm.savers[index]
            .ok_or_else(|| missing(vm, ["save-excursion", "save-restriction", "save-current-buffer"][index]))
    };
    match opcode {
        _ if opcode == is(Opcode::VarRef) => return Symbol::unchecked(constant).value(vm),
        _ if opcode == is(Opcode::VarSet) => Symbol::unchecked(constant).set(vm, operand)?,
        _ if opcode == is(Opcode::VarBind) => vm.bind(Symbol::unchecked(constant), operand)?,
        _ if opcode == is(Opcode::Unbind) => vm.unbind()?,
        _ if opcode == is(Opcode::PushHandler) => vm.push_extent([constant, operand])?,
        _ if opcode == is(Opcode::Protect) => return Ok(as_cleanup_function(vm, operand)),
        _ if opcode == is(Opcode::Save) => return Ok((saver(vm)?.save)(vm)),
        _ if opcode == is(Opcode::Restore) => (saver(vm)?.restore)(vm, operand),
        _ if opcode == is(Opcode::LoopBack) => vm.poll()?,
        _ if opcode == is(Opcode::Definition) => return vm.loaded_definition(constant),
        _ => return Err(vm.not_a_function(constant, NIL)),
    }
    Ok(NIL)
}

/// How many entries a frame at `pc` has on the binding stack: those that its pads would pop.
pub fn open_entries(code: CodeRef<Vm>, pc: usize) -> usize {
    let (mut at, mut entries) = (code.data.pads[pc] as usize, 0);
    loop {
        let instruction = super::patches::current(code, at);
        let target = at.wrapping_add_signed(instruction.target as isize);
        entries += usize::from(matches!(instruction.opcode, Opcode::Unbind | Opcode::Land));
        at = match instruction.opcode {
            Opcode::Unwind | Opcode::WatchedUnwind => return entries,
            // This runs an inline cleanup, which lies in the next extent out.
            Opcode::Jump if target < at => code.data.pads[target] as usize,
            Opcode::Jump | Opcode::Land => target,
            _ => at + 1,
        };
    }
}

fn missing(vm: &mut Vm, name: &str) -> crate::Signal {
    let name = vm.intern(name);
    vm.not_a_function(name.into(), NIL)
}

/// Code that was compiled with dynamic binding gives a list of forms.
fn as_cleanup_function(vm: &mut Vm, cleanup: Value) -> Value {
    if !cleanup.is_list() || cleanup.car_safe() == sym::LAMBDA {
        return cleanup;
    }
    let rest = vm.cons(NIL, cleanup);
    vm.cons(sym::LAMBDA, rest)
}
