//! Recipes: how an exit makes the values of its snapshot. They are most of the memory that a trace takes.

use crate::Language;
use crate::backend::slot_offset;
use crate::ir::{Class, Layout, Op, Ref, Trace};
use crate::optimizer::{Facts, Optimized};
use crate::regalloc::Home;
use smallvec::SmallVec;
use std::rc::Rc;

pub(crate) struct Input {
    pub class: Class,
    pub home: Home,
    /// An index into `Table::facts`.
    facts: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// For `Recipe::constant`.
    Constant(u32),
    /// An index into the inputs followed by the objects.
    Word(u32),
}

/// What the recipes of one trace share.
#[derive(Default)]
struct Table {
    facts: Vec<Facts>,
    constants: Vec<(Class, u64)>,
}

type Object = (Layout, Box<[Source]>);

pub(crate) struct Recipe {
    pub inputs: Box<[Input]>,
    /// Each after those that it holds.
    pub objects: Box<[Object]>,
    pub values: Box<[Source]>,
    table: Rc<Table>,
}

struct Writer<'a> {
    trace: &'a Trace,
    table: Table,
    /// By value: its entry among the constants, or its latest among the facts.
    entries: Vec<Option<u32>>,
    /// Of the present recipe: its inputs and then its objects.
    words: SmallVec<[Ref; 32]>,
    objects: Vec<Object>,
}

impl Writer<'_> {
    fn input(&mut self, value: Ref, home: Home, facts: Facts) -> Input {
        let (all, entry) = (&mut self.table.facts, &mut self.entries[value.index()]);
        let index = entry.filter(|&index| all[index as usize] == facts).unwrap_or_else(|| {
            all.push(facts);
            all.len() as u32 - 1
        });
        Input { class: self.trace.class(value), home, facts: *entry.insert(index) }
    }

    fn source(&mut self, value: Ref) -> Source {
        let trace = self.trace;
        if let Op::Constant(class, bits) = trace[value].op {
            return Source::Constant(*self.entries[value.index()].get_or_insert_with(|| {
                self.table.constants.push((class, bits));
                self.table.constants.len() as u32 - 1
            }));
        }
        match (self.words.iter().position(|&word| word == value), trace[value].op) {
            (Some(index), _) => Source::Word(index as u32),
            (None, Op::Virtual(layout)) => {
                let contents = trace[value].args.iter().map(|&word| self.source(word)).collect();
                self.objects.push((layout, contents));
                self.words.push(value);
                Source::Word(self.words.len() as u32 - 1)
            }
            _ => unreachable!("the allocator gives each leaf of a snapshot a home"),
        }
    }
}

impl Recipe {
    /// One for each of `exits`, which are instructions with the homes of their snapshots' leaves.
    pub fn all(optimized: &Optimized, exits: &[(Ref, Vec<(Ref, Home)>)]) -> Vec<Recipe> {
        let trace = &optimized.trace;
        let (table, words, objects) = Default::default();
        let mut writer =
            Writer { trace, table, entries: vec![None; trace.instructions.len()], words, objects };
        let parts_of = |(at, homes): &(Ref, Vec<(Ref, Home)>)| {
            let known = &optimized.knowledge[trace[*at].snapshot.expect("an exit has a snapshot") as usize];
            let facts_of =
                |value| known.iter().find(|fact| fact.0 == value).map_or(Facts::UNKNOWN, |fact| fact.1);
            let inputs =
                homes.iter().map(|&(value, home)| writer.input(value, home, facts_of(value))).collect();
            writer.words = homes.iter().map(|&(value, _)| value).collect();
            let values = trace.snapshot_values(*at).iter().map(|&value| writer.source(value)).collect();
            (inputs, std::mem::take(&mut writer.objects).into(), values)
        };
        let parts: Vec<_> = exits.iter().map(parts_of).collect();
        let table = Rc::new(writer.table);
        parts
            .into_iter()
            .map(|(inputs, objects, values)| Recipe { inputs, objects, values, table: table.clone() })
            .collect()
    }

    pub fn constant(&self, index: u32) -> (Class, u64) {
        self.table.constants[index as usize]
    }

    /// What is known of each input.
    pub fn facts(&self) -> impl Iterator<Item = Facts> {
        self.inputs.iter().map(|input| self.table.facts[input.facts as usize])
    }

    #[inline(always)]
    fn read(&self, source: Source, words: &[u64]) -> u64 {
        match source {
            Source::Constant(index) => self.constant(index).1,
            Source::Word(index) => words[index as usize],
        }
    }

    /// Reads the inputs and builds the objects, each once, into `words`. `registers` may be empty at a call,
    /// where only the result is in one.
    ///
    /// # Safety
    /// The frame at `stack_pointer` is stopped at this recipe's exit, or at the call just before it.
    pub unsafe fn gather<L: Language>(
        &self,
        host: &mut L,
        registers: &[u64],
        stack_pointer: usize,
        frame_size: u32,
        words: &mut Vec<u64>,
    ) {
        words.clear();
        words.reserve(self.inputs.len() + self.objects.len());
        // SAFETY: the caller's promise.
        words.extend(
            self.inputs.iter().map(|input| unsafe { input.read(registers, stack_pointer, frame_size) }),
        );
        for (layout, contents) in &self.objects {
            let object = crate::concrete::allocate(
                host,
                *layout,
                contents.iter().map(|source| self.read(*source, words)),
            );
            words.push(object);
        }
    }
}

impl Input {
    /// # Safety
    /// As for `Recipe::gather`.
    #[inline(always)]
    pub unsafe fn read(&self, registers: &[u64], stack_pointer: usize, frame_size: u32) -> u64 {
        match (self.home.slot, self.home.register) {
            // SAFETY: the caller's promise.
            (Some(slot), _) => unsafe {
                *((stack_pointer + slot_offset(frame_size, slot) as usize) as *const u64)
            },
            (None, Some(register)) => registers.get(register.0 as usize).copied().unwrap_or(0),
            (None, None) => 0,
        }
    }
}
