//! The text that `write-region-annotate-functions` and file formats add to what is written.

use lisp_vm::*;
use std::ops::Range;

/// What is to be written. A function may answer by making another buffer current, whose text then replaces all.
pub(super) struct Annotated {
    /// Positions, or nil for a whole buffer: some functions take over only the writing of that.
    pub bounds: [Value; 2],
    /// Each (POSITION . STRING), in order.
    insertions: Value,
    /// The buffers that were current in turn, the last first.
    buffers: Value,
}

/// Merges two lists that are ordered by their elements' cars. Of equals, the older comes first.
fn merged(vm: &mut Vm, old: Value, new: Value) -> Result<Value> {
    let (mut all, mut old) = (ListBuilder::default(), old.items().peekable());
    for item in new.items() {
        while let Some(&older) = old.peek() {
            if lisp_data::car_less_than_car(vm, item, older)? {
                break;
            }
            all.push(vm, older);
            old.next();
        }
        all.push(vm, item);
    }
    old.for_each(|older| all.push(vm, older));
    Ok(all.finish())
}

impl Annotated {
    pub fn new(vm: &mut Vm, bounds: [Value; 2]) -> Annotated {
        Annotated { bounds, insertions: NIL, buffers: list!(vm, vm.buffer()) }
    }

    pub fn collect(&mut self, vm: &mut Vm, is_auto_save: bool) -> Result<()> {
        let (original, hook) = (vm.buffer(), sym!(vm, "write-region-annotate-functions"));
        for entry in hook.value_or_nil(vm).items() {
            let functions = if entry == T { hook.default_value(vm) } else { list!(vm, entry) };
            for function in functions.items().filter(|&function| function != T) {
                let before = vm.buffer();
                self.ask(vm, |vm, [start, end]| {
                    let insertions = call!(vm, function, start, end)?;
                    if insertions.as_string().is_none() && !insertions.is_list() {
                        return Err(vm.wrong_type("sequencep", insertions));
                    }
                    Ok(insertions)
                })?;
                if vm.buffer() != before {
                    self.buffers = vm.cons(vm.buffer(), self.buffers);
                }
            }
        }
        let own = Some(var!(vm, "buffer-auto-save-file-format")).filter(|&own| is_auto_save && own != T);
        for (index, format) in own.unwrap_or(var!(vm, "buffer-file-format")).items().enumerate() {
            self.ask(vm, |vm, [start, end]| {
                call!(vm, "format-annotate-function", format, start, end, original, index)
            })?;
        }
        if self.bounds[0].is_nil() || vm.buffer() != original {
            self.take_current_buffer(vm);
        }
        Ok(())
    }

    fn take_current_buffer(&mut self, vm: &Vm) {
        self.bounds = [vm.buffer().start(), vm.buffer().end()].map(Value::natural);
    }

    fn ask(
        &mut self,
        vm: &mut Vm,
        function: impl FnOnce(&mut Vm, [Value; 2]) -> Result<Value>,
    ) -> Result<()> {
        let before = vm.buffer();
        set_var!(vm, "write-region-annotations-so-far", self.insertions)?;
        let new = function(vm, self.bounds)?;
        if vm.buffer() != before {
            self.take_current_buffer(vm);
            self.insertions = NIL;
        }
        self.insertions = merged(vm, self.insertions, new)?;
        Ok(())
    }

    /// Visits the parts of the text in order. The insertions end at the first that is out of place.
    pub fn for_each_part(
        &self,
        vm: &mut Vm,
        mut visit: impl FnMut(&mut Vm, Part) -> Result<()>,
    ) -> Result<()> {
        if let Some(string) = self.bounds[0].as_string() {
            return visit(vm, Part::String(string));
        }
        let [mut at, end] = self.bounds.map(|bound| bound.as_natural().unwrap_or(1).min(vm.buffer().limit()));
        for insertion in self.insertions.items() {
            let position = insertion.car_safe().as_natural().filter(|position| (at..=end).contains(position));
            let Some(position) = position else { break };
            visit(vm, Part::Region(std::mem::replace(&mut at, position)..position))?;
            insertion.cdr_safe().as_string().map(|string| visit(vm, Part::String(string))).transpose()?;
        }
        visit(vm, Part::Region(at..end))
    }

    /// Lets each buffer clean up, and so returns to the first.
    pub fn finish(&self, vm: &mut Vm) -> Result<()> {
        for buffer in self.buffers.items().filter_map(Buffer::of).filter(|buffer| buffer.is_live()) {
            vm.set_buffer(buffer);
            let function = var!(vm, "write-region-post-annotation-function");
            if lisp_control::functionp(vm, function) {
                call!(vm, function)?;
            }
        }
        Ok(())
    }
}

pub(super) enum Part {
    /// Of the current buffer.
    Region(Range<usize>),
    String(LispString),
}
