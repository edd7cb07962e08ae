//! Keymaps: lists that start with `keymap`, whose parents are their tails.

use crate::events::{
    META, canonical, check_bindable, click_place, events_of, key_description, with_descriptions_converted,
};
use crate::windows::Window;
use lisp_text::encoding::MAX_CHAR;
use lisp_vm::*;

state! {
    GLOBAL_KEYMAP: Value;
}

fn marker(vm: &mut Vm) -> Value {
    quote!(vm, "keymap")
}

/// The keymap that an object is or names. With `load`, one that is autoloaded is loaded.
#[inline]
fn resolve(vm: &mut Vm, object: Value, load: bool) -> Result<Option<Cons>> {
    let (mut definition, marker) = (vm.indirect_function(object), marker(vm));
    if load && object.is_symbol() && definition.is_autoload() && definition.autoload_type() == marker {
        definition = vm.autoload(definition, object, NIL)?;
    }
    Ok(definition.as_cons().filter(|map| map.car() == marker))
}

pub(crate) fn keymap(vm: &mut Vm, object: Value) -> Result<Cons> {
    resolve(vm, object, true)?.ok_or_else(|| vm.wrong_type("keymapp", object))
}

/// Keymaps and menu items may contain themselves.
fn check_depth(vm: &mut Vm) -> Result<()> {
    if vm.native_stack_is_full() { Err(vm.error("Keymaps are nested too deeply")) } else { Ok(()) }
}

/// Notices that a walk through a keymap and its parents has come back to a place that it has passed.
#[derive(Default)]
struct Walk {
    steps: usize,
    landmark: Option<Value>,
}

impl Walk {
    fn pass(&mut self, vm: &mut Vm, place: Value) -> Result<()> {
        if self.landmark == Some(place) {
            return Err(signal!(vm, "circular-list", place));
        }
        self.steps += 1;
        if self.steps.is_power_of_two() {
            self.landmark = Some(place);
        }
        Ok(())
    }
}

/// The tails of a keymap that are its own, and not its parent's.
fn own_tails(vm: &mut Vm, map: Cons) -> impl Iterator<Item = Cons> + use<> {
    let marker = marker(vm);
    map.cdr().tails().take_while(move |tail| tail.car() != marker)
}

#[primitive("keymapp")]
#[inline]
pub(crate) fn keymapp(vm: &mut Vm, object: Value) -> Result<bool> {
    let definition = vm.indirect_function(object);
    Ok(resolve(vm, object, false)?.is_some()
        || object.is_symbol() && definition.is_autoload() && definition.autoload_type() == marker(vm))
}

#[primitive("make-sparse-keymap")]
fn make_sparse_keymap(vm: &mut Vm, prompt: Option<Value>) -> Value {
    cons!(vm, marker(vm), vm.list_of(prompt))
}

#[primitive("make-keymap")]
fn make_keymap(vm: &mut Vm, prompt: Option<Value>) -> Value {
    let marker = marker(vm);
    cons!(vm, marker, cons!(vm, CharTable::new(vm, marker, NIL, 0), vm.list_of(prompt)))
}

#[primitive("keymap-parent")]
fn parent(vm: &mut Vm, map: Value) -> Result<Option<Cons>> {
    let map = keymap(vm, map)?;
    let rest = own_tails(vm, map).last().unwrap_or(map).cdr();
    resolve(vm, rest, true)
}

#[primitive("set-keymap-parent")]
fn set_parent(vm: &mut Vm, map: Value, parent: Value) -> Result<Value> {
    let (map, parent) = (keymap(vm, map)?, if parent.is_nil() { NIL } else { keymap(vm, parent)?.into() });
    if parent.tails().any(|tail| tail == map) {
        bail!(vm, "Cyclic keymap inheritance");
    }
    own_tails(vm, map).last().unwrap_or(map).set_cdr(vm, parent);
    Ok(parent)
}

