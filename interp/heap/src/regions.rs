//! The parts of the heap that traces tell apart. A primitive names the ones that it writes.

pub const CARS: u32 = 1 << 0;
pub const CDRS: u32 = 1 << 1;
pub const CONSES: u32 = CARS | CDRS;
/// The elements of vectors, records and bool-vectors.
pub const VECTORS: u32 = 1 << 2;
pub const STRING_BYTES: u32 = 1 << 3;
pub const STRING_CELLS: u32 = 1 << 10;
pub const STRINGS: u32 = STRING_BYTES | STRING_CELLS;
pub const TABLES: u32 = 1 << 4;
/// The slot of a symbol that holds its property list. The list itself is conses.
pub const PLISTS: u32 = 1 << 5;
/// The value cells of symbols.
pub const VARIABLES: u32 = 1 << 6;
pub const FUNCTIONS: u32 = 1 << 7;
/// The entries of the binding stack.
pub const BINDINGS: u32 = 1 << 8;
/// The machine's own fields.
pub const MACHINE: u32 = 1 << 9;

/// Buffers with their text, point and narrowing, and markers, overlays, char-tables, windows and processes.
pub const EDITOR: u32 = 1 << 11;
/// The text properties of strings and buffers.
pub const PROPERTIES: u32 = 1 << 12;
