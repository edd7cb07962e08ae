//! Objects that are a row of values: vectors, records, closures and the rarer kinds.

use crate::space::Shape;
use crate::value::{tag, typed_value};
use crate::{Heap, NIL, Result, Value, regions};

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

typed_value!(
    /// A primitive as a Lisp value: its index in the engine's table.
    Subr, SUBR, is_subr, as_subr
);

#[easy_ext::ext(RawSubr)]
pub impl Subr {
    fn at(index: usize) -> Subr {
        Subr(Value((index as u64) << 4 | tag::SUBR))
    }

    #[inline(always)]
    fn index(self) -> usize {
        self.0.0 as usize >> 4
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct ObjectKind(Value);

#[easy_ext::ext(RawObjectKind)]
pub impl ObjectKind {
    /// The engine's handle on translated code. Lisp never sees one.
    const ROUTINE: ObjectKind = ObjectKind(Value::fixnum(-1));

    /// What the hidden slot holds.
    fn as_value(&self) -> Value {
        self.0
    }
}

impl ObjectKind {
    /// The one of the `regions` that its fields are in. What the engine keeps for itself is in none.
    #[inline(always)]
    pub(crate) fn region(self) -> u32 {
        match self {
            ObjectKind::RUNS => regions::PROPERTIES,
            ObjectKind::LOCAL_BINDING | ObjectKind::ROUTINE => 0,
            _ => regions::EDITOR,
        }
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
    pub const FONT: ObjectKind = ObjectKind(Value::fixnum(32));
    pub const NATIVE_UNIT: ObjectKind = ObjectKind(Value::fixnum(33));
    pub const THREAD: ObjectKind = ObjectKind(Value::fixnum(34));
    pub const MUTEX: ObjectKind = ObjectKind(Value::fixnum(35));
    pub const CONDITION_VARIABLE: ObjectKind = ObjectKind(Value::fixnum(36));
    pub const FOREIGN: ObjectKind = ObjectKind(Value::fixnum(48));
}

/// The slots of an object that Lisp can see.
#[derive(Clone, Copy)]
pub struct Slots {
    first: *mut Value,
    len: usize,
    region: u32,
}

impl Slots {
    #[inline(always)]
    fn of(object: Value, hidden: usize, region: u32) -> Slots {
        let words = object.address() as *mut Value;
        // SAFETY: the typed views below pass only objects that start with their count.
        let count = unsafe { *words }.0 as usize >> 2;
        Slots { first: words.wrapping_add(1 + hidden), len: count - hidden, region }
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// The same slots, as part of another of the `regions`.
    #[inline(always)]
    pub(crate) fn in_region(self, region: u32) -> Slots {
        Slots { region, ..self }
    }

    #[inline(always)]
    pub(crate) fn as_slice(self, _: &Heap) -> &[Value] {
        // SAFETY: the slots are initialized. Freeing them takes a unique borrow of the heap, and so does a store
        // into those that are lent.
        unsafe { std::slice::from_raw_parts(self.first, self.len) }
    }

    #[inline(always)]
    fn address(self, index: usize) -> *mut Value {
        assert!(index < self.len);
        self.first.wrapping_add(index)
    }

    /// Panics if `index` is out of range, as a slice does.
    #[inline(always)]
    pub fn get(self, index: usize) -> Value {
        // SAFETY: the address is that of a slot.
        unsafe { *self.address(index) }
    }

    #[inline(always)]
    pub fn try_get(self, index: usize) -> Option<Value> {
        (index < self.len).then(|| self.get(index))
    }

    #[inline(always)]
    pub fn set(self, heap: &mut impl AsMut<Heap>, index: usize, value: impl Into<Value>) {
        // SAFETY: the address is that of a slot.
        unsafe { heap.as_mut().store(self.region, self.address(index), value.into()) }
    }

    /// For the slots of this crate's own structures, which are never lent.
    #[inline(always)]
    pub(crate) fn set_unseen(self, heap: &Heap, index: usize, value: impl Into<Value>) {
        // SAFETY: the address is that of a slot.
        unsafe { heap.store_unseen(self.address(index), value.into()) }
    }

    /// Like `set_unseen` for what needs no barrier: a fixnum or a built-in symbol.
    #[inline(always)]
    pub(crate) fn set_immediate(self, index: usize, value: Value) {
        debug_assert!(value.is_fixnum() || crate::value::RawValue::is_builtin_symbol(&value));
        // SAFETY: the address is that of a slot.
        unsafe { self.address(index).write(value) }
    }

    /// Like the slice's method, through the write barrier.
    #[inline(always)]
    pub(crate) fn copy_within(self, heap: &mut Heap, from: std::ops::Range<usize>, to: usize) {
        assert!(from.start <= from.end && from.end <= self.len && to + from.len() <= self.len);
        heap.note_write(self.region);
        let target = self.first.wrapping_add(to);
        // SAFETY: both ranges are within the slots.
        unsafe { target.copy_from(self.first.add(from.start), from.len()) };
        heap.with_space(|space| space.note_stores(target as usize..target as usize + 8 * from.len()));
    }

    pub fn fill(self, heap: &mut impl AsMut<Heap>, value: Value) {
        let heap = heap.as_mut();
        heap.note_write(self.region);
        // SAFETY: these are the slots, and none is lent while the heap is borrowed mutably.
        unsafe { std::slice::from_raw_parts_mut(self.first, self.len) }.fill(value);
        if !value.is_fixnum() && self.len > 0 {
            heap.with_space(|space| {
                space.note_stores(self.first as usize..self.first as usize + 8 * self.len)
            });
        }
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
                Slots::of(self.0, $hidden, regions::VECTORS)
            }

            #[inline(always)]
            pub fn as_slice(self, heap: &Heap) -> &[Value] {
                self.slots().as_slice(heap)
            }
        }
    )*};
}
with_slots!(Vector hides 0, Record hides 0, Closure hides 1);

impl Vector {
    /// For this crate's own structures, which are never lent as plain slices. Only fixnums may be stored this way.
    #[inline(always)]
    pub(crate) fn cells(&self) -> &[std::cell::Cell<Value>] {
        // SAFETY: the slots are initialized, cells may be shared, and the slice keeps the vector alive.
        unsafe { std::slice::from_raw_parts(self.slots().first.cast(), self.slots().len) }
    }
}

#[easy_ext::ext(RawClosure)]
pub impl Closure {
    /// The hidden slot: a routine, or nil.
    #[inline(always)]
    fn link_slot(self) -> Slots {
        Slots { len: 1, ..Slots::of(self.0, 0, 0) }
    }
}

impl Closure {
    pub const ARGUMENTS: usize = 0;
    /// The body forms, or a string of bytecode.
    pub const BODY: usize = 1;
    /// The lexical environment, or the constants vector.
    pub const ENVIRONMENT: usize = 2;
    pub const DOCUMENTATION: usize = 4;
    pub const INTERACTIVE: usize = 5;

