//! Breaks Lisp into lines, and indents it.

use std::ops::Range;

const WIDTH: usize = 100;
/// Deeper code is indented no further, or the text would grow with the square of the depth.
const MOST_INDENTATION: usize = 160;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// The arguments stand under the first.
    Call,
    /// This many arguments follow the name, and the rest is a body.
    Body(usize),
    /// The same, and never on one line.
    Block(usize),
    /// This many arguments follow the name. The next stands out from the rest.
    Lead(usize),
    /// Each item stands under the first.
    Column,
    /// The same, and on one line only if there is one item.
    Lines,
}

pub struct Text {
    /// An atom, or what comes before a list's parenthesis.
    prefix: String,
    list: Option<(Style, Vec<Text>)>,
    /// On one line.
    width: usize,
    pub is_marked: bool,
}

impl Text {
    pub fn atom(text: impl Into<String>) -> Text {
        let prefix: String = text.into();
        let width = if prefix.contains('\n') { WIDTH + 1 } else { prefix.chars().count() };
        Text { prefix, list: None, width, is_marked: false }
    }

    pub fn list(style: Style, items: Vec<Text>) -> Text {
        let breaks = matches!(style, Style::Block(_)) || style == Style::Lines && items.len() > 1;
        let width = items.iter().map(|item| item.width + 1).sum::<usize>().max(1) + 1;
        let width = if breaks { WIDTH + 1 } else { width };
        Text { prefix: String::new(), list: Some((style, items)), width, is_marked: false }
    }

    pub fn form(style: Style, name: &str, arguments: impl IntoIterator<Item = Text>) -> Text {
        Text::list(style, [Text::atom(name)].into_iter().chain(arguments).collect())
    }

    /// Keeps it from standing on one line.
    pub fn broken(self) -> Text {
        Text { width: WIDTH + 1, ..self }
    }

    pub fn quoted(mut self) -> Text {
        self.prefix.insert(0, '\'');
        Text { width: self.width + 1, ..self }
    }
}

#[derive(Default)]
pub struct Page {
    pub text: String,
    /// The bytes of the first marked form.
    pub marked: Option<Range<usize>>,
    column: usize,
}

impl Page {
    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
        self.column = match text.rsplit_once('\n') {
            Some((_, line)) => line.chars().count(),
            None => self.column + text.chars().count(),
        };
    }

    pub fn write(&mut self, text: &Text) {
        self.write_within(text, false)
    }

    fn write_within(&mut self, text: &Text, is_flat: bool) {
        // Far to the right, a short form that runs over reads better than a word on each line.
        let is_flat = is_flat || text.width <= WIDTH.saturating_sub(self.column).max(WIDTH / 3);
        let start = self.text.len();
        self.push(&text.prefix);
        if let Some((style, items)) = &text.list {
            let open = self.column;
            self.push("(");
            for (index, item) in items.iter().enumerate() {
                match self.indentation(*style, items, index, open).filter(|_| !is_flat) {
                    _ if index == 0 => {}
                    Some(column) => self.push(&format!("\n{:1$}", "", column.min(MOST_INDENTATION))),
                    None => self.push(" "),
                }
                self.write_within(item, is_flat);
            }
            self.push(")");
        }
        if text.is_marked {
            self.marked.get_or_insert(start..self.text.len());
        }
    }

    /// The column of an item, if it starts a line. The list's parenthesis is in the column `open`.
    fn indentation(&self, style: Style, items: &[Text], index: usize, open: usize) -> Option<usize> {
        let (item, before) = (&items[index], &items[index.checked_sub(1)?]);
        let fills = item.list.is_none() && before.list.is_none() && self.column + item.width < WIDTH;
        let under_first = open + 2 + items[0].width;
        match style {
            Style::Column | Style::Call if fills => None,
            Style::Column | Style::Lines => Some(open + 1),
            Style::Call if under_first > WIDTH / 2 && items[0].width > 6 => Some(open + 1),
            Style::Call => (index > 1).then_some(under_first),
            Style::Body(count) | Style::Block(count) => (index > count).then_some(open + 2),
            Style::Lead(count) => (index > count).then_some(open + if index == count + 1 { 4 } else { 2 }),
        }
    }
}
