//! Which cores a thread runs on.

use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;

pub struct Cores(libc::cpu_set_t);

impl Cores {
    /// Those that this thread may use and is not on now, if there are any.
    pub fn others() -> Option<Cores> {
        // SAFETY: the set is valid when zeroed, and the kernel is told its size. It has the present core if that call succeeds.
        unsafe {
            let mut set = std::mem::zeroed();
            (libc::sched_getaffinity(0, size_of_val(&set), &mut set) == 0).then_some(())?;
            libc::CPU_CLR(usize::try_from(libc::sched_getcpu()).ok()?, &mut set);
            (libc::CPU_COUNT(&set) > 0).then_some(Cores(set))
        }
    }

    /// Keeps a thread on these cores, unless the system refuses.
    pub fn confine<T>(&self, thread: &JoinHandle<T>) {
        // SAFETY: the thread has not been joined, and the size is that of the set.
        unsafe { libc::pthread_setaffinity_np(thread.as_pthread_t() as _, size_of_val(&self.0), &self.0) };
    }
}
