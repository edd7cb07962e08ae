//! Which thread runs next. Those that can run take turns, and one poll serves all that sleep.
//!
//! A thread may be woken for no reason, so each looks again at what it waits for.

use crate::thread::{self, Thread};
use lisp_os::readiness::{self, Watch};
use lisp_vm::*;
use std::collections::{HashMap, HashSet, VecDeque};
use std::time::{Duration, Instant};

struct Sleeper {
    thread: ThreadId,
    watches: Vec<Watch>,
    deadline: Instant,
}

#[derive(Default)]
struct Scheduler {
    ready: VecDeque<ThreadId>,
    /// Those that only another thread can wake.
    blocked: HashSet<ThreadId>,
    /// In the order in which they fell asleep.
    sleepers: Vec<Sleeper>,
    /// How many threads run before the sleepers are looked at again.
    turns_left: usize,
    must_rouse: bool,
}

impl Scheduler {
    fn wake(&mut self, thread: ThreadId) {
        if self.blocked.remove(&thread) {
            self.ready.push_back(thread);
        } else if let Some(index) = self.sleepers.iter().position(|sleeper| sleeper.thread == thread) {
            self.ready.push_back(self.sleepers.remove(index).thread);
        }
    }

    /// How long nothing will be able to run, unless a descriptor becomes ready.
    fn idle_time(&self) -> Duration {
        if !self.ready.is_empty() || self.must_rouse {
            return Duration::ZERO;
        }
        let first = self.sleepers.iter().map(|sleeper| sleeper.deadline).min();
        first.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// Waits at most `limit`, and wakes the sleepers whose time or input has come.
    fn survey(&mut self, limit: Duration) {
        let all = self.sleepers.iter().flat_map(|sleeper| &sleeper.watches);
        let distinct: HashMap<_, Watch> = all.map(|&watch| (watch.key(), watch)).collect();
        let mut watches: Vec<Watch> = distinct.into_values().collect();
        let needs_poll = !watches.is_empty() || !limit.is_zero();
        if needs_poll && !readiness::wait(&mut watches, limit) {
            // It will respond to the signal.
            self.wake(ThreadId::MAIN);
        }
        let ready: HashSet<_> =
            watches.iter().filter(|watch| watch.is_ready()).map(|watch| watch.key()).collect();
        let (now, wakes_all) = (Instant::now(), std::mem::take(&mut self.must_rouse));
        let is_due = |sleeper: &mut Sleeper| {
            wakes_all
                || sleeper.deadline <= now
                || sleeper.watches.iter().any(|watch| ready.contains(&watch.key()))
        };
        let mut due: Vec<Sleeper> = self.sleepers.extract_if(.., is_due).collect();
        due.sort_by_key(|sleeper| sleeper.deadline.min(now));
        self.ready.extend(due.iter().map(|sleeper| sleeper.thread));
    }
}

/// Waits until a thread can run.
pub(crate) fn next(vm: &mut Leaf) -> ThreadId {
    loop {
        let scheduler = vm.extension::<Scheduler>();
        if scheduler.turns_left > 0
            && let Some(thread) = scheduler.ready.pop_front()
        {
            scheduler.turns_left -= 1;
            return thread;
        }
        let limit = scheduler.idle_time();
        flush_before_waiting(vm, limit);
        let scheduler = vm.extension::<Scheduler>();
        scheduler.survey(limit);
        scheduler.turns_left = scheduler.ready.len();
    }
}

fn flush_before_waiting(vm: &mut Leaf, limit: Duration) {
    if !limit.is_zero() {
        vm.extension::<lisp_notation::Streams>().flush();
    }
}

/// Lets the others run, until it is this thread's turn again.
fn take_turns(vm: &mut Vm) {
    let (own, next) = (thread::current(vm), next(vm));
    if next != own.id() {
        lisp_search::without_match_data(vm, |vm| vm.switch_to(next));
        thread::CURRENT.set(vm, own);
    }
}

pub(crate) fn admit(vm: &mut Leaf, thread: Thread) {
    vm.extension::<Scheduler>().ready.push_back(thread.id());
}

pub(crate) fn wake(vm: &mut Leaf, thread: Thread) {
    vm.extension::<Scheduler>().wake(thread.id());
}

/// Stops this thread until it is woken. A signal to the process may end that with a non-local exit.
pub(crate) fn block(vm: &mut Vm) -> Result<()> {
    let own = vm.running_thread();
    vm.extension::<Scheduler>().blocked.insert(own);
    take_turns(vm);
    vm.poll()
}

/// Lets other threads run until a watch is ready, at most for `limit`, and marks the watches that are. It may end early.
pub fn sleep(vm: &mut Vm, watches: &mut [Watch], limit: Duration) -> Result<()> {
    const LONGEST: Duration = Duration::from_secs(3600);
    if vm.has_other_threads() {
        let (thread, deadline) = (vm.running_thread(), Instant::now() + limit.min(LONGEST));
        vm.extension::<Scheduler>().sleepers.push(Sleeper { thread, watches: watches.to_vec(), deadline });
        take_turns(vm);
        // Another thread may have taken the input meanwhile.
        readiness::wait(watches, Duration::ZERO);
        return thread::current(vm).raise_pending_error(vm);
    }
    flush_before_waiting(vm, limit);
    readiness::wait(watches, limit);
    Ok(())
}

/// Says that what the sleeping threads watch, or wait for, may have changed.
pub fn rouse_sleepers(vm: &mut Leaf) {
    if vm.has_other_threads() {
        let scheduler = vm.extension::<Scheduler>();
        scheduler.must_rouse |= !scheduler.sleepers.is_empty();
    }
}

#[primitive("thread-yield")]
fn yield_turn(vm: &mut Vm) -> Result<()> {
    if vm.has_other_threads() {
        let (own, scheduler) = (vm.running_thread(), vm.extension::<Scheduler>());
        // Sleepers that are due go first.
        if scheduler.turns_left == 0 && !scheduler.sleepers.is_empty() {
            scheduler.survey(Duration::ZERO);
            scheduler.turns_left = scheduler.ready.len() + 1;
        }
        scheduler.ready.push_back(own);
        take_turns(vm);
    }
    thread::current(vm).raise_pending_error(vm)
}
