//! The optimizer: one forward walk over a recorded trace, in which each pass has its say on each instruction.
//!
//! The recorded trace has at most one label. Its `Jump(Label(_))` leaves the choice of label open. Each exit
//! of the result has a snapshot of its own, with the same place and the same meaning as a recorded one.

mod arithmetic;
mod boxes;
mod escape;
mod facts;
mod fold;
mod heap;
mod labels;
mod schedule;
mod signature;

use crate::Passes;
use crate::ir::{Class, Condition, Op, Ref, Refs, Tag, Trace};
pub use facts::Facts;
pub use fold::{RULES, Rule};
use hashbrown::HashMap;
pub use labels::LabelHints;
pub use signature::Signature;
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub passes: Passes,
    pub tags: &'a [&'static Tag],
    /// The write barrier tells no two stores apart that lie in one aligned stretch of so many bytes.
    pub granule: u64,
    /// What is known of each input in order. Of the rest, nothing is.
    pub inputs: &'a [Facts],
    /// The result that each instruction had when it was recorded. May be empty.
    pub observed: &'a [u64],
    pub hints: &'a LabelHints,
    /// The labels at the place where the trace ends.
    pub targets: &'a [Signature],
}

pub struct Optimized {
    pub trace: Trace,
    /// One for each label.
    pub signatures: Vec<Signature>,
    /// For each snapshot, what is known there of the values in it.
    pub knowledge: Vec<Vec<(Ref, Facts)>>,
    /// The name of a fold rule or of a pass, for each time that it removed or moved something.
    pub fired: Vec<&'static str>,
}

/// What a recorded value has become.
#[derive(Clone, Copy, PartialEq, Debug)]
enum Value {
    Real(Ref),
    /// An index into `Optimizer::objects`.
    Object(usize),
}

struct Optimizer<'a> {
    raw: &'a Trace,
    context: Context<'a>,
    passes: Passes,
    /// By recorded value.
    values: Vec<Value>,
    out: Trace,
    /// By value of `out`, as is `observed`.
    facts: Vec<Facts>,
    observed: Vec<Option<u64>>,
    knowledge: Vec<Vec<(Ref, Facts)>>,
    origin: u32,
    inputs_seen: usize,
    constants: HashMap<(Class, u64), Ref>,
    /// Pure operations and guards since the last label. A single operand stands twice.
    computed: HashMap<(Op, Ref, Ref), Ref>,
    memory: heap::Memory,
    objects: Vec<escape::Object>,
    /// A guard so far can never pass.
    unreachable: bool,
    signatures: Vec<Signature>,
    label_snapshot: Option<u32>,
    fired: Vec<&'static str>,
}

pub fn optimize(raw: &Trace, context: Context) -> Optimized {
    let mut plan = labels::Plan::default();
    loop {
        let mut optimizer = Optimizer::new(raw, context);
        let label = raw.last_label();
        raw.refs().take_while(|&at| Some(at) != label).for_each(|at| optimizer.instruction(at));
        match label.map_or(Ok(()), |label| optimizer.label_and_body(label, plan)) {
            Ok(()) => return optimizer.schedule(),
            Err(revised) => plan = *revised,
        }
    }
}

