//! Reading files into buffers.

use super::errors::Attempt;
use super::handlers::handled;
use super::points::Points;
use super::{locks, reading_coding, visited};
use crate::{File, failure, path};
use lisp_buffer::edit::{self, Insertion};
use lisp_buffer::region;
use lisp_coding::Coding;
use lisp_text::encoding;
use lisp_vm::*;
use nix::fcntl::OFlag;
use std::borrow::Cow;
use std::fs::{self, Metadata};
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;

/// A place in a file, which may be given as a whole float.
pub(super) fn file_offset(vm: &mut Vm, value: Value) -> Result<u64> {
    let whole =
        value.as_float().filter(|float| (0.0..i64::MAX as f64).contains(float) && float.fract() == 0.0);
    let integer = crate::time::timestamps::big(value).and_then(|number| i64::try_from(number).ok());
    (integer.or(whole.map(|float| float as i64)).and_then(|number| u64::try_from(number).ok()))
        .ok_or_else(|| vm.wrong_type("file-offset", value))
}

/// The arguments of `insert-file-contents`.
#[derive(Clone, Copy)]
struct Request {
    name: LispString,
    visit: Value,
    start: Value,
    end: Value,
    replace: Value,
}

/// The part of an open file that is to be read.
struct Source {
    file: fs::File,
    /// From before it is read, so that a change made meanwhile is noticed later.
    state: Metadata,
    range: Range<u64>,
}

/// What came of reading. Point is at the start of the new text.
struct Inserted {
    len: usize,
    coding: Option<Value>,
}

impl Source {
    /// A directory counts as regular, so that reading it is what fails.
    fn is_regular(&self) -> bool {
        self.state.is_file() || self.state.is_dir()
    }

    fn read(&mut self, vm: &mut Vm, name: LispString) -> Result<Vec<u8>> {
        const PIECE: usize = 64 << 10;
        if self.range.start > 0 {
            self.file.seek(SeekFrom::Start(self.range.start)).or_signal(
                vm,
                "Setting file position",
                &[name],
            )?;
        }
        let (most, mut bytes) = (self.range.end.saturating_sub(self.range.start) as usize, Vec::new());
        if self.is_regular() {
            let expected = most.min(self.state.len().saturating_sub(self.range.start) as usize);
            vm.check_room(expected, 1)?;
            let read = (bytes.try_reserve_exact(expected).map_err(Into::into))
                .and_then(|()| (&self.file).take(most as u64).read_to_end(&mut bytes));
            return read.map(|_| bytes).or_signal(vm, "Read error", &[name]);
        }
        let mut piece = vec![0; PIECE];
        while bytes.len() < most {
            vm.check_room(bytes.len(), 2)?;
            let piece = &mut piece[..PIECE.min(most - bytes.len())];
            match lisp_notation::read_watchfully(vm, self.file.as_fd(), piece)?.or_signal(
                vm,
                "Read error",
                &[name],
            )? {
                0 => break,
                count => bytes.extend_from_slice(&piece[..count]),
            }
        }
        Ok(bytes)
    }
}

/// A file's text, in the representation of the current buffer.
struct Decoded {
    text: Vec<u8>,
    /// The same text with its `charset` properties, if it may have any.
    noted: Option<LispString>,
    coding: Value,
}

impl Decoded {
    fn new(vm: &mut Vm, bytes: Vec<u8>, coding: Value) -> Result<Decoded> {
        let (is_multibyte, len) = (vm.buffer().is_multibyte(), bytes.len());
        if !is_multibyte && (!Coding::are_defined(vm) || Coding::named(vm, coding)?.eol() == Some(0)) {
            return Ok(Decoded { text: bytes, noted: None, coding });
        }
        let (decoded, coding) = lisp_coding::decode_file(vm, &bytes, coding)?;
        let noted = (is_multibyte && decoded.has_properties()).then(|| decoded.to_string(vm));
        let mut text = match decoded.text {
            Cow::Borrowed(text) if text.len() == len => bytes,
            text => text.into_owned(),
        };
        if !is_multibyte && !text.is_ascii() {
            text = encoding::text_to_bytes(&text);
        }
        Ok(Decoded { text, noted, coding })
    }

