//! Safepoints, the engine's roots, and what Lisp sees of a collection.

use crate::prelude::*;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, atomic::AtomicBool};
use std::time::Instant;

#[derive(Default)]
pub(crate) struct Collector {
    /// Signal handlers read this.
    pub is_collecting: Arc<AtomicBool>,
    /// The bytes that had been allocated at the last collection that Lisp was told of.
    counted_at: u64,
    /// Whether the next `poll` must run what follows a collection.
    has_followup: bool,
    is_following_up: bool,
    compact: Option<fn(&mut Attempt) -> Result<()>>,
    /// Whether `compact` had to give up, since it needs Lisp.
    owes_compaction: bool,
    permanent: Vec<Value>,
    is_paused: bool,
    /// The collections that Lisp was told of since the last full one. Emacs would have cleared weak tables at each.
    minor_count: u32,
    /// How often in a row `clear_weak_tables` has not removed the entry in question.
    vain_clearings: u32,
}

impl Leaf {
    pub(crate) fn define_collector_variables(&mut self) {
        self.define_variable("gc-cons-threshold", 800_000i64);
        self.define_variable("gc-cons-percentage", 1.0);
        self.define_variable("garbage-collection-messages", NIL);
        self.define_variable("post-gc-hook", NIL);
        for name in Census::VARIABLES {
            self.define_variable(name, UNBOUND).set_flags(self, flag::COUNTER, true);
        }
        for counter in [self.define_variable("gcs-done", 0i64), self.define_variable("gc-elapsed", 0.0)] {
            counter.stop_folding(self);
            counter.set_flags(self, flag::VOLATILE, true);
        }
    }

    /// Names what drops needless data before each collection that Lisp is told of.
    pub fn compact_with(&mut self, compact: fn(&mut Attempt) -> Result<()>) {
        self.collector.compact = Some(compact);
    }

    /// Keeps `value` alive for as long as the machine.
    pub fn keep_forever(&mut self, value: impl Into<Value>) {
        self.collector.permanent.push(value.into());
    }

    /// Whether weak tables may have entries that Emacs's would have lost, and it is worth finding out.
    pub(crate) fn owes_weak_clearing(&self) -> bool {
        !self.collector.is_paused && self.collector.minor_count >> self.collector.vain_clearings > 0
    }

    /// The bytes that were allocated since the last collection that Lisp was told of, and how many it asked to allow.
    pub fn allocation_since_collection(&self) -> (u64, u64) {
        let threshold = var!(self, "gc-cons-threshold");
        let allowed = threshold
            .as_natural()
            .map_or(if threshold.is_bignum() { u64::MAX } else { 0 }, |bytes| bytes as u64);
        (self.allocations().bytes.saturating_sub(self.collector.counted_at), allowed)
    }
}

impl Vm {
    /// Runs `body`, which may keep values anywhere, with no collection. It must allocate little.
    pub fn with_collector_paused<R>(&mut self, body: impl FnOnce(&mut Vm) -> R) -> R {
        let was_paused = std::mem::replace(&mut self.collector.is_paused, true);
        let result = body(self);
        self.collector.is_paused = was_paused;
        if self.space().wants_collection() {
            self.attention.store(true, SeqCst);
        }
        result
    }

    /// Collects if enough was allocated.
    #[inline(always)]
    pub fn safepoint(&mut self) {
        self.safepoint_finds_interrupt();
    }

    /// A safepoint at which Lisp may run: for a signal to the process, or after a collection.
    #[inline(always)]
    pub fn poll(&mut self) -> Result<()> {
        if self.safepoint_finds_interrupt() { self.serve_interrupts() } else { Ok(()) }
    }

    /// A safepoint that says whether `poll` has work to do.
    #[inline(always)]
    pub(crate) fn safepoint_finds_interrupt(&mut self) -> bool {
        self.attention.load(Relaxed) && self.attend()
    }

    #[cold]
    #[inline(never)]
    fn attend(&mut self) -> bool {
        if self.space().wants_collection() && !self.collector.is_paused {
            // Addresses that the last collection left in the gaps of its frames would keep their objects alive.
            tracer::wipe_native_stack();
            self.collect_automatically();
        }
        self.attention.store(false, SeqCst);
        let is_interrupted = self.is_interrupted()
            || self.space().is_exhausted
            || self.collector.has_followup
            || self.has_request();
        self.attention.fetch_or(is_interrupted, SeqCst);
        is_interrupted
    }

    /// The collector sizes its generations by itself. `gc-cons-threshold` decides which collections Lisp is told of.
    #[inline(never)]
    fn collect_automatically(&mut self) {
        let (full, (allocated, allowed)) =
            (self.space().wants_full_collection(), self.allocation_since_collection());
        if allocated < allowed {
            return self.collect_now(full);
        }
        if let Some(compact) = self.collector.compact {
            self.collector.owes_compaction = self.without_lisp(compact).is_none();
        }
        self.collect_and_count(full);
        let has_work = var!(self, "post-gc-hook").is_non_nil()
            || self.has_due_finalizer()
            || self.collector.owes_compaction;
        if has_work && !self.collector.is_following_up {
            self.collector.has_followup = true;
            self.interrupt();
        }
    }

    /// A full collection that Lisp is not told of. `has_helped` says afterwards whether it was worth it.
    #[inline(always)]
    pub(crate) fn clear_weak_tables(&mut self, has_helped: impl FnOnce(&Vm) -> bool) {
        const MOST_DOUBLINGS: u32 = 20;
        tracer::wipe_native_stack();
        self.collect_now(true);
        self.collector.vain_clearings =
            if has_helped(self) { 0 } else { (self.collector.vain_clearings + 1).min(MOST_DOUBLINGS) };
    }

