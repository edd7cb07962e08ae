//! Lists of text properties that Lisp holds.
//!
//! In Emacs each run has a list of its own, and a change shows both in the text and in that list. Here runs share their lists
//! until Lisp asks for one. That run then gets a copy, as a *loan*, which no other run may share.

use super::runs::{Run, Runs};
use crate::{Cons, Heap, NIL, Value};
use std::ops::Range;

/// The list of an entry in the tree of runs. A loan's is wrapped in a vector.
#[inline(always)]
pub(super) fn list_in(entry: Value) -> Value {
    entry.as_vector().map_or(entry, |loan| loan.slots().get(0))
}

#[inline(always)]
pub(super) fn is_loan(entry: Value) -> bool {
    entry.is_vector()
}

/// The list of an entry, for another run to have.
#[inline(always)]
pub(super) fn shareable(heap: &Heap, entry: Value) -> Value {
    if is_loan(entry) { heap.list_of(list_in(entry).items()) } else { entry }
}

/// A list like `new`, made of the conses of `old` where it has the same keys. Those are in the same order in both.
fn rewritten(heap: &mut Heap, old: Value, new: Value) -> Value {
    let cells: Vec<Cons> = old.tails().collect();
    let mut unused = cells.as_chunks::<2>().0;
    let mut pairs = Vec::new();
    for (key, value) in new.pairs() {
        let place = unused.iter().position(|[own, _]| own.car() == key);
        pairs.push((key, value, place.map(|place| unused[place])));
        unused = &unused[place.map_or(0, |place| place + 1)..];
    }
    pairs.into_iter().rfold(NIL, |rest, (key, value, own)| match own {
        Some([key_cell, value_cell]) => {
            value_cell.set_car(heap, value);
            value_cell.set_cdr(heap, rest);
            key_cell.into()
        }
        None => heap.cons(key, heap.cons(value, rest)),
    })
}

impl Runs {
    /// The properties of the character at `position`, as a list that Lisp may keep and change.
    #[inline]
    pub fn lend(self, heap: &mut Heap, position: usize) -> Value {
        match self.entry_around(position) {
            Some((run, entry)) if entry.is_cons() => {
                let list = heap.list_of(entry.items());
                self.put_loan(heap, run, list);
                list
            }
            other => other.map_or(NIL, |(_, entry)| list_in(entry)),
        }
    }

    fn put_loan(self, heap: &mut Heap, run: Range<usize>, list: Value) {
        self.set_has_loans(heap, true);
        let loan = heap.vector(&[list]).into();
        self.put(heap, run, loan);
    }

    /// Gives `part` of a lent run the list `new`, which may have conses of the lent one.
    pub(super) fn change_loan(self, heap: &mut Heap, lent: Run, part: Range<usize>, new: Value) {
        if part == lent.0 && new.is_cons() {
            let list = rewritten(heap, lent.1, new);
            self.put_loan(heap, part, list);
        } else {
            let list = heap.list_of(new.items());
            self.replace(heap, part.clone(), part.len(), list);
        }
    }

    /// Sees to it that a loan stays with one run when `range` is replaced by `len` characters with `plist`, and returns
    /// their entry. Of a run that is cut in two, the first part keeps it.
    #[inline(never)]
    pub(super) fn protect_loan(
        self,
        heap: &mut Heap,
        range: &Range<usize>,
        len: usize,
        plist: Value,
    ) -> Value {
        let loan_at = |at: usize| self.entry_around(at).filter(|entry| is_loan(entry.1));
        let (before, after) = (range.start.checked_sub(1).and_then(loan_at), loan_at(range.end));
        let inherited = [&before, &after].into_iter().flatten().find(|loan| list_in(loan.1) == plist);
        if let Some((_, loan)) = inherited.filter(|_| len != range.len()) {
            return *loan;
        }
        if let Some((run, loan)) = before.clone().filter(|before| len > 0 && before.0.end > range.end) {
            let list = shareable(heap, loan);
            self.put(heap, range.end..run.end, list);
        }
        inherited.map_or(plist, |loan| shareable(heap, loan.1))
    }
}
