//! Narrowing, and the forms that save and restore the current buffer, its point and its narrowing.

use lisp_vm::*;

use lisp_vm::bytecode::Saver;

pub(crate) fn connect(vm: &mut Leaf) {
    vm.savers = [
        Some(Saver { save: save_point, restore: restore_point }),
        Some(Saver { save: save_narrowing, restore: restore_narrowing }),
        Some(Saver { save: save_buffer, restore: restore_buffer }),
    ];
}

fn save_buffer(vm: &mut Leaf) -> Value {
    vm.buffer().into()
}

fn restore_buffer(vm: &mut Leaf, saved: Value) {
    Buffer::of(saved).filter(|buffer| buffer.is_live()).into_iter().for_each(|buffer| vm.set_buffer(buffer));
}

fn save_point(vm: &mut Leaf) -> Value {
    Marker::new(vm, vm.buffer(), vm.buffer().point()).into()
}

fn restore_point(vm: &mut Leaf, saved: Value) {
    if let Some(marker) = Marker::of(saved)
        && let Some(buffer) = marker.buffer()
    {
        vm.set_buffer(buffer);
        buffer.goto(vm, marker.position());
        marker.detach(vm);
    }
}

/// (LABEL START . END), with markers that take in what is inserted at either end.
fn bounds(vm: &mut Leaf, label: Value) -> Value {
    let (buffer, end) = (vm.buffer(), Marker::new(vm, vm.buffer(), vm.buffer().end()));
    end.set_advances(vm, true);
    cons!(vm, label, cons!(vm, Marker::new(vm, buffer, buffer.start()), end))
}

fn markers_of(bounds: Value) -> Option<(Marker, Marker)> {
    Marker::of(bounds.cdr_safe().car_safe()).zip(Marker::of(bounds.cdr_safe().cdr_safe()))
}

/// Narrows to saved bounds, or widens if there are none.
fn narrow_to(vm: &mut Leaf, buffer: Buffer, bounds: Value) {
    buffer.narrow(
        vm,
        markers_of(bounds)
            .map_or(1..buffer.limit(), |(start, end)| start.position()..end.position().max(start.position())),
    );
}

fn save_narrowing(vm: &mut Leaf) -> Value {
    let buffer = vm.buffer();
    let is_whole = buffer.start() == 1 && buffer.end() == buffer.limit();
    cons!(
        vm,
        buffer,
        if is_whole { vm.cons(buffer.restrictions(), NIL) } else { bounds(vm, buffer.restrictions()) }
    )
}

fn restore_narrowing(vm: &mut Leaf, saved: Value) {
    let Some(buffer) = Buffer::of(saved.car_safe()).filter(|buffer| buffer.is_live()) else { return };
    buffer.set_restrictions(vm, saved.cdr_safe().car_safe());
    let bounds = markers_of(saved.cdr_safe());
    // The bounds follow their text, if `buffer-swap-text` has given that to another buffer.
    narrow_to(vm, bounds.and_then(|(start, _)| start.buffer()).unwrap_or(buffer), saved.cdr_safe());
    if let Some((start, end)) = bounds {
        start.detach(vm);
        end.detach(vm);
    }
}

fn saving<T>(
    vm: &mut Vm,
    body: impl FnOnce(&mut Vm) -> Result<T>,
    save: fn(&mut Leaf) -> Value,
    restore: fn(&mut Leaf, Value),
) -> Result<T> {
    let saved = save(vm);
    vm.protecting(body, |vm| {
        restore(vm, saved);
        Ok(())
    })
}

pub fn saving_excursion<T>(vm: &mut Vm, body: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
    saving(vm, body, save_point, restore_point)
}

pub fn saving_restriction<T>(vm: &mut Vm, body: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
    saving(vm, body, save_narrowing, restore_narrowing)
}

#[primitive("save-current-buffer", special(0))]
fn save_current_buffer(vm: &mut Vm, body: Value) -> Result<Value> {
    saving(vm, |vm| vm.progn(body), save_buffer, restore_buffer)
}

#[primitive("save-excursion", special(0))]
fn save_excursion(vm: &mut Vm, body: Value) -> Result<Value> {
    saving_excursion(vm, |vm| vm.progn(body))
}

#[primitive("save-restriction", special(0))]
fn save_restriction(vm: &mut Vm, body: Value) -> Result<Value> {
    saving_restriction(vm, |vm| vm.progn(body))
}

#[primitive("widen", writes(EDITOR))]
fn widen(vm: &mut Leaf) {
    narrow_to(vm, vm.buffer(), vm.buffer().restrictions().car_safe());
}

#[primitive("narrow-to-region", writes(EDITOR))]
fn narrow_to_region(vm: &mut Leaf, start: Value, end: Value) -> Result<()> {
    let buffer = vm.buffer();
    let [Some(a), Some(b)] =
        [vm.check::<Position>(start)?, vm.check(end)?].map(|at| at.within(1, buffer.limit()))
    else {
        return Err(vm.args_out_of_range(&[start, end]));
    };
    let (low, high) = markers_of(buffer.restrictions().car_safe())
        .map_or((1, buffer.limit()), |(low, high)| (low.position(), high.position()));
    buffer.narrow(vm, a.min(b).clamp(low, high)..a.max(b).clamp(low, high));
    Ok(())
}

#[primitive("internal--labeled-narrow-to-region")]
fn labeled_narrow(vm: &mut Leaf, start: Value, end: Value, label: Value) -> Result<()> {
    narrow_to_region(vm, start, end)?;
    let restrictions = cons!(vm, bounds(vm, label), vm.buffer().restrictions());
    vm.buffer().set_restrictions(vm, restrictions);
    Ok(())
}

#[primitive("internal--labeled-widen")]
fn labeled_widen(vm: &mut Leaf, label: Value) {
    let restrictions = vm.buffer().restrictions();
    if restrictions.car_safe().car_safe() == label {
        vm.buffer().set_restrictions(vm, restrictions.cdr_safe());
    }
    widen(vm);
}
