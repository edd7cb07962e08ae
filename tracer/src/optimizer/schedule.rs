//! The last step: dead instructions go, and invariant ones move in front of the loop.

use super::heap::Access;
use super::{Optimized, Optimizer};
use crate::ir::{Binary, Op, Ref, Refs, Snapshot, Target, Trace};

impl Optimizer<'_> {
    pub(super) fn schedule(mut self) -> Optimized {
        let mut order: Vec<Ref> = self.out.refs().collect();
        let jump = *order.last().expect("a trace has an end");
        if let (Op::Jump(Target::Loop), Some(label)) = (self.out[jump].op, self.out.last_label()) {
            let invariant = self.invariants(label, jump);
            let (hoisted, body): (Vec<Ref>, Vec<Ref>) = order
                .split_off(label.index() + 1)
                .into_iter()
                .partition(|&at| invariant[at.index()] || matches!(self.out[at].op, Op::Parameter(_)));
            for at in &hoisted {
                if !matches!(self.out[*at].op, Op::Parameter(_) | Op::Constant(..) | Op::Virtual(_)) {
                    self.fired.push("hoist");
                }
                let snapshot = &mut self.out.instructions[at.index()].snapshot;
                *snapshot = snapshot.and(self.label_snapshot);
            }
            self.origin = self.out[label].origin;
            order.extend(hoisted.into_iter().chain([self.emit(Op::Loop, &[])]).chain(body));
        }
        self.fired.extend(self.objects.iter().filter(|object| object.built.is_none()).map(|_| "escape"));
        if self.passes.dead {
            let count_work = |order: &[Ref]| {
                order
                    .iter()
                    .filter(|&&at| !matches!(self.out[at].op, Op::Constant(..) | Op::Virtual(_)))
                    .count()
            };
            let before = count_work(&order);
            remove_dead(&self.out, &mut order);
            self.fired.extend(std::iter::repeat_n("dead", before - count_work(&order)));
        }
        self.renumber(&order)
    }

    /// Which instructions can run once, before the loop. A guard that does exits at the label.
    fn invariants(&self, label: Ref, jump: Ref) -> Vec<bool> {
        let trace = &self.out;
        let mut invariant: Vec<bool> = trace.refs().map(|at| trace.constant(at).is_some()).collect();
        trace
            .parameters(label)
            .zip(&trace[jump].args)
            .for_each(|(parameter, &arg)| invariant[parameter.index()] = arg == parameter);
        let (mut stores, mut clobbered, mut calls) = (Vec::new(), 0, false);
        for instruction in &trace.instructions[label.index()..] {
            calls |= matches!(instruction.op, Op::Call(..) | Op::CallOut(_) | Op::CallCode);
            match instruction.op {
                Op::Store(field, _) => stores.push(Access::new(trace, field, &instruction.args[1..])),
                Op::Call(_, writes) => clobbered |= writes,
                Op::CallOut(_) | Op::CallCode => clobbered = u32::MAX,
                _ => {}
            }
        }
        // What a guard that stays has taught about a value may be why a check on it is gone.
        let mut vouched_for = vec![false; invariant.len()];
        let mut at_label = true;
        for at in trace.refs().skip(label.index() + 1 + trace[label].args.len()) {
            let instruction = &trace[at];
            let depends_on_loop = instruction.args.iter().any(|arg| vouched_for[arg.index()]);
            vouched_for[at.index()] = depends_on_loop;
            at_label &= matches!(instruction.op, Op::Constant(..) | Op::Virtual(_));
            let can_move = match instruction.op {
                Op::Binary(Binary::Divide | Binary::Remainder) => !depends_on_loop,
                Op::Constant(..) | Op::Unary(_) | Op::Binary(_) | Op::Select(_) => true,
                Op::Checked(_) | Op::Guard(..) | Op::GuardTag(..) => {
                    self.label_snapshot.is_some() && !self.unreachable
                }
                Op::Load(field) => {
                    let access = Access::new(trace, field, &instruction.args);
                    let is_written = field.region & clobbered != 0
                        || stores.iter().any(|store| store.may_alias(&access, trace));
                    !depends_on_loop && !is_written && self.label_snapshot.is_some() && !self.unreachable
                }
                Op::Store(field, _) => field.is_latch && !calls,
                _ => false,
            };
            invariant[at.index()] |=
                self.passes.hoist && can_move && instruction.args.iter().all(|arg| invariant[arg.index()]);
            if let Op::Guard(..) = instruction.op
                && !invariant[at.index()]
            {
                instruction
                    .args
                    .iter()
                    .filter(|&&arg| trace.constant(arg).is_none())
                    .for_each(|arg| vouched_for[arg.index()] = true);
            }
            // The label's own snapshot must be described in front of the guards that use it.
            if at_label && let Op::Virtual(_) = instruction.op {
                invariant[at.index()] = true;
            }
        }
        invariant
    }

    fn renumber(self, order: &[Ref]) -> Optimized {
        let snapshots = self.out.snapshots.len();
        let (mut trace, mut knowledge) =
            (Trace::with_capacity(order.len(), snapshots), Vec::with_capacity(snapshots));
        let mut renamed = vec![Ref(u32::MAX); self.out.instructions.len()];
        for &at in order {
            let instruction = &self.out[at];
            let rename = |value: &Ref| renamed[value.index()];
            let snapshot = instruction.snapshot.map(|snapshot| {
                let Snapshot { place, values } = &self.out.snapshots[snapshot as usize];
                let known = self.knowledge[snapshot as usize]
                    .iter()
                    .map(|&(value, facts)| (renamed[value.index()], facts));
                knowledge.push(known.collect());
                trace.add_snapshot(*place, values.iter().map(rename))
            });
            let args: Refs = instruction.args.iter().map(rename).collect();
            renamed[at.index()] = trace.push(instruction.op, &args, snapshot, instruction.origin);
        }
        Optimized { trace, signatures: self.signatures, knowledge, fired: self.fired }
    }
}

fn remove_dead(trace: &Trace, order: &mut Vec<Ref>) {
    let mut used = vec![false; trace.instructions.len()];
    for &at in order.iter().rev() {
        used[at.index()] |= !trace[at].op.is_removable();
        if used[at.index()] {
            trace[at]
                .args
                .iter()
                .chain(trace.snapshot_values(at))
                .for_each(|value| used[value.index()] = true);
        }
    }
    order.retain(|at| used[at.index()]);
}
