//! The text that `write-region-annotate-functions` and file formats add to what is written.

use lisp_vm::*;
use std::ops::Range;

/// What is to be written. A function may answer by making another buffer current, whose text then replaces all.
pub(crate) struct Annotated {
    pub range: Range<usize>,
    /// Each (POSITION . STRING), in order.
    insertions: Value,
    /// The buffers that were current in turn, the last first.
    buffers: Value,
}

impl Annotated {
    pub fn collect(vm: &mut Vm, range: Range<usize>, formats: Value) -> Result<Annotated> {
        let (original, hook) = (vm.buffer(), sym!(vm, "write-region-annotate-functions"));
        let mut annotated = Annotated { range, insertions: NIL, buffers: list!(vm, original) };
        let (local, global) = (hook.value_or_nil(vm), hook.default_value(vm));
        for entry in local.items() {
            let functions = if entry == T { global } else { list!(vm, entry) };
            for function in functions.items().filter(|&function| function != T) {
                annotated.ask(vm, |vm, start, end| call!(vm, function, start, end))?;
            }
        }
        for (index, format) in formats.items().enumerate() {
            annotated.ask(vm, |vm, start, end| {
                call!(vm, "format-annotate-function", format, start, end, original, index)
            })?;
        }
        Ok(annotated)
    }

    fn ask(
        &mut self,
        vm: &mut Vm,
        function: impl FnOnce(&mut Vm, usize, usize) -> Result<Value>,
    ) -> Result<()> {
        let before = vm.buffer();
        set_var!(vm, "write-region-annotations-so-far", self.insertions)?;
        let new = function(vm, self.range.start, self.range.end)?;
        if vm.buffer() != before {
            (self.range, self.insertions) = (vm.buffer().start()..vm.buffer().end(), NIL);
            self.buffers = vm.cons(vm.buffer(), self.buffers);
        }
        if new.is_cons() {
            let all = call!(vm, "append", self.insertions, new, NIL)?;
            self.insertions = call!(vm, "sort", all, sym!(vm, "car-less-than-car"))?;
        }
        Ok(())
    }

    /// The range of the current buffer, with the insertions in their places.
    pub fn text(&self, vm: &mut Vm) -> Result<LispString> {
        let (buffer, mut pieces) = (vm.buffer(), ListBuilder::default());
        let end = self.range.end.min(buffer.limit());
        let mut at = self.range.start.min(end);
        for insertion in self.insertions.items() {
            let position = insertion.car_safe().as_natural().filter(|position| (at..=end).contains(position));
            let Some((position, string)) = position.zip(insertion.cdr_safe().as_string()) else { continue };
            let piece = buffer.substring(vm, std::mem::replace(&mut at, position)..position, false);
            pieces.push(vm, piece);
            pieces.push(vm, string);
        }
        let last = buffer.substring(vm, at..end, false);
        if self.insertions.is_nil() {
            return Ok(last);
        }
        pieces.push(vm, last);
        let concat = sym!(vm, "concat");
        vm.apply_to_list(concat, pieces.finish()).and_then(|text| vm.check(text))
    }

    /// Lets each buffer clean up.
    pub fn finish(&self, vm: &mut Vm) -> Result<()> {
        for buffer in self.buffers.items().filter_map(Buffer::of).filter(|buffer| buffer.is_live()) {
            let function = sym!(vm, "write-region-post-annotation-function").value_in(vm, buffer);
            if function.is_non_nil() {
                vm.in_buffer(buffer, |vm| call!(vm, function))?;
            }
        }
        Ok(())
    }
}
