//! `format` and `format-message`.

use crate::print::{check_room, print_to_bytes, push_string};
use lisp_text::encoding::{self, Chars};
use lisp_text::number;
use lisp_vm::*;
use num_bigint::{BigInt, BigUint, Sign};
use num_traits::FromPrimitive;

pub(crate) fn define_variables(vm: &mut Leaf) {
    vm.define_variable("binary-as-unsigned", NIL);
    vm.define_variable("text-quoting-style", NIL);
}

#[primitive("format", writes(PROPERTIES, TABLES))]
pub fn format(vm: &mut Attempt, template: LispString, arguments: &[Value]) -> Result<LispString> {
    expand(vm, template, arguments, GRAVE_QUOTES)
}

#[primitive("format-message", writes(PROPERTIES, TABLES))]
pub fn format_message(vm: &mut Attempt, template: LispString, arguments: &[Value]) -> Result<LispString> {
    let quotes = vm.quotes();
    expand(vm, template, arguments, quotes)
}

#[primitive("text-quoting-style", reads)]
fn text_quoting_style(vm: &Leaf) -> Symbol {
    vm.quoting_style()
}

const GRAVE_QUOTES: [&str; 2] = ["`", "'"];

/// Signals an `error` whose message has its apostrophes translated.
#[cold]
fn error(vm: &Leaf, message: &str) -> Signal {
    vm.error(message.replace('\'', "’"))
}

/// What stands between a `%` and its conversion letter.
#[derive(Default)]
struct Specifier {
    /// The number of the argument, from one.
    field: Option<usize>,
    left_aligned: bool,
    zero_padded: bool,
    alternate: bool,
    positive_sign: Option<u8>,
    width: usize,
    precision: Option<usize>,
}

fn take_number(text: &mut &[u8]) -> usize {
    let mut number = 0usize;
    while let [digit @ b'0'..=b'9', rest @ ..] = *text {
        (number, *text) = (number.saturating_mul(10).saturating_add((digit - b'0').into()), rest);
    }
    number
}

impl Specifier {
    fn take(text: &mut &[u8]) -> Specifier {
        let (mut specifier, mut after_field) = (Specifier::default(), *text);
        let field = take_number(&mut after_field);
        if after_field.len() < text.len()
            && let [b'$', rest @ ..] = after_field
        {
            (specifier.field, *text) = (Some(field), rest);
        }
        while let [flag, rest @ ..] = *text {
            match flag {
                b'-' => specifier.left_aligned = true,
                b'0' => specifier.zero_padded = true,
                b'#' => specifier.alternate = true,
                b'+' => specifier.positive_sign = Some(b'+'),
                b' ' => specifier.positive_sign = specifier.positive_sign.or(Some(b' ')),
                _ => break,
            }
            *text = rest;
        }
        specifier.width = take_number(text);
        if let [b'.', rest @ ..] = *text {
            *text = rest;
            specifier.precision = Some(take_number(text));
        }
        specifier
    }
}

/// The result so far. It is kept as multibyte text, and stays so only if something in it calls for that.
struct Output {
    text: Vec<u8>,
    multibyte: bool,
    /// The bytes that come from strings with properties.
    propertied: Option<Rooted<(std::ops::Range<usize>, LispString)>>,
    /// Whether the template has properties. Those of an argument then start with its padding.
    has_propertied_template: bool,
}

