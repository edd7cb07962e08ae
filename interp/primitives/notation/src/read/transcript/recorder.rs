//! Writing forms into a transcript.

use super::{OP_BITS, Op};
use hashbrown::HashMap;
use lisp_vm::*;

/// Deeper forms are left to the reader, which watches the native stack.
const DEEPEST: usize = 100;

#[derive(Clone, Copy)]
enum Sharing {
    Unwritten,
    BeingWritten,
    Written(usize),
}

/// The tables hold the bits of values, and no roots: the obarray keeps the symbols, and the caller the form.
#[derive(Default)]
pub(super) struct Recorder {
    names: Vec<u8>,
    out: Vec<u8>,
    symbols: HashMap<u64, usize>,
    shared: HashMap<u64, Sharing>,
    shared_count: usize,
}

impl Recorder {
    /// Adds the form whose text starts at `offset`. Only the objects in `labelled` can be in it twice.
    pub fn add(&mut self, vm: &Leaf, offset: usize, form: Option<Value>, labelled: &[Value]) {
        self.out.extend((offset as u64).to_le_bytes());
        self.shared = labelled.iter().map(|object| (object.bits(), Sharing::Unwritten)).collect();
        self.shared_count = 0;
        let (start, names, known) = (self.out.len(), self.names.len(), self.symbols.len());
        // An empty name could not be told from any other empty string.
        let file = var!(vm, "load-file-name").as_string().filter(|name| !name.is_empty());
        if form.zip(file).and_then(|(form, file)| self.object(vm, form, file, 0)).is_none() {
            self.out.truncate(start);
            self.names.truncate(names);
            if self.symbols.len() > known {
                self.symbols.retain(|_, &mut index| index < known);
            }
            self.word(Op::Unrecorded, 0);
        }
    }

    pub fn finish(self) -> Vec<u8> {
        [&(self.names.len() as u64).to_le_bytes()[..], &self.names, &self.out].concat()
    }

    fn word(&mut self, op: Op, number: usize) -> Option<()> {
        let word = u32::try_from(number << OP_BITS).ok()? | op as u32;
        self.out.extend(word.to_le_bytes());
        Some(())
    }

    fn bytes(&mut self, op: Op, bytes: &[u8]) -> Option<()> {
        self.word(op, bytes.len()).map(|()| self.out.extend_from_slice(bytes))
    }

    fn is_shared(&self, object: Value) -> bool {
        !self.shared.is_empty() && self.shared.contains_key(&object.bits())
    }

    /// `None` if a transcript cannot hold the object. `file` is what `#$` stood for.
    fn object(&mut self, vm: &Leaf, object: Value, file: LispString, depth: usize) -> Option<()> {
        if !self.is_shared(object) {
            return self.contents(vm, object, file, depth);
        }
        match self.shared[&object.bits()] {
            Sharing::BeingWritten => None,
            Sharing::Written(index) => self.word(Op::Reference, index),
            Sharing::Unwritten => {
                self.shared.insert(object.bits(), Sharing::BeingWritten);
                self.word(Op::Shared, 0)?;
                self.contents(vm, object, file, depth)?;
                self.shared.insert(object.bits(), Sharing::Written(self.shared_count));
                self.shared_count += 1;
                Some(())
            }
        }
    }

    fn contents(&mut self, vm: &Leaf, object: Value, file: LispString, depth: usize) -> Option<()> {
        let row = |recorder: &mut Recorder, op: Op, parts: &[Value]| {
            recorder.word(op, parts.len()).filter(|()| depth < DEEPEST)?;
            parts.iter().try_for_each(|&part| recorder.object(vm, part, file, depth + 1))
        };
        match object.kind() {
            Kind::Symbol(symbol) => self.symbol(vm, symbol),
            Kind::Fixnum(number @ 0..0x100_0000) => self.word(Op::SmallInteger, number as usize),
            Kind::Fixnum(number) => self.bytes(Op::Fixnum, &number.to_le_bytes()),
            Kind::Float(number) => self.bytes(Op::Float, &number.to_le_bytes()),
            Kind::String(string) if string == file => self.word(Op::FileName, 0),
            Kind::String(string) if string.is_multibyte() => {
                self.bytes(Op::MultibyteString, string.bytes(vm))
            }
            Kind::String(string) => self.bytes(Op::UnibyteString, string.bytes(vm)),
            Kind::Vector(vector) => row(self, Op::Vector, vector.as_slice(vm)),
            Kind::Record(record) => row(self, Op::Record, record.as_slice(vm)),
            Kind::Closure(closure) => row(self, Op::Closure, closure.as_slice(vm)),
            Kind::Cons(first) => {
                let (mut parts, mut rest) =
                    (smallvec::SmallVec::<[Value; 16]>::from_elem(first.car(), 1), first.cdr());
                while let Some(cons) = rest.as_cons().filter(|_| !self.is_shared(rest)) {
                    parts.push(cons.car());
                    rest = cons.cdr();
                }
                parts.extend(rest.non_nil());
                row(self, if rest.is_nil() { Op::List } else { Op::DottedList }, &parts)
            }
            Kind::HashTable(table) if !matches!(table.test(), TableTest::User { .. }) => {
                let head = [table.test_name(vm).into(), table.is_pure().into()];
                let parts: Vec<Value> =
                    head.into_iter().chain(table.entries().flat_map(<[Value; 2]>::from)).collect();
                row(self, Op::Table, &parts)
            }
            _ => None,
        }
    }

    fn symbol(&mut self, vm: &Leaf, symbol: Symbol) -> Option<()> {
        if let Some(&index) = self.symbols.get(&Value::from(symbol).bits()) {
            return self.word(Op::KnownSymbol, index);
        }
        if !symbol.is_in_initial_obarray(vm) {
            return self.bytes(Op::UninternedSymbol, symbol.name(vm).bytes(vm));
        }
        self.symbols.insert(Value::from(symbol).bits(), self.symbols.len());
        self.names.extend(u16::try_from(symbol.name(vm).size()).ok()?.to_le_bytes());
        self.names.extend_from_slice(symbol.name(vm).bytes(vm));
        self.word(Op::NewSymbol, 0)
    }
}
