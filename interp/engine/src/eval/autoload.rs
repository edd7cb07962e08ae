//! Loading the file that an (autoload FILE DOC INTERACTIVE TYPE) definition names.

use crate::prelude::*;

upcalls! {
    fn load(file: Value, may_be_absent: Value, needs_suffix: bool) -> Value = "internal--load-on-demand";
}

impl Vm {
    /// Lisp's `autoload-do-load`: returns the new definition of `name`.
    #[inline(never)]
    pub fn autoload(&mut self, definition: Value, name: Value, macro_only: Value) -> Result<Value> {
        let is_macro = [T, sym::MACRO.into()].contains(&self.bare(definition.autoload_type()));
        if !definition.is_autoload() || self.bare(macro_only) == sym::MACRO && !is_macro {
            return Ok(definition);
        }
        let symbol: Symbol = self.check(name)?;
        let ignore_errors = if is_macro { NIL } else { macro_only };
        let file = definition.cdr_safe().car_safe();
        load(self, file, ignore_errors, true)?;
        if name.is_nil() || ignore_errors.is_non_nil() {
            return Ok(NIL);
        }
        let loaded = self.indirect_function(name);
        if loaded.is_autoload() && loaded.cdr_safe().car_safe() == file {
            let history = sym!(self, "load-history").value_or_nil(self);
            let file =
                history.car_safe().car_safe().as_string().map(|file| file.to_text()).unwrap_or_default();
            let name = symbol.name(self).to_text();
            return Err(self.error(format!("Autoloading file {file} failed to define function {name}")));
        }
        Ok(loaded)
    }
}