    pub fn is_interpreted(self) -> bool {
        self.slots().get(Closure::BODY).is_list()
    }
}

impl Object {
    #[inline(always)]
    pub fn slots(self) -> Slots {
        Slots::of(self.0, 1, self.kind().region())
    }

    #[inline(always)]
    pub fn kind(self) -> ObjectKind {
        // SAFETY: every such object has its kind after its count.
        ObjectKind(unsafe { *(self.0.address() as *const Value).add(1) })
    }
}

impl Value {
    #[inline(always)]
    pub fn as_object_of(self, kind: ObjectKind) -> Option<Object> {
        if self.is_object() && Object(self).kind() == kind { Some(Object(self)) } else { None }
    }

    /// The bare symbol of a symbol with position. Any other value is itself.
    #[inline(always)]
    pub fn without_position(self) -> Value {
        // SAFETY: a symbol with position has two slots.
        self.as_object_of(ObjectKind::SYMBOL_WITH_POS).map_or(self, |object| unsafe { object.field(0) })
    }
}

impl Heap {
    /// An object whose slots `fill` must all write.
    #[inline(always)]
    fn allocate_slots(&self, tag: u64, count: usize, fill: impl FnOnce(&mut [Value])) -> Value {
        let words = self.allocate_sized(Shape::Slots, 8 * (1 + count)).cast::<Value>();
        // SAFETY: the cell is fresh and has room for the count and the slots. Any bits are a `Value` to Rust.
        unsafe {
            words.write(Value::fixnum(count as i64));
            fill(std::slice::from_raw_parts_mut(words.add(1), count));
        }
        Value(words as u64 + tag)
    }

