//! Overlays, and the look-ups that see both them and text properties.

use crate::edit::shifted;
use crate::precedence;
use crate::properties::{self, Text, lookup};
use lisp_vm::*;
use std::ops::Range;

state! {
    OVERLAYS_MADE: usize;
}

pub(crate) type Placed = (Overlay, Range<usize>);

pub(crate) fn property(vm: &Leaf, overlay: Overlay, key: impl Into<Value>) -> Value {
    lookup(vm, overlay.plist(), key.into(), false)
}

fn evaporate_if_empty(vm: &mut Leaf, overlay: Overlay) {
    let key = sym!(vm, "evaporate");
    if overlay.length() == 0 && property(vm, overlay, key).is_non_nil() {
        overlay.remove(vm);
    }
}

/// Moves the overlays of a buffer in which `range` gives way to `len` characters.
pub(crate) fn follow_change(
    vm: &mut Leaf,
    buffer: Buffer,
    range: &Range<usize>,
    len: usize,
    before_markers: bool,
) {
    let touched = buffer.overlays_touching(range.start, range.end);
    touched.iter().filter(|(_, span)| span.start >= range.start).for_each(|(overlay, _)| overlay.remove(vm));
    buffer.shift_overlays(vm, range.end, len as i64 - range.len() as i64);
    let moved = |at, advances| shifted(at, range, len, before_markers || advances);
    // Backwards, so that those with one start keep their order.
    for (overlay, span) in touched.into_iter().rev() {
        let end = moved(span.end, overlay.rear_advances());
        overlay.place(vm, buffer, moved(span.start, overlay.front_advances()).min(end)..end);
        evaporate_if_empty(vm, overlay);
    }
}

/// A (FUNCTION . OVERLAY) for each hook that a change of `range` calls.
#[inline]
pub(crate) fn change_hooks(vm: &Leaf, range: &Range<usize>) -> Value {
    let mut hooks = ListBuilder::default();
    for (overlay, own) in vm.buffer().overlays_touching(range.start, range.end) {
        for (applies, key) in [
            (range.is_empty() && range.start == own.start, sym!(vm, "insert-in-front-hooks")),
            (range.is_empty() && range.start == own.end, sym!(vm, "insert-behind-hooks")),
            (range.end > own.start && range.start < own.end, sym!(vm, "modification-hooks")),
        ] {
            for function in if applies { property(vm, overlay, key) } else { NIL }.items() {
                let hook = vm.cons(function, overlay);
                hooks.push(vm, hook);
            }
        }
    }
    hooks.finish()
}

pub(crate) fn copy_all(vm: &mut Leaf, from: Buffer, to: Buffer) {
    for (old, span) in from.all_overlays().into_iter().rev() {
        let (new, plist) =
            (blank(vm, old.front_advances(), old.rear_advances()), vm.list_of(old.plist().items()));
        new.set_plist(vm, plist);
        new.place(vm, to, span);
    }
}

fn blank(vm: &mut Leaf, front_advances: bool, rear_advances: bool) -> Overlay {
    let (overlay, made) = (Overlay::blank(vm), OVERLAYS_MADE.get(vm));
    OVERLAYS_MADE.set(vm, made + 1);
    overlay.set_serial(vm, made);
    overlay.set_front_advances(vm, front_advances);
    overlay.set_rear_advances(vm, rear_advances);
    overlay
}

#[primitive("make-overlay")]
fn make_overlay(
    vm: &mut Leaf,
    start: Value,
    end: Value,
    buffer: Option<Buffer>,
    front_advances: bool,
    rear_advances: bool,
) -> Result<Overlay> {
    if buffer.is_some_and(|buffer| !buffer.is_live()) {
        bail!(vm, "Attempt to create an overlay in a dead buffer");
    }
    let overlay = blank(vm, front_advances, rear_advances);
    move_overlay(vm, overlay, start, end, buffer)
}

