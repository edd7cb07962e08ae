//! Ruling out a place by its first few bytes, at one look-up a byte.
//!
//! The sieve is a finite automaton that is built as it is used. It accepts more than its pattern: it knows no syntax
//! table, counts no repetitions, and lets pass whatever is not ASCII.

use crate::compile::{Regexp, Scan, Step};
use crate::parse::Anchor;
use crate::set::OUT;

/// The failed matches of a pattern after which a sieve is worth building.
const FAILURES: u32 = 200;
/// Looking further ahead would repeat too much of a match that succeeds.
const DEPTH: usize = 12;
const MAX_STATES: usize = 120;
/// Working out a transition takes time in proportion to the program.
const MAX_STEPS: usize = 20_000;

/// The states from `FIRST` on have a row each.
const UNKNOWN: u8 = 0;
const FAILS: u8 = 1;
const MAY_MATCH: u8 = 2;
const FIRST: u8 = 3;

#[derive(Default)]
pub(crate) struct Sieve {
    failures: u32,
    /// Whether a match may start at any byte, and not only at the first.
    searches: bool,
    /// Within a line, and at its start. Both are `UNKNOWN` until the sieve is worth building.
    starts: [u8; 2],
    /// For each state, the state after each ASCII character.
    rows: Vec<[u8; 128]>,
    /// For each state, the steps that may look at the next byte, in order.
    states: Vec<Vec<u32>>,
}

/// What a `Screen` knows of a text so far.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Screened(u8);

/// A sieve for a match anywhere in a whole text. Texts that start alike share the work on that start.
pub struct Screen<'a> {
    regexp: &'a Regexp,
    sieve: std::cell::RefMut<'a, Sieve>,
}

impl Regexp {
    pub fn screen(&self) -> Screen<'_> {
        let mut sieve = self.screen.borrow_mut();
        if !std::mem::replace(&mut sieve.searches, true) {
            sieve.starts[1] =
                if self.steps.len() <= MAX_STEPS { sieve.state_of(self, true, vec![0]) } else { MAY_MATCH };
        }
        Screen { regexp: self, sieve }
    }
}

impl Screen<'_> {
    pub fn empty_text(&self) -> Screened {
        Screened(self.sieve.starts[1])
    }

    pub fn extend(&mut self, Screened(state): Screened, more: &[u8]) -> Screened {
        Screened(self.sieve.after(self.regexp, state, more))
    }

    /// Whether a text that ends here may have a match.
    pub fn passes(&self, Screened(state): Screened) -> bool {
        let is_end = |&step: &u32| matches!(self.regexp.steps[step as usize], Step::Anchor(_));
        let steps = self.sieve.states.get(usize::from(state.wrapping_sub(FIRST)));
        steps.map_or(state != FAILS, |steps| steps.iter().any(is_end))
    }
}

impl Sieve {
    /// Whether `text` may start with a match.
    #[inline(always)]
    pub fn passes(&mut self, regexp: &Regexp, at_line_start: bool, text: &[u8]) -> bool {
        self.after(regexp, self.starts[usize::from(at_line_start)], &text[..text.len().min(DEPTH)]) != FAILS
    }

    #[inline(always)]
    fn after(&mut self, regexp: &Regexp, mut state: u8, text: &[u8]) -> u8 {
        for &byte in text {
            let Some(row) = self.rows.get(usize::from(state.wrapping_sub(FIRST))) else { break };
            state = match row.get(usize::from(byte)) {
                Some(&UNKNOWN) => self.learn(regexp, state, byte),
                Some(&next) => next,
                None => return MAY_MATCH,
            };
        }
        state
    }

    #[inline(always)]
    pub fn note_failure(&mut self, regexp: &Regexp) {
        self.failures = self.failures.saturating_add(1);
        if self.failures == FAILURES && regexp.steps.len() <= MAX_STEPS {
            self.starts = [false, true].map(|at_line_start| self.state_of(regexp, at_line_start, vec![0]));
        }
    }

    #[cold]
    fn learn(&mut self, regexp: &Regexp, state: u8, byte: u8) -> u8 {
        let (index, mut reached) = (usize::from(state - FIRST), Vec::from_iter(self.searches.then_some(0)));
        let takes = |set: u32| regexp.sets[set as usize].verdicts[usize::from(byte)] != OUT;
        let mut ends_line = false;
        for &step in &self.states[index] {
            match regexp.steps[step as usize] {
                Step::Byte(wanted) if wanted == byte => reached.push(step + 1),
                Step::Set(set) | Step::Run { set, max: 1, .. } if takes(set) => reached.push(step + 1),
                Step::Run { set, .. } if takes(set) => reached.extend([step, step + 1]),
                Step::Anchor(Anchor::LineEnd) => ends_line |= byte == b'\n',
                _ => {}
            }
        }
        let next = if ends_line { MAY_MATCH } else { self.state_of(regexp, byte == b'\n', reached) };
        self.rows[index][usize::from(byte)] = next;
        next
    }

    /// The state of a match that goes on with any of these steps.
    #[cold]
    fn state_of(&mut self, regexp: &Regexp, at_line_start: bool, mut pending: Vec<u32>) -> u8 {
        if pending.is_empty() {
            return FAILS;
        }
        let (mut is_seen, mut looking) = (vec![false; regexp.steps.len()], Vec::new());
        while let Some(step) = pending.pop() {
            if std::mem::replace(&mut is_seen[step as usize], true) {
                continue;
            }
            match regexp.steps[step as usize] {
                Step::Accept | Step::Backreference(_) => return MAY_MATCH,
                Step::Run { min: 0, .. } => {
                    looking.push(step);
                    pending.push(step + 1);
                }
                Step::Byte(_) | Step::Set(_) | Step::Run { .. } => looking.push(step),
                Step::Anchor(Anchor::LineEnd | Anchor::TextEnd) => looking.push(step),
                Step::Anchor(Anchor::LineStart | Anchor::TextStart) if !at_line_start => {}
                Step::Anchor(_) | Step::Save(_) | Step::Close { .. } => pending.push(step + 1),
                Step::Fork { first, second } => pending.extend([first, second]),
                Step::Jump(target) => pending.push(target),
                Step::ExitIfEmpty { exit, .. } => pending.extend([exit, step + 1]),
            }
        }
        if looking.is_empty() && (!self.searches || matches!(regexp.scan, Scan::TextStart)) {
            return FAILS;
        }
        looking.sort_unstable();
        let index = self.states.iter().position(|known| *known == looking).unwrap_or(self.states.len());
        if index == MAX_STATES {
            return MAY_MATCH;
        } else if index == self.states.len() {
            self.states.push(looking);
            self.rows.push([UNKNOWN; 128]);
        }
        FIRST + index as u8
    }
}
