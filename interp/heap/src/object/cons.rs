//! Conses, and walking and building lists.

use crate::space::Pool;
use crate::value::{tag, typed_value};
use crate::{Heap, NIL, Result, Value, regions, sym};

typed_value!(Cons, CONS, is_cons, as_cons);

impl Cons {
    #[inline(always)]
    fn slot(self, index: usize) -> *mut Value {
        ((self.0.0 - tag::CONS) as *mut Value).wrapping_add(index)
    }

    #[inline(always)]
    pub fn car(self) -> Value {
        // SAFETY: a cons is two values.
        unsafe { *self.slot(0) }
    }

    #[inline(always)]
    pub fn cdr(self) -> Value {
        // SAFETY: a cons is two values.
        unsafe { *self.slot(1) }
    }

    #[inline(always)]
    pub fn set_car(self, heap: &mut impl AsMut<Heap>, value: impl Into<Value>) {
        heap.as_mut().note_write(regions::CARS);
        self.set_car_unseen(heap.as_mut(), value.into());
    }

    #[inline(always)]
    pub fn set_cdr(self, heap: &mut impl AsMut<Heap>, value: impl Into<Value>) {
        heap.as_mut().note_write(regions::CDRS);
        self.set_cdr_unseen(heap.as_mut(), value.into());
    }

    /// For the last cons of a list that is being built, which no search has come upon.
    #[inline(always)]
    fn link(self, heap: &Heap, rest: Value) {
        // SAFETY: a cons is two values, and is never lent as a slice.
        unsafe { heap.store_unseen(self.slot(1), rest) }
    }
}

#[easy_ext::ext(RawCons)]
pub impl Cons {
    /// For a cons that Lisp has not seen, and so no trace has loaded from.
    #[inline(always)]
    fn set_cdr_unseen(self, heap: &Heap, value: Value) {
        heap.has_cons_changed.set(true);
        self.link(heap, value);
    }

    #[inline(always)]
    fn set_car_unseen(self, heap: &Heap, value: Value) {
        heap.has_cons_changed.set(true);
        // SAFETY: a cons is two values, and is never lent as a slice.
        unsafe { heap.store_unseen(self.slot(0), value) }
    }
}

impl Value {
    #[inline(always)]
    pub fn car_safe(self) -> Value {
        self.as_cons().map_or(NIL, Cons::car)
    }

    #[inline(always)]
    pub fn cdr_safe(self) -> Value {
        self.as_cons().map_or(NIL, Cons::cdr)
    }

    /// The conses of a list. The walk ends at the first atom, or soon after it finds a cycle.
    #[inline(always)]
    pub fn tails(self) -> Tails {
        Tails { list: self, rest: self, last: None, landmark: NIL, steps: 0, circular: false }
    }

    /// The elements of a list, as far as `tails` goes.
    #[inline(always)]
    pub fn items(self) -> impl Iterator<Item = Value> + Clone {
        self.tails().map(Cons::car)
    }

    /// Like `tails`, for a list that does not change and whose end is of no interest. It is faster, and finds a
    /// cycle later.
    #[inline(always)]
    pub fn cells(self) -> Cells {
        Cells { rest: self, landmark: NIL, left: Cells::FIRST_LAP, lap: Cells::FIRST_LAP }
    }

    /// The first cons of a list that `matches` accepts, or else what ended the list: an atom, or a cons of a cycle.
    #[inline(always)]
    pub fn find_cell(self, mut matches: impl FnMut(Cons) -> bool) -> std::result::Result<Cons, Value> {
        const UNROLLED: usize = 4;
        const AHEAD: u64 = 8;
        let mut rest = self;
        // Until the list has proved long, nothing looks for a cycle.
        for _ in 0..8 * Cells::FIRST_LAP / UNROLLED {
            let from = rest;
            for _ in 0..UNROLLED {
                let cell = rest.as_cons().ok_or(rest)?;
                if matches(cell) {
                    return Ok(cell);
                }
                rest = cell.cdr();
            }
            // A long list tends to go on through memory as it has gone.
            tracer::memory::prefetch(
                rest.0.wrapping_add(rest.0.wrapping_sub(from.0).wrapping_mul(AHEAD)) as usize
            );
        }
        let mut cells = rest.cells();
        cells.find(|&cell| matches(cell)).ok_or(cells.rest)
    }

    /// Whether this is `bare`, or a symbol with position whose symbol that is.
    #[inline(always)]
    pub fn is_or_positions(self, bare: Value) -> bool {
        // One test passes over symbols and conses, which lists hold most. The compiler would merge it into a slower one.
        const RARE_TAG_BITS: u64 = tag::OBJECT & !(tag::SYMBOL | tag::CONS);
        self == bare
            || self.0 & RARE_TAG_BITS != 0 && Value(crate::trails::opaque(self.0)).without_position() == bare
    }

    /// The key of each pair of a property list, and the cons whose car is its value.
    #[inline(always)]
    pub fn property_cells(self) -> impl Iterator<Item = (Value, Cons)> + Clone {
        let mut cells = self.cells();
        std::iter::from_fn(move || Some((cells.next()?.car(), cells.next()?)))
    }
}

/// A walk along a list that looks for a cycle only now and then, since nearly every list ends first.
#[derive(Clone)]
pub struct Cells {
    rest: Value,
    landmark: Value,
    left: usize,
    lap: usize,
}

