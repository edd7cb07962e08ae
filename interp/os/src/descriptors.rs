//! What Rust's own library hides about descriptors: the errors of a closed stream and of `close`, signals during a
//! wait, and a terminal's echo.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};

fn count_or_error(result: isize) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

/// Reads once there is something to read. A signal ends the wait with `Interrupted`, even one that restarts calls.
pub fn read_unless_signalled(descriptor: BorrowedFd, into: &mut [u8]) -> io::Result<usize> {
    wait_until_readable(descriptor)?;
    // SAFETY: the buffer has the size that is passed.
    count_or_error(unsafe { libc::read(descriptor.as_raw_fd(), into.as_mut_ptr().cast(), into.len()) })
}

pub fn wait_until_readable(descriptor: BorrowedFd) -> io::Result<()> {
    wait_for(descriptor, libc::POLLIN)
}

fn wait_for(descriptor: BorrowedFd, events: libc::c_short) -> io::Result<()> {
    let mut watched = libc::pollfd { fd: descriptor.as_raw_fd(), events, revents: 0 };
    // SAFETY: this is one valid entry.
    count_or_error(unsafe { libc::poll(&mut watched, 1, -1) } as isize).map(drop)
}

/// Writes without a buffer, and waits for room even if another program has made the descriptor non-blocking.
pub fn write_all(descriptor: BorrowedFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        // SAFETY: the buffer has the size that is passed.
        match count_or_error(unsafe {
            libc::write(descriptor.as_raw_fd(), bytes.as_ptr().cast(), bytes.len())
        }) {
            Ok(count) => bytes = &bytes[count..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                _ = wait_for(descriptor, libc::POLLOUT)
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Some file systems report a failed write only now.
pub fn close(descriptor: impl Into<OwnedFd>) -> io::Result<()> {
    // SAFETY: the descriptor is owned, and is given up here.
    match count_or_error(unsafe { libc::close(descriptor.into().into_raw_fd()) } as isize) {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(()),
    }
}

/// Fills each closed standard descriptor with one that fails when it is used, so that no file takes its number.
pub fn plug_closed_standard_streams() {
    for (number, wrong_way) in [(0, libc::O_WRONLY), (1, libc::O_RDONLY), (2, libc::O_RDONLY)] {
        // SAFETY: the first call only asks a question, and the second gets the lowest free number, which is this.
        unsafe {
            if libc::fcntl(number, libc::F_GETFD) < 0 {
                libc::open(c"/dev/null".as_ptr(), wrong_way);
            }
        }
    }
}

/// While this lives, the terminal on standard input hands over each key at once, and does not show it.
pub struct HiddenTyping(libc::termios);

impl HiddenTyping {
    /// None if standard input is no terminal.
    pub fn start() -> Option<HiddenTyping> {
        // SAFETY: the structure is valid when zeroed, and is filled in before it is used.
        unsafe {
            let mut usual: libc::termios = std::mem::zeroed();
            (libc::tcgetattr(libc::STDIN_FILENO, &mut usual) == 0).then_some(())?;
            let hidden = libc::termios { c_lflag: usual.c_lflag & !(libc::ICANON | libc::ECHO), ..usual };
            libc::tcsetattr(libc::STDIN_FILENO, libc::TCSADRAIN, &hidden);
            Some(HiddenTyping(usual))
        }
    }
}

impl Drop for HiddenTyping {
    fn drop(&mut self) {
        // SAFETY: these are the modes that the terminal had.
        unsafe { libc::tcsetattr(libc::STDIN_FILENO, libc::TCSADRAIN, &self.0) };
    }
}
