//! The handlers for calls, and the general way to do what any other handler gave up on.

use super::data::{allocate_slots, is_tagged, symbol_cell};
use super::extents;
use super::instruction::{Instruction, Opcode, OperandFields, Special, apply_handler};
use super::layout::*;
use super::loops::Mapping;
use super::nesting::Spreads;
use super::routine::{PADDING, Routine, padded_bit, unpack_arity};
use crate::prelude::*;
use lisp_bytecode::lap::Arity;
use smallvec::SmallVec;
use tracer::{Binary, Condition, FAILED, Helper, Language, Machine, Step};

/// A call site that has seen this many callees stops guessing.
const MAX_GUESSES: u32 = 4;
/// The longest list that `apply` spreads in a trace.
const MAX_SPREAD: usize = 8;

type Words<M> = SmallVec<[<M as Machine<Vm>>::Word; 8]>;

/// A helper that may run Lisp, from a function of a slice of values.
macro_rules! helper {
    ($name:literal, $body:expr) => {{
        extern "C" fn run(vm: &mut Vm, args: tracer::Args) -> u64 {
            let body: fn(&mut Vm, &[Value]) -> Result<Value> = $body;
            let result = body(vm, Value::slice_of_words(&args));
            result.map_or_else(|_| $crate::bytecode::calls::fail(vm), Value::bits)
        }
        Helper::new($name, run)
    }};
}
pub(super) use helper;

/// The frames of bytecode are popped by their own instructions, so the exit must know its end by now.
#[inline(never)]
pub fn fail(vm: &mut Vm) -> u64 {
    vm.find_target();
    FAILED
}

/// The one call that is suspended. Programs count on it to empty their weak tables.
pub fn collect_garbage(vm: &mut Vm) -> u64 {
    let primitive = Subr::named("garbage-collect").expect("a call of it was suspended");
    let result =
        vm.in_call_frame(quote!(vm, "garbage-collect"), &[], |vm| (primitive.primitive().function)(vm, &[]));
    result.map_or_else(|_| fail(vm), Value::bits)
}

/// Takes a function and its arguments.
static FUNCALL: Helper<Vm> = helper!("funcall", |vm, args| funcall(vm, args, Spreads::Free));
static FUNCALL_COUNTING: Helper<Vm> = helper!("funcall", |vm, args| funcall(vm, args, Spreads::Counted));
static FUNCALL_AFTER_APPLY: Helper<Vm> =
    helper!("funcall", |vm, args| funcall(vm, args, Spreads::FirstIsFree));

/// Takes a symbol, what it was defined as, and the arguments. A frame shows the symbol if it can.
static FUNCALL_AS: Helper<Vm> = helper!("funcall_as", |vm, args| {
    if vm.indirect_function(args[0]) == args[1] && vm.special_of(args[1]) == Special::None {
        return vm.funcall(args[0], &args[2..]);
    }
    funcall(vm, &args[1..], Spreads::FirstIsFree)
});

/// Takes a primitive that can be called directly, and what `apply` takes after its function.
static APPLY_DIRECTLY: Helper<Vm> = Helper::new("apply_directly", apply_directly);

extern "C" fn apply_directly(vm: &mut Vm, args: tracer::Args) -> u64 {
    const LONGEST: usize = 1024;
    // After this nothing collects, so the elements need no roots.
    vm.direct_safepoint();
    let [subr, ref leading @ .., list] = *args else { return FAILED };
    let mut spread = SmallVec::<[u64; 64]>::new();
    leading.iter().for_each(|&word| spread.push(word));
    let mut rest = Value::of_word(list);
    let elements = std::iter::from_fn(|| {
        let cell = rest.as_cons()?;
        rest = cell.cdr();
        Some(cell.car().bits())
    });
    spread.extend(elements.take(LONGEST));
    let direct = vm.traced.shortcut(Subr::unchecked(Value::of_word(subr)), spread.len());
    direct.filter(|_| rest.is_nil()).map_or(FAILED, |direct| (direct.entry)(vm, spread[..].into()))
}

/// Takes a tag and a value. It fails, with nothing changed, unless something catches the tag.
static THROW: Helper<Vm> = Helper::new("throw", throw);

