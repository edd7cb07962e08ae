//! Hot patterns as machine code.
//!
//! The code makes the same choices as the matcher, in the same order. It asks the matcher about whatever is not ASCII or has
//! a syntax property, and leaves the whole search to it once that takes too many choices.
#![allow(unsafe_code)]

mod emit;
mod text;

use crate::Tables;
use crate::compile::{Regexp, Step};
use crate::matcher::{Subject, UNSET};
use tracer::{Procedure, Procedures};

/// A larger pattern's branches might not reach across its code.
const MAX_STEPS: usize = 2000;
const MAX_REGISTERS: usize = 128;
const MAX_CHOICES: usize = 2048;
/// No set of syntax classes has this one.
const UNKNOWN_CLASS: u8 = 32;
/// What a question gets if the answer is no. Otherwise it gets an offset.
const REFUSED: usize = usize::MAX;

/// What the code returns.
const NOT_FOUND: u64 = 0;
const FOUND: u64 = 1;
const GAVE_UP: u64 = 2;

/// One pattern's code, and the tables that it reads.
pub(crate) struct Program {
    procedure: Procedure,
    _tables: Vec<Box<[u8]>>,
    _resumptions: Box<[usize]>,
}

/// An index into the program's resumptions, and two words for the code there.
type Choice = [usize; 3];

/// What the code reads and writes.
#[repr(C)]
pub(crate) struct State {
    text: *const u8,
    length: usize,
    stop: usize,
    point: usize,
    /// Where the current attempt starts, and where the last may.
    start: usize,
    last_start: usize,
    /// After a failure: no match starts between it and this offset.
    fruitless_end: usize,
    /// The offsets at which `classes` holds.
    plain_start: usize,
    plain_end: usize,
    /// The choices that may still be taken back.
    patience: i32,
    /// The characters that a run may still take. It is stored as a whole word.
    count: u64,
    first_choice: *mut Choice,
    choices_end: *mut Choice,
    /// Takes a step and an offset.
    ask: unsafe extern "C" fn(*mut State, usize, usize) -> usize,
    /// The `Asked` that `ask` takes.
    asked: *mut (),
    knows_classes: bool,
    classes: [u8; 128],
    registers: [usize; MAX_REGISTERS],
    choices: Vec<Choice>,
}

struct Asked<'a, T> {
    regexp: &'a Regexp,
    subject: &'a Subject<'a>,
    tables: &'a mut T,
}

pub(crate) enum Outcome<'a> {
    Found(&'a [usize]),
    /// With the next start that is worth trying.
    NotFound(usize),
    /// At this start.
    GaveUp(usize),
}

/// Has the matcher take one character of a step's set, or else the whole step.
///
/// # Safety
/// `run_program` is running with this state, and tables of this type.
unsafe extern "C" fn ask<T: Tables>(state: *mut State, step: usize, at: usize) -> usize {
    // SAFETY: `run_program` has lent both to the code, which waits for this call.
    let (state, Asked { regexp, subject, tables }) =
        unsafe { (&mut *state, &mut *(*state).asked.cast::<Asked<T>>()) };
    let text = &subject.bytes[..subject.stop];
    let (reached, needs_syntax) = match regexp.steps[step] {
        Step::Set(set) | Step::Run { set, .. } => {
            let set = &regexp.sets[set as usize];
            (regexp.step_over(set, text, at, *tables), set.syntaxes != 0)
        }
        Step::Anchor(anchor) => (regexp.holds(anchor, subject, at, *tables).then_some(at), true),
        Step::Backreference(group) => {
            let (from, to) = (state.registers[2 * group as usize], state.registers[2 * group as usize + 1]);
            (regexp.repeats(text, from, to, at, *tables), false)
        }
        _ => unreachable!("the code takes every other step itself"),
    };
    if needs_syntax && !(state.plain_start..state.plain_end).contains(&at) {
        if !std::mem::replace(&mut state.knows_classes, true) {
            state.classes = tables.ascii_classes().map(|class| class.min(UNKNOWN_CLASS));
        }
        let plain = tables.plain_stretch(at);
        (state.plain_start, state.plain_end) = (plain.start, plain.end.min(state.length));
    }
    reached.unwrap_or(REFUSED)
}