impl<'a> Optimizer<'a> {
    fn new(raw: &'a Trace, context: Context<'a>) -> Optimizer<'a> {
        let count = raw.instructions.len();
        Optimizer {
            raw,
            context,
            passes: context.passes,
            values: vec![Value::Real(Ref(0)); count],
            out: Trace::with_capacity(count, raw.snapshots.len()),
            facts: Vec::with_capacity(count),
            observed: Vec::with_capacity(count),
            knowledge: Vec::with_capacity(raw.snapshots.len()),
            origin: 0,
            inputs_seen: 0,
            constants: HashMap::with_capacity(count / 3),
            computed: HashMap::with_capacity(count / 4),
            memory: heap::Memory::default(),
            objects: Vec::new(),
            unreachable: false,
            signatures: Vec::new(),
            label_snapshot: None,
            fired: Vec::with_capacity(count / 2),
        }
    }

    fn instruction(&mut self, at: Ref) {
        self.origin = self.raw[at].origin;
        let Some(value) = self.result_of(at) else { return };
        self.values[at.index()] = value;
        // The second copy of a peeled loop sees other values than were recorded, but has no use for them.
        if let (Value::Real(real), Some(&observed)) = (value, self.context.observed.get(at.index())) {
            self.observed[real.index()].get_or_insert(observed);
        }
    }

    fn result_of(&mut self, at: Ref) -> Option<Value> {
        let instruction = &self.raw[at];
        let (snapshot, args) = (instruction.snapshot, self.values_of(&instruction.args));
        let real = match instruction.op {
            Op::Constant(class, bits) => self.constant(class, bits),
            Op::Input(_) => {
                let input = self.emit(instruction.op, &[]);
                self.learn(
                    input,
                    self.context.inputs.get(self.inputs_seen).copied().unwrap_or(Facts::UNKNOWN),
                );
                self.inputs_seen += 1;
                input
            }
            Op::New(layout) | Op::Virtual(layout) => return Some(self.allocate(layout, args.into_vec())),
            Op::Load(field) => {
                let index = args.get(1).map(|&index| self.operand(index));
                return Some(self.load(field, args[0], index));
            }
            Op::Store(field, barrier) => {
                let index = args.get(2).map(|&index| self.operand(index));
                self.store(field, barrier, args[1], index, args[0]);
                return None;
            }
            Op::Jump(_) => {
                self.jump(at);
                return None;
            }
            op if self.holds_for_virtual(op, &args) => return None,
            op => {
                let args: Refs = args.into_iter().map(|arg| self.operand(arg)).collect();
                self.on_real_operands(op, &args, snapshot)?
            }
        };
        Some(Value::Real(real))
    }

    fn on_real_operands(&mut self, op: Op, args: &[Ref], snapshot: Option<u32>) -> Option<Ref> {
        match op {
            Op::Unary(op) => return Some(self.unary(op, args[0])),
            Op::Binary(op) => return Some(self.binary(op, args[0], args[1])),
            Op::Select(condition) => {
                return Some(self.select(condition, [args[0], args[1], args[2], args[3]]));
            }
            Op::Checked(op) => return Some(self.checked(op, args[0], args[1], snapshot)),
            Op::Guard(condition, truth) => self.guard(condition, truth, args[0], args[1], snapshot),
            Op::GuardTag(tag, truth) => self.guard_tag(tag, truth, args[0], snapshot),
            Op::Call(..) | Op::CallOut(_) | Op::CallCode => {
                let call = self.emit(op, args);
                self.memory.note_call(if let Op::Call(_, writes) = op { writes } else { u32::MAX }, call);
                return Some(call);
            }
            _ => _ = self.emit_exit(op, args, snapshot),
        }
        None
    }

    /// Whether this is a guard that passes because an operand is a virtual object.
    fn holds_for_virtual(&self, op: Op, args: &[Value]) -> bool {
        let Some(object) = args.iter().find_map(|&arg| self.as_virtual(arg)) else { return false };
        match op {
            Op::GuardTag(tag, truth) => {
                Facts::tagged(self.objects[object].layout.tag).has_tag(tag) == Some(truth)
            }
            Op::Guard(Condition::Equal, truth) => (args[0] == args[1]) == truth,
            _ => false,
        }
    }

    fn value_of(&self, raw: Ref) -> Value {
        self.resolve(self.values[raw.index()])
    }

    fn values_of(&self, raw: &[Ref]) -> SmallVec<[Value; 12]> {
        raw.iter().map(|&raw| self.value_of(raw)).collect()
    }

    /// The value as an operand: built, and a constant if guards have pinned it.
    fn operand(&mut self, value: Value) -> Ref {
        let real = self.build(value);
        match self.facts(real).constant() {
            Some(bits) if self.passes.fold => self.constant(self.out.class(real), bits),
            _ => real,
        }
    }

    fn emit(&mut self, op: Op, args: &[Ref]) -> Ref {
        self.facts.push(Facts::UNKNOWN);
        self.observed.push(None);
        self.out.push(op, args, None, self.origin)
    }

    /// Emits an instruction with the present state of a recorded snapshot.
    fn emit_exit(&mut self, op: Op, args: &[Ref], snapshot: Option<u32>) -> Ref {
        let snapshot = snapshot.map(|snapshot| {
            let snapshot = &self.raw.snapshots[snapshot as usize];
            self.add_snapshot(snapshot.place, &self.values_of(&snapshot.values))
        });
        let exit = self.emit(op, args);
        self.out.instructions[exit.index()].snapshot = snapshot;
        exit
    }

    fn add_snapshot(&mut self, place: u32, values: &[Value]) -> u32 {
        let values: SmallVec<[Ref; 32]> = values.iter().map(|&value| self.describe(value)).collect();
        let mut known = SmallVec::<[_; 16]>::new();
        self.out.for_each_leaf(&values, &mut |leaf| {
            known.extend(Some((leaf, self.facts(leaf))).filter(|known| known.1 != Facts::UNKNOWN))
        });
        self.knowledge.push(known.to_vec());
        self.out.add_snapshot(place, values)
    }

    fn constant(&mut self, class: Class, bits: u64) -> Ref {
        self.constants.get(&(class, bits)).copied().unwrap_or_else(|| {
            let constant = self.emit(Op::Constant(class, bits), &[]);
            self.facts[constant.index()] = Facts::exactly(bits);
            self.constants.insert((class, bits), constant);
            constant
        })
    }

    fn facts(&self, value: Ref) -> Facts {
        self.facts[value.index()]
    }

    fn facts_of(&self, value: Value) -> Facts {
        match self.resolve(value) {
            Value::Real(real) => self.facts(real),
            Value::Object(object) => Facts::tagged(self.objects[object].layout.tag),
        }
    }

    fn learn(&mut self, value: Ref, facts: Facts) {
        self.facts[value.index()] = self.facts(value).and(facts);
    }

    fn tag_of(&self, value: Value) -> Option<&'static Tag> {
        let facts = self.facts_of(value);
        self.context.tags.iter().copied().find(|tag| facts.has_tag(tag) == Some(true))
    }

    fn class_of(&self, value: Value) -> Class {
        if let Value::Real(real) = value { self.out.class(real) } else { Class::Word }
    }
}
