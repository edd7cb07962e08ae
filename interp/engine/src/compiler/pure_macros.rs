//! The macros whose expansions compiled code may keep.
//!
//! The evaluator expands a macro each time that it gets there, and never otherwise. No program can tell the
//! difference if the expansion depends on the form alone and has no effect. That is known only of the library's own
//! definitions of the macros below. Source with any other macro stays with the evaluator.

use crate::prelude::*;

/// What the operands must look like. In other shapes these macros warn, or look up how a place is set.
#[derive(Clone, Copy)]
enum Requirement {
    Any,
    /// Something follows the first, which is not quoted.
    WithBody,
    /// The one at this index is a variable.
    VariableAt(usize),
    /// Every second one is a variable.
    VariablesInPairs,
    /// A template, of which each expansion must quote the very same lists.
    Template,
}

struct PureMacro {
    name: &'static str,
    operands: Requirement,
    /// The file of the library that defines it, unless it is there from the start.
    file: Option<&'static str>,
}

const fn preloaded(name: &'static str, operands: Requirement) -> PureMacro {
    PureMacro { name, operands, file: None }
}

const fn loaded(name: &'static str, operands: Requirement, file: &'static str) -> PureMacro {
    PureMacro { name, operands, file: Some(file) }
}

const PURE_MACROS: &[PureMacro] = &[
    preloaded("`", Requirement::Template),
    preloaded("and-let*", Requirement::Any),
    preloaded("backquote-list*", Requirement::Any),
    preloaded("declare-function", Requirement::Any),
    preloaded("dolist", Requirement::Any),
    preloaded("dotimes", Requirement::Any),
    preloaded("if-let", Requirement::Any),
    preloaded("if-let*", Requirement::Any),
    preloaded("ignore-error", Requirement::WithBody),
    preloaded("ignore-errors", Requirement::Any),
    preloaded("lambda", Requirement::Any),
    preloaded("pop", Requirement::VariableAt(0)),
    preloaded("prog2", Requirement::Any),
    preloaded("push", Requirement::VariableAt(1)),
    preloaded("save-match-data", Requirement::Any),
    preloaded("setq-default", Requirement::Any),
    preloaded("setq-local", Requirement::Any),
    preloaded("unless", Requirement::WithBody),
    preloaded("when", Requirement::WithBody),
    preloaded("when-let", Requirement::Any),
    preloaded("when-let*", Requirement::Any),
    preloaded("with-current-buffer", Requirement::Any),
    preloaded("with-output-to-string", Requirement::Any),
    preloaded("with-temp-buffer", Requirement::Any),
    loaded("cl-callf", Requirement::VariableAt(1), "emacs-lisp/cl-macs.elc"),
    loaded("cl-decf", Requirement::VariableAt(0), "emacs-lisp/cl-lib.elc"),
    loaded("cl-incf", Requirement::VariableAt(0), "emacs-lisp/cl-lib.elc"),
    loaded("cl-return", Requirement::Any, "emacs-lisp/cl-macs.elc"),
    loaded("cl-return-from", Requirement::Any, "emacs-lisp/cl-macs.elc"),
    loaded("setf", Requirement::VariablesInPairs, "emacs-lisp/gv.elc"),
];

crate::state! {
    /// The library's own expanders, as a list of (EXPANDER . INDEX) into `PURE_MACROS`.
    OWN_EXPANDERS: Value;
}

impl Requirement {
    fn allow(self, operands: Value) -> bool {
        match self {
            Requirement::Any | Requirement::Template => true,
            Requirement::WithBody => {
                operands.cdr_safe().is_cons() && operands.car_safe().car_safe() != sym::QUOTE
            }
            Requirement::VariableAt(index) => operands.nth(index).is_symbol(),
            Requirement::VariablesInPairs => operands.items().step_by(2).all(Value::is_symbol),
        }
    }
}

/// Whether two expansions of one form quote the same lists, and not just equal ones.
fn quote_same_lists(vm: &Leaf, one: Value, other: Value) -> bool {
    if one == other || !one.is_cons() {
        return true;
    } else if one.car_safe() == sym::QUOTE {
        return one.nth(1) == other.nth(1);
    }
    !vm.native_stack_is_full() && one.items().zip(other.items()).all(|(x, y)| quote_same_lists(vm, x, y))
}

impl Leaf {
    fn trust_expander(&mut self, expander: Value, index: usize) {
        let entry = self.cons(expander, Value::fixnum(index as i64));
        let all = self.cons(entry, OWN_EXPANDERS.get(self));
        OWN_EXPANDERS.set(self, all);
    }

    fn pure_macro(&mut self, name: Symbol, expander: Value) -> Option<&'static PureMacro> {
        if let Some(entry) = OWN_EXPANDERS.get(self).items().find(|entry| entry.car_safe() == expander) {
            return PURE_MACROS.get(entry.cdr_safe().as_natural()?);
        }
        let index =
            PURE_MACROS.iter().position(|pure| pure.name.as_bytes() == name.name(self).bytes(self))?;
        if self.compiler.is_booting {
            return Some(&PURE_MACROS[index]);
        }
        let library = crate::var!(self, "lisp-directory").as_string()?.to_text();
        let own_file = std::path::Path::new(&library).join(PURE_MACROS[index].file?).canonicalize().ok()?;
        (own_file.as_os_str() == self.file_of_byte_code(expander.as_closure()?)?.as_str()).then(|| {
            self.trust_expander(expander, index);
            &PURE_MACROS[index]
        })
    }
}

impl Vm {
    /// Runs `boot`, which loads the library, and takes the macros that it defines for the library's own.
    pub fn defining_library(&mut self, boot: impl FnOnce(&mut Vm) -> Result<()>) -> Result<()> {
        self.compiler.is_booting = true;
        let result = boot(self);
        self.compiler.is_booting = false;
        self.jit.begin_program();
        for (index, pure) in PURE_MACROS.iter().enumerate() {
            let definition = self.indirect_function(self.intern(pure.name).into());
            if definition.car_safe() == sym::MACRO {
                self.trust_expander(definition.cdr_safe(), index);
            }
        }
        result
    }
    /// The expansion of `form`, a use of the macro `name`, if it may be kept.
    pub(crate) fn expand_if_pure(&mut self, name: Symbol, form: Value) -> Result<Option<Value>> {
        let (definition, operands) = (self.indirect_function(name.into()), form.cdr_safe());
        let expander = definition.cdr_safe();
        let pure = (definition.car_safe() == sym::MACRO).then(|| self.pure_macro(name, expander)).flatten();
        let Some(pure) = pure.filter(|pure| pure.operands.allow(operands)) else { return Ok(None) };
        let expansion = self.apply_to_list(expander, operands)?;
        if let Requirement::Template = pure.operands {
            let again = self.apply_to_list(expander, operands)?;
            return Ok(quote_same_lists(self, expansion, again).then_some(expansion));
        }
        Ok(Some(expansion))
    }
}

impl Leaf {
    /// Whether `head` names a macro, loaded or not.
    pub(crate) fn names_macro(&self, head: Symbol) -> bool {
        let definition = self.indirect_function(head.into());
        definition.car_safe() == sym::MACRO
            || definition.is_autoload() && definition.autoload_type().is_non_nil()
    }
}
