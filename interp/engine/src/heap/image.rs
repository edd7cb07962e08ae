//! Saving the heap to a file, and mapping it back.
//!
//! The file holds a header, the use of each block, the side bytes and the arena, the last two at multiples of
//! the largest page size. They are mapped privately, so a run touches only the pages that it uses. Every object
//! in them is old. If the arena is not where it was, each address in it is moved.

use super::blocks::{BLOCK, Blocks, Use};
use super::mark::contents;
use super::{GRANULE, Heap, OLD, POOLS, Pool, Shape};
use crate::{NIL, Value, Vm, sym};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

const MAGIC: u64 = u64::from_le_bytes(*b"spoorimg");
const PAGE: usize = 64 << 10;
/// The magic number, the key, the arena's address, its blocks, and the roots.
const HEADER_WORDS: usize = 4 + ROOTS;
const ROOTS: usize = 6;
const SHAPES: [Shape; 2] = [Shape::Slots, Shape::Raw];

/// Where the side bytes and the arena start in a file of so many blocks, and where it ends.
fn layout(blocks: usize) -> [usize; 3] {
    let side = (8 * (HEADER_WORDS + blocks)).next_multiple_of(PAGE);
    let arena = side + (blocks * BLOCK / GRANULE).next_multiple_of(PAGE);
    [side, arena, arena + (blocks * BLOCK).next_multiple_of(PAGE)]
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

impl Heap {
    /// Visits each slot of each old object.
    fn for_each_slot(&self, mut visit: impl FnMut(*mut Value)) {
        for (block, &purpose) in self.blocks.uses.iter().enumerate() {
            let (size, shape) = match purpose {
                Use::Cells(pool) => (pool.cell_size(), pool.shape()),
                Use::Large(shape, _) => (BLOCK, shape),
                Use::Free | Use::Continued(_) => continue,
            };
            for cell in (0..BLOCK / size)
                .map(|index| self.block_start(block as u32) + index * size)
                .filter(|&cell| self.state(cell) >= OLD)
            {
                // SAFETY: an old cell is an initialized object of its block's shape.
                let count = unsafe { contents(cell, shape) }.len();
                (0..count).for_each(|index| visit((cell as *mut Value).wrapping_add(index)));
            }
        }
    }
}

impl Vm {
    fn image_roots(&mut self) -> [&mut Value; ROOTS] {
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

    /// Writes an image that only `load_image` with the same key accepts. No Lisp may be running.
    pub fn save_image(&mut self, mut out: impl Write, key: u64) -> io::Result<()> {
        self.collect_garbage();
        let mut closures = Vec::new();
        // SAFETY: the slot is one of a live object.
        self.heap.for_each_slot(|slot| closures.extend(unsafe { *slot }.as_closure()));
        // Translated code lives outside the heap.
        closures.into_iter().for_each(|closure| closure.link_slot().set(self, 0, NIL));
        self.collect_garbage();
        let blocks = self
            .heap
            .blocks
            .uses
            .iter()
            .rposition(|&purpose| purpose != Use::Free)
            .map_or(0, |last| last + 1);
        let (base, [side, arena, end]) = (self.heap.base, layout(blocks));
        let mut words = vec![MAGIC, key, base as u64, blocks as u64];
        words.extend(self.image_roots().map(|root| root.0));
        words.extend(self.heap.blocks.uses[..blocks].iter().copied().map(encode));
        let mut head: Vec<u8> = words.into_iter().flat_map(u64::to_ne_bytes).collect();
        head.resize(side, 0);
        head.extend_from_slice(self.heap.side_bytes(base, blocks * BLOCK));
        head.resize(arena, 0);
        out.write_all(&head)?;
        // SAFETY: these blocks are mapped, and nothing writes to them during the call.
        out.write_all(unsafe { std::slice::from_raw_parts(base as *const u8, blocks * BLOCK) })?;
        out.write_all(&vec![0; end - arena - blocks * BLOCK])
    }

    /// Replaces the heap of a machine that has run no Lisp. `Ok(false)` means that the file is no whole image
    /// of this key, and nothing has changed. After an error the machine must not be used.
    pub fn load_image(&mut self, file: &File, key: u64) -> io::Result<bool> {
        let header = read_words(file, 0, HEADER_WORDS);
        let Some(&[MAGIC, found, base, blocks, ref roots @ ..]) = header.as_deref() else {
            return Ok(false);
        };
        let (blocks, capacity) = (blocks as usize, self.heap.arena.range().len() / BLOCK);
        if found != key
            || blocks > capacity / 2
            || file.metadata().map_or(true, |data| data.len() != layout(blocks)[2] as u64)
        {
            return Ok(false);
        }
        let Some(uses) = read_words(file, HEADER_WORDS, blocks)
            .and_then(|words| words.into_iter().map(decode).collect::<Option<Vec<Use>>>())
        else {
            return Ok(false);
        };
        let (heap, [side, arena, end]) = (&mut self.heap, layout(blocks));
        // SAFETY: every value that points into the old heap is in the fields that are replaced below.
        unsafe {
            heap.side.map_file(file, side, arena - side)?;
            heap.arena.map_file(file, arena, end - arena)?;
        }
        heap.blocks = Blocks::in_use(uses, (end - arena) / BLOCK, capacity);
        (heap.runs, heap.supplies, heap.young_blocks, heap.log) = (
            [Default::default(); POOLS],
            std::array::from_fn(|_| Default::default()),
            Vec::new(),
            Vec::new(),
        );
        heap.image_blocks = (end - arena) / BLOCK;
        let distance = (heap.base as u64).wrapping_sub(base);
        let moved = |value: Value| {
            if value.is_fixnum() || value.is_symbol() || value.is_subr() {
                value
            } else {
                Value(value.0.wrapping_add(distance))
            }
        };
        if distance != 0 {
            // SAFETY: the slot is one of a live object, and what it points to has moved as far.
            heap.for_each_slot(|slot| unsafe { *slot = moved(*slot) });
        }
        self.image_roots().into_iter().zip(roots).for_each(|(root, &word)| *root = moved(Value(word)));
        self.permanent =
            vec![self.initial_obarray, self.empty_vector, self.empty_strings[0], self.empty_strings[1]];
        self.site_symbols = sym::NO_SITE_SYMBOLS;
        self.char_table_changes += 1;
        self.string_places = Default::default();
        self.stack.set_depth_limit(sym::MAX_LISP_EVAL_DEPTH.value_or_nil(self).as_fixnum().unwrap_or(0));
        Ok(true)
    }
}
