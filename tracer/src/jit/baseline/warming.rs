//! When a function gets baseline code, and which of its instructions do.

use super::{Baseline, Order, add_versions};
use crate::jit::policy::{is_nearly_worth_baseline, runs_for_baseline, work_for_baseline};
use crate::jit::{Anchor, Jit};
use crate::{CodeRef, Language};

/// The interpreter keeps a longer function, whose branches might not reach across it.
const MAX_INSTRUCTIONS: usize = 4000;

/// By instruction, how often the interpreter has run it, in a function that has no baseline code yet.
fn runs_of<L: Language>(code: CodeRef<L>, first_heat: i32) -> impl Iterator<Item = i32> {
    code.get().sites.iter().map(move |site| first_heat.saturating_add(1).saturating_sub(site.heat.get()))
}

fn compile<L: Language>(host: &mut L, orders: &[Order<L>]) {
    if !orders.is_empty()
        && let Err(error) = add_versions(host, orders)
    {
        host.jit().give_up(&error);
    }
}

impl<L: Language> Jit<L> {
    /// Makes the baseline code of a function in which `anchor` has used up its heat, if that is worth it by now or the anchor is
    /// due for a trace. Says whether it is.
    #[cold]
    pub(crate) fn warm_up(host: &mut L, anchor: Anchor<L>) -> bool {
        let (jit, code) = (host.jit(), anchor.code);
        let (first, all) = (jit.first_heat(), jit.heat(0));
        let rest = all.saturating_sub(first.saturating_mul(i32::from(code.times_warm.get()) + 1)).max(0);
        let least = runs_for_baseline(first as u32, 0);
        let (count, work) = runs_of(code, first)
            .filter(|&runs| runs >= least)
            .fold((0, 0), |(count, work), runs| (count + 1, work + runs as u64));
        let needed = work_for_baseline(first as u32, count);
        let is_due = rest == 0 || work >= needed || code.times_warm.get() == u16::MAX;
        if (is_due || is_nearly_worth_baseline(work, needed)) && !code.is_waiting.replace(true) {
            jit.waiting.push(code);
            // Compiling reads its constants, and only a full collection would tell that it had died.
            jit.fresh_constants.push(code.owner);
        }
        if !is_due {
            code.times_warm.update(|times| times + 1);
            anchor.heat().set(first - least);
            return false;
        }
        Jit::compile_waiting(host);
        anchor.heat().set(rest);
        rest == 0
    }

    /// Compiling functions together is cheaper: the compiler stays in the processor's caches, and one write installs them all.
    fn compile_waiting(host: &mut L) {
        let jit = host.jit();
        let (first, all, codes) = (jit.first_heat(), jit.heat(0), std::mem::take(&mut jit.waiting));
        let least = runs_for_baseline(first as u32, 0);
        let is_wanted = jit.settings.threshold.and(jit.settings.baseline_threshold).is_some();
        let orders: Vec<Order<L>> = (codes.iter().copied())
            .filter(|code| is_wanted && code.sites.len() <= MAX_INSTRUCTIONS)
            .map(|code| (code, runs_of(code, first).map(|runs| runs >= least).collect()))
            .collect();
        compile(host, &orders);
        for code in codes {
            // One that has got no code is not tried again.
            code.baseline.get_or_init(|| None);
            // From here on, an instruction's heat tells whether it has run since.
            code.sites.iter().for_each(|site| site.heat.set(all));
            code.heat.set(all);
        }
    }
}

impl Baseline {
    /// Counts a step of the instruction at `pc`, if that was left out. Says whether it was.
    #[inline(always)]
    pub(super) fn counts_step<L: Language>(&self, host: &mut L, code: CodeRef<L>, pc: usize) -> bool {
        let was_left_out = self.offsets[pc].get() == 0;
        if was_left_out && self.steps_left.replace(self.steps_left.get().wrapping_sub(1)) == 0 {
            self.widen(host, code);
        }
        was_left_out
    }

    /// Makes a version that also has the instructions which have run since the first.
    #[cold]
    fn widen<L: Language>(&self, host: &mut L, code: CodeRef<L>) {
        let jit = host.jit();
        let (all, least) =
            (jit.heat(0), runs_for_baseline(jit.first_heat() as u32, self.rooms.borrow().len()));
        let chosen: Vec<bool> = (code.sites.iter().zip(&self.offsets))
            .map(|(site, offset)| offset.get() != 0 || i32::from(site.heat.get() != all) >= least)
            .collect();
        if code.runs_as_baseline.get() {
            compile(host, &[(code, chosen)]);
        }
    }
}
