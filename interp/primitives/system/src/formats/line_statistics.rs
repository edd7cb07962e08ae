//! The lengths of a buffer's lines.

use lisp_vm::*;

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
