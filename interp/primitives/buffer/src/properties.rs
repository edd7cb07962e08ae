//! Text properties of strings and buffers.

use crate::{edit, overlays, undo};
use lisp_vm::*;
use std::ops::Range;

/// What has properties. Its positions start at `origin`.
#[derive(Clone, Copy)]
pub enum Text {
    String(LispString),
    Buffer(Buffer),
}

impl Text {
    #[inline(always)]
    pub fn of(vm: &Leaf, object: Value) -> Result<Text> {
        let text = object
            .as_string()
            .map(Text::String)
            .or_else(|| Buffer::of(object.or(vm.buffer())).map(Text::Buffer));
        text.ok_or_else(|| vm.wrong_type("buffer-or-string-p", object))
    }

    #[inline(always)]
    fn origin(self) -> usize {
        matches!(self, Text::Buffer(_)).into()
    }

    #[inline(always)]
    pub fn bounds(self) -> Range<usize> {
        match self {
            Text::String(string) => 0..string.len(),
            Text::Buffer(buffer) => buffer.start()..buffer.end(),
        }
    }

    #[inline(always)]
    pub fn runs(self) -> Option<Runs> {
        match self {
            Text::String(string) => string.runs(),
            Text::Buffer(buffer) => buffer.text().runs(),
        }
    }

    pub fn ensure_runs(self, vm: &mut Leaf) -> Runs {
        match self {
            Text::String(string) => string.ensure_runs(vm),
            Text::Buffer(buffer) => self.runs().unwrap_or_else(|| {
                let runs = Runs::new(vm, buffer.text().chars());
                buffer.text().set_runs(vm, Some(runs));
                runs
            }),
        }
    }

    #[inline(always)]
    pub fn check(self, vm: &Leaf, at: Position) -> Result<usize> {
        at.within(self.bounds().start, self.bounds().end)
            .ok_or_else(|| signal!(vm, "args-out-of-range", at.0, at.0))
    }

    /// As `check`, where overlays count. Emacs then names a buffer's position only once.
    #[inline]
    pub(crate) fn check_for_overlays(self, vm: &Leaf, at: Position) -> Result<usize> {
        match (self, at.within(self.bounds().start, self.bounds().end)) {
            (_, Some(at)) => Ok(at),
            (Text::Buffer(_), None) => Err(signal!(vm, "args-out-of-range", at.0)),
            _ => self.check(vm, at),
        }
    }

    #[inline]
    fn range(self, vm: &Leaf, start: Position, end: Position) -> Result<Range<usize>> {
        match start.range_to(end, self.bounds().start, self.bounds().end) {
            Some(range) => Ok(range),
            _ if start.0 == end.0 => Ok(self.origin()..self.origin()),
            _ => Err(signal!(vm, "args-out-of-range", start.0, end.0)),
        }
    }

    #[inline(always)]
    pub fn plist(self, at: usize) -> Value {
        self.runs().map_or(NIL, |runs| runs.at(at - self.origin()))
    }

    /// True only if each character has for `key` what one without properties has.
    #[inline(always)]
    fn lacks(self, vm: &Leaf, key: Value) -> bool {
        !self.runs().is_some_and(|runs| {
            runs.may_have(key) || var!(vm, "char-property-alias-alist").assq(key).is_some()
        })
    }

    #[inline]
    pub fn get(self, vm: &Leaf, at: usize, key: Value) -> Value {
        if self.lacks(vm, key) { default_of(vm, key) } else { lookup(vm, self.plist(at), key, true) }
    }

    /// The runs that meet a range, in the text's own positions.
    #[inline(always)]
    fn within(self, range: Range<usize>) -> impl Iterator<Item = (Range<usize>, Value)> {
        let (origin, mut whole) =
            (self.origin(), (self.runs().is_none() && !range.is_empty()).then(|| (range.clone(), NIL)));
        let mut runs = self.runs().map(|runs| runs.within(range.start - origin..range.end - origin));
        std::iter::from_fn(
            #[inline(always)]
            move || match &mut runs {
                Some(runs) => runs.next().map(|(run, plist)| (run.start + origin..run.end + origin, plist)),
                None => whole.take(),
            },
        )
    }