#[primitive("keymap-prompt")]
fn prompt(vm: &mut Vm, map: Value) -> Result<Value> {
    check_depth(vm)?;
    let Some(map) = resolve(vm, map, false)? else { return Ok(NIL) };
    for item in map.cdr().items() {
        let found = if item.is_cons() { prompt(vm, item)? } else { item };
        if found.is_string() {
            return Ok(found);
        }
    }
    Ok(NIL)
}

/// The command or keymap inside a binding, which may be a menu item.
#[primitive("keymap--get-keyelt")]
pub(crate) fn definition(vm: &mut Vm, mut binding: Value, filters: Value) -> Result<Value> {
    let mut walk = Walk::default();
    loop {
        walk.pass(vm, binding)?;
        if binding.car_safe().is_string() {
            binding = binding.cdr_safe();
        } else if binding.car_safe() == sym!(vm, "menu-item") && binding.cdr_safe().is_cons() {
            let rest = binding.cdr_safe().cdr_safe();
            binding = if rest.is_cons() { rest.car_safe() } else { rest };
            if filters.is_non_nil()
                && let Some(filter) = rest.cdr_safe().plist_get(sym!(vm, ":filter"))
            {
                binding = vm.handling(sym::ERROR, |vm| call!(vm, filter, binding))?.unwrap_or(NIL);
            }
        } else {
            return Ok(binding);
        }
    }
}

fn meta_prefix(vm: &mut Vm) -> Value {
    Value::fixnum(var!(vm, "meta-prefix-char").as_fixnum().filter(|code| code & META == 0).unwrap_or(27))
}

/// The binding of one event among `entries`, or `None` if they do not mention it. Prefix maps are combined.
fn binding(
    vm: &mut Vm,
    entries: Value,
    event: Value,
    defaults: bool,
    inherits: bool,
) -> Result<Option<Value>> {
    check_depth(vm)?;
    if let Some(code) = event.as_fixnum().filter(|code| code & META != 0) {
        let prefix = meta_prefix(vm);
        let inner = binding(vm, entries, prefix, defaults, inherits)?.unwrap_or(NIL);
        return match resolve(vm, inner, true)? {
            Some(map) => binding(vm, map.cdr(), Value::fixnum(code - META), defaults, inherits),
            None if defaults => binding(vm, entries, T, false, inherits),
            None => Ok(None),
        };
    }
    let (marker, mut maps, mut found, mut default, mut rest) =
        (marker(vm), ValueVec::default(), None, None, entries);
    let mut walk = Walk::default();
    while let Some(tail) = rest.as_cons().map_or_else(|| resolve(vm, rest, true), |tail| Ok(Some(tail)))? {
        walk.pass(vm, tail.into())?;
        let (entry, mut value) = (tail.car(), None);
        rest = tail.cdr();
        if entry == marker {
            if !inherits || found.is_some() && maps.is_empty() {
                break;
            } else if !maps.is_empty() {
                let inherited = binding(vm, rest, event, defaults, true)?.unwrap_or(NIL);
                let (inherited, own) = (resolve(vm, inherited, true)?, vm.list(&maps));
                if let Some(inherited) = inherited {
                    return Ok(Some(cons!(vm, marker, lisp_data::nconc(vm, &[own, inherited.into()])?)));
                }
                break;
            }
        } else if let Some(inner) = (entry.car_safe() == marker || entry.is_symbol())
            .then(|| resolve(vm, entry, true))
            .transpose()?
            .flatten()
        {
            value = binding(vm, inner.cdr(), event, defaults, inherits)?;
        } else if let Some(entry) = entry.as_cons() {
            value = (entry.car() == event).then(|| entry.cdr());
            default = default.or((defaults && entry.car() == T).then(|| entry.cdr()));
        } else if let Some(vector) = entry.as_vector() {
            value = event.as_natural().and_then(|index| vector.slots().try_get(index));
        } else if let Some(table) = CharTable::of(entry) {
            value = event.as_char().and_then(|char| table.get(char).non_nil());
        }
        let Some(value) = value else { continue };
        let value = definition(vm, if value == T { NIL } else { value }, T)?;
        if keymapp(vm, value)? {
            maps.push(vm, value);
        } else if maps.is_empty() {
            found = Some(value);
        }
        if value.is_non_nil() && maps.last() != Some(&value) {
            break;
        }
    }
    match maps[..] {
        [] => found.or(default).map(|value| definition(vm, value, T)).transpose(),
        [map] => Ok(Some(map)),
        _ => Ok(Some(cons!(vm, marker, vm.list(&maps)))),
    }
}

