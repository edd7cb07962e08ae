//! Saving the heap to a file, and mapping it back.
//!
//! The file holds a header, a word for each block, and the arena, in whole huge pages. The start of the arena, which a run
//! changes all over, is read into a huge page. The rest is mapped privately. Every object in the file is old, and no block has a
//! free cell before one in use.
//! If the arena is not where the file expects it, each address in it is moved.

use super::arena::avoid_slow_page;
use super::blocks::{BLOCK, Blocks, Use};
use super::mark::contents;
use super::{FREE, GRANULE, HUGE_PAGE, OLD, POOLS, Pool, Shape, Space};
use crate::heap::RawHeap;
use crate::object::internals::RawClosure;
use crate::value::tag;
use crate::{HashTable, Heap, NIL, Runs, Value, state};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

const MAGIC: u64 = u64::from_le_bytes(*b"spoorimg");
/// The magic number, the key, the arena's address, its blocks, and the roots.
const HEADER_WORDS: usize = 4 + ROOTS;
const ROOTS: usize = 6;
const SHAPES: [Shape; 2] = [Shape::Slots, Shape::Raw];

/// A block's word has its use below this bit, and above it how many of its granules are taken.
const TAKEN_SHIFT: u32 = 40;

/// Where the arena starts in a file of so many blocks, and where it ends.
fn layout(blocks: usize) -> [usize; 2] {
    let arena = (8 * (HEADER_WORDS + blocks)).next_multiple_of(HUGE_PAGE);
    [arena, arena + (blocks * BLOCK).next_multiple_of(HUGE_PAGE)]
}

fn encode(purpose: Use) -> u64 {
    match purpose {
        Use::Free => 0,
        Use::Cells(pool) => 1 | u64::from(pool.0) << 8,
        Use::Continued(first) => 2 | u64::from(first) << 8,
        Use::Large(shape, span) => (3 + u64::from(shape == Shape::Raw)) | u64::from(span) << 8,
    }
}

fn decode(word: u64) -> Option<Use> {
    let datum = (word >> 8) as u32;
    Some(match word as u8 {
        0 => Use::Free,
        1 if (datum as usize) < POOLS => Use::Cells(Pool(datum as u8)),
        2 => Use::Continued(datum),
        kind => Use::Large(*SHAPES.get(usize::from(kind).checked_sub(3)?)?, datum),
    })
}

fn read_words(file: &File, first: usize, count: usize) -> Option<Vec<u64>> {
    let mut bytes = vec![0; 8 * count];
    file.read_exact_at(&mut bytes, 8 * first as u64).ok()?;
    Some(bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect())
}

fn moved(value: Value, distance: u64) -> Value {
    let is_address = !(value.is_fixnum() || value.is_symbol() || value.is_subr());
    if is_address { Value(value.0.wrapping_add(distance)) } else { value }
}

impl Space {
    /// Visits each slot of each old object.
    fn for_each_slot(&self, mut visit: impl FnMut(*mut Value)) {
        self.for_each_old(|cell, shape| {
            // SAFETY: an old cell is an initialized object of its block's shape.
            let count = unsafe { contents(cell, shape) }.len();
            (0..count).for_each(|index| visit((cell as *mut Value).wrapping_add(index)));
        });
    }

    /// Changes each address in each old object by `distance`.
    fn relocate(&mut self, distance: u64) {
        if distance != 0 {
            // SAFETY: the slot is one of a live object. Nothing follows an address until the objects are there.
            self.for_each_slot(|slot| unsafe { *slot = moved(*slot, distance) });
        }
    }
}

state! {
    WEAK_TABLES: Value;
}

impl Heap {
    pub(crate) fn image_roots(&mut self) -> [&mut Value; ROOTS] {
        let [unibyte, multibyte] = &mut self.empty_strings;
        [
            &mut self.initial_obarray,
            &mut self.current_buffer,
            &mut self.buffers,
            &mut self.empty_vector,
            unibyte,
            multibyte,
        ]
    }
}

#[easy_ext::ext(RawImage)]
pub impl Heap {
    /// Call this after a full collection, before `write_image`.
    fn prepare_image(&mut self) {
        let (mut closures, mut texts, mut weak_tables) = (Vec::new(), Vec::new(), Vec::new());
        self.space().for_each_slot(|slot| {
            // SAFETY: the slot is one of a live object.
            let value = unsafe { *slot };
            closures.extend(value.as_closure());
            texts.extend(Runs::of(value));
        });
        // The keys of their properties are about to move.
        texts.into_iter().for_each(|runs| runs.forget_keys(self));
        // Translated code lives outside the heap.
        closures.into_iter().for_each(|closure| closure.link_slot().set(self, 0, NIL));
        self.space().for_each_old(|cell, shape| {
            let table = (shape == Shape::Table).then_some(HashTable(Value(cell as u64 + tag::TABLE)));
            weak_tables.extend(table.filter(|table| table.weakness().is_some()));
        });
        WEAK_TABLES.set(self, self.list_of(weak_tables));
    }

