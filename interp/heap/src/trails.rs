//! Searching a long list again, without waiting for each cons to say where the next is.
//!
//! A *trail* has the conses that the last search of a list came upon. Each is only a guess, and is used once it has proved
//! equal to the real one. So a trail is no root, and no change of the list can make it wrong. The processor, which bets that
//! the guesses hold, reads many conses at once.

use crate::{Cons, Heap, Value};
use tracer::memory::prefetch;

/// So many conses are just walked.
const SHORT: usize = 64;
const LONGEST: usize = 1 << 16;
const LISTS: usize = 8;

#[derive(Default)]
pub(crate) struct Trail {
    /// The first cons of the list.
    head: u64,
    conses: Vec<u64>,
}

pub(crate) type Trails = std::cell::RefCell<[Trail; LISTS]>;

impl Trail {
    /// Like `Value::find_cell`.
    #[inline(always)]
    fn follow(&mut self, mut rest: Value, mut matches: impl FnMut(Cons) -> bool) -> Result<Cons, Value> {
        const MOST_DELETED: usize = 4;
        const AHEAD: usize = 48;
        let mut index = 0;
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

impl Heap {
    /// `Value::find_cell`, for a list that Lisp may search often.
    #[inline(always)]
    pub fn search_list(&self, list: Value, mut matches: impl FnMut(Cons) -> bool) -> Result<Cons, Value> {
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
        self.search_long_list(list, rest, matches)
    }

    #[inline(never)]
    pub(crate) fn search_long_list(
        &self,
        list: Value,
        rest: Value,
        matches: impl FnMut(Cons) -> bool,
    ) -> Result<Cons, Value> {
        let slot = list.0.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - LISTS.ilog2());
        let trail = &mut self.trails.borrow_mut()[slot as usize];
        // A list that is searched only once is not worth a trail.
        if std::mem::replace(&mut trail.head, list.0) == list.0 {
            trail.follow(rest, matches)
        } else {
            rest.find_cell(matches)
        }
    }
}

/// The same word, which the compiler cannot replace by another that it knows to be equal but that arrives later.
#[inline(always)]
fn opaque(mut word: u64) -> u64 {
    // SAFETY: this is no instruction at all.
    unsafe { std::arch::asm!("/* {} */", inout(reg) word, options(pure, nomem, nostack, preserves_flags)) };
    word
}
