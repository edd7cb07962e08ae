//! Reading events. Batch mode has no keyboard: they come from `unread-command-events` and from keyboard macros.

use crate::events::META;
use crate::macros;
use lisp_vm::*;

/// Takes the first event off the list in a variable.
fn dequeue(vm: &mut Vm, queue: &str) -> Result<Option<Value>> {
    let queue = vm.intern(queue);
    let Some(events) = queue.value_or_nil(vm).as_cons() else { return Ok(None) };
    queue.set(vm, events.cdr()).map(|()| Some(events.car()))
}

/// Passes a printing character through the input method, and queues what that makes of it.
fn compose(vm: &mut Vm, event: Value) -> Result<Option<Value>> {
    let method = var!(vm, "input-method-function");
    if method.is_nil() || !matches!(event.as_fixnum(), Some(32..=126 | 128..=255)) {
        return Ok(Some(event));
    }
    let keys = Keys::save(vm);
    Keys::clear(vm);
    let events = call!(vm, method, event)?;
    keys.restore(vm);
    let queued = call!(vm, "append", events.cdr_safe(), var!(vm, "unread-post-input-method-events"))?;
    set_var!(vm, "unread-post-input-method-events", queued)?;
    Ok(events.as_cons().map(Cons::car))
}

/// The next event, which joins the keys of this command, unless there is no more input.
fn next_event(vm: &mut Vm, uses_input_method: bool) -> Result<Option<Value>> {
    let (mut event, mut is_reread, mut is_recorded, mut is_composed) = (NIL, true, true, false);
    while event.is_nil() {
        if let Some(composed) = dequeue(vm, "unread-post-input-method-events")? {
            (event, is_composed) = (composed, true);
        } else if let Some(unread) = dequeue(vm, "unread-command-events")? {
            let mark = unread.car_safe().symbol_name(vm);
            (is_reread, is_recorded) = (mark != "t", mark != "no-record");
            event = if is_reread && is_recorded { unread } else { unread.cdr_safe() };
        } else if let Some(unread) = dequeue(vm, "unread-input-method-events")? {
            event = unread;
        } else if let Some(typed) = macros::next_event(vm)? {
            (event, is_reread) = (typed, false);
        } else {
            return Ok(None);
        }
        if uses_input_method && !is_composed {
            event = compose(vm, event)?.unwrap_or(NIL);
        }
    }
    if is_recorded && var!(vm, "executing-kbd-macro").is_nil() {
        macros::store_event(vm, event);
        remember(vm, event);
    }
    let keys = state!(vm, "command keys");
    if !is_reread || keys.is_nil() {
        state!(vm, "command keys" = vm.appended(keys, event));
    }
    state!(vm, "events read" = events_read(vm) + 1);
    set_var!(vm, "last-input-event", event).map(|()| Some(event))
}

pub(crate) fn events_read(vm: &mut Vm) -> usize {
    state!(vm, "events read").as_natural().unwrap_or(0)
}

pub(crate) fn check_interaction(vm: &mut Vm) -> Result<()> {
    if var!(vm, "inhibit-interaction").is_nil() {
        Ok(())
    } else {
        Err(vm.signal_named("inhibited-interaction", &[]))
    }
}

fn run_timers(vm: &mut Vm) -> Result<()> {
    call!(vm, "accept-process-output", NIL, 0u32).map(drop)
}

/// The next event. Where Emacs would wait for one, the timers that are due get to supply it.
pub(crate) fn await_event(vm: &mut Vm, uses_input_method: bool) -> Result<Option<Value>> {
    match next_event(vm, uses_input_method)? {
        None if var!(vm, "executing-kbd-macro").is_nil() => {
            run_timers(vm).and_then(|()| next_event(vm, uses_input_method))
        }
        event => Ok(event),
    }
}

#[primitive("read-event")]
fn read_event(vm: &mut Vm, prompt: OrNil, inherit_input_method: OrNil, seconds: OrNil) -> Result<Value> {
    check_interaction(vm)?;
    if prompt.is_non_nil() {
        vm.with_bindings(|vm| {
            bind!(vm, "message-log-max", NIL).and_then(|()| call!(vm, "message", "%s", prompt))
        })?;
    }
    let keys = Keys::save(vm);
    let event = await_event(vm, inherit_input_method.is_non_nil())?;
    if seconds.is_non_nil() {
        keys.restore(vm);
    }
    match event {
        Some(event) => Ok(event),
        None if var!(vm, "executing-kbd-macro").is_non_nil() => Ok(Value::fixnum(-1)),
        None if seconds.is_non_nil() => call!(vm, "sleep-for", seconds),
        None => Err(signal!(vm, "end-of-file", "Error reading from stdin")),
    }
}

/// Reads an event, and gives a function key such as `return` as its character.
fn read_as_char(vm: &mut Vm, prompt: Value, inherit: Value, seconds: Value) -> Result<Value> {
    let event = read_event(vm, prompt, inherit, seconds)?;
    Ok(get!(vm, event, "ascii-character").or(event))
}

#[primitive("read-char")]
fn read_char(vm: &mut Vm, prompt: OrNil, inherit: OrNil, seconds: OrNil) -> Result<Value> {
    let event = read_as_char(vm, prompt, inherit, seconds)?;
    if event.is_nil() || event.is_fixnum() {
        return Ok(event);
    }
    set_var!(vm, "unread-command-events", list!(vm, event))?;
    Err(vm.error("Non-character input-event"))
}

#[primitive("read-char-exclusive")]
fn read_char_exclusive(vm: &mut Vm, prompt: OrNil, inherit: OrNil, seconds: OrNil) -> Result<Value> {
    std::iter::repeat_with(|| read_as_char(vm, prompt, inherit, seconds))
        .find(|event| !matches!(event, Ok(event) if event.is_non_nil() && !event.is_fixnum()))
        .unwrap_or(Ok(NIL))
}

