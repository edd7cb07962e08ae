//! How long codes and units live, in step with the language's collector.
//!
//! A collection calls `note_stack_word` for each word of each native stack, `for_each_owner` for each stack of
//! frames, and then `for_each_root`. A full one goes on with `take_constants` until that gives nothing, and ends with
//! `retain_codes`. A unit stays while it has a frame, or is valid and the owner of its code is reached.

use super::{Jit, Stops, UnitId};
use crate::stack::{Frame, NATIVE, Stack};
use crate::{Code, CodeRef, Language};

impl<L: Language> Jit<L> {
    /// A unit that has a frame has called out, and so has a return address on the stack.
    #[inline]
    pub fn note_stack_word(&mut self, word: u64) {
        if self.holds((word as usize).wrapping_sub(1)) {
            let trace = self.trace_starts.partition_point(|&(start, _)| start < word as usize) - 1;
            self.units[self.trace_starts[trace].1].iter_mut().for_each(|unit| unit.is_running = true);
        }
    }

    /// Visits the words that the JIT keeps alive. They are ambiguous: not all are references. Unless the collection is
    /// `full`, it leaves out those that the last one visited.
    pub fn for_each_root(&mut self, full: bool, mut visit: impl FnMut(u64)) {
        self.release_retired();
        let fresh = std::mem::take(&mut self.fresh_constants);
        if !full {
            fresh.into_iter().for_each(&mut visit);
        }
        for (id, unit) in self.units.iter_mut().enumerate().filter(|_| full) {
            let Some(unit) = unit else { continue };
            if std::mem::take(&mut unit.is_running) {
                unit.constants.iter().copied().for_each(&mut visit);
            } else {
                self.unreached.push(id);
            }
        }
    }

    /// Visits the owner of the code of each interpreted frame.
    pub fn for_each_owner(stack: &Stack, mut visit: impl FnMut(u64)) {
        let interpreted = stack.frames().filter(|(frame, _)| frame.code > NATIVE);
        interpreted.for_each(|(frame, _)| visit(CodeRef::<L>::at(frame.code as u64).owner));
    }

    /// Zeroes the slots that interpreted frames no longer need, so that they keep nothing alive. Each of those frames
    /// must be in a call.
    pub fn clear_dead_slots(stack: &mut Stack) {
        let interpreted = stack.frames().filter(|(frame, _)| frame.code > NATIVE);
        let frames: Vec<*const Frame> = interpreted.map(|(frame, _)| std::ptr::from_ref(frame)).collect();
        for frame in frames {
            // SAFETY: the frame is on the stack, and has the slots of its code.
            unsafe {
                let code = CodeRef::<L>::at((*frame).code as u64);
                let live: Vec<usize> = code.analysis().live_slots(code.pc_of((*frame).place)).collect();
                for slot in (0..code.frame_size).filter(|slot| !live.contains(slot)) {
                    (*frame).end.sub(code.frame_size - slot).write(0);
                }
            }
        }
    }

    /// The constants of the valid units whose owners have been reached since the last call.
    pub fn take_constants(&mut self, is_reached: impl Fn(u64) -> bool) -> Vec<u64> {
        let (units, mut constants) = (&self.units, Vec::new());
        self.unreached.retain(|&id| {
            let unit = units[id].as_ref().filter(|unit| unit.valid && is_reached(unit.anchor.code.owner));
            unit.inspect(|unit| constants.extend(&unit.constants)).is_none()
        });
        constants
    }

    /// Frees the units and the codes that a full collection did not reach.
    pub fn retain_codes(&mut self, mut is_reached: impl FnMut(u64) -> bool) {
        if !self.unreached.is_empty() {
            self.changing_tables(|jit, stops| {
                let unreached = std::mem::take(&mut jit.unreached);
                jit.free_units(unreached, stops);
            });
        }
        let dead: hashbrown::HashSet<u64> =
            self.codes.extract_if(.., |code| !is_reached(code.owner)).map(CodeRef::address).collect();
        self.waiting.retain(|code| !dead.contains(&code.address()));
        self.anchors.retain(|(code, _), _| !dead.contains(code));
        for code in dead {
            // SAFETY: it came from a box in `add_code`. Frames and units would have kept its owner alive.
            let code = unsafe { Box::from_raw(code as *mut Code<L>) };
            code.baseline
                .into_inner()
                .flatten()
                .into_iter()
                .for_each(|baseline| self.release_baseline(*baseline));
        }
    }

    /// Their machine code stays in the arena until that is full.
    fn free_units(&mut self, units: Vec<UnitId>, stops: &mut Stops) {
        for unit in units.into_iter().filter_map(|id| self.units[id].take()) {
            stops.validity_words.remove(&unit.validity);
            unit.exits.iter().for_each(|&exit| self.exits[exit as usize] = None);
        }
        self.seen_sites = Default::default();
        self.call_sites.retain(|_, exit| self.exits[*exit as usize].is_some());
        self.dependents.retain(|_, units| {
            units.retain(|&unit| self.units[unit].is_some());
            !units.is_empty()
        });
    }

    /// Frees what invalid units hold, if no machine code is running at all.
    pub(super) fn release_retired(&mut self) {
        if self.native_runs == 0 && (self.is_full || !self.retired.is_empty()) {
            self.changing_tables(Jit::free_retired);
        }
    }

    fn free_retired(&mut self, stops: &mut Stops) {
        for unit in self.retired.drain(..).filter_map(|id| self.units[id].take()) {
            unit.exits.iter().for_each(|&exit| self.exits[exit as usize] = None);
        }
        if self.is_full {
            self.tallies();
            self.tallies.iter_mut().for_each(|tally| tally.counter = None);
        }
        if let Some(native) = self.native.as_mut().filter(|_| self.is_full) {
            native.arena.rewind(native.first_trace);
            (self.units, self.exits, self.call_sites, self.seen_sites, self.dependents) = Default::default();
            (self.maps, self.trace_starts) = Default::default();
            stops.clear();
            self.is_full = false;
            self.statistics.flushes += 1;
        }
    }
}
