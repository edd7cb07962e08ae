//! Whether a process runs, has stopped or has ended, and telling its sentinel.

use crate::channel::Channels;
use crate::output;
use crate::process::{self, Process, designated};
use lisp_vm::*;
use rustix::process::{Pid, WaitOptions, WaitStatus, waitpid};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    Running,
    Stopped(i32),
    Exited(i32),
    Killed { signal: i32, dumped_core: bool },
    Connecting,
    Listening,
    Failed,
}

impl FieldValue for State {
    const INITIAL: Value = Value::fixnum(0);

    fn from_slot(slot: Value) -> State {
        let bits = slot.as_fixnum().unwrap_or(0) as i32;
        match (bits & 7, bits >> 3) {
            (0, _) => State::Running,
            (1, signal) => State::Stopped(signal),
            (2, code) => State::Exited(code),
            (5, _) => State::Connecting,
            (6, _) => State::Listening,
            (7, _) => State::Failed,
            (kind, signal) => State::Killed { signal, dumped_core: kind == 4 },
        }
    }

    fn to_slot(self) -> Value {
        let kind = match self {
            State::Running => 0,
            State::Stopped(_) => 1,
            State::Exited(_) => 2,
            State::Killed { dumped_core, .. } => 3 + i64::from(dumped_core),
            State::Connecting => 5,
            State::Listening => 6,
            State::Failed => 7,
        };
        Value::fixnum(self.number() << 3 | kind)
    }
}

impl State {
    /// What Emacs gives a process whose other end has gone.
    pub const BROKEN: State = State::Exited(256);

    pub fn of(status: WaitStatus) -> State {
        const CORE_DUMPED: i32 = 0x80;
        match (status.exit_status(), status.terminating_signal(), status.stopping_signal()) {
            (Some(code), ..) => State::Exited(code),
            (_, Some(signal), _) => State::Killed { signal, dumped_core: status.as_raw() & CORE_DUMPED != 0 },
            (.., Some(signal)) => State::Stopped(signal),
            _ => State::Running,
        }
    }

    pub fn has_ended(self) -> bool {
        matches!(self, State::Exited(_) | State::Killed { .. })
    }

    /// Whether output may still come.
    pub fn is_active(self) -> bool {
        matches!(self, State::Running | State::Connecting)
    }

    fn number(self) -> i64 {
        match self {
            State::Running | State::Connecting | State::Listening | State::Failed => 0,
            State::Stopped(number) | State::Exited(number) | State::Killed { signal: number, .. } => {
                number.into()
            }
        }
    }
}

impl Process {
    /// The event that a sentinel gets.
    pub(crate) fn state_message(self, vm: &mut Vm) -> Result<LispString> {
        let mut described = |signal, end: &str| {
            let text = lisp_system::signal_description(vm, signal)?.to_text();
            let mut chars = text.chars();
            let first = chars.next().into_iter().flat_map(char::to_lowercase);
            Ok(first.chain(chars).chain(end.chars()).collect::<String>())
        };
        let text = match self.state() {
            State::Running => "run".to_owned(),
            State::Connecting => "connect".to_owned(),
            State::Listening => "listen".to_owned(),
            State::Failed => {
                let template = vm.string("failed with code %s\n");
                return lisp_notation::format(vm, template, &[self.failure()]);
            }
            State::Exited(0) if self.is_network() => "deleted\n".to_owned(),
            State::Exited(_) if self.is_network() => "connection broken by remote peer\n".to_owned(),
            State::Exited(0) => "finished\n".to_owned(),
            State::Exited(code) => format!("exited abnormally with code {code}\n"),
            State::Killed { signal, dumped_core: true } => described(signal, " (core dumped)\n")?,
            State::Killed { signal, .. } | State::Stopped(signal) => described(signal, "\n")?,
        };
        // What the C library says counts as decoded.
        let is_described = matches!(self.state(), State::Killed { .. } | State::Stopped(_));
        Ok(vm.string_of_bytes(text.as_bytes(), is_described))
    }

