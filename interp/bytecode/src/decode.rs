//! Reads the bytes of a byte-code function into operations.

use crate::lap::{Arity, Function, Op, Saved, Switch, Target};
use lisp_heap::{Closure, Heap, Subr, Symbol, Value, sym};
use lisp_text::encoding;
use smallvec::{SmallVec, smallvec};
use std::borrow::Cow;

/// Why bytecode cannot run.
pub type Malformed = &'static str;

/// The opcodes that apply a primitive, each with its number of arguments.
#[rustfmt::skip]
const PRIMITIVE_OPCODES: &[(u8, &str, u32)] = &[
    (56, "nth", 2), (57, "symbolp", 1), (58, "consp", 1), (59, "stringp", 1), (60, "listp", 1), (61, "eq", 2),
    (62, "memq", 2), (63, "null", 1), (64, "car", 1), (65, "cdr", 1), (66, "cons", 2), (67, "list", 1),
    (68, "list", 2), (69, "list", 3), (70, "list", 4), (71, "length", 1), (72, "aref", 2), (73, "aset", 3),
    (74, "symbol-value", 1), (75, "symbol-function", 1), (76, "set", 2), (77, "fset", 2), (78, "get", 2),
    (79, "substring", 3), (80, "concat", 2), (81, "concat", 3), (82, "concat", 4), (83, "1-", 1), (84, "1+", 1),
    (85, "=", 2), (86, ">", 2), (87, "<", 2), (88, "<=", 2), (89, ">=", 2), (90, "-", 2), (91, "-", 1),
    (92, "+", 2), (93, "max", 2), (94, "min", 2), (95, "*", 2), (96, "point", 0), (98, "goto-char", 1),
    (99, "insert", 1), (100, "point-max", 0), (101, "point-min", 0), (102, "char-after", 1),
    (103, "following-char", 0), (104, "preceding-char", 0), (105, "current-column", 0), (106, "indent-to", 1),
    (108, "eolp", 0), (109, "eobp", 0), (110, "bolp", 0), (111, "bobp", 0), (112, "current-buffer", 0),
    (113, "set-buffer", 1), (117, "forward-char", 1), (118, "forward-word", 1), (119, "skip-chars-forward", 2),
    (120, "skip-chars-backward", 2), (121, "forward-line", 1), (122, "char-syntax", 1),
    (123, "buffer-substring", 2), (124, "delete-region", 2), (125, "narrow-to-region", 2), (126, "widen", 0),
    (127, "end-of-line", 1), (147, "set-marker", 3), (148, "match-beginning", 1), (149, "match-end", 1),
    (150, "upcase", 1), (151, "downcase", 1), (152, "string-equal", 2), (153, "string-lessp", 2),
    (154, "equal", 2), (155, "nthcdr", 2), (156, "elt", 2), (157, "member", 2), (158, "assq", 2),
    (159, "nreverse", 1), (160, "setcar", 2), (161, "setcdr", 2), (162, "car-safe", 1), (163, "cdr-safe", 1),
    (164, "nconc", 2), (165, "/", 2), (166, "%", 2), (167, "numberp", 1), (168, "integerp", 1),
    // These have the number in their next byte.
    (175, "list", 0), (176, "concat", 0), (177, "insert", 0),
];

/// A primitive's name, the primitive if it is linked in, and its number of arguments.
type Application = (&'static &'static str, Option<Subr>, u32);

/// The primitive that each opcode applies.
pub struct OpcodePrimitives([Option<Application>; 256]);

impl OpcodePrimitives {
    pub fn new(named: impl Fn(&str) -> Option<Subr>) -> OpcodePrimitives {
        let mut table = [None; 256];
        for &(opcode, ref name, count) in PRIMITIVE_OPCODES {
            table[usize::from(opcode)] = Some((name, named(name), count));
        }
        OpcodePrimitives(table)
    }
}

const RETURN: u8 = 135;
const SWITCH: u8 = 183;
const FIRST_CONSTANT: u8 = 192;
/// What stands for an offset that no jump may go to: one within an instruction, or between a switch and its table.
const NO_OP: Target = Target::MAX;
const AT_SWITCH: Target = NO_OP - 1;

struct Decoder<'a> {
    bytes: std::slice::Iter<'a, u8>,
    primitives: &'a OpcodePrimitives,
    constants: &'a [Value],
    captured: usize,
    function: Function,
}

