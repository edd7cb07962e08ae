//! Machine code as text, for either CPU.

use yaxpeax_arch::{Decoder, U8Reader};

/// Each instruction with its offset. The constants that follow a trace's code show as whatever they decode to.
pub fn disassemble(cpu: &str, code: &[u8]) -> Vec<(usize, String)> {
    let (mut lines, mut offset) = (Vec::new(), 0);
    while let Some(rest) = code.get(offset..).filter(|rest| !rest.is_empty()) {
        let (length, text) = match cpu {
            "aarch64" => (
                4,
                yaxpeax_arm::armv8::a64::InstDecoder::default()
                    .decode(&mut U8Reader::new(rest))
                    .ok()
                    .map(|instruction| instruction.to_string()),
            ),
            _ => match yaxpeax_x86::amd64::InstDecoder::default().decode_slice(rest) {
                Ok(instruction) => (
                    yaxpeax_arch::LengthedInstruction::len(&instruction).to_const() as usize,
                    Some(instruction.to_string()),
                ),
                Err(_) => (1, None),
            },
        };
        lines.push((
            offset,
            text.unwrap_or_else(|| format!("data {}", hex::encode(&rest[..length.min(rest.len())]))),
        ));
        offset += length;
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::disassemble;

    #[test]
    fn both_cpus_are_read() {
        assert_eq!(
            disassemble("x86_64", &[0x48, 0x01, 0xF7, 0xC3]),
            [(0, "add rdi, rsi".into()), (3, "ret".into())]
        );
        assert_eq!(
            disassemble("aarch64", &[0x00, 0x00, 0x01, 0x8B, 0xFF]),
            [(0, "add x0, x0, x1".into()), (4, "data ff".into())]
        );
    }
}