    /// The nearest position beyond `at`, and before `limit`, where `differs` holds of the properties.
    pub fn next_change(
        self,
        at: usize,
        limit: usize,
        mut differs: impl FnMut(Value) -> bool,
    ) -> Option<usize> {
        self.within(at..limit.clamp(at, self.bounds().end.max(at)))
            .skip(1)
            .find(|run| differs(run.1))
            .map(|run| run.0.start)
    }

    /// The nearest position before `at`, and beyond `limit`, before which `differs` holds.
    pub fn previous_change(
        self,
        at: usize,
        limit: usize,
        mut differs: impl FnMut(Value) -> bool,
    ) -> Option<usize> {
        let (runs, limit) = (self.runs().filter(|_| at > self.origin())?, limit.max(self.bounds().start));
        let earlier = runs.backward_from(at - 1 - self.origin()).skip(1);
        let ends = earlier.map(|(run, plist)| (run.end + self.origin(), plist));
        ends.take_while(|run| run.0 > limit).find(|run| differs(run.1)).map(|run| run.0)
    }

    /// Gives each run of a range the list that `change` makes of its own, and says whether any differs. `keys` are those that may
    /// change, in the order in which the undo list is to hear of them.
    fn modify(
        self,
        vm: &mut Attempt,
        range: Range<usize>,
        keys: impl Iterator<Item = Value> + Clone,
        change: impl Fn(&Leaf, Value) -> Value,
    ) -> Result<bool> {
        if self.within(range.clone()).all(|run| change(vm, run.1) == run.1) {
            return Ok(false);
        }
        self.changing(vm, range, |vm, range| self.change_runs(vm, range, |_| keys.clone(), &change))
    }

    /// Gives each run of a range the list that `change` makes of its own. `keys` gets the old list.
    #[inline(always)]
    fn change_runs<Keys: Iterator<Item = Value>>(
        self,
        vm: &mut Leaf,
        range: Range<usize>,
        keys: impl Fn(Value) -> Keys,
        change: impl Fn(&Leaf, Value) -> Value,
    ) {
        let (runs, origin) = (self.ensure_runs(vm), self.origin());
        let is_undoable = self.is_undoable(vm);
        runs.change(vm, range.start - origin..range.end - origin, |vm, (run, old)| {
            let new = change(vm, old);
            if new != old && is_undoable {
                record_changes(vm, run, keys(old), old, new);
            }
            new
        });
    }

    /// A buffer that is being changed is the current one.
    #[inline(always)]
    fn is_undoable(self, vm: &Leaf) -> bool {
        matches!(self, Text::Buffer(_)) && var!(vm, "buffer-undo-list") != T
    }

    /// Has `apply` change the properties of a range, between the hooks. Says whether it got to.
    #[inline(always)]
    fn changing(
        self,
        vm: &mut Attempt,
        range: Range<usize>,
        apply: impl FnOnce(&mut Leaf, Range<usize>),
    ) -> Result<bool> {
        let Text::Buffer(buffer) = self else {
            apply(vm, range);
            return Ok(true);
        };
        vm.lisp()?.in_buffer(buffer, |vm| {
            let range = edit::before_change(vm, range)?;
            // A hook may have left another buffer current, whose undo list this change must stay out of.
            if !buffer.is_live() {
                return Ok(false);
            }
            vm.set_buffer(buffer);
            undo::record_first_change(vm);
            buffer.text().set_tick(vm, buffer.text().tick() + 1);
            apply(vm, range.start.min(buffer.limit())..range.end.min(buffer.limit()));
            edit::after_change(vm, range.clone(), range.len()).map(|()| true)
        })
    }
}

/// The value of a property, which may come from the category, an alias, or for text the defaults.
#[inline]
pub fn lookup(vm: &Leaf, plist: Value, key: Value, is_text: bool) -> Value {
    let (category, mut fallback, mut rest) = (quote!(vm, "category"), NIL, plist);
    while let Some(pair) = rest.as_cons() {
        let value = pair.cdr().car_safe();
        if pair.car() == key {
            return value;
        } else if pair.car() == category {
            fallback = value.as_symbol().map_or(NIL, |symbol| symbol.get(vm, key));
        }
        rest = pair.cdr().cdr_safe();
    }
    if fallback.is_nil()
        && let Some(aliases) = var!(vm, "char-property-alias-alist").assq(key)
    {
        fallback = aliases.cdr().items().find_map(|alias| plist.plist_get(alias)?.non_nil()).unwrap_or(NIL);
    }
    if fallback.is_nil() && is_text { default_of(vm, key) } else { fallback }
}

