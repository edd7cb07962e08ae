//! Running a program, with an explicit stack of the choices left to try.

use crate::Tables;
use crate::compile::{Regexp, Scan, Step};
use crate::native::{Outcome, State};
use crate::parse::{Anchor, UNBOUNDED};
use crate::set::{BY_SYNTAX, IN, OUT, Prepared, WIDE};
use crate::sieve::Sieve;
use lisp_text::encoding;

/// The offset of a group that has not matched.
pub const UNSET: usize = usize::MAX;
const MAX_CHOICES: usize = 4 << 20;
const PATIENCE: usize = 100_000;
const MAX_TRIED_BITS: usize = 1 << 30;

/// A match needed more choices than the stack may hold.
#[derive(Debug)]
pub struct Overflow;

/// The text to match. Its two ends are those that the anchors see.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub bytes: &'a [u8],
    /// No match goes beyond this offset.
    pub stop: usize,
    pub point: usize,
    /// Whether the longest match is wanted, and not the first.
    pub posix: bool,
    /// Whether it matters which characters a match that fails asks the syntax of.
    pub is_watched: bool,
}

#[derive(Clone, Copy)]
enum Choice {
    Resume {
        step: u32,
        at: usize,
    },
    /// A run that can give back characters down to `least`.
    Shorten {
        step: u32,
        at: usize,
        least: usize,
    },
    Restore {
        register: u32,
        old: usize,
    },
}

/// The working memory of matches. After one, `registers` starts with the two offsets of each group.
#[derive(Default)]
pub struct Matcher {
    pub registers: Vec<usize>,
    choices: Vec<Choice>,
    /// Whether a register was set while no choice was open, so that nothing will restore it.
    is_dirty: bool,
    /// After a failure: no match starts between it and this offset.
    fruitless_end: usize,
    /// The forks that a search may still pass before it starts to note them.
    patience: usize,
    /// A bit for each step at each offset, set once a fork was tried there. Trying it again would fail again.
    tried: Vec<u64>,
    /// That of machine code, once some has run.
    state: Option<Box<State>>,
    /// Whether the search is left to machine code.
    is_native: bool,
    /// How often machine code has settled an attempt.
    pub native_attempts: u64,
}

impl Regexp {
    #[inline(always)]
    fn char(&self, bytes: &[u8], at: usize) -> (u32, usize) {
        if self.multibyte && !bytes[at].is_ascii() {
            encoding::first_char(&bytes[at..])
        } else {
            (encoding::byte_to_char(bytes[at]), 1)
        }
    }

    #[inline(always)]
    fn previous(&self, bytes: &[u8], mut at: usize) -> usize {
        at -= 1;
        while self.multibyte && !encoding::is_lead(bytes[at]) {
            at -= 1;
        }
        at
    }

    /// The offset after the character at `at`, if `set` has it.
    #[inline(always)]
    pub(crate) fn step_over(
        &self,
        set: &Prepared,
        text: &[u8],
        at: usize,
        tables: &mut impl Tables,
    ) -> Option<usize> {
        let byte = *text.get(at)?;
        match set.verdicts[usize::from(byte)] {
            IN => Some(at + 1),
            OUT => None,
            BY_SYNTAX => {
                let class = tables.syntax(byte.into(), set.set.syntax.map(|_| at));
                let is_listed = set.syntaxes.unbounded_shr(class.into()) & 1 == 1;
                (is_listed != set.set.negated).then_some(at + 1)
            }
            verdict => {
                let (char, len) = self.char(text, at);
                (verdict == WIDE || set.set.contains(char, Some(at), tables)).then_some(at + len)
            }
        }
    }

    /// The offset after all the characters from `at` on that `set` has.
    #[inline(always)]
    fn pass_all(&self, set: &Prepared, text: &[u8], mut at: usize, tables: &mut impl Tables) -> usize {
        if let Some(byte) = set.all_but {
            return memchr::memchr(byte, &text[at..]).map_or(text.len(), |found| at + found);
        }
        loop {
            while text.get(at).is_some_and(|&byte| set.verdicts[usize::from(byte)] & IN != 0) {
                at += 1;
            }
            let Some(after) = self.step_over(set, text, at, tables) else { return at };
            at = after;
        }
    }

    /// The character at `at`, if it belongs to a word, or else if asked to a symbol.
    #[inline(always)]
    fn constituent(&self, bytes: &[u8], at: usize, or_symbol: bool, tables: &mut impl Tables) -> Option<u32> {
        let char = self.char(bytes, at).0;
        let class = tables.syntax(char, Some(at));
        (class == 2 || or_symbol && class == 3).then_some(char)
    }

