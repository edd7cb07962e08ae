//! The private instruction set. One table gives each opcode its operands and its meaning.
//!
//! Slot zero of a frame is the running closure. The parameters and Emacs's operand stack follow, each at a
//! fixed slot.

use super::layout::*;
use super::loops::{MAPPINGS, Mapping, WIDEST_ROW};
use super::{calls, checkpoints, data, extents, nesting, numbers};
use crate::prelude::*;
use smallvec::{SmallVec, smallvec};
use tracer::{Binary, Checked, Condition, Machine, Slot, Step, Unary};

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Instruction {
    pub(super) constant: Value,
    /// In instructions, from this one. One whose outcome is `Store` has its `nesting` here.
    pub(super) target: i32,
    /// Where the result goes.
    pub(super) a: Slot,
    pub(super) b: Slot,
    pub(super) c: Slot,
    pub(super) opcode: Opcode,
    pub(super) outcome: Outcome,
}

/// What becomes of an instruction's result, and where it goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    JumpIfNil,
    JumpIfNonNil,
    Store,
    Next,
    StoreOrJump,
    Jump,
    LoopBack,
    Leave,
    /// Two results, for `a` and the slot after it.
    StorePair,
}

impl Outcome {
    pub const ALL: [Outcome; 9] = {
        use Outcome::*;
        [JumpIfNil, JumpIfNonNil, Store, Next, StoreOrJump, Jump, LoopBack, Leave, StorePair]
    };
}

/// Which fields hold an instruction's operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OperandFields {
    Nothing,
    /// Slot zero.
    Closure,
    B,
    BC,
    BConstant,
    ConstantB,
    /// `b`, `c`, and the slot whose number is the constant.
    Three,
    /// `c` slots from `b` on.
    Row,
    ConstantAndRow,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operand {
    Slot(Slot),
    Constant(Value),
}

impl Instruction {
    pub(super) fn operands(&self) -> SmallVec<[Operand; 4]> {
        let (b, c, constant) =
            (Operand::Slot(self.b), Operand::Slot(self.c), Operand::Constant(self.constant));
        let row = || (self.b..self.b + self.c).map(Operand::Slot);
        match self.opcode.operand_fields() {
            OperandFields::Nothing => smallvec![],
            OperandFields::Closure => smallvec![Operand::Slot(0)],
            OperandFields::B => smallvec![b],
            OperandFields::BC => smallvec![b, c],
            OperandFields::BConstant => smallvec![b, constant],
            OperandFields::ConstantB => smallvec![constant, b],
            OperandFields::Three => smallvec![b, c, Operand::Slot(self.third())],
            OperandFields::Row => row().collect(),
            OperandFields::ConstantAndRow => [constant].into_iter().chain(row()).collect(),
        }
    }

    pub(super) fn written_slots(&self) -> std::ops::Range<Slot> {
        let count = match self.outcome {
            Outcome::Store | Outcome::StoreOrJump => 1,
            Outcome::StorePair => 2,
            _ => 0,
        };
        self.a..self.a + count
    }

    /// Whether it applies a function or a primitive, in code from the built-in compiler.
    pub(crate) fn is_application(&self) -> bool {
        use Opcode::*;
        self.opcode.can_fail()
            && !matches!(
                self.opcode,
                LoopBack
                    | Walk
                    | Definition
                    | VarRef
                    | VarSet
                    | VarBind
                    | Unbind
                    | PushHandler
                    | Save
                    | Restore
            )
    }

    /// For a call in source, the levels that the evaluator would be deeper than the function as it begins the call.
    #[inline(always)]
    pub(super) fn nesting(&self) -> u16 {
        if self.outcome == Outcome::Store { self.target as u16 } else { 0 }
    }

    #[inline(always)]
    pub(super) fn calls_definition(&self) -> bool {
        self.opcode == Opcode::Call && { self.constant }.is_symbol()
    }

    pub(crate) fn calls_slot(&self) -> bool {
        self.opcode == Opcode::Call
    }

