//! Sending signals, and what the process does about them by default.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};

/// The signal for the runtime's own alarms. A process that has no handler for it ignores it.
pub const REMINDER: i32 = libc::SIGURG;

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

/// Ignores SIGPIPE from now on, and notes whether it would have ended the process.
pub fn take_over_broken_pipes() {
    // SAFETY: this installs no handler.
    let action = unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    BROKEN_PIPE_IS_FATAL.store(action != libc::SIG_IGN, Ordering::Relaxed);
}

/// Whether writing to a pipe that nobody reads is to end the process. It never is where spoor is embedded.
pub fn broken_pipe_is_fatal() -> bool {
    BROKEN_PIPE_IS_FATAL.load(Ordering::Relaxed)
}

/// Sends the process a `REMINDER` after a while, unless it is dropped first.
pub struct Alarm(libc::timer_t);

impl Alarm {
    pub fn set(delay: std::time::Duration) -> Option<Alarm> {
        // SAFETY: the structures are valid when zeroed, and the timer is used only once it exists.
        unsafe {
            let (mut event, mut time): (libc::sigevent, libc::itimerspec) = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, REMINDER);
            // A time of zero would disarm it.
            (time.it_value.tv_sec, time.it_value.tv_nsec) =
                (delay.as_secs().try_into().ok()?, delay.subsec_nanos().max(1).into());
            let mut timer = std::ptr::null_mut();
            let alarm = (libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0)
                .then(|| Alarm(timer))?;
            (libc::timer_settime(timer, 0, &time, std::ptr::null_mut()) == 0).then_some(alarm)
        }
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        // SAFETY: the timer exists, and is not used again.
        unsafe { libc::timer_delete(self.0) };
    }
}

/// While this lives, signals wait.
pub struct Mask(libc::sigset_t);

impl Mask {
    pub fn block_all() -> Mask {
        // SAFETY: the sets are valid when zeroed, and only this thread's mask changes.
        unsafe {
            let (mut all, mut usual) = std::mem::zeroed();
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut usual);
            Mask(usual)
        }
    }
}

impl Drop for Mask {
    fn drop(&mut self) {
        // SAFETY: this is the mask that the thread had.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
    }
}
