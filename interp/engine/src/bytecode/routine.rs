//! Routines: the heap's handle on translated code, which closures link to.

use super::instruction::{Instruction, Operand};
use super::prepared;
use super::translate::{Translation, translate};
use crate::prelude::*;
use lisp_bytecode::decode::{self, Malformed, OpcodePrimitives};
use lisp_bytecode::lap::{Arity, Function};
use lisp_bytecode::listing::Listing;
use std::sync::LazyLock;
use tracer::{CodeRef, FAILED, Slot};

/// Roughly what a translated function takes outside the heap, with its tables.
const BYTES_PER_CODE: usize = 400;
const BYTES_PER_INSTRUCTION: usize = 40;

static OPCODE_PRIMITIVES: LazyLock<OpcodePrimitives> = LazyLock::new(|| OpcodePrimitives::new(Subr::named));

/// It keeps the code and its constants alive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Routine(pub(super) Object);

/// The code's address, which looks like a fixnum, or zero once the routine is stale.
const CODE: usize = 0;
const ARITY: usize = 1;
/// How many of the first constants the code reads from its closure.
const CAPTURED: usize = 2;
/// The code's address, stale or not.
const OWN_CODE: usize = 3;
/// The `padded_bit` and the `unlisted_bit` of each number of arguments that has one.
const EASY_COUNTS: usize = 4;

/// No higher number of arguments has those bits.
const MAX_EASY_COUNT: usize = 8;
/// How many nils follow the arguments of a padded call.
pub(super) const PADDING: usize = 3;

/// It says that so many arguments and the padding give each parameter its value.
#[inline(always)]
pub(super) fn padded_bit(count: usize) -> i64 {
    if count <= MAX_EASY_COUNT { 1 << count } else { 0 }
}

/// It says that so many arguments need no list for `&rest`, which the code never reads.
#[inline(always)]
fn unlisted_bit(count: usize) -> i64 {
    padded_bit(count) << (MAX_EASY_COUNT + 1)
}

const ARITY_BITS: u32 = 20;

/// With only required parameters, this is their number.
pub(super) fn pack_arity(arity: Arity) -> Value {
    Value::fixnum(
        i64::from(arity.required)
            | i64::from(arity.optional) << ARITY_BITS
            | i64::from(arity.rest) << (2 * ARITY_BITS),
    )
}

#[inline(always)]
pub(super) fn unpack_arity(packed: Value) -> Arity {
    let field = |index: u32| (packed.bits() >> (2 + index * ARITY_BITS)) as u32 % (1 << ARITY_BITS);
    Arity { required: field(0), optional: field(1), rest: field(2) != 0 }
}

impl From<Routine> for Value {
    fn from(routine: Routine) -> Value {
        routine.0.into()
    }
}

impl Routine {
    pub fn of(value: Value) -> Option<Routine> {
        value.as_object_of(ObjectKind::ROUTINE).map(Routine)
    }

    #[inline(always)]
    fn field(self, index: usize) -> Value {
        // SAFETY: a routine is made with all of its slots.
        unsafe { self.0.field(index) }
    }

    #[inline(always)]
    pub fn code(self) -> Option<CodeRef<Vm>> {
        Some(self.field(CODE).bits()).filter(|&address| address != 0).map(CodeRef::at)
    }

    /// Its code, stale or not.
    pub(super) fn own_code(self) -> CodeRef<Vm> {
        CodeRef::at(self.field(OWN_CODE).bits())
    }

    #[inline(always)]
    pub(super) fn packed_arity(self) -> Value {
        self.field(ARITY)
    }

    /// Whether so many arguments can be its first parameters as they are.
    #[inline(always)]
    fn takes_as_they_are(self, count: usize) -> bool {
        self.packed_arity() == Value::natural(count)
            || self.field(EASY_COUNTS).bits() & Value::fixnum(unlisted_bit(count)).bits() != 0
    }

    /// What a trace that calls the routine assumes.
    pub(super) fn key(self) -> u64 {
        Value::from(self).bits()
    }

    pub fn is_stale(self) -> bool {
        self.code().is_none()
    }

