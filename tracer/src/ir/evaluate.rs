//! The reference meaning of a trace, which the optimizer and the backends are tested against.

use super::{Callee, FAILED, Layout, Op, Ref, Target, Trace};
use hashbrown::HashMap;

/// How a trace ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// With the snapshot's virtual objects built.
    Exit {
        place: u32,
        values: Vec<u64>,
    },
    Jump {
        label: u32,
        values: Vec<u64>,
    },
    Return(u64),
}

/// The world outside a trace.
pub trait Evaluator {
    /// The address of a new object of this layout.
    fn allocate(&mut self, layout: &Layout) -> *mut u64;
    fn note_store(&mut self, slot: u64, value: u64);
    fn call(&mut self, callee: &Callee, args: &[u64]) -> u64;
    /// The arguments are those of `Op::CallCode`.
    fn call_code(&mut self, args: &[u64]) -> u64;

    /// Runs `trace`, for as long as it loops.
    ///
    /// # Safety
    /// The trace's loads and stores are in bounds for these inputs.
    unsafe fn evaluate(&mut self, trace: &Trace, inputs: &[u64]) -> Outcome {
        let mut values = vec![0; trace.instructions.len()];
        let mut inputs = inputs.iter();
        let (mut next, mut label, mut loop_start) = (0, Ref(0), 0);
        loop {
            let (at, instruction) = (Ref(next), &trace[Ref(next)]);
            let args: Vec<u64> = instruction.args.iter().map(|arg| values[arg.index()]).collect();
            let optional = |index: usize| args.get(index).copied().unwrap_or(0);
            next += 1;
            let result = match instruction.op {
                Op::Input(_) => Some(*inputs.next().expect("a value for each input")),
                Op::Constant(_, bits) => Some(bits),
                Op::Parameter(_) | Op::Virtual(_) => continue,
                Op::Label | Op::Jump(Target::Loop) => {
                    if instruction.op == Op::Label {
                        (label, loop_start) = (at, next);
                    }
                    trace
                        .parameters(label)
                        .zip(args)
                        .for_each(|(parameter, arg)| values[parameter.index()] = arg);
                    next = loop_start;
                    continue;
                }
                Op::Loop => {
                    loop_start = next;
                    continue;
                }
                Op::Unary(op) => Some(op.apply(args[0])),
                Op::Binary(op) => Some(op.apply(args[0], args[1])),
                Op::Select(condition) => {
                    Some(if condition.apply(args[0], args[1]) { args[2] } else { args[3] })
                }
                Op::Checked(op) => op.apply(args[0], args[1]),
                Op::Guard(condition, truth) => (condition.apply(args[0], args[1]) == truth).then_some(0),
                Op::GuardTag(tag, truth) => (tag.matches(args[0]) == truth).then_some(0),
                Op::Poll => Some(0),
                Op::GuardReturned => (args[0] != FAILED).then_some(0),
                // SAFETY: the caller's promise.
                Op::Load(field) => Some(unsafe { field.read(args[0], optional(1)) }),
                Op::Store(field, barrier) => {
                    // SAFETY: the caller's promise.
                    unsafe { field.write(args[1], optional(2), args[0]) };
                    if barrier {
                        self.note_store(field.address(args[1], optional(2)), args[0]);
                    }
                    Some(0)
                }
                Op::New(layout) => Some(build(self, &layout, &args)),
                Op::Call(callee, _) => Some(self.call(callee, &args)),
                Op::CallOut(callee) => Some(self.call(callee, &args[1..])),
                Op::CallCode => Some(self.call_code(&args)),
                Op::Jump(Target::Label(label)) => return Outcome::Jump { label, values: args },
                Op::Return => return Outcome::Return(args[0]),
                Op::Exit => None,
            };
            let Some(result) = result else {
                let snapshot =
                    &trace.snapshots[instruction.snapshot.expect("an exit has a snapshot") as usize];
                let mut built = HashMap::new();
                let values =
                    snapshot.values.iter().map(|&value| realize(self, trace, &values, &mut built, value));
                return Outcome::Exit { place: snapshot.place, values: values.collect() };
            };
            values[at.index()] = result;
        }
    }
}

fn build(world: &mut (impl Evaluator + ?Sized), layout: &Layout, words: &[u64]) -> u64 {
    let object = world.allocate(layout);
    // SAFETY: an object of a layout has room for the words that `New` gives it.
    unsafe { object.copy_from_nonoverlapping(words.as_ptr(), words.len()) };
    object as u64 + u64::from(layout.tag.bits)
}

fn realize(
    world: &mut (impl Evaluator + ?Sized),
    trace: &Trace,
    values: &[u64],
    built: &mut HashMap<Ref, u64>,
    value: Ref,
) -> u64 {
    let Op::Virtual(layout) = trace[value].op else { return values[value.index()] };
    if let Some(&object) = built.get(&value) {
        return object;
    }
    let words: Vec<u64> =
        trace[value].args.iter().map(|&word| realize(world, trace, values, built, word)).collect();
    let object = build(world, &layout, &words);
    built.insert(value, object);
    object
}