#[primitive("move-overlay", writes(EDITOR))]
fn move_overlay(
    vm: &mut Leaf,
    overlay: Overlay,
    start: Value,
    end: Value,
    buffer: Option<Buffer>,
) -> Result<Overlay> {
    let buffer = buffer.or(overlay.buffer()).unwrap_or(vm.buffer());
    if !buffer.is_live() {
        bail!(vm, "Attempt to move overlay to a dead buffer");
    } else if let Some(&stray) =
        [start, end].iter().find(|&&at| Marker::of(at).is_some_and(|marker| marker.buffer() != Some(buffer)))
    {
        return Err(vm.error_about("Marker points into wrong buffer", &[stray]));
    }
    let [a, b] = [vm.check::<Position>(start)?, vm.check(end)?].map(|at| at.clamp(1, buffer.limit()));
    overlay.place(vm, buffer, a.min(b)..a.max(b));
    evaporate_if_empty(vm, overlay);
    Ok(overlay)
}

#[primitive("delete-overlay", writes(EDITOR))]
fn delete_overlay(vm: &mut Leaf, overlay: Overlay) {
    overlay.remove(vm);
}

#[primitive("delete-all-overlays")]
pub fn delete_all_overlays(vm: &mut Leaf, buffer: Option<Buffer>) {
    buffer.unwrap_or(vm.buffer()).all_overlays().into_iter().for_each(|(overlay, _)| overlay.remove(vm));
}

#[primitive("overlayp", reads)]
fn overlayp(object: Value) -> bool {
    Overlay::of(object).is_some()
}

#[primitive("overlay-start", reads)]
fn overlay_start(overlay: Overlay) -> Option<usize> {
    overlay.buffer().map(|_| overlay.span().start)
}

#[primitive("overlay-end", reads)]
fn overlay_end(overlay: Overlay) -> Option<usize> {
    overlay.buffer().map(|_| overlay.span().end)
}

#[primitive("overlay-buffer", reads)]
fn overlay_buffer(overlay: Overlay) -> Option<Buffer> {
    overlay.buffer()
}

#[primitive("overlay-properties")]
fn overlay_properties(vm: &Leaf, overlay: Overlay) -> Value {
    vm.list_of(overlay.plist().items())
}

#[primitive("overlay-get", reads)]
pub fn overlay_get(vm: &Leaf, overlay: Overlay, key: Value) -> Value {
    property(vm, overlay, key)
}

#[primitive("overlay-put", writes(EDITOR))]
fn overlay_put(vm: &mut Leaf, overlay: Overlay, key: Value, value: Value) -> Value {
    let plist = vm.with_property(overlay.plist(), key, value);
    overlay.set_plist(vm, plist);
    evaporate_if_empty(vm, overlay);
    value
}

/// Emacs keeps this for old callers, and does nothing in it.
#[primitive("overlay-recenter")]
fn overlay_recenter(_position: Position) {}

fn list(vm: &Leaf, overlays: impl IntoIterator<Item = Placed>) -> Value {
    vm.list_of(overlays.into_iter().map(|(overlay, _)| overlay))
}

#[primitive("overlays-at", reads)]
fn overlays_at(vm: &Leaf, at: Position, sorted: bool) -> Value {
    let at = at.0.max(0) as usize;
    let found = vm.buffer().overlays_touching(at + 1, at);
    if sorted { vm.list_of(precedence::sorted(vm, found)) } else { list(vm, found) }
}

#[primitive("overlays-in", reads)]
fn overlays_in(vm: &Leaf, start: Position, end: Position) -> Value {
    let (start, end, last) = (start.0.max(0) as usize, end.0.max(0) as usize, vm.buffer().end());
    let mut found = ListBuilder::default();
    vm.buffer().visit_overlays(start.min(end), start.max(end), |overlay, span| {
        if span.start < end && start < span.end
            || span.is_empty() && (span.start == start || span.start == end && end == last)
        {
            found.push(vm, overlay);
        }
    });
    found.finish()
}

