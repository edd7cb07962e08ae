//! Opening a file that may be a named pipe. The wait for its other end must heed signals, which `open` would not.

use lisp_vm::*;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

/// No call waits for a reader without opening the pipe.
const PAUSE: Duration = Duration::from_millis(2);

fn make_blocking(file: &File) -> io::Result<()> {
    let flags = OFlag::from_bits_retain(fcntl(file, FcntlArg::F_GETFL)?);
    Ok(fcntl(file, FcntlArg::F_SETFL(flags - OFlag::O_NONBLOCK)).map(drop)?)
}

pub(crate) fn open_to_write(vm: &mut Vm, options: &mut OpenOptions, path: &Path) -> Result<io::Result<File>> {
    options.custom_flags(OFlag::O_NONBLOCK.bits());
    loop {
        match options.open(path) {
            Err(error)
                if error.raw_os_error() == Some(Errno::ENXIO as i32)
                    && path.metadata().is_ok_and(|state| state.file_type().is_fifo()) => {}
            opened => return Ok(opened.and_then(|file| make_blocking(&file).map(|()| file))),
        }
        std::thread::sleep(PAUSE);
        vm.poll()?;
    }
}

pub(crate) fn open_to_read(vm: &mut Vm, path: &Path) -> Result<io::Result<(File, std::fs::Metadata)>> {
    let opened = File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path);
    let (file, state) = match opened.and_then(|file| file.metadata().map(|state| (file, state))) {
        Ok((file, state)) if !state.is_file() => (file, state),
        other => return Ok(other),
    };
    while state.file_type().is_fifo()
        && lisp_os::descriptors::wait_until_readable(file.as_fd())
            .is_err_and(|error| error.kind() == io::ErrorKind::Interrupted)
    {
        vm.poll()?;
    }
    Ok(make_blocking(&file).map(|()| (file, state)))
}
