//! A generational heap that never moves an object.
//!
//! One reserved arena is cut into blocks, each holding cells of one shape and size, or part of one large
//! object. A side byte for each 16-byte granule says whether it is free, young, old, or old and logged. A
//! cell's state is that of its first granule. Allocation bumps a pointer through a run of free cells, all of
//! which were made young when the run was opened. Marking makes an object old, and it stays so until a full
//! collection. A store into an old granule logs that granule, so a large vector is rescanned only where it
//! changed.

mod arena;
mod blocks;
mod census;
mod compact;
mod image;
mod mark;
mod sweep;
mod verify;
mod weak;

use crate::Value;
use crate::heap::Attention;
use arena::Arena;
use blocks::{BLOCK, Blocks, Use};
pub use census::Census;
pub use image::RawImage;
use lisp_os::pages::HUGE_PAGE;
pub use mark::Collection;
use std::io;
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;
use tracer::memory::Reservation;

pub const GRANULE: usize = 16;
const FREE: u8 = 0;
const YOUNG: u8 = 1;
pub const OLD: u8 = 2;
const LOGGED: u8 = 3;

const ARENA: usize = 64 << 30;
/// Where the arena goes if it can, so that a heap image needs no relocation.
const PREFERRED_BASE: usize = 0x20_0000_0000;
/// Bytes allocated between minor collections: few enough to stay in cache, or more while much survives.
const NURSERY: RangeInclusive<usize> = 4 << 20..=10 << 20;
/// A run with no image starts with less, and adds a step at each collection. So a short one touches few pages.
const NURSERY_RAMP_START: usize = 1 << 20;
const NURSERY_RAMP_STEP: usize = 16 << 10;
/// Much of what a run on an image allocates at first is the code that it loads, which would all survive.
const FIRST_NURSERY: usize = 16 << 20;
/// The old space may always grow by this much before a full collection. The less is live, the cheaper that is.
const OLD_GROWTH: RangeInclusive<usize> = 3 << 20..=12 << 20;
/// On an image it may grow by this much before the first, since what a run keeps at first is mostly the libraries that it loads.
const FIRST_OLD_LIMIT: usize = 28 << 20;

/// These end the arena and are never used, so that a read may go a little past any object.
const SPARE_BLOCKS: usize = 1;

/// The most that a large object takes beyond its need.
const MAX_SLACK: usize = 512 << 10;

/// Which words of a cell are values.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Shape {
    Cons,
    Float,
    Symbol,
    String,
    Table,
    /// A fixnum count, then that many values.
    Slots,
    /// No values.
    Raw,
}

const FIXED: [(Shape, usize); 6] = [
    (Shape::Cons, 16),
    (Shape::Float, 16),
    (Shape::Symbol, 64),
    (Shape::String, 32),
    (Shape::Table, 96),
    (Shape::String, 64),
];
const CLASSES: [usize; 28] = [
    16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 448, 512, 640, 768, 1024, 1248, 1488,
    1808, 2048, 2720, 3264, 4096, 5456, 8192,
];
const LARGEST_CELL: usize = CLASSES[CLASSES.len() - 1];
const POOLS: usize = FIXED.len() + 2 * CLASSES.len();

const CLASS_OF_GRANULES: [u8; LARGEST_CELL / GRANULE + 1] = {
    let mut table = [0; LARGEST_CELL / GRANULE + 1];
    let (mut granules, mut class) = (0, 0);
    while granules < table.len() {
        if granules * GRANULE > CLASSES[class] {
            class += 1;
        }
        table[granules] = class as u8;
        granules += 1;
    }
    table
};

/// The cells of one shape and size.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Pool(u8);

impl Pool {
    pub const CONS: Pool = Pool(0);
    pub const FLOAT: Pool = Pool(1);
    pub const SYMBOL: Pool = Pool(2);
    pub const STRING: Pool = Pool(3);
    pub const TABLE: Pool = Pool(4);
    /// A string's cell, and behind it the string's bytes. One line of the cache holds both.
    pub const SHORT_STRING: Pool = Pool(5);

