//! Decoding a file of Lisp: its byte-order mark, coding, line ends and first-line settings.

use crate::encoding::{self, byte_to_char};
use std::borrow::Cow;

/// Decodes Emacs's superset of UTF-8. A byte that is not part of a character becomes a raw byte.
pub fn decode_utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    if std::str::from_utf8(bytes).is_ok() {
        return bytes.into();
    }
    let (mut text, mut rest) = (Vec::with_capacity(bytes.len()), bytes);
    loop {
        text.extend_from_slice(encoding::split_off_ascii(&mut rest));
        let Some(&lead) = rest.first() else { return text.into() };
        let (len, start) = (encoding::sequence_len(lead), text.len());
        let is_sequence = (0xC2..=0xF8).contains(&lead)
            && rest.get(1..len).is_some_and(|tail| !tail.iter().copied().any(encoding::is_lead));
        if is_sequence {
            // Only the shortest form of a character comes back the same. Surrogates are no characters.
            encoding::push_char(&mut text, encoding::first_char(rest).0);
            if text[start..] == rest[..len] && !matches!(rest, [0xED, 0xA0..=0xBF, ..]) {
                rest = &rest[len..];
                continue;
            }
            text.truncate(start);
        }
        encoding::push_char(&mut text, byte_to_char(lead));
        rest = &rest[1..];
    }
}

fn text_of(chars: impl Iterator<Item = u32>) -> Cow<'static, [u8]> {
    let mut text = Vec::new();
    chars.for_each(|char| encoding::push_char(&mut text, char));
    text.into()
}

fn decode_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Cow<'static, [u8]> {
    let chars = char::decode_utf16(bytes.as_chunks().0.iter().map(|&pair| unit(pair)));
    text_of(chars.map(|char| char.map_or_else(|error| error.unpaired_surrogate().into(), u32::from)))
}

/// The value of `name` in the `-*- ... -*-` of the first line, or of the second after a shebang.
pub fn first_line_setting(text: &[u8], name: &str) -> Option<String> {
    let line = text.split(|&byte| byte == b'\n').nth(text.starts_with(b"#!").into())?;
    let line = String::from_utf8_lossy(line.strip_prefix(b";")?);
    let mut settings = line.split("-*-").nth(1)?.split(';').filter_map(|setting| setting.split_once(':'));
    settings.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().to_owned())
}

/// The `coding:` of the first line, or of a `Local Variables:` section near the end.
fn declared_coding(bytes: &[u8]) -> Option<String> {
    const TAIL: usize = 3000;
    first_line_setting(bytes, "coding").or_else(|| {
        let tail = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(TAIL)..]);
        let section = tail.split_once("Local Variables:")?.1.split("End:").next()?;
        section.split_once(" coding:")?.1.split_whitespace().next().map(str::to_owned)
    })
}

/// The text of a source file, in Emacs's encoding and with newlines for line ends.
///
/// Fails with the name of a declared coding that is not one of UTF-8, Latin-1 and raw bytes.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, [u8]>, String> {
    let latin_1 = || text_of(bytes.iter().map(|&byte| byte.into()));
    let declared = declared_coding(bytes).unwrap_or_default().to_lowercase();
    let coding =
        ["-unix", "-dos", "-mac"].iter().find_map(|end| declared.strip_suffix(end)).unwrap_or(&declared);
    let text = match (bytes, coding) {
        ([0xEF, 0xBB, 0xBF, rest @ ..], _) => decode_utf8(rest),
        ([0xFF, 0xFE, rest @ ..], _) => decode_utf16(rest, u16::from_le_bytes),
        ([0xFE, 0xFF, rest @ ..], _) => decode_utf16(rest, u16::from_be_bytes),
        (_, "latin-1" | "iso-latin-1" | "iso-8859-1") => latin_1(),
        (_, "raw-text" | "binary" | "no-conversion") => encoding::bytes_to_text(bytes).into(),
        _ if coding.contains("utf-8") || bytes.is_ascii() && !bytes.contains(&0x1B) => decode_utf8(bytes),
        (_, "" | "undecided") if std::str::from_utf8(bytes).is_ok() => bytes.into(),
        (_, "" | "undecided") => latin_1(),
        _ => return Err(declared),
    };
    Ok(if declared.ends_with("-unix") { text } else { with_newlines(text) })
}

/// The lines of a source file as a terminal may be shown them: with a stand-in for each control character but the tab.
pub fn printable_lines(bytes: &[u8]) -> Vec<String> {
    let text = decode(bytes).unwrap_or_else(|_| decode_utf8(bytes));
    let printable = |line: &[u8]| {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let codes = (0..line.len())
            .filter(|&at| encoding::is_lead(line[at]))
            .map(|at| encoding::first_char(&line[at..]).0);
        let chars = codes.map(|code| char::from_u32(code).filter(|&char| char == '\t' || !char.is_control()));
        chars.map(|char| char.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    };
    text.split(|&byte| byte == b'\n').map(printable).collect()
}

/// Converts line ends, if they are all CRLF or all CR.
fn with_newlines(text: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    if !text.contains(&b'\r') {
        text
    } else if !text.contains(&b'\n') {
        text.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect()
    } else if text[0] != b'\n' && text.windows(2).all(|pair| pair[1] != b'\n' || pair[0] == b'\r') {
        (0..text.len()).filter(|&at| !text[at..].starts_with(b"\r\n")).map(|at| text[at]).collect()
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_decode_as_people_save_them() {
        let files: [(&[u8], &str); 6] = [
            (b"\xEF\xBB\xBF\"\xC3\xA9\"", "\"é\""),
            (b"\"\xE9\"\r\n1\r\n", "\"é\"\n1\n"),
            (b"a\r\nb\n", "a\r\nb\n"),
            (b"a\rb", "a\nb"),
            (b"\xFF\xFEa\0\xE9\0", "aé"),
            (b"; -*- coding: latin-1 -*-\n\xC3\xA9", "; -*- coding: latin-1 -*-\nÃ©"),
        ];
        for (bytes, text) in files {
            assert_eq!(decode(bytes).as_deref(), Ok(text.as_bytes()));
        }
    }

    #[test]
    fn malformed_sequences_become_raw_bytes() {
        assert_eq!(*decode_utf8(b"\xE0\x80\x80a\xC3"), *b"\xC1\xA0\xC0\x80\xC0\x80a\xC1\x83");
    }
}
