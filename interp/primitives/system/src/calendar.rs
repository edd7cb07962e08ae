//! Dates, time zones, and `format-time-string`.

use crate::time::{Time, overflow, prefers_lists};
use jiff::tz::TimeZone;
use lisp_vm::*;
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::One;

pub(crate) const DAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
pub(crate) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const DAY: i64 = 86400;
/// The Gregorian calendar repeats after this many days, which are 400 years.
const CYCLE: i64 = 146_097;

#[derive(Clone)]
enum Zone {
    Fixed(i64, String),
    Rules(TimeZone),
    /// A rule in POSIX syntax, which the C library does not apply before 1970.
    Recurring(TimeZone),
}

#[derive(Default)]
struct LocalZone(Option<Zone>);

fn offset_name(offset: i64, colons: usize, least_parts: usize) -> String {
    let parts = [offset.abs() / 3600, offset.abs() / 60 % 60, offset.abs() % 60];
    let shown = least_parts.max(if parts[2] > 0 { 3 } else { 1 + usize::from(parts[1] > 0) });
    format!(
        "{}{}",
        if offset < 0 { '-' } else { '+' },
        parts[..shown].iter().map(|part| format!("{part:02}")).collect::<Vec<_>>().join(if colons > 0 {
            ":"
        } else {
            ""
        })
    )
}

impl Zone {
    fn named(name: &str) -> Zone {
        let name = name.trim_start_matches(':');
        let unknown = || {
            Zone::Fixed(
                0,
                if name.is_empty() {
                    "UTC".to_owned()
                } else {
                    name.chars().take_while(char::is_ascii_alphabetic).collect()
                },
            )
        };
        if name == "UTC" {
            unknown()
        } else {
            TimeZone::posix(name)
                .map(Zone::Recurring)
                .or_else(|_| TimeZone::get(name).map(Zone::Rules))
                .unwrap_or_else(|_| unknown())
        }
    }

    fn of(vm: &mut Vm, zone: Value) -> Result<Zone> {
        Ok(
            match (
                zone.as_fixnum(),
                zone.as_string(),
                zone.car_safe().as_fixnum().zip(zone.nth(1).as_string()),
            ) {
                _ if zone.is_nil() => vm
                    .extension::<LocalZone>()
                    .0
                    .get_or_insert_with(|| {
                        std::env::var("TZ")
                            .map_or_else(|_| Zone::Rules(TimeZone::system()), |name| Zone::named(&name))
                    })
                    .clone(),
                _ if zone == T || zone == Value::fixnum(0) => Zone::Fixed(0, "GMT".to_owned()),
                _ if zone == sym!(vm, "wall") => Zone::Rules(TimeZone::system()),
                (Some(offset), _, _) if offset.abs() < 100 * DAY => {
                    Zone::Fixed(offset, offset_name(offset, 0, 1))
                }
                (_, Some(name), _) => Zone::named(&name.to_text()),
                (_, _, Some((offset, name))) if offset.abs() < 100 * DAY => {
                    Zone::Fixed(offset, name.to_text())
                }
                _ => return Err(vm.error_about("Invalid time zone specification", &[zone])),
            },
        )
    }

    /// The offset at a moment, whether it is daylight saving, and its name.
    fn at(&self, seconds: i64) -> (i64, bool, String) {
        const KNOWN: i64 = 18 * CYCLE * DAY;
        match self {
            Zone::Fixed(offset, name) => (*offset, false, name.clone()),
            Zone::Recurring(_) if seconds < 0 => self.at(0),
            Zone::Rules(rules) | Zone::Recurring(rules) => {
                let moment =
                    if seconds > KNOWN { KNOWN + seconds % (CYCLE * DAY) } else { seconds.max(-KNOWN) };
                let info = rules.to_offset_info(jiff::Timestamp::from_second(moment).unwrap_or_default());
                (info.offset().seconds().into(), info.dst().is_dst(), info.abbreviation().to_owned())
            }
        }
    }
}

