//! Sending signals, and what the process does about them by default.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};

static BROKEN_PIPE_IS_FATAL: AtomicBool = AtomicBool::new(false);

/// Like `kill`: a negative number is a process group, and signal zero only tests. Says whether that worked.
pub fn send(target: i32, signal: i32) -> bool {
    // SAFETY: it touches no memory.
    unsafe { libc::kill(target, signal) == 0 }
}

pub fn real_time() -> RangeInclusive<i32> {
    libc::SIGRTMIN()..=libc::SIGRTMAX()
}

pub fn is_ignored(signal: i32) -> bool {
    // SAFETY: the structure is valid when zeroed, and this only asks a question.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn stop_ignoring(signal: i32) {
    if is_ignored(signal) {
        // SAFETY: no handler is replaced or installed.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// Notes whether SIGPIPE would end the process as it was started. Rust ignores it, so this must run before `main`.
pub fn note_broken_pipe_action() {
    BROKEN_PIPE_IS_FATAL.store(!is_ignored(libc::SIGPIPE), Ordering::Relaxed);
}

/// Whether writing to a pipe that nobody reads is to end the process. It never is where spoor is embedded.
pub fn broken_pipe_is_fatal() -> bool {
    BROKEN_PIPE_IS_FATAL.load(Ordering::Relaxed)
}
