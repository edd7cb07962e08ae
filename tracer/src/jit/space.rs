//! An arena in which the room of dead code is used again, for baseline code and for procedures.

use crate::backend::{Assembled, Backend, Hooks, Lowered, Placement};
use crate::ir::FAILED;
use crate::jit::Native;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

const ALIGNMENT: usize = 16;
/// No backend needs more, on average, and most need a fifth.
const BYTES_PER_ACTION: usize = 40;

pub(super) struct Space {
    native: Native,
    /// The end of each free range, by its start. No two touch.
    free: BTreeMap<usize, usize>,
    free_words: Vec<usize>,
    pub taken: usize,
}

/// What one piece of code has of the arena.
pub(super) struct Room {
    pub code: Range<usize>,
    /// The address of the word that is checked after each call.
    validity: usize,
}

/// Code that has a room, but is not in it yet.
pub(super) struct Draft(Room, Assembled);

impl Space {
    pub fn new(backend: &dyn Backend, size: usize, hooks: Hooks) -> io::Result<Space> {
        let native = Native::new(backend, size, hooks)?;
        let free = BTreeMap::from([(native.arena.next_address(), native.arena.end())]);
        Ok(Space { native, free, free_words: Vec::new(), taken: 0 })
    }

    /// Returns `None` if it does not fit.
    pub fn add(&mut self, backend: &dyn Backend, lowered: &Lowered) -> io::Result<Option<(Room, Assembled)>> {
        let Some(draft) = self.draft(backend, lowered) else { return Ok(None) };
        Ok(self.install(backend, vec![draft])?.pop())
    }

    /// Assembles code for a room that is set aside for it. Returns `None` if it does not fit.
    pub fn draft(&mut self, backend: &dyn Backend, lowered: &Lowered) -> Option<Draft> {
        let Native { arena, hooks, stubs, .. } = &mut self.native;
        let likely =
            self.free.iter().find(|&(start, end)| end - start >= BYTES_PER_ACTION * lowered.actions.len());
        let (&address, &limit) = likely?;
        let validity = self.free_words.pop().or_else(|| arena.add_word(0))?;
        let assembled =
            backend.assemble(lowered, &Placement { address, hooks, stubs, first_exit: 0, validity });
        let end = (address + assembled.code.len()).next_multiple_of(ALIGNMENT);
        if end > limit {
            self.free_words.push(validity);
            return None;
        }
        self.free.remove(&address);
        self.free.extend((end < limit).then_some((end, limit)));
        self.taken += end - address;
        Some(Draft(Room { code: address..end, validity }, assembled))
    }

    /// Makes them all ready to run, for the system calls that one would take.
    pub fn install(&self, backend: &dyn Backend, drafts: Vec<Draft>) -> io::Result<Vec<(Room, Assembled)>> {
        let pages = &self.native.arena.pages;
        pages.write(drafts.iter().map(|Draft(room, assembled)| (room.code.start, &assembled.code[..])))?;
        let finish = |Draft(room, assembled)| {
            pages.set_word(room.validity, FAILED);
            backend.flush(room.code.clone());
            (room, assembled)
        };
        Ok(drafts.into_iter().map(finish).collect())
    }

    /// Makes each call that this code is in end in `after_call`.
    pub fn invalidate(&self, room: &Room) {
        self.native.arena.pages.set_word(room.validity, 0);
    }

    pub fn release(&mut self, Room { code: Range { mut start, end }, validity }: Room) {
        self.taken -= end - start;
        self.free_words.push(validity);
        let end = self.free.remove(&end).unwrap_or(end);
        if let Some((&before, _)) = self.free.range(..start).next_back().filter(|before| *before.1 == start) {
            start = before;
        }
        self.free.insert(start, end);
    }
}
