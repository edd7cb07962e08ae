//! Waiting, while filters, sentinels and timers run.

use crate::channel::Channels;
use crate::process::{self, Process};
use crate::status::{self, State};
use crate::{output, timers};
use lisp_vm::*;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::time::Instant;

#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub seconds: f64,
    /// Whose output, or end, is awaited. With none, any output ends the wait.
    pub awaited: Option<Process>,
    pub ignores_others: bool,
    pub runs_timers: bool,
    /// A process whose readiness for input ends the wait too.
    pub writing: Option<Process>,
}

impl Wait {
    pub fn at_most(seconds: f64) -> Wait {
        Wait { seconds, awaited: None, ignores_others: false, runs_timers: true, writing: None }
    }

    fn hears(self, process: Process) -> bool {
        process.is_heard() && (!self.ignores_others || self.awaited == Some(process))
    }

    /// Sleeps until something happens. Returns whether `writing` is ready.
    fn sleep(self, vm: &mut Vm, seconds: f64) -> bool {
        if seconds > 0.0 {
            vm.extension::<lisp_notation::Streams>().flush();
        }
        let (processes, channels) = (process::all(vm), &*vm.extension::<Channels>());
        let channel = |process: Process| channels.open.get(&process.key());
        let writer = self.writing.and_then(|process| channel(process)?.writer.as_ref());
        let readers = processes
            .filter(|&process| self.hears(process))
            .filter_map(|process| channel(process)?.reader.as_ref());
        let mut watched: Vec<PollFd> = (writer.map(|file| PollFd::new(file, PollFlags::OUT)).into_iter())
            .chain(readers.map(|file| PollFd::new(file, PollFlags::IN)))
            .chain(channels.child_events.iter().map(|events| PollFd::new(events, PollFlags::IN)))
            .collect();
        let seconds = seconds.clamp(0.0, 3600.0);
        let limit = Timespec { tv_sec: seconds as _, tv_nsec: (seconds.fract() * 1e9) as _ };
        // A signal only ends the sleep early.
        poll(&mut watched, Some(&limit)).is_ok() && writer.is_some() && !watched[0].revents().is_empty()
    }

    /// Returns whether the output that was waited for came.
    pub fn run(self, vm: &mut Vm) -> Result<bool> {
        vm.extension::<WaitCount>().0 += 1;
        status::collect_children(vm);
        let running = self.awaited.filter(|process| process.state() == State::Running);
        let has_output = self.run_until_output(vm)?;
        // A process that ended during the wait closed its standard error first, so that end counts as seen too.
        if let Some(errors) =
            running.filter(|process| process.state().has_ended()).and_then(Process::error_pipe)
        {
            while self.hears(errors) && output::read(vm, errors)? {}
            status::run_sentinels(vm)?;
        }
        Ok(has_output)
    }

    fn run_until_output(self, vm: &mut Vm) -> Result<bool> {
        let (start, watched) = (Instant::now(), process::all(vm));
        let bytes_read = || match self.awaited {
            Some(process) => process.bytes_read(),
            None => watched.clone().map(Process::bytes_read).sum(),
        };
        let (before, mut any_output) = (bytes_read(), false);
        loop {
            vm.poll()?;
            if self.runs_timers {
                timers::run_due(vm)?;
            }
            let had_news = self.notify(vm)?;
            if let Some(process) = self.awaited.filter(|process| process.state() != State::Running) {
                while output::read(vm, process)? {}
                self.read_ready(vm)?;
                return Ok(bytes_read() != before);
            }
            let left =
                if bytes_read() == before { self.seconds - start.elapsed().as_secs_f64() } else { 0.0 };
            let next_timer = if self.runs_timers { timers::seconds_to_next(vm) } else { f64::INFINITY };
            let can_write = self.sleep(vm, if had_news { 0.0 } else { left.min(next_timer) });
            any_output |= self.read_ready(vm)? && self.awaited.is_none();
            if any_output || bytes_read() != before || can_write || left <= 0.0 {
                self.notify(vm)?;
                return Ok(any_output || bytes_read() != before);
            }
        }
    }