fn store(vm: &mut Vm, map: Cons, event: Value, value: Value, remove: bool) -> Result<()> {
    check_depth(vm)?;
    if event == marker(vm) {
        bail!(vm, "‘keymap’ is reserved for embedded parent maps");
    }
    let range = if event.is_cons() || event.as_char().is_some() {
        Some(lisp_buffer::tables::char_range(vm, event)?)
    } else {
        None
    };
    let (marker, mut place, mut previous) = (marker(vm), map, map);
    for tail in own_tails(vm, map) {
        let entry = tail.car();
        if let Some(table) = CharTable::of(entry) {
            if let Some((from, to)) = range {
                table.set_range(vm, from, to, if remove { NIL } else { value.or(T) });
                return Ok(());
            }
            place = tail;
        } else if let Some(vector) = entry.as_vector() {
            if let Some(index) = event.as_natural().filter(|&index| index < vector.slots().len()) {
                vector.slots().set(vm, index, value);
                return Ok(());
            }
            place = tail;
        } else if let Some(entry) = entry.as_cons() {
            if entry.car() == marker {
                return store(vm, entry, event, value, remove);
            } else if entry.car() == event {
                if remove {
                    previous.set_cdr(vm, tail.cdr())
                } else {
                    entry.set_cdr(vm, value)
                }
                return Ok(());
            }
        }
        previous = tail;
    }
    if !remove {
        let entry = match range.filter(|_| event.is_cons()) {
            Some((from, to)) => Some(CharTable::new(vm, marker, NIL, 0))
                .inspect(|table| table.set_range(vm, from, to, value.or(T)))
                .map_or(NIL, Value::from),
            None => vm.cons(event, value),
        };
        let tail = vm.cons(entry, place.cdr());
        place.set_cdr(vm, tail);
    }
    Ok(())
}

/// The events of a key, where a vector of one string is a key in the syntax of `kbd`.
fn key_events(vm: &mut Vm, key: Value) -> Result<ValueVec> {
    let text = key
        .as_vector()
        .filter(|vector| vector.slots().len() == 1)
        .map(|vector| vector.slots().get(0))
        .filter(|text| text.is_string());
    let key = match text {
        Some(text) if call!(vm, "key-valid-p", text)?.is_non_nil() => call!(vm, "key-parse", text)?,
        _ => key,
    };
    events_of(vm, key)
}

#[primitive("define-key")]
fn define_key(vm: &mut Vm, map: Value, key: Value, value: Value, remove: bool) -> Result<Value> {
    let (mut map, mut events) = (keymap(vm, map)?, ValueVec::default());
    for &event in key_events(vm, key)?.iter() {
        let event = canonical(vm, event)?;
        check_bindable(vm, event)?;
        let parts = event
            .as_fixnum()
            .filter(|code| code & META != 0)
            .map_or([None, Some(event)], |code| [Some(meta_prefix(vm)), Some(Value::fixnum(code - META))]);
        events.extend(vm, parts.into_iter().flatten());
    }
    let Some((&last, prefix)) = events.split_last() else { return Ok(NIL) };
    let value = with_descriptions_converted(vm, value)?;
    for (index, &event) in prefix.iter().enumerate() {
        let mut inner = binding(vm, map.cdr(), event, false, false)?.unwrap_or(NIL);
        if inner.is_nil() {
            inner = make_sparse_keymap(vm, None);
            store(vm, map, event, inner, false)?;
        }
        let Some(inner) = resolve(vm, inner, true)? else {
            let start = vm.list(&prefix[..=index]);
            bail!(
                vm,
                "Key sequence {} starts with non-prefix key {}",
                key_description(vm, key, NIL)?.to_text(),
                key_description(vm, start, NIL)?.to_text()
            )
        };
        map = inner;
    }
    store(vm, map, last, value, remove).map(|()| value)
}

