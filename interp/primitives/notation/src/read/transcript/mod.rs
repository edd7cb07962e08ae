//! Transcripts: what the reader made of a compiled file, in a form that is quick to build again.
//!
//! A transcript starts with the names of the file's symbols, each after its length, and all after their size. Then it
//! has an entry for each top-level form: the offset of its text, and the object. An object is a 32-bit word with an `Op`
//! below a number, and then its parts.
//!
//! Each form is built when its turn comes, so a symbol is interned just when the reader would intern it.

mod recorder;
mod replayer;

use super::{Reader, Text};
use lisp_text::source_file;
use lisp_vm::*;
use recorder::Recorder;
use replayer::Replayer;
use std::borrow::Cow;
use std::cell::OnceCell;

const OP_BITS: u32 = 5;

macro_rules! ops {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        enum Op { $($(#[$doc])* $name,)* }

        impl Op {
            #[inline(always)]
            fn of_word(word: u32) -> Op {
                match word % (1 << OP_BITS) {
                    $(code if code == Op::$name as u32 => Op::$name,)*
                    _ => Op::Unrecorded,
                }
            }
        }
    };
}

ops! {
    /// By the order of first appearance.
    KnownSymbol,
        /// It has the next name.
    NewSymbol,
    /// The number counts the bytes that follow, here and in strings.
    UninternedSymbol,
    UnibyteString,
    MultibyteString,
    SmallInteger,
    /// Eight bytes follow, here and in a float.
    Fixnum,
    Float,
    /// The number counts the objects that follow, from here to the tables.
    List,
    /// The last object is the tail.
    DottedList,
    Vector,
    Record,
    Closure,
    /// The name of the test, whether it is pure, then keys and values.
    Table,
    /// `#$`.
    FileName,
    /// An object follows, which the rest of the form may refer to.
    Shared,
    /// By the order in which the shared objects were finished.
    Reference,
    /// A whole form that only the reader can make.
    Unrecorded,
}

/// What the meaning of compiled text depends on, but for the text.
#[derive(Clone, Copy)]
struct Conditions {
    removals: usize,
}

impl Conditions {
    fn new(vm: &Leaf) -> Conditions {
        Conditions { removals: vm.initial_obarray().removals() }
    }

    fn hold(self, vm: &Leaf) -> bool {
        var!(vm, "obarray") == Value::from(vm.initial_obarray())
            && vm.initial_obarray().removals() == self.removals
            && var!(vm, "read-symbol-shorthands").is_nil()
            && var!(vm, "read-circle").is_non_nil()
            && var!(vm, "load-force-doc-strings").is_nil()
    }
}

enum Mode<'a> {
    Reading,
    Recording(Recorder),
    Replaying(Replayer<'a>),
}

/// The top-level forms of a compiled file.
pub struct CompiledForms<'a> {
    bytes: &'a [u8],
    text: OnceCell<Cow<'a, [u8]>>,
    /// Where in the text the reader goes on.
    offset: usize,
    conditions: Conditions,
    mode: Mode<'a>,
}

impl<'a> CompiledForms<'a> {
    fn new(vm: &Leaf, bytes: &'a [u8], mode: Mode<'a>) -> CompiledForms<'a> {
        CompiledForms { bytes, text: OnceCell::new(), offset: 0, conditions: Conditions::new(vm), mode }
    }

    pub fn reading(vm: &Leaf, bytes: &'a [u8]) -> CompiledForms<'a> {
        CompiledForms::new(vm, bytes, Mode::Reading)
    }

    /// Reads, and makes a transcript on the way.
    pub fn recording(vm: &Leaf, bytes: &'a [u8]) -> CompiledForms<'a> {
        CompiledForms::new(vm, bytes, Mode::Recording(Recorder::default()))
    }

    /// `transcript` is one that this program made of the same bytes.
    pub fn replaying(vm: &Leaf, bytes: &'a [u8], transcript: &'a [u8]) -> CompiledForms<'a> {
        CompiledForms::new(vm, bytes, Mode::Replaying(Replayer::new(transcript)))
    }

    /// The next form. Once the conditions have failed, the reader makes the rest.
    pub fn next_form(&mut self, vm: &mut Vm) -> Result<Option<Value>> {
        if let Mode::Replaying(replayer) = &mut self.mode {
            let Some(offset) = replayer.next_offset() else { return Ok(None) };
            self.offset = offset;
            if self.conditions.hold(vm)
                && let Some(form) = replayer.form(vm)?
            {
                return Ok(Some(form));
            }
        }
        if !self.conditions.hold(vm) {
            self.mode = Mode::Reading;
        }
        let text = self.text.get_or_init(|| source_file::decode_utf8(self.bytes));
        let mut reader = Reader::new(Text::new(&text[self.offset..], true));
        let form = reader.read_next(vm)?;
        if let (Mode::Recording(recorder), Some(form)) = (&mut self.mode, form) {
            recorder.add(vm, self.offset, reader.is_plain.then_some(form), &reader.labelled);
        }
        self.offset += reader.source.consumed();
        Ok(form)
    }

    /// The transcript of the forms so far, if one was made of all of them.
    pub fn into_transcript(self) -> Option<Vec<u8>> {
        match self.mode {
            Mode::Recording(recorder) => Some(recorder.finish()),
            Mode::Reading | Mode::Replaying(_) => None,
        }
    }
}
