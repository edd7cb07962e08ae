//! Writing text to files.

use super::annotations::{Annotated, Part};
use super::auto_save::AutoSaving;
use super::errors::{Attempt, errno};
use super::handlers::handled;
use super::reading::file_offset;
use super::{copying, locks, visited, writing_coding};
use crate::{File, path};
use lisp_coding::Coding;
use lisp_vm::*;
use nix::errno::Errno;
use std::fs::{self, Metadata};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

/// Text on its way through a coding system.
struct Encoder {
    coding: Value,
    /// Whether a carriage return stands for the newline before a hidden line.
    reveals_lines: bool,
    /// The length of the byte-order mark that encoding puts before each piece. None if the text must go as one piece.
    mark_len: Option<usize>,
}

fn reveal_lines(bytes: &mut [u8]) {
    bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
}

impl Encoder {
    fn new(vm: &mut Vm, coding: Value, reveals_lines: bool) -> Result<Encoder> {
        let is_stateless = !Coding::are_defined(vm) || {
            let system = Coding::named(vm, coding)?;
            matches!(system.kind(vm), "utf-8" | "utf-16" | "raw-text" | "undecided" | "charset")
                && system.property(vm, ":pre-write-conversion").is_nil()
        };
        let mark_len = is_stateless.then(|| lisp_coding::encode(vm, b"", true, coding)).transpose()?;
        Ok(Encoder { coding, reveals_lines, mark_len: mark_len.map(|mark| mark.len()) })
    }

    /// Visits the text in pieces, with whether each is multibyte, so that a large buffer is not copied whole.
    fn for_each_piece(
        &self,
        vm: &mut Vm,
        text: &Annotated,
        mut visit: impl FnMut(&mut Vm, &[u8], bool) -> Result<()>,
    ) -> Result<()> {
        const PIECE: usize = 256 << 10;
        let mut pass_on = |vm: &mut Vm, mut bytes: Vec<u8>, is_multibyte| {
            if self.reveals_lines {
                reveal_lines(&mut bytes);
            }
            if bytes.is_empty() { Ok(()) } else { visit(vm, &bytes, is_multibyte) }
        };
        text.for_each_part(vm, |vm, part| match part {
            Part::String(string) => {
                let bytes = string.to_bytes();
                pass_on(vm, bytes, string.is_multibyte())
            }
            Part::Region(range) => range.clone().step_by(PIECE).try_for_each(|start| {
                let buffer = vm.buffer();
                let bytes = buffer.bytes(vm, start..range.end.min(start + PIECE)).to_vec();
                pass_on(vm, bytes, buffer.is_multibyte())
            }),
        })
    }

    /// The bytes for a coding system that must see all of the text. It may run Lisp and fail, so this comes before
    /// the file is emptied.
    fn encode_whole(&self, vm: &mut Vm, text: &Annotated) -> Result<Option<Vec<u8>>> {
        if self.mark_len.is_some() {
            return Ok(None);
        }
        // The text keeps its properties, since `charset` chooses among the charsets that have a character.
        let mut parts = ValueVec::default();
        text.for_each_part(vm, |vm, part| {
            let string = match part {
                Part::String(string) => string,
                Part::Region(range) => vm.buffer().substring(vm, range, true),
            };
            parts.push(vm, string);
            Ok(())
        })?;
        let whole = lisp_data::concat(vm, &parts)?;
        let mut bytes = whole.to_bytes();
        if self.reveals_lines {
            reveal_lines(&mut bytes);
        }
        if bytes.is_empty() {
            Ok(Some(bytes))
        } else {
            lisp_coding::encode_file(vm, &bytes, whole, self.coding).map(Some)
        }
    }

    fn write(
        &self,
        vm: &mut Vm,
        text: &Annotated,
        whole: Option<Vec<u8>>,
        mut file: &fs::File,
    ) -> Result<io::Result<()>> {
        if let Some(bytes) = whole {
            return Ok(file.write_all(&bytes));
        }
        let (mut written, mut skipped) = (Ok(()), 0);
        self.for_each_piece(vm, text, |vm, bytes, is_multibyte| {
            if written.is_ok() {
                let bytes = lisp_coding::encode(vm, bytes, is_multibyte, self.coding)?;
                written = file.write_all(bytes.get(skipped..).unwrap_or_default());
                skipped = self.mark_len.unwrap_or(0);
            }
            Ok(())
        })?;
        Ok(written)
    }
}

