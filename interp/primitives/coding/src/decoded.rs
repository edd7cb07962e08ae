//! Decoded text, with the charsets that its parts came from, and its compositions.

use crate::charset::Charset;
use crate::composition::Components;
use lisp_text::encoding::{self, push_char};
use lisp_vm::*;
use std::borrow::Cow;

#[derive(Clone)]
enum Note {
    Charset(Charset),
    Composition(Components),
}

#[derive(Default)]
pub struct Decoded<'a> {
    /// Multibyte text.
    pub text: Cow<'a, [u8]>,
    /// The offset at which each note starts. A charset goes on through ASCII.
    runs: Rooted<(usize, Option<Note>)>,
}

impl<'a> Decoded<'a> {
    pub(crate) fn plain(text: impl Into<Cow<'a, [u8]>>) -> Decoded<'a> {
        Decoded { text: text.into(), runs: Rooted::default() }
    }

    pub(crate) fn push(&mut self, char: u32) {
        push_char(self.text.to_mut(), char);
    }

    pub(crate) fn enter(&mut self, charset: Charset) {
        if !charset.is_ascii()
            && !matches!(self.runs.last(), Some((_, Some(Note::Charset(last)))) if *last == charset)
        {
            self.runs.push((self.text.len(), Some(Note::Charset(charset))));
        }
    }

    pub(crate) fn push_composition(&mut self, chars: &[u32], components: Components) {
        self.runs.push((self.text.len(), Some(Note::Composition(components))));
        chars.iter().for_each(|&char| self.push(char));
        self.leave();
    }

    /// What follows belongs to no charset.
    pub(crate) fn leave(&mut self) {
        if self.runs.last().is_some_and(|run| run.1.is_some()) {
            self.runs.push((self.text.len(), None));
        }
    }

    /// Ends the text with the bytes of a character that is cut, which belong to no charset.
    pub(crate) fn push_cut(&mut self, bytes: &[u8]) {
        self.leave();
        bytes.iter().for_each(|&byte| self.push(encoding::byte_to_char(byte)));
    }

    pub(crate) fn append(&mut self, other: Decoded) {
        let start = self.text.len();
        self.runs.extend(other.runs.iter().map(|(offset, note)| (start + offset, note.clone())));
        self.runs.dedup_by(
            |a, b| matches!((&a.1, &b.1), (Some(Note::Charset(a)), Some(Note::Charset(b))) if a == b),
        );
        self.text.to_mut().extend_from_slice(&other.text);
    }

    /// Converts the text, a run at a time.
    pub(crate) fn convert(&mut self, mut convert: impl FnMut(&[u8]) -> Vec<u8>) {
        let (mut converted, mut from) = (Vec::new(), 0);
        for run in self.runs.iter_mut() {
            converted.extend(convert(&self.text[from..run.0]));
            from = std::mem::replace(&mut run.0, converted.len());
        }
        let last = convert(&self.text[from..]);
        self.text = if converted.is_empty() { last } else { [converted, last].concat() }.into();
    }

    pub fn has_properties(&self) -> bool {
        !self.runs.is_empty()
    }

    /// The text, with its `charset` and `composition` properties.
    pub fn to_string(&self, vm: &mut Leaf) -> LispString {
        let (string, mut start, mut from) = (vm.string_of_bytes(&self.text, true), 0, 0);
        for (index, &(offset, ref note)) in self.runs.iter().enumerate() {
            let end = self.runs.get(index + 1).map_or(self.text.len(), |next| next.0);
            (start, from) = (start + encoding::count_chars(&self.text[from..offset]), offset);
            let len = encoding::count_chars(&self.text[offset..end]);
            let plist = match note.as_ref().filter(|_| len > 0) {
                Some(Note::Charset(charset)) => list!(vm, sym!(vm, "charset"), charset.name()),
                Some(Note::Composition(components)) => {
                    list!(vm, sym!(vm, "composition"), components.property(vm, len))
                }
                None => continue,
            };
            string.add_plist(vm, start..start + len, plist);
        }
        string
    }
}
