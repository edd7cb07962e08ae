//! The text properties that inserted text takes from its neighbours.

use crate::properties::{lookup, names};
use lisp_vm::*;
use std::ops::Range;

/// The properties of a character beside the insertion, and which of them it names as sticky in front or not behind.
#[derive(Clone, Copy)]
struct Neighbour {
    plist: Value,
    front_sticky: Value,
    rear_nonsticky: Value,
}

impl Neighbour {
    fn new(vm: &Leaf, plist: Value) -> Neighbour {
        Neighbour {
            plist,
            front_sticky: lookup(vm, plist, quote!(vm, "front-sticky"), true),
            rear_nonsticky: lookup(vm, plist, quote!(vm, "rear-nonsticky"), true),
        }
    }

    /// Whether text that is inserted amid such characters simply gets all of their properties.
    fn absorbs(self, vm: &Leaf) -> bool {
        let defaults = var!(vm, "text-property-default-nonsticky");
        let sticks = |key: Value| {
            names(self.front_sticky, key) || !names(self.rear_nonsticky, key) && defaults.assq(key).is_none()
        };
        self.rear_nonsticky.is_list() && self.plist.pairs().all(|pair| sticks(pair.0))
    }
}

/// The properties that text takes in place of the characters of `range`.
pub(crate) fn inherited(vm: &Leaf, runs: Runs, range: Range<usize>) -> Value {
    let run_before = range.start.checked_sub(1).and_then(|at| runs.around(at));
    let (before, after) = (run_before.as_ref().map_or(NIL, |run| run.1), runs.at(range.end));
    if before.or(after).is_nil() {
        return NIL;
    }
    let left = Neighbour::new(vm, before);
    if run_before.is_some_and(|run| run.0.end > range.end) && left.absorbs(vm) {
        return before;
    }
    let taken = sticking(vm, left, Neighbour::new(vm, after));
    // With a neighbour's own list, the text joins that run.
    let is_same = |plist: &Value| {
        plist.pairs().count() == taken.len() && plist.pairs().all(|pair| taken.contains(&pair.into()))
    };
    [before, after].into_iter().find(is_same).unwrap_or_else(|| vm.list(taken.as_flattened()))
}

/// The keys and values that stick to text between two characters. Each stays as sticky as it was where it came from.
fn sticking(vm: &Leaf, left: Neighbour, right: Neighbour) -> Vec<[Value; 2]> {
    let (front_key, rear_key) = (quote!(vm, "front-sticky"), quote!(vm, "rear-nonsticky"));
    let only_left = left.plist.pairs().filter(|pair| right.plist.plist_get(pair.0).is_none());
    let keys = right.plist.pairs().chain(only_left).map(|pair| pair.0);
    let (mut taken, mut front, mut rear) = (Vec::new(), Vec::new(), Vec::new());
    for key in keys.filter(|key| ![front_key, rear_key].contains(key)) {
        let is_nonsticky =
            var!(vm, "text-property-default-nonsticky").assq(key).map(|entry| entry.cdr().is_non_nil());
        let sticks_left = !names(left.rear_nonsticky, key) && is_nonsticky != Some(true);
        let sticks_right = names(right.front_sticky, key) || is_nonsticky == Some(false);
        let on_right = right.plist.plist_get(key);
        let gives_way = |value: Value| value.is_nil() && sticks_right && on_right.is_some();
        if let Some(value) = left.plist.plist_get(key).filter(|&value| sticks_left && !gives_way(value)) {
            taken.push([key, value]);
            front.extend(names(left.front_sticky, key).then_some(key));
        } else if sticks_right {
            taken.extend(on_right.map(|value| [key, value]));
            front.extend((on_right.is_none() || names(right.front_sticky, key)).then_some(key));
            rear.extend(names(right.rear_nonsticky, key).then_some(key));
        }
    }
    let category = taken.iter().find(|pair| pair[0] == quote!(vm, "category"));
    if category.and_then(|pair| pair[1].as_symbol()).is_some_and(|category| category.get(vm, front_key) == T)
    {
        front.clear();
    }
    let controls = [(front_key, front), (rear_key, rear)].into_iter().filter(|control| !control.1.is_empty());
    taken.splice(..0, controls.map(|(key, named)| [key, vm.list(&named)]));
    taken
}

/// Gives the characters of `range`, which have `inherited`, those properties of `source` that they lack.
pub(crate) fn add_own(vm: &mut Leaf, runs: Runs, range: Range<usize>, inherited: Value, source: Runs) {
    // Lisp may hold a neighbour's list, so no other run may end in its conses.
    let inherited = vm.list_of(inherited.items());
    for (run, own) in source.within(0..range.len()) {
        let missing = own.pairs().filter(|pair| inherited.plist_get(pair.0).is_none());
        let merged = missing.fold(inherited, |plist, (key, value)| vm.with_property(plist, key, value));
        runs.replace(vm, range.start + run.start..range.start + run.end, run.len(), merged);
    }
}
