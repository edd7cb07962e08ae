//! What ISO 2022 and `emacs-mule` share in spelling out that several characters show as one.

use lisp_vm::*;

/// How many characters one composition may have.
pub(crate) const MOST_COMPOSED: usize = 16;

/// What a composition is shown as: nothing if that is its own text, and else characters, perhaps with rules between them.
#[derive(Clone, Default)]
pub(crate) struct Components {
    items: Vec<u32>,
    has_rules: bool,
}

impl Components {
    pub fn push_char(&mut self, char: u32) {
        self.items.push(char);
    }

    pub fn push_rule(&mut self, rule: u32) {
        self.items.push(rule & 0xFF);
        self.has_rules = true;
    }

    /// The `composition` property for `len` characters.
    pub fn property(&self, vm: &Leaf, len: usize) -> Value {
        let shown = if self.has_rules {
            let items = self.items.iter().map(|&item| Value::fixnum(item.into()));
            vm.vector(&items.collect::<Vec<_>>()).into()
        } else if self.items.is_empty() {
            NIL
        } else {
            let text = crate::ccl::text_of(&self.items);
            vm.string_of_bytes(&text, !text.is_ascii()).into()
        };
        list!(vm, cons!(vm, len, shown))
    }
}

/// A rule joins one of twelve points of what is there to one of the next character.
pub(crate) fn rule(old_point: u8, new_point: u8) -> u32 {
    u32::from(old_point) * 12 + u32::from(new_point)
}

/// Emacs 20 knew nine points, and had one number below 81 for both.
pub(crate) fn old_rule(number: u8) -> u32 {
    let point = |point| if point == 4 { 10 } else { point };
    rule(point(number / 9), point(number % 9))
}
