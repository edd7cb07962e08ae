//! Overlays, and the look-ups that see both them and text properties. A buffer lists its overlays newest first.

use crate::properties::{self, Text, lookup};
use lisp_vm::*;
use std::ops::Range;

fn all(buffer: Buffer) -> impl Iterator<Item = Overlay> {
    buffer.overlays().items().filter_map(Overlay::of)
}

fn span(overlay: Overlay) -> Range<usize> {
    overlay.start().position()..overlay.end().position()
}

fn property(vm: &mut Vm, overlay: Overlay, key: impl Into<Value>) -> Value {
    lookup(vm, overlay.plist(), key.into(), false)
}

fn evaporate_if_empty(vm: &mut Vm, overlay: Overlay) {
    let key = sym!(vm, "evaporate");
    if span(overlay).is_empty() && property(vm, overlay, key).is_non_nil() {
        delete_overlay(vm, overlay);
    }
}

/// Mends the overlays that a change at `at` has turned inside out or emptied.
pub(crate) fn settle_after_change(vm: &mut Vm, buffer: Buffer, at: usize) {
    for overlay in all(buffer).filter(|&overlay| span(overlay).is_empty() && span(overlay).end == at) {
        overlay.start().set_position(vm, at);
        evaporate_if_empty(vm, overlay);
    }
}

/// A (FUNCTION . OVERLAY) for each hook that a change of `range` calls.
#[inline]
pub(crate) fn change_hooks(vm: &mut Vm, range: &Range<usize>) -> Value {
    let mut hooks = ListBuilder::default();
    for overlay in all(vm.buffer()) {
        let own = span(overlay);
        for (applies, name) in [
            (range.is_empty() && range.start == own.start, "insert-in-front-hooks"),
            (range.is_empty() && range.start == own.end, "insert-behind-hooks"),
            (range.end > own.start && range.start < own.end, "modification-hooks"),
        ] {
            let Some(key) = applies.then(|| vm.intern(name)) else { continue };
            for function in property(vm, overlay, key).items() {
                let hook = vm.cons(function, overlay);
                hooks.push(vm, hook);
            }
        }
    }
    hooks.finish()
}

pub(crate) fn copy_all(vm: &mut Vm, from: Buffer, to: Buffer) {
    for old in all(from).collect::<Vec<_>>().into_iter().rev() {
        let (new, plist) =
            (blank(vm, old.start().advances(), old.end().advances()), vm.list_of(old.plist().items()));
        new.set_plist(vm, plist);
        place(vm, new, to, span(old));
    }
}

fn blank(vm: &mut Vm, front_advances: bool, rear_advances: bool) -> Overlay {
    let (overlay, start, end) = (Overlay::blank(vm), Marker::blank(vm), Marker::blank(vm));
    start.set_advances(vm, front_advances);
    end.set_advances(vm, rear_advances);
    overlay.set_start(vm, start);
    overlay.set_end(vm, end);
    overlay
}

fn place(vm: &mut Vm, overlay: Overlay, buffer: Buffer, range: Range<usize>) {
    if overlay.start().buffer() != Some(buffer) {
        delete_overlay(vm, overlay);
        let overlays = vm.cons(overlay, buffer.overlays());
        buffer.set_overlays(vm, overlays);
    }
    overlay.start().set(vm, buffer, range.start);
    overlay.end().set(vm, buffer, range.end);
}