fn expand(
    vm: &mut Attempt,
    template: LispString,
    arguments: &[Value],
    quotes: [&str; 2],
) -> Result<LispString> {
    if let (b"%s", Some(&first), NIL) = (template.bytes(vm), arguments.first(), template.properties())
        && let Some(string) = first.as_string().or_else(|| Some(vm.as_symbol(first)?.name(vm)))
    {
        return Ok(string);
    }
    let multibyte =
        arguments.iter().filter_map(|argument| argument.as_string()).any(LispString::is_multibyte);
    let mut out = Output {
        text: Vec::with_capacity(128),
        multibyte: multibyte || template.is_multibyte(),
        propertied: None,
        has_propertied_template: template.properties().is_non_nil(),
    };
    // For each piece of a template with properties, where it starts there and in the result.
    let mut pieces = Vec::new();
    // Printing an argument may run Lisp.
    let (copy, is_multibyte) = (template.bytes(vm).to_vec(), template.is_multibyte());
    let (mut rest, mut field, mut is_changed) = (&copy[..], 0usize, false);
    while let Some(&byte) = rest.split_off_first() {
        if out.has_propertied_template && (!is_multibyte || encoding::is_lead(byte)) {
            pieces.push((copy.len() - rest.len() - 1, out.text.len()));
        }
        match byte {
            b'%' => {
                let specifier = Specifier::take(&mut rest);
                let mut chars = Chars { rest, multibyte: is_multibyte };
                let letter = chars
                    .next()
                    .ok_or_else(|| vm.error("Format string ends in middle of format specifier"))?;
                (rest, is_changed) = (chars.rest, true);
                field = specifier.field.map_or(field, |field| field.wrapping_sub(1));
                if letter == b'%'.into() {
                    pieces.extend(
                        out.has_propertied_template.then(|| (copy.len() - rest.len() - 1, out.text.len())),
                    );
                    out.text.push(b'%');
                    continue;
                }
                field = field.wrapping_add(1);
                let argument =
                    if field == 0 { Some(template.into()) } else { arguments.get(field - 1).copied() };
                let argument = argument.ok_or_else(|| vm.error("Not enough arguments for format string"))?;
                match u8::try_from(letter) {
                    Ok(letter @ (b's' | b'S' | b'c'..=b'g' | b'i' | b'o' | b'x' | b'X')) => {
                        out.convert(vm, &specifier, letter, argument)?
                    }
                    _ => return Err(invalid_operation(vm, letter, template.is_multibyte())),
                }
            }
            b'`' | b'\'' => {
                let quote = quotes[usize::from(byte == b'\'')].as_bytes();
                out.text.extend(quote);
                out.multibyte |= quote.len() > 1;
                is_changed |= quote != [byte];
            }
            _ if byte.is_ascii() || is_multibyte => out.text.push(byte),
            _ => encoding::push_char(&mut out.text, encoding::byte_to_char(byte)),
        }
    }
    is_changed |= out.multibyte && !is_multibyte && !template.is_ascii();
    Ok(if is_changed { finish(vm, template, &pieces, &mut out) } else { template })
}

/// Makes the string, with the properties of the template and of the arguments.
fn finish(vm: &mut Leaf, template: LispString, pieces: &[(usize, usize)], out: &mut Output) -> LispString {
    let index = |offset: usize| encoding::count_chars(&out.text[..offset.min(out.text.len())]);
    let mut runs = Vec::new();
    for (run, plist) in template
        .runs()
        .into_iter()
        .flat_map(|runs| runs.within(0..template.len()))
        .filter(|run| run.1.is_non_nil())
    {
        let [start, end] = [run.start, run.end]
            .map(|at| template.byte_offset(vm, at))
            .map(|at| index(pieces.iter().find(|piece| piece.0 >= at).map_or(usize::MAX, |piece| piece.1)));
        runs.push((start..end, plist));
    }
    for (bytes, string) in out.propertied.iter().flatten() {
        let (start, end) = (index(bytes.start), index(bytes.end));
        for (run, plist) in string
            .runs()
            .into_iter()
            .flat_map(|runs| runs.within(0..end - start))
            .filter(|run| run.1.is_non_nil())
        {
            runs.push((
                start + run.start..if run.end == string.len() { end } else { start + run.end },
                plist,
            ));
        }
    }
    if !out.multibyte && !out.text.is_ascii() {
        out.text = encoding::text_to_bytes(&out.text);
    }
    let result = vm.string_of_bytes(&out.text, out.multibyte);
    runs.into_iter().for_each(|(range, plist)| result.add_plist(vm, range, plist));
    result
}

#[cold]
fn invalid_operation(vm: &Leaf, letter: u32, multibyte: bool) -> Signal {
    match char::from_u32(letter).filter(|letter| multibyte || letter.is_ascii()) {
        Some(letter) => vm.error(format!("Invalid format operation %{letter}")),
        None => vm.error(format!("Invalid format operation char #o{letter:03o}")),
    }
}

