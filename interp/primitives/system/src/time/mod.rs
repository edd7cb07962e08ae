//! Time: timestamps, zones, dates and their text.

mod calendar;
mod formatting;
pub(crate) mod timestamps;
mod zones;
