//! The variables that control printing.

use lisp_vm::*;

/// Each variable, by the name that overrides give it, and whether it starts as t.
const VARIABLES: &[(&str, &str, bool)] = &[
    ("length", "print-length", false),
    ("level", "print-level", false),
    ("circle", "print-circle", false),
    ("quoted", "print-quoted", true),
    ("escape-newlines", "print-escape-newlines", false),
    ("escape-control-characters", "print-escape-control-characters", false),
    ("escape-nonascii", "print-escape-nonascii", false),
    ("escape-multibyte", "print-escape-multibyte", false),
    ("charset-text-property", "print-charset-text-property", false),
    ("unreadable-function", "print-unreadable-function", false),
    ("gensym", "print-gensym", false),
    ("continuous-numbering", "print-continuous-numbering", false),
    ("number-table", "print-number-table", false),
    ("float-format", "float-output-format", false),
    ("integers-as-characters", "print-integers-as-characters", false),
    ("symbols-bare", "print-symbols-bare", false),
];

pub(crate) fn define_variables(vm: &mut Leaf) {
    for &(_, name, initial) in VARIABLES {
        vm.define_variable(name, initial);
    }
    vm.define_variable("standard-output", T);
    let default = sym!(vm, "default");
    vm.define_variable("print-charset-text-property", default);
}

/// Binds the variables as the OVERRIDES argument of `prin1` asks.
pub(super) fn bind_overrides(vm: &mut Vm, overrides: Value) -> Result<()> {
    let overrides = vm.bare(overrides);
    if overrides != T && !overrides.is_list() {
        return Err(vm.wrong_type("consp", overrides));
    }
    if overrides != T {
        vm.list_length(overrides)?;
    }
    for setting in (overrides == T).then_some(T).into_iter().chain(overrides.items()) {
        if vm.eq(setting, T) {
            for &(_, name, initial) in VARIABLES {
                let variable = vm.intern(name);
                vm.bind(variable, initial)?;
            }
            continue;
        }
        let setting: Cons = vm.check(setting)?;
        let key = vm.check::<Symbol>(setting.car())?.name(vm);
        let Some((_, name, _)) = VARIABLES.iter().find(|(short, ..)| short.as_bytes() == key.bytes(vm))
        else {
            return Err(vm.wrong_type("symbolp", NIL));
        };
        let variable = vm.intern(name);
        vm.bind(variable, setting.cdr())?;
    }
    Ok(())
}

pub(super) struct Options {
    pub length: usize,
    pub level: Option<i64>,
    pub circle: bool,
    pub quoted: bool,
    pub escape_newlines: bool,
    pub escape_controls: bool,
    pub escape_nonascii: bool,
    pub escape_multibyte: bool,
    pub gensym: bool,
    pub continuous_numbering: bool,
    pub integers_as_characters: bool,
    pub symbols_bare: bool,
    pub float_format: Option<LispString>,
}

impl Options {
    pub fn current(vm: &Leaf) -> Options {
        macro_rules! value {
            ($name:literal) => {
                sym!(vm, $name).value_or_nil(vm)
            };
        }
        Options {
            length: value!("print-length").as_natural().unwrap_or(usize::MAX),
            level: value!("print-level").as_fixnum(),
            circle: value!("print-circle").is_non_nil(),
            quoted: value!("print-quoted").is_non_nil(),
            escape_newlines: value!("print-escape-newlines").is_non_nil(),
            escape_controls: value!("print-escape-control-characters").is_non_nil(),
            escape_nonascii: value!("print-escape-nonascii").is_non_nil(),
            escape_multibyte: value!("print-escape-multibyte").is_non_nil(),
            gensym: value!("print-gensym").is_non_nil(),
            continuous_numbering: value!("print-continuous-numbering").is_non_nil(),
            integers_as_characters: value!("print-integers-as-characters").is_non_nil(),
            symbols_bare: value!("print-symbols-bare").is_non_nil(),
            float_format: value!("float-output-format").as_string(),
        }
    }
}
