//! `format-time-string`. Words come from the locale; numbers, flags and widths are as in GNU's `date`.

use super::calendar::date_of;
use super::timestamps::Time;
use crate::{from_system, to_system};
use lisp_os::calendar::Date;
use lisp_os::locale::Locale;
use lisp_vm::*;

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    None,
    Spaces,
    Zeros,
    /// Zeros, and a plus sign before a year that is wider than usual.
    SignedZeros,
}

/// A `%` and what follows it.
#[derive(Clone, Copy, Default)]
struct Conversion {
    padding: Option<Padding>,
    upcases: bool,
    swaps_case: bool,
    width: Option<usize>,
    /// `E` or `O`, for the locale's eras or digits.
    modifier: Option<u8>,
    colons: usize,
    letter: u8,
}

impl Conversion {
    /// Reads what follows a `%`, and says how long that is. The letter is zero if the text ends first.
    fn parse(text: &[u8]) -> (Conversion, usize) {
        let mut conversion = Conversion::default();
        let flags = text.iter().take_while(|byte| b"_-+0^#".contains(byte)).count();
        for flag in &text[..flags] {
            match flag {
                b'^' => conversion.upcases = true,
                b'#' => conversion.swaps_case = true,
                b'_' => conversion.padding = Some(Padding::Spaces),
                b'-' => conversion.padding = Some(Padding::None),
                b'+' => conversion.padding = Some(Padding::SignedZeros),
                _ => conversion.padding = Some(Padding::Zeros),
            }
        }
        let mut len = flags;
        while let Some(digit) = text.get(len).filter(|byte| byte.is_ascii_digit()) {
            let width = conversion.width.unwrap_or(0) * 10 + usize::from(digit - b'0');
            (conversion.width, len) = (Some(width.min(i32::MAX as usize)), len + 1);
        }
        conversion.modifier = text.get(len).copied().filter(|byte| b"EO".contains(byte));
        len += usize::from(conversion.modifier.is_some());
        let colons = text[len..].iter().take_while(|&&byte| byte == b':').count();
        if text.get(len + colons) == Some(&b'z') {
            (conversion.colons, len) = (colons, len + colons);
        }
        // Only a bare `%%` is a percent sign. After flags, the second starts the next conversion.
        conversion.letter = text.get(len).copied().filter(|&letter| letter != b'%' || len == 0).unwrap_or(0);
        (conversion, len + usize::from(conversion.letter != 0))
    }

    fn takes_its_modifier(self) -> bool {
        match self.modifier {
            Some(b'E') => !b"aAbBhDdeFHIkljMmNSUVgGWw".contains(&self.letter),
            Some(_) => !b"aAcxDFXY".contains(&self.letter),
            None => true,
        }
    }

    fn pad(self, text: Vec<u8>) -> Vec<u8> {
        let fill = match self.padding {
            Some(Padding::None) => return text,
            Some(Padding::Zeros | Padding::SignedZeros) => b'0',
            _ => b' ',
        };
        [vec![fill; self.width.unwrap_or(0).saturating_sub(text.len())], text].concat()
    }

    fn number(self, sign: &str, digits: String, usual_width: usize) -> Vec<u8> {
        let missing = self.width.unwrap_or(usual_width).saturating_sub(sign.len() + digits.len());
        match self.padding {
            Some(Padding::None) => format!("{sign}{digits}"),
            Some(Padding::Spaces) => format!("{}{sign}{digits}", " ".repeat(missing)),
            _ => format!("{sign}{}{digits}", "0".repeat(missing)),
        }
        .into()
    }
}

struct Moment<'a> {
    seconds: i64,
    nanoseconds: i64,
    date: Date,
    locale: &'a Locale,
}

fn days_in(year: i64) -> i64 {
    365 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0))
}

