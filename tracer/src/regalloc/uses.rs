//! Where each value is used.

use crate::ir::{Op, Ref, Target, Trace};
use smallvec::SmallVec;

pub(super) struct Uses {
    /// By value: the instructions that compute with it, in order. Exits, labels and jumps only pass it on.
    computing: Vec<SmallVec<[u32; 4]>>,
    /// By value: the last instruction that needs it at all.
    pub last: Vec<u32>,
    /// By instruction: the values that are not needed after it.
    pub dying: Vec<SmallVec<[Ref; 2]>>,
    pub loop_start: Option<Ref>,
    /// By value: whether it is the same in every iteration of the loop.
    pub invariant: Vec<bool>,
    /// The calls that preserve some registers.
    calls: Vec<u32>,
}

impl Uses {
    pub fn of(trace: &Trace) -> Uses {
        let count = trace.instructions.len();
        let mut uses = Uses {
            computing: vec![SmallVec::new(); count],
            last: (0..count as u32).collect(),
            dying: vec![SmallVec::new(); count],
            loop_start: trace.refs().find(|&at| trace[at].op == Op::Loop),
            invariant: vec![false; count],
            calls: trace.refs().filter(|&at| matches!(trace[at].op, Op::Call(..))).map(|at| at.0).collect(),
        };
        for at in trace.refs().filter(|&at| !matches!(trace[at].op, Op::Virtual(_))) {
            for arg in &trace[at].args {
                uses.last[arg.index()] = at.0;
                if !matches!(trace[at].op, Op::Label | Op::Jump(_)) {
                    uses.computing[arg.index()].push(at.0);
                }
            }
            trace.for_each_leaf(trace.snapshot_values(at), &mut |leaf| uses.last[leaf.index()] = at.0);
        }
        let end = Ref(count as u32 - 1);
        if let (Some(start), Some(label), Op::Jump(Target::Loop)) =
            (uses.loop_start, trace.last_label(), trace[end].op)
        {
            (label.index() + 1..start.index())
                .for_each(|value| uses.invariant[value] = uses.last[value] > start.0);
            for (parameter, &arg) in trace.parameters(label).zip(&trace[end].args) {
                uses.invariant[parameter.index()] &= arg == parameter;
                // One that only the hoisted part uses must not be given away before the loop has its place.
                uses.last[parameter.index()] = uses.last[parameter.index()].max(start.0);
            }
            (0..count).filter(|&value| uses.invariant[value]).for_each(|value| uses.last[value] = end.0);
        }
        trace.refs().for_each(|value| uses.dying[uses.last[value.index()] as usize].push(value));
        uses
    }

    /// The first instruction from `from` on that computes with the value.
    pub fn next(&self, value: Ref, from: u32) -> Option<u32> {
        self.computing[value.index()].iter().copied().find(|&at| at >= from)
    }

    /// Like `next`, but it looks on into the next iteration.
    pub fn distance(&self, value: Ref, from: u32) -> u32 {
        let again = self
            .loop_start
            .filter(|_| self.invariant[value.index()])
            .and_then(|start| self.next(value, start.0));
        self.next(value, from).or(again.map(|at| at + self.last.len() as u32)).unwrap_or(u32::MAX)
    }

    pub fn count_from(&self, value: Ref, from: u32) -> usize {
        self.computing[value.index()].iter().filter(|&&at| at >= from).count()
    }

    pub fn lives_across_call(&self, value: Ref, from: u32) -> bool {
        self.calls.iter().any(|&call| call > from && call < self.last[value.index()])
    }
}