    /// Unlinks the routine from every closure. Frames that are running it give the forms that are still to come to
    /// the evaluator.
    pub fn make_stale(self, vm: &mut Leaf) {
        let code = self.own_code();
        super::checkpoints::activate(vm, code);
        self.0.slots().set(vm, CODE, Value::fixnum(0));
        vm.invalidate(self.key(), |_| {
            format!("something that `{}` was compiled for changed", code.data.name)
        });
    }
}

#[easy_ext::ext(Linked)]
pub(crate) impl Closure {
    /// The routine, unless there is none or it is stale.
    #[inline(always)]
    fn routine(self) -> Option<Routine> {
        self.link_slot().get(0).as_object().map(Routine).filter(|routine| !routine.is_stale())
    }

    fn link(self, vm: &mut Leaf, routine: Routine) {
        self.link_slot().set(vm, 0, routine);
        vm.invalidate(Value::from(self).bits(), |_| "a callee was compiled to bytecode".to_string());
    }
}

impl Leaf {
    /// Verifies and translates a function. This is no safepoint.
    pub fn make_routine(&mut self, function: Function) -> Result<Routine> {
        let translation = translate(self, function).map_err(|reason| self.malformed(reason))?;
        let constants = self.vector(&translation.constants);
        Ok(self.routine_of_translation(translation, constants))
    }

    fn routine_of_translation(&mut self, translation: Translation, constants: Vector) -> Routine {
        let arity = translation.data.arity;
        let named = arity.required + arity.optional;
        let parameters = 1 + named + u32::from(arity.rest);
        let reads_rest =
            |instruction: &Instruction| instruction.operands().contains(&Operand::Slot(1 + named as Slot));
        let ignores_rest = arity.rest
            && translation.data.source.is_none()
            && !translation.instructions.iter().any(reads_rest);
        let least_padded = (parameters as usize - 1).saturating_sub(PADDING).max(arity.required as usize);
        let padded: i64 = (least_padded..=MAX_EASY_COUNT.min(named as usize)).map(padded_bit).sum();
        let unlisted: i64 =
            (named as usize..=MAX_EASY_COUNT).filter(|_| ignores_rest).map(unlisted_bit).sum();
        let slots = [
            NIL,
            pack_arity(arity),
            Value::fixnum(0),
            NIL,
            Value::fixnum(padded | unlisted),
            constants.into(),
        ];
        let routine = self.object(ObjectKind::ROUTINE, &slots);
        self.space().spend_outside(BYTES_PER_CODE + translation.instructions.len() * BYTES_PER_INSTRUCTION);
        let code = self.jit.add_code(
            translation.instructions,
            parameters,
            translation.frame_size,
            Value::from(routine).bits(),
            translation.data,
        );
        [CODE, OWN_CODE]
            .into_iter()
            .for_each(|slot| routine.slots().set(self, slot, Value::of_word(code.address())));
        Routine(routine)
    }

    /// The handle on the code that a closure has been translated to, if it has.
    pub fn routine_of(&self, closure: Closure) -> Option<Routine> {
        closure.routine()
    }

    /// What the decoder and the verifier know of a function whose first `captured` constants `make-closure` fills in.
    pub fn listing(&self, closure: Closure, captured: usize) -> std::result::Result<Listing, Malformed> {
        Listing::new(self, &OPCODE_PRIMITIVES, closure, captured)
    }

    fn malformed(&self, reason: &str) -> Signal {
        self.error(format!("Invalid byte-code: {reason}"))
    }

    #[cold]
    fn wrong_count_for(&mut self, closure: Closure, arity: Arity, count: usize) -> Signal {
        let mut culprit = closure.into();
        if closure.slots().get(Closure::ARGUMENTS).is_fixnum() && NativeFunction::of(culprit).is_none() {
            culprit = self.cons(
                Value::fixnum(arity.required.into()),
                Value::fixnum((arity.required + arity.optional).into()),
            );
        }
        self.wrong_argument_count(culprit, count)
    }

    pub(super) fn decoded(
        &self,
        closure: Closure,
        captured: usize,
    ) -> std::result::Result<Function, Malformed> {
        let mut function = decode::decode(self, &OPCODE_PRIMITIVES, closure, captured)?;
        super::expander::follow(self, closure, &mut function);
        Ok(function)
    }

