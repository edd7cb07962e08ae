//! The heap as traces see it: tags, fields and layouts.

use crate::prelude::*;
use std::mem::offset_of;
use tracer::{Field, Layout, Tag, Width};

const fn object_tag(name: &'static str, bits: u64) -> Tag {
    Tag { name, mask: tag::MASK as u8, bits: bits as u8, immediate: false, sticky: false }
}

pub const FIXNUM: &Tag =
    &Tag { name: "fixnum", mask: tag::FIXNUM_MASK as u8, bits: 0, immediate: true, sticky: true };
pub const FLOAT: &Tag = &Tag { sticky: true, ..object_tag("float", tag::FLOAT) };
pub const SUBR: &Tag = &Tag { immediate: true, ..object_tag("subr", tag::SUBR) };
pub const CONS: &Tag = &object_tag("cons", tag::CONS);
pub const SYMBOL: &Tag = &object_tag("symbol", tag::SYMBOL);
pub const STRING: &Tag = &object_tag("string", tag::STRING);
pub const VECTOR: &Tag = &object_tag("vector", tag::VECTOR);
pub const RECORD: &Tag = &object_tag("record", tag::RECORD);
pub const CLOSURE: &Tag = &object_tag("closure", tag::CLOSURE);
pub const BIGNUM: &Tag = &object_tag("bignum", tag::BIGNUM);
pub const TABLE: &Tag = &object_tag("table", tag::TABLE);
pub const OBJECT: &Tag = &object_tag("object", tag::OBJECT);
pub const TAGS: &[&Tag] =
    &[FIXNUM, FLOAT, SUBR, CONS, SYMBOL, STRING, VECTOR, RECORD, CLOSURE, BIGNUM, TABLE, OBJECT];
/// For a raw number that is no Lisp value.
const RAW: &Tag = &Tag { name: "raw", mask: 0, bits: 0, immediate: true, sticky: false };

const fn fixed(name: &'static str, tag: u64, word: usize) -> Field {
    Field::fixed(name, 8 * word as i32 - tag as i32)
}

const fn slot(name: &'static str, tag: u64, word: usize, region: u32) -> Field {
    Field { region, barrier: true, ..fixed(name, tag, word) }
}

/// A word outside the heap, in something that the collector scans whole.
const fn root(name: &'static str, word: usize, region: u32) -> Field {
    Field { region, ..fixed(name, 0, word) }
}

pub const CAR: &Field = &slot("car", tag::CONS, 0, regions::CARS);
pub const CDR: &Field = &slot("cdr", tag::CONS, 1, regions::CDRS);
pub const FLOAT_VALUE: &Field = &Field { width: Width::Float, ..fixed("float", tag::FLOAT, 0) };

// Elements are indexed by a fixnum, which is four times its number already.
pub const VECTOR_LENGTH: &Field = &Field { length: Some(FIXNUM), ..fixed("vector_length", tag::VECTOR, 0) };
pub const VECTOR_ELEMENT: &Field = &Field { scale: 1, ..slot("element", tag::VECTOR, 1, regions::VECTORS) };
pub const RECORD_LENGTH: &Field = &Field { length: Some(FIXNUM), ..fixed("record_length", tag::RECORD, 0) };
pub const RECORD_ELEMENT: &Field = &Field { scale: 1, ..slot("slot", tag::RECORD, 1, regions::VECTORS) };
pub const CAPTURED: &Field = &Field { scale: 3, ..fixed("captured", tag::VECTOR, 1) };

pub const STRING_LENGTH: &Field = &Field {
    length: Some(FIXNUM),
    ..slot("string_length", tag::STRING, offset_of!(StringCell, len) / 8, regions::STRING_CELLS)
};
pub const STRING_DATA: &Field =
    &slot("string_data", tag::STRING, offset_of!(StringCell, data) / 8, regions::STRING_CELLS);
pub const BYTES_LENGTH: &Field = &Field { length: Some(RAW), ..fixed("bytes_length", tag::BYTES, 0) };
pub const STRING_BYTE: &Field =
    &Field { width: Width::Byte, region: regions::STRING_BYTES, ..fixed("string_byte", tag::BYTES, 1) };

