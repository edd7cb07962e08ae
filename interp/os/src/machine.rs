//! The machine's processors, load and clocks.

use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;

pub fn load_averages() -> Option<[f64; 3]> {
    let mut loads = [0.0; 3];
    // SAFETY: the array has room for the three numbers that are asked for.
    (unsafe { libc::getloadavg(loads.as_mut_ptr(), 3) } == 3).then_some(loads)
}

pub fn installed_processors() -> usize {
    // SAFETY: this only asks a question.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_CONF) }.max(1) as usize
}

/// The processors that this process may run on. A cgroup's quota does not count, as it does for Rust's own answer.
pub fn usable_processors() -> usize {
    // SAFETY: the set is valid when zeroed, and its size is passed with it.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        match libc::sched_getaffinity(0, size_of_val(&set), &mut set) {
            0 => libc::CPU_COUNT(&set).max(1) as usize,
            _ => installed_processors(),
        }
    }
}

/// The seconds and nanoseconds of the clock that stamps files. No change from now on gets an earlier time.
pub fn file_clock() -> (i64, i64) {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is a valid place for the answer, and stays zero on failure.
    unsafe { libc::clock_gettime(libc::CLOCK_REALTIME_COARSE, &mut now) };
    (now.tv_sec, now.tv_nsec)
}

fn recorded_boot() -> Option<i64> {
    // SAFETY: only `boot_time` gets here, once, and each record is read before the next call overwrites it.
    unsafe {
        libc::setutxent();
        let records =
            std::iter::from_fn(|| libc::getutxent().as_ref().map(|at| (at.ut_type, at.ut_tv.tv_sec)));
        let last = records.filter(|record| record.0 == libc::BOOT_TIME).last();
        libc::endutxent();
        #[allow(clippy::useless_conversion, reason = "the field is narrower on some processors")]
        last.map(|record| i64::from(record.1))
    }
}

fn boot_by_files() -> Option<i64> {
    const EARLIEST_CREDIBLE: i64 = 1_122_334_455;
    ["/var/lib/systemd/random-seed", "/var/lib/urandom/random-seed", "/var/lib/random-seed", "/var/run/utmp"]
        .into_iter()
        .filter_map(|file| Some(std::fs::metadata(file).ok()?.mtime()))
        .find(|&time| time >= EARLIEST_CREDIBLE)
}

fn boot_by_clock() -> Option<i64> {
    let mut uptime = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `uptime` is a valid place for the answer.
    (unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut uptime) } == 0).then_some(())?;
    let uptime = std::time::Duration::new(uptime.tv_sec as u64, uptime.tv_nsec as u32);
    Some(std::time::UNIX_EPOCH.elapsed().ok()?.checked_sub(uptime)?.as_secs() as i64)
}

/// In seconds. It must come from where Emacs takes it, or each would take the other's locks for stale.
pub fn boot_time() -> Option<i64> {
    static TIME: OnceLock<Option<i64>> = OnceLock::new();
    *TIME.get_or_init(|| recorded_boot().or_else(boot_by_files).or_else(boot_by_clock))
}
