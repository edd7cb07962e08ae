//! Marking: making old whatever can be reached.

use super::blocks::{BLOCK, Use};
use super::{FREE, GRANULE, OLD, Pool, Shape, Space, YOUNG};
use crate::object::internals::StringCell;
use crate::value::tag;
use crate::{Cons, T, Value};
use tracer::memory::prefetch;

/// A collection in progress. `finish` frees what was not marked.
pub struct Collection<'a> {
    pub space: &'a mut Space,
    pub full: bool,
    /// What is old beyond this counts as having survived.
    pub(super) old_bytes_before: usize,
    /// Marked objects whose contents are not marked yet.
    pending: Vec<(usize, Shape)>,
    /// The same, of the conses that `trace_conses` has yet to come back to.
    forks: Vec<Cons>,
    /// Large young objects that a stack refers to. They stay young unless something else does too, and so die in a minor
    /// collection. But all their granules after the first become old, so that the barrier logs stores and each is scanned once.
    pub(super) spared: Vec<usize>,
    /// Those of them whose contents are not marked yet.
    unscanned: Vec<(usize, Shape)>,
    /// Weak tables whose entries are not marked yet.
    pub(super) weak_tables: super::weak::WeakTables,
}

impl Space {
    pub fn begin_collection(&mut self, full: bool) -> Collection<'_> {
        for index in 0..self.free_ranges.len() {
            self.close_run(index);
            self.supplies[index].unsearched = 0..0;
        }
        if self.stress.is_some() {
            self.verify();
        }
        let mut log = std::mem::take(&mut self.log);
        let image_end = self.block_start(self.image_blocks as u32);
        self.image_stores.extend(log.iter().filter(|&&granule| granule < image_end));
        if full {
            self.make_all_young();
            log.clear();
            log.extend(&self.image_stores);
        }
        let mut collection = Collection {
            old_bytes_before: self.old_bytes,
            space: self,
            full,
            pending: Vec::new(),
            forks: Vec::new(),
            spared: Vec::new(),
            unscanned: Vec::new(),
            weak_tables: Default::default(),
        };
        if full {
            collection.defer_image_weak_tables(&mut log);
        }
        for granule in log.drain(..) {
            collection.space.side_bytes(granule, GRANULE)[0] = OLD;
            // SAFETY: the granule is part of an old object, whose words are all values, padding included.
            let [first, second] = unsafe { *(granule as *const [Value; 2]) };
            collection.mark(first);
            collection.mark(second);
        }
        collection.space.log = log;
        collection
    }

    fn make_all_young(&mut self) {
        let (first, blocks) = (self.image_blocks, self.blocks.uses.len());
        self.side_bytes(self.block_start(first as u32), (blocks - first) * BLOCK)
            .iter_mut()
            .for_each(|state| *state = (*state).min(YOUNG));
        self.young_blocks = (first as u32..blocks as u32).collect();
        self.supplies.iter_mut().for_each(|supply| supply.recyclable.clear());
        (self.old_bytes, self.holes_used) = (0, 0);
    }

    /// The start and shape of the cell that holds `address`, whether it is free or not.
    pub(super) fn cell_at(&self, address: usize) -> Option<(usize, Shape)> {
        let block = address.wrapping_sub(self.base) / BLOCK;
        match *self.blocks.uses.get(block)? {
            Use::Free => None,
            Use::Large(shape, _) => Some((self.block_start(block as u32), shape)),
            Use::Continued(first) => self.cell_at(self.block_start(first)),
            Use::Cells(pool) => {
                let (start, size) = (self.block_start(block as u32), pool.cell_size());
                let offset = (address - start) / size * size;
                (offset + size <= BLOCK).then(|| (start + offset, pool.shape()))
            }
        }
    }
}

/// The words of an object that are values.
pub(super) struct Contents(*const [Value]);

impl std::ops::Deref for Contents {
    type Target = [Value];

    #[inline(always)]
    fn deref(&self) -> &[Value] {
        // SAFETY: whoever called `contents` promised this.
        unsafe { &*self.0 }
    }
}

/// # Safety
/// `address` is an initialized object of this shape, which is neither freed nor changed while the result is used.
#[inline(always)]
pub(super) unsafe fn contents(address: usize, shape: Shape) -> Contents {
    let words = match shape {
        Shape::Float | Shape::Raw => 0,
        Shape::Cons => 2,
        Shape::Symbol => Pool::SYMBOL.cell_size() / 8,
        Shape::String => Pool::STRING.cell_size() / 8,
        Shape::Table => Pool::TABLE.cell_size() / 8,
        // SAFETY: such an object starts with its count.
        Shape::Slots => 1 + (unsafe { *(address as *const usize) } >> 2),
    };
    Contents(std::ptr::slice_from_raw_parts(address as *const Value, words))
}

/// Whether the string at `address` is a short one whose bytes are still in its cell. A long one can have its bytes right behind it
/// only as the last cell of a block, which is not so aligned.
#[inline(always)]
pub(super) fn holds_own_bytes(address: usize, string: &[Value]) -> bool {
    let data = string[std::mem::offset_of!(StringCell, data) / 8];
    address.is_multiple_of(Pool::SHORT_STRING.cell_size())
        && data.address() == address + size_of::<StringCell>()
}

