//! What test traces run in: a generational heap that checks its barrier, and helpers that log their calls.
//!
//! A cons has any value in its car and a cons in its cdr. A box holds a float. A vector is a length and three
//! raw words. Objects never move or die: a collection only makes them old.

use crate::values::canonical_float;
use std::mem::offset_of;
use std::ops::Range;
use tracer::backend::Need;
use tracer::ir::{Callee, Class, Evaluator, Op, Outcome, Trace, Vocabulary};
use tracer::{Args, Barrier, Field, Layout, Tag, Width};

const fn tag(name: &'static str, bits: u8) -> Tag {
    Tag { name, mask: 7, bits, immediate: false, sticky: false }
}

pub const FIXNUM: &Tag = &Tag { mask: 3, immediate: true, sticky: true, ..tag("fixnum", 0) };
pub const CONS: &Tag = &Tag { mask: 15, ..tag("cons", 1) };
pub const BOX: &Tag = &Tag { sticky: true, ..tag("box", 2) };
pub const VECTOR: &Tag = &tag("vector", 3);
pub const TAGS: &[&Tag] = &[FIXNUM, CONS, BOX, VECTOR];

pub const CAR: &Field = &Field { region: 1, barrier: true, ..Field::fixed("car", -1) };
pub const CDR: &Field = &Field { region: 2, barrier: true, ..Field::fixed("cdr", 7) };
pub const UNBOX: &Field = &Field { width: Width::Float, ..Field::fixed("unbox", -2) };
pub const LENGTH: &Field = &Field { length: Some(FIXNUM), ..Field::fixed("length", -3) };
pub const ELEMENT: &Field = &Field { region: 4, scale: 3, ..Field::fixed("element", 5) };
/// The bytes of a vector's elements.
pub const BYTE: &Field = &Field { region: 4, width: Width::Byte, ..Field::fixed("byte", 5) };
const LATCH: &Field = &Field { region: 8, is_latch: true, ..Field::fixed("latch", 0) };

const fn layout(tag: &'static Tag, run: usize, size: u32, fixed_words: u32) -> Layout {
    Layout { tag, cursor: (offset_of!(World, runs) + 16 * run) as u32, size, fixed_words }
}

pub const NEW_CONS: Layout = layout(CONS, 0, 16, 0);
pub const NEW_BOX: Layout = layout(BOX, 1, 16, 1);
/// Its cursor is far into the world, beyond the reach of short offsets.
pub const NEW_VECTOR: Layout = layout(VECTOR, RUNS - 1, 32, 1);
pub const VECTOR_LENGTH: u64 = 3 << 2;
const LAYOUTS: [Layout; 3] = [NEW_CONS, NEW_BOX, NEW_VECTOR];

/// Logs its arguments, which must be raw words, and returns a hash of them.
pub static MIX: Callee = Callee { name: "mix", address: mix as *const () };
/// Returns its first argument.
pub static FIRST: Callee = Callee { name: "first", address: first as *const () };
/// Changes the car of a cons, and collects.
pub static SCRIBBLE: Callee = Callee { name: "scribble", address: scribble as *const () };

const RUNS: usize = 2100;
const HEAP_WORDS: usize = 1 << 14;
pub const GRANULE: usize = 16;
const YOUNG: u8 = 0;
const OLD: u8 = 2;
const LOGGED: u8 = 3;
/// Few, so that refills are frequent.
const CELLS_PER_RUN: usize = 3;

#[repr(C, align(16))]
pub struct World {
    heap: [u64; HEAP_WORDS],
    ages: [u8; HEAP_WORDS * 8 / GRANULE],
    runs: [[u64; 2]; RUNS],
    /// The bytes of `heap` that runs have been cut from.
    used: usize,
    /// Each run so far: its layout and its cells.
    cut: Vec<(Layout, Range<u64>)>,
    calls: Vec<Vec<u64>>,
    missed_barrier: bool,
    /// The objects that exist before a trace runs. All are old.
    pub conses: [u64; 3],
    pub boxes: [u64; 2],
    pub vectors: [u64; 2],
}

