//! Getting machine code to stop from a signal handler, at no cost until then.
//!
//! Code that runs for ever either returns from calls or goes round a loop. After a call it checks its unit's
//! validity word, so an interrupt zeroes those. Before it jumps to the head of a loop it passes an `Op::Poll`, so
//! an interrupt writes an illegal instruction over what follows each. The handler of that fault goes on at
//! `Jit::exit_of_trap`. Either way the interpreter takes over, and the language notices its own flag there.

use super::Jit;
use crate::Language;
use crate::backend::Poll;
use crate::ir::FAILED;

#[derive(Default)]
pub(super) struct Polls {
    /// In order of address, each with room for the bytes that its trap replaces.
    all: Vec<(Poll, [u8; 4])>,
    /// How many of the first have a trap.
    armed: usize,
    is_interrupted: bool,
}

impl Polls {
    pub fn add(&mut self, poll: Option<Poll>) {
        self.all.extend(poll.map(|poll| (poll, [0; 4])));
    }
}

impl<L: Language> Jit<L> {
    /// Makes all machine code leave for the interpreter soon, until `resume`. A signal handler on the language's
    /// own thread may call this. It misses code that is compiled meanwhile, so repeat it until it has worked.
    pub fn interrupt(&mut self) {
        if !self.tables_are_whole() || self.units.is_empty() {
            return;
        }
        let (Some(backend), Some(native)) = (&self.backend, &mut self.native) else { return };
        self.polls.is_interrupted = true;
        self.units.iter().flatten().for_each(|unit| native.arena.set_word(unit.validity, 0));
        let trap = backend.trap();
        for (poll, replaced) in &mut self.polls.all[self.polls.armed..] {
            replaced[..trap.len()].copy_from_slice(native.arena.code(poll.site, trap.len()));
            if native.arena.write(&[(poll.site, trap)]).is_err() {
                return;
            }
            backend.flush(poll.site..poll.site + trap.len());
            self.polls.armed += 1;
        }
    }

    /// Where to go on after an illegal instruction at this address, if `interrupt` put it there.
    pub fn exit_of_trap(&self, address: usize) -> Option<usize> {
        let armed = self.polls.all.get(..self.polls.armed)?;
        armed.binary_search_by_key(&address, |(poll, _)| poll.site).ok().map(|index| armed[index].0.exit)
    }

    /// Undoes `interrupt`. No code is lost.
    pub fn resume(&mut self) {
        self.changing_tables(|jit| {
            let (Some(backend), Some(native)) = (&jit.backend, &mut jit.native) else { return };
            if !std::mem::take(&mut jit.polls.is_interrupted) {
                return;
            }
            let valid = jit.units.iter().flatten().filter(|unit| unit.valid);
            valid.for_each(|unit| native.arena.set_word(unit.validity, FAILED));
            let len = backend.trap().len();
            // A trap that cannot be removed stays known, and only costs time.
            while let Some((poll, replaced)) = jit.polls.all[..jit.polls.armed].last()
                && native.arena.write(&[(poll.site, &replaced[..len])]).is_ok()
            {
                backend.flush(poll.site..poll.site + len);
                jit.polls.armed -= 1;
            }
        });
    }
}
