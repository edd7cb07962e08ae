//! Finalizers: objects that name a function to call once they cannot be reached.

use crate::space::Collection;
use crate::{Heap, Object, ObjectKind, Value};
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
    /// After all else is marked, keeps the functions of the finalizers that are not. Says whether any is due.
    pub fn collect(&mut self, collection: &mut Collection) -> bool {
        let first = if collection.full { 0 } else { self.old };
        let dead =
            self.watched.extract_if(first.., |&mut finalizer| !collection.space.is_old(finalizer.into()));
        self.due.extend(dead.map(|finalizer| finalizer.slots().get(0)));
        self.old = self.watched.len();
        self.due.iter().for_each(|&function| collection.mark(function));
        !self.due.is_empty()
    }
}

impl Heap {
    pub fn finalizer(&mut self, function: Value) -> Value {
        let finalizer = self.object(ObjectKind::FINALIZER, &[function]);
        self.finalizers.watched.push(finalizer);
        finalizer.into()
    }

    pub fn has_due_finalizer(&self) -> bool {
        !self.finalizers.due.is_empty()
    }

    /// The next function to call for a finalizer that has died.
    pub fn take_due_finalizer(&mut self) -> Option<Value> {
        self.finalizers.due.pop_front()
    }
}