impl Moment<'_> {
    /// The year that this week's Thursday is in, and the week's number there.
    fn iso_week(&self) -> (i64, i64) {
        let (fields, year) = (&self.date.fields, self.date.year());
        let (year, thursday) = match i64::from(fields.tm_yday - (fields.tm_wday + 6) % 7 + 3) {
            day if day < 0 => (year - 1, day + days_in(year - 1)),
            day if day >= days_in(year) => (year + 1, day - days_in(year)),
            day => (year, day),
        };
        (year, thursday / 7 + 1)
    }

    /// The number that a letter stands for, and its usual width.
    fn count(&self, letter: u8) -> Option<(i64, usize)> {
        let fields = &self.date.fields;
        let from_monday = (fields.tm_wday + 6) % 7;
        let (number, width) = match letter {
            b'S' => (fields.tm_sec, 2),
            b'M' => (fields.tm_min, 2),
            b'H' | b'k' => (fields.tm_hour, 2),
            b'I' | b'l' => ((fields.tm_hour + 11) % 12 + 1, 2),
            b'd' | b'e' => (fields.tm_mday, 2),
            b'j' => (fields.tm_yday + 1, 3),
            b'u' => (from_monday + 1, 1),
            b'w' => (fields.tm_wday, 1),
            b'U' => ((fields.tm_yday + 7 - fields.tm_wday) / 7, 2),
            b'W' => ((fields.tm_yday + 7 - from_monday) / 7, 2),
            b'm' => (fields.tm_mon + 1, 2),
            b'q' => (fields.tm_mon / 3 + 1, 1),
            b'V' => return Some((self.iso_week().1, 2)),
            b's' => return Some((self.seconds, 1)),
            _ => return None,
        };
        Some((number.into(), width))
    }

    fn year(&self, conversion: Conversion) -> Vec<u8> {
        let year =
            if matches!(conversion.letter, b'G' | b'g') { self.iso_week().0 } else { self.date.year() };
        let (is_negative, size, width) = match conversion.letter {
            b'C' => (year < 0, year.abs() / 100, 2),
            b'y' | b'g' => (false, year.abs() % 100, 2),
            _ => (year < 0, year.abs(), 4),
        };
        if conversion.modifier == Some(b'O') && !is_negative {
            return self.word(conversion);
        }
        let digits = size.to_string();
        let is_wide = digits.len().max(conversion.width.unwrap_or(0)) > width;
        let plus = if conversion.padding == Some(Padding::SignedZeros) && is_wide { "+" } else { "" };
        conversion.number(if is_negative { "-" } else { plus }, digits, width)
    }

    fn offset(&self, conversion: Conversion) -> Option<Vec<u8>> {
        let offset = self.date.fields.tm_gmtoff;
        let (hours, minutes, seconds) = (offset.abs() / 3600, offset.abs() / 60 % 60, offset.abs() % 60);
        let (digits, width) = match (conversion.colons, minutes, seconds) {
            (0, ..) => ((hours * 100 + minutes).to_string(), 5),
            (3, 0, 0) => (hours.to_string(), 3),
            (1, ..) | (3, _, 0) => (format!("{hours}:{minutes:02}"), 6),
            (2 | 3, ..) => (format!("{hours}:{minutes:02}:{seconds:02}"), 9),
            _ => return None,
        };
        // A zone that is named -00 has no known offset.
        let is_negative = offset < 0 || offset == 0 && self.date.zone_name.starts_with(b"-");
        if conversion.modifier == Some(b'O') && !is_negative {
            let letter = if conversion.colons > 0 { b':' } else { b'z' };
            return Some(self.word(Conversion { letter, ..conversion }));
        }
        Some(conversion.number(if is_negative { "-" } else { "+" }, digits, width))
    }

    /// Its padding goes on the right.
    fn fraction(&self, conversion: Conversion) -> Vec<u8> {
        let width = conversion.width.filter(|&width| width > 0).unwrap_or(9);
        let mut digits = format!("{:09}", self.nanoseconds);
        digits.truncate(width);
        digits.truncate(digits.trim_end_matches('0').len().max(1));
        let fill = match conversion.padding {
            Some(Padding::None) => "",
            Some(Padding::Spaces) => " ",
            _ => "0",
        };
        format!("{digits}{}", fill.repeat(width - digits.len())).into()
    }

    fn cased(&self, conversion: Conversion, mut text: Vec<u8>) -> Vec<u8> {
        let Conversion { letter, swaps_case, upcases, .. } = conversion;
        if letter == b'P' || swaps_case && b"pZ".contains(&letter) {
            self.locale.change_case(&mut text, false);
        } else if upcases || swaps_case && b"aAbBh".contains(&letter) {
            self.locale.change_case(&mut text, true);
        }
        conversion.pad(text)
    }

    fn word(&self, conversion: Conversion) -> Vec<u8> {
        let letter = if conversion.letter == b'P' { b'p' } else { conversion.letter };
        let template: Vec<u8> =
            [Some(b'%'), conversion.modifier, Some(letter)].into_iter().flatten().collect();
        self.cased(conversion, self.locale.format_date(&template, &self.date))
    }

    /// Several numbers. A year among them is padded as `year` says.
    fn series(&self, letters: &[u8], separator: u8, year: Conversion) -> Vec<u8> {
        let part = |&letter: &u8| match letter {
            b'Y' | b'y' => Some(self.year(Conversion { letter, ..year })),
            _ => self.convert(Conversion { letter, ..Conversion::default() }),
        };
        letters.iter().filter_map(part).collect::<Vec<_>>().join(&separator)
    }

    /// None if there is no such conversion.
    fn convert(&self, mut conversion: Conversion) -> Option<Vec<u8>> {
        let Conversion { letter, modifier, padding, width, .. } = conversion;
        let bare = Conversion { padding, ..Conversion::default() };
        Some(match letter {
            _ if !conversion.takes_its_modifier() => return None,
            b'%' => vec![b'%'],
            b'n' => conversion.pad(vec![b'\n']),
            b't' => conversion.pad(vec![b'\t']),
            b'a' | b'A' | b'b' | b'B' | b'h' | b'c' | b'p' | b'P' | b'r' | b'x' | b'X' => {
                self.word(conversion)
            }
            b'C' | b'y' | b'Y' if modifier == Some(b'E') => self.word(conversion),
            b'C' | b'y' | b'Y' | b'g' | b'G' => self.year(conversion),
            b'D' => conversion.pad(self.series(b"mdy", b'/', bare)),
            b'R' => conversion.pad(self.series(b"HM", b':', bare)),
            b'T' => conversion.pad(self.series(b"HMS", b':', bare)),
            b'F' => {
                let year = match (padding, width) {
                    (None, None) => Conversion { padding: Some(Padding::SignedZeros), ..bare },
                    _ => {
                        Conversion { width: Some(width.unwrap_or(0).saturating_sub("-mm-dd".len())), ..bare }
                    }
                };
                self.series(b"Ymd", b'-', year)
            }
            b'N' => self.fraction(conversion),
            b'z' => self.offset(conversion)?,
            b'Z' => self.cased(conversion, self.date.zone_name.clone()),
            _ => {
                let (number, usual_width) = self.count(letter)?;
                conversion.padding = padding.or(b"ekl".contains(&letter).then_some(Padding::Spaces));
                if modifier == Some(b'O') && letter != b's' {
                    return Some(self.word(conversion));
                }
                conversion.number(
                    if number < 0 { "-" } else { "" },
                    number.unsigned_abs().to_string(),
                    usual_width,
                )
            }
        })
    }
}