    /// If it is a call: its function, the name that a frame shows for that, and the slots of the arguments.
    #[inline]
    pub(crate) fn call_in(
        &self,
        slot: impl Fn(usize) -> u64,
    ) -> Option<(Value, Value, std::ops::Range<usize>)> {
        let row = usize::from(self.b)..usize::from(self.b) + usize::from(self.c);
        match self.opcode {
            Opcode::CallConstant => Some((self.constant, self.constant, row)),
            Opcode::Call => {
                let function = Value::of_word(slot(row.start));
                let name = if self.calls_definition() { self.constant } else { function };
                Some((function, name, row.start + 1..row.end))
            }
            _ => None,
        }
    }

    /// For people. `name` writes a constant.
    pub fn text(&self, name: impl Fn(Value) -> String) -> String {
        let mut operands: Vec<String> = self
            .operands()
            .into_iter()
            .map(|operand| match operand {
                Operand::Slot(slot) => format!("s{slot}"),
                Operand::Constant(value) => name(value),
            })
            .collect();
        if matches!(
            self.opcode,
            Opcode::Constant
                | Opcode::Definition
                | Opcode::VarRef
                | Opcode::VarSet
                | Opcode::VarBind
                | Opcode::Unbind
        ) {
            operands.insert(0, name(self.constant));
        }
        let (text, target, result) =
            (format!("{:?} {}", self.opcode, operands.join(", ")), self.target, self.a);
        match self.outcome {
            Outcome::Store | Outcome::StoreOrJump => format!("s{result} = {}", text.trim_end()),
            Outcome::StorePair => format!("s{result}, s{} = {text}", result + 1),
            Outcome::JumpIfNil => format!("unless {} jump {target:+}", text.trim_end()),
            Outcome::JumpIfNonNil => format!("if {} jump {target:+}", text.trim_end()),
            Outcome::Jump | Outcome::LoopBack => format!("{text}{target:+}"),
            Outcome::Next | Outcome::Leave => text.trim_end().to_string(),
        }
    }

    #[inline(always)]
    pub(super) fn third(&self) -> Slot {
        (self.constant.bits() >> 2) as Slot
    }

    #[inline(always)]
    pub(super) fn store<M: Machine<Vm>>(&self, m: &mut M, result: M::Word) -> Step {
        m.set(self.a, result);
        m.advance()
    }

    #[inline(always)]
    fn store_pair<M: Machine<Vm>>(&self, m: &mut M, first: M::Word, second: M::Word) -> Step {
        m.set(self.a, first);
        m.set(self.a + 1, second);
        m.advance()
    }

    #[inline(always)]
    pub(super) fn branch<M: Machine<Vm>>(&self, m: &mut M, truth: bool) -> Step {
        if self.outcome as u8 == truth as u8 { m.jump(self.target) } else { m.advance() }
    }
}

/// How a primitive of so many arguments is written as one instruction.
#[derive(Clone, Copy)]
pub(super) struct OpenCoding {
    pub name: &'static str,
    pub arguments: usize,
    pub opcode: Opcode,
    /// The variant whose second operand is a constant.
    pub with_constant: Option<Opcode>,
    /// It branches, and has no value.
    pub is_test: bool,
}