    #[inline]
    fn with_hidden_slot(&self, tag: u64, hidden: Value, visible: &[Value]) -> Value {
        self.allocate_slots(tag, 1 + visible.len(), |slots| {
            slots[0] = hidden;
            slots[1..].copy_from_slice(visible);
        })
    }

    /// Signals that memory is exhausted unless `count` things of `size` bytes fit. Call it before allocating
    /// an amount that Lisp chose.
    #[inline]
    pub fn check_room(&self, count: usize, size: usize) -> Result<()> {
        if self.with_space(|space| space.has_room(count.saturating_mul(size))) {
            Ok(())
        } else {
            Err(self.memory_exhausted())
        }
    }

    #[cold]
    pub fn memory_exhausted(&self) -> crate::Signal {
        self.error("Memory exhausted")
    }

    pub(crate) fn make_empty_vector(&mut self) {
        self.empty_vector = self.allocate_slots(tag::VECTOR, 0, |_| {});
    }

    #[inline(always)]
    fn allocate_vector(&self, len: usize, fill: impl FnOnce(&mut [Value])) -> Vector {
        Vector(if len == 0 { self.empty_vector } else { self.allocate_slots(tag::VECTOR, len, fill) })
    }

    #[inline]
    pub fn vector(&self, items: &[Value]) -> Vector {
        self.allocate_vector(items.len(), |slots| slots.copy_from_slice(items))
    }

    #[inline]
    pub fn filled_vector(&self, len: usize, item: Value) -> Vector {
        self.allocate_vector(len, |slots| slots.fill(item))
    }

    /// A vector of `item`s, which `change` may overwrite without a barrier.
    #[inline]
    pub fn vector_with(&self, len: usize, item: Value, change: impl FnOnce(&mut [Value])) -> Vector {
        self.allocate_vector(len, |slots| {
            slots.fill(item);
            change(slots);
        })
    }

    /// A record. `items` starts with its type.
    pub fn record(&self, items: &[Value]) -> Record {
        assert!(!items.is_empty());
        Record(self.allocate_slots(tag::RECORD, items.len(), |slots| slots.copy_from_slice(items)))
    }

    /// A record of type `tag`, all of whose `fields` other slots `fill` must write.
    #[inline]
    pub fn record_with(&self, tag: Value, fields: usize, fill: impl FnOnce(&mut [Value])) -> Record {
        Record(self.allocate_slots(tag::RECORD, 1 + fields, |slots| {
            slots[0] = tag;
            fill(&mut slots[1..]);
        }))
    }

    /// A closure of three to six or more slots, not yet linked to code.
    pub fn closure(&self, slots: &[Value]) -> Closure {
        assert!(slots.len() > Closure::ENVIRONMENT);
        Closure(self.with_hidden_slot(tag::CLOSURE, NIL, slots))
    }

    /// A copy of `closure` that has another environment, or other constants.
    #[inline]
    pub fn closure_with(&self, closure: Closure, environment: Value) -> Closure {
        let copy = self.closure(closure.as_slice(self));
        copy.slots().set_unseen(self, Closure::ENVIRONMENT, environment);
        copy
    }

    pub fn object(&self, kind: ObjectKind, slots: &[Value]) -> Object {
        Object(self.with_hidden_slot(tag::OBJECT, kind.0, slots))
    }
}
