//! Setting glyphs in lines, to tell how much room text takes.

use super::glyphs::{Glyph, Shaper};
use super::*;
use crate::frame::selected;
use crate::windows;

/// Goes through the current buffer, and keeps count of where the next glyph would be.
pub(super) struct Typesetter {
    shaper: Shaper,
    pub at: usize,
    pub x: i64,
    pub y: i64,
    /// Where lines end.
    edge: i64,
    wraps_words: bool,
    widest: i64,
    has_glyphs: bool,
    /// The columns on the earlier screen lines of this line, from which tabs count.
    wrapped: i64,
    /// The column after the last blank on this screen line.
    word_start: Option<i64>,
    /// Whether the overlay strings at this position are set already.
    has_strings: bool,
    /// The `display` property with a `min-width` that is open, and the column that it asks for.
    padding: Option<(Value, i64)>,
}

impl Typesetter {
    /// Starts at the top of a window, which may be in the middle of a line.
    pub fn at_top(vm: &mut Vm, style: Style, start: usize) -> Result<Typesetter> {
        let origin = line_start(vm, start);
        fontification::fontify_line_of(vm, start)?;
        let mut setter = Typesetter::new(vm, style, origin);
        while setter.at < start && setter.step(vm)? {}
        (setter.wrapped, setter.x, setter.y) = (setter.wrapped + setter.x, 0, 0);
        Ok(setter)
    }

    fn new(vm: &mut Vm, style: Style, at: usize) -> Typesetter {
        let (shaper, wraps_words) =
            (Shaper { style, glyphs: Vec::new() }, var!(vm, "word-wrap").is_non_nil());
        Typesetter {
            shaper,
            at,
            x: 0,
            y: 0,
            edge: style.width.max(1),
            wraps_words,
            widest: 0,
            has_glyphs: false,
            wrapped: 0,
            word_start: None,
            has_strings: false,
            padding: None,
        }
    }

    fn start_line(&mut self, width_of_last: i64) {
        self.widest = self.widest.max(width_of_last);
        (self.x, self.y, self.has_glyphs, self.word_start) = (0, self.y + 1, false, None);
    }

    /// The width of `line-prefix` or `wrap-prefix` here.
    fn prefix(&self, vm: &mut Vm, key: Symbol) -> Result<i64> {
        let own =
            if self.at < vm.buffer().end() { self.shaper.style.property_at(vm, self.at, key) } else { NIL };
        let (prefix, mut shaper) =
            (own.or(key.value_or_nil(vm)), Shaper { style: self.shaper.style, glyphs: Vec::new() });
        match prefix.as_string() {
            Some(string) => shaper.push_string(vm, string, false)?,
            None => drop(shaper.push_display(vm, prefix, 0x20)?),
        }
        Ok(shaper.glyphs.iter().fold(0, |x, &glyph| x + self.width_of(glyph, x)).min(self.edge - 1))
    }

    fn width_of(&self, glyph: Glyph, x: i64) -> i64 {
        match glyph {
            Glyph::Text { width, .. } => width,
            Glyph::Tab => self.shaper.style.tab - (x + self.wrapped) % self.shaper.style.tab,
            Glyph::AlignTo(column) => (column - x - self.wrapped).max(0),
            Glyph::Newline => 0,
        }
    }

    fn set(&mut self, vm: &mut Vm, glyph: Glyph) -> Result<()> {
        if !self.has_glyphs && self.wrapped == 0 {
            let key = sym!(vm, "line-prefix");
            self.x += self.prefix(vm, key)?;
        }
        let mut width = self.width_of(glyph, self.x);
        let is_blank = !matches!(glyph, Glyph::Text { is_blank: false, .. });
        if matches!(glyph, Glyph::Newline) {
            self.wrapped = 0;
            self.start_line(self.x);
            return Ok(());
        } else if self.shaper.style.truncates || matches!(glyph, Glyph::AlignTo(_)) {
            width = width.min(self.edge - self.x);
        } else if self.x + width > self.edge {
            // A tab is cut at the edge. Anything else moves down whole, with its word if words wrap.
            let kept =
                if matches!(glyph, Glyph::Tab) { self.edge } else { self.word_start.unwrap_or(self.x) };
            let key = sym!(vm, "wrap-prefix");
            (width, self.wrapped) = (self.x + width - kept, self.wrapped + kept);
            self.start_line(self.edge);
            self.x = self.prefix(vm, key)?;
        }
        (self.x, self.has_glyphs) = (self.x + width, true);
        if is_blank && self.wraps_words {
            self.word_start = Some(self.x);
        }
        Ok(())
    }