macro_rules! instruction_set {
    (
        |$m:ident, $i:ident, $a:ident, $b:ident, $c:ident|
        infallible { $($plain:ident($plain_form:ident) => $plain_body:expr,)* }
        fallible { $($control:ident($control_form:ident) => $control_body:expr,)* }
        unary { $($unary:ident $unary_name:literal => $unary_body:expr,)* }
        binary { $($binary:ident $(| $binary_constant:ident)? $binary_name:literal => $binary_body:expr,)* }
        ternary { $($ternary:ident $ternary_name:literal => $ternary_body:expr,)* }
        predicates { $($predicate:ident $predicate_name:literal => $predicate_body:expr,)* }
        relations { $($relation:ident $(| $relation_constant:ident)? $relation_name:literal => $relation_body:expr,)* }
    ) => {
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        #[repr(u8)]
        pub(super) enum Opcode {
            $($plain,)* $($control,)* $($unary,)* $($binary, $($binary_constant,)?)* $($ternary,)*
            $($predicate,)* $($relation, $($relation_constant,)?)*
        }

        impl Opcode {
            pub const ALL: &[Opcode] = &[
                $(Opcode::$plain,)* $(Opcode::$control,)* $(Opcode::$unary,)*
                $(Opcode::$binary, $(Opcode::$binary_constant,)?)* $(Opcode::$ternary,)*
                $(Opcode::$predicate,)* $(Opcode::$relation, $(Opcode::$relation_constant,)?)*
            ];
            #[inline(always)]
            pub fn operand_fields(self) -> OperandFields {
                match self {
                    $(Opcode::$plain => OperandFields::$plain_form,)*
                    $(Opcode::$control => OperandFields::$control_form,)*
                    $(Opcode::$unary)|* | $(Opcode::$predicate)|* => OperandFields::B,
                    $(Opcode::$binary)|* | $(Opcode::$relation)|* => OperandFields::BC,
                    $(Opcode::$ternary)|* => OperandFields::Three,
                    _ => OperandFields::BConstant,
                }
            }

            /// The variant that has both of its operands in slots.
            pub fn without_constant(self) -> Opcode {
                match self {
                    $($(Opcode::$binary_constant => Opcode::$binary,)?)*
                    $($(Opcode::$relation_constant => Opcode::$relation,)?)*
                    opcode => opcode,
                }
            }

            pub fn can_fail(self) -> bool {
                !matches!(self, $(Opcode::$plain)|*)
            }
        }

        const fn open_coding(name: &'static str, arguments: usize, opcodes: &[Opcode], is_test: bool) -> OpenCoding {
            OpenCoding { name, arguments, opcode: opcodes[0], with_constant: if opcodes.len() > 1 { Some(opcodes[1]) } else { None }, is_test }
        }

        const OPEN_CODINGS: &[OpenCoding] = &[
            $(open_coding($unary_name, 1, &[Opcode::$unary], false),)*
            $(open_coding($binary_name, 2, &[Opcode::$binary $(, Opcode::$binary_constant)?], false),)*
            $(open_coding($ternary_name, 3, &[Opcode::$ternary], false),)*
            $(open_coding($predicate_name, 1, &[Opcode::$predicate], true),)*
            $(open_coding($relation_name, 2, &[Opcode::$relation $(, Opcode::$relation_constant)?], true),)*
        ];

        /// Each handler as a function. One that returns `None` has changed nothing.
        #[allow(non_snake_case)]
        mod handler {
            use super::*;
            $(#[inline(always)]
            pub fn $control<M: Machine<Vm>>($m: &mut M, $i: &Instruction) -> Option<Step> { $control_body })*
            $(#[inline(always)]
            pub fn $unary<M: Machine<Vm>>($m: &mut M, $a: M::Word) -> Option<M::Word> { $unary_body })*
            $(#[inline(always)]
            pub fn $binary<M: Machine<Vm>>($m: &mut M, $a: M::Word, $b: M::Word) -> Option<M::Word> { $binary_body })*
            $(#[inline(always)]
            pub fn $ternary<M: Machine<Vm>>($m: &mut M, $a: M::Word, $b: M::Word, $c: M::Word) -> Option<M::Word> { $ternary_body })*
            $(#[inline(always)]
            pub fn $predicate<M: Machine<Vm>>($m: &mut M, $a: M::Word) -> Option<bool> { $predicate_body })*
            $(#[inline(always)]
            pub fn $relation<M: Machine<Vm>>($m: &mut M, $a: M::Word, $b: M::Word) -> Option<bool> { $relation_body })*
        }

        #[inline(always)]
        pub(super) fn execute<M: Machine<Vm>>($m: &mut M, $i: &Instruction) -> Step {
            macro_rules! then {
                ($finish:ident, $handler:ident, $x:expr, $y:expr) => {{
                    let (x, y) = ($x, $y);
                    if let Some(result) = handler::$handler($m, x, y) { return $i.$finish($m, result) }
                }};
                ($finish:ident, $handler:ident) => {{
                    let x = $m.get($i.b);
                    if let Some(result) = handler::$handler($m, x) { return $i.$finish($m, result) }
                }};
            }
            if M::RECORDING
                && matches!($i.opcode.without_constant(), $(Opcode::$relation)|*)
                && let Some(step) = super::selection::record_both_ways($m, $i)
            {
                return step;
            }
            match $i.opcode {
                $(Opcode::$plain => return $plain_body,)*
                $(Opcode::$control => if let Some(step) = handler::$control($m, $i) { return step },)*
                $(Opcode::$unary => then!(store, $unary),)*
                $(Opcode::$predicate => then!(branch, $predicate),)*
                $(
                    Opcode::$binary => then!(store, $binary, $m.get($i.b), $m.get($i.c)),
                    $(Opcode::$binary_constant => then!(store, $binary, $m.get($i.b), $m.constant($i.constant.bits())),)?
                )*
                $(
                    Opcode::$relation => then!(branch, $relation, $m.get($i.b), $m.get($i.c)),
                    $(Opcode::$relation_constant => then!(branch, $relation, $m.get($i.b), $m.constant($i.constant.bits())),)?
                )*
                $(Opcode::$ternary => {
                    let (x, y, z) = ($m.get($i.b), $m.get($i.c), $m.get($i.third()));
                    if let Some(result) = handler::$ternary($m, x, y, z) { return $i.store($m, result) }
                })*
            }
            $m.out_of_line(move |m| calls::general(m, $i, true))
        }

        /// Runs the handler of an open-coded primitive that was called as a function.
        pub(super) fn apply_handler<M: Machine<Vm>>($m: &mut M, opcode: Opcode, args: &[M::Word]) -> Option<M::Word> {
            let truth = match opcode {
                $(Opcode::$unary => return handler::$unary($m, args[0]),)*
                $(Opcode::$binary => return handler::$binary($m, args[0], args[1]),)*
                $(Opcode::$ternary => return handler::$ternary($m, args[0], args[1], args[2]),)*
                $(Opcode::$predicate => handler::$predicate($m, args[0])?,)*
                $(Opcode::$relation => handler::$relation($m, args[0], args[1])?,)*
                _ => return None,
            };
            Some($m.constant(Value::from(truth).bits()))
        }
    };
}

