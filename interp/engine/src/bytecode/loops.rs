//! The loops of `mapcar`, `maphash` and their kin, as bytecode, so that a trace runs through them into the function.
//!
//! Each takes the arguments of its primitive, which does the job for other sequences and when Rust calls it.

use super::data::is_tagged;
use super::layout::{CONS, STRING, TABLE, TABLE_WEAKNESS, VECTOR};
use crate::prelude::*;
use lisp_bytecode::lap::{Arity, Function, Op, Target};
use tracer::Machine;

/// What becomes of the function's values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mapping {
    Discard,
    Collect,
    Splice,
    Concatenate,
    /// They are discarded, and the function is called with the entries of a table.
    Entries,
}

pub(super) const MAPPINGS: [(&str, Mapping); 5] = [
    ("mapc", Mapping::Discard),
    ("mapcar", Mapping::Collect),
    ("mapcan", Mapping::Splice),
    ("mapconcat", Mapping::Concatenate),
    ("maphash", Mapping::Entries),
];

/// The closure that does this call of `subr`, if there is one.
#[inline(always)]
pub fn body_for<M: Machine<Vm>>(m: &mut M, subr: Subr, args: &[M::Word]) -> Option<M::Word> {
    let super::instruction::Special::Map(mapping) = m.host().traced.special(subr) else { return None };
    if !subr.primitive().accepts(args.len()) {
        return None;
    }
    // Joining strings as they are is quicker without the loop.
    let function = Value::of_word(m.peek(args[0]));
    if mapping == Mapping::Concatenate && m.host().indirect_function(function).is_subr() {
        return None;
    }
    let sequence = args[1];
    let is_list = mapping != Mapping::Entries && (is_tagged(m, sequence, CONS) || m.is(sequence, NIL.bits()));
    let fits = match mapping {
        // The collector changes a weak table, unknown to a trace.
        Mapping::Entries => {
            let weakness = is_tagged(m, sequence, TABLE).then(|| m.load(TABLE_WEAKNESS, sequence, None))?;
            m.is(weakness, NIL.bits())
        }
        _ => is_list || is_tagged(m, sequence, VECTOR) || is_tagged(m, sequence, STRING),
    };
    if !fits {
        return None;
    }
    let body = m.host().mapping_body(mapping, is_list)?;
    Some(m.constant(Value::from(body).bits()))
}

impl Leaf {
    fn closure_of_loop(&mut self, function: Function) -> Result<Closure> {
        let (routine, body) = (self.make_routine(function)?, self.closure(&[NIL; 3]));
        body.link_slot().set(self, 0, routine);
        Ok(body)
    }

    #[inline(never)]
    fn mapping_body(&mut self, mapping: Mapping, is_list: bool) -> Option<Closure> {
        if self.traced.bodies[mapping as usize][usize::from(is_list)].is_none() {
            let body = self.closure_of_loop(assemble(mapping, is_list)?).ok()?;
            self.traced.bodies[mapping as usize][usize::from(is_list)] = Some(body);
        }
        self.traced.bodies[mapping as usize][usize::from(is_list)]
    }
}

/// The most arguments that `call_with_rows` passes.
pub(super) const WIDEST_ROW: usize = 4;

impl Vm {
    /// Calls `function` with each `width` elements of `rows` in turn, from the frame of a primitive.
    pub fn call_with_rows(&mut self, function: Value, rows: Vector, width: usize) -> Result<()> {
        let body = match self.traced.row_bodies[width - 1] {
            Some(body) => body,
            None => self.closure_of_loop(assemble_rows(width).expect("its primitives are defined"))?,
        };
        self.traced.row_bodies[width - 1] = Some(body);
        self.call_byte_code(NIL, body, &[function, rows.into()]).map(drop)
    }
}

fn assemble_rows(width: usize) -> Option<Function> {
    let (function, rows, arity) = (0, 1, Arity { required: 2, optional: 0, rest: false });
    let mut w = Writer { depth: arity.required, ..Writer::default() };
    let index = w.constant(Value::fixnum(0)).local();
    let start = w.ops.len() as Target;
    w.get(index).get(rows).apply("length", 1)?.apply("<", 2)?.op(Op::GotoIfNil(UNKNOWN), 1, 0).get(function);
    for column in 0..width {
        w.get(rows).get(index).constant(Value::natural(column)).apply("+", 2)?.apply("aref", 2)?;
    }
    w.op(Op::Call(width as u32), width as u32 + 1, 1).op(Op::Discard(1), 1, 0);
    w.get(index).constant(Value::natural(width)).apply("+", 2)?.set(index).close_loop(start);
    w.constant(NIL).op(Op::Return, 1, 0);
    Some(Function { name: "a primitive's loop".to_string(), arity, ops: w.ops, ..Function::default() })
}

/// Writes operations with locals named by their place from the bottom of the stack.
#[derive(Default)]
struct Writer {
    ops: Vec<Op>,
    depth: u32,
}

impl Writer {
    fn op(&mut self, op: Op, pops: u32, pushes: u32) -> &mut Writer {
        self.ops.push(op);
        self.depth = self.depth + pushes - pops;
        self
    }

    fn constant(&mut self, value: Value) -> &mut Writer {
        self.op(Op::Constant(value), 0, 1)
    }