    /// Whether a match from `step` on may start at `at`. At the end of the text that is never ruled out.
    #[inline(always)]
    fn may_start(&self, step: u32, text: &[u8], at: usize) -> bool {
        text.get(at).is_none_or(|&byte| self.starts[step as usize].contains(byte))
    }

    /// The last place before `at` where a match from `step` on may start, or else `least`.
    #[inline(always)]
    fn previous_start(&self, step: u32, text: &[u8], least: usize, mut at: usize) -> usize {
        const FAR: usize = 16;
        if at - least >= FAR
            && let Some(only @ ..0x80) = self.starts[step as usize].only()
        {
            return least + memchr::memrchr(only, &text[least..at]).unwrap_or(0);
        }
        at = self.previous(text, at);
        while at > least && !self.may_start(step, text, at) {
            at = self.previous(text, at);
        }
        at
    }

    #[inline(always)]
    pub(crate) fn holds(
        &self,
        anchor: Anchor,
        subject: &Subject,
        at: usize,
        tables: &mut impl Tables,
    ) -> bool {
        let bytes = subject.bytes;
        match anchor {
            Anchor::LineStart => return at == 0 || bytes[at - 1] == b'\n',
            Anchor::LineEnd => return bytes.get(at).is_none_or(|&byte| byte == b'\n'),
            Anchor::TextStart => return at == 0,
            Anchor::TextEnd => return at == bytes.len(),
            Anchor::Point => return at == subject.point,
            _ => {}
        }
        let in_symbols = matches!(anchor, Anchor::SymbolStart | Anchor::SymbolEnd);
        let before =
            if at > 0 { self.constituent(bytes, self.previous(bytes, at), in_symbols, tables) } else { None };
        let after = if at < bytes.len() { self.constituent(bytes, at, in_symbols, tables) } else { None };
        let joined = before
            .zip(after)
            .is_some_and(|(before, after)| in_symbols || !tables.separates_words(before, after));
        match anchor {
            Anchor::WordStart | Anchor::SymbolStart => at < subject.stop && after.is_some() && !joined,
            Anchor::WordEnd | Anchor::SymbolEnd => before.is_some() && !joined,
            _ => {
                (at == 0 || at == bytes.len() || before.or(after).is_some() && !joined)
                    == (anchor == Anchor::WordBoundary)
            }
        }
    }

    pub(crate) fn repeats(
        &self,
        text: &[u8],
        mut from: usize,
        to: usize,
        mut at: usize,
        tables: &impl Tables,
    ) -> Option<usize> {
        (from != UNSET).then_some(())?;
        while from < to {
            let ((wanted, len), (found, found_len)) =
                (self.char(text, from), (at < text.len()).then(|| self.char(text, at))?);
            (wanted == found || self.folds && tables.canonical(wanted) == tables.canonical(found))
                .then_some(())?;
            (from, at) = (from + len, at + found_len);
        }
        Some(at)
    }
}

