//! What a syntax table says of ASCII, worked out once: a look-up would go through its default and its parents.

use crate::skim::Skimmer;
use lisp_vm::syntax::Syntax;
use lisp_vm::*;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

const KEPT: usize = 8;
const OTHERS: usize = 1024;

/// A character and its entry in the table.
type Remembered = Cell<(u32, Value)>;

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
    /// The entries of some characters beyond ASCII, and what `seen` was when they were looked up.
    others: OnceCell<Box<[Remembered; OTHERS]>>,
    others_seen: Cell<Option<(CharTable, u64)>>,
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

    /// The syntax of a character beyond ASCII in `table`, which has not changed since `of` gave this for it.
    #[inline(never)]
    pub fn of_other(&self, table: CharTable, char: u32) -> Syntax {
        if self.seen.get().0 != table {
            return Syntax::of(table.get(char));
        }
        let others = self.others.get_or_init(|| Box::new([const { Cell::new((0, NIL)) }; _]));
        if self.others_seen.replace(Some(self.seen.get())).is_some_and(|seen| seen != self.seen.get()) {
            others.iter().for_each(|other| other.set((0, NIL)));
        }
        let known = &others[char as usize % OTHERS];
        if known.get().0 != char {
            known.set((char, table.get(char)));
        }
        Syntax::of(known.get().1)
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
        let ascii = Rc::new(AsciiSyntax {
            syntaxes,
            classes,
            skimmer,
            entries,
            distinct,
            seen: Cell::new(now),
            others: OnceCell::new(),
            others_seen: Cell::new(None),
        });
        if self.0.len() == KEPT {
            self.0.remove(0);
        }
        self.0.push(ascii.clone());
        ascii
    }
}