extern "C" fn throw(vm: &mut Vm, args: tracer::Args) -> u64 {
    vm.throw_if_caught(Value::of_word(args[0]), Value::of_word(args[1])).map_or(FAILED, |_| NIL.bits())
}

/// A throw that is caught runs no Lisp, so it needs no frame, and machine code goes straight on to its pad.
fn throw_directly<M: Machine<Vm>>(m: &mut M, i: &Instruction, subr: Subr, args: &[M::Word]) -> Option<Step> {
    // At the depth limit, the lack of room for the frame is an error.
    (subr.primitive().name == "throw" && args.len() == 2 && m.has_room(i.nesting() + 1)).then_some(())?;
    let result = m.call(&THROW, regions::MACHINE, args);
    (!m.is(result, FAILED)).then(|| Vm::resume(m, i, None))
}

#[inline(always)]
fn funcall(vm: &mut Vm, args: &[Value], spreads: Spreads) -> Result<Value> {
    let Some(mut call) = vm.spread_once(args)? else { return vm.funcall(args[0], &args[1..]) };
    let mut count = 1;
    while let Some(inner) = vm.spread_once(&call)? {
        (call, count) = (inner, count + 1);
    }
    vm.deeper_by(spreads.levels(count), |vm| vm.funcall(call[0], &call[1..]))
}

impl Leaf {
    #[inline(always)]
    pub(super) fn special_of(&self, function: Value) -> Special {
        self.indirect_function(function).as_subr().map_or(Special::None, |subr| self.traced.special(subr))
    }

    /// The call that a call of `funcall` or `apply` makes. Neither gets a frame.
    #[inline(always)]
    fn spread_once(&self, call: &[Value]) -> Result<Option<ValueVec>> {
        let (leading, list) = match (self.special_of(call[0]), call) {
            (Special::Funcall, [_, _, ..]) => (&call[1..], NIL),
            (Special::Apply, [_, _, .., list]) => (&call[1..call.len() - 1], *list),
            _ => return Ok(None),
        };
        let mut inner = ValueVec::default();
        inner.extend(self, leading.iter().copied());
        inner.extend_with_list(self, list).map(|()| Some(inner))
    }

    /// Visits the calls that a call of `funcall` or `apply` goes on to make, each with its function first.
    #[inline]
    pub(crate) fn for_each_spread(&self, function: Value, args: &[Value], mut visit: impl FnMut(&[Value])) {
        let (mut call, pending) = (ValueVec::default(), self.pending());
        call.extend(self, [function].into_iter().chain(args.iter().copied()));
        while let Ok(Some(inner)) = self.spread_once(&call) {
            visit(&inner);
            call = inner;
        }
        _ = self.set_pending(pending);
    }

    /// Whether a definition is that of `funcall` or `apply`.
    #[inline(always)]
    pub(crate) fn spreads(&self, definition: Value) -> bool {
        definition.is_subr() && matches!(self.special_of(definition), Special::Funcall | Special::Apply)
    }
}

/// A safepoint, in the interpreter. Baseline code gets there by `Language::attention`. A trace collects where it allocates, and
/// an interrupt makes it leave.
#[inline(always)]
fn is_interrupted<M: Machine<Vm>>(m: &mut M) -> bool {
    !M::RECORDING && !M::EXPLORING && m.host().safepoint_finds_interrupt()
}

#[inline(always)]
pub fn loop_back<M: Machine<Vm>>(m: &mut M, i: &Instruction) -> Option<Step> {
    (!is_interrupted(m)).then(|| m.loop_back(i.target))
}

#[inline(always)]
pub fn is_stale<M: Machine<Vm>>(m: &mut M) -> bool {
    let routine = Routine(Object::unchecked(Value::of_word(m.code().owner)));
    if M::EXPLORING {
        let routine = m.constant(m.code().owner);
        let code = m.load(ROUTINE_CODE, routine, None);
        return m.is(code, 0);
    }
    m.assume(routine.key());
    routine.code().is_none()
}

