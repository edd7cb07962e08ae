//! Getting machine code to stop from a signal handler, at no cost until then.
//!
//! Code that runs for ever either returns from calls or goes round a loop. After a call it checks its unit's
//! validity word, so an interrupt zeroes those. Before it jumps to the head of a loop it passes an `Op::Poll`, so
//! an interrupt writes an illegal instruction over what follows each. The handler of that fault goes on at
//! `Interrupter::exit_of_trap`. Either way the interpreter takes over, and the language notices its own flag there.

use super::arena::Pages;
use crate::backend::{Backend, Poll};
use crate::ir::FAILED;
use hashbrown::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The only part of a JIT that a signal handler may change. A handler never waits for the lock.
#[derive(Clone, Default)]
pub struct Interrupter(Arc<Mutex<Stops>>);

/// Where machine code can be made to stop. Whoever writes code must hold this.
#[derive(Default)]
pub(super) struct Stops {
    pub machine_code: Option<(Arc<Pages>, Arc<dyn Backend>)>,
    /// The addresses of the validity words of the valid units.
    pub validity_words: HashSet<usize>,
    /// In order of address, each with room for the bytes that its trap replaces.
    polls: Vec<(Poll, [u8; 4])>,
    /// How many of the first have a trap.
    armed: usize,
    is_interrupted: bool,
}

impl Stops {
    pub fn add_poll(&mut self, poll: Option<Poll>) {
        self.polls.extend(poll.map(|poll| (poll, [0; 4])));
    }

    /// Forgets all units.
    pub fn clear(&mut self) {
        *self = Stops { machine_code: self.machine_code.take(), ..Stops::default() };
    }
}

impl Interrupter {
    pub(super) fn lock(&self) -> MutexGuard<'_, Stops> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes all machine code leave for the interpreter soon, until `resume`. A signal handler on the language's
    /// own thread may call this. It misses code that is compiled meanwhile, so repeat it until it has worked.
    pub fn interrupt(&self) {
        self.stop(true);
    }

    /// Like `interrupt`, but only as a call returns. That takes no system call.
    pub fn interrupt_after_calls(&self) {
        self.stop(false);
    }

    fn stop(&self, in_loops: bool) {
        let Ok(mut stops) = self.0.try_lock() else { return };
        let Stops { machine_code: Some((pages, backend)), validity_words, polls, armed, is_interrupted } =
            &mut *stops
        else {
            return;
        };
        *is_interrupted = true;
        validity_words.iter().for_each(|&word| pages.set_word(word, 0));
        let trap = backend.trap();
        if !in_loops {
            return;
        }
        let unarmed = &mut polls[*armed..];
        unarmed.iter_mut().for_each(|(poll, replaced)| pages.read(poll.site, &mut replaced[..trap.len()]));
        if pages.write(unarmed.iter().map(|(poll, _)| (poll.site, trap))).is_ok() {
            unarmed.iter().for_each(|(poll, _)| backend.flush(poll.site..poll.site + trap.len()));
            *armed = polls.len();
        }
    }

    /// Where to go on after an illegal instruction at this address, if `interrupt` put it there.
    pub fn exit_of_trap(&self, address: usize) -> Option<usize> {
        let stops = self.0.try_lock().ok()?;
        let armed = &stops.polls[..stops.armed];
        armed.binary_search_by_key(&address, |(poll, _)| poll.site).ok().map(|index| armed[index].0.exit)
    }

    /// Undoes `interrupt`. No code is lost.
    pub fn resume(&self) {
        let Stops { machine_code: Some((pages, backend)), validity_words, polls, armed, is_interrupted } =
            &mut *self.lock()
        else {
            return;
        };
        if !std::mem::take(is_interrupted) {
            return;
        }
        validity_words.iter().for_each(|&word| pages.set_word(word, FAILED));
        let len = backend.trap().len();
        // A trap that cannot be removed stays known, and only costs time.
        let originals = polls[..*armed].iter().map(|(poll, replaced)| (poll.site, &replaced[..len]));
        if pages.write(originals.clone()).is_ok() {
            originals.for_each(|(site, _)| backend.flush(site..site + len));
            *armed = 0;
        }
    }
}
