//! Input events: their modifiers and their descriptions.

use lisp_text::encoding::{MAX_CHAR, push_char};
use lisp_vm::*;

pub(crate) const META: i64 = 1 << 27;
const CONTROL: i64 = 1 << 26;
const SHIFT: i64 = 1 << 25;
const UP: i64 = 1;
const DOWN: i64 = 2;
const DRAG: i64 = 4;
const DOUBLE: i64 = 16;
const TRIPLE: i64 = 32;

/// The prefix, name and bit of each modifier, in the order in which symbols spell them.
const MODIFIERS: [(&str, &str, i64); 11] = [
    ("A-", "alt", 1 << 22),
    ("C-", "control", CONTROL),
    ("H-", "hyper", 1 << 24),
    ("M-", "meta", META),
    ("S-", "shift", SHIFT),
    ("s-", "super", 1 << 23),
    ("double-", "double", DOUBLE),
    ("triple-", "triple", TRIPLE),
    ("up-", "up", UP),
    ("down-", "down", DOWN),
    ("drag-", "drag", DRAG),
];

fn split(mut name: &str) -> (i64, &str) {
    let mut bits = 0;
    while let Some((bit, rest)) = MODIFIERS.iter().find_map(|modifier| {
        Some((modifier.2, name.strip_prefix(modifier.0).filter(|rest| !rest.is_empty())?))
    }) {
        (bits, name) = (bits | bit, rest);
    }
    (bits, name)
}

fn prefixes(bits: i64) -> String {
    MODIFIERS.iter().filter(|modifier| bits & modifier.2 != 0).map(|modifier| modifier.0).collect()
}

/// Whether an event is a list of modifiers and a base.
fn is_description(vm: &Vm, event: Value) -> bool {
    let mut parts = event.tails();
    event.is_cons()
        && parts.all(|part| part.car().is_fixnum() || part.car().is_symbol())
        && parts.end().is_nil()
        && !matches!(
            event.car_safe().symbol_name(vm),
            "help-echo" | "vertical-line" | "mode-line" | "tab-line" | "header-line"
        )
}

/// The form of an event under which keymaps hold it.
pub(crate) fn canonical(vm: &mut Vm, event: Value) -> Result<Value> {
    let head = if is_description(vm, event) {
        convert_list(vm, event)?
    } else if event.is_cons() && !event.car_safe().is_fixnum() {
        event.car_safe()
    } else {
        event
    };
    let Some(given) = vm.as_symbol(head) else { return Ok(head) };
    // `event-basic-type` knows only the events that have been parsed.
    if get!(vm, given, "event-symbol-elements").is_nil() {
        parse_modifiers(vm, given);
    }
    Ok(match split(head.symbol_name(vm)) {
        (0, _) if given.is_in_initial_obarray(vm) => given.into(),
        (bits, base) => vm.intern(&(prefixes(bits) + base)).into(),
    })
}

/// A keyboard macro that starts with a list has its descriptions, such as `(control ?a)`, made events. Any other binding stays.
pub(crate) fn with_descriptions_converted(vm: &mut Vm, binding: Value) -> Result<Value> {
    let keys =
        binding.as_vector().map(Vector::slots).filter(|keys| keys.iter().next().is_some_and(Value::is_cons));
    let Some(keys) = keys else { return Ok(binding) };
    let mut events = ValueVec::default();
    for key in keys.iter() {
        let event = if is_description(vm, key) { convert_list(vm, key)? } else { key };
        events.push(vm, event);
    }
    Ok(vm.vector(&events).into())
}

#[primitive("event-convert-list")]
fn convert_list(vm: &mut Vm, description: Value) -> Result<Value> {
    let (mut bits, mut base) = (0, NIL);
    for tail in description.tails() {
        let name = tail.car().symbol_name(vm);
        match MODIFIERS
            .iter()
            .find(|modifier| {
                name == modifier.1
                    || name == modifier.0.trim_end_matches('-')
                    || name == "ctrl" && modifier.2 == CONTROL
            })
            .filter(|_| tail.cdr().is_cons())
        {
            Some(modifier) => bits |= modifier.2,
            // It is implied by the lack of any other.
            None if name == "click" && tail.cdr().is_cons() => {}
            None if base.is_nil() => base = tail.car(),
            None => bail!(vm, "Two bases given in one event"),
        }
    }
    let (own, name) = split(base.symbol_name(vm));
    let Some(mut code) =
        base.as_fixnum().or((name.len() == 1 && own == 0).then(|| name.as_bytes()[0].into()))
    else {
        return if base.is_symbol() {
            Ok(vm.intern(&(prefixes(bits | own) + name)).into())
        } else {
            Err(vm.error("Invalid base event"))
        };
    };
    if bits & SHIFT != 0 && (97..123).contains(&code) {
        (code, bits) = (code - 32, bits - SHIFT);
    }
    if bits & CONTROL != 0 && matches!(code, 64..=95 | 97..123) {
        (code, bits) = (code & 31, (bits - CONTROL) | if (65..91).contains(&code) { SHIFT } else { 0 });
    }
    Ok(Value::fixnum(code | bits))
}

