//! Moving by screen lines.

use super::*;
use crate::frame::selected;
use crate::windows;

/// A line or column that no text reaches.
const FAR: i64 = 1 << 15;

#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub at: usize,
    pub line: i64,
    column: i64,
    /// The columns on the earlier screen lines of this line, from which tabs count.
    wrapped: i64,
}

impl Spot {
    pub fn at(at: usize) -> Spot {
        Spot { at, line: 0, column: 0, wrapped: 0 }
    }
}

/// A walk through the current buffer, a character at a time.
pub(super) struct Walk {
    style: Style,
    hscroll: i64,
    here: Spot,
    /// Where the last character started.
    before: Spot,
    /// If this line has wrapped, the column of the character at which it last did.
    wrap_column: i64,
    /// If the last character was wide, the column where it ended.
    wide_end: i64,
    /// Up to where properties and overlays stay the same.
    plain_until: usize,
    /// Whether the overlay strings at the start have been counted already.
    resumes: bool,
}

impl Walk {
    pub fn new(style: Style, hscroll: i64, from: Spot) -> Walk {
        Walk {
            style,
            hscroll,
            here: from,
            before: Spot { line: 0, column: 0, ..from },
            wrap_column: 0,
            wide_end: 0,
            plain_until: from.at,
            resumes: false,
        }
    }

    fn left_edge(&self) -> i64 {
        if self.hscroll > 0 { 1 - self.hscroll } else { 0 }
    }

    fn has_just_wrapped(&self) -> bool {
        self.wrap_column != 0 && self.before.column == 0
    }

    /// Goes on until the position `to`, or the goal, which is a line and a column.
    pub fn run(&mut self, vm: &mut Vm, to: usize, goal: (i64, i64)) -> Result<Spot> {
        loop {
            while self.here.at == self.plain_until && (self.here.line, self.here.column) < goal {
                self.pass_overlay_strings(vm);
                if self.here.at >= to {
                    break;
                }
                self.plain_until = lisp_buffer::next_change(vm.buffer(), self.here.at);
                if self.style.invisibility(vm, self.here.at).is_non_nil() {
                    self.here.at = self.plain_until.min(to);
                    if self.here.at == to {
                        return Ok(self.here);
                    }
                }
            }
            if self.here.at == self.plain_until {
                self.retreat_over_wrap(goal);
            }
            if self.here.column > self.style.width {
                self.overflow(vm, to);
            }
            if self.here.at > to {
                self.here = self.before;
                if self.has_just_wrapped() && self.wrap_column < self.style.width && self.wide_end == 0 {
                    (self.here.line, self.here.column) = (self.here.line - 1, self.wrap_column);
                }
                return Ok(self.here);
            }
            if self.retreat_over_wrap(goal) || self.here.at >= vm.buffer().end() {
                return Ok(self.here);
            }
            self.step(vm, to)?;
        }
    }

    /// Says whether the goal is reached. A character that wrapped past it is taken back.
    fn retreat_over_wrap(&mut self, goal: (i64, i64)) -> bool {
        let is_reached = (self.here.line, self.here.column) >= goal;
        let moved_whole = self.wrap_column == self.style.width || self.wide_end > self.style.width;
        if is_reached && self.has_just_wrapped() && self.here.column > goal.1 && moved_whole {
            self.here = self.before;
        }
        is_reached
    }

    fn pass_overlay_strings(&mut self, vm: &mut Vm) {
        if !std::mem::take(&mut self.resumes) {
            for string in self.style.overlay_strings(vm, self.here.at).items().filter_map(Value::as_string) {
                self.here.column += string.chars(vm).map(|char| vm.char_width(char) as i64).sum::<i64>();
            }
        }
    }

