//! The time of day.

use lisp_vm::{Kind, Result, Value, Vm, primitive};
use num_traits::ToPrimitive;
use std::time::{Duration, SystemTime};

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The time as (HIGH LOW MICROSECONDS PICOSECONDS).
#[primitive("current-time")]
fn current_time(vm: &mut Vm) -> Value {
    let now = now();
    let (seconds, nanoseconds) = (now.as_secs() as i64, i64::from(now.subsec_nanos()));
    vm.list(
        &[seconds >> 16, seconds & 0xFFFF, nanoseconds / 1000, nanoseconds % 1000 * 1000].map(Value::fixnum),
    )
}

fn integer(value: Value) -> Option<f64> {
    match value.kind() {
        Kind::Fixnum(number) => Some(number as f64),
        Kind::Bignum(number) => number.to_big_int().to_f64(),
        _ => None,
    }
}

/// The seconds of a number, a (TICKS . HERTZ), or a list like that of `current-time`.
fn seconds(time: Value) -> Option<f64> {
    let Some(pair) = time.as_cons() else { return time.as_float().or_else(|| integer(time)) };
    if !pair.cdr().is_cons() {
        return Some(integer(pair.car())? / integer(pair.cdr()).filter(|&hertz| hertz > 0.0)?);
    }
    let mut parts = [0.0; 4];
    for (part, value) in parts.iter_mut().zip(time.items()) {
        *part = integer(value)?;
    }
    let [high, low, microseconds, picoseconds] = parts;
    Some(high * 65536.0 + low + (microseconds * 1e6 + picoseconds) / 1e12)
}

#[primitive("float-time")]
fn float_time(vm: &mut Vm, time: Option<Value>) -> Result<f64> {
    time.map_or(Some(now().as_secs_f64()), seconds).ok_or_else(|| vm.error("Invalid time specification"))
}
