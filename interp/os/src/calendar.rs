//! Between seconds and dates, by the C library's rules for time zones.

use crate::{c_string, copy_of};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::sync::Mutex;

unsafe extern "C" {
    fn tzset();
}

pub const YEAR_BASE: i64 = 1900;

/// The rule that the C library has read last. Whoever changes `TZ` holds this lock.
static LOADED: Mutex<Option<Option<Vec<u8>>>> = Mutex::new(None);

#[derive(Clone, PartialEq)]
pub enum Zone {
    Universal,
    /// A value of `TZ`, or none for the machine's own zone.
    Rule(Option<Vec<u8>>),
}

pub struct Date {
    /// Its `tm_zone` is null.
    pub fields: libc::tm,
    pub zone_name: Vec<u8>,
}

impl Date {
    pub fn year(&self) -> i64 {
        i64::from(self.fields.tm_year) + YEAR_BASE
    }
}

fn rule_of_environment() -> Option<Vec<u8>> {
    std::env::var_os("TZ").map(OsString::into_vec)
}

fn set_rule(rule: Option<&[u8]>) {
    // SAFETY: Rust's readers of the environment take the lock that these writers take. The C library offers no
    // other way to choose a zone, so C code on other threads must not read the environment meanwhile.
    unsafe {
        match rule {
            Some(rule) => std::env::set_var("TZ", OsStr::from_bytes(c_string(rule).as_bytes())),
            None => std::env::remove_var("TZ"),
        }
    }
}

impl Zone {
    pub fn of_environment() -> Zone {
        let _held = LOADED.lock();
        Zone::Rule(rule_of_environment())
    }

    /// Runs `body` with the C library set to a rule, and leaves the environment as it was.
    fn in_effect<T>(rule: &Option<Vec<u8>>, body: impl FnOnce() -> T) -> T {
        let mut loaded = LOADED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let outer = rule_of_environment();
        let is_foreign = outer != *rule;
        if is_foreign {
            set_rule(rule.as_deref());
        }
        if loaded.as_ref() != Some(rule) {
            // SAFETY: it has no preconditions.
            unsafe { tzset() };
            *loaded = Some(rule.clone());
        }
        let result = body();
        if is_foreign {
            set_rule(outer.as_deref());
        }
        result
    }

    /// None if the year is out of the C library's range.
    pub fn date_at(&self, seconds: i64) -> Option<Date> {
        let convert =
            |function: unsafe extern "C" fn(*const libc::time_t, *mut libc::tm) -> *mut libc::tm| {
                // SAFETY: the structure is valid when zeroed, and the zone's name is copied before the zone changes.
                unsafe {
                    let mut fields: libc::tm = std::mem::zeroed();
                    function(&seconds, &mut fields).as_ref()?;
                    let zone_name = copy_of(std::mem::take(&mut fields.tm_zone));
                    Some(Date { fields, zone_name })
                }
            };
        match self {
            Zone::Universal => convert(libc::gmtime_r),
            Zone::Rule(rule) => Zone::in_effect(rule, || convert(libc::localtime_r)),
        }
    }

    /// The moment of a second, minute, hour, day, month from one, and year, each of which may be out of its range.
    /// Unless `is_summer` says whether daylight saving is meant, the zone decides.
    pub fn seconds_at(&self, parts: [i64; 6], is_summer: Option<bool>) -> Option<i64> {
        let [second, minute, hour, day, month, year] = parts;
        // SAFETY: the structure is valid when zeroed.
        let zeroed: libc::tm = unsafe { std::mem::zeroed() };
        let mut fields = libc::tm {
            tm_sec: second.try_into().ok()?,
            tm_min: minute.try_into().ok()?,
            tm_hour: hour.try_into().ok()?,
            tm_mday: day.try_into().ok()?,
            tm_mon: (month - 1).try_into().ok()?,
            tm_year: (year - YEAR_BASE).try_into().ok()?,
            tm_isdst: is_summer.map_or(-1, i32::from),
            // Only a success overwrites this.
            tm_wday: -1,
            ..zeroed
        };
        // SAFETY: the structure is valid.
        let seconds = unsafe {
            match self {
                Zone::Universal => libc::timegm(&mut fields),
                Zone::Rule(rule) => Zone::in_effect(rule, || libc::mktime(&mut fields)),
            }
        };
        (fields.tm_wday >= 0).then_some(seconds)
    }
}