impl Output {
    fn convert(
        &mut self,
        vm: &mut Attempt,
        specifier: &Specifier,
        letter: u8,
        argument: Value,
    ) -> Result<()> {
        if letter == b'd' && self.plain_decimal(specifier, argument).is_some() {
            return Ok(());
        }
        let is_text = matches!(letter, b's' | b'S' | b'c');
        let longest = specifier.width.max(specifier.precision.filter(|_| !is_text).unwrap_or(0));
        if longest >= Value::MOST_POSITIVE_FIXNUM as usize {
            return Err(vm.error("Maximum string size exceeded"));
        }
        vm.check_room(longest, 4)?;
        check_room(vm, &self.text, argument)?;
        let start = self.text.len();
        match (letter, vm.as_symbol(argument).map_or(argument.kind(), Kind::Symbol)) {
            (b's', Kind::String(string)) => self.string(vm, string),
            (b's', _) if vm.as_symbol(argument).is_some() => {
                self.string(vm, vm.check::<Symbol>(argument)?.name(vm))
            }
            (b's' | b'S', _) => {
                print_to_bytes(vm, &mut self.text, argument, letter == b'S')?;
                self.multibyte |= !self.text[start..].is_ascii();
            }
            (b'c', Kind::Fixnum(_)) => {
                let Char(char) = vm.check(argument)?;
                encoding::push_char(&mut self.text, char);
                self.multibyte |= char >= 0x80;
                if char < 0x80 {
                    // An ASCII character counts as one column, whatever it is.
                    self.text.truncate(start + usize::from(specifier.precision != Some(0)));
                    self.pad(specifier, start, self.text.len() - start);
                    return Ok(());
                }
            }
            (b'e' | b'f' | b'g', Kind::Fixnum(_) | Kind::Bignum(_) | Kind::Float(_)) => {
                self.float(specifier, letter, argument);
            }
            (_, Kind::Fixnum(_) | Kind::Bignum(_) | Kind::Float(_)) if !is_text => {
                self.integer(vm, specifier, letter, argument)?;
            }
            _ => return Err(error(vm, "Format specifier doesn't match argument type")),
        }
        let mut padding = 0;
        if is_text && (specifier.width > 0 || specifier.precision.is_some()) {
            let string = argument.as_string().or_else(|| Some(vm.as_symbol(argument)?.name(vm)));
            let limit = specifier.precision.unwrap_or(usize::MAX);
            let columns = self.truncate(vm, start, limit, string.filter(|_| letter == b's'))?;
            self.pad(specifier, start, columns);
            if !specifier.left_aligned && !self.has_propertied_template {
                padding = specifier.width.saturating_sub(columns);
            }
        }
        if let Some(string) =
            argument.as_string().filter(|string| letter == b's' && string.properties().is_non_nil())
        {
            self.propertied.get_or_insert_default().push((start + padding..self.text.len(), string));
        }
        Ok(())
    }

    /// Writes a fixnum that needs no sign, and at most a little padding before it.
    #[inline(always)]
    fn plain_decimal(&mut self, specifier: &Specifier, argument: Value) -> Option<()> {
        const WIDEST: usize = 20;
        let is_plain =
            !specifier.left_aligned && specifier.positive_sign.is_none() && specifier.precision.is_none();
        let number = argument.as_natural().filter(|_| is_plain && specifier.width <= WIDEST)?;
        // The digits end where the field does. Copying a fixed length takes no call, and no branch on the real one.
        let mut field = [if specifier.zero_padded { b'0' } else { b' ' }; 2 * WIDEST];
        let len = number::decimal(field.first_chunk_mut()?, number as i64).len().max(specifier.width);
        let end = self.text.len() + len;
        self.text.extend_from_slice(&field[WIDEST - len..][..WIDEST]);
        self.text.truncate(end);
        Some(())
    }

    fn string(&mut self, vm: &Leaf, string: LispString) {
        push_string(vm, &mut self.text, string);
        self.multibyte |= string.is_multibyte();
    }

    /// Cuts the text from `start` on to at most `limit` columns, and returns how many it takes. It may be a copy of `origin`.
    fn truncate(
        &mut self,
        vm: &Leaf,
        start: usize,
        limit: usize,
        origin: Option<LispString>,
    ) -> Result<usize> {
        let chars = || Chars { rest: &self.text[start..], multibyte: true };
        let mask = if origin.is_some_and(|string| !string.is_multibyte()) { 0xFF } else { u32::MAX };
        let (count, columns) = lisp_buffer::widths::fitting(
            vm,
            chars().map(|char| char & mask),
            origin.map(|string| (string, 0)),
            limit,
        )?;
        if limit != usize::MAX {
            self.text.truncate(start + chars().take(count).map(encoding::char_len).sum::<usize>());
        }
        Ok(columns)
    }

    #[inline(always)]
    fn insert(&mut self, at: usize, byte: u8, count: usize) {
        if count > 0 {
            let end = self.text.len();
            self.text.resize(end + count, byte);
            self.text.copy_within(at..end, at + count);
            self.text[at..end.min(at + count)].fill(byte);
        }
    }

    /// Pads with spaces the text from `start` on, which takes `columns`.
    fn pad(&mut self, specifier: &Specifier, start: usize, columns: usize) {
        let at = if specifier.left_aligned { self.text.len() } else { start };
        self.insert(at, b' ', specifier.width.saturating_sub(columns));
    }

    /// Writes a sign, a prefix and what `digits` writes, padded to the width.
    fn number(&mut self, specifier: &Specifier, layout: Layout, digits: impl FnOnce(&mut Vec<u8>)) {
        let start = self.text.len();
        self.text.extend(if layout.negative { Some(b'-') } else { specifier.positive_sign });
        layout.prefix.iter().for_each(|&byte| self.text.push(byte));
        let first_digit = self.text.len();
        digits(&mut self.text);
        self.insert(first_digit, b'0', layout.min_digits.saturating_sub(self.text.len() - first_digit));
        if layout.allows_zeros && specifier.zero_padded && !specifier.left_aligned {
            self.insert(first_digit, b'0', specifier.width.saturating_sub(self.text.len() - start));
        }
        self.pad(specifier, start, self.text.len() - start);
    }

