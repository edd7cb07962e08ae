//! Evaluating the forms in a buffer. Each is read from the buffer as the one before has left it.

use super::buffer_source::Cursor;
use super::history;
use super::load::is_lexical;
use lisp_buffer::{saving_excursion, saving_restriction};
use lisp_control::eval_expanded;
use lisp_notation::Reader;
use lisp_vm::bytecode::lap::SourcePosition;
use lisp_vm::*;

struct Form {
    form: Value,
    start: Option<SourcePosition>,
}

struct Evaluation {
    buffer: Buffer,
    cursor: Cursor,
    /// What reads in the place of `load-read-function`, or nil.
    read_function: Value,
    prints: bool,
    /// Macros in compiled code were expanded long ago.
    is_compiled: bool,
}

impl Evaluation {
    /// `source` is the file whose lines are the buffer's, if errors are to name it.
    fn new(
        vm: &mut Vm,
        buffer: Buffer,
        file: Value,
        source: Value,
        read_function: Value,
        prints: bool,
    ) -> Evaluation {
        let index = source.as_string().map(|file| file.to_text()).map(|file| vm.source_file_index(&file));
        let is_compiled = file.as_string().is_some_and(|file| file.bytes(vm).ends_with(b".elc"));
        Evaluation { buffer, cursor: Cursor::new(buffer, index), read_function, prints, is_compiled }
    }

    /// Reads as `read` does, which adds the line and the column to an error of syntax.
    fn read_here(&mut self, vm: &mut Vm) -> Result<Option<Value>> {
        let syntax_error = sym!(vm, "invalid-read-syntax");
        let read = vm.handling(syntax_error, |vm| Reader::new(&mut self.cursor).read_next(vm));
        self.cursor.move_point_here(vm);
        let error = match read? {
            Ok(form) => return Ok(form),
            Err(error) => error,
        };
        let (buffer, place) = (self.buffer, lisp_notation::Source::position(&mut &mut self.cursor));
        let (is_multibyte, lines) = (buffer.is_multibyte(), buffer.bytes(vm, buffer.start()..buffer.point()));
        let width =
            |text: &[u8]| if is_multibyte { lisp_text::encoding::count_chars(text) } else { text.len() };
        let (line, column) =
            lines.split(|&byte| byte == b'\n').fold((0usize, 0), |(line, _), text| (line + 1, width(text)));
        vm.at_top_level(place, |vm| Err(signal!(vm, "invalid-read-syntax", error.nth(1), line, column)))
    }

    /// The form after point, unless only blanks and comments remain.
    fn read(&mut self, vm: &mut Vm) -> Result<Option<Form>> {
        if !self.buffer.is_live() {
            bail!(vm, "Reading from killed buffer");
        }
        self.cursor.follow_point(vm);
        let start = Reader::new(&mut self.cursor).skip_blanks(vm)?;
        self.cursor.move_point_here(vm);
        if self.buffer.point() == self.buffer.end() {
            return Ok(None);
        }
        let (function, read) = (self.read_function.or(var!(vm, "load-read-function")), sym!(vm, "read"));
        if function.is_nil() || function == read && read.function(vm).as_subr().is_some() {
            return Ok(self.read_here(vm)?.map(|form| Form { form, start }));
        }
        // Another reader knows no positions, so the form gets those of what this one makes of the text.
        let own = match start {
            Some(_) => vm.handling(T, |vm| Reader::new(&mut self.cursor).read_next(vm))?.ok().flatten(),
            None => None,
        };
        let form = vm.at_top_level(start, |vm| call!(vm, function, self.buffer))?;
        own.into_iter().for_each(|own| vm.copy_positions(own, form));
        Ok(Some(Form { form, start }))
    }

    fn evaluate(&self, vm: &mut Vm, Form { form, start }: Form) -> Result<()> {
        let value =
            vm.at_top_level(
                start,
                |vm| if self.is_compiled { vm.eval(form) } else { eval_expanded(vm, form) },
            )?;
        if self.prints {
            set_var!(vm, "values", cons!(vm, value, var!(vm, "values")))?;
            match var!(vm, "standard-output") {
                T => lisp_notation::prin1(vm, value, None, None)?,
                _ => lisp_notation::print(vm, value, None)?,
            };
        }
        Ok(())
    }

