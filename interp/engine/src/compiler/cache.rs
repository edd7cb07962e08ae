//! The heat and the code of each function body and loop, for as long as its source is alive.

use super::assumptions::Assumption;
use super::{Compiler, Subject};
use crate::bytecode::routine::Routine;
use crate::prelude::*;
use hashbrown::HashMap;
use std::hash::{BuildHasher, Hasher};
use std::rc::Rc;

#[derive(Clone)]
pub struct Compiled {
    pub routine: Routine,
    pub assumptions: Rc<[Assumption]>,
    /// The indices in the environment of the private cells that its closures capture.
    pub captured: Rc<[usize]>,
    pub fingerprint: u64,
}

#[derive(Default)]
pub struct Warmth {
    pub heat: u32,
    /// How often it was compiled or declined. Each time doubles the heat that the next needs.
    pub attempts: u32,
    pub compiled: Option<Compiled>,
}

#[derive(Default)]
pub struct Cache {
    /// By the list of forms, and a hash of what surrounds them.
    records: HashMap<(Value, u64), Warmth>,
    /// What was added since the last collection. A minor one keeps it, and so need not look at the rest.
    recent: Vec<Value>,
}

impl Cache {
    pub fn record(&mut self, subject: &Subject) -> &mut Warmth {
        let surroundings = self.records.hasher().hash_one((subject.parameters, &subject.environment));
        self.records.entry((subject.forms, surroundings)).or_insert_with(|| {
            self.recent.push(subject.forms);
            Warmth::default()
        })
    }

    pub fn store(&mut self, subject: &Subject, compiled: Compiled) {
        self.recent.push(compiled.routine.into());
        self.record(subject).compiled = Some(compiled);
    }

    /// A hash that changes when the source is edited. `None` if it is circular, or too large to be code.
    pub fn fingerprint(&self, subject: &Subject) -> Option<u64> {
        const MOST_CONSES: usize = 1 << 18;
        let mut hasher = self.records.hasher().build_hasher();
        let mut pending: Vec<Value> = subject.parameters.into_iter().chain([subject.forms]).collect();
        for _ in 0..MOST_CONSES {
            let Some(list) = pending.pop() else { return Some(hasher.finish()) };
            let (first, rest) = (list.car_safe(), list.cdr_safe());
            hasher.write_u128(u128::from(first.bits()) << 64 | u128::from(rest.bits()));
            pending.extend(rest.is_cons().then_some(rest));
            if first.car_safe() == sym::QUOTE {
                // Quoted data are used in place, so only their identity matters.
                hasher.write_u64(first.cdr_safe().car_safe().bits());
            } else if first.is_cons() {
                pending.push(first);
            }
        }
        None
    }
}

impl Compiler {
    /// Marks the routines whose source is marked, and says whether that found any. Trace, and repeat until not.
    pub fn mark(&mut self, collection: &mut Collection) -> bool {
        let mut found = std::mem::take(&mut self.cache.recent);
        if collection.full {
            let live = self.cache.records.iter().filter(|((forms, _), _)| collection.space.is_old(*forms));
            let routines =
                live.filter_map(|(_, record)| Some(Value::from(record.compiled.as_ref()?.routine)));
            found = routines.filter(|&routine| !collection.space.is_old(routine)).collect();
        }
        found.iter().for_each(|&value| collection.mark(value));
        !found.is_empty()
    }

    /// Forgets what the full collection under way has not marked.
    pub fn purge(&mut self, space: &Space) {
        self.cache.records.retain(|(forms, _), _| space.is_old(*forms));
        self.dependents.purge(space);
    }
}
