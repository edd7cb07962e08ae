//! Reading events. Batch mode has no keyboard: they come from `unread-command-events` and from keyboard macros.

use crate::events::{META, as_character};
use crate::windows::configurations;
use crate::{macros, waiting};
use lisp_vm::*;
use std::time::{Duration, Instant};

state! {
    EVENTS_READ: usize;
    COMMAND_KEYS: Value;
    EARLIER_COMMAND_KEYS: usize;
    RECENT_KEYS: Value;
    RECENT_KEYS_LIMIT: Option<usize>;
}

/// Takes the first event off the list in a variable.
fn dequeue(vm: &mut Vm, queue: &str) -> Result<Option<Value>> {
    let queue = vm.intern(queue);
    let Some(events) = queue.value_or_nil(vm).as_cons() else { return Ok(None) };
    queue.set(vm, events.cdr()).map(|()| Some(events.car()))
}

/// How an event is to be read.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub uses_input_method: bool,
    /// Whether it is for a key sequence.
    pub has_keymap: bool,
    pub deadline: Option<Instant>,
}

/// Passes a printing character through the input method, and queues what that makes of it.
fn compose(vm: &mut Vm, event: Value, request: Request) -> Result<Option<Value>> {
    let method = var!(vm, "input-method-function");
    if !request.uses_input_method
        || method.is_nil()
        || !matches!(event.as_fixnum(), Some(32..=126 | 128..=255))
    {
        return Ok(Some(event));
    }
    let keys = Keys::save(vm);
    Keys::clear(vm);
    let events = vm.with_bindings(|vm| {
        if !request.has_keymap {
            bind!(vm, "input-method-use-echo-area", T)?;
        }
        call!(vm, method, event)
    })?;
    keys.restore(vm);
    let parts = [events.cdr_safe(), var!(vm, "unread-post-input-method-events")];
    set_var!(vm, "unread-post-input-method-events", lisp_data::append(vm, &parts)?)?;
    Ok(events.as_cons().map(Cons::car))
}

fn record(vm: &mut Vm, event: Value) -> Result<()> {
    if var!(vm, "executing-kbd-macro").is_non_nil()
        || var!(vm, "inhibit--record-char").is_non_nil() && var!(vm, "record-all-keys").is_nil()
    {
        return Ok(());
    }
    macros::store_event(vm, event);
    remember(vm, event);
    crate::terminal::dribble(vm, event);
    set_var!(
        vm,
        "num-nonmacro-input-events",
        var!(vm, "num-nonmacro-input-events").as_natural().unwrap_or(0) + 1
    )
}

/// The next event, which joins the keys of this command, unless there is no more input.
fn next_event(vm: &mut Vm, request: Request) -> Result<Option<Value>> {
    let (event, is_reread) = loop {
        let (event, is_reread, is_recorded) =
            if let Some(composed) = dequeue(vm, "unread-post-input-method-events")? {
                break (composed, true);
            } else if let Some(unread) = dequeue(vm, "unread-command-events")? {
                match unread.car_safe().symbol_name(vm) {
                    "t" => (unread.cdr_safe(), false, true),
                    "no-record" => (unread.cdr_safe(), true, false),
                    _ => (unread, true, true),
                }
            } else if let Some(unread) = dequeue(vm, "unread-input-method-events")? {
                (unread, true, true)
            } else if let Some(typed) = macros::next_event(vm)? {
                (typed, false, true)
            } else {
                return Ok(None);
            };
        let Some(event) = compose(vm, event, request)? else { continue };
        if is_recorded {
            record(vm, event)?;
        }
        if event.car_safe() != sym!(vm, "help-echo") {
            break (event, is_reread);
        }
    };
    let keys = COMMAND_KEYS.get(vm);
    if (!is_reread || keys.is_nil()) && request.deadline.is_none() {
        COMMAND_KEYS.set(vm, vm.appended(keys, event));
    }
    EVENTS_READ.set(vm, events_read(vm) + 1);
    set_var!(vm, "last-input-event", event)?;
    if var!(vm, "help-form").is_non_nil()
        && (event == var!(vm, "help-char") || var!(vm, "help-event-list").contains(event))
    {
        return show_help_form(vm);
    }
    Ok(Some(event))
}

