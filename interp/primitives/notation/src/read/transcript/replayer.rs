//! Building forms from a transcript.

use super::{OP_BITS, Op};
use lisp_vm::*;

const CUT_SHORT: &str = "a transcript's checksum vouches for its end";

/// How many names are looked for at a time.
const BATCH: usize = 64;

#[derive(Clone)]
struct Names<'a>(&'a [u8]);

impl<'a> Iterator for Names<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let (&len, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        self.0.split_off(..u16::from_le_bytes(len).into())
    }
}

pub(super) struct Replayer<'a> {
    names: Names<'a>,
    rest: &'a [u8],
    symbols: Rooted<Value>,
    /// The parts of the objects that are being built.
    parts: Rooted<Value>,
    shared: Rooted<Value>,
}

impl<'a> Replayer<'a> {
    pub fn new(transcript: &'a [u8]) -> Replayer<'a> {
        let (symbols, parts, shared) = Default::default();
        let (&size, rest) = transcript.split_first_chunk().expect(CUT_SHORT);
        let (names, rest) = rest.split_at(u64::from_le_bytes(size) as usize);
        Replayer { names: Names(names), rest, symbols, parts, shared }
    }

    /// Goes to the next form, and says where its text starts.
    pub fn next_offset(&mut self) -> Option<usize> {
        (!self.rest.is_empty()).then(|| u64::from_le_bytes(self.array()) as usize)
    }

    /// `None` if the form is left to the reader.
    pub fn form(&mut self, vm: &mut Attempt) -> Result<Option<Value>> {
        self.shared.clear();
        let word = u32::from_le_bytes(self.array());
        (Op::of_word(word) != Op::Unrecorded).then(|| self.build(vm, word)).transpose()
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> [u8; N] {
        let (&array, rest) = self.rest.split_first_chunk().expect(CUT_SHORT);
        self.rest = rest;
        array
    }

    #[inline(always)]
    fn bytes(&mut self, len: usize) -> &'a [u8] {
        self.rest.split_off(..len).expect(CUT_SHORT)
    }

    #[inline(always)]
    fn object(&mut self, vm: &mut Attempt) -> Result<Value> {
        match u32::from_le_bytes(self.array()) {
            word if word % (1 << OP_BITS) == Op::KnownSymbol as u32 => Ok(self.symbols[number_of(word)]),
            word => self.build(vm, word),
        }
    }

    fn build(&mut self, vm: &mut Attempt, word: u32) -> Result<Value> {
        let (op, number) = (Op::of_word(word), number_of(word));
        Ok(match op {
            Op::KnownSymbol => self.symbols[number],
            Op::NewSymbol => {
                if self.symbols.len().is_multiple_of(BATCH) {
                    vm.initial_obarray().prefetch(vm, self.names.clone().take(BATCH));
                }
                let symbol =
                    vm.initial_obarray().intern_as(vm, self.names.next().expect(CUT_SHORT), true).into();
                self.symbols.push(symbol);
                symbol
            }
            Op::UninternedSymbol => vm.uninterned_symbol(vm.string_of_bytes(self.bytes(number), true)).into(),
            Op::UnibyteString => vm.string_of_bytes(self.bytes(number), false).into(),
            Op::MultibyteString => vm.string_of_bytes(self.bytes(number), true).into(),
            Op::SmallInteger => Value::natural(number),
            Op::Fixnum => Value::fixnum(i64::from_le_bytes(self.array())),
            Op::Float => vm.float(f64::from_le_bytes(self.array())),
            Op::FileName => var!(vm, "load-file-name"),
            Op::Shared => self.object(vm).inspect(|&object| self.shared.push(object))?,
            Op::Reference => self.shared[number],
            _ => {
                let start = self.parts.len();
                for _ in 0..number {
                    let part = self.object(vm)?;
                    self.parts.push(part);
                }
                let whole = assemble(vm, op, &self.parts[start..])?;
                self.parts.truncate(start);
                whole
            }
        })
    }
}

#[inline(always)]
fn number_of(word: u32) -> usize {
    (word >> OP_BITS) as usize
}

#[inline(always)]
fn assemble(vm: &mut Attempt, op: Op, parts: &[Value]) -> Result<Value> {
    Ok(match (op, parts) {
        (Op::List, _) => vm.list(parts),
        (Op::DottedList, [items @ .., tail]) => items.iter().rfold(*tail, |rest, &item| vm.cons(item, rest)),
        (Op::Vector, _) => vm.vector(parts).into(),
        (Op::Record, _) => vm.record(parts).into(),
        (Op::Closure, _) => vm.byte_code_function(parts).unwrap_or_else(|| vm.closure(parts).into()),
        (Op::Table, [test, is_pure, data @ ..]) => {
            let table = HashTable::of_options(vm, Some(*test), NIL, NIL)?;
            if is_pure.is_non_nil() {
                table.mark_pure();
            }
            data.as_chunks().0.iter().try_for_each(|&[key, value]| table.put(vm, key, value))?;
            table.into()
        }
        _ => unreachable!("a transcript's checksum vouches for its operations"),
    })
}