/// A menu's key may also be written as its labels are, with capitals and spaces.
#[primitive("lookup-key")]
fn lookup_key_or_labels(vm: &mut Vm, maps: Value, key: Value, defaults: bool) -> Result<Value> {
    let mut found = lookup_key(vm, maps, key, defaults)?;
    let menu_bar = quote!(vm, "menu-bar");
    let Some(key) = key.as_vector().filter(|key| key.slots().iter().next() == Some(menu_bar)) else {
        return Ok(found);
    };
    for space in [" ", "-"] {
        if found.is_nil() || found.is_fixnum() {
            let mut events = ValueVec::default();
            for event in key.slots().iter() {
                let label = event.symbol_name(vm).to_lowercase().replace(' ', space);
                let event = if label.is_empty() { event } else { vm.intern(&label).into() };
                events.push(vm, event);
            }
            let key = vm.vector(&events);
            found = lookup_key(vm, maps, key.into(), defaults)?;
        }
    }
    Ok(found)
}

pub(crate) fn lookup_key(vm: &mut Vm, maps: Value, key: Value, defaults: bool) -> Result<Value> {
    let (mut found, events) =
        (if maps.is_list() { maps } else { keymap(vm, maps)?.into() }, key_events(vm, key)?);
    for (index, &event) in events.iter().enumerate() {
        if index > 0 {
            let Some(map) = resolve(vm, found, true)? else { return Ok(Value::natural(index)) };
            found = map.into();
        }
        let (event, entries) =
            (canonical(vm, event)?, if found.car_safe() == marker(vm) { found.cdr_safe() } else { found });
        found = binding(vm, entries, event, defaults, true)?.unwrap_or(NIL);
    }
    Ok(found)
}

/// Visits the keymap's own bindings, and returns what follows them: its parent, or a keymap inside it.
fn visit_own(
    vm: &mut Vm,
    map: Value,
    visit: &mut dyn FnMut(&mut Vm, Value, Value) -> Result<()>,
) -> Result<Value> {
    let (marker, mut walk) = (marker(vm), Walk::default());
    let mut rest = if map.car_safe() == marker { map.cdr_safe() } else { map };
    while let Some(entry) = rest.as_cons().map(Cons::car).filter(|&entry| entry != marker)
        && entry.car_safe() != marker
        && (entry.is_cons() || !keymapp(vm, entry)?)
    {
        walk.pass(vm, rest)?;
        let plain = |value: Value| if value == T { NIL } else { value };
        if let Some(entry) = entry.as_cons() {
            visit(vm, entry.car(), plain(entry.cdr()))?;
        } else if let Some(vector) = entry.as_vector() {
            vector
                .slots()
                .iter()
                .enumerate()
                .try_for_each(|(index, value)| visit(vm, Value::natural(index), plain(value)))?;
        } else if let Some(table) = CharTable::of(entry) {
            for (from, to, value) in table.ranges(0, MAX_CHAR, true).filter(|range| range.2.is_non_nil()) {
                let event = if from == to { value!(vm, from) } else { cons!(vm, from, to) };
                visit(vm, event, plain(value))?;
            }
        }
        rest = rest.cdr_safe();
    }
    Ok(rest)
}

fn visit_all(
    vm: &mut Vm,
    map: Value,
    visit: &mut dyn FnMut(&mut Vm, Value, Value) -> Result<()>,
) -> Result<()> {
    check_depth(vm)?;
    let (mut rest, mut walk) = (Value::from(keymap(vm, map)?), Walk::default());
    while rest.is_cons() {
        walk.pass(vm, rest)?;
        rest = if keymapp(vm, rest.car_safe())? {
            visit_all(vm, rest.car_safe(), visit).map(|()| rest.cdr_safe())?
        } else {
            visit_own(vm, rest, visit)?
        };
        if !rest.is_cons() {
            rest = value!(vm, resolve(vm, rest, true)?);
        }
    }
    Ok(())
}