#[primitive("format-time-string")]
fn format_time_string(vm: &mut Vm, template: Value, time: OrNil, zone: OrNil) -> Result<LispString> {
    let (seconds, nanoseconds) = vm.check::<Time>(time)?.split(vm)?;
    let template = vm.check(template).and_then(|template| to_system(vm, template))?;
    let (date, locale) = (date_of(vm, seconds, zone)?, crate::host::locale::for_time(vm));
    let (moment, mut text, mut rest) =
        (Moment { seconds, nanoseconds, date, locale: &locale }, Vec::new(), &*template);
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        let (conversion, len) = Conversion::parse(&rest[start + 1..]);
        let (written, after) = rest.split_at(start + 1 + len);
        vm.check_room(text.len() + conversion.width.unwrap_or(0), 2)?;
        text.extend_from_slice(&written[..start]);
        // An unknown conversion stands for itself, though a month's has already taken note of a `#`.
        let upcases = conversion.upcases || conversion.swaps_case && b"bh".contains(&conversion.letter);
        let unknown =
            || moment.cased(Conversion { letter: 0, upcases, ..conversion }, written[start..].to_vec());
        text.extend(moment.convert(conversion).unwrap_or_else(unknown));
        rest = after;
    }
    text.extend_from_slice(rest);
    from_system(vm, &text)
}
