//! Reading events and keys, and the command loop. Batch mode has no keyboard: events come from
//! `unread-command-events` and from keyboard macros.

use crate::events::events_of;
use crate::keymaps::{key_binding, keymapp, lookup_key, remapping};
use lisp_vm::*;

/// The next event, which joins the keys of this command, unless there is no more input.
fn next_event(vm: &mut Vm) -> Result<Option<Value>> {
    let (keys, index) =
        (var!(vm, "executing-kbd-macro"), var!(vm, "executing-kbd-macro-index").as_natural().unwrap_or(0));
    let event = if let Some(events) = var!(vm, "unread-command-events").as_cons() {
        set_var!(vm, "unread-command-events", events.cdr())?;
        if matches!(events.car().car_safe().symbol_name(vm), "t" | "no-record") {
            events.car().cdr_safe()
        } else {
            events.car()
        }
    } else if let Some(event) = (keys.is_string() || keys.is_vector())
        .then(|| events_of(vm, keys))
        .transpose()?
        .and_then(|events| events.get(index).copied())
    {
        set_var!(vm, "executing-kbd-macro-index", index + 1).map(|()| event)?
    } else {
        return Ok(None);
    };
    let keys = state!(vm, "command keys");
    state!(vm, "command keys" = vm.appended(keys, event));
    set_var!(vm, "last-input-event", event).map(|()| Some(event))
}

fn check_interaction(vm: &mut Vm) -> Result<()> {
    if var!(vm, "inhibit-interaction").is_nil() {
        Ok(())
    } else {
        Err(vm.signal_named("inhibited-interaction", &[]))
    }
}

#[primitive("read-event")]
fn read_event(vm: &mut Vm, _prompt: OrNil, _inherit_input_method: OrNil, seconds: OrNil) -> Result<Value> {
    check_interaction(vm)?;
    match next_event(vm)? {
        Some(event) => Ok(event),
        None if var!(vm, "executing-kbd-macro").is_non_nil() => Ok(Value::fixnum(-1)),
        None if seconds.is_non_nil() => call!(vm, "sleep-for", seconds),
        None => Err(signal!(vm, "end-of-file", "Error reading from stdin")),
    }
}

#[primitive("read-char")]
fn read_char(vm: &mut Vm, prompt: OrNil, inherit: OrNil, seconds: OrNil) -> Result<Value> {
    let event = read_event(vm, prompt, inherit, seconds)?;
    let event = get!(vm, event, "ascii-character").or(event);
    if event.is_nil() || event.is_fixnum() { Ok(event) } else { Err(vm.error("Non-character input-event")) }
}

#[primitive("read-char-exclusive")]
fn read_char_exclusive(vm: &mut Vm, prompt: OrNil, inherit: OrNil, seconds: OrNil) -> Result<Value> {
    std::iter::repeat_with(|| read_event(vm, prompt, inherit, seconds))
        .find(|event| !matches!(event, Ok(event) if event.is_non_nil() && !event.is_fixnum()))
        .unwrap_or(Ok(NIL))
}

/// Reads events until they are bound to something other than a prefix. Returns them and that binding.
fn read_key(vm: &mut Vm) -> Result<Option<(Vector, Value)>> {
    let (mut events, earlier) = (ValueVec::default(), state!(vm, "command keys"));
    while let Some(event) = next_event(vm)? {
        events.push(vm, event);
        let mut found =
            Some(vm.vector(&events)).map_or(Ok(NIL), |key| key_binding(vm, key.into(), true, true, NIL))?;
        let (last, fallbacks) = (vm.vector(&[event]), var!(vm, "local-function-key-map"));
        let translation = if found.is_nil() { lookup_key(vm, fallbacks, last.into(), false)? } else { NIL };
        let lower = event
            .as_char()
            .filter(|char| found.is_nil() && (65..91).contains(char))
            .map(|char| Value::from(vm.vector(&[Value::natural(char as usize + 32)])));
        if let Some(other) = Some(translation).filter(|keys| keys.is_vector() || keys.is_string()).or(lower) {
            let other = events_of(vm, other)
                .map(|other| vm.vector(&[&events[..events.len() - 1], &other].concat()))?;
            found = key_binding(vm, other.into(), true, true, NIL)?;
            if found.is_non_nil() {
                events.truncate(0);
                events.extend(vm, other.slots().iter());
            }
        }
        if !keymapp(vm, found)? {
            state!(vm, "command keys" = vm.list_of(earlier.items().chain(events.iter().copied())));
            state!(vm, "last key" = vm.vector(&events));
            return Ok(Some((vm.vector(&events), found)));
        }
    }
    Ok(None)
}

