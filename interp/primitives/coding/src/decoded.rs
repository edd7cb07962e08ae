//! Decoded text, with the charsets that its parts came from.

use crate::charset::Charset;
use lisp_text::encoding::{self, push_char};
use lisp_vm::*;
use std::borrow::Cow;

#[derive(Default)]
pub struct Decoded<'a> {
    /// Multibyte text.
    pub text: Cow<'a, [u8]>,
    /// The offset at which each charset starts. A run goes on through ASCII.
    runs: Rooted<(usize, Option<Charset>)>,
}

impl<'a> Decoded<'a> {
    pub(crate) fn plain(text: impl Into<Cow<'a, [u8]>>) -> Decoded<'a> {
        Decoded { text: text.into(), runs: Rooted::default() }
    }

    pub(crate) fn push(&mut self, char: u32) {
        push_char(self.text.to_mut(), char);
    }

    pub(crate) fn enter(&mut self, charset: Charset) {
        if !charset.is_ascii() && self.runs.last().is_none_or(|run| run.1 != Some(charset)) {
            self.runs.push((self.text.len(), Some(charset)));
        }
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
        self.runs.extend(other.runs.iter().map(|&(offset, charset)| (start + offset, charset)));
        self.runs.dedup_by_key(|run| run.1);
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

    pub fn has_charsets(&self) -> bool {
        !self.runs.is_empty()
    }

    /// The text, with its `charset` properties.
    pub fn to_string(&self, vm: &mut Leaf) -> LispString {
        let (string, mut start, mut from) = (vm.string_of_bytes(&self.text, true), 0, 0);
        for (index, &(offset, charset)) in self.runs.iter().enumerate() {
            let end = self.runs.get(index + 1).map_or(self.text.len(), |next| next.0);
            (start, from) = (start + encoding::count_chars(&self.text[from..offset]), offset);
            if let Some(charset) = charset.filter(|_| offset < end) {
                let plist = list!(vm, sym!(vm, "charset"), charset.name());
                string.add_plist(vm, start..start + encoding::count_chars(&self.text[offset..end]), plist);
            }
        }
        string
    }
}
