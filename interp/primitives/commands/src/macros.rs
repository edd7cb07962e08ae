//! Recording and running keyboard macros.

use crate::command_loop;
use crate::events::{META, events_of};
use lisp_vm::*;

state! {
    RECORDED_EVENTS: Value;
    COMMITTED_EVENTS: Value;
}

/// The next event of the running macro, if it has one left.
pub(crate) fn next_event(vm: &mut Vm) -> Result<Option<Value>> {
    let index = var!(vm, "executing-kbd-macro-index").as_natural().unwrap_or(0);
    let event = match var!(vm, "executing-kbd-macro").kind() {
        Kind::Vector(events) => events.as_slice(vm).get(index).copied(),
        Kind::String(text) => text.chars(vm).nth(index).map(i64::from).map(|code| {
            Value::fixnum(if (0x80..0x100).contains(&code) { (code - 0x80) | META } else { code })
        }),
        _ => None,
    };
    if event.is_some() {
        set_var!(vm, "executing-kbd-macro-index", index + 1)?;
    }
    Ok(event)
}

/// Both lists of recorded events are newest first. Those of finished commands are a tail of all.
#[primitive("store-kbd-macro-event")]
pub(crate) fn store_event(vm: &mut Vm, event: Value) {
    if var!(vm, "defining-kbd-macro").is_non_nil() {
        RECORDED_EVENTS.set(vm, cons!(vm, event, RECORDED_EVENTS.get(vm)));
    }
}

/// Makes the events of this command part of the macro.
pub(crate) fn commit_events(vm: &mut Vm) {
    COMMITTED_EVENTS.set(vm, RECORDED_EVENTS.get(vm));
}

#[primitive("cancel-kbd-macro-events")]
fn cancel_events(vm: &mut Vm) {
    RECORDED_EVENTS.set(vm, COMMITTED_EVENTS.get(vm));
}

#[primitive("start-kbd-macro")]
fn start(vm: &mut Vm, append: Value, no_run: bool) -> Result<()> {
    if var!(vm, "defining-kbd-macro").is_non_nil() {
        bail!(vm, "Already defining kbd macro");
    }
    let (last, appends) = (var!(vm, "last-kbd-macro"), append.is_non_nil());
    let events = if appends { events_of(vm, last)? } else { ValueVec::default() };
    RECORDED_EVENTS.set(vm, vm.list_of(events.iter().rev().copied()));
    commit_events(vm);
    if appends && !no_run {
        execute(vm, last, NIL, NIL)?;
    }
    crate::messages::show(vm, if appends { "Appending to kbd macro..." } else { "Defining kbd macro..." })?;
    set_var!(vm, "defining-kbd-macro", T)
}

pub(crate) fn finish_recording(vm: &mut Vm) -> Result<()> {
    let newest_first = COMMITTED_EVENTS.get(vm);
    let events = newest_first.items().fold(NIL, |later, event| vm.cons(event, later));
    let events = ValueVec::of_list(vm, events)?;
    set_var!(vm, "last-kbd-macro", vm.vector(&events))?;
    set_var!(vm, "defining-kbd-macro", NIL)
}

#[primitive("end-kbd-macro")]
fn end(vm: &mut Vm, repeat: Option<Fixnum>, test: OrNil) -> Result<()> {
    if var!(vm, "defining-kbd-macro").is_nil() {
        bail!(vm, "Not defining kbd macro");
    }
    finish_recording(vm)?;
    crate::messages::show(vm, "Keyboard macro defined")?;
    let keys = var!(vm, "last-kbd-macro");
    match repeat {
        Some(Fixnum(count @ (0 | 2..))) => execute(vm, keys, Value::fixnum((count - 1).max(0)), test),
        _ => Ok(()),
    }
}

#[primitive("call-last-kbd-macro")]
fn call_last(vm: &mut Vm, count: OrNil, test: OrNil) -> Result<()> {
    let keys = var!(vm, "last-kbd-macro");
    set_var!(vm, "this-command", var!(vm, "last-command"))?;
    set_var!(vm, "real-this-command", keys)?;
    if var!(vm, "defining-kbd-macro").is_non_nil() {
        bail!(vm, "Can’t execute anonymous macro while defining one");
    } else if keys.is_nil() {
        bail!(vm, "No kbd macro has been defined");
    }
    execute(vm, keys, count, test)?;
    set_var!(vm, "this-command", var!(vm, "last-command"))
}

#[primitive("execute-kbd-macro")]
fn execute(vm: &mut Vm, keys: Value, count: OrNil, test: OrNil) -> Result<()> {
    let is_macro = |keys: Value| keys.is_string() || keys.is_vector();
    let keys = vm.indirect_function(keys);
    let count = usize::try_from(crate::interactive::prefix_number(vm, count)).ok().filter(|&count| count > 0);
    if !is_macro(keys) {
        bail!(vm, "Keyboard macros must be strings or vectors");
    }
    let outer = ["executing-kbd-macro", "executing-kbd-macro-index", "real-this-command"]
        .map(|name| vm.intern(name))
        .map(|variable| (variable, variable.value_or_nil(vm)));
    let repeat = |vm: &mut Vm| {
        for _ in 0..count.unwrap_or(usize::MAX) {
            set_var!(vm, "executing-kbd-macro", keys)?;
            set_var!(vm, "executing-kbd-macro-index", 0u32)?;
            set_var!(vm, "prefix-arg", NIL)?;
            if test.is_non_nil() && vm.funcall(test, &[])?.is_nil() {
                break;
            }
            let survived = list!(vm, sym!(vm, "minibuffer-quit"));
            command_loop::run(vm, survived)?;
            if !is_macro(var!(vm, "executing-kbd-macro")) {
                break;
            }
        }
        Ok(())
    };
    vm.protecting(repeat, |vm| {
        outer.into_iter().try_for_each(|(variable, value)| variable.set(vm, value))?;
        vm.run_hook("kbd-macro-termination-hook")
    })
}

/// Whether a macro is running that has no event left.
pub(crate) fn is_exhausted(vm: &mut Vm) -> bool {
    let index = var!(vm, "executing-kbd-macro-index").as_natural().unwrap_or(0);
    match var!(vm, "executing-kbd-macro").kind() {
        Kind::Vector(events) => index >= events.slots().len(),
        Kind::String(text) => index >= text.len(),
        _ => var!(vm, "executing-kbd-macro").is_non_nil(),
    }
}
