//! Files: their names, their attributes and their contents.

mod annotations;
mod attributes;
mod auto_save;
mod completion;
mod copying;
mod directories;
pub(crate) mod errors;
pub(crate) mod expansion;
pub(crate) mod handlers;
mod locks;
pub(crate) mod names;
pub(crate) mod pipes;
mod points;
pub(crate) mod queries;
mod reading;
mod reading_coding;
pub(crate) mod temporary;
mod visited;
pub(crate) mod writing;
mod writing_coding;

pub(crate) use writing_coding::customary_coding;
