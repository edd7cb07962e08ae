//! Splits source into tokens.

/// The text and the line of each token. The last is empty.
pub fn tokens(source: &str) -> Vec<(&str, u32)> {
    let (mut tokens, mut last_line) = (Vec::new(), 1);
    for (text, line) in source.lines().zip(1..) {
        let mut rest = text.split('#').next().unwrap_or_default().trim_start();
        while let Some(first) = rest.chars().next() {
            let is_wordy = |c: char| c.is_alphanumeric() || c == '_' || c == '.' && first.is_ascii_digit();
            let length = match first {
                _ if is_wordy(first) => rest.find(|c| !is_wordy(c)).unwrap_or(rest.len()),
                '<' | '>' | '=' | '!' if rest[1..].starts_with('=') => 2,
                _ => first.len_utf8(),
            };
            tokens.push((&rest[..length], line));
            rest = rest[length..].trim_start();
        }
        last_line = line;
    }
    tokens.push(("", last_line));
    tokens
}