/// One step from a symbol to what is in its function cell.
#[inline(always)]
fn function_cell<M: Machine<Vm>>(m: &mut M, symbol: M::Word) -> M::Word {
    if M::RECORDING && (m.is_constant(symbol) || m.misses() < MAX_GUESSES) {
        let known = Symbol::unchecked(Value::of_word(m.promote(symbol)));
        if known.flags(m.host()) & flag::REDEFINITIONS != flag::REDEFINITIONS {
            m.assume(known.function_key());
            let definition = known.function(m.host());
            return m.constant(definition.bits());
        }
    }
    let cell = symbol_cell(m, symbol);
    m.load(SYMBOL_FUNCTION, cell, None)
}

/// Follows a symbol and one alias. What is still a symbol then takes the general way.
#[inline(always)]
fn definition<M: Machine<Vm>>(m: &mut M, function: M::Word) -> M::Word {
    if !is_tagged(m, function, SYMBOL) {
        return function;
    }
    let function = function_cell(m, function);
    if is_tagged(m, function, SYMBOL) { function_cell(m, function) } else { function }
}

#[inline(always)]
pub fn function_named<M: Machine<Vm>>(m: &mut M, name: Value) -> Option<M::Word> {
    let name = m.constant(name.bits());
    let function = definition(m, name);
    (is_tagged(m, function, CLOSURE) || is_tagged(m, function, SUBR)).then_some(function)
}

#[inline(always)]
pub fn call<M: Machine<Vm>>(m: &mut M, i: &Instruction, constant: Option<Value>) -> Option<Step> {
    let (function, args) = match constant {
        Some(function) => (m.constant(function.bits()), m.slots(i.b, i.c.into())),
        None => (m.get(i.b), m.slots(i.b + 1, usize::from(i.c) - 1)),
    };
    let callee = if M::EXPLORING && i.calls_definition() {
        guess_definition(m, i.constant, function, args.len())?
    } else {
        definition(m, function)
    };
    if is_tagged(m, callee, CLOSURE) {
        return enter(m, callee, &args);
    }
    // A trace gets to the same call by way of `general`, which also tries the handlers.
    let subr = Value::of_word(m.peek(callee)).as_subr().filter(|_| !M::RECORDING)?;
    let Some(direct) = m.host().traced.shortcut(subr, args.len()) else {
        return M::EXPLORING.then(|| explore_general_call(m, i, callee, &args))?;
    };
    m.promote(callee);
    if M::EXPLORING
        && let Some(result) = explore_small_primitive(m, subr, &args)
    {
        return Some(Vm::resume(m, i, Some(result)));
    }
    let result = m.call(&direct.helper, direct.writes, &args);
    if m.is(result, FAILED) {
        return Some(m.out_of_line(move |m| general(m, i, false)));
    }
    Some(Vm::resume(m, i, Some(result)))
}

/// What `name` was defined as before the arguments were evaluated, as a word that baseline code has a guess for. A closure that
/// takes just so many arguments needs none, unless those are too many to be padded.
fn guess_definition<M: Machine<Vm>>(
    m: &mut M,
    name: Value,
    earlier: M::Word,
    count: usize,
) -> Option<M::Word> {
    let routine = m.host().indirect_function(name).as_closure().map(|closure| closure.routine());
    if routine
        .is_some_and(|routine| routine.is_none_or(|routine| routine.packed_arity() == Value::natural(count)))
        && padded_bit(count) != 0
    {
        return Some(earlier);
    }
    let name = m.constant(name.bits());
    let present = definition(m, name);
    m.test(Condition::Equal, earlier, present).then_some(present)
}

/// Spares baseline code a call that would cost more than the primitive's work.
fn explore_small_primitive<M: Machine<Vm>>(m: &mut M, subr: Subr, args: &[M::Word]) -> Option<M::Word> {
    match m.host().traced.coding(subr, args.len()) {
        Some(coding) if coding.is_test && args.len() == 1 => apply_handler(m, coding.opcode, args),
        _ => super::lookups::read_field(m, subr.primitive().name, args),
    }
}

