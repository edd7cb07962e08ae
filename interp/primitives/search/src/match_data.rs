//! What the last search matched.

use lisp_vm::*;

use std::cell::{RefCell, RefMut};

/// The start and end of each group.
#[derive(Default)]
struct Groups(RefCell<Vec<Option<(i64, i64)>>>);

state! {
    /// What was searched: a buffer, or t for a string.
    pub(crate) SUBJECT: Value;
}

#[inline(always)]
pub(crate) fn groups(vm: &Leaf) -> RefMut<'_, Vec<Option<(i64, i64)>>> {
    vm.shared_extension::<Groups>().0.borrow_mut()
}

#[inline(always)]
pub(crate) fn group(vm: &Leaf, Fixnum(index): Fixnum) -> Result<Option<(i64, i64)>> {
    if index < 0 {
        return Err(signal!(vm, "args-out-of-range", index, 0i64));
    }
    Ok(groups(vm).get(index as usize).copied().flatten())
}

#[primitive("match-beginning", reads)]
fn match_beginning(vm: &Leaf, index: Fixnum) -> Result<Option<i64>> {
    Ok(group(vm, index)?.map(|group| group.0))
}

#[primitive("match-end", reads)]
fn match_end(vm: &Leaf, index: Fixnum) -> Result<Option<i64>> {
    Ok(group(vm, index)?.map(|group| group.1))
}

fn release_markers(vm: &mut Leaf, list: Value) {
    for (tail, marker) in list.tails().filter_map(|tail| Some((tail, Marker::of(tail.car())?))) {
        marker.detach(vm);
        tail.set_car(vm, NIL);
    }
}

#[primitive("match-data", writes(CONSES, EDITOR))]
fn match_data(vm: &mut Leaf, integers: bool, reuse: OrNil, reseat: bool) -> Value {
    if reseat {
        release_markers(vm, reuse);
    }
    let (groups, buffer) = (std::mem::take(&mut *self::groups(vm)), Buffer::of(SUBJECT.get(vm)));
    let mut list = ListBuilder::default();
    for group in &groups[..groups.iter().rposition(Option::is_some).map_or(0, |last| last + 1)] {
        for end in [group.map(|group| group.0), group.map(|group| group.1)] {
            let item = end.map_or(NIL, |at| {
                buffer
                    .filter(|_| !integers)
                    .map_or(Value::fixnum(at), |buffer| Marker::new(vm, buffer, at.max(1) as usize).into())
            });
            list.push(vm, item);
        }
    }
    *self::groups(vm) = groups;
    buffer.filter(|_| integers).into_iter().for_each(|buffer| list.push(vm, buffer));
    let mut rest = list.finish();
    let Some(last) = reuse.tails().last() else { return rest };
    for tail in reuse.tails() {
        tail.set_car(vm, rest.car_safe());
        rest = rest.cdr_safe();
    }
    last.set_cdr(vm, rest);
    reuse
}

#[primitive("set-match-data", writes(CONSES, EDITOR))]
fn set_match_data(vm: &mut Leaf, list: Value, reseat: bool) -> Result<()> {
    vm.car(list)?;
    let (mut groups, mut subject) = (std::mem::take(&mut *self::groups(vm)), T);
    groups.clear();
    for (start, end) in list.pairs() {
        if Buffer::of(start).is_some() {
            subject = start;
            break;
        }
        subject = Marker::of(start).and_then(Marker::buffer).map_or(subject, Value::from);
        let number = |at: Value| {
            Marker::of(at).map_or_else(
                || vm.check::<Position>(at).map(|at| at.0),
                |marker| Ok(marker.get().unwrap_or(0) as i64),
            )
        };
        groups.push(if start.is_nil() || end.is_nil() { None } else { Some((number(start)?, number(end)?)) });
    }
    *self::groups(vm) = groups;
    SUBJECT.set(vm, subject);
    if reseat {
        release_markers(vm, list);
    }
    Ok(())
}

/// Lisp's `save-match-data`.
pub fn saving_match_data<T>(vm: &mut Vm, body: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
    let saved = match_data(vm, false, NIL, false);
    vm.protecting(body, |vm| set_match_data(vm, saved, true))
}

/// Sets the match data aside as it is, while other threads run.
pub fn without_match_data<T>(vm: &mut Vm, body: impl FnOnce(&mut Vm) -> T) -> T {
    let (own, subject) = (std::mem::take(&mut *groups(vm)), SUBJECT.get(vm));
    SUBJECT.set(vm, NIL);
    let result = body(vm);
    *groups(vm) = own;
    SUBJECT.set(vm, subject);
    result
}

#[primitive("match-data--translate", reads)]
fn translate(vm: &Leaf, Fixnum(by): Fixnum) {
    groups(vm).iter_mut().flatten().for_each(|group| *group = ((group.0 + by).max(0), (group.1 + by).max(0)));
}
