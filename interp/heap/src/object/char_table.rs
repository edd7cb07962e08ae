//! Char-tables: tries over the characters, laid out as their printed form shows.

use crate::{Heap, NIL, Object, ObjectKind, Slots, Value, object_type};
use lisp_text::encoding::MAX_CHAR;
use smallvec::SmallVec;

object_type!(CharTable, CHAR_TABLE, "char-table-p" {
    default set_default_field: Value,
    parent set_parent_field: Option<CharTable>,
    purpose set_purpose: Value,
    /// The leaf for ASCII, or the one value that all of ASCII has.
    ascii set_ascii: Value,
});

/// For each depth, the bits of a character below its index, and the number of entries, which is a power of two.
const LEVELS: [(u32, usize); 4] = [(16, 64), (12, 16), (7, 32), (0, 128)];
const HEADER: usize = 4;
/// An inner node starts with its depth and its first character.
const NODE_HEADER: usize = 2;

#[inline(always)]
fn node(value: Value) -> Option<Slots> {
    value.as_object_of(ObjectKind::SUB_CHAR_TABLE).map(Object::slots)
}

#[inline(always)]
fn slot_of(depth: usize, char: u32) -> usize {
    let (shift, entries) = LEVELS[depth];
    (if depth == 0 { HEADER } else { NODE_HEADER }) + ((char >> shift) as usize & (entries - 1))
}

fn new_node(heap: &Heap, depth: usize, first: u32, value: Value) -> Value {
    let mut slots = [value; NODE_HEADER + 128];
    slots[..NODE_HEADER].copy_from_slice(&[Value::natural(depth), Value::natural(first as usize)]);
    heap.object(ObjectKind::SUB_CHAR_TABLE, &slots[..NODE_HEADER + LEVELS[depth].1]).into()
}

fn fill(heap: &mut Heap, slots: Slots, depth: usize, (from, to): (u32, u32), value: Value) {
    let (mask, mut char) = ((1 << LEVELS[depth].0) - 1, from);
    while char <= to {
        let (slot, last) = (slot_of(depth, char), char | mask);
        if char & mask == 0 && last <= to {
            let whole = (to + 1 - char) >> LEVELS[depth].0;
            for slot in slot..slot + whole as usize {
                if slots.get(slot) != value {
                    slots.set(heap, slot, value);
                }
            }
            char += whole << LEVELS[depth].0;
            continue;
        } else if slots.get(slot) != value {
            if node(slots.get(slot)).is_none() {
                let inner = new_node(heap, depth + 1, char & !mask, slots.get(slot));
                slots.set(heap, slot, inner);
            }
            node(slots.get(slot))
                .into_iter()
                .for_each(|inner| fill(heap, inner, depth + 1, (char, last.min(to)), value));
        }
        char = last + 1;
    }
}

fn copy_node(heap: &Heap, value: Value) -> Value {
    let Some(slots) = node(value) else { return value };
    // A leaf has no nodes in it.
    if slots.get(0) == Value::natural(LEVELS.len() - 1) {
        return heap.object(ObjectKind::SUB_CHAR_TABLE, slots.as_slice(heap)).into();
    }
    let copies: SmallVec<[Value; NODE_HEADER + 32]> =
        slots.iter().map(|slot| copy_node(heap, slot)).collect();
    heap.object(ObjectKind::SUB_CHAR_TABLE, &copies).into()
}

/// Expands a leaf of a Unicode property table: a list of values from some index on, or runs of values.
fn expand_leaf(heap: &mut Heap, first: u32, packed: crate::LispString) -> Value {
    let leaf = new_node(heap, 3, first, NIL);
    let (mut chars, mut values) = (packed.chars(heap).peekable(), Vec::new());
    if chars.next() == Some(1) {
        values.resize(chars.next().unwrap_or(0).min(128) as usize, NIL);
        values.extend(chars.map(|code| if code == 0 { NIL } else { Value::natural(code as usize) }));
    } else {
        while let Some(code) = chars.next() {
            let count = chars.next_if(|&count| count >= 128).map_or(1, |count| count - 128);
            values.extend(std::iter::repeat_n(Value::natural(code as usize), count.min(128) as usize));
        }
    }
    for (slots, (index, &value)) in node(leaf).into_iter().cycle().zip(values.iter().take(128).enumerate()) {
        slots.set(heap, NODE_HEADER + index, value);
    }
    leaf
}