/// The events of this command, and how many of them precede its last key sequence.
#[derive(Clone, Copy)]
pub(crate) struct Keys {
    pub events: Value,
    pub earlier: usize,
}

impl Keys {
    pub fn save(vm: &mut Vm) -> Keys {
        let earlier = state!(vm, "earlier command keys").as_natural().unwrap_or(0);
        Keys { events: state!(vm, "command keys"), earlier }
    }

    pub fn restore(self, vm: &mut Vm) {
        state!(vm, "command keys" = self.events);
        state!(vm, "earlier command keys" = self.earlier);
    }

    pub fn clear(vm: &mut Vm) {
        Keys { events: NIL, earlier: 0 }.restore(vm);
    }
}

/// A string for keys that are all ASCII, with or without meta, and otherwise a vector.
pub(crate) fn as_array(vm: &mut Vm, events: &[Value]) -> Value {
    let byte = |event: &Value| {
        let code = event.as_fixnum()?;
        let char = u8::try_from(code & !META).ok().filter(u8::is_ascii)?;
        Some(if code & META == 0 { char } else { char | 0x80 })
    };
    match events.iter().map(byte).collect::<Option<Vec<u8>>>() {
        Some(bytes) => vm.string_of_bytes(&bytes, false).into(),
        None => vm.vector(events).into(),
    }
}

fn vector_of(vm: &mut Vm, events: impl Iterator<Item = Value>) -> Vector {
    vm.vector(&events.collect::<Vec<_>>())
}

#[primitive("this-command-keys-vector")]
pub(crate) fn command_keys_vector(vm: &mut Vm) -> Vector {
    let keys = Keys::save(vm);
    vector_of(vm, keys.events.items())
}

#[primitive("this-command-keys")]
fn command_keys(vm: &mut Vm) -> Value {
    let keys = command_keys_vector(vm);
    as_array(vm, keys.slots().as_slice())
}

#[primitive("this-single-command-keys")]
fn single_command_keys(vm: &mut Vm) -> Vector {
    let keys = Keys::save(vm);
    vector_of(vm, keys.events.items().skip(keys.earlier))
}

#[primitive("this-single-command-raw-keys")]
fn raw_keys(vm: &mut Vm) -> Vector {
    let events = state!(vm, "raw keys");
    vector_of(vm, events.items())
}

#[primitive("clear-this-command-keys")]
fn clear_keys(vm: &mut Vm, keep_record: bool) {
    Keys::clear(vm);
    if !keep_record {
        state!(vm, "recent keys" = NIL);
    }
}

#[primitive("set--this-command-keys")]
fn set_command_keys(vm: &mut Vm, keys: LispString) {
    // The one caller spells a leading M-x as the character 248.
    let events = keys
        .chars()
        .enumerate()
        .map(|(index, char)| Value::fixnum(if (index, char) == (0, 248) { META | 120 } else { char.into() }));
    Keys { events: vm.list_of(events), earlier: 0 }.restore(vm);
}

fn recent_limit(vm: &mut Vm) -> usize {
    state!(vm, "recent keys limit").as_natural().unwrap_or(300)
}

/// Adds an event, or a (nil . COMMAND), to what `recent-keys` reports.
pub(crate) fn remember(vm: &mut Vm, entry: Value) {
    let entries = cons!(vm, entry, state!(vm, "recent keys"));
    if let Some(last) = entries.tails().nth(recent_limit(vm) - 1) {
        last.set_cdr(vm, NIL);
    }
    state!(vm, "recent keys" = entries);
}

#[primitive("recent-keys")]
fn recent_keys(vm: &mut Vm, with_commands: bool) -> Vector {
    let is_wanted = |entry: &Value| with_commands || !entry.is_cons() || entry.car_safe().is_non_nil();
    let entries: Vec<Value> = state!(vm, "recent keys").items().filter(is_wanted).collect();
    vector_of(vm, entries.into_iter().rev())
}

#[primitive("lossage-size")]
fn lossage_size(vm: &mut Vm, size: OrNil) -> Result<usize> {
    match size.as_natural() {
        Some(100..) => state!(vm, "recent keys limit" = size),
        Some(_) => return Err(signal!(vm, "user-error", "Value must be >= 100")),
        None if size.is_nil() => {}
        None => return Err(signal!(vm, "user-error", "Value must be a positive integer")),
    }
    Ok(recent_limit(vm))
}

#[primitive("input-pending-p")]
fn input_pending_p(vm: &mut Vm, check_timers: bool) -> Result<bool> {
    let is_pending = var!(vm, "unread-command-events").is_cons()
        || var!(vm, "unread-post-input-method-events").is_cons()
        || var!(vm, "unread-input-method-events").is_cons();
    if check_timers && !is_pending {
        run_timers(vm)?;
    }
    Ok(is_pending)
}

#[primitive("discard-input")]
fn discard_input(vm: &mut Vm) -> Result<()> {
    if var!(vm, "defining-kbd-macro").is_non_nil() {
        macros::finish_recording(vm)?;
    }
    set_var!(vm, "unread-command-events", NIL)
}

#[primitive("current-input-mode")]
fn input_mode(vm: &mut Vm) -> Value {
    list!(vm, T, NIL, T, 7u32)
}

/// There is no mouse, so only the variable changes.
#[primitive("internal--track-mouse")]
fn track_mouse(vm: &mut Vm, body: Value) -> Result<Value> {
    vm.with_bindings(|vm| bind!(vm, "track-mouse", T).and_then(|()| vm.funcall(body, &[])))
}
