//! Between timestamps and dates.

use super::timestamps::{Time, overflow, prefers_lists};
use super::zones::{offset_name, zone_of};
use crate::from_system;
use lisp_os::calendar::{Date, YEAR_BASE};
use lisp_vm::*;
use num_integer::Integer;
use num_traits::One;

pub(super) fn date_of(vm: &mut Vm, seconds: i64, zone: Value) -> Result<Date> {
    zone_of(vm, zone)?.date_at(seconds).ok_or_else(|| overflow(vm))
}

/// The date of a time whose list, if it is one, counts only as far as the seconds.
fn date_to_the_second(vm: &mut Vm, time: Value, zone: Value) -> Result<Date> {
    let time = if time.cdr_safe().is_cons() { vm.list_of(time.items().take(2)) } else { time };
    let (seconds, _) = vm.check::<Time>(time)?.split(vm)?;
    date_of(vm, seconds, zone)
}

#[primitive("current-time-string")]
fn current_time_string(vm: &mut Vm, time: OrNil, zone: OrNil) -> Result<LispString> {
    let date = date_to_the_second(vm, time, zone)?;
    let name = |names: &'static str, index: i32| &names[3 * index as usize..][..3];
    let (fields, year) = (date.fields, date.year());
    let day = name("SunMonTueWedThuFriSat", fields.tm_wday);
    let month = name("JanFebMarAprMayJunJulAugSepOctNovDec", fields.tm_mon);
    let clock = format!("{:02}:{:02}:{:02}", fields.tm_hour, fields.tm_min, fields.tm_sec);
    Ok(vm.string(&format!("{day} {month} {:2} {clock} {year}", fields.tm_mday)))
}

#[primitive("current-time-zone")]
fn current_time_zone(vm: &mut Vm, time: OrNil, zone: OrNil) -> Result<Value> {
    let date = date_to_the_second(vm, time, zone)?;
    let offset = date.fields.tm_gmtoff;
    let name = if date.zone_name.is_empty() {
        vm.string(&offset_name(offset))
    } else {
        from_system(vm, &date.zone_name)?
    };
    Ok(list!(vm, offset, name))
}

#[primitive("decode-time")]
fn decode_time(vm: &mut Vm, time: OrNil, zone: OrNil, form: OrNil) -> Result<Value> {
    let time: Time = vm.check(time)?;
    let (seconds, _) = time.split(vm)?;
    let date = date_of(vm, seconds, zone)?;
    let fields = date.fields;
    let second = match form == T && !time.hertz.is_one() {
        true => Time { ticks: time.ticks.mod_floor(&time.hertz) + &time.hertz * fields.tm_sec, ..time }
            .to_ratio(vm),
        false => Value::fixnum(fields.tm_sec.into()),
    };
    let [minute, hour, day, month, weekday] =
        [fields.tm_min, fields.tm_hour, fields.tm_mday, fields.tm_mon + 1, fields.tm_wday].map(i64::from);
    Ok(list!(
        vm,
        second,
        minute,
        hour,
        day,
        month,
        date.year(),
        weekday,
        fields.tm_isdst > 0,
        fields.tm_gmtoff
    ))
}

/// What `encode-time` is asked: the parts from the second to the year, the flag for daylight saving, and the zone.
fn encoding_request(vm: &mut Vm, first: Value, rest: &[Value]) -> Result<([Value; 6], Option<bool>, Value)> {
    match *rest {
        [] => {}
        [minute, hour, day, month, year, ref more @ ..] => {
            return Ok(([first, minute, hour, day, month, year], None, more.last().copied().unwrap_or(NIL)));
        }
        _ => return Err(signal!(vm, "wrong-number-of-arguments", sym!(vm, "encode-time"), rest.len() + 1)),
    }
    let (mut items, mut tail) = ([NIL; 9], first);
    for (index, item) in items.iter_mut().enumerate() {
        if index == 6 && tail.is_nil() {
            return Ok((std::array::from_fn(|index| first.nth(index)), None, NIL));
        }
        let cell: Cons = vm.check(tail)?;
        (*item, tail) = (cell.car(), cell.cdr());
    }
    let [parts @ .., _weekday, saving, zone] = items;
    let has_rules = !zone.is_fixnum() && !zone.is_cons();
    Ok((parts, (saving.is_symbol() && has_rules).then_some(saving.is_non_nil()), zone))
}

#[primitive("encode-time")]
fn encode_time(vm: &mut Vm, first: Value, rest: &[Value]) -> Result<Value> {
    let (mut parts, is_summer, zone) = encoding_request(vm, first, rest)?;
    let second: Time = vm.check(parts[0])?;
    let (whole, fraction) = second.ticks.div_mod_floor(&second.hertz);
    parts[0] = vm.integer_of_big_int(&whole);
    let mut numbers = [0; 6];
    for ((number, part), base) in numbers.iter_mut().zip(parts).zip([0, 0, 0, 0, 1, YEAR_BASE]) {
        *number = vm.check::<Fixnum>(part)?.0;
        i32::try_from(*number - base).map_err(|_| overflow(vm))?;
    }
    let seconds = zone_of(vm, zone)?.seconds_at(numbers, is_summer).ok_or_else(|| overflow(vm))?;
    Ok(match second.hertz.is_one() {
        true if prefers_lists(vm) => list!(vm, seconds >> 16, seconds & 0xFFFF),
        true => value!(vm, seconds),
        false => Time { ticks: fraction + &second.hertz * seconds, ..second }.to_ratio(vm),
    })
}
