//! Random traces, made as a recorder makes them: each step also runs, and each guard says what it saw.
//!
//! Values are typed, so that every access is in bounds whatever later iterations bring.

use crate::values::{random_float, random_word};
use crate::world::*;
use fastrand::Rng;
use std::ops::Range;
use tracer::ir::{Binary, Checked, Class, Condition, Evaluator, Field, Op, Ref, Target, Trace, Unary};

#[derive(Default)]
pub struct RandomTrace {
    pub trace: Trace,
    pub inputs: Vec<u64>,
    /// The result of each instruction in the first iteration.
    pub observed: Vec<u64>,
    /// Which of the label's values the back edge leaves alone.
    pub stable: Vec<bool>,
    /// The types of the label's values.
    types: Vec<Type>,
}

#[derive(Clone, Copy, PartialEq)]
enum Type {
    Raw,
    Float,
    Fixnum,
    Cons,
    Box,
    Vector,
    /// A fixnum, a cons or a box.
    Any,
}

const TYPES: [Type; 9] = {
    use Type::*;
    [Raw, Raw, Float, Fixnum, Cons, Cons, Box, Vector, Any]
};

struct Generator<'a> {
    world: &'a mut World,
    rng: Rng,
    out: RandomTrace,
    /// The values in scope.
    pool: Vec<(Type, Ref)>,
}

impl RandomTrace {
    /// `seed` decides the outline, and each gene one step. The world is left as it was.
    pub fn new(world: &mut World, seed: u64, genes: &[u64]) -> RandomTrace {
        let out = RandomTrace::default();
        let mut generator = Generator { world, rng: Rng::with_seed(!seed), out, pool: Vec::new() };
        generator.outline(genes);
        generator.world.reset();
        generator.out
    }

    /// The place of the exit that ends the loop. Its snapshot has new values for the label.
    pub fn loop_end(&self) -> Option<u32> {
        let repeats = self.trace.instructions.last()?.op == Op::Jump(Target::Loop);
        repeats.then(|| self.trace.snapshots.len() as u32 - 2)
    }

    /// A bridge from `loop_end`, which had these values, back to the label. It goes round a few times, and
    /// its places follow those of this trace. The world must be as the exit left it, and is reset.
    pub fn bridge(&self, world: &mut World, values: &[u64], seed: u64, genes: &[u64]) -> RandomTrace {
        let out = RandomTrace { inputs: values.to_vec(), ..RandomTrace::default() };
        let mut generator = Generator { world, rng: Rng::with_seed(seed), out, pool: Vec::new() };
        for (&kind, &bits) in self.types.iter().zip(values) {
            let class = if kind == Type::Float { Class::Float } else { Class::Word };
            generator.define(kind, Op::Input(class), &[], bits);
        }
        let inputs = generator.pool.clone();
        generator.pool.remove(0);
        generator.steps(genes);
        generator.rng.seed(seed);
        generator.back_edge(&inputs, values[0] + 3..values[0] + 6, Target::Label(0));
        generator.world.reset();
        let first_place = self.trace.snapshots.len() as u32;
        generator.out.trace.snapshots.iter_mut().for_each(|snapshot| snapshot.place += first_place);
        generator.out
    }

    /// The trace from its label on, which takes the label's values as inputs, and the place of that label.
    pub fn body(&self) -> Option<(Trace, u32)> {
        let (label, mut body) = (self.trace.last_label()?, self.trace.clone());
        let parameters: Vec<Ref> = self.trace.parameters(label).collect();
        let unused = Op::Constant(Class::Word, 0);
        for (index, instruction) in body.instructions[..label.index()].iter_mut().enumerate() {
            instruction.op =
                parameters.get(index).map_or(unused, |&value| Op::Input(self.trace.class(value)));
            instruction.args.clear();
        }
        body.instructions[label.index()].args = (0..parameters.len() as u32).map(Ref).collect();
        Some((body, self.trace.snapshots[self.trace[label].snapshot? as usize].place))
    }
}

