//! The lengths of a buffer's lines.

use lisp_vm::*;

#[primitive("buffer-line-statistics")]
fn line_statistics(vm: &mut Vm, buffer: OrNil) -> Result<Value> {
    let bytes = lisp_buffer::live_buffer(vm, buffer).map(|buffer| buffer.bytes(vm, 1..buffer.limit()))?;
    let (mut start, mut count, mut longest, mut total) = (0, 0usize, 0, 0);
    let last = bytes.last().is_some_and(|&byte| byte != b'\n').then_some(bytes.len());
    for end in memchr::memchr_iter(b'\n', bytes).chain(last) {
        (count, longest, total, start) = (count + 1, longest.max(end - start), total + end - start, end + 1);
    }
    Ok(list!(vm, count, longest, total as f64 / count.max(1) as f64))
}
