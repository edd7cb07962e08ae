//! The JIT's settings, from the environment.

use crate::prelude::*;
use tracer::backend::Backend;
use tracer::{Jit, Passes, Settings, Statistics};

pub(crate) fn new_jit() -> Jit<Vm> {
    let mut settings = Settings::default();
    if let Some(threshold) = number::<i64>("SPOOR_JIT_THRESHOLD") {
        settings.threshold = (threshold >= 0).then(|| u32::try_from(threshold).unwrap_or(u32::MAX));
        settings.grows_patient = false;
    }
    if let Some(threshold) = number::<i64>("SPOOR_BASELINE_THRESHOLD") {
        settings.baseline_threshold = (threshold >= 0).then(|| u32::try_from(threshold).unwrap_or(u32::MAX));
    }
    settings.threshold = settings.threshold.filter(|_| !is_reference_mode());
    settings.log = number("SPOOR_JIT_LOG").unwrap_or(settings.log);
    settings.perf_map = number::<u8>("SPOOR_PERF_MAP").is_some_and(|flag| flag != 0);
    settings.arena_size = number::<usize>("SPOOR_JIT_ARENA_KB")
        .map_or(settings.arena_size, |size| size.clamp(16, 128 << 10) << 10);
    for name in
        std::env::var("SPOOR_JIT_DISABLE").unwrap_or_default().split(',').filter(|name| !name.is_empty())
    {
        match settings.passes.switch(name) {
            Some(switch) => *switch = false,
            None => {
                let names: Vec<&str> = Passes::NAMES.iter().map(|&(name, _)| name).collect();
                eprintln!("spoor: SPOOR_JIT_DISABLE has no pass `{name}`; there are {}", names.join(", "));
            }
        }
    }
    Jit::new(settings, host_backend())
}

/// Whether to run source only by `eval`, and call every primitive the general way. Tests compare the other modes with it.
pub(crate) fn is_reference_mode() -> bool {
    number::<u8>("SPOOR_REFERENCE").is_some_and(|flag| flag != 0)
}

fn number<T: std::str::FromStr>(variable: &str) -> Option<T> {
    let text = std::env::var(variable).ok().filter(|text| !text.is_empty())?;
    text.parse()
        .inspect_err(|_| eprintln!("spoor: ignoring {variable}: `{text}` is not a number in its range"))
        .ok()
}

fn host_backend() -> Option<Box<dyn Backend>> {
    if backend_aarch64::Aarch64::is_host() {
        return Some(Box::new(backend_aarch64::Aarch64));
    }
    backend_x86_64::X86_64::is_host().then(|| Box::new(backend_x86_64::X86_64) as _)
}

impl Leaf {
    pub fn jit_statistics(&self) -> Statistics {
        self.jit.statistics()
    }

    /// The arena for machine code that a primitive writes, and the heat at which a loop is compiled, unless the JIT is off.
    #[inline]
    pub fn procedures(&self) -> Option<(&tracer::Procedures, u32)> {
        self.jit.procedures()
    }
}
