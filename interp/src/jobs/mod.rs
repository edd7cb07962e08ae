//! `--jobs`: running tests and compiling files in copies of the process.
//!
//! Jobs are numbered. Workers do them in any order, and the first process asks for each in turn, which writes its
//! output. `ert.el` and `compile.el` say what a job is.

mod copying;
mod jobserver;
mod pool;
mod wire;
mod worker;

use jobserver::Jobserver;
use lisp_notation::{Streams, Text, Written};
use lisp_vm::observer::Observation;
use lisp_vm::*;
use pool::{Pool, Progress};
use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::time::Duration;

/// How many workers may be busy at once.
#[derive(Clone)]
struct Limit {
    workers: usize,
    jobserver: Option<Rc<Jobserver>>,
}

#[derive(Default)]
struct Jobs {
    limit: Option<Limit>,
    pool: Option<Pool>,
}

/// Heeds the option, or else the variable. Call this before any file is opened, while make's descriptors can be told.
pub(crate) fn configure(vm: &mut Vm, option: Option<&OsStr>) -> std::result::Result<(), String> {
    let variable = std::env::var_os("SPOOR_JOBS").filter(|text| !text.is_empty());
    let Some(text) = option.or(variable.as_deref()).map(OsStr::to_string_lossy) else { return Ok(()) };
    let count = match &*text {
        "auto" => std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
        number => number.parse().map_err(|_| {
            let name = if option.is_some() { "Option '--jobs'" } else { "SPOOR_JOBS" };
            format!("{name} needs a positive number or 'auto', not '{text}'")
        })?,
    };
    let flags = std::env::var_os("MAKEFLAGS").unwrap_or_default();
    let jobserver = Jobserver::named_in(&flags).map(Rc::new);
    let of_make = jobserver::job_count(&flags).filter(|_| jobserver.is_none());
    vm.extension::<Jobs>().limit =
        Some(Limit { workers: count.get().min(of_make.unwrap_or(usize::MAX)), jobserver });
    vm.add_observer(Box::new(|vm, observation| {
        if let Observation::End = observation {
            let output = vm.extension::<Jobs>().pool.take().map(Pool::cut_short);
            output.iter().for_each(|output| replay(vm, output));
        }
    }));
    Ok(())
}

/// Call this when ERT has been loaded.
pub(crate) fn share_tests(vm: &mut Vm) -> Result<()> {
    if vm.extension::<Jobs>().limit.is_none() {
        return Ok(());
    }
    // Its macros expand now, and not for each test. The names in a test's backtrace must stay those of a serial run.
    vm.with_bindings(|vm| {
        bind!(vm, "gensym-counter", 0i64)?;
        bind!(vm, "lexical-binding", T)?;
        lisp_control::eval_text(
            vm,
            Text::new(include_bytes!("ert.el"), true),
            true,
            lisp_control::eval_expanded,
        )
    })
}

/// Call this when the byte-compiler has been loaded.
pub(crate) fn share_compiling(vm: &mut Vm) -> Result<()> {
    if vm.extension::<Jobs>().limit.is_none() {
        return Ok(());
    }
    lisp_control::load_embedded(vm, include_str!("compile.el"))
}

fn replay(vm: &mut Leaf, output: &[(Written, Vec<u8>)]) {
    let streams = vm.extension::<Streams>();
    output.iter().for_each(|(how, bytes)| streams.replay(*how, bytes));
    streams.flush();
}

/// Passes a signal on to the worker whose job is awaited, and says whether there is one.
pub(crate) fn forward_signal(vm: &mut Vm, signal: i32) -> bool {
    vm.extension::<Jobs>().pool.as_ref().is_some_and(|pool| pool.signal_first(signal))
}

/// Prepares for `count` jobs. Gives nil if this process has to do them itself.
#[primitive("internal--start-jobs")]
fn start(vm: &mut Vm, Natural(count): Natural, reuses_workers: bool) -> bool {
    let Jobs { limit: Some(limit), pool: None } = vm.extension() else { return false };
    let limit = limit.clone();
    vm.dismiss_helper_thread();
    let has_threads = vm.has_other_threads() || lisp_os::fork::has_other_threads();
    if let Some(obstacle) = lisp_process::unshareable(vm).or(has_threads.then(|| "a thread".into())) {
        let note = format!("spoor: not using jobs, since workers cannot share {obstacle}");
        vm.extension::<Streams>().message(note.as_bytes());
        return false;
    }
    vm.extension::<Jobs>().pool = Some(Pool::new(count, limit, reuses_workers));
    true
}

/// Lets the workers get on, and waits for news of them unless `is_over`. Gives whether it is.
fn advance(vm: &mut Vm, work: Value, is_over: impl Fn(&Pool) -> bool) -> Result<bool> {
    vm.poll()?;
    vm.extension::<Streams>().flush();
    let Some(pool) = &mut vm.extension::<Jobs>().pool else { bail!(vm, "No jobs were started") };
    // A signal that comes just before the wait does not end it.
    const LONGEST_WAIT: Duration = Duration::from_millis(200);
    match pool.advance(if is_over(pool) { Duration::ZERO } else { LONGEST_WAIT }) {
        Ok(Progress::Made) => Ok(is_over(pool)),
        Ok(Progress::IsWorker(assignment)) => worker::run(vm, assignment, work),
        Err(error) => bail!(vm, "Cannot start a worker: {error}"),
    }
}

/// Writes the output of a job as it comes. Gives (t . VALUE) with a copy of what `work` returned for the job's
/// number in some worker, or else (nil . REASON).
#[primitive("internal--await-job")]
fn await_job(vm: &mut Vm, Natural(job): Natural, work: Value) -> Result<Value> {
    loop {
        advance(vm, work, |pool| pool.has_news_of(job))?;
        let news = vm.extension::<Jobs>().pool.as_mut().and_then(|pool| pool.take_news_of(job));
        let Some(news) = news else { bail!(vm, "There is no job {job} to wait for") };
        replay(vm, &news.output);
        match news.outcome {
            Some(Ok(text)) => {
                return Ok(match vm.handling(sym::ERROR, |vm| copying::read(vm, &text))? {
                    Ok(value) => vm.cons(T, value),
                    Err(error) => {
                        let message = crate::message_of(vm, error);
                        let message = String::from_utf8_lossy(&message);
                        cons!(vm, NIL, &*format!("The worker's result cannot be read: {message}"))
                    }
                });
            }
            Some(Err(reason)) => return Ok(cons!(vm, NIL, &*reason)),
            None => {}
        }
    }
}

/// Lets the workers end, or ends them if jobs are left.
#[primitive("internal--end-jobs")]
fn end(vm: &mut Vm) -> Result<()> {
    let wait = |vm: &mut Vm| {
        while vm.extension::<Jobs>().pool.as_ref().is_some_and(Pool::is_winding_down) {
            advance(vm, NIL, |_| false)?;
        }
        Ok(())
    };
    vm.protecting(wait, |vm| {
        let last_words = vm.extension::<Jobs>().pool.take().map(|mut pool| pool.take_last_words());
        last_words.iter().for_each(|output| replay(vm, output));
        Ok(())
    })
}
