//! The context in which objects are made, read and changed.

use crate::errors::Pending;
use crate::finalizers::Finalizers;
use crate::foreign::ForeignObjects;
use crate::object::KnownOffsets;
use crate::space::{Pool, Shape, Space};
use crate::sym::NamedSymbols;
use crate::{NIL, Value};
use std::cell::{Cell, UnsafeCell};
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// Whether the next safepoint has work to do. A signal handler may set it, so it lies outside the machine.
pub type Attention = Arc<AtomicBool>;

#[repr(C)]
pub struct Heap {
    space: UnsafeCell<Space>,
    pub(crate) pending: Cell<Pending>,
    pub(crate) symbols_with_pos_enabled: bool,
    /// Which `regions` were stored into, by the number of their bit, for the check of a primitive's declared effects. With a
    /// byte for each, noting a store does not wait for the last.
    written: [bool; u32::BITS as usize + 1],
    pub(crate) initial_obarray: Value,
    pub(crate) current_buffer: Value,
    pub(crate) buffers: Value,
    pub(crate) char_table_changes: Cell<u64>,
    pub(crate) finalizers: Finalizers,
    /// The one empty unibyte string, multibyte string and vector.
    pub(crate) empty_strings: [Value; 2],
    pub(crate) empty_vector: Value,
    pub(crate) known_offsets: Cell<KnownOffsets>,
    pub(crate) named_symbols: NamedSymbols,
    pub(crate) foreign_objects: ForeignObjects,
    pub(crate) trails: crate::trails::Trails,
    /// Each store into a cons sets this, and so does a collection. Trails clear it, and count how often.
    pub(crate) has_cons_changed: Cell<bool>,
    pub(crate) cons_changes: Cell<u64>,
}

/// Setters take any context by this trait. Unlike a coercion, that lets their arguments read the context too.
impl AsMut<Heap> for Heap {
    #[inline(always)]
    fn as_mut(&mut self) -> &mut Heap {
        self
    }
}

impl Heap {
    /// One that lacks even the built-in objects.
    #[inline(always)]
    pub(crate) fn empty(space: Space) -> Heap {
        Heap {
            space: space.into(),
            pending: Pending::NONE.into(),
            symbols_with_pos_enabled: false,
            written: [false; _],
            initial_obarray: NIL,
            current_buffer: NIL,
            buffers: NIL,
            char_table_changes: Cell::new(0),
            finalizers: Finalizers::default(),
            empty_strings: [NIL; 2],
            empty_vector: NIL,
            known_offsets: Cell::default(),
            named_symbols: NamedSymbols::default(),
            foreign_objects: ForeignObjects::default(),
            trails: Default::default(),
            has_cons_changed: Cell::new(false),
            cons_changes: Cell::new(0),
        }
    }

    /// Lisp's `eq`.
    #[inline(always)]
    pub fn eq(&self, a: Value, b: Value) -> bool {
        a == b || self.symbols_with_pos_enabled && a.without_position() == b.without_position()
    }

    #[inline(always)]
    pub fn symbols_with_pos_enabled(&self) -> bool {
        self.symbols_with_pos_enabled
    }

    /// All that was ever allocated.
    pub fn allocations(&self) -> crate::Census {
        self.with_space(|space| space.allocations())
    }

    /// Has `probe` called with the bytes that are being allocated, a run of cells at a time.
    pub fn probe_allocations(&mut self, probe: Option<fn(usize)>) {
        self.space.get_mut().probe = probe;
    }

    /// Ends the one thread that the heap may have started, for good, so that the process can fork.
    pub fn dismiss_helper_thread(&mut self) {
        self.space.get_mut().dismiss_helper();
    }

    /// What has outlived a collection.
    pub fn survivors(&self) -> crate::Census {
        self.with_space(|space| space.survivors())
    }

    pub(crate) fn parts(&mut self) -> (&mut Space, &NamedSymbols, &mut Finalizers, &mut ForeignObjects) {
        (self.space.get_mut(), &self.named_symbols, &mut self.finalizers, &mut self.foreign_objects)
    }

    /// Lends the allocator to `body`, which must not use this heap.
    #[inline(always)]
    pub(crate) fn with_space<R>(&self, body: impl FnOnce(&mut Space) -> R) -> R {
        // SAFETY: a heap stays on its thread, `space` needs a unique borrow of it, and no `body` comes back here.
        body(unsafe { &mut *self.space.get() })
    }

    #[inline(always)]
    pub(crate) fn allocate(&self, pool: Pool) -> *mut u64 {
        self.with_space(|space| space.allocate(pool))
    }