#[inline]
fn default_of(vm: &Leaf, key: Value) -> Value {
    var!(vm, "default-text-properties").plist_get(key).unwrap_or(NIL)
}

/// Whether a value such as that of `front-sticky` lists `key`, or stands for all keys.
pub(crate) fn names(set: Value, key: Value) -> bool {
    if set.is_cons() { set.contains(key) } else { set.is_non_nil() }
}

/// Whether text inserted between characters with these lists takes `key` from the one before, and from the one after.
fn stickiness(vm: &Leaf, before: Value, after: Value, key: Value) -> (bool, bool) {
    let (rear, front) = (quote!(vm, "rear-nonsticky"), quote!(vm, "front-sticky"));
    let by_default =
        var!(vm, "text-property-default-nonsticky").assq(key).is_none_or(|entry| entry.cdr().is_nil());
    (by_default && !names(lookup(vm, before, rear, true), key), names(lookup(vm, after, front, true), key))
}

/// Signals if properties forbid changing a range. Returns the hooks that they name for the change.
pub(crate) fn check_modification(vm: &Leaf, runs: Runs, range: &Range<usize>) -> Result<Value> {
    let (key, inhibit, buffer) = (quote!(vm, "read-only"), var!(vm, "inhibit-read-only"), vm.buffer());
    if inhibit == T && var!(vm, "inhibit-modification-hooks").is_non_nil() {
        return Ok(NIL);
    }
    let (mut hooks, exempt) = (Vec::new(), quote!(vm, "inhibit-read-only"));
    let mut visit = |vm: &Leaf, plist: Value, guards: bool, hook: Symbol| {
        let reason = lookup(vm, plist, key, true);
        if guards
            && reason.is_non_nil()
            && !names(inhibit, reason)
            && lookup(vm, plist, exempt, true).is_nil()
        {
            return Err(vm.signal_named("text-read-only", reason.is_string().then_some(reason).as_slice()));
        }
        let functions = lookup(vm, plist, hook.into(), true);
        if functions.is_non_nil() && hooks.last() != Some(&functions) {
            hooks.push(functions);
        }
        Ok(())
    };
    if range.is_empty() {
        let (before, after) = (
            if range.start > buffer.start() { runs.at(range.start - 2) } else { NIL },
            runs.at(range.start - 1),
        );
        if before.or(after).is_nil() {
            return Ok(NIL);
        }
        let ((from_before, from_after), behind, in_front) = (
            stickiness(vm, before, after, key),
            sym!(vm, "insert-behind-hooks"),
            sym!(vm, "insert-in-front-hooks"),
        );
        visit(vm, before, from_before, behind)?;
        visit(vm, after, from_after, in_front)?;
    } else {
        // In a read-only buffer, every character that changes must be exempt.
        if inhibit.is_nil()
            && var!(vm, "buffer-read-only").is_non_nil()
            && runs.within(range.start - 1..range.end - 1).any(|run| lookup(vm, run.1, exempt, true).is_nil())
        {
            return Err(signal!(vm, "buffer-read-only", buffer));
        }
        let hook = sym!(vm, "modification-hooks");
        runs.within(range.start - 1..range.end - 1)
            .filter(|run| run.1.is_non_nil())
            .try_for_each(|run| visit(vm, run.1, true, hook))?;
    }
    Ok(vm.list_of(hooks.into_iter().flat_map(Value::items)))
}

/// The value that a character inserted at `at` would have.
pub(crate) fn position_property(vm: &Leaf, buffer: Buffer, at: usize, key: Value) -> Value {
    if let Some(value) = overlays::position_property(vm, buffer, at, key) {
        return value;
    }
    let text = Text::Buffer(buffer);
    let (before, after) = (if at > buffer.start() { text.plist(at - 1) } else { NIL }, text.plist(at));
    let (left, right) = (lookup(vm, before, key, true), lookup(vm, after, key, true));
    match stickiness(vm, before, after, key) {
        (true, true) => left.or(right),
        (true, false) => left,
        (false, true) => right,
        (false, false) => NIL,
    }
}