/// The first `captured` constants are left to the running closure.
pub fn decode(
    heap: &Heap,
    primitives: &OpcodePrimitives,
    closure: Closure,
    captured: usize,
) -> Result<Function, Malformed> {
    let slots = closure.slots();
    let text = slots.get(Closure::BODY).as_string().ok_or("the code is not a string")?;
    let constants = slots.get(Closure::ENVIRONMENT).as_vector().ok_or("the constants are not a vector")?;
    let bytes: Cow<[u8]> = if text.is_multibyte() {
        text.chars(heap).map(|char| encoding::as_raw_byte(char).unwrap_or(char as u8)).collect()
    } else {
        text.bytes(heap).into()
    };
    let bytes: &[u8] = &bytes;
    let (ops, origins) = (Vec::with_capacity(bytes.len() + 1), Vec::with_capacity(bytes.len() + 1));
    let function = Function { ops, origins, ..Function::default() };
    let mut decoder =
        Decoder { bytes: bytes.iter(), primitives, constants: constants.as_slice(heap), captured, function };
    decoder.parameters(heap, slots.get(Closure::ARGUMENTS))?;
    let mut op_at_offset: SmallVec<[Target; 256]> = smallvec![NO_OP; bytes.len()];
    let op_at_offset = op_at_offset.as_mut_slice();
    decoder.function.origins.resize(decoder.function.ops.len(), 0);
    while let Some(&opcode) = decoder.bytes.next() {
        let offset = bytes.len() - decoder.bytes.len() - 1;
        let op = decoder.op(heap, opcode)?;
        op_at_offset[offset] =
            if opcode == SWITCH { AT_SWITCH } else { decoder.function.ops.len() as Target };
        decoder.function.origins.push(offset as u32);
        decoder.function.ops.push(op);
    }
    let mut worst = 0;
    decoder.function.targets_mut().for_each(|target| {
        *target = op_at_offset.get(*target as usize).copied().unwrap_or(NO_OP);
        worst = worst.max(*target);
    });
    match worst {
        NO_OP => Err("a jump misses every instruction"),
        AT_SWITCH => Err("a jump table is not a constant"),
        _ => Ok(decoder.function),
    }
}

/// What a function returns, if it has no parameters and only returns its first constant.
pub fn constant_result(heap: &Heap, closure: Closure) -> Option<Value> {
    let slots = closure.slots();
    let is_constant = slots.get(Closure::ARGUMENTS) == Value::fixnum(0)
        && slots.get(Closure::BODY).as_string()?.bytes(heap) == [FIRST_CONSTANT, RETURN];
    slots.get(Closure::ENVIRONMENT).as_vector().filter(|_| is_constant)?.as_slice(heap).first().copied()
}

