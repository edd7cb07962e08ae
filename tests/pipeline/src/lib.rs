//! Holds the optimizer, the register allocator and this CPU's backend against the IR evaluator.
//!
//! Traces run in a small [`World`]. A run ends in a [`Report`] of all that it did which a program could see,
//! and two ways to run one trace must give the same report.

mod generate;
mod native;
pub mod search;
pub mod values;
pub mod world;

pub use generate::RandomTrace;
pub use native::{Native, host_backend};
pub use world::{Report, World};