    /// The pool of a shape that has a size of its own. A string there has its bytes elsewhere.
    fn fixed(shape: Shape) -> Option<Pool> {
        FIXED.iter().position(|&(other, _)| other == shape).map(|index| Pool(index as u8))
    }

    /// The pool for `bytes` of `Shape::Slots` or `Shape::Raw`, unless that is a large object.
    #[inline(always)]
    pub const fn sized(shape: Shape, bytes: usize) -> Option<Pool> {
        if bytes > LARGEST_CELL {
            return None;
        }
        let first = FIXED.len() + if matches!(shape, Shape::Raw) { CLASSES.len() } else { 0 };
        Some(Pool(first as u8 + CLASS_OF_GRANULES[bytes.div_ceil(GRANULE)]))
    }

    #[inline(always)]
    pub const fn cell_size(self) -> usize {
        let index = self.0 as usize;
        if index < FIXED.len() { FIXED[index].1 } else { CLASSES[(index - FIXED.len()) % CLASSES.len()] }
    }

    /// Where in a `Space` this pool's bump pointer is.
    pub const fn cursor_offset(self) -> usize {
        std::mem::offset_of!(Space, free_ranges) + self.0 as usize * size_of::<FreeRange>()
    }

    pub fn at_cursor_offset(offset: usize) -> Pool {
        Pool(((offset - Pool(0).cursor_offset()) / size_of::<FreeRange>()) as u8)
    }

    fn shape(self) -> Shape {
        match FIXED.get(self.0 as usize) {
            Some(&(shape, _)) => shape,
            None if (self.0 as usize) < FIXED.len() + CLASSES.len() => Shape::Slots,
            None => Shape::Raw,
        }
    }
}

/// Where the object of `value` is, if it has one, given the start of its arena.
#[inline(always)]
fn address_in(base: usize, value: Value) -> Option<usize> {
    if value.is_fixnum() || value.is_subr() {
        return None;
    }
    Some(value.address() + if value.is_symbol() { base } else { 0 })
}

/// The free cells that a pool is handing out.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct FreeRange {
    cursor: usize,
    limit: usize,
}

/// Where a pool finds its next run.
#[derive(Default)]
struct Supply {
    /// The cells of the current block that were not searched yet.
    unsearched: std::ops::Range<usize>,
    /// Blocks with enough free cells to be worth searching.
    recyclable: Vec<u32>,
}

#[repr(C)]
pub struct Space {
    free_ranges: [FreeRange; POOLS],
    /// The side byte of `address` is at `address / GRANULE + side_bias`.
    pub side_bias: usize,
    pub base: usize,
    attention: Attention,
    supplies: [Supply; POOLS],
    blocks: Blocks,
    /// Blocks that hold young objects.
    young_blocks: Vec<u32>,
    /// The large objects that outlived the last collection and are still young.
    spared: Vec<usize>,
    /// Old granules that were stored into.
    log: Vec<usize>,
    /// The blocks of a mapped image. Their objects stay old for good, so no collection walks them.
    image_blocks: usize,
    /// The granules of the image that were ever stored into: its only links to other objects.
    image_stores: hashbrown::HashSet<usize>,
    /// What is left before the next collection: bytes, or under stress allocations.
    budget: isize,
    nursery: usize,
    stress: Option<usize>,
    pub old_bytes: usize,
    old_limit: usize,
    /// How many runs were found between old cells since the last full collection.
    holes_used: usize,
    /// The blocks that were granted beyond the usual allowance, since that ran out.
    overdraft: usize,
    /// Whether Lisp is still to be told that it did.
    pub is_exhausted: bool,
    pub collections: u64,
    /// By pool, the bytes that were ever handed out, and last those of large objects of each shape.
    allocated: [u64; POOLS + 2],
    /// The weak tables of the image, which no collection would come upon.
    image_weak_tables: Vec<crate::HashTable>,
    /// Is told of the bytes of each run of cells and each large object, as they are handed out.
    pub(crate) probe: Option<fn(usize)>,
    arena: Arena,
    side: Reservation,
}

impl Space {
    pub fn new(stress: Option<usize>, attention: Attention) -> io::Result<Space> {
        let arena = Reservation::within_limit(ARENA, 2)?.moved_to(PREFERRED_BASE);
        arena.prefer_huge_pages(0);
        arena::avoid_slow_page(&arena, 0);
        Space::in_arena(arena, stress, attention)
    }