instruction_set! {
    |m, i, a, b, c|
    infallible {
        Move(B) => { let value = m.get(i.b); i.store(m, value) },
        Constant(Nothing) => { let value = m.constant(i.constant.bits()); i.store(m, value) },
        Moves(BC) => { let (x, y) = (m.get(i.b), m.get(i.c)); i.store_pair(m, x, y) },
        MoveAndConstant(BConstant) => { let (x, y) = (m.get(i.b), m.constant(i.constant.bits())); i.store_pair(m, x, y) },
        ConstantAndMove(BConstant) => { let (x, y) = (m.constant(i.constant.bits()), m.get(i.b)); i.store_pair(m, x, y) },
        Jump(Nothing) => m.jump(i.target),
        Count(Nothing) => data::count(m, i),
        Test(B) => { let value = m.get(i.b); let is_nil = m.is(value, NIL.bits()); i.branch(m, !is_nil) },
        // Compares raw words, to search a jump table.
        IsBelow(BConstant) => { let (x, y) = (m.get(i.b), m.constant(i.constant.bits())); let truth = m.test(Condition::Less, x, y); i.branch(m, truth) },
        IsStale(Nothing) => { let truth = calls::is_stale(m); i.branch(m, truth) },
        HasRoom(Nothing) => { let truth = m.has_room(i.c); i.branch(m, truth) },
        Return(B) => { let value = m.get(i.b); m.leave(Some(value)) },
        Unwind(Nothing) => m.leave(None),
        WatchedReturn(B) => m.out_of_line(move |m| super::watched_returns::leave(m, i)),
        WatchedUnwind(Nothing) => m.out_of_line(move |m| super::watched_returns::leave(m, i)),
        Environment(Closure) => { let closure = m.get(0); let value = m.load(CLOSURE_ENVIRONMENT, closure, None); i.store(m, value) },
        Captured(Closure) => data::captured(m, i),
        MakeClosure(B) => m.out_of_line(move |m| data::make_closure(m, i)),
        MakeVector(Row) => m.out_of_line(move |m| data::make_slots(m, i, VECTOR)),
        MakeRecord(Row) => m.out_of_line(move |m| data::make_slots(m, i, RECORD)),
        Evaluate(Nothing) => m.out_of_line(checkpoints::evaluate),
        Shared(Nothing) => m.out_of_line(super::shared_frames::run_hidden),
        PopHandler(Nothing) => extents::pop_handler(m),
        Land(Nothing) => extents::land(m, i),
        PendingPayload(Nothing) => extents::read_pending(m, i, PENDING_PAYLOAD),
        PendingTarget(Nothing) => extents::read_pending(m, i, PENDING_TARGET),
        SetPending(BC) => extents::set_pending(m, i),
    }
    fallible {
        LoopBack(Nothing) => calls::loop_back(m, i),
        Definition(Nothing) => calls::function_named(m, i.constant).map(|function| i.store(m, function)),
        Walk(Row) => Some(m.out_of_line(move |m| nesting::walk(m, i))),
        // Its constant is the symbol whose `Definition` it calls, if it does.
        Call(Row) => calls::call(m, i, None),
        CallConstant(ConstantAndRow) => calls::call(m, i, Some(i.constant)),
        NthConstant(ConstantB) => { let (x, y) = (m.constant(i.constant.bits()), m.get(i.b)); data::nth(m, x, y).map(|item| i.store(m, item)) },
        VarRef(Nothing) => extents::variable(m, i.constant).map(|value| i.store(m, value)),
        VarSet(B) => extents::set_variable(m, i),
        VarBind(B) => extents::bind(m, i),
        Unbind(Nothing) => extents::unbind(m, i),
        PushHandler(B) => extents::push_handler(m, i),
        Protect(B) => extents::protect(m, i),
        Save(Nothing) => { _ = (m, i); None },
        Restore(B) => { _ = (m, i); None },
        Missing(Nothing) => { _ = (m, i); None },
    }
    unary {
        Car "car" => data::list_part(m, a, CAR),
        Cdr "cdr" => data::cdr(m, a),
        CarSafe "car-safe" => Some(data::safe_part(m, a, CAR)),
        CdrSafe "cdr-safe" => Some(data::safe_part(m, a, CDR)),
        Length "length" => data::length(m, a),
        SymbolName "symbol-name" => data::symbol_name(m, a),
        TypeOf "type-of" => data::record_type(m, a),
        Identity "identity" => { _ = m; Some(a) },
        Increment "1+" => { let one = m.constant(Value::fixnum(1).bits()); numbers::arithmetic(m, Checked::Add, a, one) },
        Decrement "1-" => { let one = m.constant(Value::fixnum(1).bits()); numbers::arithmetic(m, Checked::Subtract, a, one) },
        Negate "-" => numbers::negate(m, a),
        Abs "abs" => numbers::abs(m, a),
        LogNot "lognot" => { let ones = m.constant(Value::fixnum(-1).bits()); numbers::bitwise(m, Binary::Xor, a, ones) },
        Float "float" => numbers::to_float(m, a),
        Sqrt "sqrt" => numbers::sqrt(m, a),
        Truncate "truncate" => numbers::round(m, None, a),
        Floor "floor" => numbers::round(m, Some(Unary::FloatFloor), a),
        Ceiling "ceiling" => numbers::round(m, Some(Unary::FloatCeiling), a),
        Round "round" => numbers::round(m, Some(Unary::FloatRound), a),
    }
    binary {
        Add | AddConstant "+" => numbers::arithmetic(m, Checked::Add, a, b),
        Subtract | SubtractConstant "-" => numbers::arithmetic(m, Checked::Subtract, a, b),
        Multiply | MultiplyConstant "*" => numbers::arithmetic(m, Checked::Multiply, a, b),
        Divide | DivideConstant "/" => numbers::divide(m, a, b),
        Remainder | RemainderConstant "%" => numbers::remainder(m, a, b),
        Modulus "mod" => numbers::modulus(m, a, b),
        FloorDivide "floor" => numbers::divide_rounding(m, false, a, b),
        CeilingDivide "ceiling" => numbers::divide_rounding(m, true, a, b),
        Min "min" => numbers::extreme(m, Binary::Min, a, b),
        Max "max" => numbers::extreme(m, Binary::Max, a, b),
        LogAnd | LogAndConstant "logand" => numbers::bitwise(m, Binary::And, a, b),
        LogIor "logior" => numbers::bitwise(m, Binary::Or, a, b),
        LogXor "logxor" => numbers::bitwise(m, Binary::Xor, a, b),
        Shift | ShiftConstant "ash" => numbers::shift(m, a, b),
        Cons | ConsConstant "cons" => Some(m.allocate(NEW_CONS, &[a, b])),
        SetCar "setcar" => data::set_part(m, a, CAR, b),
        SetCdr "setcdr" => data::set_part(m, a, CDR, b),
        Nth "nth" => data::nth(m, a, b),
        NthCdr "nthcdr" => data::nthcdr(m, a, b),
        Aref | ArefConstant "aref" => data::aref(m, a, b),
        Elt "elt" => data::elt(m, a, b),
    }
    ternary {
        Aset "aset" => data::aset(m, a, b, c),
    }
    predicates {
        Null "null" => Some(m.is(a, NIL.bits())),
        Consp "consp" => Some(m.has_tag(a, CONS)),
        Atom "atom" => Some(!m.has_tag(a, CONS)),
        Listp "listp" => Some(data::is_tagged(m, a, CONS) || m.is(a, NIL.bits()) || m.has_tag(a, CONS)),
        Symbolp "symbolp" => Some(data::symbolp(m, a)),
        Stringp "stringp" => Some(m.has_tag(a, STRING)),
        Vectorp "vectorp" => Some(m.has_tag(a, VECTOR)),
        Recordp "recordp" => Some(m.has_tag(a, RECORD)),
        Floatp "floatp" => Some(m.has_tag(a, FLOAT)),
        HashTablep "hash-table-p" => Some(m.has_tag(a, TABLE)),
        Integerp "integerp" => Some(m.has_tag(a, FIXNUM) || m.has_tag(a, BIGNUM)),
        Numberp "numberp" => Some(m.has_tag(a, FIXNUM) || m.has_tag(a, FLOAT) || m.has_tag(a, BIGNUM)),
        Natnump "natnump" => numbers::natnump(m, a),
    }
    relations {
        Eq | EqConstant "eq" => Some(data::eq(m, a, b)),
        Eql "eql" => data::equal_atoms(m, a, b),
        Equal | EqualConstant "equal" => data::equal(m, a, b),
        Same | SameConstant "=" => numbers::compare(m, Condition::FloatEqual, a, b),
        Differ | DifferConstant "/=" => numbers::compare(m, Condition::FloatEqual, a, b).map(|same| !same),
        Less | LessConstant "<" => numbers::compare(m, Condition::FloatLess, a, b),
        Greater | GreaterConstant ">" => numbers::compare(m, Condition::FloatLess, b, a),
        AtMost | AtMostConstant "<=" => numbers::compare(m, Condition::FloatAtMost, a, b),
        AtLeast | AtLeastConstant ">=" => numbers::compare(m, Condition::FloatAtMost, b, a),
    }
}

