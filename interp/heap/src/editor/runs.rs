//! Text properties: a text cut into runs, each with a property list. Runs share lists, unless those are [loans](super::loans).
//!
//! They are cut where Emacs's intervals are, even where no property differs, since a printed string shows that.

use super::loans::{is_loan, list_in, shareable};
use super::run_tree::{Entries, Entry, Node};
use crate::{Heap, NIL, Value, Vector, object_type, quote};
use std::ops::Range;

object_type!(Runs, RUNS, "intervalp" {
    /// The tree of the runs' lengths and lists, and the number of its levels above the leaves.
    root set_root: Value,
    height set_height: usize,
    text_len set_text_len: usize,
    /// The properties of the first character, which are all that most strings are asked for.
    first set_first: Value,
    /// The same text with only the properties that can give it a syntax, if it ever had one. Scans cross few of these.
    for_syntax set_for_syntax: Option<Runs>,
    /// Whether a run has ever been lent.
    has_loans set_has_loans: bool,
    /// The `bit_of_key` of each property that a run has ever had, and maybe others.
    keys set_keys: usize,
});

const KEY_BITS: u64 = 60;
const ANY_KEY: usize = (1 << KEY_BITS) - 1;

/// It depends on the key's address.
#[inline(always)]
fn bit_of_key(key: Value) -> usize {
    1 << (((key.0.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) * KEY_BITS) >> 32)
}

/// A range of characters, counted from zero, and their properties.
pub type Run = (Range<usize>, Value);

/// One run in its leaf, which starts at `base`.
#[derive(Clone, Copy)]
struct Cursor {
    leaf: Node,
    base: usize,
    index: usize,
}

impl Cursor {
    #[inline(always)]
    fn entry(self) -> Run {
        let Cursor { leaf, base, index } = self;
        (base + leaf.start(index)..base + leaf.end(index), leaf.value(index))
    }

    #[inline(always)]
    fn run(self) -> Run {
        let (run, entry) = self.entry();
        (run, list_in(entry))
    }
}

/// Which of its neighbours the text of a replacement may become one run with.
#[derive(Clone, Copy, PartialEq)]
enum Joining {
    Neither,
    /// The one before if that has the very same list, or else the one after.
    Heir,
    /// Each that has the very same list.
    Both,
}

/// The runs that come of replacing `range`, and the whole runs that they replace. `before` and `after` hold the
/// characters beside the range.
#[inline(always)]
fn pieces(
    before: Option<Run>,
    range: &Range<usize>,
    middle: Entry,
    after: Option<Run>,
    joining: Joining,
) -> (Range<usize>, Entries) {
    let (before, after) = (before.unwrap_or((0..0, NIL)), after.unwrap_or((range.end..range.end, NIL)));
    let (left, right) = ((range.start - before.0.start, before.1), (after.0.end - range.end, after.1));
    let is_one_run = before.0 == after.0;
    let joins_right = match joining {
        Joining::Both => true,
        // A deletion leaves a run whole, but makes no two runs one.
        _ if middle.0 == 0 => is_one_run,
        Joining::Heir => is_one_run || left.0 == 0 || left.1 != middle.1,
        Joining::Neither => false,
    };
    let mut new = Entries::new();
    for ((len, plist), may_join) in
        [(left, false), (middle, joining != Joining::Neither), (right, joins_right)]
    {
        match new.last_mut() {
            _ if len == 0 => {}
            Some(last) if last.1 == plist && may_join => last.0 += len,
            _ => new.push((len, plist)),
        }
    }
    (before.0.start..after.0.end, new)
}

impl Runs {
    pub fn new(heap: &mut Heap, text_len: usize) -> Runs {
        Runs::of_runs(heap, text_len, &[])
    }

