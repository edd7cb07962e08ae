//! What redisplay would show for the text of the current buffer: its properties and overlays applied.

use super::*;

#[derive(Clone, Copy)]
pub(super) enum Glyph {
    /// Text of this width, after which a line may break if it is blank.
    Text {
        width: i64,
        is_blank: bool,
    },
    Tab,
    /// Space up to a column.
    AlignTo(i64),
    Newline,
}

impl Glyph {
    fn of_width(width: i64) -> Glyph {
        Glyph::Text { width, is_blank: false }
    }
}

/// The end and the width of the composition that starts at a position.
pub(super) fn composition(vm: &mut Vm, at: usize) -> Result<Option<(usize, i64)>> {
    let (buffer, key) = (vm.buffer(), sym!(vm, "composition"));
    let value = lisp_buffer::char_property(vm, buffer, at, key.into()).0;
    let Some(end) = value
        .car_safe()
        .car_safe()
        .as_natural()
        .map(|len| at + len)
        .filter(|&end| end > at && end <= buffer.end())
    else {
        return Ok(None);
    };
    Ok(lisp_buffer::composition_width(vm, lisp_buffer::properties::Text::Buffer(buffer), at..end)?
        .map(|width| (end, width as i64)))
}

/// The specifications in a `display` property.
fn specifications(vm: &mut Vm, display: Value) -> Value {
    let is_single = !display.car_safe().is_string() && !display.car_safe().is_cons()
        || display.car_safe().car_safe() == sym!(vm, "margin");
    match display.as_vector() {
        Some(vector) => vm.list_of(vector.slots().iter()),
        None if is_single => vm.list_of(display.non_nil()),
        None => display,
    }
}

#[primitive("get-display-property")]
fn display_property(vm: &mut Vm, position: Value, key: Value, object: OrNil, given: OrNil) -> Result<Value> {
    let display = match given {
        NIL => {
            let (at, key) = (vm.check(position)?, quote!(vm, "display"));
            lisp_buffer::get_char_property(vm, at, key, object)?
        }
        _ if given.is_cons() => given,
        _ => return Err(vm.wrong_type("listp", given)),
    };
    Ok(specifications(vm, display).assq(key).map_or(NIL, |found| found.cdr().car_safe()))
}

/// Turns text into glyphs.
pub(super) struct Shaper {
    pub style: Style,
    pub glyphs: Vec<Glyph>,
}

impl Shaper {
    fn push_char(&mut self, vm: &mut Vm, char: u32, is_multibyte: bool) {
        match self.style.substitute(char) {
            Some(glyphs) => glyphs.slots().iter().for_each(|glyph| self.push_plain(vm, glyph_char(glyph))),
            None if char >= 0x80 && !is_multibyte => self.glyphs.extend([Glyph::of_width(1); 4]),
            None => self.push_plain(vm, char),
        }
    }

    fn push_plain(&mut self, vm: &mut Vm, char: u32) {
        let width = vm.char_width(char) as i64;
        let method = CharTable::of(var!(vm, "glyphless-char-display"))
            .filter(|_| char >= 0x80)
            .map_or(NIL, |table| table.get(char));
        let method = method.as_cons().map_or(method, Cons::cdr);
        let glyph = match (char, method.symbol_name(vm)) {
            (TAB, _) => Glyph::Tab,
            (NEWLINE, _) => Glyph::Newline,
            (_, "zero-width") => return,
            (_, "thin-space") => Glyph::of_width(1),
            (_, "empty-box") => Glyph::of_width(width.clamp(1, 4) + 2),
            (_, "hex-code") => Glyph::of_width(if char < 0x10000 { 6 } else { 8 }),
            // An escape such as ^A may be split between lines.
            (..0x20 | 0x7F..0xA0 | 0x3F_FF80.., _) => {
                return self.glyphs.extend((0..width).map(|_| Glyph::of_width(1)));
            }
            _ => Glyph::Text {
                width: method
                    .as_string()
                    .map_or(width, |name| if name.len() == 1 { 1 } else { name.len() as i64 + 2 }),
                is_blank: char == 0x20,
            },
        };
        self.glyphs.push(glyph);
    }

    /// A string's own `display` properties count, unless it stands for other text.
    pub fn push_string(&mut self, vm: &mut Vm, string: LispString, is_replacement: bool) -> Result<()> {
        let (chars, mut shown) = (string.chars(vm).collect::<Vec<u32>>(), (NIL, false));
        for (index, &char) in chars.iter().enumerate() {
            let plist = string.runs().map_or(NIL, |runs| runs.at(index));
            let [hidden, display] =
                [sym!(vm, "invisible"), sym!(vm, "display")].map(|key| plist.plist_get(key).unwrap_or(NIL));
            if hidden.is_non_nil()
                && !hidden.is_fixnum()
                && lisp_buffer::invisible_p(vm, hidden)?.is_non_nil()
            {
                continue;
            }
            if display != shown.0 {
                shown = (display, !is_replacement && self.push_display(vm, display, char)?);
            }
            if !shown.1 {
                self.push_char(vm, char, string.is_multibyte());
            }
        }
        Ok(())
    }