#[primitive("make-overlay")]
fn make_overlay(
    vm: &mut Vm,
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

#[primitive("move-overlay")]
fn move_overlay(
    vm: &mut Vm,
    overlay: Overlay,
    start: Value,
    end: Value,
    buffer: Option<Buffer>,
) -> Result<Overlay> {
    let buffer = buffer.or(overlay.start().buffer()).unwrap_or(vm.buffer());
    if !buffer.is_live() {
        bail!(vm, "Attempt to move overlay to a dead buffer");
    } else if let Some(&stray) =
        [start, end].iter().find(|&&at| Marker::of(at).is_some_and(|marker| marker.buffer() != Some(buffer)))
    {
        return Err(vm.error_about("Marker points into wrong buffer", &[stray]));
    }
    let [a, b] = [vm.check::<Position>(start)?, vm.check(end)?].map(|at| at.clamp(1, buffer.limit()));
    place(vm, overlay, buffer, a.min(b)..a.max(b));
    evaporate_if_empty(vm, overlay);
    Ok(overlay)
}

#[primitive("delete-overlay")]
fn delete_overlay(vm: &mut Vm, overlay: Overlay) {
    let Some(buffer) = overlay.start().buffer() else { return };
    match buffer.overlays().tails().find(|tail| tail.cdr().car_safe() == Value::from(overlay)) {
        Some(before) => before.set_cdr(vm, before.cdr().cdr_safe()),
        None => buffer.set_overlays(vm, buffer.overlays().cdr_safe()),
    }
    overlay.start().detach(vm);
    overlay.end().detach(vm);
}

#[primitive("delete-all-overlays")]
fn delete_all_overlays(vm: &mut Vm, buffer: Option<Buffer>) {
    all(buffer.unwrap_or(vm.buffer())).for_each(|overlay| delete_overlay(vm, overlay));
}

#[primitive("overlayp", reads)]
fn overlayp(object: Value) -> bool {
    Overlay::of(object).is_some()
}

#[primitive("overlay-start", reads)]
fn overlay_start(overlay: Overlay) -> Option<usize> {
    overlay.start().get()
}

#[primitive("overlay-end", reads)]
fn overlay_end(overlay: Overlay) -> Option<usize> {
    overlay.end().get()
}

#[primitive("overlay-buffer", reads)]
fn overlay_buffer(overlay: Overlay) -> Option<Buffer> {
    overlay.start().buffer()
}

#[primitive("overlay-properties")]
fn overlay_properties(vm: &mut Vm, overlay: Overlay) -> Value {
    vm.list_of(overlay.plist().items())
}

#[primitive("overlay-get", reads)]
fn overlay_get(vm: &mut Vm, overlay: Overlay, key: Value) -> Value {
    property(vm, overlay, key)
}

#[primitive("overlay-put")]
fn overlay_put(vm: &mut Vm, overlay: Overlay, key: Value, value: Value) -> Value {
    let plist = vm.with_property(overlay.plist(), key, value);
    overlay.set_plist(vm, plist);
    evaporate_if_empty(vm, overlay);
    value
}

/// Emacs keeps this for old callers, and does nothing in it.
#[primitive("overlay-recenter")]
fn overlay_recenter(_position: Position) {}

/// Sorts overlays with the one that takes precedence first.
fn by_priority(vm: &mut Vm, overlays: &mut [Overlay]) {
    let key = sym!(vm, "priority");
    overlays.sort_by_cached_key(|&overlay| {
        let priority = property(vm, overlay, key);
        let number = |value: Value| -value.as_fixnum().unwrap_or(0);
        (number(priority.car_safe().or(priority)), span(overlay).len(), number(priority.cdr_safe()))
    });
}

fn by_start(buffer: Buffer, wanted: impl Fn(Range<usize>) -> bool) -> Vec<Overlay> {
    let mut found: Vec<Overlay> = all(buffer).filter(|&overlay| wanted(span(overlay))).collect();
    found.sort_by_key(|&overlay| span(overlay).start);
    found
}

#[primitive("overlays-at", reads)]
fn overlays_at(vm: &mut Vm, at: Position, sorted: bool) -> Value {
    let mut found = by_start(vm.buffer(), |span| span.contains(&(at.0 as usize)));
    if sorted {
        by_priority(vm, &mut found);
    }
    vm.list_of(found)
}

#[primitive("overlays-in", reads)]
fn overlays_in(vm: &mut Vm, start: Position, end: Position) -> Value {
    let (start, end, last) = (start.0.max(0) as usize, end.0.max(0) as usize, vm.buffer().end());
    vm.list_of(by_start(vm.buffer(), |span| {
        span.start < end && start < span.end
            || span.is_empty() && (span.start == start || span.start == end && end == last)
    }))
}

#[primitive("overlay-lists")]
fn overlay_lists(vm: &mut Vm) -> Value {
    list!(vm, vm.list_of(by_start(vm.buffer(), |_| true)))
}

fn edges(buffer: Buffer) -> impl Iterator<Item = usize> {
    all(buffer).map(span).flat_map(|span| [span.start, span.end])
}

#[primitive("next-overlay-change", reads)]
fn next_overlay_change(vm: &mut Vm, at: Position) -> usize {
    edges(vm.buffer()).filter(|&edge| edge as i64 > at.0).fold(vm.buffer().end(), usize::min)
}

#[primitive("previous-overlay-change")]
fn previous_overlay_change(vm: &mut Vm, at: Position) -> usize {
    edges(vm.buffer()).filter(|&edge| (edge as i64) < at.0).fold(vm.buffer().start(), usize::max)
}

/// The next position where an overlay or a run of properties ends or starts.
pub(crate) fn next_change(buffer: Buffer, at: usize) -> usize {
    edges(buffer)
        .filter(|&edge| edge > at)
        .chain(Text::Buffer(buffer).next_change(at, usize::MAX, |_| true))
        .fold(buffer.end(), usize::min)
}

fn best(
    vm: &mut Vm,
    buffer: Buffer,
    key: Value,
    covers: impl Fn(Overlay) -> bool,
) -> Option<(Value, Overlay)> {
    let mut found: Vec<Overlay> =
        all(buffer).filter(|&overlay| covers(overlay) && property(vm, overlay, key).is_non_nil()).collect();
    by_priority(vm, &mut found);
    found.first().map(|&overlay| (property(vm, overlay, key), overlay))
}

pub(crate) fn position_property(vm: &mut Vm, buffer: Buffer, at: usize, key: Value) -> Option<Value> {
    let covers = |overlay: Overlay| {
        span(overlay).start + usize::from(overlay.start().advances()) <= at
            && at < span(overlay).end + usize::from(overlay.end().advances())
    };
    best(vm, buffer, key, covers).map(|found| found.0)
}

/// The value of a property at a character, and the overlay that gives it.
pub(crate) fn char_property(vm: &mut Vm, buffer: Buffer, at: usize, key: Value) -> (Value, Option<Overlay>) {
    match buffer
        .overlays()
        .non_nil()
        .and_then(|_| best(vm, buffer, key, |overlay| span(overlay).contains(&at)))
    {
        Some((value, overlay)) => (value, Some(overlay)),
        None => (Text::Buffer(buffer).get(vm, at, key), None),
    }
}

fn property_and_overlay(
    vm: &mut Vm,
    at: Position,
    key: Value,
    mut object: Value,
) -> Result<(Value, Option<Overlay>)> {
    if object.as_object_of(ObjectKind::WINDOW).is_some() {
        object = call!(vm, "window-buffer", object)?;
    }
    let text = Text::of(vm, object)?;
    let at = text.check(vm, at)?;
    Ok(if let Text::Buffer(buffer) = text {
        char_property(vm, buffer, at, key)
    } else {
        (text.get(vm, at, key), None)
    })
}

#[primitive("get-char-property", reads)]
fn get_char_property(vm: &mut Vm, at: Position, key: Value, object: OrNil) -> Result<Value> {
    Ok(property_and_overlay(vm, at, key, object)?.0)
}

#[primitive("get-char-property-and-overlay")]
fn get_char_property_and_overlay(vm: &mut Vm, at: Position, key: Value, object: OrNil) -> Result<Value> {
    property_and_overlay(vm, at, key, object).map(|(value, overlay)| cons!(vm, value, overlay))
}

#[primitive("next-char-property-change", reads)]
fn next_char_change(vm: &mut Vm, at: Position, limit: Option<Position>) -> Result<Value> {
    let edge = (next_overlay_change(vm, at) as i64).min(limit.map_or(i64::MAX, |limit| limit.0));
    properties::next_change(vm, at, NIL, Value::fixnum(edge))
}

#[primitive("previous-char-property-change")]
fn previous_char_change(vm: &mut Vm, at: Position, limit: Option<Position>) -> Result<Value> {
    let edge = (previous_overlay_change(vm, at) as i64).max(limit.map_or(0, |limit| limit.0));
    properties::previous_change(vm, at, NIL, Value::fixnum(edge))
}

fn single_char_change(
    vm: &mut Vm,
    mut at: Position,
    key: Value,
    object: Value,
    limit: Option<Position>,
    forward: bool,
) -> Result<Value> {
    let text = Text::of(vm, object)?;
    let (bounds, in_text) = (
        text.bounds(),
        if forward { properties::next_single_change } else { properties::previous_single_change },
    );
    let limit = limit.unwrap_or(Position(if forward { bounds.end } else { bounds.start } as i64));
    let Text::Buffer(buffer) = text else { return in_text(vm, at, key, object, Value::fixnum(limit.0)) };
    let (limit, behind) = (limit.clamp(bounds.start, bounds.end) as i64, usize::from(!forward));
    let is_before_limit = |at: Position| if forward { at.0 < limit } else { at.0 > limit };
    if !is_before_limit(at) {
        return Ok(Value::fixnum(limit));
    }
    let start = text.check(vm, at)?;
    let initial = char_property(vm, buffer, start - behind, key).0;
    loop {
        let edges = edges(buffer).map(|edge| edge as i64);
        let edge = if forward {
            edges.filter(|&edge| edge > at.0).fold(limit, i64::min)
        } else {
            edges.filter(|&edge| edge < at.0).fold(limit, i64::max)
        };
        at = Position(in_text(vm, at, key, object, Value::fixnum(edge))?.as_fixnum().unwrap_or(limit));
        if !is_before_limit(at) || char_property(vm, buffer, at.0 as usize - behind, key).0 != initial {
            return Ok(Value::fixnum(at.0));
        }
    }
}

#[primitive("next-single-char-property-change", reads)]
fn next_single_char_change(
    vm: &mut Vm,
    at: Position,
    key: Value,
    object: OrNil,
    limit: Option<Position>,
) -> Result<Value> {
    single_char_change(vm, at, key, object, limit, true)
}

#[primitive("previous-single-char-property-change", reads)]
fn previous_single_char_change(
    vm: &mut Vm,
    at: Position,
    key: Value,
    object: OrNil,
    limit: Option<Position>,
) -> Result<Value> {
    single_char_change(vm, at, key, object, limit, false)
}