impl Matcher {
    /// Finds the match that starts nearest to `from`, and no further off than `to`, which may be before it.
    pub fn search(
        &mut self,
        regexp: &Regexp,
        subject: &Subject,
        from: usize,
        to: usize,
        tables: &mut impl Tables,
    ) -> Result<bool, Overflow> {
        let (pair, endings) =
            if subject.is_watched { (None, None) } else { (regexp.pair, regexp.endings.as_ref()) };
        if endings
            .zip(subject.bytes.last())
            .is_some_and(|(endings, &last)| last.is_ascii() && !endings.contains(last))
        {
            return Ok(false);
        }
        (self.is_dirty, self.fruitless_end, self.patience) = (true, 0, PATIENCE + 4 * subject.stop);
        if !self.tried.is_empty() {
            self.tried = Vec::new();
        }
        self.is_native =
            matches!(regexp.program.get(), Some(Some(_))) && !subject.posix && !subject.is_watched;
        if self.is_native {
            self.state.get_or_insert_with(State::new).begin_search(regexp, self.patience);
        }
        let (bytes, text, mut at) = (subject.bytes, &subject.bytes[..subject.stop], from);
        let is_candidate = |at: usize| {
            regexp.may_start(0, text, at)
                && (!regexp.multibyte || bytes.get(at).is_none_or(|&byte| encoding::is_lead(byte)))
        };
        let sieve = &mut *regexp.sieve.borrow_mut();
        if let Scan::TextStart | Scan::Point = regexp.scan {
            let only = if let Scan::Point = regexp.scan { subject.point } else { 0 };
            let is_in_range = (from.min(to)..=from.max(to)).contains(&only);
            return Ok(is_in_range && self.attempt(regexp, sieve, subject, only, tables)?);
        } else if to <= from {
            loop {
                if is_candidate(at) && self.attempt(regexp, sieve, subject, at, tables)? {
                    return Ok(true);
                } else if at <= to {
                    return Ok(false);
                }
                at = match (&regexp.scan, pair) {
                    (Scan::LineStarts, _) => {
                        memchr::memrchr(b'\n', &bytes[to..at - 1]).map_or(to, |found| to + found + 1)
                    }
                    (_, Some(pair)) => to + pair.find_last(&text[to..], at - to).unwrap_or(0),
                    (&Scan::Few([a, b, c]), _) => to + memchr::memrchr3(a, b, c, &bytes[to..at]).unwrap_or(0),
                    _ => at - 1,
                };
            }
        }
        while at <= to {
            // Machine code looks for these starts itself.
            if self.is_native && matches!(regexp.scan, Scan::FirstBytes(_) | Scan::Everywhere) {
                match self.attempt_natively(regexp, subject, [at, to], tables) {
                    Ok(is_found) => return Ok(is_found),
                    Err(start) => at = start,
                }
            }
            let skipped = match &regexp.scan {
                Scan::LineStarts if at > 0 => memchr::memchr(b'\n', &bytes[at - 1..to]),
                Scan::Prefix(finder) => finder.find(&text[at..]),
                &Scan::Few([a, b, c]) => match pair {
                    Some(pair) => pair.find(&text[at..], to - at),
                    None => memchr::memchr3(a, b, c, &bytes[at..to]),
                },
                Scan::FirstBytes(starts) => bytes[at..to].iter().position(|&byte| starts[usize::from(byte)]),
                _ => Some(0),
            };
            at = skipped.map_or(to, |skipped| to.min(at + skipped));
            if is_candidate(at) && self.attempt(regexp, sieve, subject, at, tables)? {
                return Ok(true);
            }
            at = self.fruitless_end.max(at + 1);
        }
        Ok(false)
    }

    /// Tries each start in a range. If the machine code gives up, this returns the start that it had got to.
    #[inline(always)]
    fn attempt_natively(
        &mut self,
        regexp: &Regexp,
        subject: &Subject,
        starts: [usize; 2],
        tables: &mut impl Tables,
    ) -> Result<bool, usize> {
        let outcome =
            self.state.as_mut().and_then(|state| regexp.run_program(state, subject, starts, tables));
        let is_found = matches!(outcome, Some(Outcome::Found(_)));
        match outcome.unwrap_or(Outcome::GaveUp(starts[0])) {
            Outcome::Found(offsets) => {
                self.registers.clear();
                self.registers.extend_from_slice(offsets);
            }
            Outcome::NotFound(next) => self.fruitless_end = next,
            Outcome::GaveUp(start) => {
                self.is_native = false;
                return Err(start);
            }
        }
        self.native_attempts += 1;
        Ok(is_found)
    }

    /// Tries a match at `start`, unless the sieve rules that out.
    #[inline(always)]
    fn attempt(
        &mut self,
        regexp: &Regexp,
        sieve: &mut Sieve,
        subject: &Subject,
        start: usize,
        tables: &mut impl Tables,
    ) -> Result<bool, Overflow> {
        if self.is_native
            && let Ok(is_found) = self.attempt_natively(regexp, subject, [start; 2], tables)
        {
            return Ok(is_found);
        }
        regexp.attempts.update(|attempts| attempts + 1);
        let at_line_start = start == 0 || subject.bytes[start - 1] == b'\n';
        let rest = subject.bytes.get(start..subject.stop).unwrap_or_default();
        if !subject.is_watched && !sieve.passes(regexp, at_line_start, rest) {
            return Ok(false);
        }
        let is_found = self.run(regexp, subject, start, tables)?;
        if !is_found {
            sieve.note_failure(regexp);
        }
        Ok(is_found)
    }

    #[inline(always)]
    fn save(&mut self, register: u32, offset: usize) {
        let old = std::mem::replace(&mut self.registers[register as usize], offset);
        if self.choices.is_empty() {
            self.is_dirty = true
        } else {
            self.choices.push(Choice::Restore { register, old })
        }
    }