    /// Writes an image that only `map_image` with the same key accepts.
    fn write_image(&mut self, mut out: impl Write, key: u64) -> io::Result<()> {
        let mut copy = self.compacted()?;
        let (base, blocks) = (copy.space().base, copy.space().blocks.uses.len());
        let (distance, [arena, _]) = (self.space().base.wrapping_sub(base) as u64, layout(blocks));
        let mut words = vec![MAGIC, key, self.space().base as u64, blocks as u64];
        words.extend(copy.image_roots().map(|root| moved(*root, distance).0));
        words.extend((0..blocks).map(|block| {
            let states = copy.space().side_bytes(base + block * BLOCK, BLOCK);
            let taken = states.iter().rposition(|&state| state != FREE).map_or(0, |last| last as u64 + 1);
            encode(copy.space().blocks.uses[block]) | taken << TAKEN_SHIFT
        }));
        let mut head: Vec<u8> = words.into_iter().flat_map(u64::to_ne_bytes).collect();
        head.resize(arena, 0);
        out.write_all(&head)?;
        copy.space().relocate(distance);
        // SAFETY: these blocks are mapped, and nothing writes to them during the call.
        let bytes = unsafe { std::slice::from_raw_parts(base as *const u8, blocks * BLOCK) };
        // Linux may cache a huge page that is written at once, from resident memory, in one piece. Mapping that costs a
        // fiftieth of what its small pages would.
        let mut page = head;
        bytes.chunks(HUGE_PAGE).try_for_each(|chunk| {
            page.clear();
            page.extend(chunk);
            page.resize(HUGE_PAGE, 0);
            out.write_all(&page)
        })
    }

    /// Replaces the heap of a machine that has run no Lisp. `Ok(false)` means that the file is no whole image
    /// of this key, and nothing has changed. After an error the machine must not be used.
    fn map_image(&mut self, file: &File, key: u64) -> io::Result<bool> {
        let header = read_words(file, 0, HEADER_WORDS);
        let Some(&[MAGIC, found, base, blocks, ref roots @ ..]) = header.as_deref() else {
            return Ok(false);
        };
        let (blocks, capacity) = (blocks as usize, self.space().blocks.capacity);
        if found != key
            || !(1..=capacity / 2).contains(&blocks)
            || file.metadata().map_or(true, |data| data.len() < layout(blocks)[1] as u64)
        {
            return Ok(false);
        }
        let Some(words) = read_words(file, HEADER_WORDS, blocks) else { return Ok(false) };
        let Some(uses) = words.iter().copied().map(decode).collect::<Option<Vec<Use>>>() else {
            return Ok(false);
        };
        let (space, [arena, end]) = (self.space(), layout(blocks));
        // SAFETY: every value that points into the old heap is in the fields that are replaced below.
        unsafe {
            space.side.clear_from(0)?;
            // The first page is already in use, so reading over it saves clearing a new one.
            space.arena.clear_from(HUGE_PAGE)?;
            space.arena.read_file(file, arena, HUGE_PAGE)?;
            space.arena.map_file(file, arena, HUGE_PAGE..end - arena)?;
        }
        avoid_slow_page(&space.side, 0);
        avoid_slow_page(&space.arena, end - arena);
        space.arena.skip_to(space.base + end - arena);
        for (block, word) in (0..).zip(words) {
            let bytes = BLOCK.min((word >> TAKEN_SHIFT) as usize * GRANULE);
            space.side_bytes(space.block_start(block), bytes).fill(OLD);
        }
        space.image_blocks = (end - arena) / BLOCK;
        (space.nursery, space.old_limit) = (super::FIRST_NURSERY, super::FIRST_OLD_LIMIT);
        space.reset_budget();
        space.blocks = Blocks::in_use(uses, space.image_blocks, capacity);
        (space.free_ranges, space.supplies, space.young_blocks, space.log) = (
            [Default::default(); POOLS],
            std::array::from_fn(|_| Default::default()),
            Vec::new(),
            Vec::new(),
        );

        let distance = (space.base as u64).wrapping_sub(base);
        space.relocate(distance);
        self.image_roots()
            .into_iter()
            .zip(roots)
            .for_each(|(root, &word)| *root = moved(Value(word), distance));
        self.named_symbols = Default::default();
        self.char_table_changes.update(|count| count + 1);
        self.known_offsets.take();
        self.has_cons_changed.set(true);
        self.space().image_weak_tables =
            WEAK_TABLES.get(self).items().filter_map(Value::as_hash_table).collect();
        Ok(true)
    }
}
