//! Objects that are a row of values: vectors, records, closures and the rarer kinds.

use crate::heap::{Heap, Shape};
use crate::value::{tag, typed_value};
use crate::{NIL, Result, Value, Vm};

typed_value!(Vector, VECTOR, is_vector, as_vector);
typed_value!(Record, RECORD, is_record, as_record);
typed_value!(
    /// An interpreted or a byte-code function. A hidden slot links it to its translated code.
    Closure, CLOSURE, is_closure, as_closure
);
typed_value!(
    /// An object of a kind that has no tag of its own. A hidden slot holds the kind.
    Object, OBJECT, is_object, as_object
);

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ObjectKind(Value);

impl ObjectKind {
    /// What the hidden slot holds.
    pub(crate) const fn as_value(self) -> Value {
        self.0
    }

    /// The buckets, and the number of symbols.
    pub const OBARRAY: ObjectKind = ObjectKind(Value::fixnum(0));
    /// The number of bits, and the `Bytes` that hold them, padded with zeros to whole words.
    pub const BOOL_VECTOR: ObjectKind = ObjectKind(Value::fixnum(1));
    /// The bare symbol, and its position.
    pub const SYMBOL_WITH_POS: ObjectKind = ObjectKind(Value::fixnum(2));
    // The layout of each of these is declared where it is used.
    pub const CHAR_TABLE: ObjectKind = ObjectKind(Value::fixnum(16));
    pub const SUB_CHAR_TABLE: ObjectKind = ObjectKind(Value::fixnum(17));
    pub const BUFFER: ObjectKind = ObjectKind(Value::fixnum(18));
    pub const MARKER: ObjectKind = ObjectKind(Value::fixnum(19));
    pub const OVERLAY: ObjectKind = ObjectKind(Value::fixnum(20));
    pub const WINDOW: ObjectKind = ObjectKind(Value::fixnum(21));
    pub const FRAME: ObjectKind = ObjectKind(Value::fixnum(22));
    pub const TERMINAL: ObjectKind = ObjectKind(Value::fixnum(23));
    pub const WINDOW_CONFIGURATION: ObjectKind = ObjectKind(Value::fixnum(24));
    pub const PROCESS: ObjectKind = ObjectKind(Value::fixnum(25));
    pub const FINALIZER: ObjectKind = ObjectKind(Value::fixnum(26));
    pub const BUFFER_TEXT: ObjectKind = ObjectKind(Value::fixnum(27));
    pub const RUNS: ObjectKind = ObjectKind(Value::fixnum(28));
    pub const LOCAL_BINDING: ObjectKind = ObjectKind(Value::fixnum(29));
    pub const CHARSET: ObjectKind = ObjectKind(Value::fixnum(30));
    pub const CODING: ObjectKind = ObjectKind(Value::fixnum(31));

    /// See `bytecode::Routine`. Lisp never sees one.
    pub(crate) const ROUTINE: ObjectKind = ObjectKind(Value::fixnum(-1));
}

/// The slots of an object that Lisp can see.
#[derive(Clone, Copy)]
pub struct Slots {
    first: *mut Value,
    len: usize,
}

impl Slots {
    #[inline(always)]
    fn of(object: Value, hidden: usize) -> Slots {
        let words = object.address() as *mut Value;
        // SAFETY: the typed views below pass only objects that start with their count.
        let count = unsafe { *words }.0 as usize >> 2;
        Slots { first: words.wrapping_add(1 + hidden), len: count - hidden }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The slots as they are now. Do not hold the slice across a store to them, or a call of Lisp.
    #[inline(always)]
    pub fn as_slice<'a>(self) -> &'a [Value] {
        // SAFETY: the slots are initialized, and a pointer into an object keeps it alive.
        unsafe { std::slice::from_raw_parts(self.first, self.len) }
    }

    /// Panics if `index` is out of range, as a slice does.
    #[inline(always)]
    pub fn get(self, index: usize) -> Value {
        self.as_slice()[index]
    }

    #[inline(always)]
    pub fn set(self, vm: &mut Vm, index: usize, value: impl Into<Value>) {
        self.store(&mut vm.heap, index, value.into());
    }

    #[inline(always)]
    pub(crate) fn store(self, heap: &mut Heap, index: usize, value: Value) {
        assert!(index < self.len);
        // SAFETY: the index was just checked.
        unsafe { heap.store(self.first.add(index), value) }
    }

    /// Stores a number, which needs no barrier.
    #[inline(always)]
    pub(crate) fn note(self, index: usize, number: usize) {
        assert!(index < self.len);
        // SAFETY: the index was just checked.
        unsafe { self.first.add(index).write(Value::natural(number)) }
    }

    /// Reads each slot when it gets there, so the slots may change on the way.
    #[inline(always)]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone {
        (0..self.len).map(move |index| self.get(index))
    }
}

macro_rules! with_slots {
    ($($name:ident hides $hidden:literal),*) => {$(
        impl $name {
            #[inline(always)]
            pub fn slots(self) -> Slots {
                Slots::of(self.0, $hidden)
            }
        }
    )*};
}
with_slots!(Vector hides 0, Record hides 0, Closure hides 1, Object hides 1);