/// The arguments of `write-region`.
#[derive(Clone, Copy)]
struct Request<'a> {
    name: LispString,
    append: Value,
    visit: Value,
    lock: Value,
    is_exclusive: bool,
    /// The file, if the caller has opened it. It is then neither locked, synced nor closed.
    open_file: Option<&'a fs::File>,
}

/// Whether the bytes arrived, and the state that the file was left in.
struct Written {
    result: io::Result<()>,
    state: Option<Metadata>,
}

fn sync(file: &fs::File) -> io::Result<()> {
    match file.sync_all() {
        // A device or a pipe has nothing to sync.
        Err(error) if errno(&error) == Errno::EINVAL => Ok(()),
        result => result,
    }
}

/// Some file systems change a file's time once more when it is closed.
fn state_after_closing(path: &Path, open: Metadata) -> Metadata {
    path.metadata()
        .ok()
        .filter(|closed| (closed.dev(), closed.ino()) == (open.dev(), open.ino()))
        .unwrap_or(open)
}

fn auto_saves_in_place(vm: &mut Vm) -> Result<bool> {
    let (own, spare) = (var!(vm, "buffer-file-name"), var!(vm, "buffer-auto-save-file-name"));
    vm.equal(own, spare)
}

impl Request<'_> {
    fn visits(self) -> bool {
        self.visit == T || self.visit.is_string()
    }

    fn open(self, vm: &mut Vm, path: &Path) -> Result<fs::File> {
        let is_number =
            self.append.as_float().is_some() || crate::time::timestamps::big(self.append).is_some();
        let offset = is_number.then(|| file_offset(vm, self.append)).transpose()?;
        let mut options = fs::File::options();
        options
            .write(true)
            .create(true)
            .create_new(self.is_exclusive)
            .truncate(self.append.is_nil())
            .append(self.append.is_non_nil() && !is_number)
            .mode(vm.extension::<AutoSaving>().mode.unwrap_or(0o666));
        let opened = super::pipes::open_to_write(vm, &mut options, path)?;
        let mut file = opened.or_signal(vm, "Opening output file", &[self.name])?;
        offset.map(|offset| file.seek(SeekFrom::Start(offset))).transpose().or_signal(
            vm,
            "Lseek error",
            &[self.name],
        )?;
        if path.starts_with("/dev") {
            vm.extension::<lisp_notation::Streams>().flush();
        }
        Ok(file)
    }

    fn write(self, vm: &mut Vm, text: &Annotated, encoder: &Encoder) -> Result<Written> {
        let whole = encoder.encode_whole(vm, text)?;
        if let Some(file) = self.open_file {
            return Ok(Written { result: encoder.write(vm, text, whole, file)?, state: None });
        }
        let path = path(vm, self.name)?;
        let file = self.open(vm, &path)?;
        let mut result = encoder.write(vm, text, whole, &file)?;
        let wants_sync = sym!(vm, "write-region-inhibit-fsync").bound_value(vm) == Some(NIL);
        if wants_sync && vm.extension::<AutoSaving>().mode.is_none() {
            result = result.and(sync(&file));
        }
        let state = self.visits().then(|| file.metadata().ok()).flatten();
        result = result.and(lisp_os::descriptors::close(file));
        Ok(Written { result, state: state.map(|state| state_after_closing(&path, state)) })
    }

    fn annotate_and_write(self, vm: &mut Vm, bounds: [Value; 2]) -> Result<Written> {
        let (buffer, is_auto_save) = (vm.buffer(), vm.extension::<AutoSaving>().mode.is_some());
        buffer.set_restrictions(vm, NIL);
        if bounds[0].is_nil() {
            buffer.narrow(vm, 1..buffer.limit());
        }
        let (mut text, is_string) = (Annotated::new(vm, bounds), bounds[0].is_string());
        if !is_string {
            text.collect(vm, is_auto_save)?;
        }
        let [start, end] = text.bounds;
        let coding = if is_auto_save && !auto_saves_in_place(vm)? {
            quote!(vm, "utf-8-emacs-unix")
        } else {
            writing_coding::choose(vm, [start, end, self.name.into(), self.append, self.visit, self.lock])?
        };
        let reveals_lines = !is_string && var!(vm, "selective-display") == T;
        let encoder = Encoder::new(vm, coding, reveals_lines)?;
        set_var!(vm, "last-coding-system-used", coding)?;
        let lock = (self.open_file.is_none() && !is_auto_save)
            .then(|| vm.check::<LispString>(self.lock))
            .transpose()?;
        lock.map(|file| locks::lock_file(vm, file)).transpose()?;
        vm.protecting(
            |vm| self.write(vm, &text, &encoder).and_then(|written| text.finish(vm).map(|()| written)),
            |vm| lock.map(|file| locks::unlock_file(vm, file)).transpose().map(drop),
        )
    }

    fn perform(mut self, vm: &mut Vm, bounds: [Value; 2], must_be_new: Value) -> Result<Value> {
        let given = self.visit.as_string().unwrap_or(self.name);
        let visited = if self.visit.is_string() { vm.argument::<File>(self.visit)?.0 } else { self.name };
        self.lock = self.lock.or(visited);
        let (Request { name, append, visit, lock, .. }, [start, end]) = (self, bounds);
        let answer =
            handled!(vm, "write-region", [name, given], start, end, name, append, visit, lock, must_be_new);

        let is_to_own_file =
            answer.is_none() && vm.extension::<AutoSaving>().mode.is_some() && auto_saves_in_place(vm)?;
        if answer.is_none() {
            let written = lisp_buffer::saving_restriction(vm, |vm| self.annotate_and_write(vm, bounds))?;
            // Even after a failure, what is in the file is this buffer's doing and no threat to it.
            written.state.iter().for_each(|state| visited::note_file(vm, Ok(state)));
            written.result.or_signal(vm, "Write error", &[name])?;
        }
        if self.visits() {
            visited::mark_saved(vm);
            visited::set_name(vm, visited);
        }
        if is_to_own_file && visit.is_non_nil() {
            visited::mark_saved(vm);
            vm.check(lock).and_then(|lock| locks::unlock_file(vm, lock))?;
        }
        Ok(answer.unwrap_or(NIL))
    }
}