#[primitive("overlay-lists")]
fn overlay_lists(vm: &Leaf) -> Value {
    let (mut overlays, end) = (vm.buffer().all_overlays(), vm.buffer().limit());
    // Emacs leaves out the empty ones at the end of a text.
    overlays.retain(|(_, span)| span.start < end || end == 1);
    list!(vm, list(vm, overlays))
}

/// The first start or end of an overlay after `at`.
fn next_edge(buffer: Buffer, at: i64) -> Option<usize> {
    let at = at.max(0) as usize;
    let mut edge = buffer.overlay_starts_around(at + 1).1;
    buffer
        .visit_overlays(at + 1, at, |_, span| edge = Some(edge.map_or(span.end, |edge| edge.min(span.end))));
    edge
}

/// The last one before `at`.
fn previous_edge(buffer: Buffer, at: i64) -> Option<usize> {
    let at = at.max(0) as usize;
    let start = buffer.overlay_starts_around(at).0?;
    let mut edge = start;
    buffer
        .visit_overlays(start, start, |_, span| edge = if span.end < at { edge.max(span.end) } else { edge });
    Some(edge)
}

#[primitive("next-overlay-change", reads)]
fn next_overlay_change(vm: &Leaf, at: Position) -> usize {
    next_edge(vm.buffer(), at.0).unwrap_or(usize::MAX).min(vm.buffer().end())
}

#[primitive("previous-overlay-change", reads)]
fn previous_overlay_change(vm: &Leaf, at: Position) -> usize {
    previous_edge(vm.buffer(), at.0).unwrap_or(0).max(vm.buffer().start())
}

/// The next position where an overlay or a run of properties ends or starts.
pub fn next_change(buffer: Buffer, at: usize) -> usize {
    let changes = next_edge(buffer, at as i64).into_iter().chain(Text::Buffer(buffer).next_change(
        at,
        usize::MAX,
        |_| true,
    ));
    changes.fold(buffer.end(), usize::min)
}

fn best(vm: &Leaf, mut overlays: Vec<Placed>, key: Value) -> Option<(Value, Overlay)> {
    overlays.retain(|&(overlay, _)| property(vm, overlay, key).is_non_nil());
    let overlay = precedence::first(vm, overlays)?;
    Some((property(vm, overlay, key), overlay))
}

pub(crate) fn position_property(vm: &Leaf, buffer: Buffer, at: usize, key: Value) -> Option<Value> {
    let mut overlays = buffer.overlays_touching(at, at);
    overlays.retain(|(overlay, span)| {
        span.start + usize::from(overlay.front_advances()) <= at
            && at < span.end + usize::from(overlay.rear_advances())
    });
    best(vm, overlays, key).map(|found| found.0)
}

/// The value of a property at a character, and the overlay that gives it.
pub fn char_property(vm: &Leaf, buffer: Buffer, at: usize, key: Value) -> (Value, Option<Overlay>) {
    char_property_in(vm, buffer, at, key, None)
}

/// Whether an overlay is for this window or for all.
pub fn overlay_applies_in(vm: &Leaf, overlay: Overlay, window: Value) -> bool {
    let own = property(vm, overlay, sym!(vm, "window"));
    own == window || own.as_object_of(ObjectKind::WINDOW).is_none()
}

/// With a window, the overlays of other windows do not count.
#[inline(always)]
pub fn char_property_in(
    vm: &Leaf,
    buffer: Buffer,
    at: usize,
    key: Value,
    window: Option<Value>,
) -> (Value, Option<Overlay>) {
    let of_overlays = |_| {
        let mut overlays = buffer.overlays_touching(at + 1, at);
        if let Some(window) = window {
            overlays.retain(|&(overlay, _)| overlay_applies_in(vm, overlay, window));
        }
        best(vm, overlays, key)
    };
    match buffer.overlays().and_then(of_overlays) {
        Some((value, overlay)) => (value, Some(overlay)),
        None => (Text::Buffer(buffer).get(vm, at, key), None),
    }
}

