//! Labels, loops and jumps.
//!
//! A loop is optimized under a guess at its signature, which is weakened until the back edge has it too. If
//! the back edge has virtual objects that the entry lacks, one iteration is peeled off to make them.

use super::signature::{Policy, SMALL, Signature};
use super::{Optimizer, Value};
use crate::ir::{Class, Condition, Op, Ref, Target};

/// New versions of a label are made to keep floats unboxed only while there are fewer than this.
const MAX_FLOAT_VERSIONS: usize = 3;

/// What the recorder knows of the label that a trace starts with.
#[derive(Clone, Default)]
pub struct LabelHints {
    /// Which of its values the code ahead does not change.
    pub stable: Vec<bool>,
    /// How many labels there are at this place already.
    pub version: usize,
    pub is_loop: bool,
}

impl LabelHints {
    /// This many labels at one place include one that takes anything.
    pub const MAX_VERSIONS: usize = 6;
}

/// The guesses that an attempt starts from.
#[derive(Clone, Default)]
pub(super) struct Plan {
    entry: Option<Signature>,
    peeled: Option<Signature>,
    peeling_failed: bool,
}

impl Optimizer<'_> {
    /// Optimizes from the label to the end, or says what to try instead.
    pub(super) fn label_and_body(&mut self, label: Ref, plan: Plan) -> Result<(), Box<Plan>> {
        let (raw, hints) = (self.raw, self.context.hints);
        let last = Ref(raw.instructions.len() as u32 - 1);
        let repeats = raw[last].op == Op::Jump(Target::Loop);
        let policy = Policy { stable: &hints.stable, repeats, version: hints.version };
        self.origin = raw[label].origin;
        self.guard_types_early(label);
        if repeats && self.bets_on_small() {
            self.guard_small(label);
        }
        let incoming = self.values_of(&raw[label].args);
        let entry = self
            .widen(plan.entry.clone().unwrap_or_else(|| self.signature_for(&incoming, policy)), &incoming);
        let objects = self.enter_label(label, &entry, &incoming);
        let body = raw.refs().skip(label.index() + 1 + incoming.len()).take_while(|&at| at < last);
        let body: Vec<Ref> = body.collect();
        body.iter().for_each(|&at| self.instruction(at));
        if !repeats {
            self.instruction(last);
            return Ok(());
        }
        let outgoing = self.values_of(&raw[last].args);
        let give_up_peeling = Box::new(Plan { peeling_failed: true, ..Plan::default() });
        let Some(peeled) = plan.peeled.clone() else {
            let peeled = self.signature_for(&outgoing, policy);
            let widened = self.widen(entry.clone(), &outgoing);
            if self.passes.peel && !plan.peeling_failed && peeled.object_count() > widened.object_count() {
                return Err(Box::new(Plan { entry: Some(entry), peeled: Some(peeled), ..plan }));
            }
            return self
                .close_loop(last, &entry, &objects)
                .map_err(|entry| Box::new(Plan { entry: Some(entry), ..plan }));
        };
        let peeled = self.widen(peeled, &outgoing);
        if peeled.object_count() <= self.widen(entry.clone(), &outgoing).object_count() {
            return Err(give_up_peeling);
        }
        self.fired.push("peel");
        let objects = self.enter_label(label, &peeled, &outgoing);
        body.iter().for_each(|&at| self.instruction(at));
        if self.unreachable {
            return Err(give_up_peeling);
        }
        self.close_loop(last, &peeled, &objects)
            .map_err(|peeled| Box::new(Plan { peeled: Some(peeled), ..plan }))
    }

    /// Checks before the label the types that the body checks anyway, so that the signature has them.
    fn guard_types_early(&mut self, label: Ref) {
        let (raw, hints) = (self.raw, self.context.hints);
        if !self.passes.hoist || !hints.is_loop || hints.version + 1 >= LabelHints::MAX_VERSIONS {
            return;
        }
        for instruction in &raw.instructions[label.index()..] {
            if let Op::GuardTag(tag, true) = instruction.op
                && let Op::Parameter(_) = raw[instruction.args[0]].op
                && let index = instruction.args[0].index() - label.index() - 1
                && (tag.sticky || hints.stable.get(index) == Some(&true))
                && let Value::Real(value) = self.value_of(raw[label].args[index])
            {
                self.guard_tag(tag, true, value, raw[label].snapshot);
            }
        }
    }

    /// Only the first few labels at a place do. Integers that prove large get another.
    pub(super) fn bets_on_small(&self) -> bool {
        self.passes.small && self.passes.ranges && self.context.hints.version < 3
    }

    /// Checks before the label that the operands of the body's checked arithmetic, and what those are compared with, are as
    /// small as when they were recorded. The signature keeps that for each which provably stays so.
    fn guard_small(&mut self, label: Ref) {
        let (raw, body) = (self.raw, &self.raw.instructions[label.index()..]);
        let operands = body.iter().filter(|instruction| matches!(instruction.op, Op::Checked(_)));
        let operands: Vec<Ref> = operands.flat_map(|instruction| instruction.args.iter().copied()).collect();
        let is_limit = |value: Ref| {
            body.iter().any(|instruction| {
                matches!(instruction.op, Op::Guard(Condition::Less, _))
                    && instruction.args.contains(&value)
                    && instruction.args.iter().any(|arg| operands.contains(arg))
            })
        };
        for (parameter, &incoming) in raw.parameters(label).zip(&raw[label].args) {
            if let Value::Real(value) = self.value_of(incoming)
                && self.tag_of(Value::Real(value)).is_some_and(|tag| tag.immediate)
                && self.observed[value.index()].is_some_and(|bits| bits < SMALL as u64)
                && (operands.contains(&parameter) || is_limit(parameter))
            {
                let limit = self.constant(Class::Word, SMALL as u64);
                self.guard(Condition::Below, true, value, limit, raw[label].snapshot);
                self.fired.push("small");
            }
        }
    }

    /// Returns the virtual object of each row of the signature.
    fn enter_label(&mut self, label: Ref, signature: &Signature, values: &[Value]) -> Vec<Option<Value>> {
        self.origin = self.raw[label].origin;
        let fit = self.fit(signature, values);
        let args = self.conform(&fit, None);
        self.emit(Op::Label, &args);
        self.computed.clear();
        self.memory = Default::default();
        let mut objects = Vec::new();
        let values = self.receive(signature, &fit, &mut objects);
        self.raw
            .parameters(label)
            .zip(&values)
            .for_each(|(parameter, &value)| self.values[parameter.index()] = value);
        self.signatures.push(signature.clone());
        self.label_snapshot = self.raw[label]
            .snapshot
            .map(|raw| self.add_snapshot(self.raw.snapshots[raw as usize].place, &values));
        objects
    }

    /// Emits the back edge, or returns a weaker signature to try.
    fn close_loop(
        &mut self,
        jump: Ref,
        signature: &Signature,
        objects: &[Option<Value>],
    ) -> Result<(), Signature> {
        self.origin = self.raw[jump].origin;
        let outgoing = self.values_of(&self.raw[jump].args);
        let mut weaker = self.widen(signature.clone(), &outgoing);
        if weaker != *signature {
            return Err(weaker);
        }
        let args = self.conform(&self.fit(signature, &outgoing), None);
        // Keeping such an object virtual would only put off building it.
        for (row, object) in objects.iter().enumerate() {
            if object.is_some_and(|object| self.as_virtual(object).is_none()) {
                weaker.drop_object(row);
            }
        }
        if weaker != *signature {
            return Err(weaker);
        }
        self.emit(Op::Jump(Target::Loop), &args);
        Ok(())
    }

    /// Jumps to the label that needs the fewest objects built, or exits so that a better one is made.
    pub(super) fn jump(&mut self, jump: Ref) {
        let (targets, snapshot) = (self.context.targets, self.raw[jump].snapshot);
        let values = self.values_of(&self.raw[jump].args);
        let candidates = targets.iter().enumerate().filter_map(|(index, signature)| {
            let fit = self.fit(signature, &values);
            let mut built = Vec::new();
            for &(_, value, _) in &fit.leaves {
                self.reach(value, &mut built);
            }
            self.can_guard(&fit).then_some((index, fit, built.len()))
        });
        let best =
            candidates.min_by_key(|&(index, _, built)| (built, std::cmp::Reverse(targets[index].strength())));
        let boxes_a_float =
            |value: Value| self.as_virtual(value).is_some_and(|object| self.is_float_box(object));
        let wants_new_version = |leaves: &[(_, Value, _)]| {
            targets.len() < MAX_FLOAT_VERSIONS && leaves.iter().any(|leaf| boxes_a_float(leaf.1))
        };
        match best.filter(|(_, fit, _)| !wants_new_version(&fit.leaves)) {
            Some((index, fit, _)) => {
                let args = self.conform(&fit, snapshot);
                self.emit(Op::Jump(Target::Label(index as u32)), &args);
            }
            None => _ = self.emit_exit(Op::Exit, &[], snapshot),
        }
    }
}
