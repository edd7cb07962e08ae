//! The numbers that shape a unit: how far it grows, and what it copies, guesses and inlines.

use super::{Statistics, UnitId};
use crate::recorder::Start;
use crate::{CodeRef, Language};

/// A unit with this many traces grows no more.
pub(super) const MAX_TRACES: usize = 2000;
/// Such a unit is retired once it has lacked this many bridges: by then its exits have cost more than compiling it did.
pub(super) const MAX_REFUSALS: u32 = 8 * MAX_TRACES as u32;
/// `MAX_DEPTH` frames of this size fit the native stack that a language sets aside.
pub(crate) const MAX_FRAME_SIZE: u32 = 1536;

/// With so many traces, a program counts as spread thin.
pub(super) const SPREAD_THIN: u64 = 45;

/// How often an instruction must have run to get baseline code, in a function that has had so many versions of that.
pub(super) fn runs_for_baseline(threshold: u32, versions: usize) -> i32 {
    const SHARE: u32 = 32;
    match versions {
        0 => threshold.div_ceil(SHARE) as i32,
        1 | 2 => threshold.min(1) as i32,
        _ => 0,
    }
}

/// How many instructions the interpreter must have run to have taken as long as compiling so many would.
pub(super) fn work_for_baseline(threshold: u32, instructions: usize) -> u64 {
    const RUNS_PER_HEAT: u64 = 3;
    const OVERHEAD: u64 = 6;
    RUNS_PER_HEAT * u64::from(threshold) * (OVERHEAD + instructions as u64)
}

/// Whether a function that has done so much of the `needed` work is compiled along with the next one that has done it all.
pub(super) fn is_nearly_worth_baseline(work: u64, needed: u64) -> bool {
    2 * work >= needed
}

/// How far a program has shown itself to be spread, in traces. Many warm functions show it before any is hot.
pub(super) fn spread(statistics: Statistics, earlier: Statistics) -> u64 {
    const TRACES_PER_BASELINE: u64 = 3;
    const FEW_BASELINES: u64 = 4;
    const WIDEST: u64 = 4 * SPREAD_THIN;
    let baselines = (statistics.baselines - earlier.baselines).saturating_sub(FEW_BASELINES);
    (statistics.traces - earlier.traces).min(SPREAD_THIN).max(TRACES_PER_BASELINE * baselines).min(WIDEST)
}

/// How many more times a place must get hot before it is recorded, in a program with this `spread`.
///
/// A program that spends its time in a few loops needs few traces, and gains from each at once. One that needs hundreds
/// is spread thin: a trace then saves little each time that it runs, and must run often to repay its compiling.
fn patience(spread: u64) -> u32 {
    const TRACES_PER_STEP: u64 = 3;
    (spread / TRACES_PER_STEP) as u32
}

/// Brings a function with baseline code as much nearer to a trace as several calls would. Call this for each step in it, and each
/// time that a trace calls it: both take a detour through the driver, which its own trace would save.
#[inline(always)]
pub(crate) fn count_detour<L: Language>(code: CodeRef<L>) {
    const CALLS: i32 = 6;
    if code.heat.get() > 0 && code.runs_as_baseline.get() {
        code.heat.set((code.heat.get() - CALLS).max(0));
    }
}

/// The same of an anchor in a function of so many instructions. A long function has many paths, and each needs a trace.
///
/// It doubles for each of `short_loops`: recordings that found the loop ending before it went round. Entering such a loop's
/// unit costs more than its iterations do.
pub(super) fn patience_with_anchor(spread: u64, instructions: usize, short_loops: u32) -> u32 {
    const USUAL: u32 = 30;
    const LONGEST: usize = 400;
    const OVERHEAD: u32 = 10;
    (patience(spread) * (OVERHEAD + instructions.min(LONGEST) as u32) / (OVERHEAD + USUAL))
        << short_loops.min(4)
}

/// How often an anchor has got hot.
#[derive(Default)]
pub(super) struct Wait {
    times_hot: u32,
    /// The same since any function last got baseline code, and how many had by then.
    streak: u32,
    baselines: u64,
}

impl Wait {
    pub fn count(&mut self, statistics: Statistics) {
        let goes_on = std::mem::replace(&mut self.baselines, statistics.baselines) == statistics.baselines;
        self.streak = if goes_on { self.streak.saturating_add(1) } else { 0 };
        self.times_hot = self.times_hot.saturating_add(1);
    }

    /// While more functions keep getting warm, the program is still spreading, and may end before a trace has paid.
    pub fn has_outlasted(&self, patience: u32) -> bool {
        const LONGEST_EXTENSION: u32 = 4;
        self.times_hot > patience
            && (self.streak >= patience / 2 || self.times_hot > LONGEST_EXTENSION * patience)
    }

