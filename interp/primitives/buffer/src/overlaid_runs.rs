//! What a replacement shows of the text properties that it took away.
//!
//! Emacs adds or removes characters at the start of the old text, and then sets the new properties over the runs that remain.

use crate::undo;
use lisp_vm::*;
use std::ops::Range;

/// The runs that began in the old text and that the new text lies over, counted from zero in the new text's place.
pub(crate) struct OverlaidRuns {
    starts: Vec<usize>,
    /// Those that ended there too, and their properties.
    whole: Vec<Range<usize>>,
    plists: ValueVec,
}

impl OverlaidRuns {
    /// Call this before `range` of the current buffer gives way to `len` characters.
    #[inline(always)]
    pub fn of(vm: &Leaf, range: &Range<usize>, len: usize) -> Option<OverlaidRuns> {
        let runs = vm.buffer().text().runs().filter(|_| range.len().min(len) > 0)?;
        Some(OverlaidRuns::among(vm, runs, range.start - 1..range.end - 1, len))
    }

    fn among(vm: &Leaf, runs: Runs, old: Range<usize>, len: usize) -> OverlaidRuns {
        let (mut starts, mut whole, mut plists) = (Vec::new(), Vec::new(), ValueVec::default());
        let moved = |at: usize| at + len - old.len();
        for (part, plist) in runs.within(old.end - old.len().min(len)..old.end) {
            let Some((run, _)) = runs.around(part.start).filter(|run| run.0.start >= old.start) else {
                continue;
            };
            // What is added at the start of the buffer joins a first run that has no properties.
            starts.extend((part.start > 0 || plist.is_non_nil()).then(|| moved(part.start)));
            if run.end <= old.end && plist.is_non_nil() && undo::is_enabled(vm) {
                whole.push(moved(part.start)..moved(part.end));
                plists.push(vm, plist);
            }
        }
        OverlaidRuns { starts, whole, plists }
    }

    /// New properties are cut where the old runs were. If there are none, the undo list hears of the runs that are gone.
    pub fn leave_marks(self, vm: &mut Leaf, has_new_runs: bool) {
        if !has_new_runs {
            for (run, plist) in self.whole.into_iter().zip(self.plists.iter()) {
                plist
                    .pairs()
                    .for_each(|(key, old)| undo::record_property(vm, run.start + 1..run.end + 1, key, old));
            }
            return;
        }
        let Some(runs) = vm.buffer().text().runs() else { return };
        for start in self.starts {
            if let Some((run, plist)) = runs.around(start).filter(|run| run.0.start < start) {
                runs.replace(vm, start..run.end, run.end - start, plist);
            }
        }
    }
}
