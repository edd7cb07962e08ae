//! Colors: their numeric notations, and how they compare on a text terminal.

use lisp_vm::*;

type Rgb = [i64; 3];

const FULL: i64 = 0xFFFF;

fn hexadecimal(digits: &str) -> Option<i64> {
    let is_valid = (1..=4).contains(&digits.len()) && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    let value = i64::from_str_radix(digits, 16).ok().filter(|_| is_valid)?;
    Some(value * FULL / ((1 << (4 * digits.len())) - 1))
}

fn fraction(text: &str) -> Option<i64> {
    let value = text.parse::<f64>().ok().filter(|value| (0.0..=1.0).contains(value))?;
    Some((value * FULL as f64).round_ties_even() as i64)
}

fn parse(text: &str) -> Option<Rgb> {
    let parts: Option<Vec<i64>> = if let Some(digits) = text.strip_prefix('#') {
        let len = Some(digits.len() / 3).filter(|len| len * 3 == digits.len())?;
        (0..3).map(|index| hexadecimal(digits.get(index * len..(index + 1) * len)?)).collect()
    } else if let Some(parts) = text.strip_prefix("rgb:") {
        parts.split('/').map(hexadecimal).collect()
    } else {
        text.strip_prefix("rgbi:")?.split('/').map(fraction).collect()
    };
    parts?.try_into().ok()
}

fn as_list(vm: &mut Vm, color: Rgb) -> Value {
    vm.list(&color.map(Value::fixnum))
}

fn of_list(list: Value) -> Option<Rgb> {
    let part = |index| list.nth(index).as_fixnum().map(|part| part & FULL);
    Some([part(0)?, part(1)?, part(2)?])
}

/// The terminal's nearest color. Its two defaults count as black.
fn of_name(vm: &mut Vm, name: LispString) -> Result<Option<Rgb>> {
    if matches!(name.bytes(vm), b"" | b"unspecified-fg" | b"unspecified-bg") {
        return Ok(Some([0; 3]));
    }
    Ok(of_list(call!(vm, "tty-color-desc", name)?.cdr_safe().cdr_safe()))
}

#[primitive("color-values-from-color-spec")]
fn values_from_specification(vm: &mut Vm, text: LispString) -> Option<Value> {
    parse(&text.to_text()).map(|color| as_list(vm, color))
}

#[primitive("color-distance")]
fn distance(vm: &mut Vm, a: Value, b: Value, frame: OrNil, metric: OrNil) -> Result<Value> {
    crate::frame::live(vm, frame)?;
    let mut resolve = |color: Value| {
        let found = color.as_string().map_or(Ok(of_list(color)), |name| of_name(vm, name))?;
        found.ok_or_else(|| vm.error_about_culprit("Invalid color", color))
    };
    let (a, b) = (resolve(a)?, resolve(b)?);
    if metric.is_non_nil() {
        return call!(vm, metric, as_list(vm, a), as_list(vm, b));
    }
    // Riemersma's metric, which weighs red against blue by how red the two colors are.
    let ([red, green, blue], redness) =
        ([0, 1, 2].map(|index| (a[index] - b[index]).pow(2)), (a[0] + b[0]) / 2);
    let weighed = |square: i64, weight: i64| ((2 * (FULL + 1) + weight) * square) >> 16;
    Ok(Value::fixnum((weighed(red, redness) + 4 * green + weighed(blue, FULL - redness)) >> 16))
}

#[primitive("color-gray-p")]
fn is_gray(vm: &mut Vm, name: LispString, frame: OrNil) -> Result<bool> {
    crate::frame::any(vm, frame)?;
    let are_close = |a: i64, b: i64| (a - b).abs() < a.max(b) / 20;
    Ok(of_name(vm, name)?.is_some_and(|[red, green, blue]| {
        red.max(green).max(blue) < 5000
            || are_close(red, green) && are_close(green, blue) && are_close(blue, red)
    }))
}

#[primitive("color-supported-p")]
fn is_supported(vm: &mut Vm, name: LispString, frame: OrNil, _background: OrNil) -> Result<bool> {
    crate::frame::any(vm, frame)?;
    Ok(of_name(vm, name)?.is_some())
}