    /// Whether the program has settled into a loop, however far it was spread before.
    pub fn has_settled(&self) -> bool {
        const SETTLED: u32 = 16;
        self.streak >= SETTLED
    }
}

/// The same of an exit, which costs more each time that it is taken than baseline code would have.
///
/// A bridge costs by the `values` that it carries and by its exits, which carry them too. Where there are many, and the unit
/// keeps growing, it has more paths than bridges can cover.
pub(super) fn patience_with_exits(traces: u64, unit_traces: usize, values: usize) -> u32 {
    patience(traces.min(SPREAD_THIN)) / 5 + sprawl(unit_traces.min(traces as usize), values)
}

/// The heat of a new exit in a program with this `spread`. The first few traces are those of its hottest loops.
pub(super) fn first_exit_heat(usual: u32, spread: u64) -> u32 {
    const FEW_TRACES: u64 = 12;
    if spread < FEW_TRACES { usual / 4 } else { usual }
}

/// How many iterations a loop runs outside its unit after an exit. A sprawling unit would soon leave again, and its exits
/// cost more than its traces save.
pub(super) fn pause_after_exit(unit_traces: usize, values: usize) -> i32 {
    const ITERATIONS_PER_STEP: u32 = 16;
    (ITERATIONS_PER_STEP * sprawl(unit_traces, values).min(2)) as i32
}

/// Zero, unless a unit has many traces that carry many values.
fn sprawl(unit_traces: usize, values: usize) -> u32 {
    const WORK_PER_STEP: usize = 10_000;
    (unit_traces * values * values / WORK_PER_STEP) as u32
}

/// A function that a trace is about to call.
pub(crate) struct Callee {
    pub instructions: usize,
    /// The frames that are open in this unit, and how many of those are the same function's.
    pub open_frames: usize,
    pub recursions: usize,
    pub is_tail_call: bool,
    pub has_loop: bool,
    /// If its parameters do not, only the interpreter can call it.
    pub fits_registers: bool,
}

/// Where a trace starts, and what the unit looks like so far.
pub(crate) struct Head<L: Language> {
    pub(super) start: Start<L>,
    pub(super) unit: Option<UnitId>,
    pub(super) unit_traces: usize,
    pub(super) is_spread_thin: bool,
    /// How many guards have failed on the way from the last label.
    pub generation: u32,
    pub misses: u32,
    pub attempts: u32,
}

impl<L: Language> Head<L> {
    /// Copying the code after a join is fastest, but grows as the number of paths does. So the less likely a
    /// path and the larger its unit, the sooner it shares.
    pub fn stops_at_joins(&self) -> bool {
        let copies = match self.unit_traces {
            0..24 => 3,
            24..64 => 2,
            64..400 => 1,
            _ => 0,
        };
        self.generation >= copies
    }

    /// A small unit tries its luck even where others have guessed wrong: its callers may be more regular.
    pub fn can_afford_guesses(&self) -> bool {
        self.unit_traces < 12
    }

    pub fn may_inline(&self, callee: &Callee) -> bool {
        const MOST_FRAMES: usize = 10;
        const MOST_TAIL_FRAMES: usize = 30;
        let largest = match (callee.recursions, self.unit_traces) {
            // Deep recursion outruns the processor's prediction of returns.
            (2.., 0..12) if callee.is_tail_call && callee.open_frames <= MOST_TAIL_FRAMES => 15,
            _ if callee.open_frames > MOST_FRAMES => 0,
            _ if !callee.fits_registers => usize::MAX,
            (0, 0..100) if self.is_spread_thin => 60,
            (0, 0..100) => 200,
            (0, 100..300) | (1, 0..40) => 43,
            (0, _) => 15,
            (2, 0..12) if !callee.has_loop => 30,
            (2..4, 0..12) => 11,
            _ => 0,
        };
        callee.instructions <= largest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How often an anchor gets hot before it is due, if some function gets baseline code at each of the first `spreading` times.
    fn times_until_due(patience: u32, spreading: u64) -> u64 {
        let mut wait = Wait::default();
        let is_due = |&time: &u64| {
            wait.count(Statistics { baselines: time.min(spreading), ..Statistics::default() });
            wait.has_outlasted(patience)
        };
        (1..1000).find(is_due).unwrap()
    }

    #[test]
    fn a_wait_lasts_longer_while_the_program_spreads_but_not_for_ever() {
        assert_eq!([0, 5, 30, 500].map(|spreading| times_until_due(20, spreading)), [21, 21, 40, 81]);
        assert_eq!(times_until_due(0, 500), 1);
    }
}