#[primitive("map-keymap-internal")]
fn map_keymap_internal(vm: &mut Vm, function: Value, map: Value) -> Result<Value> {
    keymap(vm, map).and_then(|map| {
        visit_own(vm, map.into(), &mut |vm, event, value| call!(vm, function, event, value).map(drop))
    })
}

#[primitive("map-keymap")]
fn map_keymap(vm: &mut Vm, function: Value, map: Value, sorted: bool) -> Result<()> {
    if sorted {
        call!(vm, "map-keymap-sorted", function, map).map(drop)
    } else {
        visit_all(vm, map, &mut |vm, event, value| call!(vm, function, event, value).map(drop))
    }
}

fn copy_binding(vm: &mut Vm, value: Value, depth: usize) -> Result<Value> {
    check_depth(vm)?;
    Ok(match value.as_cons() {
        Some(map) if map.car() == marker(vm) => copy(vm, map, depth + 1)?,
        Some(item) if item.car().is_string() => cons!(vm, item.car(), copy_binding(vm, item.cdr(), depth)?),
        Some(item) if item.car() == sym!(vm, "menu-item") && item.cdr().cdr_safe().is_cons() => {
            cons!(
                vm,
                item.car(),
                cons!(
                    vm,
                    value.nth(1),
                    cons!(vm, copy_binding(vm, value.nth(2), depth)?, item.cdr().cdr_safe().cdr_safe())
                )
            )
        }
        _ => value,
    })
}

fn copy(vm: &mut Vm, map: Cons, depth: usize) -> Result<Value> {
    if depth > 100 {
        bail!(vm, "Possible infinite recursion when copying keymap");
    }
    let (mut copied, mut rest) = (ListBuilder::default(), map.cdr());
    copied.push(vm, map.car());
    for tail in own_tails(vm, map) {
        let entry = match (tail.car().as_cons(), CharTable::of(tail.car()).map(|table| table.copy(vm))) {
            (Some(inner), _) if inner.car() == map.car() => copy(vm, inner, depth + 1)?,
            (Some(entry), _) => cons!(vm, entry.car(), copy_binding(vm, entry.cdr(), depth)?),
            (_, Some(table)) => {
                table.ranges(0, MAX_CHAR, false).try_for_each(|(from, to, value)| {
                    copy_binding(vm, value, depth).map(|value| table.set_range(vm, from, to, value))
                })?;
                table.into()
            }
            _ => tail.car().as_vector().map_or(tail.car(), |vector| vm.vector(vector.as_slice(vm)).into()),
        };
        copied.push(vm, entry);
        rest = tail.cdr();
    }
    Ok(copied.finish_with(vm, rest))
}

#[primitive("copy-keymap")]
fn copy_keymap(vm: &mut Vm, map: Value) -> Result<Value> {
    keymap(vm, map).and_then(|map| copy(vm, map, 0))
}

#[primitive("use-global-map")]
fn use_global_map(vm: &mut Vm, map: Value) -> Result<()> {
    keymap(vm, map).map(|map| GLOBAL_KEYMAP.set(vm, map.into()))
}

#[primitive("current-global-map")]
pub(crate) fn global_map(vm: &mut Vm) -> Value {
    GLOBAL_KEYMAP.get(vm)
}

#[primitive("use-local-map")]
pub(crate) fn use_local_map(vm: &mut Vm, map: Value) -> Result<()> {
    let map = if map.is_nil() { NIL } else { keymap(vm, map)?.into() };
    vm.buffer().set_keymap(vm, map);
    Ok(())
}

#[primitive("current-local-map")]
fn local_map(vm: &mut Vm) -> Value {
    vm.buffer().keymap()
}