    /// Keeps only some of the text.
    fn cut_to(&mut self, vm: &mut Vm, range: Range<usize>) {
        if let Some(whole) = self.noted {
            let [start, end] =
                [range.start, range.end].map(|offset| encoding::count_chars(&self.text[..offset]));
            let part = vm.string_of_bytes(&self.text[range.clone()], true);
            part.copy_properties(vm, 0, whole.runs(), start..end);
            self.noted = Some(part);
        }
        self.text.truncate(range.end);
        self.text.drain(..range.start);
    }

    /// Inserts it after point with no hooks. `is_multibyte` is how the buffer was when the text was decoded.
    fn splice(mut self, vm: &mut Vm, is_multibyte: bool) -> Result<Inserted> {
        const PIECE: usize = 4 << 20;
        let (point, limit, text) = (vm.buffer().point(), vm.buffer().limit(), vm.buffer().text());
        vm.check_room(text.size() / 2 * 3 + self.text.len() / 8 * 9, 1)?;
        if let Some(noted) = self.noted.filter(|noted| !noted.is_empty()) {
            edit::splice(vm, point..point, &Insertion::of_string(noted));
            self.text.clear();
        } else if self.text.len() > PIECE {
            text.reserve(vm, self.text.len());
        }
        // A large file moves over from its end, so that its memory is given back as the buffer's is taken.
        while !self.text.is_empty() {
            let last_piece = self.text.len().saturating_sub(PIECE);
            let start =
                (0..=last_piece).rfind(|&at| !is_multibyte || encoding::is_lead(self.text[at])).unwrap_or(0);
            edit::splice(vm, point..point, &Insertion::of_bytes(&self.text[start..], is_multibyte));
            self.text.truncate(start);
            self.text.shrink_to_fit();
        }
        Ok(Inserted { len: vm.buffer().limit() - limit, coding: Some(self.coding) })
    }
}