#[inline(always)]
pub(super) fn shape_of(value: Value) -> Shape {
    match value.tag() {
        tag::CONS => Shape::Cons,
        tag::FLOAT => Shape::Float,
        tag::SYMBOL => Shape::Symbol,
        tag::STRING => Shape::String,
        tag::TABLE => Shape::Table,
        tag::BIGNUM | tag::BYTES => Shape::Raw,
        _ => Shape::Slots,
    }
}

impl Collection<'_> {
    #[inline(always)]
    pub fn mark(&mut self, value: Value) {
        let Some(address) = self.space.address_of(value) else { return };
        if self.space.state(address) == YOUNG {
            self.promote(address, shape_of(value));
        }
    }

    #[inline(always)]
    fn promote(&mut self, address: usize, shape: Shape) {
        self.space.side_bytes(address, GRANULE)[0] = OLD;
        match shape {
            Shape::Float => self.space.old_bytes += GRANULE,
            Shape::Raw => self.space.old_bytes += self.space.size_of_cell(address),
            _ => self.pending.push((address, shape)),
        }
    }

    /// Runs `mark` for objects that are kept only for their last use. A larger nursery would not save marking them.
    pub(crate) fn mark_dying(&mut self, mark: impl FnOnce(&mut Self)) {
        let before = self.space.old_bytes;
        mark(self);
        self.old_bytes_before += self.space.old_bytes - before;
    }

    /// Marks what `word` would refer to as a pointer into an object, or as a symbol.
    #[inline(always)]
    pub fn mark_ambiguous(&mut self, word: u64) {
        if self.may_refer(word) {
            self.mark_possible_reference(word, false);
        }
    }

    /// The same for a word that each collection looks at anew, so that its object need not become old.
    #[inline(always)]
    pub fn mark_stack_word(&mut self, word: u64) {
        if self.may_refer(word) {
            self.mark_possible_reference(word, !self.full);
        }
    }

    #[inline(always)]
    fn may_refer(&self, word: u64) -> bool {
        let used = self.space.blocks.uses.len() * BLOCK;
        (word as usize).wrapping_sub(self.space.base) < used
            || Value(word).is_symbol() && (word as usize) < used
    }

    /// Says whether the young object is among the `spared` now.
    fn spare(&mut self, cell: usize, shape: Shape) -> bool {
        const MOST: usize = 8;
        if self.space.size_of_cell(cell) < BLOCK {
            return false;
        } else if !self.spared.contains(&cell) && self.spared.len() < MOST {
            self.spared.push(cell);
            self.unscanned.push((cell, shape));
        }
        self.spared.contains(&cell)
    }

    fn mark_possible_reference(&mut self, word: u64, may_spare: bool) {
        let as_symbol = Value(word).is_symbol().then(|| self.space.base.wrapping_add(word as usize));
        // Optimized code may hold a symbol's offset without its tag, but only on the way to its address.
        for address in [Some(word as usize), as_symbol].into_iter().flatten() {
            if let Some((cell, shape)) = self.space.cell_at(address)
                && (address == word as usize || shape == Shape::Symbol)
                && self.space.state(cell) == YOUNG
                && !(may_spare && self.spare(cell, shape))
            {
                // SAFETY: only initialized cells are young at a safepoint.
                let contents = unsafe { contents(cell, shape) };
                let may_be_entries = self.full && shape == Shape::Slots;
                match may_be_entries.then(|| super::weak::weak_table_of_entries(cell, &contents)).flatten() {
                    Some(table) => self.mark(table.into()),
                    None => self.promote(cell, shape),
                }
            }
        }
    }

    /// Marks what a marked cons holds, and goes on into a newly marked cons without queueing it.
    #[inline(always)]
    fn trace_conses(&mut self, mut cons: Cons) {
        let (bias, mut count, mut forks) = (self.space.side_bias, 0, std::mem::take(&mut self.forks));
        let claim = |value: Value| {
            let state = (value.0 as usize / GRANULE).wrapping_add(bias) as *mut u8;
            // SAFETY: a cons is in the arena, so it has a side byte.
            unsafe { *state == YOUNG && state.replace(OLD) == YOUNG }
        };
        loop {
            count += 1;
            let mut next = None;
            // The nearer part is followed first: that retraces the order of allocation, which the processor can foresee.
            let (car, cdr, here) = (cons.car(), cons.cdr(), Value::from(cons).0);
            for part in if car.0.abs_diff(here) <= cdr.0.abs_diff(here) { [cdr, car] } else { [car, cdr] } {
                match part.as_cons() {
                    Some(inner) if claim(part) => {
                        if let Some(later) = next.replace(inner) {
                            prefetch(later.0.address());
                            forks.push(later);
                        }
                    }
                    Some(_) => {}
                    None => self.mark(part),
                }
            }
            match next.or_else(|| forks.pop()) {
                Some(inner) => cons = inner,
                None => break,
            }
        }
        (self.forks, self.space.old_bytes) = (forks, self.space.old_bytes + count * GRANULE);
    }

    /// Marks everything that the marked objects reach.
    pub fn trace(&mut self) {
        // An object waits here while a few others are traced, which gives its memory time to arrive.
        const WAITING: usize = 8;
        let (mut queue, mut first, mut end) = ([(0, Shape::Raw); WAITING], 0, 0);
        loop {
            while end - first < WAITING
                && let Some(object) = self.pending.pop()
            {
                prefetch(object.0);
                (queue[end % WAITING], end) = (object, end + 1);
            }
            if first == end {
                let Some((address, shape)) = self.unscanned.pop() else { return };
                self.scan_spared(address, shape);
                continue;
            }
            let (address, shape) = queue[first % WAITING];
            first += 1;
            if shape == Shape::Cons {
                self.trace_conses(Cons(Value(address as u64 + tag::CONS)));
                continue;
            }
            let contents = self.open(address, shape);
            self.mark_all(&contents);
        }
    }

    #[cold]
    fn scan_spared(&mut self, address: usize, shape: Shape) {
        if self.space.state(address) != YOUNG || shape == Shape::Raw {
            return;
        }
        let (is_new, old_bytes) = (!self.space.spared.contains(&address), self.space.old_bytes);
        // SAFETY: only initialized cells are young at a safepoint.
        let values = if is_new { self.open(address, shape) } else { unsafe { contents(address, shape) } };
        self.space.side_bytes(address, GRANULE)[0] = YOUNG;
        self.space.old_bytes = old_bytes;
        self.mark_all(if is_new { &values } else { &values[..GRANULE / size_of::<Value>()] });
    }

    #[inline(always)]
    fn mark_all(&mut self, values: &[Value]) {
        let (rows, rest) = values.as_chunks::<16>();
        // Large vectors are often full of nil, t or small numbers.
        for row in rows.iter().filter(|row| row.iter().fold(0, |bits, value| bits | value.0) > T.0) {
            row.iter().for_each(|&value| self.mark(value));
        }
        rest.iter().for_each(|&value| self.mark(value));
    }

    /// Marks `value` alone, and returns what it holds, which the caller must mark.
    pub(super) fn mark_shallowly(&mut self, value: Value) -> Contents {
        debug_assert!(self.pending.is_empty());
        self.mark(value);
        self.pending.pop().map_or(Contents(&[]), |(address, shape)| self.open(address, shape))
    }

    /// Makes all of a pending object old, and returns its contents.
    #[inline(always)]
    fn open(&mut self, address: usize, shape: Shape) -> Contents {
        // SAFETY: only initialized cells are young at a safepoint, and the shape came from a tag or block.
        let values = unsafe { contents(address, shape) };
        if shape == Shape::Table && self.full {
            self.defer_weak_entries(address);
        }
        let mut bytes = size_of_val(&*values).next_multiple_of(GRANULE);
        if bytes > size_of_val(&*values) {
            // SAFETY: cells are whole granules. A logged granule is read whole, so padding must be a value.
            unsafe { (address as *mut u64).add(values.len()).write(0) };
        } else if shape == Shape::String && holds_own_bytes(address, &values) {
            bytes = Pool::SHORT_STRING.cell_size();
        }
        self.space.old_bytes += bytes;
        self.space.side_bytes(address, bytes).fill(OLD);
        values
    }
}