fn property_and_overlay(
    vm: &mut Attempt,
    at: Position,
    key: Value,
    mut object: Value,
) -> Result<(Value, Option<Overlay>)> {
    let window = object.as_object_of(ObjectKind::WINDOW).map(|_| object);
    if window.is_some() {
        object = crate::upcalls::window_buffer(vm.lisp()?, object)?;
    }
    let text = Text::of(vm, object)?;
    let at = text.check_for_overlays(vm, at)?;
    Ok(if let Text::Buffer(buffer) = text {
        char_property_in(vm, buffer, at, key, window)
    } else {
        (text.get(vm, at, key), None)
    })
}

#[primitive("get-char-property", reads)]
pub fn get_char_property(vm: &mut Attempt, at: Position, key: Value, object: OrNil) -> Result<Value> {
    Ok(property_and_overlay(vm, at, key, object)?.0)
}

#[primitive("get-char-property-and-overlay")]
fn get_char_property_and_overlay(vm: &mut Attempt, at: Position, key: Value, object: OrNil) -> Result<Value> {
    property_and_overlay(vm, at, key, object).map(|(value, overlay)| cons!(vm, value, overlay))
}

#[primitive("next-char-property-change", reads)]
fn next_char_change(vm: &Leaf, at: Position, limit: Option<Position>) -> Result<Value> {
    let edge = (next_overlay_change(vm, at) as i64).min(limit.map_or(i64::MAX, |limit| limit.0));
    properties::next_change(vm, at, NIL, Value::fixnum(edge))
}

#[primitive("previous-char-property-change")]
fn previous_char_change(vm: &Leaf, at: Position, limit: Option<Position>) -> Result<Value> {
    let edge = (previous_overlay_change(vm, at) as i64).max(limit.map_or(0, |limit| limit.0));
    properties::previous_change(vm, at, NIL, Value::fixnum(edge))
}

pub(crate) fn single_char_change(
    vm: &Leaf,
    mut at: Position,
    key: Value,
    object: Value,
    limit: Option<Position>,
    forward: bool,
) -> Result<Value> {
    let text = Text::of(vm, object).map_err(|_| vm.wrong_type("bufferp", object))?;
    let (bounds, in_text) = (
        text.bounds(),
        if forward { properties::next_single_change } else { properties::previous_single_change },
    );
    let limit = limit.unwrap_or(Position(if forward { bounds.end } else { bounds.start } as i64));
    let Text::Buffer(buffer) = text else { return in_text(vm, at, key, object, Value::fixnum(limit.0)) };
    let limit = if forward { limit.0.min(bounds.end as i64) } else { limit.0.max(bounds.start as i64) };
    let behind = usize::from(!forward);
    let is_before_limit = |at: Position| if forward { at.0 < limit } else { at.0 > limit };
    if forward {
        text.check_for_overlays(vm, at)?;
    }
    if !is_before_limit(at) {
        return Ok(Value::fixnum(limit));
    }
    let start = text.check_for_overlays(vm, at)?;
    let initial = char_property(vm, buffer, start - behind, key).0;
    loop {
        let edge = if forward {
            next_edge(buffer, at.0).map_or(limit, |edge| limit.min(edge as i64))
        } else {
            previous_edge(buffer, at.0).map_or(limit, |edge| limit.max(edge as i64))
        };
        at = Position(in_text(vm, at, key, object, Value::fixnum(edge))?.as_fixnum().unwrap_or(limit));
        if !is_before_limit(at) || char_property(vm, buffer, at.0 as usize - behind, key).0 != initial {
            return Ok(Value::fixnum(at.0));
        }
    }
}

#[primitive("next-single-char-property-change", reads)]
pub fn next_single_char_change(
    vm: &Leaf,
    at: Position,
    key: Value,
    object: OrNil,
    limit: Option<Position>,
) -> Result<Value> {
    single_char_change(vm, at, key, object, limit, true)
}

#[primitive("previous-single-char-property-change", reads)]
pub fn previous_single_char_change(
    vm: &Leaf,
    at: Position,
    key: Value,
    object: OrNil,
    limit: Option<Position>,
) -> Result<Value> {
    single_char_change(vm, at, key, object, limit, false)
}
