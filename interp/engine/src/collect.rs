//! Safepoints, and the roots of a collection.

use crate::heap::Marker;
use crate::{Result, Symbol, Value, Vm, sym};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

impl Vm {
    /// Collects if enough was allocated. Every value in use must be rooted.
    #[inline(always)]
    pub fn safepoint(&mut self) {
        self.safepoint_finds_interrupt();
    }

    /// A safepoint at which a signal to the process may take effect, and so Lisp may run.
    #[inline(always)]
    pub fn poll(&mut self) -> Result<()> {
        if self.safepoint_finds_interrupt() { self.serve_interrupts() } else { Ok(()) }
    }

    /// A safepoint that says whether `poll` has work to do.
    #[inline(always)]
    pub(crate) fn safepoint_finds_interrupt(&mut self) -> bool {
        self.heap.wants_attention.load(Relaxed) && self.attend()
    }

    #[cold]
    #[inline(never)]
    fn attend(&mut self) -> bool {
        if self.heap.wants_collection() {
            self.collect_visibly(self.heap.wants_full_collection());
        }
        self.heap.wants_attention.store(false, SeqCst);
        let is_interrupted = self.is_interrupted() || self.heap.is_exhausted;
        self.heap.wants_attention.fetch_or(is_interrupted, SeqCst);
        is_interrupted
    }

    pub fn collect_garbage(&mut self) {
        self.collect_visibly(true);
    }

    pub fn collections(&self) -> u64 {
        self.heap.collections
    }

    /// The size of the objects that have outlived a collection.
    pub fn old_bytes(&self) -> usize {
        self.heap.old_bytes
    }

    /// Keeps `value` alive for as long as the machine.
    pub fn keep_forever(&mut self, value: impl Into<Value>) {
        self.permanent.push(value.into());
    }

    /// Collects, and lets the profiler's signal handler see that.
    #[inline(never)]
    fn collect_visibly(&mut self, full: bool) {
        *std::hint::black_box(&mut self.is_collecting) = true;
        self.collect(full);
        self.is_collecting = false;
        if self.heap.is_exhausted {
            self.interrupt();
        }
    }

    #[inline(never)]
    fn collect(&mut self, full: bool) {
        self.string_places = Default::default();
        let mut marker = self.heap.begin_collection(full);
        (0..sym::NAMES.len())
            .for_each(|index| marker.mark(Value(sym::NIL.0 + (index * Symbol::SIZE) as u64)));
        self.site_symbols.iter().for_each(|&symbol| marker.mark(symbol));
        self.traced.bodies.iter().flatten().flatten().for_each(|&body| marker.mark(body.into()));
        self.permanent.iter().for_each(|&value| marker.mark(value));
        self.bindings.entries().iter().flatten().for_each(|&value| marker.mark(value));
        marker.mark(self.pending.payload);
        marker.mark(self.current_buffer);
        marker.mark(self.buffers);
        marker.mark(self.evaluator.environment);
        self.stack.words().iter().for_each(|&word| marker.mark_ambiguous(word));
        self.jit.for_each_root(&self.stack, full, |word| marker.mark_ambiguous(word));
        mark_native_stack(&mut marker, self.native_stack.end);
        let mut trace = |marker: &mut Marker| {
            marker.trace();
            while self.compiler.mark(marker) {
                marker.trace();
            }
        };
        trace(&mut marker);
        self.finalizers.collect(&mut marker, full);
        trace(&mut marker);
        marker.settle_weak_tables();
        crate::forget_dead_markers(marker.heap, self.buffers);
        self.compiler.purge(&marker);
        self.source_positions.purge(marker.heap, full);
        marker.finish();
        if full {
            self.jit.retain_codes(|routine| self.heap.is_old(Value(routine)));
        }
    }
}

#[inline(never)]
fn mark_native_stack(marker: &mut Marker, end: usize) {
    let registers = callee_saved_registers();
    let start = std::hint::black_box(&registers).as_ptr() as usize;
    for address in (start..end).step_by(8) {
        // SAFETY: everything between a local and the end of this thread's stack is mapped.
        marker.mark_ambiguous(unsafe { (address as *const u64).read_volatile() });
    }
}

/// A caller's value is either still in one of these, or was saved on the stack above.
#[inline(always)]
fn callee_saved_registers() -> [u64; 20] {
    let mut saved = [0u64; 20];
    // SAFETY: the instructions only store registers within `saved`.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!(
            "mov [rax], rbx", "mov [rax + 8], rbp", "mov [rax + 16], r12",
            "mov [rax + 24], r13", "mov [rax + 32], r14", "mov [rax + 40], r15",
            in("rax") saved.as_mut_ptr(), options(nostack, preserves_flags),
        );
        // The compiler may park an integer in a callee-saved float register.
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!(
            "stp x19, x20, [x0]", "stp x21, x22, [x0, 16]", "stp x23, x24, [x0, 32]",
            "stp x25, x26, [x0, 48]", "stp x27, x28, [x0, 64]", "str x29, [x0, 80]",
            "stp d8, d9, [x0, 96]", "stp d10, d11, [x0, 112]", "stp d12, d13, [x0, 128]", "stp d14, d15, [x0, 144]",
            in("x0") saved.as_mut_ptr(), options(nostack, preserves_flags),
        );
    }
    saved
}
