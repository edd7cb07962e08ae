//! Recording changes in `buffer-undo-list`.

use lisp_vm::*;
use std::ops::Range;

#[inline]
fn entries(vm: &mut Vm) -> Value {
    var!(vm, "buffer-undo-list")
}

fn push(vm: &mut Vm, entry: Value) {
    let all = cons!(vm, entry, entries(vm));
    sym!(vm, "buffer-undo-list").store(vm, all);
}

/// Records that the buffer was unmodified, and where point was if undoing a change at `start` would lose that.
fn begin(vm: &mut Vm, start: Option<usize>) {
    let (buffer, at_boundary) = (vm.buffer(), entries(vm).car_safe().is_nil());
    if buffer.text().tick() <= buffer.text().saved_tick() {
        let entry = vm.cons(T, buffer.base().unwrap_or(buffer).file_time().or(Value::fixnum(0)));
        push(vm, entry);
    }
    let last = state!(vm, "point at boundary");
    if at_boundary
        && last.car_safe() == Value::from(buffer)
        && start.is_some_and(|start| last.cdr_safe() != Value::natural(start))
    {
        push(vm, last.cdr_safe());
    }
}

fn record_insertion(vm: &mut Vm, start: usize, len: usize) {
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

fn record_deletion(vm: &mut Vm, range: &Range<usize>, with_markers: bool) {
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

/// Records that `range` is about to give way to `len` characters.
#[inline]
pub(crate) fn record_change(vm: &mut Vm, range: &Range<usize>, len: usize) {
    if entries(vm) == T {
        return;
    }
    if len > 0 {
        record_insertion(vm, range.end, len);
    }
    if !range.is_empty() {
        record_deletion(vm, range, len == 0);
    }
}

pub(crate) fn record_first_change(vm: &mut Vm) {
    if entries(vm) != T {
        begin(vm, None);
    }
}

pub(crate) fn record_overwrite(vm: &mut Vm, range: &Range<usize>) {
    if entries(vm) != T {
        record_deletion(vm, range, false);
        record_insertion(vm, range.start, range.len());
    }
}

pub(crate) fn record_property(vm: &mut Vm, range: Range<usize>, key: Value, old: Value) {
    if entries(vm) != T {
        begin(vm, None);
        let entry = cons!(vm, NIL, cons!(vm, key, cons!(vm, old, cons!(vm, range.start, range.end))));
        push(vm, entry);
    }
}

#[primitive("undo-boundary")]
fn undo_boundary(vm: &mut Vm) {
    if entries(vm) != T {
        if entries(vm).car_safe().is_non_nil() {
            push(vm, NIL);
        }
        let cause = sym!(vm, "explicit");
        sym!(vm, "undo-auto--last-boundary-cause").store(vm, cause);
        state!(vm, "point at boundary" = cons!(vm, vm.buffer(), vm.buffer().point()));
    }
}

#[primitive("buffer-enable-undo")]
fn enable_undo(vm: &mut Vm, buffer: OrNil) -> Result<()> {
    let (buffer, list) = (crate::live_buffer(vm, buffer)?, sym!(vm, "buffer-undo-list"));
    if list.value_in(vm, buffer) == T {
        list.store_in(vm, buffer, NIL);
    }
    Ok(())
}