/// Shows `help-form` until the next event, which is dropped if it is a space.
fn show_help_form(vm: &mut Vm) -> Result<Option<Value>> {
    let request = Request { uses_input_method: true, has_keymap: false, deadline: None };
    let configuration = configurations::current_configuration(vm, NIL)?;
    let event = vm.protecting(
        |vm| call!(vm, "help-form-show").and_then(|_| await_event(vm, request)),
        |vm| configurations::set_configuration(vm, configuration, NIL, NIL).map(drop),
    )?;
    if event == Some(Value::fixnum(32)) { await_event(vm, request) } else { Ok(event) }
}

pub(crate) fn has_queued_events(vm: &mut Vm) -> bool {
    var!(vm, "unread-command-events").is_cons()
        || var!(vm, "unread-post-input-method-events").is_cons()
        || var!(vm, "unread-input-method-events").is_cons()
}

pub(crate) fn events_read(vm: &Leaf) -> usize {
    EVENTS_READ.get(vm)
}

pub(crate) fn check_interaction(vm: &mut Vm) -> Result<()> {
    if var!(vm, "inhibit-interaction").is_nil() {
        Ok(())
    } else {
        Err(vm.signal_named("inhibited-interaction", &[]))
    }
}

/// The next event, which timers and filters may supply. There is none if the time is up, or nothing could supply one.
pub(crate) fn await_event(vm: &mut Vm, request: Request) -> Result<Option<Value>> {
    loop {
        if let Some(event) = next_event(vm, request)? {
            return Ok(Some(event));
        }
        if !waiting::until_event(vm, request.deadline)? {
            return Ok(None);
        }
    }
}

#[primitive("read-event")]
fn read_event(vm: &mut Vm, prompt: OrNil, inherit_input_method: OrNil, seconds: OrNil) -> Result<Value> {
    check_interaction(vm)?;
    if prompt.is_non_nil() {
        vm.check::<LispString>(prompt)?;
        vm.with_bindings(|vm| {
            bind!(vm, "message-log-max", NIL).and_then(|()| crate::messages::show(vm, prompt))
        })?;
    }
    let seconds = seconds.as_float().or(seconds.as_fixnum().map(|seconds| seconds as f64));
    let deadline = seconds
        .map(|seconds| Instant::now() + Duration::try_from_secs_f64(seconds.min(1e9)).unwrap_or_default());
    match await_event(
        vm,
        Request { uses_input_method: inherit_input_method.is_non_nil(), has_keymap: false, deadline },
    )? {
        Some(event) => Ok(event),
        None if deadline.is_some() => Ok(NIL),
        // Emacs would wait forever.
        None => Err(signal!(vm, "end-of-file", "Error reading from stdin")),
    }
}

/// Reads an event, and gives a function key such as `return` as its character.
fn read_as_char(vm: &mut Vm, prompt: Value, inherit: Value, seconds: Value) -> Result<Value> {
    let event = read_event(vm, prompt, inherit, seconds)?;
    Ok(as_character(vm, event).unwrap_or(event))
}

#[primitive("read-char")]
pub(crate) fn read_char(vm: &mut Vm, prompt: OrNil, inherit: OrNil, seconds: OrNil) -> Result<Value> {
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
        let earlier = EARLIER_COMMAND_KEYS.get(vm);
        Keys { events: COMMAND_KEYS.get(vm), earlier }
    }

    pub fn restore(self, vm: &mut Vm) {
        COMMAND_KEYS.set(vm, self.events);
        EARLIER_COMMAND_KEYS.set(vm, self.earlier);
    }

    pub fn clear(vm: &mut Vm) {
        Keys { events: NIL, earlier: 0 }.restore(vm);
    }
}

/// A string for keys that are all ASCII, with or without meta, and otherwise a vector.
pub(crate) fn as_array(vm: &Leaf, events: &[Value]) -> Value {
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
    let mut all = ValueVec::default();
    all.extend(vm, events);
    vm.vector(&all)
}