impl Generator<'_> {
    fn outline(&mut self, genes: &[u64]) {
        let (shape, finale) = (self.rng.u8(..8), self.rng.fork());
        for _ in 0..self.rng.usize(1..8) {
            let kind = Some(self.choose(&TYPES)).filter(|&kind| kind != Type::Float).unwrap_or(Type::Raw);
            let bits = self.literal(kind);
            self.out.inputs.push(bits);
            self.define(kind, Op::Input(Class::Word), &[], bits);
        }
        let (outline, has_label) = (self.rng.fork(), shape >= 2);
        let (before, after): (Vec<u64>, Vec<u64>) =
            genes.iter().partition(|&gene| gene % 4 == 0 || !has_label);
        self.steps(&before);
        self.rng = outline;
        let parameters = if has_label { self.label() } else { Vec::new() };
        self.steps(&after);
        self.rng = finale;
        match shape {
            0 => {
                let kind = self.choose(&[Type::Raw, Type::Any]);
                let result = self.pick(kind);
                self.emit(Op::Return, &[result], 0);
            }
            1 | 2 => _ = self.emit_exit(Op::Exit, &[], 0),
            _ => self.back_edge(&parameters, 2..8, Target::Loop),
        }
    }

    fn steps(&mut self, genes: &[u64]) {
        for &gene in genes {
            self.rng.seed(gene);
            self.step();
        }
    }

    /// The first parameter counts the iterations. It is not in the pool, so nothing else changes it.
    fn label(&mut self) -> Vec<(Type, Ref)> {
        let most = self.choose(&[3, 8, 40]);
        let kinds: Vec<Type> = (0..self.rng.usize(1..=most)).map(|_| self.choose(&TYPES)).collect();
        let mut values = vec![(Type::Raw, self.constant(0))];
        values.extend(kinds.into_iter().map(|kind| (kind, self.pick(kind))));
        let args: Vec<Ref> = values.iter().map(|&(_, value)| value).collect();
        // `RandomTrace::body` needs room for its inputs.
        while self.out.observed.len() < args.len() {
            self.constant(0);
        }
        self.emit_with(Op::Label, &args, args.clone(), 0);
        for (_, value) in &mut values {
            *value = self.emit(Op::Parameter(self.out.trace.class(*value)), &[], self.seen(*value));
        }
        self.out.types = values.iter().map(|&(kind, _)| kind).collect();
        self.pool = values[1..].to_vec();
        values
    }

    fn back_edge(&mut self, parameters: &[(Type, Ref)], limits: Range<u64>, target: Target) {
        let mut args = vec![self.with(Binary::Add, parameters[0].1, 1)];
        let iterations = self.rng.u64(limits);
        let limit = self.constant(iterations);
        self.out.stable.push(false);
        for &(kind, parameter) in &parameters[1..] {
            args.push(if self.rng.u8(..3) == 0 { parameter } else { self.pick(kind) });
            self.out.stable.push(args.last() == Some(&parameter));
        }
        self.emit_with(Op::Guard(Condition::Less, true), &[args[0], limit], args.clone(), 0);
        self.emit_with(Op::Jump(target), &args, args.clone(), 0);
    }

    fn step(&mut self) {
        match self.rng.u8(..32) {
            0..6 => self.arithmetic(),
            6 => self.shifted_sum(),
            7 => self.selection(),
            8..10 => self.checked(),
            10..13 => self.float_arithmetic(),
            13..16 => self.comparison(),
            16..18 => self.type_test(),
            18..22 => self.allocation(),
            22..31 => self.access(),
            _ if self.rng.bool() => {
                let args: Vec<Ref> = (0..self.rng.u8(..12)).map(|_| self.pick(Type::Raw)).collect();
                let result = self.world.call(&MIX, &self.all_seen(&args));
                self.define(Type::Raw, Op::Call(&MIX, 0), &args, result);
            }
            _ => {
                let cons = self.pick(Type::Cons);
                let result = self.world.call(&SCRIBBLE, &[self.seen(cons)]);
                self.define(Type::Raw, Op::Call(&SCRIBBLE, CAR.region), &[cons], result);
            }
        }
    }

    fn arithmetic(&mut self) {
        let op = self.choose(Binary::ALL);
        if op.class() == Class::Float {
            let (raw, op) = (self.pick(Type::Raw), self.choose(&[(Binary::ShiftLeft, 2), (Binary::And, -4)]));
            let fixnum = self.with(op.0, raw, op.1);
            return self.pool.push((Type::Fixnum, fixnum));
        }
        let (a, mut b) = (self.pick(Type::Raw), self.pick(Type::Raw));
        if self.rng.u8(..3) == 0 {
            // The same few constants, so that the rules about two operations in a row get their chance.
            let bits = self.choose(&[2, 2, 3, 8, 9, 255, -4, 60]);
            b = self.constant(bits as u64);
        }
        if matches!(op, Binary::Divide | Binary::Remainder) {
            if matches!(self.seen(b) as i64, 0 | -1) {
                return;
            }
            for excluded in [0, -1i64] {
                let excluded = self.constant(excluded as u64);
                self.guard(Condition::Equal, b, excluded);
            }
        }
        self.define(Type::Raw, Op::Binary(op), &[a, b], op.apply(self.seen(a), self.seen(b)));
    }

    /// A sum that is shifted right, as in untagging, and whose terms are mostly narrow enough not to overflow.
    fn shifted_sum(&mut self) {
        let raw = self.pick(Type::Raw);
        let mut sum = self.with(Binary::ShiftRight, raw, 5);
        sum = self.with(Binary::ShiftLeft, sum, 2);
        for _ in 0..self.rng.u8(1..4) {
            self.pool.push((Type::Raw, sum));
            let (raw, count, mask) =
                (self.pick(Type::Raw), self.choose(&[0, 1, 3, 40]), self.choose(&[-1, -4]));
            let narrow = self.with(Binary::ShiftRight, raw, count);
            let term = self.with(Binary::And, narrow, mask);
            sum = self.emit(
                Op::Binary(Binary::Add),
                &[sum, term],
                self.seen(sum).wrapping_add(self.seen(term)),
            );
        }
        let shifted = self.with(Binary::ShiftRight, sum, 2);
        self.pool.push((Type::Raw, shifted));
    }

    fn checked(&mut self) {
        let (op, kind) = (self.choose(Checked::ALL), self.choose(&[Type::Raw, Type::Fixnum]));
        let (a, b) = (self.pick(kind), self.pick(kind));
        if let Some(result) = op.apply(self.seen(a), self.seen(b)) {
            let value = self.emit_exit(Op::Checked(op), &[a, b], result);
            self.pool.push((kind, value));
        }
    }

    fn float_arithmetic(&mut self) {
        use Binary::*;
        if self.rng.bool() {
            let op = self.choose(&[FloatAdd, FloatSubtract, FloatMultiply, FloatDivide]);
            let (a, b) = (self.pick(Type::Float), self.pick(Type::Float));
            self.define(Type::Float, Op::Binary(op), &[a, b], op.apply(self.seen(a), self.seen(b)));
            return;
        }
        let (op, kind) =
            (self.choose(Unary::ALL), |class| if class == Class::Float { Type::Float } else { Type::Raw });
        let a = self.pick(kind(op.operand()));
        if op == Unary::FloatToInt {
            let magnitude = Unary::FloatAbs.apply(self.seen(a));
            let (magnitude, bound) =
                (self.emit(Op::Unary(Unary::FloatAbs), &[a], magnitude), 9e18f64.to_bits());
            let bound = self.emit(Op::Constant(Class::Float, bound), &[], bound);
            if !self.guard(Condition::FloatLess, magnitude, bound) {
                return;
            }
        }
        self.define(kind(op.result()), Op::Unary(op), &[a], op.apply(self.seen(a)));
    }

    fn comparison(&mut self) {
        let condition = self.choose(Condition::ALL);
        let kind = match condition {
            Condition::Equal => self.choose(&[Type::Raw, Type::Cons, Type::Any]),
            _ if condition.class() == Class::Float => Type::Float,
            _ => Type::Raw,
        };
        let (a, b) = (self.pick(kind), self.pick(kind));
        self.guard(condition, a, b);
    }

    fn selection(&mut self) {
        let (condition, kind) =
            (self.choose(&Condition::ON_WORDS), self.choose(&[Type::Raw, Type::Fixnum, Type::Cons]));
        let compared = if kind == Type::Cons { Type::Raw } else { kind };
        let mut args = [compared, compared, kind, kind].map(|kind| self.pick(kind));
        if kind == compared && self.rng.bool() {
            args[self.rng.usize(2..4)] = args[self.rng.usize(..2)];
        }
        let chosen = if condition.apply(self.seen(args[0]), self.seen(args[1])) { args[2] } else { args[3] };
        self.define(kind, Op::Select(condition), &args, self.seen(chosen));
    }

    fn type_test(&mut self) {
        let kind = self.choose(&[Type::Any, Type::Any, Type::Raw]);
        let value = self.pick(kind);
        let kinds = [(FIXNUM, Type::Fixnum), (CONS, Type::Cons), (BOX, Type::Box)];
        let actual = kinds.into_iter().find(|(tag, _)| tag.matches(self.seen(value)) && self.rng.u8(..4) > 0);
        let (tag, narrowed) = actual.unwrap_or_else(|| self.choose(&kinds));
        let truth = tag.matches(self.seen(value));
        self.emit_exit(Op::GuardTag(tag, truth), &[value], 0);
        if truth && (kind == Type::Any || narrowed == Type::Fixnum) {
            self.pool.push((narrowed, value));
        }
    }

    fn allocation(&mut self) {
        let (kind, layout, words) = match self.rng.u8(..4) {
            0 => (Type::Box, NEW_BOX, vec![self.pick(Type::Float)]),
            1 => {
                let length = self.constant(VECTOR_LENGTH);
                let elements = [(); 3].map(|()| self.pick(Type::Raw));
                (Type::Vector, NEW_VECTOR, [&[length][..], &elements].concat())
            }
            _ => (Type::Cons, NEW_CONS, vec![self.pick(Type::Any), self.pick(Type::Cons)]),
        };
        let object = self.world.build(&layout, &self.all_seen(&words));
        self.define(kind, Op::New(layout), &words, object);
    }

    fn access(&mut self) {
        let (field, holder, kind, indices): (&Field, _, _, _) = self.choose(&[
            (CAR, Type::Cons, Type::Any, 0),
            (CAR, Type::Cons, Type::Any, 0),
            (CDR, Type::Cons, Type::Cons, 0),
            (UNBOX, Type::Box, Type::Float, 0),
            (LENGTH, Type::Vector, Type::Fixnum, 0),
            (ELEMENT, Type::Vector, Type::Raw, 3),
            (ELEMENT, Type::Vector, Type::Raw, 3),
            (BYTE, Type::Vector, Type::Raw, 24),
        ]);
        let mut args = vec![self.pick(holder)];
        args.extend((indices > 0).then(|| self.index(indices)));
        let (base, index) = (self.seen(args[0]), args.get(1).map_or(0, |&index| self.seen(index)));
        if field.region == 0 || self.rng.bool() {
            self.define(kind, Op::Load(field), &args, self.world.load(field, base, index));
        } else {
            args.insert(0, self.pick(kind));
            self.world.store(field, base, index, self.seen(args[0]));
            self.emit(Op::Store(field, field.barrier), &args, 0);
        }
    }

    /// A number below `count`: a constant, or kept there by a guard or by a mask.
    fn index(&mut self, count: u64) -> Ref {
        let (raw, chosen) = (self.pick(Type::Raw), self.rng.u64(..count));
        if self.rng.bool() {
            return self.constant(chosen);
        }
        if self.seen(raw) < count {
            let count = self.constant(count);
            self.guard(Condition::Below, raw, count);
            return raw;
        }
        let masked = self.with(Binary::And, raw, 1);
        self.with(Binary::Add, masked, chosen.min(count - 2) as i64)
    }

    fn choose<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())]
    }

    fn literal(&mut self, kind: Type) -> u64 {
        let World { conses, boxes, vectors, .. } = *self.world;
        match kind {
            Type::Raw => random_word(&mut self.rng),
            Type::Float => random_float(&mut self.rng),
            Type::Fixnum => random_word(&mut self.rng) << 2,
            Type::Cons => self.choose(&conses),
            Type::Box => self.choose(&boxes),
            Type::Vector => self.choose(&vectors),
            Type::Any => {
                let kind = self.choose(&[Type::Fixnum, Type::Cons, Type::Box]);
                self.literal(kind)
            }
        }
    }

    /// A value of this type, often a recent one, or a new constant.
    fn pick(&mut self, kind: Type) -> Ref {
        let fits = |other: Type| match (kind, other) {
            (Type::Any, Type::Fixnum | Type::Cons | Type::Box) | (Type::Raw, Type::Fixnum) => true,
            _ => kind == other,
        };
        let fitting: Vec<Ref> =
            self.pool.iter().rev().filter(|entry| fits(entry.0)).map(|entry| entry.1).collect();
        match self.rng.u8(..8) {
            0..3 if !fitting.is_empty() => self.choose(&fitting[..fitting.len().min(2)]),
            3..7 if !fitting.is_empty() => self.choose(&fitting),
            _ => {
                let (bits, class) =
                    (self.literal(kind), if kind == Type::Float { Class::Float } else { Class::Word });
                self.emit(Op::Constant(class, bits), &[], bits)
            }
        }
    }

    fn seen(&self, value: Ref) -> u64 {
        self.out.observed[value.index()]
    }

    fn all_seen(&self, values: &[Ref]) -> Vec<u64> {
        values.iter().map(|&value| self.seen(value)).collect()
    }

    fn constant(&mut self, bits: u64) -> Ref {
        self.emit(Op::Constant(Class::Word, bits), &[], bits)
    }

    fn with(&mut self, op: Binary, a: Ref, operand: i64) -> Ref {
        let b = self.constant(operand as u64);
        self.emit(Op::Binary(op), &[a, b], op.apply(self.seen(a), operand as u64))
    }

    fn guard(&mut self, condition: Condition, a: Ref, b: Ref) -> bool {
        let truth = condition.apply(self.seen(a), self.seen(b));
        self.emit_exit(Op::Guard(condition, truth), &[a, b], 0);
        truth
    }

    fn define(&mut self, kind: Type, op: Op, args: &[Ref], result: u64) {
        let value = self.emit(op, args, result);
        self.pool.push((kind, value));
    }

    fn emit(&mut self, op: Op, args: &[Ref], result: u64) -> Ref {
        self.out.observed.push(result);
        self.out.trace.push(op, args, None, 0)
    }

    /// Emits an operation whose snapshot has some or all of the values in scope.
    fn emit_exit(&mut self, op: Op, args: &[Ref], result: u64) -> Ref {
        let share = self.choose(&[1, 4, 8]);
        let values = self.pool.iter().map(|entry| entry.1).filter(|_| self.rng.u8(..8) < share).collect();
        self.emit_with(op, args, values, result)
    }

    fn emit_with(&mut self, op: Op, args: &[Ref], values: Vec<Ref>, result: u64) -> Ref {
        let snapshot = self.out.trace.add_snapshot(self.out.trace.snapshots.len() as u32, values);
        self.out.observed.push(result);
        self.out.trace.push(op, args, Some(snapshot), 0)
    }
}