/// The days from the epoch to the first of a month, which counts from zero and may be out of range.
fn days_before(year: i64, month: i64) -> i64 {
    let (year, month) = (year + (month - 2).div_euclid(12), (month - 2).rem_euclid(12));
    year * 365 + year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400) + (153 * month + 2) / 5
        - 719_468
}

struct Date {
    seconds: i64,
    nanoseconds: i64,
    year: i64,
    month: i64,
    day: i64,
    /// Days since the epoch, and seconds since midnight.
    days: i64,
    clock: i64,
    zone: (i64, bool, String),
}

fn year_of(days: i64) -> i64 {
    let guess = 1970 + (days * 400).div_euclid(CYCLE);
    (guess - 1..=guess + 1).rfind(|&year| days_before(year, 0) <= days).unwrap_or(guess)
}

impl Date {
    fn of(vm: &mut Vm, time: &Time, zone: Value) -> Result<Date> {
        let (seconds, nanoseconds) = time.split(vm)?;
        if seconds.unsigned_abs() > 67_768_036_191_676_799 {
            return Err(overflow(vm));
        }
        let zone = Zone::of(vm, zone)?.at(seconds);
        let (days, clock) = (seconds + zone.0).div_mod_floor(&DAY);
        let year = year_of(days);
        let month = (0..12).rfind(|&month| days_before(year, month) <= days).unwrap_or(0);
        Ok(Date {
            seconds,
            nanoseconds,
            year,
            month: month + 1,
            day: days - days_before(year, month) + 1,
            days,
            clock,
            zone,
        })
    }

    fn weekday(&self) -> i64 {
        (self.days + 4).rem_euclid(7)
    }

    /// The number that a conversion shows, its width and its padding.
    fn number(&self, letter: char) -> Option<(i64, usize, char)> {
        let (hour, ordinal, from_monday) =
            (self.clock / 3600, self.days - days_before(self.year, 0), (self.weekday() + 6) % 7);
        let thursday = self.days - from_monday + 3;
        Some(match letter {
            'Y' => (self.year, 1, '0'),
            'G' => (year_of(thursday), 1, '0'),
            'C' => (self.year.div_euclid(100), 2, '0'),
            'y' => (self.year.rem_euclid(100), 2, '0'),
            'g' => (year_of(thursday).rem_euclid(100), 2, '0'),
            'm' => (self.month, 2, '0'),
            'q' => ((self.month + 2) / 3, 1, '0'),
            'd' => (self.day, 2, '0'),
            'e' => (self.day, 2, ' '),
            'j' => (ordinal + 1, 3, '0'),
            'u' => (from_monday + 1, 1, '0'),
            'w' => (self.weekday(), 1, '0'),
            'U' => ((ordinal + 7 - self.weekday()) / 7, 2, '0'),
            'W' => ((ordinal + 7 - from_monday) / 7, 2, '0'),
            'V' => ((thursday - days_before(year_of(thursday), 0)) / 7 + 1, 2, '0'),
            'H' => (hour, 2, '0'),
            'k' => (hour, 2, ' '),
            'I' => ((hour + 11) % 12 + 1, 2, '0'),
            'l' => ((hour + 11) % 12 + 1, 2, ' '),
            'M' => (self.clock / 60 % 60, 2, '0'),
            'S' => (self.clock % 60, 2, '0'),
            's' => (self.seconds, 1, '0'),
            _ => return None,
        })
    }