    /// A text with these runs, which are in order, and no properties between them.
    pub(super) fn of_runs(heap: &mut Heap, text_len: usize, listed: &[Run]) -> Runs {
        let (mut entries, mut end) = (smallvec::SmallVec::<[Entry; 32]>::new(), 0);
        for (run, plist) in listed {
            entries.extend((run.start > end).then(|| (run.start - end, NIL)));
            entries.push((run.len(), *plist));
            end = run.end;
        }
        entries.extend((text_len > end).then(|| (text_len - end, NIL)));
        let (runs, (root, height)) = (Runs::blank(heap), Node::tree_of(heap, &entries));
        runs.set_root(heap, root.0.into());
        runs.set_height(heap, height);
        runs.set_text_len(heap, text_len);
        runs.set_first(heap, entries.first().map_or(NIL, |entry| entry.1));
        listed.iter().for_each(|(run, plist)| runs.announce(heap, run, run.len(), *plist));
        runs
    }

    #[inline(always)]
    fn tree(self) -> Node {
        Node(Vector(self.root()))
    }

    /// For a position before the end.
    #[inline(always)]
    fn seek(self, position: usize) -> Cursor {
        let (mut node, mut base) = (self.tree(), 0);
        for _ in 0..self.height() {
            let index = node.find(position - base);
            (node, base) = (node.child(index), base + node.start(index));
        }
        Cursor { leaf: node, base, index: node.find(position - base) }
    }

    /// The run that holds `position`, unless that is the end.
    #[inline]
    pub fn around(self, position: usize) -> Option<Run> {
        (position < self.text_len()).then(|| self.seek(position).run())
    }

    #[inline]
    pub(super) fn entry_around(self, position: usize) -> Option<Run> {
        (position < self.text_len()).then(|| self.seek(position).entry())
    }

    /// The properties of the character at `position`: none at the end.
    #[inline]
    pub fn at(self, position: usize) -> Value {
        debug_assert!(self.first() == self.look_up(0));
        if position == 0 { self.first() } else { self.look_up(position) }
    }

    #[inline]
    fn look_up(self, position: usize) -> Value {
        if position >= self.text_len() {
            return NIL;
        }
        let cursor = self.seek(position);
        list_in(cursor.leaf.value(cursor.index))
    }

    /// The runs that meet `range`, cut to it. The runs must not be split or joined meanwhile.
    #[inline(always)]
    pub fn within(self, range: Range<usize>) -> impl Iterator<Item = Run> {
        self.entries_within(range).map(|(run, entry)| (run, list_in(entry)))
    }

