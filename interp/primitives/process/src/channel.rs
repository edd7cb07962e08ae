//! The operating system's side of a process. It is kept off the Lisp heap, and found by the process's key.

use crate::process::Process;
use lisp_vm::*;
use pty_process::blocking::{Pts, Pty};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex};
use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;

#[derive(Default)]
pub(crate) struct Channel {
    /// Gone once its end has been read.
    pub reader: Option<File>,
    pub writer: Option<File>,
    pub terminal: Option<Pty>,
    /// The other ends of a pipe process. A child takes the writer for its standard error.
    pub far_reader: Option<OwnedFd>,
    pub far_writer: Option<OwnedFd>,
    /// The start of a character or line end whose rest has not arrived.
    pub undecoded: Vec<u8>,
    /// What the process has not taken yet. A filter that sends while a write waits must queue behind it.
    pub unsent: VecDeque<u8>,
}

#[derive(Default)]
pub(crate) struct Channels {
    pub open: HashMap<usize, Channel>,
    last_key: usize,
    /// Becomes readable when a child changes state.
    pub child_events: Option<UnixStream>,
    /// Children that no process stands for, and that are yet to be waited for.
    pub abandoned: Vec<rustix::process::Pid>,
}

impl Channels {
    pub fn add(&mut self, channel: Channel) -> usize {
        self.last_key += 1;
        self.open.insert(self.last_key, channel);
        self.last_key
    }

    pub fn watch_children(&mut self) -> io::Result<()> {
        if self.child_events.is_none() {
            let (reader, writer) = UnixStream::pair()?;
            reader.set_nonblocking(true)?;
            signal_hook::low_level::pipe::register(signal_hook::consts::SIGCHLD, writer)?;
            self.child_events = Some(reader);
        }
        Ok(())
    }

    /// Sleeps until a child changes state or a signal comes, or a while in case SIGCHLD is blocked.
    pub fn wait_for_child_event(&self) {
        let mut watched: Vec<PollFd> =
            self.child_events.iter().map(|events| PollFd::new(events, PollFlags::IN)).collect();
        let _ = poll(&mut watched, Some(&Timespec { tv_sec: 0, tv_nsec: 50_000_000 }));
    }

    /// Whether any child has changed state since the last call.
    pub fn take_child_events(&mut self) -> bool {
        let Some(events) = &mut self.child_events else { return false };
        std::iter::from_fn(|| events.read(&mut [0; 256]).ok().filter(|&count| count > 0)).count() > 0
    }
}

impl Process {
    /// Its channel, until it is closed.
    pub(crate) fn channel(self, vm: &mut Vm) -> Option<&mut Channel> {
        vm.extension::<Channels>().open.get_mut(&self.key())
    }

    pub(crate) fn close(self, vm: &mut Vm) {
        vm.extension::<Channels>().open.remove(&self.key());
    }
}

/// Our end of a connection, which never blocks.
pub(crate) fn near_end(descriptor: impl Into<OwnedFd>) -> io::Result<Option<File>> {
    let descriptor = descriptor.into();
    rustix::io::ioctl_fionbio(&descriptor, true)?;
    Ok(Some(descriptor.into()))
}

/// A pseudo-terminal that passes lines through unchanged: no echo, no editing, no added carriage returns.
pub(crate) fn open_terminal() -> io::Result<(Pty, Pts)> {
    let (near, far) = pty_process::blocking::open().map_err(from_terminal_error)?;
    rustix::io::fcntl_setfd(far.as_fd(), rustix::io::FdFlags::CLOEXEC)?;
    let mut modes = termios::tcgetattr(&far)?;
    modes.output_modes -= OutputModes::ONLCR;
    modes.input_modes -= InputModes::ISTRIP;
    modes.local_modes -= LocalModes::ECHO;
    modes.local_modes |= LocalModes::ISIG | LocalModes::ICANON;
    modes.special_codes[SpecialCodeIndex::VERASE] = 0;
    modes.special_codes[SpecialCodeIndex::VKILL] = 0;
    termios::tcsetattr(&far, OptionalActions::Now, &modes)?;
    Ok((near, far))
}

fn from_terminal_error(error: pty_process::Error) -> io::Error {
    match error {
        pty_process::Error::Io(error) => error,
        other => io::Error::other(other.to_string()),
    }
}