    fn text(&self, letter: char) -> Option<String> {
        let (day, month, is_morning) =
            (DAYS[self.weekday() as usize], MONTHS[self.month as usize - 1], self.clock < DAY / 2);
        Some(self.format(match letter {
            'a' => &day[..3],
            'A' => day,
            'b' | 'h' => &month[..3],
            'B' => month,
            'p' => {
                if is_morning {
                    "AM"
                } else {
                    "PM"
                }
            }
            'P' => {
                if is_morning {
                    "am"
                } else {
                    "pm"
                }
            }
            'c' => "%a %b %e %H:%M:%S %Y",
            'D' | 'x' => "%m/%d/%y",
            'F' => "%4Y-%m-%d",
            'R' => "%H:%M",
            'T' | 'X' => "%H:%M:%S",
            'r' => "%I:%M:%S %p",
            'n' => "\n",
            't' => "\t",
            '%' => "%",
            'Z' => return Some(self.zone.2.clone()),
            _ => return None,
        }))
    }

    fn conversion(&self, flags: &str, width: Option<usize>, colons: usize, letter: char) -> Option<String> {
        let style = flags.chars().rfind(|flag| "-_0+".contains(*flag));
        let padded = |sign: &str, digits: &str, least: usize, fill: char| {
            let fill = match style {
                Some('_') => " ",
                Some('-') => "",
                Some(_) => "0",
                None => {
                    if fill == '0' {
                        "0"
                    } else {
                        " "
                    }
                }
            };
            let padding = fill.repeat(width.unwrap_or(least).saturating_sub(sign.len() + digits.len()));
            if fill == "0" { [sign, &padding, digits].concat() } else { [&padding, sign, digits].concat() }
        };
        if let Some((number, least, fill)) = self.number(letter) {
            return Some(padded(if number < 0 { "-" } else { "" }, &number.abs().to_string(), least, fill));
        }
        Some(match letter {
            'N' => {
                let digits = format!("{:0<1$.1$}", format!("{:09}", self.nanoseconds), width.unwrap_or(9));
                let kept = &digits[..digits.trim_end_matches('0').len().max(1)];
                match style {
                    Some('-') => kept.to_owned(),
                    Some('_') => format!("{kept:<0$}", digits.len()),
                    _ => digits,
                }
            }
            'z' => {
                let (name, parts) = (
                    offset_name(
                        self.zone.0 - if colons < 2 { self.zone.0 % 60 } else { 0 },
                        colons,
                        [2, 2, 3, 1][colons.min(3)],
                    ),
                    if colons == 0 { 1 } else { 2 },
                );
                let digits = name[1..].trim_start_matches('0');
                padded(
                    &name[..1],
                    &format!(
                        "{}{digits}",
                        if digits.is_empty() || parts == 2 && digits.starts_with(':') { "0" } else { "" }
                    ),
                    name.len(),
                    '0',
                )
            }
            _ => match padded("", &self.text(letter)?, 0, ' ') {
                text if flags.contains('#') && "pZ".contains(letter) => text.to_lowercase(),
                text if flags.contains(['^', '#']) && letter != 'P' => text.to_uppercase(),
                text => text,
            },
        })
    }

