//! Tools that watch a run: the trace log, the profilers and coverage.

mod calls;
mod command;
mod coverage;
mod flame;
mod lisp_profiler;
mod log;
mod names;
mod report;
mod sampler;

pub use calls::print_calls;
pub use coverage::start_coverage;
pub use flame::start_profile;
pub use lisp_profiler::install;
pub use log::start_recording;
pub use report::Report;
pub use tracer::sampling::Interruption;