    fn in_arena(arena: Reservation, stress: Option<usize>, attention: Attention) -> io::Result<Space> {
        let base = arena.range().start;
        // There the bias is zero, which shortens the write barrier.
        let side = Reservation::new((arena.range().len() / GRANULE).next_multiple_of(HUGE_PAGE))?
            .moved_to(base / GRANULE);
        let mut space = Space {
            free_ranges: [FreeRange::default(); POOLS],
            side_bias: side.range().start.wrapping_sub(base / GRANULE),
            base,
            attention,
            supplies: std::array::from_fn(|_| Supply::default()),
            blocks: Blocks::new(arena.range().len() / BLOCK - SPARE_BLOCKS),
            young_blocks: Vec::new(),
            spared: Vec::new(),
            log: Vec::new(),
            image_blocks: 0,
            image_stores: Default::default(),
            budget: 0,
            nursery: NURSERY_RAMP_START,
            stress,
            old_bytes: 0,
            old_limit: *OLD_GROWTH.start(),
            holes_used: 0,
            overdraft: 0,
            is_exhausted: false,
            collections: 0,
            allocated: [0; _],
            probe: None,
            image_weak_tables: Vec::new(),
            arena: Arena::new(arena, stress.is_some()),
            side,
        };
        space.reset_budget();
        // Symbols take the first block, so that the built-in ones have known offsets.
        space.refill(Pool::SYMBOL);
        Ok(space)
    }

    /// An uninitialized cell. The caller fills it before the next safepoint.
    #[inline(always)]
    pub fn allocate(&mut self, pool: Pool) -> *mut u64 {
        let index = pool.0 as usize;
        if self.free_ranges[index].cursor == self.free_ranges[index].limit {
            self.refill(pool);
        }
        let cell = self.free_ranges[index].cursor;
        self.free_ranges[index].cursor = cell + pool.cell_size();
        cell as *mut u64
    }

    #[inline(always)]
    pub fn allocate_sized(&mut self, shape: Shape, bytes: usize) -> *mut u64 {
        match Pool::sized(shape, bytes) {
            Some(pool) => self.allocate(pool),
            None => self.allocate_large(shape, bytes),
        }
    }

    #[inline(always)]
    pub fn has_room(&mut self, bytes: usize) -> bool {
        bytes <= LARGEST_CELL || self.blocks.has_room(bytes.div_ceil(BLOCK))
    }

    /// The blocks that live data may take. The rest lets any primitive copy it, and a handler run.
    fn allowance(&self) -> usize {
        self.blocks.capacity / 16 * 7 + self.overdraft
    }

    /// After a full collection: sets `is_exhausted` if too much is live.
    fn review_allowance(&mut self) {
        if self.blocks.taken > self.allowance() {
            self.overdraft += self.blocks.taken - self.allowance() + self.blocks.capacity / 64;
            // The error is likely to free most of it.
            (self.is_exhausted, self.old_limit) = (true, 0);
        } else if self.blocks.taken + self.overdraft < self.allowance() {
            self.overdraft = 0;
        }
    }

    #[inline(always)]
    fn take_blocks(&mut self, span: usize, purpose: Use) -> u32 {
        let first = self.blocks.take(span, purpose);
        self.arena.reach(self.block_start(first) + span * BLOCK);
        first
    }

    pub(crate) fn dismiss_helper(&mut self) {
        self.arena.dismiss_helper();
    }

    #[inline(never)]
    fn allocate_large(&mut self, shape: Shape, bytes: usize) -> *mut u64 {
        // With some slack, an object fits where one that was a little smaller has died.
        let least = bytes.div_ceil(BLOCK);
        let span = least.next_multiple_of((least.next_power_of_two() / 32).clamp(1, MAX_SLACK / BLOCK));
        let block = self.take_blocks(span, Use::Large(shape, span as u32));
        self.young_blocks.push(block);
        let start = self.block_start(block);
        self.side_bytes(start, if shape == Shape::Raw { GRANULE } else { bytes.next_multiple_of(GRANULE) })
            .fill(YOUNG);
        self.allocated[POOLS + usize::from(shape == Shape::Raw)] += bytes as u64;
        self.spend(span * BLOCK, 1);
        start as *mut u64
    }

