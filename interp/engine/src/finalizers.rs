//! Finalizers: objects that name a function to call once they cannot be reached.

use crate::heap::Marker;
use crate::{Object, ObjectKind, Value, Vm};
use std::collections::VecDeque;

#[derive(Default)]
pub(crate) struct Finalizers {
    /// These are no roots. The first `old` have outlived a collection.
    watched: Vec<Object>,
    old: usize,
    /// The functions of those that were found dead.
    due: VecDeque<Value>,
}

impl Finalizers {
    /// After all else is marked, keeps the functions of the finalizers that are not.
    pub fn collect(&mut self, marker: &mut Marker, full: bool) {
        let first = if full { 0 } else { self.old };
        let dead = self.watched.extract_if(first.., |&mut finalizer| !marker.heap.is_old(finalizer.into()));
        self.due.extend(dead.map(|finalizer| finalizer.slots().get(0)));
        self.old = self.watched.len();
        self.due.iter().for_each(|&function| marker.mark(function));
    }
}

impl Vm {
    pub fn finalizer(&mut self, function: Value) -> Value {
        let finalizer = self.object(ObjectKind::FINALIZER, &[function]);
        self.finalizers.watched.push(finalizer);
        finalizer.into()
    }

    /// The next function to call for a finalizer that has died.
    pub fn take_due_finalizer(&mut self) -> Option<Value> {
        self.finalizers.due.pop_front()
    }
}