/// Checks that each node below `slots` has the depth of its place, and expands packed leaves if `packed`.
fn adopt(heap: &mut Heap, slots: Slots, depth: usize, first: u32, packed: bool) -> bool {
    (0..LEVELS[depth].1 as u32).all(|index| {
        let char = first + (index << LEVELS[depth].0);
        let entry = slots.get(slot_of(depth, char));
        if let Some(text) =
            entry.as_string().filter(|text| packed && depth == 2 && matches!(text.bytes(heap), [1 | 2, ..]))
        {
            let leaf = expand_leaf(heap, char, text);
            slots.set(heap, slot_of(depth, char), leaf);
        }
        node(entry).is_none_or(|inner| {
            inner.get(0) == Value::natural(depth + 1) && adopt(heap, inner, depth + 1, char, packed)
        })
    })
}

impl CharTable {
    pub const STANDARD_SLOTS: usize = HEADER + LEVELS[0].1;

    pub fn new(heap: &Heap, purpose: Value, initial: Value, extras: usize) -> CharTable {
        let mut slots = vec![initial; CharTable::STANDARD_SLOTS + extras];
        slots[1..3].copy_from_slice(&[NIL, purpose]);
        CharTable::allocate(heap, &slots)
    }

    fn allocate(heap: &Heap, slots: &[Value]) -> CharTable {
        // It may have the address of a dead one.
        heap.char_table_changes.update(|count| count + 1);
        CharTable(heap.object(ObjectKind::CHAR_TABLE, slots))
    }

    /// A number that changes whenever a character's value may change in the table at some address.
    #[inline(always)]
    pub fn generation(heap: &Heap) -> u64 {
        heap.char_table_changes.get()
    }

    pub fn set_default(self, heap: &mut Heap, value: Value) {
        heap.char_table_changes.update(|count| count + 1);
        self.set_default_field(heap, value);
    }

    pub fn set_parent(self, heap: &mut Heap, parent: Option<CharTable>) {
        heap.char_table_changes.update(|count| count + 1);
        self.set_parent_field(heap, parent);
    }

    /// The table that `#^[...]` stands for, unless that is malformed.
    pub fn of_slots(heap: &mut Heap, slots: &[Value]) -> Option<CharTable> {
        (slots.len() >= CharTable::STANDARD_SLOTS
            && (slots[1].is_nil() || CharTable::of(slots[1]).is_some()))
        .then_some(())?;
        let table = CharTable::allocate(heap, slots);
        let packed = table.is_property_table(heap);
        adopt(heap, table.slots(), 0, 0, packed).then(|| table.refresh_ascii(heap))?;
        Some(table)
    }

    /// The node that `#^^[...]` stands for, unless that is malformed.
    pub fn node_of_slots(heap: &mut Heap, slots: &[Value]) -> Option<Value> {
        let depth = slots.first()?.as_natural().filter(|depth| (1..4).contains(depth))?;
        (slots.len() == NODE_HEADER + LEVELS[depth].1 && slots[1].as_char().is_some())
            .then(|| heap.object(ObjectKind::SUB_CHAR_TABLE, slots).into())
    }

    pub fn is_property_table(self, heap: &Heap) -> bool {
        self.extra_count() == 5 && self.purpose().symbol_name(heap) == "char-code-property-table"
    }

    #[inline(always)]
    fn slots(self) -> Slots {
        self.0.slots()
    }

    pub fn extra_count(self) -> usize {
        self.slots().len() - CharTable::STANDARD_SLOTS
    }

    /// An extra slot, nil if there is no such slot.
    #[inline]
    pub fn extra(self, index: usize) -> Value {
        self.slots().try_get(CharTable::STANDARD_SLOTS + index).unwrap_or(NIL)
    }

    pub fn set_extra(self, heap: &mut Heap, index: usize, value: impl Into<Value>) {
        self.slots().set(heap, CharTable::STANDARD_SLOTS + index, value);
    }

    /// The table's own entry for `char`, and the last character that is known to share it.
    #[inline(always)]
    pub fn own_span(self, char: u32) -> (Value, u32) {
        let mut value = self.slots().get(slot_of(0, char));
        for depth in 1..LEVELS.len() {
            let Some(inner) = node(value) else { return (value, char | ((1 << LEVELS[depth - 1].0) - 1)) };
            value = inner.get(slot_of(depth, char));
        }
        (value, char)
    }

    #[inline(always)]
    fn leaf_of(self, char: u32) -> Option<Slots> {
        (0..3).try_fold(self.slots(), |slots, depth| node(slots.get(slot_of(depth, char))))
    }

    /// Whether an entry that is nil stays so.
    fn is_bare(self) -> bool {
        self.default().is_nil() && self.parent().is_none()
    }

