//! Strings and characters.

pub(crate) mod base64;
pub(crate) mod build;
mod case;
mod character;
pub(crate) mod comparison;
mod mutation;
pub(crate) mod representation;

pub use build::{concat, substring_of};
pub(crate) use build::{of_chars, reversed, slice};
pub use case::{Conversion, convert_case, convert_case_of_region};
pub(crate) use comparison::compare;
pub use mutation::clear_string;
pub(crate) use mutation::{fill, set_char};
pub use representation::{string_as_multibyte, string_as_unibyte, string_make_unibyte, string_to_multibyte};