/// START and END as positions in order, unless they stand for a whole buffer or a string.
fn checked_bounds(vm: &mut Vm, [start, end]: [Value; 2]) -> Result<[Value; 2]> {
    if start.is_nil() || start.is_string() {
        return Ok([start, end]);
    }
    lisp_buffer::region::range(vm, start, end).map(|range| [range.start, range.end].map(Value::natural))
}

#[primitive("write-region")]
#[expect(clippy::too_many_arguments, reason = "the signature is Emacs's")]
pub(super) fn write_region(
    vm: &mut Vm,
    start: Value,
    end: Value,
    name: Value,
    append: OrNil,
    visit: OrNil,
    lock: OrNil,
    must_be_new: OrNil,
) -> Result<Value> {
    if visit == T || visit.is_string() {
        visited::refuse_indirect(vm)?;
    }
    let (bounds, File(name)) = (checked_bounds(vm, [start, end])?, vm.argument(name)?);
    let is_exclusive = must_be_new == sym!(vm, "excl");
    if must_be_new.is_non_nil() && !is_exclusive && copying::is_taken(vm, name)? {
        let asker = sym!(vm, "y-or-n-p");
        copying::confirm(vm, Some(asker), name, "overwrite")?;
    }
    Request { name, append, visit, lock, is_exclusive, open_file: None }.perform(vm, bounds, must_be_new)
}

/// `write-region` to a file that the caller has just made.
pub fn write_to_open_file(
    vm: &mut Vm,
    bounds: [Value; 2],
    name: LispString,
    visit: Value,
    file: &fs::File,
) -> Result<()> {
    let (bounds, File(name)) = (checked_bounds(vm, bounds)?, vm.argument(name.into())?);
    let request = Request { name, append: NIL, visit, lock: NIL, is_exclusive: false, open_file: Some(file) };
    request.perform(vm, bounds, NIL).map(drop)
}
