//! Where in a source file each list was read: a weak table beside the heap.

use crate::bytecode::lap::Position;
use crate::heap::Heap;
use crate::{Value, Vm};
use hashbrown::HashMap;

#[derive(Default)]
pub(crate) struct SourcePositions {
    of_lists: HashMap<Value, Position>,
    /// The keys added since the last collection: all that a minor one can free.
    recent: Vec<Value>,
    files: Vec<String>,
}

impl SourcePositions {
    /// Forgets the lists that the collection under way has not marked.
    pub fn purge(&mut self, heap: &Heap, full: bool) {
        for list in self.recent.drain(..).filter(|&list| !heap.is_old(list)) {
            self.of_lists.remove(&list);
        }
        if full {
            self.of_lists.retain(|&list, _| heap.is_old(list));
        }
    }
}

impl Vm {
    /// The index by which a `Position` names this file.
    pub fn source_file_index(&mut self, name: &str) -> u32 {
        self.source_positions.files.iter().rposition(|other| other == name).unwrap_or_else(|| {
            let index = self.source_positions.files.len();
            self.source_positions.files.push(name.to_owned());
            self.tell_observer(crate::observer::Observation::Source(index as u32));
            index
        }) as u32
    }

    /// Where the form with this head and these operands is. This searches the whole table.
    pub(crate) fn position_of_parts(&self, head: Value, operands: Value) -> Option<Position> {
        let mut forms = self.source_positions.of_lists.iter();
        forms
            .find(|(form, _)| form.car_safe() == head && form.cdr_safe() == operands)
            .map(|(_, &position)| position)
    }

    pub fn source_file_name(&self, index: u32) -> &str {
        &self.source_positions.files[index as usize]
    }

    pub fn source_position(&self, form: Value) -> Option<Position> {
        self.source_positions.of_lists.get(&form).copied()
    }

    /// Records where `form` is, if it is a list whose place is not known yet.
    pub fn note_source_position(&mut self, form: Value, position: Position) {
        if form.is_cons() && self.source_positions.of_lists.try_insert(form, position).is_ok() {
            self.source_positions.recent.push(form);
        }
    }

    /// Returns `form`, which takes the place of `original` in the source.
    pub(crate) fn in_place_of(&mut self, original: Value, form: Value) -> Value {
        if let Some(position) = (form != original).then(|| self.source_position(original)).flatten() {
            self.note_source_position(form, position);
        }
        form
    }
}