    fn name_of_code(&self, name: Value, closure: Closure) -> String {
        match name.non_nil().and_then(Value::as_symbol) {
            Some(name) => name.name(self).to_text(),
            // Finding the file takes a search.
            None => match self.is_observed().then(|| self.file_of_byte_code(closure)).flatten() {
                Some(file) => format!("lambda in {}", file.rsplit('/').next().unwrap_or_default()),
                None => "lambda".into(),
            },
        }
    }

    #[inline(never)]
    fn link_byte_code(&mut self, name: Value, closure: Closure, captured: usize) -> Result<Routine> {
        let words = closure.link_slot().get(0).as_vector();
        let routine = match words.filter(|_| captured == 0 && !self.traced.is_reference) {
            Some(words) => self
                .routine_of_translation(prepared::read(self, words, self.name_of_code(name, closure)), words),
            None => self.routine_of_decoded(name, closure, self.decoded(closure, captured))?,
        };
        routine.0.slots().set(self, CAPTURED, Value::fixnum(captured as i64));
        closure.link(self, routine);
        Ok(routine)
    }

    pub(super) fn routine_of_decoded(
        &mut self,
        name: Value,
        closure: Closure,
        decoded: std::result::Result<Function, Malformed>,
    ) -> Result<Routine> {
        let function = decoded.map_err(|reason| self.malformed(reason))?;
        self.make_routine(Function { name: self.name_of_code(name, closure), ..function })
    }

    /// Lets a copy of a byte-code prototype, whose first constants are its own, run the prototype's code.
    pub fn share_code(&mut self, prototype: Value, copy: Closure, captured: usize) {
        let Some(prototype) = prototype.as_closure().filter(|prototype| !prototype.is_interpreted()) else {
            return;
        };
        let fits = |routine: &Routine| routine.0.slots().get(CAPTURED).as_natural() >= Some(captured);
        // If that fails, the copy is translated by itself when it is called, and signals then.
        if let Some(routine) =
            prototype.routine().filter(fits).or_else(|| self.link_byte_code(NIL, prototype, captured).ok())
        {
            copy.link_slot().set(self, 0, routine);
        }
    }
}

impl Vm {
    /// Runs a routine that is not stale as `closure`, in a frame that the caller has pushed.
    #[inline(never)]
    pub fn run_routine(&mut self, routine: Routine, closure: Closure, args: &[Value]) -> Result<Value> {
        let (code, arity) =
            (routine.code().expect("the routine is not stale"), unpack_arity(routine.packed_arity()));
        let named = (arity.required + arity.optional) as usize;
        if args.len() < arity.required as usize || args.len() > named && !arity.rest {
            return Err(self.wrong_count_for(closure, arity, args.len()));
        }
        let (given, more) = args.split_at(named.min(args.len()));
        let rest = arity.rest.then(|| self.list(more));
        let absent = std::iter::repeat_n(NIL, named - given.len());
        let slots = [closure.into()].into_iter().chain(given.iter().copied()).chain(absent).chain(rest);
        let word = tracer::run(self, code, slots.map(Value::bits));
        self.result_of(word)
    }

    #[inline(always)]
    fn result_of(&self, word: u64) -> Result<Value> {
        if word == FAILED { Err(self.pending_signal()) } else { Ok(Value::of_word(word)) }
    }

    /// Calls a closure at once, if it has code.
    #[inline(always)]
    pub(crate) fn run_if_ready(&mut self, definition: Value, args: &[Value]) -> Option<Result<Value>> {
        let closure = definition.as_closure()?;
        let routine = closure.routine()?;
        if !routine.takes_as_they_are(args.len()) {
            return (!closure.is_interpreted()).then(|| self.run_routine(routine, closure, args));
        }
        let slots =
            (0..=args.len()).map(|slot| args.get(slot.wrapping_sub(1)).map_or(definition, |&arg| arg).bits());
        let word = tracer::run(self, routine.code()?, slots);
        Some(self.result_of(word))
    }

    /// Calls a byte-code function, in a frame that the caller has pushed.
    #[inline]
    pub(crate) fn call_byte_code(&mut self, name: Value, closure: Closure, args: &[Value]) -> Result<Value> {
        let routine = match closure.routine() {
            Some(routine) => routine,
            None => match args.is_empty().then(|| self.first_constant_result(closure)).flatten() {
                Some(result) => return Ok(result),
                None => self.link_byte_code(name, closure, 0)?,
            },
        };
        self.run_routine(routine, closure, args)
    }
}
