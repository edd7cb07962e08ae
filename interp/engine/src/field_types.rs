//! What a buffer's own value of a built-in variable may be. Nil always may.

use crate::prelude::*;

#[derive(Clone, Copy)]
pub enum FieldType {
    String,
    Integer,
    Number,
    Symbol,
    /// A number from zero to one.
    Fraction,
    /// A member of the variable's `choice` property.
    Choice,
}

impl FieldType {
    /// In the order of their declaration, each with its name.
    const ALL: [(FieldType, &str); 6] = [
        (FieldType::String, "string"),
        (FieldType::Integer, "integer"),
        (FieldType::Number, "number"),
        (FieldType::Symbol, "symbol"),
        (FieldType::Fraction, "fraction"),
        (FieldType::Choice, "choice"),
    ];

    pub fn named(name: &str) -> Option<FieldType> {
        FieldType::ALL.into_iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }

    pub fn impose(self, vm: &mut Leaf, variable: Symbol) {
        variable.set_flags(vm, (self as i64 + 1) * flag::FIELD_TYPE, true);
    }

    /// The type that `variable` has and `value` is not of.
    #[inline(always)]
    pub(crate) fn violated_by(vm: &Leaf, variable: Symbol, value: Value) -> Option<FieldType> {
        let index = usize::try_from((variable.flags(vm) & flag::FIELD_TYPES) / flag::FIELD_TYPE - 1).ok()?;
        Some(FieldType::ALL[index].0).filter(|kind| !kind.admits(vm, variable, value))
    }

    fn admits(self, vm: &Leaf, variable: Symbol, value: Value) -> bool {
        let is_integer = value.is_fixnum() || value.is_bignum();
        let number = value.as_float().or(value.as_fixnum().map(|number| number as f64));
        [NIL, UNBOUND].contains(&value)
            || match self {
                FieldType::String => value.is_string(),
                FieldType::Integer => is_integer,
                FieldType::Number => is_integer || number.is_some(),
                FieldType::Symbol => vm.as_symbol(value).is_some(),
                FieldType::Fraction => number.is_some_and(|number| (0.0..=1.0).contains(&number)),
                FieldType::Choice => get!(vm, variable, "choice").contains(vm.bare(value)),
            }
    }

    #[cold]
    pub(crate) fn refusal(self, vm: &Leaf, variable: Symbol, value: Value) -> Signal {
        match self {
            FieldType::Fraction => vm.error_about("Value should be from 0.0 to 1.0", &[value]),
            FieldType::Choice => {
                let mut names: Vec<&str> =
                    get!(vm, variable, "choice").items().map(|name| name.symbol_name(vm)).collect();
                let last = names.pop().unwrap_or_default();
                vm.error_about(
                    &format!("One of {} or {last} should be specified", names.join(", ")),
                    &[value],
                )
            }
            _ => vm.wrong_type(&format!("{}p", FieldType::ALL[self as usize].1), value),
        }
    }
}
