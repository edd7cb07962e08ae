//! Primitives on numbers, lists, arrays, strings and tables.
#![forbid(unsafe_code)]

mod array;
mod bool_vector;
mod hashes;
mod list;
mod mapping;
mod memory;
mod number;
mod order;
mod search;
mod sequence;
mod table;
mod text;
pub mod timsort;
mod types;

pub use array::subrange;
use lisp_vm::*;
pub use list::{copy_alist, nconc};
pub use number::arithmetic::car_less_than_car;
pub use number::float::float;
pub use number::random::reseed_after_fork;
pub use number::spelling::number_to_string;
pub use number::subtract;
pub use search::plist_put;
pub use sequence::{append, copy_sequence, nreverse, vconcat};
pub use table::make_hash_table;
pub use text::base64::{base64_decode_string, base64_encode_string, base64url_encode_string};
pub use text::build::substring;
pub use text::comparison::{compare_strings, mismatch};
pub use text::{
    Conversion, clear_string, concat, convert_case, convert_case_of_region, string_as_multibyte,
    string_as_unibyte, string_make_unibyte, string_to_multibyte, substring_of,
};

/// Its primitives pass code on, and the byte-compiler needs the positions in that.
const KEEPS_SYMBOL_POSITIONS: bool = true;

/// Defines the variables of this crate, and so links in its primitives.
pub fn install(vm: &mut Leaf) {
    number::install(vm);
}
