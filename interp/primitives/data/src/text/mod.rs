//! Strings and characters.

mod base64;
pub(crate) mod build;
mod case;
mod character;
mod comparison;
mod mutation;
pub(crate) mod representation;

pub(crate) use build::{concat, of_chars, reversed, slice};
pub(crate) use comparison::compare;
pub(crate) use mutation::{fill, set_char};
