//! Which of the overlays at one place takes precedence.

use crate::overlays::{Placed, property};
use lisp_vm::*;
use std::cmp::Reverse;
use std::convert::Infallible;

#[derive(Clone, Copy)]
struct Ranked {
    overlay: Overlay,
    start: usize,
    end: usize,
    priority: i64,
    secondary_priority: i64,
}

impl Ranked {
    fn new(vm: &Leaf, (overlay, span): Placed) -> Ranked {
        let given = property(vm, overlay, sym!(vm, "priority"));
        let [priority, secondary_priority] =
            [given.car_safe().or(given), given.cdr_safe()].map(|part| part.as_fixnum().unwrap_or(0));
        Ranked { overlay, start: span.start, end: span.end, priority, secondary_priority }
    }

    /// Of equal priorities, the inner overlay wins. Where neither is inside the other, the secondary priority decides, and
    /// then the later start. That is not a total order.
    fn precedes(self, other: Ranked) -> bool {
        let crosses = self.start != other.start && self.start.cmp(&other.start) == self.end.cmp(&other.end);
        let key = |Ranked { overlay, start, end, priority, secondary_priority }| {
            let across = crosses.then_some(secondary_priority);
            (priority, across, start, Reverse(end), secondary_priority, overlay.serial())
        };
        key(self) > key(other)
    }
}

pub(crate) fn first(vm: &Leaf, overlays: Vec<Placed>) -> Option<Overlay> {
    let ranked = overlays.into_iter().map(|placed| Ranked::new(vm, placed));
    ranked.reduce(|best, next| if next.precedes(best) { next } else { best }).map(|best| best.overlay)
}

pub(crate) fn sorted(vm: &Leaf, overlays: Vec<Placed>) -> Vec<Overlay> {
    let mut ranked: Vec<Ranked> = overlays.into_iter().map(|placed| Ranked::new(vm, placed)).collect();
    // The standard sort may panic without a total order.
    let Ok(()) = lisp_data::timsort::sort(&mut ranked, |a, b| Ok::<_, Infallible>(a.precedes(b)));
    ranked.into_iter().map(|ranked| ranked.overlay).collect()
}
