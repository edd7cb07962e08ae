//! Searching a long list again, without waiting for each cons to say where the next is.
//!
//! A *trail* has the conses that the last search of a list came upon. Each is only a guess, and is used once it has proved
//! equal to the real one. So a trail is no root, and no change of the list can make it wrong. The processor, which bets that
//! the guesses hold, reads many conses at once.
//!
//! While no cons changes and none is collected, the guesses need no proof. Then a search for one object reads only an array.

use crate::{Cons, Heap, Value};
use tracer::memory::prefetch;

/// So many conses are just walked.
const SHORT: usize = 64;
const LONGEST: usize = 1 << 16;
const LISTS: usize = 8;

/// What a search compares of each element of a list.
#[derive(Clone, Copy)]
pub enum Part {
    Whole,
    Car,
    Cdr,
}

impl Part {
    #[inline(always)]
    pub fn of(self, element: Value) -> Option<Value> {
        match self {
            Part::Whole => Some(element),
            Part::Car => element.as_cons().map(Cons::car),
            Part::Cdr => element.as_cons().map(Cons::cdr),
        }
    }

    /// The test of a list's cons for an element that has `wanted` as this part.
    #[inline(always)]
    fn is(self, wanted: Value) -> impl Fn(Cons) -> bool + Copy {
        move |cell| self.of(cell.car()) == Some(wanted)
    }
}

#[derive(Default)]
pub(crate) struct Trail {
    /// The first cons of the list.
    head: u64,
    conses: Vec<u64>,
    /// The `Heap::cons_version` of the last search, if that was for one object.
    version: Option<u64>,
    /// By `Part`, the low bits of what the first conses hold. In that version, those conses are no guesses.
    parts: [Vec<u32>; 3],
}

pub(crate) type Trails = std::cell::RefCell<[Trail; LISTS]>;

impl Trail {
    /// The first cons from `rest` on whose element has `wanted` as its `part`.
    #[inline(always)]
    fn find_part(&mut self, rest: Value, part: Part, wanted: Value, version: u64) -> Result<Cons, Value> {
        let matches = part.is(wanted);
        if self.version.replace(version) != Some(version) || self.conses.first() != Some(&rest.0) {
            self.parts.iter_mut().for_each(Vec::clear);
            return self.follow(0, rest, matches);
        }
        let (mut parts, cell_at) =
            (std::mem::take(&mut self.parts[part as usize]), |index| Cons(Value(self.conses[index])));
        let found = match position_of(&parts, wanted.0 as u32, |index| matches(cell_at(index))) {
            Some(index) => Ok(cell_at(index)),
            None => {
                let rest = parts.len().checked_sub(1).map_or(rest, |last| cell_at(last).cdr());
                self.follow(parts.len(), rest, |cell| {
                    if parts.len() < LONGEST {
                        parts.push(part.of(cell.car()).map_or(0, |part| part.0 as u32));
                    }
                    matches(cell)
                })
            }
        };
        self.parts[part as usize] = parts;
        found
    }

    /// Like `Value::find_cell`. The guess for `rest` is at `index`.
    #[inline(always)]
    fn follow(
        &mut self,
        mut index: usize,
        mut rest: Value,
        mut matches: impl FnMut(Cons) -> bool,
    ) -> Result<Cons, Value> {
        const MOST_DELETED: usize = 4;
        const AHEAD: usize = 48;
        loop {
            let mut guesses = self.conses[index..].iter();
            while let Some(&guess) = guesses.as_slice().first().filter(|&&guess| guess == rest.0) {
                let cell = Cons(Value(opaque(guess)));
                guesses.as_slice().get(AHEAD).into_iter().for_each(|&later| prefetch(later as usize));
                if matches(cell) {
                    return Ok(cell);
                }
                (rest, _) = (cell.cdr(), guesses.next());
            }
            index = self.conses.len() - guesses.len();
            match guesses.take(1 + MOST_DELETED).position(|&guess| guess == rest.0) {
                Some(deleted) => drop(self.conses.drain(index..index + deleted)),
                None => break,
            }
        }
        self.conses.truncate(index);
        while self.conses.len() < LONGEST {
            let cell = rest.as_cons().ok_or(rest)?;
            self.conses.push(rest.0);
            if matches(cell) {
                return Ok(cell);
            }
            rest = cell.cdr();
        }
        rest.find_cell(matches)
    }
}

