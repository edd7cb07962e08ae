//! What a syntax table says of ASCII, worked out once: a look-up would go through its default and its parents.

use crate::skim::Skimmer;
use lisp_vm::syntax::Syntax;
use lisp_vm::*;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

const KEPT: usize = 8;

pub(crate) struct AsciiSyntax {
    pub syntaxes: [Syntax; 128],
    pub classes: [u8; 128],
    pub skimmer: Skimmer,
    /// These are no roots. They are looked into only once a live table is known to hold them.
    entries: [Value; 128],
    /// Each entry once, with its meaning, since Lisp may change one in place.
    distinct: Vec<(Value, Syntax)>,
    /// The table that was last seen to have these entries, and its `CharTable::generation` then.
    seen: Cell<(CharTable, u64)>,
}

/// The newest last.
#[derive(Default)]
struct Recent(Vec<Rc<AsciiSyntax>>);

impl AsciiSyntax {
    #[inline]
    pub fn of(vm: &Leaf, table: CharTable) -> Rc<AsciiSyntax> {
        let now = (table, CharTable::generation(vm));
        let mut recent = vm.shared_extension::<RefCell<Recent>>().borrow_mut();
        match recent.0.iter().rfind(|ascii| ascii.seen.get() == now && ascii.is_intact()) {
            Some(ascii) => ascii.clone(),
            None => recent.find_or_add(now),
        }
    }

    #[inline]
    fn is_intact(&self) -> bool {
        self.distinct.iter().all(|&(entry, syntax)| Syntax::of(entry) == syntax)
    }
}

impl Recent {
    #[cold]
    fn find_or_add(&mut self, now: (CharTable, u64)) -> Rc<AsciiSyntax> {
        let entries = now.0.ascii_values();
        if let Some(same) = self.0.iter().find(|ascii| ascii.entries == entries && ascii.is_intact()) {
            same.seen.set(now);
            return same.clone();
        }
        let syntaxes = entries.map(Syntax::of);
        let mut distinct: Vec<_> = entries.into_iter().zip(syntaxes).collect();
        distinct.sort_unstable_by_key(|pair| pair.0.bits());
        distinct.dedup();
        let (classes, skimmer) = (syntaxes.map(Syntax::class), Skimmer::new(&syntaxes));
        let ascii =
            Rc::new(AsciiSyntax { syntaxes, classes, skimmer, entries, distinct, seen: Cell::new(now) });
        if self.0.len() == KEPT {
            self.0.remove(0);
        }
        self.0.push(ascii.clone());
        ascii
    }
}