    fn format(&self, template: &str) -> String {
        let (mut out, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once('%') {
            let mut tail = after;
            let mut take = |set: &str| {
                let taken;
                (taken, tail) = tail.split_at(tail.find(|char| !set.contains(char)).unwrap_or(tail.len()));
                taken
            };
            let (flags, width, colons, _) =
                (take("-_0^#+"), take("0123456789").parse::<u16>().ok(), take(":").len(), take("EO"));
            let converted = tail
                .chars()
                .next()
                .and_then(|letter| self.conversion(flags, width.map(usize::from), colons, letter));
            rest = if converted.is_some() { &tail[1..] } else { after };
            out.extend([before, converted.as_deref().unwrap_or("%")]);
        }
        out + rest
    }
}

#[primitive("format-time-string")]
fn format_time_string(vm: &mut Vm, template: LispString, time: OrNil, zone: OrNil) -> Result<LispString> {
    vm.check(time)
        .and_then(|time| Date::of(vm, &time, zone))
        .map(|date| vm.string(&date.format(&template.to_text())))
}

#[primitive("current-time-string")]
fn current_time_string(vm: &mut Vm, time: OrNil, zone: OrNil) -> Result<LispString> {
    vm.check(time).and_then(|time| Date::of(vm, &time, zone)).map(|date| vm.string(&date.format("%c")))
}

#[primitive("current-time-zone")]
fn current_time_zone(vm: &mut Vm, time: OrNil, zone: OrNil) -> Result<Value> {
    vm.check(time)
        .and_then(|time| Date::of(vm, &time, zone))
        .map(|date| list!(vm, date.zone.0, &*date.zone.2))
}

#[primitive("set-time-zone-rule")]
fn set_time_zone_rule(vm: &mut Vm, zone: Value) -> Result<()> {
    let zone = zone.or(sym!(vm, "wall"));
    Zone::of(vm, zone).map(|zone| vm.extension::<LocalZone>().0 = Some(zone))
}

#[primitive("decode-time")]
fn decode_time(vm: &mut Vm, time: OrNil, zone: OrNil, form: OrNil) -> Result<Value> {
    let time: Time = vm.check(time)?;
    let date = Date::of(vm, &time, zone)?;
    let second = match form == T && !time.hertz.is_one() {
        true => Time { ticks: time.ticks.mod_floor(&time.hertz) + &time.hertz * (date.clock % 60), ..time }
            .to_ratio(vm),
        false => Value::fixnum(date.clock % 60),
    };
    Ok(list!(
        vm,
        second,
        date.clock / 60 % 60,
        date.clock / 3600,
        date.day,
        date.month,
        date.year,
        date.weekday(),
        date.zone.1,
        date.zone.0
    ))
}

#[primitive("encode-time")]
fn encode_time(vm: &mut Vm, first: Value, rest: &[Value]) -> Result<Value> {
    let fields: Vec<Value> =
        if rest.is_empty() { first.items().collect() } else { [&[first], rest].concat() };
    let (saving, zone) = match fields[..] {
        [_, _, _, _, _, _, _, saving, zone, ..] if rest.is_empty() => (saving, zone),
        [_, _, _, _, _, _, .., zone] if !rest.is_empty() => (Value::fixnum(-1), zone),
        [_, _, _, _, _, _] => (Value::fixnum(-1), NIL),
        _ if rest.is_empty() => return Err(vm.wrong_type("consp", NIL)),
        _ => return Err(signal!(vm, "wrong-number-of-arguments", sym!(vm, "encode-time"), fields.len())),
    };
    let mut numbers = [0; 5];
    for (number, &field) in numbers.iter_mut().zip(&fields[1..]) {
        *number = Some(vm.check::<Fixnum>(field)?.0)
            .filter(|number| number.abs() < 1 << 32)
            .ok_or_else(|| overflow(vm))?;
    }
    let ([minute, hour, day, month, year], second, zone): (_, Time, _) =
        (numbers, vm.check(fields[0])?, Zone::of(vm, zone)?);
    let whole =
        Some(second.split(vm)?.0).filter(|whole| whole.abs() < 1 << 40).ok_or_else(|| overflow(vm))?;
    let local = (days_before(year, month - 1) + day - 1) * DAY + hour * 3600 + minute * 60;
    // Around a change of offset there are two readings, or none.
    let near = [-DAY, DAY, 182 * DAY].map(|shift| zone.at(local + whole + shift));
    let wanted = near.iter().find(|other| saving.is_symbol() && other.1 == saving.is_non_nil());
    let offset = wanted
        .or(near.iter().find(|other| zone.at(local + whole - other.0).0 == other.0))
        .unwrap_or(&near[0])
        .0;
    let time = Time { ticks: second.ticks + &second.hertz * BigInt::from(local - offset), ..second };
    Ok(match time.hertz.is_one() {
        true if prefers_lists(vm) => {
            Some(time.to_list(vm)).map_or(NIL, |list| vm.list_of(list.items().take(2)))
        }
        true => vm.integer_of_big_int(&time.ticks),
        false => time.to_ratio(vm),
    })
}
