//! Numbers to and from strings.

use super::{Integer, Number};
use lisp_text::number;
use lisp_vm::*;

#[primitive("number-to-string", reads)]
pub fn number_to_string(vm: &Leaf, number: Number) -> LispString {
    match number {
        Number::Integer(integer) => match integer.value().as_bignum() {
            None => vm.string_of_bytes(number::decimal(&mut [0; 20], integer.saturated()), false),
            Some(big) => vm.string(&[if big.is_negative() { "-" } else { "" }, &big.digits(10)].concat()),
        },
        Number::Float(float) => {
            let format = sym!(vm, "float-output-format").value_or_nil(vm).as_string();
            let mut text = Vec::with_capacity(24);
            number::write_float(&mut text, float, format.map(|format| format.bytes(vm)));
            vm.string_of_bytes(&text, false)
        }
    }
}

#[primitive("string-to-number", reads)]
fn string_to_number(vm: &Leaf, string: LispString, radix: Option<Fixnum>) -> Result<Value> {
    let radix = radix.map_or(10, |radix| radix.0);
    if !(2..=16).contains(&radix) {
        return Err(vm.args_out_of_range(&[Value::fixnum(radix)]));
    }
    let blanks = string.bytes(vm).iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    let parsed = number::parse_prefix(&string.bytes(vm)[blanks..], radix as u32);
    Ok(parsed.map_or(Integer::ZERO.value(), |(number, _)| vm.number(number)))
}