#[primitive("get-pos-property", reads)]
pub fn get_pos_property(vm: &Leaf, at: Position, key: Value, object: OrNil) -> Result<Value> {
    let text = Text::of(vm, object)?;
    let at = text.check(vm, at)?;
    Ok(if let Text::Buffer(buffer) = text {
        position_property(vm, buffer, at, key)
    } else {
        text.get(vm, at, key)
    })
}

#[primitive("text-properties-at", writes(PROPERTIES))]
fn text_properties_at(vm: &mut Leaf, at: Position, object: OrNil) -> Result<Value> {
    let text = Text::of(vm, object)?;
    let at = text.check(vm, at)?;
    Ok(text.runs().map_or(NIL, |runs| runs.lend(vm, at - text.origin())))
}

#[primitive("get-text-property", reads)]
fn get_text_property(vm: &Leaf, at: Position, key: Value, object: OrNil) -> Result<Value> {
    let text = Text::of(vm, object)?;
    text.check(vm, at).map(|at| text.get(vm, at, key))
}

fn checked_plist(vm: &Leaf, plist: Value) -> Result<Value> {
    if !plist.is_list() {
        return Ok(list!(vm, plist, NIL));
    }
    if plist.items().count() % 2 == 1 { Err(vm.error("Odd length text property list")) } else { Ok(plist) }
}

fn modify(
    vm: &mut Attempt,
    start: Position,
    end: Position,
    object: Value,
    keys: impl Iterator<Item = Value> + Clone,
    change: impl Fn(&Leaf, Value) -> Value,
) -> Result<bool> {
    let text = Text::of(vm, object)?;
    text.range(vm, start, end).and_then(|range| text.modify(vm, range, keys, change))
}

fn keys_of(plist: Value) -> impl Iterator<Item = Value> + Clone {
    plist.pairs().map(|pair| pair.0)
}

#[primitive("put-text-property")]
pub fn put_text_property(
    vm: &mut Attempt,
    start: Position,
    end: Position,
    key: Value,
    value: Value,
    object: OrNil,
) -> Result<()> {
    modify(vm, start, end, object, [key].into_iter(), |vm, plist| vm.with_property(plist, key, value))
        .map(drop)
}

#[primitive("add-text-properties")]
fn add_text_properties(
    vm: &mut Attempt,
    start: Position,
    end: Position,
    added: Value,
    object: OrNil,
) -> Result<bool> {
    let added = checked_plist(vm, added)?;
    modify(vm, start, end, object, keys_of(added), |vm, plist| {
        added.pairs().fold(plist, |plist, (key, value)| vm.with_property(plist, key, value))
    })
}

/// Tells the undo list of those `keys` that differ between the `old` and the `new` list of a run.
fn record_changes(
    vm: &mut Leaf,
    run: Range<usize>,
    keys: impl Iterator<Item = Value>,
    old: Value,
    new: Value,
) {
    for key in keys.filter(|&key| old.plist_get(key) != new.plist_get(key)) {
        undo::record_property(vm, run.start + 1..run.end + 1, key, old.plist_get(key).unwrap_or(NIL));
    }
}

#[primitive("set-text-properties", writes(PROPERTIES))]
pub fn set_text_properties(
    vm: &mut Attempt,
    start: Position,
    end: Position,
    plist: Value,
    object: OrNil,
) -> Result<bool> {
    let (plist, text) = (checked_plist(vm, plist)?, Text::of(vm, object)?);
    let (plist, range, had_runs) =
        (vm.list_of(plist.items()), text.range(vm, start, end)?, text.runs().is_some());
    if let Text::String(string) = text
        && plist.is_nil()
        && range == text.bounds()
    {
        string.set_properties(vm, NIL);
        return Ok(had_runs);
    }
    if range.is_empty() || !had_runs && plist.is_nil() {
        return Ok(false);
    }
    // This counts as a change even if all properties stay as they are.
    text.changing(vm, range, |vm, range| {
        let is_undoable = text.is_undoable(vm);
        let (runs, range) = (text.ensure_runs(vm), range.start - text.origin()..range.end - text.origin());
        for (run, old) in runs.within(range.clone()).filter(|_| is_undoable) {
            // Emacs forgets what a run had if it sets only a part of it.
            let old = if runs.around(run.start).is_some_and(|whole| whole.0 == run) { old } else { NIL };
            let keys = keys_of(old).chain(keys_of(plist).filter(|&key| old.plist_get(key).is_none()));
            record_changes(vm, run, keys, old, plist);
        }
        runs.replace(vm, range.clone(), range.len(), plist);
    })
}