    #[inline(always)]
    fn entries_within(self, range: Range<usize>) -> impl Iterator<Item = Run> {
        let (mut at, mut next) = (range.start, None::<Cursor>);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                if at >= range.end.min(self.text_len()) {
                    return None;
                }
                let cursor =
                    next.filter(|next| next.index < next.leaf.count()).unwrap_or_else(|| self.seek(at));
                let (run, entry) = cursor.entry();
                next = Some(Cursor { index: cursor.index + 1, ..cursor });
                Some((std::mem::replace(&mut at, run.end)..run.end.min(range.end), entry))
            },
        )
    }

    /// The runs from the one that holds `position` back to the first.
    pub fn backward_from(self, position: usize) -> impl Iterator<Item = Run> {
        let first = (position < self.text_len()).then(|| self.seek(position));
        let previous = move |cursor: &Cursor| match cursor.index {
            0 => cursor.base.checked_sub(1).map(|position| self.seek(position)),
            index => Some(Cursor { index: index - 1, ..*cursor }),
        };
        std::iter::successors(first, previous).map(Cursor::run)
    }

    /// Replaces the characters of `range` by `len` others, which are a run of their own with `plist`.
    pub fn replace(self, heap: &mut Heap, range: Range<usize>, len: usize, plist: Value) {
        self.replace_joining(heap, range, len, plist, Joining::Neither);
    }

    /// The same for text that has inherited `plist`. If that is a neighbour's own list, it joins that run.
    pub fn replace_by_heir(self, heap: &mut Heap, range: Range<usize>, len: usize, plist: Value) {
        let joining = if len == range.len() { Joining::Neither } else { Joining::Heir };
        self.replace_joining(heap, range, len, plist, joining);
    }

    #[inline]
    fn replace_joining(
        self,
        heap: &mut Heap,
        range: Range<usize>,
        len: usize,
        plist: Value,
        joining: Joining,
    ) {
        let entry = if self.has_loans() { self.protect_loan(heap, &range, len, plist) } else { plist };
        self.announce(heap, &range, len, entry);
        self.replace_runs(heap, range, (len, entry), joining);
    }

    /// Makes `range` one run.
    #[inline]
    pub(super) fn put(self, heap: &mut Heap, range: Range<usize>, entry: Value) {
        self.announce(heap, &range, range.len(), entry);
        self.replace_runs(heap, range.clone(), (range.len(), entry), Joining::Neither);
    }

    /// False if no run has this property, or a category that could give it.
    #[inline(always)]
    pub fn may_have(self, key: Value) -> bool {
        self.keys() & bit_of_key(key) != 0
    }

    /// From now on it `may_have` any property.
    pub(crate) fn forget_keys(self, heap: &mut Heap) {
        self.set_keys(heap, ANY_KEY);
    }

    /// Tells `keys` and `for_syntax` of a replacement that is about to be made.
    #[inline(always)]
    fn announce(self, heap: &mut Heap, range: &Range<usize>, len: usize, entry: Value) {
        let category = quote!(heap, "category");
        // Lisp may yet add any key to a loan.
        let keys = entry.property_cells().fold(if is_loan(entry) { ANY_KEY } else { 0 }, |keys, (key, _)| {
            keys | if key == category { ANY_KEY } else { bit_of_key(key) }
        });
        self.set_keys(heap, self.keys() | keys);
        if self.for_syntax().is_some() || keys & bit_of_key(quote!(heap, "syntax-table")) != 0 {
            self.follow_for_syntax(heap, range, len, entry);
        }
    }

    #[inline(never)]
    fn follow_for_syntax(self, heap: &mut Heap, range: &Range<usize>, len: usize, entry: Value) {
        let (key, category) = (quote!(heap, "syntax-table"), quote!(heap, "category"));
        let is_indirect =
            |entry: Value| is_loan(entry) || entry.property_cells().any(|pair| pair.0 == category);
        let (is_kept_whole, syntax) = (is_indirect(entry), entry.plist_get(key));
        if (is_kept_whole || syntax.is_some()) && self.for_syntax().is_none() {
            let runs = Runs::new(heap, self.text_len());
            self.set_for_syntax(heap, Some(runs));
        }
        let Some(runs) = self.for_syntax() else { return };
        let is_same = |old: Value| {
            if is_kept_whole { old == entry } else { !is_indirect(old) && old.plist_get(key) == syntax }
        };
        if len != range.len() || !runs.entries_within(range.clone()).all(|run| is_same(run.1)) {
            let before = range.start.checked_sub(1).and_then(|at| runs.entry_around(at)).map(|run| run.1);
            let reduced = || syntax.map_or(NIL, |syntax| heap.list(&[key, syntax]));
            let entry = if is_kept_whole {
                entry
            } else {
                before.filter(|&old| is_same(old)).unwrap_or_else(reduced)
            };
            runs.replace_runs(heap, range.clone(), (len, entry), Joining::Both);
        }
    }

    fn replace_runs(self, heap: &mut Heap, range: Range<usize>, new: Entry, joining: Joining) {
        let len = new.0;
        if !(range.is_empty() && len == 0) && self.replace_in_leaf(heap, &range, new, joining).is_none() {
            self.replace_in_tree(heap, &range, new, joining);
        }
        self.set_text_len(heap, self.text_len() - range.len() + len);
        if range.start == 0 {
            self.set_first(heap, self.look_up(0));
        }
    }

    /// Nearly every replacement lies in one leaf with the characters beside it, and fits there.
    #[inline(always)]
    fn replace_in_leaf(
        self,
        heap: &mut Heap,
        range: &Range<usize>,
        (len, plist): Entry,
        joining: Joining,
    ) -> Option<()> {
        let from = range.start.saturating_sub(1);
        let first = (self.text_len() > 0).then(|| self.seek(from))?;
        let Cursor { leaf, base, index } = first;
        let last = (index..leaf.count()).find(|&last| base + leaf.end(last) > range.end);
        (last.is_some() || base + leaf.start(leaf.count()) == self.text_len()).then_some(())?;
        let (before, after) =
            ((range.start > 0).then(|| first.entry()), last.map(|index| Cursor { index, ..first }.entry()));
        let (old, new) = (
            index..last.map_or(leaf.count(), |last| last + 1),
            pieces(before, range, (len, plist), after, joining).1,
        );
        (!new.is_empty() && leaf.has_room_for(leaf.count() - old.len() + new.len())).then_some(())?;
        if len != range.len() {
            let (mut node, mut at) = (self.tree(), from);
            for _ in 0..self.height() {
                let index = node.find(at);
                node.lengthen(index, len.wrapping_sub(range.len()));
                (node, at) = (node.child(index), at - node.start(index));
            }
        }
        leaf.replace_in_place(heap, old, &new);
        Some(())
    }

    #[inline(never)]
    fn replace_in_tree(self, heap: &mut Heap, range: &Range<usize>, middle: Entry, joining: Joining) {
        let (before, after) =
            (range.start.checked_sub(1).and_then(|at| self.entry_around(at)), self.entry_around(range.end));
        let (old, new) = pieces(before, range, middle, after, joining);
        let (mut height, mut roots) = (self.height(), Entries::new());
        self.tree().splice(heap, height, old, &new, &mut roots);
        let mut root = match roots[..] {
            [(_, root)] => Node(Vector(root)),
            _ => {
                height = if roots.is_empty() { 0 } else { height + 1 };
                Node::new(heap, 3, roots.into_iter())
            }
        };
        while height > 0 && root.count() == 1 {
            (root, height) = (root.child(0), height - 1);
        }
        self.set_root(heap, root.0.into());
        self.set_height(heap, height);
    }

    /// Gives each run that meets `range`, cut to it, the list that `change` makes of its own.
    #[inline(always)]
    pub fn change<C: AsMut<Heap>>(
        self,
        context: &mut C,
        range: Range<usize>,
        mut change: impl FnMut(&mut C, Run) -> Value,
    ) {
        let (mut at, mut next) = (range.start, None::<Cursor>);
        while at < range.end.min(self.text_len()) {
            let cursor = next.filter(|next| next.index < next.leaf.count()).unwrap_or_else(|| self.seek(at));
            let (Cursor { leaf, index, .. }, (whole, old)) = (cursor, cursor.run());
            let part = at..whole.end.min(range.end);
            let (new, heap) = (change(context, (part.clone(), old)), context.as_mut());
            (at, next) = (part.end, Some(Cursor { index: index + 1, ..cursor }));
            if new != old && is_loan(leaf.value(index)) {
                self.change_loan(heap, (whole, old), part, new);
                next = None;
            } else if new != old && part == whole {
                self.announce(heap, &part, part.len(), new);
                leaf.set_value(heap, index, new);
                if part.start == 0 {
                    self.set_first(heap, new);
                }
            } else if new != old {
                self.replace(heap, part.clone(), part.len(), new);
                next = None;
            }
        }
    }

    /// Gives the characters from `at` on the properties that `range` has in `source`, which is another text.
    pub fn graft(self, heap: &mut Heap, at: usize, source: Runs, range: Range<usize>) {
        for (run, entry) in source.entries_copied_at(at, range) {
            let plist = shareable(heap, entry);
            self.replace(heap, run.clone(), run.len(), plist);
        }
    }

    /// The entries of `range`, as they lie in a copy of it that starts at `at`.
    #[inline(always)]
    pub(super) fn entries_copied_at(self, at: usize, range: Range<usize>) -> impl Iterator<Item = Run> {
        let moved = move |position: usize| at + position - range.start;
        self.entries_within(range.clone()).map(move |(run, entry)| (moved(run.start)..moved(run.end), entry))
    }

    pub fn has_properties(self, range: Range<usize>) -> bool {
        self.within(range).any(|run| run.1.is_non_nil())
    }
}