impl Cells {
    const FIRST_LAP: usize = 1024;

    /// Whether the walk has ended at nil.
    #[inline(always)]
    pub fn was_proper(&self) -> bool {
        self.rest.is_nil()
    }
}

impl Iterator for Cells {
    type Item = Cons;

    #[inline(always)]
    fn next(&mut self) -> Option<Cons> {
        let cons = self.rest.as_cons().filter(|_| self.rest != self.landmark)?;
        if self.left == 0 {
            crate::less_likely();
            (self.landmark, self.left, self.lap) = (self.rest, 2 * self.lap, 2 * self.lap);
        }
        (self.rest, self.left) = (cons.cdr(), self.left - 1);
        Some(cons)
    }
}

/// A walk along a list that finds cycles by Brent's method. It reads each cdr only when it moves on.
#[derive(Clone)]
pub struct Tails {
    list: Value,
    rest: Value,
    last: Option<Cons>,
    landmark: Value,
    steps: usize,
    circular: bool,
}

impl Iterator for Tails {
    type Item = Cons;

    #[inline(always)]
    fn next(&mut self) -> Option<Cons> {
        if let Some(last) = self.last.take() {
            self.rest = last.cdr();
        }
        let cons = self.rest.as_cons()?;
        if self.rest == self.landmark {
            self.circular = true;
            return None;
        }
        self.steps += 1;
        if self.steps & (self.steps - 1) == 0 {
            self.landmark = self.rest;
        }
        self.last = Some(cons);
        Some(cons)
    }
}

impl Tails {
    /// What ended the walk: nil, another atom, or a cons of a cycle.
    pub fn end(&self) -> Value {
        self.rest
    }

    pub fn is_circular(&self) -> bool {
        self.circular
    }

    /// After the walk, signals unless the list was proper. The error for a dotted list names the whole list.
    #[inline(always)]
    pub fn check_end(&self, heap: &Heap) -> Result<()> {
        if self.rest.is_nil() { Ok(()) } else { Err(improper(heap, self.circular, self.rest, self.list)) }
    }

    /// Like `check_end`, but the error for a dotted list names its last cdr.
    #[inline(always)]
    pub fn check_tail(&self, heap: &Heap) -> Result<()> {
        if self.rest.is_nil() { Ok(()) } else { Err(improper(heap, self.circular, self.rest, self.rest)) }
    }
}

#[cold]
fn improper(heap: &Heap, circular: bool, end: Value, culprit: Value) -> crate::Signal {
    if circular {
        let error = sym!(heap, "circular-list");
        return heap.signal_with(error, &[end]);
    }
    heap.wrong_type("listp", culprit)
}

/// Builds a list from front to back.
pub struct ListBuilder {
    head: Value,
    last: Option<Cons>,
}

impl Default for ListBuilder {
    #[inline(always)]
    fn default() -> ListBuilder {
        ListBuilder { head: NIL, last: None }
    }
}

impl ListBuilder {
    #[inline(always)]
    pub fn push(&mut self, heap: &Heap, item: impl Into<Value>) {
        let cons = heap.cons(item, NIL);
        match self.last.replace(Cons(cons)) {
            Some(last) => last.link(heap, cons),
            None => self.head = cons,
        }
    }

    pub fn last(&self) -> Option<Cons> {
        self.last
    }

    #[inline(always)]
    pub fn finish(self) -> Value {
        self.head
    }

    #[inline(always)]
    pub fn finish_with(self, heap: &Heap, tail: Value) -> Value {
        let Some(last) = self.last else { return tail };
        last.link(heap, tail);
        self.head
    }
}

impl Heap {
    #[inline(always)]
    pub fn cons(&self, car: impl Into<Value>, cdr: impl Into<Value>) -> Value {
        let cell = self.allocate(Pool::CONS);
        // SAFETY: the cell is fresh, and two words long.
        unsafe { cell.cast::<[Value; 2]>().write([car.into(), cdr.into()]) };
        Value(cell as u64 + tag::CONS)
    }

    #[inline(always)]
    pub fn float(&self, number: f64) -> Value {
        let cell = self.allocate(Pool::FLOAT);
        // SAFETY: the cell is fresh, and larger than a float.
        unsafe { cell.cast::<f64>().write(number) };
        Value(cell as u64 + tag::FLOAT)
    }

    #[inline]
    pub fn list(&self, items: &[Value]) -> Value {
        items.iter().rev().fold(NIL, |list, &item| self.cons(item, list))
    }

    #[inline(always)]
    pub fn car(&self, list: Value) -> Result<Value> {
        if list.is_list() { Ok(list.car_safe()) } else { Err(self.wrong_type("listp", list)) }
    }

    #[inline(always)]
    pub fn cdr(&self, list: Value) -> Result<Value> {
        if list.is_list() { Ok(list.cdr_safe()) } else { Err(self.wrong_type("listp", list)) }
    }

    /// The length of a proper list.
    #[inline]
    pub fn list_length(&self, list: Value) -> Result<usize> {
        let mut cells = list.cells();
        let length = cells.by_ref().count();
        if cells.was_proper() {
            return Ok(length);
        }
        let mut tails = list.tails();
        let length = tails.by_ref().count();
        tails.check_tail(self).map(|()| length)
    }
}