#[primitive("add-face-text-property")]
pub fn add_face(
    vm: &mut Attempt,
    start: Position,
    end: Position,
    face: Value,
    append: bool,
    object: OrNil,
) -> Result<()> {
    let key = quote!(vm, "face");
    let add = |vm: &Leaf, plist: Value| {
        let Some(old) = plist.plist_get(key).filter(|&old| old != face) else {
            return vm.with_property(plist, key, face);
        };
        let is_list = old.is_cons() && !old.car_safe().as_symbol().is_some_and(|first| first.is_keyword(vm));
        let old = if is_list { old } else { vm.cons(old, NIL) };
        let faces = if append { vm.appended(old, face) } else { vm.cons(face, old) };
        vm.with_property(plist, key, faces)
    };
    modify(vm, start, end, object, [key].into_iter(), add).map(drop)
}

/// Takes `keys` off each run of a range.
fn remove(
    vm: &mut Attempt,
    start: Position,
    end: Position,
    object: Value,
    keys: impl Iterator<Item = Value> + Clone,
) -> Result<bool> {
    // A bit for each key spares most properties the search for theirs.
    let bit = |key: Value| 1u64 << (key.bits().wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 58);
    let bits = keys.clone().fold(0, |bits, key| bits | bit(key));
    let is_unwanted = |key: Value| bits & bit(key) != 0 && keys.clone().any(|other| other == key);
    modify(vm, start, end, object, keys.clone(), |vm, plist| {
        if !plist.property_cells().any(|pair| is_unwanted(pair.0)) {
            return plist;
        }
        vm.list_of(plist.pairs().filter(|pair| !is_unwanted(pair.0)).flat_map(|(key, value)| [key, value]))
    })
}

#[primitive("remove-text-properties", writes(CONSES, PROPERTIES))]
fn remove_text_properties(
    vm: &mut Attempt,
    start: Position,
    end: Position,
    unwanted: Value,
    object: OrNil,
) -> Result<bool> {
    remove(vm, start, end, object, keys_of(unwanted))
}

#[primitive("remove-list-of-text-properties", writes(CONSES, PROPERTIES))]
fn remove_listed(
    vm: &mut Attempt,
    start: Position,
    end: Position,
    unwanted: Value,
    object: OrNil,
) -> Result<bool> {
    remove(vm, start, end, object, unwanted.items())
}

#[primitive("propertize", writes(PROPERTIES))]
pub fn propertize(vm: &mut Attempt, string: LispString, added: &[Value]) -> Result<LispString> {
    let (pairs, []) = added.as_chunks::<2>() else {
        return Err(signal!(vm, "wrong-number-of-arguments", sym!(vm, "propertize"), added.len() + 1));
    };
    let copy = vm.string_of_bytes(string.bytes(vm), string.is_multibyte());
    copy.copy_properties(vm, 0, string.runs(), 0..string.len());
    Text::String(copy).modify(vm, 0..copy.len(), std::iter::empty(), |vm, plist| {
        pairs.iter().rev().fold(plist, |plist, pair| vm.with_property(plist, pair[0], pair[1]))
    })?;
    Ok(copy)
}

fn find_value(
    vm: &Leaf,
    start: Position,
    end: Position,
    key: Value,
    object: Value,
    wanted: impl Fn(Value) -> bool,
) -> Result<Option<usize>> {
    let text = Text::of(vm, object)?;
    let (range, is_absence_wanted) = (text.range(vm, start, end)?, wanted(lookup(vm, NIL, key, true)));
    if text.lacks(vm, key) {
        return Ok((is_absence_wanted && !range.is_empty()).then_some(range.start));
    }
    let is_wanted =
        |plist: Value| if plist.is_nil() { is_absence_wanted } else { wanted(lookup(vm, plist, key, true)) };
    Ok(text.within(range).find(|run| is_wanted(run.1)).map(|run| run.0.start))
}