/// Each primitive that has an instruction of its own, with the number of arguments that this takes.
pub fn open_coded_primitives() -> impl Iterator<Item = (&'static str, usize)> {
    OPEN_CODINGS.iter().map(|coding| (coding.name, coding.arguments))
}

/// What calls treat specially in a primitive.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Special {
    #[default]
    None,
    Funcall,
    Apply,
    Collect,
    List,
    Vector,
    Record,
    /// With more than two arguments, it is its binary form from left to right.
    Associative,
    Map(Mapping),
}

impl Special {
    /// Whether a call of it may be more than a call of the primitive.
    fn is_control(self) -> bool {
        matches!(self, Special::Funcall | Special::Apply | Special::Collect | Special::Map(_))
    }
}

/// All that the interpreter needs for a direct call, in one place.
struct Shortcut {
    direct: Option<&'static Direct>,
    least: u32,
    most: u32,
}

/// The links between primitives and opcodes.
pub(crate) struct Traced {
    /// With this set there are none.
    pub is_reference: bool,
    /// By primitive: its instructions for one, two and three arguments, as indices into `OPEN_CODINGS`.
    codings: Vec<[Option<u8>; 3]>,
    specials: Vec<Special>,
    /// By primitive.
    shortcuts: Vec<Shortcut>,
    /// By opcode.
    primitives: [Value; 256],
    /// By `Mapping`, for arrays and for lists. These are roots.
    pub bodies: [[Option<Closure>; 2]; MAPPINGS.len()],
    /// Those of `call_with_rows`, by width. They are roots too.
    pub row_bodies: [Option<Closure>; WIDEST_ROW],
}

