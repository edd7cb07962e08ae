//! Loads and stores: what memory is known to hold, and which accesses can be the same place.

use super::{Facts, Optimizer, Value};
use crate::ir::{Binary, Class, Field, Op, Ref, Trace, Width};

/// Older knowledge than this many entries is forgotten, which keeps a long trace linear.
const REMEMBERED: usize = 48;

/// An address, as up to two values and a constant.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Access {
    pub field: &'static Field,
    base: Option<Ref>,
    index: Option<Ref>,
    offset: u64,
    /// Whether a constant is added to `base`, which may lead into another object.
    is_displaced: bool,
    constant_index: Option<u64>,
}

impl Access {
    /// `args` are the base and optionally the index.
    pub fn new(trace: &Trace, field: &'static Field, args: &[Ref]) -> Access {
        let split = |value: Ref| match (trace[value].op, &trace[value].args[..]) {
            (Op::Constant(_, bits), _) => (None, bits),
            (Op::Binary(Binary::Add), &[rest, addend]) => {
                trace.constant(addend).map_or((Some(value), 0), |bits| (Some(rest), bits))
            }
            _ => (Some(value), 0),
        };
        let ((base, base_offset), (index, index_offset)) =
            (split(args[0]), args.get(1).map_or((None, 0), |&index| split(index)));
        let constant_index = args.get(1).and_then(|&index| trace.constant(index));
        let (offset, is_displaced) =
            (field.address(base_offset, index_offset), base.is_some() && base_offset != 0);
        Access { field, base, index, offset, is_displaced, constant_index }
    }

    fn has_same_terms(&self, other: &Access) -> bool {
        self.base == other.base
            && self.index == other.index
            && (self.index.is_none() || self.field.scale == other.field.scale)
    }

    fn is_same_place(&self, other: &Access) -> bool {
        let (a, b) = (self.field, other.field);
        self.has_same_terms(other)
            && self.offset == other.offset
            && a.width == b.width
            && a.region == b.region
    }

    /// Whether the two can overlap, at a time when each value has one meaning.
    pub fn may_alias(&self, other: &Access, trace: &Trace) -> bool {
        if self.field.region & other.field.region == 0 {
            return false;
        }
        let size = if self.field.width == Width::Byte && other.field.width == Width::Byte { 1 } else { 8 };
        let apart = (self.offset.wrapping_sub(other.offset) as i64).unsigned_abs() >= size;
        if self.has_same_terms(other) {
            return !apart;
        } else if self.field == other.field
            && self.constant_index.zip(other.constant_index).is_some_and(|(a, b)| a != b)
        {
            return false;
        }
        let is_newer = |a: Option<Ref>, b: Option<Ref>| {
            a.is_some_and(|a| matches!(trace[a].op, Op::New(_)) && Some(a) > b)
        };
        self.is_displaced
            || other.is_displaced
            || !(is_newer(self.base, other.base) || is_newer(other.base, self.base))
    }
}

#[derive(Default)]
pub(super) struct Memory {
    known: Vec<(Access, Ref)>,
    /// For each region, the last instruction that wrote it.
    last_writes: [u32; 32],
    /// The last instruction that could collect.
    pub last_safepoint: u32,
    /// The last store that the barrier surely saw, and its granule.
    logged: Option<(Ref, Granule)>,
    /// The latch that was raised last, if no call has come since.
    raised: Option<Access>,
}

/// An object, and the number of a granule from its first.
type Granule = (Ref, u64);

impl Memory {
    fn remember(&mut self, access: Access, value: Ref) {
        if self.known.len() == REMEMBERED {
            self.known.remove(0);
        }
        self.known.push((access, value));
    }

    fn note_writes(&mut self, regions: u32, at: Ref) {
        (0..32).filter(|bit| regions >> bit & 1 == 1).for_each(|bit| self.last_writes[bit] = at.0);
    }

    fn is_unwritten_since(&self, regions: u32, since: Ref) -> bool {
        (0..32).all(|bit| regions >> bit & 1 == 0 || self.last_writes[bit] <= since.0)
    }

