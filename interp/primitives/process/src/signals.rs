//! Signals: their names, and sending them.

use crate::channel::Channels;
use crate::process::{self, Process, designated};
use crate::status::{self, State};
use lisp_vm::*;
use rustix::process::{self as system, Pid, Signal as SystemSignal};
use rustix::termios::{self, SpecialCodeIndex};

/// Linux's signals, from number 1.
#[rustfmt::skip]
const SIGNALS: [(&str, &str); 31] = [
    ("HUP", "Hangup"), ("INT", "Interrupt"), ("QUIT", "Quit"), ("ILL", "Illegal instruction"),
    ("TRAP", "Trace/breakpoint trap"), ("ABRT", "Aborted"), ("BUS", "Bus error"),
    ("FPE", "Floating point exception"), ("KILL", "Killed"), ("USR1", "User defined signal 1"),
    ("SEGV", "Segmentation fault"), ("USR2", "User defined signal 2"), ("PIPE", "Broken pipe"),
    ("ALRM", "Alarm clock"), ("TERM", "Terminated"), ("STKFLT", "Stack fault"), ("CHLD", "Child exited"),
    ("CONT", "Continued"), ("STOP", "Stopped (signal)"), ("TSTP", "Stopped"), ("TTIN", "Stopped (tty input)"),
    ("TTOU", "Stopped (tty output)"), ("URG", "Urgent I/O condition"), ("XCPU", "CPU time limit exceeded"),
    ("XFSZ", "File size limit exceeded"), ("VTALRM", "Virtual timer expired"),
    ("PROF", "Profiling timer expired"), ("WINCH", "Window changed"), ("POLL", "I/O possible"),
    ("PWR", "Power failure"), ("SYS", "Bad system call"),
];
const FIRST_REAL_TIME: i32 = 34;

pub(crate) fn description(signal: i32) -> String {
    match SIGNALS.get((signal as usize).wrapping_sub(1)) {
        Some(entry) => entry.1.to_owned(),
        None if signal >= FIRST_REAL_TIME => format!("Real-time signal {}", signal - FIRST_REAL_TIME),
        None => format!("Unknown signal {signal}"),
    }
}

fn number_of(vm: &mut Vm, signal: Value) -> Result<i64> {
    if let Some(number) = signal.as_fixnum() {
        return Ok(number);
    }
    let given = vm.check::<Symbol>(signal)?.name(vm).to_text();
    let name = given.to_uppercase();
    let name = match name.strip_prefix("SIG").unwrap_or(&name) {
        "EXIT" => return Ok(0),
        "IO" => "POLL",
        "IOT" => "ABRT",
        "CLD" => "CHLD",
        name => name,
    };
    let index = SIGNALS.iter().position(|entry| entry.0 == name);
    index.map(|index| index as i64 + 1).ok_or_else(|| vm.error(format!("Undefined signal name {given}")))
}

/// The signals that can be sent by name, highest first.
#[primitive("signal-names")]
fn signal_names(vm: &mut Vm) -> Value {
    let names = std::iter::once("EXIT").chain(SIGNALS.iter().map(|entry| entry.0));
    names.fold(NIL, |list, name| cons!(vm, name, list))
}

/// The process group that has the terminal of a process.
fn foreground(vm: &mut Vm, process: Process) -> Option<Pid> {
    termios::tcgetpgrp(process.channel(vm)?.terminal.as_ref()?).ok()
}

fn active_child(vm: &mut Vm, designator: Value) -> Result<Process> {
    let process = designated(vm, designator)?;
    if process.is_pipe() {
        bail!(vm, "Process {} is not a subprocess", process.label());
    } else if process.channel(vm).is_none() {
        bail!(vm, "Process {} is not active", process.label());
    }
    status::collect_children(vm);
    Ok(process)
}

/// Signals the process's own group or, with `current_group`, the job that has its terminal.
fn signal_group(vm: &mut Vm, designator: Value, signal: SystemSignal, current_group: Value) -> Result<Value> {
    let process = active_child(vm, designator)?;
    let mut group = process.child();
    if current_group.is_non_nil() && process.reads_terminal() {
        let key = match signal {
            SystemSignal::INT => Some(SpecialCodeIndex::VINTR),
            SystemSignal::QUIT => Some(SpecialCodeIndex::VQUIT),
            SystemSignal::TSTP => Some(SpecialCodeIndex::VSUSP),
            _ => None,
        };
        let modes =
            process.channel(vm).and_then(|channel| termios::tcgetattr(channel.terminal.as_ref()?).ok());
        if let Some(byte) =
            key.zip(modes).map(|(key, modes)| modes.special_codes[key]).filter(|&byte| byte != 0)
        {
            return crate::input::write(vm, process, &[byte]).map(|()| designator);
        }
        group = foreground(vm, process).or(group);
        if current_group == sym!(vm, "lambda") && group == process.child() {
            return Ok(designator);
        }
    }
    if let Some(group) = group {
        if signal == SystemSignal::CONT {
            process.change_state(vm, State::Running);
            status::run_sentinels(vm)?;
        }
        // The group may have just ended.
        let _ = system::kill_process_group(group, signal);
    }
    Ok(designator)
}