impl Traced {
    pub fn new(is_reference: bool) -> Traced {
        let mut traced = Traced {
            is_reference,
            codings: vec![[None; 3]; PRIMITIVES.len()],
            specials: vec![Special::None; PRIMITIVES.len()],
            shortcuts: Vec::new(),
            primitives: [NIL; 256],
            bodies: Default::default(),
            row_bodies: Default::default(),
        };
        for (index, coding) in OPEN_CODINGS.iter().enumerate() {
            let Some(subr) = Subr::named(coding.name) else { continue };
            traced.codings[subr.index()][coding.arguments - 1] = (!is_reference).then_some(index as u8);
            coding
                .with_constant
                .into_iter()
                .chain([coding.opcode])
                .for_each(|opcode| traced.primitives[opcode as usize] = subr.into());
        }
        traced.primitives[Opcode::NthConstant as usize] = traced.primitive(Opcode::Nth);
        let associative = ["+", "-", "*", "min", "max", "logand", "logior", "logxor"]
            .map(|name| (name, Special::Associative));
        let others = [
            ("funcall", Special::Funcall),
            ("apply", Special::Apply),
            ("garbage-collect", Special::Collect),
            ("list", Special::List),
            ("vector", Special::Vector),
            ("record", Special::Record),
        ];
        for (name, special) in associative
            .into_iter()
            .chain(others)
            .chain(MAPPINGS.map(|(name, mapping)| (name, Special::Map(mapping))))
        {
            // From bytecode these two take no depth of their own, whatever the mode.
            let applies = !is_reference || matches!(special, Special::Funcall | Special::Apply);
            Subr::named(name)
                .filter(|_| applies)
                .into_iter()
                .for_each(|subr| traced.specials[subr.index()] = special);
        }
        let shortcuts = PRIMITIVES.iter().zip(&traced.specials).map(|(primitive, special)| {
            let direct = primitive.direct.as_ref().filter(|_| !is_reference && !special.is_control());
            let most = match primitive.max_args {
                MaxArgs::Fixed(most) => most as u32,
                MaxArgs::Many | MaxArgs::Unevaluated => u32::MAX,
            };
            Shortcut { direct, least: primitive.min_args as u32, most }
        });
        traced.shortcuts = shortcuts.collect();
        traced
    }

    /// How to call a primitive with so many arguments, if nothing more need be asked.
    #[inline(always)]
    pub(super) fn shortcut(&self, subr: Subr, arguments: usize) -> Option<&'static Direct> {
        let shortcut = self.shortcuts.get(subr.index())?;
        shortcut.direct.filter(|_| (shortcut.least..=shortcut.most).contains(&(arguments as u32)))
    }

    #[inline(always)]
    pub(super) fn coding(&self, subr: Subr, arguments: usize) -> Option<OpenCoding> {
        let index = self.codings[subr.index()].get(arguments.checked_sub(1)?)?;
        Some(OPEN_CODINGS[usize::from((*index)?)])
    }

    #[inline(always)]
    pub(super) fn special(&self, subr: Subr) -> Special {
        self.specials[subr.index()]
    }

    /// The primitive that does the whole job of an open-coded opcode.
    #[inline(always)]
    pub(super) fn primitive(&self, opcode: Opcode) -> Value {
        self.primitives[opcode as usize]
    }
}