    pub fn note_call(&mut self, writes: u32, at: Ref) {
        self.known.retain(|(access, _)| access.field.region & writes == 0);
        self.note_writes(writes, at);
        (self.last_safepoint, self.raised) = (at.0, None);
    }
}

impl Optimizer<'_> {
    pub(super) fn load(&mut self, field: &'static Field, base: Value, index: Option<Ref>) -> Value {
        if let Some((object, word)) = self.virtual_word(field, base, index) {
            return self.objects[object].words[word];
        }
        let base = self.operand(base);
        let args = &[base, index.unwrap_or(base)][..1 + usize::from(index.is_some())];
        let access = Access::new(&self.out, field, args);
        let class = if field.width == Width::Float { Class::Float } else { Class::Word };
        if self.passes.fold
            && field.region == 0
            && access.base.or(access.index).is_none()
            && !self.unreachable
        {
            // SAFETY: every guard so far can pass, so the trace would make this very load.
            let bits = unsafe { field.read(access.offset.wrapping_sub(field.offset as u64), 0) };
            return Value::Real(self.constant(class, bits));
        }
        if let Some(known) = self.known_contents(&access, class).filter(|_| self.passes.heap) {
            self.fired.push("heap");
            return Value::Real(known);
        }
        let value = self.emit(Op::Load(field), args);
        if let Some(tag) = field.length {
            self.learn(value, Facts::range(0, Field::MAX_LENGTH).and(Facts::tagged(tag)));
        } else if field.width == Width::Byte {
            self.learn(value, Facts::range(0, 255));
        }
        self.memory.remember(access, value);
        Value::Real(value)
    }

    fn known_contents(&self, access: &Access, class: Class) -> Option<Ref> {
        if let Some(&(_, value)) = self.memory.known.iter().rfind(|(known, _)| known.is_same_place(access)) {
            return Some(value);
        }
        let object = access.base.filter(|_| access.index.is_none() && access.field.width != Width::Byte)?;
        let Op::New(layout) = self.out[object].op else { return None };
        let word =
            *self.out[object].args.get(access.offset.wrapping_add(layout.tag.bits.into()) as usize / 8)?;
        (self.out.class(word) == class && self.memory.is_unwritten_since(access.field.region, object))
            .then_some(word)
    }

    fn granule_of(&self, access: &Access) -> Option<Granule> {
        let (base, size) = (access.base.filter(|_| access.index.is_none())?, self.context.granule);
        Some((base, self.facts(base).masked(size - 1)?.wrapping_add(access.offset) / size))
    }

    pub(super) fn store(
        &mut self,
        field: &'static Field,
        barrier: bool,
        base: Value,
        index: Option<Ref>,
        value: Value,
    ) {
        if self.store_in_virtual(field, base, index, value) {
            return;
        }
        let (value, base) = (self.operand(value), self.operand(base));
        let args = &[value, base, index.unwrap_or(base)][..2 + usize::from(index.is_some())];
        let access = Access::new(&self.out, field, &args[1..]);
        if field.is_latch && self.passes.heap && self.memory.raised.replace(access) == Some(access) {
            return self.fired.push("heap");
        }
        let is_immediate = self.tag_of(Value::Real(value)).map(|tag| tag.immediate);
        let is_fresh = matches!(self.out[base].op, Op::New(_)) && base.0 == self.memory.last_safepoint;
        let granule = self.granule_of(&access);
        let is_logged = self
            .memory
            .logged
            .is_some_and(|(store, logged)| store.0 > self.memory.last_safepoint && Some(logged) == granule);
        let barrier = barrier && !(self.passes.heap && (is_immediate == Some(true) || is_fresh || is_logged));
        let store = self.emit(Op::Store(field, barrier), args);
        if barrier && is_immediate == Some(false) {
            self.memory.logged = granule.map(|granule| (store, granule));
        }
        self.memory.known.retain(|(known, _)| !known.may_alias(&access, &self.out));
        self.memory.note_writes(field.region, store);
        if field.width != Width::Byte {
            self.memory.remember(access, value);
        }
    }
}