    fn non_finite(&mut self, specifier: &Specifier, float: f64, min_digits: usize) {
        let layout = Layout { negative: float.is_sign_negative(), min_digits, ..Layout::default() };
        self.number(specifier, layout, |out| out.extend(if float.is_nan() { b"nan" } else { b"inf" }));
    }

    fn float(&mut self, specifier: &Specifier, letter: u8, argument: Value) {
        let (precision, alternate) = (specifier.precision.unwrap_or(6), specifier.alternate);
        let layout = |negative| Layout { negative, allows_zeros: true, ..Layout::default() };
        let integer = exact_integer(argument).filter(|_| argument.as_float().is_none());
        let float = argument
            .as_float()
            .or_else(|| num_traits::ToPrimitive::to_f64(integer.as_ref()?))
            .unwrap_or(f64::NAN);
        // An integer of a machine word keeps all its digits, which a float may not.
        match integer.and_then(|integer| u64::try_from(integer.magnitude()).ok()) {
            Some(magnitude) => self.number(specifier, layout(float < 0.0), |out| {
                number::write_c_float(out, magnitude, letter, precision, alternate);
            }),
            None if float.is_finite() => self.number(specifier, layout(float.is_sign_negative()), |out| {
                number::write_c_float(out, float.abs(), letter, precision, alternate);
            }),
            None => self.non_finite(specifier, float, 0),
        }
    }

    fn integer(&mut self, vm: &Leaf, specifier: &Specifier, letter: u8, argument: Value) -> Result<()> {
        let radix = match letter {
            b'o' => 8,
            b'x' | b'X' => 16,
            _ => 10,
        };
        let mut layout = Layout {
            min_digits: specifier.precision.unwrap_or(0),
            allows_zeros: specifier.precision.is_none(),
            ..Layout::default()
        };
        if let (Some(small), 10, None) = (argument.as_fixnum(), radix, specifier.precision) {
            layout.negative = small < 0;
            self.number(specifier, layout, |out| out.extend(number::decimal(&mut [0; 20], small.abs())));
            return Ok(());
        }
        let (sign, magnitude) = match (exact_integer(argument), argument.as_float()) {
            _ if radix != 10
                && argument.is_fixnum()
                && sym!(vm, "binary-as-unsigned").value_or_nil(vm).is_non_nil() =>
            {
                (Sign::Plus, BigUint::from(argument.bits() >> 2))
            }
            (Some(integer), _) => integer.into_parts(),
            (None, Some(float)) if radix == 10 => {
                // Emacs takes a first letter for a sign, and so pads with one zero more.
                let has_sign = float.is_sign_negative() || specifier.positive_sign.is_some();
                self.non_finite(specifier, float, layout.min_digits.saturating_add(usize::from(!has_sign)));
                return Ok(());
            }
            (None, _) => return Err(vm.signal_named("overflow-error", &[])),
        };
        let mut digits =
            argument.as_bignum().map_or_else(|| magnitude.to_str_radix(radix), |big| big.digits(radix));
        let is_zero = magnitude == BigUint::ZERO;
        if is_zero && specifier.precision == Some(0) && (argument.is_fixnum() || radix != 10) {
            digits.clear();
        }
        // Emacs counts the sign of a bignum among its digits.
        if argument.is_bignum() && sign == Sign::Minus {
            layout.min_digits = layout.min_digits.saturating_sub(1);
        }
        match letter {
            b'x' if specifier.alternate && !is_zero => layout.prefix = b"0x",
            b'X' if specifier.alternate && !is_zero => layout.prefix = b"0X",
            b'o' if specifier.alternate && digits != "0" => {
                layout.min_digits = layout.min_digits.max(digits.len() + 1)
            }
            _ => {}
        }
        if letter == b'X' {
            digits.make_ascii_uppercase();
        }
        self.number(specifier, Layout { negative: sign == Sign::Minus, ..layout }, |out| {
            out.extend(digits.bytes())
        });
        Ok(())
    }
}

/// What goes around the digits of a number.
#[derive(Clone, Copy, Default)]
struct Layout {
    negative: bool,
    prefix: &'static [u8],
    min_digits: usize,
    allows_zeros: bool,
}

/// The integer part of a finite number.
fn exact_integer(number: Value) -> Option<BigInt> {
    match number.kind() {
        Kind::Fixnum(small) => Some(small.into()),
        Kind::Bignum(big) => Some(big.to_big_int()),
        _ => BigInt::from_f64(number.as_float()?),
    }
}