    fn get(&mut self, local: u32) -> &mut Writer {
        self.op(Op::StackRef(self.depth - 1 - local), 0, 1)
    }

    fn set(&mut self, local: u32) -> &mut Writer {
        self.op(Op::StackSet(self.depth - 1 - local), 1, 0)
    }

    fn apply(&mut self, name: &str, count: u32) -> Option<&mut Writer> {
        Some(self.op(Op::Primitive(Subr::named(name)?, count), count, 1))
    }

    /// Goes back to `start`, and has each branch that has no target yet end up here.
    fn close_loop(&mut self, start: Target) {
        let end = self.op(Op::Goto(start), 0, 0).ops.len() as Target;
        self.ops
            .iter_mut()
            .filter(|op| matches!(op, Op::GotoIfNil(UNKNOWN)))
            .for_each(|op| *op = Op::GotoIfNil(end));
    }

    /// Makes the top of the stack a local.
    fn local(&mut self) -> u32 {
        self.depth - 1
    }
}

const UNKNOWN: Target = Target::MAX;

fn assemble(mapping: Mapping, is_list: bool) -> Option<Function> {
    let arity = Arity { required: 2, optional: u32::from(mapping == Mapping::Concatenate), rest: false };
    let mut w = Writer { depth: arity.required + arity.optional, ..Writer::default() };
    match mapping {
        Mapping::Entries => write_table_loop(&mut w)?,
        _ => write_sequence_loop(&mut w, mapping, is_list)?,
    }
    .op(Op::Return, 1, 0);
    Some(Function {
        name: MAPPINGS[mapping as usize].0.to_string(),
        arity,
        ops: w.ops,
        ..Function::default()
    })
}

fn write_table_loop(w: &mut Writer) -> Option<&mut Writer> {
    let (function, table) = (0, 1);
    let entry = w.constant(Value::fixnum(0)).local();
    let start = w.ops.len() as Target;
    w.get(table).get(entry).apply(NEXT_ENTRY, 2)?.set(entry).get(entry).op(Op::GotoIfNil(UNKNOWN), 1, 0);
    w.get(function).get(table).get(entry).apply(ENTRY_KEY, 2)?.get(table).get(entry).apply(ENTRY_VALUE, 2)?;
    w.op(Op::Call(2), 3, 1).op(Op::Discard(1), 1, 0).get(entry).apply("1+", 1)?.set(entry).close_loop(start);
    Some(w.constant(NIL))
}

pub(super) const NEXT_ENTRY: &str = "internal--hash-table-next";
pub(super) const ENTRY_KEY: &str = "internal--hash-table-key";
pub(super) const ENTRY_VALUE: &str = "internal--hash-table-value";

/// The number of the first entry in use, from `first` on.
#[primitive("internal--hash-table-next", reads)]
fn next_entry(table: HashTable, first: Natural) -> Option<usize> {
    (first.0..table.entry_limit()).find(|&number| table.entry(number).is_some())
}

#[primitive("internal--hash-table-key", reads)]
fn entry_key(table: HashTable, number: Natural) -> Option<Value> {
    table.entry(number.0).map(|entry| entry.0)
}

#[primitive("internal--hash-table-value", reads)]
fn entry_value(table: HashTable, number: Natural) -> Option<Value> {
    table.entry(number.0).map(|entry| entry.1)
}

fn write_sequence_loop(w: &mut Writer, mapping: Mapping, is_list: bool) -> Option<&mut Writer> {
    let (function, sequence, separator) = (0, 1, 2);
    // The length is taken first: it signals for an improper list, and bounds one that grows on the way.
    let length = w.get(sequence).apply("length", 1)?.local();
    let (index, rest) = (w.constant(Value::fixnum(0)).local(), w.get(sequence).local());
    let head = w.constant(NIL).constant(NIL).apply("cons", 2)?.local();
    let last = w.get(head).local();

    let start = w.ops.len() as Target;
    w.get(index).get(length).apply("<", 2)?.op(Op::GotoIfNil(UNKNOWN), 1, 0);
    if is_list {
        w.get(rest).apply("consp", 1)?.op(Op::GotoIfNil(UNKNOWN), 1, 0);
        w.get(function).get(rest).apply("car", 1)?;
    } else {
        w.get(function).get(sequence).get(index).apply("aref", 2)?;
    }
    w.op(Op::Call(1), 2, 1);
    if mapping != Mapping::Discard {
        let cell = w.constant(NIL).apply("cons", 2)?.local();
        w.get(last).get(cell).apply("setcdr", 2)?.set(last);
    }
    w.op(Op::Discard(1), 1, 0).get(index).apply("1+", 1)?.set(index);
    if is_list {
        w.get(rest).apply("cdr", 1)?.set(rest);
    }
    w.close_loop(start);

    Some(match mapping {
        Mapping::Discard | Mapping::Entries => w.get(sequence),
        Mapping::Collect => w.get(head).apply("cdr", 1)?,
        Mapping::Splice => {
            w.constant(Subr::named("nconc")?.into()).get(head).apply("cdr", 1)?.apply("apply", 2)?
        }
        Mapping::Concatenate => w
            .constant(Subr::named("identity")?.into())
            .get(head)
            .apply("cdr", 1)?
            .get(separator)
            .apply("mapconcat", 3)?,
    })
}
