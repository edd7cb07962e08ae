//! Which objects hold others, as far as printed syntax shows.

use lisp_vm::*;

pub(crate) fn slots_of(object: Value) -> Option<Slots> {
    match object.kind() {
        Kind::Vector(vector) => Some(vector.slots()),
        Kind::Record(record) => Some(record.slots()),
        Kind::Closure(_) => object.as_open_closure().map(Closure::slots),
        Kind::Object(object)
            if matches!(object.kind(), ObjectKind::CHAR_TABLE | ObjectKind::SUB_CHAR_TABLE) =>
        {
            Some(object.slots())
        }
        _ => None,
    }
}

/// Visits the objects directly inside `object`, in the order in which they are printed.
pub fn for_each_part(object: Value, visit: impl FnMut(Value)) {
    match object.kind() {
        Kind::Cons(cons) => [cons.car(), cons.cdr()].into_iter().for_each(visit),
        Kind::String(string) => string
            .runs()
            .into_iter()
            .flat_map(|runs| runs.within(0..string.len()))
            .flat_map(|run| run.1.items())
            .for_each(visit),
        Kind::HashTable(table) => table.entries().flat_map(|(key, value)| [key, value]).for_each(visit),
        _ => slots_of(object).into_iter().flat_map(Slots::iter).for_each(visit),
    }
}