pub const OBJECT_KIND: &Field = &fixed("object_kind", tag::OBJECT, 1);
pub const BARE_SYMBOL: &Field = &fixed("bare_symbol", tag::OBJECT, 2);
pub const BIT_COUNT: &Field = &Field { length: Some(FIXNUM), ..fixed("bit_count", tag::OBJECT, 2) };
pub const BIT_DATA: &Field = &fixed("bit_data", tag::OBJECT, 3);
pub const BIT_BYTE: &Field =
    &Field { width: Width::Byte, region: regions::VECTORS, ..fixed("bit_byte", tag::BYTES, 1) };

/// It changes only between traces, and then invalidates those that took it for a constant.
pub const CLOSURE_LINK: &Field = &fixed("link", tag::CLOSURE, 1);
pub const CLOSURE_ENVIRONMENT: &Field = &fixed("environment", tag::CLOSURE, 2 + Closure::ENVIRONMENT);
pub const ROUTINE_CODE: &Field = &Field { region: regions::FUNCTIONS, ..fixed("code", tag::OBJECT, 2) };
pub const ROUTINE_ARITY: &Field = &fixed("arity", tag::OBJECT, 3);
pub const ROUTINE_EASY_COUNTS: &Field = &fixed("easy_counts", tag::OBJECT, 6);

// These take a symbol plus the heap's base.
pub const SYMBOL_VALUE: &Field = &slot("value", tag::SYMBOL, SymbolSlot::Value as usize, regions::VARIABLES);
pub const SYMBOL_FUNCTION: &Field =
    &slot("function", tag::SYMBOL, SymbolSlot::Function as usize, regions::FUNCTIONS);
pub const SYMBOL_FLAGS: &Field = &slot("flags", tag::SYMBOL, SymbolSlot::Flags as usize, regions::VARIABLES);
pub const SYMBOL_PLIST: &Field = &slot("plist", tag::SYMBOL, SymbolSlot::Plist as usize, regions::PLISTS);
pub const SYMBOL_NAME: &Field = &fixed("name", tag::SYMBOL, SymbolSlot::Name as usize);

const fn of_table(name: &'static str, word: TableWord) -> Field {
    slot(name, tag::TABLE, word as usize, regions::TABLES)
}

pub const TABLE_TEST: &Field = &fixed("table_test", tag::TABLE, TableWord::Test as usize);
pub const TABLE_WEAKNESS: &Field = &fixed("table_weakness", tag::TABLE, TableWord::Weakness as usize);
pub const TABLE_USED: &Field = &Field { length: Some(FIXNUM), ..of_table("table_used", TableWord::Used) };
pub const TABLE_INDEX: &Field = &of_table("table_index", TableWord::Index);
pub const TABLE_ENTRIES: &Field = &of_table("table_entries", TableWord::Entries);
pub const INDEX_WORD: &Field =
    &Field { scale: 3, region: regions::TABLES, ..fixed("index_word", tag::BYTES, 1) };
// These are indexed by twice an entry's number plus two, and the first entry follows the vector's count.
pub const TABLE_VALUE: &Field = &Field { scale: 3, ..slot("table_value", tag::VECTOR, 0, regions::TABLES) };
pub const TABLE_KEY: &Field = &Field { name: "table_key", offset: TABLE_VALUE.offset - 8, ..*TABLE_VALUE };

/// The field of this name among those of a kind of object.
const fn of_editor(fields: &[&str], name: &'static str) -> Field {
    let mut index = 0;
    while !fields[index].eq_ignore_ascii_case(name) {
        index += 1;
    }
    // The count and the kind come first.
    slot(name, tag::OBJECT, 2 + index, regions::EDITOR)
}

const fn editor_length(fields: &[&str], name: &'static str) -> Field {
    Field { length: Some(FIXNUM), ..of_editor(fields, name) }
}