#[primitive("internal-event-symbol-parse-modifiers")]
fn parse_modifiers(vm: &mut Vm, event: Symbol) -> Value {
    let (bits, base) = split(Value::from(event).symbol_name(vm));
    let is_click = bits & 0x3F & !1 == 0
        && base.strip_prefix("mouse-").is_some_and(|button| button.parse::<u8>().is_ok())
        || bits & 0x30 == 0 && base.starts_with("wheel-");
    let mut modifiers: Vec<(i64, &str)> = MODIFIERS
        .iter()
        .filter(|modifier| bits & modifier.2 != 0)
        .map(|modifier| (-modifier.2, modifier.1))
        .chain(is_click.then_some((-8, "click")))
        .collect();
    modifiers.sort_unstable();
    let (base, mut symbols) = (base.to_owned(), ListBuilder::default());
    for name in [&*base].into_iter().chain(modifiers.into_iter().map(|modifier| modifier.1)) {
        let symbol = vm.intern(name);
        symbols.push(vm, symbol);
    }
    let elements = symbols.finish();
    put!(vm, event, "event-symbol-elements", elements);
    elements
}

/// The events of a key sequence.
pub(crate) fn events_of(vm: &mut Vm, keys: Value) -> Result<ValueVec> {
    let mut events = ValueVec::default();
    match keys.kind() {
        Kind::String(text) => events.extend(
            vm,
            text.chars(vm).map(i64::from).map(|code| {
                Value::fixnum(if code >= 128 && !text.is_multibyte() { (code - 128) | META } else { code })
            }),
        ),
        Kind::Vector(vector) => events.extend(vm, vector.slots().iter()),
        _ => return Err(vm.wrong_type("arrayp", keys)),
    }
    Ok(events)
}

fn describe(vm: &mut Vm, event: Value, no_angles: bool, out: &mut Vec<u8>) -> Result<()> {
    let is_range = event.car_safe().is_fixnum() && event.cdr_safe().is_fixnum();
    let event = match event.as_cons() {
        Some(_) if is_description(vm, event) => convert_list(vm, event)?,
        Some(event) if !is_range => event.car(),
        _ => event,
    };
    match event.kind() {
        Kind::Fixnum(bits) => {
            let code = bits as u32 & 0x3F_FFFF;
            let is_control = code < 32 && !matches!(code, 9 | 13 | 27) || code == 9 && bits & META != 0;
            out.extend(prefixes(bits & 0x3F << 22 | if is_control { CONTROL } else { 0 }).bytes());
            match [(27, "ESC"), (9, "TAB"), (13, "RET"), (32, "SPC"), (127, "DEL")]
                .iter()
                .find(|named| named.0 == code && !is_control)
            {
                Some(named) => out.extend(named.1.bytes()),
                None => push_char(
                    out,
                    code + if !is_control {
                        0
                    } else if (1..=26).contains(&code) {
                        96
                    } else {
                        64
                    },
                ),
            }
        }
        Kind::Cons(range) if is_range => {
            describe(vm, range.car(), no_angles, out).map(|()| out.extend(b".."))?;
            describe(vm, range.cdr(), no_angles, out)?;
        }
        Kind::Symbol(symbol) if no_angles => out.extend(symbol.name(vm).bytes(vm)),
        Kind::Symbol(symbol) => {
            let name = symbol.name(vm).bytes(vm);
            let len = 2 * name[..name.len().saturating_sub(2)]
                .chunks_exact(2)
                .take_while(|pair| pair[1] == b'-' && b"CMSsHA".contains(&pair[0]))
                .count();
            out.extend([&name[..len], b"<", &name[len..], b">"].concat());
        }
        Kind::String(text) => lisp_notation::push_string(vm, out, text),
        _ => bail!(vm, "KEY must be an integer, cons, symbol, or string"),
    }
    Ok(())
}

#[primitive("single-key-description")]
fn single_key_description(vm: &mut Vm, event: Value, no_angles: bool) -> Result<LispString> {
    let mut text = Vec::new();
    describe(vm, event, no_angles, &mut text)
        .map(|()| vm.string_of_bytes(&text, names_characters(event) || !text.is_ascii()))
}

/// Whether an event is a character or a range of them, whose description is multibyte even in ASCII.
fn names_characters(event: Value) -> bool {
    event.is_fixnum() || event.car_safe().is_fixnum()
}

