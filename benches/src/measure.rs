//! One run of a whole process.

use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

pub struct Run {
    pub seconds: f64,
    pub peak_bytes: u64,
    pub output: Vec<u8>,
    errors: Vec<u8>,
    status: ExitStatus,
}

pub fn run(command: &mut Command) -> io::Result<Run> {
    let (output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(errors.try_clone()?);
    let start = Instant::now();
    #[allow(clippy::zombie_processes, reason = "`wait4` reaps it, and also tells its peak memory")]
    let child = command.spawn()?;
    let mut status = 0;
    // SAFETY: a zeroed `rusage` is valid, and both places are writable.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        if libc::wait4(child.id() as i32, &mut status, 0, &mut usage) < 0 {
            return Err(io::Error::last_os_error());
        }
        usage
    };
    let seconds = start.elapsed().as_secs_f64();
    let contents = |mut file: std::fs::File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    };
    Ok(Run {
        seconds,
        peak_bytes: usage.ru_maxrss as u64 * 1024,
        output: contents(output)?,
        errors: contents(errors)?,
        status: ExitStatus::from_raw(status),
    })
}

impl Run {
    pub fn trouble(&self, expected: &[u8]) -> Option<String> {
        if !self.status.success() {
            let errors = String::from_utf8_lossy(&self.errors);
            return Some(format!(
                "ended with {}: {}",
                self.status,
                errors.lines().find(|line| !line.is_empty()).unwrap_or_default()
            ));
        }
        (self.output != expected).then(|| "printed the wrong output".to_string())
    }
}