    pub(crate) fn change_state(self, vm: &mut Vm, state: State) {
        self.set_state(vm, state);
        self.set_has_news(vm, true);
        lisp_threads::rouse_sleepers(vm);
    }

    /// Ends a connection that could not be made. Its sentinel is not told.
    pub(crate) fn fail(self, vm: &mut Vm, reason: Value) {
        self.set_state(vm, State::Failed);
        self.set_failure(vm, reason);
        self.close(vm);
    }

    pub(crate) fn tell_sentinel(self, vm: &mut Vm, event: LispString) -> Result<()> {
        output::call_back(vm, self.sentinel(), self, event.into(), "error in process sentinel: ")
    }

    /// Its child, unless that has been waited for, after which the number may be another program's.
    pub(crate) fn child(self) -> Option<Pid> {
        self.pid()
            .filter(|&pid| pid > 0 && !self.state().has_ended())
            .and_then(|pid| Pid::from_raw(pid as i32))
    }
}

/// Brings the state of every process up to date. No Lisp runs.
pub(crate) fn collect_children(vm: &mut Vm) {
    let channels = vm.extension::<Channels>();
    if !channels.take_child_events() {
        return;
    }
    channels.abandoned.retain(|&pid| matches!(waitpid(Some(pid), WaitOptions::NOHANG), Ok(None)));
    let options = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
    for process in process::all(vm) {
        if let Some(Ok(Some((_, status)))) = process.child().map(|pid| waitpid(Some(pid), options)) {
            process.change_state(vm, State::of(status));
        }
    }
}

/// Tells sentinels what has changed, each after its process's last output. Returns whether there was news.
pub(crate) fn run_sentinels(vm: &mut Vm) -> Result<bool> {
    let mut had_news = false;
    for process in process::all(vm).filter(|process| process.has_news()) {
        had_news = true;
        process.set_has_news(vm, false);
        while output::read(vm, process)? {}
        let state = process.state();
        if state.has_ended() {
            output::finish(vm, process)?;
            if var!(vm, "delete-exited-processes").is_non_nil() {
                process.unlist(vm);
            }
            process.close(vm);
        }
        // A filter may have waited, and so have seen a later state than the one that was news.
        process.set_has_news(vm, false);
        process.state_message(vm).and_then(|event| process.tell_sentinel(vm, event))?;
    }
    Ok(had_news)
}

#[primitive("process-status")]
fn process_status(vm: &mut Vm, process: Value) -> Result<Value> {
    let found =
        if process.is_string() { process::get_process(vm, process)? } else { Some(designated(vm, process)?) };
    let Some(process) = found else { return Ok(NIL) };
    collect_children(vm);
    let name = match (process.state(), process.is_connection()) {
        (State::Exited(_), true) => "closed",
        (_, true) if process.is_paused() => "stop",
        (State::Connecting, _) => "connect",
        (State::Listening, _) => "listen",
        (State::Failed, _) => "failed",
        (_, true) => "open",
        (State::Running, _) => "run",
        (State::Stopped(_), _) => "stop",
        (State::Exited(_), _) => "exit",
        (State::Killed { .. }, _) => "signal",
    };
    Ok(vm.intern(name).into())
}

#[primitive("process-exit-status")]
fn exit_status(vm: &mut Vm, process: Process) -> Value {
    collect_children(vm);
    if process.state() == State::Failed { process.failure() } else { Value::fixnum(process.state().number()) }
}

#[primitive("internal-default-process-sentinel")]
fn default_sentinel(vm: &mut Vm, process: Process, message: LispString) -> Result<()> {
    if process.state() == State::Running {
        return Ok(());
    }
    let parts = [value!(vm, "\nProcess "), process.name(), value!(vm, " "), message.into()];
    lisp_data::concat(vm, &parts).and_then(|text| output::insert_at_mark(vm, process, text, false))
}