    /// Opens the next run of free cells, once the last is used up.
    #[inline(never)]
    pub fn refill(&mut self, pool: Pool) {
        self.open_run(pool, pool.cell_size());
    }

    /// Gives up what is left of the run for one of at least `bytes`, which are a few cells.
    pub fn refill_for(&mut self, pool: Pool, bytes: usize) {
        self.close_run(pool.0 as usize);
        self.open_run(pool, bytes);
    }

    #[inline(always)]
    fn close_run(&mut self, index: usize) {
        let FreeRange { cursor, limit } = std::mem::take(&mut self.free_ranges[index]);
        if cursor < limit {
            self.side_bytes(cursor, limit - cursor).fill(FREE);
            self.allocated[index] -= (limit - cursor) as u64;
        }
    }

    #[inline(always)]
    fn open_run(&mut self, pool: Pool, least: usize) {
        let (index, size) = (pool.0 as usize, pool.cell_size());
        let (start, mut end) = loop {
            let unsearched = self.supplies[index].unsearched.clone();
            if let Some((start, end)) = self.find_free_range(unsearched, size, least) {
                self.holes_used += 1;
                if end - start >= least {
                    break (start, end);
                }
                self.supplies[index].unsearched.start = end;
                continue;
            }
            let recycled = self.supplies[index].recyclable.pop();
            let block = recycled.unwrap_or_else(|| self.take_blocks(1, Use::Cells(pool)));
            self.young_blocks.push(block);
            let cells = self.block_start(block)..self.block_start(block) + BLOCK / size * size;
            self.supplies[index].unsearched = cells.clone();
            if recycled.is_none() {
                break (cells.start, cells.end);
            }
        };
        if self.stress.is_some() {
            // Compiled code allocates inline, so only short runs let allocations be counted.
            end = start + least;
        }
        self.supplies[index].unsearched.start = end;
        self.side_bytes(start, end - start).fill(YOUNG);
        self.free_ranges[index] = FreeRange { cursor: start, limit: end };
        self.allocated[index] += (end - start) as u64;
        self.spend(end - start, 1);
    }

    fn find_free_range(
        &mut self,
        cells: std::ops::Range<usize>,
        size: usize,
        least: usize,
    ) -> Option<(usize, usize)> {
        if cells.is_empty() {
            return None;
        }
        let (is_stressed, stride) = (self.stress.is_some(), size / GRANULE);
        let states = self.side_bytes(cells.start, cells.len());
        let mut first = 0;
        while *states.get(first)? != FREE {
            first += stride;
        }
        // No granule of a free cell is in use, so the run ends at the next one that is.
        let rest = &states[first..];
        let rest = if is_stressed { &rest[..rest.len().min(least / GRANULE)] } else { rest };
        let free = memchr::memchr2(OLD, LOGGED, rest).unwrap_or(rest.len());
        Some((cells.start + first * GRANULE, cells.start + (first + free) * GRANULE))
    }

    /// Counts memory outside the heap that only a full collection frees, so that it hastens one.
    pub fn spend_outside(&mut self, bytes: usize) {
        self.old_limit = self.old_limit.saturating_sub(bytes);
        self.spend(bytes, 0);
    }

    /// Brings the next collection as much nearer as allocating `bytes` would.
    pub(crate) fn hasten_collection(&mut self, bytes: usize) {
        self.spend(bytes, 0);
    }

    fn spend(&mut self, bytes: usize, allocations: usize) {
        if let Some(probe) = self.probe.filter(|_| allocations > 0) {
            probe(bytes);
        }
        self.budget -= if self.stress.is_some() { allocations } else { bytes } as isize;
        if self.wants_collection() {
            self.attention.store(true, Relaxed);
        }
    }

    /// Gives objects more time to die if many have just survived, and less if few have, or most.
    fn adapt_nursery(&mut self, survived: usize) {
        let wanted = if survived > self.nursery / 2 { 0 } else { 32 * survived };
        let least = (self.nursery + NURSERY_RAMP_STEP).min(*NURSERY.start());
        self.nursery = wanted.clamp(self.nursery / 2, 2 * self.nursery).clamp(least, *NURSERY.end());
    }

