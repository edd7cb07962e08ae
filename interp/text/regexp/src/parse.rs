//! From the text of a pattern to a tree.

use crate::set::{Class, Set};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Anchor {
    LineStart,
    LineEnd,
    TextStart,
    TextEnd,
    Point,
    WordBoundary,
    NotWordBoundary,
    WordStart,
    WordEnd,
    SymbolStart,
    SymbolEnd,
}

pub(crate) enum Node {
    Char(u32),
    Set(Box<Set>),
    Anchor(Anchor),
    Backreference(usize),
    Group(usize, Box<Node>),
    Sequence(Vec<Node>),
    Alternatives(Vec<Node>),
    /// It `is_counted` if it was written with braces.
    Repeat {
        body: Box<Node>,
        min: u32,
        max: u32,
        greedy: bool,
        is_counted: bool,
    },
}

pub(crate) const UNBOUNDED: u32 = u32::MAX;
const MAX_COUNT: u32 = 0xFFFF;
/// As in Emacs, a group with a higher number records nothing.
const LAST_RECORDED: usize = 255;
const MAX_NESTING: usize = 2000;
/// Of operators that apply to a repetition, as in `a*\{2\}`. They nest with no parentheses.
const MAX_STACKED: usize = 10_000;
const INVALID: &str = "Invalid regular expression";
const PREMATURE_END: &str = "Premature end of regular expression";
pub(crate) const TOO_BIG: &str = "Regular expression too big";

type Parsed<T> = Result<T, &'static str>;

struct Parser<'a> {
    rest: &'a [u32],
    last_group: usize,
    open_groups: Vec<usize>,
    stacked: usize,
}

/// The tree, and the highest number of a group.
pub(crate) fn parse(pattern: &[u32]) -> Parsed<(Node, usize)> {
    let mut parser = Parser { rest: pattern, last_group: 0, open_groups: Vec::new(), stacked: 0 };
    let node = parser.alternatives()?;
    if parser.rest.is_empty() { Ok((node, parser.last_group)) } else { Err("Unmatched ) or \\)") }
}

fn as_byte(char: u32) -> u8 {
    char.min(0xFF) as u8
}