    /// Notes that a fork is tried. This keeps a search that backtracks much from repeating itself.
    #[inline(never)]
    fn was_tried(&mut self, regexp: &Regexp, text: &[u8], step: u32, at: usize) -> bool {
        let bits = regexp.steps.len() * (text.len() + 1);
        if regexp.has_memory || bits > MAX_TRIED_BITS {
            self.patience = usize::MAX;
            return false;
        } else if self.tried.is_empty() {
            self.tried = vec![0; bits.div_ceil(64)];
        }
        let index = step as usize * (text.len() + 1) + at;
        let (word, bit) = (&mut self.tried[index / 64], 1 << (index % 64));
        std::mem::replace(word, *word | bit) & bit != 0
    }

    #[inline(never)]
    fn run(
        &mut self,
        regexp: &Regexp,
        subject: &Subject,
        start: usize,
        tables: &mut impl Tables,
    ) -> Result<bool, Overflow> {
        let (text, mut next, mut at) = (&subject.bytes[..subject.stop], 0u32, start);
        let mut longest: Option<Vec<usize>> = None;
        self.choices.clear();
        if std::mem::take(&mut self.is_dirty) {
            self.registers.clear();
            self.registers.resize(regexp.registers, UNSET);
        }
        loop {
            let step = regexp.steps[next as usize];
            next += 1;
            let reached = match step {
                Step::Byte(byte) => (text.get(at) == Some(&byte)).then_some(at + 1),
                Step::Set(set) => regexp.step_over(&regexp.sets[set as usize], text, at, tables),
                Step::Run { set, min, max, possessive, leads } => 'run: {
                    let (set, mut end) = (&regexp.sets[set as usize], at);
                    for _ in 0..min {
                        let Some(after) = regexp.step_over(set, text, end, tables) else { break 'run None };
                        end = after;
                    }
                    let least = end;
                    if max == UNBOUNDED {
                        end = regexp.pass_all(set, text, end, tables);
                    } else {
                        for _ in min..max {
                            let Some(after) = regexp.step_over(set, text, end, tables) else { break };
                            end = after;
                        }
                    }
                    if leads {
                        self.fruitless_end = end;
                    }
                    if !possessive && end > least {
                        self.choices.push(Choice::Shorten { step: next, at: end, least });
                    }
                    Some(end)
                }
                Step::Anchor(anchor) => regexp.holds(anchor, subject, at, tables).then_some(at),
                Step::Backreference(group) => regexp.repeats(
                    text,
                    self.registers[2 * group as usize],
                    self.registers[2 * group as usize + 1],
                    at,
                    tables,
                ),
                Step::Save(register) => {
                    self.save(register, at);
                    continue;
                }
                Step::Close { group, opened } => {
                    self.save(2 * group, self.registers[opened as usize]);
                    self.save(2 * group + 1, at);
                    continue;
                }
                // This spares a walk along the rest of a row of alternatives.
                Step::Fork { .. } if !regexp.may_start(next - 1, text, at) => None,
                Step::Fork { .. } if self.patience == 0 && self.was_tried(regexp, text, next - 1, at) => None,
                Step::Fork { first, second } => {
                    self.patience = self.patience.saturating_sub(1);
                    next = if regexp.may_start(first, text, at) { first } else { second };
                    if self.choices.len() > MAX_CHOICES {
                        return Err(Overflow);
                    } else if next == first && regexp.may_start(second, text, at) {
                        self.choices.push(Choice::Resume { step: second, at });
                    }
                    continue;
                }
                Step::Jump(target) => {
                    next = target;
                    continue;
                }
                Step::ExitIfEmpty { register, exit } => {
                    next = if self.registers[register as usize] == at { exit } else { next };
                    continue;
                }
                Step::Accept => {
                    self.registers[..2].copy_from_slice(&[start, at]);
                    if !subject.posix || at == text.len() {
                        return Ok(true);
                    } else if longest.as_ref().is_none_or(|best| best[1] < at) {
                        longest = Some(self.registers.clone());
                    }
                    None
                }
            };
            if let Some(reached) = reached {
                at = reached;
                continue;
            }
            (next, at) = loop {
                match self.choices.pop() {
                    None => return Ok(longest.map(|best| self.registers = best).is_some()),
                    Some(Choice::Restore { register, old }) => self.registers[register as usize] = old,
                    Some(Choice::Resume { step, at }) => break (step, at),
                    Some(Choice::Shorten { step, at, least }) => {
                        let at = regexp.previous_start(step, text, least, at);
                        if at > least {
                            self.choices.push(Choice::Shorten { step, at, least });
                        }
                        break (step, at);
                    }
                }
            };
        }
    }
}
