//! Decompression of gzip and zlib.

use lisp_buffer::edit::{self, Insertion};
use lisp_buffer::region;
use lisp_vm::*;
use std::io::Read;

#[primitive("zlib-available-p")]
fn zlib_available_p() -> bool {
    true
}

#[primitive("zlib-decompress-region")]
fn decompress(vm: &mut Vm, start: Value, end: Value, allow_partial: bool) -> Result<Value> {
    let range = region::range(vm, start, end)?;
    if vm.buffer().is_multibyte() {
        bail!(vm, "This function can be called only in unibyte buffers");
    }
    let (mut rest, mut plain) = (vm.buffer().bytes(vm, range.clone()), Vec::new());
    let is_whole = match rest {
        [0x1F, ..] => flate2::bufread::GzDecoder::new(&mut rest).read_to_end(&mut plain),
        _ => flate2::bufread::ZlibDecoder::new(&mut rest).read_to_end(&mut plain),
    }
    .is_ok();
    let result = if is_whole {
        T
    } else if allow_partial {
        Value::natural(rest.len())
    } else {
        return Ok(NIL);
    };
    edit::replace(vm, range, &Insertion::of_bytes(&plain, false)).map(|()| result)
}
