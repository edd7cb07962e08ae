//! Timsort with the powersort merge policy, as described in CPython's `listsort.txt`.
//!
//! A predicate may have side effects, or be no strict order. So this asks the same questions in the same order
//! as Emacs, and gives a permutation whatever the answers are.

use std::hint::select_unpredictable;

/// After this many wins in a row by one run, a merge first searches for the end of the streak.
const MIN_GALLOP: usize = 7;

pub fn sort<T: Copy, E>(items: &mut [T], less: impl FnMut(T, T) -> Result<bool, E>) -> Result<(), E> {
    let mut sorter = Sorter { less, min_gallop: MIN_GALLOP };
    let (min_run, mut end) = (min_run(items.len()), 0);
    let (mut runs, mut scratch) = (Vec::<Run>::new(), Vec::new());
    let mut merge = |sorter: &mut Sorter<_>, items: &mut [T], runs: &mut Vec<Run>, first: usize| {
        let second = runs.remove(first + 1);
        runs[first].end = second.end;
        sorter.merge(
            &mut items[runs[first].start..second.end],
            second.start - runs[first].start,
            &mut scratch,
        )
    };
    while end < items.len() {
        let start = end;
        end += sorter.make_run(&mut items[start..], min_run)?;
        if end - start == items.len() {
            return Ok(());
        }
        let power = runs.last().map_or(0, |last| boundary_power(last.start, start, end, items.len()));
        while runs.len() > 1 && runs[runs.len() - 1].power > power {
            let first = runs.len() - 2;
            merge(&mut sorter, items, &mut runs, first)?;
        }
        runs.push(Run { start, end, power });
    }
    while runs.len() > 1 {
        let prefers_earlier = matches!(&runs[..], [.., a, _, c] if a.end - a.start < c.end - c.start);
        let first = runs.len() - 2 - usize::from(prefers_earlier);
        merge(&mut sorter, items, &mut runs, first)?;
    }
    Ok(())
}

struct Run {
    start: usize,
    end: usize,
    /// The depth, in the ideal merge tree, of the boundary at `start`.
    power: u32,
}

/// The top six bits of `len`, rounded up, which makes the number of runs just under a power of two.
fn min_run(len: usize) -> usize {
    len.div_ceil(1 << (usize::BITS - len.leading_zeros()).saturating_sub(6))
}

/// The first binary place at which the midpoints of two adjacent runs differ, as fractions of `len`.
fn boundary_power(start: usize, boundary: usize, end: usize, len: usize) -> u32 {
    let fraction = |twice_midpoint: usize| (((twice_midpoint as u128) << 63) / len as u128) as u64;
    (fraction(start + boundary) ^ fraction(boundary + end)).leading_zeros() + 1
}

/// The first index of `low..high` whose item is not `before` the place sought.
#[inline(always)]
fn bisect<T: Copy, E>(
    items: &[T],
    (mut low, mut high): (usize, usize),
    mut before: impl FnMut(T) -> Result<bool, E>,
) -> Result<usize, E> {
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = select_unpredictable(before(items[middle])?, (middle + 1, high), (low, middle));
    }
    Ok(low)
}

/// The number of items `before` the place sought, found by doubling steps from one end.
fn gallop<T: Copy, E>(
    items: &[T],
    forward: bool,
    mut before: impl FnMut(T) -> Result<bool, E>,
) -> Result<usize, E> {
    let len = items.len();
    let (mut passed, mut offset) = (0, 0);
    while offset < len && before(items[if forward { offset } else { len - 1 - offset }])? == forward {
        (passed, offset) = (offset + 1, 2 * offset + 1);
    }
    let offset = offset.min(len);
    bisect(items, if forward { (passed, offset) } else { (len - offset, len - passed) }, before)
}

/// Two runs being merged into `out`, from the front or from the back.
struct Merge<'a, T> {
    runs: [&'a [T]; 2],
    out: &'a mut [T],
    forward: bool,
}

const LEFT: usize = 0;
const RIGHT: usize = 1;

impl<T: Copy> Merge<'_, T> {
    #[inline(always)]
    fn next(&self, side: usize) -> T {
        self.runs[side][if self.forward { 0 } else { self.runs[side].len() - 1 }]
    }

    /// Moves `count` items of one run to the output, and says whether the order of the rest is known.
    #[inline(always)]
    fn take(&mut self, side: usize, count: usize) -> bool {
        let (run, out) = (self.runs[side], std::mem::take(&mut self.out));
        let (taken, filled);
        if self.forward {
            ((taken, self.runs[side]), (filled, self.out)) = (run.split_at(count), out.split_at_mut(count));
        } else {
            (self.runs[side], taken) = run.split_at(run.len() - count);
            (self.out, filled) = out.split_at_mut(out.len() - count);
        }
        filled.copy_from_slice(taken);
        // Trimming the runs has shown that the left one holds the last item, and the right one the first.
        self.runs[LEFT].len() <= usize::from(self.forward)
            || self.runs[RIGHT].len() <= usize::from(!self.forward)
    }
}

struct Sorter<F> {
    less: F,
    min_gallop: usize,
}

