//! The syntax of Lisp numbers: scanning them, and writing floats.

use std::fmt::{Display, LowerExp};
use std::io::Write;

/// The bits of a quiet NaN that its syntax spells out.
const NAN_PAYLOAD: u64 = (1 << 51) - 1;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Number<'a> {
    Small(i64),
    /// An integer too large for `Small`. The digits are ASCII, and valid in the radix.
    Large {
        negative: bool,
        digits: &'a [u8],
        radix: u32,
    },
    Float(f64),
}

/// The number that all of `text` spells.
pub fn parse(text: &[u8], radix: u32) -> Option<Number<'_>> {
    parse_prefix(text, radix).filter(|&(_, len)| len == text.len()).map(|(number, _)| number)
}

/// The longest number that starts `text`, and its length. Only radix 10 has floats.
pub fn parse_prefix(text: &[u8], radix: u32) -> Option<(Number<'_>, usize)> {
    let skip_sign = |at: usize| at + usize::from(matches!(text.get(at), Some(b'+' | b'-')));
    let skip_digits =
        |at: usize| at + text[at..].iter().take_while(|&&byte| char::from(byte).is_digit(radix)).count();
    let (negative, start) = (text.first() == Some(&b'-'), skip_sign(0));
    let digits = &text[start..skip_digits(start)];
    let after_point = start + digits.len() + usize::from(text.get(start + digits.len()) == Some(&b'.'));
    let mut end = if radix == 10 { skip_digits(after_point) } else { after_point };
    if digits.is_empty() && end == after_point {
        return None;
    }
    let signed = |magnitude: f64| Number::Float(if negative { -magnitude } else { magnitude });
    if radix == 10 && matches!(text.get(end), Some(b'e' | b'E')) {
        let exponent = skip_sign(end + 1);
        if text[end + 1..].starts_with(b"+INF") {
            return Some((signed(f64::INFINITY), end + 5));
        } else if text[end + 1..].starts_with(b"+NaN") {
            let push = |sum: u64, digit: &u8| sum.wrapping_mul(10).wrapping_add((digit - b'0').into());
            let payload = digits.iter().fold(0, push) & NAN_PAYLOAD;
            return Some((signed(f64::from_bits(0x7FF8 << 48 | payload)), end + 5));
        } else if skip_digits(exponent) > exponent {
            end = skip_digits(exponent);
        }
    }
    if end > after_point {
        return Some((signed(std::str::from_utf8(&text[start..end]).ok()?.parse().ok()?), end));
    }
    let small = digits.iter().try_fold(0i64, |sum, &digit| {
        sum.checked_mul(radix.into())?.checked_add(char::from(digit).to_digit(radix)?.into())
    });
    let number = match small {
        Some(magnitude) => Number::Small(if negative { -magnitude } else { magnitude }),
        None => Number::Large { negative, digits, radix },
    };
    Some((number, end))
}

/// Writes `number` in decimal at the end of `buffer`, and returns that part.
#[inline]
pub fn decimal(buffer: &mut [u8; 20], number: i64) -> &[u8] {
    let (mut start, mut rest) = (buffer.len(), number.unsigned_abs());
    loop {
        start -= 1;
        buffer[start] = b'0' + (rest % 10) as u8;
        rest /= 10;
        if rest == 0 {
            break;
        }
    }
    if number < 0 {
        start -= 1;
        buffer[start] = b'-';
    }
    &buffer[start..]
}

/// Writes a float as the printer does. `format` is the text of `float-output-format`, if that is a string.
pub fn write_float(out: &mut Vec<u8>, number: f64, format: Option<&[u8]>) {
    if number.is_sign_negative() {
        out.push(b'-');
    }
    if number.is_infinite() {
        return out.extend(b"1.0e+INF");
    } else if number.is_nan() {
        out.extend(decimal(&mut [0; 20], (number.to_bits() & NAN_PAYLOAD) as i64));
        return out.extend(b".0e+NaN");
    }
    let drops_point = format == Some(b"%.0f");
    let (start, format) = (out.len(), format.and_then(parse_output_format));
    match format {
        Some((conversion, precision)) => write_c_float(out, number.abs(), conversion, precision, false),
        None => write_shortest(out, number.abs()),
    }
    if !drops_point && out[start..].iter().all(u8::is_ascii_digit) {
        out.extend(b".0");
    }
}

fn parse_output_format(format: &[u8]) -> Option<(u8, usize)> {
    let (&conversion, digits) = format.strip_prefix(b"%.")?.split_last()?;
    if !b"efg".contains(&conversion) || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    } else if digits.is_empty() {
        return Some((conversion, 0));
    }
    let precision: usize = std::str::from_utf8(digits).ok()?.parse().ok()?;
    (precision <= f64::DIGITS as usize && (precision > 0 || conversion == b'f'))
        .then_some((conversion, precision))
}