impl Closure {
    pub const ARGUMENTS: usize = 0;
    /// The body forms, or a string of bytecode.
    pub const BODY: usize = 1;
    /// The lexical environment, or the constants vector.
    pub const ENVIRONMENT: usize = 2;
    pub const DOCUMENTATION: usize = 4;
    pub const INTERACTIVE: usize = 5;

    /// The hidden slot: a routine, or nil.
    #[inline(always)]
    pub(crate) fn link_slot(self) -> Slots {
        Slots { len: 1, ..Slots::of(self.0, 0) }
    }

    pub fn is_interpreted(self) -> bool {
        self.slots().get(Closure::BODY).is_list()
    }
}

impl Object {
    #[inline(always)]
    pub fn kind(self) -> ObjectKind {
        // SAFETY: every such object has its kind after its count.
        ObjectKind(unsafe { *(self.0.address() as *const Value).add(1) })
    }
}

impl Value {
    #[inline(always)]
    pub fn as_object_of(self, kind: ObjectKind) -> Option<Object> {
        self.as_object().filter(|object| object.kind() == kind)
    }

    /// The bare symbol of a symbol with position. Any other value is itself.
    #[inline(always)]
    pub fn without_position(self) -> Value {
        // SAFETY: a symbol with position has two slots.
        self.as_object_of(ObjectKind::SYMBOL_WITH_POS).map_or(self, |object| unsafe { object.field(0) })
    }
}

impl Vm {
    /// An object whose slots `fill` must all write.
    #[inline(always)]
    fn allocate_slots(&mut self, tag: u64, count: usize, fill: impl FnOnce(&mut [Value])) -> Value {
        let words = self.heap.allocate_sized(Shape::Slots, 8 * (1 + count)).cast::<Value>();
        // SAFETY: the cell is fresh and has room for the count and the slots. Any bits are a `Value` to Rust.
        unsafe {
            words.write(Value::fixnum(count as i64));
            fill(std::slice::from_raw_parts_mut(words.add(1), count));
        }
        Value(words as u64 + tag)
    }

    #[inline]
    fn with_hidden_slot(&mut self, tag: u64, hidden: Value, visible: &[Value]) -> Value {
        self.allocate_slots(tag, 1 + visible.len(), |slots| {
            slots[0] = hidden;
            slots[1..].copy_from_slice(visible);
        })
    }

    /// Signals that memory is exhausted unless `count` things of `size` bytes fit. Call it before allocating
    /// an amount that Lisp chose.
    #[inline]
    pub fn check_room(&mut self, count: usize, size: usize) -> Result<()> {
        if self.heap.has_room(count.saturating_mul(size)) { Ok(()) } else { Err(self.memory_exhausted()) }
    }

    #[cold]
    pub(crate) fn memory_exhausted(&mut self) -> crate::Signal {
        self.error("Memory exhausted")
    }

    pub(crate) fn make_empty_vector(&mut self) {
        self.empty_vector = self.allocate_slots(tag::VECTOR, 0, |_| {});
        self.keep_forever(self.empty_vector);
    }

    #[inline(always)]
    fn allocate_vector(&mut self, len: usize, fill: impl FnOnce(&mut [Value])) -> Vector {
        Vector(if len == 0 { self.empty_vector } else { self.allocate_slots(tag::VECTOR, len, fill) })
    }

    #[inline]
    pub fn vector(&mut self, items: &[Value]) -> Vector {
        self.allocate_vector(items.len(), |slots| slots.copy_from_slice(items))
    }

    #[inline]
    pub fn filled_vector(&mut self, len: usize, item: Value) -> Vector {
        self.allocate_vector(len, |slots| slots.fill(item))
    }

    /// A vector of `item`s, which `change` may overwrite without a barrier.
    #[inline]
    pub fn vector_with(&mut self, len: usize, item: Value, change: impl FnOnce(&mut [Value])) -> Vector {
        self.allocate_vector(len, |slots| {
            slots.fill(item);
            change(slots);
        })
    }

    /// A record. `items` starts with its type.
    pub fn record(&mut self, items: &[Value]) -> Record {
        assert!(!items.is_empty());
        Record(self.allocate_slots(tag::RECORD, items.len(), |slots| slots.copy_from_slice(items)))
    }

    /// A record of type `tag`, all of whose `fields` other slots `fill` must write.
    #[inline]
    pub fn record_with(&mut self, tag: Value, fields: usize, fill: impl FnOnce(&mut [Value])) -> Record {
        Record(self.allocate_slots(tag::RECORD, 1 + fields, |slots| {
            slots[0] = tag;
            fill(&mut slots[1..]);
        }))
    }

    /// A closure of three to six or more slots, not yet linked to code.
    pub fn closure(&mut self, slots: &[Value]) -> Closure {
        assert!(slots.len() > Closure::ENVIRONMENT);
        Closure(self.with_hidden_slot(tag::CLOSURE, NIL, slots))
    }

    pub fn object(&mut self, kind: ObjectKind, slots: &[Value]) -> Object {
        Object(self.with_hidden_slot(tag::OBJECT, kind.0, slots))
    }
}
