//! Where in a source file each form was read: weak tables beside the heap.
//!
//! Quoted lists have no positions, and neither have the templates of macros. So what a macro makes is found under
//! the position of the macro's use, which its expansion inherits.

use crate::backtrace::HostFrame;
use crate::coverage::{Branch, Definition};
use crate::prelude::*;
use hashbrown::HashMap;
use lisp_bytecode::lap::SourcePosition;
use std::hash::{BuildHasherDefault, Hasher};
use std::sync::atomic::{AtomicBool, Ordering, compiler_fence};

/// Gives the conses of one kilobyte neighbouring buckets. A form's are made and looked up together, and the table is too large
/// for the processor's caches.
#[derive(Default)]
struct NeighbourHasher(u64);

impl Hasher for NeighbourHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |word, &byte| word << 8 | u64::from(byte));
    }

    fn write_u64(&mut self, address: u64) {
        self.0 = address;
    }

    fn finish(&self) -> u64 {
        const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
        // The map takes the bucket from the low bits, and tells keys apart by the top seven.
        let bucket = ((self.0 >> 10).wrapping_mul(ODD) >> 32) + (self.0 >> 4) % 64;
        self.0.wrapping_mul(ODD) >> 57 << 57 | bucket
    }
}

pub(crate) struct Table<T = SourcePosition> {
    positions: HashMap<Value, T, BuildHasherDefault<NeighbourHasher>>,
    /// The keys added since the last collection: all that a minor one can free.
    recent: Vec<Value>,
    /// Keeps a signal handler out.
    is_changing: AtomicBool,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Table { positions: HashMap::default(), recent: Vec::new(), is_changing: AtomicBool::new(false) }
    }
}

impl<T: Copy> Table<T> {
    pub fn get(&self, key: Value) -> Option<T> {
        (!self.is_changing.load(Ordering::Relaxed)).then(|| self.positions.get(&key).copied())?
    }

    #[inline(always)]
    fn changing<R>(&mut self, change: impl FnOnce(&mut Self) -> R) -> R {
        self.is_changing.store(true, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
        let result = change(self);
        compiler_fence(Ordering::SeqCst);
        self.is_changing.store(false, Ordering::Relaxed);
        result
    }

    /// Returns the position that `key` has from now on, which is its old one if it had one.
    pub fn note(&mut self, key: Value, position: T) -> T {
        self.changing(|table| {
            *table.positions.entry(key).or_insert_with(|| {
                table.recent.push(key);
                position
            })
        })
    }

    fn purge(&mut self, space: &Space, full: bool) {
        self.changing(|table| {
            for key in table.recent.drain(..).filter(|&key| !space.is_old(key)) {
                table.positions.remove(&key);
            }
            if full {
                table.positions.retain(|&key, _| space.is_old(key));
            }
        });
    }
}

/// Which `.elc` file each string of byte-code came from. Only an error asks, so this is quick to add to.
#[derive(Default)]
struct CompiledFiles {
    names: Vec<Vec<u8>>,
    codes: Vec<(Value, usize)>,
    /// How many of the codes have outlived a collection.
    old: usize,
}

impl CompiledFiles {
    fn purge(&mut self, space: &Space, full: bool) {
        self.codes
            .extract_if(if full { 0 } else { self.old }.., |&mut (code, _)| !space.is_old(code))
            .for_each(drop);
        self.old = self.codes.len();
    }
}

#[derive(Default)]
pub(crate) struct SourcePositions {
    /// The body of a function has the position of its definition.
    of_lists: Table,
    /// By the cons that holds each. Only coverage needs them.
    of_atoms: Table,
    /// The tests that coverage counts, by the cons that holds each.
    pub of_tests: Table<Branch>,
    /// The definitions that coverage counts, by their bodies.
    pub of_definitions: Table<Definition>,
    /// The top-level forms that are being loaded, innermost last, each with the height of the binding stack.
    loading: Vec<(usize, SourcePosition)>,
    files: Vec<String>,
    compiled: CompiledFiles,
}

impl SourcePositions {
    /// Forgets the conses that the collection under way has not marked.
    pub fn purge(&mut self, space: &Space, full: bool) {
        self.of_lists.purge(space, full);
        self.of_atoms.purge(space, full);
        self.of_tests.purge(space, full);
        self.of_definitions.purge(space, full);
        self.compiled.purge(space, full);
    }
}

impl Leaf {
    /// The index by which a `SourcePosition` names this file.
    pub fn source_file_index(&mut self, name: &str) -> u32 {
        self.source_positions.files.iter().rposition(|other| other == name).unwrap_or_else(|| {
            let index = self.source_positions.files.len();
            self.source_positions.files.push(name.to_owned());
            self.tell_observer(crate::observer::Observation::Source(index as u32));
            index
        }) as u32
    }

    pub fn source_file_name(&self, index: u32) -> &str {
        &self.source_positions.files[index as usize]
    }

    /// Records that a byte-code function belongs to the `.elc` file that is being loaded, if one is.
    pub(super) fn note_byte_code(&mut self, function: Closure) {
        let file = crate::var!(self, "load-true-file-name").as_string();
        let Some(name) = file.map(|file| file.bytes(&self.heap)).filter(|name| name.ends_with(b".elc"))
        else {
            return;
        };
        let CompiledFiles { names, codes, .. } = &mut self.source_positions.compiled;
        if names.last().is_none_or(|last| last != name) {
            names.push(name.to_vec());
        }
        codes.push((function.slots().get(Closure::BODY), names.len() - 1));
    }