#[primitive("key-description")]
pub(crate) fn key_description(vm: &mut Vm, keys: Value, prefix: OrNil) -> Result<LispString> {
    let (mut events, mut text, escape) = (ValueVec::default(), Vec::new(), var!(vm, "meta-prefix-char"));
    for keys in [prefix, keys] {
        if !(keys.is_list() || keys.is_string() || keys.is_vector()) {
            return Err(vm.wrong_type("sequencep", keys));
        }
        let more = if keys.is_list() { ValueVec::of_list(vm, keys)? } else { events_of(vm, keys)? };
        events.extend(vm, more.iter().copied());
    }
    let has_characters = events.iter().copied().any(names_characters);
    let mut events = events.iter().copied().peekable();
    while let Some(event) = events.next() {
        let joined = events.next_if(|&next: &Value| {
            event == escape && next != escape && next.as_fixnum().is_some_and(|code| code & META == 0)
        });
        describe(
            vm,
            joined.and_then(Value::as_fixnum).map_or(event, |code| Value::fixnum(code | META)),
            false,
            &mut text,
        )?;
        text.extend(events.peek().map(|_| b' '));
    }
    Ok(vm.string_of_bytes(&text, has_characters || !text.is_ascii()))
}

#[primitive("text-char-description")]
fn text_char_description(vm: &mut Vm, Char(char): Char) -> LispString {
    if char < 32 || char == 127 {
        vm.string_of_bytes(&[b'^', char as u8 ^ 64], false)
    } else {
        vm.string_of_bytes(&lisp_text::encoding::Encoded::new(char), char > 127)
    }
}

/// The event that stands in for a shifted one which is unbound.
pub(crate) fn without_shift(vm: &mut Vm, event: Value) -> Option<Value> {
    var!(vm, "translate-upper-case-key-bindings").non_nil()?;
    let Some(code) = event.as_fixnum() else {
        let (bits, base) = split(event.symbol_name(vm));
        let name = (bits & SHIFT != 0).then(|| prefixes(bits - SHIFT) + base)?;
        return Some(vm.intern(&name).into());
    };
    let char = u32::try_from(code).ok()? & MAX_CHAR;
    let lower = lisp_buffer::tables::Case::current(vm).down(char);
    let plain = if code & SHIFT != 0 { code - SHIFT } else { code - i64::from(char) + i64::from(lower) };
    (plain != code).then_some(Value::fixnum(plain))
}

/// The place of an event of a mouse button, or nil.
pub(crate) fn click_place(vm: &mut Vm, event: Value) -> Value {
    let kind = get!(vm, event.car_safe(), "event-kind");
    if kind == sym!(vm, "mouse-click") { event.nth(1) } else { NIL }
}

/// What stands in for an event of the mouse that is unbound.
pub(crate) enum Fallback {
    /// A click for a drag, or fewer clicks for more.
    Simpler(Value),
    /// A press or a release is dropped.
    Ignore,
    None,
}

pub(crate) fn fallback(vm: &mut Vm, event: Value) -> Fallback {
    let (bits, base) = split(event.car_safe().or(event).symbol_name(vm));
    let name = match [TRIPLE, DOUBLE, DRAG].into_iter().find(|bit| bits & bit != 0) {
        Some(TRIPLE) => prefixes(bits ^ (TRIPLE | DOUBLE)) + base,
        Some(bit) => prefixes(bits - bit) + base,
        None => return if bits & (UP | DOWN) != 0 { Fallback::Ignore } else { Fallback::None },
    };
    Fallback::Simpler(list!(vm, vm.intern(&name), event.nth(1)))
}

/// The character that a function key such as `M-return` stands for.
pub(crate) fn as_character(vm: &mut Vm, event: Value) -> Option<Value> {
    let (bits, base) = split(event.symbol_name(vm));
    let base = base.to_owned();
    Some(Value::fixnum(get!(vm, vm.intern(&base), "ascii-character").as_fixnum()? | bits))
}

/// Refuses a symbol such as `RET`, which no key sends.
pub(crate) fn check_bindable(vm: &mut Vm, event: Value) -> Result<()> {
    let name = event.symbol_name(vm);
    let (bits, base) = split(name);
    let escape = match base {
        "DEL" => "\\d",
        "TAB" => "\\t",
        "RET" => "\\r",
        "ESC" => "\\e",
        "SPC" => " ",
        _ => return Ok(()),
    };
    let modifiers: String =
        prefixes(bits & 0x3F << 22).split_inclusive('-').flat_map(|prefix| ["\\", prefix]).collect();
    bail!(vm, "To bind the key {name}, use [?{modifiers}{escape}], not [{name}]")
}
