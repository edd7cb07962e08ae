//! The primitives on markers.

use lisp_vm::*;

#[primitive("markerp", reads)]
fn markerp(object: Value) -> bool {
    Marker::of(object).is_some()
}

#[primitive("make-marker", reads)]
fn make_marker(vm: &Leaf) -> Marker {
    Marker::blank(vm)
}

#[primitive("point-marker", writes(EDITOR))]
fn point_marker(vm: &mut Leaf) -> Marker {
    Marker::new(vm, vm.buffer(), vm.buffer().point())
}

#[primitive("point-min-marker", writes(EDITOR))]
fn point_min_marker(vm: &mut Leaf) -> Marker {
    Marker::new(vm, vm.buffer(), vm.buffer().start())
}

#[primitive("point-max-marker", writes(EDITOR))]
fn point_max_marker(vm: &mut Leaf) -> Marker {
    Marker::new(vm, vm.buffer(), vm.buffer().end())
}

#[primitive("mark-marker", reads)]
fn mark_marker(vm: &Leaf) -> Marker {
    vm.buffer().mark()
}

#[primitive("marker-buffer", reads)]
fn marker_buffer(marker: Marker) -> Option<Buffer> {
    marker.buffer()
}

#[primitive("marker-position", reads)]
fn marker_position(marker: Marker) -> Option<usize> {
    marker.get()
}

#[primitive("marker-last-position", reads)]
fn marker_last_position(marker: Marker) -> usize {
    marker.position()
}

#[primitive("marker-insertion-type", reads)]
fn insertion_type(marker: Marker) -> bool {
    marker.advances()
}

#[primitive("set-marker-insertion-type", writes(EDITOR))]
fn set_insertion_type(vm: &mut Leaf, marker: Marker, advances: Value) -> Value {
    marker.set_advances(vm, advances.is_non_nil());
    advances
}

#[primitive("set-marker", writes(EDITOR))]
pub fn set_marker(vm: &mut Leaf, marker: Marker, position: Value, buffer: Option<Buffer>) -> Result<Marker> {
    if position.is_nil() || Marker::of(position).is_some_and(|other| other.buffer().is_none()) {
        marker.detach(vm);
    } else {
        let position = Position::of_fixnum_or_marker(vm, position)?.0.max(1) as usize;
        marker.set(vm, buffer.unwrap_or(vm.buffer()), position);
    }
    Ok(marker)
}

#[primitive("copy-marker", writes(EDITOR))]
fn copy_marker(vm: &mut Leaf, position: OrNil, advances: bool) -> Result<Marker> {
    let marker = Marker::blank(vm);
    marker.set_advances(vm, advances);
    set_marker(vm, marker, position, Marker::of(position).and_then(Marker::buffer))
}

fn region_ends(vm: &Leaf) -> Result<(usize, usize)> {
    let buffer = vm.buffer();
    if var!(vm, "transient-mark-mode").is_non_nil()
        && var!(vm, "mark-even-if-inactive").or(var!(vm, "mark-active")).is_nil()
    {
        return Err(vm.signal_named("mark-inactive", &[]));
    }
    let Some(mark) = buffer.mark().get().map(|mark| mark.clamp(buffer.start(), buffer.end())) else {
        bail!(vm, "The mark is not set now, so there is no region")
    };
    Ok((mark.min(buffer.point()), mark.max(buffer.point())))
}

#[primitive("region-beginning")]
fn region_beginning(vm: &Leaf) -> Result<usize> {
    Ok(region_ends(vm)?.0)
}

#[primitive("region-end")]
fn region_end(vm: &Leaf) -> Result<usize> {
    Ok(region_ends(vm)?.1)
}