    fn reset_budget(&mut self) {
        self.budget = self.stress.unwrap_or(self.nursery) as isize;
    }

    fn block_start(&self, block: u32) -> usize {
        self.base + block as usize * BLOCK
    }

    #[inline(always)]
    fn side_byte(&self, address: usize) -> *mut u8 {
        debug_assert!(self.arena.range().contains(&address));
        (address / GRANULE).wrapping_add(self.side_bias) as *mut u8
    }

    #[inline(always)]
    fn state(&self, address: usize) -> u8 {
        // SAFETY: every address in the arena has a side byte.
        unsafe { *self.side_byte(address) }
    }

    #[inline(always)]
    fn side_bytes(&mut self, address: usize, bytes: usize) -> &mut [u8] {
        debug_assert!(self.side_byte(address) as usize + bytes / GRANULE <= self.side.range().end);
        // SAFETY: callers name a range of the arena, and `&mut self` makes the slice unique.
        unsafe { std::slice::from_raw_parts_mut(self.side_byte(address), bytes / GRANULE) }
    }

    /// Stores into an object, through the write barrier.
    ///
    /// # Safety
    /// `slot` is a value slot of a live object.
    #[inline(always)]
    pub unsafe fn store(&mut self, slot: *mut Value, value: Value) {
        // SAFETY: the caller's promise.
        unsafe { slot.write(value) };
        if !value.is_fixnum() {
            self.note_store(slot as usize);
        }
    }

    #[inline(always)]
    pub fn note_store(&mut self, slot: usize) {
        if self.state(slot) == OLD {
            self.log_granule(slot);
        }
    }

    #[inline(always)]
    pub(crate) fn note_stores(&mut self, slots: std::ops::Range<usize>) {
        let (first, end) = (slots.start / GRANULE * GRANULE, slots.end.next_multiple_of(GRANULE));
        if self.side_bytes(first, end - first).contains(&OLD) {
            (first..end).step_by(GRANULE).for_each(|granule| self.note_store(granule));
        }
    }

    #[inline(never)]
    fn log_granule(&mut self, slot: usize) {
        self.side_bytes(slot, GRANULE)[0] = LOGGED;
        self.log.push(slot & !(GRANULE - 1));
    }

    #[inline(always)]
    fn address_of(&self, value: Value) -> Option<usize> {
        address_in(self.base, value)
    }

    /// Whether `value` has outlived a collection, or needs none. During one: whether it survives so far.
    #[inline]
    pub fn is_old(&self, value: Value) -> bool {
        self.address_of(value).is_none_or(|address| self.state(address) >= OLD)
    }

    /// Has the barrier log the next store into a cons, which is old from now on. It is in the log already, for what it holds.
    pub fn watch(&mut self, cons: crate::Cons) {
        let address = Value::from(cons).address();
        if std::mem::replace(&mut self.side_bytes(address, GRANULE)[0], OLD) == YOUNG {
            self.log.push(address);
            self.old_bytes += GRANULE;
        }
    }

    /// The old granules that were stored into since the last collection, in that order.
    pub fn logged_granules(&self) -> &[usize] {
        &self.log
    }

    pub fn is_stressed(&self) -> bool {
        self.stress.is_some()
    }

    pub fn wants_collection(&self) -> bool {
        self.budget <= 0
    }

    /// Whether finding runs between old cells has cost several times what a full collection would. The few survivors of each
    /// minor collection soon die, but cut up the free cells until then.
    fn is_too_fragmented(&self) -> bool {
        const FEWEST_HOLES: usize = 20_000;
        const OLD_BYTES_PER_HOLE: usize = 16;
        self.holes_used > FEWEST_HOLES + self.old_bytes / OLD_BYTES_PER_HOLE
    }

    pub fn wants_full_collection(&self) -> bool {
        self.old_bytes > self.old_limit
            || self.stress.is_none() && self.is_too_fragmented()
            || self.blocks.taken > self.allowance() + self.blocks.capacity / 32
            || self.stress.is_some() && self.collections % 16 == 15
    }
}