#[primitive("this-command-keys-vector")]
pub(crate) fn command_keys_vector(vm: &mut Vm) -> Vector {
    let keys = Keys::save(vm);
    vector_of(vm, keys.events.items())
}

#[primitive("this-command-keys")]
fn command_keys(vm: &mut Vm) -> Value {
    let keys = command_keys_vector(vm);
    as_array(vm, keys.as_slice(vm))
}

#[primitive("this-single-command-keys")]
fn single_command_keys(vm: &mut Vm) -> Vector {
    let keys = Keys::save(vm);
    vector_of(vm, keys.events.items().skip(keys.earlier))
}

#[primitive("this-single-command-raw-keys")]
fn raw_keys(vm: &mut Vm) -> Vector {
    let events = crate::key_sequences::RAW_KEYS.get(vm);
    vector_of(vm, events.items())
}

#[primitive("clear-this-command-keys")]
fn clear_keys(vm: &mut Vm, keep_record: bool) {
    Keys::clear(vm);
    if !keep_record {
        RECENT_KEYS.set(vm, NIL);
    }
}

#[primitive("set--this-command-keys")]
fn set_command_keys(vm: &mut Vm, keys: LispString) {
    // The one caller spells a leading M-x as the character 248.
    let events = keys
        .chars(vm)
        .enumerate()
        .map(|(index, char)| Value::fixnum(if (index, char) == (0, 248) { META | 120 } else { char.into() }));
    Keys { events: vm.list_of(events), earlier: 0 }.restore(vm);
}

fn recent_limit(vm: &mut Vm) -> usize {
    RECENT_KEYS_LIMIT.get(vm).unwrap_or(300)
}

/// Adds an event, or a (nil . COMMAND), to what `recent-keys` reports.
pub(crate) fn remember(vm: &mut Vm, entry: Value) {
    let entries = cons!(vm, entry, RECENT_KEYS.get(vm));
    if let Some(last) = entries.tails().nth(recent_limit(vm) - 1) {
        last.set_cdr(vm, NIL);
    }
    RECENT_KEYS.set(vm, entries);
}

#[primitive("recent-keys")]
fn recent_keys(vm: &mut Vm, with_commands: bool) -> Vector {
    let is_wanted = |entry: &Value| with_commands || !entry.is_cons() || entry.car_safe().is_non_nil();
    let newest_first = RECENT_KEYS.get(vm);
    let entries = newest_first.items().filter(is_wanted).fold(NIL, |later, entry| vm.cons(entry, later));
    vector_of(vm, entries.items())
}

#[primitive("lossage-size")]
fn lossage_size(vm: &mut Vm, size: OrNil) -> Result<usize> {
    match size.as_natural() {
        size @ Some(100..) => RECENT_KEYS_LIMIT.set(vm, size),
        Some(_) => return Err(signal!(vm, "user-error", "Value must be >= 100")),
        None if size.is_nil() => {}
        None => return Err(signal!(vm, "user-error", "Value must be a positive integer")),
    }
    Ok(recent_limit(vm))
}

#[primitive("input-pending-p")]
fn input_pending_p(vm: &mut Vm, check_timers: bool) -> Result<bool> {
    let is_pending = has_queued_events(vm);
    if check_timers && !is_pending {
        lisp_process::run_timers(vm)?;
    }
    Ok(is_pending)
}

#[primitive("discard-input")]
pub(crate) fn discard_input(vm: &mut Vm) -> Result<()> {
    if var!(vm, "defining-kbd-macro").is_non_nil() {
        macros::finish_recording(vm)?;
    }
    set_var!(vm, "unread-command-events", NIL)
}

/// There is no mouse, so only the variable changes.
#[primitive("internal--track-mouse")]
fn track_mouse(vm: &mut Vm, body: Value) -> Result<Value> {
    vm.with_bindings(|vm| bind!(vm, "track-mouse", T).and_then(|()| vm.funcall(body, &[])))
}