/// Spares baseline code a step for a primitive that may run Lisp.
fn explore_general_call<M: Machine<Vm>>(
    m: &mut M,
    i: &Instruction,
    callee: M::Word,
    args: &[M::Word],
) -> Option<Step> {
    let subr = Subr::unchecked(Value::of_word(m.promote(callee)));
    match m.host().traced.special(subr) {
        Special::None => throw_directly(m, i, subr, args).or_else(|| Some(general(m, i, false))),
        Special::Map(mapping @ (Mapping::Discard | Mapping::Collect | Mapping::Splice))
            if args.len() == 2 =>
        {
            let body = m.host().traced.bodies[mapping as usize][1]?;
            let body = m.constant(Value::from(body).bits());
            (m.has_tag(args[1], CONS) || m.is(args[1], NIL.bits())).then(|| enter(m, body, args))?
        }
        _ => None,
    }
}

/// Calls a closure that has code and takes these arguments.
#[inline(always)]
fn enter<M: Machine<Vm>>(m: &mut M, closure: M::Word, args: &[M::Word]) -> Option<Step> {
    if M::RECORDING && Closure::unchecked(Value::of_word(m.peek(closure))).routine().is_none() {
        if m.is_constant(closure) {
            m.assume(m.peek(closure));
        }
        return m.postpone("the callee is not compiled to bytecode yet").err().map(Err);
    }
    let (link, mut is_padded) = (m.load(CLOSURE_LINK, closure, None), false);
    let (code, arity) = if M::RECORDING && (m.is_constant(link) || m.misses() < MAX_GUESSES) {
        let routine = Routine(Object::unchecked(Value::of_word(m.promote(link))));
        m.assume(routine.key());
        (m.constant(routine.code()?.address()), routine.packed_arity())
    } else {
        if !m.has_tag(link, OBJECT) {
            return None;
        }
        let (code, arity) = (m.load(ROUTINE_CODE, link, None), m.load(ROUTINE_ARITY, link, None));
        if m.is(code, 0) {
            return None;
        }
        let exact = Value::fixnum(args.len() as i64);
        // Baseline code that has no guess, which shows as zero, pads each call. The interpreter pads those that need it.
        let wants_padding = if M::EXPLORING { m.peek(arity) == 0 } else { m.peek(arity) != exact.bits() };
        is_padded = !M::RECORDING && wants_padding && takes_padded(m, link, args.len());
        (code, if is_padded { exact } else { Value::of_word(m.promote(arity)) })
    };
    if !m.can_call() || is_interrupted(m) {
        return None;
    }
    m.pass(0, closure);
    if arity != Value::fixnum(args.len() as i64) {
        return m.out_of_line(move |m| enter_with_optional(m, code, unpack_arity(arity), args));
    }
    // A loop would cost more than these few arguments do.
    const UNROLLED: usize = 3;
    for index in 0..UNROLLED {
        let Some(&arg) = args.get(index) else { break };
        m.pass(1 + index, arg);
    }
    for (index, &arg) in args.iter().enumerate().skip(UNROLLED) {
        m.pass(1 + index, arg);
    }
    if is_padded {
        let nil = m.constant(NIL.bits());
        (0..PADDING).for_each(|index| m.pass(1 + args.len() + index, nil));
    }
    Some(m.call_code(code, 1 + args.len()))
}

#[inline(always)]
fn takes_padded<M: Machine<Vm>>(m: &mut M, routine: M::Word, count: usize) -> bool {
    let counts = m.load(ROUTINE_EASY_COUNTS, routine, None);
    let bit = m.with(Binary::And, counts, Value::fixnum(padded_bit(count)).bits() as i64);
    !m.is(bit, 0)
}

#[inline(always)]
fn enter_with_optional<M: Machine<Vm>>(
    m: &mut M,
    code: M::Word,
    arity: Arity,
    args: &[M::Word],
) -> Option<Step> {
    let (named, nil) = ((arity.required + arity.optional) as usize, m.constant(NIL.bits()));
    if args.len() < arity.required as usize || args.len() > named && !arity.rest {
        return None;
    }
    (0..named).for_each(|index| m.pass(1 + index, args.get(index).copied().unwrap_or(nil)));
    if arity.rest {
        let rest = list(m, args.get(named..).unwrap_or(&[]));
        m.pass(1 + named, rest);
    }
    Some(m.call_code(code, 1 + named + usize::from(arity.rest)))
}