    /// Like `own_span`, with the default and the parent taken into account.
    #[inline]
    pub fn span(self, char: u32) -> (Value, u32) {
        let (value, last) = self.own_span(char);
        match self.parent().filter(|_| value.or(self.default()).is_nil()).map(|parent| parent.span(char)) {
            Some((inherited, end)) => (inherited, last.min(end)),
            None => (value.or(self.default()), last),
        }
    }

    /// The longest ranges of characters within `from..=to` that have one value each.
    pub fn ranges(self, mut from: u32, to: u32, inherit: bool) -> impl Iterator<Item = (u32, u32, Value)> {
        let span = move |char| if inherit { self.span(char) } else { self.own_span(char) };
        let mut current: (u32, Option<Slots>) = (u32::MAX, None);
        std::iter::from_fn(move || {
            if from < to && current.0 != from >> LEVELS[2].0 {
                current = (from >> LEVELS[2].0, self.leaf_of(from));
            }
            // Most entries of a leaf differ from the next.
            if from < to
                && let (Some(leaf), slot) = (current.1, slot_of(3, from))
                && let (value, Some(next)) = (leaf.get(slot), leaf.try_get(slot + 1))
                && value != next
                && value.is_non_nil()
                && next.is_non_nil()
            {
                from += 1;
                return Some((from - 1, from - 1, value));
            }
            let (first, (value, mut last)) = (from, (from <= to).then(|| span(from))?);
            while last < to {
                // Within a leaf, the entries that follow need no search of their own.
                if let Some(leaf) =
                    self.leaf_of(last + 1).filter(|_| !inherit || value.is_non_nil() || self.is_bare())
                {
                    let rest = slot_of(3, last + 1)..leaf.len();
                    let other = rest.clone().find(|&slot| leaf.get(slot) != value);
                    last += (other.unwrap_or(rest.end) - rest.start) as u32;
                    match other.map(|slot| leaf.get(slot)) {
                        None => continue,
                        Some(NIL) if inherit => {}
                        Some(_) => break,
                    }
                }
                match span(last + 1) {
                    (same, end) if same == value => last = end,
                    _ => break,
                }
            }
            from = last + 1;
            Some((first, last.min(to), value))
        })
    }

    #[inline(always)]
    pub fn get(mut self, char: u32) -> Value {
        loop {
            let own = match char {
                ..128 => {
                    node(self.ascii()).map_or(self.ascii(), |leaf| leaf.get(NODE_HEADER + char as usize))
                }
                _ => self.own_span(char).0,
            };
            match own.or(self.default()) {
                NIL if self.parent().is_some() => self = self.parent().unwrap_or(self),
                value => return value,
            }
        }
    }

    /// What `get` gives for each ASCII character.
    pub fn ascii_values(self) -> [Value; 128] {
        let mut values = [NIL; 128];
        for table in std::iter::successors(Some(self), |table| table.parent()) {
            let (leaf, default) = (node(table.ascii()), table.default());
            for (index, value) in values.iter_mut().enumerate() {
                *value =
                    value.or(leaf.map_or(table.ascii(), |leaf| leaf.get(NODE_HEADER + index)).or(default));
            }
        }
        values
    }

    pub fn set(self, heap: &mut Heap, char: u32, value: impl Into<Value>) {
        self.set_range(heap, char, char, value);
    }

    pub fn set_range(self, heap: &mut Heap, from: u32, to: u32, value: impl Into<Value>) {
        heap.char_table_changes.update(|count| count + 1);
        if let Some(leaf) = (from == to && to <= MAX_CHAR).then(|| self.leaf_of(from)).flatten() {
            return leaf.set(heap, slot_of(LEVELS.len() - 1, from), value.into());
        }
        fill(heap, self.slots(), 0, (from, to.min(MAX_CHAR)), value.into());
        if from < 128 {
            self.refresh_ascii(heap);
        }
    }

    fn refresh_ascii(self, heap: &mut Heap) {
        heap.char_table_changes.update(|count| count + 1);
        let first = |value| node(value).map_or(value, |inner| inner.get(NODE_HEADER));
        self.set_ascii(heap, first(first(self.slots().get(HEADER))));
    }

    pub fn copy(self, heap: &mut Heap) -> CharTable {
        let slots: Vec<Value> = self.slots().iter().map(|slot| copy_node(heap, slot)).collect();
        let copy = CharTable::allocate(heap, &slots);
        copy.refresh_ascii(heap);
        copy
    }
}
