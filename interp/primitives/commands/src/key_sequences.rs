//! Reading events until they make up a key, through the maps that translate keys.

use crate::events::{Fallback, click_place, events_of, fallback, without_shift};
use crate::keyboard::{Keys, Request, as_array, await_event, check_interaction, has_queued_events};
use crate::keymaps::{active_maps, keymapp, lookup_key};
use crate::macros;
use lisp_vm::*;

state! {
    pub(crate) RAW_KEYS: Value;
}

const LONGEST_KEY: usize = 30;

fn lookup(vm: &mut Vm, maps: Value, events: &[Value]) -> Result<Value> {
    // An event that was read is never a list of modifiers, though it may look like one.
    let mut heads = ValueVec::default();
    heads.extend(vm, events.iter().map(|&event| event.as_cons().map_or(event, Cons::car)));
    let key = vm.vector(&heads);
    lookup_key(vm, maps, key.into(), true)
}

/// A translation map's progress: the events from `start` to `end` are a prefix in it.
struct Translator {
    map: Value,
    start: usize,
    end: usize,
}

impl Translator {
    fn skip_to(&mut self, index: usize) {
        (self.start, self.end) = (index, index);
    }

    /// Scans up to `limit`, and says whether it replaced events. They must reach at least to `least_end`.
    fn translate(
        &mut self,
        vm: &mut Vm,
        events: &mut ValueVec,
        limit: usize,
        least_end: usize,
        prompt: Value,
    ) -> Result<bool> {
        while self.end < limit {
            self.end += 1;
            let (key, applies) = (vm.vector(&events[self.start..self.end]), self.end >= least_end);
            let mut found = lookup(vm, self.map, &events[self.start..self.end])?;
            if keymapp(vm, found)? {
                continue;
            } else if applies && lisp_control::functionp(vm, found) {
                found = vm.with_bindings(|vm| {
                    bind!(vm, "current-key-remap-sequence", key)?;
                    call!(vm, found, prompt)
                })?;
            }
            if applies && (found.is_vector() || found.is_string()) {
                let (new, rest) = (events_of(vm, found)?, vm.list(&events[self.end..]));
                events.truncate(self.start);
                events.extend(vm, new.iter().copied().chain(rest.items()));
                self.skip_to(self.start + new.len());
                return Ok(true);
            }
            self.skip_to(self.start + 1);
        }
        Ok(false)
    }
}

/// The three translation maps. Each sees only the events that the one before it is done with.
struct Translators([Translator; 3]);

impl Translators {
    fn new(vm: &mut Vm) -> Translators {
        let maps = [
            var!(vm, "input-decode-map"),
            var!(vm, "local-function-key-map"),
            var!(vm, "key-translation-map"),
        ];
        Translators(maps.map(|map| Translator { map, start: 0, end: 0 }))
    }

    /// Makes one translation if it can. Function keys stand in only for the end of a key that is unbound.
    fn translate(&mut self, vm: &mut Vm, events: &mut ValueVec, bound: Value, prompt: Value) -> Result<bool> {
        let ([decoding, function_keys, last], len) = (&mut self.0, events.len());
        if decoding.translate(vm, events, len, 0, prompt)? {
            return Ok(true);
        }
        let is_unbound = bound.is_nil() || bound == sym!(vm, "undefined");
        if !is_unbound && !keymapp(vm, bound)? && decoding.start == len {
            function_keys.skip_to(len);
        }
        let least_end = if is_unbound { len } else { usize::MAX };
        let (changed, earlier) = if function_keys.translate(vm, events, decoding.start, least_end, prompt)? {
            (true, 1)
        } else {
            (last.translate(vm, events, function_keys.start, 0, prompt)?, 2)
        };
        for translator in &mut self.0[..earlier] {
            translator.start = (translator.start + events.len()).saturating_sub(len);
            translator.end = (translator.end + events.len()).saturating_sub(len);
        }
        Ok(changed)
    }
}

/// Prepares the last event for lookup, in case it is from the mouse. Says whether it is kept at all.
fn settle_click(vm: &mut Vm, maps: &mut Value, events: &mut ValueVec) -> Result<bool> {
    let (mut start, original) = (events.len() - 1, events[events.len() - 1]);
    let (place, area) = (click_place(vm, original), original.nth(1).nth(1));
    // A click outside the text has the name of its area for a prefix.
    if place.is_cons() && area.is_symbol()
        || matches!(area.symbol_name(vm), "menu-bar" | "tab-bar" | "tool-bar")
    {
        if start > 0 && events[start - 1] == area {
            start -= 1;
        } else {
            events.set(vm, start, area);
            events.push(vm, original);
        }
    }
    if start == 0 && place.is_cons() {
        *maps = active_maps(vm, true, place)?;
    }
    let last = events.len() - 1;
    loop {
        let bound = lookup(vm, *maps, events)?;
        if bound.is_non_nil() && !bound.is_fixnum() {
            return Ok(true);
        }
        match fallback(vm, events[last]) {
            Fallback::Simpler(event) => events.set(vm, last, event),
            Fallback::Ignore => {
                events.truncate(start);
                return Ok(false);
            }
            Fallback::None => {
                events.set(vm, last, original);
                return Ok(true);
            }
        }
    }
}

