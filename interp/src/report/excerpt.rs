//! A line of source with a part of it underlined, as GCC shows one.

use std::ops::Range;

const TAB_STOP: usize = 8;
/// Of a longer line, only so many columns around the start of the underline are shown.
const WIDEST: usize = 160;
const CONTEXT_LINES: usize = 3;

/// Each character with the columns that it takes, counted from zero.
fn layout(line: &str) -> impl Iterator<Item = (char, Range<usize>)> {
    line.chars().scan(0, |column, char| {
        let start = *column;
        *column +=
            if char == '\t' { TAB_STOP - start % TAB_STOP } else { lisp_text::width::of_char(char.into()) };
        Some((char, start..*column))
    })
}

/// The column of the character at `index` by the GNU standards: counted from one, as a terminal shows the line.
pub(super) fn column(line: &str, index: usize) -> usize {
    1 + layout(line).take(index).last().map_or(0, |(_, columns)| columns.end)
}

/// `line` behind its label, and a line that marks these of its characters.
pub(super) fn underlined(label: &str, line: &str, marked: Range<usize>) -> String {
    let line = line.trim_end();
    let [start, end, width] = [marked.start, marked.end, usize::MAX].map(|index| column(line, index) - 1);
    let left = if width > WIDEST { start.saturating_sub(WIDEST / 2) } else { 0 };
    let mut shown = String::new();
    for (char, columns) in layout(line).filter(|(_, columns)| (left..left + WIDEST).contains(&columns.start))
    {
        if char == '\t' { shown += &" ".repeat(columns.len()) } else { shown.push(char) }
    }
    let (indent, tildes) =
        (" ".repeat(start - left), "~".repeat(end.min(left + WIDEST).saturating_sub(start + 1)));
    format!("{label:>5} | {shown}\n{:>1$} | {indent}^{tildes}\n", "", label.len().max(5))
}

/// The lines of `text` around these of its bytes, which are marked as far as their first line goes.
pub(super) fn with_context(text: &str, marked: Range<usize>) -> String {
    let (before, length) = (&text[..marked.start], text[marked].chars().count());
    let own = before.matches('\n').count();
    let start = before.chars().rev().take_while(|&char| char != '\n').count();
    let lines = text.lines().enumerate().filter(|(index, _)| index.abs_diff(own) <= CONTEXT_LINES);
    let shown = |(index, line): (usize, &str)| match index == own {
        true => underlined("", line, start..start + length),
        false => format!("{:5} | {}\n", "", line.chars().take(WIDEST).collect::<String>()),
    };
    lines.map(shown).collect()
}