/// Leaves a child to be waited for later, with no process to tell.
pub(crate) fn forget_child(vm: &mut Vm, process: Process) {
    vm.extension::<Channels>().abandoned.extend(process.child());
}

/// Kills the child of a process that is being deleted.
pub(crate) fn abandon(vm: &mut Vm, process: Process) {
    if let Some(child) = process.child() {
        let _ = system::kill_process_group(child, SystemSignal::KILL);
    }
    forget_child(vm, process);
    process.change_state(vm, State::Killed { signal: SystemSignal::KILL.as_raw(), dumped_core: false });
}

/// Hangs up on the processes of a buffer that is being killed, or on all of them at exit.
#[primitive("internal--hang-up-processes")]
fn hang_up(vm: &mut Vm, buffer: Option<Buffer>) -> Result<()> {
    for process in process::all(vm).filter(|process| buffer.is_none() || process.buffer() == buffer) {
        if process.is_pipe() && buffer.is_some() {
            process::delete_process(vm, process.into())?;
        } else if let Some(child) = process.child() {
            let _ = system::kill_process_group(child, SystemSignal::HUP);
        }
    }
    Ok(())
}

#[primitive("interrupt-process")]
fn interrupt(vm: &mut Vm, process: OrNil, current_group: OrNil) -> Result<Value> {
    call!(
        vm,
        "run-hook-with-args-until-success",
        sym!(vm, "interrupt-process-functions"),
        process,
        current_group
    )
}

#[primitive("internal-default-interrupt-process")]
fn default_interrupt(vm: &mut Vm, process: OrNil, current_group: OrNil) -> Result<Value> {
    signal_group(vm, process, SystemSignal::INT, current_group)
}

#[primitive("kill-process")]
fn kill(vm: &mut Vm, process: OrNil, current_group: OrNil) -> Result<Value> {
    signal_group(vm, process, SystemSignal::KILL, current_group)
}

#[primitive("quit-process")]
fn quit(vm: &mut Vm, process: OrNil, current_group: OrNil) -> Result<Value> {
    signal_group(vm, process, SystemSignal::QUIT, current_group)
}

fn pause(vm: &mut Vm, designator: Value, pauses: bool, current_group: Value) -> Result<Value> {
    if let Some(pipe) = Process::of(designator).filter(|process| process.is_pipe()) {
        pipe.set_paused(vm, pauses);
        return Ok(designator);
    }
    signal_group(vm, designator, if pauses { SystemSignal::TSTP } else { SystemSignal::CONT }, current_group)
}

#[primitive("stop-process")]
fn stop(vm: &mut Vm, process: OrNil, current_group: OrNil) -> Result<Value> {
    pause(vm, process, true, current_group)
}

#[primitive("continue-process")]
fn resume(vm: &mut Vm, process: OrNil, current_group: OrNil) -> Result<Value> {
    pause(vm, process, false, current_group)
}

#[primitive("process-running-child-p")]
fn running_child(vm: &mut Vm, process: OrNil) -> Result<Value> {
    let process = active_child(vm, process)?;
    Ok(match foreground(vm, process) {
        None => T,
        group if group == process.child() => NIL,
        Some(group) => Value::fixnum(group.as_raw_pid().into()),
    })
}

#[primitive("signal-process")]
fn signal_process(vm: &mut Vm, process: Value, signal: Value, remote: OrNil) -> Result<Value> {
    call!(
        vm,
        "run-hook-with-args-until-success",
        sym!(vm, "signal-process-functions"),
        process,
        signal,
        remote
    )
}

#[primitive("internal-default-signal-process")]
fn default_signal(vm: &mut Vm, mut target: Value, signal: Value, _remote: OrNil) -> Result<Value> {
    if let Some(name) = target.as_string() {
        let number = name.to_text().parse::<i32>().ok().map(|number| Value::fixnum(number.into()));
        let Some(found) = process::get_process(vm, target)?.map(Value::from).or(number) else {
            return Ok(NIL);
        };
        target = found;
    }
    let pid = match target.as_fixnum() {
        Some(pid) => Some(i32::try_from(pid).map_err(|_| vm.args_out_of_range(&[target]))?),
        None => {
            let process = designated(vm, target)?;
            if process.pid().is_none_or(|pid| pid <= 0) {
                bail!(vm, "Cannot signal process {}", process.label());
            }
            process.child().map(Pid::as_raw_pid)
        }
    };
    let number = number_of(vm, signal)?;
    let signal = i32::try_from(number).ok().and_then(SystemSignal::from_named_raw);
    let sent = pid.filter(|_| signal.is_some() || number == 0).is_some_and(|pid| {
        match (pid.checked_abs().and_then(Pid::from_raw), signal) {
            (Some(one), Some(signal)) if pid > 0 => system::kill_process(one, signal).is_ok(),
            (Some(one), None) if pid > 0 => system::test_kill_process(one).is_ok(),
            (Some(group), Some(signal)) => system::kill_process_group(group, signal).is_ok(),
            (Some(group), None) => system::test_kill_process_group(group).is_ok(),
            (None, Some(signal)) => pid == 0 && system::kill_current_process_group(signal).is_ok(),
            (None, None) => pid == 0,
        }
    });
    Ok(Value::fixnum(if sent { 0 } else { -1 }))
}