    /// Runs sentinels, after the output that is ready unless the awaited process is gone. So a sentinel finds
    /// the standard error of its process complete. Returns whether there was news.
    fn notify(self, vm: &mut Vm) -> Result<bool> {
        // A process that never stops writing must not hold the news back.
        const MOST_READS: usize = 64;
        status::collect_children(vm);
        if process::all(vm).any(Process::has_news)
            && self.awaited.is_none_or(|process| process.state() == State::Running)
        {
            for _ in 0..MOST_READS {
                if !self.read_ready(vm)? {
                    break;
                }
            }
        }
        status::run_sentinels(vm)
    }

    /// Reads once from each process, oldest first.
    fn read_ready(self, vm: &mut Vm) -> Result<bool> {
        let mut processes = NIL;
        process::all(vm).for_each(|process| processes = vm.cons(process, processes));
        (processes.items().filter_map(Process::of).filter(|&process| self.hears(process)))
            .try_fold(false, |any, process| Ok(output::read(vm, process)? | any))
    }
}

fn duration(vm: &mut Vm, seconds: Value, milliseconds: Option<Fixnum>) -> Result<f64> {
    let seconds = lisp_data::float(vm, seconds)?.as_float().filter(|seconds| !seconds.is_nan());
    Ok(seconds.unwrap_or(0.0) + milliseconds.map_or(0.0, |more| more.0 as f64 / 1000.0))
}

#[primitive("accept-process-output")]
fn accept_output(
    vm: &mut Vm,
    awaited: Option<Process>,
    seconds: OrNil,
    milliseconds: Option<Fixnum>,
    just_this_one: OrNil,
) -> Result<bool> {
    if milliseconds.is_some() && seconds.is_non_nil() {
        vm.check::<Fixnum>(seconds)?;
    }
    let is_endless = seconds.is_nil() && milliseconds.is_none() && awaited.is_some();
    let seconds =
        if is_endless { f64::INFINITY } else { duration(vm, seconds.or(Value::fixnum(0)), milliseconds)? };
    let ignores_others = awaited.is_some() && just_this_one.is_non_nil();
    let runs_timers = !(ignores_others && just_this_one.is_fixnum());
    Wait { seconds, awaited, ignores_others, runs_timers, writing: None }.run(vm)
}

#[primitive("sleep-for")]
pub fn sleep_for(vm: &mut Vm, seconds: Value, milliseconds: Option<Fixnum>) -> Result<()> {
    let (length, start) = (duration(vm, seconds, milliseconds)?, Instant::now());
    let mut left = length;
    while left > 0.0 {
        Wait::at_most(left).run(vm)?;
        left = length - start.elapsed().as_secs_f64();
    }
    Ok(())
}

/// Batch Emacs has no keyboard to wait for.
#[primitive("waiting-for-user-input-p")]
fn is_waiting_for_user() -> bool {
    false
}

/// Waits for output, the end of a process or the next timer, at most `seconds`. Says whether that wait had an end.
pub fn wait_for_activity(vm: &mut Vm, seconds: f64) -> Result<bool> {
    /// The end of a process does not cut a wait short.
    const LONGEST_WITH_PROCESSES: f64 = 0.05;
    let has_processes = process::all(vm).any(|process| process.state() == State::Running);
    let seconds = seconds.min(timers::seconds_to_next(vm)).min(if has_processes {
        LONGEST_WITH_PROCESSES
    } else {
        f64::INFINITY
    });
    if seconds.is_finite() {
        Wait::at_most(seconds).run(vm)?;
    }
    Ok(seconds.is_finite())
}

#[derive(Default)]
struct WaitCount(usize);

/// How often Lisp has waited.
pub fn wait_count(vm: &mut Vm) -> usize {
    vm.extension::<WaitCount>().0
}
