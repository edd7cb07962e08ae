//! The heap's address space, whose pages a helper thread fetches ahead where that is slow.

use lisp_os::pages::{self, HUGE_PAGE};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::JoinHandle;
use tracer::memory::Reservation;

/// How far the helper goes beyond the pages in use, and at most into a large object.
const AHEAD: usize = 2 * HUGE_PAGE;
const FURTHEST: usize = 16 * HUGE_PAGE;

pub(super) struct Arena {
    /// It comes first, so that its thread ends before the memory is unmapped.
    helper: Option<Helper>,
    may_start_helper: bool,
    is_stressed: bool,
    /// Where the pages in use end.
    frontier: usize,
    memory: Reservation,
}

impl std::ops::Deref for Arena {
    type Target = Reservation;

    fn deref(&self) -> &Reservation {
        &self.memory
    }
}

impl Arena {
    /// Under stress, the helper starts even if pages are quick.
    pub fn new(memory: Reservation, is_stressed: bool) -> Arena {
        let frontier = (memory.range().start + 1).next_multiple_of(HUGE_PAGE);
        Arena { helper: None, may_start_helper: true, is_stressed, frontier, memory }
    }

    /// Says that the pages before `end` need no fetching.
    pub fn skip_to(&mut self, end: usize) {
        self.frontier = end.next_multiple_of(HUGE_PAGE);
    }

    /// Says that the memory before `end` is about to be used.
    #[inline(always)]
    pub fn reach(&mut self, end: usize) {
        if end > self.frontier {
            self.advance(end);
        }
    }

    #[cold]
    fn advance(&mut self, end: usize) {
        let (page, limit) = (self.frontier, self.memory.range().end);
        self.skip_to(end);
        if self.may_start_helper && page < limit {
            // SAFETY: the page is in the reservation.
            unsafe { pages::try_out(page) };
            if pages::are_slow() || self.is_stressed {
                (self.helper, self.may_start_helper) = (Helper::start(), false);
            }
        }
        if let Some(helper) = &self.helper {
            // SAFETY: the pages are in the reservation, which outlives the helper.
            unsafe {
                helper.fetch(page + HUGE_PAGE, (self.frontier + AHEAD).min(page + FURTHEST).min(limit))
            };
        }
    }

    /// Ends the helper's thread, and starts no other.
    pub fn dismiss_helper(&mut self) {
        (self.helper, self.may_start_helper) = (None, false);
    }
}

/// Where huge pages are slow, small ones take the place of the one at `offset`, for which no helper would come in time.
pub(super) fn avoid_slow_page(memory: &Reservation, offset: usize) {
    if pages::are_slow() {
        memory.avoid_huge_pages(offset..offset + HUGE_PAGE);
    }
}

/// The pages that are wanted. Both bounds only rise.
#[derive(Default)]
struct Order {
    start: AtomicUsize,
    end: AtomicUsize,
}

/// The start of the order that ends the helper.
const DISMISSED: usize = usize::MAX;

struct Helper {
    order: Arc<Order>,
    /// It returns its id.
    thread: Option<JoinHandle<i32>>,
}

impl Helper {
    /// `None` if there is no other core, or no thread to be had.
    fn start() -> Option<Helper> {
        const STACK: usize = 64 << 10;
        let (cores, order) = (lisp_os::cores::Cores::others()?, Arc::<Order>::default());
        let shared = order.clone();
        // The thread inherits this, and so is sent no signal.
        let _mask = lisp_os::signals::Mask::block_all();
        let thread = std::thread::Builder::new().stack_size(STACK).spawn(move || serve(&shared)).ok()?;
        // In a virtual machine, Linux would often wake it on the core that is waiting for it.
        cores.confine(&thread);
        Some(Helper { order, thread: Some(thread) })
    }

    /// # Safety
    /// The range stays mapped and writable while the helper lives.
    unsafe fn fetch(&self, start: usize, end: usize) {
        self.order.start.store(start, SeqCst);
        self.order.end.store(end, SeqCst);
        self.thread.iter().for_each(|thread| thread.thread().unpark());
    }
}

fn serve(order: &Order) -> i32 {
    let mut page = 0;
    loop {
        // In this order, an end is never seen without its start.
        let (end, start) = (order.end.load(SeqCst), order.start.load(SeqCst));
        page = page.max(start);
        if page == DISMISSED {
            return lisp_os::fork::thread_id();
        } else if page < end {
            // SAFETY: whoever called `fetch` promised this.
            unsafe { pages::touch(page) };
            page += HUGE_PAGE;
        } else if !pages::touch_announced() {
            std::thread::park();
        }
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.order.start.store(DISMISSED, SeqCst);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            thread.join().into_iter().for_each(lisp_os::fork::await_end_of_thread);
        }
    }
}