/// A property list of the minor modes that are on, and their keymaps.
pub(crate) fn minor_modes(vm: &mut Vm) -> Value {
    let (overriding, plain) = (var!(vm, "minor-mode-overriding-map-alist"), var!(vm, "minor-mode-map-alist"));
    let (emulated, mut found) = (var!(vm, "emulation-mode-map-alists"), ListBuilder::default());
    for (source, is_last) in
        emulated.items().chain([overriding]).map(|source| (source, false)).chain([(plain, true)])
    {
        for entry in source.as_symbol().map_or(source, |name| name.value_or_nil(vm)).items() {
            let (mode, map) = (entry.car_safe(), vm.indirect_function(entry.cdr_safe()));
            if mode.as_symbol().is_some_and(|mode| mode.value_or_nil(vm).is_non_nil())
                && map.is_non_nil()
                && !(is_last && overriding.assq(mode).is_some())
            {
                found.push(vm, mode);
                found.push(vm, map);
            }
        }
    }
    found.finish()
}

#[primitive("current-minor-mode-maps")]
fn minor_mode_maps(vm: &mut Vm) -> Value {
    let modes = minor_modes(vm);
    vm.list_of(modes.pairs().map(|mode| mode.1))
}

#[primitive("minor-mode-key-binding")]
fn minor_mode_binding(vm: &mut Vm, key: Value, defaults: bool) -> Result<Value> {
    let mut found = NIL;
    for (mode, map) in minor_modes(vm).pairs() {
        let value = lookup_key(vm, map, key, defaults)?;
        if keymapp(vm, value)? {
            found = cons!(vm, vm.cons(mode, value), found);
        } else if value.is_non_nil() && !value.is_fixnum() && found.is_nil() {
            return Ok(list!(vm, vm.cons(mode, value)));
        }
    }
    lisp_data::nreverse(vm, found)
}

/// The keymap that a property gives at a position, or nil.
pub(crate) fn keymap_at(vm: &mut Vm, at: usize, property: &str) -> Result<Value> {
    let key = vm.intern(property);
    let value = match lisp_buffer::char_property(vm, vm.buffer(), at, key.into()).0 {
        NIL => lisp_buffer::properties::get_pos_property(vm, Position(at as i64), key.into(), NIL)?,
        value => value,
    };
    Ok(resolve(vm, value, false)?.map_or(NIL, Value::from))
}

#[primitive("current-active-maps")]
pub(crate) fn active_maps(vm: &mut Vm, overriding: bool, position: OrNil) -> Result<Value> {
    if let Some(buffer) =
        Window::of(position.car_safe()).and_then(Window::buffer).filter(|&buffer| buffer != vm.buffer())
    {
        return vm.in_buffer(buffer, |vm| active_maps(vm, overriding, position));
    }
    let (terminal, local) = if overriding {
        (var!(vm, "overriding-terminal-local-map"), var!(vm, "overriding-local-map"))
    } else {
        (NIL, NIL)
    };
    if terminal.is_nil() && local.is_non_nil() {
        return Ok(list!(vm, local, global_map(vm)));
    }
    let buffer = vm.buffer();
    let at = match vm.marker_as_number(position)?.as_fixnum() {
        Some(at) => Position(at)
            .within(buffer.start(), buffer.end())
            .ok_or_else(|| vm.args_out_of_range(&[buffer.into(), position]))?,
        None => {
            position.nth(5).as_natural().map_or(buffer.point(), |at| at.clamp(buffer.start(), buffer.end()))
        }
    };
    // A click on a displayed string finds the string's keymaps first.
    let (string, index) = (position.nth(4).car_safe().as_string(), position.nth(4).cdr_safe().as_natural());
    let plist = string
        .zip(index)
        .filter(|(string, index)| *index < string.len())
        .and_then(|(string, index)| Some(string.runs()?.at(index)))
        .unwrap_or(NIL);
    let mut find = |name: &str| match plist.plist_get(vm.intern(name)).and_then(Value::non_nil) {
        Some(map) => Ok(map),
        None => keymap_at(vm, at, name),
    };
    let (first, own) = (find("keymap")?, find("local-map")?);
    let maps = [terminal, first]
        .into_iter()
        .chain(minor_mode_maps(vm).items())
        .chain([own.or(local_map(vm)), global_map(vm)]);
    Ok(vm.list_of(maps.filter(|map| map.is_non_nil())))
}

