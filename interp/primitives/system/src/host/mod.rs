//! The process's surroundings.

pub(crate) mod codings;
pub(crate) mod environment;
pub(crate) mod locale;
mod machine;
pub(crate) mod users;
