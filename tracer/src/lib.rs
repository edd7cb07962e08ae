//! A meta-tracing JIT.

pub mod memory;
pub mod stack;
