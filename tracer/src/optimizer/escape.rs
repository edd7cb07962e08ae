//! Escape analysis: an object is built only when something outside the trace can see it.
//!
//! Virtual objects never form a cycle: the store that would close one builds them first.

use super::{Facts, Optimizer, Value};
use crate::ir::{Class, Field, Layout, Op, Ref, Refs, Width};

/// A longer chain of virtual objects is built, which bounds snapshots and recursion.
const MAX_HEIGHT: u32 = 12;

pub(super) struct Object {
    pub layout: Layout,
    pub words: Vec<Value>,
    pub built: Option<Ref>,
    /// The `Op::Virtual` that has its present contents.
    described: Option<Ref>,
}

impl Optimizer<'_> {
    pub(super) fn virtual_object(&mut self, layout: Layout, words: Vec<Value>) -> Value {
        self.objects.push(Object { layout, words, built: None, described: None });
        Value::Object(self.objects.len() - 1)
    }

    pub(super) fn allocate(&mut self, layout: Layout, words: Vec<Value>) -> Value {
        let object = self.virtual_object(layout, words);
        let mut reached = Vec::new();
        if !self.passes.escape || self.reach(object, &mut reached) > MAX_HEIGHT {
            self.build(object);
        }
        object
    }

    /// The index of the object, if `value` is one that is not built.
    pub(super) fn as_virtual(&self, value: Value) -> Option<usize> {
        if let Value::Object(index) = self.resolve(value) { Some(index) } else { None }
    }

    pub(super) fn resolve(&self, value: Value) -> Value {
        match value {
            Value::Object(index) => self.objects[index].built.map_or(value, Value::Real),
            Value::Real(_) => value,
        }
    }

    /// Adds the virtual objects that `value` reaches to `reached`, and returns the longest new chain.
    pub(super) fn reach(&self, value: Value, reached: &mut Vec<usize>) -> u32 {
        let Some(index) = self.as_virtual(value).filter(|index| !reached.contains(index)) else { return 0 };
        reached.push(index);
        1 + self.objects[index].words.iter().map(|&word| self.reach(word, reached)).max().unwrap_or(0)
    }

    pub(super) fn build(&mut self, value: Value) -> Ref {
        let index = match self.resolve(value) {
            Value::Real(real) => return real,
            Value::Object(index) => index,
        };
        let layout = self.objects[index].layout;
        let words: Refs =
            self.objects[index].words.clone().into_iter().map(|word| self.build(word)).collect();
        let object = self.join_box(layout, &words).unwrap_or_else(|| {
            let object = self.emit(Op::New(layout), &words);
            self.memory.last_safepoint = object.0;
            object
        });
        self.learn(object, Facts::tagged(layout.tag));
        self.objects[index].built = Some(object);
        self.forget_descriptions(index);
        object
    }

    /// Whatever holds a described object was described with it.
    fn forget_descriptions(&mut self, changed: usize) {
        if self.objects[changed].described.is_some() {
            self.objects.iter_mut().for_each(|object| object.described = None);
        }
    }

    /// What a snapshot holds for `value`.
    pub(super) fn describe(&mut self, value: Value) -> Ref {
        let index = match self.resolve(value) {
            Value::Real(real) => return real,
            Value::Object(index) => index,
        };
        self.objects[index].described.unwrap_or_else(|| {
            let words: Refs =
                self.objects[index].words.clone().into_iter().map(|word| self.describe(word)).collect();
            let description = self.emit(Op::Virtual(self.objects[index].layout), &words);
            *self.objects[index].described.insert(description)
        })
    }

    /// The virtual object and the word of it that an access names, if that is certain.
    pub(super) fn virtual_word(
        &self,
        field: &Field,
        base: Value,
        index: Option<Ref>,
    ) -> Option<(usize, usize)> {
        let object = self.as_virtual(base)?;
        let index = index.map_or(Some(0), |index| self.out.constant(index))?;
        let word = field.address(self.objects[object].layout.tag.bits.into(), index) as usize / 8;
        let width = if self.class_of(*self.objects[object].words.get(word)?) == Class::Float {
            Width::Float
        } else {
            Width::Word
        };
        (width == field.width).then_some((object, word))
    }

    pub(super) fn store_in_virtual(
        &mut self,
        field: &Field,
        base: Value,
        index: Option<Ref>,
        value: Value,
    ) -> bool {
        let Some((object, word)) = self.virtual_word(field, base, index) else { return false };
        let mut reached = Vec::new();
        if self.reach(value, &mut reached) >= MAX_HEIGHT || reached.contains(&object) {
            return false;
        }
        self.objects[object].words[word] = value;
        self.forget_descriptions(object);
        true
    }
}
