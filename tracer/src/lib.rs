//! A meta-tracing JIT. It knows no language: an interpreter written over [`Machine`] gets a compiler.
//!
//! A *unit* is the machine code for one function entry or one loop, and has one native frame. It grows a
//! *trace* at a time. A trace starts at the unit's entry or at an exit of an earlier trace, and ends at the
//! first merge point, return, or call that is not inlined. There it jumps to a *label* that an earlier trace
//! began with, or leaves by an exit from which the next trace grows. So recording never spans a call of
//! unknown code, nor a collection.

pub mod backend;
mod code;
mod concrete;
mod driver;
pub mod ir;
mod jit;
mod machine;
pub mod memory;
pub mod optimizer;
mod recorder;
pub mod regalloc;
mod settings;
pub mod stack;
pub mod writer;

pub use code::{Code, CodeRef, Flow};
pub use driver::{run, wipe_native_stack};
pub use ir::{Binary, Checked, Condition, FAILED, Field, Layout, Tag, Unary, Width};
pub use jit::procedures::{KEPT_REGISTERS, Procedure, Procedures};
pub use jit::{
    FrameView, Frames, Interrupter, Jit, LiveFrame, LiveSlots, Statistics, events, frames, sampling,
    walk_frames,
};
pub use machine::{Args, Barrier, Helper, Language, Machine, Slot, Step, Stop};
pub use settings::{Passes, Settings};