    fn overflow(&mut self, vm: &mut Vm, to: usize) {
        let width = self.style.width;
        if self.hscroll == 0 && !self.style.truncates {
            // A wide character moves down whole, and anything else is cut at the edge.
            let left_behind = if self.wide_end > width { self.before.column } else { width };
            self.wrap_column = self.before.column;
            self.before =
                Spot { line: self.here.line + 1, column: 0, wrapped: self.here.wrapped, ..self.before };
            self.here = Spot {
                line: self.here.line + 1,
                column: self.here.column - left_behind,
                wrapped: self.here.wrapped + left_behind,
                ..self.here
            };
        } else if self.here.at <= to {
            (self.here.at, self.here.column) = (line_end(vm, self.here.at, to), width);
            self.plain_until = self.plain_until.max(self.here.at + 1);
            self.before = Spot { at: self.before.at, ..self.here };
        }
    }

    fn step(&mut self, vm: &mut Vm, to: usize) -> Result<()> {
        let (buffer, at) = (vm.buffer(), self.here.at);
        (self.before, self.wide_end) = (self.here, 0);
        if buffer.text().runs().is_some()
            && let Some((end, width)) = glyphs::composition(vm, at)?
        {
            (self.here.at, self.here.column) = (end, self.here.column + width);
            self.plain_until = self.plain_until.max(end);
            return Ok(());
        }
        let char = buffer.char_at(vm, at);
        self.here.at += 1;
        match self.style.substitute(char) {
            Some(glyphs) => glyphs.slots().iter().for_each(|glyph| self.advance(vm, glyph_char(glyph), to)),
            None => self.advance(vm, char, to),
        }
        self.plain_until = self.plain_until.max(self.here.at);
        Ok(())
    }

    fn advance(&mut self, vm: &mut Vm, char: u32, to: usize) {
        match char {
            0x20..=0x7E => self.here.column += 1,
            TAB => {
                self.here.column += self.style.tab
                    - (self.here.column + self.here.wrapped - self.left_edge()).rem_euclid(self.style.tab)
            }
            NEWLINE => {
                self.wrap_column = 0;
                self.end_line(vm, to)
            }
            RETURN if self.style.hides_after_return => self.hide_until(line_end(vm, self.here.at, to)),
            0x80.. if !vm.buffer().is_multibyte() => self.here.column += 4,
            _ => {
                let width = vm.char_width(char) as i64;
                self.here.column += width;
                if char >= 0x80 && width > 1 {
                    self.wide_end = self.here.column;
                }
            }
        }
    }

    fn end_line(&mut self, vm: &mut Vm, to: usize) {
        if !self.style.hides_line(vm, self.here.at) {
            self.here = Spot { line: self.here.line + 1, column: self.left_edge(), wrapped: 0, ..self.here };
        } else if self.here.at < to {
            let mut next = self.here.at;
            while next < to && self.style.hides_line(vm, next) {
                next = (line_end(vm, next, to) + 1).min(to);
            }
            self.hide_until(next - 1);
        }
    }

    fn hide_until(&mut self, at: usize) {
        self.here.at = at;
        // Emacs looks at no more properties once it has jumped past a change in them.
        if self.plain_until < at {
            self.plain_until = usize::MAX;
        }
        if let Some(ellipsis @ 1..) = self.style.ellipsis() {
            self.here.column = (self.here.column + ellipsis).min(self.style.width);
        }
    }
}

/// The start of the line around a position, where a hidden newline does not end one. Emacs looks at that newline
/// when it goes up, and at the character after it when it goes down.
fn visible_line_start(vm: &mut Vm, style: Style, at: usize, goes_up: bool) -> usize {
    let mut start = line_start(vm, at);
    while start > vm.buffer().start()
        && (style.hides_line(vm, start) || style.invisibility(vm, start - usize::from(goes_up)).is_non_nil())
    {
        start = line_start(vm, start - 1);
    }
    start
}

