//! The cache of transcripts. Each is named for a hash of its compiled file's bytes, so none can be out of date.
//! Whatever goes wrong here, the file is read instead.

use crate::cache_files::{self, WithinLimit};
use lisp_notation::CompiledForms;
use lisp_vm::*;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use twox_hash::XxHash3_128;

/// A shorter file is read as quickly as its transcript is found.
const SHORTEST_FILE: usize = 2 << 10;
/// The cache is emptied before it would hold more than this.
const CAPACITY: u64 = 128 << 20;
const LONGEST_FILE: usize = CAPACITY as usize / 16;
/// The file that has a byte for each `PAGE` that was written since the cache was empty.
const TALLY: &str = "tally";
const PAGE: u64 = 4 << 10;

/// Where transcripts are kept, and a number that stands for this build of spoor.
#[derive(Default)]
pub struct Transcripts(pub Option<(PathBuf, u64)>);

struct Entry {
    path: PathBuf,
    /// It makes the checksum hold under this name only.
    seed: u64,
}

impl Entry {
    fn of(vm: &mut Vm, compiled: &[u8]) -> Option<Entry> {
        let (folder, build) = vm.extension::<Transcripts>().0.as_ref()?;
        let is_worth_it = (SHORTEST_FILE..=LONGEST_FILE).contains(&compiled.len());
        let hash = is_worth_it.then(|| XxHash3_128::oneshot_with_seed(*build, compiled))?;
        Some(Entry { path: folder.join(format!("{hash:032x}")), seed: hash as u64 })
    }

    fn checksum(&self, transcript: &[u8]) -> [u8; 16] {
        XxHash3_128::oneshot_with_seed(self.seed, transcript).to_le_bytes()
    }

    fn load(&self) -> Option<Vec<u8>> {
        let (file, data) = cache_files::open_private(&self.path).filter(|(_, data)| data.len() < CAPACITY)?;
        let mut bytes = Vec::with_capacity(data.len() as usize);
        file.take(data.len()).read_to_end(&mut bytes).ok()?;
        let (transcript, checksum) = bytes.split_last_chunk()?;
        let len = (self.checksum(transcript) == *checksum).then_some(transcript.len())?;
        bytes.truncate(len);
        Some(bytes)
    }

    fn save(&self, mut transcript: Vec<u8>) -> io::Result<()> {
        transcript.extend(self.checksum(&transcript));
        make_room(self.path.parent().unwrap_or(&self.path), transcript.len() as u64)?;
        cache_files::replace(&self.path, |file| WithinLimit::new(file, 0)?.write_all(&transcript))
    }
}

fn make_room(folder: &Path, len: u64) -> io::Result<()> {
    let (pages, tally) = (len.div_ceil(PAGE), folder.join(TALLY));
    let mut used = tally.metadata().map_or(0, |data| data.len());
    if used + pages > CAPACITY / PAGE {
        fs::remove_dir_all(folder)?;
        used = 0;
    }
    if used == 0 {
        cache_files::create_folder(folder)?;
    }
    let tally = File::options().append(true).create(true).mode(0o600).open(tally)?;
    WithinLimit::new(&tally, used)?.write_all(&vec![0; pages as usize])
}

/// Evaluates the forms of a compiled file in the current environment.
pub(super) fn evaluate(vm: &mut Vm, compiled: &[u8]) -> Result<()> {
    let entry = Entry::of(vm, compiled);
    let transcript = entry.as_ref().and_then(Entry::load);
    let mut forms = match (&entry, &transcript) {
        (_, Some(transcript)) => CompiledForms::replaying(vm, compiled, transcript),
        (Some(_), None) => CompiledForms::recording(vm, compiled),
        (None, None) => CompiledForms::reading(vm, compiled),
    };
    let mut native = lisp_control::NativeFile::being_loaded(vm, compiled)?;
    while let Some(form) = forms.next_form(vm)? {
        match &mut native {
            Some(native) => native.evaluate(vm, form)?,
            None => _ = vm.eval(form)?,
        }
    }
    native.iter_mut().for_each(|native| native.settle(vm));
    if let Some((entry, transcript)) = entry.zip(forms.into_transcript()) {
        let _ = entry.save(transcript);
    }
    Ok(())
}
