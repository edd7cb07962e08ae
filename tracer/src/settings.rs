//! What can be tuned or switched off.

macro_rules! passes {
    ($($name:ident $help:literal,)*) => {
        /// Which optimizations run.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct Passes { $(#[doc = $help] pub $name: bool),* }

        impl Passes {
            pub const ALL: Passes = Passes { $($name: true),* };
            pub const NONE: Passes = Passes { $($name: false),* };
            /// Each pass's name, and what it does.
            pub const NAMES: &[(&str, &str)] = &[$((stringify!($name), $help)),*];

            /// The switch of the pass with this name.
            pub fn switch(&mut self, name: &str) -> Option<&mut bool> {
                match name { $(stringify!($name) => Some(&mut self.$name),)* _ => None }
            }
        }
    };
}

passes! {
    fold "Folds constants and applies algebraic identities.",
    cse "Computes a repeated expression once.",
    guards "Drops guards that an earlier one implies.",
    ranges "Tracks integer ranges and known bits, to drop overflow, tag and bounds checks.",
    small "Bets that the integers which a loop starts with are small and not negative, to drop overflow checks.",
    division "Divides by a constant with a multiplication.",
    select "Computes both ways of a short branch, and selects the result without a jump.",
    heap "Forwards stores and loads to later loads.",
    escape "Keeps objects that do not escape out of the heap.",
    boxes "Allocates the boxes of several floats at once.",
    peel "Peels one iteration off a loop, so that objects stay virtual around it.",
    hoist "Moves invariant guards, loads and arithmetic out of loops.",
    dead "Removes operations whose results are unused.",
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// Calls or iterations before recording. `None` turns the JIT off.
    pub threshold: Option<u32>,
    /// Calls or iterations between looks at whether a function has earned baseline code. With `None` there is none.
    pub baseline_threshold: Option<u32>,
    /// Whether a place must get hot more often, the more traces there are.
    pub grows_patient: bool,
    pub passes: Passes,
    /// One prints a line for each trace, abort and invalidation to standard error. Two adds the IR.
    pub log: u8,
    /// Whether to name the traces in a map for Linux `perf`.
    pub perf_map: bool,
    /// Whether the language gets events, and traces count their entries.
    pub observed: bool,
    /// Whether to keep the frames that each instruction of machine code stands for.
    pub mapped: bool,
    /// The bytes of machine code after which all of it is thrown away.
    pub arena_size: usize,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            threshold: Some(1000),
            baseline_threshold: Some(25),
            grows_patient: true,
            passes: Passes::ALL,
            log: 0,
            perf_map: false,
            observed: false,
            mapped: false,
            arena_size: 32 << 20,
        }
    }
}

impl Settings {
    /// Whether events go anywhere.
    pub(crate) fn has_audience(&self) -> bool {
        self.log > 0 || self.perf_map || self.observed
    }

    /// Failures of a guard before a bridge is recorded.
    pub(crate) fn exit_threshold(&self) -> u32 {
        self.threshold.map_or(u32::MAX, |threshold| threshold.min(4) + threshold / 10)
    }
}
