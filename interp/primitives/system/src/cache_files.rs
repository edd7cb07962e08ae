//! The rules that all files in the user's cache folder follow.

use nix::sys::resource::{Resource, getrlimit};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

/// A cache is trusted as code is, so nobody else may have been able to write it.
pub fn open_private(path: &Path) -> Option<(File, fs::Metadata)> {
    let file = File::open(path).ok()?;
    let data = file.metadata().ok()?;
    (data.uid() == nix::unistd::geteuid().as_raw() && data.mode() & 0o022 == 0).then_some((file, data))
}

pub fn create_folder(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Fails before a write would pass the limit on a file's size, whose signal would end the run.
pub struct WithinLimit<'a> {
    file: &'a File,
    room: u64,
}

impl WithinLimit<'_> {
    /// For writing to a file that holds `len` bytes so far.
    pub fn new(file: &File, len: u64) -> io::Result<WithinLimit<'_>> {
        Ok(WithinLimit { file, room: getrlimit(Resource::RLIMIT_FSIZE)?.0.saturating_sub(len) })
    }
}

impl Write for WithinLimit<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() as u64 > self.room {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.file.write(bytes).inspect(|&count| self.room -= count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Gives `path` what `fill` writes, all at once or not at all. A kill may leave a file that ends in `.partial`.
pub fn replace(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    let file = File::options().write(true).create_new(true).mode(0o600).open(&partial)?;
    fill(&file).and_then(|()| fs::rename(&partial, path)).inspect_err(|_| drop(fs::remove_file(&partial)))
}
