//! Which characters a charset has. Saving a file asks that of every charset, so the image holds the answer, and no map
//! is read for it.

use crate::MapFiles;
use crate::charset::{Charset, by_priority};
use lisp_vm::*;

impl Charset {
    pub fn has(self, vm: &mut Vm, char: u32) -> bool {
        if char < 0x80 && self.is_ascii_compatible() {
            return true;
        }
        let repertoire = self.mapped_characters(vm);
        let (bounds, _) = repertoire.bytes(vm).as_chunks();
        let is_mapped = bounds.partition_point(|&bound| u32::from_ne_bytes(bound) <= char) % 2 == 1;
        is_mapped
            || self.offset().and_then(|offset| self.code_of(char.checked_sub(offset as u32)?)).is_some()
            || self.parents().any(|(parent, from, to, _)| {
                let is_whole = from as usize <= parent.min_code() && parent.max_code() <= to as usize;
                parent.has(vm, char)
                    && (is_whole || parent.encode(vm, char).is_some_and(|code| (from..=to).contains(&code)))
            })
    }

    /// The start and the end of each range of characters in its map, in order, as words in a string.
    fn mapped_characters(self, vm: &mut Vm) -> LispString {
        if let Some(known) = self.repertoire() {
            return known;
        }
        let mut bounds: Vec<u32> = Vec::new();
        for range in self.loaded_map(vm).iter().flat_map(|map| map.characters()) {
            match bounds.last_mut() {
                Some(end) if range.start <= *end => *end = range.end.max(*end),
                _ => bounds.extend([range.start, range.end]),
            }
        }
        let bytes: Vec<u8> = bounds.into_iter().flat_map(u32::to_ne_bytes).collect();
        let repertoire = vm.string_of_bytes(&bytes, false);
        self.set_repertoire(vm, Some(repertoire));
        repertoire
    }
}

/// Call this before an image is saved.
pub fn note_repertoires(vm: &mut Vm) {
    // Each start would look at all these files. They change only with the library, which it looks at anyway.
    let files = std::mem::take(vm.extension::<MapFiles>());
    by_priority(vm).for_each(|charset| _ = charset.mapped_characters(vm));
    *vm.extension() = files;
}
