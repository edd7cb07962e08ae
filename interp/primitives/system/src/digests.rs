//! Digests, base 64 on regions, and decompression.

use lisp_buffer::edit::{self, Insertion};
use lisp_buffer::region;
use lisp_vm::*;
use sha2::Digest;
use std::io::Read;

const ALGORITHMS: [&str; 6] = ["md5", "sha1", "sha224", "sha256", "sha384", "sha512"];

fn input(vm: &mut Vm, object: Value, start: Value, end: Value, coding: Value) -> Result<Vec<u8>> {
    let (text, coding) = match Buffer::of(object) {
        Some(buffer) => {
            let own = sym!(vm, "buffer-file-coding-system").value_in(vm, buffer);
            (
                region::range_or_all(vm, buffer, start, end)
                    .map(|range| buffer.substring(vm, range, false))?,
                coding.or(var!(vm, "coding-system-for-write")).or(if own == UNBOUND { NIL } else { own }),
            )
        }
        // The bounds of a string count its bytes, once it is encoded.
        None if object.is_string() => {
            let text = vm.check(object)?;
            let bytes = encoded(vm, text, coding)?;
            if start.is_nil() && end.is_nil() {
                return Ok(bytes);
            }
            let part = call!(vm, "substring", vm.string_of_bytes(&bytes, false), start, end)?;
            (vm.check(part)?, coding)
        }
        None if object == sym!(vm, "iv-auto") => {
            let mut bytes = vec![0; vm.check::<Natural>(start)?.0.min(1 << 20)];
            return std::fs::File::open("/dev/urandom")
                .and_then(|mut source| source.read_exact(&mut bytes))
                .map(|()| bytes)
                .map_err(|_| vm.error("Getting random data failed"));
        }
        None => return Err(vm.error_about("Invalid object argument", &[object])),
    };
    encoded(vm, text, coding)
}

fn encoded(vm: &mut Vm, text: LispString, coding: Value) -> Result<Vec<u8>> {
    if text.is_multibyte() {
        lisp_coding::encode(vm, &text.to_bytes(), true, coding)
    } else {
        Ok(text.bytes(vm).to_vec())
    }
}

fn digest(vm: &mut Vm, algorithm: &str, bytes: &[u8], binary: bool) -> Result<LispString> {
    let digest = match algorithm {
        "md5" => md5::Md5::digest(bytes).to_vec(),
        "sha1" => sha1::Sha1::digest(bytes).to_vec(),
        "sha224" => sha2::Sha224::digest(bytes).to_vec(),
        "sha256" => sha2::Sha256::digest(bytes).to_vec(),
        "sha384" => sha2::Sha384::digest(bytes).to_vec(),
        "sha512" => sha2::Sha512::digest(bytes).to_vec(),
        _ => bail!(vm, "Invalid algorithm arg: {algorithm}"),
    };
    Ok(if binary {
        vm.string_of_bytes(&digest, false)
    } else {
        vm.string(&digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
    })
}

#[primitive("md5")]
fn md5(
    vm: &mut Vm,
    object: Value,
    start: OrNil,
    end: OrNil,
    coding: OrNil,
    no_error: bool,
) -> Result<LispString> {
    let coding = if no_error && call!(vm, "coding-system-p", coding)?.is_nil() { NIL } else { coding };
    input(vm, object, start, end, coding).and_then(|bytes| digest(vm, "md5", &bytes, false))
}

#[primitive("secure-hash")]
fn secure_hash(
    vm: &mut Vm,
    algorithm: Symbol,
    object: Value,
    start: OrNil,
    end: OrNil,
    binary: bool,
) -> Result<LispString> {
    input(vm, object, start, end, NIL)
        .and_then(|bytes| digest(vm, &algorithm.name(vm).to_text(), &bytes, binary))
}

#[primitive("secure-hash-algorithms")]
fn algorithms(vm: &mut Vm) -> Value {
    let names = ALGORITHMS.map(|name| vm.intern(name));
    vm.list_of(names)
}

#[primitive("buffer-hash")]
fn buffer_hash(vm: &mut Vm, buffer: OrNil) -> Result<LispString> {
    let bytes =
        lisp_buffer::live_buffer(vm, buffer).map(|buffer| buffer.bytes(vm, 1..buffer.limit()).to_vec())?;
    digest(vm, "sha1", &bytes, false)
}

fn convert_region(
    vm: &mut Vm,
    start: Value,
    end: Value,
    convert: impl FnOnce(&mut Vm, LispString) -> Result<Value>,
) -> Result<usize> {
    let range = region::range(vm, start, end)?;
    let old = vm.buffer().substring(vm, range.clone(), false);
    let new: LispString = convert(vm, old).and_then(|new| vm.check(new))?;
    edit::replace(vm, range, &Insertion::of_string(new)).map(|()| new.len())
}

#[primitive("base64-encode-region")]
fn base64_encode(vm: &mut Vm, start: Value, end: Value, no_breaks: OrNil) -> Result<usize> {
    convert_region(vm, start, end, |vm, text| call!(vm, "base64-encode-string", text, no_breaks))
}

#[primitive("base64url-encode-region")]
fn base64url_encode(vm: &mut Vm, start: Value, end: Value, no_padding: OrNil) -> Result<usize> {
    convert_region(vm, start, end, |vm, text| call!(vm, "base64url-encode-string", text, no_padding))
}

#[primitive("base64-decode-region")]
fn base64_decode(vm: &mut Vm, start: Value, end: Value, url: OrNil, lenient: OrNil) -> Result<usize> {
    convert_region(vm, start, end, |vm, text| call!(vm, "base64-decode-string", text, url, lenient))
}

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

#[primitive("buffer-line-statistics")]
fn line_statistics(vm: &mut Vm, buffer: OrNil) -> Result<Value> {
    let bytes = lisp_buffer::live_buffer(vm, buffer).map(|buffer| buffer.bytes(vm, 1..buffer.limit()))?;
    let lengths: Vec<usize> = bytes
        .split_inclusive(|&byte| byte == b'\n')
        .map(|line| line.strip_suffix(b"\n").unwrap_or(line).len())
        .collect();
    Ok(list!(
        vm,
        lengths.len(),
        lengths.iter().max().copied().unwrap_or(0),
        lengths.iter().sum::<usize>() as f64 / lengths.len().max(1) as f64
    ))
}