/// The start of the screen line that is `lines` below the one at `from`, and how many lines there were.
pub(crate) fn lines_from(vm: &mut Vm, window: Window, mut from: usize, lines: i64) -> Result<(usize, i64)> {
    let (frame, buffer, hscroll) = (selected(vm)?, vm.buffer(), window.hscroll());
    let (style, mut line) = (Style::of(vm, frame, window), 0);
    let walk_from = |at: usize| {
        let mut walk = Walk::new(style, hscroll, Spot::at(at));
        walk.here.column = walk.left_edge();
        walk
    };
    if lines <= 0 {
        // It goes up whole lines, and then down again by what was too much.
        while from > buffer.start() {
            let start = visible_line_start(vm, style, from - 1, true);
            line -= walk_from(start).run(vm, from, (FAR, FAR))?.line;
            from = start;
            if line <= lines {
                break;
            }
        }
        if line >= lines {
            return Ok((from, line));
        }
    }
    let mut walk = walk_from(from);
    walk.here.line = line;
    if from > buffer.start() && buffer.char_at(vm, from - 1) != NEWLINE {
        let start = visible_line_start(vm, style, from, false);
        (walk.here.column, walk.resumes) = (walk_from(start).run(vm, from, (FAR, FAR))?.column, true);
    }
    walk.run(vm, buffer.end(), (lines, -FAR)).map(|spot| (spot.at, spot.line))
}

/// Batch Emacs ignores the column that LINES may name.
#[primitive("vertical-motion")]
fn vertical_motion(vm: &mut Vm, lines: Value, window: OrNil, _column: OrNil) -> Result<i64> {
    if lines.is_cons() {
        lisp_data::float(vm, lines.car_safe())?;
    }
    let Fixnum(lines) = vm.check(lines.as_cons().map_or(lines, Cons::cdr))?;
    let (window, buffer) = (windows::live(vm, window)?, vm.buffer());
    let (at, moved) = lines_from(vm, window, buffer.point(), lines)?;
    buffer.goto(vm, at);
    Ok(moved)
}

fn pair(vm: &mut Vm, pair: Value) -> Result<(i64, i64)> {
    let pair: Cons = vm.check(pair)?;
    let (Fixnum(first), Fixnum(second)) = (vm.check(pair.car())?, vm.check(pair.cdr())?);
    Ok((first, second))
}

#[primitive("compute-motion")]
#[allow(clippy::too_many_arguments)]
fn compute_motion(
    vm: &mut Vm,
    from: Position,
    from_place: Value,
    to: Position,
    to_place: Value,
    width: Value,
    offsets: Value,
    window: Value,
) -> Result<Value> {
    let (column, line) = pair(vm, from_place)?;
    let goal = to_place.non_nil().map(|place| pair(vm, place)).transpose()?;
    let width = width.non_nil().map(|width| vm.check::<Fixnum>(width)).transpose()?.map(|width| width.0);
    let (hscroll, wrapped) = offsets.non_nil().map_or(Ok((0, 0)), |offsets| pair(vm, offsets))?;
    if hscroll < 0 || !(0..=i32::MAX.into()).contains(&wrapped) {
        return Err(signal!(vm, "args-out-of-range", hscroll, wrapped));
    }
    let (frame, window, buffer) = (selected(vm)?, windows::live(vm, window)?, vm.buffer());
    let check = |at: Position| {
        at.within(buffer.start(), buffer.end())
            .ok_or_else(|| signal!(vm, "args-out-of-range", at.0, buffer.start(), buffer.end()))
    };
    let (at, to, own_width) = (check(from)?, check(to)?, window.body_width(frame) - 1);
    let style = Style::with_width(vm, frame, window, width.filter(|&width| width >= 0).unwrap_or(own_width));
    let goal = goal.map_or_else(|| (window.body_height(vm), own_width), |(column, line)| (line, column));
    let mut walk = Walk::new(style, hscroll, Spot { at, line, column, wrapped });
    let (end, has_wrapped) = (walk.run(vm, to, goal)?, walk.has_just_wrapped());
    Ok(list!(
        vm,
        end.at,
        end.column,
        end.line,
        if has_wrapped { walk.wrap_column } else { walk.before.column },
        has_wrapped
    ))
}
