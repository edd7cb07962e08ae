//! A composition that is being read.
//!
//! `ESC 0` opens one that has just its characters, and `ESC 2` one with a rule between each two. After `ESC 3` and
//! `ESC 4` come other characters to show in their place, without and with rules, and then `ESC 0`. `ESC 1` ends each.

use super::ESCAPE;
use crate::Decoded;
use crate::composition::{Components, MOST_COMPOSED};

pub(super) struct Composing {
    kind: u8,
    chars: Vec<u32>,
    components: Components,
    stand_ins: usize,
    reads_stand_ins: bool,
    pub wants_rule: bool,
    /// What stays in the text if it turns out to be no composition.
    spelling: Vec<u32>,
}

impl Composing {
    pub fn new(kind: u8) -> Composing {
        Composing {
            kind,
            chars: Vec::new(),
            components: Components::default(),
            stand_ins: 0,
            reads_stand_ins: kind >= b'3',
            wants_rule: false,
            spelling: vec![ESCAPE.into(), kind.into()],
        }
    }

    pub fn is_full(&self) -> bool {
        (if self.reads_stand_ins { self.stand_ins } else { self.chars.len() }) >= MOST_COMPOSED
    }

    pub fn push_char(&mut self, char: u32) {
        self.spelling.push(char);
        if self.reads_stand_ins || self.kind == b'2' {
            self.components.push_char(char);
            self.wants_rule = self.kind != b'3';
        }
        if self.reads_stand_ins { self.stand_ins += 1 } else { self.chars.push(char) }
    }

    pub fn push_rule(&mut self, rule: u32, bytes: &[u8]) {
        self.spelling.extend(bytes.iter().copied().map(u32::from));
        self.components.push_rule(rule);
        self.wants_rule = false;
    }

    /// Takes an `ESC 0` if that may end the stand-ins here.
    pub fn end_stand_ins(&mut self) -> bool {
        let may_end = self.reads_stand_ins && (self.kind == b'3' || self.wants_rule);
        if may_end {
            self.spelling.extend([u32::from(ESCAPE), b'0'.into()]);
            (self.reads_stand_ins, self.wants_rule) = (false, false);
        }
        may_end
    }

    pub fn may_end(&self) -> bool {
        !self.chars.is_empty() && self.wants_rule == (self.kind == b'2')
    }

    pub fn end(self, decoded: &mut Decoded) {
        decoded.push_composition(&self.chars, self.components);
    }

    pub fn abandon(self, decoded: &mut Decoded) {
        self.spelling.into_iter().for_each(|char| decoded.push(char));
    }
}
