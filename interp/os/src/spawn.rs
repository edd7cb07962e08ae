//! Starting a child. Rust's `Command` sorts the environment, and can start a session only by copying the heap's
//! page tables.

use crate::c_string;
use libc::{c_char, c_int};
use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

/// The signals that Emacs handles, and that its children therefore never find ignored.
#[rustfmt::skip]
const RESET_SIGNALS: [c_int; 18] = [
    libc::SIGINT, libc::SIGQUIT, libc::SIGILL, libc::SIGTRAP, libc::SIGABRT, libc::SIGBUS, libc::SIGFPE,
    libc::SIGUSR1, libc::SIGSEGV, libc::SIGUSR2, libc::SIGPIPE, libc::SIGALRM, libc::SIGTERM, libc::SIGCHLD,
    libc::SIGXCPU, libc::SIGXFSZ, libc::SIGVTALRM, libc::SIGPROF,
];

pub struct Command {
    /// The first is the program's file.
    pub arguments: Vec<Vec<u8>>,
    /// Each NAME=VALUE.
    pub environment: Vec<Vec<u8>>,
    pub folder: Vec<u8>,
}

fn check(result: c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(result)) }
}

fn pointers(strings: &[CString]) -> Vec<*mut c_char> {
    strings.iter().map(|string| string.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect()
}

impl Command {
    /// Starts the child as the leader of a new session, and returns its number. `streams` become its standard
    /// input, output and error, and the device that `terminal` names becomes its controlling terminal.
    pub fn spawn(&self, streams: [BorrowedFd; 3], terminal: Option<&[u8]>) -> io::Result<i32> {
        let [arguments, environment] = [&self.arguments, &self.environment]
            .map(|strings| strings.iter().map(|string| c_string(string)).collect::<Vec<_>>());
        let (folder, terminal) = (c_string(&self.folder), terminal.map(c_string));
        let program = arguments.first().ok_or(io::ErrorKind::InvalidInput)?;
        // SAFETY: both structures are valid when zeroed, are initialized before use and are destroyed once. Every
        // string and list outlives the call, and each list ends with a null.
        unsafe {
            let (mut actions, mut attributes, mut reset) = std::mem::zeroed();
            check(libc::posix_spawn_file_actions_init(&mut actions))?;
            let mut start = || {
                check(libc::posix_spawnattr_init(&mut attributes))?;
                libc::sigemptyset(&mut reset);
                RESET_SIGNALS.iter().for_each(|&signal| _ = libc::sigaddset(&mut reset, signal));
                check(libc::posix_spawnattr_setsigdefault(&mut attributes, &reset))?;
                let flags =
                    libc::POSIX_SPAWN_SETSID as libc::c_short | libc::POSIX_SPAWN_SETSIGDEF as libc::c_short;
                check(libc::posix_spawnattr_setflags(&mut attributes, flags))?;
                if let Some(terminal) = &terminal {
                    // The first terminal that a session's leader opens is the session's. The next step closes it.
                    let name = terminal.as_ptr();
                    check(libc::posix_spawn_file_actions_addopen(&mut actions, 0, name, libc::O_RDWR, 0))?;
                }
                for (number, stream) in (0..).zip(streams) {
                    check(libc::posix_spawn_file_actions_adddup2(&mut actions, stream.as_raw_fd(), number))?;
                }
                check(libc::posix_spawn_file_actions_addchdir_np(&mut actions, folder.as_ptr()))?;
                let (mut pid, [arguments, environment]) =
                    (0, [&arguments, &environment].map(|list| pointers(list)));
                let (arguments, environment) = (arguments.as_ptr(), environment.as_ptr());
                check(libc::posix_spawn(
                    &mut pid,
                    program.as_ptr(),
                    &actions,
                    &attributes,
                    arguments,
                    environment,
                ))
                .map(|()| pid)
            };
            let started = start();
            libc::posix_spawnattr_destroy(&mut attributes);
            libc::posix_spawn_file_actions_destroy(&mut actions);
            started
        }
    }
}
