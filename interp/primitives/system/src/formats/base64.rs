//! Base 64 on regions.

use lisp_buffer::edit;
use lisp_buffer::region;
use lisp_vm::*;

fn convert_region(
    vm: &mut Vm,
    start: Value,
    end: Value,
    convert: impl FnOnce(&mut Vm, LispString) -> Result<LispString>,
) -> Result<usize> {
    let range = region::range(vm, start, end)?;
    let old = vm.buffer().substring(vm, range.clone(), false);
    let new = convert(vm, old)?;
    // The new text comes before the old goes, so markers within end up behind it.
    let (buffer, point) = (vm.buffer(), vm.buffer().point());
    buffer.goto(vm, range.start);
    edit::insert_string(vm, new)?;
    edit::delete(vm, buffer.point()..buffer.end().min(buffer.point() + range.len()))?;
    buffer
        .goto(vm, if point >= range.end { point - range.len() + new.len() } else { point.min(range.start) });
    Ok(new.len())
}

#[primitive("base64-encode-region")]
fn base64_encode(vm: &mut Vm, start: Value, end: Value, no_breaks: Option<Value>) -> Result<usize> {
    convert_region(vm, start, end, |vm, text| lisp_data::base64_encode_string(vm, text, no_breaks))
}

#[primitive("base64url-encode-region")]
fn base64url_encode(vm: &mut Vm, start: Value, end: Value, no_padding: Option<Value>) -> Result<usize> {
    convert_region(vm, start, end, |vm, text| lisp_data::base64url_encode_string(vm, text, no_padding))
}

#[primitive("base64-decode-region")]
fn base64_decode(
    vm: &mut Vm,
    start: Value,
    end: Value,
    url: Option<Value>,
    lenient: Option<Value>,
) -> Result<usize> {
    convert_region(vm, start, end, |vm, text| lisp_data::base64_decode_string(vm, text, url, lenient))
}
