//! Data formats, and sums of text.

mod base64;
mod compression;
pub(crate) mod digests;
pub(crate) mod json;
mod line_statistics;
