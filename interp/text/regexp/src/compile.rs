//! From a tree to a program, with what is known of the bytes that each choice can start with.

use crate::Tables;
use crate::filters::{self, Pair};
use crate::native::Program;
use crate::parse::{self, Anchor, Node, TOO_BIG, UNBOUNDED};
use crate::set::{ANY_BUT_OUT, Class, Prepared, Set, variants};
use crate::sieve::Sieve;
use lisp_text::encoding::{self, Encoded};
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Byte(u8),
    Set(u32),
    /// A greedy loop over one set.
    Run {
        set: u32,
        min: u32,
        max: u32,
        /// Giving characters back cannot help.
        possessive: bool,
        /// Every match starts with it. If one fails, so would each that starts within the run.
        leads: bool,
    },
    Anchor(Anchor),
    Backreference(u32),
    /// Stores the offset in a register.
    Save(u32),
    /// Ends a group, whose start is in the register `opened`.
    Close {
        group: u32,
        opened: u32,
    },
    /// Tries `first`, and on failure `second`. Each is skipped if the next byte cannot start it.
    Fork {
        first: u32,
        second: u32,
    },
    Jump(u32),
    /// Leaves a loop whose body has matched nothing since the register was saved.
    ExitIfEmpty {
        register: u32,
        exit: u32,
    },
    Accept,
}

/// A set of bytes. All of them, where a match may be empty or anything can follow.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub(crate) struct Bytes([u64; 4]);

impl Bytes {
    pub const ALL: Bytes = Bytes([u64::MAX; 4]);

    #[inline(always)]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }

    pub fn of(bytes: impl IntoIterator<Item = u8>) -> Bytes {
        let mut set = Bytes::default();
        bytes.into_iter().for_each(|byte| set.0[usize::from(byte / 64)] |= 1 << (byte % 64));
        set
    }

    /// The bytes whose verdict has any of these bits.
    pub fn with_verdict(verdicts: &[u8; 256], bits: u8) -> Bytes {
        const LOWEST: u64 = 0x0101_0101_0101_0101;
        /// Multiplying by it gathers the lowest bit of each byte in the highest byte.
        const GATHER: u64 = 0x0102_0408_1020_4080;
        let mut set = Bytes::default();
        for (index, &eight) in verdicts.as_chunks().0.iter().enumerate() {
            let found = u64::from_le_bytes(eight) & (LOWEST * u64::from(bits));
            let flags = (found | found >> 1 | found >> 2) & LOWEST;
            set.0[index / 8] |= flags.wrapping_mul(GATHER) >> 56 << (index % 8 * 8);
        }
        set
    }

    pub fn complement(self) -> Bytes {
        Bytes(self.0.map(|word| !word))
    }

    pub fn iter(mut self) -> impl Iterator<Item = u8> {
        std::iter::from_fn(move || {
            let word = self.0.iter().position(|&word| word != 0)?;
            let bit = self.0[word].trailing_zeros();
            self.0[word] &= self.0[word] - 1;
            Some(64 * word as u8 + bit as u8)
        })
    }

    /// The one byte, if there is just one.
    #[inline]
    pub fn only(self) -> Option<u8> {
        let mut bytes = self.iter();
        bytes.next().filter(|_| bytes.next().is_none())
    }

    pub fn union(self, other: Bytes) -> Bytes {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        Bytes([a | e, b | f, c | g, d | h])
    }

    pub fn meets(self, other: Bytes) -> bool {
        (0..4).any(|word| self.0[word] & other.0[word] != 0)
    }
}

