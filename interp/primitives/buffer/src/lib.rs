//! Buffers and what is in them: text, markers, properties, overlays and local variables.
#![forbid(unsafe_code)]

mod buffers;
mod char_tables;
mod columns;
mod compositions;
mod difference;
pub mod edit;
mod inheritance;
mod locals;
mod markers;
mod motion;
mod overlaid_runs;
mod overlays;
mod precedence;
pub mod properties;
pub mod recase;
pub mod region;
mod restriction;
pub mod tables;
mod undo;
mod upcalls;
pub mod widths;

pub use buffers::{create_buffer, get_buffer, kill_buffer, live_buffer, other_buffer, unused_name};
pub use char_tables::{get_property, property_table};
pub use columns::{current_column, indent_to, invisibility_of, invisible_p, move_to_column};
pub use compositions::{find_composition, width as composition_width};
pub use locals::make_field;
pub use markers::set_marker;
pub use motion::{constrain_to_field, find_newlines, line_end, line_start};
pub use overlays::{
    char_property, char_property_in, delete_all_overlays, get_char_property, next_change,
    next_single_char_change, overlay_applies_in, overlay_get, previous_single_char_change,
};
pub use restriction::{saving_excursion, saving_restriction};
pub use undo::POINT_AT_BOUNDARY;

/// Makes the first buffer, and so links in this crate's primitives.
pub fn install(vm: &mut lisp_vm::Leaf) {
    for (name, message, parent) in [
        ("beginning-of-buffer", "Beginning of buffer", "error"),
        ("end-of-buffer", "End of buffer", "error"),
        ("buffer-read-only", "Buffer is read-only", "error"),
        ("text-read-only", "Text is read-only", "buffer-read-only"),
        ("mark-inactive", "The mark is not active now", "error"),
    ] {
        vm.define_error(name, message, parent);
    }
    buffers::install(vm);
    tables::install(vm);
    connect(vm);
}

/// Gives a machine what a heap image cannot hold.
pub fn connect(vm: &mut lisp_vm::Leaf) {
    restriction::connect(vm);
    vm.compact_with(undo::truncate_lists);
}