pub const POINT: &Field = &editor_length(Buffer::FIELDS, "point");
pub const POINT_OFFSET: &Field = &editor_length(Buffer::FIELDS, "point_offset");
pub const BUFFER_START: &Field = &editor_length(Buffer::FIELDS, "start");
pub const BUFFER_END: &Field = &editor_length(Buffer::FIELDS, "end");
pub const BUFFER_TEXT: &Field = &of_editor(Buffer::FIELDS, "text");
pub const TEXT_CHARS: &Field = &editor_length(BufferText::FIELDS, "chars");
pub const TEXT_SIZE: &Field = &editor_length(BufferText::FIELDS, "size");
pub const GAP_OFFSET: &Field = &editor_length(BufferText::FIELDS, "gap_offset");
pub const GAP_LEN: &Field = &editor_length(BufferText::FIELDS, "gap_len");
pub const TEXT_STORAGE: &Field = &of_editor(BufferText::FIELDS, "storage");
pub const TEXT_BYTE: &Field = &Field { name: "text_byte", region: regions::EDITOR, ..*STRING_BYTE };

/// Where in the machine these parts of the heap are.
const PENDING: usize = offset_of!(Leaf, heap) + Heap::PENDING_OFFSET;
const SPACE: usize = offset_of!(Leaf, heap) + Heap::SPACE_OFFSET;

// These take the address of the machine.
pub const BINDINGS_TOP: &Field =
    &root("bindings_top", offset_of!(Leaf, thread.bindings.top) / 8, regions::MACHINE);
pub const BINDINGS_LIMIT: &Field = &fixed("bindings_limit", 0, offset_of!(Leaf, thread.bindings.limit) / 8);
/// The same once there are several threads, so that no trace takes it for a constant.
pub const THREAD_BINDINGS_LIMIT: &Field = &Field { region: regions::MACHINE, ..*BINDINGS_LIMIT };
pub const PENDING_TARGET: &Field =
    &root("pending_target", (PENDING + offset_of!(Pending, target)) / 8, regions::MACHINE);
pub const PENDING_PAYLOAD: &Field =
    &root("pending_payload", (PENDING + offset_of!(Pending, payload)) / 8, regions::MACHINE);
pub const CURRENT_BUFFER: &Field =
    &root("current_buffer", (offset_of!(Leaf, heap) + Heap::CURRENT_BUFFER_OFFSET) / 8, regions::VARIABLES);
pub const POSITIONS_ENABLED: &Field = &Field {
    width: Width::Byte,
    region: regions::VARIABLES,
    ..Field::fixed("positions_enabled", (offset_of!(Leaf, heap) + Heap::POSITIONS_ENABLED_OFFSET) as i32)
};

pub const CONS_CHANGED: &Field = &Field {
    width: Width::Byte,
    region: regions::MACHINE,
    is_latch: true,
    ..Field::fixed("cons_changed", (offset_of!(Leaf, heap) + Heap::CONS_CHANGED_OFFSET) as i32)
};

pub const COUNTER: &Field = &root("counter", 0, regions::MACHINE);

pub const ENTRY_KEY: &Field = &root("entry_key", 0, regions::BINDINGS);
pub const ENTRY_DATUM: &Field = &root("entry_datum", 1, regions::BINDINGS);

#[inline(always)]
const fn layout(tag: &'static Tag, pool: Pool, fixed_words: u32) -> Layout {
    Layout { tag, cursor: (SPACE + pool.cursor_offset()) as u32, size: pool.cell_size() as u32, fixed_words }
}

pub const NEW_CONS: Layout = layout(CONS, Pool::CONS, 0);
pub const NEW_FLOAT: Layout = layout(FLOAT, Pool::FLOAT, 1);

/// The most slots that an instruction allocates inline.
pub const MAX_INLINE_SLOTS: usize = 15;

/// A vector, record or closure of a count and then so many slots.
#[inline(always)]
pub fn new_slots(tag: &'static Tag, count: usize) -> Layout {
    let pool = Pool::sized(Shape::Slots, 8 * (1 + count)).expect("an inline object is small");
    layout(tag, pool, if tag.bits == CLOSURE.bits { u32::MAX } else { 1 })
}

pub fn pool_at(cursor: u32) -> Pool {
    Pool::at_cursor_offset(cursor as usize - SPACE)
}