/// Reads events until they are bound to something other than a prefix. Returns them and that binding.
pub(crate) fn read_key(vm: &mut Vm, prompt: Value, keep_case: bool) -> Result<Option<(Vector, Value)>> {
    let (mut events, mut raw, mut translators) = (ValueVec::default(), NIL, Translators::new(vm));
    let (before, mut shifted, mut maps) = (Keys::save(vm).events, None, NIL);
    let note = |vm: &mut Vm, events: &[Value]| {
        let all = vm.list_of(before.items().chain(events.iter().copied()));
        Keys { events: all, earlier: before.items().count() }.restore(vm);
    };
    RAW_KEYS.set(vm, NIL);
    let bound = 'read: loop {
        note(vm, &events);
        if macros::is_exhausted(vm) && !has_queued_events(vm) {
            return Ok(None);
        }
        let Some(event) = await_event(
            vm,
            Request { uses_input_method: events.is_empty(), has_keymap: true, deadline: None },
        )?
        else {
            return Ok(None);
        };
        set_var!(vm, "quit-flag", NIL)?;
        raw = vm.appended(raw, event);
        RAW_KEYS.set(vm, raw);
        if events.is_empty() {
            maps = active_maps(vm, true, NIL)?;
        }
        events.push(vm, event);
        loop {
            if events.last().is_some_and(|last| !last.is_fixnum())
                && !settle_click(vm, &mut maps, &mut events)?
            {
                translators
                    .0
                    .iter_mut()
                    .for_each(|translator| translator.skip_to(translator.start.min(events.len())));
                break;
            }
            if events.len() > LONGEST_KEY {
                bail!(vm, "Key sequence too long");
            }
            note(vm, &events);
            let mut bound = lookup(vm, maps, &events)?;
            if let Some(len) = bound.as_natural() {
                bound = lookup(vm, maps, &events[..len])?;
                if bound.is_non_nil() {
                    events.truncate(len);
                    break 'read bound;
                }
            }
            if translators.translate(vm, &mut events, bound, prompt)? {
                continue;
            } else if events.is_empty() || keymapp(vm, bound)? {
                break;
            } else if bound.is_non_nil() {
                break 'read bound;
            }
            let index = events.len() - 1;
            let last = events[index];
            if index > 0 && (last == var!(vm, "help-char") || var!(vm, "help-event-list").contains(last)) {
                break 'read var!(vm, "prefix-help-command");
            } else if translators.0[2].start <= index {
                break;
            }
            let Some(plain) = without_shift(vm, last) else { break 'read NIL };
            shifted = Some((index, last));
            events.truncate(index);
            events.push(vm, plain);
            translators.0[1..].iter_mut().for_each(|translator| translator.skip_to(0));
        }
    };
    match shifted {
        Some((index, original)) if index + 1 == events.len() && (keep_case || bound.is_nil()) => {
            events.truncate(index);
            events.push(vm, original);
        }
        Some(_) => set_var!(vm, "this-command-keys-shift-translated", T)?,
        None => {}
    }
    note(vm, &events);
    set_var!(vm, "last-nonmenu-event", events.last().copied())?;
    Ok(Some((vm.vector(&events), bound)))
}

#[primitive("read-key-sequence-vector")]
pub(crate) fn read_key_vector(
    vm: &mut Vm,
    prompt: Value,
    continues: bool,
    keep_case: bool,
    _switch_frame: OrNil,
    in_loop: OrNil,
    _no_conversion: OrNil,
) -> Result<Vector> {
    check_interaction(vm)?;
    if prompt.is_non_nil() {
        vm.check::<LispString>(prompt)?;
    }
    if !continues {
        Keys::clear(vm);
    }
    let key = vm.with_bindings(|vm| {
        bind!(vm, "input-method-exit-on-first-char", in_loop.is_nil())?;
        bind!(vm, "input-method-use-echo-area", in_loop.is_nil())?;
        read_key(vm, prompt, keep_case)
    })?;
    match key {
        Some((key, _)) => Ok(key),
        None if var!(vm, "executing-kbd-macro").is_non_nil() => Ok(vm.vector(&[])),
        None => Err(signal!(vm, "end-of-file", "Error reading from stdin")),
    }
}

#[primitive("read-key-sequence")]
pub(crate) fn read_key_sequence(
    vm: &mut Vm,
    prompt: Value,
    continues: bool,
    keep_case: bool,
    switch_frame: OrNil,
    in_loop: OrNil,
    no_conversion: OrNil,
) -> Result<Value> {
    read_key_vector(vm, prompt, continues, keep_case, switch_frame, in_loop, no_conversion)
        .map(|key| as_array(vm, key.as_slice(vm)))
}