/// The offset of the next `byte` from `at` on, or else the stop.
///
/// # Safety
/// `run_program` is running with this state.
unsafe extern "C" fn find_byte(state: *mut State, byte: usize, at: usize) -> usize {
    // SAFETY: the text is the subject's, which `run_program` has borrowed.
    let text = unsafe { std::slice::from_raw_parts((*state).text, (*state).stop) };
    memchr::memchr(byte as u8, &text[at..]).map_or(text.len(), |found| at + found)
}

impl State {
    pub fn new() -> Box<State> {
        extern "C" fn nobody(_: *mut State, _: usize, _: usize) -> usize {
            REFUSED
        }
        let mut choices = Vec::<Choice>::with_capacity(MAX_CHOICES);
        let first_choice = choices.as_mut_ptr();
        Box::new(State {
            text: std::ptr::null(),
            length: 0,
            stop: 0,
            point: 0,
            start: 0,
            last_start: 0,
            fruitless_end: 0,
            plain_start: 0,
            plain_end: 0,
            patience: 0,
            count: 0,
            first_choice,
            choices_end: first_choice.wrapping_add(MAX_CHOICES),
            ask: nobody,
            asked: std::ptr::null_mut(),
            knows_classes: false,
            classes: [0; _],
            registers: [UNSET; _],
            choices,
        })
    }

    #[inline(always)]
    pub fn begin_search(&mut self, regexp: &Regexp, patience: usize) {
        (self.fruitless_end, self.plain_start, self.plain_end, self.knows_classes) = (0, 0, 0, false);
        self.patience = patience.min(i32::MAX as usize) as i32;
        // The first group is always set, and so is each register beyond the groups before it is read.
        self.registers[2..2 * regexp.groups].fill(UNSET);
    }
}

impl Regexp {
    /// Compiles the pattern to machine code if it has been tried often enough. A loop is hot after `threshold` iterations.
    #[inline]
    pub fn compile_if_hot(&self, procedures: &Procedures, threshold: u32) {
        const STEPS_PER_THRESHOLD: usize = 16;
        let due = threshold as usize * (2 + self.steps.len() / STEPS_PER_THRESHOLD);
        if self.program.get().is_none() && self.attempts.get() >= due {
            self.compile(procedures);
        }
    }

    #[cold]
    fn compile(&self, procedures: &Procedures) {
        let fits = self.steps.len() <= MAX_STEPS && self.registers <= MAX_REGISTERS;
        self.program.get_or_init(|| fits.then(|| emit::program(self, procedures)).flatten());
    }

    /// Tries each start in a range with the pattern's program. `None` if it has none.
    #[inline(always)]
    pub(crate) fn run_program<'a, T: Tables>(
        &self,
        state: &'a mut State,
        subject: &Subject,
        [start, last_start]: [usize; 2],
        tables: &mut T,
    ) -> Option<Outcome<'a>> {
        let program = self.program.get()?.as_ref()?;
        assert!(last_start <= subject.stop && subject.stop <= subject.bytes.len());
        let mut asked = Asked { regexp: self, subject, tables };
        (state.text, state.length) = (subject.bytes.as_ptr(), subject.bytes.len());
        (state.stop, state.point, state.start, state.last_start) =
            (subject.stop, subject.point, start, last_start);
        (state.ask, state.asked) = (ask::<T>, (&raw mut asked).cast());
        // SAFETY: the code was made for this pattern. It compares each offset with the stop or the length before it reads
        // there, and the top of its choices with their end before it adds one.
        Some(match unsafe { program.procedure.call(state) } {
            FOUND => Outcome::Found(&state.registers[..2 * self.groups]),
            NOT_FOUND => Outcome::NotFound(state.start),
            _ => Outcome::GaveUp(state.start),
        })
    }
}