/// The significant digits and the exponent of what Rust's `{:e}` writes.
fn split_scientific(text: std::fmt::Arguments) -> (Vec<u8>, i32) {
    let mut digits = Vec::with_capacity(24);
    digits.write_fmt(text).expect("a vector takes any bytes");
    let mark = digits.iter().rposition(|&byte| byte == b'e').expect("`{:e}` writes an exponent");
    let exponent =
        if let Some(Number::Small(exponent)) = parse(&digits[mark + 1..], 10) { exponent } else { 0 };
    digits.truncate(mark);
    digits.retain(|&byte| byte != b'.');
    (digits, exponent as i32)
}

/// `%g` at the least precision, from 15 up, that reads back as the same number.
fn write_shortest(out: &mut Vec<u8>, magnitude: f64) {
    let (mut digits, mut exponent) = split_scientific(format_args!("{magnitude:e}"));
    if digits.len() > f64::DIGITS as usize {
        // At this length several spellings may read back. The correctly rounded one is wanted.
        let rounded = format!("{magnitude:.*e}", digits.len() - 1);
        let rounded = if rounded.parse() == Ok(magnitude) { rounded } else { format!("{magnitude:.16e}") };
        (digits, exponent) = split_scientific(format_args!("{rounded}"));
    }
    write_general(out, &digits, exponent, digits.len().max(f64::DIGITS as usize), false);
}

/// Writes a finite number without its sign, as C's `%e`, `%f` or `%g` does. `alternate` is the `#` flag.
pub fn write_c_float(
    out: &mut Vec<u8>,
    magnitude: impl Display + LowerExp,
    conversion: u8,
    precision: usize,
    alternate: bool,
) {
    /// Beyond this many digits, every float has only zeros.
    const EXACT: usize = 1100;
    let rounded = |count: usize| {
        let (mut digits, exponent) = split_scientific(format_args!("{magnitude:.*e}", count.min(EXACT) - 1));
        digits.resize(count, b'0');
        (digits, exponent)
    };
    match conversion {
        b'f' => {
            let start = out.len();
            write!(out, "{magnitude:.*}", precision.min(EXACT)).expect("a vector takes any bytes");
            // An integer ignores the precision.
            let fraction = out[start..].iter().rev().position(|&byte| byte == b'.');
            out.extend((fraction.is_none() && (alternate || precision > 0)).then_some(b'.'));
            out.resize(out.len() + precision - fraction.unwrap_or(0), b'0');
        }
        b'e' => {
            let (digits, exponent) = rounded(precision + 1);
            write_scientific(out, &digits, exponent, alternate);
        }
        _ => {
            let (digits, exponent) = rounded(precision.max(1));
            write_general(out, &digits, exponent, digits.len(), alternate);
        }
    }
}

fn write_point(out: &mut Vec<u8>, fraction: &[u8], always: bool) {
    out.extend((always || !fraction.is_empty()).then_some(b'.'));
    out.extend(fraction);
}

fn write_scientific(out: &mut Vec<u8>, digits: &[u8], exponent: i32, alternate: bool) {
    out.push(digits[0]);
    write_point(out, &digits[1..], alternate);
    write!(out, "e{exponent:+03}").expect("a vector takes any bytes");
}

fn write_general(out: &mut Vec<u8>, mut digits: &[u8], exponent: i32, precision: usize, alternate: bool) {
    while !alternate
        && let [rest @ .., b'0'] = digits
        && !rest.is_empty()
    {
        digits = rest;
    }
    if exponent < -4 || i64::from(exponent) >= precision as i64 {
        write_scientific(out, digits, exponent, alternate);
    } else if exponent < 0 {
        out.extend(&b"0.000"[..(1 - exponent) as usize]);
        out.extend(digits);
    } else {
        let whole = exponent as usize + 1;
        out.extend(digits.iter().chain(std::iter::repeat(&b'0')).take(whole));
        write_point(out, digits.get(whole..).unwrap_or(&[]), alternate);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_print_as_they_are_read() {
        let spellings = "0.0 -0.0 0.1 100.0 1e+15 100000000000000.0 0.0001 1e-05 5e-324 0.30000000000000004 \
                         1234567890123456.0 1.7976931348623157e+308 -1.0e+INF 0.0e+NaN -7.0e+NaN";
        for spelling in spellings.split(' ') {
            let Some(Number::Float(number)) = parse(spelling.as_bytes(), 10) else { panic!("{spelling}") };
            let mut out = Vec::new();
            write_float(&mut out, number, None);
            assert_eq!(String::from_utf8_lossy(&out), spelling);
        }
    }

    #[test]
    fn a_number_ends_where_its_syntax_does() {
        assert_eq!(parse_prefix(b"-12.x", 10), Some((Number::Small(-12), 4)));
        assert_eq!(parse_prefix(b"1e+", 10), Some((Number::Small(1), 1)));
        assert_eq!(parse_prefix(b"1.e2,", 10), Some((Number::Float(100.0), 4)));
        assert_eq!(parse_prefix(b"1e2.5", 16), Some((Number::Small(0x1E2), 4)));
        for symbol in ["", "+", ".", "-.", ".e3", "e3", "1+"] {
            assert_eq!(parse(symbol.as_bytes(), 10), None);
        }
    }
}