#[primitive("command-remapping")]
pub(crate) fn remapping(vm: &mut Vm, command: Value, position: OrNil, maps: OrNil) -> Result<Value> {
    let (remap, maps) =
        (quote!(vm, "remap"), if maps.is_nil() { active_maps(vm, true, position)? } else { maps });
    let key = vm.vector(&[remap, command]);
    Ok(if command.is_symbol() {
        Some(lookup_key(vm, maps, key.into(), false)?).filter(|found| !found.is_fixnum()).unwrap_or(NIL)
    } else {
        NIL
    })
}

#[primitive("key-binding")]
pub(crate) fn key_binding(
    vm: &mut Vm,
    key: Value,
    defaults: bool,
    no_remap: bool,
    position: OrNil,
) -> Result<Value> {
    let is_event = |event: &Value| !event.is_symbol();
    let first_event = key.as_vector().and_then(|key| key.slots().iter().take(2).find(is_event));
    let position = position.or(first_event.map_or(NIL, |event| click_place(vm, event)));
    let found = active_maps(vm, true, position).and_then(|maps| lookup_key(vm, maps, key, defaults))?;
    Ok(if found.is_fixnum() {
        NIL
    } else if no_remap {
        found
    } else {
        remapping(vm, found, position, NIL)?.or(found)
    })
}

/// The key that is `prefix` and then `event`, where a character after the meta prefix becomes a meta character.
fn extended(vm: &mut Vm, prefix: Value, event: Value) -> Result<Value> {
    let mut events = events_of(vm, prefix)?;
    let joined = event
        .as_fixnum()
        .filter(|_| events.last() == Some(&meta_prefix(vm)))
        .inspect(|_| events.truncate(events.len() - 1));
    events.push(vm, joined.map_or(event, |code| Value::fixnum(code | META)));
    Ok(vm.vector(&events).into())
}

#[primitive("accessible-keymaps")]
fn accessible_keymaps(vm: &mut Vm, map: Value, prefix: OrNil) -> Result<Value> {
    let prefix = if prefix.is_nil() {
        vm.vector(&[])
    } else {
        lisp_data::vconcat(vm, &[prefix])
            .and_then(|_| events_of(vm, prefix))
            .map(|events| vm.vector(&events))?
    };
    prefix_maps(vm, map, prefix, false, |_, _, _, _| Ok(true))
}

fn opens_menu(vm: &Leaf, event: Value) -> bool {
    matches!(event.symbol_name(vm), "menu-bar" | "tab-bar" | "tool-bar" | "mode-line" | "header-line")
}

