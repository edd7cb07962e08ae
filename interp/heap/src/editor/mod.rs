//! The storage of buffers, markers, overlays and text properties, which the machine and the collector must know.

mod buffer;
mod loans;
mod overlay;
mod run_tree;
mod runs;
mod string_properties;
pub mod syntax;
mod tables;
mod text;
mod text_index;
mod text_places;

pub(crate) use buffer::forget_dead_markers;
pub use buffer::{Buffer, Marker, Position};
pub use overlay::Overlay;
pub use runs::{Run, Runs};
pub use string_properties::RunList;
pub use tables::{STANDARD_CASE_TABLE, STANDARD_SYNTAX_TABLE};
pub use text::{BufferText, NewText, TextView, Viewing};
