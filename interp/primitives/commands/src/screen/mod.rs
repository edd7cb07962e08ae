//! How text would lie in a window, though nothing is drawn.
//!
//! Emacs has two answers, which differ. Motion in batch mode counts characters, and knows nothing of `display`
//! properties or word wrap. Measurement follows the rules of redisplay.

mod coordinates;
mod direction;
mod fontification;
mod glyphs;
mod measure;
mod motion;
mod redisplay;
mod scrolling;
mod visual_order;

pub(crate) use motion::lines_from;

use crate::frame::Frame;
use crate::windows::Window;
use lisp_vm::*;

/// The display table's extra slot for the ellipsis.
const ELLIPSIS_SLOT: usize = 4;

/// Whether the accessible part of the current buffer has a character at this position.
fn is_inside(vm: &Leaf, at: usize) -> bool {
    (vm.buffer().start()..vm.buffer().end()).contains(&at)
}

/// What decides the look of the current buffer in a window.
#[derive(Clone, Copy)]
struct Style {
    window: Window,
    /// The columns that text may fill. The last of a window is kept for the mark of a long line.
    width: i64,
    truncates: bool,
    tab: i64,
    table: Option<CharTable>,
    /// Lines indented this far are hidden.
    hidden_indentation: Option<i64>,
    hides_after_return: bool,
}

impl Style {
    fn of(vm: &mut Vm, frame: Frame, window: Window) -> Style {
        Style::with_width(vm, frame, window, window.body_width(frame) - 1)
    }

    fn with_width(vm: &mut Vm, frame: Frame, window: Window, width: i64) -> Style {
        let (narrowest, selective) =
            (var!(vm, "truncate-partial-width-windows"), var!(vm, "selective-display"));
        let is_too_narrow = width + 1 < frame.width()
            && narrowest.as_fixnum().map_or(narrowest.is_non_nil(), |least| width + 1 < least);
        let tables =
            [window.display_table(), var!(vm, "buffer-display-table"), var!(vm, "standard-display-table")];
        Style {
            window,
            width,
            truncates: is_too_narrow || var!(vm, "truncate-lines").is_non_nil(),
            tab: vm.char_width(b'\t'.into()) as i64,
            table: tables.into_iter().find_map(CharTable::of),
            hidden_indentation: selective.as_fixnum().filter(|&columns| columns > 0),
            hides_after_return: selective.as_fixnum().map_or(selective.is_non_nil(), |columns| columns < 0),
        }
    }

    fn ellipsis(self) -> Option<i64> {
        let table = self.table.filter(|table| table.extra_count() > ELLIPSIS_SLOT)?;
        Some(table.extra(ELLIPSIS_SLOT).as_vector()?.slots().len() as i64)
    }

    /// What the display table shows for a character.
    fn substitute(self, char: u32) -> Option<Vector> {
        self.table?.get(char).as_vector()
    }

    fn property_at(self, vm: &Leaf, at: usize, key: Symbol) -> Value {
        lisp_buffer::char_property_in(vm, vm.buffer(), at, key.into(), Some(self.window.into())).0
    }

    /// Nil for visible text, t for hidden text, and otherwise an ellipsis stands for it.
    fn invisibility(self, vm: &Leaf, at: usize) -> Value {
        lisp_buffer::invisibility_of(vm, self.property_at(vm, at, sym!(vm, "invisible")))
    }

    /// Whether `selective-display` hides the line that starts at a position.
    fn hides_line(self, vm: &mut Vm, start: usize) -> bool {
        let (Some(least), buffer, mut column) = (self.hidden_indentation, vm.buffer(), 0) else {
            return false;
        };
        // An empty line goes with the one before it.
        let mut start = start;
        while start > buffer.start() && start < buffer.end() && buffer.char_at(vm, start) == NEWLINE {
            start = line_start(vm, start - 1);
        }
        for at in start..buffer.end() {
            match buffer.char_at(vm, at) {
                _ if lisp_buffer::invisible_p(vm, Value::natural(at)).is_ok_and(|kind| kind == T) => {}
                0x20 | 0xA0 => column += 1,
                TAB => column += self.tab - column % self.tab,
                _ => break,
            }
        }
        column >= least
    }

    /// The `before-string` and `after-string` of each overlay with an edge at a position.
    fn overlay_strings(self, vm: &mut Vm, at: usize) -> Value {
        let (buffer, mut before, mut after) = (vm.buffer(), NIL, NIL);
        if buffer.overlays().is_none() {
            return NIL;
        }
        let keys = [quote!(vm, "before-string"), quote!(vm, "after-string")];
        for (overlay, span) in buffer.overlays_touching(at, at) {
            let [first, last] = keys.map(|key| lisp_buffer::overlay_get(vm, overlay, key));
            if lisp_buffer::overlay_applies_in(vm, overlay, self.window.into()) {
                if span.start == at && first.is_string() {
                    before = vm.cons(first, before);
                }
                if span.end == at && last.is_string() {
                    after = vm.cons(last, after);
                }
            }
        }
        vm.list_of(after.items().chain(before.items()))
    }
}

const TAB: u32 = 9;
const NEWLINE: u32 = 10;
const RETURN: u32 = 13;

/// The character of an element of a display table's vector.
fn glyph_char(glyph: Value) -> u32 {
    lisp_buffer::widths::char_of_glyph(glyph).unwrap_or(0x20)
}

fn line_start(vm: &mut Vm, at: usize) -> usize {
    let buffer = vm.buffer();
    let offset = buffer.offset_of(vm, at);
    buffer.position_of(vm, lisp_buffer::find_newlines(vm, buffer, offset, -1).0)
}

/// The next newline from `at` on, or else `limit`.
fn line_end(vm: &mut Vm, at: usize, limit: usize) -> usize {
    let buffer = vm.buffer();
    (at..limit).find(|&at| buffer.char_at(vm, at) == NEWLINE).unwrap_or(limit.max(at))
}
