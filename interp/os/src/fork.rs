//! Copying the process.

use std::io;

pub enum Side {
    Parent { child: i32 },
    Child,
}

/// A copy of the process would lack them, and find the locks that they hold taken for ever.
pub fn has_other_threads() -> bool {
    std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() > 1)
}

pub fn thread_id() -> i32 {
    // SAFETY: this touches no memory.
    unsafe { libc::gettid() }
}

/// A thread that has been joined still counts for a moment.
pub fn await_end_of_thread(id: i32) {
    // SAFETY: signal zero is never sent.
    while unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), id, 0) } == 0 {
        std::thread::yield_now();
    }
}

/// Makes a copy of the process, which the kernel kills if this one ends first.
pub fn fork_dependent() -> io::Result<Side> {
    if has_other_threads() {
        return Err(io::Error::other("the process has several threads"));
    }
    // SAFETY: there is no other thread, so all of the copy's state is whole. The other calls touch no memory.
    unsafe {
        let parent = libc::getpid();
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
                if libc::getppid() != parent {
                    libc::_exit(1);
                }
                Ok(Side::Child)
            }
            child => Ok(Side::Parent { child }),
        }
    }
}

/// Kills a child unless it is ending already, and waits for it.
pub fn reap(child: i32) -> Option<std::process::ExitStatus> {
    let mut status = 0;
    crate::signals::send(child, libc::SIGKILL);
    // SAFETY: `status` is a valid place for the answer.
    while unsafe { libc::waitpid(child, &mut status, 0) } < 0 {
        (io::Error::last_os_error().kind() == io::ErrorKind::Interrupted).then_some(())?;
    }
    Some(std::os::unix::process::ExitStatusExt::from_raw(status))
}