#[inline(always)]
fn list<M: Machine<Vm>>(m: &mut M, items: &[M::Word]) -> M::Word {
    let nil = m.constant(NIL.bits());
    items.iter().rev().fold(nil, |list, &item| m.allocate(NEW_CONS, &[item, list]))
}

/// Whether baseline code should have its own path for when the instruction's handler gives up.
fn often_gives_up(vm: &Leaf, i: &Instruction) -> bool {
    use Opcode::*;
    match i.opcode {
        VarSet | VarBind | Unbind => Symbol::unchecked(i.constant).has(vm, flag::LOCALIZED | flag::BOOLEAN),
        opcode => {
            matches!(opcode, Elt | Eql | Equal | EqualConstant | Length | Nth | NthCdr | Restore | Save)
        }
    }
}

/// Does the whole job of an instruction whose handler gave up, first by a direct call if that `may_succeed`.
#[inline(always)]
pub fn general<M: Machine<Vm>>(m: &mut M, i: &Instruction, may_succeed: bool) -> Step {
    if may_succeed && !(M::EXPLORING && often_gives_up(m.host(), i)) {
        m.rare_path()?;
    }
    let primitive = m.host().traced.primitive(i.opcode);
    let first = m.constant(if primitive.is_nil() { i.constant.bits() } else { primitive.bits() });
    let (mut few, many): ([M::Word; 5], Words<M>);
    let call: &[M::Word] = match i.opcode.operand_fields() {
        OperandFields::Row | OperandFields::ConstantAndRow => {
            let (row, has_function) = (m.slots(i.b, i.c.into()), usize::from(i.opcode == Opcode::Call));
            few = [first; 5];
            if row.len() < few.len() {
                // A loop of fixed length is unrolled, where a copy would be a call.
                (0..4).filter(|&index| index < row.len()).for_each(|index| few[1 + index] = row[index]);
                &few[has_function..=row.len()]
            } else {
                many = [first].into_iter().chain(row.iter().copied()).collect();
                &many[has_function..]
            }
        }
        fields if primitive.is_nil() => {
            let operand = if fields == OperandFields::B { m.get(i.b) } else { first };
            return extents::general(m, i, operand);
        }
        OperandFields::BC => &[first, m.get(i.b), m.get(i.c)],
        OperandFields::BConstant => &[first, m.get(i.b), m.constant(i.constant.bits())],
        OperandFields::ConstantB => &[first, m.constant(i.constant.bits()), m.get(i.b)],
        OperandFields::Three => &[first, m.get(i.b), m.get(i.c), m.get(i.third())],
        OperandFields::B | OperandFields::Nothing | OperandFields::Closure => &[first, m.get(i.b)],
    };
    if may_succeed && let Some(step) = call_primitive(m, i, call, primitive.is_nil()) {
        return step;
    }
    if i.calls_definition() {
        let named: Words<M> = [first].into_iter().chain(call.iter().copied()).collect();
        return m.call_out(&FUNCALL_AS, &named);
    }
    let helper = match Spreads::here(m) {
        Spreads::Free => &FUNCALL,
        Spreads::FirstIsFree => &FUNCALL_AFTER_APPLY,
        Spreads::Counted => &FUNCALL_COUNTING,
    };
    m.call_out(helper, call)
}

/// Makes a call without a host frame, if it is of a primitive that needs none. `call` starts with the function.
#[inline(always)]
fn call_primitive<M: Machine<Vm>>(
    m: &mut M,
    i: &Instruction,
    call: &[M::Word],
    try_handler: bool,
) -> Option<Step> {
    let (mut subr, mut args) = (known_primitive(m, call[0])?, &call[1..]);
    let mut spread_args;
    let special = m.host().traced.special(subr);
    if special != Special::None {
        if special == Special::Collect && args.is_empty() {
            return Some(m.suspend());
        }
        let mut closure = None;
        if let Special::Funcall | Special::Apply = special {
            let function = *args.split_off_first().filter(|_| Spreads::here(m).levels(1) == 0)?;
            if special == Special::Apply {
                if let Some(step) = apply_primitive(m, i, function, args) {
                    return step;
                }
                spread_args = Words::<M>::from_slice(args);
                spread(m, &mut spread_args)?;
                args = &spread_args;
            }
            let callee = definition(m, function);
            if is_tagged(m, callee, CLOSURE) {
                closure = Some(callee)
            } else {
                subr = known_primitive(m, callee)?
            }
        }
        if let Some(closure) = closure.or_else(|| super::loops::body_for(m, subr, args)) {
            return enter(m, closure, args);
        }
    }
    if M::RECORDING
        && try_handler
        && subr.primitive().accepts(args.len())
        && let Some(result) = open_code(m, subr, args)
    {
        return Some(Vm::resume(m, i, Some(result)));
    }
    let Some(direct) = m.host().traced.shortcut(subr, args.len()) else {
        return M::RECORDING.then(|| throw_directly(m, i, subr, args))?;
    };
    let result = m.call(&direct.helper, direct.writes, args);
    (!m.is(result, FAILED)).then(|| Vm::resume(m, i, Some(result)))
}