/// The first place of `wanted` that `confirms` accepts. A row of words is compared by vector instructions.
#[inline(always)]
fn position_of(words: &[u32], wanted: u32, confirms: impl Fn(usize) -> bool) -> Option<usize> {
    const ROW: usize = 32;
    let among = |mut indices: std::ops::Range<usize>| {
        indices.find(|&index| words[index] == wanted && confirms(index))
    };
    let rows = words.as_chunks::<ROW>().0;
    let mut likely = rows
        .iter()
        .enumerate()
        .filter(|(_, row)| row.iter().fold(false, |any, &word| any | (word == wanted)));
    likely
        .find_map(|(row, _)| among(ROW * row..ROW * (row + 1)))
        .or_else(|| among(ROW * rows.len()..words.len()))
}

/// Searches for as long as the conses lie evenly in memory, as those of a list that was made at once do. There the guess is
/// computed. The error is what remains of the list.
#[inline(always)]
fn search_even_start(list: Value, mut matches: impl FnMut(Cons) -> bool) -> Result<Cons, Value> {
    let mut cell = list.as_cons().ok_or(list)?;
    if matches(cell) {
        return Ok(cell);
    }
    let stride = cell.cdr().0.wrapping_sub(list.0);
    cell = cell.cdr().as_cons().filter(|_| stride != 0).ok_or(cell.cdr())?;
    while !matches(cell) {
        let guess = cell.0.0.wrapping_add(stride);
        if cell.cdr().0 != opaque(guess) {
            return Err(cell.cdr());
        }
        cell = Cons(Value(guess));
    }
    Ok(cell)
}

/// Searches the conses that need no trail. `long` does the rest, if there is one.
#[inline(always)]
fn search_start(
    list: Value,
    mut matches: impl FnMut(Cons) -> bool,
    long: impl FnOnce(Value) -> Result<Cons, Value>,
) -> Result<Cons, Value> {
    const UNROLLED: usize = 2;
    let mut rest = match search_even_start(list, &mut matches) {
        Ok(cell) => return Ok(cell),
        Err(rest) => rest,
    };
    for _ in 0..SHORT / UNROLLED {
        for _ in 0..UNROLLED {
            let cell = rest.as_cons().ok_or(rest)?;
            if matches(cell) {
                return Ok(cell);
            }
            rest = cell.cdr();
        }
    }
    long(rest)
}

impl Heap {
    /// `Value::find_cell`, for a list that Lisp may search often.
    #[inline(always)]
    pub fn search_list(&self, list: Value, matches: impl Fn(Cons) -> bool + Copy) -> Result<Cons, Value> {
        search_start(list, matches, |rest| self.search_long_list(list, rest, matches))
    }

    /// The same, for an element whose `part` is the very word `wanted`.
    #[inline(always)]
    pub fn search_list_for(&self, list: Value, part: Part, wanted: Value) -> Result<Cons, Value> {
        search_start(list, part.is(wanted), |rest| match part {
            Part::Whole => self.search_long_list_for(list, rest, || Part::Whole, wanted),
            Part::Car => self.search_long_list_for(list, rest, || Part::Car, wanted),
            Part::Cdr => self.search_long_list_for(list, rest, || Part::Cdr, wanted),
        })
    }

    /// The part is a function, so that each gets its own code.
    #[inline(never)]
    fn search_long_list_for(
        &self,
        list: Value,
        rest: Value,
        part: impl Fn() -> Part,
        wanted: Value,
    ) -> Result<Cons, Value> {
        match self.trail_of(list) {
            Some(mut trail) => trail.find_part(rest, part(), wanted, self.cons_version()),
            None => rest.find_cell(part().is(wanted)),
        }
    }

    #[inline(never)]
    pub(crate) fn search_long_list(
        &self,
        list: Value,
        rest: Value,
        matches: impl FnMut(Cons) -> bool,
    ) -> Result<Cons, Value> {
        let Some(mut trail) = self.trail_of(list) else { return rest.find_cell(matches) };
        trail.version = None;
        trail.follow(0, rest, matches)
    }

    /// A list that is searched only once is not worth a trail.
    #[inline(always)]
    fn trail_of(&self, list: Value) -> Option<std::cell::RefMut<'_, Trail>> {
        let slot = list.0.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - LISTS.ilog2());
        let mut trail = std::cell::RefMut::map(self.trails.borrow_mut(), |trails| &mut trails[slot as usize]);
        (std::mem::replace(&mut trail.head, list.0) == list.0).then_some(trail)
    }

    /// A number that stays the same only while no cons is changed or collected.
    #[inline(always)]
    fn cons_version(&self) -> u64 {
        self.cons_changes.update(|count| count + u64::from(self.has_cons_changed.take()));
        self.cons_changes.get()
    }
}

/// The same word, which the compiler cannot replace by another that it knows to be equal but that arrives later.
#[inline(always)]
pub(crate) fn opaque(mut word: u64) -> u64 {
    // SAFETY: this is no instruction at all.
    unsafe { std::arch::asm!("/* {} */", inout(reg) word, options(pure, nomem, nostack, preserves_flags)) };
    word
}