    /// Evaluates what `next` reads, with `output` for `standard-output`. `is_whole` says whether that is all of `file`.
    fn run(
        &mut self,
        vm: &mut Vm,
        file: Value,
        output: Value,
        is_whole: bool,
        mut next: impl FnMut(&mut Vm, &mut Evaluation) -> Result<Option<Form>>,
    ) -> Result<()> {
        history::recording(vm, file, |vm| {
            bind!(vm, "eval-buffer-list", cons!(vm, self.buffer, var!(vm, "eval-buffer-list")))?;
            bind!(vm, "standard-output", output)?;
            bind!(vm, "standard-input", self.buffer)?;
            let is_lexical = var!(vm, "lexical-binding").is_non_nil();
            let environment = vm.empty_environment(is_lexical);
            vm.in_environment(environment, |vm| {
                while let Some(form) = next(vm, self)? {
                    self.evaluate(vm, form)?;
                }
                Ok(is_whole)
            })
        })
    }
}

/// A function that does nothing with a character, and so discards output.
fn discarding(vm: &mut Vm) -> Value {
    quote!(vm, "symbolp")
}

#[primitive("eval-buffer")]
fn eval_buffer(
    vm: &mut Vm,
    buffer: OrNil,
    printer: OrNil,
    file: OrNil,
    _unibyte: OrNil,
    allows_output: bool,
) -> Result<()> {
    let name = buffer.or(vm.buffer());
    let Some(buffer) = lisp_buffer::get_buffer(vm, name)? else { bail!(vm, "No such buffer") };
    if !buffer.is_live() {
        bail!(vm, "Reading from killed buffer");
    }
    let file = file.or(sym!(vm, "buffer-file-name").value_in(vm, buffer));
    let output = if allows_output { printer } else { printer.or(discarding(vm)) };
    let is_whole = buffer.start() == 1 && buffer.end() == buffer.limit();
    let mut evaluation = Evaluation::new(vm, buffer, file, file, NIL, printer.is_non_nil());
    saving_excursion(vm, |vm| {
        vm.with_bindings(|vm| {
            buffer.goto(vm, buffer.start());
            bind!(vm, "lexical-binding", is_lexical(buffer.bytes(vm, buffer.start()..buffer.end())))?;
            evaluation.run(vm, file, output, is_whole, |vm, evaluation| evaluation.read(vm))
        })
    })
}

#[primitive("eval-region")]
fn eval_region(vm: &mut Vm, start: Value, end: Value, printer: OrNil, read_function: OrNil) -> Result<()> {
    let (buffer, file, output) = (vm.buffer(), var!(vm, "buffer-file-name"), printer.or(discarding(vm)));
    let mut evaluation = Evaluation::new(vm, buffer, file, NIL, read_function, printer.is_non_nil());
    if start.is_nil() {
        let is_whole = buffer.point() == 1 && buffer.end() == buffer.limit();
        return evaluation.run(vm, file, output, is_whole, |vm, evaluation| evaluation.read(vm));
    }
    let first = Position::of_fixnum_or_marker(vm, start)?.clamp(buffer.start(), buffer.end());
    let last = end.non_nil().map(|end| vm.check::<Position>(end)).transpose()?;
    if last.is_some_and(|last| last.within(1, buffer.limit()).is_none()) {
        return Err(vm.args_out_of_range(&[Value::natural(buffer.start()), end]));
    }
    let is_whole = first == 1 && last.map_or(buffer.end(), |last| last.0 as usize) == buffer.limit();
    let (next, last) =
        (Marker::new(vm, buffer, first), last.map(|last| Marker::new(vm, buffer, last.0 as usize)));
    // Each form is read with the buffer narrowed, and is evaluated with point and narrowing as they were.
    let mut is_done = false;
    let mut read_narrowed = |vm: &mut Vm, evaluation: &mut Evaluation| {
        buffer.set_restrictions(vm, NIL);
        buffer.goto(vm, next.position());
        if let Some(last) = last.map(Marker::position) {
            buffer.narrow(vm, buffer.start().min(last)..buffer.start().max(last));
        }
        let form = if is_done { None } else { evaluation.read(vm)? };
        is_done = read_function.is_non_nil() && buffer.point() == buffer.end();
        next.set(vm, buffer, buffer.point());
        Ok(form)
    };
    evaluation.run(vm, file, output, is_whole, |vm, evaluation| {
        if !buffer.is_live() {
            bail!(vm, "Reading from killed buffer");
        }
        vm.in_buffer(buffer, |vm| {
            saving_excursion(vm, |vm| saving_restriction(vm, |vm| read_narrowed(vm, evaluation)))
        })
    })
}
