//! Recording changes in `buffer-undo-list`.

use lisp_vm::*;
use std::ops::Range;

state! {
    /// (BUFFER . POINT).
    pub POINT_AT_BOUNDARY: Value;
}

#[inline]
fn entries(vm: &Leaf) -> Value {
    var!(vm, "buffer-undo-list")
}

fn push(vm: &mut Leaf, entry: Value) {
    let all = cons!(vm, entry, entries(vm));
    sym!(vm, "buffer-undo-list").store(vm, all);
}

/// Records that the buffer was unmodified, and where point was if undoing a change at `start` would lose that.
fn begin(vm: &mut Leaf, start: Option<usize>) {
    let (buffer, at_boundary) = (vm.buffer(), entries(vm).car_safe().is_nil());
    if buffer.text().tick() <= buffer.text().saved_tick() {
        let entry = vm.cons(T, buffer.base().unwrap_or(buffer).file_time().or(Value::fixnum(0)));
        push(vm, entry);
    }
    let last = POINT_AT_BOUNDARY.get(vm);
    if at_boundary
        && last.car_safe() == Value::from(buffer)
        && start.is_some_and(|start| last.cdr_safe() != Value::natural(start))
    {
        push(vm, last.cdr_safe());
    }
}

fn record_insertion(vm: &mut Leaf, start: usize, len: usize) {
    begin(vm, Some(start));
    match entries(vm)
        .car_safe()
        .as_cons()
        .filter(|last| last.car().is_fixnum() && last.cdr() == Value::natural(start))
    {
        Some(last) => last.set_cdr(vm, Value::natural(start + len)),
        None => {
            let entry = cons!(vm, start, start + len);
            push(vm, entry);
        }
    }
}

fn record_deletion(vm: &mut Leaf, range: &Range<usize>, with_markers: bool) {
    let buffer = vm.buffer();
    begin(vm, Some(range.start));
    for marker in buffer
        .text()
        .markers(vm)
        .filter(|marker| with_markers && (range.start..=range.end).contains(&marker.position()))
    {
        let adjustment =
            if marker.advances() { range.end } else { range.start } as i64 - marker.position() as i64;
        if adjustment != 0 {
            let entry = cons!(vm, marker, adjustment);
            push(vm, entry);
        }
    }
    let sign = if buffer.point() == range.end { -1 } else { 1 };
    let entry = cons!(vm, buffer.substring(vm, range.clone(), true), sign * range.start as i64);
    push(vm, entry);
}

#[inline]
pub(crate) fn is_enabled(vm: &Leaf) -> bool {
    entries(vm) != T
}

/// The entries that a change makes. Some of Emacs's primitives make one even for no text.
#[derive(Clone, Copy, PartialEq)]
pub enum Recording {
    WhatChanges,
    Insertion,
    Deletion,
    /// An insertion and a deletion, and nothing for the markers.
    Replacement,
}

/// Records that `range` is about to give way to `len` characters.
#[inline]
pub(crate) fn record_change(vm: &mut Leaf, range: &Range<usize>, len: usize, recording: Recording) {
    if !is_enabled(vm) {
        return;
    }
    let is_replacement = recording == Recording::Replacement;
    if len > 0 || is_replacement || recording == Recording::Insertion {
        record_insertion(vm, range.end, len);
    }
    if !range.is_empty() || is_replacement || recording == Recording::Deletion {
        record_deletion(vm, range, len == 0 && !is_replacement);
    }
}

pub(crate) fn record_first_change(vm: &mut Leaf) {
    if is_enabled(vm) {
        begin(vm, None);
    }
}

pub(crate) fn record_overwrite(vm: &mut Leaf, range: &Range<usize>, len: usize) {
    if is_enabled(vm) {
        record_deletion(vm, range, false);
        record_insertion(vm, range.start, len);
    }
}

pub(crate) fn record_property(vm: &mut Leaf, range: Range<usize>, key: Value, old: Value) {
    if is_enabled(vm) {
        begin(vm, None);
        let entry = cons!(vm, NIL, cons!(vm, key, cons!(vm, old, cons!(vm, range.start, range.end))));
        push(vm, entry);
    }
}

#[primitive("undo-boundary")]
pub(crate) fn undo_boundary(vm: &mut Leaf) {
    if is_enabled(vm) {
        if entries(vm).car_safe().is_non_nil() {
            push(vm, NIL);
        }
        let cause = sym!(vm, "explicit");
        sym!(vm, "undo-auto--last-boundary-cause").store(vm, cause);
        POINT_AT_BOUNDARY.set(vm, cons!(vm, vm.buffer(), vm.buffer().point()));
    }
}

#[primitive("buffer-enable-undo")]
fn enable_undo(vm: &mut Leaf, buffer: OrNil) -> Result<()> {
    let (buffer, list) = (crate::live_buffer(vm, buffer)?, sym!(vm, "buffer-undo-list"));
    if list.value_in(vm, buffer) == T {
        list.store_in(vm, buffer, NIL);
    }
    Ok(())
}

/// Cuts the old changes off the list of each buffer that has changed since the last collection.
pub(crate) fn truncate_lists(vm: &mut Attempt) -> Result<()> {
    for buffer in crate::buffers::all(vm).filter(|buffer| buffer.base().is_none()) {
        if buffer.is_live() && buffer.compacted_tick() != buffer.text().tick() {
            truncate(vm, buffer)?;
            buffer.set_compacted_tick(vm, buffer.text().tick());
        }
    }
    Ok(())
}

/// The bytes that Emacs takes an entry to need, with its link in the list.
fn weight(entry: Value) -> i64 {
    const CONS: i64 = 16;
    const STRING: i64 = 31;
    let text = entry.car_safe().as_string().map_or(0, |text| STRING + text.len() as i64);
    CONS + if entry.is_cons() { CONS + text } else { 0 }
}

/// Keeps the last command's changes, and those before it up to the one that passes `undo-limit`, unless that one
/// passes `undo-strong-limit` too.
fn truncate(vm: &mut Attempt, buffer: Buffer) -> Result<()> {
    let limit = |vm: &Leaf, variable: Symbol| variable.value_in(vm, buffer).as_fixnum().unwrap_or(i64::MAX);
    let mut tails = sym!(vm, "buffer-undo-list").value_in(vm, buffer).tails().peekable();
    // The weight of the next command's entries with the boundary before them, and the last cons of those.
    let mut next_command = || {
        let first = tails.next()?;
        let rest = std::iter::from_fn(|| tails.next_if(|tail| tail.car().is_non_nil()));
        Some(rest.fold((weight(first.car()), first), |(sum, _), tail| (sum + weight(tail.car()), tail)))
    };
    let Some((mut total, mut last_kept)) = next_command() else { return Ok(()) };
    let function = sym!(vm, "undo-outer-limit-function").value_in(vm, buffer);
    if total > limit(vm, sym!(vm, "undo-outer-limit"))
        && ![NIL, UNBOUND].contains(&function)
        && vm.lisp()?.in_buffer(buffer, |vm| call!(vm, function, total))?.is_non_nil()
    {
        return Ok(());
    }
    let (soft, strong) = (limit(vm, sym!(vm, "undo-limit")), limit(vm, sym!(vm, "undo-strong-limit")));
    while total <= soft {
        let Some((more, last)) = next_command() else { return Ok(()) };
        total += more;
        if total > strong && last.cdr().is_cons() {
            break;
        }
        last_kept = last;
    }
    last_kept.set_cdr(vm, NIL);
    Ok(())
}
