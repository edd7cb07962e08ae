//! The parts of the heap that traces tell apart. A primitive names the ones that it writes.

pub(crate) const CARS: u32 = 1 << 0;
pub(crate) const CDRS: u32 = 1 << 1;
pub const CONSES: u32 = CARS | CDRS;
/// The elements of vectors, records and bool-vectors.
pub const VECTORS: u32 = 1 << 2;
pub const STRINGS: u32 = 1 << 3;
pub const TABLES: u32 = 1 << 4;
/// The slot of a symbol that holds its property list. The list itself is conses.
pub const PLISTS: u32 = 1 << 5;