/// A string for keys that are all ASCII, and otherwise a vector.
fn as_array(vm: &mut Vm, events: &[Value]) -> Value {
    let ascii: Option<Vec<u8>> =
        events.iter().map(|event| u8::try_from(event.as_char()?).ok().filter(u8::is_ascii)).collect();
    ascii.map_or(vm.vector(events).into(), |bytes| vm.string_of_bytes(&bytes, false).into())
}

#[primitive("read-key-sequence-vector")]
fn read_key_vector(
    vm: &mut Vm,
    _prompt: Value,
    continues: bool,
    _keep_case: OrNil,
    _switch_frame: OrNil,
    _in_loop: OrNil,
    _no_conversion: OrNil,
) -> Result<Vector> {
    check_interaction(vm)?;
    if !continues {
        clear_keys(vm, T);
    }
    match read_key(vm)? {
        Some((key, _)) => Ok(key),
        None if var!(vm, "executing-kbd-macro").is_non_nil() => Ok(vm.vector(&[])),
        None => Err(signal!(vm, "end-of-file", "Error reading from stdin")),
    }
}

#[primitive("read-key-sequence")]
fn read_key_sequence(
    vm: &mut Vm,
    prompt: Value,
    continues: bool,
    keep_case: OrNil,
    switch_frame: OrNil,
    in_loop: OrNil,
    no_conversion: OrNil,
) -> Result<Value> {
    read_key_vector(vm, prompt, continues, keep_case, switch_frame, in_loop, no_conversion)
        .map(|key| as_array(vm, key.slots().as_slice()))
}

#[primitive("this-command-keys-vector")]
fn command_keys_vector(vm: &mut Vm) -> Vector {
    let keys: Vec<Value> = state!(vm, "command keys").items().collect();
    vm.vector(&keys)
}

#[primitive("this-command-keys")]
fn command_keys(vm: &mut Vm) -> Value {
    let keys = command_keys_vector(vm);
    as_array(vm, keys.slots().as_slice())
}

#[primitive("this-single-command-keys")]
fn single_command_keys(vm: &mut Vm) -> Value {
    state!(vm, "last key").or(vm.vector(&[]))
}

#[primitive("this-single-command-raw-keys")]
fn raw_keys(vm: &mut Vm) -> Value {
    single_command_keys(vm)
}

#[primitive("clear-this-command-keys")]
fn clear_keys(vm: &mut Vm, _keep_record: OrNil) {
    state!(vm, "command keys" = NIL);
    state!(vm, "last key" = NIL);
}

/// Only what is typed is recorded.
#[primitive("recent-keys")]
fn recent_keys(vm: &mut Vm, _with_commands: OrNil) -> Vector {
    vm.vector(&[])
}

#[primitive("input-pending-p")]
fn input_pending_p(vm: &mut Vm, _check_timers: OrNil) -> bool {
    var!(vm, "unread-command-events").is_cons()
}

#[primitive("current-input-mode")]
fn input_mode(vm: &mut Vm) -> Value {
    list!(vm, T, NIL, T, 7u32)
}

/// Runs a hook of the command loop. A function that fails is reported and removed.
fn run_safely(vm: &mut Vm, hook: Symbol) -> Result<()> {
    let runner = Subr::named("internal--call-hook-function-safely").map_or(NIL, Value::from);
    call!(vm, "run-hook-wrapped", hook, runner, hook).map(drop)
}

#[primitive("internal--call-hook-function-safely")]
fn call_safely(vm: &mut Vm, function: Value, hook: Value) -> Result<()> {
    if let Err(error) = vm.handling(sym::ERROR, |vm| vm.funcall(function, &[]))? {
        call!(vm, "message", "Error in %s (%S): %S", hook, function, error)?;
        [NIL, T]
            .into_iter()
            .try_for_each(|local| call!(vm, "remove-hook", hook, function, local).map(drop))?;
    }
    Ok(())
}