/// How a search finds the places that are worth trying.
pub(crate) enum Scan {
    Everywhere,
    TextStart,
    Point,
    LineStarts,
    Prefix(Box<memchr::memmem::Finder<'static>>),
    /// Up to three bytes, with repeats.
    Few([u8; 3]),
    FirstBytes(Box<[bool; 256]>),
}

pub struct Regexp {
    pub(crate) steps: Vec<Step>,
    pub(crate) sets: Vec<Prepared>,
    /// For each step, the bytes with which a match from there can go on.
    pub(crate) starts: Vec<Bytes>,
    /// How many nodes were compiled, each as often as it repeats.
    nodes: usize,
    /// Whether a match from some step on can depend on more than where in the text it is.
    pub(crate) has_memory: bool,
    pub(crate) registers: usize,
    pub(crate) scan: Scan,
    pub(crate) pair: Option<Pair>,
    /// See `filters::endings`.
    pub(crate) endings: Option<Bytes>,
    pub(crate) sieve: RefCell<Sieve>,
    /// That of its `Screen`.
    pub(crate) screen: RefCell<Sieve>,
    /// How many starts the matcher has tried.
    pub(crate) attempts: Cell<usize>,
    /// It is settled once the pattern is hot.
    pub(crate) program: OnceCell<Option<Program>>,
    pub(crate) folds: bool,
    pub(crate) multibyte: bool,
    /// The number of groups, with the whole match.
    pub groups: usize,
    /// Whether it asks for the syntax of a character where that stands.
    pub uses_syntax: bool,
    /// The steps of the runs that were written with braces. Emacs always looks within those.
    counted_runs: Vec<u32>,
}

const MAX_NODES: usize = 1 << 20;

fn may_be_empty(node: &Node) -> bool {
    match node {
        Node::Char(_) | Node::Set(_) => false,
        Node::Anchor(_) | Node::Backreference(_) => true,
        Node::Group(_, body) => may_be_empty(body),
        Node::Sequence(items) => items.iter().all(may_be_empty),
        Node::Alternatives(branches) => branches.iter().any(may_be_empty),
        Node::Repeat { body, min, .. } => *min == 0 || may_be_empty(body),
    }
}

impl Regexp {
    /// Roughly how much memory it holds.
    pub fn allocated_bytes(&self) -> usize {
        fn of<T>(vector: &Vec<T>) -> usize {
            vector.capacity() * size_of::<T>()
        }
        of(&self.steps) + of(&self.starts) + 2 * of(&self.sets)
    }
    /// Compiles a pattern for subjects that are all multibyte, or all unibyte. An error is Emacs's message.
    pub fn new(
        pattern: &[u32],
        folds: bool,
        multibyte: bool,
        tables: &mut impl Tables,
    ) -> Result<Regexp, &'static str> {
        let (tree, last_group) = parse::parse(pattern)?;
        Regexp::of_tree(&tree, last_group + 1, folds, multibyte, tables)
    }