    /// Lisp's `garbage-collect`.
    #[inline(always)]
    pub fn collect_garbage(&mut self) -> Result<()> {
        // The collector's own frames would have the values of earlier calls in their gaps, and keep them alive.
        tracer::wipe_native_stack();
        self.collect_on_request()
    }

    #[inline(never)]
    fn collect_on_request(&mut self) -> Result<()> {
        if self.collector.is_paused {
            return Ok(());
        }
        self.collector.compact.map_or(Ok(()), |compact| compact(self))?;
        tracer::Jit::<Vm>::clear_dead_slots(&mut self.thread.stack);
        self.collect_and_count(true);
        self.collector.has_followup = true;
        self.follow_collection()
    }

    fn collect_and_count(&mut self, full: bool) {
        let start = Instant::now();
        self.collector.minor_count = self.collector.minor_count.saturating_add(1);
        self.collect_now(full);
        self.collector.counted_at = self.allocations().bytes;
        let (done, elapsed) = (sym!(self, "gcs-done"), sym!(self, "gc-elapsed"));
        let count = Value::fixnum(done.value_or_nil(self).as_fixnum().unwrap_or(0) + 1);
        let seconds =
            self.float(elapsed.value_or_nil(self).as_float().unwrap_or(0.0) + start.elapsed().as_secs_f64());
        done.store(self, count);
        elapsed.store(self, seconds);
    }

    /// Runs the Lisp that the last collection could not. Collections meanwhile do not start it again.
    pub(crate) fn follow_collection(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.collector.has_followup)
            || std::mem::replace(&mut self.collector.is_following_up, true)
        {
            return Ok(());
        }
        let result = self.run_followup();
        self.collector.is_following_up = false;
        result
    }

    fn run_followup(&mut self) -> Result<()> {
        if let Some(compact) =
            self.collector.compact.filter(|_| std::mem::take(&mut self.collector.owes_compaction))
        {
            compact(self)?;
        }
        while let Some(function) = self.take_due_finalizer() {
            if let Err(error) = self.handling(sym::ERROR, |vm| vm.funcall(function, &[]))? {
                let format = self.string("finalizer failed: %S");
                message(self, format, error)?;
            }
        }
        self.run_hook_safely(sym!(self, "post-gc-hook"))
    }

    /// Collects without telling Lisp.
    #[inline(never)]
    pub(crate) fn collect_now(&mut self, full: bool) {
        self.collector.is_collecting.store(true, SeqCst);
        let Leaf { thread, threads, heap, collector, jit, traced, compiler, source_positions, .. } =
            &mut ***self;
        let stack_end = thread.native_stack.end;
        let permanent = &collector.permanent;
        heap.collect(
            full,
            stack_end,
            &mut Roots { thread, threads, permanent, jit, traced, compiler, source_positions },
        );
        self.collector.is_collecting.store(false, SeqCst);
        if full {
            self.collector.minor_count = 0;
        }
        if self.space().is_exhausted {
            self.interrupt();
        }
    }
}

upcalls! {
    fn message(format: LispString, error: Value) -> Value = "message";
}

/// The parts of the engine that hold values.
struct Roots<'a> {
    thread: &'a crate::context::Thread,
    threads: &'a crate::threads::Threads,
    permanent: &'a [Value],
    jit: &'a mut tracer::Jit<Vm>,
    traced: &'a crate::bytecode::Traced,
    compiler: &'a mut crate::compiler::Compiler,
    source_positions: &'a mut crate::eval::SourcePositions,
}

impl Owner for Roots<'_> {
    #[inline(always)]
    fn note_stack_word(&mut self, word: u64) {
        self.jit.note_stack_word(word);
    }

    fn mark_roots(&mut self, collection: &mut Collection) {
        let bodies = self
            .traced
            .bodies
            .iter()
            .flatten()
            .chain(&self.traced.row_bodies)
            .flatten()
            .map(|&body| body.into());
        bodies.chain(self.permanent.iter().copied()).for_each(|value| collection.mark(value));
        for thread in self.threads.parked().map(|parked| &parked.thread).chain([self.thread]) {
            let held = thread.bindings.entries().iter().flatten().copied();
            held.chain([thread.evaluator.environment])
                .chain(thread.shared_frames.roots())
                .for_each(|value| collection.mark(value));
            thread.stack.words().iter().for_each(|&word| collection.mark_stack_word(word));
            tracer::Jit::<Vm>::for_each_owner(&thread.stack, |word| collection.mark_ambiguous(word));
        }
        for parked in self.threads.parked() {
            collection.mark(parked.buffer);
            for word in parked.native_words() {
                collection.mark_ambiguous(word);
                self.jit.note_stack_word(word);
            }
        }
        self.jit.for_each_root(collection.full, |word| collection.mark_ambiguous(word));
    }

    fn mark_dependents(&mut self, collection: &mut Collection) -> bool {
        let constants = self.jit.take_constants(|routine| collection.space.is_old(Value::of_word(routine)));
        constants.iter().for_each(|&word| collection.mark_ambiguous(word));
        !constants.is_empty() || self.compiler.mark(collection)
    }

    fn purge(&mut self, space: &Space, full: bool) {
        self.source_positions.purge(space, full);
        if full {
            self.compiler.purge(space);
            self.jit.retain_codes(|routine| space.is_old(Value::of_word(routine)));
        }
    }
}
