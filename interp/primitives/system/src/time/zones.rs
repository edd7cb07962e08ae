//! Lisp's ways to name a time zone.

use crate::to_system;
use lisp_os::calendar::Zone;
use lisp_vm::*;

struct LocalZone(Zone);

impl Default for LocalZone {
    fn default() -> LocalZone {
        LocalZone(Zone::of_environment())
    }
}

/// Such as `+01` or `-0330`.
pub(super) fn offset_name(offset: i64) -> String {
    let (sign, size) = (if offset < 0 { '-' } else { '+' }, offset.unsigned_abs());
    match (size / 3600, size / 60 % 60, size % 60) {
        (hours, 0, 0) => format!("{sign}{hours:02}"),
        (hours, minutes, 0) => format!("{sign}{hours:02}{minutes:02}"),
        (hours, minutes, seconds) => format!("{sign}{hours:02}{minutes:02}{seconds:02}"),
    }
}

/// The rule for a constant offset. POSIX counts westwards.
fn fixed(offset: i64, name: &[u8]) -> Zone {
    let (sign, size) = (if offset < 0 { "" } else { "-" }, offset.unsigned_abs());
    let amount = format!("{sign}{}:{:02}:{:02}", size / 3600, size / 60 % 60, size % 60);
    Zone::Rule(Some([b"<", name, b">", amount.as_bytes()].concat()))
}

pub(super) fn zone_of(vm: &mut Vm, zone: Value) -> Result<Zone> {
    Ok(match (zone.as_fixnum(), zone.as_string(), zone.car_safe().as_fixnum()) {
        _ if zone.is_nil() => vm.extension::<LocalZone>().0.clone(),
        _ if zone == T || zone == Value::fixnum(0) => Zone::Universal,
        _ if zone == sym!(vm, "wall") => Zone::Rule(None),
        (Some(offset), ..) => fixed(offset, offset_name(offset).as_bytes()),
        (_, Some(rule), _) => Zone::Rule(Some(to_system(vm, rule)?)),
        (.., Some(offset)) if zone.cdr_safe().is_cons() => {
            fixed(offset, &vm.check(zone.nth(1)).and_then(|name| to_system(vm, name))?)
        }
        _ => return Err(vm.error_about("Invalid time zone specification", &[zone])),
    })
}

#[primitive("set-time-zone-rule")]
fn set_time_zone_rule(vm: &mut Vm, zone: Value) -> Result<()> {
    let zone = zone.or(sym!(vm, "wall"));
    zone_of(vm, zone).map(|zone| vm.extension::<LocalZone>().0 = zone)
}