impl Decoder<'_> {
    fn parameters(&mut self, heap: &Heap, parameters: Value) -> Result<(), Malformed> {
        const BAD: Malformed = "the parameter list is malformed";
        let arity = &mut self.function.arity;
        if let Some(packed) = parameters.as_fixnum() {
            let (required, named) = (packed as u32 & 127, u32::try_from(packed >> 8).map_err(|_| BAD)?);
            *arity = Arity {
                required,
                optional: named.checked_sub(required).ok_or(BAD)?,
                rest: packed & 128 != 0,
            };
            return Ok(());
        }
        let (mut variables, mut marker, mut tails) = (Vec::new(), None, parameters.tails());
        for tail in tails.by_ref() {
            match (heap.as_symbol(tail.car()).ok_or(BAD)?, marker) {
                (next @ sym::AND_OPTIONAL, None) | (next @ sym::AND_REST, None | Some(sym::AND_OPTIONAL)) => {
                    marker = Some(next)
                }
                (sym::AND_OPTIONAL | sym::AND_REST, _) => return Err(BAD),
                _ if arity.rest => return Err(BAD),
                (variable, _) => {
                    variables.push(variable);
                    match marker {
                        None => arity.required += 1,
                        Some(sym::AND_OPTIONAL) => arity.optional += 1,
                        Some(_) => arity.rest = true,
                    }
                }
            }
        }
        if tails.end().is_non_nil() {
            return Err(BAD);
        }
        // The bindings end when the function returns.
        let count = variables.len() as u32;
        self.function.ops.extend(
            (0..count)
                .rev()
                .zip(variables)
                .flat_map(|(offset, variable)| [Op::StackRef(offset), Op::VarBind(variable)]),
        );
        self.function.ops.push(Op::Discard(count));
        Ok(())
    }

    #[inline(always)]
    fn byte(&mut self) -> Result<u32, Malformed> {
        self.bytes.next().map(|&byte| byte.into()).ok_or("the last instruction is cut short")
    }

    #[inline(always)]
    fn two_bytes(&mut self) -> Result<u32, Malformed> {
        Ok(self.byte()? | self.byte()? << 8)
    }

    /// The operand of the opcodes that come in families of eight.
    #[inline(always)]
    fn family_operand(&mut self, opcode: u8) -> Result<u32, Malformed> {
        match opcode % 8 {
            6 => self.byte(),
            7 => self.two_bytes(),
            small => Ok(small.into()),
        }
    }

    #[inline(always)]
    fn constant(&self, index: u32) -> Result<Op, Malformed> {
        let &value = self.constants.get(index as usize).ok_or("a constant is out of range")?;
        Ok(if (index as usize) < self.captured { Op::Captured(index) } else { Op::Constant(value) })
    }

    fn variable(&mut self, heap: &Heap, opcode: u8) -> Result<Symbol, Malformed> {
        let index = self.family_operand(opcode)?;
        let Op::Constant(name) = self.constant(index)? else {
            return Err("a variable's name is not a constant");
        };
        heap.as_symbol(name).ok_or("a variable's name is not a symbol")
    }

    /// Targets are byte offsets for now.
    #[inline(always)]
    fn op(&mut self, heap: &Heap, opcode: u8) -> Result<Op, Malformed> {
        Ok(match opcode {
            1..8 => Op::StackRef(self.family_operand(opcode)?),
            8..16 => Op::VarRef(self.variable(heap, opcode)?),
            16..24 => Op::VarSet(self.variable(heap, opcode)?),
            24..32 => Op::VarBind(self.variable(heap, opcode)?),
            32..40 => Op::Call(self.family_operand(opcode)?),
            40..48 => Op::Unbind(self.family_operand(opcode)?),
            48 => Op::PopHandler,
            49 => Op::PushConditionCase(self.two_bytes()?),
            50 => Op::PushCatch(self.two_bytes()?),
            97 | 114 => Op::Save(Saved::CurrentBuffer),
            129 => self.two_bytes().and_then(|index| self.constant(index))?,
            130 => Op::Goto(self.two_bytes()?),
            131 => Op::GotoIfNil(self.two_bytes()?),
            132 => Op::GotoIfNotNil(self.two_bytes()?),
            133 => Op::GotoIfNilElsePop(self.two_bytes()?),
            134 => Op::GotoIfNotNilElsePop(self.two_bytes()?),
            RETURN => Op::Return,
            136 => Op::Discard(1),
            137 => Op::StackRef(0),
            138 => Op::Save(Saved::Excursion),
            140 => Op::Save(Saved::Restriction),
            142 => Op::UnwindProtect,
            178 => Op::StackSet(self.byte()?),
            179 => Op::StackSet(self.two_bytes()?),
            182 => self
                .byte()
                .map(|count| if count < 128 { Op::Discard(count) } else { Op::DiscardUnder(count - 128) })?,
            SWITCH => self.switch()?,
            FIRST_CONSTANT.. => self.constant((opcode - FIRST_CONSTANT).into())?,
            _ => {
                let (name, subr, count) =
                    self.primitives.0[usize::from(opcode)].ok_or("an opcode is unknown or obsolete")?;
                let count = if opcode >= 175 { self.byte()? } else { count };
                subr.map_or(Op::Missing(name, count), |subr| Op::Primitive(subr, count))
            }
        })
    }

    fn switch(&mut self) -> Result<Op, Malformed> {
        const BAD: Malformed = "a jump table is not a constant table of offsets";
        let Some(push @ &mut Op::Constant(table)) = self.function.ops.last_mut() else { return Err(BAD) };
        *push = Op::Discard(0);
        let offsets = table.as_hash_table().ok_or(BAD)?.entries().map(|(_, offset)| offset.as_fixnum());
        let targets = offsets
            .map(|offset| Some((offset?, u32::try_from(offset?).ok()?)))
            .collect::<Option<_>>()
            .ok_or(BAD)?;
        self.function.switches.push(Switch { table, targets });
        Ok(Op::Switch(self.function.switches.len() as u32 - 1))
    }
}