/// Each keymap that keys starting with `prefix` lead to, after its key. `visit` gets that key and each event and binding,
/// and says whether more keymaps are wanted.
fn prefix_maps(
    vm: &mut Vm,
    map: Value,
    prefix: Vector,
    skips_menus: bool,
    mut visit: impl FnMut(&mut Vm, Value, Value, Value) -> Result<bool>,
) -> Result<Value> {
    let start = keymap(vm, map).and_then(|map| lookup_key(vm, map.into(), prefix.into(), true))?;
    let Some(start) = resolve(vm, start, false)? else { return Ok(NIL) };
    let (mut found, mut next) = (ValueVec::default(), 0);
    let first = vm.cons(prefix, start);
    found.push(vm, first);
    let mut goes_on = true;
    while let Some(&entry) = found.get(next).filter(|_| goes_on) {
        let path = events_of(vm, entry.car_safe())?;
        visit_all(vm, entry.cdr_safe(), &mut |vm, event, value| {
            goes_on = visit(vm, entry.car_safe(), event, value)?;
            let may_lead_on = vm.indirect_function(value).is_cons() || value.is_cons();
            if !may_lead_on || skips_menus && path.is_empty() && opens_menu(vm, event) {
                return Ok(());
            }
            let inner = definition(vm, value, NIL).and_then(|value| resolve(vm, value, false))?;
            let leads_here = |other: &Value| {
                other.car_safe().as_vector().is_some_and(|key| path.starts_with(key.as_slice(vm)))
            };
            if let Some(inner) = inner
                .filter(|&inner| !found.iter().any(|other| other.cdr_safe() == inner && leads_here(other)))
            {
                let key = extended(vm, entry.car_safe(), event)?;
                let entry = cons!(vm, key, inner);
                found.push(vm, entry);
                // Shorter keys come first, and the meta prefix with a character makes a single event.
                if events_of(vm, key)?.len() == path.len() {
                    for index in (next + 2..found.len()).rev() {
                        found.set(vm, index, found[index - 1]);
                    }
                    found.set(vm, next + 1, entry);
                }
            }
            Ok(())
        })?;
        next += 1;
    }
    Ok(vm.list(&found))
}

#[primitive("where-is-internal")]
fn where_is(
    vm: &mut Vm,
    command: Value,
    maps: OrNil,
    first_only: OrNil,
    no_indirect: bool,
    no_remap: bool,
) -> Result<Value> {
    let maps = match maps {
        NIL => active_maps(vm, false, NIL)?,
        _ if keymapp(vm, maps.car_safe())? => maps,
        _ => list!(vm, maps, global_map(vm)),
    };
    let (command, remap, mut keys) = (
        if no_remap { command } else { remapping(vm, command, NIL, maps)?.or(command) },
        quote!(vm, "remap"),
        ValueVec::default(),
    );
    let skips_menus = first_only.is_non_nil() && first_only != sym!(vm, "non-ascii");
    for advertised in Some(get!(vm, command, ":advertised-binding"))
        .into_iter()
        .flat_map(|keys| keys.items().chain([keys]))
        .filter(|key| first_only.is_non_nil() && !key.is_list())
    {
        if lookup_key(vm, maps, advertised, false)? == command {
            return Ok(advertised);
        }
    }
    let is_plain = |key: &&Value| {
        key.as_vector().is_some_and(|key| {
            key.slots().iter().all(|event| event.as_fixnum().is_some_and(|code| code & 0x1F << 22 == 0))
        })
    };
    let mut remapped = NIL;
    for map in maps.items() {
        prefix_maps(vm, map, vm.vector(&[]), skips_menus, |vm, prefix, event, value| {
            let value = if no_indirect || !value.is_cons() { value } else { definition(vm, value, NIL)? };
            if value == command || command.is_cons() && vm.equal(value, command)? {
                let (path, key) = (events_of(vm, prefix)?, extended(vm, prefix, event)?);
                if !no_remap && path[..] == [remap] {
                    let more = where_is(vm, event, maps, NIL, no_indirect, true)?;
                    remapped = lisp_data::append(vm, &[remapped, more])?;
                } else if (event.is_cons()
                    || no_indirect
                    || lookup_key(vm, maps, key, false).and_then(|found| vm.equal(found, command))?)
                    && !(path.is_empty() && get!(vm, event, "non-key-event").is_non_nil())
                    && !keys.iter().any(|&other| vm.equal(other, key).unwrap_or(false))
                {
                    keys.push(vm, key);
                }
            }
            // The first plain key is the answer.
            Ok(!skips_menus || !keys.iter().any(|key| is_plain(&key)))
        })?;
    }
    keys.extend(vm, remapped.items());
    Ok(if first_only.is_nil() {
        vm.list(&keys)
    } else {
        keys.iter().find(is_plain).filter(|_| skips_menus).or(keys.first()).copied().unwrap_or(NIL)
    })
}