    /// The pattern that matches just this text.
    pub fn literal(
        text: &[u32],
        folds: bool,
        multibyte: bool,
        tables: &mut impl Tables,
    ) -> Result<Regexp, &'static str> {
        Regexp::of_tree(
            &Node::Sequence(text.iter().copied().map(Node::Char).collect()),
            1,
            folds,
            multibyte,
            tables,
        )
    }

    fn of_tree(
        tree: &Node,
        groups: usize,
        folds: bool,
        multibyte: bool,
        tables: &mut impl Tables,
    ) -> Result<Regexp, &'static str> {
        let (steps, sets, starts) = Default::default();
        let mut regexp = Regexp {
            steps,
            sets,
            starts,
            nodes: 0,
            has_memory: false,
            registers: 2 * groups,
            scan: Scan::Everywhere,
            pair: None,
            endings: None,
            sieve: RefCell::default(),
            screen: RefCell::default(),
            attempts: Cell::new(0),
            program: OnceCell::new(),
            folds,
            multibyte,
            groups,
            uses_syntax: false,
            counted_runs: Vec::new(),
        };
        regexp.emit(tree, tables)?;
        regexp.steps.push(Step::Accept);
        regexp.analyze(tables);
        Ok(regexp)
    }

    fn here(&self) -> u32 {
        self.steps.len() as u32
    }

    /// Leaves room for a step that points ahead.
    fn reserve(&mut self) -> u32 {
        self.steps.push(Step::Accept);
        self.here() - 1
    }

    fn fork(&mut self, at: u32, body: u32, exit: u32, greedy: bool) {
        let (first, second) = if greedy { (body, exit) } else { (exit, body) };
        self.steps[at as usize] = Step::Fork { first, second };
    }

    fn register(&mut self) -> u32 {
        self.registers += 1;
        self.registers as u32 - 1
    }

    fn recent_set(&self, is_it: impl Fn(&Set) -> bool) -> Option<u32> {
        const RECENT: usize = 64;
        let age = self.sets.iter().rev().take(RECENT).position(|other| is_it(&other.set))?;
        Some((self.sets.len() - 1 - age) as u32)
    }

    fn add_char(&mut self, char: u32, tables: &mut impl Tables) -> u32 {
        let known = self.recent_set(|other| other.literal == Some(char));
        known.unwrap_or_else(|| self.add_set(Set::of_char(char, false), tables))
    }

    fn add_set(&mut self, set: Set, tables: &mut impl Tables) -> u32 {
        let set = Set { folds: self.folds, ..set };
        if let Some(known) = self.recent_set(|other| other.literal == set.literal && *other == set) {
            return known;
        }
        let set = set.prepare(tables);
        self.uses_syntax |= set.set.syntax.is_some();
        self.sets.push(set);
        self.sets.len() as u32 - 1
    }

    fn emit(&mut self, node: &Node, tables: &mut impl Tables) -> Result<(), &'static str> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Err(TOO_BIG);
        }
        let step = match node {
            &Node::Char(char)
                if variants(char, self.folds, tables).count() > 1 || !self.multibyte && char >= 0x80 =>
            {
                Step::Set(self.add_char(char, tables))
            }
            &Node::Char(char) => {
                self.steps.extend(Encoded::new(char).iter().copied().map(Step::Byte));
                return Ok(());
            }
            Node::Set(set) => Step::Set(self.add_set(Set::clone(set), tables)),
            &Node::Anchor(anchor) => {
                self.uses_syntax |= anchor as u8 >= Anchor::WordBoundary as u8;
                Step::Anchor(anchor)
            }
            &Node::Backreference(group) => Step::Backreference(group as u32),
            Node::Group(group, body) => {
                let opened = self.register();
                self.steps.push(Step::Save(opened));
                self.emit(body, tables)?;
                Step::Close { group: *group as u32, opened }
            }
            Node::Sequence(items) => return items.iter().try_for_each(|item| self.emit(item, tables)),
            Node::Alternatives(branches) => {
                let mut jumps = Vec::new();
                for branch in &branches[..branches.len() - 1] {
                    let fork = self.reserve();
                    self.emit(branch, tables)?;
                    jumps.push(self.reserve());
                    self.fork(fork, fork + 1, self.here(), true);
                }
                self.emit(&branches[branches.len() - 1], tables)?;
                jumps.into_iter().for_each(|jump| self.steps[jump as usize] = Step::Jump(self.here()));
                return Ok(());
            }
            &Node::Repeat { ref body, min, max, greedy, is_counted } => {
                let set = match **body {
                    Node::Char(char) if greedy => self.add_char(char, tables),
                    Node::Set(ref set) if greedy => self.add_set(Set::clone(set), tables),
                    _ => return self.emit_loop(body, min, max, greedy, tables),
                };
                if is_counted {
                    self.counted_runs.push(self.here());
                }
                Step::Run { set, min, max, possessive: false, leads: false }
            }
        };
        self.steps.push(step);
        Ok(())
    }

    fn emit_loop(
        &mut self,
        body: &Node,
        min: u32,
        max: u32,
        greedy: bool,
        tables: &mut impl Tables,
    ) -> Result<(), &'static str> {
        // The last required round of an endless loop is the loop's own body, so nested loops stay small.
        let enters_body = max == UNBOUNDED && min > 0;
        (u32::from(enters_body)..min).try_for_each(|_| self.emit(body, tables))?;
        if max != UNBOUNDED {
            let mut forks = Vec::new();
            for _ in min..max {
                forks.push(self.reserve());
                self.emit(body, tables)?;
            }
            forks.into_iter().for_each(|fork| self.fork(fork, fork + 1, self.here(), greedy));
            return Ok(());
        }
        let entry = (!enters_body).then(|| self.reserve());
        let (start, register) = (self.here(), may_be_empty(body).then(|| self.register()));
        self.steps.extend(register.map(Step::Save));
        self.emit(body, tables)?;
        self.steps.extend(register.map(|register| Step::ExitIfEmpty { register, exit: self.here() + 2 }));
        let again = self.reserve();
        entry.into_iter().chain([again]).for_each(|fork| self.fork(fork, start, self.here(), greedy));
        Ok(())
    }

    /// Whether a run over a syntax class is followed by the edge of a word or symbol, as in `\w+\>`. Emacs
    /// looks for no such edge within the run, even where there is one.
    fn ends_at_edge(&self, set: u32, next: usize) -> bool {
        let set = &self.sets[set as usize].set;
        let follower =
            self.steps[next..].iter().find(|step| !matches!(step, Step::Save(_) | Step::Close { .. }));
        let Some(&Step::Anchor(anchor)) = follower else { return false };
        matches!(
            (set.syntax, set.negated, anchor),
            (Some(2), true, Anchor::WordStart)
                | (Some(2), false, Anchor::WordEnd)
                | (Some(2 | 3), true, Anchor::SymbolStart)
                | (Some(2 | 3), false, Anchor::SymbolEnd)
        )
    }

    /// Whether a run over `[[:upper:]]` that ignores case is followed only by characters that Emacs takes for no members. It
    /// forgets that the class then has the small letters beyond ASCII, and so looks for none within the run.
    fn ends_at_small_letter(&self, set: u32, next: usize, tables: &mut impl Tables) -> bool {
        let set = &self.sets[set as usize].set;
        if !set.folds || set.negated || !set.classes.contains(&Class::Upper) {
            return false;
        }
        let mut others = set.clone();
        others.classes.retain(|&class| class != Class::Upper);
        self.first_steps(next as u32).all(|step| {
            let mut is_member = |char| if char < 0x80 { set } else { &others }.contains(char, None, tables);
            match step {
                Step::Byte(byte) => byte.is_ascii() && !is_member(byte.into()),
                Step::Set(set) | Step::Run { set, min: 1.., .. } => {
                    self.sets[set as usize].set.literal.is_some_and(|char| !is_member(char))
                }
                _ => false,
            }
        })
    }

    /// On each path from `start`, the first step that tests something or leads back.
    fn first_steps(&self, start: u32) -> impl Iterator<Item = Step> {
        // Only steps that lie ahead are followed, so each comes up once.
        let mut pending = BTreeSet::from([start]);
        std::iter::from_fn(move || {
            loop {
                let index = pending.pop_first()?;
                match self.steps[index as usize] {
                    Step::Save(_) | Step::Close { .. } => pending.extend([index + 1]),
                    Step::Jump(target) if target > index => pending.extend([target]),
                    Step::Fork { first, second } if first.min(second) > index => {
                        pending.extend([first, second])
                    }
                    step => return Some(step),
                }
            }
        })
    }

    /// The endless run that the program starts with, if what follows it cannot tell where it started.
    fn leading_run(&self) -> Option<usize> {
        let index = self.steps.iter().position(|step| !matches!(step, Step::Save(_) | Step::Anchor(_)))?;
        let looks_back = |step: &Step| match *step {
            Step::Fork { first, second } => first.min(second) as usize <= index,
            step => matches!(step, Step::Backreference(_)),
        };
        (matches!(self.steps[index], Step::Run { max: UNBOUNDED, .. }) && !self.steps.iter().any(looks_back))
            .then_some(index)
    }

    /// An anchor that holds wherever a match starts, since each alternative begins with it or one that implies it.
    fn leading_anchor(&self) -> Option<Anchor> {
        self.first_steps(0).try_fold(None, |common: Option<Anchor>, step| {
            let Step::Anchor(anchor @ (Anchor::TextStart | Anchor::LineStart | Anchor::Point)) = step else {
                return None;
            };
            match (common.unwrap_or(anchor), anchor) {
                (known, anchor) if known == anchor => Some(Some(anchor)),
                (Anchor::Point, _) | (_, Anchor::Point) => None,
                _ => Some(Some(Anchor::LineStart)),
            }
        })?
    }

    fn analyze(&mut self, tables: &mut impl Tables) {
        let of_sets: Vec<Bytes> =
            self.sets.iter().map(|set| Bytes::with_verdict(&set.verdicts, ANY_BUT_OUT)).collect();
        let mut starts = vec![Bytes::default(); self.steps.len()];
        let mut changed = true;
        let loops_back = |(index, step): (usize, &Step)| matches!(*step, Step::Fork { first, second } if first.min(second) as usize <= index);
        let has_loop = self.steps.iter().enumerate().any(loops_back);
        while std::mem::take(&mut changed) {
            for (index, &step) in self.steps.iter().enumerate().rev() {
                let bytes = match step {
                    Step::Byte(byte) => Bytes::of([byte]),
                    Step::Set(set) | Step::Run { set, min: 1.., .. } => of_sets[set as usize],
                    Step::Run { set, .. } => of_sets[set as usize].union(starts[index + 1]),
                    Step::Anchor(Anchor::LineEnd) => Bytes::of([b'\n']),
                    Step::Anchor(Anchor::TextEnd) => Bytes::default(),
                    Step::Anchor(_) | Step::Save(_) | Step::Close { .. } => starts[index + 1],
                    Step::Backreference(_) | Step::Accept => Bytes::ALL,
                    Step::Fork { first, second } => starts[first as usize].union(starts[second as usize]),
                    Step::Jump(target) => starts[target as usize],
                    Step::ExitIfEmpty { exit, .. } => starts[exit as usize].union(starts[index + 1]),
                };
                changed |= std::mem::replace(&mut starts[index], bytes) != bytes && has_loop;
            }
        }
        let leader = self.leading_run();
        for index in 0..self.steps.len() {
            if let Step::Run { set, min, max, .. } = self.steps[index] {
                let possessive = !of_sets[set as usize].meets(starts[index + 1])
                    || min <= 1
                        && max == UNBOUNDED
                        && self.counted_runs.binary_search(&(index as u32)).is_err()
                        && (self.ends_at_edge(set, index + 1)
                            || self.ends_at_small_letter(set, index + 1, tables));
                self.steps[index] = Step::Run { set, min, max, possessive, leads: leader == Some(index) };
            }
        }
        let leading = self.steps.iter().filter(|step| !matches!(step, Step::Save(_) | Step::Close { .. }));
        let prefix: Vec<u8> =
            leading.map_while(|step| if let Step::Byte(byte) = step { Some(*byte) } else { None }).collect();
        let leads = starts[0].iter().filter(|&byte| !self.multibyte || encoding::is_lead(byte));
        let candidates: Vec<u8> = leads.take(4).collect();
        self.scan = match (self.leading_anchor(), &candidates[..]) {
            (Some(Anchor::TextStart), _) => Scan::TextStart,
            (Some(Anchor::Point), _) => Scan::Point,
            (Some(Anchor::LineStart), _) => Scan::LineStarts,
            _ if prefix.len() > 1 => {
                Scan::Prefix(Box::new(memchr::memmem::Finder::new(&prefix).into_owned()))
            }
            (_, &[a]) => Scan::Few([a; 3]),
            (_, &[a, b]) => Scan::Few([a, b, b]),
            (_, &[a, b, c]) => Scan::Few([a, b, c]),
            _ if starts[0] == Bytes::ALL => Scan::Everywhere,
            _ => {
                let mut table = Box::new([false; 256]);
                starts[0].iter().for_each(|byte| table[usize::from(byte)] = true);
                Scan::FirstBytes(table)
            }
        };
        (self.pair, self.endings) =
            (Pair::of(&self.steps, &of_sets), filters::endings(&self.steps, &of_sets));
        self.starts = starts;
        self.has_memory =
            self.steps.iter().any(|step| matches!(step, Step::Backreference(_) | Step::ExitIfEmpty { .. }));
    }
}