    #[inline(always)]
    pub(crate) fn allocate_sized(&self, shape: Shape, bytes: usize) -> *mut u64 {
        self.with_space(|space| space.allocate_sized(shape, bytes))
    }

    /// Stores into an object of one of the `regions`.
    ///
    /// # Safety
    /// `slot` is a value slot of a live object.
    #[inline(always)]
    pub(crate) unsafe fn store(&mut self, region: u32, slot: *mut Value, value: Value) {
        self.note_write(region);
        // SAFETY: the caller's promise.
        unsafe { self.store_unseen(slot, value) }
    }

    /// # Safety
    /// `slot` is a value slot of a live object, which no trace has loaded and no slice covers.
    #[inline(always)]
    pub(crate) unsafe fn store_unseen(&self, slot: *mut Value, value: Value) {
        // SAFETY: the caller's promise.
        self.with_space(|space| unsafe { space.store(slot, value) })
    }

    #[inline(always)]
    pub(crate) fn note_write(&mut self, region: u32) {
        debug_assert!(region.count_ones() <= 1);
        self.written[region.trailing_zeros() as usize] = true;
    }
}

#[easy_ext::ext(RawHeap)]
pub impl Heap {
    const SPACE_OFFSET: usize = std::mem::offset_of!(Heap, space);
    const PENDING_OFFSET: usize = std::mem::offset_of!(Heap, pending);
    const CURRENT_BUFFER_OFFSET: usize = std::mem::offset_of!(Heap, current_buffer);
    const CONS_CHANGED_OFFSET: usize = std::mem::offset_of!(Heap, has_cons_changed);
    const POSITIONS_ENABLED_OFFSET: usize = std::mem::offset_of!(Heap, symbols_with_pos_enabled);

    /// Under `stress`, it asks for a collection after that many allocations.
    fn with_builtins(stress: Option<usize>, attention: Attention) -> io::Result<Heap> {
        let mut heap = Heap::empty(Space::new(stress, attention)?);
        heap.make_empty_strings();
        heap.make_empty_vector();
        heap.define_builtin_symbols();
        Ok(heap)
    }

    #[inline(always)]
    fn space(&mut self) -> &mut Space {
        self.space.get_mut()
    }

    /// The address that a symbol is an offset from.
    #[inline(always)]
    fn base(&self) -> usize {
        self.with_space(|space| space.base)
    }

    #[inline(always)]
    fn side_bias(&self) -> usize {
        self.with_space(|space| space.side_bias)
    }

    fn is_old(&self, value: Value) -> bool {
        self.with_space(|space| space.is_old(value))
    }

    /// Has the next store into a cons logged.
    fn watch(&self, cons: crate::Cons) {
        self.with_space(|space| space.watch(cons));
    }

    /// How many collections there were, and how many granules were logged since the last.
    #[inline]
    fn log_position(&self) -> (u64, usize) {
        self.with_space(|space| (space.collections, space.logged_granules().len()))
    }

    /// The word that a cons in the granule at this place of the log would be.
    #[inline]
    fn logged_as_cons(&self, index: usize) -> u64 {
        self.with_space(|space| space.logged_granules()[index] as u64 + crate::value::tag::CONS)
    }

    /// Whether a word that may be anything refers to a live symbol or object with slots. A signal handler may ask.
    fn holds(&self, word: Value) -> bool {
        // SAFETY: this only reads, and `holds` checks each word that it follows.
        unsafe { &*self.space.get() }.holds(word)
    }

    #[inline(always)]
    fn pending(&self) -> Pending {
        self.pending.get()
    }

    #[inline(always)]
    fn set_pending(&self, pending: Pending) -> crate::Signal {
        self.pending.set(pending);
        crate::Signal(())
    }

    /// The signal of the exit that is pending already.
    #[inline(always)]
    fn pending_signal(&self) -> crate::Signal {
        crate::Signal(())
    }

    fn set_symbols_with_pos_enabled(&mut self, enabled: bool) {
        self.symbols_with_pos_enabled = enabled;
    }

    /// Nil before there is a buffer.
    #[inline(always)]
    fn current_buffer(&self) -> Value {
        self.current_buffer
    }

    #[inline(always)]
    fn set_current_buffer(&mut self, buffer: crate::Buffer) {
        self.note_write(crate::regions::VARIABLES);
        self.current_buffer = buffer.into();
    }

    /// The regions that were stored into since the last call.
    fn take_written(&mut self) -> u32 {
        let written = std::mem::replace(&mut self.written, [false; _]);
        (0..u32::BITS).fold(0, |regions, bit| regions | u32::from(written[bit as usize]) << bit)
    }
}