/// Leaves the spreading to a helper if the function is a direct primitive, unless a trace may spread a short list itself.
/// The outer `None` says that it did not try.
#[inline(always)]
fn apply_primitive<M: Machine<Vm>>(
    m: &mut M,
    i: &Instruction,
    function: M::Word,
    args: &[M::Word],
) -> Option<Option<Step>> {
    const SHORT: usize = 2;
    let (list, named) = (Value::of_word(m.peek(*args.last()?)), Value::of_word(m.peek(function)));
    let subr = m.host().indirect_function(named).as_subr()?;
    let writes = m.host().traced.shortcut(subr, subr.primitive().min_args)?.writes;
    if M::RECORDING && m.misses() == 0 && list.cells().nth(SHORT).is_none() {
        return None;
    }
    let known = known_primitive(m, function)?;
    let call: Words<M> =
        [m.constant(Value::from(known).bits())].into_iter().chain(args.iter().copied()).collect();
    let result = m.call(&APPLY_DIRECTLY, writes, &call);
    Some((!m.is(result, FAILED)).then(|| Vm::resume(m, i, Some(result))))
}

#[inline(always)]
fn known_primitive<M: Machine<Vm>>(m: &mut M, function: M::Word) -> Option<Subr> {
    let callee = definition(m, function);
    let is_worth_guessing = m.is_constant(callee) || m.misses() < 3 * MAX_GUESSES;
    (SUBR.matches(m.peek(callee)) && is_worth_guessing)
        .then(|| Subr::unchecked(Value::of_word(m.promote(callee))))
}

/// Replaces the last word with the elements of that list, if it is short and its length tends to repeat.
#[inline(always)]
fn spread<M: Machine<Vm>>(m: &mut M, call: &mut Words<M>) -> Option<()> {
    let mut rest = call.pop()?;
    let length = Value::of_word(m.peek(rest)).items().take(MAX_SPREAD + 1).count();
    if length > MAX_SPREAD || m.misses() >= 3 * MAX_GUESSES {
        return None;
    }
    for _ in 0..length {
        m.has_tag(rest, CONS);
        call.push(m.load(CAR, rest, None));
        rest = m.load(CDR, rest, None);
    }
    m.is(rest, NIL.bits()).then_some(())
}

/// What the translator would have done, had it known the function.
fn open_code<M: Machine<Vm>>(m: &mut M, subr: Subr, args: &[M::Word]) -> Option<M::Word> {
    let traced = &m.host().traced;
    let (coding, binary) = (traced.coding(subr, args.len()), traced.coding(subr, 2));
    let is_small = (1..=MAX_INLINE_SLOTS).contains(&args.len());
    match traced.special(subr) {
        Special::List => Some(list(m, args)),
        Special::Vector if is_small => Some(allocate_slots(m, VECTOR, args.len(), |_, index| args[index])),
        Special::Record if is_small => Some(allocate_slots(m, RECORD, args.len(), |_, index| args[index])),
        Special::Associative if args.len() > 2 => args[1..]
            .iter()
            .try_fold(args[0], |left, &right| apply_handler(m, binary?.opcode, &[left, right])),
        _ => match coding {
            Some(coding) => apply_handler(m, coding.opcode, args),
            None => super::lookups::look_up(m, subr.primitive().name, args),
        },
    }
}