/// How many bytes the accessible text and `text` share at their start, and how many more at their end.
fn common_ends(vm: &mut Vm, text: &[u8]) -> (usize, usize) {
    let (buffer, is_multibyte) = (vm.buffer(), vm.buffer().is_multibyte());
    let old = buffer.bytes(vm, buffer.start()..buffer.end());
    let is_boundary = |at: usize| !is_multibyte || text.get(at).is_none_or(|&byte| encoding::is_lead(byte));
    let head = old.iter().zip(text).take_while(|(a, b)| a == b).count();
    let head = (0..=head).rfind(|&at| is_boundary(at)).unwrap_or(0);
    let tail = old[head..].iter().rev().zip(text[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    (head, (0..=tail).rfind(|&len| is_boundary(text.len() - len)).unwrap_or(0))
}

/// The hooks hear of each `charset` property of new text, as of a change of its own.
fn announce_charsets(vm: &mut Vm, runs: Runs, text: Range<usize>) -> Result<()> {
    if var!(vm, "before-change-functions").or(var!(vm, "after-change-functions")).is_nil() {
        return Ok(());
    }
    let marked: Vec<Range<usize>> =
        runs.within(0..text.len()).filter(|run| run.1.is_non_nil()).map(|run| run.0).collect();
    vm.with_bindings(|vm| {
        bind!(vm, "buffer-file-truename", NIL)?;
        marked.into_iter().try_for_each(|run| {
            let [start, end] = [run.start, run.end].map(|index| (text.start + index).min(vm.buffer().end()));
            edit::before_change(vm, start..end)
                .and_then(|range| edit::after_change(vm, range.clone(), range.len()))
        })
    })
}

/// Calls a function of the library, unless it is not defined.
fn call_library(vm: &mut Vm, function: Symbol, args: &[Value]) -> Result<Option<Value>> {
    function.function(vm).non_nil().map(|_| vm.funcall(function, args)).transpose()
}

/// The length that a function claims for the text after point.
fn claimed_len(vm: &mut Vm, claim: Value) -> Result<usize> {
    let room = vm.buffer().end() - vm.buffer().point();
    claim.as_natural().filter(|&len| len <= room).ok_or_else(|| vm.wrong_type("inserted-chars", claim))
}

impl Request {
    fn operation(self) -> [Value; 5] {
        [self.name.into(), self.visit, self.start, self.end, self.replace]
    }

    /// Decodes for an empty buffer, or with a `coding` that was chosen before.
    fn decode(self, vm: &mut Vm, bytes: Vec<u8>, coding: Option<Value>) -> Result<Decoded> {
        let coding = coding
            .map_or_else(|| reading_coding::by_contents(vm, self.name, &bytes, self.operation()), Ok)?;
        if self.visit.is_non_nil()
            && self.replace.is_nil()
            && Coding::are_defined(vm)
            && Coding::named(vm, coding)?.property(vm, ":for-unibyte").is_non_nil()
        {
            let undo = var!(vm, "buffer-undo-list");
            region::set_multibyte(vm, NIL)?;
            if !bytes.is_empty() {
                set_var!(vm, "buffer-undo-list", undo)?;
            }
        }
        Decoded::new(vm, bytes, coding)
    }

    /// Inserts at point. A visit runs no change hooks.
    fn insert(self, vm: &mut Vm, source: &mut Source, coding: Option<Value>) -> Result<Inserted> {
        let (text, deactivates) = (vm.buffer().text(), var!(vm, "deactivate-mark"));
        let announces = self.visit.is_nil() && !source.range.is_empty();
        let locked = var!(vm, "buffer-file-truename").as_string().filter(|_| {
            announces && var!(vm, "buffer-file-name").is_non_nil() && text.tick() <= text.saved_tick()
        });
        if announces {
            edit::before_change(vm, vm.buffer().point()..vm.buffer().point())?;
        }
        if self.replace.is_non_nil() {
            edit::delete(vm, vm.buffer().start()..vm.buffer().end())?;
        }
        let has_text = std::cell::Cell::new(false);
        let bytes = vm.protecting(
            |vm| source.read(vm, self.name).inspect(|bytes| has_text.set(!bytes.is_empty())),
            // If nothing came, the change that was announced does not take place.
            |vm| {
                locked.filter(|_| !has_text.get()).map(|file| locks::unlock_file(vm, file)).transpose()?;
                set_var!(vm, "deactivate-mark", if has_text.get() { T } else { deactivates })
            },
        )?;
        let decoded = self.decode(vm, bytes, coding)?;
        let (runs, start) = (decoded.noted.and_then(LispString::runs), vm.buffer().point());
        let inserted = decoded.splice(vm, vm.buffer().is_multibyte())?;
        runs.map(|runs| announce_charsets(vm, runs, start..start + inserted.len)).transpose()?;
        if inserted.len > 0 && (self.visit.is_nil() || self.replace.is_non_nil()) {
            let point = vm.buffer().point();
            edit::after_change(vm, point..point + inserted.len, 0)?;
        }
        Ok(inserted)
    }

    /// Makes the accessible text the file's, and changes only what lies between their common start and end.
    fn replace_middle(
        self,
        vm: &mut Vm,
        source: &mut Source,
        coding: Value,
        points: Points,
    ) -> Result<Inserted> {
        let is_verbatim = !Coding::are_defined(vm) || {
            let system = Coding::named(vm, coding)?;
            matches!(system.kind(vm), "raw-text" | "undecided") && system.eol() == Some(0)
        };
        if !is_verbatim && self.end.is_non_nil() {
            // Where it has to decode, Emacs reads past END.
            source.range.end = u64::MAX;
        }
        let mut decoded = source.read(vm, self.name).and_then(|bytes| Decoded::new(vm, bytes, coding))?;
        let (buffer, is_multibyte) = (vm.buffer(), vm.buffer().is_multibyte());
        let ((head, tail), len) = (common_ends(vm, &decoded.text), decoded.text.len());
        let [start, end] =
            [buffer.start_offset() + head, buffer.end_offset() - tail].map(|at| buffer.position_of(vm, at));
        decoded.cut_to(vm, head..len - tail);
        let inserted = vm.with_bindings(|vm| {
            // The buffer is about to match the file, so there is nothing to lock or to warn of.
            bind!(vm, "buffer-file-name", NIL)?;
            edit::delete(vm, start..end)?;
            if head == len {
                return Ok(Inserted { len: 0, coding: Some(decoded.coding) });
            }
            vm.buffer().goto(vm, start);
            if !decoded.text.is_empty() {
                edit::before_change(vm, vm.buffer().point()..vm.buffer().point())?;
            }
            let (point, inserted) = (vm.buffer().point(), decoded.splice(vm, is_multibyte)?);
            edit::after_change(vm, point..point + inserted.len, 0).map(|()| inserted)
        })?;
        if inserted.len > 0 {
            points.scale(vm, start..end, inserted.len)?;
        }
        Ok(inserted)
    }

    /// There are `points` for a replacement.
    fn read_open_file(self, vm: &mut Vm, source: &mut Source, points: Option<Points>) -> Result<Inserted> {
        if !source.is_regular() && self.replace.is_non_nil() && self.replace != sym!(vm, "if-regular") {
            return Err(signal!(vm, "file-error", "not a regular file", self.name));
        } else if !source.is_regular() && self.start.is_non_nil() {
            let problem = "cannot use a start position in a non-seekable file/device";
            return Err(signal!(vm, "file-error", problem, self.name));
        }
        let size = source.is_regular().then_some(source.state.len());
        if let Some(size) = size.filter(|&size| size > 0 && self.end.is_nil()) {
            // What is appended meanwhile belongs to a later state of the file. The files of /proc claim to be empty.
            source.range.end = size;
        }
        let coding = if var!(vm, "coding-system-for-read") == sym!(vm, "auto-save-coding") {
            let own = quote!(vm, "utf-8-emacs-unix");
            Some(if vm.buffer().is_multibyte() {
                own
            } else {
                lisp_coding::without_text_conversion(vm, own)?
            })
        } else if vm.buffer().limit() > 1 {
            Some(reading_coding::by_ends(vm, self.name, &source.file, size, self.operation())?)
        } else {
            None
        };
        let old = vm.buffer().start()..vm.buffer().end();
        match coding.zip(points).filter(|_| size.is_some() && !old.is_empty()) {
            Some((coding, points)) => self.replace_middle(vm, source, coding, points),
            None => self.insert(vm, source, coding),
        }
    }

    /// Makes the buffer visit the file. With no `state`, a handler has recorded that and the name.
    fn note_visit(
        self,
        vm: &mut Vm,
        state: Option<std::result::Result<&Metadata, &std::io::Error>>,
    ) -> Result<()> {
        visited::mark_saved(vm);
        vm.buffer().set_auto_saved_tick(vm, vm.buffer().text().tick());
        let Some(state) = state else { return Ok(()) };
        visited::note_file(vm, state);
        visited::set_name(vm, self.name);
        let encoded = reading_coding::encoded_name(vm, self.name)?;
        for name in var!(vm, "buffer-file-truename").as_string().into_iter().chain([encoded]) {
            locks::unlock_file(vm, name)?;
        }
        Ok(())
    }

    /// Gives a function that decodes a format the new text or, after a replacement, all of it. Returns the new length.
    fn decode_with(
        self,
        vm: &mut Vm,
        len: usize,
        decode: impl FnOnce(&mut Vm, usize) -> Result<Value>,
    ) -> Result<usize> {
        let (buffer, point, tick) = (vm.buffer(), vm.buffer().point(), vm.buffer().text().chars_tick());
        if self.replace.is_nil() {
            return decode(vm, len)?.non_nil().map_or(Ok(len), |claim| claimed_len(vm, claim));
        }
        buffer.goto(vm, buffer.start());
        let Some(claim) = decode(vm, buffer.end() - buffer.start())?.non_nil() else { return Ok(len) };
        let claimed = claimed_len(vm, claim)?;
        if vm.buffer().text().chars_tick() != tick {
            return Ok(claimed);
        }
        vm.buffer().goto(vm, point);
        Ok(len)
    }

    /// Lets file formats decode the text, as part of its insertion: with no hooks, and no undo of their own.
    fn decode_formats(self, vm: &mut Vm, old_len: usize) -> Result<usize> {
        let len = vm.with_bindings(|vm| {
            bind!(vm, "inhibit-point-motion-hooks", T)?;
            bind!(vm, "inhibit-modification-hooks", T)?;
            bind!(vm, "buffer-undo-list", T)?;
            let mut len =
                self.decode_with(vm, old_len, |vm, len| call!(vm, "format-decode", NIL, len, self.visit))?;
            let functions = var!(vm, "after-insert-file-functions");
            vm.list_length(functions)?;
            for function in functions.items() {
                len = self.decode_with(vm, len, |vm, len| call!(vm, function, len))?;
            }
            Ok(len)
        })?;
        let point = vm.buffer().point();
        if let Some(insertion) = var!(vm, "buffer-undo-list").car_safe().as_cons()
            && insertion.car().is_fixnum()
            && insertion.cdr() == Value::natural(point + old_len)
        {
            insertion.set_cdr(vm, Value::natural(point + len));
        }
        Ok(len)
    }

    /// The steps that follow every way of reading, a handler's too. Returns the final length.
    fn finish(self, vm: &mut Vm, inserted: Inserted, forgets_undo: bool) -> Result<usize> {
        let forget_undo = |vm: &mut Vm| match var!(vm, "buffer-undo-list") {
            list if forgets_undo && list != T => set_var!(vm, "buffer-undo-list", NIL),
            _ => Ok(()),
        };
        forget_undo(vm)?;
        inserted.coding.map(|coding| set_var!(vm, "last-coding-system-used", coding)).transpose()?;
        let (mut len, set_coding) = (inserted.len, sym!(vm, "after-insert-file-set-coding"));
        if let Some(claim) =
            call_library(vm, set_coding, &[Value::natural(len), self.visit])?.and_then(Value::non_nil)
        {
            len = claimed_len(vm, claim)?;
        }
        if len > 0 && sym!(vm, "format-decode").function(vm).is_non_nil() {
            len = self.decode_formats(vm, len)?;
            forget_undo(vm)?;
        }
        Ok(len)
    }

    /// A buffer visits even a file that cannot be opened, and keeps its text.
    fn visit_unopened(self, vm: &mut Vm, error: std::io::Error, forgets_undo: bool) -> Result<usize> {
        if let Some(coding) = var!(vm, "coding-system-for-read").non_nil().filter(|_| Coding::are_defined(vm))
        {
            Coding::named(vm, coding)?;
            set_var!(vm, "buffer-file-coding-system", coding)?;
        }
        let coding = Some(self.decode(vm, Vec::new(), None)?.coding);
        self.note_visit(vm, Some(Err(&error)))?;
        self.finish(vm, Inserted { len: 0, coding }, forgets_undo)?;
        Err(failure(vm, "Opening input file", error, &[self.name]))
    }

    fn read(self, vm: &mut Vm, forgets_undo: bool) -> Result<usize> {
        let visits = self.visit.is_non_nil();
        if visits && self.start.or(self.end).is_non_nil() {
            bail!(vm, "Attempt to visit less than an entire file");
        } else if visits && self.replace.is_nil() && vm.buffer().limit() > 1 {
            bail!(vm, "Cannot do file visiting in a non-empty buffer");
        }
        let mut bound =
            |given: Value, default| given.non_nil().map_or(Ok(default), |given| file_offset(vm, given));
        let range = bound(self.start, 0)?..bound(self.end, u64::MAX)?;
        // The wait for the writer of a named pipe is left to reading, which heeds signals.
        let opened =
            fs::File::options().read(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path(vm, self.name)?);
        let file = match opened {
            Err(error) if visits => return self.visit_unopened(vm, error, forgets_undo),
            opened => opened.or_signal(vm, "Opening input file", &[self.name])?,
        };
        let state = file.metadata().or_signal(vm, "Input file status", &[self.name])?;
        let mut source = Source { file, state, range };
        let points = self.replace.non_nil().map(|_| Points::of_buffer(vm)).transpose()?;
        let read = |vm: &mut Vm| {
            let inserted = self.read_open_file(vm, &mut source, points)?;
            if visits {
                self.note_visit(vm, Some(Ok(&source.state)))?;
                if !source.is_regular() {
                    return Err(signal!(vm, "file-error", "not a regular file", self.name));
                }
            }
            self.finish(vm, inserted, forgets_undo)
        };
        vm.protecting(read, |vm| {
            points.into_iter().for_each(|points| points.restore(vm));
            Ok(())
        })
    }
}

#[primitive("insert-file-contents")]
fn insert_file_contents(
    vm: &mut Vm,
    name: Value,
    visit: OrNil,
    start: OrNil,
    end: OrNil,
    replace: OrNil,
) -> Result<Value> {
    if visit.is_non_nil() {
        visited::refuse_indirect(vm)?;
    }
    edit::check_writable(vm, None)?;
    let forgets_undo =
        visit.is_non_nil() && vm.buffer().limit() == 1 && var!(vm, "buffer-undo-list").is_nil();
    let File(name) = vm.argument(name)?;
    let request = Request { name, visit, start, end, replace };
    let Some(answer) = handled!(vm, "insert-file-contents", [name], name, visit, start, end, replace) else {
        return request.read(vm, forgets_undo).map(|len| list!(vm, name, len));
    };
    let len = answer.nth(1).as_natural().filter(|&len| len <= vm.buffer().end() - vm.buffer().point());
    if visit.is_non_nil() {
        request.note_visit(vm, None)?;
    }
    let len = request.finish(vm, Inserted { len: len.unwrap_or(0), coding: None }, forgets_undo)?;
    Ok(answer.or(list!(vm, NIL, len)))
}