#[primitive("text-property-any", reads)]
fn property_any(
    vm: &Leaf,
    start: Position,
    end: Position,
    key: Value,
    value: Value,
    object: OrNil,
) -> Result<Option<usize>> {
    find_value(vm, start, end, key, object, |other| other == value)
}

#[primitive("text-property-not-all", reads)]
fn property_not_all(
    vm: &Leaf,
    start: Position,
    end: Position,
    key: Value,
    value: Value,
    object: OrNil,
) -> Result<Option<usize>> {
    find_value(vm, start, end, key, object, |other| other != value)
}

/// Finds where one property changes, or with no key any, and else returns `limit`.
fn find_change(
    vm: &Leaf,
    at: Position,
    key: Option<Value>,
    object: Value,
    limit: Value,
    forward: bool,
) -> Result<Value> {
    let text = Text::of(vm, object)?;
    let limit = limit.non_nil().map(|limit| vm.check::<Position>(limit)).transpose()?;
    let (at, bound) = (text.check(vm, at)?, limit.map(|limit| limit.0.max(0) as usize));
    let limit = limit.map_or(NIL, |limit| Value::fixnum(limit.0));
    if key.is_some_and(|key| text.lacks(vm, key)) {
        return Ok(limit);
    }
    let here = text.plist(if forward { at } else { at.max(text.origin() + 1) - 1 });
    let value = key.map(|key| lookup(vm, here, key, true));
    let differs = |plist: Value| match key {
        Some(key) => Some(lookup(vm, plist, key, true)) != value,
        None => {
            plist.pairs().count() != here.pairs().count()
                || plist.pairs().any(|pair| here.plist_get(pair.0) != Some(pair.1))
        }
    };
    let found = if forward {
        text.next_change(at, bound.unwrap_or(usize::MAX), differs)
    } else {
        text.previous_change(at, bound.unwrap_or(0), differs)
    };
    Ok(found.map_or(limit, Value::natural))
}

#[primitive("next-property-change", reads)]
pub(crate) fn next_change(vm: &Leaf, at: Position, object: OrNil, limit: OrNil) -> Result<Value> {
    if limit == T {
        let text = Text::of(vm, object)?;
        return text.check(vm, at).map(|at| {
            Value::natural(text.next_change(at, usize::MAX, |_| true).unwrap_or(text.bounds().end))
        });
    }
    find_change(vm, at, None, object, limit, true)
}

#[primitive("previous-property-change", reads)]
pub(crate) fn previous_change(vm: &Leaf, at: Position, object: OrNil, limit: OrNil) -> Result<Value> {
    find_change(vm, at, None, object, limit, false)
}

#[primitive("next-single-property-change", reads)]
pub(crate) fn next_single_change(
    vm: &Leaf,
    at: Position,
    key: Value,
    object: OrNil,
    limit: OrNil,
) -> Result<Value> {
    find_change(vm, at, Some(key), object, limit, true)
}

#[primitive("previous-single-property-change", reads)]
pub(crate) fn previous_single_change(
    vm: &Leaf,
    at: Position,
    key: Value,
    object: OrNil,
    limit: OrNil,
) -> Result<Value> {
    find_change(vm, at, Some(key), object, limit, false)
}

#[primitive("object-intervals")]
fn object_intervals(vm: &mut Leaf, object: Value) -> Result<Value> {
    if object.is_nil() {
        return Err(vm.wrong_type("buffer-or-string-p", object));
    }
    let Some(runs) = Text::of(vm, object)?.runs() else { return Ok(NIL) };
    let (mut intervals, mut at) = (ListBuilder::default(), 0);
    while let Some((run, _)) = runs.around(at) {
        let plist = runs.lend(vm, at);
        intervals.push(vm, list!(vm, run.start, run.end, plist));
        at = run.end;
    }
    Ok(intervals.finish())
}