    /// The file that this process loaded a byte-code function from.
    pub fn file_of_byte_code(&self, function: Closure) -> Option<String> {
        let CompiledFiles { names, codes, .. } = &self.source_positions.compiled;
        let &(_, file) = codes.iter().find(|&&(code, _)| code == function.slots().get(Closure::BODY))?;
        Some(String::from_utf8_lossy(&names[file]).into_owned())
    }

    pub fn source_position(&self, form: Value) -> Option<SourcePosition> {
        self.source_positions.of_lists.get(form)
    }

    /// Where the atom in `tail` is.
    pub(crate) fn position_of_atom(&self, tail: Cons) -> Option<SourcePosition> {
        self.source_positions.of_atoms.get(tail.into())
    }

    /// Where a function is defined, if it is interpreted.
    pub fn position_of_function(&self, function: Value) -> Option<SourcePosition> {
        let closure =
            self.indirect_function(function).as_closure().filter(|closure| closure.is_interpreted())?;
        self.source_position(closure.slots().get(Closure::BODY))
    }

    /// Records where `form` is, if it is a list whose place is not known yet.
    pub fn note_source_position(&mut self, form: Value, position: SourcePosition) {
        if form.is_cons() {
            self.source_positions.of_lists.note(form, position);
        }
    }

    pub fn note_position_of_atom(&mut self, tail: Cons, position: SourcePosition) {
        self.source_positions.of_atoms.note(tail.into(), position);
    }

    /// Returns `form`, which takes the place of `original` in the source.
    #[inline]
    pub(crate) fn in_place_of(&mut self, original: Value, form: Value) -> Value {
        if form != original && form.is_cons() && original.is_cons() {
            self.inherit(original, form)
        } else {
            form
        }
    }

    fn inherit(&mut self, original: Value, form: Value) -> Value {
        if self.is_covering() {
            self.copy_positions(original, form);
        }
        let Some(position) = self.source_position(original) else { return form };
        let own = self.source_positions.of_lists.note(form, position);
        if own.file == position.file && own >= position {
            return form;
        }
        // It is no part of `original`, but a constant that the macro has given for an earlier use too.
        let copy = self.cons(form.car_safe(), form.cdr_safe());
        self.note_source_position(copy, position);
        copy
    }

    /// Gives `copy` and its parts the positions of `original` and its parts, as far as the two look alike.
    pub fn copy_positions(&mut self, original: Value, copy: Value) {
        let head = original.car_safe();
        if original == copy || !head.is_cons() && head != copy.car_safe() || self.native_stack_is_full() {
            return;
        }
        if let Some(position) = self.source_position(original) {
            self.note_source_position(copy, position);
        }
        if head == sym::QUOTE || head == sym::BACKQUOTE {
            return;
        }
        for (tail, other) in original.tails().zip(copy.tails()).take_while(|(tail, other)| tail != other) {
            if let Some(position) = self.position_of_atom(tail).filter(|_| !other.car().is_cons()) {
                self.note_position_of_atom(other, position);
            } else if tail.car().is_cons()
                && other.car().is_cons()
                && self.source_position(other.car()).is_none()
            {
                self.copy_positions(tail.car(), other.car());
            }
        }
    }

    /// The innermost top-level form that is being loaded within `frame`. Whatever loads a file binds variables.
    pub(crate) fn top_level_within(&self, frame: HostFrame) -> Option<SourcePosition> {
        self.source_positions
            .loading
            .last()
            .filter(|&&(top, _)| top > frame.bindings_top())
            .map(|&(_, position)| position)
    }

    /// Where the innermost top-level form that is being loaded is.
    pub(crate) fn top_level_position(&self) -> Option<SourcePosition> {
        self.source_positions.loading.last().map(|&(_, position)| position)
    }

    /// Where the evaluator is, as far as the running function or top-level form tells.
    pub(crate) fn enclosing_position(&self) -> Option<SourcePosition> {
        for frame in self.thread.stack.host_frames().map(|(label, words)| HostFrame::new(label, words)) {
            if let Some((function, _)) = frame.call() {
                return self.top_level_within(frame).or_else(|| self.position_of_function(function));
            }
            if let Some(position) = frame.form().and_then(|form| self.source_position(form)) {
                return Some(position);
            }
        }
        None
    }

    /// Notes that the evaluator has just made `function` of a lambda form.
    pub(super) fn note_function(&mut self, lambda: Value, function: Value) {
        let Some(closure) = function.as_closure().filter(|_| !self.source_positions.files.is_empty()) else {
            return;
        };
        let body = closure.slots().get(Closure::BODY);
        if self.source_position(body).is_none() {
            if let Some(position) = self.source_position(lambda).or_else(|| self.enclosing_position()) {
                self.note_source_position(body, position);
            }
            self.cover_body(body);
        }
        self.count_calls_as(lambda, body);
    }
}

impl Vm {
    /// Runs `body`, which reads or evaluates a top-level form of a file. Whatever has no position of its own in
    /// there is at `position`.
    pub fn at_top_level<T>(
        &mut self,
        position: Option<SourcePosition>,
        body: impl FnOnce(&mut Vm) -> Result<T>,
    ) -> Result<T> {
        let Some(position) = position else { return body(self) };
        let top = self.thread.bindings.top as usize;
        self.source_positions.loading.push((top, position));
        let result = body(self);
        if result.is_err() {
            self.find_target();
        }
        self.source_positions.loading.pop();
        result
    }
}
