//! Tools that watch a run: the trace log, the profiler and coverage.

mod calls;
mod coverage;
mod flame;
mod log;
mod sampler;

pub use calls::print_calls;
pub use coverage::start_coverage;
pub use flame::start_profile;
pub use log::start_recording;
pub use tracer::sampling::Interruption;