    fn flush(&mut self, vm: &mut Vm) -> Result<()> {
        std::mem::take(&mut self.shaper.glyphs).into_iter().try_for_each(|glyph| self.set(vm, glyph))
    }

    fn set_strings(&mut self, vm: &mut Vm) -> Result<()> {
        if !std::mem::replace(&mut self.has_strings, true) {
            self.shaper.push_overlay_strings(vm, self.at)?;
        }
        self.flush(vm)
    }

    fn pad(&mut self, vm: &mut Vm) -> Result<()> {
        let key = sym!(vm, "display");
        let display = self.shaper.style.property_at(vm, self.at, key);
        if let Some((_, column)) = self.padding.take_if(|open| open.0 != display) {
            self.set(vm, Glyph::AlignTo(column))?;
        }
        if self.padding.is_none() {
            self.padding =
                self.shaper.least_width(vm, display).map(|width| (display, self.wrapped + self.x + width));
        }
        Ok(())
    }

    /// Sets the next piece of text, unless the buffer ends.
    pub fn step(&mut self, vm: &mut Vm) -> Result<bool> {
        fontification::fontify_at(vm, self.at)?;
        // That, or a condition in a `display` property, may have changed the buffer.
        if !is_inside(vm, self.at) {
            return Ok(false);
        }
        self.pad(vm)?;
        self.set_strings(vm)?;
        if !is_inside(vm, self.at) {
            return Ok(false);
        }
        let end = self.shaper.push_text(vm, self.at)?;
        self.flush(vm)?;
        (self.at, self.has_strings) = (end, false);
        Ok(true)
    }

    fn run_to(&mut self, vm: &mut Vm, to: usize, most_lines: i64) -> Result<()> {
        while self.at < to && self.y < most_lines && self.step(vm)? {}
        if self.at == to && self.y < most_lines { self.set_strings(vm) } else { Ok(()) }
    }
}

/// The range to measure. For either end, t leaves out the blank lines there.
fn bounds(vm: &mut Vm, from: Value, to: Value) -> Result<(usize, usize)> {
    let (buffer, all) = (vm.buffer(), vm.buffer().start()..vm.buffer().end());
    let is_ink = |vm: &mut Vm, at: usize| !matches!(buffer.char_at(vm, at), 0x20 | TAB | NEWLINE | RETURN);
    let start = match from {
        NIL => all.start,
        T => {
            let first = all.clone().find(|&at| is_ink(vm, at)).unwrap_or(all.end);
            (line_start(vm, first) - 1).max(all.start)
        }
        _ => vm.check::<Position>(from)?.clamp(all.start, all.end),
    };
    let end = match to {
        NIL => all.end,
        T => {
            let last = all.clone().rfind(|&at| is_ink(vm, at)).unwrap_or(all.start);
            (line_end(vm, last, all.end) + 1).min(all.end)
        }
        _ => vm.check::<Position>(to)?.clamp(start, all.end),
    };
    Ok((start, end))
}

/// Whether a `display` string of several lines stands at a position. At the start of a line, Emacs does not measure it.
fn starts_with_lines(vm: &mut Vm, style: Style, at: usize) -> bool {
    let key = sym!(vm, "display");
    is_inside(vm, at)
        && style.property_at(vm, at, key).as_string().is_some_and(|text| text.bytes(vm).contains(&b'\n'))
}

/// The width of a part of the current buffer, the lines that it ends, and whether it has started another.
fn measure(
    vm: &mut Vm,
    window: Window,
    (start, end): (usize, usize),
    most_columns: Value,
    most_lines: i64,
) -> Result<(i64, i64, bool)> {
    let frame = selected(vm)?;
    let (style, origin) = (Style::of(vm, frame, window), line_start(vm, start));
    fontification::fontify_line_of(vm, start)?;
    let mut setter = Typesetter::new(vm, style, origin);
    if origin < start {
        setter.run_to(vm, start, i64::MAX)?;
    } else if starts_with_lines(vm, style, start) {
        setter.step(vm)?;
        setter.x = 0;
    }
    let first_column = setter.x;
    (setter.y, setter.widest) = (0, 0);
    if is_inside(vm, start) && vm.buffer().char_at(vm, start) == NEWLINE {
        setter.x = 0;
    }
    if most_columns.is_non_nil() {
        setter.edge = most_columns.as_natural().map_or(i32::MAX.into(), |most| most as i64).max(1);
    }
    setter.run_to(vm, end, most_lines)?;
    let width =
        setter.widest.max(setter.x).min(most_columns.as_natural().map_or(i64::MAX, |most| most as i64));
    Ok((width - if setter.y > 0 { 0 } else { first_column }, setter.y, setter.has_glyphs))
}

