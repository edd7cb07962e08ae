//! A collection, from its roots to its sweep.

use crate::heap::RawHeap;
use crate::space::{Collection, Space};
use crate::{Heap, sym};

/// What holds values from outside the heap: the engine.
pub trait Owner {
    fn mark_roots(&mut self, collection: &mut Collection);

    /// Sees each word of the native stack, which may be a return address.
    fn note_stack_word(&mut self, word: u64);

    /// Marks what lives because something marked does, and says whether there was any.
    fn mark_dependents(&mut self, collection: &mut Collection) -> bool;

    /// Forgets what was not marked.
    fn purge(&mut self, space: &Space, full: bool);
}

#[easy_ext::ext(RawCollection)]
pub impl Heap {
    /// `stack_end` is the highest address of this thread's stack that may hold a value.
    #[inline(never)]
    fn collect(&mut self, full: bool, stack_end: usize, owner: &mut impl Owner) {
        self.known_offsets.take();
        self.has_cons_changed.set(true);
        let (roots, buffers, payload) =
            (self.image_roots().map(|root| *root), self.buffers, self.pending().payload);
        let (space, named_symbols, finalizers, foreign_objects) = self.parts();
        let mut collection = space.begin_collection(full);
        sym::builtins()
            .chain(named_symbols.iter())
            .chain(roots)
            .chain([payload])
            .for_each(|root| collection.mark(root));
        crate::rooted::for_each_word(|word| collection.mark_ambiguous(word));
        scan_native_stack(stack_end, |word| {
            collection.mark_stack_word(word);
            owner.note_stack_word(word);
        });
        owner.mark_roots(&mut collection);
        mark_reachable(&mut collection, owner);
        collection.mark_dying(|collection| {
            if finalizers.collect(collection) {
                mark_reachable(collection, owner);
            }
        });
        collection.sweep_weak_tables();
        crate::editor::forget_dead_markers(collection.space, buffers);
        owner.purge(collection.space, full);
        let dead = foreign_objects.take_dead(collection.space, full);
        collection.finish();
        drop(dead);
    }
}

fn mark_reachable(collection: &mut Collection, owner: &mut impl Owner) {
    collection.trace();
    while owner.mark_dependents(collection) || collection.mark_weak_entries() {
        collection.trace();
    }
}

#[inline(never)]
fn scan_native_stack(end: usize, mut visit: impl FnMut(u64)) {
    let registers = callee_saved_registers();
    let start = std::hint::black_box(&registers).as_ptr() as usize;
    for address in (start..end).step_by(8) {
        // SAFETY: everything between a local and the end of this thread's stack is mapped.
        visit(unsafe { (address as *const u64).read_volatile() });
    }
}

/// A caller's value is either still in one of these, or was saved on the stack above.
#[inline(always)]
pub fn callee_saved_registers() -> [u64; 20] {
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