impl Space {
    /// Whether a word that may be anything is a reference to a live symbol or object with slots.
    pub fn holds(&self, word: Value) -> bool {
        let shape = if word.is_symbol() { Shape::Symbol } else { Shape::Slots };
        let address =
            self.address_of(word).filter(|_| word.is_symbol() || word.is_object() || word.is_closure());
        address.is_some_and(|address| {
            self.cell_at(address) == Some((address, shape)) && self.state(address) != FREE
        })
    }

    /// The start of each block that has cells, and their shape and size.
    pub(super) fn used_blocks(&self) -> impl Iterator<Item = (usize, Shape, usize)> {
        (0..).zip(&self.blocks.uses).filter_map(|(block, &purpose)| match purpose {
            Use::Cells(pool) => Some((self.block_start(block), pool.shape(), pool.cell_size())),
            Use::Large(shape, span) => Some((self.block_start(block), shape, span as usize * BLOCK)),
            Use::Free | Use::Continued(_) => None,
        })
    }

    pub(super) fn old_cells(&self, start: usize, size: usize) -> impl Iterator<Item = usize> {
        (0..(BLOCK / size).max(1))
            .map(move |index| start + index * size)
            .filter(|&cell| self.state(cell) >= OLD)
    }

    /// Visits the address and the shape of each old object.
    pub(super) fn for_each_old(&self, mut visit: impl FnMut(usize, Shape)) {
        for (start, shape, size) in self.used_blocks() {
            self.old_cells(start, size).for_each(|cell| visit(cell, shape));
        }
    }

    pub(super) fn size_of_cell(&self, address: usize) -> usize {
        match self.blocks.uses[(address - self.base) / BLOCK] {
            Use::Cells(pool) => pool.cell_size(),
            Use::Large(_, span) => span as usize * BLOCK,
            Use::Free | Use::Continued(_) => 0,
        }
    }
}