impl Parser<'_> {
    fn looking_at(&self, text: &str) -> bool {
        self.rest.len() >= text.len() && text.bytes().zip(self.rest).all(|(byte, &char)| char == byte.into())
    }

    fn accept(&mut self, text: &str) -> bool {
        let found = self.looking_at(text);
        self.rest = &self.rest[if found { text.len() } else { 0 }..];
        found
    }

    fn next(&mut self, error: &'static str) -> Parsed<u32> {
        self.rest.split_off_first().copied().ok_or(error)
    }

    fn at_branch_end(&self) -> bool {
        self.rest.is_empty() || self.looking_at("\\|") || self.looking_at("\\)")
    }

    fn number(&mut self) -> Option<u32> {
        let mut number = None;
        while let Some(digit @ 0x30..=0x39) = self.rest.first().copied() {
            number = Some(number.unwrap_or(0u32).saturating_mul(10).saturating_add(digit - 0x30));
            self.rest = &self.rest[1..];
        }
        number
    }

    fn alternatives(&mut self) -> Parsed<Node> {
        let mut branches = vec![self.branch()?];
        while self.accept("\\|") {
            branches.push(self.branch()?);
        }
        Ok(if branches.len() == 1 { branches.swap_remove(0) } else { Node::Alternatives(branches) })
    }

    fn branch(&mut self) -> Parsed<Node> {
        // An operator applies to the items from `operand` on: an anchor joins what stands before it.
        let (mut items, mut operand) = (Vec::new(), None);
        while !self.at_branch_end() {
            let before = self.rest;
            let is_counted = self.rest.first().copied().map(as_byte) == Some(b'\\');
            if let Some((min, max, greedy)) = self.repetition()? {
                if let Some(first) = operand {
                    self.stacked += usize::from(matches!(items[first], Node::Repeat { .. }));
                    if self.stacked > MAX_STACKED {
                        return Err(TOO_BIG);
                    }
                    let body = Box::new(sequence(items.split_off(first)));
                    items.push(Node::Repeat { body, min, max, greedy, is_counted });
                    continue;
                }
                self.rest = before;
            }
            let item = self.item(items.is_empty())?;
            operand = match item {
                Node::Anchor(Anchor::LineStart | Anchor::TextStart)
                    if self.rest.len() + 2 >= before.len() =>
                {
                    operand
                }
                _ => Some(items.len()),
            };
            items.push(item);
        }
        Ok(sequence(items))
    }

    fn repetition(&mut self) -> Parsed<Option<(u32, u32, bool)>> {
        if self.accept("\\{") {
            let min = self.number();
            let max = if self.accept(",") { self.number() } else { Some(min.unwrap_or(0)) };
            let min = min.unwrap_or(0);
            if min > MAX_COUNT || max.is_some_and(|max| max > MAX_COUNT || max < min) || !self.accept("\\}") {
                return Err(if self.rest.is_empty() { "Unmatched \\{" } else { "Invalid content of \\{\\}" });
            }
            return Ok(Some((min, max.unwrap_or(UNBOUNDED), true)));
        }
        let (mut none, mut many, mut greedy) = (false, false, true);
        while let Some(operator @ (b'*' | b'+' | b'?')) = self.rest.first().copied().map(as_byte) {
            self.rest = &self.rest[1..];
            if operator == b'?' && (none || many) {
                greedy = false;
            } else {
                (none, many) = (none || operator != b'+', many || operator != b'?');
            }
        }
        Ok((none || many).then_some(((!none).into(), if many { UNBOUNDED } else { 1 }, greedy)))
    }

    fn item(&mut self, is_first: bool) -> Parsed<Node> {
        let char = self.next(PREMATURE_END)?;
        Ok(match as_byte(char) {
            b'^' if is_first => Node::Anchor(Anchor::LineStart),
            b'$' if self.at_branch_end() => Node::Anchor(Anchor::LineEnd),
            b'.' => Node::Set(Box::new(Set::of_char(b'\n'.into(), true))),
            b'[' => Node::Set(Box::new(self.set()?)),
            b'\\' => self.escape()?,
            _ => Node::Char(char),
        })
    }

    fn escape(&mut self) -> Parsed<Node> {
        let char = self.next("Trailing backslash")?;
        let set = Set { negated: as_byte(char).is_ascii_uppercase(), ..Set::default() };
        Ok(match as_byte(char) {
            b'(' => self.group()?,
            b'w' | b'W' => Node::Set(Box::new(Set { syntax: Some(2), ..set })),
            b's' | b'S' => {
                let class = crate::class_of_designator(self.next(PREMATURE_END)?);
                Node::Set(Box::new(Set { syntax: Some(class.unwrap_or(u8::MAX)), ..set }))
            }
            b'c' | b'C' => {
                Node::Set(Box::new(Set { category: Some(as_byte(self.next(PREMATURE_END)?)), ..set }))
            }
            b'`' => Node::Anchor(Anchor::TextStart),
            b'\'' => Node::Anchor(Anchor::TextEnd),
            b'=' => Node::Anchor(Anchor::Point),
            b'b' => Node::Anchor(Anchor::WordBoundary),
            b'B' => Node::Anchor(Anchor::NotWordBoundary),
            b'<' => Node::Anchor(Anchor::WordStart),
            b'>' => Node::Anchor(Anchor::WordEnd),
            b'_' => match as_byte(self.next(PREMATURE_END)?) {
                b'<' => Node::Anchor(Anchor::SymbolStart),
                b'>' => Node::Anchor(Anchor::SymbolEnd),
                _ => return Err(INVALID),
            },
            digit @ b'1'..=b'9' => match usize::from(digit - b'0') {
                group if group > self.last_group || self.open_groups.contains(&group) => {
                    return Err("Invalid back reference");
                }
                group => Node::Backreference(group),
            },
            _ => Node::Char(char),
        })
    }

    fn group(&mut self) -> Parsed<Node> {
        let mut number = self.last_group + 1;
        if self.rest.len() > 1 && self.accept("?") {
            let starts_with_zero = self.looking_at("0");
            number = self.number().unwrap_or(0) as usize;
            if starts_with_zero || !self.accept(":") || number > 0 && self.open_groups.contains(&number) {
                return Err(INVALID);
            }
        }
        if number > MAX_COUNT as usize || self.open_groups.len() > MAX_NESTING {
            return Err(TOO_BIG);
        }
        self.last_group = self.last_group.max(number);
        self.open_groups.push(number);
        let body = self.alternatives()?;
        self.open_groups.pop();
        if !self.accept("\\)") {
            return Err("Unmatched ( or \\(");
        }
        Ok(if (1..=LAST_RECORDED).contains(&number) { Node::Group(number, Box::new(body)) } else { body })
    }

    fn set(&mut self) -> Parsed<Set> {
        const UNMATCHED: &str = "Unmatched [ or [^";
        let (mut set, mut is_first) = (Set { negated: self.accept("^"), ..Set::default() }, true);
        while std::mem::take(&mut is_first) || !self.accept("]") {
            if self.looking_at("[:")
                && let Some(len) = self.rest[2..].windows(2).position(|pair| pair == [0x3A, 0x5D])
            {
                let name: String =
                    self.rest[2..2 + len].iter().map(|&char| char::from(as_byte(char))).collect();
                set.classes.push(Class::named(&name).ok_or("Invalid character class name")?);
                self.rest = &self.rest[len + 4..];
                continue;
            }
            let first = self.next(UNMATCHED)?;
            let last = if !self.looking_at("-]") && self.accept("-") { self.next(UNMATCHED)? } else { first };
            const RAW_BYTES: u32 = 0x3F_FF80;
            match (first, last) {
                (..0x80, RAW_BYTES..) => set.ranges.extend([(first, 0x7F), (RAW_BYTES, last)]),
                (0x80..RAW_BYTES, RAW_BYTES..) => {}
                _ => set.ranges.push((first, last)),
            }
        }
        Ok(set)
    }
}

fn sequence(mut items: Vec<Node>) -> Node {
    if items.len() == 1 { items.swap_remove(0) } else { Node::Sequence(items) }
}