/// All that a program could know of a run. Objects are numbered as they are found, so that addresses and the
/// order of allocation do not show, while identity does.
#[derive(PartialEq, Debug)]
pub struct Report {
    pub end: String,
    pub values: Vec<Seen>,
    pub objects: Vec<Vec<Seen>>,
    pub calls: Vec<Vec<u64>>,
    pub missed_barrier: bool,
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Seen {
    Word(i64),
    Object(&'static str, usize),
}

impl World {
    pub fn new() -> Box<World> {
        let mut world = Box::new(World {
            heap: [0; _],
            ages: [YOUNG; _],
            runs: [[0; 2]; _],
            used: 0,
            cut: Vec::new(),
            calls: Vec::new(),
            missed_barrier: false,
            conses: [0; _],
            boxes: [0; _],
            vectors: [0; _],
        });
        world.reset();
        world
    }

    /// Goes back to the first objects, at the addresses that they had.
    pub fn reset(&mut self) {
        self.heap[..self.used / 8].fill(0);
        self.ages[..self.used / GRANULE].fill(YOUNG);
        LAYOUTS.iter().for_each(|layout| *self.run(layout) = [0; 2]);
        (self.used, self.cut, self.calls, self.missed_barrier) = Default::default();
        self.boxes = [1.5f64, -0.25].map(|float| self.build(&NEW_BOX, &[float.to_bits()]));
        self.vectors = [10, 20].map(|word| self.build(&NEW_VECTOR, &[VECTOR_LENGTH, word, !word, 2]));
        self.conses = [8, self.boxes[0], 0].map(|car| self.build(&NEW_CONS, &[car, 0]));
        let [a, b, c] = self.conses;
        for (field, cons, value) in [(CAR, c, a), (CDR, a, b), (CDR, b, c), (CDR, c, a)] {
            self.store(field, cons, 0, value);
        }
        self.collect();
    }

    pub fn vocabulary() -> Vocabulary {
        Vocabulary {
            tags: TAGS.to_vec(),
            fields: vec![CAR, CDR, UNBOX, LENGTH, ELEMENT, BYTE, LATCH],
            layouts: LAYOUTS.to_vec(),
            callees: vec![(&MIX, 0), (&FIRST, 0), (&SCRIBBLE, CAR.region)],
        }
    }

    pub fn barrier(&self) -> Barrier {
        let bias = (self.ages.as_ptr() as usize).wrapping_sub(self.heap.as_ptr() as usize / GRANULE);
        Barrier { bias, shift: GRANULE.ilog2() as u8, trigger: OLD, exempt: FIXNUM }
    }

    fn offset_of(&self, address: u64) -> usize {
        (address as usize).wrapping_sub(self.heap.as_ptr() as usize)
    }

    fn run(&mut self, layout: &Layout) -> &mut [u64; 2] {
        &mut self.runs[(layout.cursor as usize - offset_of!(World, runs)) / 16]
    }

    pub fn load(&self, field: &Field, base: u64, index: u64) -> u64 {
        let offset = self.offset_of(field.address(base, index));
        let word = self.heap[offset / 8];
        if field.width == Width::Byte { word.to_ne_bytes()[offset % 8].into() } else { word }
    }

    pub fn store(&mut self, field: &Field, base: u64, index: u64, mut value: u64) {
        let address = field.address(base, index);
        let offset = self.offset_of(address);
        if field.width == Width::Byte {
            let mut bytes = self.heap[offset / 8].to_ne_bytes();
            bytes[offset % 8] = value as u8;
            value = u64::from_ne_bytes(bytes);
        }
        self.heap[offset / 8] = value;
        if field.barrier {
            self.note_store(address, value);
        }
    }

    pub fn build(&mut self, layout: &Layout, words: &[u64]) -> u64 {
        let cell = self.allocate(layout) as u64;
        let first = self.offset_of(cell) / 8;
        self.heap[first..][..words.len()].copy_from_slice(words);
        cell + u64::from(layout.tag.bits)
    }

    pub(crate) fn refill(&mut self, Need { cursor, bytes }: Need) {
        let layout = LAYOUTS.into_iter().find(|layout| layout.cursor == cursor).expect("a layout's cursor");
        self.collect();
        let (start, size) = (
            self.heap.as_ptr() as u64 + self.used as u64,
            (CELLS_PER_RUN * layout.size as usize).max(bytes as usize),
        );
        self.used += size;
        assert!(self.used <= size_of_val(&self.heap), "the heap is full");
        self.cut.push((layout, start..start + size as u64));
        *self.run(&layout) = [start, start + size as u64];
    }

    pub(crate) fn log_store(&mut self, slot: u64) {
        self.ages[self.offset_of(slot) / GRANULE] = LOGGED;
    }

    /// Checks that no old cons has a young object unless it is logged, and makes every object old.
    fn collect(&mut self) {
        let mut cells = Vec::new();
        for (layout, run) in self.cut.clone() {
            let [next, limit] = *self.run(&layout);
            let in_use = run.step_by(layout.size as usize).filter(|cell| !(next..limit).contains(cell));
            cells.extend(in_use.map(|cell| (layout.tag, self.offset_of(cell))));
        }
        let is_young = |word: u64| self.is_object(word) && self.ages[self.offset_of(word) / GRANULE] == YOUNG;
        self.missed_barrier |= cells.iter().any(|&(tag, cell)| {
            let words = &self.heap[cell / 8..][..2];
            tag == CONS && self.ages[cell / GRANULE] == OLD && words.iter().any(|&word| is_young(word))
        });
        cells.into_iter().for_each(|(_, cell)| self.ages[cell / GRANULE] = OLD);
    }

    fn is_object(&self, word: u64) -> bool {
        self.offset_of(word) < self.used && !FIXNUM.matches(word)
    }

    pub(crate) fn log_call(&mut self, args: &[u64]) -> u64 {
        self.calls.push(args.to_vec());
        args.iter().fold(17u64, |hash, &arg| hash.rotate_left(7) ^ arg.wrapping_mul(0x9E37_79B9)) >> 1
    }

    /// Describes the end of a run of `trace`, and resets the world for the next.
    pub fn report(&mut self, trace: &Trace, outcome: Outcome) -> Report {
        self.collect();
        let (end, mut values, refs) = match outcome {
            Outcome::Exit { place, values } => {
                let snapshot = trace.snapshots.iter().find(|snapshot| snapshot.place == place);
                (format!("exit {place}"), values, snapshot.map_or(&[][..], |snapshot| &snapshot.values))
            }
            Outcome::Jump { label, values } => (format!("jump {label}"), values, &[][..]),
            Outcome::Return(value) => {
                let last = trace.instructions.last().filter(|last| last.op == Op::Return);
                ("return".into(), vec![value], last.map_or(&[][..], |last| &last.args[..]))
            }
        };
        let floats = values.iter_mut().zip(refs).filter(|&(_, &value)| trace.class(value) == Class::Float);
        floats.for_each(|(bits, _)| *bits = canonical_float(*bits));
        let mut found: Vec<u64> = [&self.conses[..], &self.boxes, &self.vectors].concat();
        let values = values.into_iter().map(|word| self.see(word, &mut found)).collect();
        let mut objects = Vec::new();
        while let Some(&object) = found.get(objects.len()) {
            let words = &self.heap[self.offset_of(object) / 8..];
            objects.push(if BOX.matches(object) {
                vec![Seen::Word(canonical_float(words[0]) as i64)]
            } else {
                let count = if CONS.matches(object) { 2 } else { 4 };
                words[..count].iter().map(|&word| self.see(word, &mut found)).collect()
            });
        }
        let (calls, missed_barrier) = (std::mem::take(&mut self.calls), self.missed_barrier);
        self.reset();
        Report { end, values, objects, calls, missed_barrier }
    }

    fn see(&self, word: u64, found: &mut Vec<u64>) -> Seen {
        let Some(tag) = TAGS.iter().find(|tag| self.is_object(word) && tag.matches(word)) else {
            return Seen::Word(word as i64);
        };
        let number = found.iter().position(|&other| other == word).unwrap_or_else(|| {
            found.push(word);
            found.len() - 1
        });
        Seen::Object(tag.name, number)
    }
}

impl Evaluator for World {
    fn allocate(&mut self, layout: &Layout) -> *mut u64 {
        if self.run(layout)[0] + u64::from(layout.size) > self.run(layout)[1] {
            self.refill(Need::of(*layout));
        }
        let cell = self.run(layout)[0];
        self.run(layout)[0] += u64::from(layout.size);
        cell as *mut u64
    }

    fn note_store(&mut self, slot: u64, value: u64) {
        if !FIXNUM.matches(value) && self.ages[self.offset_of(slot) / GRANULE] == OLD {
            self.log_store(slot);
        }
    }

    fn call(&mut self, callee: &Callee, args: &[u64]) -> u64 {
        // SAFETY: every callee is one of the functions below.
        let function = unsafe { std::mem::transmute::<*const (), Helper>(callee.address) };
        function(self, args.into())
    }

    fn call_code(&mut self, args: &[u64]) -> u64 {
        self.log_call(args)
    }
}

pub(crate) type Helper = extern "C" fn(&mut World, Args) -> u64;

extern "C" fn mix(world: &mut World, args: Args) -> u64 {
    let hash = world.log_call(&args);
    clobber_registers();
    hash
}

extern "C" fn first(_: &mut World, args: Args) -> u64 {
    clobber_registers();
    args[0]
}

extern "C" fn scribble(world: &mut World, args: Args) -> u64 {
    let count = world.calls.len() as u64;
    world.calls.push(Vec::new());
    world.store(CAR, args[0], 0, count << 2);
    world.collect();
    clobber_registers();
    count
}

/// Ruins every register that a C function may, so that code which relies on one fails each time.
#[inline(never)]
pub(crate) fn clobber_registers() {
    // SAFETY: the instructions write only registers that the C ABI lets a call destroy.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            ".irp r, rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11",
            "mov \\r, -77",
            ".endr",
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15",
            "movq xmm\\n, rax",
            ".endr",
            clobber_abi("C"),
        );
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17",
            "mov x\\n, -77",
            ".endr",
            ".irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31",
            "fmov d\\n, x0",
            ".endr",
            clobber_abi("C"),
        );
    }
}