fn line_limit(most: Value) -> i64 {
    if most.is_nil() { i64::MAX } else { most.as_natural().unwrap_or(0) as i64 }
}

#[primitive("window-text-pixel-size")]
#[allow(clippy::too_many_arguments)]
fn text_size(
    vm: &mut Vm,
    window: OrNil,
    from: OrNil,
    to: OrNil,
    most_columns: OrNil,
    most_lines: OrNil,
    decorations: OrNil,
    ignore_last: bool,
) -> Result<Value> {
    let (window, most_lines) = (windows::live(vm, window)?, line_limit(most_lines));
    vm.in_buffer(window.buffer().unwrap_or(vm.buffer()), |vm| {
        let (mut start, end) = bounds(vm, from.as_cons().map_or(from, Cons::car), to)?;
        let Fixnum(offset) = from.as_cons().map_or(Ok(Fixnum(0)), |from| vm.check(from.cdr()))?;
        if offset != 0 {
            start = lines_from(vm, window, start, offset)?.0;
        }
        let (width, lines, has_more) = measure(vm, window, (start, end), most_columns, most_lines)?;
        let all = window.decorations(vm);
        let extra = match decorations.symbol_name(vm) {
            "t" => all.total(),
            "mode-line" => all.mode_line,
            "header-line" => all.header,
            "tab-line" => all.tabs,
            _ => 0,
        };
        let height = (lines + i64::from(has_more && !ignore_last)).min(most_lines) + extra;
        Ok(if offset == 0 { cons!(vm, width, height) } else { list!(vm, width, height, start) })
    })
}

#[primitive("buffer-text-pixel-size")]
fn buffer_text_size(
    vm: &mut Vm,
    buffer: OrNil,
    window: OrNil,
    most_columns: OrNil,
    most_lines: OrNil,
) -> Result<Value> {
    let (window, buffer, most_lines) =
        (windows::live(vm, window)?, lisp_buffer::live_buffer(vm, buffer)?, line_limit(most_lines));
    let (width, lines, has_more) = vm.in_buffer(buffer, |vm| {
        measure(vm, window, (buffer.start(), buffer.end()), most_columns, most_lines)
    })?;
    Ok(cons!(vm, width, (lines + i64::from(has_more)).min(most_lines)))
}

#[primitive("line-pixel-height")]
fn line_height(vm: &mut Vm) -> Result<i64> {
    let buffer = windows::shown_buffer(vm)?;
    vm.in_buffer(buffer, |vm| fontification::fontify_line_of(vm, buffer.point()).map(|()| 1))
}

#[primitive("display--line-is-continued-p")]
fn line_is_continued(vm: &mut Vm) -> Result<bool> {
    let (window, buffer) = (selected(vm)?.window(), windows::shown_buffer(vm)?);
    vm.in_buffer(buffer, |vm| {
        let (next, moved) = lines_from(vm, window, buffer.point(), 1)?;
        Ok(moved == 1 && buffer.char_at(vm, next - 1) != NEWLINE)
    })
}

/// There is room for the number of the last line that could be shown.
#[primitive("line-number-display-width")]
fn line_number_width(vm: &mut Vm, unit: OrNil) -> Result<Value> {
    let (window, buffer) = (selected(vm)?.window(), windows::shown_buffer(vm)?);
    let (mut digits, mut padding) = (0, 0);
    if var!(vm, "display-line-numbers").is_non_nil() {
        let above = (buffer.start()..window.start().position().min(buffer.end()))
            .filter(|&at| buffer.char_at(vm, at) == NEWLINE)
            .count();
        let least = var!(vm, "display-line-numbers-width").as_natural().unwrap_or(0);
        (digits, padding) = ((above as i64 + window.lines()).to_string().len().max(least), 2);
    }
    Ok(match unit.symbol_name(vm) {
        "nil" => Value::natural(digits),
        "columns" => vm.float((digits + padding) as f64),
        _ => Value::natural(digits + padding),
    })
}