    /// A length in the language of `space` specifications.
    fn length(&self, vm: &mut Vm, form: Value) -> Option<f64> {
        let (body, number) = ((self.style.width + 1) as f64, |value: Value| {
            value.as_float().or(value.as_fixnum().map(|number| number as f64))
        });
        let Some(form) = form.as_cons().filter(|_| !vm.native_stack_is_full()) else {
            return match form.symbol_name(vm) {
                "right" | "text" | "right-fringe" | "right-margin" => Some(body),
                "center" => Some((body / 2.0).floor()),
                "left" | "left-fringe" | "left-margin" | "scroll-bar" | "nil" => Some(0.0),
                "width" | "height" => Some(1.0),
                _ => number(form.as_symbol().map_or(form, |variable| variable.value_or_nil(vm))),
            };
        };
        if let Some(factor) = number(form.car()) {
            return form.cdr().non_nil().map_or(Some(factor), |unit| Some(factor * self.length(vm, unit)?));
        }
        let sign = match form.car().symbol_name(vm) {
            "+" => 1.0,
            "-" => -1.0,
            _ => return None,
        };
        let terms = form.cdr().items().map(|term| self.length(vm, term)).collect::<Option<Vec<f64>>>()?;
        Some(match terms[..] {
            [only] => sign * only,
            [first, ref rest @ ..] => first + sign * rest.iter().sum::<f64>(),
            [] => 0.0,
        })
    }

    fn push_space(&mut self, vm: &mut Vm, plist: Value, char: u32) {
        let [width, relative, column] =
            [sym!(vm, ":width"), sym!(vm, ":relative-width"), sym!(vm, ":align-to")].map(|key| {
                self.length(vm, plist.plist_get(key)?.non_nil()?).map(|length| length.clamp(0.0, 1e9))
            });
        let width = width.or(relative.map(|factor| factor * vm.char_width(char) as f64));
        self.glyphs.push(match column.filter(|_| width.is_none()) {
            Some(column) => Glyph::AlignTo(column as i64),
            None => Glyph::Text { width: width.map_or(1, |width| width as i64), is_blank: true },
        });
    }

    /// Says whether the property takes the place of its text, which starts with `char`. A terminal shows no images.
    pub fn push_display(&mut self, vm: &mut Vm, display: Value, char: u32) -> Result<bool> {
        for mut specification in specifications(vm, display).items() {
            if specification.car_safe() == sym!(vm, "when") {
                let condition =
                    vm.handling(sym::ERROR, |vm| lisp_control::eval(vm, specification.nth(1), None))?;
                specification = if condition.is_ok_and(Value::is_non_nil) {
                    specification.cdr_safe().cdr_safe()
                } else {
                    NIL
                };
            }
            if specification.car_safe().car_safe() == sym!(vm, "margin") {
                specification = if specification.car_safe().nth(1).is_nil() {
                    specification.nth(1)
                } else {
                    self.glyphs.push(Glyph::of_width(0));
                    return Ok(true);
                };
            }
            match (specification.as_string(), specification.car_safe().symbol_name(vm)) {
                (Some(string), _) => self.push_string(vm, string, true)?,
                (_, "space") => self.push_space(vm, specification.cdr_safe(), char),
                (_, "left-fringe" | "right-fringe") => {}
                _ => continue,
            }
            return Ok(true);
        }
        Ok(false)
    }

    pub fn push_overlay_strings(&mut self, vm: &mut Vm, at: usize) -> Result<()> {
        self.style
            .overlay_strings(vm, at)
            .items()
            .filter_map(Value::as_string)
            .try_for_each(|string| self.push_string(vm, string, false))
    }

    fn push_ellipsis(&mut self) {
        self.glyphs.extend((0..self.style.ellipsis().unwrap_or(3)).map(|_| Glyph::of_width(1)));
    }

    /// The least width that a `display` property asks for its text.
    pub fn least_width(&self, vm: &mut Vm, display: Value) -> Option<i64> {
        let key = sym!(vm, "min-width");
        let length = specifications(vm, display).assq(key)?.cdr().car_safe().car_safe();
        self.length(vm, length).map(|width| width.min(1e9) as i64)
    }

    /// Shapes the character at a position, or all the text that is shown with it. Returns where that ends.
    pub fn push_text(&mut self, vm: &mut Vm, at: usize) -> Result<usize> {
        let (buffer, key) = (vm.buffer(), sym!(vm, "display"));
        let char = buffer.char_at(vm, at);
        if buffer.text().runs().is_some() || buffer.overlays().is_some() {
            let display = self.style.property_at(vm, at, key);
            if display.is_non_nil() && self.push_display(vm, display, char)? {
                let end =
                    lisp_buffer::next_single_char_change(vm, Position(at as i64), key.into(), NIL, None)?;
                return Ok(end.as_natural().unwrap_or(buffer.end()));
            }
            let (mut end, mut has_ellipsis) = (at, false);
            while end < buffer.end()
                && let Some(kind) = self.style.invisibility(vm, end).non_nil()
            {
                (end, has_ellipsis) = (lisp_buffer::next_change(buffer, end), has_ellipsis || kind != T);
            }
            if has_ellipsis {
                self.push_ellipsis();
            }
            if end > at {
                return Ok(end);
            }
            if let Some((end, width)) = composition(vm, at)? {
                self.glyphs.push(Glyph::of_width(width));
                return Ok(end);
            }
        }
        if let Some(composed) = crate::fonts::clusters::starting_at(vm, at)? {
            self.glyphs.push(Glyph::of_width(composed.width() as i64));
            return Ok(composed.range.end);
        }
        let mut end = at;
        if char == RETURN && self.style.hides_after_return {
            end = line_end(vm, at, buffer.end());
        }
        while char == NEWLINE && end < buffer.end() && self.style.hides_line(vm, end + 1) {
            end = line_end(vm, end + 1, buffer.end());
        }
        if end > at {
            self.push_ellipsis()
        } else {
            self.push_char(vm, char, buffer.is_multibyte())
        }
        Ok(end.max(at + 1))
    }
}
