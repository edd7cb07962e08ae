//! The order of names that hold version numbers, as GNU `ls -v` sorts files.

use std::cmp::Ordering;

pub fn compare(a: &[u8], b: &[u8]) -> Ordering {
    let class = |name: &[u8]| match name {
        b"" => 0,
        b"." => 1,
        b".." => 2,
        [b'.', ..] => 3,
        _ => 4,
    };
    if a == b {
        return Ordering::Equal;
    }
    class(a).cmp(&class(b)).then_with(|| compare_parts(stem(a), stem(b))).then_with(|| compare_parts(a, b))
}

/// The name without its extensions, each of which is a dot, a letter or tilde, and more of those or digits.
fn stem(mut name: &[u8]) -> &[u8] {
    while let Some(dot @ 1..) = name.iter().rposition(|&byte| !byte.is_ascii_alphanumeric() && byte != b'~')
        && name[dot] == b'.'
        && name.get(dot + 1).is_some_and(|byte| !byte.is_ascii_digit())
    {
        name = &name[..dot];
    }
    name
}

/// Splits off the leading bytes that `belongs` accepts.
fn take<'a>(text: &mut &'a [u8], belongs: impl Fn(&u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *text) = text.split_at(text.iter().take_while(|byte| belongs(byte)).count());
    taken
}

/// Splits off a word, and the digits of the number after it without leading zeros.
fn take_part<'a>(text: &mut &'a [u8]) -> (&'a [u8], &'a [u8]) {
    let word = take(text, |byte| !byte.is_ascii_digit());
    take(text, |&byte| byte == b'0');
    (word, take(text, u8::is_ascii_digit))
}

/// Compares words and numbers in turn. A tilde comes first, then the end, digits, letters, and the rest.
fn compare_parts(mut a: &[u8], mut b: &[u8]) -> Ordering {
    let rank = |&byte: &u8| match byte {
        b'~' => -2,
        _ if byte.is_ascii_alphabetic() => i32::from(byte),
        _ => i32::from(byte) + 256,
    };
    while !a.is_empty() || !b.is_empty() {
        let ((a_word, a_digits), (b_word, b_digits)) = (take_part(&mut a), take_part(&mut b));
        let [a_ranks, b_ranks] = [a_word, b_word].map(|word| word.iter().map(rank).chain([0]));
        let order = if a_word == b_word { Ordering::Equal } else { a_ranks.cmp(b_ranks) };
        let order = order.then((a_digits.len(), a_digits).cmp(&(b_digits.len(), b_digits)));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}