/// Runs commands until the input ends.
fn command_loop(vm: &mut Vm) -> Result<()> {
    let (before, after) = (sym!(vm, "pre-command-hook"), sym!(vm, "post-command-hook"));
    set_var!(vm, "prefix-arg", NIL)?;
    clear_keys(vm, NIL);
    run_safely(vm, after)?;
    loop {
        set_var!(vm, "last-command", var!(vm, "this-command"))?;
        set_var!(vm, "real-last-command", var!(vm, "real-this-command"))?;
        call!(vm, "set-buffer", call!(vm, "window-buffer")?)?;
        set_var!(vm, "deactivate-mark", NIL)?;
        set_var!(vm, "this-command", NIL)?;
        set_var!(vm, "real-this-command", NIL)?;
        let Some((key, original)) = read_key(vm)? else { return Ok(()) };
        let command = remapping(vm, original, NIL, NIL)?.or(original);
        set_var!(vm, "last-command-event", key.slots().iter().next_back())?;
        set_var!(vm, "last-nonmenu-event", var!(vm, "last-command-event"))?;
        set_var!(vm, "this-original-command", original)?;
        set_var!(vm, "this-command", command)?;
        set_var!(vm, "real-this-command", command)?;
        run_safely(vm, before)?;
        match var!(vm, "this-command") {
            NIL => call!(vm, "undefined")?,
            command => call!(vm, "undo-auto--add-boundary")
                .and_then(|_| call!(vm, "undo-auto--undoable-change"))
                .and_then(|_| call!(vm, "command-execute", command))?,
        };
        set_var!(vm, "last-prefix-arg", var!(vm, "current-prefix-arg"))?;
        run_safely(vm, after)?;
        if var!(vm, "prefix-arg").is_nil() {
            clear_keys(vm, NIL);
        }
        if var!(vm, "mark-active").is_non_nil() && var!(vm, "deactivate-mark").is_non_nil() {
            call!(vm, "deactivate-mark")?;
        }
    }
}

#[primitive("execute-kbd-macro")]
fn execute_macro(vm: &mut Vm, keys: Value, count: OrNil, test: OrNil) -> Result<()> {
    let (keys, count) = (
        vm.indirect_function(keys),
        call!(vm, "prefix-numeric-value", count)?.as_natural().filter(|&count| count > 0),
    );
    if !keys.is_string() && !keys.is_vector() {
        bail!(vm, "Keyboard macros must be strings or vectors");
    }
    let repeat = |vm: &mut Vm| {
        bind!(vm, "executing-kbd-macro", keys)?;
        bind!(vm, "executing-kbd-macro-index", 0u32)?;
        bind!(vm, "real-this-command", var!(vm, "real-this-command"))?;
        for _ in 0..count.unwrap_or(usize::MAX) {
            set_var!(vm, "executing-kbd-macro-index", 0u32)?;
            if var!(vm, "executing-kbd-macro") != keys || test.is_non_nil() && vm.funcall(test, &[])?.is_nil()
            {
                break;
            }
            command_loop(vm)?;
        }
        Ok(())
    };
    vm.protecting(|vm| vm.with_bindings(repeat), |vm| vm.run_hook("kbd-macro-termination-hook"))
}

#[primitive("recursive-edit")]
pub(crate) fn recursive_edit(vm: &mut Vm) -> Result<()> {
    let (tag, depth) = (quote!(vm, "exit"), recursion_depth(vm));
    state!(vm, "recursion depth" = depth + 1);
    let thrown = vm.catching(tag, |vm| command_loop(vm).map(|()| NIL));
    state!(vm, "recursion depth" = depth);
    match thrown? {
        NIL => Ok(()),
        T => Err(vm.signal_named("quit", &[])),
        message if message.is_string() => Err(vm.signal_named("error", &[message])),
        function => vm.funcall(function, &[]).map(drop),
    }
}

#[primitive("recursion-depth")]
fn recursion_depth(vm: &mut Vm) -> usize {
    state!(vm, "recursion depth").as_natural().unwrap_or(0)
}

fn leave(vm: &mut Vm, value: Value) -> Result<Value> {
    if recursion_depth(vm) == 0 {
        Err(signal!(vm, "user-error", "No recursive edit is in progress"))
    } else {
        call!(vm, "throw", sym!(vm, "exit"), value)
    }
}

#[primitive("exit-recursive-edit")]
fn exit_recursive_edit(vm: &mut Vm) -> Result<Value> {
    leave(vm, NIL)
}

#[primitive("abort-recursive-edit")]
fn abort_recursive_edit(vm: &mut Vm) -> Result<Value> {
    leave(vm, T)
}

#[primitive("set--this-command-keys")]
fn set_command_keys(vm: &mut Vm, keys: LispString) {
    // The one caller spells a leading M-x as the character 248.
    let events: Vec<Value> = keys
        .chars()
        .enumerate()
        .map(|(index, char)| {
            Value::fixnum(if (index, char) == (0, 248) { crate::events::META | 120 } else { char.into() })
        })
        .collect();
    state!(vm, "command keys" = vm.list(&events));
    state!(vm, "last key" = vm.vector(&events));
}
