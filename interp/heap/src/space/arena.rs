//! The heap's address space, whose pages a helper thread fetches ahead where that is slow.
//!
//! A fresh huge page costs a tenth of a millisecond. It costs several if the kernel must first compact memory, or if a hypervisor
//! has taken the machine's idle memory back. A run that meets one such page is likely to meet more.

use lisp_os::pages::{HUGE_PAGE, touch, touch_announced};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use tracer::memory::Reservation;

const SLOW_PAGE: Duration = Duration::from_millis(1);
/// How far the helper goes beyond the pages in use, and at most into a large object.
const AHEAD: usize = 2 * HUGE_PAGE;
const FURTHEST: usize = 16 * HUGE_PAGE;

pub(super) struct Arena {
    /// It comes first, so that its thread ends before the memory is unmapped.
    helper: Option<Helper>,
    /// A page that takes this long starts the helper. With `None`, no page does.
    slow_page: Option<Duration>,
    was_first_page_slow: bool,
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
    /// Under stress, every page counts as slow.
    pub fn new(memory: Reservation, is_stressed: bool) -> Arena {
        let frontier = (memory.range().start + 1).next_multiple_of(HUGE_PAGE);
        let slow_page = if is_stressed { Duration::ZERO } else { SLOW_PAGE };
        // SAFETY: a reservation has a first page.
        let was_first_page_slow = unsafe { time_to_touch(memory.range().start) } >= slow_page;
        Arena { helper: None, slow_page: Some(slow_page), was_first_page_slow, frontier, memory }
    }

    /// Says that the pages before `end` need no fetching, and that the next will soon be used.
    pub fn skip_to(&mut self, end: usize) {
        self.frontier = end.next_multiple_of(HUGE_PAGE);
        if self.was_first_page_slow {
            self.start_helper();
        }
        self.fetch(self.frontier..self.frontier + HUGE_PAGE);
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
        let page = std::mem::replace(&mut self.frontier, end.next_multiple_of(HUGE_PAGE));
        let slow_page = self.slow_page.filter(|_| page < self.memory.range().end);
        // SAFETY: the page is in the reservation.
        if slow_page.is_some_and(|slow_page| unsafe { time_to_touch(page) } >= slow_page) {
            self.start_helper();
        }
        self.fetch(page + HUGE_PAGE..(self.frontier + AHEAD).min(page + FURTHEST));
    }

    /// Only the first call does.
    fn start_helper(&mut self) {
        if self.slow_page.take().is_some() {
            self.helper = Helper::start();
        }
    }

    fn fetch(&self, pages: Range<usize>) {
        if let Some(helper) = &self.helper {
            // SAFETY: the pages are in the reservation, which outlives the helper.
            unsafe { helper.fetch(pages.start, pages.end.min(self.memory.range().end)) };
        }
    }

    /// Ends the helper's thread, and starts no other.
    pub fn dismiss_helper(&mut self) {
        (self.helper, self.slow_page) = (None, None);
    }
}

/// # Safety
/// `address` is mapped and writable.
unsafe fn time_to_touch(address: usize) -> Duration {
    let start = Instant::now();
    // SAFETY: the caller's promise.
    unsafe { touch(address) };
    start.elapsed()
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
            unsafe { touch(page) };
            page += HUGE_PAGE;
        } else if !touch_announced() {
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