impl<F> Sorter<F> {
    /// Puts a prefix of at least `min_run` items in order, if there are so many, and returns its length.
    fn make_run<T: Copy, E>(&mut self, items: &mut [T], min_run: usize) -> Result<usize, E>
    where
        F: FnMut(T, T) -> Result<bool, E>,
    {
        if items.len() < 2 {
            return Ok(items.len());
        }
        let (descending, mut natural) = ((self.less)(items[1], items[0])?, 2);
        while natural < items.len() && (self.less)(items[natural], items[natural - 1])? == descending {
            natural += 1;
        }
        if descending {
            items[..natural].reverse();
        }
        let len = natural.max(min_run.min(items.len()));
        for next in natural..len {
            let item = items[next];
            let place = bisect(items, (0, next), |other| Ok(!(self.less)(item, other)?))?;
            items.copy_within(place..next, place + 1);
            items[place] = item;
        }
        Ok(len)
    }

    fn merge<T: Copy, E>(&mut self, items: &mut [T], boundary: usize, scratch: &mut Vec<T>) -> Result<(), E>
    where
        F: FnMut(T, T) -> Result<bool, E>,
    {
        let (left, right) = items.split_at(boundary);
        let start = gallop(left, true, |item| Ok(!(self.less)(right[0], item)?))?;
        if start == boundary {
            return Ok(());
        }
        let right_len = gallop(right, false, |item| (self.less)(item, left[boundary - 1]))?;
        if right_len == 0 {
            return Ok(());
        }
        let out = &mut items[start..boundary + right_len];
        scratch.clear();
        scratch.extend_from_slice(out);
        let (left, right) = scratch.split_at(boundary - start);
        let mut merge = Merge { runs: [left, right], out, forward: left.len() <= right.len() };
        self.interleave(&mut merge)?;
        let (first, second) = merge.out.split_at_mut(merge.runs[RIGHT].len());
        first.copy_from_slice(merge.runs[RIGHT]);
        second.copy_from_slice(merge.runs[LEFT]);
        Ok(())
    }

    /// Merges item by item until one run keeps winning, and says whether the order of the rest is known. Which run is next is
    /// a toss of a coin, so no branch depends on it.
    fn alternate<const FORWARD: bool, T: Copy, E>(&mut self, merge: &mut Merge<T>) -> Result<bool, E>
    where
        F: FnMut(T, T) -> Result<bool, E>,
    {
        let place = |len: usize, taken: usize| if FORWARD { taken } else { len - 1 - taken };
        let [left, right] = merge.runs;
        let limits = [left.len() - usize::from(FORWARD), right.len() - usize::from(!FORWARD)];
        let (mut lefts, mut rights, mut streak, mut right_won) = (0, 0, 0, false);
        while lefts < limits[LEFT] && rights < limits[RIGHT] && streak < self.min_gallop {
            let (of_left, of_right) = (left[place(left.len(), lefts)], right[place(right.len(), rights)]);
            let right_wins = (self.less)(of_right, of_left)? == FORWARD;
            merge.out[place(merge.out.len(), lefts + rights)] =
                select_unpredictable(right_wins, of_right, of_left);
            streak = select_unpredictable(right_wins == right_won, streak + 1, 1);
            (lefts, rights, right_won) =
                (lefts + usize::from(!right_wins), rights + usize::from(right_wins), right_wins);
        }
        let rest = |len: usize, taken: usize| if FORWARD { taken..len } else { 0..len - taken };
        let (out, out_rest) =
            (std::mem::take(&mut merge.out), rest(left.len() + right.len(), lefts + rights));
        (merge.runs, merge.out) =
            ([&left[rest(left.len(), lefts)], &right[rest(right.len(), rights)]], &mut out[out_rest]);
        Ok(lefts == limits[LEFT] || rights == limits[RIGHT])
    }

    /// Merges until what is left of the right run belongs before what is left of the left one.
    fn interleave<T: Copy, E>(&mut self, merge: &mut Merge<T>) -> Result<(), E>
    where
        F: FnMut(T, T) -> Result<bool, E>,
    {
        let forward = merge.forward;
        if merge.take(if forward { RIGHT } else { LEFT }, 1) {
            return Ok(());
        }
        loop {
            let is_over = if forward {
                self.alternate::<true, _, _>(merge)?
            } else {
                self.alternate::<false, _, _>(merge)?
            };
            if is_over {
                return Ok(());
            }
            self.min_gallop += 1;
            let mut streak = MIN_GALLOP;
            while streak >= MIN_GALLOP {
                self.min_gallop = (self.min_gallop - 1).max(1);
                streak = 0;
                for (side, other) in [(LEFT, RIGHT), (RIGHT, LEFT)] {
                    let (run, key) = (merge.runs[side], merge.next(other));
                    let before = gallop(run, forward, |item| match side {
                        LEFT => Ok(!(self.less)(key, item)?),
                        _ => (self.less)(item, key),
                    })?;
                    let count = if forward { before } else { run.len() - before };
                    streak = streak.max(count);
                    if merge.take(side, count) || merge.take(other, 1) {
                        return Ok(());
                    }
                }
            }
            self.min_gallop += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn sorts_stably_and_survives_a_random_predicate() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in (0..3000).step_by(97) {
            let mut items: Vec<_> = (0..len).map(|index| (random.usize(..=len / 50), index)).collect();
            let mut expected = items.clone();
            expected.sort_unstable();
            super::sort(&mut items, |a, b| Ok::<_, ()>(a.0 < b.0)).unwrap();
            assert_eq!(items, expected);
            super::sort(&mut items, |_, _| Ok::<_, ()>(random.u8(..) < 40)).unwrap();
            items.sort_unstable();
            assert_eq!(items, expected);
        }
    }
}
